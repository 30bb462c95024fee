//! The part of `struct perf_event_attr` that sampling adds, and the layout of the records that follows
//! from it. Numbers are from `include/uapi/linux/perf_event.h`.

use crate::linux::Attr;
use crate::sampling::{Rate, Stacks};

/// `PERF_ATTR_SIZE_VER8`. An older kernel accepts it while the fields that it does not know are 0.
pub(crate) const ATTR_BYTES: usize = 136;

/// The registers that an unwinder needs, where there is one for this architecture.
pub(super) const UNWINDING_REGISTERS: Option<u64> = if cfg!(target_arch = "x86_64") {
    // All but the data segments, which the kernel refuses.
    Some(0xff_0fff)
} else if cfg!(target_arch = "aarch64") {
    Some((1 << 33) - 1)
} else {
    None
};

pub(in crate::linux) mod sample {
    pub(super) const IP: u64 = 1 << 0;
    pub(super) const TID: u64 = 1 << 1;
    pub(super) const TIME: u64 = 1 << 2;
    pub(crate) const ADDR: u64 = 1 << 3;
    pub(super) const CALLCHAIN: u64 = 1 << 5;
    pub(super) const CPU: u64 = 1 << 7;
    pub(super) const PERIOD: u64 = 1 << 8;
    pub(super) const RAW: u64 = 1 << 10;
    pub(super) const BRANCH_STACK: u64 = 1 << 11;
    pub(super) const REGS_USER: u64 = 1 << 12;
    pub(super) const STACK_USER: u64 = 1 << 13;
    pub(crate) const WEIGHT: u64 = 1 << 14;
    pub(crate) const DATA_SRC: u64 = 1 << 15;
    pub(super) const IDENTIFIER: u64 = 1 << 16;
    pub(crate) const PHYS_ADDR: u64 = 1 << 19;
    /// Linux 5.11
    pub(crate) const DATA_PAGE_SIZE: u64 = 1 << 22;
    /// Linux 5.12
    pub(crate) const WEIGHT_STRUCT: u64 = 1 << 24;
}

const BRANCH_USER: u64 = 1 << 0;
const BRANCH_KERNEL: u64 = 1 << 1;
const BRANCH_ANY: u64 = 1 << 3;

const READ_TIME_RUNNING: u64 = 1 << 1;
const READ_LOST: u64 = 1 << 4;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct SamplingAttr {
    pub(crate) base: Attr,
    /// Absent for an event that takes no samples.
    pub(crate) rate: Option<Rate>,
    pub(crate) precision: u8,
    pub(crate) stacks: Stacks,
    /// Each sample holds the tracepoint's fields.
    pub(crate) has_fields: bool,
    /// Reports mappings, names, forks and exits.
    pub(crate) tracks_tasks: bool,
    pub(crate) tracks_switches: bool,
    /// Also reports mappings that are not executable.
    pub(crate) tracks_data: bool,
    /// The [fields](sample) that tell of a memory access.
    pub(crate) access: u64,
    pub(crate) has_branches: bool,
    /// Its samples go to a second ring, of which it or a twin must be the owner.
    pub(crate) writes_aux: bool,
    /// Linux 5.13
    pub(crate) ends_at_exec: bool,
    /// Linux 5.12
    pub(crate) has_build_ids: bool,
    /// Linux 6.0
    pub(crate) counts_losses: bool,
    /// How full its ring is when the reader is woken.
    pub(crate) watermark: u32,
}

impl SamplingAttr {
    pub(super) fn new(base: Attr) -> Self {
        Self {
            base: base.as_leader(),
            rate: None,
            precision: 0,
            stacks: Stacks::None,
            has_fields: false,
            tracks_tasks: false,
            tracks_switches: false,
            tracks_data: false,
            access: 0,
            has_branches: false,
            writes_aux: false,
            ends_at_exec: false,
            has_build_ids: false,
            counts_losses: false,
            watermark: 0,
        }
    }

    /// Needs the least privilege, and sees no event.
    pub(super) fn dummy() -> Self {
        Self::new(Attr::dummy().user_only())
    }

    fn sample_type(&self) -> u64 {
        let stack = match self.stacks {
            Stacks::None => 0,
            Stacks::Walked => sample::CALLCHAIN,
            Stacks::Copied { .. } => sample::CALLCHAIN | sample::REGS_USER | sample::STACK_USER,
        };
        // Asked for its period, a software event ignores a fixed one and samples every occurrence:
        // `perf_swevent_event` in kernel/events/core.c.
        let period = if matches!(self.rate, Some(Rate::Frequency(_))) { sample::PERIOD } else { 0 };
        // A tracepoint that adds an amount, as `sched_stat_runtime` does, would else repeat for each unit.
        let period = if self.has_fields { sample::PERIOD | sample::RAW } else { period };
        let branches = if self.has_branches { sample::BRANCH_STACK } else { 0 };
        let always = sample::IDENTIFIER | sample::IP | sample::TID | sample::TIME | sample::CPU;
        always | period | stack | branches | self.access
    }

    /// Every taken branch, in the event's own modes.
    pub(crate) fn branch_filter(&self) -> u64 {
        let modes = [(self.base.exclude.user, BRANCH_USER), (self.base.exclude.kernel, BRANCH_KERNEL)];
        let modes: u64 = modes.iter().filter(|(is_excluded, _)| !is_excluded).map(|(_, bit)| bit).sum();
        if self.has_branches { BRANCH_ANY | modes } else { 0 }
    }

    fn flags(&self) -> u64 {
        let Attr { exclude, .. } = self.base;
        let bits = [
            (0, self.base.disabled),
            (1, self.base.inherit),
            (2, self.base.pinned),
            (3, self.base.exclusive),
            (4, exclude.user),
            (5, exclude.kernel),
            (6, exclude.hypervisor),
            (7, exclude.idle),
            (8, self.tracks_tasks), // mmap
            (9, self.tracks_tasks), // comm
            (10, matches!(self.rate, Some(Rate::Frequency(_)))),
            (12, self.base.enable_on_exec),
            (13, self.tracks_tasks), // task
            (14, self.watermark != 0),
            (17, self.tracks_data), // mmap_data
            (18, true),             // sample_id_all
            (19, exclude.host),
            (20, exclude.guest),
            // exclude_callchain_kernel, without which recent kernels refuse an ordinary user any call chain
            (21, exclude.kernel),
            (22, matches!(self.stacks, Stacks::Copied { .. })), // exclude_callchain_user
            (23, self.tracks_tasks),                            // mmap2
            (24, self.tracks_tasks),                            // comm_exec
            (26, self.tracks_switches),
            (34, self.has_build_ids),
            (36, self.ends_at_exec), // remove_on_exec
        ];
        bits.iter()
            .fold(u64::from(self.precision) << 15, |flags, (bit, is_set)| flags | u64::from(*is_set) << bit)
    }

    /// Little-endian, as every supported machine is.
    pub(crate) fn encode(&self) -> [u8; ATTR_BYTES] {
        let pair = |low: u32, high: u32| u64::from(low) | u64::from(high) << 32;
        let (registers, copied) = match self.stacks {
            Stacks::Copied { bytes } => (UNWINDING_REGISTERS.unwrap_or(0), bytes),
            _ => (0, 0),
        };
        let words = [
            (0, pair(self.base.kind.0, ATTR_BYTES as u32)),
            (8, self.base.config[0]),
            (16, self.rate.map_or(0, |(Rate::Frequency(number) | Rate::Period(number))| number)),
            (24, self.sample_type()),
            (32, READ_TIME_RUNNING | if self.counts_losses { READ_LOST } else { 0 }),
            (40, self.flags()),
            (48, pair(self.watermark, self.base.breakpoint_access)),
            (56, self.base.config[1]),
            (64, self.base.config[2]),
            (72, self.branch_filter()),
            (80, registers),
            (88, copied.into()),
            (104, if self.writes_aux { self.watermark.into() } else { 0 }),
            (128, self.base.config[3]),
        ];
        let mut bytes = [0; ATTR_BYTES];
        for (offset, word) in words {
            bytes[offset..offset + 8].copy_from_slice(&word.to_le_bytes());
        }
        bytes
    }
}
