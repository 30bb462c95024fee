//! Matches the lines of a function without its source, by their distances and costs.

use rustc_hash::FxHashMap;

use super::levels::heaviest;

/// Only the costliest lines are matched, since the work grows with the square.
const MOST_LINES: usize = 300;
/// What it is worth to lie at the distance by which most lines moved.
const IN_STEP: f64 = 1.0;
/// A pair that scores less is left apart.
const LEAST_SCORE: f64 = 0.7;

/// A line's number, its cost, and the library function that it mostly calls.
#[derive(Clone, Copy, Debug)]
pub(super) struct Mark<'a> {
    pub line: u32,
    pub cost: f64,
    pub callee: Option<&'a str>,
}

impl Mark<'_> {
    /// Up to 1 for the same cost, 1 more for the same callee, and a little for merely being there.
    fn likeness(&self, other: &Self) -> f64 {
        let cost = self.cost.min(other.cost) / self.cost.max(other.cost).max(f64::MIN_POSITIVE);
        match (self.callee, other.callee) {
            (Some(one), Some(other)) if one == other => 1.2 + cost,
            (None, None) => 0.2 + cost,
            _ => 0.1 + cost / 2.0,
        }
    }

    fn distance(&self, other: &Self) -> i64 {
        i64::from(other.line) - i64::from(self.line)
    }
}

/// How two functions' lines correspond.
#[derive(Debug, Default)]
pub(super) struct Alignment {
    /// From old numbers to new.
    pub lines: FxHashMap<u32, u32>,
    /// By how many lines most of the function moved.
    pub shift: i64,
    /// Near 1 or more for the same code, and near 0 for unrelated code.
    pub fit: f64,
}

/// Keeps the lines' order.
pub(super) fn align<'a>(mut old: Vec<Mark<'a>>, mut new: Vec<Mark<'a>>) -> Alignment {
    for marks in [&mut old, &mut new] {
        marks.sort_by(|one, other| other.cost.total_cmp(&one.cost).then(one.line.cmp(&other.line)));
        marks.truncate(MOST_LINES);
        marks.sort_by_key(|mark| mark.line);
    }
    let pairs = || old.iter().flat_map(|from| new.iter().map(move |to| (from, to)));
    // Most code does not move at all.
    let vote = |(from, to): (&Mark<'_>, &Mark<'_>)| {
        (from.distance(to), from.likeness(to) + if from.line == to.line { IN_STEP / 2.0 } else { 0.0 })
    };
    let Some(shift) = heaviest(pairs().map(vote)) else { return Alignment::default() };
    let in_step = pairs().filter(|(from, to)| from.distance(to) == shift);
    let fit = in_step.map(|(from, to)| from.likeness(to)).sum::<f64>() / old.len().max(new.len()) as f64;

    let gain = |from: usize, to: usize| {
        let bonus = if old[from].distance(&new[to]) == shift { IN_STEP } else { 0.0 };
        old[from].likeness(&new[to]) + bonus - LEAST_SCORE
    };
    let mut best = vec![vec![0.0_f64; new.len() + 1]; old.len() + 1];
    for from in (0..old.len()).rev() {
        for to in (0..new.len()).rev() {
            best[from][to] =
                (best[from + 1][to + 1] + gain(from, to)).max(best[from + 1][to]).max(best[from][to + 1]);
        }
    }
    let mut lines = FxHashMap::default();
    let (mut from, mut to) = (0, 0);
    while from < old.len() && to < new.len() {
        if best[from][to] == best[from + 1][to] {
            from += 1;
        } else if best[from][to] == best[from][to + 1] {
            to += 1;
        } else {
            lines.insert(old[from].line, new[to].line);
            (from, to) = (from + 1, to + 1);
        }
    }
    Alignment { lines, shift, fit }
}
