//! From one CPU's files to its [`Table`].

mod budget;
mod event;
mod formula;
mod intel;
mod linux;
mod record;

use cyclometer::table::{Contents, Event, Group, Metric, Model, Placement, PmuCounters, Table, checksum};
use serde_json::Value;

use self::budget::Budget;
use crate::Error;
use crate::mapfile::Role;
use crate::sources::{SourceFile, Sources};

/// Changes with the code that decides what a table holds, which a version number may not.
const COMPILER: u64 = checksum(include_bytes!("mod.rs"))
    ^ checksum(include_bytes!("event.rs"))
    ^ checksum(include_bytes!("formula.rs"))
    ^ checksum(include_bytes!("intel.rs"))
    ^ checksum(include_bytes!("linux.rs"))
    ^ checksum(include_bytes!("record.rs"))
    ^ checksum(include_bytes!("../mapfile.rs"))
    ^ checksum(env!("CARGO_PKG_VERSION").as_bytes());

pub(crate) fn stamp(sources: &Sources, origin: &str) -> String {
    format!("{COMPILER:016x}-{:016x}", sources.checksum() ^ checksum(origin.as_bytes()))
}

pub(crate) fn is_by_this_compiler(table: &Table) -> bool {
    table.stamp().starts_with(&format!("{COMPILER:016x}-"))
}

/// An event with the text that had to be made for it.
struct NewEvent<'a> {
    name: String,
    pmu: String,
    terms: String,
    rest: Event<'a>,
}

/// A metric with the text that had to be made for it.
struct NewMetric<'a> {
    name: String,
    pmu: String,
    expression: String,
    groups: String,
    scale_unit: String,
    threshold: String,
    rest: Metric<'a>,
}

/// All that the files have given so far.
#[derive(Default)]
struct Draft<'a> {
    events: Vec<NewEvent<'a>>,
    metrics: Vec<NewMetric<'a>>,
    groups: Vec<Group<'a>>,
    counters: Vec<(String, u8, u8)>,
    budget: Budget,
}

pub(crate) fn table(model: &Model, sources: &Sources, origin: &str) -> Result<Table, Error> {
    let mut documents: Vec<(&SourceFile, Value)> = Vec::new();
    let mut budget = Budget::default();
    for file in &sources.files {
        budget.spend_on_json(&file.text).map_err(|problem| Error::damaged(&file.shown, problem))?;
        let document =
            serde_json::from_str(&file.text).map_err(|error| Error::damaged(&file.shown, error))?;
        documents.push((file, document));
    }
    // Each kind of file refers to those before it.
    documents
        .sort_by_key(|(file, _)| (file.role != Role::Standard, matches!(file.role, Role::IntelMetrics(_))));
    let (mut draft, mut standard) = (Draft { budget, ..Draft::default() }, linux::Standard::default());
    for (file, document) in &documents {
        let outcome = match file.role {
            Role::Standard => standard.add(document),
            Role::Linux => linux::add(&mut draft, &file.path, document, &standard),
            Role::IntelEvents(pmu) => intel::add_events(&mut draft, &file.path, document, pmu),
            Role::IntelMetrics(pmu) => intel::add_metrics(&mut draft, document, pmu),
        };
        outcome.map_err(|problem| Error::damaged(&file.shown, problem))?;
    }
    let stamp = stamp(sources, origin);
    let contents = Contents { stamp: &stamp, ..draft.contents() };
    Ok(Table::new(model, &format!("{}, from {origin}", sources.title), &contents))
}

impl Draft<'_> {
    fn contents(&self) -> Contents<'_> {
        let mut events: Vec<Event<'_>> = self.events.iter().map(NewEvent::view).collect();
        events.sort_by_key(|event| (!event.is_core(), event.name, event.pmu));
        events.dedup_by_key(|event| (event.name, event.pmu));
        let mut metrics: Vec<Metric<'_>> = self.metrics.iter().map(NewMetric::view).collect();
        metrics.sort_by_key(|metric| (metric.name, metric.pmu));
        metrics.dedup_by_key(|metric| (metric.name, metric.pmu));
        let stated = self.counters.iter().map(|(pmu, general, fixed)| PmuCounters {
            pmu,
            general: *general,
            fixed: *fixed,
        });
        let mut pmus: Vec<PmuCounters<'_>> = stated.collect();
        for implied in implied_counters(&events) {
            if pmus.iter().all(|stated| stated.pmu != implied.pmu) {
                pmus.push(implied);
            }
        }
        Contents { events, metrics, groups: self.groups.clone(), pmus, stamp: "" }
    }
}

/// A core has at least the counters that its events name.
fn implied_counters<'a>(events: &[Event<'a>]) -> Vec<PmuCounters<'a>> {
    let mut pmus: Vec<PmuCounters<'a>> = Vec::new();
    for event in events.iter().filter(|event| event.is_core()) {
        let (general, fixed) = match event.placement {
            Placement::Any => continue,
            Placement::General(mask) => ((u64::BITS - mask.leading_zeros()) as u8, 0),
            Placement::Fixed(index) => (0, index.saturating_add(1)),
        };
        match pmus.iter_mut().find(|known| known.pmu == event.pmu) {
            Some(known) => {
                (known.general, known.fixed) = (known.general.max(general), known.fixed.max(fixed))
            }
            None => pmus.push(PmuCounters { pmu: event.pmu, general, fixed }),
        }
    }
    pmus
}

impl NewEvent<'_> {
    fn view(&self) -> Event<'_> {
        Event { name: &self.name, pmu: &self.pmu, terms: &self.terms, ..self.rest }
    }
}

impl NewMetric<'_> {
    fn view(&self) -> Metric<'_> {
        let Self { name, pmu, expression, groups, scale_unit, threshold, rest } = self;
        Metric { name, pmu, expression, groups, scale_unit, threshold, ..*rest }
    }
}
