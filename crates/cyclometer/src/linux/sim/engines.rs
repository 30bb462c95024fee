//! What the drivers of the memory-sampling engines and of the branch records refuse, and synthetic machines
//! that have them.

use std::collections::BTreeMap;

use super::events::Owner;
use super::{Sim, SimPmu, State};
use crate::CpuId;
use crate::linux::Errno;
use crate::linux::attr::PmuType;
use crate::linux::machine::CPUINFO;
use crate::linux::sampling::SamplingAttr;
use crate::linux::sampling::attr::sample;
use crate::sampling::Rate;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(in crate::linux) enum Driver {
    /// As in Linux 6.1, 6.12 or 6.15.
    Ibs {
        minor_version: u8,
    },
    /// A core from Sapphire Rapids on.
    GoldenCove,
    Spe,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(in crate::linux) enum BranchUnit {
    /// Intel's LBR, or Arm's BRBE.
    Plain,
    LbrExtV2,
    Brs,
}

#[derive(Default)]
pub(in crate::linux) struct Engines {
    drivers: BTreeMap<PmuType, Driver>,
    pub(in crate::linux) branch_unit: Option<BranchUnit>,
}

fn refuse_if(is_refused: bool, errno: Errno) -> Result<(), Errno> {
    if is_refused { Err(errno) } else { Ok(()) }
}

impl State {
    pub(super) fn driver_of(&self, id: usize) -> Option<Driver> {
        self.sampling.engines.drivers.get(&self.pmus[self.events.get(&id)?.pmu?].kind).copied()
    }

    /// `perf_copy_attr` and `perf_event_open`, and then the driver.
    pub(super) fn check_engines(&self, attr: &SamplingAttr, id: usize, cpu: CpuId) -> Result<(), Errno> {
        let has = |fields| attr.access & fields == fields;
        let is_new = has(sample::WEIGHT_STRUCT) || has(sample::DATA_PAGE_SIZE) || attr.ends_at_exec;
        refuse_if(self.sampling.is_old && is_new, Errno::EINVAL)?;
        refuse_if(has(sample::WEIGHT | sample::WEIGHT_STRUCT), Errno::EINVAL)?;
        refuse_if(attr.ends_at_exec && attr.base.enable_on_exec, Errno::EINVAL)?;
        refuse_if(
            self.denials[1].is_some() && (has(sample::PHYS_ADDR) || attr.branch_filter() & 2 != 0),
            Errno::EACCES,
        )?;
        self.check_branches(attr, id)?;
        match self.driver_of(id) {
            Some(Driver::Ibs { minor_version }) => self.check_ibs(attr, id, minor_version),
            Some(Driver::GoldenCove) => self.check_golden_cove(attr, id),
            Some(Driver::Spe) => self.check_spe(attr, id, cpu),
            None => Ok(()),
        }
    }

    fn check_branches(&self, attr: &SamplingAttr, id: usize) -> Result<(), Errno> {
        let is_core =
            self.events[&id].pmu.is_some() && matches!(self.driver_of(id), None | Some(Driver::GoldenCove));
        match self.sampling.engines.branch_unit.filter(|_| is_core) {
            _ if !attr.has_branches => Ok(()),
            None => Err(Errno::EOPNOTSUPP),
            Some(BranchUnit::Plain) => Ok(()),
            // `amd_pmu_hw_config` passes a precise event to IBS.
            Some(_) if attr.precision > 0 => Err(Errno::EOPNOTSUPP),
            Some(BranchUnit::LbrExtV2) => Ok(()),
            // `amd_brs_hw_config`
            Some(BranchUnit::Brs) => refuse_if(
                attr.base.config[0] != 0xc4 || !matches!(attr.rate, Some(Rate::Period(17..))),
                Errno::EINVAL,
            ),
        }
    }

    /// `perf_ibs_init`
    fn check_ibs(&self, attr: &SamplingAttr, id: usize, minor_version: u8) -> Result<(), Errno> {
        let ([config, latency, filter, _], exclude) = (attr.base.config, attr.base.exclude);
        let filters = minor_version >= 14 && filter & 1 == 1;
        let refusals = [
            minor_version < 2 && matches!(self.events[&id].owner, Owner::Task(_)),
            config & !(1 << 19 | 1 << 16) != 0,
            exclude.host || exclude.guest || exclude.idle,
            !filters && (exclude.user || exclude.kernel || exclude.hypervisor),
            attr.rate
                .is_none_or(|rate| matches!(rate, Rate::Period(period) if period % 16 != 0 || period < 0x90)),
            latency != 0 && !(128..=2048).contains(&latency),
        ];
        refuse_if(refusals.contains(&true), Errno::EINVAL)
    }

    /// `intel_pmu_hw_config` and `glc_get_event_constraints`
    fn check_golden_cove(&self, attr: &SamplingAttr, id: usize) -> Result<(), Errno> {
        if attr.base.config[0] & 0xffff != 0x1cd {
            return Ok(());
        }
        let has_auxiliary = self.members(self.events[&id].leader).any(|event| event.attr.config[0] == 0x8203);
        refuse_if(attr.access & sample::DATA_SRC != 0 && !has_auxiliary, Errno::ENODATA)?;
        refuse_if(attr.precision == 3, Errno::EINVAL)
    }

    /// `arm_spe_pmu_event_init`, and the rules for a PMU with `PERF_PMU_CAP_EXCLUSIVE`.
    fn check_spe(&self, attr: &SamplingAttr, id: usize, cpu: CpuId) -> Result<(), Errno> {
        refuse_if(attr.base.exclude.idle, Errno::EOPNOTSUPP)?;
        refuse_if(matches!(attr.rate, Some(Rate::Frequency(_))), Errno::EINVAL)?;
        refuse_if(attr.base.config[0] & 0b110 != 0 && self.denials[1].is_some(), Errno::EACCES)?;
        let owner = self.events[&id].owner;
        let mut others =
            self.sampling.events.iter().filter(|(other, _)| self.driver_of(**other) == Some(Driver::Spe));
        let is_busy = others.any(|(other, source)| match (self.events[other].owner, owner) {
            (Owner::Cpu(_), Owner::Task(_)) | (Owner::Task(_), Owner::Cpu(_)) => true,
            (other, _) => other == owner && source.cpu == cpu,
        });
        refuse_if(is_busy, Errno::EBUSY)
    }

    fn describe(&mut self, pmu: &str, files: &[(&str, &str)]) {
        files.iter().for_each(|(file, text)| self.write_pmu_file(pmu, file, text));
    }
}

impl Sim {
    pub(in crate::linux) fn with_ibs(minor_version: u8) -> Self {
        Self::with_pmus([SimPmu::core("cpu", 4, None, 6), SimPmu::core("ibs_op", 11, None, 1)]).with(
            |state| {
                state.write(CPUINFO, "vendor_id\t: AuthenticAMD\nflags\t\t: fpu ibs");
                state.describe("cpu", &[("caps/max_precise", "0")]);
                state.describe("ibs_op", &[("format/cnt_ctl", "config:19")]);
                if minor_version >= 15 {
                    state.describe(
                        "ibs_op",
                        &[("format/swfilt", "config2:0"), ("format/ldlat", "config1:0-11")],
                    );
                }
                state.sampling.engines.drivers.insert(PmuType(11), Driver::Ibs { minor_version });
                state.sampling.engines.branch_unit = Some(BranchUnit::LbrExtV2);
            },
        )
    }

    /// Golden Cove on CPUs 0 and 1, and Gracemont on 2 and 3.
    pub(in crate::linux) fn with_pebs() -> Self {
        Self::hybrid().with(|state| {
            for (pmu, loads, stores) in [
                ("cpu_core", "event=0xcd,umask=0x1,ldlat=3", "event=0xcd,umask=0x2"),
                ("cpu_atom", "event=0xd0,umask=0x5,ldlat=3", "event=0xd0,umask=0x6"),
            ] {
                state.describe(pmu, &[("format/umask", "config:8-15"), ("format/ldlat", "config1:0-15")]);
                state.describe(
                    pmu,
                    &[("caps/max_precise", "3"), ("events/mem-loads", loads), ("events/mem-stores", stores)],
                );
            }
            state.describe("cpu_core", &[("events/mem-loads-aux", "event=0x03,umask=0x82")]);
            state.sampling.engines.drivers.insert(PmuType(4), Driver::GoldenCove);
            state.sampling.engines.branch_unit = Some(BranchUnit::Plain);
        })
    }

    /// SPE on CPUs 0 to 2. Like an uncore PMU, it names them in `cpumask`.
    pub(in crate::linux) fn with_spe() -> Self {
        Self::with_pmus([
            SimPmu::core("armv8_pmuv3_0", 8, Some("0-3"), 6),
            SimPmu::core("arm_spe_0", 9, None, 1),
        ])
        .with(|state| {
            state.pmus[1].cpus = "0-2".parse().ok();
            state.write(CPUINFO, "CPU implementer\t: 0x41");
            state.write("/sys/devices/system/cpu/cpu1/regs/identification/midr_el1", "0x00000000413fd0c1");
            let files = [
                ("cpumask", "0-2"),
                ("caps/min_interval", "1024"),
                ("format/ts_enable", "config:0"),
                ("format/pa_enable", "config:1"),
                ("format/jitter", "config:16"),
                ("format/load_filter", "config:33"),
                ("format/store_filter", "config:34"),
                ("format/min_latency", "config2:0-11"),
            ];
            state.describe("arm_spe_0", &files);
            state.sampling.engines.drivers.insert(PmuType(9), Driver::Spe);
        })
    }
}
