//! Vendors' event tables, in the form that the `cyclometer` command compiles for one CPU model.
//!
//! The library only finds and reads that form, and only once a name needs it. This module serves
//! cyclometer's own crates, and has no stable API.

mod compiled;
mod entries;
mod lookup;
mod model;
#[cfg(any(feature = "table-writer", test))]
mod writer;

pub use compiled::{Table, checksum};
pub use entries::{Event, Group, Metric, Placement, PmuCounters, Precise};
pub use lookup::{COMPILED_VARIABLE, NoTable, Store, Tables};
pub use model::Model;
#[cfg(any(feature = "table-writer", test))]
pub use writer::Contents;
