//! The totals of regions, for one thread or for several.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use cyclometer::{Cause, Reading, Readings, Reason, Value};

use crate::failure::{Failure, Status};

#[derive(Clone, Default)]
pub(crate) struct Ledger(BTreeMap<Arc<str>, Total>);

#[derive(Clone)]
pub(crate) struct Total {
    name: Arc<str>,
    /// When it was first used, among the regions of all threads.
    rank: u64,
    pub(crate) calls: u64,
    pub(crate) threads: u64,
    pub(crate) is_open: bool,
    /// `None` until a call has ended.
    sum: Option<Readings>,
    /// The first call that could not be measured.
    loss: Option<Failure>,
}

impl Ledger {
    pub(crate) fn entry(&mut self, name: &str) -> &mut Total {
        static NEXT_RANK: AtomicU64 = AtomicU64::new(0);
        let name = self.0.get(name).map_or_else(|| name.into(), Total::name);
        self.0.entry(Arc::clone(&name)).or_insert_with(|| {
            let rank = NEXT_RANK.fetch_add(1, Ordering::Relaxed);
            Total { name, rank, calls: 0, threads: 1, is_open: false, sum: None, loss: None }
        })
    }

    /// Adds the ledger of other threads.
    pub(crate) fn merge(&mut self, other: &Self) {
        for (name, theirs) in &other.0 {
            self.0
                .entry(Arc::clone(name))
                .and_modify(|ours| ours.merge(theirs))
                .or_insert_with(|| theirs.clone());
        }
    }

    pub(crate) fn in_order_of_use(self) -> Vec<Total> {
        let mut totals: Vec<Total> = self.0.into_values().collect();
        totals.sort_by_key(|total| total.rank);
        totals
    }
}

impl Total {
    pub(crate) fn name(&self) -> Arc<str> {
        Arc::clone(&self.name)
    }

    pub(crate) fn add_call(&mut self, window: Readings) {
        (self.calls, self.is_open) = (self.calls + 1, false);
        match &mut self.sum {
            Some(sum) => sum.accumulate(&window),
            None => self.sum = Some(window),
        }
    }

    pub(crate) fn lose_call(&mut self, why: Failure) {
        self.loss.get_or_insert(why);
    }

    fn merge(&mut self, other: &Self) {
        self.rank = self.rank.min(other.rank);
        self.calls += other.calls;
        self.threads += other.threads;
        self.is_open |= other.is_open;
        self.loss = self.loss.take().or_else(|| other.loss.clone());
        self.sum = match (self.sum.take(), &other.sum) {
            (Some(ours), Some(theirs)) => Some(across_threads(ours, theirs)),
            (ours, theirs) => ours.or_else(|| theirs.clone()),
        };
    }

    /// What is wrong with the way that the region was used.
    pub(crate) fn misuse(&self) -> Option<Failure> {
        let still_open = || Status::Unclosed.because(format!("the region {:?} is still open", self.name));
        self.loss.clone().or_else(|| self.is_open.then(still_open))
    }

    /// The sums, marked for any call that they lack. `blank` has the events' names and units.
    pub(crate) fn readings(&self, blank: &Readings) -> Readings {
        let sum = self.sum.as_ref().unwrap_or(blank).clone();
        let Some(misuse) = self.misuse() else { return sum };
        let is_partial = self.loss.is_none() && self.sum.is_some();
        let text = if is_partial {
            format!("only the calls that have ended: {}", misuse.message)
        } else {
            misuse.message
        };
        let reason = Reason::new(Cause::NotCounted, text)
            .with_remedy("end each region on the thread that began it, innermost first, before the report");
        let mark = |value: Value| match value {
            Value::Exact(amount) | Value::Estimated(amount, _) if is_partial => {
                Value::Estimated(amount, reason.clone())
            }
            Value::Unavailable(_) if is_partial => value,
            _ => Value::Unavailable(reason.clone()),
        };
        sum.into_iter().map(|reading| reading.map(mark)).collect()
    }
}

fn across_threads(mut ours: Readings, theirs: &Readings) -> Readings {
    ours.accumulate(theirs);
    let marked = |(sum, part): (Reading, &Reading)| {
        let doubt = if sum.scope() != part.scope() {
            format!("the threads' scopes differ: one is \"{}\"", part.scope())
        } else if sum.source() != part.source() {
            format!("the threads' sources differ: one is {}", part.source())
        } else if !is_a_thread_s_own(&sum) {
            "an upper bound: it covers more than one thread, and the threads' calls may overlap".to_owned()
        } else {
            return sum;
        };
        let doubt = Reason::new(Cause::Imprecise, doubt);
        sum.map(|value| value.weaken(doubt.clone()))
    };
    ours.into_iter().zip(theirs).map(marked).collect()
}

/// False for what is counted for a whole process or machine, as faults are on macOS.
fn is_a_thread_s_own(reading: &Reading) -> bool {
    let subject = reading.scope().subject();
    subject.starts_with("calling thread") || subject == "elapsed"
}

#[cfg(test)]
mod tests {
    use cyclometer::{Amount, Modes, Scope, Unit};

    use super::*;

    fn thread(scope: Scope, calls: &[Value]) -> Ledger {
        let mut ledger = Ledger::default();
        for value in calls {
            let reading = Reading::new("event", value.clone(), Unit::Events, "test", scope.clone());
            ledger.entry("region").add_call(Readings::from_iter([reading]));
        }
        ledger
    }

    fn sum(mut first: Ledger, second: Ledger) -> (&'static str, Option<Amount>) {
        first.merge(&second);
        let readings = first.in_order_of_use()[0].readings(&Readings::default());
        (readings[0].value().quality(), readings[0].value().amount())
    }

    const TWO: Value = Value::Exact(Amount::Count(2));

    #[test]
    fn a_sum_is_as_weak_as_its_weakest_call_on_any_thread() {
        let own = |calls: &[Value]| thread(Scope::of("calling thread only"), calls);
        let scaled = TWO.weaken(Reason::new(Cause::Multiplexed, "scaled"));
        let missed = Value::Unavailable(Reason::new(Cause::NotCounted, "missed"));
        assert_eq!(sum(own(&[TWO]), own(&[TWO, TWO])), ("exact", Some(Amount::Count(6))));
        assert_eq!(sum(own(&[TWO]), own(&[scaled, TWO])), ("estimated", Some(Amount::Count(6))));
        assert_eq!(sum(own(&[TWO]), own(&[TWO, missed])), ("unavailable", None));
    }

    #[test]
    fn wider_or_unlike_scopes_add_up_to_an_estimate() {
        let (process, own) = (Scope::of("process"), Scope::of("calling thread only"));
        for (first, second) in [(process.clone(), process), (own.clone().in_modes(Modes::User), own)] {
            assert_eq!(
                sum(thread(first, &[TWO]), thread(second, &[TWO])),
                ("estimated", Some(Amount::Count(4)))
            );
        }
    }
}
