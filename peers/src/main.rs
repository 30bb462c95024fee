//! Runs the six benchmarks under each harness at its defaults, and checks cyclometer against the others.
//!
//! A shared machine's speed drifts over seconds, so cyclometer and divan run before and after each of
//! criterion's benchmarks, and the range of their medians over those runs is the noise.

use std::path::Path;
use std::process::{Command, ExitCode};
use std::time::Instant;

use peers::NAMES;
use peers::cargo::{Outcome, ROOT, bench_target};
use serde_json::Value;

/// Its standard output, and the seconds that it took.
fn run(program: &Path, args: &[&str]) -> Outcome<(String, f64)> {
    let start = Instant::now();
    let mut command = Command::new(program);
    let output = command
        .arg("--bench")
        .args(args)
        .env("CRITERION_HOME", format!("{ROOT}/target/criterion"))
        .output()?;
    if !output.status.success() {
        return Err(format!("{program:?} failed: {}", String::from_utf8_lossy(&output.stderr)).into());
    }
    Ok((String::from_utf8(output.stdout)?, start.elapsed().as_secs_f64()))
}

fn criterion_median(name: &str) -> Outcome<f64> {
    let text = std::fs::read_to_string(format!("{ROOT}/target/criterion/{name}/new/estimates.json"))?;
    Ok(serde_json::from_str::<Value>(&text)?["median"]["point_estimate"]
        .as_f64()
        .ok_or("criterion gave no median")?)
}

fn divan_median(table: &str, name: &str) -> Option<f64> {
    let line = table.lines().find(|line| line.split_whitespace().nth(1) == Some(name))?;
    let (number, unit) = line.split('│').nth(2)?.trim().split_once(' ')?;
    let power = ["ps", "ns", "µs", "ms", "s"].iter().position(|known| *known == unit)?;
    Some(number.parse::<f64>().ok()? * 1000_f64.powi(power as i32 - 1))
}

/// The least, the median and the greatest.
fn spread(mut values: Vec<f64>) -> [f64; 3] {
    values.sort_by(f64::total_cmp);
    [values[0], values[values.len() / 2], values[values.len() - 1]]
}

fn main() -> Outcome<ExitCode> {
    let build = |name| bench_target(name, &[]);
    let (ours, criterion, divan) =
        (build("with_cyclometer")?, build("with_criterion")?, build("with_divan")?);
    let (mut documents, mut tables, mut our_seconds, mut criterion_seconds) = (vec![], vec![], vec![], 0.0);
    for next in NAMES.map(Some).into_iter().chain([None]) {
        let (document, seconds) = run(&ours, &["--json", "-"])?;
        documents.push(serde_json::from_str::<Value>(&document)?);
        our_seconds.push(seconds);
        tables.push(run(&divan, &[])?.0);
        if let Some(name) = next {
            criterion_seconds += run(&criterion, &["--exact", name])?.1;
        }
    }

    let mut is_met = true;
    println!("| Benchmark | cyclometer, ns (range) | criterion | divan (range) | Agree | Instructions |");
    println!("|---|---:|---:|---:|---|---:|");
    for (index, name) in NAMES.iter().enumerate() {
        let medians = documents.iter().map(|document| document["benchmarks"][index]["median_ns"].as_f64());
        let [low, own, high] = spread(medians.collect::<Option<_>>().ok_or("cyclometer gave no median")?);
        let theirs = tables.iter().map(|table| divan_median(table, name));
        let [divan_low, divan, divan_high] =
            spread(theirs.collect::<Option<_>>().ok_or("divan gave no median")?);
        let criterion = criterion_median(name)?;
        // Divan subtracts the loop, which the other two leave in.
        let empty_loop = documents[0]["apparatus"][0]["iteration"].as_f64().unwrap_or(0.0);
        let overlaps = |from: f64, to: f64| from <= high * 1.05 && to >= low * 0.95;
        let agree = overlaps(criterion, criterion) && overlaps(divan_low, divan_high + empty_loop);
        let count = &documents[0]["benchmarks"][index]["readings"][0];
        is_met &= agree && count["value"].is_number();
        println!(
            "| {name} | {own:.2} ({low:.2} to {high:.2}) | {criterion:.2} | {divan:.2} ({divan_low:.2} to {divan_high:.2}) | {agree} | {} {} by {} |",
            count["value"],
            count["quality"].as_str().unwrap_or_default(),
            count["source"].as_str().unwrap_or_default(),
        );
    }
    let [_, seconds, slowest] = spread(our_seconds);
    let ratio = seconds / criterion_seconds;
    println!(
        "\ncyclometer {seconds:.2} s (slowest {slowest:.2} s), criterion {criterion_seconds:.1} s: {ratio:.3} (at most 0.1)"
    );
    Ok(if is_met && ratio <= 0.1 { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}
