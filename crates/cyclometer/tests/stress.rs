//! The library with very many threads and children, and with too few descriptors.

#![cfg(target_os = "linux")]

use std::fs::{self, File};
use std::process::Command;
use std::sync::Barrier;

use cyclometer::{Counters, ProcessId, Reading, Request, Split, Target};
use cyclometer_testkit::aftermath::after_setup;
use cyclometer_testkit::{eventually, lacks_hardware};
use cyclometer_workloads::FreshPages;

const THREADS: usize = 1000;
const PAGES: u64 = 50;
const PART_VARIABLE: &str = "STRESS_PART";

/// Descriptors and threads are counted for a whole process, so each part gets one, with this limit.
fn alone(limit: &str, part: fn()) {
    let name = std::thread::current().name().unwrap_or("main").to_owned();
    if std::env::var_os(PART_VARIABLE).is_some() {
        let held = || ["fd", "task"].map(|kind| fs::read_dir(format!("/proc/self/{kind}")).unwrap().count());
        let before = held();
        part();
        return assert!(eventually(|| held() == before), "descriptors and threads: {before:?}, {:?}", held());
    }
    let mut command = after_setup(&format!("ulimit -S -n {limit}"), &std::env::current_exe().unwrap());
    let output = command.args(["--exact", &name]).env(PART_VARIABLE, "1").output().unwrap();
    let text = String::from_utf8_lossy(&output.stdout);
    assert!(output.status.success() && text.contains("1 passed"), "{text}");
}

#[track_caller]
fn exact(reading: &Reading) -> u64 {
    reading.value().exact_count().unwrap_or_else(|| panic!("not exact: {reading:?}"))
}

fn count_own_pages() -> Option<Reading> {
    let mut pages = FreshPages::new(PAGES as usize);
    Some(Counters::open(["page-faults"]).ok()?.measure(|| pages.touch()).1[0].clone())
}

#[test]
fn a_thousand_threads_each_count_their_own_faults() {
    alone("$(ulimit -H -n)", || {
        let all = Barrier::new(THREADS);
        std::thread::scope(|scope| {
            for _ in 0..THREADS {
                scope.spawn(|| {
                    all.wait();
                    let faults = exact(&count_own_pages().unwrap());
                    assert!((PAGES..PAGES + 10).contains(&faults), "{faults}");
                });
            }
        });
    });
}

/// The faults of this process while each of a thousand waiting threads touches its pages.
fn count_the_process(split: Split) -> Reading {
    let step = Barrier::new(THREADS + 1);
    std::thread::scope(|scope| {
        for _ in 0..THREADS {
            scope.spawn(|| {
                let mut pages = FreshPages::new(PAGES as usize);
                (step.wait(), step.wait(), pages.touch(), step.wait(), step.wait())
            });
        }
        step.wait();
        let request = Request::new(["page-faults"]).unwrap().target(Target::Process(ProcessId::current()));
        let mut counters = request.split(split).plan().and_then(|plan| plan.open());
        counters.iter_mut().for_each(Counters::start);
        let _ = (step.wait(), step.wait());
        let readings = counters.map(|mut counters| counters.stop());
        step.wait();
        readings.unwrap()[0].clone()
    })
}

#[test]
fn a_process_of_a_thousand_threads_is_counted_whole_however_few_descriptors_there_are() {
    alone("64", || {
        let (faults, least) = (exact(&count_the_process(Split::CoreKind)), THREADS as u64 * PAGES);
        assert!((least..least + least / 10).contains(&faults), "{faults}");
    });
}

#[test]
fn each_of_a_thousand_threads_has_its_part() {
    if count_own_pages().is_none_or(|reading| reading.source() != "perf_event") {
        return lacks_hardware("only perf counts each thread of a process");
    }
    alone("$(ulimit -H -n)", || {
        let reading = count_the_process(Split::Thread);
        let counts = reading.parts().iter().filter_map(|part| part.value.exact_count());
        let workers = counts.filter(|count| (PAGES..PAGES + 10).contains(count)).count();
        // The counting thread's own faults may fall in that range too.
        assert!((THREADS..=THREADS + 1).contains(&workers), "{workers} of {}", reading.parts().len());
    });
}

#[test]
fn commands_leave_nothing_however_they_end() {
    alone("32", || {
        let plan = Request::new(["page-faults"]).unwrap().target(Target::Command).plan().unwrap();
        let spawn = |program: &str| {
            let mut command = Command::new(program);
            command.arg("900");
            plan.open().unwrap().spawn(command)
        };
        for _ in 0..200 {
            let (status, readings) = spawn("true").unwrap().finish().unwrap();
            assert!(status.success() && exact(&readings[0]) > 0);
            assert!(spawn("/no/such/program").is_err());
            drop(spawn("sleep").unwrap());
        }
        for thread in fs::read_dir("/proc/self/task").unwrap().flatten() {
            assert_eq!(fs::read_to_string(thread.path().join("children")).unwrap_or_default(), "");
        }
    });
}

#[test]
fn with_no_descriptors_to_spare_a_count_is_right_or_says_why_not() {
    alone("32", || {
        let mut hoard: Vec<File> = std::iter::from_fn(|| File::open("/dev/null").ok()).collect();
        for spare in 0..6 {
            let reading = count_own_pages().expect("what the machine lacks is no error");
            match (reading.value().exact_count(), reading.value().reason()) {
                (Some(faults), _) => assert!((PAGES..PAGES + 10).contains(&faults), "{spare}: {faults}"),
                (_, reason) => {
                    assert!(spare < 5 && reason.unwrap().text().contains("open files"), "{reason:?}")
                }
            }
            hoard.pop();
        }
    });
}
