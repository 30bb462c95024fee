//! The wall time of `cyclometer stat -- true`: as a share of that of `perf stat true`, and what
//! naming an event from vendor tables adds to it.
//!
//! The commands take turns in one run. All are warmed up first: after a second with no perf event
//! open, the kernel spends milliseconds on the next open, whoever makes it.

use std::process::{Command, ExitCode, Stdio};
use std::time::Instant;

use cyclometer::table::Model;
use cyclometer_compare::median;
use cyclometer_testkit::{Scratch, corpus};

const CYCLOMETER: &str = env!("CARGO_BIN_EXE_cyclometer");

const MOST_SHARE_OF_PERF: f64 = 0.35;
const MOST_MILLISECONDS_FOR_A_NAME: f64 = 5.0;
const WARM_UP_ROUNDS: usize = 10;
const ROUNDS: usize = 200;

fn stat(program: &str, options: &[&str]) -> Command {
    let mut command = Command::new(program);
    command.arg("stat").args(options).args(["--", "true"]).stderr(Stdio::null());
    command
}

/// `None` if one of them fails.
fn median_milliseconds<const N: usize>(mut commands: [Command; N]) -> Option<[f64; N]> {
    let mut times = [const { Vec::new() }; N];
    for _ in 0..WARM_UP_ROUNDS + ROUNDS {
        for (command, times) in commands.iter_mut().zip(&mut times) {
            let start = Instant::now();
            command.status().ok()?.success().then(|| times.push(start.elapsed().as_secs_f64() * 1e3))?;
        }
    }
    Some(times.map(|mut times| median(&mut times[WARM_UP_ROUNDS..])))
}

fn is_quick_beside_perf() -> bool {
    let Some([ours, perfs]) = median_milliseconds([stat(CYCLOMETER, &[]), stat("perf", &[])]) else {
        println!("SKIPPED: `perf stat -- true` does not work here");
        return true;
    };
    let ratio = ours / perfs;
    println!("cyclometer {ours:.2} ms, perf {perfs:.2} ms: ratio {ratio:.3}, target {MOST_SHARE_OF_PERF}");
    ratio <= MOST_SHARE_OF_PERF
}

/// This CPU is given Sapphire Rapids' tables, for their size; what is counted does not matter.
fn is_quick_with_tables() -> bool {
    let Some(archive) = corpus("events/linux/linux-6.12-pmu-events.tar.xz") else { return true };
    let [model @ Model::X86 { .. }] = &Model::of_this_machine()[..] else {
        println!("SKIPPED: Intel's events can be encoded only on x86");
        return true;
    };
    let scratch = Scratch::new();
    cyclometer_tables::unpack(&archive, scratch.path()).expect("the corpus is whole");
    let (tables, cache) = (scratch.file("arch/x86"), scratch.file("cache"));
    std::fs::write(format!("{tables}/mapfile.csv"), format!("{model},v1,sapphirerapids,core\n")).unwrap();
    let mut import = Command::new(CYCLOMETER);
    import.args(["tables", "import", &tables]).env("CYCLOMETER_CACHE_DIR", &cache);
    assert!(import.output().unwrap().status.success());
    let (generic, named) = (["-e", "task-clock,instructions"], ["-e", "task-clock,uops_issued.any"]);
    let with_cache = |cache: &str, options: &[&str]| {
        let mut command = stat(CYCLOMETER, options);
        command.env("CYCLOMETER_CACHE_DIR", cache);
        command
    };
    let commands = [
        with_cache(&scratch.file("no cache"), &generic),
        with_cache(&cache, &generic),
        with_cache(&cache, &named),
        with_cache(&cache, &[&named[..], &["--tables", &tables]].concat()),
    ];
    let times = median_milliseconds(commands).expect("the events are known");
    let [_, generic, installed, directory] = times.map(|time| time - times[0]);
    println!("with no tables {:.2} ms; installed tables add {generic:.2} ms for generic events", times[0]);
    println!(
        "a table's name adds {installed:.2} ms, target {MOST_MILLISECONDS_FOR_A_NAME}; with --tables, {directory:.2} ms"
    );
    installed <= MOST_MILLISECONDS_FOR_A_NAME
}

fn main() -> ExitCode {
    if !std::env::args().any(|argument| argument == "--bench") {
        return ExitCode::SUCCESS;
    }
    if is_quick_beside_perf() & is_quick_with_tables() { ExitCode::SUCCESS } else { ExitCode::FAILURE }
}
