//! `cyclometer stat` on the running kernel, with or without a PMU.

#![cfg(target_os = "linux")]

mod program;

use std::fs;
use std::process::{Command, Stdio};

use cyclometer_testkit::{
    Guest, Scratch, as_nobody, assert_matches_schema, has_tool, is_root, lacks_hardware, wait_until,
};
use program::{Ran, cyclometer, exact, named, run, with_work};
use serde_json::Value;

fn first_reading(line: &str, work: &str) -> Value {
    run(with_work(&mut cyclometer(&format!("stat --json - {line}")), work)).json()["readings"][0].take()
}

fn shell(line: &str, script: &str) -> Ran {
    run(cyclometer(line).args(["--", "sh", "-c", script]))
}

/// Whether perf refused the reading to this user, which is then said.
fn is_denied(reading: &Value) -> bool {
    let is_denied = reading["quality"] == "unavailable" && reading["cause"] == "not-permitted";
    if is_denied {
        lacks_hardware(reading["reason"].as_str().unwrap());
    }
    is_denied
}

#[test]
fn the_table_goes_to_standard_error_and_the_status_is_the_commands() {
    let ran = shell("stat", "echo out; exit 7");
    assert_eq!((ran.code, ran.stdout.as_str()), (Some(7), "out\n"));
    for expected in ["wall-time", "page-faults", "instructions", "scope: ", "exited with status 7"] {
        assert!(ran.stderr.contains(expected), "{}", ran.stderr);
    }
    assert_eq!(shell("stat", "kill -9 $$").code, Some(137));
    assert_eq!(run(&mut cyclometer("stat sh -c :")).code, Some(0), "the command's flags are its own");
}

#[test]
fn json_on_standard_output_stands_alone() {
    let ran = shell("stat -d --json -", "echo noise; exit 3");
    let document = ran.json();
    assert_matches_schema("stat", &document);
    assert_eq!((document["exit_code"].as_i64(), ran.stderr.contains("noise")), (Some(3), true));
    let instructions = named(&document["readings"], "instructions");
    assert!(
        instructions["value"].as_u64() > Some(1000) || instructions["remedy"].is_string(),
        "{instructions}"
    );
}

#[test]
fn faults_and_switches_are_the_commands_own() {
    let faults = |pages| exact(&first_reading("-e page-faults", &format!("touch {pages}")));
    let difference = faults(5001) - faults(1);
    assert!((4950.0..5050.0).contains(&difference), "{difference}");
    assert!(exact(&first_reading("-e context-switches", "sleep 100")) >= 90.0);
}

#[test]
fn an_ordinary_user_gets_switches_and_a_reason_for_what_is_missing() {
    if !is_root() {
        return lacks_hardware("not root, so the other tests are already an ordinary user's");
    }
    let scratch = Scratch::new();
    let script = "for i in 1 2 3 4 5 6 7 8 9 10; do sleep 0.01; done; echo hello";
    let mut command = as_nobody(&program::path(), &scratch);
    let document = run(command.args(["stat", "-d", "--json", "-", "--", "sh", "-c", script])).json();
    assert!(exact(named(&document["readings"], "context-switches")) >= 10.0);
    assert_eq!(exact(named(&document["readings"], "write-bytes")), 6.0);
    let migrations = named(&document["readings"], "cpu-migrations");
    assert!(
        migrations["scope"].as_str().unwrap().ends_with("user+kernel") || migrations["remedy"].is_string(),
        "{migrations}"
    );

    let ours = std::process::id().to_string();
    let document = run(as_nobody(&program::path(), &scratch).args([
        "stat",
        "--json",
        "-",
        "-e",
        "instructions,cpu-migrations,read-bytes",
        "-p",
        &ours,
        "--timeout",
        "10",
    ]))
    .json();
    assert!(
        document["readings"].as_array().unwrap().iter().all(|reading| reading["quality"] == "unavailable"),
        "{document:#}"
    );
}

#[test]
fn a_set_group_id_program_is_not_counted_as_almost_nothing() {
    if !is_root() {
        return lacks_hardware("only root can give a file to another group");
    }
    let scratch = Scratch::new();
    let copy = scratch.file("work");
    let script = format!(
        "cp {:?} {copy} && chgrp 65534 {copy} && chmod 2755 {copy}",
        std::env::current_exe().unwrap()
    );
    assert!(Command::new("sh").args(["-c", &script]).status().unwrap().success());
    let work = format!("{copy} --exact program::does_the_work --include-ignored");
    let faults = |command: &mut Command| run(command.env("WORK", "touch 20000")).json()["readings"][0].take();
    assert!(exact(&faults(&mut cyclometer(&format!("stat --json - -e page-faults -- {work}")))) >= 20_000.0);
    let as_child = faults(cyclometer("stat --json - -e page-faults:u -- sh -c").arg(format!("{work}; :")));
    assert!(as_child["quality"] != "exact" || exact(&as_child) >= 20_000.0, "{as_child}");
}

#[test]
fn peak_memory_is_each_commands_own() {
    let peak = |work| first_reading("-e peak-memory", work);
    assert!(exact(&peak("touch 50000")) >= 50_000.0 * 4096.0);
    assert!(peak("touch 1")["value"].as_f64().unwrap() < 50e6);
}

#[test]
fn page_faults_agree_with_perf() {
    if !has_tool("perf") {
        return;
    }
    let perf = run(with_work(Command::new("perf").args(["stat", "-x,", "-e", "page-faults"]), "touch 20000"));
    let Ok(theirs) = perf.stderr.split(',').next().unwrap().parse::<f64>() else {
        return lacks_hardware("perf may not count here");
    };
    let ours = exact(&first_reading("-e page-faults", "touch 20000"));
    assert!((ours / theirs - 1.0).abs() < 0.005, "{ours} against perf's {theirs}");
}

#[test]
fn repeats_give_a_mean_and_name_the_run_that_failed() {
    let scratch = Scratch::new();
    let log = scratch.file("log");
    let ran = shell(
        "stat -r 9 -e page-faults --json -",
        &format!("echo >>{log}; [ $(wc -l <{log}) != 7 ] || exit 5"),
    );
    let document = ran.json();
    assert_matches_schema("stat", &document);
    assert_eq!(
        (ran.code, &document["failed_runs"]),
        (Some(5), &serde_json::json!([{"run": 7, "exit_code": 5}]))
    );
    assert!(ran.stderr.contains("Run 7 exited with status 5"), "{}", ran.stderr);
    let samples: Vec<f64> = document["readings"][0]["samples"]
        .as_array()
        .unwrap()
        .iter()
        .map(|sample| sample.as_f64().unwrap())
        .collect();
    assert_eq!(samples.len(), 9);
    assert!((exact(&document["readings"][0]) - samples.iter().sum::<f64>() / 9.0).abs() < 1e-6);
}

#[test]
fn a_command_runs_once_unless_repeating_it_was_allowed() {
    let scratch = Scratch::new();
    let events = ["mem:0x1000:w"; 20].join(",");
    let executions = |flags: &str| {
        let log = scratch.file(&format!("log{}", flags.replace(' ', "")));
        let document = shell(&format!("stat --json - -e {events} {flags}"), &format!("echo >>{log}")).json();
        (fs::read(log).unwrap().len() as u64, document["passes"].as_u64().unwrap(), document)
    };
    assert_eq!((executions("").0, executions("-r 2 --multiplex").0), (1, 2));
    let (count, passes, document) = executions("-r 2");
    if document["readings"][0]["quality"] == "unavailable" {
        return lacks_hardware("no breakpoints");
    }
    assert!(passes > 1 && count == 2 * passes && executions("--passes").0 == passes);
    assert!(document["readings"].as_array().unwrap().iter().all(|reading| exact(reading) == 0.0));
}

#[test]
fn intervals_add_up_to_the_whole() {
    let document =
        shell("stat -I 20 -e page-faults --json -", "for i in 1 2 3 4 5 6; do sleep 0.05; done").json();
    assert_matches_schema("stat", &document);
    let intervals = document["intervals"].as_array().unwrap();
    assert!(intervals.len() >= 2);
    if document["readings"][0]["source"] == "perf_event" {
        assert_eq!(
            intervals.iter().map(|interval| exact(&interval["readings"][0])).sum::<f64>(),
            exact(&document["readings"][0])
        );
    }
}

#[test]
fn csv_has_a_row_for_each_value_and_no_number_for_a_missing_one() {
    let scratch = Scratch::new();
    let ran = shell(&format!("stat -x ; -e page-faults,cs:u --csv {}", scratch.file("out.csv")), ":");
    for (text, separator) in [(ran.stderr, ';'), (fs::read_to_string(scratch.file("out.csv")).unwrap(), ',')]
    {
        let rows: Vec<Vec<&str>> = text.lines().map(|line| line.split(separator).take(4).collect()).collect();
        assert_eq!((rows.len(), &rows[0]), (3, &vec!["value", "unit", "name", "quality"]));
        assert!(rows[1][0].parse::<u64>().unwrap() > 0);
        assert_eq!(rows[2], ["", "events", "cs:u", "unavailable"]);
    }
}

#[test]
fn a_process_is_counted_by_thread_until_it_exits() {
    let mut target = Command::new("sh").stdin(Stdio::piped()).spawn().unwrap();
    let scratch = Scratch::new();
    let line = format!(
        "stat -p {} --per-thread -e page-faults -I 10 --json - -o {}",
        target.id(),
        scratch.file("table")
    );
    let stat = cyclometer(&line).stdout(Stdio::piped()).spawn().unwrap();
    wait_until("intervals reach the file", || {
        fs::read_to_string(scratch.file("table"))
            .is_ok_and(|table| table.matches("page-faults sh-").count() > 1 || table.lines().count() > 4)
    });
    std::io::Write::write_all(&mut target.stdin.take().unwrap(), b"sh -c :; sh -c :\n").unwrap();
    let ran = Ran::from(stat.wait_with_output().unwrap());
    target.wait().unwrap();
    let faults = &ran.json()["readings"][0];
    assert_eq!(ran.code, Some(0));
    if faults["source"] == "perf_event" {
        assert!(exact(faults) > 20.0);
        assert_eq!(exact(named(&faults["parts"], &format!("sh-{}", target.id()))), exact(faults));
    }
}

#[test]
fn cpus_are_counted_one_by_one() {
    let document =
        run(&mut cyclometer("stat -a --per-cpu -e cpu-clock,user-time --json - -- sleep 0.1")).json();
    assert_matches_schema("stat", &document);
    let clock = &document["readings"][0];
    assert_eq!(document["readings"][1]["quality"], "unavailable");
    if is_denied(clock) {
        return;
    }
    let parts: Vec<f64> = clock["parts"].as_array().unwrap().iter().map(exact).collect();
    assert_eq!(
        (parts.len() as u64, parts.iter().sum::<f64>()),
        (document["host"]["cpus"].as_u64().unwrap(), exact(clock))
    );
    assert!(parts.iter().all(|nanoseconds| *nanoseconds >= 1e8));
    let one = run(&mut cyclometer("stat -C 0 -e cpu-clock -I 10 --interval-count 3 --json -")).json();
    assert_eq!(
        (one["intervals"].as_array().unwrap().len(), &one["readings"][0]["scope"]),
        (3, &"CPU 0, user+kernel".into())
    );
}

#[test]
fn bad_input_gets_one_line_and_runs_nothing() {
    let scratch = Scratch::new();
    let (marker, plain) = (scratch.file("ran"), scratch.file("plain"));
    fs::write(&plain, "").unwrap();
    let touch = format!("-- touch {marker}");
    let cases = [
        (format!("-e instrucions {touch}"), 125, "nearest: instructions"),
        (format!("-e cycles:uz {touch}"), 125, "column 9"),
        (format!("-e {{cycles {touch}"), 125, "column 8"),
        (format!("-e nopmu/event=1/ {touch}"), 125, "unknown PMU"),
        (format!("-r 0 {touch}"), 125, "--repeat"),
        (format!("-C 3-1 {touch}"), 125, "range of CPUs"),
        (format!("-C 65000 {touch}"), 125, "not online"),
        (format!("-G no/such/group {touch}"), 125, "cgroup"),
        (format!("-p 4000000000 {touch}"), 125, "no process"),
        (format!("--per-cpu {touch}"), 125, "needs -a"),
        (format!("--json /no/such/directory/out {touch}"), 125, "cannot write"),
        (format!("-p 1,2 {touch}"), 125, "once for each"),
        (format!("-t 1 {touch}"), 125, "--per-thread"),
        (format!("--json - --csv - {touch}"), 125, "the same place"),
        (format!("--jsn x {touch}"), 125, "--json"),
        (String::new(), 125, "nothing to count"),
        ("-- /no/such/program".to_owned(), 127, "/no/such/program"),
        ("-- no-such\x1bprogram".to_owned(), 127, "no-such\\u{1b}program"),
        (format!("-- {plain}"), 126, "Permission denied"),
    ];
    for (line, code, expected) in cases {
        let ran = run(&mut cyclometer(&format!("stat {line}")));
        assert!(
            ran.code == Some(code) && ran.stderr.lines().count() == 1 && ran.stderr.contains(expected),
            "{line}: {:?} {}",
            ran.code,
            ran.stderr
        );
    }
    assert!(!fs::exists(marker).unwrap());
}

#[test]
#[ignore = "needs a guest"]
fn instructions_agree_with_perf_within_a_thousandth() {
    Guest::require();
    for event in ["instructions:u", "instructions", "cycles"] {
        let perf = run(with_work(Command::new("perf").args(["stat", "-x,", "-e", event]), "loop 100000000"));
        let theirs: f64 = perf.stderr.split(',').next().unwrap().parse().unwrap();
        let ours = exact(&first_reading(&format!("-e {event}"), "loop 100000000"));
        println!("{event}: {ours} against perf's {theirs}");
        assert!(ours >= 2e8 && (ours / theirs - 1.0).abs() < 0.001);
    }
}

#[test]
#[ignore = "needs a guest"]
fn many_events_are_marked_estimates_or_exact_by_passes() {
    if Guest::require().arch != "arm64" {
        return lacks_hardware("this PMU counts an event on one counter only");
    }
    let events = ["instructions:u"; 24].join(",");
    for (flags, quality, n) in [("", "estimated", 400_000_000), ("--passes", "exact", 50_000_000)] {
        let ran = run(with_work(
            &mut cyclometer(&format!("stat --json - -e {events} {flags}")),
            &format!("loop {n}"),
        ));
        let marked = ran.stderr.lines().filter(|row| row.trim_start().starts_with('≈')).count();
        assert_eq!(marked, if quality == "estimated" { 24 } else { 0 }, "{}", ran.stderr);
        for reading in ran.json()["readings"].as_array().unwrap() {
            assert_eq!(reading["quality"], quality);
            assert!((reading["value"].as_f64().unwrap() / f64::from(2 * n) - 1.0).abs() < 0.01, "{reading}");
        }
    }
}

#[test]
#[ignore = "needs a guest"]
fn the_table_shows_ipc() {
    Guest::require();
    let ran = run(with_work(&mut cyclometer("stat --json -"), "loop 10000000"));
    assert!((exact(named(&ran.json()["derived"], "ipc")) - 1.0).abs() < 0.001);
    assert!(ran.stderr.contains("ipc"), "{}", ran.stderr);
}
