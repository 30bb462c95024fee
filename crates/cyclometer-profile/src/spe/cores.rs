//! What each core means by a data source. The lists follow Linux's `tools/perf/util/arm-spe.c`.

use crate::data_source::MemoryLevel::{self, *};
use crate::data_source::Transfer::{self, *};

/// A core's `MIDR_EL1`, which names its maker and its design.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Midr(pub u64);

const ARM: u64 = 0x41;
const HISILICON: u64 = 0x48;
const AMPERE: u64 = 0xc0;

/// Neoverse N1, N2, V1, V2 and V3; Cortex-A78C, A715, A720, A720AE, A725, X1, X1C, X3, X4 and X925.
const ARM_PARTS: [u64; 15] =
    [0xd0c, 0xd49, 0xd40, 0xd4f, 0xd84, 0xd4b, 0xd4d, 0xd81, 0xd89, 0xd87, 0xd44, 0xd4c, 0xd4e, 0xd82, 0xd85];
const AMPERE_ONE: u64 = 0xac4;
const HIP12: u64 = 0xd06;

type Code = (u64, MemoryLevel, Option<Transfer>);

const ARM_CODES: &[Code] = &[
    (0, L1, None),
    (8, L2, None),
    (9, L2, Some(FromPeer)),
    (10, L3, Some(FromPeer)),
    (11, L3, None),
    (12, L3, Some(FromPeer)),
    (13, Remote, Some(FromPeer)),
    (14, Ram, None),
];

const AMPERE_CODES: &[Code] = &[
    (0, L2, Some(FromPeer)),
    (3, L3, None),
    (5, RemoteCache, Some(FromPeer)),
    (7, Ram, None),
    (8, L1, None),
    (9, L2, None),
];

const HISILICON_CODES: &[Code] = &[
    (0, L2, Some(FromPeer)),
    (1, L2, Some(Modified)),
    (2, L3, None),
    (3, L3, Some(Modified)),
    (4, L3, Some(FromPeer)),
    (5, L3, Some(Modified)),
    (6, RemoteCache, Some(FromPeer)),
    (7, RemoteCache, Some(Modified)),
    (8, Ram, None),
    (9, RemoteRam, None),
    (13, Io, None),
    (16, L2, None),
    (17, L2, Some(Modified)),
    (18, L1, None),
];

impl Midr {
    /// As sysfs and perf.data spell it, in hexadecimal.
    pub fn parse(text: &str) -> Option<Self> {
        u64::from_str_radix(text.trim().strip_prefix("0x")?, 16).ok().map(Self)
    }

    /// Whether this core's data sources can be decoded.
    pub fn is_known(self) -> bool {
        !self.codes().is_empty()
    }

    fn codes(self) -> &'static [Code] {
        match (self.0 >> 24 & 0xff, self.0 >> 4 & 0xfff) {
            (ARM, part) if ARM_PARTS.contains(&part) => ARM_CODES,
            (AMPERE, AMPERE_ONE) => AMPERE_CODES,
            (HISILICON, HIP12) => HISILICON_CODES,
            _ => &[],
        }
    }

    pub(super) fn meaning(self, source: u64) -> Option<(MemoryLevel, Option<Transfer>)> {
        self.codes().iter().find(|code| code.0 == source).map(|&(_, level, transfer)| (level, transfer))
    }
}
