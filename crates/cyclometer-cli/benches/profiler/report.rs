//! The size of a recording, and the time and memory that a report by line takes.

use std::fs::File;
use std::io::BufReader;

use anyhow::{Context, Result, ensure};
use cyclometer_profile::engine::perf::{self, Writer};
use cyclometer_profile::engine::record::{Record, Sink};
use serde_json::Value;

use crate::{Bench, CYCLOMETER, median, run};

/// At 1 kHz, enough for perf to write 40 MB.
const SECONDS: &str = "5.5";
const SMALLEST_MEGABYTES: f64 = 40.0;
const RUNS: usize = 5;

#[derive(Clone, Copy)]
struct Cost {
    seconds: f64,
    megabytes: f64,
}

fn json(file: &str) -> Result<Value> {
    Ok(serde_json::from_slice(&std::fs::read(file)?)?)
}

/// The median of `runs`. The peak memory is the kernel's figure, through `stat`.
fn cost(bench: &Bench, runs: usize, command: &[&str]) -> Result<Cost> {
    let file = bench.scratch.file("stat.json");
    let once = |_| {
        let seconds = run(bench
            .command(CYCLOMETER)
            .args(["stat", "-e", "peak-memory", "--json", &file, "--"])
            .args(command))?;
        let document = json(&file)?;
        let peak = document["readings"]
            .as_array()
            .into_iter()
            .flatten()
            .find(|reading| reading["name"] == "peak-memory");
        Ok(Cost {
            seconds,
            megabytes: peak.and_then(|peak| peak["value"].as_f64()).context("no peak memory")? / 1e6,
        })
    };
    let costs: Vec<Cost> = (0..runs).map(once).collect::<Result<_>>()?;
    Ok(Cost {
        seconds: median(costs.iter().map(|cost| cost.seconds)),
        megabytes: median(costs.iter().map(|cost| cost.megabytes)),
    })
}

/// What our report costs, and how many samples it read. A report that is quick for having done nothing fails.
fn report(bench: &Bench, name: &str) -> Result<(Cost, f64)> {
    let (file, text, document) =
        (bench.scratch.file(name), bench.scratch.file("text"), bench.scratch.file("json"));
    let command = [CYCLOMETER, "report", "--sort", "line", &file];
    run(bench.command(CYCLOMETER).args(&command[1..]).args(["-o", &text, "--json", &document]))?;
    ensure!(
        std::fs::read_to_string(text)?.contains("workload.rs:"),
        "the report of {name} has no source lines"
    );
    let document = json(&document)?;
    let samples = document["events"][0]["samples"].as_f64().context("no samples")?;
    let complete = document["stacks"]["complete"].as_f64().context("no stacks")?;
    ensure!(complete >= 0.99 * samples, "only {complete} of the {samples} stacks of {name} are complete");
    Ok((cost(bench, RUNS, &command)?, samples))
}

/// Writes our recording again with each sample `times` over, so that it has no more distinct stacks.
fn repeat(bench: &Bench, times: usize) -> Result<&'static str> {
    let mut records = Vec::new();
    perf::read(&mut BufReader::new(File::open(bench.scratch.file("ours"))?), &mut records)?;
    let mut writer = Writer::new(File::create(bench.scratch.file("repeated"))?)?;
    for record in records {
        let times = if matches!(record, Record::Sample(_)) { times } else { 1 };
        std::iter::repeat_n(record, times).for_each(|record| writer.take(record));
    }
    writer.finish()?;
    Ok("repeated")
}

/// Scales the ratio to exactly ten times the samples, since a recorder keeps its frequency only roughly.
fn judge_growth(bench: &mut Bench, what: &str, (small, few): (Cost, f64), (large, many): (Cost, f64)) {
    let detail = format!("{many} samples {:.2} s, {few} samples {:.2} s", large.seconds, small.seconds);
    bench.judge(what, large.seconds / small.seconds * 10.0 * few / many, 11.0, detail);
}

pub(crate) fn measure(bench: &mut Bench) -> Result<()> {
    let record = |bench: &Bench, recorder, frequency, name| -> Result<f64> {
        run(bench.record(recorder, frequency, name).args([&bench.workload, SECONDS]))?;
        Ok(std::fs::metadata(bench.scratch.file(name))?.len() as f64 / 1e6)
    };
    let (our_size, perfs_size) =
        (record(bench, CYCLOMETER, 1000, "ours")?, record(bench, "perf", 1000, "perfs")?);
    ensure!(perfs_size >= SMALLEST_MEGABYTES, "perf recorded only {perfs_size:.0} MB");
    let ((_, our_samples), (ours, samples)) = (report(bench, "ours")?, report(bench, "perfs")?);
    let detail = format!("{our_size:.2} MB for {our_samples} samples, perf {perfs_size:.1} MB for {samples}");
    bench.judge("bytes a sample, of perf's", our_size / our_samples / (perfs_size / samples), 0.05, detail);

    let perfs = cost(
        bench,
        1,
        &["perf", "report", "--stdio", "--sort", "srcline", "-i", &bench.scratch.file("perfs")],
    )?;
    let detail = format!("{:.2} s, perf {:.2} s", ours.seconds, perfs.seconds);
    bench.judge("report by line, of perf's time", ours.seconds / perfs.seconds, 0.1, detail);
    let detail = format!("{:.0} MB, perf {:.0} MB", ours.megabytes, perfs.megabytes);
    bench.judge("report by line, of perf's memory", ours.megabytes / perfs.megabytes, 1.0, detail);

    record(bench, "perf", 10_000, "dense")?;
    let dense = report(bench, "dense")?;
    std::fs::remove_file(bench.scratch.file("dense"))?;
    judge_growth(bench, "time for ten times the DWARF samples", (ours, samples), dense);

    let (small, large) = (report(bench, repeat(bench, 20)?)?, report(bench, repeat(bench, 200)?)?);
    judge_growth(bench, "time for ten times the unwound samples", small, large);
    let detail = format!("{:.0} MB, {:.0} MB", large.0.megabytes, small.0.megabytes);
    bench.judge("memory for them, with the same stacks", large.0.megabytes / small.0.megabytes, 1.1, detail);
    Ok(())
}
