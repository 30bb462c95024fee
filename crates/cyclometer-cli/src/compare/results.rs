//! What the rounds came to: a comparison, or for a lone command a table of its own.

use std::io::Write;

use cyclometer::pin::Placement;
use cyclometer::{Cause, Host, Reading, Reason, Scope, Unit, Value};
use cyclometer_compare::{Change, Comparison, Criteria, Entry, Figure, Fraction, Layout, Status, TIME};
use cyclometer_output::{
    Align, Json, Notes, Table, document, markdown_text, pin_json, printable, reason_fields, value_json,
};

use super::meters::{Meters, PEAK_MEMORY, Pass, WALL_TIME};
use super::objections::{doubt_bounded_peak, doubt_left_out_waits};
use super::outputs::{Outputs, Report};
use super::rounds::Rounds;
use super::runner::History;
use super::subject::Subject;
use crate::exit::Exit;
use crate::explain::Explanations;

/// From this share of the wall time on, waits for a CPU make `TIME` an estimate, shown beside the plain one.
const NOTABLE_WAITS: f64 = 0.01;

pub(super) struct Results<'a> {
    pub(super) subjects: &'a [Subject],
    pub(super) meters: &'a Meters,
    pub(super) criteria: &'a Criteria,
    pub(super) placement: Option<&'a Placement>,
    pub(super) rounds: &'a Rounds<'a>,
    pub(super) was_interrupted: bool,
}

impl Results<'_> {
    pub(super) fn comparison(&self) -> Comparison {
        Comparison {
            sides: [self.subjects[0].name.clone(), String::new()],
            criteria: self.criteria.clone(),
            layout: Layout::Blocks,
            header: self.header(),
            entries: (1..self.subjects.len()).map(|command| self.entry(command)).collect(),
        }
    }

    pub(super) fn publish(
        &self,
        outputs: &Outputs,
        explanations: Option<Explanations>,
    ) -> anyhow::Result<Exit> {
        self.show_failures();
        let comparison = self.comparison();
        let commands =
            Json::List((0..self.subjects.len()).map(|command| self.command_json(command)).collect());
        let extend = |json: Json| {
            json.with("pin", pin_json(self.placement))
                .with("interrupted", self.was_interrupted)
                .with("commands", commands)
        };
        let was_cleaned_up = self.rounds.runner.late_failures.is_empty();
        if self.subjects.len() > 1 {
            let exit = outputs.publish(&comparison, || explanations, extend)?;
            return Ok(if was_cleaned_up { exit } else { Exit::CHECK_FAILED });
        }
        let (text, markdown) = self.lone_sheets(&comparison.header);
        let json = extend(comparison.json(document(&Host::current())));
        outputs.write(Report { title: self.subjects[0].name.clone(), text, markdown, json }, |_| None)?;
        Ok(if was_cleaned_up && self.history(0).failure.is_none() {
            Exit::SUCCESS
        } else {
            Exit::CHECK_FAILED
        })
    }

    fn history(&self, command: usize) -> &History {
        &self.rounds.runner.histories[command]
    }

    fn show_failures(&self) {
        let mut failures: Vec<_> = self.rounds.runner.histories.iter().flat_map(|one| &one.failure).collect();
        failures.extend(&self.rounds.runner.late_failures);
        failures.dedup_by(|a, b| a.reason == b.reason);
        for failure in failures {
            let lead = if failure.stderr.is_empty() { "" } else { "; its standard error ended with:" };
            let mut text = format!("cyclometer: {}{lead}\n", printable(failure.reason.text()));
            text.extend(
                failure.stderr.iter().map(|line| format!("  {}\n", printable(&line.replace('\t', "  ")))),
            );
            let _ = std::io::stderr().write_all(text.as_bytes());
        }
    }

    fn header(&self) -> Vec<String> {
        let mut lines = Vec::new();
        if self.was_interrupted {
            lines.push("interrupted: this is what was measured until then".to_owned());
        }
        lines.extend(self.rounds.runner.late_failures.iter().map(|failure| failure.reason.text().to_owned()));
        let runs = |pass: Pass| {
            let each = || (0..self.subjects.len()).map(|command| self.rounds.tally.runs(command, pass));
            match (each().min().unwrap_or(0), each().max().unwrap_or(0)) {
                (1, 1) => "1 run".to_owned(),
                (least, most) if least == most => format!("{most} runs"),
                (least, most) => format!("{least} to {most} runs"),
            }
        };
        let each = if self.subjects.len() > 1 { " each" } else { "" };
        let mut line = format!("medians of {}{each}", runs(Pass::Timed));
        line.extend(
            self.meters.passes().get(1).map(|pass| format!("; events counted in another {}", runs(*pass))),
        );
        lines.push(line);
        lines.extend(self.placement.map(Placement::to_string));
        match self.rounds.shared_rounds {
            0 => {}
            _ if self.rounds.shares_a_cpu => lines.push(
                "the commands are single-threaded, so each round after the first shared one CPU".to_owned(),
            ),
            rounds => lines.push(format!(
                "{rounds} of the rounds shared one CPU, until a command used other threads or processes"
            )),
        }
        if self.rounds.runner.sets_up_each_turn() {
            lines.push("the setups differ, so each run had its own setup and cleanup".to_owned());
        }
        for (reason, names) in &self.meters.lacking {
            lines.push(format!("no {}: {reason}", names.join(", ")));
        }
        if let Some((subject, letter)) = self.subjects.iter().find_map(|one| Some((one, one.unexpanded?))) {
            let text = &subject.command.text;
            lines.push(format!("the {letter} in `{text}` was passed on as it is; --shell would expand it"));
        }
        for (command, subject) in self.subjects.iter().enumerate() {
            if let History { ignored_failures: failures @ 1.., executions, .. } = self.history(command) {
                lines.push(format!(
                    "`{}` failed in {failures} of {executions} runs, which all count",
                    subject.name
                ));
            }
        }
        lines
    }

    fn typical(&self, command: usize, metric: usize) -> Reading {
        let name = &self.meters.metrics[metric].name;
        let never_ran = || {
            let value =
                Value::Unavailable(Reason::new(Cause::NotCounted, "no run got as far as measuring this"));
            Reading::new(name, value, Unit::Events, "none", Scope::of("command"))
        };
        match &self.meters.metrics[metric].pass {
            Ok(_) => self.rounds.tally.series[command][metric].typical(name).unwrap_or_else(never_ran),
            Err(unavailable) => unavailable.clone(),
        }
    }

    fn entry(&self, command: usize) -> Entry {
        let failure = self.history(command).failure.as_ref().or(self.history(0).failure.as_ref());
        let status = failure.map_or(Status::Compared, |failure| Status::Failed(failure.reason.clone()));
        let mut entry = Entry::new(&self.subjects[command].name, status);
        let pairing = &self.rounds.tally.pairings[command - 1];
        let were_delayed = failure.is_none() && pairing.share_left_out() >= NOTABLE_WAITS;
        for (metric, trial) in pairing.trials.iter().enumerate() {
            let mut readings = [0, command].map(|side| self.typical(side, metric));
            match readings[0].name() {
                WALL_TIME if !were_delayed && !self.criteria.deciding().contains(&WALL_TIME) => continue,
                TIME if were_delayed => {
                    let text =
                        "time leaves out the waits for a CPU that other programs held; wall-time has them";
                    let weaken = |value: Value| value.weaken(Reason::new(Cause::Busy, text));
                    readings = readings.map(|reading| reading.map(weaken));
                }
                _ => {}
            }
            let was_replaced = |side: usize| self.rounds.traced.contains(&(side, metric));
            entry.figures.push(match failure {
                Some(_) => Figure::unmeasured(readings),
                None if was_replaced(0) || was_replaced(command) => without_interval(readings),
                None => trial.figure(readings),
            });
        }
        let wall_time = entry.figure(WALL_TIME).cloned();
        for figure in &mut entry.figures {
            match (figure.name(), &wall_time) {
                (TIME, Some(wall_time)) => doubt_left_out_waits(figure, wall_time),
                (PEAK_MEMORY, _) => doubt_bounded_peak(figure, self.criteria),
                _ => {}
            }
        }
        entry
    }

    /// On its own, a command's time is its plain wall time.
    fn own_metrics(&self) -> impl Iterator<Item = usize> {
        (0..self.meters.metrics.len()).filter(|metric| self.meters.metrics[*metric].name != WALL_TIME)
    }

    fn command_json(&self, command: usize) -> Json {
        let (subject, history) = (&self.subjects[command], self.history(command));
        let parameters = subject.setting.0.iter().map(|(name, value)| (name.clone(), value.as_str().into()));
        let reading = |metric: usize| {
            let samples = self.rounds.tally.series[command][metric].values.iter().copied();
            value_json(&self.typical(command, metric)).with("samples", Json::list(samples))
        };
        let failure = history.failure.as_ref().map(|failure| {
            reason_fields(Json::object(), Some(&failure.reason)).with("stderr", failure.stderr.join("\n"))
        });
        Json::object()
            .with("name", subject.name.as_str())
            .with("command", subject.command.text.as_str())
            .with("parameters", Json::Object(parameters.collect()))
            .with("runs", self.rounds.tally.runs(command, Pass::Timed))
            .with("ignored_failures", history.ignored_failures)
            .with("failure", failure)
            .with("readings", Json::List(self.own_metrics().map(reading).collect()))
    }

    /// As text and as Markdown.
    fn lone_sheets(&self, header: &[String]) -> (String, String) {
        let mut notes = Notes::default();
        let mut title = self.subjects[0].name.clone();
        title.extend(
            self.history(0)
                .failure
                .as_ref()
                .map(|failure| format!(": failed {}", notes.reason(&failure.reason))),
        );
        let numbers = ["median", "deviation", "min", "max"].map(|name| (name, Align::Decimal));
        let mut table =
            Table::new([[("metric", Align::Left)].as_slice(), &numbers, &[("", Align::Left)]].concat());
        for metric in self.own_metrics() {
            let reading = self.typical(0, metric);
            let spread =
                self.rounds.tally.series[0][metric].spread().filter(|_| reading.value().amount().is_some());
            let shown = |amount| reading.unit().show_value(&reading.value().clone().map(|_| amount));
            let mut cells = vec![reading.name().to_owned(), reading.to_string()];
            cells.extend(spread.map(|spread| spread.map(shown)).unwrap_or_default());
            cells.extend(reading.value().reason().map(|reason| notes.reason(reason)));
            table.row(cells);
        }
        let lines: String = header.iter().map(|line| format!("{}\n", printable(line))).collect();
        let notes = notes.to_string();
        let text = format!("{}\n{lines}\n{table}\n{notes}", printable(&title));
        let items = notes.lines().chain(header.iter().map(String::as_str));
        let items: String = items.map(|line| format!("- {}\n", markdown_text(line.trim()))).collect();
        let markdown = format!("### cyclometer: {}\n\n{}\n{items}", markdown_text(&title), table.markdown());
        (format!("{}\n", text.trim_end()), markdown)
    }
}

/// For a peak from one traced run. Its source differs from the usual one, yet counts the same pages.
fn without_interval(readings: [Reading; 2]) -> Figure {
    let amounts = readings[0].value().amount().zip(readings[1].value().amount());
    let Some((baseline, candidate)) = amounts else { return Figure::unmeasured(readings) };
    let change = Change { best: Fraction::between(baseline.as_f64(), candidate.as_f64()), bounds: None };
    Figure { change: Some(change), objection: None, ..Figure::unmeasured(readings) }
}
