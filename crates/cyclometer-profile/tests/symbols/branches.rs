//! Synthetic branch records in a program that was really built, against LLVM's lines.

use cyclometer::{ProcessId, ThreadId};
use cyclometer_profile::HotBranches;
use cyclometer_profile::branches::Collector;
use cyclometer_profile::engine::module::{ModuleKind, RelativeAddress, VirtualAddress};
use cyclometer_profile::engine::record::*;
use cyclometer_profile::engine::symbols::Search;
use cyclometer_profile::engine::view::{Inlined, NamedProfile};
use object::{Object, ObjectSection};

use crate::fixture::Workshop;

const SOURCE: &str = "int steps(int n) {\nint s = 0;\nwhile (n > 1) {\nn = n % 2 ? 3 * n + 1 : n / 2;\ns++;\n}\nreturn s;\n}\n";
const BASE: u64 = 0x7000_0000;

#[test]
fn branches_are_summed_by_the_line_that_they_leave() {
    let Some(workshop) = Workshop::with(&[]) else { return };
    workshop.write("steps.c", SOURCE);
    workshop.run("clang --target=x86_64-linux-gnu -g -shared -nostdlib -fuse-ld=lld -Wl,--build-id steps.c -o steps.so");
    let bytes = workshop.read("steps.so");
    let file = object::File::parse(&*bytes).unwrap();
    let text = file.section_by_name(".text").unwrap();
    let (offset, length) = text.file_range().unwrap();
    let addresses: Vec<_> = (0..length).map(|byte| format!("{:#x}", text.address() + byte)).collect();
    let theirs = workshop
        .run(&format!("llvm-symbolizer -e steps.so -s -f=none --output-style=GNU {}", addresses.join(" ")));

    // A branch leaves every byte for the first, and those from odd bytes are mispredicted.
    let mut collector = Collector::default();
    let (process, module) = (ProcessId(1), workshop.module("steps.so", ModuleKind::Elf));
    collector.take(Record::Event(Event { name: "cycles".into(), unit: WeightUnit::Occurrences }));
    let (start, offset) = (VirtualAddress(BASE), RelativeAddress(offset));
    collector.take(Record::Map(Mapping { process: Some(process), start, length, offset, module }));
    collector.take(Record::Sample(Sample {
        event: EventId(0),
        task: Task { process, thread: ThreadId(1) },
        time: None,
        cpu: None,
        count: 1,
        weight: 1,
        stack: Vec::new(),
        completeness: Completeness::NotRecorded,
        access: None,
        branches: (0..length).map(|byte| TakenBranch::from_perf(BASE + byte, BASE, 2 - byte % 2)).collect(),
    }));
    let (profile, collected) = collector.finish();
    let named = NamedProfile::new(profile, Search::default(), Inlined::default(), &mut || {});
    let report = HotBranches::of(&named, &collected, None, &[]).unwrap();

    let lines: Vec<_> = report.lines().iter().filter(|line| line.code.line.is_some()).collect();
    assert!(lines.len() >= 5, "{report}");
    for line in lines {
        let place = format!("steps.c:{}", line.code.line.unwrap());
        let bytes = || theirs.lines().enumerate().filter(|(_, text)| text.split(' ').next() == Some(&place));
        assert_eq!(line.taken, bytes().count() as u64, "{place}");
        assert_eq!(
            line.mispredicted,
            Some(bytes().filter(|(byte, _)| byte % 2 == 1).count() as u64),
            "{place}"
        );
        assert_eq!((line.targets[0].0.line, &*line.code.function), (Some(1), "steps"));
    }
}
