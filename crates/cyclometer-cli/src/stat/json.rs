//! The document of `stat --json`, described by `schema/stat.schema.json`.

use std::time::Duration;

use cyclometer::{Host, Reading, Readings};
use cyclometer_output::{Json, document, pin_json, value_json};

use super::sheet::{Sheet, deviation};
use super::{Args, Outcome};

pub(super) fn interval(time: Duration, sheet: &Sheet) -> Json {
    values(Json::object().with("time_ns", time.as_nanos() as u64), sheet, &[])
}

pub(super) fn render(args: &Args, outcome: &Outcome, sheet: &Sheet, intervals: Vec<Json>) -> String {
    let failed_runs =
        outcome.failures.iter().map(|(run, exit)| Json::object().with("run", *run).with("exit_code", exit.0));
    let mut json = document(&Host::current())
        .with("command", Json::list(args.command.iter().map(|word| word.to_string_lossy().into_owned())))
        .with("exit_code", outcome.exit.0)
        .with("interrupted", outcome.was_interrupted)
        .with("pin", pin_json(outcome.placement.as_ref()))
        .with("runs", outcome.runs.len())
        .with("passes", outcome.passes)
        .with("failed_runs", Json::list(failed_runs));
    json = values(json, sheet, &outcome.runs);
    if args.interval.is_some() {
        json = json.with("intervals", Json::List(intervals));
    }
    format!("{json}\n")
}

fn values(json: Json, sheet: &Sheet, runs: &[Readings]) -> Json {
    let list = |readings: &[Reading], runs| {
        Json::list(readings.iter().enumerate().map(|(index, reading)| with_runs(reading, runs, index)))
    };
    json.with("readings", list(&sheet.readings, runs))
        .with("elapsed", with_runs(&sheet.elapsed, runs, sheet.readings.len()))
        .with("derived", Json::list(sheet.derived.iter().map(value_json)))
        .with("metrics", list(&sheet.metrics, &sheet.metric_runs))
        .with("bottlenecks", Json::list(sheet.bottlenecks.iter().map(String::as_str)))
}

fn with_runs(reading: &Reading, runs: &[Readings], index: usize) -> Json {
    match runs.len() {
        0 | 1 => value_json(reading),
        _ => value_json(reading)
            .with("stddev", deviation(runs, index))
            .with("samples", Json::list(runs.iter().map(|run| run[index].value().amount()))),
    }
}
