//! The readings of one measurement, in the order of the request.

use std::fmt;
use std::ops::Deref;

use crate::order;
use crate::{Amount, Reading, Slice, Value};

/// One [`Reading`] for each requested event. It dereferences to a slice of them.
///
/// ```
/// let mut counters = cyclometer::Counters::open(["instructions", "cycles"])?;
/// let (_, readings) = counters.measure(|| (1..=20_u64).product::<u64>());
/// for reading in readings.iter().chain(&readings.derived()) {
///     println!("{}: {reading} ({})", reading.name(), reading.value().quality());
/// }
/// # Ok::<(), cyclometer::Error>(())
/// ```
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Readings(pub(crate) Vec<Reading>);

impl Readings {
    /// The first reading of that name.
    pub fn named(&self, name: &str) -> Option<&Reading> {
        self.iter().find(|reading| reading.name == name)
    }

    /// Joins the readings of a plan's passes, in the order of the request.
    pub fn from_passes(passes: impl IntoIterator<Item = Readings>) -> Self {
        let mut all = Vec::new();
        for (pass, readings) in passes.into_iter().enumerate() {
            all.extend(readings.into_iter().map(|reading| Reading { pass, ..reading }));
        }
        order::sort_by_key(&mut all, |reading| reading.position);
        Self(all)
    }

    /// Adds another window of the same plan. Of a level, such as peak memory, the higher is kept.
    #[doc(hidden)]
    pub fn accumulate(&mut self, other: &Self) {
        let higher = |a: &Value, b: &Value| a.combine(b, |a, b| if b.as_f64() > a.as_f64() { b } else { a });
        for (total, later) in self.0.iter_mut().zip(other) {
            total.join(later, if total.is_level { higher } else { Value::plus });
        }
    }

    /// The mean of several runs of one plan. Each value is as weak as in its weakest run.
    #[doc(hidden)]
    pub fn mean(runs: &[Readings]) -> Self {
        let [first, rest @ ..] = runs else { return Self::default() };
        let mut sum = first.clone();
        for run in rest {
            for (total, later) in sum.0.iter_mut().zip(run.iter()) {
                total.add(later);
            }
        }
        let count = runs.len() as u64;
        let divide = |total: Amount| match total {
            Amount::Count(total) if total.is_multiple_of(count) => Amount::Count(total / count),
            total => Amount::Real(total.as_f64() / count as f64),
        };
        sum.into_iter().map(|reading| reading.map(|value| value.map(divide))).collect()
    }

    /// The share of one core type, CPU or thread, for the readings that have one.
    #[doc(hidden)]
    #[must_use]
    pub fn slice(&self, slice: &Slice) -> Self {
        let share = |reading: &Reading| {
            let part = reading.parts.iter().find(|part| part.slice == *slice)?;
            Some(Reading { value: part.value.clone(), parts: Vec::new(), ..reading.clone() })
        };
        self.iter().filter_map(share).collect()
    }

    /// The ratios that these readings allow: `ipc`, `frequency`, `cpus-utilized`, and miss rates.
    #[must_use]
    pub fn derived(&self) -> Self {
        self.ratios().into_iter().map(|ratio| ratio.reading).collect()
    }

    /// The same, each with its inputs.
    #[doc(hidden)]
    pub fn ratios(&self) -> Vec<crate::Ratio> {
        crate::metric::derived(self)
    }
}

impl Deref for Readings {
    type Target = [Reading];

    fn deref(&self) -> &[Reading] {
        &self.0
    }
}

impl FromIterator<Reading> for Readings {
    fn from_iter<I: IntoIterator<Item = Reading>>(readings: I) -> Self {
        Self(readings.into_iter().collect())
    }
}

impl IntoIterator for Readings {
    type Item = Reading;
    type IntoIter = std::vec::IntoIter<Reading>;

    fn into_iter(self) -> Self::IntoIter {
        self.0.into_iter()
    }
}

impl<'a> IntoIterator for &'a Readings {
    type Item = &'a Reading;
    type IntoIter = std::slice::Iter<'a, Reading>;

    fn into_iter(self) -> Self::IntoIter {
        self.iter()
    }
}

/// A line for each reading: value, name, then its scope or why it is missing, which is not repeated.
impl fmt::Display for Readings {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let widest = |text: fn(&Reading) -> String| {
            self.iter().map(|reading| text(reading).chars().count()).max().unwrap_or(0)
        };
        let values = widest(Reading::to_string);
        let names = widest(|reading| reading.name.clone());
        for (line, reading) in self.iter().enumerate() {
            if line > 0 {
                writeln!(f)?;
            }
            write!(f, "{reading:>values$}  {:names$}  ", reading.name)?;
            let reason_above = line.checked_sub(1).and_then(|above| self[above].value.reason());
            match &reading.value {
                Value::Unavailable(reason) if reason_above == Some(reason) => f.write_str("as above")?,
                Value::Exact(_) => write!(f, "{}", reading.scope)?,
                Value::Estimated(_, reason) => write!(f, "{}; {reason}", reading.scope)?,
                Value::Unavailable(reason) => write!(f, "{reason}")?,
            }
            if let Some(note) = &reading.note {
                write!(f, "; {note}")?;
            }
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{Cause, Modes, Reason, Scope, Unit};

    fn reading(name: &str, value: Value) -> Reading {
        Reading::new(name, value, Unit::Events, "test", Scope::of("thread").in_modes(Modes::User))
    }

    #[test]
    fn display_marks_every_quality() {
        let readings = Readings::from_iter([
            reading("a", Value::count(1234)),
            reading("bb", Value::count(5).weaken(Reason::new(Cause::Multiplexed, "scaled"))),
            reading("c", Value::Unavailable(Reason::new(Cause::Busy, "held").with_remedy("wait"))),
        ]);
        let expected = "1,234  a   thread, user only\n   ≈5  bb  thread, user only; scaled\n    –  c   held (remedy: wait)";
        assert_eq!(readings.to_string(), expected);
    }

    #[test]
    fn counts_accumulate_and_levels_do_not() {
        let window = |count: u64| {
            let level = Reading { is_level: true, ..reading("level", Value::count(count)) };
            Readings::from_iter([reading("count", Value::count(count)), level])
        };
        let mut total = window(2);
        total.accumulate(&window(7));
        total.accumulate(&window(3));
        assert_eq!([0, 1].map(|index| total[index].value.exact_count()), [Some(12), Some(7)]);
    }

    #[test]
    fn a_mean_is_as_weak_as_its_weakest_run() {
        let missing = Value::Unavailable(Reason::new(Cause::NotCounted, "never ran"));
        let run = |a: u64, b: Value| Readings::from_iter([reading("a", Value::count(a)), reading("b", b)]);
        let mean = Readings::mean(&[run(1, Value::count(7)), run(2, missing.clone())]);
        assert_eq!(mean[0].value, Value::Exact(Amount::Real(1.5)));
        assert_eq!(mean[1].value, missing);
    }
}
