//! One run of a body for a given number of iterations, under one meter.
//!
//! A routine brackets what is to be measured with `open` and `close`, once or in several spans. Both
//! are out of line and the same for every body, so an empty span calibrates all of them.

use std::hint::black_box;
use std::time::{Duration, Instant};

use cyclometer::{Counters, Readings};

use crate::allocator;
use crate::sys::{self, Mark};

/// A body in its loop.
pub(crate) type Routine<'a> = dyn FnMut(&mut Sample) + 'a;

/// What observes the spans. Only one ever does, so that none disturbs another.
pub(crate) enum Meter {
    Clock,
    /// Collects the readings of each span.
    Counters(Box<Counters>, Vec<Readings>),
    Allocator,
    /// The process runs under callgrind, which writes a total for each span.
    Callgrind,
    /// The parent traces this thread.
    Tracer,
}

/// The handle through which a routine learns its iteration count and marks its spans.
pub struct Sample {
    iterations: u64,
    meter: Meter,
    /// Whether the count must be a linear function of the iterations: one batch, and one thread.
    pub(crate) is_linear: bool,
    began: Instant,
    opened: Instant,
    outcome: Outcome,
}

/// What a run came to. The times are 0 unless the meter is the clock.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Outcome {
    /// The time within spans.
    pub(crate) measured: Duration,
    /// The time until the end of the last span, so with the making of inputs.
    pub(crate) wall: Duration,
    pub(crate) spans: u64,
    /// The routine timed itself, so the clock's cost is not in `measured`.
    pub(crate) is_self_timed: bool,
}

/// Runs `routine` under conditions as close as can be to those in which it is timed.
pub(crate) fn run(routine: &mut Routine<'_>, iterations: u64, meter: Meter) -> Outcome {
    Sample::new(iterations, meter, false).run(routine)
}

/// Runs `routine` so that each further iteration adds the same count.
pub(crate) fn run_linear(routine: &mut Routine<'_>, iterations: u64, meter: Meter) -> Outcome {
    Sample::new(iterations, meter, true).run(routine)
}

/// Open counters, which each run borrows as its meter.
pub(crate) struct CountedRuns(Sample);

impl CountedRuns {
    pub(crate) fn new(counters: Counters, is_linear: bool) -> Self {
        Self(Sample::new(0, Meter::Counters(Box::new(counters), Vec::new()), is_linear))
    }

    /// The readings of each span.
    pub(crate) fn run(&mut self, routine: &mut Routine<'_>, iterations: u64) -> Vec<Readings> {
        self.0.iterations = iterations;
        self.0.begin();
        self.0.run(routine);
        match &mut self.0.meter {
            Meter::Counters(_, spans) => std::mem::take(spans),
            _ => Vec::new(),
        }
    }
}

/// The routine with no body: with no iterations it is the bare span, and with some the bare loop.
pub(crate) fn empty(sample: &mut Sample) {
    sample.repeat(&mut || ());
}

impl Sample {
    fn new(iterations: u64, meter: Meter, is_linear: bool) -> Self {
        let now = Instant::now();
        Self { iterations, meter, is_linear, began: now, opened: now, outcome: Outcome::default() }
    }

    fn run(&mut self, routine: &mut Routine<'_>) -> Outcome {
        routine(black_box(self));
        assert!(self.outcome.spans > 0, "the benchmark never ran its body, so nothing was measured");
        self.outcome
    }

    /// How often the body is to run.
    #[inline]
    pub fn iterations(&self) -> u64 {
        self.iterations
    }

    /// Whether instructions are being counted, in runs that are far shorter than a timed sample.
    pub fn is_linear(&self) -> bool {
        self.is_linear
    }

    /// Starts a form, and forgets any spans before it.
    pub fn begin(&mut self) {
        self.outcome = Outcome::default();
        match &mut self.meter {
            Meter::Clock => self.began = Instant::now(),
            Meter::Counters(_, spans) => spans.clear(),
            Meter::Allocator => drop(allocator::take()),
            Meter::Callgrind | Meter::Tracer => {}
        }
    }

    /// Starts a span.
    #[inline(never)]
    pub fn open(&mut self) {
        match &mut self.meter {
            Meter::Clock => {
                sys::show_span(true);
                self.opened = Instant::now();
            }
            Meter::Counters(counters, _) => counters.start(),
            Meter::Allocator => allocator::set_counting(true),
            Meter::Callgrind => sys::callgrind::zero(),
            Meter::Tracer => sys::mark(Mark::Open),
        }
    }

    /// Ends a span.
    #[inline(never)]
    pub fn close(&mut self) {
        match &mut self.meter {
            Meter::Clock => {
                let now = Instant::now();
                sys::show_span(false);
                self.outcome.measured += now - self.opened;
                self.outcome.wall = now - self.began;
            }
            Meter::Counters(counters, spans) => spans.push(counters.stop()),
            Meter::Allocator => allocator::set_counting(false),
            Meter::Callgrind => sys::callgrind::dump(),
            Meter::Tracer => sys::mark(Mark::Close),
        }
        self.outcome.spans += 1;
    }

    /// Replaces the time of the spans so far with one that the routine took itself.
    pub fn set_time(&mut self, measured: Duration) {
        self.outcome.measured = measured;
        self.outcome.is_self_timed = true;
    }
}
