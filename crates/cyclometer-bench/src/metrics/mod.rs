//! Metrics: what exists, what was chosen, and how readings become their values.

pub(crate) mod catalog;
mod declared;
mod selection;

use std::sync::{Mutex, PoisonError};

use cyclometer::{Amount, Cause, Reading, Readings, Reason, Scope, Unit, Value};

use self::catalog::{Metric, Origin};
pub(crate) use self::declared::declared_readings;
pub(crate) use self::selection::Selection;
use crate::allocator::Allocated;
use crate::counting::amount;

impl Metric {
    /// A value of this metric that was not taken from the counting library.
    pub(crate) fn reading(&self, value: Value, source: &'static str, scope: Scope) -> Reading {
        Reading::new(self.name, value, self.unit.clone(), source, scope)
    }

    pub(crate) fn unavailable(&self, reason: Reason) -> Reading {
        self.reading(Value::Unavailable(reason), "none", Scope::of("nothing"))
    }

    /// The value, from the events of a pass and what it allocated over `calls` calls.
    #[inline(never)]
    fn read(&self, events: &Readings, allocated: Option<Allocated>, calls: u64) -> Reading {
        let event = |name: &str| {
            let absent =
                || self.unavailable(Reason::new(Cause::NotCounted, format!("{name} was not counted")));
            events.named(name).cloned().unwrap_or_else(absent)
        };
        let allocation = |total: fn(Allocated) -> u64| match allocated {
            Some(allocated) => {
                let value = Value::Exact(amount(total(allocated) as f64 / calls as f64));
                self.reading(value, "allocator", Scope::of("Rust's global allocator, all threads"))
            }
            None => self.unavailable(
                Reason::new(Cause::NotSupported, "the counting allocator is not installed").with_remedy(
                    "#[global_allocator] static A: CountingAllocator = CountingAllocator::system();",
                ),
            ),
        };
        match self.origin {
            Origin::Event | Origin::Ladder => event(self.name),
            Origin::Alias(name) => renamed(&event(name), self.name),
            Origin::Ratio(top, bottom) => events.derived().named(self.name).cloned().unwrap_or_else(|| {
                let reason = match event(top).value().per(event(bottom).value()) {
                    Value::Unavailable(reason) => reason,
                    _ => Reason::new(Cause::NotSupported, format!("{top} and {bottom} differ in scope")),
                };
                self.unavailable(reason)
            }),
            Origin::HitRate => {
                let read = event("read-bytes");
                let missed = event("disk-read-bytes").value().per(read.value());
                let value = missed.map(|share| Amount::Real(1.0 - share.as_f64().min(1.0)));
                self.reading(value, "derived", read.scope().clone())
            }
            Origin::AllocationCalls => allocation(|allocated| allocated.calls),
            Origin::AllocationBytes => allocation(|allocated| allocated.bytes),
        }
    }
}

pub(crate) fn unmeasured(name: &str, reason: Reason) -> Reading {
    Reading::new(name, Value::Unavailable(reason), Unit::Events, "none", Scope::of("nothing"))
}

pub(crate) fn renamed(reading: &Reading, name: &str) -> Reading {
    rescoped(reading, name, reading.scope().clone())
}

pub(crate) fn rescoped(reading: &Reading, name: &str, scope: Scope) -> Reading {
    Reading::new(name, reading.value().clone(), reading.unit().clone(), lasting(reading.source()), scope)
}

/// A `Reading` takes a static name for its source and lends out only a borrowed one. There are few.
pub(crate) fn lasting(source: &str) -> &'static str {
    static KNOWN: Mutex<Vec<&'static str>> = Mutex::new(Vec::new());
    let mut known = KNOWN.lock().unwrap_or_else(PoisonError::into_inner);
    known.iter().copied().find(|known| *known == source).unwrap_or_else(|| {
        let name = &*source.to_owned().leak();
        known.push(name);
        name
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_hit_rate_is_bounded_and_undefined_without_reads() {
        let rate = |disk, read| {
            let bytes = |name, count| {
                Reading::new(name, Value::Exact(Amount::Count(count)), Unit::Bytes, "", Scope::of(""))
            };
            let events = Readings::from_iter([bytes("disk-read-bytes", disk), bytes("read-bytes", read)]);
            catalog::find("page-cache-hit-rate")
                .unwrap()
                .read(&events, None, 1)
                .value()
                .amount()
                .map(Amount::as_f64)
        };
        assert_eq!([rate(25, 100), rate(400, 100), rate(0, 0)], [Some(0.75), Some(0.0), None]);
    }
}
