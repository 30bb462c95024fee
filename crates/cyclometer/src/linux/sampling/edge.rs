//! What sampling adds to the system-call edge.

use std::rc::Rc;
use std::time::Duration;

use super::SamplingAttr;
use crate::linux::{Errno, LinuxSys};
use crate::sampling::TickClock;
use crate::{CpuId, ProcessId, ThreadId};

pub(crate) trait SamplingSys: LinuxSys {
    /// Unmapped when dropped.
    type Ring: RingMemory;

    /// `perf_event_open` on one CPU, for one thread or for all.
    fn open_sampling(
        &self,
        attr: &SamplingAttr,
        thread: Option<ThreadId>,
        cpu: CpuId,
    ) -> Result<Self::Event, Errno> {
        self.open_in_group(attr, thread, cpu, None)
    }
    fn open_in_group(
        &self,
        attr: &SamplingAttr,
        thread: Option<ThreadId>,
        cpu: CpuId,
        leader: Option<&Self::Event>,
    ) -> Result<Self::Event, Errno>;
    /// The identifier that the event's records bear.
    fn identify(&self, event: &Self::Event) -> Result<u64, Errno>;
    /// Sends the event's records to the ring of `owner`.
    fn redirect(&self, event: &Self::Event, owner: &Self::Event) -> Result<(), Errno>;
    fn disable(&self, event: &Self::Event) -> Result<(), Errno>;
    /// Maps one page of control, and `bytes` of data.
    fn map_ring(&self, event: &Self::Event, bytes: usize) -> Result<Self::Ring, Errno>;
    /// Maps the event's AUX area, behind `ring` and of the same size.
    fn map_aux(&self, event: &Self::Event, ring: &Self::Ring) -> Result<Self::Ring, Errno>;
    /// Waits until a ring passes its watermark, a signal comes, or `limit` is over.
    fn await_records(&self, owners: &[Rc<Self::Event>], limit: Duration);
    fn page_size(&self) -> usize;
    fn own_thread(&self) -> ThreadId;
    /// `ptrace`, on a child.
    fn trace(&self, child: ProcessId, request: Tracing) -> Result<(), Errno>;
    /// The signal that a traced child stopped for, or 0 if it stopped for its tracer. `ESRCH` while it runs.
    fn stopping_signal(&self, child: ProcessId) -> Result<i32, Errno>;
}

/// The numbers are of a signal to deliver, or 0.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Tracing {
    /// It will stop after its `exec`.
    Seize,
    /// Runs it to the next entry to or exit from one.
    ToSystemCall(i32),
    Detach(i32),
}

/// A mapped ring. Positions count bytes, and only grow.
pub(crate) trait RingMemory {
    /// The position up to which the kernel has written.
    fn head(&self) -> u64;
    /// Appends bytes of the data area. They must lie within it, and between the tail and the head.
    fn copy(&self, offset: usize, length: usize, into: &mut Vec<u8>);
    /// Lets the kernel overwrite everything before `tail`.
    fn set_tail(&self, tail: u64);
    fn clock(&self) -> Option<TickClock>;

    /// From a position, and around the end of the ring if need be.
    fn copy_around(&self, capacity: usize, position: u64, length: usize, into: &mut Vec<u8>) {
        let offset = (position % capacity as u64) as usize;
        let before_end = length.min(capacity - offset);
        self.copy(offset, before_end, into);
        self.copy(0, length - before_end, into);
    }
}
