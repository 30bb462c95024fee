//! The JSON document. `schema/bench.schema.json` describes it.

use std::time::{SystemTime, UNIX_EPOCH};

use cyclometer::Reading;
use cyclometer_output::{Json, value_json};

use super::Report;
use super::header::{COMPILER, OPT_LEVEL, RUSTFLAGS};
use crate::Case;
use crate::metrics::Selection;
use crate::results::{Overhead, Row};
use crate::timing::nanoseconds;
use crate::workload::Window;

#[inline(never)]
pub(super) fn document(report: &Report<'_>) -> Json {
    let (options, results) = (report.options, report.results);
    let build = Json::object()
        .with("compiler", COMPILER)
        .with("opt_level", OPT_LEVEL)
        .with("rustflags", RUSTFLAGS)
        .with("debug_assertions", cfg!(debug_assertions))
        .with("counting_allocator", report.selection.has_allocator);
    let settings = Json::object()
        .with("samples", options.pace.samples())
        .with("sample_time_ns", nanoseconds(options.pace.sample_time()))
        .with("iterations", options.pace.iterations)
        .with("warm_up_ns", nanoseconds(options.pace.warm_up()))
        .with("max_time_ns", options.pace.max_time().map(nanoseconds))
        .with("instructions", options.instructions.name())
        .with("count_iterations", options.count_iterations)
        .with("count_time_ns", nanoseconds(options.count_time()))
        .with("step_limit", options.step_limit());
    let overhead = |each: &Overhead| {
        Json::object().with("span", value_json(&each.span)).with("iteration", each.each_iteration)
    };
    let bounded = |json: Json, selection: &Selection, readings: &[Reading]| {
        json.with("bottlenecks", texts(&selection.formulas.bottlenecks(readings)))
    };
    let benchmark = |row| bounded(benchmark(row), report.selection, row.readings());
    let window = |each| bounded(window(each), report.workload_selection, &each.totals);
    let now = SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default();
    cyclometer_output::document(&report.host)
        .with("date", date(now.as_secs()))
        .with("build", build)
        .with("settings", settings)
        .with("pin", cyclometer_output::pin_json(results.placement.as_ref()))
        .with("provenance", texts(&results.provenance))
        .with("warnings", texts(&report.warnings()))
        .with("apparatus", Json::List(results.overheads.iter().map(overhead).collect()))
        .with("window_floor", values(&results.window_floor))
        .with("benchmarks", Json::List(report.rows.iter().map(benchmark).collect()))
        .with("windows", Json::List(report.windows.iter().map(window).collect()))
}

fn identity(name: &str, case: &Case, error: Option<&str>) -> Json {
    let labels = case.labels.iter().map(|(key, value)| (key.clone(), value.as_str().into()));
    Json::object()
        .with("name", name)
        .with("labels", Json::Object(labels.collect()))
        .with("definition", case.definition())
        .with("error", error)
        .with("skipped", case.skip.as_deref())
}

pub(crate) fn benchmark(row: &Row) -> Json {
    let measurement = row.measurement.as_ref();
    let timing = measurement.map(|measurement| &measurement.timing);
    let summary = timing.map(|timing| timing.summary);
    let samples = timing.map_or(&[][..], |timing| &timing.samples_ns);
    identity(&row.case.name, &row.case, row.error.as_deref())
        .with("threads", row.case.threads)
        .with("median_ns", summary.map(|summary| summary.median))
        .with("deviation_ns", summary.map(|summary| summary.deviation))
        .with("min_ns", summary.map(|summary| summary.min))
        .with("max_ns", summary.map(|summary| summary.max))
        .with("first_call_ns", timing.map(|timing| timing.first_call_ns))
        .with("time", measurement.map(|measurement| value_json(&measurement.time())))
        .with("iterations", timing.map(|timing| timing.iterations))
        .with("samples_ns", Json::list(samples.iter().copied()))
        .with("count_iterations", measurement.map(|measurement| measurement.count_iterations))
        .with(
            "instruction_iterations",
            measurement.and_then(|measurement| measurement.instruction_iterations),
        )
        .with("readings", values(row.readings()))
}

fn window(window: &Window) -> Json {
    let page_cache = window.page_cache.as_ref().map(|stamp| {
        Json::object()
            .with("requested", stamp.requested.name())
            .with("effective", stamp.effective.name())
            .with("resident_before", stamp.resident_before)
            .with("resident_after", stamp.resident_after)
            .with("note", stamp.note.as_deref())
    });
    identity(&window.name, &window.case, window.error.as_deref())
        .with("repetitions", window.repetitions)
        .with("wall_ns", window.wall.as_ref().and_then(|wall| wall.value().amount()))
        .with("decomposition", values(&window.decomposition))
        .with("totals", values(&window.totals))
        .with("pressure", values(&window.pressure))
        .with("page_cache", page_cache)
        .with("notes", texts(&window.notes))
}

fn values(readings: &[Reading]) -> Json {
    Json::List(readings.iter().map(value_json).collect())
}

fn texts(lines: &[String]) -> Json {
    Json::list(lines.iter().map(String::as_str))
}

/// RFC 3339, in UTC.
fn date(unix_seconds: u64) -> String {
    let (mut day, time) = (unix_seconds / 86_400, unix_seconds % 86_400);
    let (mut year, mut month) = (1970_u64, 1);
    loop {
        let is_leap = year.is_multiple_of(4) && (!year.is_multiple_of(100) || year.is_multiple_of(400));
        let length = [31, 28 + u64::from(is_leap), 31, 30, 31, 30, 31, 31, 30, 31, 30, 31][month - 1];
        if day < length {
            break;
        }
        day -= length;
        (year, month) = if month == 12 { (year + 1, 1) } else { (year, month + 1) };
    }
    format!("{year}-{month:02}-{:02}T{:02}:{:02}:{:02}Z", day + 1, time / 3600, time / 60 % 60, time % 60)
}

#[cfg(test)]
mod tests {
    #[test]
    fn dates_follow_the_calendar() {
        assert_eq!(super::date(0), "1970-01-01T00:00:00Z");
        assert_eq!(super::date(1_709_251_199), "2024-02-29T23:59:59Z");
        assert_eq!(super::date(4_107_542_400), "2100-03-01T00:00:00Z");
    }
}
