//! Looks up the names that are not generic: in sysfs, then in the vendor's table, then in libpfm4.

use std::sync::Arc;

use super::attr::PmuType;
use super::definition::Definition;
use super::machine::Machine;
use super::pmu::Pmu;
use super::resolve::{Counter, Lane, Leg, Miss, core_leg, on_cores, on_each_core};
use super::{Attr, Files, diagnosis};
use crate::event::{CacheEvent, Event, Portable, Term, TermValue, portable_names, raw_digits};
use crate::pfm::{self, Failure};
use crate::table::NoTable;
use crate::{Cause, Error, Reason};

/// perf's software events that count nothing, and so are not portable.
const INERT_EVENTS: [(&str, u64); 2] = [("dummy", 9), ("bpf-output", 10)];

/// What x86 calls its core PMUs.
const CORE_PMUS: [&str; 4] = ["cpu", "cpu_core", "cpu_atom", "cpu_lowpower"];

type Owner = (Arc<Pmu>, Definition);

pub(super) struct Lookup<'a, S> {
    pub(super) machine: &'a Machine<'a, S>,
    pub(super) event: &'a mut Event,
}

impl<S: Files> Lookup<'_, S> {
    /// `pmu/terms/`, or `event/terms/`.
    pub(super) fn by_terms(&mut self, head: &str, terms: &[Term]) -> Result<Counter, Miss> {
        let machine = self.machine;
        let mut pmus = machine.pmus(|device| Pmu::is_called(device, head));
        if pmus.is_empty()
            && machine.has_no_pmu()
            && CORE_PMUS.iter().any(|own| own.eq_ignore_ascii_case(head))
        {
            return Err(diagnosis::no_pmu(machine).into());
        }
        if pmus.is_empty() && head.eq_ignore_ascii_case("cpu") {
            // The name that most machines give their core PMU stands for it on the others too.
            pmus = machine.cores().to_vec();
        }
        if pmus.iter().any(|pmu| pmu.is_core()) {
            pmus.retain(|pmu| pmu.is_core());
        }
        if !pmus.is_empty() {
            return self.on_pmus(&pmus, terms);
        }
        let Some(devices) = machine.devices() else {
            let hidden = Reason::new(Cause::NotSupported, "sysfs, which describes the PMUs, is not readable");
            return Err(hidden.with_remedy("sudo mount -t sysfs sysfs /sys").into());
        };
        match self.by_name(head, terms) {
            Err(Miss::Wrong(Error::Unknown { kind: "event", .. })) if !head.contains('.') => {
                let table = machine.table(None);
                let mut listed = table.iter().flat_map(|table| table.events());
                Err(match listed.find(|event| Pmu::is_called(event.pmu, Pmu::family(head))) {
                    Some(_) => diagnosis::missing_pmu(machine, head).into(),
                    None => Error::unknown("PMU", head, devices).into(),
                })
            }
            outcome => outcome,
        }
    }

    /// One of `terms` may name an event.
    fn on_pmus(&mut self, pmus: &[Arc<Pmu>], terms: &[Term]) -> Result<Counter, Miss> {
        let (mut named, mut given) = (None, Vec::new());
        for term in terms {
            let name = match &term.value {
                TermValue::Bare if pmus[0].format(self.machine.sys, &term.name).is_none() => &term.name,
                TermValue::Text(name) if term.name.eq_ignore_ascii_case("event") => name,
                _ => {
                    given.push(term.clone());
                    continue;
                }
            };
            // A name such as `read` only looks like a raw number.
            if let Some(config) = raw_digits(name).and_then(|digits| u64::from_str_radix(digits, 16).ok())
                && pmus[0].find_event(self.machine.sys, name).is_none()
            {
                given.push(Term { name: "config".to_owned(), value: TermValue::Number(config) });
            } else if named.replace(name).is_some() {
                return Err(self.refusal(format!("{name} is a second event name, or no term of this PMU")));
            }
        }
        let Some(name) = named else {
            let unnamed: Vec<_> = pmus.iter().map(|pmu| (Arc::clone(pmu), Definition::default())).collect();
            return self.encode(&unnamed, &given);
        };
        let generic = Portable::from_name(name).and_then(Attr::portable).filter(Attr::is_generic);
        if let Some(attr) = generic.or_else(|| CacheEvent::from_name(name).map(Attr::cache))
            && pmus[0].is_core()
            && given.is_empty()
        {
            return Ok(on_cores(self.machine, pmus, attr));
        }
        match self.owners(pmus, name)? {
            owners if owners.is_empty() => Err(self.unknown("term or event", name, Some(pmus)).into()),
            owners => self.encode(&owners, &given),
        }
    }

    pub(super) fn by_name(&mut self, name: &str, given: &[Term]) -> Result<Counter, Miss> {
        let machine = self.machine;
        if let Some((_, config)) = INERT_EVENTS.iter().find(|(own, _)| own.eq_ignore_ascii_case(name)) {
            return Ok(Counter::new(vec![Leg::new(Lane::Software, Attr::new(PmuType::SOFTWARE, *config))]));
        }
        if let Some(portable) = Portable::from_name(name) {
            if !Attr::portable(portable).is_some_and(|attr| attr.is_generic()) {
                return Err(self.refusal(format!("{name} takes no terms of a PMU")));
            }
            if machine.has_no_pmu() {
                return Err(diagnosis::no_pmu(machine).into());
            }
        }
        // Devices reuse the cores' event names, and a sum across both would mean nothing.
        let mut owners = self.owners_in_sysfs(machine.cores(), name)?;
        // No name in sysfs has a dot, so a server's hundreds of devices need not be read for one.
        if owners.is_empty() && name.contains('.') {
            owners = self.owners_in_tables(machine.cores(), name)?;
        }
        if owners.is_empty() {
            owners = self.owners(machine.all_pmus(), name)?;
        }
        if owners.iter().any(|(pmu, _)| pmu.is_core()) {
            owners.retain(|(pmu, _)| pmu.is_core());
        }
        let Some((first, _)) = owners.first() else { return self.beyond_the_pmus(name, given) };
        let is_stranger = |pmu: &Pmu| !pmu.is_core() && !pmu.is_sibling_of(first);
        if let Some((other, _)) = owners.iter().find(|(pmu, _)| is_stranger(pmu)) {
            let (first, other) = (Pmu::family(&first.name), Pmu::family(&other.name));
            let choice = format!("{first}/{name}/ or {other}/{name}/");
            return Err(self.refusal(format!("several PMUs have it; choose one, as in {choice}")));
        }
        self.encode(&owners, given)
    }

    /// A name that none of this machine's PMUs has may still be known.
    fn beyond_the_pmus(&mut self, name: &str, given: &[Term]) -> Result<Counter, Miss> {
        let machine = self.machine;
        let lower = name.to_ascii_lowercase();
        if machine.has_no_pmu() && (lower == "slots" || lower.starts_with("topdown-")) {
            return Err(diagnosis::no_pmu(machine).into());
        }
        match machine.table(None) {
            Ok(table) => {
                if let Some(listed) = table.events_named(name).next() {
                    return Err(diagnosis::missing_pmu(machine, listed.pmu).into());
                }
            }
            Err(NoTable::Damaged(problem)) => return Err(self.refusal(problem)),
            Err(NoTable::Absent(_)) => {}
        }
        let is_libpfm_s = name.contains(':');
        match if given.is_empty() { self.in_libpfm(name) } else { Err(Failure::Unknown) } {
            Ok(counter) => Ok(counter),
            Err(Failure::Refused(problem)) if is_libpfm_s => Err(self.refusal(problem)),
            Err(Failure::Missing(reason)) if is_libpfm_s => Err(reason.into()),
            Err(_) => Err(self.unknown("event", name, None).into()),
        }
    }

    /// `A:B` where that is no tracepoint: perf's `type:config`, libpfm4's `EVENT:UMASK`, or a slip.
    pub(super) fn by_pair(&mut self, first: &str, second: &str) -> Option<Result<Counter, Miss>> {
        if let (Ok(kind), Some(config)) = (first.parse(), crate::event::number(second)) {
            let attr = Attr::new(PmuType(kind), config);
            let pmus = self.machine.all_pmus();
            let pmu = pmus.iter().find(|pmu| pmu.kind == attr.kind);
            return Some(match pmu {
                _ if attr.is_generic() || attr.kind == PmuType::RAW => Ok(self.anywhere(attr)),
                Some(pmu) => Ok(Counter::new(vec![Leg::new(Lane::of(pmu), attr)])),
                None => Err(self.refusal(format!("no PMU has the type {kind}"))),
            });
        }
        match self.in_libpfm(&format!("{first}:{second}")) {
            Ok(counter) => Some(Ok(counter)),
            Err(Failure::Refused(problem)) => Some(Err(self.refusal(problem))),
            Err(_) => {
                let is_listed = self.machine.table(None).ok()?.events_named(first).next().is_some();
                is_listed.then(|| Err(self.refusal(format!("{second} is not a modifier"))))
            }
        }
    }

    /// To libpfm4 a lone letter can be a mask or an attribute, as in `L2_LINES_IN:S` and `:e` for edge.
    /// The parser took it for perf's modifier, which it is only if libpfm4 has no use for it.
    fn in_libpfm(&mut self, name: &str) -> Result<Counter, Failure> {
        let is_ambiguous = |part: &&str| part.len() == 1 && "eIbDPSW".contains(part);
        let letters: Vec<&str> = self.event.label.split(':').filter(is_ambiguous).collect();
        if !letters.is_empty()
            && let Ok(counter) = self.on_each_core_in_libpfm(&format!("{name}:{}", letters.join(":")))
        {
            self.event.modifiers.exclusive &= !letters.contains(&"e");
            self.event.modifiers.non_idle &= !letters.contains(&"I");
            self.event.modifiers.pinned &= !letters.contains(&"D");
            return Ok(counter);
        }
        self.on_each_core_in_libpfm(name)
    }

    pub(super) fn on_each_core_in_libpfm(&self, name: &str) -> Result<Counter, Failure> {
        let (mut legs, mut failure) = (Vec::new(), Failure::Unknown);
        for pmu in &self.machine.cores_or_assumed() {
            let Some(model) = self.machine.model(Some(pmu)) else { continue };
            match pfm::encode(name, pfm::Core { model: &model, pmu: &pmu.name }) {
                Ok(found) => {
                    let attr = Attr {
                        config: [found.config, found.config1, 0, 0],
                        ..Attr::new(PmuType(found.kind), 0)
                    };
                    if attr.kind != PmuType::RAW {
                        return Ok(self.anywhere(attr));
                    }
                    legs.push(core_leg(self.machine, pmu, attr));
                }
                Err(Failure::Unknown) => {}
                Err(other) => failure = other,
            }
        }
        if legs.is_empty() { Err(failure) } else { Ok(Counter::new(legs)) }
    }

    /// An event of one of the kernel's fixed types.
    fn anywhere(&self, attr: Attr) -> Counter {
        match attr.kind {
            PmuType::SOFTWARE | PmuType::TRACEPOINT => Counter::new(vec![Leg::new(Lane::Software, attr)]),
            _ => on_each_core(self.machine, attr),
        }
    }

    /// Those of `pmus` that have the event, each with its own definition.
    fn owners(&self, pmus: &[Arc<Pmu>], name: &str) -> Result<Vec<Owner>, Error> {
        let in_sysfs = self.owners_in_sysfs(pmus, name)?;
        if in_sysfs.is_empty() { self.owners_in_tables(pmus, name) } else { Ok(in_sysfs) }
    }

    fn owners_in_sysfs(&self, pmus: &[Arc<Pmu>], name: &str) -> Result<Vec<Owner>, Error> {
        let (sys, mut owners) = (self.machine.sys, Vec::new());
        for pmu in pmus {
            if let Some(own) = pmu.find_event(sys, name) {
                owners.push((Arc::clone(pmu), Definition::read(sys, pmu, own)?));
            }
        }
        Ok(owners)
    }

    fn owners_in_tables(&self, pmus: &[Arc<Pmu>], name: &str) -> Result<Vec<Owner>, Error> {
        let mut owners = Vec::new();
        // Each type of core may have a table of its own. A server's hundreds of devices share one.
        for alike in pmus.chunk_by(|a, b| !a.is_core() && !b.is_core()) {
            let table = match self.machine.table(Some(&alike[0])) {
                Ok(table) => table,
                Err(NoTable::Absent(_)) => continue,
                Err(NoTable::Damaged(problem)) => return Err(Error::encoding(name, problem)),
            };
            for listed in table.events_named(name) {
                for pmu in alike.iter().filter(|pmu| pmu.counts(&listed)) {
                    // A name that a table repeats must not be counted twice.
                    if owners.iter().all(|(owner, _)| owner != pmu) {
                        owners.push((Arc::clone(pmu), Definition::listed(listed)?));
                    }
                }
            }
        }
        Ok(owners)
    }

    fn encode(&self, owners: &[Owner], given: &[Term]) -> Result<Counter, Miss> {
        let mut legs = Vec::new();
        for (pmu, definition) in owners {
            let attr = definition.encode(self.machine.sys, pmu, &self.event.label, given)?;
            let native = Some(definition.name.clone()).filter(|name| !name.is_empty());
            legs.push(Leg { native, ..Leg::new(Lane::of(pmu), attr) });
        }
        let Definition { scale, unit, is_level, .. } = owners[0].1.clone();
        Ok(Counter { scale, unit, is_level, ..Counter::new(legs) })
    }

    /// With suggestions from the names of `pmus`, or else from all.
    fn unknown(&self, kind: &'static str, name: &str, pmus: Option<&[Arc<Pmu>]>) -> Error {
        let (machine, mut known) = (self.machine, Vec::new());
        match pmus {
            Some(pmus) => known.extend(pmus[0].term_names(machine.sys)),
            None => known.extend(portable_names()),
        }
        for pmu in pmus.unwrap_or(machine.all_pmus()) {
            known.extend(pmu.event_names(machine.sys));
        }
        let mut advice = None;
        for core in &machine.cores_or_assumed() {
            match machine.table(Some(core)) {
                Ok(table) => {
                    let is_offered = |event: &_| pmus.is_none_or(|pmus| pmus[0].counts(event));
                    known.extend(table.events().filter(is_offered).map(|event| event.name.to_owned()));
                }
                Err(absence) => advice = Some(absence.to_string()),
            }
        }
        Error::unknown(kind, name, known).advising(advice)
    }

    fn refusal(&self, problem: String) -> Miss {
        Error::encoding(&self.event.label, problem).into()
    }
}
