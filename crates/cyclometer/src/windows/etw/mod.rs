//! Hardware counters through Event Tracing for Windows.
//!
//! A [logger] has the kernel write each CPU's counters into its context-switch [records](record). Two
//! successive switches on a CPU bound a [stint](stints) of the thread that leaves. The [ledger] puts
//! stints in time order, keeps those of the subject's [lineage], and adds them to the [epochs] between
//! the cuts that a [trace] makes at each snapshot. What the trace's own [errands] cause is left out.

pub(crate) mod abi;
mod epochs;
mod errands;
mod ledger;
mod lineage;
mod logger;
mod record;
mod stints;
mod totals;
mod trace;

pub(super) use epochs::Cut;
#[cfg(feature = "sampling")]
pub(super) use lineage::Lineage;
pub(super) use lineage::Subject;
pub(super) use logger::{Logger, ProfilePrivilege};
pub(super) use totals::{Column, Switches, Totals};
pub(super) use trace::Trace;

pub(super) const SOURCE: &str = "etw";

/// The most sources on one logger, which keeps a stint small and of fixed size.
pub(super) const MOST_SOURCES: usize = 8;

/// One number for each source, in the logger's order.
type Counts = [u64; MOST_SOURCES];
