//! Which entries call for an explanation, and which measure can give it.

use cyclometer_compare::placement::{self, UNMOVED};
use cyclometer_compare::{Change, Criteria, Entry, INSTRUCTIONS, Status, TIME, Verdict};
use cyclometer_profile::engine::diff::Interval;

use super::search::Method;

/// More than a hash seed or the state of the allocator does to them.
const CLEARLY_MOVED: f64 = 0.02;

/// Instructions account for a change in time if theirs is this share of it.
const ACCOUNTING_SHARE: f64 = 0.5;

/// What is to be explained.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) enum Extent {
    Nothing,
    #[default]
    Regressions,
    Everything,
}

/// How an entry changed.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Movement {
    /// Of the metric that calls for the explanation, as a fraction.
    pub(crate) change: f64,
    is_of_instructions: bool,
    /// Given if time clearly went the same way.
    pub(crate) time: Option<Interval>,
    /// Given if they were counted.
    pub(super) instructions: Option<f64>,
    /// The least and the greatest change in time that placement could cause.
    placement_reach: (f64, f64),
}

impl Movement {
    /// `None` if the entry is to get no explanation.
    pub(crate) fn of(entry: &Entry, criteria: &Criteria, extent: Extent) -> Option<Self> {
        let change = |metric: &str| entry.figure(metric)?.change;
        // An objection leaves the change standing, and an edited line may yet own up to it.
        let clear = |metric: &str| {
            let is_clear = |change: &Change| {
                let is_signed = change.bounds.is_some_and(|(low, high)| low.0 > 0.0 || high.0 < 0.0);
                entry.verdict(metric).has_moved()
                    || (metric == TIME && is_signed && change.best.0.abs() > criteria.margin.0)
            };
            change(metric).filter(is_clear)
        };
        let mut metrics = criteria.deciding();
        metrics.extend((entry.verdict(&criteria.metric) == Verdict::Inconclusive).then_some(INSTRUCTIONS));
        let moved = || metrics.iter().filter_map(|metric| Some((*metric, clear(metric)?.best.0)));
        let (metric, lead) = match extent {
            _ if entry.status != Status::Compared => return None,
            Extent::Nothing => return None,
            Extent::Regressions => moved().find(|(_, change)| *change > 0.0)?,
            Extent::Everything => moved().find(|(_, change)| *change > 0.0).or(moved().next())?,
        };
        Some(Self {
            change: lead,
            is_of_instructions: metric == INSTRUCTIONS,
            time: clear(TIME).filter(|time| time.best.0 * lead > 0.0).and_then(interval),
            instructions: change(INSTRUCTIONS).map(|change| change.best.0),
            placement_reach: placement::reach(entry).into_inner(),
        })
    }

    pub(super) fn have_instructions_moved(&self) -> bool {
        self.instructions.is_some_and(|change| change * self.change.signum() >= UNMOVED)
    }

    pub(super) fn do_instructions_account(&self) -> bool {
        let share = self.instructions.zip(self.time).map(|(counted, time)| counted / time.value);
        self.have_instructions_moved() && share.is_none_or(|share| share >= ACCOUNTING_SHARE)
    }

    /// Identical code can move this much, and its samples would then blame its hottest line.
    pub(crate) fn could_be_placement(&self) -> bool {
        let (least, greatest) = self.placement_reach;
        self.instructions.is_some_and(|change| change.abs() < UNMOVED)
            && self.time.is_some_and(|time| (least..=greatest).contains(&time.value))
    }

    /// Whether some line must be behind it, so that a failure to find one is worth more time.
    pub(super) fn is_beyond_doubt(&self) -> bool {
        let (least, greatest) = self.placement_reach;
        let is_large = |time: Interval| time.low > greatest || time.high < least;
        self.instructions.is_some_and(|change| change * self.change.signum() >= CLEARLY_MOVED)
            || self.time.is_some_and(is_large)
    }

    /// In the order in which to try them. No count sees the time of `is_in_the_kernel`.
    pub(super) fn methods(&self, is_in_the_kernel: bool) -> &'static [Method] {
        match self.time {
            None if self.is_of_instructions => &[Method::Count],
            _ if self.is_of_instructions => &[Method::Count, Method::Sample],
            _ if !self.have_instructions_moved() => &[Method::Sample],
            _ if self.do_instructions_account() && !is_in_the_kernel => &[Method::Count, Method::Sample],
            _ => &[Method::Sample, Method::Count],
        }
    }
}

/// `None` without finite bounds.
pub(crate) fn interval(change: Change) -> Option<Interval> {
    let (low, high) = change.bounds.filter(|(_, high)| high.0.is_finite())?;
    Some(Interval { value: change.best.0, low: low.0, high: high.0 })
}

#[cfg(test)]
pub(super) mod tests {
    use cyclometer::{Amount, Cause, Reading, Reason, Scope, Unit, Value};
    use cyclometer_compare::{Figure, Fraction};

    use super::Method::{Count, Sample};
    use super::*;

    /// Synthetic, with exact figures.
    pub(in crate::explain) fn entry(figures: &[(&str, f64, f64)]) -> Entry {
        let mut entry = Entry::new("a", Status::Compared);
        for (name, before, after) in figures {
            let reading = |value: &f64| {
                Reading::new(
                    *name,
                    Value::Exact(Amount::Real(*value)),
                    Unit::Events,
                    "test",
                    Scope::of("test"),
                )
            };
            entry.figures.push(Figure::once([before, after].map(reading), true, Fraction(0.01)));
        }
        entry
    }

    pub(in crate::explain) fn movement(time: f64, instructions: f64, extent: Extent) -> Option<Movement> {
        let entry = entry(&[(TIME, 100.0, time), (INSTRUCTIONS, 100.0, instructions)]);
        Movement::of(&entry, &Criteria::default(), extent)
    }

    #[test]
    fn counts_come_first_only_where_they_account_for_the_time() {
        let methods = |time, instructions, is_in_the_kernel| {
            movement(time, instructions, Extent::Everything).unwrap().methods(is_in_the_kernel)
        };
        assert_eq!(methods(150.0, 140.0, false), [Count, Sample]);
        assert_eq!(methods(50.0, 60.0, false), [Count, Sample]);
        assert_eq!(methods(150.0, 140.0, true), [Sample, Count]);
        assert_eq!(methods(300.0, 110.0, false), [Sample, Count]);
        assert_eq!([methods(300.0, 100.0, false), methods(300.0, 90.0, false)], [[Sample]; 2]);
    }

    #[test]
    fn only_what_moved_is_explained_and_by_default_only_a_rise() {
        let is_explained = |time, extent| movement(time, 200.0, extent).is_some();
        assert!(is_explained(110.0, Extent::Regressions) && is_explained(90.0, Extent::Everything));
        assert!(!is_explained(90.0, Extent::Regressions) && !is_explained(110.0, Extent::Nothing));
        assert!(!is_explained(100.5, Extent::Everything));

        let gated = Criteria { limits: vec!["instructions=1%".parse().unwrap()], ..Criteria::default() };
        let faster = entry(&[(TIME, 100.0, 90.0), (INSTRUCTIONS, 100.0, 110.0)]);
        assert_eq!(Movement::of(&faster, &gated, Extent::Regressions).unwrap().methods(false), [Count]);
    }

    #[test]
    fn a_withdrawn_verdict_is_explained_with_suspicion() {
        let mut placed = entry(&[(TIME, 100.0, 110.0), (INSTRUCTIONS, 100.0, 100.0)]);
        placed.figures[0].object(Reason::new(Cause::Imprecise, "placement"));
        assert!(
            Movement::of(&placed, &Criteria::default(), Extent::Regressions).unwrap().could_be_placement()
        );
        assert!(!movement(200.0, 100.0, Extent::Regressions).unwrap().could_be_placement());
        let tight =
            Entry { is_serial: true, ..entry(&[(TIME, 100.0, 150.0), (INSTRUCTIONS, 2000.0, 2000.0)]) };
        let tight = Movement::of(&tight, &Criteria::default(), Extent::Regressions).unwrap();
        assert!(tight.could_be_placement() && !tight.is_beyond_doubt());
    }
}
