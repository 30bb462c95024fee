//! Synthetic machines with the identities, counters and sysfs files of real chips.

use std::ops::RangeInclusive;

use super::hardware::{CYCLES, INSTRUCTIONS};
use super::{Sim, SimPmu, State};
use crate::linux::attr::PmuType;
use crate::linux::machine::{CPUINFO, WATCHDOG};
use crate::linux::pmu::DEVICES;

/// Fixed counters take the bits below this, so that the events which fit them try them first.
const FIRST_GENERAL: u32 = 4;
const FIXED_CYCLES: u64 = 1 << 1;

const X86_FORMATS: [(&str, &str); 4] =
    [("umask", "config:8-15"), ("edge", "config:18"), ("inv", "config:23"), ("cmask", "config:24-31")];
const INTEL_FORMATS: [(&str, &str); 4] = [
    ("any", "config:21"),
    ("offcore_rsp", "config1:0-63"),
    ("ldlat", "config1:0-15"),
    ("frontend", "config1:0-23"),
];
/// In the order of their unit masks, from 0x80. The last four came with Sapphire Rapids.
const TOP_DOWN: [&str; 8] =
    ["retiring", "bad-spec", "fe-bound", "be-bound", "heavy-ops", "br-mispredict", "fetch-lat", "mem-bound"];

/// `codes` are the raw events for cycles and instructions, and `fixed` their counters.
fn core(name: &str, kind: u32, cpus: Option<&str>, general: u32, codes: [u64; 2], fixed: [u64; 2]) -> SimPmu {
    let pmu = SimPmu::core(name, kind, cpus, general);
    let counters = pmu.counters << FIRST_GENERAL;
    let affinities = vec![
        (CYCLES, fixed[0] | counters),
        ((PmuType::RAW, codes[0]), fixed[0] | counters),
        (INSTRUCTIONS, fixed[1] | counters),
        ((PmuType::RAW, codes[1]), fixed[1] | counters),
    ];
    let rates = vec![(codes[0], 1000), (codes[1], 2000)];
    SimPmu { counters, affinities, rates, places_choosiest_first: true, ..pmu }
}

fn intel_core(name: &str, kind: u32, cpus: Option<&str>, general: u32, has_slots: bool) -> SimPmu {
    let mut pmu = core(name, kind, cpus, general, [0x3c, 0xc0], [FIXED_CYCLES, 1]);
    pmu.affinities.push(((PmuType::RAW, 0x20_003c), FIXED_CYCLES | pmu.counters));
    pmu.affinities.extend([((PmuType::HARDWARE, 9), 1 << 2), ((PmuType::RAW, 0x300), 1 << 2)]);
    pmu.affinities.extend(has_slots.then_some(((PmuType::RAW, 0x400), 1 << 3)));
    SimPmu { has_slots, ..pmu }
}

impl State {
    fn write_formats(&mut self, pmu: &str, formats: &[(&str, &str)]) {
        formats.iter().for_each(|(term, bits)| self.write_pmu_file(pmu, &format!("format/{term}"), bits));
    }

    fn write_event(&mut self, pmu: &str, name: &str, terms: &str) {
        self.write_pmu_file(pmu, &format!("events/{name}"), terms);
    }
}

impl Sim {
    fn x86_chip(vendor: &str, family: u32, model: u32, pmus: &[SimPmu]) -> Self {
        Self::with_pmus(pmus.iter().cloned()).with(|state| {
            let identity = format!("vendor_id\t: {vendor}\ncpu family\t: {family}\nmodel\t\t: {model}");
            state.write(CPUINFO, &format!("{identity}\nstepping\t: 1\nflags\t\t: fpu"));
            state.write("/sys/devices/system/cpu/smt/active", "0");
            for pmu in pmus {
                state.write_formats(&pmu.name, &X86_FORMATS);
                state.write_event(&pmu.name, "cpu-cycles", &format!("event={:#x}", pmu.rates[0].0));
                state.write_event(&pmu.name, "instructions", "event=0xc0");
            }
        })
    }

    fn intel(model: u32, pmus: &[SimPmu], metrics: usize) -> Self {
        Self::x86_chip("GenuineIntel", 6, model, pmus).with(|state| {
            pmus.iter().for_each(|pmu| state.write_formats(&pmu.name, &INTEL_FORMATS));
            for pmu in pmus.iter().filter(|pmu| pmu.has_slots) {
                state.write_event(&pmu.name, "slots", "event=0x00,umask=0x4");
                for (umask, name) in (0x80..).zip(&TOP_DOWN[..metrics]) {
                    state.write_event(
                        &pmu.name,
                        &format!("topdown-{name}"),
                        &format!("event=0,umask={umask}"),
                    );
                }
            }
        })
    }

    /// Four general counters and three fixed.
    pub(in crate::linux) fn skylake() -> Self {
        Self::intel(0x5e, &[intel_core("cpu", 4, None, 4, false)], 0)
    }

    /// Eight general counters and four fixed.
    pub(in crate::linux) fn ice_lake() -> Self {
        Self::intel(0x7e, &[intel_core("cpu", 4, None, 8, true)], 4)
    }

    pub(in crate::linux) fn sapphire_rapids() -> Self {
        Self::intel(0x8f, &[intel_core("cpu", 4, None, 8, true)], 8)
    }

    /// CPUs 0 and 1 are P-cores, and 2 and 3 E-cores.
    pub(in crate::linux) fn alder_lake() -> Self {
        let pmus = [
            intel_core("cpu_core", 4, Some("0-1"), 8, true),
            intel_core("cpu_atom", 10, Some("2-3"), 6, false),
        ];
        Self::intel(0x97, &pmus, 8).with(|state| {
            for (name, code) in TOP_DOWN.iter().zip([0xc2, 0x73, 0x71, 0x74]) {
                state.write_event("cpu_atom", &format!("topdown-{name}"), &format!("event={code}"));
            }
        })
    }

    /// Six general counters, and none fixed.
    fn zen(family: u32, model: u32) -> Self {
        Self::x86_chip("AuthenticAMD", family, model, &[core("cpu", 4, None, 6, [0x76, 0xc0], [0, 0])])
            .with(|state| state.write_formats("cpu", &[("event", "config:0-7,32-35")]))
    }

    pub(in crate::linux) fn zen4() -> Self {
        Self::zen(25, 0x61)
    }

    pub(in crate::linux) fn zen5() -> Self {
        Self::zen(26, 0x44)
    }

    /// A PMU `armv8_pmuv3_N` for each MIDR and its CPUs, with six general counters and one for cycles.
    pub(in crate::linux) fn arm(kinds: &[(u64, RangeInclusive<u32>)], slots: u32) -> Self {
        Self::without_pmu().with(|state| {
            state.write(CPUINFO, "CPU implementer\t: 0x41");
            for (index, (midr, cpus)) in (0..).zip(kinds) {
                let (name, list) =
                    (format!("armv8_pmuv3_{index}"), format!("{}-{}", cpus.start(), cpus.end()));
                state.add_pmu(core(&name, 8 + index, Some(&list), 6, [0x11, 0x08], [FIXED_CYCLES, 0]));
                state.write_formats(&name, &[("event", "config:0-15"), ("long", "config1:0")]);
                state.write_event(&name, "cpu_cycles", "event=0x0011");
                state.write_event(&name, "inst_retired", "event=0x0008");
                state.write_pmu_file(&name, "caps/slots", &format!("{slots:#010x}"));
                for cpu in cpus.clone() {
                    let path = format!("/sys/devices/system/cpu/cpu{cpu}/regs/identification/midr_el1");
                    state.write(&path, &format!("{midr:#018x}"));
                }
            }
        })
    }

    pub(in crate::linux) fn neoverse(midr: u64, slots: u32) -> Self {
        Self::arm(&[(midr, 0..=3)], slots)
    }

    /// The same x86 CPU under a hypervisor that hides its counters.
    pub(in crate::linux) fn without_core_pmus(self) -> Self {
        self.with(|state| {
            state.pmus.clear();
            state.files.retain(|path, _| !path.starts_with(&format!("{DEVICES}/cpu")));
        })
    }

    /// The NMI watchdog holds the first counter that can count cycles.
    pub(in crate::linux) fn with_watchdog(self) -> Self {
        self.with(|state| {
            state.write(WATCHDOG, "1");
            for pmu in state.pmus.iter_mut().filter(|pmu| !pmu.is_uncore) {
                pmu.held = 1 << pmu.counters_for(CYCLES).trailing_zeros();
            }
        })
    }

    /// Sets how often raw events occur in a microsecond on one PMU.
    pub(in crate::linux) fn with_rates(self, pmu: &str, rates: &[(u64, u64)]) -> Self {
        self.with(|state| {
            state.pmus.iter_mut().find(|own| own.name == pmu).unwrap().rates.extend(rates);
        })
    }
}
