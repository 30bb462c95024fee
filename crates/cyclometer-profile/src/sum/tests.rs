//! Synthetic streams.

use cyclometer::{ProcessId, ThreadId};

use super::*;
use crate::module::{AddressRole, Module, ModuleKind, RelativeAddress, VirtualAddress};
use crate::profile::{Profile, Tally};
use crate::record::*;

fn task(process: u32, thread: u64) -> Task {
    Task { process: ProcessId(process), thread: ThreadId(thread) }
}

fn event(name: &str) -> Record {
    Record::Event(Event { name: name.into(), unit: WeightUnit::Occurrences })
}

fn mapping(process: Option<u32>, start: u64, length: u64, path: &str) -> Mapping {
    Mapping {
        process: process.map(ProcessId),
        start: VirtualAddress(start),
        length,
        offset: RelativeAddress(0x1000),
        module: Module {
            path: path.into(),
            kind: ModuleKind::Elf,
            build_id: None,
            evidence: Default::default(),
        },
    }
}

fn sample(event: u32, task: Task, time: u64, addresses: &[u64]) -> Record {
    let entry = |&address| StackEntry::User(VirtualAddress(address), AddressRole::Executing);
    Record::Sample(Sample {
        event: EventId(event),
        task,
        time: Some(Timestamp(time)),
        cpu: None,
        count: 1,
        weight: 10,
        stack: addresses.iter().map(entry).collect(),
        access: None,
        branches: Vec::new(),
        completeness: Completeness::Complete,
    })
}

fn sum(records: impl IntoIterator<Item = Record>) -> Profile {
    let mut summer = Summer::new();
    records.into_iter().for_each(|record| summer.take(record));
    summer.finish()
}

/// Each tally as `event module+address<caller… samples weight`.
fn lines(profile: &Profile) -> Vec<String> {
    let line = |tally: &Tally| {
        let stacks = std::iter::successors(tally.stack, |id| profile.stacks[id.0 as usize].caller);
        let frames = stacks.map(|id| {
            let frame = &profile.frames[profile.stacks[id.0 as usize].frame.0 as usize];
            let module = frame.module.map_or("?", |id| &profile.modules[id.0 as usize].path);
            format!("{module}+{:x}", frame.address.unwrap().0.0)
        });
        let event = &profile.events[tally.event.0 as usize].name;
        format!("{event} {} {} {}", frames.collect::<Vec<_>>().join("<"), tally.samples, tally.weight)
    };
    profile.tallies.iter().map(line).collect()
}

#[test]
fn overlapping_maps_agree_with_a_table_of_every_address() {
    let mut spaces = AddressSpaces::default();
    let mut table = [None; 128];
    for step in 0..500_u64 {
        let (start, length) = (step * step * 7 % 89, step * 13 % 37);
        spaces.map(&mapping(Some(1), start, length, "a"), step);
        (0..length).for_each(|at| table[(start + at) as usize] = Some((step, 0x1000 + at)));
        for (address, expected) in (0..).zip(table) {
            let found = spaces.find(Some(ProcessId(1)), VirtualAddress(address));
            assert_eq!(found.map(|(step, offset)| (*step, offset.0)), expected);
        }
    }
}

#[test]
fn the_kernel_may_reach_the_last_address() {
    let mut spaces = AddressSpaces::default();
    spaces.map(&mapping(None, u64::MAX - 15, u64::MAX, "kernel"), ());
    assert_eq!(spaces.find(None, VirtualAddress(u64::MAX)), Some((&(), RelativeAddress(0x100f))));
    assert_eq!(spaces.find(Some(ProcessId(1)), VirtualAddress(u64::MAX)), None);
}

#[test]
fn fork_copies_and_exec_drops() {
    let (parent, child) = (task(1, 1), task(2, 2));
    let profile = sum([
        event("e"),
        Record::Name(parent, "shell".into()),
        Record::Map(mapping(Some(1), 0x100, 0x100, "sh")),
        Record::Map(mapping(Some(1), 0x900, 0x100, "unsampled")),
        Record::Fork { parent, child },
        Record::Map(mapping(Some(1), 0x100, 0x10, "later")),
        sample(0, child, 1, &[0x101, 0x120]),
        sample(0, child, 2, &[0x101, 0x120]),
        sample(0, parent, 3, &[0x101, 0x120]),
        Record::Exec(child.process),
        sample(0, child, 4, &[0x101]),
    ]);
    assert_eq!(lines(&profile), ["e sh+1001<sh+1020 2 20", "e later+1001<sh+1020 1 10", "e ?+101 1 10"]);
    assert_eq!((profile.modules.len(), profile.stacks.len()), (2, 4));
    assert_eq!(profile.threads[0].name.as_deref(), Some("shell"));
}

#[test]
fn the_dead_are_forgotten_and_a_process_outlives_its_first_thread() {
    let mut spaces = AddressSpaces::default();
    spaces.map(&mapping(Some(1), 0, 16, "a"), ());
    spaces.follow(&Record::Fork { parent: task(1, 1), child: task(1, 2) });
    spaces.follow(&Record::Exit(task(1, 1)));
    for id in 10..2000 {
        let child = task(id, id.into());
        spaces.follow(&Record::Fork { parent: task(1, 2), child });
        spaces.follow(&Record::Exit(child));
        spaces.follow(&sample(0, child, 0, &[]));
        assert!(spaces.find(Some(child.process), VirtualAddress(1)).is_some());
    }
    assert!(spaces.processes() < 300, "{}", spaces.processes());
}

#[test]
fn a_reused_id_is_another_thread() {
    let (parent, child) = (task(1, 1), task(2, 2));
    let life = |name: &str| {
        let name = Record::Name(child, name.into());
        [Record::Fork { parent, child }, sample(0, child, 0, &[1]), name, Record::Exit(child)]
    };
    let profile = sum([event("e")].into_iter().chain(life("cc")).chain(life("ld")));
    let names: Vec<_> = profile.threads.iter().map(|thread| thread.name.as_deref()).collect();
    assert_eq!(names, [Some("cc"), Some("ld")]);
}

#[test]
fn waits_go_to_the_stack_at_the_switch_or_say_that_they_do_not() {
    let thread = task(1, 1);
    let switch = |time, kind| Record::Switch(thread, Timestamp(time), kind);
    let exact = [
        event("cycles"),
        event("context-switches:u"),
        sample(0, thread, 1, &[0xa]),
        sample(1, thread, 99, &[0xb]),
        switch(100, SwitchKind::Blocked),
        switch(400, SwitchKind::In),
    ];
    let profile = sum(exact.clone());
    assert_eq!(lines(&profile), ["cycles ?+a 1 10", "context-switches:u ?+b 1 10", "off-cpu ?+b 1 300"]);
    assert!(profile.warnings.is_empty());

    let unfinished = [switch(500, SwitchKind::Preempted), sample(0, task(1, 2), 550, &[0xc])];
    let profile = sum(exact.into_iter().chain(unfinished));
    assert_eq!(lines(&profile)[4], "off-cpu ?+a 1 50");
    assert!(profile.warnings[0].contains("last sample"));
}

#[test]
fn the_idle_and_the_dead_do_not_wait() {
    let out = |task| Record::Switch(task, Timestamp(1), SwitchKind::Blocked);
    let later = sample(0, task(3, 3), 9, &[1]);
    let profile = sum([event("e"), out(task(0, 0)), Record::Exit(task(1, 1)), out(task(1, 1)), later]);
    assert_eq!(profile.events.len(), 1);
}

#[test]
fn losses_add_up_and_warnings_stay_few() {
    let losses = [Loss::Dropped(3), Loss::Throttled, Loss::Dropped(4)].map(Record::Loss);
    let warnings = (0..2000).map(|number| Record::Warning(format!("warning {}", number / 2)));
    let profile = sum(losses.into_iter().chain([sample(7, task(1, 1), 0, &[])]).chain(warnings));
    assert_eq!((profile.dropped, profile.throttled, profile.tallies.len()), (7, 1, 0));
    assert!(profile.warnings[0].contains("undeclared"));
    assert_eq!(profile.warnings[1..3], ["warning 0", "warning 1"]);
    assert_eq!(profile.warnings[32..], ["more warnings were left out (968)", "warning 999"]);
}

#[test]
fn times_are_kept_only_on_request() {
    let thread = task(1, 1);
    let records =
        [event("e"), sample(0, thread, 1, &[1]), sample(0, thread, 2, &[2]), sample(0, thread, 3, &[1])];
    assert!(sum(records.clone()).timeline.is_empty());
    let mut summer = Summer::keeping_times();
    records.into_iter().for_each(|record| summer.take(record));
    let moments: Vec<_> =
        summer.finish().timeline.iter().map(|moment| (moment.time.0, moment.tally)).collect();
    assert_eq!(moments, [(1, 0), (2, 1), (3, 0)]);
}
