//! Vendors' event tables, as they are published. This crate serves cyclometer's own, and has no stable API.
//!
//! ```text
//! directory, archive or web site ──mapfile──► one CPU's files ──compile──► cyclometer::table::Table
//! ```
//!
//! It reads two layouts: Linux's `tools/perf/pmu-events`, and that of the intel/perfmon repository.

mod cache;
mod compile;
mod error;
mod files;
mod install;
mod mapfile;
mod sources;
mod tree;

pub use cache::{Installation, installed_tables};
pub use error::Error;
pub use install::{Step, Upstream, Watcher, fetch, import, unpack};
pub use tree::Tree;
