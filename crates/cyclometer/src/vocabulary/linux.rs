//! The kernel's choices, as of Linux 6.12: `arch/x86/events/{intel,amd}/core.c` and
//! `drivers/perf/{arm_pmuv3,riscv_pmu_sbi}.c`. Native names are those of its event tables. An event
//! that has none there is given raw, and one that needs a second register is left unnamed.

use super::{Generic, Meaning, Row, row};
use crate::event::Cache;
use crate::table::Model;

const INTEL: &[Row] = &[
    row("cycles", "cpu_clk_unhalted.thread_p", ""),
    row("instructions", "inst_retired.any_p", ""),
    row("cache-references", "longest_lat_cache.reference", "last-level cache references"),
    row("cache-misses", "longest_lat_cache.miss", "last-level cache misses"),
    row("branches", "br_inst_retired.all_branches", ""),
    row("branch-misses", "br_misp_retired.all_branches", ""),
    row("bus-cycles", "r13c", "unhalted cycles of a reference clock"),
    row("ref-cycles", "cpu_clk_unhalted.ref_tsc", ""),
];

/// Every generation from Haswell and Tremont on has these.
const INTEL_CACHES: &[Row] = &[
    row("L1-dcache-loads", "r81d0", ""),
    row("L1-dcache-stores", "r82d0", ""),
    row("LLC-loads", "", "demand reads that miss L2"),
    row("LLC-load-misses", "", "demand reads that miss the last-level cache"),
    row("LLC-stores", "", "demand reads for ownership that miss L2"),
    row("LLC-store-misses", "", "demand reads for ownership that miss the last-level cache"),
    row("dTLB-loads", "r81d0", "all retired loads"),
    row("dTLB-stores", "r82d0", "all retired stores"),
    row("dTLB-load-misses", "dtlb_load_misses.walk_completed", "page walks completed for loads"),
    row("dTLB-store-misses", "dtlb_store_misses.walk_completed", "page walks completed for stores"),
    row("iTLB-load-misses", "itlb_misses.walk_completed", "page walks completed for instruction fetches"),
    row("branch-loads", "br_inst_retired.all_branches", "retired branches"),
    row("branch-load-misses", "br_misp_retired.all_branches", "retired mispredicted branches"),
];

const INTEL_NODE_LOADS: &[Row] = &[
    row("node-loads", "", "demand reads from local memory"),
    row("node-load-misses", "", "demand reads from another node"),
];

const HASWELL: &[Row] = &[
    row("L1-icache-load-misses", "icache.misses", ""),
    row("dTLB-load-misses", "dtlb_load_misses.miss_causes_a_walk", "page walks started for loads"),
    row("dTLB-store-misses", "dtlb_store_misses.miss_causes_a_walk", "page walks started for stores"),
    row("iTLB-load-misses", "itlb_misses.miss_causes_a_walk", "page walks started for instruction fetches"),
];

/// Until Ice Lake.
const SECOND_LEVEL_ITLB: &[Row] =
    &[row("iTLB-loads", "itlb_misses.stlb_hit", "first-level misses that hit the second-level TLB")];

/// Haswell to Rocket Lake.
const SKYLAKE: &[Row] = &[
    row("L1-dcache-load-misses", "l1d.replacement", "lines brought into the L1 data cache, for any reason"),
    row("L1-icache-load-misses", "r283", ""),
    row("node-stores", "", "demand reads for ownership from local memory"),
    row("node-store-misses", "", "demand reads for ownership from another node"),
];

const GOLDEN_COVE: &[Row] = &[
    row("L1-dcache-load-misses", "re124", "demand data reads that reach L2"),
    row("L1-icache-load-misses", "re424", "code reads that reach L2"),
    row("branch-loads", "r4c4", "retired branches"),
    row("branch-load-misses", "r4c5", "retired mispredicted branches"),
];

const TREMONT: &[Row] = &[
    row("cycles", "cpu_clk_unhalted.core_p", ""),
    row("L1-icache-loads", "icache.accesses", ""),
    row("L1-icache-load-misses", "icache.misses", ""),
    row("LLC-loads", "", "demand reads"),
    row("LLC-stores", "", "demand reads for ownership"),
    row("iTLB-load-misses", "r481", ""),
];

const AMD: &[Row] = &[
    row("cycles", "r76", ""),
    row("instructions", "rc0", ""),
    row("cache-references", "", "L2 cache requests"),
    row("cache-misses", "", "L2 cache misses"),
    row("branches", "rc2", ""),
    row("branch-misses", "rc3", ""),
];

const ZEN: &[Row] = &[
    row("cache-references", "rff60", "L2 cache requests"),
    row("cache-misses", "r964", "L2 cache misses"),
    row("stalled-cycles-frontend", "ra9", "cycles in which the op queue is empty"),
    row("L1-dcache-loads", "r40", "L1 data cache accesses, stores too"),
    row("L1-dcache-load-misses", "rc860", "L2 requests after L1 data cache misses, of stores too"),
    row("L1-dcache-prefetches", "rff5a", "L1 data cache fills by the hardware prefetcher"),
    row("L1-icache-loads", "r80", ""),
    row("L1-icache-load-misses", "r81", ""),
    row("dTLB-loads", "rff45", "first-level data TLB misses"),
    row("dTLB-load-misses", "rf045", "second-level data TLB misses, of stores too"),
    row("iTLB-loads", "r84", "first-level misses that hit the second-level TLB"),
    row("iTLB-load-misses", "rff85", "second-level instruction TLB misses"),
    row("branch-loads", "rc2", "retired branches"),
    row("branch-load-misses", "rc3", "retired mispredicted branches"),
];

const ZEN1: &[Row] = &[
    row(
        "stalled-cycles-frontend",
        "ic_fetch_stall.ic_stall_dq_empty",
        "fetch stalls with the decode queue empty",
    ),
    row("stalled-cycles-backend", "ic_fetch_stall.ic_stall_back_pressure", "fetch stalls from back pressure"),
];

const ZEN4: &[Row] = &[row("ref-cycles", "r100000120", "unhalted cycles at the P0 frequency")];

const ARM: &[Row] = &[
    row("cycles", "cpu_cycles", ""),
    row("instructions", "inst_retired", ""),
    row("cache-references", "l1d_cache", "L1 data cache accesses"),
    row("cache-misses", "l1d_cache_refill", "L1 data cache refills"),
    row("branches", "br_retired pc_write_retired", ""),
    row("branch-misses", "br_mis_pred", "mispredicted branches, speculative ones too"),
    row("bus-cycles", "bus_cycles", ""),
    row("stalled-cycles-frontend", "stall_frontend", ""),
    row("stalled-cycles-backend", "stall_backend", ""),
];

const ARM_CACHES: &[Row] = &[
    row("L1-dcache-loads", "l1d_cache", "L1 data cache accesses, stores too"),
    row("L1-dcache-load-misses", "l1d_cache_refill", "L1 data cache refills, for stores too"),
    row("L1-icache-loads", "l1i_cache", ""),
    row("L1-icache-load-misses", "l1i_cache_refill", ""),
    row("LLC-loads", "ll_cache_rd", ""),
    row("LLC-load-misses", "ll_cache_miss_rd", ""),
    row("dTLB-loads", "l1d_tlb", "first-level data TLB accesses, stores too"),
    row("dTLB-load-misses", "l1d_tlb_refill", "first-level data TLB refills, for stores too"),
    row("iTLB-loads", "l1i_tlb", ""),
    row("iTLB-load-misses", "l1i_tlb_refill", "first-level instruction TLB refills"),
    row("branch-loads", "br_pred", "predictable branches, speculative ones too"),
    row("branch-load-misses", "br_mis_pred", "mispredicted branches, speculative ones too"),
];

/// The kernel has further cache events for the cores that a device tree names thus.
const ARM_WITH_OWN_CACHES: [&str; 7] =
    ["_a35", "_a53", "_a57", "_a72", "_a73", "cavium_thunder", "brcm_vulcan"];

/// The kernel passes every generic event on to the firmware.
const RISC_V: &[Row] = &[
    row("cache-references", "", "references to a cache of the firmware's choice"),
    row("cache-misses", "", "misses in a cache of the firmware's choice"),
];

const OTHER: &[Row] = &[
    row("cache-references", "", "references to a cache of the vendor's choice"),
    row("cache-misses", "", "misses in a cache of the vendor's choice"),
];

const GAP: Option<&str> = Some("Linux maps it to no event of this CPU");
const ZEN_GAP: Option<&str> =
    Some("on Zen the last-level cache has a PMU of its own, amd_l3, shared by its cores");

/// What `event` counts on the core PMU that the kernel calls `pmu`.
pub(crate) fn on_linux(event: Generic, model: Option<&Model>, pmu: &str) -> Meaning {
    match model {
        Some(Model::X86 { vendor, family, model, .. }) if vendor == "GenuineIntel" => {
            intel(event, if *family == 6 { *model } else { 0 }, pmu)
        }
        Some(Model::X86 { vendor, family, model, .. })
            if vendor == "AuthenticAMD" || vendor == "HygonGenuine" =>
        {
            amd(event, *family, *model)
        }
        Some(Model::RiscV { .. }) => event.look_up(&[RISC_V], None),
        _ if !pmu.starts_with("armv") => event.look_up(&[OTHER], None),
        _ if pmu.starts_with("armv7") || ARM_WITH_OWN_CACHES.iter().any(|core| pmu.ends_with(core)) => {
            event.look_up(&[ARM], None)
        }
        _ => event.look_up(&[ARM, ARM_CACHES], GAP),
    }
}

fn intel(event: Generic, model: u32, pmu: &str) -> Meaning {
    let is_hybrid = matches!(model, 0x97 | 0x9a | 0xaa | 0xac | 0xb5 | 0xb7 | 0xba | 0xbd | 0xbf | 0xc6);
    let tables: &[&[Row]] = match model {
        0x3c | 0x3d | 0x3f | 0x45..=0x47 | 0x4f | 0x56 => {
            &[INTEL, HASWELL, SKYLAKE, SECOND_LEVEL_ITLB, INTEL_CACHES, INTEL_NODE_LOADS]
        }
        0x4e | 0x55 | 0x5e | 0x8e | 0x9e | 0xa5 | 0xa6 => {
            &[INTEL, SKYLAKE, SECOND_LEVEL_ITLB, INTEL_CACHES, INTEL_NODE_LOADS]
        }
        0x6a | 0x6c | 0x7d | 0x7e | 0x8c | 0x8d | 0xa7 => &[INTEL, SKYLAKE, INTEL_CACHES, INTEL_NODE_LOADS],
        _ if matches!(model, 0x86 | 0x96 | 0x9c | 0xaf | 0xb6 | 0xbe) || is_hybrid && pmu == "cpu_atom" => {
            &[TREMONT, INTEL, INTEL_CACHES]
        }
        _ if matches!(model, 0x8f | 0xad | 0xae | 0xcf) || is_hybrid => {
            &[INTEL, GOLDEN_COVE, INTEL_CACHES, INTEL_NODE_LOADS]
        }
        _ => return event.look_up(&[INTEL], None),
    };
    event.look_up(tables, GAP)
}

fn amd(event: Generic, family: u32, model: u32) -> Meaning {
    let tables: &[&[Row]] = match (family, model) {
        (0x17, 0..=0x2f | 0x50..=0x5f) => &[ZEN1, ZEN, AMD],
        (0x17, _) | (0x19, 0..=0xf | 0x20..=0x5f) => &[ZEN, AMD],
        (0x19 | 0x1a, _) => &[ZEN4, ZEN, AMD],
        _ => return event.look_up(&[AMD], None),
    };
    let is_last_level = matches!(event, Generic::Cache(event) if event.cache == Cache::LastLevel);
    event.look_up(tables, if is_last_level { ZEN_GAP } else { GAP })
}
