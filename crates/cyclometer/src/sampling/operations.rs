//! A piece of what Arm's SPE wrote, and whose operations it holds.
//!
//! Only root may have the thread's id in each record. And the kernel does not always end a piece at a context
//! switch: between threads that inherited the same events, it leaves the hardware running. So a record is
//! placed among its CPU's switches by its time.

use crate::{CpuId, ProcessId, ThreadId};

/// Whole records of one CPU, unless the last was cut.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct SpeChunk {
    /// The packets.
    pub bytes: Vec<u8>,
    /// Where they were written.
    pub cpu: CpuId,
    /// That CPU's `MIDR_EL1`, which gives the data sources their meaning.
    pub midr: Option<u64>,
    /// At least one, in order. The last ends with the piece.
    pub stints: Vec<Stint>,
    /// Of the records' timestamps.
    pub clock: Option<TickClock>,
    /// The buffer was full, so an unknown number of records is missing after these.
    pub is_truncated: bool,
}

/// A thread's time on the CPU, from the end of the one before.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Stint {
    /// Whose.
    pub task: (ProcessId, ThreadId),
    /// In nanoseconds on perf's clock.
    pub end: u64,
}

/// From the hardware's timer to perf's clock, as `perf_event_mmap_page` has it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct TickClock {
    /// `time_zero`
    pub zero: u64,
    /// `time_mult`
    pub multiplier: u32,
    /// `time_shift`
    pub shift: u16,
    /// `time_cycles` and `time_mask`, for a timer of fewer than 64 bits.
    pub short: Option<(u64, u64)>,
}

impl TickClock {
    fn nanoseconds(self, ticks: u64) -> u64 {
        let ticks =
            self.short.map_or(ticks, |(base, mask)| base.wrapping_add(ticks.wrapping_sub(base) & mask));
        let scaled = (u128::from(ticks) * u128::from(self.multiplier)).checked_shr(self.shift.into());
        self.zero.wrapping_add(scaled.unwrap_or(0) as u64)
    }
}

impl SpeChunk {
    /// Who ran at a record's timestamp. Absent if that is not known and several did.
    pub fn task_at(&self, ticks: Option<u64>) -> Option<(ProcessId, ThreadId)> {
        let last = self.stints.last()?;
        match ticks.zip(self.clock).map(|(ticks, clock)| clock.nanoseconds(ticks)) {
            Some(time) => Some(
                self.stints.get(self.stints.partition_point(|stint| stint.end < time)).unwrap_or(last).task,
            ),
            None => self.stints.iter().all(|stint| stint.task == last.task).then_some(last.task),
        }
    }
}
