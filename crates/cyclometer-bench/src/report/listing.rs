//! Plain lists: the metrics of this machine, and results as libtest prints them.

use std::fmt::Write;

use cyclometer::{Amount, Plan, Readings, Unit, Value};
use cyclometer_output::{Align, Notes, Table, printable};

use super::Report;
use crate::allocator::Allocated;
use crate::counting;
use crate::instructions::Ladder;
use crate::metrics::Selection;
use crate::metrics::catalog::{CATALOG, Origin, Presence};
use crate::options::{Options, UsageError};

/// Every metric, each tried on this machine.
#[inline(never)]
pub(crate) fn metric_list(mut options: Options) -> Result<String, UsageError> {
    options.metrics.retain(|selector| selector.contains('='));
    let built_in =
        ["all", "topdown", "cpus-utilized", "frequency", "frontend-stall-rate", "backend-stall-rate"];
    options.metrics.extend(built_in.map(String::from));
    let selection = Selection::new(&options, false)?;
    let probe = |plan: &Option<Plan>| -> Result<Readings, UsageError> {
        let events = plan.as_ref().map(counting::probe).transpose()?.unwrap_or_default();
        // Over no work a ratio has no divisor, which says nothing about whether it can be had.
        Ok(events.into_iter().map(|reading| reading.map(|value| value.map(|_| Amount::Count(1)))).collect())
    };
    let (events, named) = (probe(&selection.catalog_plan)?, probe(&selection.named_plan)?);
    let allocated = selection.has_allocator.then(Allocated::default);
    let readings = selection.readings(&events, &named, allocated, 1);
    let ladder = Ladder::new(options.instructions, true);

    let mut table =
        Table::new(["metric", "unit", "class", "default", "source"].map(|name| (name, Align::Left)));
    let mut notes = Notes::default();
    for (index, reading) in readings.iter().enumerate() {
        let metric = CATALOG.get(index);
        let source = match reading.value() {
            _ if metric.is_some_and(|metric| metric.origin == Origin::Ladder) => ladder.best_source(),
            Value::Unavailable(reason) => metric.and_then(Ladder::stand_in_for).ok_or(reason.clone()),
            _ => Ok(reading.source()),
        };
        let source =
            source.map_or_else(|reason| format!("unavailable {}", notes.reason(&reason)), String::from);
        let default = match metric.map_or(Presence::Absent, |metric| metric.presence) {
            Presence::Column => "yes",
            Presence::Recorded => "in documents",
            Presence::WorkloadColumn => "for workloads",
            Presence::Absent => "no",
        };
        let class = metric.map_or("formula", |metric| metric.class.name());
        table.row([reading.name(), reading.unit().name(), class, default, &source]);
    }
    Ok(format!(
        "{table}\n{notes}-M also takes NAME=FORMULA, and the vendor's metrics, which `cyclometer list` shows.\n"
    ))
}

pub(super) fn libtest_lines(report: &Report<'_>) -> String {
    let mut text = String::new();
    for row in report.rows {
        let Some(measurement) = &row.measurement else { continue };
        let summary = measurement.timing.summary;
        let shown = |nanoseconds: f64| {
            let hundredths = (nanoseconds * 100.0).round() as u64;
            format!("{}.{:02}", Unit::Events.show(Amount::Count(hundredths / 100)), hundredths % 100)
        };
        let (name, median, deviation) =
            (printable(&row.case.name), shown(summary.median), shown(summary.deviation));
        let _ = writeln!(text, "test {name} ... bench: {median:>14} ns/iter (+/- {deviation})");
    }
    text
}
