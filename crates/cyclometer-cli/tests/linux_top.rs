//! `top` on a real kernel, and `stat --openmetrics`.

#![cfg(target_os = "linux")]

mod program;

use std::fs::{self, File};
use std::io::{BufRead, BufReader, Read};
use std::os::fd::{FromRawFd, OwnedFd};
use std::process::{Command, Stdio};
use std::ptr::{null, null_mut};

use cyclometer_testkit::{
    Guest, Scratch, as_nobody, assert_matches_schema, has_tool, is_root, lacks_hardware, wait_until,
};
use program::{Spawned, allowed_cpus, cyclometer, named, run, with_work};
use serde_json::Value;

impl Spawned {
    fn spinning(wrapper: &str) -> Self {
        let script = format!("exec {wrapper} sh -c 'echo; while :; do :; done'");
        let mut child = Command::new("sh").args(["-c", &script]).stdout(Stdio::piped()).spawn().unwrap();
        child.stdout.as_mut().unwrap().read_exact(&mut [0]).unwrap();
        Self(child)
    }
}

#[track_caller]
fn amount(value: &Value) -> f64 {
    value["value"].as_f64().unwrap_or_else(|| panic!("{value:#}"))
}

#[test]
fn a_pinned_loop_appears_on_its_cpu() {
    for cpu in allowed_cpus().iter().take(8) {
        let _loop = Spawned::spinning(&format!("taskset -c {cpu}"));
        let document = run(&mut cyclometer("top -e busy -I 100 -n 2 --json -")).json();
        assert_matches_schema("top", &document);
        let busy = named(&named(&document["readings"], "busy")["parts"], &format!("CPU{cpu}"));
        // A hypervisor may take much of the time, but an idle CPU has next to none.
        assert!(amount(busy) > 0.2 * document["time_ns"].as_f64().unwrap(), "{document:#}");
    }
}

#[test]
fn threads_and_functions_are_shown_to_an_ordinary_user() {
    let scratch = Scratch::new();
    let mut command = if is_root() { as_nobody(&program::path(), &scratch) } else { cyclometer("") };
    let line = "top -f -I 100 -n 6 -e task-clock,page-faults --json - -- sh -c";
    let document = run(command.args(line.split(' ')).arg("while :; do :; done")).json();
    assert_matches_schema("top", &document);
    assert_eq!(document["intervals"].as_array().unwrap().len(), 6);
    let clock = named(&document["readings"], "task-clock");
    assert!(
        amount(clock) > 0.0 && clock["parts"][0]["name"].as_str().unwrap().starts_with("sh-"),
        "{clock:#}"
    );
    let functions = &document["functions"];
    assert!(functions["samples"].is_u64() || functions["remedy"].is_string(), "{functions:#}");
}

#[test]
#[ignore = "needs a guest"]
fn threads_are_shown_even_where_no_counter_opens() {
    let _closed = Guest::require().set("perf_event_paranoid", 3);
    let scratch = Scratch::new();
    let mut command = as_nobody(&program::path(), &scratch);
    command.args("top -I 100 -n 3 -e task-clock,context-switches --json - -- sh -c".split(' '));
    let document = run(command.arg("while :; do :; done")).json();
    let [time, switches] = [0, 1].map(|index| &document["intervals"][1]["readings"][index]);
    assert_ne!(time["source"], "perf_event");
    assert!((amount(&time["parts"][0]) / amount(time) - 1.0).abs() < 0.2, "{time:#}");
    assert!(amount(&switches["parts"][0]) >= 1.0, "{switches:#}");
}

#[test]
fn a_thread_that_is_charged_for_new_ones_is_marked() {
    let script = "while :; do sleep 0.03; done";
    let document = run(cyclometer("top -I 50 -n 20 -e task-clock --json - -- sh -c").arg(script)).json();
    let parts =
        document["intervals"].as_array().unwrap().iter().map(|interval| &interval["readings"][0]["parts"][0]);
    assert!(parts.filter_map(|part| part["reason"].as_str()).any(|reason| reason.contains("came or went")));
}

#[test]
fn piped_lines_have_the_same_fields_and_end_with_the_reader() {
    let mut top =
        Spawned(cyclometer("top -I 20").stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap());
    let lines: Vec<String> =
        BufReader::new(top.0.stdout.take().unwrap()).lines().take(40).map(Result::unwrap).collect();
    let mut fields = 0;
    for line in &lines {
        match line.split_whitespace().collect::<Vec<_>>()[..] {
            ["#", "time", ref names @ ..] => fields = 1 + names.len(),
            ["#", ..] => {}
            ref row => assert_eq!(row.len(), fields, "{lines:#?}"),
        }
    }
    assert!(fields > 3 && !lines.concat().contains('\x1b'));
    assert!(top.0.wait().unwrap().success());
}

#[test]
fn it_ends_with_the_process() {
    let mut target = Spawned::spinning("");
    let mut top = Spawned(
        cyclometer(&format!("top -I 20 -p {}", target.0.id())).stdout(Stdio::piped()).spawn().unwrap(),
    );
    let mut lines = BufReader::new(top.0.stdout.take().unwrap()).lines();
    assert!(lines.next().unwrap().unwrap().contains("task-clock"));
    target.0.kill().unwrap();
    lines.for_each(drop);
    assert!(top.0.wait().unwrap().success());
    assert_eq!(run(&mut cyclometer("top -p 4194305")).code, Some(2));
}

/// The end that a terminal holds, and the program's.
#[allow(unsafe_code)]
fn pseudo_terminal() -> (File, OwnedFd) {
    assert!(
        Command::new("sh")
            .args(["-c", "mkdir -p /dev/pts; mount -t devpts none /dev/pts"])
            .status()
            .unwrap()
            .success()
    );
    let (mut outer, mut inner) = (0, 0);
    // SAFETY: the pointers are to locals or null, and the descriptors that it makes are nobody else's.
    unsafe {
        assert_eq!(libc::openpty(&mut outer, &mut inner, null_mut(), null(), null()), 0);
        (File::from_raw_fd(outer), OwnedFd::from_raw_fd(inner))
    }
}

#[test]
#[ignore = "needs a guest"]
fn a_pmu_s_events_are_graphed() {
    if Guest::require().arch != "arm64" {
        return lacks_hardware("one emulated PMU is enough");
    }
    let _loop = Spawned::spinning("");
    let (mut outer, inner) = pseudo_terminal();
    let top = cyclometer("top -I 50 -n 4").stdin(inner.try_clone().unwrap()).stdout(inner).spawn().unwrap();
    let (mut top, mut painted) = (Spawned(top), Vec::new());
    // The end of a terminal reads as an error.
    let _ = outer.read_to_end(&mut painted);
    assert!(top.0.wait().unwrap().success());
    let painted = String::from_utf8(painted).unwrap();
    let frame = painted.rsplit("\x1b[?2026h").next().unwrap();
    // The emulator retires an instruction in each nanosecond, and in each cycle.
    for (event, figures) in [("instructions", &["1.00G/s", "999M/s"][..]), ("ipc", &["1.00"])] {
        let chart =
            frame.split("\x1b[K").find(|line| line.contains(event)).unwrap_or_else(|| panic!("{frame:?}"));
        assert!(
            figures.iter().any(|figure| chart.contains(figure)) && chart.contains(['▇', '█']),
            "{chart:?}"
        );
    }
}

#[test]
fn the_metrics_file_is_always_whole_and_promtool_accepts_it() {
    if Guest::detect().is_some() || !has_tool("promtool") {
        return;
    }
    let scratch = Scratch::new();
    let file = scratch.file("cpu.prom");
    let target = Spawned::spinning("");
    let line = format!(
        "stat -p {} --per-thread -d -I 5 -M half=task-clock/2 -e task-clock,cycles,page-faults",
        target.0.id()
    );
    let stat =
        Spawned(cyclometer(&line).args(["--openmetrics", &file]).stderr(Stdio::null()).spawn().unwrap());
    let mut seconds = Vec::<f64>::new();
    wait_until("the file has been replaced often", || {
        let Ok(text) = fs::read_to_string(&file) else { return false };
        assert!(text.ends_with("# EOF\n"), "{text}");
        let elapsed = text.lines().find(|line| line.contains("wall-time")).unwrap();
        seconds.push(elapsed.rsplit(' ').next().unwrap().parse().unwrap());
        seconds.dedup();
        seconds.len() > 30
    });
    drop(stat);
    assert!(seconds.is_sorted(), "{seconds:?}");
    let checked = run(Command::new("promtool").args(["check", "metrics"]).stdin(File::open(&file).unwrap()));
    assert_eq!((checked.code, &*checked.stderr), (Some(0), ""), "{}", fs::read_to_string(&file).unwrap());
}

#[test]
fn the_metrics_end_at_the_total() {
    let scratch = Scratch::new();
    let file = scratch.file("cpu.prom");
    assert_eq!(run(&mut cyclometer("stat --openmetrics /dev/null -- true")).code, Some(125));
    let mut stat = cyclometer("stat -I 2 -e page-faults --json - --openmetrics");
    let document = run(with_work(stat.arg(&file), "touch 5000")).json();
    let text = fs::read_to_string(file).unwrap();
    let line = text.lines().find(|line| line.contains("page-faults")).unwrap();
    match document["readings"][0]["value"].as_u64() {
        Some(total) => assert!(total >= 5000 && line.ends_with(&format!("}} {total}")), "{total}: {line}"),
        None => assert!(line.starts_with("cyclometer_unavailable"), "{line}"),
    }
}
