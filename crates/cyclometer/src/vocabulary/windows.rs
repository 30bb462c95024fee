//! The profile sources that Windows builds in. A name counts only where the machine lists its source.

use super::{Generic, Meaning, Row, row};
use crate::event::Portable;

/// A fixed counter comes first, since it leaves the general ones free.
const WINDOWS: &[Row] = &[
    row("cycles", "UnhaltedCoreCyclesFixed TotalCycles UnhaltedCoreCycles", ""),
    row("instructions", "InstructionsRetiredFixed InstructionRetired", ""),
    row("ref-cycles", "UnhaltedReferenceCyclesFixed UnhaltedReferenceCycles", ""),
    row("branches", "BranchInstructions BranchInstructionRetired", ""),
    row("branch-misses", "BranchMispredictions BranchMispredictsRetired", ""),
    row("cache-references", "LLCReference", "last-level cache references"),
    row(
        "cache-misses",
        "LLCMisses CacheMisses",
        "last-level cache misses on Intel, else of a cache that Windows chooses",
    ),
    row("LLC-loads", "LLCReference", "an upper bound: the source counts more than loads"),
    row("LLC-load-misses", "LLCMisses", "an upper bound: the source counts more than loads"),
];

pub(crate) fn on_windows(event: Generic) -> Meaning {
    event.look_up(&[WINDOWS], Some("Windows has no source for this event"))
}

/// The portable event that a source counts.
pub(crate) fn meaning_on_windows(source: &str) -> Option<Portable> {
    let row = WINDOWS.iter().find(|row| Meaning::Mapped(row).natives().any(|name| name == source))?;
    Portable::from_name(row.event)
}

/// Every source that counts a generic event.
pub(crate) fn named_on_windows() -> impl Iterator<Item = &'static str> {
    WINDOWS.iter().flat_map(|row| Meaning::Mapped(row).natives())
}
