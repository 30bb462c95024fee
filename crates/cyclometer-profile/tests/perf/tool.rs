//! Against the real perf: it reads what we write, and we read what it records.

#![cfg(target_os = "linux")]

use std::fs::File;
use std::process::Command;

use cyclometer_profile::engine::module::ModuleKind;
use cyclometer_profile::engine::perf::Writer;
use cyclometer_profile::engine::record::{Completeness, Record, Sink};
use cyclometer_testkit::{Scratch, has_tool, lacks_hardware};

use crate::{counts, read, read_stream, samples, warnings, write, writer};

fn perf(arguments: &[&str]) -> String {
    let output = Command::new("perf").args(arguments).output().unwrap();
    assert!(output.status.success(), "perf {arguments:?}: {}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8_lossy(&output.stdout).into_owned()
}

/// A shell that counts, beside a child that does too.
fn record(file: &str, options: &[&str]) -> Option<Vec<u8>> {
    let count = "i=0; while [ $i -lt 60000 ]; do i=$((i+1)); done";
    let mut command = Command::new("perf");
    command.args([
        "record",
        "--no-buildid-cache",
        "--no-bpf-event",
        "-e",
        "cpu-clock:u",
        "-F",
        "2000",
        "-o",
        file,
    ]);
    let output = command
        .args(options)
        .args(["--", "sh", "-c", &format!("({count}) & {count}; wait")])
        .output()
        .unwrap();
    if !output.status.success() {
        lacks_hardware("`perf record` does not work here");
        return None;
    }
    Some(if file == "-" { output.stdout } else { std::fs::read(file).unwrap() })
}

fn lines_of_script(file: &str) -> usize {
    perf(&["script", "-i", file, "-G", "-F", "tid,event"]).lines().count()
}

#[test]
fn perf_sees_in_our_copy_what_it_sees_in_its_own_recording() {
    if !has_tool("perf") {
        return;
    }
    let scratch = Scratch::new();
    let (theirs, ours) = (scratch.file("theirs"), scratch.file("ours"));
    let Some(bytes) = record(&theirs, &["-g", "--switch-events"]) else { return };
    std::fs::write(&ours, write(&read(&bytes).unwrap())).unwrap();
    let script = |file| {
        perf(&["script", "-i", file, "--max-stack", "1", "-F", "comm,pid,tid,time,event,period,ip,sym,dso"])
    };
    assert!(script(&theirs).contains("cpu-clock:u"));
    assert_eq!(script(&ours), script(&theirs));
    let switches =
        |file| perf(&["script", "-i", file, "--show-switch-events"]).matches("PERF_RECORD_SWITCH").count();
    assert_eq!(switches(&ours), switches(&theirs));
    let listed = perf(&["buildid-list", "-i", &ours]);
    let ids = perf(&["buildid-list", "-i", &theirs]);
    assert!(
        ids.lines().filter(|line| !line.contains("kernel")).all(|line| listed.contains(line)),
        "{listed}, not {ids}"
    );
    let report = perf(&["report", "--stdio", "-i", &ours]);
    assert!(report.contains("of event 'cpu-clock:u'") && report.contains("libc"), "{report}");
}

#[test]
fn a_group_that_is_read_counts_as_in_perf() {
    if !has_tool("perf") {
        return;
    }
    let scratch = Scratch::new();
    let file = scratch.file("perf.data");
    let Some(bytes) = record(&file, &["--no-inherit", "-e", "{task-clock,page-faults,cpu-clock}:Su"]) else {
        return;
    };
    let script = perf(&["script", "-i", &file, "-F", "period,event"]);
    let theirs: Vec<u64> =
        script.lines().map(|line| line.split_whitespace().next().unwrap().parse().unwrap()).collect();
    let records = read(&bytes).unwrap();
    assert!(counts(&records).len() >= 3, "{:?}", counts(&records));
    assert_eq!(samples(&records).map(|sample| sample.weight).collect::<Vec<_>>(), theirs);
}

#[test]
fn perf_reads_any_stream_whether_finished_or_killed() {
    if !has_tool("perf") {
        return;
    }
    let scratch = Scratch::new();
    let file = scratch.file("perf.data");
    // The longer has more events than fit before the data.
    for (length, is_killed) in [(60, false), (60, true), (400, false)] {
        let mut records = writer::stream(5, length);
        // perf 6.1 corrupts its heap if one path is mapped both in the kernel and outside it.
        records.retain(|record| match record {
            Record::Map(map) => map.process.is_none() == (map.module.path == "[kernel.kallsyms]"),
            _ => true,
        });
        let mut writer = Writer::new(File::create(&file).unwrap()).unwrap();
        records.iter().for_each(|record| writer.take(record.clone()));
        writer.flush();
        if !is_killed {
            writer.finish().unwrap();
        }
        assert_eq!(lines_of_script(&file), samples(&records).count());
        let report = perf(&["report", "--stdio", "-i", &file]);
        assert!(
            counts(&records).iter().all(|(event, _)| report.contains(&format!("of event '{event}'"))),
            "{report}"
        );
    }
}

#[test]
fn copied_stacks_are_unwound_from_a_compressed_file_and_from_a_pipe() {
    if !has_tool("perf") {
        return;
    }
    let scratch = Scratch::new();
    let (file, piped) = (scratch.file("perf.data"), scratch.file("piped"));
    let Some(compressed) = record(&file, &["--call-graph", "dwarf", "-z", "-m", "64"]) else { return };
    let Some(stream) = record("-", &["--call-graph", "dwarf"]) else { return };
    std::fs::write(&piped, &stream).unwrap();
    for (records, file) in [(read(&compressed).unwrap(), &file), (read_stream(&stream).unwrap(), &piped)] {
        assert_eq!(counts(&records), [("cpu-clock:u".into(), lines_of_script(file) as u64)]);
        assert!(
            records
                .iter()
                .any(|record| matches!(record, Record::Map(map) if map.module.kind == ModuleKind::Vdso))
        );
        if cfg!(any(target_arch = "x86_64", target_arch = "aarch64")) {
            let complete =
                samples(&records).filter(|sample| sample.completeness == Completeness::Complete).count();
            let all = samples(&records).count();
            assert!(
                complete * 10 >= all * 9,
                "{complete} of {all}: {:?}",
                warnings(&records).collect::<Vec<_>>()
            );
        }
    }
}

/// The samples are synthetic.
#[test]
fn perf_finds_the_accesses_and_branches_in_our_files() {
    use cyclometer_profile::engine::module::VirtualAddress;
    use cyclometer_profile::engine::record::{Access, DataSource, NodeId, TakenBranch};

    let mut records = writer::stream(0, 30);
    let mut sample = samples(&records).next().unwrap().clone();
    records.retain(|record| matches!(record, Record::Event(_)));
    // A load that hit L2.
    let source = Some(DataSource(2 | (2 | 0x20) << 5 | 2 << 33));
    let (address, node) = (Some(VirtualAddress(0xabc0)), Some(NodeId(1023)));
    let access =
        Access { address, latency: Some(77), source, page_size: Some(4096), node, cpu_node: Some(NodeId(0)) };
    sample.access = Some(Box::new(access));
    sample.branches =
        vec![TakenBranch::from_perf(0x10, 0x20, 1 | 9 << 4), TakenBranch::from_perf(0x30, 0x40, 2)];
    records.push(Record::Sample(sample));
    let bytes = write(&records);
    assert_eq!(read(&bytes).unwrap(), records);
    if has_tool("perf") {
        let scratch = Scratch::new();
        let file = scratch.file("perf.data");
        std::fs::write(&file, bytes).unwrap();
        let script = perf(&["script", "-i", &file, "-F", "addr,weight,data_src,brstack"]);
        for part in ["abc0", " 77", "OP LOAD", "L2", "0x10/0x20/M/-/-/9", "0x30/0x40/P/-/-/0"] {
            assert!(script.contains(part), "no {part} in {script}");
        }
        let report = perf(&["report", "--stdio", "-i", &file]);
        assert!(report.contains("Target Symbol"), "{report}");
    }
}
