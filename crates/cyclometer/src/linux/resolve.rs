//! From an event as written to the attrs that might count it on this machine.

use std::sync::Arc;

use super::attr::{PMU_TYPE_SHIFT, PmuType};
use super::definition::Definition;
use super::diagnosis::Attempt;
use super::lookup::Lookup;
use super::machine::Machine;
use super::pmu::{Pmu, Reach};
use super::tracefs::{Tracefs, Tracepoint};
use super::{Attr, Files, placement};
use crate::event::{Event, GroupId, Portable, Selector};
use crate::vocabulary::{self, Meaning};
use crate::{Cause, Error, Reason};

/// One event is not one counter: it has a leg on each core type, or on each instance of a device.
#[derive(Clone, Debug)]
pub(super) struct Counter {
    pub(super) legs: Vec<Leg>,
    pub(super) scale: Option<f64>,
    pub(super) unit: Option<String>,
    pub(super) is_level: bool,
    pub(super) note: Option<String>,
    pub(super) meaning: Option<Portable>,
    /// Some cores lack a leg, so a task's time on them looks like multiplexing.
    pub(super) is_partial: bool,
}

#[derive(Clone, Debug)]
pub(super) struct Leg {
    pub(super) lane: Lane,
    pub(super) attr: Attr,
    /// Its name in sysfs or the vendor's table.
    #[cfg_attr(not(feature = "catalog"), allow(dead_code))]
    pub(super) native: Option<String>,
    /// Tried if `attr` is refused: Arm kernels before 6.6 cannot aim a generic event at a core type.
    pub(super) alternative: Option<Attr>,
    /// Whether a trial saw it move, so that a count of 0 can be believed.
    pub(super) is_proven: bool,
}

/// Legs compete for counters, and can share a group, only within a lane.
#[derive(Clone, Debug, PartialEq)]
pub(super) enum Lane {
    Software,
    Breakpoint,
    Pmu(Arc<Pmu>),
}

impl Lane {
    pub(super) fn of(pmu: &Arc<Pmu>) -> Self {
        match pmu.kind {
            PmuType::SOFTWARE | PmuType::TRACEPOINT => Self::Software,
            _ => Self::Pmu(Arc::clone(pmu)),
        }
    }

    pub(super) fn pmu(&self) -> Option<&Pmu> {
        match self {
            Self::Pmu(pmu) => Some(pmu),
            _ => None,
        }
    }

    pub(super) fn is_core(&self) -> bool {
        self.pmu().is_some_and(Pmu::is_core)
    }

    pub(super) fn is_uncore(&self) -> bool {
        self.pmu().is_some_and(|pmu| matches!(pmu.reach, Reach::Uncore(_)))
    }

    pub(super) fn attempt(&self) -> Attempt<'_> {
        match self {
            Self::Software => Attempt::Software,
            Self::Breakpoint => Attempt::Breakpoint,
            Self::Pmu(pmu) if pmu.is_core() => Attempt::Core,
            Self::Pmu(pmu) => Attempt::Device(&pmu.name),
        }
    }
}

impl Leg {
    pub(super) fn new(lane: Lane, attr: Attr) -> Self {
        Self { is_proven: lane.pmu().is_none(), lane, attr, native: None, alternative: None }
    }
}

impl Counter {
    pub(super) fn new(legs: Vec<Leg>) -> Self {
        let meaning = legs.first().and_then(|leg| leg.attr.meaning());
        Self { legs, scale: None, unit: None, is_level: false, note: None, meaning, is_partial: false }
    }
}

/// An event, and how perf would count it or why it cannot.
pub(super) type Resolved = (Event, Result<Counter, Reason>);

/// Why an event has no counter.
pub(super) enum Miss {
    Wrong(Error),
    Unavailable(Reason),
}

impl From<Error> for Miss {
    fn from(error: Error) -> Self {
        Self::Wrong(error)
    }
}

impl From<Reason> for Miss {
    fn from(reason: Reason) -> Self {
        Self::Unavailable(reason)
    }
}

/// Resolves a whole request. As in perf, Intel's top-down events join a group with `slots`, which is
/// added at the end if it was not asked for.
pub(super) fn resolve_all(
    machine: &Machine<'_, impl Files>,
    events: &[Event],
) -> Result<Vec<Resolved>, Error> {
    let mut all = Vec::new();
    for event in events {
        all.extend(resolve(machine, event)?);
    }
    for position in 0..all.len() {
        let (event, Ok(counter)) = &all[position] else { continue };
        if !counter.legs.iter().any(|leg| placement::needs_slots(machine.sys, leg)) {
            continue;
        }
        let (asked, modifiers) = (event.group, event.modifiers);
        let group = asked.or(Some(GroupId::IMPLIED));
        all[position].0.group = group;
        match slots_in(&all, group).or_else(|| slots_in(&all, asked)) {
            Some(leader) => all[leader].0.group = group,
            None => {
                let selector = Selector::Native("slots".to_owned());
                all.extend(resolve(machine, &Event { modifiers, group, ..Event::plain("slots", selector) })?);
            }
        }
    }
    Ok(all)
}

/// The position of `slots` in a group, or among the events that are in none.
pub(super) fn slots_in(all: &[Resolved], group: Option<GroupId>) -> Option<usize> {
    let is_slots =
        |counter: &Counter| counter.legs.iter().any(|leg| placement::is_slots(&leg.lane, &leg.attr));
    all.iter().position(|(event, counter)| event.group == group && counter.as_ref().is_ok_and(is_slots))
}

/// Gives one result, except for a pattern of tracepoints.
pub(super) fn resolve(machine: &Machine<'_, impl Files>, asked: &Event) -> Result<Vec<Resolved>, Error> {
    let mut event = asked.clone();
    let mut lookup = Lookup { machine, event: &mut event };
    let counter = match &asked.selector {
        Selector::Portable(portable) => portable_counter(machine, *portable).map_err(Miss::from),
        Selector::Cache(cache) => Ok(on_each_core(machine, Attr::cache(*cache))),
        Selector::Raw(config) => Ok(on_each_core(machine, Attr::new(PmuType::RAW, *config))),
        Selector::Breakpoint(point) => {
            Ok(Counter::new(vec![Leg::new(Lane::Breakpoint, Attr::breakpoint(*point))]))
        }
        Selector::Pmu { pmu, terms } => lookup.by_terms(pmu, terms),
        Selector::Native(name) => lookup.by_name(name, &[]),
        Selector::Tracepoint { system, name } => {
            let tracefs = Tracefs::open(machine);
            let is_system = tracefs.as_ref().is_ok_and(|tracefs| tracefs.has_system(system));
            match (if is_system { None } else { lookup.by_pair(system, name) }, tracefs) {
                (Some(counter), _) => counter,
                (None, Ok(tracefs)) => {
                    return Ok(tracepoints(asked, tracefs.find(system, name)?, system, name));
                }
                (None, Err(reason)) => Err(reason.into()),
            }
        }
    };
    match counter {
        Ok(counter) => Ok(vec![(event, Ok(counter))]),
        Err(Miss::Unavailable(reason)) => Ok(vec![(event, Err(reason))]),
        Err(Miss::Wrong(error)) => Err(error),
    }
}

fn portable_counter(machine: &Machine<'_, impl Files>, event: Portable) -> Result<Counter, Reason> {
    let absent = |text: &str| Reason::new(Cause::NotSupported, text);
    match (Attr::portable(event), event) {
        (Some(attr), _) if attr.kind == PmuType::SOFTWARE => {
            Ok(Counter::new(vec![Leg::new(Lane::Software, attr)]))
        }
        (Some(attr), _) => Ok(on_each_core(machine, attr)),
        (None, Portable::CycleTime) => {
            Err(absent("only Windows keeps cycle time").with_remedy("use cycles or task-clock"))
        }
        (None, Portable::Energy) => Err(absent("Linux keeps no energy for a thread or process")
            .with_remedy("on a machine that has it, use power/energy-pkg/, which covers the whole package")),
        (None, _) => Err(absent("the kernel keeps this for threads and processes, not for CPUs or cgroups")),
    }
}

pub(super) fn on_each_core(machine: &Machine<'_, impl Files>, attr: Attr) -> Counter {
    on_cores(machine, &machine.cores_or_assumed(), attr)
}

pub(super) fn on_cores(machine: &Machine<'_, impl Files>, cores: &[Arc<Pmu>], attr: Attr) -> Counter {
    let legs: Vec<Leg> = cores.iter().map(|pmu| core_leg(machine, pmu, attr)).collect();
    Counter { note: real_event(machine, &legs), ..Counter::new(legs) }
}

pub(super) fn core_leg(machine: &Machine<'_, impl Files>, pmu: &Arc<Pmu>, attr: Attr) -> Leg {
    let mut leg = Leg::new(Lane::Pmu(Arc::clone(pmu)), attr);
    if machine.is_hybrid() && attr.is_generic() {
        leg.attr.config[0] |= u64::from(pmu.kind.0) << PMU_TYPE_SHIFT;
        leg.alternative = attr.meaning().and_then(|event| sysfs_equivalent(machine.sys, pmu, event));
    } else if machine.is_hybrid() {
        leg.attr.kind = pmu.kind;
    }
    leg
}

/// The PMU's own encoding of a generic event, where sysfs names one.
pub(super) fn sysfs_equivalent(sys: &impl Files, pmu: &Pmu, event: Portable) -> Option<Attr> {
    let definition = Definition::read(sys, pmu, pmu.find_event(sys, event.name())?).ok()?;
    definition.encode(sys, pmu, event.name(), &[]).ok()
}

/// What a generic event stands for on the cores of `leg`.
pub(super) fn meaning_of(machine: &Machine<'_, impl Files>, leg: &Leg) -> Meaning {
    match (leg.attr.generic(), leg.lane.pmu()) {
        (Some(event), Some(pmu)) => vocabulary::on_linux(event, machine.model(Some(pmu)).as_ref(), &pmu.name),
        _ => Meaning::Unknown,
    }
}

/// What a generic event really counts, where its name would mislead. Core types may disagree.
fn real_event(machine: &Machine<'_, impl Files>, legs: &[Leg]) -> Option<String> {
    // These mean the same everywhere, and the usual run should not wait for /proc/cpuinfo.
    if matches!(legs[0].attr.meaning(), Some(Portable::Cycles | Portable::Instructions | Portable::Branches))
    {
        return None;
    }
    let notes: Vec<_> = legs.iter().map(|leg| meaning_of(machine, leg).note()).collect();
    if notes.iter().all(|note| *note == notes[0]) {
        return notes[0].map(String::from);
    }
    let mut parts = Vec::new();
    for (leg, note) in legs.iter().zip(notes) {
        parts.extend(note.zip(leg.lane.pmu()).map(|(note, pmu)| format!("on {}, {note}", pmu.name)));
    }
    Some(parts.join("; "))
}

fn tracepoints(event: &Event, found: Vec<Tracepoint>, system: &str, name: &str) -> Vec<Resolved> {
    let pattern = format!("{system}:{name}");
    let resolved = found.into_iter().map(|tracepoint| {
        let label = event.label.replacen(&pattern, &tracepoint.name, 1);
        let leg = |id| Leg::new(Lane::Software, Attr::new(PmuType::TRACEPOINT, id));
        (Event { label, ..event.clone() }, tracepoint.id.map(|id| Counter::new(vec![leg(id)])))
    });
    resolved.collect()
}
