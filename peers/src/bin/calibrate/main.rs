//! Measures how often each tool's verdict is right, and checks cyclometer's rates against their targets.
//!
//! `calibrate [--quick] [--cyclometer PATH] [benchmarks] [layouts] [commands] [peers]`. Every second trial runs
//! beside hogs.

mod hogs;
mod score;
mod tools;

use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode};
use std::time::Instant;

use peers::cargo::{self, Outcome, ROOT};

use self::score::{Said, Score};
use self::tools::Cyclometer;

const CHANGED: &[&str] = &["slower", "faster"];
/// Of the unrelated function, in instructions. They move what follows within and across cache lines and pages.
const UNRELATED_LENGTHS: [u32; 6] = [16, 32, 48, 208, 1056, 4464];
const COMMAND_SECONDS: f64 = 0.05;

/// A separate build, even where its settings are those of an earlier one.
fn build(target: &str, label: &str, extra_percent: u32, unrelated_length: u32) -> Outcome<PathBuf> {
    let variables =
        [("EXTRA_PERCENT", extra_percent.to_string()), ("UNRELATED_LENGTH", unrelated_length.to_string())];
    let copy = PathBuf::from(format!("{ROOT}/target/calibration/{target}-{label}"));
    // With its executable moved away, cargo has to build again.
    std::fs::rename(cargo::bench_target(target, &variables)?, &copy)?;
    Ok(copy)
}

/// The baseline, and the candidates with 0, 2 and 5% more work.
fn builds(target: &str) -> Outcome<(PathBuf, [PathBuf; 3])> {
    let more = |percent| build(target, &format!("plus-{percent}"), percent, 0);
    Ok((build(target, "baseline", 0, 0)?, [more(0)?, more(2)?, more(5)?]))
}

/// The conditions take turns, so that all meet the same machine.
fn trials<const N: usize>(
    count: usize,
    ask: impl Fn(usize, usize) -> Outcome<Vec<Said>>,
) -> Outcome<[Score; N]> {
    let mut scores: [Score; N] = std::array::from_fn(|_| Score::default());
    for trial in 0..count {
        for (condition, score) in scores.iter_mut().enumerate() {
            score.0.extend(hogs::beside(trial % 2 == 1, || ask(trial, condition))?);
        }
    }
    Ok(scores)
}

/// Each target, and whether it is met.
type Checks = Vec<(String, bool)>;

fn benchmarks(
    ours: &Cyclometer,
    baseline: &Path,
    candidates: &[PathBuf; 3],
    count: usize,
) -> Outcome<Checks> {
    // Counts can only take a verdict away, and only where the layout differs. Here time stands alone.
    let scores = trials(count, |trial, condition| {
        ours.benchmarks([baseline, &candidates[condition]], "off", &format!("benchmarks-{condition}-{trial}"))
    })?;
    for (score, condition) in scores.iter().zip(["identical", "2% more", "5% more"]) {
        score.print("cyclometer", condition);
    }
    let [identical, two, five] = &scores;
    let by_body = identical.shares(CHANGED);
    Ok(vec![
        ("identical: at most 2% called changed".into(), identical.share(CHANGED) <= 0.02),
        (format!("identical: no body above 5%: {by_body:.2?}"), by_body.values().all(|share| *share <= 0.05)),
        (
            format!("2% more: at least 90% caught: {:.2?}", two.shares(&["slower"])),
            two.share(&["slower"]) >= 0.9,
        ),
        ("5% more: at least 99% caught".into(), five.share(&["slower"]) >= 0.99),
        ("never the wrong direction".into(), two.count(&["faster"]) + five.count(&["faster"]) == 0),
        ("at most 2 s a benchmark".into(), scores.iter().all(|score| score.longest() <= 2.0)),
    ])
}

/// The same code at other addresses.
fn layouts(ours: &Cyclometer, baseline: &Path, count: usize) -> Outcome<Checks> {
    let shifted = |length| build("repeated_with_cyclometer", &format!("shifted-{length}"), 0, length);
    let shifted: Vec<PathBuf> = UNRELATED_LENGTHS.into_iter().map(shifted).collect::<Outcome<_>>()?;
    let [score] = trials(count, |trial, _| {
        ours.benchmarks([baseline, &shifted[trial / 2 % shifted.len()]], "auto", &format!("layouts-{trial}"))
    })?;
    score.print("cyclometer", "other layout");
    println!("| | false alarms of the other layout, by body: {:.2?} |", score.shares(CHANGED));
    Ok(vec![("other layout: at most 2 s a benchmark".into(), score.longest() <= 2.0)])
}

/// Command lines of about 50 ms: the baseline beside the identical build, and beside the 5% slower one.
fn command_lines(baseline: &Path, candidates: &[PathBuf; 3]) -> Outcome<[[String; 2]; 2]> {
    let mut fastest = f64::INFINITY;
    for _ in 0..10 {
        let started = Instant::now();
        Command::new(baseline).arg("rounds=20").status()?;
        fastest = fastest.min(started.elapsed().as_secs_f64() / 20.0);
    }
    let line =
        |program: &Path| format!("'{}' rounds={}", program.display(), (COMMAND_SECONDS / fastest).round());
    Ok([0, 2].map(|condition| [line(baseline), line(&candidates[condition])]))
}

fn commands(ours: &Cyclometer, lines: &[[String; 2]; 2], count: usize) -> Outcome<Checks> {
    let [identical, five] = trials(count, |trial, condition| {
        ours.commands(&lines[condition], &format!("commands-{condition}-{trial}"))
    })?;
    identical.print("cyclometer", "commands, identical");
    five.print("cyclometer", "commands, 5% more");
    Ok(vec![
        ("commands: at most 2 false alarms in 40".into(), identical.share(CHANGED) <= 0.05),
        ("commands: 5% more caught in at least 36 of 40".into(), five.share(&["slower"]) >= 0.9),
        ("commands: at most 10 s each".into(), identical.longest().max(five.longest()) <= 10.0),
    ])
}

fn peers(lines: &[[String; 2]; 2]) -> Outcome<()> {
    let (baseline, candidates) = builds("repeated_with_criterion")?;
    let scores: [Score; 3] = trials(2, |_, condition| {
        if condition == 0 {
            tools::criterion(&baseline, false)?;
        }
        tools::criterion(&candidates[condition], true)
    })?;
    for (score, condition) in scores.iter().zip(["identical", "2% more", "5% more"]) {
        score.print("criterion", condition);
    }
    let [identical, five] = trials(10, |_, condition| tools::hyperfine(&lines[condition]))?;
    identical.print("hyperfine", "commands, identical");
    five.print("hyperfine", "commands, 5% more");
    Ok(())
}

fn main() -> Outcome<ExitCode> {
    const PARTS: [&str; 4] = ["benchmarks", "layouts", "commands", "peers"];
    let (mut is_quick, mut program, mut parts) = (false, None, Vec::new());
    let mut args = std::env::args().skip(1);
    while let Some(arg) = args.next() {
        match arg.as_str() {
            "--quick" => is_quick = true,
            "--cyclometer" => program = Some(args.next().ok_or("--cyclometer needs a path")?.into()),
            part => {
                parts.push(*PARTS.iter().find(|known| **known == part).ok_or(format!("unknown: {part}"))?)
            }
        }
    }
    if parts.is_empty() {
        parts.extend(&PARTS[..if is_quick { 3 } else { 4 }]);
    }
    let documents = PathBuf::from(format!("{ROOT}/target/calibration"));
    std::fs::create_dir_all(&documents)?;
    let ours = Cyclometer { program: program.map_or_else(cargo::cyclometer, Ok)?, documents };
    let (baseline, candidates) = builds("repeated_with_cyclometer")?;
    let lines = command_lines(&baseline, &candidates)?;

    println!("| Tool | Condition | Verdicts | Slower | Faster | Same | Inconclusive | Mean s | Longest s |");
    println!("|---|---|---:|---:|---:|---:|---:|---:|---:|");
    let mut checks = Vec::new();
    for part in parts {
        match part {
            "benchmarks" => {
                checks.extend(benchmarks(&ours, &baseline, &candidates, if is_quick { 8 } else { 60 })?)
            }
            "layouts" => checks.extend(layouts(&ours, &baseline, if is_quick { 8 } else { 60 })?),
            "commands" => checks.extend(commands(&ours, &lines, if is_quick { 4 } else { 40 })?),
            _ => peers(&lines)?,
        }
    }
    println!();
    checks
        .iter()
        .for_each(|(target, is_met)| println!("{} {target}", if *is_met { "met   " } else { "MISSED" }));
    Ok(if checks.iter().all(|(_, is_met)| *is_met) { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}
