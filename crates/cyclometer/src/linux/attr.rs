//! The part of `struct perf_event_attr` that counting uses. Numbers are from
//! `include/uapi/linux/perf_event.h` and `hw_breakpoint.h`.

use crate::Modes;
use crate::event::{Access, Breakpoint, CacheEvent, Modifiers, Portable};
use crate::vocabulary::Generic;

/// `attr.type`: a fixed number for the generic kinds, one assigned at boot for each other PMU.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct PmuType(pub(crate) u32);

impl PmuType {
    pub(crate) const HARDWARE: Self = Self(0);
    pub(crate) const SOFTWARE: Self = Self(1);
    pub(crate) const TRACEPOINT: Self = Self(2);
    pub(crate) const CACHE: Self = Self(3);
    pub(crate) const RAW: Self = Self(4);
    pub(crate) const BREAKPOINT: Self = Self(5);
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Attr {
    pub(crate) kind: PmuType,
    /// `config` to `config3`. A breakpoint keeps its address and length in the middle two.
    pub(crate) config: [u64; 4],
    pub(crate) breakpoint_access: u32,
    pub(crate) sample_period: u64,
    pub(crate) exclude: Exclude,
    pub(crate) disabled: bool,
    pub(crate) inherit: bool,
    pub(crate) pinned: bool,
    pub(crate) exclusive: bool,
    pub(crate) enable_on_exec: bool,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Exclude {
    pub(crate) user: bool,
    pub(crate) kernel: bool,
    pub(crate) hypervisor: bool,
    pub(crate) idle: bool,
    pub(crate) host: bool,
    pub(crate) guest: bool,
}

/// Where a generic event's config holds the type of the core PMU that it is aimed at.
pub(super) const PMU_TYPE_SHIFT: u32 = 32;

/// The generic hardware events, in the order of `enum perf_hw_id`.
pub(super) const HARDWARE_EVENTS: [Portable; 10] = {
    use Portable::*;
    [
        Cycles,
        Instructions,
        CacheReferences,
        CacheMisses,
        Branches,
        BranchMisses,
        BusCycles,
        FrontendStalls,
        BackendStalls,
        ReferenceCycles,
    ]
};

/// `enum perf_sw_ids`
pub(super) const SOFTWARE_EVENTS: [(Portable, u64); 10] = {
    use Portable::*;
    [
        (CpuClock, 0),
        (TaskClock, 1),
        (PageFaults, 2),
        (ContextSwitches, 3),
        (Migrations, 4),
        (MinorFaults, 5),
        (MajorFaults, 6),
        (AlignmentFaults, 7),
        (EmulationFaults, 8),
        (CgroupSwitches, 11),
    ]
};

impl Attr {
    pub(super) fn new(kind: PmuType, config: u64) -> Self {
        Self { kind, config: [config, 0, 0, 0], ..Self::default() }
    }

    /// The software event that counts nothing, which shows whether the kernel lets us in at all.
    pub(super) fn dummy() -> Self {
        Self::new(PmuType::SOFTWARE, 9)
    }

    pub(super) fn portable(event: Portable) -> Option<Self> {
        let hardware = HARDWARE_EVENTS.iter().position(|known| *known == event);
        let software = SOFTWARE_EVENTS.iter().find(|(known, _)| *known == event);
        hardware
            .map(|id| Self::new(PmuType::HARDWARE, id as u64))
            .or(software.map(|(_, id)| Self::new(PmuType::SOFTWARE, *id)))
    }

    pub(super) fn cache(event: CacheEvent) -> Self {
        let config = event.cache as u64 | (event.operation as u64) << 8 | u64::from(event.misses_only) << 16;
        Self::new(PmuType::CACHE, config)
    }

    pub(super) fn breakpoint(breakpoint: Breakpoint) -> Self {
        // x86 wants the size of a pointer for an instruction breakpoint, and arm64 accepts that.
        let (breakpoint_access, usual_length) = match breakpoint.access {
            Access::Read => (1, 4),
            Access::Write => (2, 4),
            Access::ReadWrite => (3, 4),
            Access::Execute => (4, 8),
        };
        let config = [0, breakpoint.address, breakpoint.length.unwrap_or(usual_length), 0];
        Self { kind: PmuType::BREAKPOINT, config, breakpoint_access, ..Self::default() }
    }

    pub(super) fn is_generic(&self) -> bool {
        matches!(self.kind, PmuType::HARDWARE | PmuType::CACHE)
    }

    /// The generic event that this encodes, on whichever core PMU.
    pub(super) fn generic(&self) -> Option<Generic> {
        let is_own = |event: &CacheEvent| Self::cache(*event).config[0] as u32 == self.config[0] as u32;
        match self.kind {
            PmuType::HARDWARE => self.meaning().map(Generic::Portable),
            PmuType::CACHE => CacheEvent::all().find(is_own).map(Generic::Cache),
            _ => None,
        }
    }

    /// The portable event that this encodes, however it was written.
    pub(super) fn meaning(&self) -> Option<Portable> {
        match self.kind {
            PmuType::HARDWARE => HARDWARE_EVENTS.get(self.config[0] as u32 as usize).copied(),
            PmuType::SOFTWARE => {
                SOFTWARE_EVENTS.iter().find(|(_, id)| *id == self.config[0]).map(|known| known.0)
            }
            _ => None,
        }
    }

    pub(super) fn with_modifiers(self, modifiers: Modifiers) -> Self {
        let any_mode = modifiers.modes().is_some();
        let exclude = Exclude {
            user: any_mode && !modifiers.user,
            kernel: any_mode && !modifiers.kernel,
            hypervisor: any_mode && !modifiers.hypervisor,
            idle: modifiers.non_idle,
            host: modifiers.guest && !modifiers.host,
            guest: modifiers.host && !modifiers.guest,
        };
        Self { exclude, pinned: modifiers.pinned, exclusive: modifiers.exclusive, ..self }
    }

    pub(super) fn user_only(self) -> Self {
        Self { exclude: Exclude { kernel: true, hypervisor: true, ..self.exclude }, ..self }
    }

    pub(super) fn modes(&self) -> Modes {
        match (self.exclude.user, self.exclude.kernel) {
            (false, false) => Modes::All,
            (false, true) => Modes::User,
            (true, false) => Modes::Kernel,
            (true, true) => Modes::Hypervisor,
        }
    }

    /// A leader starts disabled, so that its whole group starts at one moment.
    pub(super) fn as_leader(self) -> Self {
        Self { disabled: true, ..self }
    }

    /// Only a leader may be pinned or exclusive.
    pub(super) fn as_member(self) -> Self {
        Self { disabled: false, pinned: false, exclusive: false, enable_on_exec: false, ..self }
    }
}
