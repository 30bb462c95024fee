//! A PerfView trace from a real machine, against the figures of dissect.etl and TraceEvent's own output.

use std::collections::BTreeMap;
use std::process::Command;
use std::sync::OnceLock;

use cyclometer_testkit::{corpus, has_tool};

use super::*;
use crate::etw::{Ticks, abi};
use crate::module::BuildId;
use crate::record::{Completeness, Sink};
use crate::sum::Summer;

pub(super) fn recording() -> Option<&'static [u8]> {
    static BYTES: OnceLock<Vec<u8>> = OnceLock::new();
    let path = corpus("etw/net.4.5.2.x64.etl.xz").filter(|_| has_tool("xz"))?;
    Some(BYTES.get_or_init(|| Command::new("xz").arg("-dc").arg(path).output().unwrap().stdout))
}

pub(super) fn baseline() -> String {
    String::from_utf8_lossy(&std::fs::read(corpus("etw/net.4.5.2.x64.baseline.txt").unwrap()).unwrap())
        .into_owned()
}

/// The fields of the events of one name that the baseline lists, which are the first few.
pub(super) fn listed<'a>(baseline: &'a str, name: &str) -> Vec<BTreeMap<&'a str, &'a str>> {
    let prefix = format!(": {name} ");
    let fields = |line: &'a str| {
        Some(line.split_once(&prefix)?.1.split("; ").filter_map(|field| field.split_once('=')).collect())
    };
    let events: Vec<_> = baseline.lines().filter_map(fields).collect();
    assert!(!events.is_empty(), "{name}");
    events
}

fn hexadecimal(text: &str) -> u64 {
    u64::from_str_radix(&text[2..], 16).unwrap()
}

#[test]
fn every_event_comes_once_and_in_order() {
    let Some(bytes) = recording() else { return };
    assert!(etl::recognises(bytes));
    let (mut input, mut counts, mut latest) = (Cursor::new(bytes), BTreeMap::new(), Ticks(0));
    let mut file = etl::File::open(&mut input, &mut |_| {}).unwrap();
    file.merge(&mut |event| {
        assert!(std::mem::replace(&mut latest, event.time) <= event.time);
        *counts.entry((event.provider, event.opcode)).or_insert(0) += 1;
    })
    .unwrap();
    assert_eq!(counts.values().sum::<u32>(), 179_474);
    let baseline = baseline();
    for (name, provider, opcode) in [
        ("Windows Kernel/Image/Load", abi::IMAGE, 10),
        ("Windows Kernel/Image/DCStop", abi::IMAGE, 4),
        ("Windows Kernel/Thread/Start", abi::THREAD, 1),
        ("Windows Kernel/Process/DCStart", abi::PROCESS, 3),
        ("KernelTraceControl/ImageID", abi::IMAGE_ID, 0),
    ] {
        let line = format!("COUNT {name}:{}", counts[&(provider, opcode)]);
        assert!(baseline.lines().any(|listed| listed.trim_end() == line), "{line}");
    }
}

#[test]
fn samples_stacks_and_modules_are_those_of_the_other_readers() {
    let Some(bytes) = recording() else { return };
    let (records, baseline) = (read(bytes), baseline());
    let (samples, mappings) = (samples(&records), mappings(&records));
    assert_eq!(warnings(&records), [""; 0]);
    assert_eq!(samples.len(), 79_528);
    assert!(
        samples.is_sorted_by_key(|sample| sample.time)
            && samples.iter().all(|sample| sample.weight == 1_000_000)
    );

    let busy: Vec<_> = samples.iter().filter(|sample| sample.task.thread.0 != 0).collect();
    assert_eq!(busy.len(), 6_215);
    for (sample, theirs) in busy.iter().zip(listed(&baseline, "Windows Kernel/PerfInfo/Sample")) {
        let ours = [
            sample.task.process.to_string(),
            sample.task.thread.to_string(),
            sample.cpu.unwrap().to_string(),
        ];
        assert_eq!(ours, [theirs["PID"], theirs["TID"], theirs["ProceNum"]]);
        assert_eq!(addresses(sample)[0], hexadecimal(theirs["InstructionPointer"]));
    }
    let complete = busy.iter().filter(|sample| sample.completeness == Completeness::Complete).count();
    assert!(complete * 100 > busy.len() * 97, "{complete}");

    for theirs in listed(&baseline, "KernelTraceControl/ImageID/DbgID_RSDS") {
        let is_it = |mapping: &&&Mapping| {
            mapping.start.0 == hexadecimal(theirs["ImageBase"])
                && mapping.process.map_or(0, |process| process.0).to_string() == theirs["PID"]
        };
        let module = &mappings.iter().find(is_it).unwrap().module;
        let Some(BuildId::Pe { guid, age }) = module.build_id else { panic!("{module:?}") };
        assert!(
            theirs["GuidSig"]
                .starts_with(&format!("{:08x}-", u32::from_le_bytes(*guid.first_chunk().unwrap())))
        );
        assert_eq!(
            [&age.to_string(), module.evidence.pdb_path.as_ref().unwrap()],
            [theirs["Age"], theirs["PDBFileName"]]
        );
        assert!(module.path.starts_with(r"C:\Windows\"), "{module:?}");
    }

    let mut summer = Summer::new();
    records.iter().cloned().for_each(|record| summer.take(record));
    let profile = summer.finish();
    for theirs in listed(&baseline, "Windows Kernel/Process/Start") {
        let mut threads =
            profile.threads.iter().filter(|thread| thread.task.process.to_string() == theirs["PID"]);
        assert_eq!(threads.next().unwrap().name.as_deref(), Some(theirs["ImageFileName"]));
    }
    assert!(profile.threads.iter().all(|thread| thread.name.is_some()));
    // Some of these stacks run through code that the CLR compiled, and yet start in an image.
    for tally in profile.tallies.iter().filter(|tally| tally.completeness == Completeness::Complete) {
        let levels = std::iter::successors(tally.stack, |id| profile.stacks[id.0 as usize].caller);
        let root = &profile.frames[profile.stacks[levels.last().unwrap().0 as usize].frame.0 as usize];
        let module = &profile.modules[root.module.unwrap().0 as usize];
        assert!(
            ["ntdll.dll", "ntoskrnl.exe"].contains(&module.name()) && module.build_id.is_some(),
            "{module:?}"
        );
    }
}

/// This is the way that live samples take.
#[test]
fn the_profile_survives_a_perf_data() {
    let Some(bytes) = recording() else { return };
    let (mut direct, mut saved) = (Summer::new(), Summer::new());
    let mut writer = crate::perf::Writer::new(Cursor::new(Vec::new())).unwrap();
    for record in read(bytes) {
        direct.take(record.clone());
        writer.take(record);
    }
    crate::perf::read(&mut Cursor::new(writer.finish().unwrap().into_inner()), &mut saved).unwrap();
    let (direct, saved) = (direct.finish(), saved.finish());
    assert_eq!((&direct.events, &direct.warnings), (&saved.events, &saved.warnings));
    for (direct, saved) in direct.modules.iter().zip(&saved.modules) {
        assert_eq!((&direct.path, direct.kind, &direct.build_id), (&saved.path, saved.kind, &saved.build_id));
    }
    assert!(direct.threads == saved.threads && direct.frames == saved.frames);
    assert!(direct.stacks == saved.stacks && direct.tallies == saved.tallies);
}
