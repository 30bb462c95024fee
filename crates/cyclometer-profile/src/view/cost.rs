//! What a set of samples comes to.

use std::iter::Sum;
use std::ops::AddAssign;

use crate::profile::Tally;

/// Some samples of one event. Costs order by weight.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Cost {
    /// In the event's unit.
    pub weight: u64,
    /// How many.
    pub samples: u64,
}

impl Cost {
    /// From 0 to 1. It goes by weight, since a kernel that aims at a frequency varies the period.
    pub fn share_of(self, whole: Self) -> f64 {
        match whole {
            Self { weight: 0, samples: 0 } => 0.0,
            Self { weight: 0, samples } => self.samples as f64 / samples as f64,
            Self { weight, .. } => self.weight as f64 / weight as f64,
        }
    }
}

impl From<&Tally> for Cost {
    fn from(tally: &Tally) -> Self {
        Self { weight: tally.weight, samples: tally.samples }
    }
}

impl AddAssign for Cost {
    fn add_assign(&mut self, other: Self) {
        self.weight = self.weight.saturating_add(other.weight);
        self.samples = self.samples.saturating_add(other.samples);
    }
}

impl Sum for Cost {
    fn sum<I: Iterator<Item = Self>>(costs: I) -> Self {
        let mut sum = Self::default();
        costs.for_each(|cost| sum += cost);
        sum
    }
}
