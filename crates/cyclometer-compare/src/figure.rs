//! One metric on both sides.

use cyclometer::{Cause, Reading, Reason, Value};

use crate::{Change, Fraction, Verdict};

/// What the bounds of a change rest on.
#[derive(Clone, Debug, PartialEq)]
pub enum Basis {
    /// The baseline's and the candidate's values from each pair of processes.
    Pairs([Vec<f64>; 2]),
    /// A count that repeats exactly.
    Exact,
    /// One measurement of each side, and an allowance for the machine.
    Unpaired,
    /// One measurement of each side, or none. There are no bounds.
    Single,
}

/// One metric on both sides, and what its change amounts to.
#[derive(Clone, Debug)]
pub struct Figure {
    /// The baseline's and the candidate's typical values.
    pub readings: [Reading; 2],
    /// Absent if the sides cannot be compared.
    pub change: Option<Change>,
    /// Of the change.
    pub basis: Basis,
    /// By the margin.
    pub verdict: Verdict,
    /// Why the change decides nothing, whatever its bounds.
    pub objection: Option<Reason>,
}

impl Figure {
    /// From one measurement of each side. It has a verdict only if both are exact and `repeats` says that
    /// another run would count the same.
    pub fn once(readings: [Reading; 2], repeats: bool, margin: Fraction) -> Self {
        let Some(best) = change_between(&readings) else { return Self::unmeasured(readings) };
        if repeats && readings.iter().all(|reading| matches!(reading.value(), Value::Exact(_))) {
            Self::judged(readings, Change { best, bounds: Some((best, best)) }, Basis::Exact, margin)
        } else {
            Self::judged(readings, Change { best, bounds: None }, Basis::Single, margin)
        }
    }

    /// From measurements taken at different times, either of which may be off by `allowance`.
    pub fn unpaired(readings: [Reading; 2], allowance: Fraction, margin: Fraction) -> Self {
        let Some(best) = change_between(&readings) else { return Self::unmeasured(readings) };
        let change = Change { best, bounds: Some((best, best)) };
        Self::judged(readings, change, Basis::Unpaired, margin).blurred(allowance, margin)
    }

    /// Whether both are available, and from one source.
    pub fn can_compare(readings: &[Reading; 2]) -> bool {
        obstacle(readings).is_none()
    }

    /// Shows the sides and compares nothing.
    pub fn unmeasured(readings: [Reading; 2]) -> Self {
        let objection = obstacle(&readings);
        Self { readings, change: None, basis: Basis::Single, verdict: Verdict::Inconclusive, objection }
    }

    pub(crate) fn judged(readings: [Reading; 2], change: Change, basis: Basis, margin: Fraction) -> Self {
        if obstacle(&readings).is_some() {
            return Self::unmeasured(readings);
        }
        Self { readings, change: Some(change), basis, verdict: change.verdict(margin), objection: None }
    }

    /// The metric's name.
    pub fn name(&self) -> &str {
        self.readings[0].name()
    }

    /// Keeps the change on show, and takes away its verdict and its say in the gate.
    pub fn object(&mut self, reason: Reason) {
        (self.verdict, self.objection) = (Verdict::Inconclusive, Some(reason));
    }

    /// Widens the bounds by an error of the meter itself, which no number of pairs averages away.
    #[must_use]
    pub fn blurred(mut self, error: Fraction, margin: Fraction) -> Self {
        if let Some(change) = self.change.as_mut().filter(|_| error.0 > 0.0) {
            let moved = |bound: Fraction, sign: f64| Fraction::from_log(bound.log() + sign * error.log());
            change.bounds = change.bounds.map(|(low, high)| (moved(low, -1.0), moved(high, 1.0)));
            self.verdict = change.verdict(margin);
        }
        self
    }

    /// How finely its pairs resolve a change, if that alone keeps it from a verdict.
    pub(crate) fn poor_resolution(&self) -> Option<Fraction> {
        let is_the_cause = self.verdict == Verdict::Inconclusive && self.objection.is_none();
        self.change.filter(|_| is_the_cause && matches!(self.basis, Basis::Pairs(_)))?.resolution()
    }

    /// Why the verdict is inconclusive, if it is.
    pub fn doubt(&self) -> Option<Reason> {
        if self.verdict != Verdict::Inconclusive || self.objection.is_some() {
            return self.objection.clone();
        }
        let (text, remedy) = match (&self.basis, self.change?.resolution().map(Fraction::either_way)) {
            (Basis::Pairs(_), Some(half)) => return Some(resolving_only(&half)),
            (Basis::Exact, _) => {
                return Some(Reason::new(Cause::Imprecise, "the counter's own error spans the margin"));
            }
            (Basis::Pairs(_), None) => {
                ("too few pairs for an interval".to_owned(), "allow more runs or time")
            }
            (_, Some(half)) => (
                format!("unpaired runs resolve only {half}"),
                "judge by --metric instructions, or pair the runs with `cyclometer bench --against`",
            ),
            (_, None) => return Some(Reason::new(Cause::Imprecise, "one run of each side bounds nothing")),
        };
        Some(Reason::new(Cause::Imprecise, text).with_remedy(remedy))
    }
}

pub(crate) fn resolving_only(resolution: &str) -> Reason {
    Reason::new(Cause::Imprecise, format!("this machine resolves only {resolution} in this budget"))
        .with_remedy(
            "raise --budget (or a command's --runs) or --margin, or judge by a counter with --metric",
        )
}

fn change_between([baseline, candidate]: &[Reading; 2]) -> Option<Fraction> {
    Some(Fraction::between(baseline.value().amount()?.as_f64(), candidate.value().amount()?.as_f64()))
}

/// Why two readings must not be compared.
fn obstacle([baseline, candidate]: &[Reading; 2]) -> Option<Reason> {
    match (baseline.value(), candidate.value()) {
        (Value::Unavailable(reason), _) | (_, Value::Unavailable(reason)) => Some(reason.clone()),
        _ if baseline.source() != candidate.source() => {
            let (name, first, second) = (baseline.name(), baseline.source(), candidate.source());
            let text = format!("{name} came from {first} and from {second}, which count differently");
            Some(Reason::new(Cause::NotSupported, text).with_remedy("measure both sides with one source"))
        }
        _ if baseline.unit() != candidate.unit() => {
            Some(Reason::new(Cause::NotSupported, format!("{} changed its unit", baseline.name())))
        }
        _ => None,
    }
}
