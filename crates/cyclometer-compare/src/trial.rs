//! The stopping rule.
//!
//! Looking at an interval again and again until it pleases would find a change in anything. So looks
//! come at pair counts that are fixed in advance, and each spends a share of the risk. Whatever is left,
//! at least half, goes to the look at the end of the budget. The shares sum to the whole, which is
//! therefore the most that the reported interval can miss by, wherever sampling stopped.

use cyclometer::{Amount, Reading, Value};

use crate::ranks::{Averages, fewest_pairs, median};
use crate::{Basis, Change, Figure, Fraction, Rule, Verdict};

/// Of the risk, for the first look. With the decay, all looks together get a half.
const FIRST_SHARE: f64 = 0.15;
const SHARE_DECAY: f64 = 0.7;
/// Fewer pairs than this may all fall in one passing mood of the machine.
const EARLIEST_LOOK: usize = 16;

/// Pairs of values of one metric, and what they come to.
#[derive(Clone, Debug)]
pub struct Trial {
    rule: Rule,
    values: [Vec<f64>; 2],
    logs: Vec<f64>,
    next_look: usize,
    next_share: f64,
    unspent_share: f64,
    /// What the last look found, if it was enough and no pair has come since.
    settled: Option<Change>,
}

impl Trial {
    /// A trial with no pairs yet.
    pub fn new(rule: Rule) -> Self {
        Self {
            rule,
            values: Default::default(),
            logs: Vec::new(),
            next_look: fewest_pairs(rule.risk * FIRST_SHARE).max(EARLIEST_LOOK),
            next_share: FIRST_SHARE,
            unspent_share: 1.0,
            settled: None,
        }
    }

    /// Adds the values from one fresh pair of processes, which ran in random order. Both are finite.
    pub fn push(&mut self, baseline: f64, candidate: f64) {
        self.values[0].push(baseline);
        self.values[1].push(candidate);
        self.logs.push(Fraction::between(baseline, candidate).log());
        self.settled = None;
        if self.pairs() == self.next_look {
            self.settled = Some(self.change(self.next_share)).filter(|change| self.is_enough(change));
            self.unspent_share -= self.next_share;
            self.next_share *= SHARE_DECAY;
            self.next_look += self.next_look / 2;
        }
    }

    /// How many pairs it has.
    pub fn pairs(&self) -> usize {
        self.logs.len()
    }

    /// Whether there are too few pairs for any interval, however they came out.
    pub fn is_too_short(&self) -> bool {
        self.pairs() < fewest_pairs(self.rule.risk * self.unspent_share)
    }

    /// Whether sampling may stop before its budget ends. Trials with one risk look at the same times.
    pub fn is_settled(&self) -> bool {
        self.settled.is_some()
    }

    /// The outcome. `readings` lend their names, sources, scopes and quality to the sides' medians.
    pub fn figure(&self, readings: [Reading; 2]) -> Figure {
        let Some(change) = self.outcome() else { return Figure::unmeasured(readings) };
        let [baseline, candidate] = readings;
        let typical = |reading: Reading, values: &[f64]| {
            let middle = median(&mut values.to_vec());
            reading.map(|value: Value| {
                value.map(|amount| match amount {
                    Amount::Count(_) if middle.fract() == 0.0 => Amount::Count(middle as u64),
                    _ => Amount::Real(middle),
                })
            })
        };
        let readings = [typical(baseline, &self.values[0]), typical(candidate, &self.values[1])];
        Figure::judged(readings, change, Basis::Pairs(self.values.clone()), self.rule.margin)
    }

    pub(crate) fn outcome(&self) -> Option<Change> {
        (self.pairs() > 0).then(|| self.settled.unwrap_or_else(|| self.change(self.unspent_share)))
    }

    fn change(&self, share: f64) -> Change {
        let averages = Averages::of(&self.logs);
        let bounds = averages.interval(self.rule.risk * share);
        Change {
            best: Fraction::from_log(averages.centre()),
            bounds: bounds.map(|(low, high)| (Fraction::from_log(low), Fraction::from_log(high))),
        }
    }

    /// A change ends sampling early only once it is wholly beyond the margin. Otherwise a bias smaller
    /// than the margin would be reported whenever a look happened to overrate it.
    fn is_enough(&self, change: &Change) -> bool {
        let Rule { margin, limit, .. } = self.rule;
        let is_clear = match (change.verdict(margin), change.bounds) {
            (Verdict::Slower, Some((low, _))) => low > margin,
            (Verdict::Faster, Some((_, high))) => high.0 < -margin.0,
            (verdict, _) => verdict == Verdict::Same,
        };
        is_clear && limit.is_none_or(|limit| change.exceeds(limit).is_some())
    }
}

#[cfg(test)]
mod tests;
