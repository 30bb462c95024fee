//! A request after resolution, negotiation and packing: all that can be known before a target is opened.

use super::machine::Machine;
use super::negotiation::Negotiator;
use super::resolve::{Counter, Leg, Resolved, resolve_all, slots_in};
use super::{LinuxSys, packing};
use crate::backend::Selection;
use crate::event::Event;
use crate::{Error, Reason, Request, Split, Target};

pub(crate) struct Plan {
    pub(super) entries: Vec<Entry>,
    pub(super) pass_count: usize,
    pub(super) target: Target,
    pub(super) split: Split,
    /// Whether events run on the cores, and those are of several types.
    pub(super) is_hybrid: bool,
}

pub(super) struct Entry {
    pub(super) event: Event,
    /// How perf counts the event, or why it cannot. The kernel's accounting may still have it.
    pub(super) counter: Result<Counter, Reason>,
    pub(super) pass: usize,
    /// Why the event cannot even take turns with those of other passes.
    pub(super) needs_own_pass: Option<Reason>,
}

impl Entry {
    pub(super) fn legs(&self) -> &[Leg] {
        self.counter.as_ref().map_or(&[], |counter| &counter.legs)
    }

    pub(super) fn is_in(&self, selection: Selection) -> bool {
        selection == Selection::Everything || selection == Selection::Pass(self.pass)
    }
}

impl Plan {
    pub(super) fn new<S: LinuxSys>(machine: &Machine<'_, S>, request: &Request) -> Result<Self, Error> {
        let negotiator = Negotiator::new(machine, &request.target);
        let resolved = resolve_all(machine, &request.events)?;
        let settle = |(event, counter): &Resolved, leader: Option<&Counter>| {
            counter.clone().and_then(|counter| negotiator.settle(event, counter, leader))
        };
        let mut entries: Vec<Entry> = Vec::new();
        for own @ (event, _) in &resolved {
            let slots = event.group.and_then(|_| slots_in(&resolved, event.group));
            let leader = slots.and_then(|position| settle(&resolved[position], None).ok());
            let counter = settle(own, leader.as_ref());
            entries.push(Entry { event: event.clone(), counter, pass: 0, needs_own_pass: None });
        }
        let pass_count = packing::pack(machine, &mut entries);
        let uses_cores = entries.iter().flat_map(Entry::legs).any(|leg| leg.lane.is_core());
        let is_hybrid = uses_cores && machine.is_hybrid();
        Ok(Self { entries, pass_count, target: request.target.clone(), split: request.split, is_hybrid })
    }

    /// Whether the selected events must take turns on the hardware.
    pub(super) fn multiplexes(&self, selection: Selection) -> bool {
        selection == Selection::Everything && self.pass_count > 1
    }
}
