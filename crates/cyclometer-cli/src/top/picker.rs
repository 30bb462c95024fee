//! Choosing events while they are watched: from the catalogue, or as typed.

use std::collections::BTreeSet;

use cyclometer::Reason;
use cyclometer::catalog::{Catalog, Opens};
use cyclometer::table::Tables;

use super::args::items;
use super::cpus::{BUSY, HAS_BUSY};

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(super) struct Entry {
    pub(super) name: String,
    pub(super) summary: String,
    /// Why it does not open.
    pub(super) obstacle: Option<Reason>,
}

impl Entry {
    pub(super) fn new(name: &str, summary: &str) -> Self {
        Self { name: name.to_owned(), summary: summary.to_owned(), obstacle: None }
    }
}

/// The events that `list` shows, each name once.
pub(super) fn catalogue(tables: Tables, is_for_cpus: bool) -> Vec<Entry> {
    let busy = (is_for_cpus && HAS_BUSY).then(|| Entry::new(BUSY, "Time in which a CPU was not idle"));
    let listed =
        Catalog::here(tables).list(&|entry| !entry.is_deprecated, false).into_iter().map(|entry| Entry {
            obstacle: if let Opens::No(reason) = entry.opens { Some(reason) } else { None },
            ..Entry::new(&entry.event.name, &entry.summary)
        });
    let mut names = BTreeSet::new();
    busy.into_iter().chain(listed).filter(|entry| names.insert(entry.name.clone())).collect()
}

#[derive(Clone, Debug, Default)]
pub(super) struct Picker {
    pub(super) query: String,
    /// What matches the query, best first.
    pub(super) matches: Vec<Entry>,
    pub(super) cursor: usize,
}

/// How well an entry suits a query, best first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Fit {
    WholeName,
    StartOfName,
    InName,
    AsTyped,
    InSummary,
}

impl Picker {
    /// The order is fixed here, so that choosing an entry does not move it from under the cursor.
    pub(super) fn search(query: String, catalogue: &[Entry], chosen: &[String]) -> Self {
        let wanted = query.trim().to_lowercase();
        let fit = |entry: &Entry| match entry.name.to_lowercase() {
            name if name == wanted => Some(Fit::WholeName),
            name if name.starts_with(&wanted) => Some(Fit::StartOfName),
            name if name.contains(&wanted) => Some(Fit::InName),
            _ => entry.summary.to_lowercase().contains(&wanted).then_some(Fit::InSummary),
        };
        let unlisted = chosen.iter().filter(|name| catalogue.iter().all(|entry| entry.name != **name));
        let unlisted: Vec<Entry> = unlisted.map(|name| Entry::new(name, "")).collect();
        let mut matches: Vec<(Fit, Entry)> =
            unlisted.iter().chain(catalogue).filter_map(|entry| Some((fit(entry)?, entry.clone()))).collect();
        if !wanted.is_empty() && matches.iter().all(|(fit, _)| *fit != Fit::WholeName) {
            matches.push((Fit::AsTyped, Entry::new(query.trim(), "As typed, in perf's syntax")));
        }
        matches.sort_by_key(|(fit, entry)| (*fit, !chosen.contains(&entry.name), entry.obstacle.is_some()));
        Self { query, matches: matches.into_iter().map(|(_, entry)| entry).collect(), cursor: 0 }
    }

    /// `chosen`, without the entry under the cursor if it was there, and otherwise with it.
    pub(super) fn toggle(&self, chosen: &[String]) -> Option<Vec<String>> {
        let name = &self.matches.get(self.cursor)?.name;
        let mut events: Vec<String> = chosen.iter().filter(|event| *event != name).cloned().collect();
        if events.len() == chosen.len() {
            events.extend(items(name).into_iter().filter(|item| !chosen.contains(item)));
        }
        Some(events)
    }
}
