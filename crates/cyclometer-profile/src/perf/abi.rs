//! Numbers from Linux's `include/uapi/linux/perf_event.h` and `tools/lib/perf/include/perf/event.h`.

/// `perf_event_header::type`.
pub(super) mod kind {
    pub(crate) const MMAP: u32 = 1;
    pub(crate) const LOST: u32 = 2;
    pub(crate) const COMM: u32 = 3;
    pub(crate) const EXIT: u32 = 4;
    pub(crate) const THROTTLE: u32 = 5;
    pub(crate) const FORK: u32 = 7;
    pub(crate) const SAMPLE: u32 = 9;
    pub(crate) const MMAP2: u32 = 10;
    pub(crate) const AUX: u32 = 11;
    pub(crate) const ITRACE_START: u32 = 12;
    pub(crate) const LOST_SAMPLES: u32 = 13;
    pub(crate) const SWITCH: u32 = 14;
    pub(crate) const SWITCH_CPU_WIDE: u32 = 15;
    pub(crate) const KSYMBOL: u32 = 17;
    /// This and all above it come from the tool, not the kernel, and have no time.
    pub(crate) const ATTR: u32 = 64;
    pub(crate) const EVENT_TYPE: u32 = 65;
    pub(crate) const TRACING_DATA: u32 = 66;
    pub(crate) const BUILD_ID: u32 = 67;
    pub(crate) const FINISHED_ROUND: u32 = 68;
    pub(crate) const AUXTRACE_INFO: u32 = 70;
    pub(crate) const AUXTRACE: u32 = 71;
    pub(crate) const EVENT_UPDATE: u32 = 78;
    pub(crate) const TIME_CONV: u32 = 79;
    pub(crate) const FEATURE: u32 = 80;
    pub(crate) const COMPRESSED: u32 = 81;
    pub(crate) const COMPRESSED2: u32 = 83;
    /// From simpleperf's `record.h`. In these, `misc` holds the upper half of the size.
    pub(crate) const SIMPLEPERF: std::ops::Range<u32> = 32769..32896;
    pub(crate) const SIMPLEPERF_SPLIT: u32 = 32772;
    pub(crate) const SIMPLEPERF_SPLIT_END: u32 = 32773;
    pub(crate) const SIMPLEPERF_EVENT_ID: u32 = 32774;
    pub(crate) const SIMPLEPERF_TRACING_DATA: u32 = 32777;
}

/// `perf_event_header::misc`.
pub(super) mod misc {
    pub(crate) const MODE: u16 = 7;
    pub(crate) const KERNEL: u16 = 1;
    pub(crate) const USER: u16 = 2;
    pub(crate) const HYPERVISOR: u16 = 3;
    pub(crate) const GUEST_KERNEL: u16 = 4;
    pub(crate) const GUEST_USER: u16 = 5;
    pub(crate) const MAPS_TIMED_OUT: u16 = 1 << 12;
    pub(crate) const MMAP_DATA: u16 = 1 << 13;
    pub(crate) const COMM_EXEC: u16 = 1 << 13;
    pub(crate) const FORK_SYNTHESIZED: u16 = 1 << 13;
    pub(crate) const SWITCH_OUT: u16 = 1 << 13;
    pub(crate) const EXACT_IP: u16 = 1 << 14;
    pub(crate) const PREEMPTED: u16 = 1 << 14;
    pub(crate) const MMAP_BUILD_ID: u16 = 1 << 14;
    pub(crate) const BUILD_ID_SIZE: u16 = 1 << 15;
    pub(crate) const LOST_TO_FILTER: u16 = 1 << 15;
}

/// `perf_event_attr::sample_type`.
pub(super) mod field {
    pub(crate) const IP: u64 = 1 << 0;
    pub(crate) const TID: u64 = 1 << 1;
    pub(crate) const TIME: u64 = 1 << 2;
    pub(crate) const ADDR: u64 = 1 << 3;
    pub(crate) const READ: u64 = 1 << 4;
    pub(crate) const CALLCHAIN: u64 = 1 << 5;
    pub(crate) const ID: u64 = 1 << 6;
    pub(crate) const CPU: u64 = 1 << 7;
    pub(crate) const PERIOD: u64 = 1 << 8;
    pub(crate) const STREAM_ID: u64 = 1 << 9;
    pub(crate) const RAW: u64 = 1 << 10;
    pub(crate) const BRANCH_STACK: u64 = 1 << 11;
    pub(crate) const REGS_USER: u64 = 1 << 12;
    pub(crate) const STACK_USER: u64 = 1 << 13;
    pub(crate) const WEIGHT: u64 = 1 << 14;
    pub(crate) const DATA_SRC: u64 = 1 << 15;
    pub(crate) const IDENTIFIER: u64 = 1 << 16;
    pub(crate) const TRANSACTION: u64 = 1 << 17;
    pub(crate) const REGS_INTR: u64 = 1 << 18;
    pub(crate) const PHYS_ADDR: u64 = 1 << 19;
    pub(crate) const AUX: u64 = 1 << 20;
    pub(crate) const CGROUP: u64 = 1 << 21;
    pub(crate) const DATA_PAGE_SIZE: u64 = 1 << 22;
    pub(crate) const CODE_PAGE_SIZE: u64 = 1 << 23;
    pub(crate) const WEIGHT_STRUCT: u64 = 1 << 24;
}

/// `perf_event_attr::read_format`.
pub(super) mod read {
    pub(crate) const ENABLED: u64 = 1;
    pub(crate) const RUNNING: u64 = 2;
    pub(crate) const ID: u64 = 4;
    pub(crate) const GROUP: u64 = 8;
    pub(crate) const LOST: u64 = 16;
}

/// The bit field of `perf_event_attr`.
pub(super) mod flag {
    pub(crate) const INHERIT: u64 = 1 << 1;
    pub(crate) const EXCLUDE_USER: u64 = 1 << 4;
    pub(crate) const EXCLUDE_KERNEL: u64 = 1 << 5;
    pub(crate) const EXCLUDE_HV: u64 = 1 << 6;
    pub(crate) const FREQUENCY: u64 = 1 << 10;
    pub(crate) const PRECISE_SHIFT: u32 = 15;
    pub(crate) const MMAP_DATA: u64 = 1 << 17;
    pub(crate) const SAMPLE_ID_ALL: u64 = 1 << 18;
    pub(crate) const EXCLUDE_HOST: u64 = 1 << 19;
    pub(crate) const EXCLUDE_GUEST: u64 = 1 << 20;
    pub(crate) const CONTEXT_SWITCH: u64 = 1 << 26;
}

/// `perf_event_attr::branch_sample_type`.
pub(super) mod branch {
    pub(crate) const ANY: u64 = 1 << 3;
    pub(crate) const CALL_STACK: u64 = 1 << 11;
    pub(crate) const HW_INDEX: u64 = 1 << 17;
    pub(crate) const COUNTERS: u64 = 1 << 19;
}

/// The flags of an `AUX` record.
pub(super) mod aux {
    pub(crate) const TRUNCATED: u64 = 1;
    pub(crate) const COLLISION: u64 = 8;
}

/// `perf_event_attr::type`.
pub(super) mod pmu {
    pub(crate) const HARDWARE: u32 = 0;
    pub(crate) const SOFTWARE: u32 = 1;
    pub(crate) const TRACEPOINT: u32 = 2;
    pub(crate) const CACHE: u32 = 3;
    pub(crate) const RAW: u32 = 4;
    pub(crate) const BREAKPOINT: u32 = 5;
}

/// The words of a call chain that say whose addresses follow.
pub(super) mod context {
    pub(crate) const HYPERVISOR: u64 = -32_i64 as u64;
    pub(crate) const KERNEL: u64 = -128_i64 as u64;
    pub(crate) const USER: u64 = -512_i64 as u64;
    pub(crate) const USER_DEFERRED: u64 = -640_i64 as u64;
    pub(crate) const LOWEST: u64 = -4095_i64 as u64;
}

/// The optional sections of a file, from `tools/perf/util/header.h` and simpleperf's `record_file_format.h`.
pub(super) mod feature {
    pub(crate) const TRACING_DATA: u64 = 1;
    pub(crate) const BUILD_ID: u64 = 2;
    pub(crate) const HOST: u64 = 3;
    pub(crate) const ARCH: u64 = 6;
    pub(crate) const CPUID: u64 = 9;
    pub(crate) const EVENT_DESC: u64 = 12;
    pub(crate) const NUMA_TOPOLOGY: u64 = 14;
    pub(crate) const BRANCH_STACK: u64 = 15;
    pub(crate) const MEM_TOPOLOGY: u64 = 22;
    pub(crate) const DIRECTORY: u64 = 24;
    pub(crate) const SIMPLEPERF_FILES: u64 = 128;
    pub(crate) const SIMPLEPERF_META: u64 = 129;
    pub(crate) const SIMPLEPERF_FILES2: u64 = 132;
}

/// How a little-endian perf.data starts.
pub const MAGIC: &[u8; 8] = b"PERFILE2";
pub(super) const FILE_HEADER_BYTES: u64 = 104;
pub(super) const RECORD_HEADER_BYTES: usize = 8;
pub(super) const KERNEL_NAME: &str = "[kernel.kallsyms]";
/// `PERF_EVENT_UPDATE__NAME`.
pub(super) const UPDATE_NAME: u64 = 2;
