//! Branch records, against perf's dumps and the real perf.

use std::process::Command;

use cyclometer_profile::HotBranches;
use cyclometer_profile::engine::record::TakenBranch;
use cyclometer_testkit::{corpus, has_tool};

use crate::corpus::recordings;
use crate::{read, samples};

/// From, to, cycles and the letter for the prediction.
type Entry = (u64, u64, u16, Option<bool>);

fn entry(branch: &TakenBranch) -> Entry {
    (branch.from.0, branch.to.0, branch.cycles.map_or(0, u16::from), branch.is_mispredicted)
}

/// The stacks in a dump, less their unused slots.
fn dumped(dump: &str) -> Vec<Vec<Entry>> {
    let stack = |text: &str| -> Vec<Entry> {
        let entries = text.lines().skip(1).take_while(|line| line.starts_with(".....")).map(|line| {
            let words: Vec<_> = line.split_whitespace().collect();
            let hex = |index: usize| u64::from_str_radix(words[index], 16).unwrap();
            let prediction = words[7..]
                .iter()
                .find_map(|word| ["P", "M"].iter().position(|letter| word.starts_with(letter)));
            (hex(2), hex(4), words[5].parse().unwrap(), prediction.map(|index| index == 1))
        });
        entries.filter(|entry| entry.0 | entry.1 != 0).collect()
    };
    dump.split("... branch stack: nr:").skip(1).map(stack).filter(|stack| !stack.is_empty()).collect()
}

#[test]
fn every_branch_and_the_reports_sums_agree_with_perfs_dumps() {
    let Some(expected) = corpus("perf-data/expected").filter(|_| has_tool("xz")) else { return };
    let (mut files, mut branches) = (0, 0);
    for recording in recordings() {
        let records = read(&std::fs::read(&recording.path).unwrap()).unwrap();
        let stacks = samples(&records).filter(|sample| !sample.branches.is_empty());
        let mut ours: Vec<Vec<Entry>> =
            stacks.map(|sample| sample.branches.iter().map(entry).collect()).collect();
        let dump = expected.join(format!("{}.dump.txt.xz", recording.name));
        if ours.is_empty() || !dump.exists() {
            continue;
        }
        let dump = Command::new("xz").arg("-dc").arg(dump).output().unwrap().stdout;
        let mut theirs = dumped(&String::from_utf8_lossy(&dump));
        ours.sort();
        theirs.sort();
        assert!(ours == theirs, "{}", recording.name);

        let report = HotBranches::open(&recording.path).unwrap();
        let all = || theirs.iter().flatten();
        assert_eq!((report.samples(), report.taken()), (theirs.len() as u64, all().count() as u64));
        let misses = all().filter_map(|entry| entry.3.map(u64::from)).reduce(|sum, miss| sum + miss);
        assert_eq!(report.mispredictions().ok(), misses, "{}", recording.name);
        assert!(
            report
                .lines()
                .iter()
                .all(|line| line.targets.iter().map(|target| target.1).sum::<u64>() == line.taken)
        );
        (files, branches) = (files + 1, branches + report.taken());
    }
    eprintln!("{branches} branches in {files} recordings");
    assert!(files >= 7, "{files}");
}

#[test]
fn a_stack_of_calls_is_no_history_of_branches() {
    let Some(path) = corpus("perf-data/perfparser/vector_static_gcc.perf.lbr.data") else { return };
    assert!(HotBranches::open(path).unwrap_err().to_string().contains("record --branches"));
}

#[test]
#[cfg(target_os = "linux")]
fn branches_leave_the_modules_that_perf_names() {
    let Some(path) = corpus("perf-data/quipper/perf.data.branch-4.14").filter(|_| has_tool("perf")) else {
        return;
    };
    let mut perf = Command::new("perf");
    perf.args(["report", "--stdio", "-b", "-q", "-f", "-n", "-t", "|", "--sort", "dso_from", "-i"])
        .arg(&path);
    let table = String::from_utf8(perf.output().unwrap().stdout).unwrap();
    let report = HotBranches::open(path).unwrap();
    let mut compared = 0;
    for row in table.lines().filter(|row| !row.is_empty() && !row.contains("unknown")) {
        let [_, count, module] = row.split('|').map(str::trim).collect::<Vec<_>>()[..] else {
            panic!("{row}")
        };
        let lines = report.lines().iter().filter(|line| line.code.module.as_deref() == Some(module));
        assert_eq!(lines.map(|line| line.taken).sum::<u64>().to_string(), count, "{module}");
        compared += 1;
    }
    assert!(compared > 1, "{table}");
}

#[test]
fn a_kernel_whose_addresses_were_hidden_is_not_taken_for_its_last_module() {
    let Some(path) = corpus("perf-data/simpleperf/perf_b.data") else { return };
    let report = HotBranches::open(path).unwrap();
    let modules: Vec<_> = report.lines().iter().filter_map(|line| line.code.module.as_deref()).collect();
    assert!(modules.iter().any(|name| name.contains("kernel")), "{modules:?}");
    assert!(!modules.iter().any(|name| name.contains("pata_acpi")), "{modules:?}");
}
