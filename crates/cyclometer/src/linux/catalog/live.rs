//! Adds what the running kernel says to what the model knows.

use super::{Described, Verdict, is_accounted, listing};
use crate::catalog::{Listed, Placement, Wanted};
use crate::event::Event;
use crate::linux::machine::Machine;
use crate::linux::negotiation::Negotiator;
use crate::linux::plan::{Entry, Plan};
use crate::linux::resolve::{Counter, Resolved, resolve_all, slots_in};
use crate::linux::{LinuxSys, placement};
use crate::{Error, Reason, Request, Target};

/// With a PMU, the passes are those that counting would use. Without, they come from the model.
pub(in crate::linux) fn lay_out(
    machine: &Machine<'_, impl LinuxSys>,
    described: &Described,
    request: &Request,
) -> Result<Vec<(usize, Placement)>, Error> {
    let verdict = |entry: &Entry| Verdict {
        pass: (!machine.cores().is_empty()).then_some(entry.pass),
        obstacle: obstacle(&entry.event, entry.counter.clone()),
    };
    let mut verdicts: Vec<Verdict> = Plan::new(machine, request)?.entries.iter().map(verdict).collect();
    // Only the model can have seen that `slots` must be added.
    verdicts.extend(
        machine
            .has_no_pmu()
            .then(|| Verdict { pass: None, obstacle: Some(crate::linux::diagnosis::no_pmu(machine)) }),
    );
    described.lay_out(&request.events, &verdicts)
}

pub(in crate::linux) fn list(
    machine: &Machine<'_, impl LinuxSys>,
    described: &Described,
    wanted: Wanted<'_>,
) -> Vec<Listed> {
    let negotiator = Negotiator::new(machine, &Target::Command);
    let settle =
        |(event, counter): Resolved, leader| counter.and_then(|own| negotiator.settle(&event, own, leader));
    let led =
        Request::new(["slots"]).and_then(|request| resolve_all(machine, &request.events)).unwrap_or_default();
    let slots = slots_in(&led, None).and_then(|position| settle(led[position].clone(), None).ok());
    let opens = |event: &Event, counter: Result<Counter, Reason>| {
        let needs_slots =
            counter.iter().flat_map(|own| &own.legs).any(|leg| placement::needs_slots(machine.sys, leg));
        obstacle(event, settle((event.clone(), counter), slots.as_ref().filter(|_| needs_slots))).into()
    };
    listing::list(described, machine, wanted, &opens)
}

fn obstacle(event: &Event, counter: Result<Counter, Reason>) -> Option<Reason> {
    counter.err().filter(|_| !is_accounted(event))
}
