//! From synthetic events to records, with both widths of pointer.

use cyclometer::{ProcessId, ThreadId};

use super::synthetic::*;
use super::*;
use crate::module::{AddressRole, BuildId, PeStamp, VirtualAddress};
use crate::record::{Completeness, Event, Sink, SwitchKind, TakenBranch, Task, WeightUnit};
use crate::sum::Summer;

const APP: [u32; 2] = [40, 44];
const ROOT: u64 = 0x7010;

/// Runs `events` after the start of a process that has `ntdll.dll`.
fn decoded(events: impl Fn(&mut Trace), check: impl Fn(&[Record], &Trace)) {
    for pointer_size in [4, 8] {
        let mut trace = Trace::new(pointer_size);
        trace.process(START, 40, "app.exe");
        trace.thread(START, 40, 44, "");
        trace.image(LOAD, 40, 0x7000, r"\Windows\System32\NTDLL.dll");
        events(&mut trace);
        check(&read(&trace.file()), &trace);
    }
}

fn stacks(records: &[Record]) -> Vec<(Vec<u64>, Completeness)> {
    samples(records).into_iter().map(|sample| (addresses(sample), sample.completeness)).collect()
}

fn task(process: u32, thread: u64) -> Task {
    Task { process: ProcessId(process), thread: ThreadId(thread) }
}

#[test]
fn one_late_user_half_serves_every_sample_of_a_visit_to_the_kernel() {
    decoded(
        |trace| {
            let first = trace.sample(44, trace.high(1));
            trace.stack(first, APP, &[trace.high(1), trace.high(9)]);
            let other = trace.sample(48, 0x50);
            let second = trace.sample(44, trace.high(2));
            trace.stack(other, [40, 48], &[0x50, ROOT]);
            trace.stack(second, APP, &[trace.high(99), trace.high(2), trace.high(9)]);
            trace.now += 50_000_000;
            trace.sample(0, trace.high(3));
            trace.stack(first, APP, &[0x20, ROOT]);
        },
        |records, trace| {
            let whole = |leaf| (vec![trace.high(leaf), trace.high(9), 0x20, ROOT], Completeness::Complete);
            let idle = (vec![trace.high(3)], Completeness::NotRecorded);
            assert_eq!(
                stacks(records),
                [whole(1), (vec![0x50, ROOT], Completeness::Complete), whole(2), idle]
            );
            let expected = [
                StackEntry::Kernel(VirtualAddress(trace.high(1)), AddressRole::Executing),
                StackEntry::Kernel(VirtualAddress(trace.high(9)), AddressRole::Return),
                StackEntry::User(VirtualAddress(0x20), AddressRole::Executing),
                StackEntry::User(VirtualAddress(ROOT), AddressRole::Return),
            ];
            assert_eq!(samples(records)[0].stack, expected);
            assert_eq!(samples(records)[1].task, task(40, 48), "only the stack names its process");
        },
    );
}

#[test]
fn a_stack_that_falls_short_says_why() {
    decoded(
        |trace| {
            let lost_half = trace.sample(44, trace.high(1));
            trace.stack(lost_half, APP, &[trace.high(1)]);
            let broken = trace.sample(44, 0x20);
            trace.stack(broken, APP, &[0x20, 0x30]);
            let deep = trace.sample(44, 0x20);
            trace.stack(deep, APP, &[0x20; 192]);
            let interrupt =
                trace.log(0xf, 46, 2, trace.bytes().pointers(&[trace.high(2)]).words(&[44, 0x1_0001]));
            trace.stack(interrupt, APP, &[trace.high(2), trace.high(3)]);
            let in_driver = trace.sample(8, trace.high(2));
            trace.stack(in_driver, [4, 8], &[trace.high(2), trace.high(0x5000)]);
            trace.image(CLOSING, 0, trace.high(0), r"\SystemRoot\system32\ntoskrnl.exe");
            let joined = trace.sample(44, trace.high(3));
            trace.stack(joined, APP, &[trace.high(3), 0x20, ROOT]);
            let unmapped = trace.sample(64, 0x20);
            trace.stack(unmapped, [60, 64], &[0x20, ROOT]);
        },
        |records, _| {
            use Completeness::*;
            let found: Vec<_> = stacks(records).into_iter().map(|(stack, end)| (stack.len(), end)).collect();
            assert_eq!(
                found,
                [
                    (1, Broken),
                    (2, Broken),
                    (192, TooDeep),
                    (2, Complete),
                    (2, Broken),
                    (3, Complete),
                    (2, Unknown)
                ]
            );
        },
    );
}

#[test]
fn a_key_means_its_next_definition() {
    decoded(
        |trace| {
            for (caller, definition) in [(0x30, 35), (0x40, 36), (0x50, 0)] {
                let time = trace.sample(44, trace.high(1));
                for (opcode, key) in [(37, 1), (38, 2)] {
                    trace.log(0x18, opcode, 2, trace.bytes().long(time).words(&APP).pointers(&[key]));
                }
                trace.log(0x18, definition, 2, trace.bytes().pointers(&[2, 0x20, caller, ROOT]));
            }
            trace.log(0x18, 36, 2, trace.bytes().pointers(&[1, trace.high(1), trace.high(2)]));
        },
        |records, trace| {
            let whole =
                |caller| (vec![trace.high(1), trace.high(2), 0x20, caller, ROOT], Completeness::Complete);
            let undefined = (vec![trace.high(1), trace.high(2)], Completeness::Broken);
            assert_eq!(stacks(records), [whole(0x30), whole(0x40), undefined]);
            assert!(warnings(records)[0].starts_with("1 of the stacks were cached"));
        },
    );
}

#[test]
fn each_source_is_an_event_weighed_by_its_interval_at_the_time() {
    decoded(
        |trace| {
            trace.sample(44, 1);
            trace.interval(72, 0, [1_221, 10_000], "");
            trace.sample(44, 1);
            for source in [19, 20] {
                trace.log(0xf, 47, 2, trace.bytes().pointers(&[1]).words(&[44, source]));
            }
            trace.interval(74, 19, [65_536, 65_536], "TotalCycles");
            trace.interval(73, 25, [4_096, 4_096], "NeverSampled");
        },
        |records, _| {
            let event = |name: &str, unit| Record::Event(Event { name: name.to_owned(), unit });
            let expected = [
                event("Timer", WeightUnit::Nanoseconds),
                event("TotalCycles", WeightUnit::Occurrences),
                event("profile source 20", WeightUnit::Samples),
            ];
            let events: Vec<_> =
                records.iter().filter(|record| matches!(record, Record::Event(_))).cloned().collect();
            assert_eq!(events, expected);
            let weights: Vec<_> =
                samples(records).iter().map(|sample| (sample.event.0, sample.weight)).collect();
            assert_eq!(weights, [(0, 1_000_000), (0, 122_100), (1, 65_536), (2, 1)]);
        },
    );
}

/// The name of each tally's thread, and of the module of its leaf.
fn placed(records: &[Record]) -> Vec<String> {
    let mut summer = Summer::new();
    records.iter().cloned().for_each(|record| summer.take(record));
    let profile = summer.finish();
    let place = |tally: &crate::profile::Tally| {
        let frame = &profile.frames[profile.stacks[tally.stack.unwrap().0 as usize].frame.0 as usize];
        let thread = &profile.threads[tally.thread.0 as usize];
        let module = frame.module.map_or("-", |id| profile.modules[id.0 as usize].name());
        format!("{} {} {module}", thread.task.process, thread.name.as_deref().unwrap_or("-"))
    };
    profile.tallies.iter().map(place).collect()
}

#[test]
fn reused_ids_and_addresses_belong_to_their_holder_at_the_time() {
    decoded(
        |trace| {
            trace.image(LOAD, 40, 0x1000, "plugin.dll");
            trace.sample(44, 0x1001);
            trace.image(END, 40, 0x1000, "plugin.dll");
            trace.sample(44, 0x1002);
            trace.thread(END, 40, 44, "");
            trace.process(END, 40, "app.exe");
            trace.process(START, 60, "other.exe");
            trace.thread(START, 60, 44, "");
            trace.log(5, 72, 2, trace.bytes().words(&[60, 44]).text("wörker"));
            trace.sample(44, 0x1003);
            trace.process(START, 40, "third.exe");
            trace.thread(START, 40, 48, "");
            trace.sample(48, ROOT);
            trace.thread(CLOSING, 60, 44, "");
        },
        |records, _| {
            assert_eq!(
                placed(records),
                ["40 app.exe plugin.dll", "40 app.exe -", "60 wörker -", "40 third.exe -"]
            );
        },
    );
}

#[test]
fn what_only_the_end_tells_of_was_there_from_the_start() {
    decoded(
        |trace| {
            [0x1001, 0x2001, 0x3001, trace.high(1)]
                .into_iter()
                .for_each(|address| _ = trace.sample(84, address));
            trace.image(END, 80, 0x2000, "unloaded.dll");
            trace.image(LOAD, 80, 0x3000, "later.dll");
            trace.image(OPENING, 0, trace.high(0), "ntoskrnl.exe");
            trace.thread(CLOSING, 80, 84, "");
            trace.image(CLOSING, 80, 0x1000, "old.exe");
            trace.image(CLOSING, 80, 0x3000, "later.dll");
            trace.process(CLOSING, 80, "old.exe");
        },
        |records, _| {
            let modules = ["old.exe", "unloaded.dll", "-", "ntoskrnl.exe"];
            assert_eq!(placed(records), modules.map(|module| format!("80 old.exe {module}")));
            assert_eq!(mappings(records).len(), 5, "a rundown of a known image maps nothing");
        },
    );
}

#[test]
fn merged_events_give_drive_letters_and_the_identity_of_the_pdb() {
    decoded(
        |trace| {
            for (base, loaded_link_time) in [(0x1000, 0), (0x2000, 78)] {
                trace.inject(
                    IMAGE_ID,
                    0,
                    trace.bytes().pointers(&[base, 0x1000]).words(&[40, 77]).text("a.exe"),
                );
                let pdb = trace
                    .bytes()
                    .pointers(&[base])
                    .words(&[40])
                    .raw(&[6; 16])
                    .words(&[3])
                    .raw(b"E:\\a.pdb\0");
                trace.inject(IMAGE_ID, 36, pdb);
                trace.log(
                    3,
                    LOAD,
                    3,
                    trace.image_payload(40, base, loaded_link_time, r"\Device\HarddiskVolume12\a.exe"),
                );
            }
            trace.image(LOAD, 40, 0x3000, r"\??\F:\b.dll");
            for (device, letter) in
                [(r"\Device\HarddiskVolume1\", r"C:\"), (r"\DEVICE\HarddiskVolume12\", r"D:\")]
            {
                trace.inject(CONFIGURATION, 35, trace.bytes().text(device).text(letter));
            }
            trace.sample(44, 1);
        },
        |records, _| {
            let modules: Vec<_> = mappings(records).iter().map(|mapping| &mapping.module).collect();
            assert_eq!([&modules[1].path, &modules[3].path], [r"D:\a.exe", r"F:\b.dll"]);
            assert_eq!(modules[1].build_id, Some(BuildId::Pe { guid: [6; 16], age: 3 }));
            assert_eq!(modules[1].evidence.pdb_path.as_deref(), Some(r"E:\a.pdb"));
            assert_eq!(modules[1].evidence.pe_stamp, Some(PeStamp { link_time: 77, image_size: 0x1000 }));
            assert_eq!(modules[2].build_id, None, "the file was rebuilt before the merge");
        },
    );
}

#[test]
fn a_wait_is_charged_to_the_stack_that_the_thread_wakes_with() {
    decoded(
        |trace| {
            trace.sample(44, 0x50);
            trace.switch(44, 5, 0);
            trace.now += 999;
            let waking = trace.switch(0, 2, 44);
            trace.stack(waking, APP, &[trace.high(1), 0x20, ROOT]);
            trace.thread(START, 40, 48, "");
            trace.switch(44, 1, 48);
            trace.switch(48, 4, 0);
            trace.log(5, 37, 2, trace.bytes().raw(&[0; 88]));
        },
        |records, _| {
            use SwitchKind::*;
            let switch = |record: &Record| {
                if let Record::Switch(task, _, kind) = record { Some((task.thread.0, *kind)) } else { None }
            };
            assert_eq!(
                records.iter().filter_map(switch).collect::<Vec<_>>(),
                [(44, Blocked), (44, In), (44, Preempted), (48, In)]
            );
            assert_eq!(samples(records).len(), 2, "a switch without a stack is no sample");
            // By way of a file, as in `record`: the event for switches is declared after the first sample.
            let mut writer = crate::perf::Writer::new(Cursor::new(Vec::new())).unwrap();
            records.iter().cloned().for_each(|record| writer.take(record));
            let mut summer = Summer::new();
            crate::perf::read(&mut Cursor::new(writer.finish().unwrap().into_inner()), &mut summer).unwrap();
            let tallies = summer.finish().tallies;
            assert_eq!((tallies[2].weight, tallies[2].stack), (100_000, tallies[1].stack));
            assert!(warnings(records)[0].starts_with("compact context switches are not read"));
        },
    );
}

#[test]
fn a_branch_record_joins_its_sample_before_or_after_the_stack() {
    decoded(
        |trace| {
            for (filter, is_late) in [(1, false), (1, true), (0x201, false)] {
                let time = trace.sample(44, 0x20);
                if is_late {
                    trace.stack(time, APP, &[0x20, ROOT]);
                }
                trace.branches(time, APP, filter, &[[0x11, 0x18], [0x31, 0x10], [0, 0]]);
                trace.stack(time, APP, &[0x20, ROOT]);
            }
        },
        |records, _| {
            let taken = [(0x11, 0x18), (0x31, 0x10)].map(|(from, to)| TakenBranch::from_perf(from, to, 0));
            let found: Vec<_> = samples(records).into_iter().map(|sample| &sample.branches[..]).collect();
            // The last is a stack of calls, and no history.
            assert_eq!(found, [&taken[..], &taken, &[]]);
            assert_eq!(taken[0].is_mispredicted, None);
        },
    );
}
