//! Events and instructions on Linux, from whichever sources this machine has.

use std::os::unix::process::ExitStatusExt;
use std::path::Path;
use std::process::{Command, Stdio};

use cyclometer_testkit::{Scratch, as_nobody, has_tool, is_root, lacks_hardware, wait_until};

use crate::program::{BRIEFLY, Ran, Test, as_suite, assert_says, command, measure, named};

pub(crate) const TESTS: &[Test] = named![
    callgrind_counts_a_loop_exactly,
    stepping_counts_a_loop_exactly_with_no_root_and_no_tool,
    the_size_of_an_input_does_not_change_the_count,
    a_worker_that_misbehaves_costs_only_its_own_case,
    a_worker_that_hangs_is_ended,
    a_crash_is_noticed_though_a_child_holds_the_pipe,
    nothing_outlives_a_killed_parent,
    a_count_of_another_state_is_an_estimate,
    callgrind_looks_beyond_the_first_entries_of_a_corpus,
    each_suite_gets_its_own_counts,
    a_stepped_body_sees_every_cpu,
    a_crash_names_its_case,
    a_rep_instruction_is_one_step,
    work_on_an_earlier_pool_is_counted_or_labelled,
    events_are_per_iteration_and_an_empty_body_has_none,
    system_calls_are_counted_with_no_root,
    system_calls_are_counted_by_name_with_tracefs,
];

/// As an ordinary user, with no valgrind to be found.
fn unprivileged(suite: &str, line: &str) -> Ran {
    let (scratch, program) = (Scratch::new(), std::env::current_exe().unwrap());
    let command = if is_root() { as_nobody(&program, &scratch) } else { Command::new(program) };
    Ran::of(as_suite(command, suite, &format!("{BRIEFLY} {line}")).env("PATH", ""))
}

fn worker_sources() -> impl Iterator<Item = &'static str> {
    ["step"].into_iter().chain(has_tool("valgrind").then_some("valgrind"))
}

fn callgrind_counts_a_loop_exactly() {
    if has_tool("valgrind") {
        measure("loops", "--instructions valgrind").assert_exact_loops("callgrind");
    }
}

fn stepping_counts_a_loop_exactly_with_no_root_and_no_tool() {
    unprivileged("loops", "--instructions step").assert_exact_loops("single-step");
    let by_default = unprivileged("loops", "--exact loop/n=1").reading("loop/n=1", "instructions");
    assert!(by_default["value"].is_number(), "{by_default}");
    let forced =
        unprivileged("loops", "--exact loop/n=1 --instructions valgrind").reading("loop/n=1", "instructions");
    assert!(forced["value"].is_null() && forced["remedy"].as_str().unwrap().contains("install valgrind"));
}

fn the_size_of_an_input_does_not_change_the_count() {
    let ran = measure("forms", "taken --instructions step --count-iterations 2");
    let counts = [8, 16, 24].map(|kb| ran.number(&format!("taken/kb={kb}"), "instructions"));
    assert_eq!(counts, [counts[0]; 3]);
}

fn a_worker_that_misbehaves_costs_only_its_own_case() {
    for source in worker_sources() {
        let ran = measure("unruly", &format!("--skip rep --step-limit 5000 --instructions {source}"));
        let field =
            |name, key: &str| ran.reading(name, "instructions")[key].as_str().unwrap_or_default().to_owned();
        assert_eq!(ran.code, Some(0));
        assert_says(&field("crashes", "reason"), "SIGABRT");
        assert_says(&field("panics", "reason"), "only in a worker");
        assert_says(&field("renamed", "remedy"), "same cases");
        assert_eq!(
            ["prints", "fine", "varies"].map(|name| field(name, "quality")),
            ["exact", "exact", "estimated"]
        );
        assert_eq!(field("large", "remedy").contains("valgrind, or raise --step-limit"), source == "step");
    }
}

fn parents(file: &Path, line: &str) -> Command {
    let mut command = command("parents", &format!("{BRIEFLY} {line}"));
    command.env("TESTED_FILE", file);
    command
}

/// The worker and its child, once the body has written them down.
fn processes_in(file: &Path) -> Option<Vec<String>> {
    Some(std::fs::read_to_string(file).ok()?.strip_suffix('\n')?.split(' ').map(str::to_owned).collect())
}

#[track_caller]
fn assert_all_end(file: &Path) {
    for process in processes_in(file).unwrap() {
        // An orphan stays a zombie where the first process reaps none.
        wait_until("the process has ended", || {
            std::fs::read_to_string(format!("/proc/{process}/stat"))
                .map_or(true, |stat| stat.contains(") Z "))
        });
    }
}

fn a_worker_that_hangs_is_ended() {
    let scratch = Scratch::new();
    let file = scratch.path().join("processes");
    // Under load the time may run out before the worker reaches the body.
    let reached = [1, 8, 64].into_iter().find_map(|seconds| {
        let ran = Ran::of(&mut parents(&file, &format!("hangs --instructions step --count-time {seconds}s")));
        processes_in(&file).map(|_| ran)
    });
    let ran = reached.expect("the worker never reached the body");
    assert_eq!(ran.code, Some(0), "{ran:?}");
    assert_eq!(ran.reading("hangs", "instructions")["reason"], "the worker ran out of time");
    assert_all_end(&file);
}

fn a_crash_is_noticed_though_a_child_holds_the_pipe() {
    for source in worker_sources() {
        let scratch = Scratch::new();
        let file = scratch.path().join("processes");
        let ran = Ran::of(&mut parents(&file, &format!("crashes --instructions {source}")));
        assert_says(&ran.reading("crashes", "instructions")["reason"].to_string(), "SIGABRT");
        assert_all_end(&file);
    }
}

fn nothing_outlives_a_killed_parent() {
    let scratch = Scratch::new();
    let file = scratch.path().join("processes");
    let mut parent = parents(&file, "hangs --instructions step").stdout(Stdio::null()).spawn().unwrap();
    wait_until("the processes are listed", || processes_in(&file).is_some());
    parent.kill().unwrap();
    parent.wait().unwrap();
    assert_all_end(&file);
}

fn a_count_of_another_state_is_an_estimate() {
    for source in worker_sources() {
        let ran = measure("stateful", &format!("--skip corpus --instructions {source}"));
        let [scan, steady] = ["scan", "steady"].map(|name| ran.reading(name, "instructions"));
        assert!(scan["quality"] == "estimated" && steady["quality"] == "exact", "{scan} {steady}");
        assert_eq!(scan["remedy"], "build the state in this case's own bench_with");
        assert_eq!(steady["scope"].to_string().contains("over the first "), source == "step", "{steady}");
        let ways: Vec<_> = ran.stderr.lines().filter(|line| line.starts_with("instructions: ")).collect();
        assert!(ways.iter().all(|way| way.ends_with(')') == (ways.len() > 1)), "{}", ran.stderr);
        let missing = ran.stderr.lines().filter(|line| line.starts_with("unavailable: "));
        for names in missing.filter_map(|line| line.split(": ").nth(1)) {
            assert!(names.split(", ").all(|name| name != "instructions"), "{}", ran.stderr);
        }
    }
}

fn callgrind_looks_beyond_the_first_entries_of_a_corpus() {
    if has_tool("valgrind") {
        let reading = measure("stateful", "corpus --instructions valgrind").reading("corpus", "instructions");
        assert!(reading["quality"] == "estimated" && reading["value"].as_f64() > Some(9000.0), "{reading}");
    }
}

fn each_suite_gets_its_own_counts() {
    let scratch = Scratch::new();
    let file = scratch.path().join("last.json");
    let ran = Ran::of(command("two", &format!("{BRIEFLY} --instructions step --json")).arg(&file));
    let second = Ran { stdout: std::fs::read_to_string(file).unwrap(), ..ran };
    assert_eq!(second.number("same", "instructions") - second.number("other", "instructions"), 200.0);
}

fn a_stepped_body_sees_every_cpu() {
    let ran = measure(
        "cpus",
        "--instructions step --metrics instructions,syscalls --count-iterations 1 --step-limit 1000000",
    );
    assert!(ran.number("cpus", "instructions") > 0.0 && ran.number("cpus", "syscalls") > 0.0);
}

fn a_crash_names_its_case() {
    for (name, signal) in [("aborts", libc::SIGABRT), ("faults", libc::SIGSEGV)] {
        let output = command("crashes", &format!("{BRIEFLY} {name}")).output().unwrap();
        assert_eq!(output.status.signal(), Some(signal));
        assert_says(&String::from_utf8_lossy(&output.stderr), &format!("crashed while measuring {name};"));
    }
}

fn a_rep_instruction_is_one_step() {
    if !cfg!(target_arch = "x86_64") {
        return lacks_hardware("only x86 has rep");
    }
    let ran = measure("unruly", "rep --instructions step");
    assert_eq!(ran.number("rep/bytes=1", "instructions"), ran.number("rep/bytes=100000", "instructions"));
}

fn work_on_an_earlier_pool_is_counted_or_labelled() {
    let stepped = measure("counts", "pool --instructions step --count-iterations 2");
    assert_says(stepped.reading("pool", "instructions")["scope"].as_str().unwrap(), "calling thread only");
    assert!(stepped.number("pool", "page-faults") >= 16.0);
    if has_tool("valgrind") {
        assert!(measure("counts", "pool --instructions valgrind").number("pool", "instructions") > 40_000.0);
    }
}

fn events_are_per_iteration_and_an_empty_body_has_none() {
    let ran = unprivileged(
        "counts",
        "--metrics page-faults,*-calls,write-bytes -e context-switches --count-iterations 10",
    );
    assert_eq!((ran.number("writes", "write-calls"), ran.number("writes", "write-bytes")), (2.0, 5.0));
    assert_eq!((ran.number("empty", "read-calls"), ran.number("empty", "write-calls")), (0.0, 0.0));
    assert!((16.0..17.0).contains(&ran.number("faults", "page-faults")), "{}", ran.stderr);
    assert!(ran.number("sleeps", "context-switches") >= 9.0, "{}", ran.stderr);
}

fn system_calls_are_counted_with_no_root() {
    let ran = unprivileged("counts", "writes empty --metrics syscalls --count-iterations 50");
    assert_eq!((ran.number("writes", "syscalls"), ran.number("empty", "syscalls")), (2.0, 0.0));
}

fn system_calls_are_counted_by_name_with_tracefs() {
    let with_tracefs = |script: &str| {
        let mut unshare = Command::new("unshare");
        let mount = "test -d /sys/kernel/tracing/events || mount -t tracefs none /sys/kernel/tracing";
        unshare.args(["-m", "sh", "-c", &format!("{mount} && {script}"), "sh"]);
        unshare
    };
    if !with_tracefs("test -d /sys/kernel/tracing/events/syscalls")
        .output()
        .is_ok_and(|output| output.status.success())
    {
        return lacks_hardware("tracefs with system calls cannot be mounted");
    }
    let mut command = with_tracefs("exec \"$@\"");
    command.arg(std::env::current_exe().unwrap());
    let line = format!("{BRIEFLY} writes --metrics syscalls --syscalls write,read,nonesuch");
    let ran = Ran::of(&mut as_suite(command, "counts", &line));
    assert_eq!(
        ["syscalls", "syscalls.write", "syscalls.read"].map(|name| ran.number("writes", name)),
        [2.0, 2.0, 0.0]
    );
    assert_says(&ran.stderr, "no system call named \"nonesuch\"");
}
