//! Readings arranged for output: what was asked for, the wall time, the ratios between them, and metrics.

use std::collections::BTreeSet;

use cyclometer::{Cause, Metrics, Reading, Readings, Reason, Slice, Unit, Value};

pub(super) struct Sheet {
    pub(super) readings: Vec<Reading>,
    pub(super) elapsed: Reading,
    pub(super) derived: Readings,
    /// The ratios of each CPU, thread or core type.
    pub(super) derived_parts: Vec<(Slice, Readings)>,
    /// Those that were asked for. With several runs they come from the means of their inputs.
    pub(super) metrics: Readings,
    /// The metrics of each run.
    pub(super) metric_runs: Vec<Readings>,
    pub(super) bottlenecks: Vec<String>,
    /// The wall time is that of the first pass only.
    pub(super) has_passes: bool,
}

impl Sheet {
    /// `all` ends with the wall time that every request is given.
    pub(super) fn new(all: &Readings, metrics: Option<&Metrics>) -> Self {
        let slices: BTreeSet<&Slice> = all.iter().flat_map(Reading::parts).map(|part| &part.slice).collect();
        let (elapsed, readings) = all.split_last().expect("every request ends with the wall time");
        let values = metrics.map(|metrics| metrics.evaluate(all)).unwrap_or_default();
        Self {
            readings: readings.to_vec(),
            elapsed: elapsed.clone(),
            has_passes: false,
            derived: all.derived().into_iter().filter(|ratio| values.named(ratio.name()).is_none()).collect(),
            bottlenecks: metrics.map(|metrics| metrics.bottlenecks(&values)).unwrap_or_default(),
            metrics: values,
            metric_runs: Vec::new(),
            derived_parts: slices
                .into_iter()
                .map(|slice| (slice.clone(), all.slice(slice).derived()))
                .collect(),
        }
    }

    /// The parts of one of the ratios.
    pub(super) fn parts_of<'a>(&'a self, ratio: &'a Reading) -> impl Iterator<Item = (&'a Slice, &'a Value)> {
        self.derived_parts
            .iter()
            .filter_map(|(slice, ratios)| Some((slice, ratios.named(ratio.name())?.value())))
    }

    /// How many of `unit` happened in each second of wall time, where that means something.
    pub(super) fn rate(&self, unit: &Unit, value: &Value) -> Option<Value> {
        let per_second =
            |per_nanosecond: cyclometer::Amount| cyclometer::Amount::Real(per_nanosecond.as_f64() * 1e9);
        let mut rate = value.per(self.elapsed.value()).map(per_second);
        if self.has_passes {
            rate = rate.weaken(Reason::new(Cause::Imprecise, "the wall time is another pass's"));
        }
        (*unit == Unit::Events && rate.amount().is_some()).then_some(rate)
    }
}

/// Moves what the library adds to a request, such as Intel's `slots`, before the closing wall time.
pub(super) fn with_wall_time_last(readings: Readings) -> Readings {
    let mut all = Vec::from_iter(readings);
    if let Some(index) = all.iter().rposition(|reading| reading.name() == "wall-time") {
        all[index..].rotate_left(1);
    }
    all.into_iter().collect()
}

/// One reading's standard deviation over several runs, unless a run lacks it.
pub(super) fn deviation(runs: &[Readings], index: usize) -> Option<f64> {
    let amounts: Vec<f64> =
        runs.iter().map(|run| Some(run[index].value().amount()?.as_f64())).collect::<Option<_>>()?;
    let mean = amounts.iter().sum::<f64>() / amounts.len() as f64;
    let squares: f64 = amounts.iter().map(|amount| (amount - mean).powi(2)).sum();
    (amounts.len() > 1).then(|| (squares / (amounts.len() - 1) as f64).sqrt())
}
