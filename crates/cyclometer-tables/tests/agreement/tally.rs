//! Counts the outcomes of a comparison, and fails for one that has no explanation.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt::Display;

/// The tables that it is in, between spaces; its name; and the reason.
pub(crate) type Exception = (&'static str, &'static str, &'static str);

pub(crate) struct Tally {
    exceptions: &'static [Exception],
    met: BTreeSet<(String, &'static str)>,
    counts: BTreeMap<(String, &'static str), usize>,
    unexplained: Vec<String>,
}

impl Tally {
    pub(crate) fn new(exceptions: &'static [Exception]) -> Self {
        Self { exceptions, met: BTreeSet::new(), counts: BTreeMap::new(), unexplained: Vec::new() }
    }

    pub(crate) fn count(&mut self, table: &str, outcome: &'static str) {
        *self.counts.entry((table.to_owned(), outcome)).or_default() += 1;
    }

    /// A difference that no rule covers.
    pub(crate) fn differs(&mut self, table: &str, name: &str, details: impl Display) {
        let covers = |(tables, own, _): &&Exception| {
            own.eq_ignore_ascii_case(name) && tables.split(' ').any(|own| own == table)
        };
        match self.exceptions.iter().find(covers) {
            Some((_, name, _)) => _ = self.met.insert((table.to_owned(), name)),
            None => self.unexplained.push(format!("{table} {name}: {details}")),
        }
        self.count(table, "listed one by one");
    }

    pub(crate) fn of(&self, table: &str, outcome: &'static str) -> usize {
        self.counts.get(&(table.to_owned(), outcome)).copied().unwrap_or(0)
    }

    pub(crate) fn total(&self, outcome: &str) -> usize {
        self.counts.iter().filter(|((_, own), _)| *own == outcome).map(|(_, count)| count).sum()
    }

    #[track_caller]
    pub(crate) fn settle(&self, title: &str) {
        let figures = self
            .counts
            .iter()
            .map(|((table, outcome), count)| format!("{title}: {table}: {count} {outcome}\n"));
        print!("{}", figures.collect::<String>());
        let shown = &self.unexplained[..self.unexplained.len().min(100)];
        assert!(
            shown.is_empty(),
            "{} differences have no explanation:\n{}",
            self.unexplained.len(),
            shown.join("\n")
        );
        for (tables, name, _) in self.exceptions {
            for table in tables.split(' ') {
                assert!(
                    self.met.contains(&(table.to_owned(), name)),
                    "{table} {name} is listed, and does not differ"
                );
            }
        }
    }
}
