//! `trace` against a real kernel, strace and perf: in the guests, and wherever else tracefs is open.

#![cfg(target_os = "linux")]

mod program;

use std::collections::BTreeMap;
use std::fs;
use std::io::{Read, Write};
use std::process::{Command, Stdio};

use cyclometer::{Feature, Status, Survey};
use cyclometer_profile::engine::trace::Format;
use cyclometer_profile::{FieldValue, Tracer};
use cyclometer_testkit::{
    Guest, Scratch, as_nobody, assert_matches_schema, corpus, has_tool, lacks_hardware, lacks_tool,
};
use program::{Ran, cyclometer, named, run, with_work};
use serde_json::{Value, json};

const TRACEFS: &str = "/sys/kernel/tracing";
const COPY: &str = "dd if=/dev/zero of=/dev/null bs=1 count=500";

fn can_trace() -> bool {
    let can = Survey::take().status(Feature::EventTracing) == Some(&Status::Yes);
    if !can {
        lacks_hardware("tracepoints are closed to this user, or tracefs is not mounted");
    }
    can
}

#[track_caller]
fn traced(command: &mut Command) -> Value {
    let ran = run(command.stdin(Stdio::null()));
    assert_eq!(ran.code, Some(0), "{}", ran.stderr);
    ran.json()
}

#[track_caller]
fn assert_refused(ran: &Ran, code: i32, words: &[&str]) {
    assert_eq!((ran.code, ran.stderr.lines().count(), &*ran.stdout), (Some(code), 1, ""), "{}", ran.stderr);
    assert!(words.iter().all(|word| ran.stderr.contains(word)), "{}", ran.stderr);
}

/// Root can mount tracefs where only these tests see it.
#[test]
fn all_pass_with_a_tracefs_of_their_own() {
    if fs::exists(format!("{TRACEFS}/events")).unwrap_or(true) {
        return;
    }
    let with_tracefs = |words: &[&str]| {
        let script = format!("mount -t tracefs nodev {TRACEFS} && exec \"$@\"");
        Command::new("unshare").args(["-m", "sh", "-c", &script, "sh"]).args(words).output().ok()
    };
    let probe = with_tracefs(&["test", "-d", &format!("{TRACEFS}/events/syscalls")]);
    if !probe.is_some_and(|probe| probe.status.success()) {
        return lacks_hardware("tracefs with system calls cannot be mounted");
    }
    let output = with_tracefs(&[std::env::current_exe().unwrap().to_str().unwrap()]).unwrap();
    std::io::stderr().write_all(&output.stderr).unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stdout));
}

#[test]
#[ignore = "other tests run it as their command"]
fn works_in_threads_and_a_child() {
    if std::env::var_os("WORK").is_none() {
        return;
    }
    std::thread::scope(|scope| {
        for _ in 0..3 {
            scope.spawn(|| (0..100).for_each(|_| assert!(fs::read_link("/nonesuch").is_err())));
        }
    });
    assert!(Command::new("sh").args(["-c", COPY]).status().unwrap().success());
}

/// Each call's count and errors, by both tools.
fn counted_by_both(words: &[&str]) -> [BTreeMap<String, (u64, u64)>; 2] {
    let scratch = Scratch::new();
    // In a background job SIGINT is ignored, which changes what `dd` calls. Under cyclometer it never is.
    let mut strace = cyclometer("stat -e wall-time -- strace");
    strace.args(["-c", "-f", "-U", "name,calls,errors", "-o", &scratch.file("strace")]).args(words);
    assert_eq!(run(strace.env("WORK", "")).code, Some(0));
    let row = |line: &str| {
        let mut cells = line.split_whitespace();
        let (name, calls) = (cells.next().filter(|name| *name != "total")?, cells.next()?.parse().ok()?);
        Some((name.to_owned(), (calls, cells.next().map_or(0, |errors| errors.parse().unwrap()))))
    };
    let theirs = fs::read_to_string(scratch.file("strace")).unwrap().lines().filter_map(row).collect();

    let summary = traced(cyclometer("trace --summary --json - --").args(words).env("WORK", ""));
    assert_eq!((&summary["lost"], &summary["notes"]), (&json!(0), &json!([])));
    let row = |call: &Value| {
        let [calls, errors] = ["calls", "errors"].map(|key| call[key].as_u64().unwrap());
        (call["name"].as_str().unwrap().to_owned(), (calls, errors))
    };
    [summary["syscalls"].as_array().unwrap().iter().map(row).collect(), theirs]
}

#[test]
fn the_summary_counts_the_same_calls_as_strace() {
    if !can_trace() || !has_tool("strace") {
        return;
    }
    // strace 6.13 has no name for riscv_hwprobe, which every program there calls.
    if cfg!(target_arch = "riscv64") && run(Command::new("strace").args(["-c", "true"])).code.is_none() {
        return lacks_hardware("this strace crashes on any summary");
    }
    let [ours, theirs] = counted_by_both(&COPY.split(' ').collect::<Vec<_>>());
    assert!(theirs["write"].0 >= 500);
    assert_eq!(ours, theirs);

    let program = std::env::current_exe().unwrap();
    let worker = [program.to_str().unwrap(), "--exact", "works_in_threads_and_a_child", "--include-ignored"];
    let script = format!("trap : USR1; kill -USR1 $$; {COPY}; cat /nonesuch; ls /");
    for words in [&worker[..], &["sh", "-c", &script]] {
        // How often a program makes these depends on who runs first, and on where its memory happens to lie.
        let racy = ["futex", "sched_yield", "wait4", "rt_sigreturn", "mmap", "munmap", "mprotect"];
        let [ours, theirs] = counted_by_both(words).map(|mut calls| {
            calls.retain(|name, _| !racy.contains(&&**name));
            calls
        });
        assert!(theirs["execve"].0 >= 2);
        assert_eq!(ours, theirs);
    }
}

#[test]
fn fields_are_those_that_the_command_caused() {
    if !can_trace() {
        return;
    }
    let scratch = Scratch::new();
    let line =
        "trace --json - -e sched:sched_process_ex*,syscalls:sys_enter_write -e syscalls:sys_enter_openat";
    let mut command = cyclometer(&format!("{line} --timeline {}", scratch.file("timeline.json")));
    let trace = traced(command.args(["--", "sh", "-c", "echo hello; exec /bin/cat /dev/null"]));
    if Guest::detect().is_none() {
        assert_matches_schema("trace", &trace);
    }
    let events = trace["events"].as_array().unwrap();
    let last = |name: &str| events.iter().rfind(|event| event["name"] == name).unwrap();
    let (write, exec) = (last("syscalls:sys_enter_write"), last("sched:sched_process_exec"));
    assert_eq!(
        json!([write["thread_name"], write["fields"]["fd"], write["fields"]["count"]]),
        json!(["sh", 1, 6])
    );
    assert_eq!(json!([exec["thread_name"], exec["fields"]["filename"]]), json!(["cat", "/bin/cat"]));
    assert_eq!(last("syscalls:sys_enter_openat")["fields"]["dfd"], -100);
    assert!(events.is_sorted_by_key(|event| event["time_ns"].as_u64()));
    let timeline: Value = serde_json::from_slice(&fs::read(scratch.file("timeline.json")).unwrap()).unwrap();
    let instants = timeline["traceEvents"].as_array().unwrap().iter().filter(|event| event["ph"] == "i");
    assert_eq!(instants.count(), events.len());
}

/// How many slices of each name Perfetto's trace processor finds. It must have no complaint.
fn slices_in_perfetto(timeline: &str) -> Option<BTreeMap<String, u64>> {
    let Some(engine) = std::env::var_os("CYCLOMETER_PERFETTO") else {
        lacks_tool("CYCLOMETER_PERFETTO is not set");
        return None;
    };
    let complaints = "select group_concat(name) from stats where value > 0 and severity != 'info'";
    let slices =
        "select json_group_object(name, n) from (select name, count(*) as n from slice group by name)";
    let mut node = Command::new("node");
    node.arg(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/perfetto/query.js")).arg(engine);
    let ran = run(node.args([timeline, complaints, slices]));
    let [.., complaints, slices] = ran.stdout.lines().collect::<Vec<_>>()[..] else {
        panic!("{}", ran.stderr)
    };
    assert_eq!(complaints, "");
    Some(serde_json::from_str(slices).unwrap())
}

#[test]
fn perfetto_finds_every_call_and_event_in_the_timeline() {
    if Guest::detect().is_some() || !can_trace() {
        return;
    }
    let scratch = Scratch::new();
    let timeline = scratch.file("timeline.json");
    let line =
        format!("trace -s --json - -e raw_syscalls:*,sched:sched_process_exec --timeline {timeline} --");
    let mut command = cyclometer(&line);
    command.arg(std::env::current_exe().unwrap()).env("WORK", "");
    let summary = traced(command.args(["--exact", "works_in_threads_and_a_child", "--include-ignored"]));
    let Some(mut found) = slices_in_perfetto(&timeline) else { return };
    // A new thread returns from a call that it never made, which stays an event of its own.
    found.remove("raw_syscalls:sys_exit");

    let mut expected = BTreeMap::new();
    for (list, key) in [("syscalls", "calls"), ("unfinished", "calls"), ("counts", "count")] {
        for row in summary[list].as_array().unwrap() {
            *expected.entry(row["name"].as_str().unwrap().to_owned()).or_default() +=
                row[key].as_u64().unwrap();
        }
    }
    expected.retain(|name, _| !name.starts_with("raw_syscalls:"));
    assert!(expected["write"] >= 500);
    assert_eq!(found, expected);
}

#[test]
fn a_tracepoint_that_adds_an_amount_is_recorded_once_each_time() {
    if !can_trace() {
        return;
    }
    let trace = traced(with_work(&mut cyclometer("trace --json - -e sched:sched_stat_runtime"), "sleep 5"));
    let mut times: Vec<_> =
        trace["events"].as_array().unwrap().iter().map(|event| event.to_string()).collect();
    let all = times.len();
    times.dedup();
    assert!(all >= 5 && times.len() == all && trace["notes"] == json!([]), "{trace:#}");
}

#[test]
fn perf_s_files_and_pipes_give_what_live_tracing_gives() {
    if !can_trace() || !has_tool("perf") {
        return;
    }
    let scratch = Scratch::new();
    let writes = |summary: Value| {
        let write = named(&summary["syscalls"], "write");
        json!([write["calls"], write["errors"], write["quality"]])
    };
    let live = writes(traced(&mut cyclometer(&format!("trace -s --json - -- {COPY}"))));
    for (events, output) in [("raw_syscalls:*", "perf.data"), ("syscalls:sys_e*_write", "-")] {
        let mut perf = Command::new("perf");
        perf.args(["record", "-N", "--no-bpf-event", "-m", "256", "-e", events, "-o", output, "--"]);
        let piped = perf.args(COPY.split(' ')).current_dir(scratch.path()).output().unwrap().stdout;
        fs::write(scratch.file("pipe"), piped).unwrap();
        let mut command = cyclometer(&format!("trace -s --json - -i {output}"));
        let ran =
            run(command.current_dir(scratch.path()).stdin(fs::File::open(scratch.file("pipe")).unwrap()));
        assert_eq!(writes(ran.json()), live, "{events}");
    }
}

#[test]
fn lost_records_are_counted_and_make_estimates() {
    if !can_trace() {
        return;
    }
    // The tracer is stopped while the command fills its buffer.
    let script = format!("kill -STOP $PPID; {COPY}; {COPY}; kill -CONT $PPID");
    let summary = traced(cyclometer("trace -s -m 4K --json - -- sh -c").arg(script));
    assert!(summary["lost"].as_u64() > Some(1000), "{summary:#}");
    assert!(summary["syscalls"].as_array().unwrap().iter().all(|call| call["quality"] == "estimated"));
    assert!(summary["notes"][0]["remedy"].as_str().unwrap().contains("-m"));
}

#[test]
fn the_command_keeps_its_status_its_output_and_its_limits() {
    if !can_trace() {
        return;
    }
    let script =
        format!("ulimit -S -n 200; exec {} trace -- sh -c 'ulimit -n; exit 7'", program::path().display());
    let ran = run(Command::new("sh").args(["-c", &script]));
    assert_eq!((ran.code, &*ran.stdout), (Some(7), "200\n"));
    assert!(
        ran.stderr.contains("write = 4\n") && ran.stderr.ends_with("exit_group never returned\n"),
        "{}",
        ran.stderr
    );
    assert_refused(&run(&mut cyclometer("trace -- nonesuch")), 127, &["nonesuch"]);
    assert_refused(
        &run(&mut cyclometer("trace -e sched:sched_swatch -- echo")),
        125,
        &["unknown", "sched_switch"],
    );
}

#[test]
fn a_running_process_is_joined() {
    if !can_trace() {
        return;
    }
    let mut cat = Command::new("cat").stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
    let (mut input, mut output) = (cat.stdin.take().unwrap(), cat.stdout.take().unwrap());
    input.write_all(b"a").unwrap();
    output.read_exact(&mut [0]).unwrap();
    // The command runs once tracing has begun, and has `cat` copy one line.
    let mut command = cyclometer(&format!("trace -s --json - -p {} -- sh -c", cat.id()));
    let script = format!("echo b >/proc/{}/fd/0; read line", cat.id());
    let summary = run(command.arg(script).stdin(output)).json();
    drop(input);
    cat.wait().unwrap();
    assert!(named(&summary["counts"], "raw_syscalls:sys_exit")["count"].as_u64() >= Some(1), "{summary:#}");
}

#[test]
fn the_library_shows_each_event_and_sums_up() {
    if !can_trace() {
        return;
    }
    let mut command = Command::new("sh");
    command.args(["-c", "echo hello >/dev/null; exit 3"]);
    let mut results = Vec::new();
    let summary = Tracer::system_calls().run(command, |event| results.extend(event.field("ret"))).unwrap();
    assert!(results.contains(&FieldValue::Signed(6)));
    assert_eq!(summary.system_call("write").unwrap().calls.exact_count(), Some(1));
    assert_eq!(summary.status.unwrap().code(), Some(3));
}

#[test]
#[ignore = "needs a guest"]
fn every_format_of_this_kernel_parses() {
    Guest::require();
    let names = fs::read_to_string(format!("{TRACEFS}/available_events")).unwrap();
    assert!(names.lines().count() > 500);
    for name in names.lines() {
        let text = fs::read_to_string(format!("{TRACEFS}/events/{}/format", name.replace(':', "/"))).unwrap();
        assert!(Format::parse(&text, 8).is_some(), "{text}");
    }
}

#[test]
#[ignore = "needs a guest"]
fn whole_cpus_are_traced_without_the_tracer_s_own_calls() {
    Guest::require();
    let trace =
        traced(&mut cyclometer("trace -a --json - -e raw_syscalls:*,sched:sched_switch -- sleep 0.01"));
    let events = trace["events"].as_array().unwrap();
    let first_switch = events.iter().find(|event| event["fields"]["prev_comm"] == "cyclometer").unwrap();
    assert!(events.iter().any(|event| event["thread_name"] == "sleep" && event["syscall"] == "exit_group"));
    assert!(!events.iter().any(|event| event["pid"] == first_switch["pid"] && event["syscall"].is_string()));
}

#[test]
#[ignore = "needs a guest"]
fn each_gate_has_its_own_remedy_which_opens_it() {
    let (guest, scratch) = (Guest::require(), Scratch::new());
    let _restored = guest.set("perf_event_paranoid", 2);
    let shell =
        |line: &str| assert!(Command::new("sh").args(["-c", line]).status().unwrap().success(), "{line}");
    let as_user = |flags: &str| {
        run(as_nobody(&program::path(), &scratch).args(format!("trace {flags} -- echo").split(' ')))
    };
    shell(&format!("umount {TRACEFS}"));
    let unmounted = run(&mut cyclometer("trace -s -- echo"));
    shell(&format!("mount -t tracefs nodev {TRACEFS}"));
    assert_refused(&unmounted, 125, &["tracefs is not mounted", "mount -t tracefs"]);
    assert_refused(&as_user("-s"), 125, &["permissions of tracefs", "remount"]);

    shell(&format!("mount -o remount,mode=750,gid=65534 {TRACEFS}"));
    let gates = [("-e syscalls:sys_enter_write", 2), ("-s", 1), ("-e sched:sched_process_exec", -1)];
    let outcomes = gates.map(|(flags, level)| {
        [level + 1, level].map(|level| {
            let _restored = guest.set("perf_event_paranoid", level);
            as_user(flags)
        })
    });
    shell(&format!("mount -o remount,mode=700,gid=0 {TRACEFS}"));
    for ((_, level), [shut, open]) in gates.iter().zip(outcomes) {
        assert_refused(&shut, 125, &[&format!("paranoid={level}")]);
        let has_events = open.stderr.contains("write") || open.stderr.contains("sched_process_exec");
        assert!(open.code == Some(0) && has_events && !open.stderr.contains("remedy"), "{}", open.stderr);
    }
}

#[test]
fn bad_usage_is_one_line_and_runs_nothing() {
    let scratch = Scratch::new();
    fs::write(scratch.file("text"), "PERFILE2").unwrap();
    for (line, words) in [
        ("trace", "nothing to trace"),
        ("trace -e cycles -- echo", "not a tracepoint"),
        ("trace text", "list it with -i"),
        ("trace -i text", "cut short"),
        ("trace -i text -o text", "overwritten"),
        ("trace --json - --timeline - -- echo", "same place"),
        ("trace --timeline missing/x -- echo", "cannot write"),
    ] {
        assert_refused(&run(cyclometer(line).current_dir(scratch.path())), 125, &[words]);
    }
}

#[test]
fn a_saved_file_is_listed_and_summed_up() {
    let Some(path) = corpus("perf-data/linuxtracepoints/perf.data") else { return };
    let read = |flags: &str| run(cyclometer(&format!("trace {flags} -i")).arg(&path));
    let listing = read("-e sched:*").stdout;
    let first = r#"[000]  sched:sched_switch  prev_comm="perf" prev_pid=2384 prev_prio=120 prev_state=2 next_comm="migration/0""#;
    assert!(listing.lines().next().unwrap().contains(first), "{listing:.300}");
    let (events, summary) = (read("--json -").json(), read("-s --json -").json());
    assert_eq!(events["events"].as_array().unwrap().len(), 539);
    assert_eq!(named(&summary["counts"], "sched:sched_switch")["count"], listing.lines().count());
    assert_eq!(summary["syscalls"], Value::Null);
    [events, summary].iter().for_each(|document| assert_matches_schema("trace", document));
}
