//! `cyclometer doctor` on the running kernel, and at each level of privilege in a guest.

#![cfg(target_os = "linux")]

mod program;

use std::fs;
use std::process::Command;

use cyclometer_testkit::{Guest, Scratch, as_nobody, assert_matches_schema};
use program::{cyclometer, named, run};
use serde_json::Value;

fn as_ordinary_user(line: &str) -> Value {
    let scratch = Scratch::new();
    run(as_nobody(&program::path(), &scratch).args(line.split(' '))).json()
}

/// Runs a remedy as its user would paste it; a guest has no sudo, and needs none.
fn paste(remedy: &Value) {
    let script = remedy
        .as_str()
        .unwrap()
        .replace("sudo sysctl", "sysctl -w")
        .replace("sudo ", "")
        .replace("$(id -g)", "65534");
    assert!(Command::new("sh").args(["-c", &script]).status().unwrap().success(), "{script}");
}

#[test]
fn every_capability_has_a_status_and_every_absence_a_remedy() {
    let document = run(&mut cyclometer("doctor --json -")).json();
    assert_matches_schema("doctor", &document);
    let report = run(&mut cyclometer("doctor"));
    assert_eq!((report.code, document["capabilities"].as_array().unwrap().len()), (Some(0), 13));
    for capability in document["capabilities"].as_array().unwrap() {
        assert!(report.stdout.contains(capability["name"].as_str().unwrap()));
        assert!(
            capability["status"] == "yes" || report.stdout.contains(capability["remedy"].as_str().unwrap()),
            "{capability}"
        );
    }
}

#[test]
fn the_self_test_passes() {
    let ran = run(&mut cyclometer("doctor --self-test --json -"));
    let document = ran.json();
    assert_matches_schema("doctor", &document);
    let checks = &document["self_test"];
    assert_eq!(ran.code, Some(0), "{checks:#}");
    let on_pmu = [
        "instructions of a loop",
        "cycles of a loop",
        "instructions of another thread",
        "instructions by passes",
        "instructions of all CPUs",
        "instructions of a command",
    ];
    for name in ["faults of fresh pages", "switches of sleeps"]
        .iter()
        .chain(on_pmu.iter().filter(|_| Guest::detect().is_some()))
    {
        assert_eq!(named(checks, name)["result"], "pass", "{checks:#}");
    }
}

#[test]
fn a_dump_is_saved_and_names_no_host_or_directory() {
    let scratch = Scratch::new();
    let ran = run(cyclometer("doctor --dump").current_dir(scratch.path()).env("USER", "private-name"));
    assert!(ran.stdout.contains("cyclometer-dump.txt"));
    let dump = fs::read_to_string(scratch.file("cyclometer-dump.txt")).unwrap();
    assert!(
        dump.contains("file /sys/bus/event_source/devices/software/type 1\n")
            && dump.contains("\ncapability counting ")
    );
    let host = fs::read_to_string("/proc/sys/kernel/hostname").unwrap();
    for private in [host.trim(), "private-name", "/home", &scratch.file("")] {
        assert!(
            !dump
                .split_whitespace()
                .any(|word| word == private || (private.contains('/') && word.contains(private))),
            "{private}"
        );
    }
}

#[test]
fn bad_usage_exits_with_2() {
    for line in
        ["doctor --bogus", "doctor --json /no/such/directory/out", "doctor --json - --dump -", "dokter"]
    {
        let ran = run(&mut cyclometer(line));
        assert_eq!((ran.code, ran.stderr.lines().count()), (Some(2), 1), "{line}: {}", ran.stderr);
    }
}

#[test]
#[ignore = "needs a guest"]
fn doctor_is_right_at_paranoid_3_2_and_1_and_its_remedies_work() {
    let _restored = Guest::require().set("perf_event_paranoid", 3);
    let expected = [
        ("no", "no", "unavailable", "getrusage"),
        ("limited", "no", "user only", "getrusage"),
        ("yes", "no", "user+kernel", "perf_event"),
        ("yes", "yes", "user+kernel", "perf_event"),
    ];
    for (level, (counting, cpu_wide, instructions, switches)) in (0..=3).rev().zip(expected) {
        assert_eq!(
            fs::read_to_string("/proc/sys/kernel/perf_event_paranoid").unwrap().trim(),
            level.to_string()
        );
        let capabilities = as_ordinary_user("doctor --json -")["capabilities"].take();
        let status = |name| named(&capabilities, name)["status"].as_str().unwrap();
        assert_eq!(
            [status("counting"), status("cpu-wide-counting"), status("accounting")],
            [counting, cpu_wide, "yes"]
        );
        assert_eq!(status("scaled-estimates") == "yes", level < 3);

        // What doctor says must be what stat then gets.
        let readings = as_ordinary_user("stat --json - -e instructions,cs -- sleep 0.01")["readings"].take();
        let obtained =
            if readings[0]["value"].is_null() { &readings[0]["quality"] } else { &readings[0]["scope"] };
        assert!(obtained.as_str().unwrap().ends_with(instructions), "{readings:#}");
        assert!(
            readings[1]["source"] == switches && readings[1]["value"].as_u64() >= Some(1),
            "{readings:#}"
        );
        let on_cpus = as_ordinary_user("stat --json - -a -e instructions -- true")["readings"][0].take();
        assert_eq!(on_cpus["quality"] == "exact", cpu_wide == "yes", "{on_cpus:#}");

        if let Some(shortfall) =
            ["counting", "cpu-wide-counting"].into_iter().find(|name| status(name) != "yes")
        {
            assert!(
                named(&capabilities, shortfall)["reason"]
                    .as_str()
                    .unwrap()
                    .contains(&format!("perf_event_paranoid is {level}"))
            );
            paste(&named(&capabilities, shortfall)["remedy"]);
        }
    }
}

#[test]
#[ignore = "needs a guest"]
fn the_remedy_for_tracefs_opens_both_gates() {
    let _restored = Guest::require().set("perf_event_paranoid", 2);
    let switches =
        || as_ordinary_user("stat --json - -e sched:sched_switch -- sleep 0.01")["readings"][0].take();
    assert!(switches()["reason"].as_str().unwrap().contains("tracefs"));
    let capabilities = as_ordinary_user("doctor --json -")["capabilities"].take();
    paste(&named(&capabilities, "event-tracing")["remedy"]);
    let after = switches();
    paste(&"mount -o remount,mode=700,gid=0 /sys/kernel/tracing".into());
    assert!(after["value"].as_u64() >= Some(1), "{after:#}");
}
