//! Summaries that outliers cannot move.

use cyclometer_compare::median;

/// The middle, spread and range of some values.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Summary {
    pub(crate) median: f64,
    /// The median absolute deviation, unscaled.
    pub(crate) deviation: f64,
    pub(crate) min: f64,
    pub(crate) max: f64,
}

impl Summary {
    /// `values` must not be empty.
    pub(crate) fn of(values: &[f64]) -> Self {
        let mut values = values.to_vec();
        let middle = median(&mut values);
        let (min, max) = (values[0], values[values.len() - 1]);
        values.iter_mut().for_each(|value| *value = (*value - middle).abs());
        Self { median: middle, deviation: median(&mut values), min, max }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_outlier_moves_only_the_range() {
        let summary = Summary::of(&[4.0, 1000.0, 1.0, 2.0, 3.0]);
        assert_eq!(summary, Summary { median: 3.0, deviation: 1.0, min: 1.0, max: 1000.0 });
        assert_eq!(Summary::of(&[1.0, 2.0]).median, 1.5);
        assert_eq!(Summary::of(&[7.0]).deviation, 0.0);
    }
}
