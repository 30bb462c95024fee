//! Walks every source of names. Each event is encoded from its own entry, with no search by name.

use std::collections::BTreeSet;
use std::sync::Arc;

use super::sysfs::Sysfs;
use super::{Described, with_encoding, with_need};
use crate::catalog::{Kind, Listed, Opens, Placement, Wanted, generic_events};
use crate::event::{Event, Portable};
use crate::linux::attr::PmuType;
use crate::linux::definition::Definition;
use crate::linux::lookup::Lookup;
use crate::linux::machine::Machine;
use crate::linux::pmu::Pmu;
use crate::linux::resolve::{Counter, Lane, Leg, Miss, resolve};
use crate::linux::tracefs::Tracefs;
use crate::linux::{Attr, Files, diagnosis};
use crate::table::{self, Table};
use crate::{Cause, Reason, pfm};

type Judge<'a> = &'a dyn Fn(&Event, Result<Counter, Reason>) -> Opens;

/// A table's name for a PMU, the PMU if its format is known, and why the machine lacks it.
type Owner<'a> = (&'a str, Option<&'a Arc<Pmu>>, Option<Reason>);

/// The names of `machine`, which `opens` judges. A PMU that it lacks is encoded as `described`.
pub(super) fn list<S: Files>(
    described: &Described,
    machine: &Machine<'_, S>,
    wanted: Wanted<'_>,
    opens: Judge<'_>,
) -> Vec<Listed> {
    let mut lister =
        Lister { described, filled: described.machine(), machine, wanted, opens, listed: Vec::new() };
    lister.generic();
    lister.sysfs();
    let mut tables: Vec<Arc<Table>> = Vec::new();
    for core in &machine.cores_or_assumed() {
        let is_new = |table: &Arc<Table>| tables.iter().all(|known| known.model() != table.model());
        tables.extend(machine.table(Some(core)).ok().filter(is_new));
    }
    tables.iter().for_each(|table| lister.table(table));
    if wanted.is_search || tables.is_empty() {
        lister.libpfm();
    }
    lister.tracepoints();
    lister.listed
}

struct Lister<'a, S> {
    described: &'a Described,
    filled: Machine<'a, Sysfs>,
    machine: &'a Machine<'a, S>,
    wanted: Wanted<'a>,
    opens: Judge<'a>,
    listed: Vec<Listed>,
}

impl<S: Files> Lister<'_, S> {
    fn generic(&mut self) {
        for mut entry in generic_events().filter(self.wanted.test) {
            let event = entry.parsed();
            for (own, filled) in resolve(self.machine, &event)
                .into_iter()
                .flatten()
                .zip(resolve(&self.filled, &event).into_iter().flatten())
            {
                // The last of a hybrid CPU's types is its big core.
                let mut encoded = self.described.encoded(&self.filled, &filled);
                let is_shared = encoded.len() > 1;
                entry.event = encoded.pop().map_or(entry.event, |(placement, _)| placement);
                entry.event.note = filled.1.ok().and_then(|counter| counter.note);
                if is_shared {
                    (entry.event.pmu, entry.event.native) = (None, None);
                }
                entry.opens = (self.opens)(&event, own.1);
            }
            self.listed.push(entry);
        }
    }

    fn sysfs(&mut self) {
        let (sys, pmus) = (self.machine.sys, self.machine.all_pmus());
        let mut seen = BTreeSet::new();
        for pmu in pmus.iter().filter(|pmu| pmu.is_core() || seen.insert(Pmu::family(&pmu.name))) {
            let mut names = pmu.event_names(sys);
            names.retain(|name| !pmu.is_core() || Portable::from_name(name).is_none());
            names.sort();
            for name in names {
                let own = if pmu.is_core() { &pmu.name } else { Pmu::family(&pmu.name) };
                let terms = pmu.read(sys, &format!("events/{name}")).unwrap_or_default();
                let entry = Listed::new(Kind::System, format!("{own}/{name}/"), terms);
                if (self.wanted.test)(&entry) {
                    let leg = leg_of(sys, pmu, Definition::read(sys, pmu, name).map_err(Miss::from));
                    self.push(entry, leg);
                }
            }
        }
    }

    fn table(&mut self, table: &Table) {
        let of_model =
            |pmu: &&Arc<Pmu>| !pmu.is_core() || self.filled.model(Some(pmu)).as_ref() == Some(table.model());
        let filled: Vec<Arc<Pmu>> = self.filled.all_pmus().iter().filter(of_model).cloned().collect();
        let mut owner: Option<Owner<'_>> = None;
        for event in table.events() {
            let mut entry = entry_for(&event);
            if !(self.wanted.test)(&entry) {
                continue;
            }
            // Tables keep each PMU's events together.
            let (_, pmu, absence) = match &owner {
                Some(known) if known.0 == event.pmu => known,
                _ => {
                    let pmu = filled.iter().find(|pmu| pmu.counts(&event));
                    let is_shown = pmu.is_some_and(|pmu| self.machine.all_pmus().contains(pmu));
                    owner.insert((
                        event.pmu,
                        pmu,
                        (!is_shown).then(|| diagnosis::missing_pmu(self.machine, event.pmu)),
                    ))
                }
            };
            let sys = &self.described.sysfs;
            let leg = pmu.map(|pmu| leg_of(sys, pmu, Definition::listed(event).map_err(Miss::from)));
            if let (Some(pmu), Some(Ok(leg))) = (pmu, &leg) {
                entry.event = with_encoding(entry.event, leg);
                if let Some((_, rules)) = self.described.rules(&self.filled, pmu) {
                    entry.event = with_need(entry.event, rules.need_as_listed(sys, &leg.attr, Some(&event)));
                }
            }
            if let Some(outcome) = absence.clone().map(Err).or(leg) {
                entry.opens = (self.opens)(&entry.parsed(), outcome.map(|leg| Counter::new(vec![leg])));
            }
            self.listed.push(entry);
        }
    }

    fn libpfm(&mut self) {
        let mut seen = BTreeSet::new();
        for pmu in &self.filled.cores_or_assumed() {
            let Some(model) = self.filled.model(Some(pmu)) else { continue };
            for known in pfm::events(pfm::Core { model: &model, pmu: &pmu.name }).unwrap_or_default() {
                let entry = Listed::new(Kind::Libpfm, &known.name, known.description);
                if (self.wanted.test)(&entry) && seen.insert(known.name.clone()) {
                    let lookup = Lookup { machine: self.machine, event: &mut entry.parsed() };
                    // A mask that needs another beside it is no event by itself.
                    if let Some(leg) =
                        lookup.on_each_core_in_libpfm(&known.name).ok().and_then(|mut own| own.legs.pop())
                    {
                        self.push(entry, Ok(leg));
                    }
                }
            }
        }
    }

    fn tracepoints(&mut self) {
        let Ok(tracefs) = Tracefs::open(self.machine) else { return };
        for tracepoint in tracefs.find("*", "*").unwrap_or_default() {
            let entry = Listed::new(Kind::Tracepoint, tracepoint.name, "");
            if (self.wanted.test)(&entry) {
                self.push(
                    entry,
                    tracepoint.id.map(|id| Leg::new(Lane::Software, Attr::new(PmuType::TRACEPOINT, id))),
                );
            }
        }
    }

    fn push(&mut self, mut entry: Listed, leg: Result<Leg, Reason>) {
        if let Ok(leg) = &leg {
            entry.event = with_encoding(entry.event, leg);
        }
        entry.opens = (self.opens)(&entry.parsed(), leg.map(|leg| Counter::new(vec![leg])));
        self.listed.push(entry);
    }
}

fn entry_for(event: &table::Event<'_>) -> Listed {
    let kind = if event.is_core() { Kind::Core } else { Kind::Uncore };
    let note = (!event.errata.is_empty()).then(|| format!("errata {}", event.errata));
    Listed {
        event: Placement { pmu: Some(event.pmu.to_owned()), note, ..Placement::new(event.name) },
        details: event.description.to_owned(),
        is_deprecated: event.is_deprecated,
        ..Listed::new(kind, "", event.summary)
    }
}

/// In a list, even an event that cannot be encoded is only an obstacle.
fn leg_of(sys: &impl Files, pmu: &Arc<Pmu>, definition: Result<Definition, Miss>) -> Result<Leg, Reason> {
    match definition.and_then(|definition| definition.encode(sys, pmu, &definition.name, &[])) {
        Ok(attr) => Ok(Leg::new(Lane::of(pmu), attr)),
        Err(Miss::Unavailable(reason)) => Err(reason),
        Err(Miss::Wrong(error)) => Err(Reason::new(Cause::NotSupported, error.to_string())),
    }
}
