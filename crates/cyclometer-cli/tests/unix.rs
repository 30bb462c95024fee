//! `cyclometer stat` on the running kernel, in what Linux and macOS share. It needs no PMU.

#![cfg(unix)]

mod program;

use std::fs;
use std::process::{Child, Command, Stdio};
use std::time::Duration;

use cyclometer_testkit::{Scratch, kill, wait_until};
use program::{Ran, cyclometer, exact, named, run};

/// Starts `stat` on a script, and gives the process id that the script writes to `$ID`.
fn start(script: &str, flags: &str, scratch: &Scratch) -> (Child, String) {
    let mut command = cyclometer(&format!("stat --json - {flags} -- sh -c"));
    command.arg(script).env("ID", scratch.file("id")).stdout(Stdio::piped()).stderr(Stdio::null());
    let stat = command.spawn().unwrap();
    let id = || fs::read_to_string(scratch.file("id")).unwrap_or_default();
    wait_until("the script has written the id", || id().ends_with('\n'));
    (stat, id().trim().to_owned())
}

/// The first letter of the state that `ps` shows, if there is such a process.
fn state_of(id: &str) -> Option<char> {
    // A minimal Linux has no `ps`.
    if cfg!(target_os = "linux") {
        return fs::read_to_string(format!("/proc/{id}/stat")).ok()?.rsplit_once(") ")?.1.chars().next();
    }
    run(Command::new("ps").args(["-o", "stat=", "-p", id])).stdout.trim().chars().next()
}

#[test]
fn the_exit_code_is_the_one_a_shell_would_give() {
    let scratch = Scratch::new();
    fs::write(scratch.file("not-executable"), "").unwrap();
    let code = |words: &[&str]| run(cyclometer("stat -e wall-time --").args(words)).code;
    assert_eq!(code(&["sh", "-c", "exit 7"]), Some(7));
    assert_eq!(code(&["sh", "-c", "kill -TERM $$"]), Some(143));
    assert_eq!(code(&[&scratch.file("not-executable")]), Some(126));
    assert_eq!(code(&[&scratch.file("missing")]), Some(127));
}

/// Mach ticks taken for nanoseconds, or converted twice, would be wrong by a factor of 41.
#[test]
fn a_spin_s_cpu_time_is_its_limit_and_no_more_than_the_wall_time() {
    // The kernel ends it after a second on the CPU, however loaded the machine is.
    let spin = "ulimit -c 0; ulimit -t 1; while :; do :; done";
    let document =
        run(cyclometer("stat --json - -e user-time,system-time,wall-time -- sh -c").arg(spin)).json();
    let seconds = |name| named(&document["readings"], name)["value"].as_f64().unwrap() / 1e9;
    let (cpu, wall) = (seconds("user-time") + seconds("system-time"), seconds("wall-time"));
    assert!(cpu > 0.5 && cpu < 1.1 * wall && wall < 200.0 * cpu, "{cpu} s of CPU time in {wall} s");
}

#[test]
fn a_stopped_command_is_counted_until_it_exits() {
    const PAUSE: Duration = Duration::from_millis(500);
    let scratch = Scratch::new();
    let (stat, id) = start("echo $$ >$ID; kill -STOP $$; exit 5", "-e wall-time", &scratch);
    wait_until("the command has stopped", || state_of(&id) == Some('T'));
    std::thread::sleep(PAUSE);
    assert!(kill("CONT", &id));
    let ran = Ran::from(stat.wait_with_output().unwrap());
    assert_eq!(ran.code, Some(5));
    assert!(exact(&ran.json()["readings"][0]) >= PAUSE.as_nanos() as f64, "{}", ran.stdout);
}

#[test]
fn a_timeout_ends_a_grandchild() {
    let scratch = Scratch::new();
    let (mut stat, id) = start("sleep 120 & echo $! >$ID; wait", "-e wall-time --timeout 3000", &scratch);
    let status = stat.wait().unwrap();
    let has_survived = state_of(&id).is_some_and(|state| state != 'Z');
    if has_survived {
        let _ = kill("KILL", &id);
    }
    assert_eq!((status.code(), has_survived), (Some(143), false));
}

#[test]
fn no_output_replaces_the_program_or_an_input() {
    let scratch = Scratch::new();
    fs::write(scratch.file("kept"), "precious").unwrap();
    for line in [
        "stat -o kept -- ./kept",
        "stat -o kept -- sh ./kept",
        "top --json kept -- ./kept",
        "record -o kept -- ./kept",
        "trace -o kept -- ./kept",
        "compare --json kept true ./kept",
        "compare --json kept --bench other kept",
        "tables import kept --json kept",
        "topo --sysctl kept --json kept",
        "list --kpep kept --json kept",
        "plan -e cycles --kpep kept --json kept",
    ] {
        let ran = run(cyclometer(line).current_dir(scratch.path()));
        assert!(ran.stderr.contains("it is an input"), "{line}: {}", ran.stderr);
        assert_eq!(fs::read(scratch.file("kept")).unwrap(), b"precious");
    }
}

#[test]
fn a_script_saved_with_crlf_is_told_so() {
    let scratch = Scratch::new();
    let script = r"printf '#!/bin/sh\r\n' >script; chmod +x script";
    assert!(Command::new("sh").args(["-c", script]).current_dir(scratch.path()).status().unwrap().success());
    let ran = run(cyclometer("stat -- ./script").current_dir(scratch.path()));
    assert!(ran.code == Some(127) && ran.stderr.contains("CRLF"), "{}", ran.stderr);
}

#[test]
fn record_removes_no_partial_file_that_it_did_not_write() {
    let scratch = Scratch::new();
    for name in ["kept", "kept.partial"] {
        fs::write(scratch.file(name), "precious").unwrap();
    }
    let ran = run(cyclometer("record -o kept -- true").current_dir(scratch.path()));
    assert_eq!(ran.code, Some(125), "{}", ran.stderr);
    assert_eq!(fs::read(scratch.file("kept.partial")).unwrap(), b"precious");
}
