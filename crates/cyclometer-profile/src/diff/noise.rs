//! Tells a change in the code from a change in the machine.
//!
//! The machine's speed scales all lines alike, and an edit changes a few. So the drift is the factor that leaves
//! the fewest parts of the program changed, within what the rounds or a timing allow. Where the program has one
//! part only, those limits alone decide.

use rustc_hash::FxHashMap;

use super::groups::Groups;
use super::ledger::Ledger;
use super::matching::{Account, Identity, Matching};
use super::nearby::edit_near;
use super::series::{Series, mean, variance_of_mean, widening};
use super::{Interval, Measure};

/// With fewer, the spread between rounds says too little.
const FEWEST_ROUNDS: usize = 3;
/// Standard errors on each side of a 95% interval.
const MARGIN: f64 = 1.96;
/// The standard deviation of the log of a speed that nothing pins down. Twofold is then no surprise.
const FREE_DRIFT: f64 = 0.3;
/// Likewise, for events that are not a matter of time.
const FREE_EVENT_DRIFT: f64 = 0.05;
/// Two processes of one program differ by this share, in all and in each part, by where their memory lies.
const LEAST_UNEVENNESS: f64 = 0.02;
/// A busy machine slows some code more than other code, by this share of the drift.
const UNEVEN_DRIFT: f64 = 0.5;
/// How far the length of a wait varies.
const UNEVEN_WAITS: f64 = 0.1;
/// What it costs, in squared standard errors, to hold that a part has changed; and that an edited one has.
const SURPRISE: f64 = 12.0;
const EDITED_SURPRISE: f64 = 3.0;
/// Only the costliest parts are asked about the drift.
const MOST_WITNESSES: usize = 200;
/// With more of its time spent waiting, a program's timing says little of its time on a CPU.
const MOST_WAITING: f64 = 0.1;
/// A function with this share of both sides leaves little else to show the machine's speed.
const BULK: f64 = 0.75;
/// An edit explains a change by this factor better than the machine does.
const UNUSUAL_DRIFT: f64 = 1.5;
/// With a larger standard error in its log, the drift is not known.
const KNOWN_DRIFT: f64 = 0.1;

/// Some lines' cost on both sides.
#[derive(Clone, Debug, Default)]
pub(super) struct Sum {
    pub costs: [Series; 2],
    pub is_waiting: bool,
    /// For waits, the same lines' time on a CPU.
    running: f64,
}

impl Sum {
    pub(super) fn of<'a>(accounts: impl IntoIterator<Item = &'a Account<'a>>) -> Self {
        let mut sum = Self::default();
        for account in accounts {
            (0..2).for_each(|side| sum.costs[side] += &account.costs[side]);
            sum.is_waiting = account.is_waiting;
            sum.running += account.running;
        }
        sum
    }
}

/// A change in cost.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Estimate {
    pub value: f64,
    pub variance: f64,
}

impl Estimate {
    pub(super) fn stands_clear_by(self, errors: f64) -> bool {
        self.value.abs() > errors * self.variance.sqrt()
    }

    pub(super) fn interval(self) -> Interval {
        let margin = MARGIN * self.variance.sqrt();
        Interval { value: self.value, low: self.value - margin, high: self.value + margin }
    }
}

/// What the machine did to the figures.
#[derive(Clone, Copy, Debug)]
pub(super) struct Noise {
    /// The factor on all of the candidate's cost on a CPU.
    pub drift: f64,
    /// Of its log.
    drift_variance: f64,
    /// The same, before the lines were looked at.
    prior_variance: f64,
    /// The relative error of each part's cost that sampling does not explain.
    unevenness: f64,
    /// Whether the machine's speed is only taken to be unchanged.
    pub is_assumed: bool,
}

/// One part of the program.
struct Witness {
    /// The log of the candidate's cost over the baseline's.
    ratio: Estimate,
    surprise: f64,
    cost: f64,
}

impl Witness {
    fn distance(&self, drift: f64) -> f64 {
        (self.ratio.value - drift).powi(2) / self.ratio.variance
    }
}

impl Noise {
    /// For counts, and for one side alone.
    pub(super) const STEADY: Self = Self {
        drift: 1.0,
        drift_variance: 0.0,
        prior_variance: 0.0,
        unevenness: LEAST_UNEVENNESS,
        is_assumed: false,
    };

    /// For samples.
    pub(super) fn of(
        matching: &Matching<'_>,
        groups: &Groups,
        measure: &Measure,
        timed: Option<Interval>,
    ) -> Self {
        Self::fitted(prior(matching.ledgers, measure, timed), &witnesses(matching, groups.members.iter()))
    }

    /// For one recording a side in which an edited function is nearly all, and changed by more than machines
    /// usually do. Its edit is then the likelier reason, so it is no witness of the machine's speed. If too
    /// little else is, the speed is taken to be unchanged.
    pub(super) fn without_edited_bulk(
        matching: &Matching<'_>,
        groups: &Groups,
        measure: &Measure,
    ) -> Option<Self> {
        let totals = matching.ledgers.map(|ledger| &ledger.running);
        totals.iter().all(|total| total.rounds().len() == 1).then_some(())?;
        let accounts =
            |members: &[usize]| members.iter().map(|index| &matching.accounts[*index]).collect::<Vec<_>>();
        let (bulk, change) = groups.members.iter().find_map(|members| {
            let Sum { costs, is_waiting, .. } = Sum::of(accounts(members));
            let is_bulk = (0..2).all(|side| costs[side].mean() >= BULK * totals[side].mean());
            (is_bulk && !is_waiting).then(|| (members, (costs[1].mean() / costs[0].mean()).ln()))
        })?;
        let has_edit = |account: &Account<'_>| match (account.function, account.position) {
            (Identity::Present(function), Some(position)) => {
                edit_near(matching, function, position).is_some()
            }
            _ => account.is_edited,
        };
        accounts(bulk).into_iter().any(has_edit).then_some(())?;
        let others = witnesses(matching, groups.members.iter().filter(|members| *members != bulk));
        let noise = Self::fitted(prior(matching.ledgers, measure, None), &others);
        let is_beyond = |drift: f64| (change - drift.ln()).abs() >= UNUSUAL_DRIFT.ln();
        is_beyond(noise.drift).then_some(())?;
        if noise.drift_variance <= KNOWN_DRIFT.powi(2) {
            return Some(noise);
        }
        is_beyond(1.0).then_some(Self {
            prior_variance: noise.prior_variance,
            is_assumed: true,
            ..Self::STEADY
        })
    }

    fn fitted(prior: Estimate, witnesses: &[Witness]) -> Self {
        let settled = |mut drift: f64| {
            let mut weight = 0.0;
            for _ in 0..3 {
                let agreeing = witnesses.iter().filter(|witness| witness.distance(drift) < witness.surprise);
                let estimates = agreeing.map(|witness| witness.ratio).chain([prior]);
                let sum;
                (sum, weight) = estimates.fold((0.0, 0.0), |(sum, weight), Estimate { value, variance }| {
                    (sum + value / variance, weight + variance.recip())
                });
                drift = sum / weight;
            }
            let misfit: f64 =
                witnesses.iter().map(|witness| witness.distance(drift).min(witness.surprise)).sum();
            (misfit + (drift - prior.value).powi(2) / prior.variance, drift, weight.recip())
        };
        let starts = witnesses.iter().map(|witness| settled(witness.ratio.value));
        let (_, drift, drift_variance) =
            starts.fold(settled(prior.value), |best, next| if next.0 < best.0 { next } else { best });
        let unevenness = LEAST_UNEVENNESS.hypot(UNEVEN_DRIFT * drift);
        Self {
            drift: drift.exp(),
            drift_variance,
            prior_variance: prior.variance,
            unevenness,
            is_assumed: false,
        }
    }

    /// The candidate's cost, had the machine kept its speed.
    pub(super) fn levelled(&self, cost: f64, is_waiting: bool) -> f64 {
        if is_waiting { cost } else { cost / self.drift }
    }

    pub(super) fn change(&self, sum: &Sum) -> Estimate {
        let [before, after] = &sum.costs;
        let scale = self.levelled(1.0, sum.is_waiting);
        let (old, new) = (before.mean(), after.mean() * scale);
        let sampling = |cost: &Series| match cost.rounds().len() {
            // A recording holds every wait, so one long wait is no fluke.
            1 if sum.is_waiting => cost.variance().min((UNEVEN_WAITS * cost.mean()).powi(2)),
            _ => cost.variance(),
        };
        let machine = if sum.is_waiting {
            // On a busy machine, a line that runs also waits for a CPU, and for about as long.
            (UNEVEN_WAITS * old.min(new)).powi(2) + sum.running.powi(2)
        } else if before.is_exact() && after.is_exact() && self.prior_variance == 0.0 {
            0.0
        } else {
            old.min(new).powi(2) * (self.unevenness.powi(2) + self.drift_variance)
        };
        Estimate { value: new - old, variance: sampling(before) + sampling(after) * scale * scale + machine }
    }

    /// Of the totals as they were measured.
    pub(super) fn whole_change(&self, [before, after]: [&Ledger; 2]) -> Estimate {
        let running = if self.prior_variance > 0.0 {
            before.running.mean() * after.running.mean() * self.prior_variance
        } else {
            before.running.variance() + after.running.variance()
        };
        let variance = running + before.waiting.variance() + after.waiting.variance();
        Estimate { value: after.total() - before.total(), variance }
    }
}

/// What is known of the log of the drift from the totals alone.
fn prior([before, after]: [&Ledger; 2], measure: &Measure, timed: Option<Interval>) -> Estimate {
    let free = match measure {
        Measure::Events(name) if name.contains("cycles") || name.contains("clock") => FREE_DRIFT,
        Measure::Events(_) | Measure::Instructions => FREE_EVENT_DRIFT,
        Measure::Time | Measure::Samples => FREE_DRIFT,
    };
    let pairs = before.running.rounds().iter().zip(after.running.rounds());
    let ratios: Vec<f64> =
        pairs.map(|(old, new)| (new / old).ln()).filter(|ratio| ratio.is_finite()).collect();
    let whole = (after.running.mean() / before.running.mean()).ln();
    let floor = LEAST_UNEVENNESS.powi(2);
    let mut own = Estimate { value: 0.0, variance: free * free };
    if ratios.len() >= FEWEST_ROUNDS {
        // The true change is the same in every pair, so their spread is all noise.
        let variance = variance_of_mean(&ratios) * widening(ratios.len() - 1) + floor;
        own = Estimate { value: whole - mean(&ratios), variance: variance.min(own.variance) };
    }
    let mostly_runs = [before, after].iter().all(|side| side.waiting.mean() <= MOST_WAITING * side.total());
    let timed = timed.filter(|_| *measure == Measure::Time && mostly_runs).map(|timed| {
        let error = (timed.high.ln_1p() - timed.low.ln_1p()) / (2.0 * MARGIN);
        Estimate { value: whole - timed.value.ln_1p(), variance: error * error + floor }
    });
    // Wall time and CPU time part ways when threads share the work differently.
    let is_better = |timed: &Estimate| {
        let gap = (timed.value - own.value).powi(2) / (timed.variance + own.variance);
        timed.variance < own.variance && gap < SURPRISE
    };
    timed.filter(is_better).unwrap_or(own)
}

/// The parts between which cost does not shift by itself: a function's own code, its edited lines, and each of its
/// lines that calls a library.
fn witnesses<'a>(matching: &Matching<'_>, groups: impl Iterator<Item = &'a Vec<usize>>) -> Vec<Witness> {
    let mut witnesses = Vec::new();
    for members in groups {
        let mut parts: FxHashMap<(bool, Option<usize>), Vec<&Account<'_>>> = FxHashMap::default();
        for index in members {
            let account = &matching.accounts[*index];
            let calls = account.bills.iter().flatten().any(|bill| bill.called > bill.cost.mean() / 2.0);
            let part = (account.is_edited, (calls && !account.is_edited).then_some(*index));
            parts.entry(part).or_default().push(account);
        }
        for ((is_edited, _), accounts) in parts {
            let Sum { costs, is_waiting, .. } = Sum::of(accounts);
            let [old, new] = costs.each_ref().map(Series::mean);
            if !is_waiting && old > 0.0 && new > 0.0 {
                let sampling = costs[0].variance() / (old * old) + costs[1].variance() / (new * new);
                witnesses.push(Witness {
                    ratio: Estimate {
                        value: (new / old).ln(),
                        variance: sampling + LEAST_UNEVENNESS.powi(2),
                    },
                    surprise: if is_edited { EDITED_SURPRISE } else { SURPRISE },
                    cost: old.min(new),
                });
            }
        }
    }
    witnesses.sort_by(|one, other| other.cost.total_cmp(&one.cost));
    witnesses.truncate(MOST_WITNESSES);
    witnesses
}
