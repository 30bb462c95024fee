//! The buffers that a file is a row of, and the description of the session in the first.

use std::num::NonZeroU64;

use cyclometer::CpuId;

use super::headers::{self, Located};
use super::xpress;
use crate::etw::event::Fields;
use crate::etw::{Clock, PointerSize, Ticks, abi};

/// ETW's limit, and so the most that a claim can make us hold.
const LARGEST_BUFFER: u32 = 16 << 20;
/// Each event has a time of its own, which keeps real buffers far below this ratio.
const BEST_COMPRESSION: u32 = 1024;

const EVENTS_LOST: u16 = 0x02;
const BUFFER_LOST: u16 = 0x04;
const PROCESSOR_INDEX: u16 = 0x20;
const COMPRESSED: u16 = 0x40;

/// `WMI_BUFFER_HEADER`. Sizes include it.
#[derive(Clone, Copy)]
pub(super) struct BufferHeader {
    /// In the file.
    pub(super) size: u32,
    /// After decompression.
    pub(super) filled: u32,
    saved_offset: u32,
    cpu: CpuId,
    flags: u16,
}

impl BufferHeader {
    pub(super) const SIZE: usize = 72;
    /// What [`is_at`](Self::is_at) looks at.
    pub(super) const SIGNATURE: usize = Self::SIZE + 8;

    /// `None` if these bytes cannot be one.
    pub(super) fn parse(bytes: &[u8]) -> Option<Self> {
        const TYPES: u16 = 16;
        let mut fields = Fields::new(bytes.get(..Self::SIZE)?, PointerSize::Wide);
        let (size, saved_offset) = (fields.u32()?, fields.u32()?);
        let processor = fields.skip(32)?.u16()?;
        let (offset, flags, kind) = (fields.skip(6)?.u32()?, fields.u16()?, fields.u16()?);
        let filled = if offset == 0 { saved_offset } else { offset };
        let least = Self::SIZE as u32;
        let room = if flags & COMPRESSED != 0 { size.saturating_mul(BEST_COMPRESSION) } else { size };
        let is_possible = (least..=LARGEST_BUFFER).contains(&size)
            && (least..=room.min(LARGEST_BUFFER)).contains(&filled)
            && kind < TYPES;
        let cpu = CpuId((processor & if flags & PROCESSOR_INDEX != 0 { 0x7ff } else { 0xff }).into());
        is_possible.then_some(Self { size, filled, saved_offset, cpu, flags })
    }

    /// Whether a buffer starts here, by more signs than chance brings together in other data.
    pub(super) fn is_at(bytes: &[u8]) -> bool {
        Self::parse(bytes).is_some_and(|header| {
            // Compressed data starts with a word of flags, and then has nothing to refer back to.
            let family = Self::SIZE + if header.flags & COMPRESSED != 0 { 7 } else { 3 };
            header.filled == header.saved_offset && bytes.get(family).copied().is_some_and(headers::is_family)
        })
    }

    pub(super) fn tells_of_loss(self) -> bool {
        self.flags & (EVENTS_LOST | BUFFER_LOST) != 0
    }

    /// How many of the bytes after the header matter.
    pub(super) fn stored(self) -> u64 {
        u64::from(if self.flags & COMPRESSED != 0 { self.size } else { self.filled }) - Self::SIZE as u64
    }

    /// As much as can be read of `stored`, the bytes after the header.
    pub(super) fn unpack(self, stored: Vec<u8>) -> Buffer {
        let length = self.filled as usize - Self::SIZE;
        let mut bytes = stored;
        if self.flags & COMPRESSED != 0 {
            let most = (Self::SIZE + bytes.len()).saturating_mul(BEST_COMPRESSION as usize);
            xpress::expand(&std::mem::take(&mut bytes), length.min(most), &mut bytes);
        }
        let mut events = Vec::new();
        let is_whole = headers::locate(&bytes, self.cpu, &mut events).is_some() && bytes.len() == length;
        // An interrupt can write its event between another's reserving space and reading the clock.
        events.sort_by_key(Located::time);
        Buffer { bytes, events, is_whole }
    }
}

pub(super) struct Buffer {
    pub(super) bytes: Vec<u8>,
    /// In order of time.
    pub(super) events: Vec<Located>,
    pub(super) is_whole: bool,
}

impl Buffer {
    /// In bytes.
    pub(super) fn memory(&self) -> u64 {
        (self.bytes.len() + size_of_val(&*self.events)) as u64
    }
}

/// What the file's `TRACE_LOGFILE_HEADER` says.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Session {
    /// Absent if the header gives it no rate.
    pub clock: Option<Clock>,
    /// Events that found no free buffer.
    pub events_lost: u32,
    /// Buffers that could not be written.
    pub buffers_lost: u32,
    /// Absent for a circular file, which overwrites its oldest.
    pub buffers_written: Option<u32>,
    /// Whether the logger was stopped, which is when the numbers above are filled in.
    pub was_closed: bool,
}

impl Session {
    /// From the start of a file.
    pub(super) fn parse(start: &[u8]) -> Option<Self> {
        const CIRCULAR: u32 = 2;
        const TIME_ZONE_WITH_PADDING: usize = 176;
        let (_, event) = headers::parse(start.get(BufferHeader::SIZE..)?, CpuId(0), Ticks(0))?;
        let event = event.filter(|event| (event.provider, event.opcode) == (abi::HEADER, 0))?;
        let mut fields = Fields::new(event.payload, event.pointers);
        let end_time = fields.skip(16)?.u64()?;
        let (mode, buffers_written) = (fields.skip(8)?.u32()?, fields.u32()?);
        let (events_lost, megahertz) = (fields.skip(8)?.u32()?, fields.u32()?);
        // Two names, the time zone and the time of the boot.
        let counter_rate = fields.skip_pointers(2)?.skip(TIME_ZONE_WITH_PADDING + 8)?.u64()?;
        let (clock_kind, buffers_lost) = (fields.skip(8)?.u32()?, fields.u32()?);
        let clock = match clock_kind {
            2 => Some(Clock::TEN_MEGAHERTZ),
            3 => NonZeroU64::new(u64::from(megahertz) * 1_000_000).map(Clock),
            _ => NonZeroU64::new(counter_rate).map(Clock),
        };
        let buffers_written = (mode & CIRCULAR == 0).then_some(buffers_written);
        Some(Self { clock, events_lost, buffers_lost, buffers_written, was_closed: end_time != 0 })
    }
}
