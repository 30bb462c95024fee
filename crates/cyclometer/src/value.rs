//! A number together with how far it can be trusted.

use crate::{Amount, Cause, Reason};

/// The outcome of measuring one thing. Unavailable is never zero.
///
/// ```
/// use cyclometer::{Counters, Value};
/// let (_, readings) = Counters::open(["instructions"])?.measure(|| 2_u64.pow(20));
/// match readings[0].value() {
///     Value::Exact(amount) => println!("{}", amount.as_f64()),
///     Value::Estimated(amount, why) => println!("about {}, since {why}", amount.as_f64()),
///     Value::Unavailable(why) => println!("not counted: {why}"),
/// }
/// # Ok::<(), cyclometer::Error>(())
/// ```
#[derive(Clone, Debug, PartialEq)]
pub enum Value {
    /// Counted in full.
    Exact(Amount),
    /// Scaled, sampled or otherwise uncertain.
    Estimated(Amount, Reason),
    /// Not measured.
    Unavailable(Reason),
}

impl Value {
    /// The count, if it is a whole number and exact.
    pub fn exact_count(&self) -> Option<u64> {
        match self {
            Self::Exact(Amount::Count(count)) => Some(*count),
            _ => None,
        }
    }

    /// The amount, whether exact or estimated.
    pub fn amount(&self) -> Option<Amount> {
        match self {
            Self::Exact(amount) | Self::Estimated(amount, _) => Some(*amount),
            Self::Unavailable(_) => None,
        }
    }

    /// Why the value is not exact.
    pub fn reason(&self) -> Option<&Reason> {
        match self {
            Self::Exact(_) => None,
            Self::Estimated(_, reason) | Self::Unavailable(reason) => Some(reason),
        }
    }

    /// `exact`, `estimated` or `unavailable`, as in JSON and CSV.
    pub fn quality(&self) -> &'static str {
        match self {
            Self::Exact(_) => "exact",
            Self::Estimated(..) => "estimated",
            Self::Unavailable(_) => "unavailable",
        }
    }

    /// Changes the amount and keeps the quality.
    #[must_use]
    pub fn map(self, change: impl FnOnce(Amount) -> Amount) -> Self {
        match self {
            Self::Exact(amount) => Self::Exact(change(amount)),
            Self::Estimated(amount, reason) => Self::Estimated(change(amount), reason),
            unavailable @ Self::Unavailable(_) => unavailable,
        }
    }

    /// Derives a value from two, as weak as the weaker of them.
    ///
    /// ```
    /// use cyclometer::{Amount, Cause, Reason, Value};
    /// let known = Value::Exact(Amount::Count(6));
    /// let missing = Value::Unavailable(Reason::new(Cause::NoHardware, "no PMU"));
    /// assert_eq!(known.combine(&missing, |a, b| Amount::Real(a.as_f64() + b.as_f64())), missing);
    /// ```
    #[must_use]
    pub fn combine(&self, other: &Self, derive: impl FnOnce(Amount, Amount) -> Amount) -> Self {
        match (self.amount(), other.amount()) {
            (None, _) => self.clone(),
            (_, None) => other.clone(),
            (Some(left), Some(right)) => match self.reason().or(other.reason()) {
                Some(reason) => Self::Estimated(derive(left, right), reason.clone()),
                None => Self::Exact(derive(left, right)),
            },
        }
    }

    /// The sum, as weak as the weaker of the two. Counts do not wrap: past 64 bits they become an estimate.
    #[must_use]
    pub fn plus(&self, other: &Self) -> Self {
        let sum = self.combine(other, |left, right| {
            let whole = match (left, right) {
                (Amount::Count(left), Amount::Count(right)) => left.checked_add(right),
                _ => None,
            };
            whole.map_or(Amount::Real(left.as_f64() + right.as_f64()), Amount::Count)
        });
        match (self.exact_count(), other.exact_count(), sum.exact_count()) {
            (Some(_), Some(_), None) => {
                sum.weaken(Reason::new(Cause::Imprecise, "it is past 64 bits, and so rounded"))
            }
            _ => sum,
        }
    }

    /// `self` over `divisor`; unavailable where the divisor is 0.
    #[must_use]
    pub fn per(&self, divisor: &Self) -> Self {
        if self.amount().is_some() && divisor.amount().is_some_and(|amount| amount.as_f64() == 0.0) {
            return Self::Unavailable(Reason::new(Cause::NotCounted, "the divisor is 0"));
        }
        self.combine(divisor, |top, bottom| Amount::Real(top.as_f64() / bottom.as_f64()))
    }

    /// Marks an exact value as an estimate. A weaker value keeps its own reason.
    #[must_use]
    pub fn weaken(self, reason: Reason) -> Self {
        match self {
            Self::Exact(amount) => Self::Estimated(amount, reason),
            weaker => weaker,
        }
    }

    pub(crate) fn count(count: u64) -> Self {
        Self::Exact(Amount::Count(count))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_derived_value_is_as_weak_as_its_weakest_input() {
        let why = Reason::new(Cause::Multiplexed, "scaled");
        let exact = Value::count(8);
        let estimate = Value::Estimated(Amount::Count(2), why.clone());
        let missing = Value::Unavailable(Reason::new(Cause::NoHardware, "no PMU"));
        assert_eq!(exact.per(&exact), Value::Exact(Amount::Real(1.0)));
        assert_eq!(exact.per(&estimate), Value::Estimated(Amount::Real(4.0), why));
        assert_eq!(estimate.per(&missing), missing);
        assert_eq!(missing.per(&Value::count(0)), missing);
        assert_eq!(exact.per(&Value::count(0)).quality(), "unavailable");
    }

    #[test]
    fn sums_do_not_wrap() {
        let sum = Value::count(u64::MAX).plus(&Value::count(u64::MAX));
        assert_eq!((sum.quality(), sum.amount()), ("estimated", Some(Amount::Real(2_f64.powi(65)))));
    }
}
