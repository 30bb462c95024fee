//! Everything measured so far: each command's own values, and its pairs with the baseline.

use cyclometer_compare::{Criteria, TIME, Trial};

use super::meters::{Meters, Pass};
use super::samples::{Sample, Series};

/// One command against the baseline.
pub(super) struct Pairing {
    /// For each metric.
    pub(super) trials: Vec<Trial>,
    /// Both sides' wall time, and how much of it `TIME` leaves out, in nanoseconds.
    wall: f64,
    left_out: f64,
}

pub(super) struct Tally<'a> {
    meters: &'a Meters,
    /// For each command, and within that for each metric.
    pub(super) series: Vec<Vec<Series>>,
    /// For each command after the first.
    pub(super) pairings: Vec<Pairing>,
}

impl<'a> Tally<'a> {
    pub(super) fn new(commands: usize, meters: &'a Meters, criteria: &Criteria) -> Self {
        let trials =
            || meters.metrics.iter().map(|metric| Trial::new(criteria.rule(&metric.name, commands - 1)));
        Self {
            meters,
            series: vec![vec![Series::default(); meters.metrics.len()]; commands],
            pairings: (1..commands)
                .map(|_| Pairing { trials: trials().collect(), wall: 0.0, left_out: 0.0 })
                .collect(),
        }
    }

    /// `round` has a sample for each command that ran in it.
    pub(super) fn add(&mut self, round: &[Option<Sample>]) {
        for (series, sample) in self.series.iter_mut().zip(round) {
            for (series, reading) in series.iter_mut().zip(sample.iter().flat_map(|sample| &sample.readings))
            {
                reading.iter().for_each(|reading| series.add(reading));
            }
        }
        for (pairing, candidate) in self.pairings.iter_mut().zip(&round[1..]) {
            if let (Some(baseline), Some(candidate)) = (&round[0], candidate) {
                pairing.add(baseline, candidate, self.meters.position(TIME));
            }
        }
    }

    /// How many runs of one kind gave values.
    pub(super) fn runs(&self, command: usize, pass: Pass) -> usize {
        let of_pass = self.series[command]
            .iter()
            .zip(&self.meters.metrics)
            .filter(|(_, metric)| metric.pass == Ok(pass));
        of_pass.map(|(series, _)| series.values.len()).max().unwrap_or(0)
    }
}

impl Pairing {
    fn add(&mut self, baseline: &Sample, candidate: &Sample, time: Option<usize>) {
        for (metric, trial) in self.trials.iter_mut().enumerate() {
            let (Some(mut first), Some(mut second)) = (baseline.value(metric), candidate.value(metric))
            else {
                continue;
            };
            if Some(metric) == time {
                self.wall += first + second;
                // From both sides or from neither, or a busy machine would favour the one.
                if let Some(waits) = baseline.waited.zip(candidate.waited) {
                    let waits = [waits.0, waits.1].map(|wait| wait.as_nanos() as f64);
                    if waits[0] < first && waits[1] < second {
                        (first, second) = (first - waits[0], second - waits[1]);
                        self.left_out += waits[0] + waits[1];
                    }
                }
            }
            trial.push(first, second);
        }
    }

    /// The share of the wall time that `TIME` leaves out.
    pub(super) fn share_left_out(&self) -> f64 {
        if self.wall > 0.0 { self.left_out / self.wall } else { 0.0 }
    }
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use cyclometer::{Amount, Reading, Scope, Unit, Value};

    use super::*;

    fn reading(nanoseconds: u64) -> Reading {
        Reading::new(
            TIME,
            Value::Exact(Amount::Count(nanoseconds)),
            Unit::Nanoseconds,
            "synthetic",
            Scope::of("test"),
        )
    }

    fn change(sides: [(u64, Option<u64>); 2]) -> f64 {
        let [baseline, candidate] = sides.map(|(wall, waited)| Sample {
            readings: vec![Some(reading(wall))],
            waited: waited.map(Duration::from_nanos),
            had_help: false,
        });
        let trials = vec![Trial::new(Criteria::default().rule(TIME, 1))];
        let mut pairing = Pairing { trials, wall: 0.0, left_out: 0.0 };
        pairing.add(&baseline, &candidate, Some(0));
        pairing.trials[0].figure([reading(0), reading(0)]).change.unwrap().best.0
    }

    #[test]
    fn waits_for_a_cpu_are_left_out_of_both_sides_or_neither() {
        assert_eq!(change([(100, Some(0)), (200, Some(100))]), 0.0);
        assert_eq!(change([(200, Some(100)), (200, None)]), 0.0);
    }
}
