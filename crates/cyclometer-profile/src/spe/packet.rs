//! One packet: a header of one or two bytes, and a little-endian payload whose size the header gives.

/// A packet, with its payload as the CPU wrote it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Packet {
    /// Filling.
    Padding,
    /// The end of a record.
    End,
    /// The system counter's ticks, which also end a record.
    Timestamp(u64),
    /// What the operation met, as bits.
    Events(u64),
    /// What served a load, in the core's own code.
    DataSource(u64),
    /// A context register, in which Linux may keep the thread's id.
    Context {
        /// 0 for EL1's, 1 for EL2's.
        index: u8,
        /// Its content.
        value: u32,
    },
    /// What kind of operation it was.
    Operation {
        /// 0 other, 1 load or store, 2 branch.
        class: u8,
        /// Bits that depend on the class.
        subclass: u8,
    },
    /// An address in bits 55:0, under bits that depend on the index.
    Address {
        /// 0 instruction, 1 branch target, 2 data, 3 physical data, 4 previous target.
        index: u8,
        /// All 64 bits.
        value: u64,
    },
    /// A latency in cycles.
    Counter {
        /// 0 total, 1 issue, 2 translation.
        index: u8,
        /// It saturates.
        value: u16,
    },
}

impl Packet {
    /// The packet at `position` in a buffer, and where the next starts. `None` if it is cut short or has no
    /// valid header.
    pub fn at(buffer: &[u8], position: usize) -> Option<(Self, usize)> {
        let first = *buffer.get(position)?;
        let is_extended = first & 0xfc == 0x20;
        let header = if is_extended { *buffer.get(position + 1)? } else { first };
        let start = position + 1 + usize::from(is_extended);
        match (is_extended, header) {
            (false, 0) => return Some((Self::Padding, start)),
            (false, 1) => return Some((Self::End, start)),
            (true, 0) => return Some((Self::Padding, start.next_multiple_of(2 << (first & 0xf)))),
            _ => {}
        }
        let end = start + (1 << (header >> 4 & 3));
        let value = buffer.get(start..end)?.iter().rev().fold(0, |value, &byte| value << 8 | u64::from(byte));
        let index = header & 7 | if is_extended { (first & 3) << 3 } else { 0 };
        let packet = match header {
            0xb0..=0xb7 => Self::Address { index, value },
            0x98..=0x9f => Self::Counter { index, value: value as u16 },
            _ if is_extended => return None,
            0x71 => Self::Timestamp(value),
            0x42 | 0x52 | 0x62 | 0x72 => Self::Events(value),
            0x43 | 0x53 | 0x63 | 0x73 => Self::DataSource(value),
            0x64..=0x67 => Self::Context { index: header & 3, value: value as u32 },
            0x48..=0x4b => Self::Operation { class: header & 3, subclass: value as u8 },
            _ => return None,
        };
        Some((packet, end))
    }
}
