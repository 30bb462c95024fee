//! Everything that a comparison found, before it is rendered.

use std::time::Duration;

use cyclometer::{Cause, Reason};

use crate::{Criteria, Figure, Verdict};

/// What became of one benchmark or command.
#[derive(Clone, Debug, PartialEq)]
pub enum Status {
    /// Both sides ran.
    Compared,
    /// Only the candidate has it.
    Added,
    /// Only the baseline has it.
    Removed,
    /// An iteration means something else in the candidate, in this way.
    Redefined(String),
    /// It was not run, for this reason.
    Skipped(String),
    /// A side crashed, hung or failed. Figures may hold what was measured until then.
    Failed(Reason),
}

impl Status {
    pub(crate) fn name(&self) -> &'static str {
        match self {
            Self::Compared => "compared",
            Self::Added => "added",
            Self::Removed => "removed",
            Self::Redefined(_) => "redefined",
            Self::Skipped(_) => "skipped",
            Self::Failed(_) => "failed",
        }
    }
}

/// One benchmark or command against its baseline.
#[derive(Clone, Debug)]
pub struct Entry {
    /// The benchmark's, or the candidate command's.
    pub name: String,
    /// What it was compared with, where the comparison's own baseline does not say.
    pub against: Option<String>,
    /// Only an entry that was compared has a verdict.
    pub status: Status,
    /// One for each metric, in the order in which to show them.
    pub figures: Vec<Figure>,
    /// Whatever else the reader should know.
    pub remarks: Vec<String>,
    /// How long its timing took, with the starting of processes. Zero if that is not known.
    pub spent: Duration,
    /// Its time is known to be that of one thread, over the span in which instructions are counted.
    pub is_serial: bool,
}

impl Entry {
    /// An entry with no figures yet.
    pub fn new(name: impl Into<String>, status: Status) -> Self {
        Self {
            name: name.into(),
            against: None,
            status,
            figures: Vec::new(),
            remarks: Vec::new(),
            spent: Duration::ZERO,
            is_serial: false,
        }
    }

    /// The figure for a metric.
    pub fn figure(&self, metric: &str) -> Option<&Figure> {
        self.figures.iter().find(|figure| figure.name() == metric)
    }

    /// Why it was not compared, where its status does not say it all.
    pub(crate) fn obstacle(&self) -> Option<Reason> {
        match &self.status {
            Status::Failed(reason) => Some(reason.clone()),
            Status::Redefined(text) | Status::Skipped(text) => {
                Some(Reason::new(Cause::NotCounted, text.as_str()))
            }
            Status::Compared | Status::Added | Status::Removed => None,
        }
    }

    /// By this metric.
    pub fn verdict(&self, metric: &str) -> Verdict {
        let figure = self.figure(metric).filter(|_| self.status == Status::Compared);
        figure.map_or(Verdict::Inconclusive, |figure| figure.verdict)
    }
}

/// How a table shows an entry's metrics.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Layout {
    /// One line an entry: the verdict's metric in full, and the others' changes beside it.
    Lines,
    /// A line for each metric.
    Blocks,
}

/// A finished comparison.
#[derive(Clone, Debug)]
pub struct Comparison {
    /// What the baseline and the candidate are called. Empty where each entry says.
    pub sides: [String; 2],
    /// What was asked.
    pub criteria: Criteria,
    /// Of the table.
    pub layout: Layout,
    /// Lines above the table, on what all figures depend on.
    pub header: Vec<String>,
    /// In the order in which to show them.
    pub entries: Vec<Entry>,
}

impl Comparison {
    /// 1 if the gate or an entry failed, or else 3 if the gate could not be decided, or else 0.
    pub fn exit_code(&self) -> u8 {
        let has_failure = self.entries.iter().any(|entry| matches!(entry.status, Status::Failed(_)));
        if has_failure { 1 } else { self.gate().map_or(0, |gate| gate.exit_code()) }
    }
}
