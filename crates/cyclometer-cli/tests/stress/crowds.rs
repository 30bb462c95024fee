//! A thousand threads, ten thousand children, and hundreds of runs.

use std::fs;
use std::process::{Child, Command, Stdio};

use cyclometer_testkit::aftermath::{await_end, signal};
use cyclometer_testkit::{may_sample, wait_until};
use serde_json::Value;

use crate::program::{Spawned, exact, named};
use crate::room::Room;
use crate::work::{self, PAGES_OF_A_THREAD, THREADS, crowd};

const SAMPLING: &str = "record -e page-faults -c 1 --call-graph none --no-buildid-cache --json out.json";
const THREADS_FAULTS: f64 = (THREADS * PAGES_OF_A_THREAD) as f64;

fn kernels_tally(room: &Room) -> f64 {
    fs::read_to_string(room.path("faults")).unwrap().parse().unwrap()
}

/// perf's count leaves out the faults that the kernel takes for a program, unless it is privileged.
#[track_caller]
fn assert_near(counted: f64, expected: f64) {
    assert!((0.75..1.1).contains(&(counted / expected)), "{counted}, and not {expected}");
}

/// Samples may be lost, but not without a word.
#[track_caller]
fn assert_sampled(document: &Value, faults: f64) {
    let [samples, lost] = [&document["events"][0]["samples"], &document["lost"]].map(|n| n.as_f64().unwrap());
    assert!(
        samples > 0.0 && samples < 1.1 * faults && samples + lost > 0.75 * faults,
        "{faults}: {document}"
    );
    assert_eq!(lost > 0.0, document["notes"].to_string().contains("were lost"), "{document}");
}

#[test]
fn stat_counts_a_command_s_crowd_within_few_descriptors() {
    let room = Room::new();
    for kind in ["threads", "children"] {
        let ran = room.run(crowd(&mut room.command("ulimit -n 24", "stat -e page-faults --json - --"), kind));
        assert_near(exact(&ran.json()["readings"][0]), kernels_tally(&room));
    }
}

#[test]
fn record_samples_a_command_s_crowd() {
    let room = Room::new();
    for kind in ["threads", "children"].into_iter().filter(|_| may_sample()) {
        let ran = room.run(crowd(&mut room.command(":", &format!("{SAMPLING} --")), kind));
        assert_eq!(ran.code, Some(0), "{}", ran.stderr);
        assert_sampled(&room.json("out.json"), kernels_tally(&room));
    }
}

#[test]
fn top_follows_ten_thousand_children_and_marks_its_total() {
    // Without perf, a running process's children are not counted.
    if !may_sample() {
        return;
    }
    let room = Room::new();
    let ran = room.run(crowd(&mut room.command(":", "top -I 200 -e page-faults --json - --"), "children"));
    let total = ran.json()["readings"][0].take();
    assert_eq!(total["quality"], "estimated");
    assert_near(total["value"].as_f64().unwrap(), kernels_tally(&room));
}

#[test]
fn compare_counts_a_thousand_threads() {
    let room = Room::new();
    let mut command = room.command("ulimit -n 32", "compare --runs 1 -e page-faults --json -");
    command.arg(work::words().map(|word| format!("'{word}'")).join(" ")).env("CROWD", "threads");
    let document = room.run(&mut command).json();
    assert_near(exact(named(&document["commands"][0]["readings"], "page-faults")), kernels_tally(&room));
}

/// One descriptor lost in each run would soon end them.
#[test]
fn hundreds_of_runs_fit_within_few_descriptors() {
    let room = Room::new();
    let stat =
        room.run(&mut room.command("ulimit -n 24", "stat -r 300 -e page-faults --json - -- true")).json();
    assert!(stat["runs"] == 300 && stat["readings"][0]["value"].as_f64() > Some(0.0), "{stat}");
    let line = "compare --runs 150 -e page-faults --json - true true";
    let compared = room.run(&mut room.command("ulimit -n 32", line)).json();
    for command in compared["commands"].as_array().unwrap() {
        let samples = named(&command["readings"], "page-faults")["samples"].as_array().unwrap();
        assert!(samples.len() == 150 && samples.iter().all(|faults| faults.as_f64() > Some(0.0)));
    }
}

/// Watches a running process from before its threads' faults until after them. The soft limit is too low.
fn attach(line: &str, is_attached: fn(&Room) -> bool) -> Value {
    let (room, theirs) = (Room::new(), Room::new());
    let [program, words @ ..] = work::words();
    let mut threads = Command::new(program);
    theirs.enter(&mut threads).args(words).env("CROWD", "waiting threads").stdout(Stdio::null());
    let mut threads = Spawned(threads.spawn().unwrap());
    wait_until("the threads are ready", || theirs.path("ready").exists());
    let mut command = room.command("ulimit -S -n 256", &line.replace("PID", &threads.0.id().to_string()));
    if line.ends_with("--") {
        command.args(["sh", "-c", ": >attached; exec sleep 900"]);
    }
    let mut watcher: Child = room.start(&mut command);
    wait_until("it has attached", || is_attached(&room) || watcher.try_wait().unwrap().is_some());
    fs::write(theirs.path("go"), "").unwrap();
    wait_until("the threads are done", || theirs.path("done").exists());
    signal(&watcher, "INT", false);
    let ran = room.finish(watcher);
    fs::write(theirs.path("end"), "").unwrap();
    assert!(await_end(&mut threads.0).success() && room.path("out.json").exists(), "{}", ran.stderr);
    room.json("out.json")
}

#[test]
fn a_running_process_of_a_thousand_threads_is_watched_whole() {
    let cpus = fs::read_to_string("/proc/stat").unwrap().matches("\ncpu").count() + 1;
    let hard = Command::new("sh").args(["-c", "ulimit -H -n"]).output().unwrap().stdout;
    if String::from_utf8_lossy(&hard).trim().parse().is_ok_and(|hard: usize| hard < 2 * THREADS * cpus) {
        return cyclometer_testkit::lacks_hardware("the hard limit on descriptors is too low");
    } else if !may_sample() {
        return;
    }
    let has_begun = |room: &Room| room.path("attached").exists();
    let stat = attach("stat -p PID --per-thread -e page-faults --json out.json --", has_begun);
    let top =
        attach("top -p PID -I 200 -e page-faults --json out.json", |room| !room.printed("stdout").is_empty());
    for total in [&stat["readings"][0], &top["readings"][0]] {
        assert_near(exact(total), THREADS_FAULTS);
        let is_worker = |part: &&Value| part["value"].as_u64() >= Some(PAGES_OF_A_THREAD as u64);
        assert!(total["parts"].as_array().unwrap().iter().filter(is_worker).count() >= THREADS);
    }
    assert_sampled(&attach(&format!("{SAMPLING} -p PID --"), has_begun), THREADS_FAULTS);
}
