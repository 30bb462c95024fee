//! The lines above the tables: what the figures depend on, and what is missing from them.

use cyclometer::{Amount, Reading, Reason, Value};

use super::Report;
use crate::Case;
use crate::instructions::OVER_THE_FIRST;

pub(super) const COMPILER: &str = env!("BUILT_BY");
pub(super) const OPT_LEVEL: &str = env!("BUILT_AT_LEVEL");
pub(super) const RUSTFLAGS: &str = env!("BUILT_WITH_FLAGS");

/// Metrics that share a description, in the order in which they came.
#[derive(Default)]
pub(super) struct Shared(Vec<(String, Vec<String>)>);

impl Shared {
    fn add(&mut self, description: String, name: &str) {
        let index = self.0.iter().position(|(known, _)| *known == description).unwrap_or_else(|| {
            self.0.push((description, Vec::new()));
            self.0.len() - 1
        });
        if !self.0[index].1.iter().any(|known| known == name) {
            self.0[index].1.push(name.to_owned());
        }
    }

    fn lines(&self, prefix: &str) -> impl Iterator<Item = String> {
        self.0.iter().map(move |(description, names)| format!("{prefix}{}: {description}", names.join(", ")))
    }
}

/// The reason, if every row that has the metric lacks it for the same one.
pub(super) fn missing_everywhere<'a>(rows: &[&'a [Reading]], name: &str) -> Option<&'a Reason> {
    let mut values =
        rows.iter().flat_map(|row| row.iter()).filter(|each| each.name() == name).map(Reading::value);
    match values.next()? {
        first @ Value::Unavailable(reason) if values.all(|value| value == first) => Some(reason),
        _ => None,
    }
}

/// The scope without a row's own number of iterations, which would take a line for each row.
pub(crate) fn shared_scope(reading: &Reading) -> String {
    let scope = reading.scope().to_string();
    let Some((subject, rest)) = scope.split_once(OVER_THE_FIRST) else { return scope };
    format!(
        "{subject}{OVER_THE_FIRST}{}",
        rest.split_once(' ').map_or(rest, |(_, after_number)| after_number)
    )
}

fn describe(reading: &Reading) -> String {
    let mut description = format!("{}; {}", reading.source(), shared_scope(reading));
    description.extend(reading.note().map(|note| format!("; {note}")));
    description.extend((!reading.parts().is_empty()).then_some("; summed over core types"));
    description
}

impl Report<'_> {
    #[inline(never)]
    pub(super) fn header(&self) -> Vec<String> {
        let host = &self.host;
        let mut machine = format!("host: {}, {}", host.cpu.as_deref().unwrap_or(host.arch), host.os);
        machine.extend(host.cpu_count.map(|count| format!(", {count} CPUs")));
        machine.extend((host.is_virtual == Some(true)).then_some(", virtual"));
        let mut lines =
            vec![machine, format!("build: {COMPILER}, opt-level {OPT_LEVEL} {RUSTFLAGS}").trim_end().into()];
        lines.extend(self.results.placement.as_ref().map(ToString::to_string));
        lines.extend(self.results.provenance.iter().cloned());

        let benchmarks: Vec<&[Reading]> = self.rows.iter().map(|row| row.readings()).collect();
        let windows: Vec<&[Reading]> = self.windows.iter().map(|window| window.totals.as_slice()).collect();
        let splits: Vec<&[Reading]> =
            self.windows.iter().map(|window| window.decomposition.as_slice()).collect();
        let holders = self.holders();
        let (mut sources, mut missing) = (Shared::default(), Shared::default());
        for rows in [&benchmarks, &windows, &splits] {
            for reading in rows.iter().flat_map(|row| row.iter()) {
                if let Some(reason) = missing_everywhere(rows, reading.name()) {
                    let name = reading.name();
                    let is_in_benchmarks =
                        benchmarks.iter().flat_map(|row| row.iter()).any(|each| each.name() == name);
                    let is_workloads_alone =
                        is_in_benchmarks && missing_everywhere(&benchmarks, name) != Some(reason);
                    missing.add(
                        reason.to_string(),
                        &format!("{name}{}", if is_workloads_alone { " (workloads)" } else { "" }),
                    );
                } else if reading.value().amount().is_some()
                    && !["declared", "derived"].contains(&reading.source())
                {
                    let mut description = describe(reading);
                    let rows =
                        holders.iter().find(|(name, own, _)| *name == reading.name() && *own == description);
                    description.extend(rows.map(|(.., rows)| format!(" ({rows})")));
                    sources.add(description, reading.name());
                }
            }
        }
        lines.extend(sources.lines(""));
        lines.extend(self.apparatus());
        lines.extend(missing.lines("unavailable: "));
        lines.extend(self.warnings().iter().map(|warning| format!("warning: {warning}")));
        lines
    }

    /// For a metric that benchmarks got in different ways: its name, each description, and whose that is.
    #[inline(never)]
    fn holders(&self) -> Vec<(&str, String, String)> {
        let mut ways: Vec<(&str, String, &str, usize)> = Vec::new();
        for row in self.rows {
            for reading in row.readings().iter().filter(|reading| reading.value().amount().is_some()) {
                let description = describe(reading);
                match ways.iter_mut().find(|(name, own, ..)| *name == reading.name() && *own == description) {
                    Some((.., more)) => *more += 1,
                    None => ways.push((reading.name(), description, &row.case.name, 0)),
                }
            }
        }
        let mut holders = Vec::new();
        for (name, description, first, more) in &ways {
            if ways.iter().any(|(other, own, ..)| other == name && own != description) {
                let rows = if *more == 0 { (*first).to_owned() } else { format!("{first} and {more} more") };
                holders.push((*name, description.clone(), rows));
            }
        }
        holders
    }

    #[inline(never)]
    fn apparatus(&self) -> Vec<String> {
        let shown = |reading: &Reading, amount: Amount| match reading.name() {
            "time" | "wall" => reading.unit().show(amount),
            name => format!("{} {name}", reading.unit().show(amount)),
        };
        let own = |reading: &Reading| Some(shown(reading, reading.value().amount()?));
        let (mut spans, mut loops) = (Vec::new(), Vec::new());
        for overhead in &self.results.overheads {
            spans.extend(own(&overhead.span));
            loops.extend(
                overhead.each_iteration.map(|cost| shown(&overhead.span, crate::counting::amount(cost))),
            );
        }
        let floor: Vec<String> = self.results.window_floor.iter().filter_map(own).collect();
        let mut lines = Vec::new();
        for (what, costs) in &[
            ("subtracted from each span", spans),
            ("the loop of `iter`, left in each iteration", loops),
            ("an empty window, left in each", floor),
        ] {
            if !costs.is_empty() {
                lines.push(format!("{what}: {}", costs.join(", ")));
            }
        }
        lines
    }

    #[inline(never)]
    pub(super) fn warnings(&self) -> Vec<String> {
        let mut warnings = self.results.warnings.clone();
        warnings.extend(self.selection.warnings.iter().cloned());
        if OPT_LEVEL == "0" {
            warnings
                .push("this build is not optimised, so its figures say little; use cargo bench".to_owned());
        } else if cfg!(debug_assertions) {
            warnings.push("this build has debug assertions, which are measured too".to_owned());
        }
        let windows = self.windows.iter().map(|window| (&window.case, window.totals.as_slice()));
        let cases: Vec<(&Case, &[Reading])> =
            self.rows.iter().map(|row| (&row.case, row.readings())).chain(windows).collect();
        if cases.is_empty() {
            warnings.push("no case matches".to_owned());
        }
        let mut names = Vec::new();
        for (_, readings) in &cases {
            names.extend(readings.iter().map(Reading::name));
        }
        for (selector, objection) in self.selection.strays(&names) {
            warnings.push(format!(
                "no metric matches {selector:?}; --list-metrics lists them, and -e takes any event ({objection})"
            ));
        }
        for key in &self.options.group_by {
            if !cases.iter().any(|(case, _)| case.label_value(key).is_some()) {
                warnings.push(format!("no case has the label {key:?}; --list-labels lists them"));
            }
        }
        let is_known = |key: &&str| ["name", "time"].contains(key) || names.contains(key);
        if let Some(key) = self.options.sort.as_deref().filter(|key| !is_known(key)) {
            warnings.push(format!("cannot sort by {key:?}, which is no selected metric"));
        }
        warnings
    }
}
