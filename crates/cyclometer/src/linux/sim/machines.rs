//! Synthetic machines, shaped after the drivers' sources.

use super::hardware::{CYCLES, INSTRUCTIONS};
use super::{Sim, SimPmu, State};
use crate::linux::attr::PmuType;
use crate::linux::machine::CPUINFO;
use crate::linux::survey::OWN_IO;

impl Sim {
    /// A virtual machine with four CPUs and no PMU, at `perf_event_paranoid` 0.
    pub(in crate::linux) fn without_pmu() -> Self {
        Self::new(State::empty()).with(|state| {
            state.set_online("0-3");
            state.set_paranoid(0);
            state.write(
                CPUINFO,
                "vendor_id\t: GenuineIntel\ncpu family\t: 6\nmodel\t\t: 1\nflags\t\t: fpu hypervisor",
            );
            state.write(OWN_IO, "rchar: 0");
            for (name, kind) in [("software", "1"), ("tracepoint", "2"), ("breakpoint", "5")] {
                state.write_pmu_file(name, "type", kind);
            }
        })
    }

    pub(in crate::linux) fn with_pmus(pmus: impl IntoIterator<Item = SimPmu>) -> Self {
        Self::without_pmu().with(|state| pmus.into_iter().for_each(|pmu| state.add_pmu(pmu)))
    }

    /// One type of core, with four counters.
    pub(in crate::linux) fn x86() -> Self {
        Self::with_pmus([SimPmu::core("cpu", 4, None, 4)]).with(|state| {
            state.write_pmu_file("cpu", "format/umask", "config:8-15");
            state.write_pmu_file("cpu", "format/ldlat", "config1:0-15");
            state.write_pmu_file("cpu", "events/instructions", "event=0xc0");
            state.write_pmu_file("cpu", "events/mem-loads", "event=0xcd,umask=0x1,ldlat=3");
        })
    }

    /// CPUs 0 and 1 retire two instructions a nanosecond, and CPUs 2 and 3 one.
    pub(in crate::linux) fn hybrid() -> Self {
        let small = SimPmu { instructions_per_nanosecond: 1, ..SimPmu::core("cpu_atom", 10, Some("2-3"), 4) };
        Self::with_pmus([SimPmu::core("cpu_core", 4, Some("0-1"), 4), small])
    }

    /// Any group opens, since only the firmware knows what fits.
    pub(in crate::linux) fn risc_v() -> Self {
        Self::with_pmus([SimPmu { checks_groups: false, ..SimPmu::core("cpu", 4, None, 4) }])
    }

    /// An M1 under Asahi Linux.
    pub(in crate::linux) fn apple() -> Self {
        let raw = |selector| (PmuType::RAW, selector);
        let affinities = [
            (CYCLES, 0x3fd),
            (INSTRUCTIONS, 0x82),
            (raw(0x8d), 0xe0),
            (raw(0xcb), 0xe0),
            (raw(0x97), 0x80),
            (raw(0x9b), 0x80),
        ];
        let pmu = |name, kind, cpus| SimPmu {
            counters: 0x3fc,
            affinities: affinities.into(),
            demands_exclude_guest: true,
            ..SimPmu::core(name, kind, Some(cpus), 0)
        };
        Self::with_pmus([pmu("apple_icestorm_pmu", 8, "0-1"), pmu("apple_firestorm_pmu", 9, "2-3")])
    }
}
