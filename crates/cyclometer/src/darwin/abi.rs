//! xnu's structures and numbers that the libc crate lacks. Paths are in xnu's sources.

use std::mem::offset_of;

/// More types of core than any chip has. The kernel fills in only those that exist.
pub(crate) const MOST_LEVELS: usize = 4;

/// Room for every counter of a CPU, or for a configuration word for each.
pub(crate) type Words = [u64; 32];

/// `KPC_CLASS_*_MASK`, osfmk/kern/kpc.h.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Classes(pub(crate) u32);

impl Classes {
    pub(crate) const FIXED: Self = Self(1);
    pub(crate) const CONFIGURABLE: Self = Self(2);
    pub(crate) const BOTH: Self = Self(3);
    /// `KPC_ALL_CPUS`, which goes with the classes when reading `kpc.counters`.
    pub(crate) const ALL_CPUS: u32 = 1 << 31;
}

/// `thread_selfcounts_kind_t`, bsd/sys/resource_private.h.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum SelfCounts {
    /// `THSC_CPI` fills in the first two fields of one [`Counts`]. Old kernels have no other kind.
    Plain = 1,
    /// `THSC_TIME_ENERGY_CPI_PER_PERF_LEVEL`
    ByLevel = 6,
}

/// `thsc_time_energy_cpi`, bsd/sys/resource_private.h; also `proc_threadcounts_data`.
#[repr(C)]
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Counts {
    pub(crate) instructions: u64,
    pub(crate) cycles: u64,
    pub(crate) user_ticks: u64,
    pub(crate) system_ticks: u64,
    pub(crate) energy_nj: u64,
}

/// `proc_threadcounts`, as `proc_pidthreadcounts` in bsd/kern/sys_recount.c writes it.
#[repr(C)]
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct ThreadCounts {
    pub(crate) level_count: u16,
    reserved: [u16; 3],
    pub(crate) levels: [Counts; MOST_LEVELS],
}

/// `RUSAGE_INFO_V*`, bsd/sys/resource.h.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Flavor {
    V4 = 4,
    V6 = 6,
}

/// `rusage_info_v6`, bsd/sys/resource.h. Version 4 is its first 296 bytes.
#[repr(C)]
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct RusageInfo {
    /// Of the executable.
    pub(crate) uuid: [u8; 16],
    pub(crate) user_ticks: u64,
    pub(crate) system_ticks: u64,
    wakeups_and_memory: [u64; 6],
    pub(crate) start_ticks: u64,
    pub(crate) exit_ticks: u64,
    pub(crate) child_user_ticks: u64,
    pub(crate) child_system_ticks: u64,
    other_child_totals: [u64; 4],
    pub(crate) disk_read_bytes: u64,
    pub(crate) disk_written_bytes: u64,
    qos_and_billing: [u64; 10],
    pub(crate) peak_footprint_bytes: u64,
    pub(crate) instructions: u64,
    pub(crate) cycles: u64,
    rest_of_v4: [u64; 4],
    flags: u64,
    pub(crate) performance_user_ticks: u64,
    pub(crate) performance_system_ticks: u64,
    pub(crate) performance_instructions: u64,
    pub(crate) performance_cycles: u64,
    pub(crate) energy_nj: u64,
    pub(crate) performance_energy_nj: u64,
    reserved: [u64; 14],
}

/// `kd_buf`, bsd/sys/kdebug_private.h.
#[repr(C)]
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct TraceRecord {
    pub(crate) timestamp: u64,
    pub(crate) arguments: [u64; 4],
    pub(crate) thread: u64,
    pub(crate) debug_id: u32,
    pub(crate) cpu: u32,
    unused: u64,
}

impl TraceRecord {
    /// `PERF_KPC_DATA_THREAD`, osfmk/kperf/buffer.h: class 37, subclass 6, code 8.
    pub(crate) const THREAD_COUNTERS: u32 = 37 << 24 | 6 << 16 | 8 << 2;
    /// `DBG_FUNC_START` and `DBG_FUNC_END`, in the two lowest bits of an id.
    pub(crate) const FIRST: u32 = 1;
    pub(crate) const LAST: u32 = 2;
}

/// `kd_regtype`, bsd/sys/kdebug_private.h.
#[repr(C)]
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct TraceFilter {
    kind: u32,
    pub(crate) ids: [u32; 4],
}

impl TraceFilter {
    /// `KDBG_VALCHECK`
    pub(crate) fn only(id: u32) -> Self {
        Self { kind: 0x20_0000, ids: [id, 0, 0, 0] }
    }
}

macro_rules! check_layout {
    ($name:ty, $size:literal bytes: $($field:ident @ $offset:literal),+) => {
        const _: () = {
            assert!(size_of::<$name>() == $size);
            $(assert!(offset_of!($name, $field) == $offset);)+
        };
    };
}

check_layout!(Counts, 40 bytes: instructions @ 0, cycles @ 8, user_ticks @ 16, system_ticks @ 24, energy_nj @ 32);
check_layout!(ThreadCounts, 168 bytes: level_count @ 0, levels @ 8);
check_layout!(RusageInfo, 464 bytes:
    uuid @ 0, user_ticks @ 16, system_ticks @ 24, start_ticks @ 80, exit_ticks @ 88,
    child_user_ticks @ 96, child_system_ticks @ 104, disk_read_bytes @ 144, disk_written_bytes @ 152,
    peak_footprint_bytes @ 240, instructions @ 248, cycles @ 256, flags @ 296,
    performance_user_ticks @ 304, performance_system_ticks @ 312, performance_instructions @ 320,
    performance_cycles @ 328, energy_nj @ 336, performance_energy_nj @ 344);
check_layout!(TraceRecord, 64 bytes: timestamp @ 0, arguments @ 8, thread @ 40, debug_id @ 48, cpu @ 52);
check_layout!(TraceFilter, 20 bytes: kind @ 0, ids @ 4);
