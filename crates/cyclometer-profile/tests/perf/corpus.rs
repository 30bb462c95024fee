//! Recordings from real hardware, against what perf made of them.

use std::io::Cursor;
use std::path::{Path, PathBuf};
use std::process::Command;

use cyclometer_profile::engine::module::{AddressRole, ModuleKind};
use cyclometer_profile::engine::perf::{self, Attr, SampleFields, Weight};
use cyclometer_profile::engine::record::{Completeness, Record, StackEntry};
use cyclometer_profile::engine::sum::{OFF_CPU, Summer};
use cyclometer_testkit::{corpus, has_tool};

use crate::{counts, read, read_stream, samples, warnings, write};

/// A row of the corpus's table.
pub(crate) struct Recording {
    pub(crate) name: String,
    pub(crate) path: PathBuf,
    records: u64,
    events: Vec<(String, u64)>,
}

pub(crate) fn recordings() -> Vec<Recording> {
    let Some(readme) = corpus("README.md") else { return Vec::new() };
    let folder = readme.with_file_name("perf-data");
    let text = std::fs::read_to_string(readme).unwrap();
    let row = |line: &str| {
        let [_, name, _, _, _, _, _, records, events, _] =
            line.split('|').map(str::trim).collect::<Vec<_>>()[..]
        else {
            return None;
        };
        let event = |cell: &str| {
            let (name, count) = cell.strip_prefix('`')?.rsplit_once("` ")?;
            Some((name.to_string(), count.parse().ok()?))
        };
        let name = name.trim_matches('`').to_string();
        let events = events.split(", ").filter_map(event).collect();
        Some(Recording { path: folder.join(&name), name, records: records.parse().ok()?, events })
    };
    let recordings: Vec<_> = text.lines().filter_map(row).collect();
    assert!(recordings.len() > 50, "the table has changed its form");
    recordings
}

fn records_of(name: &str) -> Option<Vec<Record>> {
    Some(read(&std::fs::read(corpus(&format!("perf-data/{name}"))?).unwrap()).unwrap())
}

fn is_same_event(ours: &str, listed: &str) -> bool {
    ours == listed
        // The table cuts long names.
        || listed.ends_with(':') && ours.starts_with(listed)
        // perf names a pipe's events before it has read their names, and cannot read simpleperf's.
        || listed.strip_suffix(":uH").is_some_and(|name| ours == format!("{name}:u"))
        || listed == "unknown tracepoint" && ours == "sched:sched_switch"
}

#[test]
fn every_recording_gives_its_samples_from_a_file_a_stream_and_our_own_copy() {
    for Recording { name, path, records: total, events } in recordings() {
        let bytes = std::fs::read(path).unwrap();
        assert!(perf::recognises(&bytes), "{name}");
        let records = read(&bytes).unwrap_or_else(|error| panic!("{name}: {error}"));
        let found = counts(&records);
        if events.is_empty() {
            assert_eq!(found.iter().map(|(_, count)| count).sum::<u64>(), total, "{name}");
            assert!(found.iter().all(|(event, _)| !event.starts_with("tracepoint ")), "{name}: {found:?}");
        } else {
            let agree = |(ours, listed): (&(String, u64), &(String, u64))| {
                ours.1 == listed.1 && is_same_event(&ours.0, &listed.0)
            };
            assert!(
                found.len() == events.len() && found.iter().zip(&events).all(agree),
                "{name}: {found:?}, not {events:?}"
            );
        }
        let damage: Vec<_> = warnings(&records)
            .filter(|text| ["damaged", "left out", "only up to"].iter().any(|word| text.contains(word)))
            .collect();
        // That one ends in text that perf printed.
        assert_eq!(
            damage.len(),
            usize::from(name.ends_with("sleep.compressed2.pipe.data")),
            "{name}: {damage:?}"
        );
        assert!(samples(&records).filter_map(|sample| sample.time).is_sorted(), "{name}");

        let streamed = read_stream(&bytes).unwrap_or_else(|error| panic!("{name}: {error}"));
        assert_eq!(samples(&streamed).count(), samples(&records).count(), "{name}");
        assert!(read(&write(&records)).unwrap() == records, "{name}");
    }
}

/// A sample's fields, in one form for perf's dump and for ours.
#[derive(Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
struct Dumped {
    thread: u32,
    ip: u64,
    address: u64,
    chain: Vec<u64>,
    branches: Vec<u64>,
    registers: Vec<u64>,
    stack_bytes: u64,
    weight: u64,
    data_source: u64,
}

fn hex(text: &str) -> u64 {
    u64::from_str_radix(text.trim_start_matches("0x"), 16).unwrap_or_else(|_| panic!("{text:?}"))
}

fn dumped(path: &Path) -> Vec<Dumped> {
    let text = Command::new("xz").arg("-dc").arg(path).output().unwrap().stdout;
    let (mut samples, mut list) = (Vec::<Dumped>::new(), "");
    let text = String::from_utf8_lossy(&text);
    for line in text.lines() {
        if let Some((_, rest)) = line.split_once("PERF_RECORD_SAMPLE(") {
            let words: Vec<_> = rest.split(' ').collect();
            let thread =
                words[2].trim_end_matches(':').split_once('/').unwrap().1.parse::<i32>().unwrap() as u32;
            samples.push(Dumped { thread, ip: hex(words[3]), address: hex(words[7]), ..Dumped::default() });
            continue;
        }
        let Some(sample) = samples.last_mut() else { continue };
        let after = |start: &str| line.strip_prefix(start).map(|rest| rest.split(',').next().unwrap());
        if let Some(size) = after("... ustack: size ") {
            sample.stack_bytes = size.parse().unwrap();
        } else if let Some(weight) = after("... weight: ") {
            sample.weight = weight.parse().unwrap();
        } else if let Some(source) = after(" . data_src: ") {
            sample.data_source = hex(source);
        } else if let Some(title) = line.strip_prefix("... ") {
            list = title.split(':').next().unwrap();
        } else if line.starts_with("....") {
            let word = |index| hex(line.split_whitespace().nth(index).unwrap());
            match list {
                "FP chain" => sample.chain.push(word(2)),
                "branch stack" => sample.branches.extend([word(2), word(4)]),
                // perf lists the newest call's target, then every call.
                "branch callstack" => sample.branches.push(word(2)),
                "user regs" => sample.registers.push(word(2)),
                _ => {}
            }
        }
    }
    samples
}

fn as_dumped(attr: &Attr, fields: &SampleFields<'_>) -> Dumped {
    let branches = || fields.branches.into_iter().flat_map(|branches| branches.iter());
    Dumped {
        thread: fields.task.unwrap().thread.0 as u32,
        ip: fields.ip.unwrap(),
        address: fields.address.unwrap_or(0),
        chain: fields.chain.unwrap_or_default().iter().collect(),
        branches: if attr.branch_sample_type & 1 << 11 == 0 {
            branches().flat_map(|branch| [branch.from, branch.to]).collect()
        } else {
            branches().take(1).map(|branch| branch.to).chain(branches().map(|branch| branch.from)).collect()
        },
        registers: fields.user_registers.into_iter().flat_map(|registers| registers.values.iter()).collect(),
        stack_bytes: fields.user_stack.map_or(0, |stack| stack.len() as u64),
        weight: match fields.weight {
            Some(Weight::Whole(weight)) => weight,
            Some(Weight::Parts(latency, ..)) => latency.into(),
            None => 0,
        },
        data_source: fields.data_source.unwrap_or(0),
    }
}

fn addresses(stack: &[StackEntry]) -> Vec<u64> {
    let address = |entry: &StackEntry| match entry {
        StackEntry::User(address, _) | StackEntry::Kernel(address, _) => Some(address.0),
        StackEntry::Described(_) => None,
    };
    stack.iter().filter_map(address).collect()
}

#[test]
fn fields_and_stacks_agree_with_perfs_dumps() {
    if !has_tool("xz") {
        return;
    }
    let (recordings, mut stacks) = (recordings(), 0);
    for Recording { name, path, .. } in &recordings {
        let dump = corpus("perf-data/expected").unwrap().join(format!("{name}.dump.txt.xz"));
        if !dump.exists() {
            continue;
        }
        let (mut ours, mut records) = (Vec::new(), Vec::new());
        let observer = &mut |attr: &Attr, fields: &SampleFields<'_>| ours.push(as_dumped(attr, fields));
        let reader = perf::Reader { observer: Some(observer), ..Default::default() };
        reader.read(&mut Cursor::new(std::fs::read(path).unwrap()), &mut records).unwrap();

        // Saved symbols, copied memory and branch records each make other stacks than the chain's.
        let is_plain = !warnings(&records).any(|text| text.contains("unw")) && !name.contains(".lbr.");
        for (sample, fields) in samples(&records)
            .zip(&ours)
            .filter(|_| is_plain && samples(&records).count() == ours.len())
            .take(2000)
        {
            let mut chain: Vec<u64> =
                fields.chain.iter().copied().filter(|&word| word < -4095_i64 as u64).collect();
            while chain.pop_if(|word| *word == 0).is_some() {}
            let found = addresses(&sample.stack);
            if found.len() == sample.stack.len() && fields.stack_bytes == 0 && fields.registers.is_empty() {
                assert_eq!(found[0], fields.ip, "{name}");
                assert!(
                    chain.is_empty() || found == chain || found[1..] == chain,
                    "{name}: {found:x?}, not {chain:x?}"
                );
                stacks += usize::from(chain.len() > 1);
            }
        }

        let mut theirs = dumped(&dump);
        ours.sort();
        theirs.sort();
        assert_eq!(ours.len(), theirs.len(), "{name}");
        ours.iter().zip(&theirs).for_each(|(ours, theirs)| assert_eq!(ours, theirs, "{name}"));
    }
    assert!(recordings.is_empty() || stacks > 1500, "{stacks}");
}

#[test]
fn chains_have_roles_and_show_the_depth_limit() {
    let Some(records) = records_of("quipper/perf.data.callgraph-3.8") else { return };
    let mut cut = 0;
    for sample in samples(&records) {
        let mut last = None;
        for entry in &sample.stack {
            let (StackEntry::User(_, role) | StackEntry::Kernel(_, role)) = entry else {
                panic!("{entry:?}")
            };
            let is_first = last.replace(std::mem::discriminant(entry)) != last;
            assert_eq!(*role == AddressRole::Executing, is_first, "{sample:x?}");
        }
        assert!(sample.stack.len() < 126 || sample.completeness == Completeness::TooDeep);
        assert!(sample.stack.len() > 100 || sample.completeness == Completeness::Unknown);
        cut += usize::from(sample.completeness == Completeness::TooDeep);
    }
    assert!(cut > 0);
}

#[test]
fn branch_records_in_call_stack_mode_give_the_callers() {
    let Some(path) = corpus("perf-data/perfparser/vector_static_gcc.perf.lbr.data") else { return };
    let (mut calls, mut records) = (Vec::new(), Vec::new());
    let observer = &mut |_: &Attr, fields: &SampleFields<'_>| {
        calls.push((
            fields.ip.unwrap(),
            fields.branches.unwrap().iter().map(|call| call.from).collect::<Vec<_>>(),
        ));
    };
    let reader = perf::Reader { observer: Some(observer), ..Default::default() };
    reader.read(&mut Cursor::new(std::fs::read(path).unwrap()), &mut records).unwrap();
    assert!(calls.iter().any(|(_, calls)| calls.len() > 3));
    for (sample, (ip, calls)) in samples(&records).zip(calls) {
        let found = addresses(&sample.stack);
        assert!(found[0] == ip && found.ends_with(&calls), "{found:x?}, not {calls:x?}");
    }
}

fn sum(name: &str) -> Option<cyclometer_profile::engine::profile::Profile> {
    let bytes = std::fs::read(corpus(&format!("perf-data/{name}"))?).unwrap();
    let mut summer = Summer::new();
    perf::read(&mut Cursor::new(bytes), &mut summer).unwrap();
    Some(summer.finish())
}

#[test]
fn samples_fall_in_the_modules_that_perf_names() {
    if !has_tool("xz") {
        return;
    }
    for name in [
        "quipper/perf.data.forkexit-3.8",
        "quipper/perf.data.remmap-3.2",
        "quipper/perf.data.armv7-3.4",
        "argwack/perf.data.stacks-zeroed",
    ] {
        let Some(profile) = sum(name) else { return };
        let dump = corpus(&format!("perf-data/expected/{name}.dump.txt.xz")).unwrap();
        let dump = Command::new("xz").arg("-dc").arg(dump).output().unwrap().stdout;
        let dump = String::from_utf8_lossy(&dump);
        let mut ours = vec![0; profile.modules.len()];
        for tally in &profile.tallies {
            let frame = &profile.frames[profile.stacks[tally.stack.unwrap().0 as usize].frame.0 as usize];
            frame.module.into_iter().for_each(|module| ours[module.0 as usize] += tally.samples);
        }
        let files = profile.modules.iter().filter(|module| module.kind == ModuleKind::Elf);
        assert!(files.clone().any(|module| module.build_id.is_some()), "{name}");
        for file in files {
            let ours = profile.modules.iter().zip(&ours).filter(|(module, _)| module.path == file.path);
            let theirs = dump.matches(&format!("dso: {}\n", file.path)).count() as u64;
            assert_eq!(ours.map(|(_, count)| count).sum::<u64>(), theirs, "{name}: {}", file.path);
        }
    }
}

#[test]
fn simpleperfs_own_symbols_name_its_frames() {
    for name in ["perf_with_trace_offcpu_v2.data", "perf_with_tracepoint_event.data"] {
        let Some(profile) = sum(&format!("simpleperf/{name}")) else { return };
        let named = profile.frames.iter().filter(|frame| frame.symbol.is_some()).count();
        assert!(named * 10 >= profile.frames.len() * 9, "{name}: {named} of {}", profile.frames.len());
    }
}

#[test]
fn switches_losses_and_throttling_are_counted() {
    let Some(waits) = sum("simpleperf/perf_with_trace_offcpu_v2.data") else { return };
    assert_eq!(waits.events.last().unwrap().name, OFF_CPU);
    let summary = |name: &str, key: &str| -> u64 {
        let text =
            std::fs::read_to_string(corpus(&format!("perf-data/expected/{name}.summary.txt")).unwrap())
                .unwrap();
        let line = text.lines().find_map(|line| line.trim().strip_prefix(key)).unwrap();
        line.split_whitespace().next().unwrap().parse().unwrap()
    };
    let (throttled, lossy) = ("quipper/perf.data.throttle-3.8", "quipper/perf.data.lost_samples-4.4");
    assert_eq!(sum(throttled).unwrap().throttled, summary(throttled, "THROTTLE events:"));
    // Each of its records stands for one sample.
    assert_eq!(sum(lossy).unwrap().dropped, summary(lossy, "LOST_SAMPLES events:"));
}
