//! `list` and `plan` in Linux's terms. Another CPU is [described](sysfs) by the files that its
//! kernel would show, and its names go through the resolver that live counting uses.

mod chips;
mod layout;
mod listing;
pub(super) mod live;
mod needs;
mod sysfs;

use std::cell::RefCell;
use std::rc::Rc;
use std::sync::Arc;

use layout::{Claim, Claimer};
use needs::{Need, Rules};
use sysfs::Sysfs;

use super::accounting::Figure;
use super::attr::PmuType;
use super::machine::Machine;
use super::names::Answers;
use super::pmu::Pmu;
use super::resolve::{Counter, Lane, Leg, Resolved, meaning_of, resolve_all};
use super::{Files, diagnosis, packing};
use crate::catalog::{Bank, Listed, Opens, Placement, Wanted};
use crate::event::{Event, GroupId, Names, Portable, Selector};
use crate::table::{Model, Tables};
use crate::vocabulary::Meaning;
use crate::{Cause, Error, Reason};

/// A machine that is known by its files alone.
pub(crate) struct Described {
    sysfs: Sysfs,
    tables: Tables,
    /// By the name of the PMU.
    rules: RefCell<Vec<(String, Rc<Rules>)>>,
}

/// An event on one PMU, and the index of that PMU's rules if it competes for counters there.
struct Row {
    position: usize,
    placement: Placement,
    claim: Option<usize>,
}

/// What a real kernel made of an event: its pass, and why it does not open.
pub(crate) struct Verdict {
    pass: Option<usize>,
    obstacle: Option<Reason>,
}

impl Described {
    /// The PMUs of `model`, or those of them that the machine `beneath` does not show.
    pub(crate) fn new(model: Option<Model>, tables: &Tables, beneath: Option<Box<dyn Files>>) -> Self {
        let table = model.as_ref().and_then(|model| tables.of(model).ok());
        let sysfs = Sysfs::new(model.as_ref(), table.as_deref(), beneath);
        Self { sysfs, tables: tables.clone(), rules: RefCell::default() }
    }

    fn machine(&self) -> Machine<'_, Sysfs> {
        Machine::with_tables(&self.sysfs, &self.tables)
    }

    pub(crate) fn models(&self) -> Vec<Model> {
        let (machine, mut models) = (self.machine(), Vec::new());
        for pmu in machine.cores_or_assumed() {
            models.extend(machine.model(Some(&pmu)).filter(|model| !models.contains(model)));
        }
        models
    }

    pub(crate) fn banks(&self) -> Vec<Bank> {
        let machine = self.machine();
        machine.cores().iter().filter_map(|pmu| Some(self.rules(&machine, pmu)?.1.bank.clone())).collect()
    }

    pub(crate) fn names(&self) -> Box<dyn Names + '_> {
        let fits = |_: &Machine<'_, Sysfs>, request: &crate::Request| {
            self.lay_out(&request.events, &[]).is_ok_and(|placed| placed.iter().all(|(pass, _)| *pass == 0))
        };
        Box::new(Answers { machine: self.machine(), fits })
    }

    pub(crate) fn list(&self, wanted: Wanted<'_>) -> Vec<Listed> {
        let machine = self.machine();
        let opens = |event: &Event, counter: Result<Counter, Reason>| {
            self.obstacle(&machine, event, &counter).map_or(Opens::Untried, Opens::No)
        };
        listing::list(self, &machine, wanted, &opens)
    }

    pub(crate) fn encode(&self, events: &[Event]) -> Result<Vec<Placement>, Error> {
        let machine = self.machine();
        let resolved = resolve_all(&machine, events)?;
        let rows = resolved.iter().take(events.len()).flat_map(|resolved| self.encoded(&machine, resolved));
        Ok(rows.map(|(placement, _)| placement).collect())
    }

    /// Each event on each of its PMUs, with its pass. A real kernel's `verdicts` come before the model.
    pub(crate) fn lay_out(
        &self,
        events: &[Event],
        verdicts: &[Verdict],
    ) -> Result<Vec<(usize, Placement)>, Error> {
        let machine = self.machine();
        let resolved = resolve_all(&machine, events)?;
        let (mut rows, claims) = self.rows(&machine, &resolved);
        let tried: Vec<Option<usize>> = (0..resolved.len())
            .map(|position| verdicts.get(position).and_then(|verdict| verdict.pass))
            .collect();
        let mut layout = layout::assign(&claims, &bundles(&resolved, &claims, &tried)?);
        for pass in 0..=tried.iter().flatten().copied().max().unwrap_or(0) {
            let members: Vec<usize> =
                (0..tried.len()).filter(|position| tried[*position] == Some(pass)).collect();
            layout.passes.extend(members.iter().map(|position| (*position, pass)));
            // Where the kernel fitted more than the model allows, the counters stay unknown.
            if layout::clash(&claims, &members).is_none() {
                layout.counters.extend(layout::assign(&claims, &[members]).counters);
            }
        }
        for Row { position, placement, claim } in &mut rows {
            placement.counter = claim.and_then(|pmu| layout.counters.get(&(*position, pmu)).copied());
            if let Some(obstacle) = verdicts.get(*position).map(|verdict| &verdict.obstacle) {
                // An event that opens may still be missing on one type of core.
                let is_split = resolved[*position].1.as_ref().is_ok_and(|counter| counter.legs.len() > 1);
                placement.obstacle = obstacle.clone().or(placement.obstacle.take().filter(|_| is_split));
            }
        }
        Ok(rows.into_iter().map(|row| (layout.passes[&row.position], row.placement)).collect())
    }

    fn rows(&self, machine: &Machine<'_, Sysfs>, resolved: &[Resolved]) -> (Vec<Row>, Vec<Claim>) {
        let (mut rows, mut claims, mut claimer) = (Vec::new(), Vec::new(), Claimer::default());
        let mut groups: Vec<GroupId> = Vec::new();
        for (position, own @ (event, _)) in resolved.iter().enumerate() {
            groups.extend(event.group.filter(|group| !groups.contains(group)));
            let group = groups.iter().position(|group| Some(*group) == event.group).map(|index| index + 1);
            for (placement, leg) in self.encoded(machine, own) {
                let mut row = Row { position, placement: Placement { group, ..placement }, claim: None };
                if let Some(Leg { lane: Lane::Pmu(pmu), attr, .. }) =
                    leg.filter(|_| row.placement.obstacle.is_none())
                    && let Some((index, rules)) = self.rules(machine, pmu)
                {
                    let need = rules.need(&self.sysfs, attr, row.placement.native.as_deref());
                    claims.push(claimer.claim(position, index, &rules.bank, &need));
                    row = Row { placement: with_need(row.placement, need), claim: Some(index), ..row };
                }
                rows.push(row);
            }
        }
        (rows, claims)
    }

    /// One placement for each type of core, and one for all the instances of a device.
    fn encoded<'a>(
        &self,
        machine: &Machine<'_, impl Files>,
        (event, counter): &'a Resolved,
    ) -> Vec<(Placement, Option<&'a Leg>)> {
        let named = Placement { modes: event.modifiers.modes(), ..Placement::new(&event.label) };
        let Ok(Counter { legs, .. }) = counter else {
            return vec![(Placement { obstacle: self.obstacle(machine, event, counter), ..named }, None)];
        };
        let encoded = |leg| {
            let meaning = meaning_of(machine, leg);
            let obstacle = gap(meaning);
            let native = leg.native.clone().or(meaning.natives().next().map(String::from));
            let note = meaning.note().map(String::from);
            (Placement { native, note, obstacle, ..with_encoding(named.clone(), leg) }, Some(leg))
        };
        legs.chunk_by(|a, _| !a.lane.is_core()).map(|alike| encoded(&alike[0])).collect()
    }

    /// Why an event would not open on the described machine.
    fn obstacle(
        &self,
        machine: &Machine<'_, impl Files>,
        event: &Event,
        counter: &Result<Counter, Reason>,
    ) -> Option<Reason> {
        let unknown = |text: &str| Some(Reason::new(Cause::NotBuilt, text));
        match counter {
            Ok(counter) => {
                let gaps = counter.legs.iter().map(|leg| gap(meaning_of(machine, leg)));
                gaps.collect::<Option<Vec<Reason>>>()?.pop()
            }
            Err(_) if is_accounted(event) => None,
            Err(reason) if self.sysfs.is_over_a_real_machine() => Some(reason.clone()),
            Err(_) if matches!(event.selector, Selector::Tracepoint { .. }) => {
                unknown("it is taken for a tracepoint, whose number only its own kernel knows")
            }
            Err(reason) if reason.cause() == Cause::NoHardware => {
                unknown("the format of its PMU is not known")
            }
            Err(reason) => Some(reason.clone()),
        }
    }

    /// With an index that tells the PMUs apart.
    fn rules(&self, machine: &Machine<'_, impl Files>, pmu: &Arc<Pmu>) -> Option<(usize, Rc<Rules>)> {
        let mut known = self.rules.borrow_mut();
        let index = match known.iter().position(|(name, _)| *name == pmu.name) {
            Some(index) => index,
            None => {
                let rules = Rules::new(pmu, machine.model(Some(pmu))?, machine.table(Some(pmu)).ok());
                known.push((pmu.name.clone(), Rc::new(rules)));
                known.len() - 1
            }
        };
        Some((index, Rc::clone(&known[index].1)))
    }
}

/// The positions that must share a pass, among those that no kernel has `tried`.
fn bundles(
    resolved: &[Resolved],
    claims: &[Claim],
    tried: &[Option<usize>],
) -> Result<Vec<Vec<usize>>, Error> {
    let mut waiting = packing::bundles_of(&mut resolved.iter().map(|(event, _)| event));
    waiting.iter_mut().for_each(|bundle| bundle.retain(|position| tried[*position].is_none()));
    let mut bundles = Vec::new();
    while let Some(bundle) = waiting.pop() {
        let Some((clashing, problem)) = layout::clash(claims, &bundle) else {
            bundles.push(bundle);
            continue;
        };
        let legs = |position: usize| resolved[position].1.as_ref().map_or(&[][..], |counter| &counter.legs);
        let (first, parts) = (&resolved[bundle[0]].0, packing::split(&bundle, &legs));
        if !first.modifiers.weak || parts.len() == 1 {
            let names: Vec<&str> =
                clashing.iter().map(|position| resolved[*position].0.label.as_str()).collect();
            let problem = format!(
                "its group does not fit, since {} {problem}; split the group, or let it be split with :W",
                names.join(", ")
            );
            return Err(Error::encoding(&first.label, problem));
        }
        waiting.extend(parts);
    }
    Ok(bundles)
}

fn gap(meaning: Meaning) -> Option<Reason> {
    if let Meaning::Unmapped(why) = meaning { Some(diagnosis::unmapped(why)) } else { None }
}

/// Whether the clock or the kernel's accounting gives the event where perf does not.
fn is_accounted(event: &Event) -> bool {
    event.portable() == Some(Portable::WallTime) || Figure::for_event(event).is_some()
}

fn with_encoding(placement: Placement, leg: &Leg) -> Placement {
    let [config, config1, config2, _] = leg.attr.config;
    let kind = match leg.attr.kind {
        PmuType::HARDWARE => "hardware",
        PmuType::SOFTWARE => "software",
        PmuType::TRACEPOINT => "tracepoint",
        PmuType::CACHE => "cache",
        PmuType::BREAKPOINT => "breakpoint",
        _ if leg.lane.is_core() => "raw",
        _ => "device",
    };
    Placement {
        pmu: leg
            .lane
            .pmu()
            .map(|pmu| if pmu.is_core() { &pmu.name } else { Pmu::family(&pmu.name) }.to_owned()),
        kind: Some(kind),
        // The high half of a generic event holds a PMU's type, which is assigned at boot.
        config: Some(if leg.attr.is_generic() { u64::from(config as u32) } else { config }),
        config1: Some(config1),
        config2: Some(config2),
        ..placement
    }
}

fn with_need(placement: Placement, need: Need) -> Placement {
    Placement { constraints: need.constraints(), eligible: need.counters, ..placement }
}
