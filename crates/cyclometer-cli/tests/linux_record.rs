//! `record` against a real kernel, here and in the guests.

#![cfg(target_os = "linux")]

mod accesses;
mod program;

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Child, Command, Stdio};

use cyclometer_profile::Hotspots;
use cyclometer_testkit::{
    Guest, Scratch, as_nobody, assert_matches_schema, is_root, kill, lacks_hardware, may_sample, wait_until,
};
use cyclometer_workloads::{FreshPages, sleep_times, split_70_20_10};
use program::{Ran, cyclometer, named, run};
use serde_json::Value;

const WORKER: [&str; 4] = ["--exact", "does_the_work", "--include-ignored", "--test-threads=1"];

#[test]
#[ignore = "other tests run it as their command"]
fn does_the_work() {
    // An emulated round takes several times as long, on the guest's clock too.
    let rounds = if Guest::detect().is_some() { 50 } else { 500 };
    match std::env::var("WORK").as_deref() {
        Ok("split") => split_70_20_10(rounds),
        Ok("touch") => FreshPages::new(4000).touch(),
        Ok("sleep") => sleep_times(200),
        Ok("until stdin ends") => {
            std::thread::spawn(|| split_70_20_10(usize::MAX));
            eprintln!("ready");
            std::io::stdin().lines().for_each(drop);
        }
        other => accesses::work(other.unwrap_or_default()),
    }
}

fn worker() -> String {
    format!("{} {}", std::env::current_exe().unwrap().display(), WORKER.join(" "))
}

/// Writes `perf.data` in `scratch`.
fn record(scratch: &Scratch, line: &str) -> Command {
    let mut command = cyclometer(&format!("record --json - {line}"));
    command.current_dir(scratch.path());
    command
}

#[track_caller]
fn record_work(scratch: &Scratch, flags: &str, work: &str) -> Value {
    succeeded(&run(record(scratch, &format!("{flags} -- {}", worker())).env("WORK", work)))
}

#[track_caller]
fn succeeded(ran: &Ran) -> Value {
    assert_eq!(ran.code, Some(0), "{}", ran.stderr);
    ran.json()
}

fn number(value: &Value) -> u64 {
    value.as_u64().unwrap_or_else(|| panic!("{value} is no number"))
}

fn has_note(document: &Value, words: &str) -> bool {
    document["notes"].as_array().unwrap().iter().any(|note| note.to_string().contains(words))
}

#[track_caller]
fn assert_finds_the_work(file: impl AsRef<Path>) {
    let hotspots = Hotspots::open(file).unwrap();
    let is_found =
        hotspots.functions().iter().any(|hot| hot.name.ends_with("::seventy") && hot.self_samples > 0);
    assert!(is_found, "{hotspots}");
}

fn is_alive(id: &str) -> bool {
    fs::read_to_string(format!("/proc/{id}/status")).is_ok_and(|status| !status.contains("State:\tZ"))
}

/// A recording of work that never ends, whose process writes its id to `id`.
fn start_endless(scratch: &Scratch, flags: &str) -> (Child, String) {
    let mut command = record(scratch, &format!("{flags} -- sh -c"));
    command.arg(format!("echo $$ >id; exec {}", worker())).env("WORK", "until stdin ends");
    let recorder =
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap();
    wait_for_work_in(&scratch.file("perf.data"));
    (recorder, fs::read_to_string(scratch.file("id")).unwrap().trim().to_owned())
}

fn wait_for_work_in(file: &str) {
    wait_until("the file has samples", || fs::metadata(file).is_ok_and(|file| file.len() > 60_000));
}

#[test]
fn record_follows_a_command_into_its_children_and_their_threads() {
    if !may_sample() {
        return;
    }
    let scratch = Scratch::new();
    let ran = run(record(&scratch, "-g -- sh -c").arg(format!("{}; exit 3", worker())).env("WORK", "split"));
    let document = ran.json();
    assert_eq!((ran.code, &document["exit_code"]), (Some(3), &3.into()));
    assert_matches_schema("record", &document);
    assert!(ran.stderr.contains("% complete") && ran.stderr.contains("lost: "), "{}", ran.stderr);
    let is_timer = document["events"][0]["name"] == "cpu-clock";
    assert_eq!(is_timer, has_note(&document, "in place of cycles"));
    assert!(!is_timer || Guest::detect().is_none());
    assert_finds_the_work(scratch.file("perf.data"));
    let hotspots = Hotspots::open(scratch.file("perf.data")).unwrap();
    assert_eq!(hotspots.samples(), number(&document["events"][0]["samples"]));
    assert_eq!(hotspots.complete_stacks(), number(&document["stacks"]["complete"]));
    // RISC-V has only frame pointers, which this build lacks.
    assert!(
        cfg!(target_arch = "riscv64") || hotspots.complete_stacks() > hotspots.samples() * 8 / 10,
        "{hotspots}"
    );
    assert_eq!(fs::metadata(scratch.file("perf.data")).unwrap().permissions().mode() & 0o077, 0);
}

#[test]
fn record_with_a_period_weighs_each_sample_by_it() {
    if !may_sample() {
        return;
    }
    let document = record_work(&Scratch::new(), "-e page-faults:u -c 20 --call-graph none", "touch");
    let event = &document["events"][0];
    assert!((190..400).contains(&number(&event["samples"])), "{event}");
    assert_eq!(number(&event["weight"]), 20 * number(&event["samples"]));
}

#[test]
fn record_counts_what_a_full_buffer_loses() {
    if !may_sample() {
        return;
    }
    // The recorder is stopped while the faults happen.
    let scratch = Scratch::new();
    let script = format!("kill -STOP $PPID; {}; kill -CONT $PPID", worker());
    let flags = "-e page-faults:u -c 1 -m 1 --call-graph none -- sh -c";
    let document = succeeded(&run(record(&scratch, flags).arg(script).env("WORK", "touch")));
    assert!(number(&document["lost"]) > 3000 && has_note(&document, "-m"), "{document:#}");
    assert!(
        Hotspots::open(scratch.file("perf.data"))
            .unwrap()
            .warnings()
            .any(|warning| warning.text().contains(" lost"))
    );
}

#[test]
fn record_off_cpu_finds_the_waiting() {
    if !may_sample() {
        return;
    }
    let document = record_work(&Scratch::new(), "--off-cpu", "sleep");
    let waits = named(&document["events"], "off-cpu");
    assert!(number(&waits["samples"]) >= 150 && number(&waits["weight"]) >= 100_000_000, "{document:#}");
}

#[test]
fn record_joins_a_running_process_and_leaves_it_running() {
    if !may_sample() {
        return;
    }
    let scratch = Scratch::new();
    let mut target = Command::new(std::env::current_exe().unwrap());
    target.args(WORKER).arg("--nocapture").env("WORK", "until stdin ends");
    let mut target =
        target.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::piped()).spawn().unwrap();
    std::io::Read::read_exact(target.stderr.as_mut().unwrap(), &mut [0; 5]).unwrap();
    let start = |name: &str| {
        let mut recorder = record(&scratch, &format!("-F 4000 -p {} -o {name}", target.id()));
        let recorder = recorder.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
        wait_for_work_in(&scratch.file(name));
        recorder
    };

    let recorder = start("interrupted");
    assert!(kill("INT", recorder.id()));
    succeeded(&recorder.wait_with_output().unwrap().into());
    let recorder = start("outlived");
    assert!(target.try_wait().unwrap().is_none());
    target.wait().unwrap();
    succeeded(&recorder.wait_with_output().unwrap().into());
    assert_finds_the_work(scratch.file("interrupted"));
    assert_finds_the_work(scratch.file("outlived"));
}

#[test]
fn record_passes_on_a_signal_and_keeps_the_samples() {
    if !may_sample() {
        return;
    }
    let scratch = Scratch::new();
    let (mut recorder, id) = start_endless(&scratch, "-F 4000");
    let _stdin = recorder.stdin.take();
    assert!(kill("TERM", recorder.id()));
    let ran = Ran::from(recorder.wait_with_output().unwrap());
    assert_eq!((ran.code, &ran.json()["interrupted"], is_alive(&id)), (Some(143), &true.into(), false));
    assert_finds_the_work(scratch.file("perf.data"));
}

#[test]
fn record_killed_outright_leaves_a_file_that_opens_and_no_orphan() {
    if !may_sample() {
        return;
    }
    let scratch = Scratch::new();
    let (mut recorder, id) = start_endless(&scratch, "-F 4000");
    let _stdin = recorder.stdin.take();
    recorder.kill().unwrap();
    recorder.wait().unwrap();
    wait_until("the command is gone", || !is_alive(&id));
    assert_finds_the_work(scratch.file("perf.data"));
}

#[test]
fn record_leaves_alone_a_file_that_another_is_writing() {
    if !may_sample() {
        return;
    }
    let scratch = Scratch::new();
    let (recorder, _) = start_endless(&scratch, "-F 4000");
    let second = run(&mut record(&scratch, "-- true"));
    let first = succeeded(&Ran::from(recorder.wait_with_output().unwrap()));
    assert!(second.code == Some(125) && second.stderr.contains("another recording"), "{}", second.stderr);
    let kept = Hotspots::open(scratch.file("perf.data")).unwrap().samples();
    assert_eq!(kept, number(&first["events"][0]["samples"]));
    succeeded(&run(&mut record(&scratch, "-- true")));
}

#[test]
fn record_does_not_let_the_summary_replace_the_recording() {
    let scratch = Scratch::new();
    std::os::unix::fs::symlink(".", scratch.file("here")).unwrap();
    for json in ["./new", "here/new", &scratch.file("new")] {
        let ran = run(cyclometer("record -o new --json").args([json, "true"]).current_dir(scratch.path()));
        assert!(ran.code == Some(125) && ran.stderr.contains("the same place"), "{json}: {}", ran.stderr);
    }
}

#[test]
fn record_says_when_children_outlive_the_command() {
    if !may_sample() {
        return;
    }
    let scratch = Scratch::new();
    for (script, is_outlived) in [("true & wait", false), ("exec 3<&0; cat <&3 >/dev/null 2>&1 &", true)] {
        let mut command = record(&scratch, "-- sh -c");
        command.arg(script).stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null());
        let mut recorder = command.spawn().unwrap();
        // `cat` ends when this is dropped.
        let _stdin = recorder.stdin.take();
        let document = succeeded(&Ran::from(recorder.wait_with_output().unwrap()));
        assert_eq!(has_note(&document, "ran on"), is_outlived, "{script}");
        let report = run(cyclometer("report").current_dir(scratch.path()));
        assert_eq!(report.stdout.contains("ran on\n    remedy: make"), is_outlived, "{}", report.stdout);
    }
}

#[test]
fn record_gives_the_command_that_reads_its_own_file() {
    if !may_sample() {
        return;
    }
    let ran = run(&mut record(&Scratch::new(), "-o other.data -- true"));
    assert!(ran.stderr.contains("cyclometer report other.data\n"), "{}", ran.stderr);
}

#[test]
fn record_on_a_full_disk_fails_and_leaves_a_file_that_opens() {
    if !may_sample() {
        return;
    }
    let scratch = Scratch::new();
    let script = format!("ulimit -f 100; exec {} record -F 10000 -- {}", program::path().display(), worker());
    let ran = run(Command::new("sh").args(["-c", &script]).env("WORK", "split").current_dir(scratch.path()));
    assert!(ran.code == Some(125) && ran.stderr.contains("cannot write \"perf.data\""), "{}", ran.stderr);
    assert!(ran.stdout.contains("1 passed"), "the command must run to its end");
    assert_finds_the_work(scratch.file("perf.data"));
}

#[test]
fn record_that_cannot_start_says_why_and_costs_no_file() {
    if !may_sample() {
        return;
    }
    let scratch = Scratch::new();
    fs::write(scratch.file("perf.data"), "earlier").unwrap();
    for (line, code, words) in [
        ("-- ./missing", 127, "missing"),
        ("-o new -- ./missing", 127, "missing"),
        ("-o new -- /", 126, "cannot run"),
        ("", 125, "nothing to sample"),
        ("-e cycels -- touch ran", 125, "cycles"),
        ("-e peak-memory -- touch ran", 125, "cannot sample peak-memory"),
        ("-F 0 -- touch ran", 125, "above 0"),
        ("-F 1 -c 1 -- touch ran", 125, "cannot be used with"),
        ("--call-graph dwarf,70000 -- touch ran", 125, "65528"),
        ("-p 4194305 -- touch ran", 125, "no process"),
        ("-C 60000 -- touch ran", 125, "not online"),
        ("-o missing/file -- touch ran", 125, "cannot write"),
        ("-o - -- touch ran", 125, "standard output"),
        ("--template x -- touch ran", 125, "macOS"),
    ] {
        let ran = run(&mut record(&scratch, line));
        assert_eq!((ran.code, ran.stderr.lines().count()), (Some(code), 1), "{line}: {}", ran.stderr);
        assert!(ran.stderr.contains(words), "{line}: {}", ran.stderr);
        assert_eq!(fs::read_dir(scratch.path()).unwrap().count(), 1, "{line}");
        assert_eq!(fs::read_to_string(scratch.file("perf.data")).unwrap(), "earlier", "{line}");
    }
}

#[test]
fn record_serves_an_ordinary_user_with_little_lockable_memory() {
    let _level = Guest::detect().map(|guest| guest.set("perf_event_paranoid", 2));
    if !is_root() || fs::read_to_string("/proc/sys/kernel/perf_event_paranoid").unwrap().trim() != "2" {
        return lacks_hardware("this takes root, and perf_event_paranoid 2");
    }
    let scratch = Scratch::new();
    let copy_of = |program: &Path| as_nobody(program, &scratch).get_program().display().to_string();
    let (recorder, worker) = (copy_of(&program::path()), copy_of(&std::env::current_exe().unwrap()));
    fs::set_permissions(scratch.path(), fs::Permissions::from_mode(0o777)).unwrap();
    let shell = |script: String| {
        let mut shell = Command::new("sh");
        shell
            .args(["-c", &format!("ulimit -l 0; {script}")])
            .env("WORK", "split")
            .current_dir(scratch.path());
        run(shell.uid(cyclometer_testkit::NOBODY).gid(cyclometer_testkit::NOBODY))
    };

    let document =
        succeeded(&shell(format!("{recorder} record -m 64M --json - -- {worker} {}", WORKER.join(" "))));
    assert!(has_note(&document, "shrank") && has_note(&document, "kernel is not sampled"), "{document:#}");
    assert!(document["events"][0]["scope"].as_str().unwrap().ends_with("user only"));
    assert_finds_the_work(scratch.file("perf.data"));

    // The outer recording takes all that the user may lock.
    let ran = shell(format!("{recorder} record -m 64M -- {recorder} record -o inner -- touch ran"));
    assert!(ran.code == Some(125) && ran.stderr.contains("no room for a sample buffer"), "{}", ran.stderr);
    assert!(!fs::exists(scratch.file("ran")).unwrap());

    let ran = shell(format!("{recorder} record -p {} -- true", std::process::id()));
    assert!(ran.code == Some(125) && ran.stderr.contains("another user"), "{}", ran.stderr);
}

#[test]
#[ignore = "needs a guest"]
fn record_samples_whole_cpus_with_the_kernel() {
    // The RISC-V emulator never overflows on a fixed period of cycles here, under perf either.
    let event = if Guest::require().arch == "arm64" { "cycles" } else { "instructions" };
    for flags in ["-a", &format!("-C 0 -e {event} -c 100000")] {
        let scratch = Scratch::new();
        record_work(&scratch, flags, "split");
        assert_finds_the_work(scratch.file("perf.data"));
    }
    let scratch = Scratch::new();
    record_work(&scratch, "-a -e cycles:k", "touch");
    let hotspots = Hotspots::open(scratch.file("perf.data")).unwrap();
    assert!(hotspots.functions().iter().any(|hot| hot.name == "handle_mm_fault"), "{hotspots}");
}

#[test]
#[ignore = "needs a guest"]
fn record_counts_throttling() {
    let _limit = Guest::require().set("perf_event_max_sample_rate", 1000);
    let document = record_work(&Scratch::new(), "-e cycles -c 20000 --call-graph none", "split");
    assert!(number(&document["throttled"]) > 0 && has_note(&document, "paused"), "{document:#}");
}
