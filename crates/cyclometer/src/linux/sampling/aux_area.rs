//! The second ring, which Arm's SPE writes by itself. Records in the first announce its content.

use super::RingMemory;
use super::record::{self, AUX, SWITCH, SWITCH_CPU_WIDE};
use crate::CpuId;
use crate::sampling::{SpeChunk, Stint, TickClock};

const TRUNCATED: u64 = 1;
const COLLISION: u64 = 8;

pub(super) struct AuxArea<Memory> {
    memory: Memory,
    cpu: CpuId,
    midr: Option<u64>,
    /// Read before any record is written, since it holds only for later ticks.
    clock: Option<TickClock>,
    /// Since the last piece.
    stints: Vec<Stint>,
    /// An operation was due while the last was still in flight.
    pub(super) has_collided: bool,
}

impl<Memory: RingMemory> AuxArea<Memory> {
    pub(super) fn new(memory: Memory, cpu: CpuId, midr: Option<u64>, clock: Option<TickClock>) -> Self {
        Self { memory, cpu, midr, clock, stints: Vec::new(), has_collided: false }
    }

    /// Follows the first ring's records, and takes the piece that one announces.
    pub(super) fn follow(&mut self, record: &[u8], capacity: usize) -> Option<SpeChunk> {
        let kind = record::kind(record);
        if kind == AUX || matches!(kind, SWITCH | SWITCH_CPU_WIDE) && record::is_switch_out(record) {
            self.stints.push(Stint { task: record::trailing_task(record), end: record::time(record) });
        }
        if kind != AUX {
            return None;
        }
        let [start, size, flags] = [8, 16, 24].map(|offset| record::word(record, offset));
        let mut bytes = Vec::new();
        self.memory.copy_around(capacity, start, size.min(capacity as u64) as usize, &mut bytes);
        self.memory.set_tail(start.wrapping_add(size));
        self.has_collided |= flags & COLLISION != 0;
        Some(SpeChunk {
            bytes,
            cpu: self.cpu,
            midr: self.midr,
            stints: std::mem::take(&mut self.stints),
            clock: self.clock,
            is_truncated: flags & TRUNCATED != 0,
        })
    }
}
