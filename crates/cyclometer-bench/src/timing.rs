//! The timing pass: the first call, a warm-up that finds the iteration count, then the samples.
//! No counter is open meanwhile.

use std::time::Duration;

use cyclometer::{Amount, Cause, Reason, Value};

use crate::sample::{self, Meter, Outcome};
use crate::statistics::Summary;

/// A slow body gets at least this many samples, whatever the time limit.
const FEWEST_SAMPLES: usize = 5;
/// With the making of its inputs, a sample may take this many times its target.
const SETUP_ALLOWANCE: f64 = 4.0;
const MOST_ITERATIONS: u64 = 1 << 36;
/// From one run to the next, since a body's cost may grow faster than its iterations.
const LARGEST_GROWTH: f64 = 8.0;

/// How long to measure. What is not set comes from the next level: options, case, defaults.
#[derive(Clone, Copy, Debug, Default)]
pub struct Pace {
    /// How many samples to take.
    pub samples: Option<u32>,
    /// The iterations in each sample, in place of a calibrated count.
    pub iterations: Option<u64>,
    /// How long a sample should last.
    pub sample_time: Option<Duration>,
    /// How long all samples together should last, in place of `sample_time`.
    pub total_time: Option<Duration>,
    /// How long the body runs before the first sample.
    pub warm_up: Option<Duration>,
    /// When to stop taking samples of a slow body.
    pub max_time: Option<Duration>,
}

impl Pace {
    /// These settings, with `fallback` for those that are not set.
    #[must_use]
    pub fn or(self, fallback: Self) -> Self {
        Self {
            samples: self.samples.or(fallback.samples),
            iterations: self.iterations.or(fallback.iterations),
            sample_time: self.sample_time.or(fallback.sample_time),
            total_time: self.total_time.or(fallback.total_time),
            warm_up: self.warm_up.or(fallback.warm_up),
            max_time: self.max_time.or(fallback.max_time),
        }
    }

    pub(crate) fn samples(&self) -> u32 {
        self.samples.unwrap_or(32).max(1)
    }

    pub(crate) fn sample_time(&self) -> Duration {
        let share = self.total_time.map(|total| total / self.samples());
        self.sample_time.or(share).unwrap_or(Duration::from_millis(5))
    }

    pub(crate) fn warm_up(&self) -> Duration {
        self.warm_up.unwrap_or(Duration::from_millis(20))
    }

    /// Whoever asks for a number or length of samples gets them, unless they also set a limit.
    pub(crate) fn max_time(&self) -> Option<Duration> {
        let is_explicit = self.samples.is_some() || self.sample_time.is_some() || self.total_time.is_some();
        self.max_time.or((!is_explicit).then_some(Duration::from_secs(3)))
    }
}

/// What timing itself costs.
#[derive(Clone, Copy, Debug)]
pub(crate) struct ClockCost {
    /// What an empty span reads. It is subtracted.
    pub(crate) span_ns: f64,
    /// One turn of an empty loop. It is not subtracted, since it overlaps with a real body.
    pub(crate) loop_ns: f64,
    /// The smallest step of the clock that was seen.
    pub(crate) resolution_ns: f64,
}

impl ClockCost {
    pub(crate) fn measure() -> Self {
        let time =
            |iterations| nanoseconds(sample::run(&mut sample::empty, iterations, Meter::Clock).measured);
        let median =
            |runs, each: &dyn Fn() -> f64| Summary::of(&(0..runs).map(|_| each()).collect::<Vec<_>>());
        // A mean of spans sees below one step of a coarse clock.
        let span_ns = median(9, &|| (0..32).map(|_| time(0)).sum::<f64>() / 32.0).median;
        let first_step = || (0..24).map(|power| time(1 << power)).find(|time| *time > 0.0).unwrap_or(0.0);
        Self {
            span_ns,
            loop_ns: median(9, &|| (time(20_000) - span_ns).max(0.0) / 20_000.0).median,
            resolution_ns: median(9, &first_step).min,
        }
    }

    /// Why spans of this length give only an estimate, if they do.
    pub(crate) fn doubt(&self, span_ns: f64, is_self_timed: bool) -> Option<Reason> {
        (!is_self_timed && span_ns < 10.0 * self.span_ns.max(self.resolution_ns)).then(|| {
            Reason::new(Cause::Imprecise, "each timed span is under ten times the clock's own cost or step")
                .with_remedy("give each iteration more work")
        })
    }
}

/// The times of one benchmark, in nanoseconds an iteration.
#[derive(Clone, Debug)]
pub(crate) struct Timing {
    pub(crate) first_call_ns: f64,
    pub(crate) iterations: u64,
    pub(crate) spans: u64,
    /// In the order taken.
    pub(crate) samples_ns: Vec<f64>,
    pub(crate) summary: Summary,
    /// The least over every run, with the clock's cost. Load seldom reaches the brief early ones.
    pub(crate) fastest_ns: f64,
    pub(crate) resolution_ns: f64,
    pub(crate) is_self_timed: bool,
    doubt: Option<Reason>,
}

impl Timing {
    /// `run` runs the body that many times under the clock.
    pub(crate) fn measure(pace: &Pace, clock: &ClockCost, run: &mut dyn FnMut(u64) -> Outcome) -> Self {
        let net_ns = |outcome: &Outcome| {
            let spans = if outcome.is_self_timed { 0 } else { outcome.spans };
            (nanoseconds(outcome.measured) - spans as f64 * clock.span_ns).max(0.0)
        };
        let mut fastest_ns = f64::INFINITY;
        let run = &mut |iterations| {
            let outcome = run(iterations);
            fastest_ns = fastest_ns.min(nanoseconds(outcome.measured) / iterations as f64);
            outcome
        };
        let first = run(1);
        let iterations = warm_up(pace, run);
        let mut samples_ns = Vec::new();
        let (mut spent, mut last) = (Duration::ZERO, first);
        while samples_ns.len() < pace.samples() as usize {
            if samples_ns.len() >= FEWEST_SAMPLES && pace.max_time().is_some_and(|limit| spent >= limit) {
                break;
            }
            last = run(iterations);
            spent += last.wall;
            samples_ns.push(net_ns(&last) / iterations as f64);
        }
        let summary = Summary::of(&samples_ns);
        let span_ns = summary.median * iterations as f64 / last.spans as f64;
        let doubt = clock.doubt(span_ns, last.is_self_timed);
        let (spans, is_self_timed) = (last.spans, last.is_self_timed);
        Self {
            first_call_ns: net_ns(&first),
            iterations,
            spans,
            samples_ns,
            summary,
            fastest_ns,
            resolution_ns: clock.resolution_ns,
            is_self_timed,
            doubt,
        }
    }

    pub(crate) fn median(&self) -> Value {
        self.doubt.iter().cloned().fold(Value::Exact(Amount::Real(self.summary.median)), Value::weaken)
    }
}

/// Runs the body until it is warm, and gives the iteration count that fills a sample.
pub(crate) fn warm_up(pace: &Pace, run: &mut dyn FnMut(u64) -> Outcome) -> u64 {
    let target = pace.sample_time().as_secs_f64().max(1e-9);
    let mut iterations = pace.iterations.unwrap_or(1);
    let (mut spent, mut full_runs) = (Duration::ZERO, 0);
    loop {
        let outcome = run(iterations);
        // A routine that reports no time at all must still come to an end.
        spent += outcome.wall.max(Duration::from_micros(1));
        let fill = outcome.measured.as_secs_f64().max(outcome.wall.as_secs_f64() / SETUP_ALLOWANCE) / target;
        if fill < 0.9 && pace.iterations.is_none() && iterations < MOST_ITERATIONS {
            iterations =
                ((iterations as f64 * fill.recip().min(LARGEST_GROWTH)).ceil() as u64).min(MOST_ITERATIONS);
            full_runs = 0;
            continue;
        }
        // One long run may only have been preempted, so it takes a second to settle the count.
        full_runs += 1;
        if full_runs >= 2 || outcome.wall >= Duration::from_secs(1) {
            spend(pace.warm_up().saturating_sub(spent), pace, iterations, run);
            return iterations;
        }
    }
}

/// Runs the body for `time` in a few long runs, since a criterion benchmark repeats its setup for each.
/// A pinned count is kept, as the body may not bear more.
pub(crate) fn spend(
    mut time: Duration,
    pace: &Pace,
    mut iterations: u64,
    run: &mut dyn FnMut(u64) -> Outcome,
) {
    while !time.is_zero() {
        let wall = run(iterations).wall.max(Duration::from_micros(1));
        time = time.saturating_sub(wall);
        if pace.iterations.is_some() {
            continue;
        }
        // A routine whose time does not follow its iterations would never use up the rest.
        if iterations == MOST_ITERATIONS {
            return;
        }
        let growth = time.div_duration_f64(wall).min(LARGEST_GROWTH);
        iterations = ((iterations as f64 * growth).ceil() as u64).clamp(1, MOST_ITERATIONS);
        // Otherwise ever smaller remainders would each take a run.
        if growth < 0.05 {
            return;
        }
    }
}

pub(crate) fn nanoseconds(time: Duration) -> f64 {
    time.as_nanos() as f64
}

#[cfg(test)]
mod tests {
    use super::*;

    const CLOCK: ClockCost = ClockCost { span_ns: 20.0, loop_ns: 0.3, resolution_ns: 20.0 };

    /// A simulated body: `cost` gives the nanoseconds of a run from its number and iterations.
    fn timing(pace: Pace, setup_ns: u64, cost: impl Fn(u32, u64) -> u64) -> Timing {
        let mut runs = 0;
        Timing::measure(&pace, &CLOCK, &mut |iterations| {
            runs += 1;
            let measured = Duration::from_nanos(cost(runs, iterations) + 20);
            let wall = measured + Duration::from_nanos(setup_ns * iterations);
            Outcome { measured, wall, spans: 1, is_self_timed: false }
        })
    }

    #[test]
    fn a_slow_first_call_is_shown_apart() {
        let timing = timing(Pace::default(), 0, |run, n| if run == 1 { 50_000_000 } else { 2 * n });
        assert_eq!((timing.first_call_ns, timing.summary.max), (50e6, 2.0));
        assert_eq!((timing.samples_ns.len(), timing.median().quality()), (32, "exact"));
        assert!((2_250_000..=2_750_000).contains(&timing.iterations), "{}", timing.iterations);
    }

    #[test]
    fn one_preemption_does_not_end_the_calibration() {
        let timing = timing(Pace::default(), 0, |run, n| 2 * n + if run == 2 { 40_000_000 } else { 0 });
        assert!(timing.iterations > 2_000_000, "{}", timing.iterations);
    }

    #[test]
    fn a_long_warm_up_takes_few_runs() {
        let (mut runs, mut spent) = (0, Duration::ZERO);
        warm_up(&Pace { warm_up: Some(Duration::from_secs(3)), ..Pace::default() }, &mut |iterations| {
            let wall = Duration::from_nanos(2 * iterations);
            (runs, spent) = (runs + 1, spent + wall);
            Outcome { measured: wall, wall, spans: 1, is_self_timed: false }
        });
        assert!(runs < 20 && (2.8..3.1).contains(&spent.as_secs_f64()), "{runs} runs in {spent:?}");
    }

    #[test]
    fn load_on_every_sample_leaves_the_fastest_time_alone() {
        let timing = timing(Pace::default(), 0, |_, n| 1000 * n * if n > 100 { 9 } else { 1 });
        assert!(timing.summary.min == 9000.0 && timing.fastest_ns < 1001.0, "{timing:?}");
    }

    #[test]
    fn a_slow_body_gets_fewer_samples_unless_they_were_asked_for() {
        assert_eq!(timing(Pace::default(), 0, |_, n| n * 2_000_000_000).samples_ns.len(), 5);
        let pace = Pace { samples: Some(9), ..Pace::default() };
        assert_eq!(timing(pace, 0, |_, n| n * 2_000_000_000).samples_ns.len(), 9);
    }

    #[test]
    fn slow_setup_bounds_the_iterations_and_a_brief_span_is_an_estimate() {
        let timing = timing(Pace::default(), 1_000_000, |_, n| 2 * n);
        assert!(timing.iterations <= 21, "{}", timing.iterations);
        assert_eq!(timing.median().quality(), "estimated");
    }

    #[test]
    fn a_pinned_count_is_kept_and_a_body_that_takes_no_time_ends() {
        assert_eq!(timing(Pace { iterations: Some(7), ..Pace::default() }, 0, |_, n| n).iterations, 7);
        assert_eq!(timing(Pace::default(), 0, |_, _| 0).iterations, MOST_ITERATIONS);
    }
}
