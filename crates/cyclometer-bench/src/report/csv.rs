//! CSV with a line for each value, so that its columns never depend on the metrics.

use cyclometer::{Amount, Reading, Reason};
use cyclometer_output::csv_line;

use super::Report;
use crate::Case;
use crate::metrics::renamed;

const COLUMNS: [&str; 10] =
    ["name", "kind", "metric", "value", "unit", "quality", "source", "scope", "reason", "remedy"];

#[inline(never)]
pub(super) fn document(report: &Report<'_>) -> String {
    let mut text = csv_line(COLUMNS, ',');
    for row in report.rows {
        let mut readings = Vec::new();
        if let Some(measurement) = &row.measurement {
            let (time, timing) = (measurement.time(), &measurement.timing);
            let others = [
                ("time-deviation", timing.summary.deviation),
                ("time-min", timing.summary.min),
                ("time-max", timing.summary.max),
                ("first-call", timing.first_call_ns),
            ];
            readings.push(time.clone());
            for (name, nanoseconds) in others {
                readings.push(renamed(&time, name).map(|value| value.map(|_| Amount::Real(nanoseconds))));
            }
        }
        readings.extend_from_slice(row.readings());
        text += &lines(&row.case.name, "benchmark", &readings, &row.case, row.error.as_deref());
    }
    for window in report.windows {
        let readings =
            [window.wall.as_slice(), &window.decomposition, &window.totals, &window.pressure].concat();
        text += &lines(&window.name, "window", &readings, &window.case, window.error.as_deref());
    }
    text
}

#[inline(never)]
fn lines(name: &str, kind: &str, readings: &[Reading], case: &Case, error: Option<&str>) -> String {
    let mut text = String::new();
    for reading in readings {
        let value = reading.value();
        let number = value.amount().map_or(String::new(), |amount| match amount {
            Amount::Count(count) => count.to_string(),
            Amount::Real(real) => real.to_string(),
        });
        let (unit, scope) = (reading.unit().name(), reading.scope().to_string());
        let reason = value.reason().map_or("", Reason::text);
        let remedy = value.reason().and_then(Reason::remedy).unwrap_or("");
        let fields = [
            name,
            kind,
            reading.name(),
            &number,
            unit,
            value.quality(),
            reading.source(),
            &scope,
            reason,
            remedy,
        ];
        text += &csv_line(fields, ',');
    }
    for (status, reason) in [("error", error), ("skipped", case.skip.as_deref())] {
        if let Some(reason) = reason {
            text += &csv_line([name, kind, status, "", "", "unavailable", "", "", reason, ""], ',');
        }
    }
    text
}
