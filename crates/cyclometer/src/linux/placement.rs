//! The order in which a group's events are opened, where a driver cares.

use super::pmu::Pmu;
use super::resolve::{Lane, Leg};
use super::{Attr, Files};
use crate::event::Portable;

/// Intel's `slots`, which must lead the group that holds the top-down metrics.
const SLOTS: u64 = 0x400;

/// Lower ranks are opened first, and equal ones in the order of the request.
pub(super) fn rank(lane: &Lane, attr: &Attr) -> u8 {
    match lane.pmu().filter(|pmu| pmu.is_core()) {
        Some(pmu) if pmu.name.starts_with("apple_") => apple_rank(attr),
        Some(_) => u8::from(!is_slots(lane, attr)),
        None => 0,
    }
}

pub(super) fn is_slots(lane: &Lane, attr: &Attr) -> bool {
    lane.is_core() && !attr.is_generic() && attr.config[0] == SLOTS
}

pub(super) fn needs_slots(sys: &impl Files, leg: &Leg) -> bool {
    leg.lane.pmu().is_some_and(|pmu| is_metric_of(sys, pmu, &leg.attr))
}

/// Whether it is one of Intel's top-down metrics. On a PMU without `slots`, the number is a plain event.
pub(super) fn is_metric_of(sys: &impl Files, pmu: &Pmu, attr: &Attr) -> bool {
    is_top_down(attr) && attr.config[0] != SLOTS && pmu.read(sys, "events/slots").is_some()
}

/// Intel's `slots` and its metrics, which `read(2)` resets and so cannot share with `rdpmc`.
pub(super) fn is_top_down(attr: &Attr) -> bool {
    !attr.is_generic() && (attr.config[0] == SLOTS || attr.config[0] & !0xf00 == 0x8000)
}

/// Apple's driver gives each event the first free counter that suits it and never backtracks, so the
/// choosiest must come first. The sets are `m1_pmu_event_affinity` in drivers/perf/apple_m1_cpu_pmu.c.
fn apple_rank(attr: &Attr) -> u8 {
    let selector = match attr.meaning() {
        Some(Portable::Instructions) => 0x8c,
        Some(Portable::Branches) => 0x8d,
        Some(Portable::BranchMisses) => 0xcb,
        _ if attr.is_generic() => 0x02,
        _ => attr.config[0] as u8,
    };
    match selector {
        // Counter 7 only.
        0x01 | 0x96 | 0x97 | 0x9a | 0x9b | 0x9f => 0,
        // 1 or 7.
        0x8c => 1,
        // 2, 4 or 6.
        0xf5..=0xf7 | 0xfd => 2,
        // 5 to 7.
        0x8d..=0x90 | 0x93..=0x95 | 0x98 | 0x99 | 0x9c | 0xbf..=0xc1 | 0xc4..=0xc6 | 0xc8 | 0xca | 0xcb => 3,
        // 2 to 7.
        0xf8 => 4,
        _ => 5,
    }
}
