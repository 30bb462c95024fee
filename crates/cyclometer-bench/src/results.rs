//! Everything that a run found, before it is rendered.

use cyclometer::pin::Placement;
use cyclometer::{Reading, Scope, Unit};

use crate::Case;
use crate::timing::Timing;
use crate::workload::Window;

/// One benchmark.
#[derive(Debug)]
pub(crate) struct Row {
    pub(crate) case: Case,
    /// Absent if the case failed or was skipped.
    pub(crate) measurement: Option<Measurement>,
    pub(crate) error: Option<String>,
}

#[derive(Debug)]
pub(crate) struct Measurement {
    /// As it stood when the body first ran, which is when a worker reports its own.
    pub(crate) definition: String,
    pub(crate) timing: Timing,
    /// For one call of the body.
    pub(crate) readings: Vec<Reading>,
    pub(crate) count_iterations: u64,
    pub(crate) instruction_iterations: Option<u64>,
}

/// What one source's apparatus costs.
#[derive(Debug)]
pub(crate) struct Overhead {
    /// What an empty span reads, which is subtracted.
    pub(crate) span: Reading,
    /// What a turn of the empty loop reads, which stays in every figure.
    pub(crate) each_iteration: Option<f64>,
}

#[derive(Debug, Default)]
pub(crate) struct Results {
    pub(crate) rows: Vec<Row>,
    pub(crate) windows: Vec<Window>,
    pub(crate) overheads: Vec<Overhead>,
    /// What an empty workload window reads, which is not subtracted.
    pub(crate) window_floor: Vec<Reading>,
    pub(crate) placement: Option<Placement>,
    pub(crate) provenance: Vec<String>,
    pub(crate) warnings: Vec<String>,
}

impl Results {
    /// Keeps the first calibration of each metric and source.
    pub(crate) fn add_overhead(&mut self, span: Reading, each_iteration: Option<f64>) {
        let is_same =
            |known: &Overhead| known.span.name() == span.name() && known.span.source() == span.source();
        if !self.overheads.iter().any(is_same) {
            self.overheads.push(Overhead { span, each_iteration });
        }
    }

    pub(crate) fn warn(&mut self, text: String) {
        if !self.warnings.contains(&text) {
            self.warnings.push(text);
        }
    }
}

impl Row {
    pub(crate) fn readings(&self) -> &[Reading] {
        self.measurement.as_ref().map_or(&[], |measurement| &measurement.readings)
    }
}

impl Measurement {
    /// The median as a value like any other.
    pub(crate) fn time(&self) -> Reading {
        let source = if self.timing.is_self_timed { "benchmark" } else { "clock" };
        Reading::new("time", self.timing.median(), Unit::Nanoseconds, source, Scope::of("elapsed"))
    }

    pub(crate) fn reading_mut(&mut self, name: &str) -> Option<&mut Reading> {
        self.readings.iter_mut().find(|reading| reading.name() == name)
    }
}
