//! Numbers from the Windows SDK, repeated here so that the decoders build on every host.
//! `sys::windows::layout` checks all that `windows-sys` also has, at compile time.

pub(crate) const PROCESS_PROVIDER: u128 = 0x3d6fa8d0_fe05_11d0_9dda_00c04fd7ba7c;
pub(crate) const THREAD_PROVIDER: u128 = 0x3d6fa8d1_fe05_11d0_9dda_00c04fd7ba7c;
pub(crate) const PERF_INFO_PROVIDER: u128 = 0xce1dbfb4_137e_4da6_87b0_3f59aa102cbc;
/// The MOF class `Lost_Event`.
pub(crate) const LOSS_PROVIDER: u128 = 0x6a399ae0_4bc6_4de9_870b_3657f8947e7e;

/// Event types of the MOF classes `Process_TypeGroup1`, `Thread_TypeGroup1`, `CSwitch` and `SampledProfile`.
pub(crate) mod opcode {
    pub(crate) const START: u8 = 1;
    /// One for each process and thread that exists when the logger starts.
    pub(crate) const RUNDOWN: u8 = 3;
    pub(crate) const SWITCH: u8 = 36;
    pub(crate) const TIMER_SAMPLE: u8 = 46;
}

/// `EVENT_HEADER.Flags`
pub(crate) mod header_flag {
    pub(crate) const POINTERS_OF_32_BITS: u16 = 0x20;
    pub(crate) const PROCESSOR_INDEX: u16 = 0x200;
}

/// `EVENT_TRACE_PROPERTIES.LogFileMode`
pub(crate) mod mode {
    pub(crate) const REAL_TIME: u32 = 0x100;
    pub(crate) const SYSTEM_LOGGER: u32 = 0x0200_0000;
}

/// `EVENT_TRACE_PROPERTIES.EnableFlags`
pub(crate) mod enable {
    pub(crate) const PROCESSES: u32 = 1;
    pub(crate) const THREADS: u32 = 2;
    pub(crate) const SWITCHES: u32 = 0x10;
    pub(crate) const TIMER_SAMPLES: u32 = 0x0100_0000;
    pub(crate) const NO_SYSTEM_CONFIGURATION: u32 = 0x1000_0000;
}

#[cfg(feature = "sampling")]
pub(crate) mod sampling {
    pub(crate) const IMAGE_PROVIDER: u128 = 0x2cb15d1d_5fc1_11d2_abe1_00a0c911f518;
    pub(crate) const STACK_PROVIDER: u128 = 0xdef2fe46_7bd6_4b80_bd94_f57fe20d0ce3;
    pub(crate) const BRANCH_PROVIDER: u128 = 0x99134383_5248_43fc_834b_529454e75df3;
    /// Of the events that merging adds to a file.
    pub(crate) const CONFIGURATION_PROVIDER: u128 = 0x9b79ee91_b5fd_41c0_a243_4248e266e9d0;

    pub(crate) const END: u8 = 2;
    pub(crate) const LOAD: u8 = 10;
    pub(crate) const STACK: u8 = 32;
    pub(crate) const VOLUME_MAPPING: u8 = 35;
    pub(crate) const COUNTER_SAMPLE: u8 = 47;
    pub(crate) const THREAD_NAME: u8 = 72;
    pub(crate) const SET_INTERVAL: u8 = 72;
    pub(crate) const COLLECTION_START: u8 = 73;

    pub(crate) const ENABLE_IMAGES: u32 = 4;
    /// `PERF_PMC_PROFILE` of `ntwmi.h`, as a group mask's index and bit. It has no enable flag.
    pub(crate) const ENABLE_COUNTER_SAMPLES: (usize, u32) = (1, 0x400);
}

/// `EVENT_TRACE_GROUP_PERFINFO`, which with an opcode makes a hook id.
pub(crate) const PERF_INFO_HOOKS: u32 = 0x0f00;

/// The value of `WNODE_HEADER.ClientContext` that stamps records with `QueryPerformanceCounter`.
pub(crate) const PERFORMANCE_COUNTER_CLOCK: u32 = 1;

/// Offsets in the payload of `CSwitch`.
pub(crate) mod switch_record {
    pub(crate) const NEW_THREAD: usize = 0;
    pub(crate) const OLD_THREAD: usize = 4;
    pub(crate) const OLD_STATE: usize = 14;
    pub(crate) const STATE_TERMINATED: u8 = 4;
    pub(crate) const STATE_WAITING: u8 = 5;
}

/// Offsets in `PROFILE_SOURCE_INFO`.
pub(crate) mod source_record {
    pub(crate) const NEXT: usize = 0;
    pub(crate) const SOURCE: usize = 4;
    pub(crate) const SHORTEST_INTERVAL: usize = 8;
    pub(crate) const LONGEST_INTERVAL: usize = 12;
    pub(crate) const NAME: usize = 24;
}

/// Offsets in a `SYSTEM_LOGICAL_PROCESSOR_INFORMATION_EX` for a core, and in its `GROUP_AFFINITY`s.
pub(crate) mod core_record {
    pub(crate) const SIZE: usize = 4;
    pub(crate) const EFFICIENCY_CLASS: usize = 9;
    pub(crate) const GROUP_COUNT: usize = 30;
    pub(crate) const AFFINITIES: usize = 32;
    pub(crate) const AFFINITY_GROUP: usize = size_of::<usize>();
    pub(crate) const AFFINITY_SIZE: usize = size_of::<usize>() + 8;
}
