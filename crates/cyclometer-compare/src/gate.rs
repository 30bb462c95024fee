//! `--fail-above`. A limit is passed or exceeded only by a whole interval.

use crate::{Comparison, Entry, Fraction, Status};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Outcome {
    Passed,
    Undecided,
    Failed,
}

/// The worst outcome, and a sentence on each thing that kept the gate from passing.
pub(crate) struct Gate {
    pub(crate) outcome: Outcome,
    pub(crate) findings: Vec<String>,
}

impl Gate {
    pub(crate) fn name(&self) -> &'static str {
        ["passed", "undecided", "failed"][self.outcome as usize]
    }

    pub(crate) fn exit_code(&self) -> u8 {
        [0, 3, 1][self.outcome as usize]
    }

    fn find(&mut self, outcome: Outcome, finding: String) {
        self.outcome = self.outcome.max(outcome);
        self.findings.push(finding);
    }

    fn check(&mut self, entry: &Entry, metric: &str, limit: Fraction) {
        let (name, figure) = (&entry.name, entry.figure(metric));
        let Some(change) = figure.and_then(|figure| figure.change) else {
            let why = figure.and_then(|figure| figure.objection.as_ref());
            let why = why.map_or("it was not measured", |reason| reason.text());
            return self.find(Outcome::Undecided, format!("{name}: {metric} cannot be judged: {why}"));
        };
        let rise = change.best.signed();
        let is_sound = figure.is_some_and(|figure| figure.objection.is_none());
        match change.exceeds(limit) {
            Some(false) => {}
            Some(true) if is_sound => {
                self.find(Outcome::Failed, format!("{name}: {metric} {rise}, above the limit of {limit}"));
            }
            _ => self.find(
                Outcome::Undecided,
                format!("{name}: {metric} {rise}, which may or may not be above the limit of {limit}"),
            ),
        }
    }
}

impl Comparison {
    /// Absent if no limit was given.
    pub(crate) fn gate(&self) -> Option<Gate> {
        self.criteria.limits.first()?;
        let mut gate = Gate { outcome: Outcome::Passed, findings: Vec::new() };
        for entry in &self.entries {
            match entry.status {
                Status::Failed(_) => gate.find(Outcome::Failed, format!("{}: it failed", entry.name)),
                Status::Redefined(_) => {
                    gate.find(Outcome::Passed, format!("{}: redefined, and so not judged", entry.name));
                }
                Status::Compared => {
                    for metric in self.criteria.deciding() {
                        if let Some(limit) = self.criteria.limit(metric) {
                            gate.check(entry, metric, limit);
                        }
                    }
                }
                Status::Added | Status::Removed | Status::Skipped(_) => {}
            }
        }
        if !self.entries.iter().any(|entry| entry.status == Status::Compared) {
            gate.find(Outcome::Undecided, "nothing was compared".to_owned());
        }
        Some(gate)
    }
}
