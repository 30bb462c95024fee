//! The events of a running session.

use std::num::NonZeroU64;

use cyclometer::sampling::EtwEvent;
use cyclometer::{CpuId, ProcessId, ThreadId};

use super::decoder::Decoder;
use super::{Clock, Event, PointerSize, Ticks};
use crate::record::{Sink, Task};

/// `EVENT_HEADER_FLAG_32_BIT_HEADER`
const NARROW_POINTERS: u16 = 0x20;

/// Decodes what the library's Windows sampler gives. That starts as a merged file would, with the sources
/// and the drive letters. It has no build ids, which are read from the images' files.
pub struct Live(Decoder);

impl Live {
    /// For events whose times count at this rate.
    pub fn new(ticks_per_second: u64) -> Self {
        Self(Decoder::live(NonZeroU64::new(ticks_per_second).map_or(Clock::TEN_MEGAHERTZ, Clock)))
    }

    /// Takes the next event in time. A sample is held back until its stack is in.
    pub fn take(&mut self, event: &EtwEvent, sink: &mut dyn Sink) {
        let event = Event {
            provider: event.provider,
            opcode: event.opcode,
            id: 0,
            version: event.version,
            pointers: if event.flags & NARROW_POINTERS != 0 {
                PointerSize::Narrow
            } else {
                PointerSize::Wide
            },
            writer: Some(Task { process: ProcessId(event.process), thread: ThreadId(event.thread.into()) }),
            cpu: CpuId(event.cpu.into()),
            time: Ticks(event.time),
            payload: &event.payload,
        };
        self.0.take(&event, sink);
    }

    /// Passes on all that was held back.
    pub fn finish(self, sink: &mut dyn Sink) {
        self.0.finish(sink);
    }
}
