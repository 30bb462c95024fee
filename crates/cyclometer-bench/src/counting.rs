//! The counting pass for events: one run of the body for each set that fits the hardware.

use cyclometer::{
    Amount, Cause, Counters, Error, Plan, ProcessId, Reading, Readings, Reason, Request, Target, Value,
};

use crate::sample::{self, CountedRuns, Routine};
use crate::statistics::Summary;

/// Figures that describe a state, and so are neither summed nor divided.
pub(crate) const LEVELS: [&str; 1] = ["peak-memory"];

/// Plans `events` for every thread of this process, or else for the calling one.
pub(crate) fn plan(events: &[String]) -> Result<Plan, Error> {
    plan_request(&Request::new(events)?)
}

pub(crate) fn plan_request(request: &Request) -> Result<Plan, Error> {
    let whole = request.clone().target(Target::Process(ProcessId::current())).plan();
    whole.or_else(|_| request.plan())
}

/// What `plan` reads over no work, which tells its names and what is unavailable.
pub(crate) fn probe(plan: &Plan) -> Result<Readings, Error> {
    plan.measure(|| ())
}

/// Readings for each call of a body, and what an empty span read.
pub(crate) struct Counted {
    pub(crate) per_call: Readings,
    pub(crate) span_cost: Vec<Reading>,
}

/// Counters for each pass, or if `multiplexes` one set for all, whose events take turns.
fn openings(plan: &Plan, multiplexes: bool) -> impl Iterator<Item = Result<Counters, Error>> {
    let passes = plan.passes().take(if multiplexes { 1 } else { usize::MAX });
    passes.map(move |pass| if multiplexes { plan.open() } else { pass.open() })
}

/// Counts `iterations` of a routine, which call the body `calls` times in all.
pub(crate) fn count(
    plan: &Plan,
    multiplexes: bool,
    routine: &mut Routine<'_>,
    iterations: u64,
    calls: u64,
) -> Result<Counted, Error> {
    let (mut passes, mut span_cost) = (Vec::new(), Vec::new());
    for counters in openings(plan, multiplexes) {
        // Opened afresh for each case, to find the threads that exist by now.
        let mut runs = CountedRuns::new(counters?, false);
        let empty: Vec<Readings> = (0..9).flat_map(|_| runs.run(&mut sample::empty, 0)).collect();
        let spans = runs.run(routine, iterations);
        let mut readings = Vec::new();
        for (index, mean) in Readings::mean(&spans).into_iter().enumerate() {
            if LEVELS.contains(&mean.name()) {
                readings.push(spans[spans.len() - 1][index].clone());
                continue;
            }
            let costs: Vec<f64> = empty.iter().filter_map(|span| number(span[index].value())).collect();
            let cost = Summary::of(if costs.is_empty() { &[0.0] } else { &costs });
            if cost.median > 0.0 {
                span_cost.push(mean.clone().map(|_| Value::Exact(amount(cost.median))));
            }
            readings.push(per_call(mean, cost, spans.len() as f64, calls as f64));
        }
        passes.push(readings.into_iter().collect());
    }
    Ok(Counted { per_call: Readings::from_passes(passes), span_cost })
}

/// From the mean over spans to the net amount for one call. Parts by core type keep their shares.
fn per_call(mean: Reading, cost: Summary, spans: f64, calls: f64) -> Reading {
    let Some(gross) = number(mean.value()) else { return mean };
    let net = (gross - cost.median).max(0.0);
    // Undoes the rounding of the mean, so that a whole total stays whole.
    let total = (net * spans * 1e6).round() / 1e6;
    let doubt = (cost.deviation > 0.01 * net)
        .then(|| Reason::new(Cause::Imprecise, "reading the counter varies by over 1% of what a span adds"));
    mean.map(|value| {
        let share = |part: Amount| if gross > 0.0 { part.as_f64() / gross } else { 0.0 };
        let value = value.map(|part| amount(total * share(part) / calls));
        doubt.iter().cloned().fold(value, Value::weaken)
    })
}

pub(crate) fn number(value: &Value) -> Option<f64> {
    value.amount().map(Amount::as_f64)
}

/// A whole number as a count, so that it prints in full.
pub(crate) fn amount(number: f64) -> Amount {
    let is_whole = number.fract() == 0.0 && (0.0..9e15).contains(&number);
    if is_whole { Amount::Count(number as u64) } else { Amount::Real(number) }
}

#[cfg(test)]
mod tests {
    use cyclometer::{Scope, Unit};

    use super::*;

    fn net(mean: Value, costs: &[f64], spans: f64, calls: f64) -> Value {
        let reading = Reading::new("x", mean, Unit::Events, "test", Scope::of("test"));
        per_call(reading, Summary::of(costs), spans, calls).value().clone()
    }

    #[test]
    fn the_cost_of_each_span_is_subtracted_and_never_leaves_less_than_0() {
        let mean = |total: f64, spans: f64| Value::Exact(Amount::Real(total / spans));
        assert_eq!(net(mean(3.0 * 3300.0 + 233.0 * 7.0, 3.0), &[3300.0], 3.0, 7.0).exact_count(), Some(233));
        assert_eq!(net(mean(10.0, 1.0), &[12.0], 1.0, 1.0).exact_count(), Some(0));
    }

    #[test]
    fn weak_values_stay_weak_and_an_unsteady_cost_weakens() {
        let missing = Value::Unavailable(Reason::new(Cause::NotCounted, "never ran"));
        assert_eq!(net(missing.clone(), &[0.0], 1.0, 1.0), missing);
        let scaled = Value::Estimated(Amount::Count(80), Reason::new(Cause::Multiplexed, "scaled"));
        assert_eq!(net(scaled, &[0.0], 1.0, 8.0).quality(), "estimated");
        let exact = Value::Exact(Amount::Count(120));
        assert_eq!(net(exact, &[90.0, 100.0, 110.0], 1.0, 1.0).quality(), "estimated");
    }
}
