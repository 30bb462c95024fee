//! One row for each value. The first three columns are in the order of `perf stat -x`.

use std::time::Duration;

use cyclometer::{Reading, Readings, Slice, Value};
use cyclometer_output::{Json, csv_line};

use super::sheet::{Sheet, deviation};

pub(super) fn header(separator: char) -> String {
    csv_line(
        [
            "value", "unit", "name", "quality", "source", "scope", "part", "time_ns", "stddev", "reason",
            "remedy",
        ],
        separator,
    )
}

/// `time` is the end of an interval; the rows of the whole run have none.
pub(super) fn rows(sheet: &Sheet, runs: &[Readings], time: Option<Duration>, separator: char) -> String {
    let number = |number: Option<Json>| number.map_or(String::new(), |number| number.to_string());
    let row = |reading: &Reading, slice: Option<&Slice>, value: &Value, deviation: Option<f64>| {
        let reason = value.reason();
        let fields: [&str; _] = [
            &number(value.amount().map(Json::from)),
            reading.unit().name(),
            reading.name(),
            value.quality(),
            reading.source(),
            &reading.scope().to_string(),
            &slice.map_or(String::new(), Slice::to_string),
            &time.map_or(String::new(), |time| time.as_nanos().to_string()),
            &number(deviation.map(Json::from)),
            reason.map_or("", |reason| reason.text()),
            reason.and_then(|reason| reason.remedy()).unwrap_or(""),
        ];
        csv_line(fields, separator)
    };
    let mut text = String::new();
    for (readings, runs) in [(&sheet.readings[..], runs), (&sheet.metrics, &sheet.metric_runs)] {
        for (index, reading) in readings.iter().enumerate() {
            text += &row(reading, None, reading.value(), deviation(runs, index));
            reading
                .parts()
                .iter()
                .for_each(|part| text += &row(reading, Some(&part.slice), &part.value, None));
        }
    }
    text
}
