//! What turns the SPE records in a perf.data into samples: the clock, the cores, and who ran where.
//!
//! A record has ticks for a time, and names its thread only if the user was privileged. Otherwise the context
//! switches tell. perf saves an AUX buffer long after those, so all of them are kept.

use cyclometer::{CpuId, ProcessId, ThreadId};
use rustc_hash::FxHashMap;

use super::fields;
use crate::bytes::{Bytes, Words};
use crate::record::{Task, Timestamp};
use crate::spe::{Midr, Operation};

/// `PERF_AUXTRACE_ARM_SPE`.
const TRACE_TYPE: u32 = 4;

/// Whose AUX buffer a piece is from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Buffer {
    /// For a CPU's buffer, merely the first thread that perf was given.
    thread: Option<u32>,
    /// Absent for a thread's buffer.
    pub(super) cpu: Option<CpuId>,
}

impl Buffer {
    /// Reads what follows the size in an `AUXTRACE` record.
    pub(super) fn parse(body: &mut Bytes<'_>) -> Option<Self> {
        let (_offset_and_reference, _index) = (body.words(2)?, body.u32()?);
        let thread = Some(body.u32()?).filter(|&thread| thread != u32::MAX);
        Some(Self { thread, cpu: fields::cpu(body.u32()?.into()) })
    }
}

/// A `perf_record_time_conv`.
#[derive(Clone, Copy, Debug)]
struct Clock {
    shift: u32,
    multiplier: u64,
    zero: u64,
    /// A recent reading and the mask, for a counter of under 64 bits.
    wrapping: Option<(u64, u64)>,
}

#[derive(Debug, Default)]
pub(super) struct Spe {
    /// The type of SPE's PMU. Absent if the recording has no such trace.
    pub(super) pmu: Option<u32>,
    /// The recording machine's first core, which is all that old files tell.
    pub(super) core: Option<Midr>,
    cores: FxHashMap<CpuId, Midr>,
    is_heterogeneous: bool,
    clock: Option<Clock>,
    processes: FxHashMap<ThreadId, ProcessId>,
    /// Who came onto each CPU, in order of time.
    arrivals: FxHashMap<CpuId, Vec<(Timestamp, Task)>>,
}

impl Spe {
    /// Takes an `AUXTRACE_INFO` record. The layouts are in perf's `util/arm-spe.h`.
    pub(super) fn describe(&mut self, body: &mut Bytes<'_>) -> Option<()> {
        if (body.u32()?, body.u32()?).0 != TRACE_TYPE {
            return Some(());
        }
        let words = Words::of(body.0);
        // The first layout has no version, and two words at most.
        if words.iter().len() <= 2 {
            self.pmu = Some(words.get(0)? as u32);
            return Some(());
        }
        self.pmu = Some(words.get(2)? as u32);
        body.words(words.get(1)?)?;
        for _ in 0..words.get(3)? {
            let (_magic, cpu, count) = (body.u64()?, body.u64()?, body.u64()?);
            let core = Midr(body.words(count)?.get(0)?);
            self.is_heterogeneous |= self.cores.values().next().is_some_and(|other| *other != core);
            self.cores.insert(CpuId(cpu as u32), core);
        }
        Some(())
    }

    /// Takes a `TIME_CONV` record, whose fields after the third came later.
    pub(super) fn set_clock(&mut self, body: &mut Bytes<'_>) -> Option<()> {
        let (shift, multiplier, zero) = (body.u64()?.min(63) as u32, body.u64()?, body.u64()?);
        let wrapping = body.u64().zip(body.u64()).filter(|_| matches!(body.array(), Some([_, 1])));
        self.clock = (multiplier != 0).then_some(Clock { shift, multiplier, zero, wrapping });
        Some(())
    }

    pub(super) fn time(&self, operation: &Operation) -> Option<Timestamp> {
        let (Clock { shift, multiplier, zero, wrapping }, ticks) = (self.clock?, operation.timestamp?);
        let ticks =
            wrapping.map_or(ticks, |(recent, mask)| recent.wrapping_add(ticks.wrapping_sub(recent) & mask));
        Some(Timestamp(zero.wrapping_add(((u128::from(ticks) * u128::from(multiplier)) >> shift) as u64)))
    }

    pub(super) fn core_of(&self, buffer: Buffer) -> Option<Midr> {
        match buffer.cpu {
            _ if self.cores.is_empty() => self.core,
            Some(cpu) => self.cores.get(&cpu).copied(),
            None => self.cores.values().next().copied().filter(|_| !self.is_heterogeneous),
        }
    }

    pub(super) fn meet(&mut self, task: Task) {
        if self.pmu.is_some() {
            self.processes.insert(task.thread, task.process);
        }
    }

    pub(super) fn arrive(&mut self, task: Task, cpu: CpuId, time: Timestamp) {
        if self.pmu.is_some() {
            self.meet(task);
            self.arrivals.entry(cpu).or_default().push((time, task));
        }
    }

    /// Who ran an operation. `Err` holds a guess, where the recording does not tell.
    pub(super) fn task(&self, operation: &Operation, buffer: Buffer) -> Result<Task, Task> {
        let by_id = |id: u32| {
            let thread = ThreadId(id.into());
            Task { process: self.processes.get(&thread).copied().unwrap_or(ProcessId(id)), thread }
        };
        if let Some(thread) = operation.context.or(buffer.thread.filter(|_| buffer.cpu.is_none())) {
            return Ok(by_id(thread));
        }
        let arrivals = buffer.cpu.and_then(|cpu| self.arrivals.get(&cpu)).map_or(&[][..], Vec::as_slice);
        let before = self.time(operation).map(|time| arrivals.partition_point(|arrival| arrival.0 <= time));
        let guess =
            || arrivals.last().map_or_else(|| by_id(buffer.thread.unwrap_or(u32::MAX)), |last| last.1);
        before.and_then(|before| arrivals[..before].last()).map(|arrival| arrival.1).ok_or_else(guess)
    }
}
