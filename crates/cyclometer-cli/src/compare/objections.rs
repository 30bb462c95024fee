//! Figures that look decisive and are not.

use cyclometer::{Cause, Reason, Value};
use cyclometer_compare::{Criteria, Figure, Verdict};

/// A peak that is only an upper bound may be any smaller. So with one on the baseline's side only a rise
/// is certain, and with one on the candidate's only a fall.
pub(super) fn doubt_bounded_peak(peak: &mut Figure, criteria: &Criteria) {
    let is_bound = |value: &Value| value.reason().is_some_and(|why| why.text().starts_with("an upper bound"));
    let Some((low, high)) = peak.change.and_then(|change| change.bounds) else { return };
    let limits = criteria.limits.iter();
    let mut limits = limits.filter(|limit| limit.metric.as_ref().unwrap_or(&criteria.metric) == peak.name());
    let holds = match peak.readings.each_ref().map(|reading| is_bound(reading.value())) {
        [false, false] => true,
        [true, false] => peak.verdict == Verdict::Slower && limits.all(|limit| low > limit.rise),
        [false, true] => peak.verdict == Verdict::Faster && limits.all(|limit| high <= limit.rise),
        [true, true] => false,
    };
    if !holds {
        let text = "a peak no larger than cyclometer's own is only an upper bound, which decides nothing";
        peak.change = None;
        peak.object(
            Reason::new(Cause::Imprecise, text)
                .with_remedy("without --runs, and judged by time, a small command's own peak is shown"),
        );
    }
}

/// Other programs' load falls on both sides alike. Where leaving the waits out changes a clear verdict, a
/// command caused its own, as by waking a server that then took its CPU.
pub(super) fn doubt_left_out_waits(time: &mut Figure, wall_time: &Figure) {
    let bounds = |figure: &Figure| figure.change?.bounds.filter(|_| figure.verdict != Verdict::Inconclusive);
    if let Some((own, plain)) = bounds(time).zip(bounds(wall_time))
        && time.verdict != wall_time.verdict
        && (own.1 < plain.0 || plain.1 < own.0)
    {
        let text = "one command waited longer for a CPU than the other, so time and wall-time disagree";
        time.object(Reason::new(Cause::Busy, text).with_remedy("judge by --metric wall-time or cpu-time"));
    }
}

#[cfg(test)]
mod tests {
    use cyclometer::{Amount, Reading, Scope, Unit};
    use cyclometer_compare::{TIME, Trial};

    use super::*;

    /// Pairs that all have the same change, from a baseline of 100.
    fn figure(candidate: f64, are_bounds: [bool; 2]) -> Figure {
        let mut trial = Trial::new(Criteria::default().rule(TIME, 1));
        (0..12).for_each(|_| trial.push(100.0, candidate));
        trial.figure(are_bounds.map(|is_bound| {
            let value = Value::Exact(Amount::Count(0));
            let value =
                if is_bound { value.weaken(Reason::new(Cause::Imprecise, "an upper bound")) } else { value };
            Reading::new(TIME, value, Unit::Bytes, "synthetic", Scope::of("test"))
        }))
    }

    #[test]
    fn an_upper_bound_decides_only_what_any_smaller_peak_would() {
        let criteria = Criteria { limits: vec!["50%".parse().unwrap()], ..Criteria::default() };
        let cases = [
            (100.0, [false, false], Verdict::Same),
            (100.0, [true, true], Verdict::Inconclusive),
            (200.0, [true, false], Verdict::Slower),
            (120.0, [true, false], Verdict::Inconclusive),
            (50.0, [false, true], Verdict::Faster),
            (200.0, [false, true], Verdict::Inconclusive),
        ];
        for (candidate, are_bounds, expected) in cases {
            let mut peak = figure(candidate, are_bounds);
            doubt_bounded_peak(&mut peak, &criteria);
            assert_eq!(peak.verdict, expected, "{candidate} {are_bounds:?}");
        }
    }

    #[test]
    fn a_change_that_lies_wholly_in_the_waits_is_not_called_the_same() {
        let verdict = |time: f64, wall_time: f64| {
            let mut time = figure(time, [false; 2]);
            doubt_left_out_waits(&mut time, &figure(wall_time, [false; 2]));
            time.verdict
        };
        assert_eq!([verdict(100.0, 150.0), verdict(105.0, 110.0)], [Verdict::Inconclusive, Verdict::Slower]);
    }
}
