//! What sampling adds to the system-call edge.

use std::time::Duration;

use super::SamplingAttr;
use crate::linux::{Errno, LinuxSys};
use crate::{CpuId, ThreadId};

pub(crate) trait SamplingSys: LinuxSys {
    /// Unmapped when dropped.
    type Ring: RingMemory;

    /// `perf_event_open` on one CPU, for one thread or for all.
    fn open_sampling(
        &self,
        attr: &SamplingAttr,
        thread: Option<ThreadId>,
        cpu: CpuId,
    ) -> Result<Self::Event, Errno>;
    /// The identifier that the event's records bear.
    fn identify(&self, event: &Self::Event) -> Result<u64, Errno>;
    /// Sends the event's records to the ring of `owner`.
    fn redirect(&self, event: &Self::Event, owner: &Self::Event) -> Result<(), Errno>;
    fn disable(&self, event: &Self::Event) -> Result<(), Errno>;
    /// Maps one page of control, and `bytes` of data.
    fn map_ring(&self, event: &Self::Event, bytes: usize) -> Result<Self::Ring, Errno>;
    /// Waits until a ring passes its watermark, a signal comes, or `limit` is over.
    fn await_records(&self, owners: &[Self::Event], limit: Duration);
    fn page_size(&self) -> usize;
    fn own_thread(&self) -> ThreadId;
}

/// A mapped ring. Positions count bytes, and only grow.
pub(crate) trait RingMemory {
    /// The position up to which the kernel has written.
    fn head(&self) -> u64;
    /// Appends bytes of the data area. They must lie within it, and between the tail and the head.
    fn copy(&self, offset: usize, length: usize, into: &mut Vec<u8>);
    /// Lets the kernel overwrite everything before `tail`.
    fn set_tail(&self, tail: u64);
}
