//! A simulated PMU: what its driver refuses, where it places events, and how fast they count.

use crate::linux::attr::{PMU_TYPE_SHIFT, PmuType};
use crate::linux::{Attr, Errno};
use crate::{CpuId, CpuSet};

/// An event without its modifiers, and with every non-generic type as raw.
pub(in crate::linux) type Selector = (PmuType, u64);

pub(super) const CYCLES: Selector = (PmuType::HARDWARE, 0);
pub(super) const INSTRUCTIONS: Selector = (PmuType::HARDWARE, 1);
const CACHE_MISSES: Selector = (PmuType::HARDWARE, 3);

#[derive(Clone, Debug)]
pub(in crate::linux) struct SimPmu {
    pub(in crate::linux) name: String,
    pub(in crate::linux) kind: PmuType,
    /// `None` for a core PMU that all CPUs have.
    pub(in crate::linux) cpus: Option<CpuSet>,
    pub(in crate::linux) is_uncore: bool,
    /// A bit for each counter that exists.
    pub(in crate::linux) counters: u64,
    /// Counters held by others, such as the NMI watchdog. The check on opening does not see them.
    pub(in crate::linux) held: u64,
    /// Events that only some counters can count. Each takes the first free one.
    pub(in crate::linux) affinities: Vec<(Selector, u64)>,
    /// As x86's scheduler does. Other drivers place events in the order of their group.
    pub(in crate::linux) places_choosiest_first: bool,
    /// Intel's top-down metrics take no counter, and exist only in a group that `slots` leads.
    pub(in crate::linux) has_slots: bool,
    /// How often raw events occur in a microsecond. The last entry for an event holds.
    pub(in crate::linux) rates: Vec<(u64, u64)>,
    pub(in crate::linux) refused: Vec<(Selector, Errno)>,
    pub(in crate::linux) dead: Vec<Selector>,
    pub(in crate::linux) checks_groups: bool,
    /// A second counter of one event stays 0.
    pub(in crate::linux) starves_twins: bool,
    pub(in crate::linux) demands_exclude_guest: bool,
    pub(in crate::linux) can_filter: bool,
    pub(in crate::linux) takes_extended_type: bool,
    pub(in crate::linux) allows_direct_reads: bool,
    pub(in crate::linux) shares_clock: bool,
    pub(in crate::linux) instructions_per_nanosecond: u64,
}

pub(super) fn selector(attr: &Attr) -> Selector {
    if attr.is_generic() {
        (attr.kind, attr.config[0] & ((1 << PMU_TYPE_SHIFT) - 1))
    } else {
        (PmuType::RAW, attr.config[0])
    }
}

impl SimPmu {
    pub(in crate::linux) fn core(name: &str, kind: u32, cpus: Option<&str>, counters: u32) -> Self {
        Self {
            name: name.to_owned(),
            kind: PmuType(kind),
            cpus: cpus.map(|cpus| cpus.parse().unwrap()),
            is_uncore: false,
            counters: (1 << counters) - 1,
            held: 0,
            affinities: Vec::new(),
            places_choosiest_first: false,
            has_slots: false,
            rates: Vec::new(),
            refused: Vec::new(),
            dead: Vec::new(),
            checks_groups: true,
            starves_twins: false,
            demands_exclude_guest: false,
            can_filter: true,
            takes_extended_type: true,
            allows_direct_reads: false,
            shares_clock: true,
            instructions_per_nanosecond: 2,
        }
    }

    pub(in crate::linux) fn uncore(name: &str, kind: u32, cpumask: &str) -> Self {
        Self { is_uncore: true, can_filter: false, ..Self::core(name, kind, Some(cpumask), 4) }
    }

    pub(super) fn covers(&self, cpu: CpuId) -> bool {
        self.is_uncore || self.cpus.as_ref().is_none_or(|cpus| cpus.contains(cpu))
    }

    /// The driver's own checks on one event.
    pub(super) fn admit(&self, attr: &Attr) -> Result<(), Errno> {
        if let Some((_, errno)) = self.refused.iter().find(|(refused, _)| *refused == selector(attr)) {
            return Err(*errno);
        }
        if self.demands_exclude_guest && !attr.exclude.guest {
            return Err(Errno::EOPNOTSUPP);
        }
        if !self.can_filter && attr.exclude != Default::default() {
            return Err(Errno::EINVAL);
        }
        Ok(())
    }

    pub(super) fn counters_for(&self, event: Selector) -> u64 {
        self.affinities.iter().find(|(own, _)| *own == event).map_or(self.counters, |(_, mask)| *mask)
    }

    fn is_metric(&self, attr: &Attr) -> bool {
        self.has_slots && matches!(selector(attr), (PmuType::RAW, config) if config & !0x700 == 0x8000)
    }

    /// `intel_pmu_hw_config`: a metric needs `slots` as its leader, and comes once in a group.
    pub(super) fn admits_beside(&self, attr: &Attr, group: &[Attr]) -> bool {
        !self.is_metric(attr)
            || (group.first().is_some_and(|leader| selector(leader) == (PmuType::RAW, 0x400))
                && group.iter().all(|other| selector(other) != selector(attr)))
    }

    /// The counters in use after placing `group`, or `None` if it does not fit beside `used`.
    pub(super) fn place(&self, group: &[Attr], used: u64) -> Option<u64> {
        let on_counters = group.iter().filter(|attr| !self.is_metric(attr));
        let mut masks: Vec<u64> = on_counters.map(|attr| self.counters_for(selector(attr))).collect();
        if self.places_choosiest_first {
            masks.sort_by_key(|mask| mask.count_ones());
        }
        masks.iter().try_fold(used, |used, mask| {
            let free = mask & !used;
            (free != 0).then(|| used | 1 << free.trailing_zeros())
        })
    }

    /// A quarter of the time is spent in the kernel.
    pub(super) fn occurrences(&self, attr: &Attr, nanoseconds: u64) -> u64 {
        let rate = self.rates.iter().rfind(|(config, _)| selector(attr) == (PmuType::RAW, *config));
        let all = match selector(attr) {
            event if self.dead.contains(&event) => 0,
            INSTRUCTIONS => nanoseconds * self.instructions_per_nanosecond,
            CYCLES => nanoseconds,
            CACHE_MISSES => nanoseconds / 100_000,
            _ => nanoseconds * rate.map_or(10, |rate| rate.1) / 1000,
        };
        (if attr.exclude.user { 0 } else { all - all / 4 }) + (if attr.exclude.kernel { 0 } else { all / 4 })
    }
}
