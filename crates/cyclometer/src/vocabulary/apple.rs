//! The events of Apple's tables. A name counts only where the chip's own table has it.

use super::{Generic, Meaning, Row, row};

/// The names with a dot are those of Intel Macs, whose tables have aliases for some of the others.
const APPLE: &[Row] = &[
    row("cycles", "FIXED_CYCLES CPU_CLK_UNHALTED.THREAD", ""),
    row("instructions", "FIXED_INSTRUCTIONS INST_RETIRED.ANY", ""),
    row("ref-cycles", "ReferenceCycles", ""),
    row("branches", "INST_BRANCH", ""),
    row("branch-misses", "BRANCH_MISPRED_NONSPEC", ""),
    row("cache-references", "LONGEST_LAT_CACHE.REFERENCE", "last-level cache references"),
    row("cache-misses", "LONGEST_LAT_CACHE.MISS", "last-level cache misses"),
    row(
        "L1-dcache-load-misses",
        "L1D_CACHE_MISS_LD",
        "loads that miss the L1 data cache, speculative ones too",
    ),
    row(
        "L1-dcache-store-misses",
        "L1D_CACHE_MISS_ST",
        "stores that miss the L1 data cache, speculative ones too",
    ),
    row("L1-icache-load-misses", "L1I_CACHE_MISS_DEMAND", ""),
    row("iTLB-load-misses", "L1I_TLB_MISS_DEMAND", "first-level instruction TLB misses"),
];

pub(crate) const APPLE_GAP: &str = "this chip's table has no event that means the same";

pub(crate) fn on_apple(event: Generic) -> Meaning {
    event.look_up(&[APPLE], Some(APPLE_GAP))
}
