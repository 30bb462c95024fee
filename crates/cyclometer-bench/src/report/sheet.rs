//! The report for people: header, tables and notes, as plain text or Markdown.

use std::fmt::Write;

use cyclometer::{Amount, Reading, Unit};
use cyclometer_output::{Align, Notes, Table, markdown_text, printable};

use super::Report;
use super::header::missing_everywhere;
use crate::Case;
use crate::counting::number;
use crate::metrics::Selection;
use crate::results::Row;
use crate::workload::Window;

pub(super) struct Sheet {
    header: Vec<String>,
    tables: Vec<(String, Table)>,
    /// What bounds each case, where top-down analysis says.
    bottlenecks: Vec<String>,
    notes: Notes,
}

/// A benchmark or a window, in the form that both tables need.
struct Line<'a> {
    name: &'a str,
    case: &'a Case,
    time: Option<Reading>,
    /// The cells between the name and the metrics; the time goes in at `TIME_CELL`.
    cells: Vec<String>,
    readings: Vec<Reading>,
    remarks: Vec<String>,
    error: Option<&'a str>,
}

const TIME_CELL: usize = 1;
const BENCHMARK_HEADERS: [&str; 7] =
    ["benchmark", "samples×iters", "median", "±", "min", "max", "first call"];
const WINDOW_HEADERS: [&str; 3] = ["workload", "runs", "wall"];

impl Sheet {
    pub(super) fn new(report: &Report<'_>) -> Self {
        let mut sheet = Self {
            header: report.header(),
            tables: Vec::new(),
            bottlenecks: Vec::new(),
            notes: Notes::default(),
        };
        sheet.add(
            report,
            &BENCHMARK_HEADERS,
            report.rows.iter().map(benchmark_line).collect(),
            report.selection,
        );
        sheet.add(
            report,
            &WINDOW_HEADERS,
            report.windows.iter().map(window_line).collect(),
            report.workload_selection,
        );
        sheet
    }

    #[inline(never)]
    fn add(&mut self, report: &Report<'_>, headers: &[&str], lines: Vec<Line<'_>>, selection: &Selection) {
        let readings: Vec<&[Reading]> = lines.iter().map(|line| line.readings.as_slice()).collect();
        let mut columns: Vec<&str> = Vec::new();
        for name in readings.iter().flat_map(|row| row.iter().map(Reading::name)) {
            if !columns.contains(&name)
                && selection.is_column(name)
                && missing_everywhere(&readings, name).is_none()
            {
                columns.push(name);
            }
        }
        let mut groups: Vec<(String, Vec<&Line<'_>>)> = Vec::new();
        for line in &lines {
            let label = |key: &String| Some(format!("{key}={}", line.case.label_value(key)?));
            let title = report.options.group_by.iter().filter_map(label).collect::<Vec<_>>().join(", ");
            let index = groups.iter().position(|(known, _)| *known == title).unwrap_or(groups.len());
            if index == groups.len() {
                groups.push((title, Vec::new()));
            }
            let (group, key) = (&mut groups[index].1, report.options.sort.as_deref());
            group.insert(group.partition_point(|earlier| earlier.rank(key) <= line.rank(key)), line);
        }
        for (title, group) in groups {
            let mut aligned: Vec<(&str, Align)> =
                headers.iter().chain(&columns).map(|name| (*name, Align::Decimal)).collect();
            (aligned[0].1, aligned[1].1) = (Align::Left, Align::Right);
            aligned.push(("notes", Align::Left));
            let mut table = Table::new(aligned);
            for line in group {
                table.row(self.cells(line, headers.len(), &columns, &readings));
                for sentence in selection.formulas.bottlenecks(&line.readings) {
                    self.bottlenecks.push(format!("{}: {sentence}", line.name));
                }
            }
            self.tables.push((title, table));
        }
    }

    #[inline(never)]
    fn cells(&mut self, line: &Line<'_>, fixed: usize, columns: &[&str], all: &[&[Reading]]) -> Vec<String> {
        let mut cells = line.cells.clone();
        if let Some(time) = &line.time {
            cells.insert(TIME_CELL, self.cell(time));
        }
        cells.insert(0, line.name.to_owned());
        cells.resize(fixed, String::new());
        let mut remarks = line.remarks.clone();
        for name in columns {
            let Some(reading) = line.readings.iter().find(|reading| reading.name() == *name) else {
                cells.push(String::new());
                continue;
            };
            let is_known = |each: &&Reading| each.name() == *name && each.value().amount().is_some();
            let mut known = all.iter().flat_map(|row| row.iter()).filter(is_known);
            if is_known(&reading) && known.any(|other| other.source() != reading.source()) {
                remarks.push(format!("{name} from {}", reading.source()));
            }
            cells.push(self.cell(reading));
        }
        remarks.extend(line.case.skip.iter().map(|reason| format!("skipped: {reason}")));
        remarks.extend(line.error.map(|error| format!("ERROR: {error}")));
        cells.push(remarks.join("; "));
        cells
    }

    fn cell(&mut self, reading: &Reading) -> String {
        let mark = reading.value().reason().map(|reason| format!(" {}", self.notes.reason(reason)));
        shown(reading) + &mark.unwrap_or_default()
    }

    pub(super) fn text(&self) -> String {
        let mut text = String::new();
        for line in &self.header {
            let _ = writeln!(text, "{}", printable(line));
        }
        for (title, table) in &self.tables {
            let title = if title.is_empty() { String::new() } else { format!("{}\n", printable(title)) };
            let _ = write!(text, "\n{title}{table}");
        }
        for (index, line) in self.bottlenecks.iter().enumerate() {
            let _ = writeln!(text, "{}{}", if index == 0 { "\n" } else { "" }, printable(line));
        }
        if !self.notes.is_empty() {
            let _ = write!(text, "\n{}", self.notes);
        }
        text + "\n"
    }

    pub(super) fn markdown(&self) -> String {
        let mut text = String::new();
        for (title, table) in &self.tables {
            if !title.is_empty() {
                let _ = writeln!(text, "### {}\n", markdown_text(title));
            }
            let _ = writeln!(text, "{}", table.markdown());
        }
        let notes = self.notes.to_string();
        let mut item = |line: &str| _ = writeln!(text, "- {}", markdown_text(line.trim()));
        self.bottlenecks.iter().for_each(|line| item(line));
        notes.lines().for_each(&mut item);
        self.header.iter().for_each(|line| item(line));
        text
    }
}

impl Line<'_> {
    /// Errors go last, and before them whatever lacks the value to sort by.
    fn rank(&self, key: Option<&str>) -> (bool, f64, &str) {
        let by = |reading: Option<&Reading>| {
            reading.and_then(|each| number(each.value())).unwrap_or(f64::INFINITY)
        };
        let (value, name) = match key {
            None => (0.0, ""),
            Some("name") => (0.0, self.name),
            Some("time") => (by(self.time.as_ref()), ""),
            Some(key) => (by(self.readings.iter().find(|reading| reading.name() == key)), ""),
        };
        (self.error.is_some(), value, name)
    }
}

fn benchmark_line(row: &Row) -> Line<'_> {
    let cells = row.measurement.as_ref().map(|measurement| {
        let (timing, summary) = (&measurement.timing, measurement.timing.summary);
        let time = |nanoseconds| Unit::Nanoseconds.show(Amount::Real(nanoseconds));
        let spread = if summary.median > 0.0 { 100.0 * summary.deviation / summary.median } else { 0.0 };
        let size =
            format!("{}×{}", timing.samples_ns.len(), Unit::Events.show(Amount::Count(timing.iterations)));
        vec![size, format!("{spread:.1}%"), time(summary.min), time(summary.max), time(timing.first_call_ns)]
    });
    let mut remarks = Vec::from_iter((row.case.threads > 1).then(|| format!("{} threads", row.case.threads)));
    if row.measurement.as_ref().is_some_and(|measurement| measurement.timing.is_self_timed) {
        remarks.push("timed by the benchmark; counts cover its whole routine".to_owned());
    }
    Line {
        name: &row.case.name,
        case: &row.case,
        time: row.measurement.as_ref().map(|measurement| measurement.time()),
        cells: cells.unwrap_or_default(),
        readings: row.readings().to_vec(),
        remarks,
        error: row.error.as_deref(),
    }
}

fn window_line(window: &Window) -> Line<'_> {
    let mut remarks = Vec::from_iter(window.page_cache.as_ref().map(ToString::to_string));
    remarks.extend(window.notes.iter().cloned());
    // Stalls are the whole system's, so they are context for the row and not columns of it.
    let is_notable = |stall: &&Reading| {
        let wall = window.wall.as_ref().and_then(|wall| number(wall.value()));
        number(stall.value()).zip(wall).is_some_and(|(stall, wall)| stall > 0.05 * wall)
    };
    let stalls: Vec<String> =
        window.pressure.iter().filter(is_notable).map(|stall| format!("{} {stall}", stall.name())).collect();
    if !stalls.is_empty() {
        remarks.push(format!("system-wide stalls: {}", stalls.join(", ")));
    }
    Line {
        name: &window.name,
        case: &window.case,
        time: window.wall.clone(),
        cells: Vec::from_iter(window.wall.as_ref().map(|_| window.repetitions.to_string())),
        readings: [window.decomposition.as_slice(), &window.totals].concat(),
        remarks,
        error: window.error.as_deref(),
    }
}

/// Rates in a fitting multiple; anything else as the library shows it.
fn shown(reading: &Reading) -> String {
    let (Unit::Named(unit), Some(rate)) = (reading.unit(), number(reading.value())) else {
        return reading.to_string();
    };
    match unit.strip_suffix("/s") {
        Some("bytes") => format!("{}/s", Unit::Bytes.show_value(reading.value())),
        Some(_) => {
            let multiples = [(1e9, "G "), (1e6, "M "), (1e3, "k ")];
            let (scale, prefix) =
                multiples.into_iter().find(|(scale, _)| rate >= *scale).unwrap_or((1.0, ""));
            let scaled = reading.value().clone().map(|_| Amount::Real(rate / scale));
            Unit::Named(format!("{prefix}{unit}")).show_value(&scaled)
        }
        None => reading.to_string(),
    }
}
