//! Apple's event tables, which macOS keeps in `/usr/share/kpep`. They can be read on any system.
//!
//! Event numbers differ from chip to chip, so a table says nothing about any chip but its own.
//!
//! ```no_run
//! use cyclometer::{Request, kpep::Table};
//! let table = Table::read("/usr/share/kpep/a14.plist")?;
//! let passes = table.plan(&Request::new(["INST_ALL,INST_LDST,branch-misses"])?)?;
//! assert_eq!(passes.len(), 2);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod encode;
mod file;
mod layout;
#[cfg(test)]
pub(crate) mod synthetic;

use std::collections::BTreeMap;
use std::path::PathBuf;

pub use file::TableError;
pub use layout::Placement;

use crate::slots::{self, CounterSet};

/// The events of one chip.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Table {
    name: String,
    chip: Option<String>,
    architecture: Architecture,
    fixed: CounterSet,
    configurable: CounterSet,
    /// In the order of their names.
    events: Vec<TableEvent>,
    aliases: BTreeMap<String, String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Architecture {
    Arm64,
    X86,
}

/// One event of a [`Table`].
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct TableEvent {
    name: String,
    description: Option<String>,
    /// `None` for the event of a fixed counter.
    config: Option<u64>,
    counters: CounterSet,
    /// The configurable event that counts the same as this fixed one.
    fallback: Option<String>,
}

impl Table {
    /// Where this Mac's own table is. There is none on other systems, or under Rosetta.
    pub fn own_path() -> Option<PathBuf> {
        #[cfg(target_os = "macos")]
        return crate::sys::Native::default().table_path();
        #[cfg(not(target_os = "macos"))]
        None
    }

    /// Apple's name for the table, such as `a14`.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// The chip that it describes, such as `Apple A14/M1`.
    pub fn chip(&self) -> Option<&str> {
        self.chip.as_deref()
    }

    /// The numbers of the counters that each count one event, and always run.
    pub fn fixed_counters(&self) -> impl Iterator<Item = u32> + use<> {
        self.fixed.iter()
    }

    /// The numbers of the counters that are told which event to count.
    pub fn configurable_counters(&self) -> impl Iterator<Item = u32> + use<> {
        self.configurable.iter()
    }

    /// The events, in the order of their names.
    pub fn events(&self) -> &[TableEvent] {
        &self.events
    }

    /// The other names that the table gives to `event`.
    pub fn aliases<'a>(&'a self, event: &'a TableEvent) -> impl Iterator<Item = &'a str> {
        self.aliases.iter().filter(|(_, name)| **name == event.name).map(|(alias, _)| alias.as_str())
    }

    /// The event with this name or alias, in any case.
    fn event(&self, name: &str) -> Option<&TableEvent> {
        let named = |name: &str| self.events.iter().find(|event| event.name.eq_ignore_ascii_case(name));
        named(name)
            .or_else(|| named(self.aliases.iter().find(|(alias, _)| alias.eq_ignore_ascii_case(name))?.1))
    }
}

impl TableEvent {
    /// Its name.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// What it counts, in Apple's words.
    pub fn description(&self) -> Option<&str> {
        self.description.as_deref()
    }

    /// Its number, with Intel's unit mask in bits 8 to 15. The event of a fixed counter has none.
    pub fn config(&self) -> Option<u64> {
        self.config
    }

    /// The numbers of the counters that can count it.
    pub fn counters(&self) -> impl Iterator<Item = u32> + use<> {
        self.counters.iter()
    }
}
