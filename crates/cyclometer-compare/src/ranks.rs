//! Wilcoxon's signed-rank interval and the Hodges-Lehmann estimate, with ranks capped at the middle one.
//!
//! They need only that the differences be independent and symmetric about their centre, which a random
//! order gives. Some bodies are far slower in one process of ten, and without the cap those few pairs
//! would hold the highest ranks and outweigh the rest.

/// Beyond this the normal approximation takes over. It errs towards a wider interval.
const MOST_EXACT_PAIRS: usize = 64;

/// Sorts `values`, which must not be empty.
pub fn median(values: &mut [f64]) -> f64 {
    values.sort_unstable_by(f64::total_cmp);
    values[(values.len() - 1) / 2].midpoint(values[values.len() / 2])
}

/// The averages of every two differences that lie fewer than `cap` places apart, each with itself included,
/// without storing them. As many lie below a value as the capped ranks of the differences below it sum to.
pub(crate) struct Averages {
    sorted: Vec<f64>,
    ranks: Ranks,
}

/// 1 to `pairs`, but none above `cap`.
#[derive(Clone, Copy)]
struct Ranks {
    pairs: usize,
    cap: usize,
}

impl Ranks {
    fn each(self) -> impl Iterator<Item = usize> {
        (1..=self.pairs).map(move |rank| rank.min(self.cap))
    }

    fn sum(self) -> usize {
        self.each().sum()
    }
}

impl Averages {
    /// `differences` must be finite, and not empty.
    pub(crate) fn of(differences: &[f64]) -> Self {
        let mut sorted = differences.to_vec();
        median(&mut sorted);
        Self { ranks: Ranks { pairs: sorted.len(), cap: sorted.len().div_ceil(2) }, sorted }
    }

    pub(crate) fn centre(&self) -> f64 {
        let count = self.ranks.sum();
        self.ranked((count - 1) / 2).midpoint(self.ranked(count / 2))
    }

    /// The interval that misses the centre with a chance of at most `risk`, if there are enough pairs.
    pub(crate) fn interval(&self, risk: f64) -> Option<(f64, f64)> {
        let outside = outside(self.ranks, risk)?;
        Some((self.ranked(outside), self.ranked(self.ranks.sum() - 1 - outside)))
    }

    /// The average with `rank` others below it, by bisection.
    fn ranked(&self, rank: usize) -> f64 {
        let (mut low, mut high) = (self.sorted[0], self.sorted[self.sorted.len() - 1]);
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
        let (mut count, mut largest, mut end) = (0, f64::MIN, self.sorted.len());
        for (start, first) in self.sorted.iter().enumerate() {
            while end > start && first.midpoint(self.sorted[end - 1]) > bound {
                end -= 1;
            }
            if end <= start {
                break;
            }
            let partners = (end - start).min(self.ranks.cap);
            count += partners;
            largest = largest.max(first.midpoint(self.sorted[start + partners - 1]));
        }
        (count, largest)
    }
}

/// The fewest pairs that give an interval at this risk.
pub(crate) fn fewest_pairs(risk: f64) -> usize {
    (2.0 / risk).log2().ceil() as usize
}

/// The largest sum of positive ranks that chance reaches no more often than half of `risk`.
fn outside(ranks: Ranks, risk: f64) -> Option<usize> {
    if ranks.pairs > MOST_EXACT_PAIRS {
        let deviation = ranks.each().map(|rank| (rank as f64).powi(2)).sum::<f64>().sqrt() / 2.0;
        let sum = ranks.sum() as f64 / 2.0 - 0.5 - normal_bound(risk / 2.0) * deviation;
        return (sum >= 0.0).then_some(sum as usize);
    }
    let mut chances = vec![0.0; ranks.sum() / 2 + 1];
    chances[0] = 0.5_f64.powi(ranks.pairs as i32);
    for rank in ranks.each() {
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
        let wilcoxon = |pairs, risk| outside(Ranks { pairs, cap: pairs }, risk);
        let two_sided = |risk| [6, 8, 10, 20, 30, 50].map(|pairs| wilcoxon(pairs, risk));
        assert_eq!(two_sided(0.05), [Some(0), Some(3), Some(8), Some(52), Some(137), Some(434)]);
        assert_eq!(two_sided(0.01), [None, Some(0), Some(3), Some(37), Some(109), Some(373)]);
        assert_eq!((wilcoxon(100, 0.05), fewest_pairs(0.01)), (Some(1954), 8));
        let sign_test = [10, 20, 50, 100].map(|pairs| outside(Ranks { pairs, cap: 1 }, 0.05));
        assert_eq!(sign_test, [1, 5, 17, 39].map(Some));
    }

    #[test]
    fn a_few_wild_pairs_do_not_widen_the_interval() {
        let mut differences: Vec<f64> = (0..40).map(|step| 0.05 + f64::from(step) / 4000.0).collect();
        differences.extend([-0.25; 8]);
        let (low, high) = Averages::of(&differences).interval(0.001).unwrap();
        assert!(0.05 <= low && high <= 0.06, "{low} to {high}");
    }

    #[test]
    fn bisection_finds_each_average_exactly() {
        let mut dice = Dice::seeded(2);
        for (pairs, spread) in [(1_usize, 9), (2, 9), (9, 3), (30, 1000)] {
            let mut values: Vec<f64> = (0..pairs).map(|_| dice.below(spread) as f64 / 7.0 - 1.0).collect();
            values.sort_by(f64::total_cmp);
            let with_later = |index: usize| {
                values[index..].iter().take(pairs.div_ceil(2)).map(move |other| (index, *other))
            };
            let mut all: Vec<f64> =
                (0..pairs).flat_map(with_later).map(|(index, other)| values[index].midpoint(other)).collect();
            let averages = Averages::of(&values);
            assert_eq!(averages.centre(), median(&mut all));
            assert_eq!((0..all.len()).map(|rank| averages.ranked(rank)).collect::<Vec<_>>(), all);
        }
    }
}
