//! One ring for each CPU, which all of that CPU's events write to, and their merger by time.
//!
//! A ring belongs to an idle event on the calling thread. It is therefore mapped before any command is
//! forked, and it does not hang up when a sampled thread exits. Where there is an [AUX area](AuxArea),
//! the owner is a twin of the event that writes it, since no other can map one.

use std::rc::Rc;
use std::time::Duration;

use super::aux_area::AuxArea;
use super::choice::{self, Chosen};
use super::record::{self, HEADER_BYTES};
use super::{RingMemory, SamplingAttr, SamplingSys};
use crate::linux::Errno;
use crate::linux::diagnosis::{self, Attempt, Privilege, Refusal};
use crate::linux::machine::Machine;
use crate::sampling::Item;
use crate::{Cause, CpuId, CpuSet, Reason};

const LOCKABLE_KB: &str = "/proc/sys/kernel/perf_event_mlock_kb";

/// Where each sample is wanted soon, the reader is woken by this much.
const URGENT_WATERMARK: usize = 4096;

/// What the rings are for.
#[derive(Clone, Copy)]
pub(super) struct Purpose<'a> {
    pub(super) events: &'a [Chosen],
    pub(super) is_cpu_wide: bool,
    pub(super) is_urgent: bool,
    /// Otherwise they are tracked only for the AUX area's sake.
    pub(super) wants_switches: bool,
}

pub(super) struct Rings<S: SamplingSys> {
    cpus: Vec<CpuId>,
    rings: Vec<Ring<S::Ring>>,
    owners: Vec<Rc<S::Event>>,
    /// Of each ring's data; a power of two.
    pub(super) bytes: usize,
    /// Read, with their times, and not yet handed on.
    waiting: Vec<(u64, Item)>,
    /// The latest time that earlier sweeps saw. Whatever is written from now on is later.
    settled: u64,
    /// Dropped records of which the rings have told.
    pub(super) losses: u64,
    pub(super) saw_mapping: bool,
    /// The kernel has disabled an event whose AUX area was full.
    pub(super) has_stalled: bool,
    wants_switches: bool,
}

struct Ring<Memory> {
    memory: Memory,
    aux: Option<AuxArea<Memory>>,
    tail: u64,
    /// What it held when it was last found not empty.
    last_fill: usize,
}

impl<S: SamplingSys> Rings<S> {
    /// Halves the size from `wanted` until the rings of all CPUs can be locked in memory.
    pub(super) fn map(
        machine: &Machine<'_, S>,
        cpus: &CpuSet,
        purpose: Purpose<'_>,
        wanted: usize,
        least: usize,
    ) -> Result<Self, Reason> {
        // `arm_spe_pmu_setup_aux` needs two.
        let pages = if purpose.events.iter().any(|event| event.attr().writes_aux) { 2 } else { 1 };
        let least = least.max(pages * machine.sys.page_size()).next_power_of_two();
        let mut bytes = wanted.max(least).next_power_of_two();
        loop {
            match Self::map_exactly(machine, cpus, purpose, bytes)? {
                Ok(rings) => return Ok(rings),
                Err(Errno::EPERM | Errno::ENOMEM) if bytes > least => bytes /= 2,
                Err(Errno::EPERM) => {
                    let text = format!("no room for a sample buffer of {} KiB on each CPU", bytes >> 10);
                    return Err(lockable_memory(machine, &text));
                }
                Err(errno) => {
                    return Err(Reason::new(Cause::Failed, format!("cannot map a sample buffer ({errno})")));
                }
            }
        }
    }

    /// The inner failure is that of `mmap`.
    fn map_exactly(
        machine: &Machine<'_, S>,
        cpus: &CpuSet,
        purpose: Purpose<'_>,
        bytes: usize,
    ) -> Result<Result<Self, Errno>, Reason> {
        let sys = machine.sys;
        let watermark = (bytes / 4).min(if purpose.is_urgent { URGENT_WATERMARK } else { usize::MAX }) as u32;
        let (mut rings, mut owners) = (Vec::new(), Vec::new());
        for cpu in cpus.iter() {
            let mut legs = purpose.events.iter().flat_map(|event| event.legs_on(cpu));
            let writer = legs.find(|(_, attr)| attr.writes_aux);
            let attr = SamplingAttr { watermark, ..writer.map_or(SamplingAttr::dummy(), |(_, attr)| *attr) };
            let thread = (writer.is_none() || !purpose.is_cpu_wide).then(|| sys.own_thread());
            let owner = sys.open_sampling(&attr, thread, cpu).map_err(|errno| match writer {
                Some((lane, _)) => choice::explain(machine, lane, &attr, purpose.is_cpu_wide, errno),
                None => diagnosis::explain(
                    machine,
                    Attempt::Software,
                    Refusal { errno, needed: Privilege::OwnUserCode },
                ),
            })?;
            let ring = sys.map_ring(&owner, bytes).and_then(|memory| {
                let aux = writer.map(|_| sys.map_aux(&owner, &memory)).transpose()?;
                let aux = aux.map(|aux| AuxArea::new(aux, cpu, midr(machine, cpu), memory.clock()));
                Ok(Ring { memory, aux, tail: 0, last_fill: 0 })
            });
            match ring {
                Ok(ring) => rings.push(ring),
                Err(errno) => return Ok(Err(errno)),
            }
            owners.push(Rc::new(owner));
        }
        let cpus = cpus.iter().collect();
        Ok(Ok(Self {
            cpus,
            rings,
            owners,
            bytes,
            waiting: Vec::new(),
            settled: 0,
            losses: 0,
            saw_mapping: false,
            has_stalled: false,
            wants_switches: purpose.wants_switches,
        }))
    }

    pub(super) fn owners(&self) -> impl Iterator<Item = (CpuId, &Rc<S::Event>)> {
        self.cpus.iter().copied().zip(&self.owners)
    }

    pub(super) fn wait(&self, sys: &S, limit: Duration) {
        sys.await_records(&self.owners, limit);
    }

    pub(super) fn has_collided(&self) -> bool {
        self.rings.iter().any(|ring| ring.aux.as_ref().is_some_and(|aux| aux.has_collided))
    }

    /// Whether a ring's last records left no room for another of this size.
    pub(super) fn ended_full(&self, record_bytes: usize) -> bool {
        self.rings.iter().any(|ring| ring.last_fill + record_bytes > self.bytes)
    }

    /// Empties every ring. It gives the records that nothing can precede any more, or with `is_last` all.
    pub(super) fn sweep(&mut self, is_last: bool, items: &mut Vec<Item>) {
        let settled = if is_last { u64::MAX } else { self.settled };
        for ring in &mut self.rings {
            let is_sound = ring.read(self.bytes, |record, aux| {
                let time = record::time(&record);
                self.settled = self.settled.max(time);
                self.losses += record::losses(&record);
                self.saw_mapping |= record::kind(&record) == record::MMAP2;
                let is_switch = matches!(record::kind(&record), record::SWITCH | record::SWITCH_CPU_WIDE);
                if let Some(chunk) = aux.and_then(|aux| aux.follow(&record, self.bytes)) {
                    self.has_stalled |= chunk.is_truncated;
                    self.waiting.push((time, Item::Spe(Box::new(chunk))));
                } else if self.wants_switches || !is_switch {
                    self.waiting.push((time, Item::Perf(record)));
                }
            });
            if !is_sound {
                let text = "a sample buffer held a damaged record, so the rest of its content was skipped";
                items.push(Item::Warning(Reason::new(Cause::Failed, text)));
            }
        }
        self.waiting.sort_by_key(|(time, _)| *time);
        let ready = self.waiting.partition_point(|(time, _)| *time <= settled);
        items.extend(self.waiting.drain(..ready).map(|(_, item)| item));
    }
}

impl<Memory: RingMemory> Ring<Memory> {
    /// Gives false if a record's size made no sense.
    fn read(&mut self, capacity: usize, mut take: impl FnMut(Vec<u8>, Option<&mut AuxArea<Memory>>)) -> bool {
        let head = self.memory.head();
        if head != self.tail {
            self.last_fill = head.wrapping_sub(self.tail) as usize;
        }
        let mut header = Vec::new();
        while self.tail != head {
            let available = head.wrapping_sub(self.tail).min(capacity as u64) as usize;
            header.clear();
            self.memory.copy_around(capacity, self.tail, HEADER_BYTES.min(available), &mut header);
            let size = record::size(&header);
            if !(HEADER_BYTES..=available).contains(&size) {
                self.advance_to(head);
                return false;
            }
            let mut record = Vec::with_capacity(size);
            self.memory.copy_around(capacity, self.tail, size, &mut record);
            self.advance_to(self.tail.wrapping_add(size as u64));
            take(record, self.aux.as_mut());
        }
        true
    }

    fn advance_to(&mut self, tail: u64) {
        self.tail = tail;
        self.memory.set_tail(tail);
    }
}

fn midr(machine: &Machine<'_, impl SamplingSys>, cpu: CpuId) -> Option<u64> {
    crate::event::number(
        &machine.text(&format!("/sys/devices/system/cpu/cpu{cpu}/regs/identification/midr_el1"))?,
    )
}

/// Names both limits: the kernel charges a user's rings to the first, and the excess to the second.
pub(super) fn lockable_memory(machine: &Machine<'_, impl SamplingSys>, consequence: &str) -> Reason {
    let shared = machine.text(LOCKABLE_KB).map_or(String::new(), |limit| format!(" ({limit} KiB a CPU)"));
    let text = format!(
        "{consequence}: lockable memory is limited by perf_event_mlock_kb{shared}, which this user's \
         profilers share, and by ulimit -l"
    );
    Reason::new(Cause::Busy, text)
        .with_remedy("raise ulimit -l, or: sudo sysctl kernel.perf_event_mlock_kb=8192")
}
