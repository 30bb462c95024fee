//! The meaning of `perf_mem_data_src`, from Linux's `include/uapi/linux/perf_event.h`.
//!
//! The word tells the level twice. Old kernels set bits; newer ones also give a number, which can say more
//! and so wins. Whether the level was hit or missed is only ever in the bits.

use crate::record::DataSource;

/// Where each field starts.
mod shift {
    pub(super) const LEVEL_BITS: u32 = 5;
    pub(super) const SNOOP: u32 = 19;
    pub(super) const LOCK: u32 = 24;
    pub(super) const TLB: u32 = 26;
    pub(super) const LEVEL_NUMBER: u32 = 33;
    pub(super) const REMOTE: u32 = 37;
    pub(super) const SNOOP_EXTENSION: u32 = 38;
}

/// In the level's bits and the TLB's. The first is also the operation's, the snoop's and the lock's.
const NOT_AVAILABLE: u64 = 1;
const HIT: u64 = 2;
const MISS: u64 = 4;

mod bit {
    pub(super) const LOAD: u64 = 2;
    pub(super) const STORE: u64 = 4;
    pub(super) const PREFETCH: u64 = 8;
    pub(super) const L1: u64 = 8;
    pub(super) const FILL_BUFFER: u64 = 0x10;
    pub(super) const L2: u64 = 0x20;
    pub(super) const L3: u64 = 0x40;
    pub(super) const RAM: u64 = 0x80;
    pub(super) const REMOTE_RAM: u64 = 0x100;
    pub(super) const FAR_RAM: u64 = 0x200;
    pub(super) const REMOTE_CACHE: u64 = 0x400;
    pub(super) const FAR_CACHE: u64 = 0x800;
    pub(super) const IO: u64 = 0x1000;
    pub(super) const UNCACHED: u64 = 0x2000;
    pub(super) const MODIFIED: u64 = 0x10;
    pub(super) const PEER: u64 = 2;
    pub(super) const LOCKED: u64 = 2;
    pub(super) const WALKER: u64 = 0x20;
}

/// What an instruction did with memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[non_exhaustive]
pub enum AccessKind {
    /// It read.
    Load,
    /// It wrote, and may have read first.
    Store,
    /// It asked for data ahead of its use.
    Prefetch,
}

impl AccessKind {
    /// `load`, `store` or `prefetch`.
    pub fn name(self) -> &'static str {
        match self {
            Self::Load => "load",
            Self::Store => "store",
            Self::Prefetch => "prefetch",
        }
    }
}

/// What served an access, from the nearest to the farthest.
///
/// "Remote" is the CPU's own word. On AMD it may mean another core complex of the same node.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[non_exhaustive]
pub enum MemoryLevel {
    /// The first-level data cache.
    L1,
    /// A miss of L1 whose line was already on its way.
    FillBuffer,
    /// The second-level cache.
    L2,
    /// A miss of L2 whose line was already on its way.
    L2MissBuffer,
    /// The third-level or system cache.
    L3,
    /// A fourth-level cache.
    L4,
    /// A cache of a level that the CPU does not tell.
    AnyCache,
    /// A cache in front of the memory.
    MemorySideCache,
    /// A remote cache of any level.
    RemoteCache,
    /// Main memory.
    Ram,
    /// Remote main memory.
    RemoteRam,
    /// A remote cache or remote memory. Arm does not tell which.
    Remote,
    /// Memory on a CXL link.
    Cxl,
    /// Persistent memory.
    Persistent,
    /// A device.
    Io,
    /// Memory that may not be cached.
    Uncached,
    /// Something beyond L1. Intel tells no more of a store.
    BeyondL1,
    /// Something beyond L2.
    BeyondL2,
    /// Something beyond L3.
    BeyondL3,
    /// The CPU does not tell.
    Unknown,
}

/// Each level's number and its bit, or 0 where it has none.
const ENCODINGS: [(MemoryLevel, u64, u64); 15] = [
    (MemoryLevel::L1, 1, bit::L1),
    (MemoryLevel::FillBuffer, 12, bit::FILL_BUFFER),
    (MemoryLevel::L2, 2, bit::L2),
    (MemoryLevel::L2MissBuffer, 5, 0),
    (MemoryLevel::L3, 3, bit::L3),
    (MemoryLevel::L4, 4, 0),
    (MemoryLevel::AnyCache, 11, 0),
    (MemoryLevel::MemorySideCache, 6, 0),
    (MemoryLevel::Ram, 13, bit::RAM),
    (MemoryLevel::Cxl, 9, 0),
    (MemoryLevel::Persistent, 14, 0),
    (MemoryLevel::Io, 10, bit::IO),
    (MemoryLevel::Uncached, 8, bit::UNCACHED),
    (MemoryLevel::RemoteCache, 11, bit::REMOTE_CACHE),
    (MemoryLevel::RemoteRam, 13, bit::REMOTE_RAM),
];

/// Each cache, and what a miss of it says.
const MISSES: [(MemoryLevel, MemoryLevel); 3] = [
    (MemoryLevel::L1, MemoryLevel::BeyondL1),
    (MemoryLevel::L2, MemoryLevel::BeyondL2),
    (MemoryLevel::L3, MemoryLevel::BeyondL3),
];

impl MemoryLevel {
    /// As reports show it.
    pub fn name(self) -> &'static str {
        match self {
            Self::L1 => "L1",
            Self::FillBuffer => "LFB",
            Self::L2 => "L2",
            Self::L2MissBuffer => "L2 miss buffer",
            Self::L3 => "L3",
            Self::L4 => "L4",
            Self::AnyCache => "some cache",
            Self::MemorySideCache => "memory-side cache",
            Self::RemoteCache => "remote cache",
            Self::Ram => "RAM",
            Self::RemoteRam => "remote RAM",
            Self::Remote => "remote",
            Self::Cxl => "CXL",
            Self::Persistent => "PMEM",
            Self::Io => "I/O",
            Self::Uncached => "uncached",
            Self::BeyondL1 => "beyond L1",
            Self::BeyondL2 => "beyond L2",
            Self::BeyondL3 => "beyond L3",
            Self::Unknown => "unknown",
        }
    }
}

/// How a cache line came from another core.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Transfer {
    /// That core had written to it (HITM).
    Modified,
    /// The CPU does not say whether it had.
    FromPeer,
}

impl Transfer {
    /// `modified` or `peer`.
    pub fn name(self) -> &'static str {
        match self {
            Self::Modified => "modified",
            Self::FromPeer => "peer",
        }
    }
}

/// The parts of a [`DataSource`] that reports use. What the CPU does not tell is absent.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Provenance {
    /// Absent also for an instruction that touched no data.
    pub kind: Option<AccessKind>,
    /// What served it.
    pub level: MemoryLevel,
    /// Whether no TLB had the page.
    pub missed_tlb: Option<bool>,
    /// Whether it was atomic.
    pub is_locked: bool,
    /// Absent if no other core supplied the line.
    pub transfer: Option<Transfer>,
}

impl Provenance {
    /// Of an access that has no data source.
    pub const UNKNOWN: Self =
        Self { kind: None, level: MemoryLevel::Unknown, missed_tlb: None, is_locked: false, transfer: None };
}

fn field(word: u64, shift: u32, width: u32) -> u64 {
    word >> shift & ((1 << width) - 1)
}

impl From<DataSource> for Provenance {
    fn from(DataSource(word): DataSource) -> Self {
        let kinds = [
            (bit::STORE, AccessKind::Store),
            (bit::LOAD, AccessKind::Load),
            (bit::PREFETCH, AccessKind::Prefetch),
        ];
        let tlb = field(word, shift::TLB, 7);
        let transfer = if field(word, shift::SNOOP, 5) & bit::MODIFIED != 0 {
            Some(Transfer::Modified)
        } else {
            (field(word, shift::SNOOP_EXTENSION, 2) & bit::PEER != 0).then_some(Transfer::FromPeer)
        };
        Self {
            kind: kinds.into_iter().find(|(bit, _)| word & bit != 0).map(|(_, kind)| kind),
            level: level(word),
            missed_tlb: (tlb & (HIT | MISS) != 0).then_some(tlb & HIT == 0),
            is_locked: field(word, shift::LOCK, 2) & bit::LOCKED != 0,
            transfer,
        }
    }
}

fn level(word: u64) -> MemoryLevel {
    use MemoryLevel::*;
    let (bits, number) = (field(word, shift::LEVEL_BITS, 14), field(word, shift::LEVEL_NUMBER, 4));
    let numbered = ENCODINGS.iter().find(|encoding| encoding.1 == number).map(|encoding| encoding.0);
    let is_miss = bits & (HIT | MISS) == MISS;
    let level = numbered.unwrap_or_else(|| {
        let mut named = ENCODINGS.iter().filter(|encoding| bits & encoding.2 != 0).map(|encoding| encoding.0);
        match (named.next(), named.next()) {
            _ if bits & (bit::REMOTE_RAM | bit::FAR_RAM) != 0 => RemoteRam,
            // Before Zen 4, IBS sets the bits of every cache that it cannot tell apart.
            (Some(L1 | L2 | L3), Some(_)) if !is_miss => AnyCache,
            (None, _) if bits & bit::FAR_CACHE != 0 => RemoteCache,
            (first, _) => first.unwrap_or(Unknown),
        }
    });
    match level {
        _ if is_miss => MISSES.iter().find(|(cache, _)| *cache == level).map_or(level, |(_, beyond)| *beyond),
        _ if field(word, shift::REMOTE, 1) == 0 => level,
        L1 | L2 | L3 | L4 | AnyCache => RemoteCache,
        Ram => RemoteRam,
        Unknown => Remote,
        _ => level,
    }
}

impl From<Provenance> for DataSource {
    fn from(Provenance { kind, level, missed_tlb, is_locked, transfer }: Provenance) -> Self {
        let operation = match kind {
            Some(AccessKind::Load) => bit::LOAD,
            Some(AccessKind::Store) => bit::STORE,
            Some(AccessKind::Prefetch) => bit::PREFETCH,
            None => NOT_AVAILABLE,
        };
        let missed = MISSES.iter().find(|(_, beyond)| *beyond == level).map(|(cache, _)| *cache);
        let (number, bits) = match ENCODINGS.iter().find(|encoding| encoding.0 == missed.unwrap_or(level)) {
            Some((_, number, bit)) => (*number, bit | if missed.is_some() { MISS } else { HIT }),
            None => (15, NOT_AVAILABLE),
        };
        let is_remote =
            matches!(level, MemoryLevel::RemoteCache | MemoryLevel::RemoteRam | MemoryLevel::Remote);
        let (snoop, extension) = match transfer {
            Some(Transfer::Modified) => (bit::MODIFIED, 0),
            Some(Transfer::FromPeer) => (0, bit::PEER),
            None => (NOT_AVAILABLE, 0),
        };
        let tlb = missed_tlb.map_or(NOT_AVAILABLE, |missed| bit::WALKER | if missed { MISS } else { HIT });
        Self(
            operation
                | bits << shift::LEVEL_BITS
                | snoop << shift::SNOOP
                | if is_locked { bit::LOCKED } else { NOT_AVAILABLE } << shift::LOCK
                | tlb << shift::TLB
                | number << shift::LEVEL_NUMBER
                | u64::from(is_remote) << shift::REMOTE
                | extension << shift::SNOOP_EXTENSION,
        )
    }
}

#[cfg(test)]
mod tests {
    use super::MemoryLevel::*;
    use super::*;

    /// Words as `arch/x86/events` and perf's SPE decoder compose them.
    #[test]
    fn the_number_wins_and_the_bits_serve_where_it_is_missing() {
        for (bits, number, is_remote, expected) in [
            (0x0a, 1, false, L1),
            (0x0a, 0, false, L1),
            (0x12, 15, false, FillBuffer),
            (0x02, 4, false, L4),
            (0x0c, 0, false, BeyondL1),
            (0x0c, 1, false, BeyondL1),
            (0x04, 3, false, BeyondL3),
            (0x444, 0, false, BeyondL3),
            (0x402, 3, true, RemoteCache),
            (0x402, 0, false, RemoteCache),
            (0x802, 0, false, RemoteCache),
            (0x442, 11, false, AnyCache),
            (0xc42, 0, false, AnyCache),
            (0x82, 13, false, Ram),
            (0x02, 13, true, RemoteRam),
            (0x202, 0, false, RemoteRam),
            (0x02, 14, true, Persistent),
            (0x02, 9, false, Cxl),
            (0x2002, 15, false, Uncached),
            (0x01, 15, true, Remote),
            (0x01, 15, false, Unknown),
            (0x02, 7, false, Unknown),
        ] {
            let word = 2 | bits << 5 | number << 33 | u64::from(is_remote) << 37;
            assert_eq!(Provenance::from(DataSource(word)).level, expected, "{word:#x}");
        }
    }

    #[test]
    fn what_is_encoded_decodes_the_same() {
        let levels =
            ENCODINGS.map(|encoding| encoding.0).into_iter().chain([BeyondL1, BeyondL3, Remote, Unknown]);
        for (index, level) in levels.enumerate() {
            let provenance = Provenance {
                kind: [None, Some(AccessKind::Load), Some(AccessKind::Store)][index % 3],
                level,
                missed_tlb: [None, Some(true), Some(false)][index / 2 % 3],
                is_locked: index % 2 == 0,
                transfer: [None, Some(Transfer::Modified), Some(Transfer::FromPeer)][index / 3 % 3],
            };
            assert_eq!(Provenance::from(DataSource::from(provenance)), provenance);
        }
    }
}
