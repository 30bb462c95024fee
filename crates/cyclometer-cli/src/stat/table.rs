//! The table that people read.

use std::fmt::Write;
use std::time::Duration;

use cyclometer::{Amount, Modes, Reading, Readings, Slice, Unit, Value};
use cyclometer_output::{Align, Notes, Table, printable};

use super::sheet::{Sheet, deviation};

/// A longer note on a metric goes below the table.
const LONGEST_INLINE_NOTE: usize = 36;

/// `remarks` go between the title and the table.
pub(super) fn render(title: &str, remarks: &[String], sheet: &Sheet, runs: &[Readings]) -> String {
    let columns = [
        ("value", Align::Decimal),
        ("± σ", Align::Decimal),
        ("event", Align::Left),
        ("per second", Align::Decimal),
        ("source", Align::Left),
        ("", Align::Left),
    ];
    let mut rows = Rows { sheet, table: Table::new(columns), notes: Notes::default() };
    for (index, reading) in sheet.readings.iter().enumerate() {
        rows.reading(reading, deviation(runs, index));
        reading.parts().iter().for_each(|part| rows.part(reading, &part.slice, &part.value));
    }
    if !sheet.readings.iter().any(|reading| reading.scope() == sheet.elapsed.scope()) {
        rows.reading(&sheet.elapsed, deviation(runs, sheet.readings.len()));
    }
    // A missing ratio needs no row: its inputs say why.
    for ratio in sheet.derived.iter().filter(|ratio| ratio.value().amount().is_some()) {
        let mark = ratio.value().reason().map(|reason| rows.notes.reason(reason));
        rows.table.row([
            &ratio.to_string(),
            "",
            ratio.name(),
            "",
            ratio.note().unwrap_or(""),
            &mark.unwrap_or_default(),
        ]);
        sheet.parts_of(ratio).for_each(|(slice, value)| rows.part(ratio, slice, value));
    }
    for (index, metric) in sheet.metrics.iter().enumerate() {
        rows.metric(metric, deviation(&sheet.metric_runs, index));
        metric.parts().iter().for_each(|part| rows.part(metric, &part.slice, &part.value));
    }
    let mut text = format!("\n{}\n", printable(title));
    remarks.iter().for_each(|remark| text += &format!("{}\n", printable(remark)));
    let _ = write!(text, "\n{}\n", rows.table);
    sheet.bottlenecks.iter().for_each(|sentence| text += &format!("{}\n\n", printable(sentence)));
    let _ = write!(text, "{}{}", scopes(sheet), rows.notes);
    text
}

struct Rows<'a> {
    sheet: &'a Sheet,
    table: Table,
    notes: Notes,
}

impl Rows<'_> {
    fn reading(&mut self, reading: &Reading, deviation: Option<f64>) {
        let amount = reading.value().amount().map(Amount::as_f64);
        let mut marks: Vec<String> =
            reading.value().reason().map(|reason| self.notes.reason(reason)).into_iter().collect();
        let mut source = String::new();
        if amount.is_some() {
            marks
                .extend(reading.note().map(|note| self.notes.remark(&format!("{}: {note}", reading.name()))));
            source += reading.source();
            // For a time, the name says which mode it is.
            if let Some(modes) = reading
                .scope()
                .modes()
                .filter(|modes| *modes != Modes::All && *reading.unit() != Unit::Nanoseconds)
            {
                let _ = write!(source, ", {modes}");
            }
            if let Some(coverage) = reading.coverage() {
                let _ = write!(source, ", ran {:.0}%", (coverage * 100.0).floor());
            }
        }
        let rate = self.rate(reading.unit(), reading.value());
        self.table.row([
            &reading.to_string(),
            &spread(reading, deviation),
            reading.name(),
            &rate,
            &source,
            &marks.concat(),
        ]);
    }

    fn metric(&mut self, metric: &Reading, deviation: Option<f64>) {
        let mut marks = metric.value().reason().map(|reason| self.notes.reason(reason)).unwrap_or_default();
        let source = match metric.note() {
            _ if metric.value().amount().is_none() => "",
            Some(note) if note.len() <= LONGEST_INLINE_NOTE => note,
            note => {
                marks.extend(note.map(|note| self.notes.remark(&format!("{}: {note}", metric.name()))));
                metric.source()
            }
        };
        self.table.row([&metric.to_string(), &spread(metric, deviation), metric.name(), "", source, &marks]);
    }

    fn part(&mut self, whole: &Reading, slice: &Slice, value: &Value) {
        let mark = value.reason().map(|reason| self.notes.reason(reason)).unwrap_or_default();
        let rate = self.rate(whole.unit(), value);
        self.table.row([&whole.unit().show_value(value), "", &format!("  {slice}"), &rate, "", &mark]);
    }

    fn rate(&self, unit: &Unit, value: &Value) -> String {
        let Some(rate) = self.sheet.rate(unit, value) else { return String::new() };
        let size = rate.amount().map_or(0.0, Amount::as_f64);
        let (divisor, prefix) = [(1e9, " G"), (1e6, " M"), (1e3, " k")]
            .into_iter()
            .find(|(least, _)| size >= *least)
            .unwrap_or((1.0, ""));
        Unit::Ratio.show_value(&rate.map(|rate| Amount::Real(rate.as_f64() / divisor))) + prefix
    }
}

fn spread(reading: &Reading, deviation: Option<f64>) -> String {
    let mean = reading.value().amount().map(Amount::as_f64).filter(|mean| *mean > 0.0);
    deviation
        .zip(mean)
        .map_or(String::new(), |(deviation, mean)| format!("{:.1} %", deviation / mean * 100.0))
}

/// Whose work the values cover: the commonest subject, then the exceptions by name.
fn scopes(sheet: &Sheet) -> String {
    let mut subjects: Vec<(&str, Vec<&str>)> = Vec::new();
    let is_scoped =
        |reading: &&Reading| reading.value().amount().is_some() && reading.scope() != sheet.elapsed.scope();
    for reading in sheet.readings.iter().filter(is_scoped) {
        match subjects.iter_mut().find(|(subject, _)| *subject == reading.scope().subject()) {
            Some((_, names)) => names.push(reading.name()),
            None => subjects.push((reading.scope().subject(), vec![reading.name()])),
        }
    }
    subjects.sort_by_key(|(_, names)| std::cmp::Reverse(names.len()));
    let line = |(index, (subject, names)): (usize, &(&str, Vec<&str>))| match index {
        0 => format!("scope: {}\n", printable(subject)),
        _ => format!("  {}: {}\n", printable(&names.join(", ")), printable(subject)),
    };
    subjects.iter().enumerate().map(line).collect()
}

/// Lines of fixed width, since later intervals are not known yet. Each note is printed once.
#[derive(Default)]
pub(super) struct IntervalLines {
    notes: Notes,
    printed_notes: usize,
}

impl IntervalLines {
    pub(super) fn render(&mut self, time: Duration, sheet: &Sheet) -> String {
        let mut text = String::new();
        let mut line = |reading: &Reading, slice: Option<&Slice>, value: &Value| {
            let place = slice.map_or(String::new(), |slice| format!(" {slice}"));
            let mark =
                value.reason().map_or(String::new(), |reason| format!(" {}", self.notes.reason(reason)));
            let (seconds, shown) = (time.as_secs_f64(), reading.unit().show_value(value));
            let _ = writeln!(
                text,
                "{seconds:>10.3} s {shown:>20}  {}{mark}",
                printable(&format!("{}{place}", reading.name()))
            );
        };
        for reading in sheet.readings.iter().chain(&sheet.metrics) {
            line(reading, None, reading.value());
            reading.parts().iter().for_each(|part| line(reading, Some(&part.slice), &part.value));
        }
        for ratio in sheet.derived.iter().filter(|ratio| ratio.value().amount().is_some()) {
            line(ratio, None, ratio.value());
        }
        let notes = self.notes.to_string();
        text += &notes[self.printed_notes..];
        self.printed_notes = notes.len();
        text
    }
}

#[cfg(test)]
mod tests {
    use cyclometer::{Cause, Reason, Scope};

    use super::*;

    #[test]
    fn the_table_marks_and_explains_every_value() {
        let count = |count| Value::Exact(Amount::Count(count));
        let scope = |subject: &'static str, modes| Scope::of(subject).in_modes(modes);
        let no_pmu = Value::Unavailable(Reason::new(Cause::NoHardware, "no PMU").with_remedy("get one"));
        let run = |faults| {
            Readings::from_iter([
                Reading::new("faults", count(faults), Unit::Events, "perf_event", scope("tree", Modes::User)),
                Reading::new(
                    "a\x1b",
                    count(7).weaken(Reason::new(Cause::Multiplexed, "scaled")),
                    Unit::Events,
                    "perf_event",
                    scope("tree", Modes::All),
                ),
                Reading::new("peak", count(3 << 19), Unit::Bytes, "getrusage", Scope::of("largest")),
                Reading::new("cycles", no_pmu.clone(), Unit::Events, "perf_event", Scope::of("tree")),
                Reading::new("branches", no_pmu.clone(), Unit::Events, "perf_event", Scope::of("tree")),
                Reading::new(
                    "wall-time",
                    count(500_000_000),
                    Unit::Nanoseconds,
                    "clock",
                    Scope::of("elapsed"),
                ),
            ])
        };
        let runs = [run(900), run(1100)];
        let expected = "
title
remark

       value     ± σ  event      per second  source
1,000         14.1 %  faults         2.00 k  perf_event, user only
   ≈7          0.0 %  a\\u{1b}      ≈14.0     perf_event             [1]
    1.50 MiB   0.0 %  peak                   getrusage
    –                 cycles                                        [2]
    –                 branches                                      [2]
  500 ms       0.0 %  wall-time              clock

scope: tree
  peak: largest
[1] scaled
[2] no PMU
    remedy: get one
";
        assert_eq!(
            render("title", &["remark".to_owned()], &Sheet::new(&Readings::mean(&runs), None), &runs),
            expected
        );
    }
}
