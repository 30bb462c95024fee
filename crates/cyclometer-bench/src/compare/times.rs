//! From the turns of each pair to one figure for time.
//!
//! Noise only adds time, so the faster turns of each side tell most about its code. They miss a cost that
//! falls in few turns, such as a rare flush. The totals do see that, though far less sharply, so they
//! take over when they clearly tell another story.

use cyclometer::Reading;
use cyclometer_compare::{Figure, Fraction, Rule, Trial, median};

/// Of the risk, for the totals.
const SHARE_OF_TOTALS: f64 = 0.1;

pub(super) struct Timings {
    pub(super) typical: Trial,
    totals: Trial,
}

impl Timings {
    pub(super) fn new(rule: Rule) -> Self {
        Self {
            typical: Trial::new(rule.share(1.0 - SHARE_OF_TOTALS)),
            totals: Trial::new(rule.share(SHARE_OF_TOTALS)),
        }
    }

    /// Takes the time of an iteration in each turn of each side. Both have as many, and all are above 0.
    pub(super) fn push(&mut self, [mut baseline, mut candidate]: [Vec<f64>; 2]) {
        let mean = |turns: &[f64]| turns.iter().sum::<f64>() / turns.len() as f64;
        self.totals.push(mean(&baseline), mean(&candidate));
        let middle = median(&mut baseline);
        median(&mut candidate);
        let faster_half = baseline.iter().zip(&candidate).take(baseline.len().div_ceil(2));
        let mut logs: Vec<f64> =
            faster_half.map(|(baseline, candidate)| (candidate / baseline).ln()).collect();
        self.typical.push(middle, middle * median(&mut logs).exp());
    }

    /// The figure, and whether it is that of the totals.
    pub(super) fn figure(&self, readings: [Reading; 2], margin: Fraction) -> (Figure, bool) {
        let (typical, totals) = (self.typical.figure(readings.clone()), self.totals.figure(readings));
        let disagree = || {
            let (usual, (low, high)) = (1.0 + typical.change?.best.0, totals.change?.bounds?);
            Some(1.0 + low.0 > usual * (1.0 + margin.0) || (1.0 + high.0) * (1.0 + margin.0) < usual)
        };
        if disagree() == Some(true) { (totals, true) } else { (typical, false) }
    }
}

#[cfg(test)]
mod tests {
    use cyclometer::{Amount, Scope, Unit, Value};
    use cyclometer_compare::{Criteria, Dice};

    use super::*;

    /// The change in percent, when a third of all turns are preempted and the candidate's cost `cost`.
    fn outcome(cost: fn(usize) -> f64) -> (&'static str, f64, bool) {
        let (criteria, mut dice) = (Criteria::default(), Dice::seeded(3));
        let mut timings = Timings::new(criteria.rule("time", 1));
        for _ in 0..16 {
            let mut noisy = |cost: f64| cost + if dice.below(3) == 0 { dice.below(300) as f64 } else { 0.0 };
            let baseline = (0..40).map(|_| noisy(100.0)).collect();
            timings.push([baseline, (0..40).map(cost).map(noisy).collect()]);
        }
        let time =
            Reading::new("time", Value::Exact(Amount::Real(0.0)), Unit::Nanoseconds, "", Scope::of(""));
        let (figure, is_of_totals) = timings.figure([time.clone(), time], criteria.margin);
        (figure.verdict.name(), (figure.change.unwrap().best.0 * 100.0).round(), is_of_totals)
    }

    #[test]
    fn preemption_hides_no_small_change_and_the_faster_turns_no_rare_cost() {
        assert_eq!([outcome(|_| 100.0), outcome(|_| 102.0)], [("same", 0.0, false), ("slower", 2.0, false)]);
        let (verdict, _, is_of_totals) = outcome(|turn| if turn % 10 == 0 { 1100.0 } else { 90.0 });
        assert_eq!((verdict, is_of_totals), ("slower", true));
    }
}
