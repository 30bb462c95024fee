//! Tries one method after another until a line is named.
//!
//! Budgets are of elapsed time, of which a busy machine gives little. So a change that is beyond doubt gets a
//! second, longer try.

use cyclometer::{Cause, Reason};
use cyclometer_profile::engine::diff::Difference;

use super::{Finding, Movement};

/// A way to find what each line costs.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Method {
    Count,
    Sample,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Patience {
    Usual,
    Great,
}

impl Method {
    /// Of the comparison's budget for a benchmark. Counting mostly ends long before its own is spent.
    pub(super) fn share_of_budget(self, patience: Patience) -> f64 {
        match (self, patience) {
            (Self::Count, Patience::Usual) => 1.0,
            (Self::Count, Patience::Great) => 8.0,
            (Self::Sample, Patience::Usual) => 0.75,
            (Self::Sample, Patience::Great) => 3.0,
        }
    }
}

type Attempt = Result<Finding<Difference>, Reason>;

/// With no line found, it gives the first method that measured anything, and notes why another did not.
pub(super) fn search(
    methods: &[Method],
    movement: &Movement,
    mut attempt: impl FnMut(Method, Patience) -> Attempt,
) -> Attempt {
    let has_lines = |attempt: &Attempt| {
        attempt.as_ref().is_ok_and(|Finding { costs, .. }| {
            !(if movement.change > 0.0 { &costs.causes } else { &costs.savings }).is_empty()
        })
    };
    let mut attempts = Vec::new();
    for method in methods {
        let outcome = attempt(*method, Patience::Usual);
        if has_lines(&outcome) {
            return outcome;
        }
        attempts.push(outcome);
    }
    for (method, outcome) in methods.iter().zip(&mut attempts) {
        let lacked_time = match outcome {
            Ok(found) => !found.costs.is_repeatable,
            Err(reason) => reason.cause() == Cause::Busy,
        };
        if lacked_time && movement.is_beyond_doubt() {
            let again = attempt(*method, Patience::Great);
            if has_lines(&again) {
                return again;
            }
            if again.is_ok() || outcome.is_err() {
                *outcome = again;
            }
        }
    }
    let failures: Vec<Reason> =
        attempts.iter().filter_map(|outcome| outcome.as_ref().err().cloned()).collect();
    let mut found = attempts.into_iter().min_by_key(Result::is_err).expect("every movement has a method")?;
    found.notes.extend(failures);
    Ok(found)
}

#[cfg(test)]
mod tests {
    use super::super::Extent;
    use super::super::movement::tests::movement;
    use super::Method::{Count, Sample};
    use super::Patience::{Great, Usual};
    use super::*;

    #[test]
    fn only_a_lack_of_time_for_a_certain_change_is_tried_again() {
        let tried = |time, instructions| {
            let mut tried = Vec::new();
            let outcome = search(
                &[Count, Sample],
                &movement(time, instructions, Extent::Everything).unwrap(),
                |method, patience| {
                    tried.push((method, patience));
                    Err(Reason::new(
                        if method == Count { Cause::Busy } else { Cause::NotPermitted },
                        "synthetic",
                    ))
                },
            );
            assert_eq!(outcome.err().map(|reason| reason.cause()), Some(Cause::Busy));
            tried
        };
        assert_eq!(tried(110.0, 100.5), [(Count, Usual), (Sample, Usual)]);
        for certain in [tried(110.0, 110.0), tried(200.0, 100.0)] {
            assert_eq!(certain, [(Count, Usual), (Sample, Usual), (Count, Great)]);
        }
    }
}
