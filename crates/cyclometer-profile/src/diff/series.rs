//! A cost over the rounds, and how well its mean is known.

use std::ops::AddAssign;

/// Counts that differ by less are the same count, divided by different numbers of iterations.
const ROUNDING: f64 = 1e-9;
/// About how many standard errors a cause has to stand clear by.
const USUAL_BOUND: f64 = 3.3;

#[derive(Clone, Debug, Default)]
pub(super) struct Series {
    rounds: Vec<f64>,
    /// The variance that sampling gives to the sum of the rounds.
    chance: f64,
}

impl Series {
    pub(super) fn new(rounds: usize) -> Self {
        Self { rounds: vec![0.0; rounds], chance: 0.0 }
    }

    /// `chance` is the variance of `cost` over its square.
    pub(super) fn record(&mut self, round: usize, cost: f64, chance: f64) {
        self.rounds[round] += cost;
        self.chance += chance * cost * cost;
    }

    pub(super) fn rounds(&self) -> &[f64] {
        &self.rounds
    }

    pub(super) fn mean(&self) -> f64 {
        mean(&self.rounds)
    }

    /// Whether it was counted, and every round agrees.
    pub(super) fn is_exact(&self) -> bool {
        let mean = self.mean();
        self.chance == 0.0 && self.rounds.iter().all(|cost| (cost - mean).abs() <= ROUNDING * mean)
    }

    /// Of the mean: what sampling must cause, or what the rounds show if that is more.
    pub(super) fn variance(&self) -> f64 {
        let count = self.rounds.len();
        if self.is_exact() {
            return 0.0;
        }
        // The other side's rounds bear on the same question, which is worth two more degrees of freedom at least.
        let seen = if count > 1 { variance_of_mean(&self.rounds) * widening(count + 1) } else { 0.0 };
        seen.max(self.chance / (count * count) as f64)
    }
}

impl AddAssign<&Self> for Series {
    fn add_assign(&mut self, other: &Self) {
        self.rounds.resize(self.rounds.len().max(other.rounds.len()), 0.0);
        self.rounds.iter_mut().zip(&other.rounds).for_each(|(sum, cost)| *sum += cost);
        self.chance += other.chance;
    }
}

pub(super) fn mean(values: &[f64]) -> f64 {
    values.iter().fold(0.0, |sum, value| sum + value) / values.len().max(1) as f64
}

/// Needs two values.
pub(super) fn variance_of_mean(values: &[f64]) -> f64 {
    let (mean, count) = (mean(values), values.len() as f64);
    values.iter().map(|value| (value - mean).powi(2)).sum::<f64>() / (count - 1.0) / count
}

/// The factor on an estimated variance that lets it be used as a known one: the square of Student's bound over
/// the normal's. Needs two degrees of freedom.
pub(super) fn widening(freedom: usize) -> f64 {
    let (freedom, square) = (freedom as f64, USUAL_BOUND * USUAL_BOUND);
    freedom * (square * (freedom - 1.5) / (freedom - 1.0).powi(2)).exp_m1() / square
}

/// The number of standard errors that a normal value exceeds with this small probability.
pub(super) fn bound(probability: f64) -> f64 {
    let square = -2.0 * probability.ln();
    (square - (square * std::f64::consts::TAU).ln()).sqrt()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_bounds_agree_with_printed_tables() {
        for (probability, normal) in [(1e-3, 3.090), (1e-4, 3.719), (1e-6, 4.753)] {
            assert!((bound(probability) - normal).abs() < 0.05, "{probability}");
        }
        // Student's t at 0.0005, where the normal's bound is 3.29.
        for (freedom, student) in [(4, 8.610), (9, 4.781), (30, 3.646)] {
            let ours = USUAL_BOUND * widening(freedom).sqrt();
            assert!((ours / student - 1.0).abs() < 0.05, "{freedom}: {ours}");
        }
    }
}
