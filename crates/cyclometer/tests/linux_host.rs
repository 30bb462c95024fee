//! The library against the running kernel, with or without a PMU, as root and as an ordinary user.

#![cfg(target_os = "linux")]

use std::io::Write;
use std::process::{Command, Stdio};
use std::sync::mpsc;
use std::time::Duration;

use cyclometer::{Cause, Counters, Error, Feature, ProcessId, Reading, Request, Status, Survey, Target};
use cyclometer_testkit::{CountingAllocator, Guest, Scratch, is_root, lacks_hardware, pass_as_nobody};
use cyclometer_workloads::{FreshPages, Watched, sleep_times, spin_for, two_instruction_loop};

#[global_allocator]
static ALLOCATOR: CountingAllocator = CountingAllocator;

#[track_caller]
fn exact(reading: &Reading) -> u64 {
    reading.value().exact_count().unwrap_or_else(|| panic!("not exact: {reading:?}"))
}

fn open_for(events: &str, target: Target) -> Counters {
    Request::new([events]).unwrap().target(target).plan().unwrap().open().unwrap()
}

/// Whether the reading is missing for a reason outside our control, which is then said.
fn is_out_of_reach(reading: &Reading) -> bool {
    let causes = [Cause::NoHardware, Cause::NotPermitted, Cause::NotSupported, Cause::Blind, Cause::Dead];
    let reason = reading
        .value()
        .reason()
        .filter(|reason| reading.value().amount().is_none() && causes.contains(&reason.cause()));
    reason.inspect(|reason| lacks_hardware(reason.text())).is_some()
}

#[test]
fn everything_also_passes_as_an_ordinary_user() {
    if !is_root() {
        return lacks_hardware("not root, so the other tests are already an ordinary user's");
    }
    pass_as_nobody("any_user::");
    if let Some(guest) = Guest::detect() {
        let _usual_level = guest.set("perf_event_paranoid", 2);
        pass_as_nobody("any_user::");
    }
}

mod any_user {
    use super::*;

    #[test]
    fn a_thousand_touched_pages_are_about_a_thousand_faults() {
        let mut pages = FreshPages::new(1000);
        let ((), readings) =
            Counters::open(["page-faults", "minor-faults"]).unwrap().measure(|| pages.touch());
        assert!(readings.iter().all(|reading| (1000..1010).contains(&exact(reading))), "{readings}");
    }

    #[test]
    fn a_thousand_writes_hit_a_breakpoint_a_thousand_times() {
        let watched = Watched::default();
        let ((), readings) =
            Counters::open([watched.write_event()]).unwrap().measure(|| watched.write_times(1000));
        if !is_out_of_reach(&readings[0]) {
            assert_eq!(exact(&readings[0]), 1000);
        }
    }

    #[test]
    fn more_breakpoints_than_registers_are_exact_by_passes() {
        let watched: [Watched; 20] = Default::default();
        let plan = Request::new(watched.iter().map(Watched::write_event)).unwrap().plan().unwrap();
        let readings =
            plan.measure(|| (1..).zip(&watched).for_each(|(times, each)| each.write_times(times))).unwrap();
        if !is_out_of_reach(&readings[0]) {
            assert!(plan.passes().len() > 1);
            assert_eq!(readings.iter().map(exact).collect::<Vec<_>>(), (1..=20).collect::<Vec<_>>());
        }
    }

    #[test]
    fn a_hundred_sleeps_never_read_zero_switches() {
        let mut counters = Counters::open(["context-switches", "voluntary-switches", "cs:u"]).unwrap();
        let ((), readings) = counters.measure(|| sleep_times(100));
        // A sleep does not block if its timer has expired by then, as when the whole VM was paused.
        assert!(exact(&readings[0]) >= 90 && exact(&readings[1]) >= 90, "{readings}");
        assert_eq!(readings[2].value().quality(), "unavailable");
    }

    #[test]
    fn instructions_count_or_say_why_not() {
        let ((), readings) =
            Counters::open(["instructions"]).unwrap().measure(|| two_instruction_loop(1_000_000));
        match (readings[0].value().amount(), readings[0].value().reason()) {
            (Some(count), _) => assert!(count.as_f64() >= 1.9e6, "{readings}"),
            (None, reason) => {
                let survey = Survey::take();
                assert_ne!(survey.status(Feature::Counting), Some(&Status::Yes));
                assert!(reason.unwrap().remedy().is_some(), "{readings}");
            }
        }
        let pmus = std::fs::read_dir("/sys/bus/event_source/devices").unwrap().flatten();
        if !pmus.into_iter().any(|pmu| pmu.file_name() == "cpu" || pmu.path().join("cpus").exists()) {
            assert!(readings[0].value().reason().unwrap().text().starts_with("no PMU"), "{readings}");
        }
    }

    #[test]
    fn nothing_allocates_between_two_reads() {
        let events =
            "instructions,cycles,task-clock,context-switches,wall-time,user-time,peak-memory,read-bytes";
        let mut other = Command::new("cat").stdin(Stdio::piped()).spawn().unwrap();
        for target in
            [Target::Thread, Target::Process(ProcessId::current()), Target::Process(ProcessId(other.id()))]
        {
            let mut counters = open_for(events, target.clone());
            let mut snapshot = counters.origin();
            let before = CountingAllocator::count();
            counters.start();
            counters.read(&mut snapshot);
            assert_eq!(CountingAllocator::count(), before, "{target:?}");
            counters.stop();
            assert!(CountingAllocator::count() > before, "the allocator counts");
        }
        drop(other.stdin.take());
        other.wait().unwrap();
    }

    #[test]
    fn an_empty_window_holds_none_of_our_own_reads() {
        let mut counters =
            Counters::open(["read-calls,read-bytes,write-calls,page-faults,instructions"]).unwrap();
        let scratch = Scratch::new();
        std::fs::write(scratch.file("data"), [0; 5000]).unwrap();
        let ((), empty) = counters.measure(|| ());
        if !is_out_of_reach(&empty[0]) {
            assert_eq!(empty[..3].iter().map(exact).collect::<Vec<_>>(), [0; 3]);
            let (_, readings) = counters.measure(|| std::fs::read(scratch.file("data")));
            assert_eq!(exact(&readings[1]), 5000);
        }
    }

    #[test]
    fn a_sleep_takes_wall_time_and_a_spin_takes_cpu_time() {
        let mut counters = Counters::open(["wall-time", "task-clock", "user-time"]).unwrap();
        let ((), slept) = counters.measure(|| std::thread::sleep(Duration::from_millis(200)));
        assert!(exact(&slept[0]) >= 200_000_000 && exact(&slept[1]) < exact(&slept[0]) / 2, "{slept}");
        let ((), spun) = counters.measure(|| spin_for(Duration::from_millis(20)));
        assert!(exact(&spun[1]) > 0 && spun[2].value().quality() == "estimated", "{spun}");
    }

    #[test]
    fn a_pool_made_earlier_is_counted_or_the_scope_says_not() {
        let (give_job, jobs) = mpsc::channel();
        let (tell_done, done) = mpsc::channel();
        let pool = std::thread::spawn(move || {
            for pages in jobs {
                FreshPages::new(pages).touch();
                tell_done.send(()).unwrap();
            }
        });
        let work = || {
            give_job.send(3000).unwrap();
            done.recv().unwrap();
            std::thread::spawn(|| FreshPages::new(3000).touch()).join().unwrap();
        };
        let ((), alone) = open_for("page-faults", Target::Thread).measure(work);
        assert!(exact(&alone[0]) < 1000 && alone[0].scope().subject() == "calling thread only", "{alone}");
        let ((), whole) = open_for("page-faults", Target::Process(ProcessId::current())).measure(work);
        assert!(whole[0].value().amount().unwrap().as_f64() >= 6000.0, "{whole}");
        drop(give_job);
        pool.join().unwrap();
    }

    #[test]
    fn exited_children_do_not_leak_into_a_later_window() {
        let mut shell = Command::new("sh").stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        let mut counters = open_for("page-faults", Target::Process(ProcessId(shell.id())));
        let mut tell = |line: &str| {
            writeln!(shell.stdin.as_ref().unwrap(), "{line}; echo").unwrap();
            std::io::Read::read_exact(shell.stdout.as_mut().unwrap(), &mut [0]).unwrap();
        };
        let ((), busy) = counters.measure(|| tell("for i in 1 2 3 4 5 6 7 8 9 10; do sh -c :; done"));
        let ((), idle) = counters.measure(|| tell(":"));
        assert!(exact(&busy[0]) > 20 && exact(&idle[0]) < exact(&busy[0]) / 4, "{busy}\n{idle}");
        assert!(!counters.target_has_exited());
        drop(shell.stdin.take());
        shell.wait().unwrap();
        assert!(counters.target_has_exited());
    }

    fn shell(script: &str) -> Command {
        let mut command = Command::new("sh");
        command.args(["-c", script]);
        command
    }

    #[test]
    fn a_commands_time_ends_with_it_and_not_with_the_wait() {
        let mut running = open_for("wall-time", Target::Command).spawn(shell(":")).unwrap();
        let mut latest = running.counters().origin();
        let mut time_since_last_read = |counters: &mut Counters| {
            let earlier = latest.clone();
            counters.read(&mut latest);
            exact(&counters.between(&earlier, &latest)[0])
        };
        cyclometer_testkit::wait_until("its clock stands", || time_since_last_read(running.counters()) == 0);
        assert!(running.wait_for(std::time::Duration::ZERO).unwrap().is_some());
        assert_eq!(time_since_last_read(running.counters()), 0);
    }

    #[test]
    fn a_command_is_counted_with_its_children_and_no_other_process() {
        let events = "page-faults,write-bytes,peak-memory";
        let copy = "dd if=/dev/zero of=/dev/null bs=32768k count=1 2>/dev/null";
        let quiet = open_for(events, Target::Command).spawn(shell("sleep 0.2; exit 3")).unwrap();
        let (_, big) =
            open_for(events, Target::Command).spawn(shell(&format!("{copy}; :"))).unwrap().finish().unwrap();
        let (status, small) = quiet.finish().unwrap();
        assert_eq!(status.code(), Some(3));
        let peak = |readings: &[Reading]| readings[2].value().amount().unwrap().as_f64() / f64::from(1 << 20);
        assert!(peak(&big) >= 32.0 && exact(&big[0]) > 0, "{big}");
        assert!(peak(&small) < 32.0 || small[2].value().quality() == "estimated", "{small}");
        if !is_out_of_reach(&big[1]) {
            assert!(exact(&big[1]) >= 32 << 20 && exact(&small[1]) == 0, "{big}\n{small}");
        }
    }

    #[test]
    fn a_dropped_command_is_killed_and_a_missing_one_is_an_error() {
        let running = open_for("task-clock", Target::Command).spawn(shell("exec sleep 600")).unwrap();
        let process = format!("/proc/{}", running.id());
        assert!(std::fs::exists(&process).unwrap());
        drop(running);
        assert!(!std::fs::exists(&process).unwrap());

        let missing = open_for("task-clock", Target::Command).spawn(Command::new("/no/such/program"));
        assert!(
            matches!(missing, Err(Error::Launch { source, .. }) if source.kind() == std::io::ErrorKind::NotFound)
        );
        let mut misplaced = shell(":");
        misplaced.current_dir("/no/such/directory");
        assert!(open_for("task-clock", Target::Command).spawn(misplaced).is_err());
    }

    #[test]
    fn snapshots_in_the_wrong_order_give_no_number() {
        let mut counters = Counters::open(["task-clock", "wall-time"]).unwrap();
        let earlier = counters.origin();
        let mut later = earlier.clone();
        spin_for(Duration::from_millis(10));
        counters.read(&mut later);
        assert!(counters.between(&earlier, &later).iter().all(|reading| exact(reading) > 0));
        assert!(counters.between(&later, &earlier).iter().all(|reading| reading.value().amount().is_none()));
    }
}
