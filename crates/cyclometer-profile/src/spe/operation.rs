//! From packets to the operations that they describe.

use super::{Midr, Packet};
use crate::data_source::{AccessKind, MemoryLevel, Provenance};
use crate::module::VirtualAddress;
use crate::record::{Access, TakenBranch};

mod event {
    pub(super) const RETIRED: u64 = 1 << 1;
    pub(super) const L1_ACCESS: u64 = 1 << 2;
    pub(super) const L1_REFILL: u64 = 1 << 3;
    pub(super) const TLB_ACCESS: u64 = 1 << 4;
    pub(super) const TLB_WALK: u64 = 1 << 5;
    pub(super) const NOT_TAKEN: u64 = 1 << 6;
    pub(super) const MISPREDICTED: u64 = 1 << 7;
    pub(super) const LAST_LEVEL_ACCESS: u64 = 1 << 8;
    pub(super) const LAST_LEVEL_MISS: u64 = 1 << 9;
}

const MEMORY_CLASS: u8 = 1;
const BRANCH_CLASS: u8 = 2;
const TOP_BYTE: u64 = 0xff << 56;

/// One sampled operation. Whatever had no packet is absent.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Operation {
    /// The instruction.
    pub pc: Option<VirtualAddress>,
    /// Whether it ran above EL0.
    pub is_kernel: bool,
    /// The thread's id, if the kernel keeps it in the context register and the user may see it.
    pub context: Option<u32>,
    /// In ticks of the system counter.
    pub timestamp: Option<u64>,
    /// Of the data.
    pub physical_address: Option<u64>,
    address: Option<VirtualAddress>,
    target: Option<VirtualAddress>,
    /// The class and the subclass.
    kind: Option<(u8, u8)>,
    events: u64,
    source: Option<u64>,
    latency: Option<u16>,
}

impl Operation {
    /// Absent unless it is a load or a store. The level is coarse for a core that is not known.
    pub fn access(&self, core: Option<Midr>) -> Option<Access> {
        let (_, subclass) = self.kind.filter(|(class, _)| *class == MEMORY_CLASS)?;
        let kind = if subclass & 1 == 0 { AccessKind::Load } else { AccessKind::Store };
        // Only a load has a source. Code 0, which a store may carry too, is L1 on most cores.
        let source = self.source.filter(|_| kind == AccessKind::Load);
        let meaning = core.zip(source).and_then(|(core, source)| core.meaning(source));
        let (level, transfer) = meaning.unwrap_or((self.level_by_events(), None));
        let provenance = Provenance {
            kind: Some(kind),
            level,
            missed_tlb: self.met(event::TLB_ACCESS | event::TLB_WALK).then(|| self.met(event::TLB_WALK)),
            // The atomic and exclusive forms, but not a mere acquire or release.
            is_locked: subclass & 0xe2 == 2 && subclass & 0xc != 0,
            transfer,
        };
        Some(Access {
            address: self.address,
            latency: self.latency.filter(|&latency| latency != 0).map(u64::from),
            source: Some(provenance.into()),
            ..Access::default()
        })
    }

    /// Absent unless it is a branch that was taken and retired.
    pub fn branch(&self) -> Option<TakenBranch> {
        self.kind.filter(|(class, _)| *class == BRANCH_CLASS)?;
        (self.met(event::RETIRED) && !self.met(event::NOT_TAKEN)).then_some(TakenBranch {
            from: self.pc?,
            to: self.target?,
            is_mispredicted: Some(self.met(event::MISPREDICTED)),
            cycles: None,
        })
    }

    fn met(&self, events: u64) -> bool {
        self.events & events != 0
    }

    fn level_by_events(&self) -> MemoryLevel {
        let levels = [
            (event::LAST_LEVEL_MISS, MemoryLevel::BeyondL3),
            (event::LAST_LEVEL_ACCESS, MemoryLevel::L3),
            (event::L1_REFILL, MemoryLevel::BeyondL1),
            (event::L1_ACCESS, MemoryLevel::L1),
        ];
        levels
            .into_iter()
            .find(|(event, _)| self.met(*event))
            .map_or(MemoryLevel::Unknown, |(_, level)| level)
    }

    fn add(&mut self, packet: Packet) {
        match packet {
            Packet::Address { index: 0, value } => {
                (self.pc, self.is_kernel) = (Some(code_address(value)), value >> 61 & 3 != 0);
            }
            Packet::Address { index: 1, value } => self.target = Some(code_address(value)),
            // The top byte is a tag, which is no part of the address.
            Packet::Address { index: 2, value } => {
                let top = if value >> 52 & 0xf == 0xf { TOP_BYTE } else { 0 };
                self.address = Some(VirtualAddress(value & !TOP_BYTE | top));
            }
            Packet::Address { index: 3, value } => self.physical_address = Some(value & !TOP_BYTE),
            Packet::Counter { index: 0, value } => self.latency = Some(value),
            Packet::Context { value, .. } => self.context = Some(value),
            Packet::Operation { class, subclass } => self.kind = Some((class, subclass)),
            Packet::Events(events) => self.events = events,
            Packet::DataSource(source) => self.source = Some(source),
            Packet::Timestamp(ticks) => self.timestamp = Some(ticks),
            Packet::Address { .. } | Packet::Counter { .. } | Packet::Padding | Packet::End => {}
        }
    }
}

/// The top byte holds the security state and the exception level.
fn code_address(value: u64) -> VirtualAddress {
    let is_high = value >> 63 == 1 && matches!(value >> 61 & 3, 1 | 2);
    VirtualAddress(value & !TOP_BYTE | if is_high { TOP_BYTE } else { 0 })
}

/// The operations in a piece of an AUX buffer that starts with a record.
pub fn operations(aux: &[u8]) -> Operations<'_> {
    Operations { aux, position: 0, damaged: 0 }
}

/// See [`operations`].
#[derive(Clone, Debug)]
pub struct Operations<'a> {
    aux: &'a [u8],
    position: usize,
    damaged: u64,
}

impl Operations<'_> {
    /// How many records were dropped so far, for a bad header, no instruction or no end.
    pub fn damaged(&self) -> u64 {
        self.damaged
    }

    /// The next record's packets as an operation, and whether they were all valid.
    fn record(&mut self) -> Option<(Operation, bool)> {
        let (mut operation, mut is_whole, mut is_begun) = (Operation::default(), true, false);
        while self.position < self.aux.len() {
            let Some((packet, next)) = Packet::at(self.aux, self.position) else {
                (is_whole, is_begun) = (false, true);
                self.position += 1;
                continue;
            };
            // The instruction opens a record, so it shows where one starts after damage.
            if matches!(packet, Packet::Address { index: 0, .. }) && (!is_whole || operation.pc.is_some()) {
                return Some((operation, false));
            }
            self.position = next;
            operation.add(packet);
            if matches!(packet, Packet::End | Packet::Timestamp(_)) {
                return Some((operation, is_whole));
            }
            is_begun |= packet != Packet::Padding;
        }
        is_begun.then_some((operation, false))
    }
}

impl Iterator for Operations<'_> {
    type Item = Operation;

    fn next(&mut self) -> Option<Operation> {
        loop {
            match self.record()? {
                (operation, true) if operation.pc.is_some() => return Some(operation),
                _ => self.damaged += 1,
            }
        }
    }
}
