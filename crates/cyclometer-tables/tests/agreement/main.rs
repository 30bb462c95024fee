//! cyclometer's encodings against the vendors' files, libpfm4, Arm's data and perf.
//!
//! The checks read the corpus with code of their own. Each difference must fall under a named rule or
//! be listed with its reason, and a listed one that no longer occurs fails too. With `--nocapture`
//! they print the figures of docs/naming-figures.md.

mod amd;
mod arm;
#[allow(dead_code)]
#[path = "../corpus/mod.rs"]
mod corpus;
mod coverage;
#[cfg(all(target_os = "linux", target_env = "gnu", target_arch = "x86_64"))]
mod libpfm;
#[cfg(all(target_os = "linux", target_arch = "x86_64"))]
mod perf;
mod published;
mod tally;

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::OnceLock;

use cyclometer::catalog::{Catalog, Kind, Placement};
use cyclometer::table::{Model, Tables};
use published::Entry;

/// `config` and `config1`.
type Words = (u64, u64);

/// A CPU, as the corpus describes it and as cyclometer sees it.
struct Cpu {
    /// Its table's directory, as the mapfile names it.
    table: String,
    model: Model,
    entries: Vec<Entry>,
    catalog: Catalog,
    /// By name in lower case: the PMUs that have each core event, and its words there.
    listed: BTreeMap<String, Vec<(String, Words)>>,
}

/// The kernel's tables, each compiled once for all the checks.
fn tree() -> Option<&'static (PathBuf, Tables)> {
    static TREE: OnceLock<(PathBuf, Tables)> = OnceLock::new();
    let root = corpus::linux()?;
    Some(TREE.get_or_init(|| (root.clone(), cyclometer_tables::Tree::open(&root).unwrap().into_tables())))
}

impl Cpu {
    fn new(table: &str, model: Model) -> Self {
        let (root, tables) = tree().unwrap();
        let architecture = match model {
            Model::X86 { .. } => "x86",
            Model::Arm { .. } => "arm64",
            Model::RiscV { .. } => "riscv",
        };
        let entries = published::entries(&root.join("arch").join(architecture), table);
        let catalog = Catalog::for_cpu(model.clone(), tables.clone());
        let mut listed: BTreeMap<String, Vec<_>> = BTreeMap::new();
        for entry in catalog.list(&|entry| entry.kind == Kind::Core, false) {
            // One core type's event is written as `cpu_atom/NAME/`.
            let name = entry.event.name.trim_end_matches('/').rsplit('/').next().unwrap().to_owned();
            listed.entry(name).or_default().extend(words_of(entry.event));
        }
        Self { table: table.to_owned(), model, entries, catalog, listed }
    }

    /// The first CPU of the first row that names `table`.
    fn with_table(table: &str) -> Option<Self> {
        let (_, models) = corpus::rows(&tree()?.0).into_iter().find(|row| row.0 == table).unwrap();
        Some(Self::new(table, models[0].clone()))
    }

    fn core_events(&self) -> impl Iterator<Item = &Entry> {
        self.entries.iter().filter(|entry| entry.is_core_event())
    }

    /// A search by name is slow in a debug build, so a table's events are taken from its list.
    fn listed(&self, name: &str) -> &[(String, Words)] {
        self.listed.get(&name.to_ascii_lowercase()).map_or(&[], Vec::as_slice)
    }

    /// What the resolver gives for `event`, in any syntax, on each PMU.
    #[track_caller]
    fn resolve(&self, event: &str) -> Vec<(String, Words)> {
        self.catalog.encode(event).unwrap().into_iter().filter_map(words_of).collect()
    }

    /// The words of an event on a CPU with one type of core.
    #[track_caller]
    fn encode(&self, event: &str) -> Words {
        let all =
            if self.listed(event).is_empty() { self.resolve(event) } else { self.listed(event).to_vec() };
        assert_eq!(all.len(), 1, "{event} on {}", self.table);
        all[0].1
    }
}

fn words_of(placement: Placement) -> Option<(String, Words)> {
    Some((placement.pmu?, (placement.config?, placement.config1?)))
}
