//! Another process's counters. kpc reads only the calling thread's, so a kperf timer makes each of
//! the process's running threads write its totals to the kernel's trace buffer.
//!
//! The totals are cumulative, so a lost sample costs nothing unless it was a thread's last, or the
//! first of a thread older than the claim, which is its baseline. A full buffer loses its oldest
//! samples, baselines among them. What a thread does after its last sample is never seen.

use std::ffi::CStr;
use std::time::Duration;

use super::claim::insist;
use super::{DarwinSys, Errno, Timebase, TraceControl, TraceFilter, TraceRecord, Words, machine};
use crate::ProcessId;

const PERIOD: Duration = Duration::from_millis(1);
/// A running thread's first sample may be zeros, and its second is then the baseline.
pub(super) const BASELINE_WAIT: Duration = PERIOD.saturating_mul(2);
/// 16 MiB, which 24 busy CPUs fill in over three seconds.
const KERNEL_RECORDS: usize = 1 << 18;
pub(super) const DRAIN_INTERVAL: Duration = Duration::from_millis(200);
const BATCH_RECORDS: usize = 1 << 12;
const MOST_THREADS: usize = 1 << 12;

/// Actions are numbered from 1 and timers from 0: osfmk/kperf/action.c and kptimer.c.
const ACTION: u64 = 1;
const TIMER: u64 = 0;
/// `SAMPLER_PMC_THREAD`, osfmk/kperf/action.h.
const THREAD_COUNTERS: u64 = 1 << 4;

/// `TRACE_LOST_EVENTS`, bsd/sys/kdebug.h. A read gives it where the buffer has wrapped.
const LOST_EVENTS: u32 = 0x0702_0008;

/// When the process's threads began.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Birth {
    /// `kpc_thread_create` in osfmk/kern/kpc_thread.c starts such a thread's totals at 0.
    AfterClaim,
    Unknown,
}

pub(super) struct Sampler<S: DarwinSys> {
    buffer: Buffer<S>,
    birth: Birth,
    counter_count: usize,
    batch: Box<[TraceRecord]>,
    /// In the order of their ids. It never grows past its first capacity.
    threads: Vec<SampledThread>,
    totals: Words,
    pub(super) overflows: u64,
}

struct SampledThread {
    id: u64,
    last: Option<Words>,
    /// A sample spans several records, between which come those of other CPUs.
    arriving: Words,
    arrived: Option<usize>,
}

impl<S: DarwinSys> Sampler<S> {
    pub(super) fn start(
        sys: &S,
        timebase: Timebase,
        process: ProcessId,
        birth: Birth,
        counter_count: usize,
    ) -> Result<Self, Errno> {
        let sampler = Self {
            buffer: Buffer::take(sys)?,
            birth,
            counter_count,
            batch: vec![TraceRecord::default(); BATCH_RECORDS].into(),
            threads: Vec::with_capacity(MOST_THREADS),
            totals: Words::default(),
            overflows: 0,
        };
        // The number of actions can never be lowered.
        for count in [c"kperf.action.count", c"kperf.timer.count"] {
            set_number(sys, count, machine::number(sys, count)?.max(1))?;
        }
        set_pair(sys, c"kperf.action.samplers", [ACTION, THREAD_COUNTERS])?;
        set_pair(sys, c"kperf.action.filter_by_pid", [ACTION, process.0.into()])?;
        set_pair(sys, c"kperf.timer.period", [TIMER, timebase.ticks(PERIOD)])?;
        set_pair(sys, c"kperf.timer.action", [TIMER, ACTION])?;
        sampler
            .buffer
            .open(KERNEL_RECORDS, TraceControl::Filter(TraceFilter::only(TraceRecord::THREAD_COUNTERS)))?;
        Ok(sampler)
    }

    /// Empties the kernel's buffer, and gives all that the samples have shown so far.
    pub(super) fn drain(&mut self) -> Result<&Words, Errno> {
        for _ in 0..2 * KERNEL_RECORDS / BATCH_RECORDS {
            match self.buffer.0.read_trace(&mut self.batch)?.min(BATCH_RECORDS) {
                0 => break,
                count => (0..count).for_each(|index| self.absorb(self.batch[index])),
            }
        }
        Ok(&self.totals)
    }

    /// `kperf_kpc_log` in osfmk/kperf/kperf_kpc.c writes four counters to a record.
    fn absorb(&mut self, record: TraceRecord) {
        if record.debug_id == LOST_EVENTS {
            self.overflows += 1;
            // The records that follow may be the rest of another sample.
            self.threads.iter_mut().for_each(|thread| thread.arrived = None);
        }
        if record.debug_id & !(TraceRecord::FIRST | TraceRecord::LAST) != TraceRecord::THREAD_COUNTERS {
            return;
        }
        let index = match self.threads.binary_search_by_key(&record.thread, |thread| thread.id) {
            Ok(index) => index,
            // The share of cycles that the samples cover then shows what was left out.
            Err(_) if self.threads.len() == MOST_THREADS => return,
            Err(index) => {
                let last = (self.birth == Birth::AfterClaim).then(Words::default);
                let thread =
                    SampledThread { id: record.thread, last, arriving: Words::default(), arrived: None };
                self.threads.insert(index, thread);
                index
            }
        };
        let thread = &mut self.threads[index];
        let is_first = record.debug_id & TraceRecord::FIRST != 0;
        let Some(offset) = thread.arrived.take().filter(|_| !is_first).or(is_first.then_some(0)) else {
            return;
        };
        let end = offset + record.arguments.len();
        thread.arriving[offset..end].copy_from_slice(&record.arguments);
        if end < self.counter_count {
            // A last record that comes early shows that one before it was lost.
            thread.arrived = (record.debug_id & TraceRecord::LAST == 0).then_some(end);
            return;
        }
        // A thread that has no totals yet is sampled as zeros.
        if thread.arriving[..2] == [0, 0] {
            return;
        }
        if let Some(last) = thread.last.replace(thread.arriving) {
            for (total, (now, before)) in self.totals.iter_mut().zip(thread.arriving.iter().zip(last)) {
                *total = total.wrapping_add(now.wrapping_sub(before));
            }
        }
    }
}

/// Sole use of kperf and the trace buffer, until it is dropped.
pub(super) struct Buffer<S: DarwinSys>(S);

impl<S: DarwinSys> Buffer<S> {
    pub(super) fn take(sys: &S) -> Result<Self, Errno> {
        let buffer = Self(sys.clone());
        // A tool that was killed leaves these running. One that is alive makes them fail with EBUSY.
        set_number(sys, c"kperf.reset", 1)?;
        sys.control_trace(TraceControl::Remove)?;
        Ok(buffer)
    }

    /// Starts the sampling that has been set up.
    pub(super) fn open(&self, records: usize, filter: TraceControl) -> Result<(), Errno> {
        let capacity = TraceControl::SetCapacity { records: records as i32 };
        for control in [capacity, TraceControl::Allocate, filter, TraceControl::Enable] {
            self.0.control_trace(control)?;
        }
        set_number(&self.0, c"kperf.sampling", 1)
    }
}

impl<S: DarwinSys> Drop for Buffer<S> {
    fn drop(&mut self) {
        stop(&self.0);
    }
}

/// The kernel gives up our ownership once both are reset: `ktrace_reset_internal`. Signal handlers
/// call this too.
pub(super) fn stop(sys: &impl DarwinSys) {
    insist(|| set_number(sys, c"kperf.reset", 1));
    insist(|| sys.control_trace(TraceControl::Remove));
}

pub(super) fn set_number(sys: &impl DarwinSys, name: &CStr, value: u32) -> Result<(), Errno> {
    sys.set_sysctl(name, &value.to_ne_bytes())
}

/// An action or a timer, and its new value: osfmk/kperf/kperfbsd.c.
pub(super) fn set_pair(sys: &impl DarwinSys, name: &CStr, pair: [u64; 2]) -> Result<(), Errno> {
    sys.set_sysctl(name, pair.map(u64::to_ne_bytes).as_flattened())
}
