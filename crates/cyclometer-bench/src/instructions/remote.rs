//! Counting in workers: one process for the whole suite, replaced only if a case ends it.

use std::path::Path;
use std::time::{Duration, Instant};

use cyclometer::{Cause, Modes, Reason, Scope, Value};

use super::callgrind;
use super::slope::{self, Calibration, Effort, Slope, Timed, Total};
use super::tracing::{self, Stride};
use crate::Case;
use crate::counting::amount;
use crate::options::Options;
use crate::results::Measurement;
use crate::worker::{Address, Errand, Observer, Printing, Program, Ran, Ready, Work, Worker};

/// At its best, callgrind makes the iterations that it needs take this many times one native iteration.
const CALLGRIND_COST: f64 = 50.0;
/// Callgrind needs about a second for the four iterations that show such a count to be exact.
const LONGEST_REPEATED_FOR_SHOW: u64 = 1 << 25;
/// A clock run of this length hides the clock's own cost, and is seldom preempted.
const CLOCK_RUN_NS: f64 = 50e3;
/// Beyond this length load can stretch every run of a body, even the fastest.
const UNDISTURBED_NS: f64 = 500e3;

#[derive(Clone, Copy, Debug)]
pub(super) enum Method<'a> {
    Callgrind(&'a Path),
    Step,
    SystemCalls,
}

impl Method<'_> {
    pub(super) fn source(self) -> &'static str {
        match self {
            Self::Callgrind(_) => "callgrind",
            Self::Step => "single-step",
            Self::SystemCalls => "ptrace",
        }
    }

    pub(super) fn scope(self) -> Scope {
        match self {
            Self::Callgrind(_) => Scope::of("all threads of the process").in_modes(Modes::User),
            Self::Step => Scope::of("calling thread only").in_modes(Modes::User),
            Self::SystemCalls => Scope::of("calling thread only"),
        }
    }
}

pub(super) struct Remote<'a> {
    method: Method<'a>,
    options: &'a Options,
    session: u32,
    worker: Option<Worker>,
    pub(super) calibration: Option<Calibration>,
    /// Why new workers in a row were lost before their first case was set up.
    false_starts: Vec<Reason>,
}

impl<'a> Remote<'a> {
    pub(super) fn new(method: Method<'a>, options: &'a Options, session: u32) -> Self {
        Self { method, options, session, worker: None, calibration: None, false_starts: Vec::new() }
    }

    #[inline(never)]
    pub(super) fn count(&mut self, case: &Case, measurement: &Measurement) -> Result<Slope, Reason> {
        let (method, options) = (self.method, self.options);
        let iteration =
            Duration::try_from_secs_f64(measurement.timing.summary.median / 1e9).unwrap_or_default();
        if matches!(method, Method::Callgrind(_)) && iteration > options.count_time().div_f64(CALLGRIND_COST)
        {
            let reason = Reason::new(Cause::Busy, "an iteration is too long for callgrind's time budget");
            return Err(reason.with_remedy("raise --count-time"));
        }
        let (worker, ready) =
            Self::set_up(&mut self.worker, &mut self.false_starts, method, options, self.session, case)?;
        if ready.definition != measurement.definition {
            return Err(Reason::new(Cause::Failed, "the worker defines this case differently"));
        }
        let deadline = Instant::now() + options.count_time();
        // Lazy statics and the allocator settle before anything is counted.
        let first_call = worker.run(Observer::Clock, Work::Body(1), deadline)?;
        if iteration < Duration::from_millis(10) {
            worker.run(Observer::Clock, Work::Body(2), deadline)?;
        }
        let mut source = |work| {
            let mut traced = |stride| tracing::run(worker, &ready, stride, work, deadline, &mut |_| ());
            let (spans, counts) = match method {
                Method::Step => traced(Stride::Instruction { limit: options.step_limit() })?,
                Method::SystemCalls => traced(Stride::SystemCallEdge)?,
                Method::Callgrind(_) => worker
                    .run(Observer::Callgrind, work, deadline)
                    .map(|ran| (ran.times.spans, ran.numbers))?,
            };
            // Spans before the last ones belong to a form that the routine abandoned.
            match counts.len().checked_sub(spans as usize) {
                Some(first) => Ok(Total { count: counts[first..].iter().sum(), spans }),
                None => {
                    Err(Reason::new(Cause::Failed, format!("{} did not report every span", method.source())))
                }
            }
        };
        let calibration = match self.calibration {
            Some(calibration) => calibration,
            None => *self.calibration.insert(slope::calibrate(&mut source)?),
        };
        let effort = |target, confirming_budget, most_iterations| Effort {
            target,
            confirming_budget,
            longest_repeated: options.are_instructions_only_shown().then_some(LONGEST_REPEATED_FOR_SHOW),
            most_iterations,
            timed: Timed::of(&measurement.timing),
            pinned_iterations: options.count_iterations,
            noise: 0.0,
        };
        let mut slope = match method {
            Method::Callgrind(_) => slope::measure(&mut source, calibration, effort(1 << 18, 1 << 23, 1024))?,
            Method::Step => slope::measure(&mut source, calibration, effort(1 << 10, 0, 16))?,
            Method::SystemCalls => {
                let iterations = measurement.count_iterations;
                let total = source(Work::Body(iterations))?;
                let calls = total.count.saturating_sub(total.spans * calibration.span) as f64 / 2.0;
                let value = Value::Exact(amount(calls / iterations as f64));
                Slope { value, iterations, longest_run: iterations }
            }
        };
        if !matches!(method, Method::Callgrind(_))
            && is_far_cheaper(worker, case, measurement, &first_call, deadline)?
        {
            slope.value = of_another_state(slope.value);
        }
        Ok(slope)
    }

    /// Only times the body, on behalf of a worker that valgrind slows too much to be timed.
    pub(super) fn finds_another_state(
        &mut self,
        case: &Case,
        measurement: &Measurement,
    ) -> Result<bool, Reason> {
        let Self { method, options, session, .. } = *self;
        let (worker, _) =
            Self::set_up(&mut self.worker, &mut self.false_starts, method, options, session, case)?;
        let deadline = Instant::now() + options.count_time();
        let first_call = worker.run(Observer::Clock, Work::Body(1), deadline)?;
        is_far_cheaper(worker, case, measurement, &first_call, deadline)
    }

    #[inline(never)]
    fn set_up<'w>(
        slot: &'w mut Option<Worker>,
        false_starts: &mut Vec<Reason>,
        method: Method<'_>,
        options: &Options,
        session: u32,
        case: &Case,
    ) -> Result<(&'w mut Worker, Ready), Reason> {
        // A `main` that cannot run twice would otherwise be tried again for every case.
        if let [first, .., last] = false_starts.as_slice()
            && (first == last || false_starts.len() > 4)
        {
            return Err(last.clone());
        }
        let (worker, is_new) = match (slot.take().filter(|worker| !worker.is_lost()), method) {
            (Some(worker), _) => (worker, false),
            (None, Method::Callgrind(valgrind)) => (callgrind::start(valgrind)?, true),
            (None, _) => (Worker::start(&Program::own(), Errand::SERVE, Printing::Noticed)?, true),
        };
        let worker = slot.insert(worker);
        let address = Address { session, name: case.name.clone() };
        let ready = worker.select(address, Instant::now() + options.count_time());
        match &ready {
            Err(reason) if is_new && worker.is_lost() => false_starts.push(reason.clone()),
            _ => false_starts.clear(),
        }
        Ok((worker, ready?))
    }
}

/// This cause outweighs any other doubt about a count.
pub(super) fn of_another_state(value: Value) -> Value {
    let text = "the body ran far faster in a worker than where it was timed, so its state differs";
    let reason =
        Reason::new(Cause::Imprecise, text).with_remedy("build the state in this case's own bench_with");
    value.amount().map_or(value, |count| Value::Estimated(count, reason))
}

/// Whether an iteration in the worker takes a small share of the fastest timed one. It comes after the
/// counting, which would not repeat if it followed runs whose length depends on a time.
#[inline(never)]
fn is_far_cheaper(
    worker: &mut Worker,
    case: &Case,
    measurement: &Measurement,
    first_call: &Ran,
    deadline: Instant,
) -> Result<bool, Reason> {
    // Contention alone can change the time of several threads many times over.
    if case.threads > 1 {
        return Ok(false);
    }
    let timed_ns = measurement.timing.fastest_ns;
    let bound_ns = timed_ns / if timed_ns < UNDISTURBED_NS { 4.0 } else { 16.0 };
    // A slow body is not worth running again; preemption is small beside it.
    if bound_ns > 10e6 {
        return Ok(!first_call.has_printed && (first_call.times.nanoseconds as f64) < bound_ns);
    }
    let iterations = ((CLOCK_RUN_NS / timed_ns.max(1.0)) as u64).clamp(1, measurement.timing.iterations);
    // Any one run may be preempted.
    for _ in 0..3 {
        let ran = worker.run(Observer::Clock, Work::Body(iterations), deadline)?;
        // Printing costs what its reader makes it cost, and the timed process had another reader.
        if ran.has_printed {
            return Ok(false);
        }
        // A coarse clock reads 0 for a brief run, which shows nothing.
        if (ran.times.nanoseconds as f64).max(measurement.timing.resolution_ns) < bound_ns * iterations as f64
        {
            return Ok(true);
        }
    }
    Ok(false)
}
