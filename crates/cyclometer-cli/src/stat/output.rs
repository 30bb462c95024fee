//! Sends each form of the result to its destination.

use std::io::{self, Write};
use std::time::Duration;

use cyclometer::{Metrics, Readings, Target};
use cyclometer_output::{Destination, Json, Stream, WriteError};

use super::openmetrics::Exposition;
use super::sheet::Sheet;
use super::table::IntervalLines;
use super::{Args, Outcome, csv, json, table};

const CSV_FILE_SEPARATOR: char = ',';

pub(super) struct Output<'a> {
    args: &'a Args,
    metrics: Option<&'a Metrics>,
    report: Lines,
    csv: Option<Lines>,
    interval_lines: IntervalLines,
    json_intervals: Vec<Json>,
    exposition: Exposition,
    /// A failure ends the counting, and so must be told even if the last write works.
    exposed: Result<(), WriteError>,
}

/// Text that is sent as it comes, in whole intervals.
struct Lines {
    /// `None` for standard error.
    stream: Option<Stream>,
    /// What goes before the first text.
    header: String,
}

impl Lines {
    fn new(destination: Option<&Destination>, header: String) -> Self {
        Self { stream: destination.cloned().map(Stream::live), header }
    }

    /// Gives false once nobody is reading, and after a failure, which `finish` reports.
    fn show(&mut self, text: &str) -> bool {
        let whole = std::mem::take(&mut self.header) + text;
        let Some(stream) = &mut self.stream else { return io::stderr().write_all(whole.as_bytes()).is_ok() };
        stream.send(&whole);
        stream.is_open()
    }

    fn finish(mut self, text: &str) -> anyhow::Result<()> {
        self.show(text);
        Ok(self.stream.map_or(Ok(()), Stream::finish)?)
    }
}

impl<'a> Output<'a> {
    pub(super) fn new(args: &'a Args, metrics: Option<&'a Metrics>) -> Self {
        Self {
            args,
            metrics,
            report: Lines::new(
                args.output.as_ref(),
                args.field_separator.map(csv::header).unwrap_or_default(),
            ),
            csv: args.csv.as_ref().map(|file| Lines::new(Some(file), csv::header(CSV_FILE_SEPARATOR))),
            interval_lines: IntervalLines::default(),
            json_intervals: Vec::new(),
            exposition: Exposition::default(),
            exposed: Ok(()),
        }
    }

    /// Gives false once nobody is reading.
    pub(super) fn interval(&mut self, time: Duration, readings: &Readings) -> bool {
        let sheet = Sheet::new(readings, self.metrics);
        if self.args.json.is_some() {
            self.json_intervals.push(json::interval(time, &sheet));
        }
        let report = match self.args.field_separator {
            Some(separator) => csv::rows(&sheet, &[], Some(time), separator),
            None => self.interval_lines.render(time, &sheet),
        };
        let csv_is_read = self
            .csv
            .as_mut()
            .is_none_or(|csv| csv.show(&csv::rows(&sheet, &[], Some(time), CSV_FILE_SEPARATOR)));
        if let (Some(file), Ok(())) = (&self.args.openmetrics, &self.exposed) {
            self.exposition.add(&sheet);
            self.exposed = file.write(&self.exposition.to_string());
        }
        self.report.show(&report) && csv_is_read && self.exposed.is_ok()
    }

    /// Tries every destination, so that one that fails does not lose the others.
    pub(super) fn finish(mut self, outcome: &Outcome) -> anyhow::Result<()> {
        let (args, runs) = (self.args, &outcome.runs);
        let sheet = Sheet {
            has_passes: outcome.passes > 1,
            metric_runs: self
                .metrics
                .iter()
                .flat_map(|own| runs.iter().map(|run| own.evaluate(run)))
                .collect(),
            ..Sheet::new(&Readings::mean(runs), self.metrics)
        };
        let report = self.report.finish(&match args.field_separator {
            Some(separator) => csv::rows(&sheet, runs, None, separator),
            None => table::render(&title(args), &remarks(outcome), &sheet, runs),
        });
        let csv =
            self.csv.map_or(Ok(()), |csv| csv.finish(&csv::rows(&sheet, runs, None, CSV_FILE_SEPARATOR)));
        let json = args
            .json
            .as_ref()
            .map_or(Ok(()), |file| file.write(&json::render(args, outcome, &sheet, self.json_intervals)));
        let exposed = args.openmetrics.as_ref().map_or(Ok(()), |file| {
            if self.exposition.is_empty() {
                self.exposition.add(&sheet);
            }
            file.write(&self.exposition.to_string())
        });
        report.and(csv).and(json.and(self.exposed).and(exposed).map_err(Into::into))
    }
}

fn title(args: &Args) -> String {
    let command = crate::command::shown(&args.command);
    let subject = match args.target() {
        Target::Process(process) => format!("process {process}"),
        Target::AllCpus => "all CPUs".to_owned(),
        Target::Cpus(cpus) => format!("CPU {cpus}"),
        Target::Cgroup(name) => format!("cgroup {}", name.display()),
        _ => return format!("Counts for `{command}`"),
    };
    if command.is_empty() {
        format!("Counts for {subject}")
    } else {
        format!("Counts for {subject} during `{command}`")
    }
}

fn remarks(outcome: &Outcome) -> Vec<String> {
    let (runs, passes) = (outcome.runs.len(), outcome.passes);
    let mut remarks = Vec::new();
    if let Some(placement) = &outcome.placement {
        let text = placement.to_string();
        remarks.push(format!("{}{}.", text[..1].to_uppercase(), &text[1..]));
    }
    if runs > 1 {
        remarks.push(format!("The mean of {runs} runs."));
    }
    if passes > 1 {
        remarks.push(format!(
            "The events do not fit the counters at once, so each run took {passes} passes of the command."
        ));
    }
    if outcome.was_interrupted {
        remarks.push("Interrupted: this is what was counted until then.".to_owned());
    }
    if outcome.was_stopped {
        remarks.push("cyclometer ended the command, as counting was over.".to_owned());
    }
    match outcome.failures.as_slice() {
        [] => {}
        [(_, exit)] if runs == 1 => remarks.push(format!("The command exited with status {}.", exit.0)),
        [(run, exit), later @ ..] => {
            let others = if later.is_empty() {
                String::new()
            } else {
                format!(", and {} later runs failed too", later.len())
            };
            remarks.push(format!(
                "Run {run} exited with status {}{others}; the mean includes every run.",
                exit.0
            ));
        }
    }
    remarks
}
