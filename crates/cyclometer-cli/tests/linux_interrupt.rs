//! An interrupt still prints what was counted, and leaves no child.

#![cfg(target_os = "linux")]

mod program;

use std::fs;
use std::os::unix::process::CommandExt;
use std::process::{Child, Stdio};

use cyclometer_testkit::{Scratch, kill, wait_until};
use program::{Ran, cyclometer, exact};

/// A `stat` whose script has written the ids of its processes to `$IDS`, and then made `$IDS.ready`.
struct Started {
    stat: Child,
    scratch: Scratch,
}

impl Started {
    fn new(flags: &str, script: &str) -> Self {
        let scratch = Scratch::new();
        let mut command = cyclometer(&format!("stat --json - -e page-faults {flags} -- sh -c"));
        command.arg(script).env("IDS", scratch.file("ids")).process_group(0);
        let stat = command
            .stdout(Stdio::piped())
            .stderr(fs::File::create(scratch.file("table")).unwrap())
            .spawn()
            .unwrap();
        wait_until("the script is ready", || fs::exists(scratch.file("ids.ready")).unwrap());
        Self { stat, scratch }
    }

    /// `whom` is empty for `stat` alone, and `-` for its whole group, as a terminal would signal it.
    fn signal(&self, name: &str, whom: &str) {
        assert!(kill(name, format!("{whom}{}", self.stat.id())));
    }

    fn finish(self) -> (Ran, Vec<String>) {
        let mut ran = Ran::from(self.stat.wait_with_output().unwrap());
        ran.stderr = fs::read_to_string(self.scratch.file("table")).unwrap();
        let ids = fs::read_to_string(self.scratch.file("ids")).unwrap();
        (ran, ids.split_whitespace().map(String::from).collect())
    }
}

fn is_alive(id: &str) -> bool {
    fs::read_to_string(format!("/proc/{id}/status")).is_ok_and(|status| !status.contains("State:\tZ"))
}

#[track_caller]
fn assert_reported_and_gone((ran, ids): (Ran, Vec<String>), code: i32) {
    let document = ran.json();
    assert_eq!(
        (ran.code, document["exit_code"].as_i64(), &document["interrupted"]),
        (Some(code), Some(code.into()), &true.into())
    );
    assert!(exact(&document["readings"][0]) > 0.0 && ran.stderr.contains("page-faults"), "{}", ran.stderr);
    assert!(!ids.is_empty() && !ids.iter().any(|id| is_alive(id)), "{ids:?}");
}

#[test]
fn an_interrupt_reaches_the_command_however_it_was_sent() {
    for (name, whom, code) in [("INT", "", 130), ("INT", "-", 130), ("TERM", "", 143)] {
        let started = Started::new("", "echo $$ >$IDS; : >$IDS.ready; exec sleep 600");
        started.signal(name, whom);
        assert_reported_and_gone(started.finish(), code);
    }
}

#[test]
fn a_command_and_grandchildren_that_ignore_signals_are_killed() {
    let script = "trap '' INT TERM; echo $$ >$IDS; (sleep 600 & echo $! >>$IDS); sleep 600 & echo $! >>$IDS; : >$IDS.ready; wait";
    let started = Started::new("", script);
    started.signal("INT", "-");
    assert_reported_and_gone(started.finish(), 137);
}

#[test]
fn an_interrupted_series_keeps_its_whole_runs() {
    let started = Started::new(
        "-r 10",
        "echo $$ >>$IDS; [ $(wc -l <$IDS) -lt 4 ] || { : >$IDS.ready; exec sleep 600; }",
    );
    started.signal("INT", "");
    let finished = started.finish();
    assert_eq!(finished.0.json()["runs"], 3);
    assert_reported_and_gone(finished, 130);
}

#[test]
fn the_command_does_not_outlive_a_killed_stat() {
    let started = Started::new("", "echo $$ >$IDS; : >$IDS.ready; exec sleep 600");
    started.signal("KILL", "");
    let (_, ids) = started.finish();
    wait_until("the command has gone", || !is_alive(&ids[0]));
}

#[test]
fn a_timeout_ends_the_command() {
    let ran = program::run(&mut cyclometer("stat --timeout 50 -e wall-time --json - -- sleep 600"));
    assert!(ran.code == Some(143) && exact(&ran.json()["readings"][0]) >= 5e7);
}
