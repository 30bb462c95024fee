//! The passes that a benchmark goes through in this process, one after another.

use cyclometer::{Amount, Plan, Reading, Readings, Scope, Unit, Value};

use crate::instructions::Ladder;
use crate::metrics::Selection;
use crate::metrics::catalog::INSTRUCTIONS;
use crate::options::{Options, UsageError};
use crate::results::{Measurement, Results};
use crate::sample::{self, Meter, Routine};
use crate::timing::{ClockCost, Timing};
use crate::{Case, allocator, counting};

const MOST_COUNTED_ITERATIONS: u64 = 100_000;
/// Each span of a counting pass costs microseconds, and its readings are kept.
const MOST_COUNTED_SPANS: u64 = 512;

pub(crate) struct Passes {
    pub(crate) selection: Selection,
    pub(crate) ladder: Ladder,
    clock: ClockCost,
}

impl Passes {
    pub(crate) fn new(options: &Options) -> Result<Self, UsageError> {
        let selection = Selection::new(options, false)?;
        let ladder = Ladder::new(options.instructions, selection.includes(INSTRUCTIONS));
        Ok(Self { selection, ladder, clock: ClockCost::measure() })
    }

    #[inline(never)]
    pub(crate) fn measure(
        &self,
        options: &Options,
        case: &Case,
        routine: &mut Routine<'_>,
        results: &mut Results,
    ) -> Measurement {
        let pace = options.pace.or(case.pace);
        let timing =
            Timing::measure(&pace, &self.clock, &mut |count| sample::run(routine, count, Meter::Clock));
        let span = Value::Exact(Amount::Real(self.clock.span_ns));
        let span = Reading::new("time", span, Unit::Nanoseconds, "clock", Scope::of("elapsed"));
        results.add_overhead(span, Some(self.clock.loop_ns));

        let within_spans = (timing.iterations.saturating_mul(MOST_COUNTED_SPANS) / timing.spans).max(1);
        let usual = timing.iterations.min(MOST_COUNTED_ITERATIONS).min(within_spans);
        let iterations = options.count_iterations.unwrap_or(usual);
        let calls = iterations.saturating_mul(case.threads as u64);
        let mut count = |plan: &Option<Plan>| match plan
            .as_ref()
            .map(|plan| counting::count(plan, options.multiplexes, routine, iterations, calls))
        {
            Some(Ok(counted)) => {
                counted.span_cost.into_iter().for_each(|cost| results.add_overhead(cost, None));
                counted.per_call
            }
            Some(Err(error)) => {
                results.warn(error.to_string());
                Readings::default()
            }
            None => Readings::default(),
        };
        let (catalog_events, named_events) =
            (count(&self.selection.catalog_plan), count(&self.selection.named_plan));
        let allocated = self.selection.counts_allocations().then(|| {
            sample::run(routine, iterations, Meter::Allocator);
            allocator::take()
        });
        let readings = self.selection.readings(&catalog_events, &named_events, allocated, calls);
        let mut measurement = Measurement {
            definition: case.definition(),
            timing,
            readings,
            count_iterations: iterations,
            instruction_iterations: None,
        };
        self.ladder.count_here(options, case, routine, &mut measurement, results);
        measurement
    }
}
