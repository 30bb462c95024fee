//! A sum over intervals, which says when it lacks some of them.

use cyclometer::{Reason, Value};

/// It is 64 bits wide, and past those it becomes an estimate. It never wraps, and never falls.
#[derive(Clone, Debug, Default)]
pub(crate) struct Total(Option<Value>);

impl Total {
    pub(crate) fn add(&mut self, value: &Value) {
        let lacking = |missing: &Reason| {
            Reason::new(missing.cause(), format!("the total lacks an interval: {}", missing.text()))
        };
        self.0 = Some(match (self.0.take(), value) {
            (None, _) | (Some(Value::Unavailable(_)), Value::Unavailable(_)) => value.clone(),
            (Some(Value::Unavailable(missing)), _) => value.clone().weaken(lacking(&missing)),
            (Some(total), Value::Unavailable(missing)) => total.weaken(lacking(missing)),
            (Some(total), _) => total.plus(value),
        });
    }

    /// `None` before the first interval.
    pub(crate) fn value(&self) -> Option<&Value> {
        self.0.as_ref()
    }
}

#[cfg(test)]
mod tests {
    use cyclometer::{Amount, Cause};

    use super::*;

    fn total(values: &[Option<u64>]) -> Value {
        let missing = Value::Unavailable(Reason::new(Cause::NotCounted, "gone"));
        let mut total = Total::default();
        for value in values {
            total.add(&value.map_or(missing.clone(), |count| Value::Exact(Amount::Count(count))));
        }
        total.value().unwrap().clone()
    }

    #[test]
    fn it_is_exact_to_64_bits_and_then_an_estimate() {
        assert_eq!(total(&[Some(u64::MAX - 1), Some(1)]).exact_count(), Some(u64::MAX));
        let past = total(&[Some(u64::MAX), Some(u64::MAX), Some(1)]);
        assert_eq!((past.quality(), past.amount()), ("estimated", Some(Amount::Real(2_f64.powi(65)))));
    }

    #[test]
    fn a_missing_interval_makes_an_estimate() {
        for values in [[None, Some(2), Some(3)], [Some(2), None, Some(3)], [Some(2), Some(3), None]] {
            let total = total(&values);
            assert_eq!((total.quality(), total.amount()), ("estimated", Some(Amount::Count(5))));
        }
        assert_eq!(total(&[None, None]).quality(), "unavailable");
    }
}
