//! From totals to the instructions in one iteration.
//!
//! The count of 2n iterations less that of n is exactly n iterations: the meter's own cost and
//! whatever the compiler hoisted out of the loop cancel. That holds only if every iteration costs the
//! same, so the result is called exact only if every other run lies on the line through those two
//! points, and that line passes near 0. Otherwise it is a mean, and marked.

use cyclometer::{Cause, Reason, Value};

use crate::counting::amount;
use crate::timing::Timing;
use crate::worker::Work;

/// The most that the code before a loop is taken to cost.
const LARGEST_PREAMBLE: f64 = 200.0;
/// A compiler may give a loop's first turn code of its own.
const LARGEST_PEELING: f64 = 4.0;
/// A body with a span for each call pays the meter each time.
const MOST_SPANS: u64 = 8;
const MOST_CONFIRMING_SPANS: u64 = 32;

/// What a source counted over the spans of one run.
#[derive(Clone, Copy, Debug)]
pub(super) struct Total {
    pub(super) count: u64,
    pub(super) spans: u64,
}

pub(super) type Source<'a> = dyn FnMut(Work) -> Result<Total, Reason> + 'a;

/// How much to ask of a source.
#[derive(Clone, Copy, Debug)]
pub(super) struct Effort {
    /// The instructions that n iterations should come to.
    pub(super) target: u64,
    /// The most instructions to spend on a longer run that confirms the line.
    pub(super) confirming_budget: u64,
    /// An iteration with more instructions is counted once, and so cannot be exact.
    pub(super) longest_repeated: Option<u64>,
    pub(super) most_iterations: u64,
    pub(super) timed: Timed,
    pub(super) pinned_iterations: Option<u64>,
    /// The share by which the source itself varies between identical runs.
    pub(super) noise: f64,
}

/// The shape of a timed sample.
#[derive(Clone, Copy, Debug)]
pub(super) struct Timed {
    iterations: u64,
    /// The iterations in each span.
    batch: u64,
}

impl Timed {
    pub(super) fn of(timing: &Timing) -> Self {
        Self { iterations: timing.iterations, batch: timing.iterations.div_ceil(timing.spans) }
    }

    /// The largest n, and the longest confirming run. A counted run is one batch, so it must not hold
    /// more inputs than a timed batch did.
    fn limits(self, is_per_call: bool) -> (u64, u64) {
        if is_per_call {
            (self.iterations.min(MOST_SPANS), self.iterations.min(MOST_CONFIRMING_SPANS))
        } else if self.batch < self.iterations {
            (self.batch / 2, self.batch)
        } else {
            // Rounded, so that two runs of one build mostly choose alike.
            (self.iterations, self.iterations.checked_next_power_of_two().unwrap_or(u64::MAX))
        }
    }
}

/// What the apparatus costs.
#[derive(Clone, Copy, Debug)]
pub(super) struct Calibration {
    pub(super) span: u64,
    pub(super) each_iteration: u64,
}

pub(super) struct Slope {
    pub(super) value: Value,
    pub(super) iterations: u64,
    pub(super) longest_run: u64,
}

pub(super) fn calibrate(source: &mut Source<'_>) -> Result<Calibration, Reason> {
    let mut least =
        |iterations| Ok(source(Work::Empty(iterations))?.count.min(source(Work::Empty(iterations))?.count));
    let (span, short, long): (u64, u64, u64) = (least(0)?, least(8)?, least(16)?);
    Ok(Calibration { span, each_iteration: (long.saturating_sub(short) + 4) / 8 })
}

#[inline(never)]
pub(super) fn measure(
    source: &mut Source<'_>,
    calibration: Calibration,
    effort: Effort,
) -> Result<Slope, Reason> {
    let mut run = |iterations| {
        let total = source(Work::Body(iterations))?;
        Ok::<_, Reason>((total.count as f64 - (total.spans * calibration.span) as f64, total.spans))
    };
    let (one, spans_of_one) = run(1)?;
    if effort.longest_repeated.is_some_and(|longest| one > longest as f64) {
        let reason = Reason::new(Cause::Imprecise, super::COUNTED_ONCE)
            .with_remedy("add --count-iterations 1, or judge by --metric instructions");
        return Ok(Slope { value: Value::Estimated(amount(one), reason), iterations: 1, longest_run: 1 });
    }
    let (two, spans_of_two) = run(2)?;
    let (most, longest) = effort.timed.limits(spans_of_two > spans_of_one);
    // From the count and not the time, so that two runs of one build choose alike.
    let fitting = (effort.target / one.max(1.0) as u64).min(most).min(effort.most_iterations).max(1);
    let iterations = effort.pinned_iterations.unwrap_or(1 << fitting.ilog2());
    let (single, double) =
        if iterations == 1 { (one, two) } else { (run(iterations)?.0, run(2 * iterations)?.0) };
    let again = run(iterations)?.0;

    let (difference, noise, n) = (double - single, effort.noise * double.abs(), iterations as f64);
    let off_line =
        |iterations: u64, count: f64| (count - single - (iterations as f64 - n) * difference / n).abs();
    let mut is_steady =
        (again - single).abs() <= noise && (single - difference).abs() <= LARGEST_PREAMBLE + 2.0 * noise;
    if effort.noise == 0.0 {
        is_steady &= difference % n == 0.0 && off_line(1, one).max(off_line(2, two)) <= LARGEST_PEELING;
    }
    let (mut mean, mut longest_run) = ((single + double + again).max(0.0) / (4.0 * n), 2 * iterations);
    let confirming = longest.min(1 << (effort.confirming_budget / mean.max(1.0) as u64).max(1).ilog2());
    if confirming > longest_run && effort.pinned_iterations.is_none() {
        let count = run(confirming)?.0;
        is_steady &= off_line(confirming, count) <= 2.0 * noise * confirming as f64 / n;
        (mean, longest_run) = (count.max(0.0) / confirming as f64, confirming);
    }
    let value = if is_steady && difference >= 0.0 {
        Value::Exact(amount(difference / n))
    } else {
        let reason =
            Reason::new(Cause::Imprecise, "a mean, since the count differs from one iteration to the next")
                .with_remedy("fix the body's seeds and state, or raise --count-iterations");
        Value::Estimated(amount(mean), reason)
    };
    Ok(Slope { value, iterations, longest_run })
}

#[cfg(test)]
mod tests {
    use super::*;

    const EFFORT: Effort = Effort {
        target: 10_000,
        confirming_budget: 0,
        longest_repeated: None,
        most_iterations: 1024,
        timed: Timed { iterations: 4000, batch: 4000 },
        pinned_iterations: None,
        noise: 0.0,
    };

    /// A simulated source whose span costs 3,300 and whose loop costs 17 and 3 a turn.
    fn slope(effort: Effort, is_per_call: bool, mut body: impl FnMut() -> u64) -> Slope {
        let mut source = |work| {
            Ok(match work {
                Work::Empty(n) => Total { count: 3300 + 3 * n, spans: 1 },
                Work::Body(n) => {
                    let spans = if is_per_call { n } else { 1 };
                    Total { count: spans * 3300 + 17 + (0..n).map(|_| 3 + body()).sum::<u64>(), spans }
                }
            })
        };
        let calibration = calibrate(&mut source).unwrap();
        assert_eq!((calibration.span, calibration.each_iteration), (3300, 3));
        measure(&mut source, calibration, effort).unwrap()
    }

    #[test]
    fn the_meter_and_the_preamble_cancel_at_every_size() {
        for size in [0, 233, 9_000, 1 << 30] {
            assert_eq!(slope(EFFORT, false, || size).value.exact_count(), Some(size + 3));
            assert_eq!(slope(EFFORT, true, || size).value.exact_count(), Some(size + 3));
        }
        assert_eq!(slope(EFFORT, true, || 1).iterations, MOST_SPANS);
    }

    #[test]
    fn a_body_that_varies_gives_a_marked_mean() {
        let mut calls = 0;
        let growing = slope(EFFORT, false, || {
            calls += 1;
            20_000 + calls
        });
        assert_eq!(growing.value.quality(), "estimated");
        assert!((20_000.0..20_030.0).contains(&growing.value.amount().unwrap().as_f64()));
    }

    /// A body that costs each of `costs` in turn.
    fn cycling(effort: Effort, costs: &[u64]) -> Slope {
        let mut costs = costs.iter().cycle();
        slope(effort, false, || *costs.next().unwrap())
    }

    #[test]
    fn a_short_period_is_never_exact() {
        for most_iterations in [2, 16, 1024] {
            for costs in [&[2, 2, 92][..], &[2, 92, 2], &[92, 2, 2], &[2, 92]] {
                let value = cycling(Effort { most_iterations, ..EFFORT }, costs).value;
                assert_eq!(value.quality(), "estimated", "{most_iterations} {costs:?}");
            }
        }
    }

    #[test]
    fn a_longer_run_finds_the_costly_end_of_a_corpus() {
        let corpus = [[1000; 256], [9000; 256]].concat();
        for noise in [0.0, 5e-4] {
            let effort = Effort { confirming_budget: 1 << 23, noise, ..EFFORT };
            let Slope { value, longest_run, .. } = cycling(effort, &corpus);
            assert_eq!((value.quality(), longest_run), ("estimated", 4096));
            assert_eq!(value.amount().unwrap().as_f64().round(), 5003.0);
            assert_eq!(cycling(effort, &[1000]).value.exact_count(), Some(1003));
        }
    }

    #[test]
    fn no_run_outgrows_the_budget_or_a_timed_batch() {
        let effort = Effort { confirming_budget: 1 << 20, ..EFFORT };
        assert_eq!(cycling(effort, &[4000]).longest_run, 256);
        let timed = Timed { iterations: 4000, batch: 10 };
        assert_eq!(cycling(Effort { timed, ..effort }, &[1]).longest_run, 10);
    }

    #[test]
    fn an_iteration_too_long_to_repeat_runs_once_and_is_marked() {
        let effort = Effort { longest_repeated: Some(50_000), ..EFFORT };
        assert_eq!(cycling(effort, &[40_000]).value.exact_count(), Some(40_003));
        let mut costs = [60_000].into_iter();
        let value = slope(effort, false, || costs.next().expect("only one iteration")).value;
        assert_eq!((value.quality(), value.amount().unwrap().as_f64()), ("estimated", 60_020.0));
    }

    #[test]
    fn a_pinned_count_is_used() {
        assert_eq!(slope(Effort { pinned_iterations: Some(5), ..EFFORT }, false, || 9).iterations, 5);
    }
}
