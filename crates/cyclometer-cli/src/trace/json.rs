//! The JSON document. Its events are written as they come, so that a long trace need not fit in memory.

use std::fmt::{Display, Write};
use std::time::Duration;

use cyclometer::{Host, Value};
use cyclometer_output::{Json, document, reason_fields};
use cyclometer_profile::engine::trace::{self, KernelEvent, SystemCallTotals, TraceSummary};

use super::Args;
use crate::record::watch::Watched;

/// The start of a document that lists events.
pub(super) const OPENING: &str = "{\n  \"events\": [";

pub(super) fn event(out: &mut String, event: &KernelEvent<'_>, is_first: bool) {
    fn number(out: &mut String, key: &str, number: Option<impl Display>) {
        let _ = match number {
            Some(number) => write!(out, ", \"{key}\": {number}"),
            None => write!(out, ", \"{key}\": null"),
        };
    }
    out.push_str(if is_first { "\n    {\"name\": " } else { ",\n    {\"name\": " });
    trace::write_json_text(out, event.name());
    number(out, "time_ns", event.time().map(|time| time.as_nanos()));
    number(out, "cpu", event.cpu());
    number(out, "pid", event.process());
    number(out, "tid", event.thread());
    let _ = write!(out, ", \"thread_name\": {}", Json::from(event.thread_name()));
    if let Some((_, call)) = event.edge() {
        let _ = write!(out, ", \"syscall\": \"{call}\"");
    }
    out.push_str(", \"fields\": ");
    trace::write_json_fields(out, &event.fields());
    out.push('}');
}

/// The whole document of a summary; else what follows the events.
pub(super) fn closing(args: &Args, summary: &TraceSummary, watched: &Watched) -> String {
    let count = |(name, count): &(String, Value)| {
        Json::object()
            .with("name", name.as_str())
            .with("count", count.amount())
            .with("quality", count.quality())
    };
    let json = document(&Host::current())
        .with("command", Json::list(args.command.iter().map(|word| word.to_string_lossy().into_owned())))
        .with("file", args.input.as_ref().map(|path| path.display().to_string()))
        .with("exit_code", watched.exit.0)
        .with("interrupted", watched.was_interrupted)
        .with(
            "syscalls",
            summary.system_calls.as_ref().map(|calls| Json::list(calls.iter().map(system_call))),
        )
        .with("unfinished", named_counts(&summary.unfinished_calls, "calls"))
        .with("counts", Json::list(summary.events.iter().map(count)))
        .with("lost", summary.lost)
        .with(
            "notes",
            Json::list(summary.notes.iter().map(|note| reason_fields(Json::object(), Some(note)))),
        );
    if args.summary {
        format!("{json}\n")
    } else {
        format!("\n  ],{}\n", json.to_string().trim_start_matches('{'))
    }
}

fn system_call(totals: &SystemCallTotals) -> Json {
    let nanoseconds = |time: Option<Duration>| time.map(|time| time.as_nanos() as u64);
    Json::object()
        .with("name", totals.name.as_str())
        .with("calls", totals.calls.amount())
        .with("errors", totals.errors.amount())
        .with("quality", totals.calls.quality())
        .with("error_names", named_counts(&totals.error_names, "count"))
        .with("time_ns", totals.time.amount())
        .with("time_quality", totals.time.quality())
        .with("mean_ns", nanoseconds(totals.mean))
        .with("longest_ns", nanoseconds(totals.longest))
}

fn named_counts(counts: &[(String, u64)], key: &str) -> Json {
    Json::list(
        counts.iter().map(|(name, count)| Json::object().with("name", name.as_str()).with(key, *count)),
    )
}
