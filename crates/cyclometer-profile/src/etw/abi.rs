//! Providers and event types, from the kernel's MOF classes, `ntwmi.h` and Microsoft's TraceEvent.

pub(super) const HEADER: u128 = 0x68fdd900_4a3e_11d1_84f4_0000f80464e3;
pub(super) const PROCESS: u128 = 0x3d6fa8d0_fe05_11d0_9dda_00c04fd7ba7c;
pub(super) const THREAD: u128 = 0x3d6fa8d1_fe05_11d0_9dda_00c04fd7ba7c;
pub(super) const IMAGE: u128 = 0x2cb15d1d_5fc1_11d2_abe1_00a0c911f518;
pub(super) const PERF_INFO: u128 = 0xce1dbfb4_137e_4da6_87b0_3f59aa102cbc;
pub(super) const STACK_WALK: u128 = 0xdef2fe46_7bd6_4b80_bd94_f57fe20d0ce3;
pub(super) const LAST_BRANCHES: u128 = 0x99134383_5248_43fc_834b_529454e75df3;
pub(super) const LOSS: u128 = 0x6a399ae0_4bc6_4de9_870b_3657f8947e7e;
/// Added when a trace is merged.
pub(super) const IMAGE_ID: u128 = 0xb3e675d7_2554_4f18_830b_2762732560de;
/// Added when a trace is merged.
pub(super) const MERGED_CONFIGURATION: u128 = 0x9b79ee91_b5fd_41c0_a243_4248e266e9d0;

pub(super) mod opcode {
    pub(crate) const START: u8 = 1;
    pub(crate) const END: u8 = 2;
    pub(crate) const OPENING_RUNDOWN: u8 = 3;
    pub(crate) const CLOSING_RUNDOWN: u8 = 4;
    pub(crate) const LOAD: u8 = 10;

    pub(crate) const SWITCH: u8 = 36;
    pub(crate) const SWITCH_BATCH: u8 = 37;
    pub(crate) const THREAD_NAME: u8 = 72;

    pub(crate) const TIMER_SAMPLE: u8 = 46;
    pub(crate) const COUNTER_SAMPLE: u8 = 47;
    pub(crate) const SET_INTERVAL: u8 = 72;
    pub(crate) const COLLECTION_START: u8 = 73;
    pub(crate) const COLLECTION_END: u8 = 74;

    pub(crate) const STACK: u8 = 32;
    pub(crate) const KEY_DELETE: u8 = 35;
    pub(crate) const KEY_RUNDOWN: u8 = 36;
    pub(crate) const KERNEL_KEY: u8 = 37;
    pub(crate) const USER_KEY: u8 = 38;

    pub(crate) const BRANCHES: u8 = 32;

    pub(crate) const IMAGE_STAMP: u8 = 0;
    pub(crate) const IMAGE_PDB: u8 = 36;
    pub(crate) const VOLUME_MAPPING: u8 = 35;
}

/// The provider that `ProcessTrace` gives an event whose header has only a group; 0 if unknown.
pub(super) fn provider_of(group: u8, kind: u8) -> u128 {
    match group {
        0x00 => HEADER,
        0x01 => 0x3d6fa8d4_fe05_11d0_9dda_00c04fd7ba7c, // disk I/O
        0x02 => 0x3d6fa8d3_fe05_11d0_9dda_00c04fd7ba7c, // memory
        0x03 if kind == opcode::LOAD => IMAGE,
        0x03 => PROCESS,
        0x04 => 0x90cbdc39_4a3e_11d1_84f4_0000f80464e3, // file I/O
        0x05 => THREAD,
        0x06 => 0x9a280ac0_c8e0_11d1_84e2_00c04fb998a2, // TCP
        0x08 => 0xbf3a50c5_a9c9_4988_a005_2df0b7c80f80, // UDP
        0x09 => 0xae53722e_c863_11d2_8659_00c04fa321a1, // registry
        0x0b => 0x01853a65_418f_4f36_aefc_dc0f1d2fd235, // system configuration
        0x0c => LAST_BRANCHES,
        0x0f => PERF_INFO,
        0x11 => 0x89497f50_effe_4440_8cf2_ce6b1cdcaca7, // objects
        0x14 => IMAGE,
        0x18 => STACK_WALK,
        0x1a => 0x45d8cccd_539f_4b72_a8b7_5c683142609a, // ALPC
        0x1b => 0xd837ca92_12b9_44a5_ad6a_3a65b3578aa8, // split I/O
        _ => 0,
    }
}
