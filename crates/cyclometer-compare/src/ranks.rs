//! The Hodges-Lehmann estimate and Wilcoxon's signed-rank interval.
//!
//! They need only that the differences be independent and symmetric about their centre, which a random
//! order gives. Outliers barely move them, and on well-behaved noise they lose 5% to the mean.

/// Beyond this the normal approximation takes over. It errs towards a wider interval.
const MOST_EXACT_PAIRS: usize = 64;

/// Sorts `values`, which must not be empty.
pub fn median(values: &mut [f64]) -> f64 {
    values.sort_unstable_by(f64::total_cmp);
    values[(values.len() - 1) / 2].midpoint(values[values.len() / 2])
}

/// The averages of every two differences, each with itself included, without storing them.
pub(crate) struct Averages(Vec<f64>);

impl Averages {
    /// `differences` must be finite, and not empty.
    pub(crate) fn of(differences: &[f64]) -> Self {
        let mut sorted = differences.to_vec();
        median(&mut sorted);
        Self(sorted)
    }

    pub(crate) fn centre(&self) -> f64 {
        let count = count(self.0.len());
        self.ranked((count - 1) / 2).midpoint(self.ranked(count / 2))
    }

    /// The interval that misses the centre with a chance of at most `risk`, if there are enough pairs.
    pub(crate) fn interval(&self, risk: f64) -> Option<(f64, f64)> {
        let outside = outside(self.0.len(), risk)?;
        Some((self.ranked(outside), self.ranked(count(self.0.len()) - 1 - outside)))
    }

    /// The average with `rank` others below it, by bisection.
    fn ranked(&self, rank: usize) -> f64 {
        let (mut low, mut high) = (self.0[0], self.0[self.0.len() - 1]);
        if self.up_to(low).0 > rank {
            return low;
        }
        for _ in 0..64 {
            let middle = low.midpoint(high);
            match self.up_to(middle) {
                (count, largest) if count > rank => high = largest,
                _ => low = middle,
            }
        }
        high
    }

    /// How many averages are at most `bound`, and the largest of them.
    fn up_to(&self, bound: f64) -> (usize, f64) {
        let (mut count, mut largest, mut end) = (0, f64::MIN, self.0.len());
        for (start, first) in self.0.iter().enumerate() {
            while end > start && first.midpoint(self.0[end - 1]) > bound {
                end -= 1;
            }
            if end <= start {
                break;
            }
            count += end - start;
            largest = largest.max(first.midpoint(self.0[end - 1]));
        }
        (count, largest)
    }
}

/// The fewest pairs that give an interval at this risk.
pub(crate) fn fewest_pairs(risk: f64) -> usize {
    (2.0 / risk).log2().ceil() as usize
}

fn count(pairs: usize) -> usize {
    pairs * (pairs + 1) / 2
}

/// The largest sum of positive ranks that chance reaches no more often than half of `risk`.
fn outside(pairs: usize, risk: f64) -> Option<usize> {
    if pairs > MOST_EXACT_PAIRS {
        let deviation = (count(pairs) as f64 * (2 * pairs + 1) as f64 / 12.0).sqrt();
        let sum = count(pairs) as f64 / 2.0 - 0.5 - normal_bound(risk / 2.0) * deviation;
        return (sum >= 0.0).then_some(sum as usize);
    }
    let mut chances = vec![0.0; count(pairs) / 2 + 1];
    chances[0] = 0.5_f64.powi(pairs as i32);
    for rank in 1..=pairs {
        for sum in (rank..chances.len()).rev() {
            chances[sum] += chances[sum - rank];
        }
    }
    let mut tail = 0.0;
    let first_beyond = chances.iter().position(|chance| {
        tail += chance;
        tail > risk / 2.0
    });
    first_beyond?.checked_sub(1)
}

/// What a standard normal exceeds with this chance, to 0.0005 (Abramowitz and Stegun, 26.2.23).
fn normal_bound(chance: f64) -> f64 {
    let t = (-2.0 * chance.ln()).sqrt();
    t - (2.515_517 + t * (0.802_853 + t * 0.010_328))
        / (1.0 + t * (1.432_788 + t * (0.189_269 + t * 0.001_308)))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Dice;

    #[test]
    fn critical_sums_are_those_of_the_published_tables() {
        let two_sided = |risk| [6, 8, 10, 20, 30, 50].map(|pairs| outside(pairs, risk));
        assert_eq!(two_sided(0.05), [Some(0), Some(3), Some(8), Some(52), Some(137), Some(434)]);
        assert_eq!(two_sided(0.01), [None, Some(0), Some(3), Some(37), Some(109), Some(373)]);
        assert_eq!((outside(100, 0.05), fewest_pairs(0.01)), (Some(1954), 8));
    }

    #[test]
    fn bisection_finds_each_average_exactly() {
        let mut dice = Dice::seeded(2);
        for (pairs, spread) in [(1, 9), (2, 9), (9, 3), (30, 1000)] {
            let values: Vec<f64> = (0..pairs).map(|_| dice.below(spread) as f64 / 7.0 - 1.0).collect();
            let with_later = |index: usize| values[index..].iter().map(move |other| (index, *other));
            let mut all: Vec<f64> =
                (0..pairs).flat_map(with_later).map(|(index, other)| values[index].midpoint(other)).collect();
            let averages = Averages::of(&values);
            assert_eq!(averages.centre(), median(&mut all));
            assert_eq!((0..all.len()).map(|rank| averages.ranked(rank)).collect::<Vec<_>>(), all);
        }
    }
}
