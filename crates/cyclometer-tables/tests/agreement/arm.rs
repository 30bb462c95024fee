//! Arm's cores against Arm's own data, and the Neoverse N1 against libpfm4.

use cyclometer::table::Model;
use cyclometer_testkit::{Scratch, lacks_hardware};
use object::{Object, ObjectSegment};

use crate::published::{number, read_json};
use crate::tally::Tally;
use crate::{Cpu, corpus, tree};

/// Debian's arm64 `libpfm.so.4`. The library of another architecture has no Arm tables.
const LIBRARY_VARIABLE: &str = "CYCLOMETER_LIBPFM_ARM64";

/// Compares each of the CPU's events with the one of its name, or else looks for its code.
fn compare(cpu: &Cpu, label: &str, theirs: &[(String, u64)], tally: &mut Tally) {
    for name in cpu.core_events().map(|entry| entry.name()) {
        let (ours, _) = cpu.encode(name);
        match theirs.iter().find(|(own, _)| own.eq_ignore_ascii_case(name)) {
            Some((_, code)) if *code == ours => tally.count(label, "equal"),
            None if theirs.iter().any(|(_, code)| *code == ours) => {
                tally.count(label, "codes under another name or none")
            }
            found => tally.differs(label, name, format!("{ours:#x}, theirs {found:x?}")),
        }
    }
}

#[test]
fn codes_agree_with_arm_s_own_data() {
    let (Some((root, _)), Some(archive)) =
        (tree(), cyclometer_testkit::corpus("events/arm-data/arm-data.tar.xz"))
    else {
        return;
    };
    let scratch = Scratch::new();
    cyclometer_tables::unpack(&archive, scratch.path()).unwrap();
    let (rows, mut tally) = (corpus::rows(root), Tally::new(&[]));
    for file in scratch.path().join("pmu").read_dir().unwrap() {
        let data = read_json(&file.unwrap().path());
        // The implementer and the part.
        let Some(id) = data["cpuid"].as_str().map(number) else { continue };
        let model = Model::Arm { midr: (id >> 12 << 24 | 0xf_0000 | (id & 0xfff) << 4) as u32 };
        let Some((table, _)) = rows.iter().find(|(_, models)| models.contains(&model)) else { continue };
        let events = data["events"].as_array().unwrap().iter();
        let theirs: Vec<_> = events
            .filter_map(|event| {
                Some((event["name"].as_str().unwrap_or_default().to_owned(), event["code"].as_u64()?))
            })
            .collect();
        tally.count("all", "cores");
        compare(&Cpu::new(table, model), data["cpu"].as_str().unwrap(), &theirs, &mut tally);
    }
    tally.settle("Arm's data");
    assert!(tally.of("all", "cores") >= 23 && tally.total("equal") > 2_300);
}

/// Reads a table out of the library's data, since its code does not run here. It encodes an Arm event
/// as the entry's code. The layouts are `pfmlib_pmu_t` and `arm_entry_t`.
fn table_in_library(bytes: &[u8], pmu: &str) -> Vec<(String, u64)> {
    let file = object::File::parse(bytes).unwrap();
    let from = |address: u64| {
        let rest = |segment: object::Segment<'_, '_>| {
            let (start, length) = segment.file_range();
            let offset = address.checked_sub(segment.address()).filter(|offset| *offset < length)?;
            Some(&bytes[(start + offset) as usize..])
        };
        file.segments().find_map(rest).unwrap_or_default()
    };
    let text = |address| from(address).split(|byte| *byte == 0).next().unwrap();
    let word = |address| u64::from(u32::from_le_bytes(*from(address).first_chunk().unwrap()));
    let pointers: std::collections::BTreeMap<u64, u64> =
        file.dynamic_relocations().unwrap().map(|(place, target)| (place, target.addend() as u64)).collect();
    let (name_field, _) = pointers.iter().find(|(_, target)| text(**target) == pmu.as_bytes()).expect(pmu);
    // The next pointer that is set is to the entries, and their number stands nine words before it.
    let (entries_field, entries) = pointers.range(name_field + 8..).next().unwrap();
    let entry = |place| (String::from_utf8(text(pointers[&place]).to_vec()).unwrap(), word(place + 24));
    (0..word(entries_field - 36)).map(|index| entry(entries + 32 * index)).collect()
}

#[test]
fn the_neoverse_n1_agrees_with_libpfm4() {
    let Some(library) = std::env::var_os(LIBRARY_VARIABLE) else {
        return lacks_hardware(&format!("{LIBRARY_VARIABLE} is not set"));
    };
    let Some(cpu) = Cpu::with_table("arm/neoverse-n1") else { return };
    let mut tally = Tally::new(&[]);
    compare(&cpu, "N1", &table_in_library(&std::fs::read(library).unwrap(), "arm_n1"), &mut tally);
    tally.settle("libpfm4");
    assert!(tally.of("N1", "equal") > 100);
}
