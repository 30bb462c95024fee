//! Very many cases, signals, crashes, few descriptors, little memory and a full disk.

use std::fs::{self, File};
use std::hint::black_box;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::{Child, Command, ExitCode, Stdio};
use std::time::Duration;

use cyclometer_bench::Suite;
use cyclometer_compare::Dice;
use cyclometer_testkit::aftermath::{
    MEMORY_CAP, after_setup, assert_no_process_stays_in, await_end, names_in, signal,
};
use cyclometer_testkit::{Scratch, eventually};
use cyclometer_workloads::{FreshPages, two_instruction_loop};
use serde_json::Value;

use crate::program::{Ran, Test, as_suite, assert_says, named};

pub(crate) const TESTS: &[Test] = named![
    a_thousand_benchmarks_each_get_their_own_count_within_few_descriptors,
    a_thousand_threads_run_one_body,
    a_run_that_is_cut_short_shows_what_it_finished_and_replaces_nothing,
    a_signal_at_any_moment_leaves_whole_files_and_no_process,
    a_full_disk_costs_neither_the_table_nor_an_earlier_file,
    too_few_descriptors_give_no_wrong_count,
    a_baseline_past_a_limit_is_refused_within_the_memory_cap,
];

const QUICKLY: &str = "--bench --samples 2 --iterations 2 --warm-up 0 --count-time 10m";
const KEEPING: &str = "--json out.json --csv out.csv --html out.html --save-baseline ./kept";
const ENDING_VARIABLE: &str = "TESTED_ENDING";

/// `None` if the suite is not one of these.
pub(crate) fn run(name: &str) -> Option<ExitCode> {
    let count: usize = name.strip_prefix("stress-")?.parse().ok()?;
    let mut suite = Suite::from_args();
    for index in 0..count {
        suite.bench_with(&format!("pages/{index}"), move |bencher| {
            bencher.iter_with_input_mut(|| FreshPages::new(pages_of(index)), FreshPages::touch);
        });
    }
    suite.bench("loop", || two_instruction_loop(black_box(50)));
    suite.workload("window", |_| ());
    suite.bench("last", end);
    suite.bench_with("threads", |bencher| match std::env::var_os("TESTED_THREADS") {
        Some(_) => bencher.iter_threads(1000, || FreshPages::new(3).touch()),
        None => drop(bencher.case().skip("not asked for")),
    });
    Some(suite.run())
}

fn pages_of(index: usize) -> usize {
    1 + index % 7
}

fn end() {
    match std::env::var(ENDING_VARIABLE).as_deref() {
        Ok("abort") => std::process::abort(),
        Ok("exit") => std::process::exit(9),
        Ok("overflow") => drop(black_box(descend(0))),
        Ok(_) => {
            fs::write("../hanging", "").unwrap();
            std::thread::sleep(Duration::from_secs(900));
        }
        Err(_) => {}
    }
}

fn descend(depth: u64) -> u64 {
    if black_box(true) { black_box(descend(depth + 1)) + 1 } else { depth }
}

/// Runs suites in a directory of their own, with what they print beside it.
struct Room(Scratch);

impl Room {
    fn new() -> Self {
        let scratch = Scratch::new();
        fs::create_dir(scratch.file("room")).unwrap();
        Self(scratch)
    }

    fn command(&self, setup: &str, cases: usize, line: &str) -> Command {
        let command = after_setup(&format!("ulimit -c 0 && {setup}"), &std::env::current_exe().unwrap());
        let mut command = as_suite(command, &format!("stress-{cases}"), &format!("{QUICKLY} {line}"));
        command.current_dir(self.0.file("room"));
        command
    }

    fn start(&self, command: &mut Command) -> Child {
        let stderr = File::create(self.0.file("stderr")).unwrap();
        command.process_group(0).stdout(Stdio::null()).stderr(stderr).spawn().unwrap()
    }

    /// Each file's name and text.
    fn files(&self) -> Vec<(String, String)> {
        let within = |directory: &str| {
            let path = self.0.path().join(directory);
            let read = move |name: String| Some((name.clone(), fs::read_to_string(path.join(name)).ok()?));
            names_in(&self.0.path().join(directory)).into_iter().filter_map(read)
        };
        within("room").chain(within("room/kept")).collect()
    }

    fn with_earlier_files() -> (Self, Vec<(String, String)>) {
        let room = Self::new();
        let ran = Ran::of(&mut room.command(":", 3, &format!("--instructions off {KEEPING}")));
        let files = room.files();
        assert_eq!((ran.code, files.len()), (Some(0), 4), "{ran:?}");
        (room, files)
    }
}

fn a_thousand_benchmarks_each_get_their_own_count_within_few_descriptors() {
    let room = Room::new();
    let line = "--json - --metrics page-faults --count-iterations 8 pages";
    let ran = Ran::of(&mut room.command("ulimit -n 20", 1000, &format!("{line} --save-baseline ./kept")));
    let document = ran.json();
    let rows = document["benchmarks"].as_array().unwrap();
    assert_eq!((ran.code, rows.len()), (Some(0), 1000));
    for (index, row) in rows.iter().enumerate() {
        let faults = row["readings"][0]["value"].as_f64().unwrap_or_else(|| panic!("{row}"));
        assert!(row["name"] == format!("pages/{index}") && faults.floor() == pages_of(index) as f64, "{row}");
    }
    let again = Ran::of(&mut room.command("ulimit -n 20", 1000, &format!("{line} --baseline ./kept")));
    let results = again.json()["results"].take();
    assert_eq!(results.as_array().unwrap().iter().filter(|each| each["status"] == "compared").count(), 1000);
}

fn a_thousand_threads_run_one_body() {
    let room = Room::new();
    let mut command = room.command("ulimit -n 64", 0, "--json - --metrics page-faults threads");
    let ran = Ran::of(command.env("TESTED_THREADS", "1"));
    assert_eq!((ran.code, &ran.row("threads")["threads"]), (Some(0), &1000.into()));
    // Each thread also faults in its stack, once for its two calls.
    assert!((3.0..6.0).contains(&ran.number("threads", "page-faults")), "{}", ran.stderr);
}

fn a_run_that_is_cut_short_shows_what_it_finished_and_replaces_nothing() {
    let (room, earlier) = Room::with_earlier_files();
    for (ending, expected, words) in [
        ("abort", Some(libc::SIGABRT), "error: crashed"),
        ("overflow", Some(libc::SIGABRT), "error: crashed"),
        ("exit", None, "error: exited"),
        ("INT", Some(libc::SIGINT), "interrupted"),
        ("TERM", Some(libc::SIGTERM), "interrupted"),
    ] {
        let mut command = room.command(":", 3, &format!("--instructions off {KEEPING}"));
        let mut child = room.start(command.env(ENDING_VARIABLE, ending));
        if words == "interrupted" {
            assert!(eventually(|| fs::exists(room.0.file("hanging")).unwrap()));
            signal(&child, ending, false);
        }
        assert_eq!(await_end(&mut child).signal(), expected, "{ending}");
        let said = fs::read_to_string(room.0.file("stderr")).unwrap();
        for part in ["cut short", "\n  pages/0: time ", "\n  loop: time ", "page-faults", "\n  window: "] {
            assert_says(&said, part);
        }
        assert_says(&said, &format!("\n{words} while measuring last"));
        assert!(room.files() == earlier, "{ending} changed the files");
        let _ = fs::remove_file(room.0.file("hanging"));
    }
}

/// The moments are shares of a whole run, most of which goes to workers that are being stepped.
fn a_signal_at_any_moment_leaves_whole_files_and_no_process() {
    let ((room, _), mut dice) = (Room::with_earlier_files(), Dice::seeded(11));
    let line = format!("--instructions step --metrics instructions {KEEPING} loop");
    let began = std::time::Instant::now();
    assert!(room.start(&mut room.command(":", 3, &line)).wait().unwrap().success());
    let whole_run = began.elapsed();
    let mut cut_short = 0;
    for round in 0..12 {
        let (name, before) = (["INT", "KILL"][round % 2], room.files());
        let mut child = room.start(&mut room.command(":", 3, &line));
        std::thread::sleep(whole_run * dice.below(100) as u32 / 90);
        signal(&child, name, dice.below(2) == 0);
        cut_short += u32::from(!await_end(&mut child).success());
        assert_no_process_stays_in(room.0.path());
        for (file, text) in room.files() {
            let benchmarks =
                || Some(serde_json::from_str::<Value>(&text).ok()?["benchmarks"].as_array()?.len());
            let is_whole = match file.rsplit('.').next().unwrap() {
                "json" => benchmarks() == Some(if file == "out.json" { 1 } else { 6 }),
                "csv" => text.contains("loop,benchmark,instructions,") && text.ends_with('\n'),
                "html" => text.trim_end().ends_with("</html>"),
                // The next run removes it.
                _ => name == "KILL" || before.iter().any(|(earlier, _)| *earlier == file),
            };
            assert!(is_whole, "{file} after {name} in round {round}");
        }
    }
    assert!(cut_short > 0 && room.start(&mut room.command(":", 3, &line)).wait().unwrap().success());
    assert_eq!(room.files().len(), 4);
}

fn a_full_disk_costs_neither_the_table_nor_an_earlier_file() {
    let (room, earlier) = Room::with_earlier_files();
    for (setup, line) in [("ulimit -f 1", KEEPING), (":", "--json /dev/full")] {
        let ran = Ran::of(&mut room.command(setup, 3, &format!("--instructions off {line}")));
        assert_eq!((ran.code, ran.stderr.lines().count()), (Some(2), 1), "{ran:?}");
        assert_says(&ran.stderr, "cannot write");
        assert_says(&ran.stdout, "pages/2");
        assert!(room.files() == earlier, "{line} changed the files");
    }
}

fn too_few_descriptors_give_no_wrong_count() {
    let room = Room::new();
    let line = "--json - --instructions step --metrics instructions,page-faults loop";
    let run = |limit: u32| Ran::of(&mut room.command(&format!("ulimit -n {limit}"), 0, line));
    let usual = run(64).reading("loop", "instructions")["value"].take();
    for limit in [4, 5, 6, 7, 8, 10, 12] {
        let ran = run(limit);
        assert_eq!(ran.code, Some(0), "{limit}: {ran:?}");
        for (metric, expected) in [("instructions", &usual), ("page-faults", &0.into())] {
            let reading = ran.reading("loop", metric);
            let causes = format!("{} {}", reading["reason"], ran.json()["warnings"]);
            let says_why = reading["value"].is_null() && causes.contains("open files");
            assert!(reading["value"].as_f64() == expected.as_f64() || says_why, "{limit}: {reading}");
        }
    }
    assert_no_process_stays_in(room.0.path());
}

fn a_baseline_past_a_limit_is_refused_within_the_memory_cap() {
    let (room, _) = Room::with_earlier_files();
    let kept = room.0.path().join("room/kept");
    let file = kept.join(&names_in(&kept)[0]);
    let assert_refused = |cause: &str| {
        let ran = Ran::of(&mut room.command(MEMORY_CAP, 3, "--baseline ./kept"));
        assert!(ran.code == Some(2) && ran.stderr.lines().count() == 1, "{ran:?}");
        assert_says(&ran.stderr, cause);
    };
    for (unit, cause) in [("[", "nested more than 64 deep"), (r#"{"a":"b"},"#, "more than 4000000 values")] {
        fs::write(&file, format!("[{}", unit.repeat(2_000_001))).unwrap();
        assert_refused(cause);
    }
    fs::remove_file(&file).unwrap();
    std::os::unix::fs::symlink("/dev/zero", &file).unwrap();
    assert_refused("is larger than 128 MiB");
}
