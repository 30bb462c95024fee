//! What `cyclometer trace --summary` adds to the time of a program that does little but make system calls, as a
//! share of what `strace -c -f` adds.
//!
//! The three take turns in one run. Each time is that of the whole command, with the tool's start and end.

use std::process::{Command, ExitCode, Stdio};
use std::time::Instant;

const TARGET: f64 = 0.2;
const ROUNDS: usize = 5;
const CALLS: u64 = 200_000;

/// Gives the time, and the standard output.
fn run(tool: &[&str]) -> Option<(f64, Vec<u8>)> {
    let copy = format!("dd if=/dev/zero of=/dev/null bs=1 count={}", CALLS / 2);
    let mut words = tool.iter().copied().chain(copy.split(' '));
    let start = Instant::now();
    let output = Command::new(words.next()?).args(words).stderr(Stdio::null()).output().ok()?;
    output.status.success().then(|| (start.elapsed().as_secs_f64(), output.stdout))
}

fn main() -> ExitCode {
    if !std::env::args().any(|argument| argument == "--bench") {
        return ExitCode::SUCCESS;
    }
    let program = if cyclometer_testkit::Guest::detect().is_some() {
        "cyclometer"
    } else {
        env!("CARGO_BIN_EXE_cyclometer")
    };
    let tools: [&[&str]; 3] =
        [&[], &[program, "trace", "--summary", "--json", "-", "--"], &["strace", "-c", "-f"]];
    let (mut times, mut lost) = ([const { Vec::new() }; 3], 0);
    for _ in 0..ROUNDS {
        for (tool, times) in tools.iter().zip(&mut times) {
            let Some((seconds, output)) = run(tool) else {
                println!("SKIPPED: `{} dd` does not work here", tool.join(" "));
                return ExitCode::SUCCESS;
            };
            times.push(seconds);
            lost += serde_json::from_slice::<serde_json::Value>(&output)
                .map_or(0, |summary| summary["lost"].as_u64().unwrap());
        }
    }
    let [plain, ours, theirs] = times.map(|mut times| {
        times.sort_by(f64::total_cmp);
        times[ROUNDS / 2] * 1e3
    });
    let ratio = (ours - plain) / (theirs - plain);
    println!(
        "{CALLS} calls: alone {plain:.0} ms, cyclometer {ours:.0} ms with {lost} records lost, strace {theirs:.0} ms"
    );
    println!("added time: ratio {ratio:.3}, target {TARGET}");
    // Dropping records would be a cheap way to be fast.
    if ratio <= TARGET && lost == 0 { ExitCode::SUCCESS } else { ExitCode::FAILURE }
}
