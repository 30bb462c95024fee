//! Instruction counts from the best source that works: the PMU, callgrind, or single-stepping.
//!
//! The three count differently (callgrind counts each element of a `rep` instruction, and stepping
//! sees one thread), so every value names its source.

mod callgrind;
mod decode;
mod pmu;
mod remote;
mod slope;
mod tracing;

pub use self::callgrind::under_callgrind;
pub use self::tracing::{Step, step_through};

use std::path::PathBuf;

use cyclometer::{Amount, Cause, Reading, Reason, Scope, Unit, Value};

use self::pmu::Pmu;
use self::remote::{Method, Remote};
use self::slope::{Calibration, Effort, Slope, Timed};
use crate::metrics::catalog::{INSTRUCTIONS, Metric, SYSCALLS};
use crate::options::Options;
use crate::progress::Progress;
use crate::results::{Measurement, Results, Row};
use crate::sample::Routine;
use crate::{Case, sys};

/// In the scope of a count that saw far fewer iterations than were timed, before their number.
pub(crate) const OVER_THE_FIRST: &str = ", over the first ";
/// In the reason of a count that was not repeated.
pub(crate) const COUNTED_ONCE: &str = "of one iteration, since it is long; others may differ";

/// The argument of `--instructions`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) enum Choice {
    #[default]
    Auto,
    Pmu,
    Valgrind,
    Step,
    Off,
}

impl Choice {
    pub(crate) fn named(name: &str) -> Option<Self> {
        [Self::Auto, Self::Pmu, Self::Valgrind, Self::Step, Self::Off]
            .into_iter()
            .find(|choice| choice.name() == name)
    }

    pub(crate) fn name(self) -> &'static str {
        ["auto", "pmu", "valgrind", "step", "off"][self as usize]
    }
}

/// Each rung is absent if it was not chosen, and otherwise usable or not for a reason.
pub(crate) struct Ladder {
    pmu: Option<Result<Pmu, Reason>>,
    valgrind: Option<Result<PathBuf, Reason>>,
    step: Option<Result<(), Reason>>,
}

impl Ladder {
    pub(crate) fn new(choice: Choice, is_wanted: bool) -> Self {
        let has = |rung| is_wanted && (choice == Choice::Auto || choice == rung);
        Self {
            pmu: has(Choice::Pmu).then(Pmu::find),
            valgrind: has(Choice::Valgrind).then(callgrind::find),
            step: has(Choice::Step).then(sys::stepping_support),
        }
    }

    /// The source that will be tried first.
    pub(crate) fn best_source(&self) -> Result<&str, Reason> {
        match (&self.pmu, self.methods().next()) {
            (Some(Ok(pmu)), _) => Ok(pmu.example.source()),
            (_, Some(method)) => Ok(method.source()),
            _ => Err(self.why_none()),
        }
    }

    /// What counts a metric in a worker when the counting library cannot.
    pub(crate) fn stand_in_for(metric: &Metric) -> Option<&'static str> {
        (metric.name == SYSCALLS && sys::CAN_TRACE).then_some(Method::SystemCalls.source())
    }

    fn methods(&self) -> impl Iterator<Item = Method<'_>> {
        let valgrind = self.valgrind.iter().flatten().map(|path| Method::Callgrind(path));
        valgrind.chain(self.step.iter().flatten().map(|()| Method::Step))
    }

    fn why_none(&self) -> Reason {
        let obstacles = [
            self.pmu.as_ref().and_then(|rung| rung.as_ref().err()),
            self.valgrind.as_ref().and_then(|rung| rung.as_ref().err()),
            self.step.as_ref().and_then(|rung| rung.as_ref().err()),
        ];
        let all = obstacles.into_iter().flatten().cloned().reduce(|earlier, later| both(&earlier, &later));
        all.unwrap_or_else(|| Reason::new(Cause::NotCounted, "turned off by --instructions off"))
    }

    /// Counts with the PMU, while the routine is at hand. What stays unavailable is left to workers.
    #[inline(never)]
    pub(crate) fn count_here(
        &self,
        options: &Options,
        case: &Case,
        routine: &mut Routine<'_>,
        measurement: &mut Measurement,
        results: &mut Results,
    ) {
        let (timed, timed_iterations) = (Timed::of(&measurement.timing), measurement.timing.iterations);
        let Some(reading) = measurement.reading_mut(INSTRUCTIONS) else { return };
        let Some(Ok(pmu)) = &self.pmu else {
            *reading = crate::metrics::unmeasured(INSTRUCTIONS, self.why_none());
            return;
        };
        // Real counters add about one instruction for each interrupt.
        let effort = Effort {
            target: 1 << 21,
            confirming_budget: 1 << 27,
            longest_repeated: None,
            most_iterations: 1 << 15,
            timed,
            pinned_iterations: options.count_iterations,
            noise: 5e-4,
        };
        let in_place = |value: Value, scope| {
            crate::metrics::rescoped(&pmu.example, INSTRUCTIONS, scope).map(|_| value.clone())
        };
        let scope = pmu.example.scope();
        match pmu.count(routine, effort) {
            Ok((slope, calibration)) => {
                let covered = partial(uncontended(scope.clone(), case), slope.longest_run, timed_iterations);
                *reading = in_place(slope.value, covered);
                measurement.instruction_iterations = Some(slope.iterations);
                let span = in_place(Value::Exact(Amount::Count(calibration.span)), scope.clone());
                results.add_overhead(span, Some(calibration.each_iteration as f64));
            }
            Err(reason) => *reading = in_place(Value::Unavailable(reason), scope.clone()),
        }
    }

    /// Fills in what this process could not count, for the rows from `first_row` on.
    #[inline(never)]
    pub(crate) fn count_in_workers(
        &self,
        options: &Options,
        session: u32,
        results: &mut Results,
        first_row: usize,
        progress: &Progress,
    ) {
        let instructions = self.methods().map(|method| (INSTRUCTIONS, method));
        for (name, method) in instructions.chain(sys::CAN_TRACE.then_some((SYSCALLS, Method::SystemCalls))) {
            let mut remote = Remote::new(method, options, session);
            for row in &mut results.rows[first_row..] {
                let Some(measurement) = &mut row.measurement else { continue };
                let Some(reading) = measurement.reading_mut(name).cloned() else { continue };
                let Value::Unavailable(earlier) = reading.value() else { continue };
                let follows_callgrind = reading.source() == "callgrind";
                // What is too long for callgrind is far too long to step.
                if follows_callgrind && earlier.cause() == Cause::Busy {
                    continue;
                }
                progress.show("counting", &row.case.name);
                let mut scope = uncontended(method.scope(), &row.case);
                let value = match remote.count(&row.case, measurement) {
                    Ok(Slope { value, iterations, longest_run }) => {
                        scope = partial(scope, longest_run, measurement.timing.iterations);
                        measurement.instruction_iterations.get_or_insert(iterations);
                        value
                    }
                    Err(reason) if follows_callgrind => {
                        Value::Unavailable(both(&preceded("under callgrind ", earlier), &reason))
                    }
                    Err(reason) if name == SYSCALLS => Value::Unavailable(both(earlier, &reason)),
                    Err(reason) => Value::Unavailable(self.suggesting_valgrind(method, reason)),
                };
                let counted = Reading::new(name, value, Unit::Events, method.source(), scope);
                if options.errand.is_none() {
                    let name = format!("{}, by {}", row.case.name, method.source());
                    crate::journal::measured(&name, &[std::slice::from_ref(&counted)]);
                }
                measurement
                    .readings
                    .iter_mut()
                    .filter(|each| each.name() == name)
                    .for_each(|each| *each = counted.clone());
            }
            if let (Some(Calibration { span, each_iteration }), INSTRUCTIONS) = (remote.calibration, name) {
                let span = Value::Exact(Amount::Count(span));
                let span = Reading::new(name, span, Unit::Events, method.source(), method.scope());
                results.add_overhead(span, Some(each_iteration as f64));
            }
            // Two workers at once could fight over a fixture's port or lock.
            drop(remote);
            if matches!(method, Method::Callgrind(_)) {
                check_states_natively(
                    Remote::new(Method::Step, options, session),
                    &mut results.rows[first_row..],
                );
            }
        }
    }

    fn suggesting_valgrind(&self, method: Method<'_>, reason: Reason) -> Reason {
        let better = match (&self.valgrind, method) {
            (_, Method::Callgrind(_)) => return reason,
            _ if reason.cause() == Cause::Failed || !sys::callgrind::IS_BUILT => return reason,
            (None, _) => "use --instructions valgrind",
            _ => callgrind::INSTALL,
        };
        let remedy = reason.remedy().map_or_else(|| better.to_owned(), |own| format!("{better}, or {own}"));
        reason.with_remedy(remedy)
    }
}

/// Marks callgrind's counts of bodies that depend on what ran before them.
fn check_states_natively(mut native: Remote<'_>, rows: &mut [Row]) {
    let is_callgrinds =
        |reading: &Reading| reading.source() == "callgrind" && reading.value().amount().is_some();
    for Row { case, measurement, .. } in rows {
        let Some(measurement) = measurement else { continue };
        if measurement.readings.iter().any(is_callgrinds)
            && native.finds_another_state(case, measurement) == Ok(true)
        {
            for reading in measurement.readings.iter_mut().filter(|reading| is_callgrinds(reading)) {
                *reading = reading.clone().map(|value| remote::of_another_state(value.clone()));
            }
        }
    }
}

pub(crate) fn preceded(words: &str, reason: &Reason) -> Reason {
    let prefixed = Reason::new(reason.cause(), format!("{words}{}", reason.text()));
    reason.remedy().into_iter().fold(prefixed, Reason::with_remedy)
}

/// Two obstacles, either of whose remedies is enough.
fn both(first: &Reason, second: &Reason) -> Reason {
    let joined = Reason::new(first.cause(), format!("{}; and {}", first.text(), second.text()));
    let remedies: Vec<&str> = first.remedy().into_iter().chain(second.remedy()).collect();
    if remedies.is_empty() { joined } else { joined.with_remedy(remedies.join("; or ")) }
}

fn uncontended(scope: Scope, case: &Case) -> Scope {
    if case.threads == 1 { scope } else { narrowed(&scope, ", with the body on one thread") }
}

fn partial(scope: Scope, counted: u64, timed: u64) -> Scope {
    if counted >= timed / 4 {
        scope
    } else {
        narrowed(&scope, &format!("{OVER_THE_FIRST}{counted} iterations"))
    }
}

fn narrowed(scope: &Scope, limit: &str) -> Scope {
    scope.modes().into_iter().fold(Scope::of(format!("{}{limit}", scope.subject())), Scope::in_modes)
}
