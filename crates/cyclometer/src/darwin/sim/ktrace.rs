//! kperf and the trace buffer, after bsd/kern/kern_ktrace.c, kdebug.c and osfmk/kperf.

use std::collections::{BTreeMap, VecDeque};

use super::OWN_PROCESS;
use crate::darwin::{Errno, TraceControl, TraceRecord, Words};
use crate::{ProcessId, ThreadId};

const KPERF: u8 = 1;
const KDEBUG: u8 = 2;

#[derive(Default)]
pub(in crate::darwin) struct Ktrace {
    pub(in crate::darwin) owner: Option<ProcessId>,
    /// Which of kperf and kdebug the owner has configured.
    active: u8,
    pub(in crate::darwin) action_count: u32,
    pub(super) timer_count: u32,
    /// By action.
    samplers: BTreeMap<u64, u64>,
    filters: BTreeMap<u64, u64>,
    /// By timer.
    pub(in crate::darwin) period_ticks: BTreeMap<u64, u64>,
    timer_actions: BTreeMap<u64, u64>,
    pub(in crate::darwin) is_sampling: bool,
    capacity: usize,
    /// Holds the buffer below the size that is asked for.
    pub(in crate::darwin) capacity_limit: Option<usize>,
    pub(in crate::darwin) buffer: Option<VecDeque<TraceRecord>>,
    wanted_id: Option<u32>,
    wanted_subclasses: Option<[u16; 4]>,
    is_tracing: bool,
    has_wrapped: bool,
}

impl Ktrace {
    /// `ktrace_configure`
    fn own(&mut self, is_root: bool, subsystem: u8) -> Result<(), Errno> {
        match self.owner {
            Some(owner) if owner != OWN_PROCESS => return Err(Errno::EBUSY),
            None if !is_root => return Err(Errno::EPERM),
            _ => {}
        }
        self.owner = Some(OWN_PROCESS);
        self.active |= subsystem;
        Ok(())
    }

    fn disown(&mut self, subsystem: u8) {
        self.active &= !subsystem;
        self.owner = self.owner.filter(|_| self.active != 0);
    }

    pub(super) fn set(&mut self, is_root: bool, name: &str, value: &[u8]) -> Result<(), Errno> {
        self.own(is_root, KPERF)?;
        if let Ok(number) = value.try_into().map(u32::from_ne_bytes) {
            match name {
                "kperf.reset" => {
                    self.is_sampling = false;
                    (self.samplers, self.filters, self.period_ticks, self.timer_actions) = Default::default();
                    self.disown(KPERF);
                }
                "kperf.action.count" if (self.action_count..=32).contains(&number) => {
                    self.action_count = number
                }
                "kperf.timer.count" if self.is_sampling => return Err(Errno::EBUSY),
                "kperf.timer.count" if number <= 8 => self.timer_count = number,
                "kperf.sampling" if self.action_count > 0 => self.is_sampling = number != 0,
                _ => return Err(Errno::EINVAL),
            }
            return Ok(());
        }
        let [which, setting] = [0, 8].map(|at| u64::from_ne_bytes(value[at..at + 8].try_into().unwrap()));
        let is_action = (1..=self.action_count.into()).contains(&which);
        let is_timer = which < self.timer_count.into() && !self.is_sampling;
        let settings = match name {
            "kperf.action.samplers" if is_action => &mut self.samplers,
            "kperf.action.filter_by_pid" if is_action => &mut self.filters,
            "kperf.timer.period" if is_timer => &mut self.period_ticks,
            "kperf.timer.action" if is_timer => &mut self.timer_actions,
            _ => return Err(Errno::EINVAL),
        };
        settings.insert(which, setting);
        Ok(())
    }

    pub(super) fn control(&mut self, is_root: bool, control: TraceControl) -> Result<(), Errno> {
        self.own(is_root, KDEBUG)?;
        match control {
            TraceControl::Remove => {
                (self.buffer, self.wanted_id, self.wanted_subclasses, self.is_tracing) = Default::default();
                self.disown(KDEBUG);
            }
            TraceControl::SetCapacity { records } => {
                self.capacity = self.capacity_limit.unwrap_or(records as usize)
            }
            TraceControl::Allocate => self.buffer = Some(VecDeque::new()),
            TraceControl::Filter(filter) => self.wanted_id = Some(filter.ids[0]),
            #[cfg(feature = "sampling")]
            TraceControl::Allow(subclasses) => self.wanted_subclasses = Some(subclasses),
            TraceControl::Enable if self.buffer.is_none() => return Err(Errno::EINVAL),
            TraceControl::Enable => self.is_tracing = true,
        }
        Ok(())
    }

    pub(super) fn read(&mut self, is_root: bool, into: &mut [TraceRecord]) -> Result<usize, Errno> {
        self.own(is_root, KDEBUG)?;
        let buffer = self.buffer.as_mut().ok_or(Errno::EINVAL)?;
        if std::mem::take(&mut self.has_wrapped) {
            let mut lost_events = TraceRecord::default();
            lost_events.debug_id = 0x0702_0008;
            buffer.push_front(lost_events);
        }
        let count = buffer.len().min(into.len());
        into.iter_mut().zip(buffer.drain(..count)).for_each(|(slot, record)| *slot = record);
        Ok(count)
    }

    pub(super) fn timer_actions(&self) -> Vec<u64> {
        let running = self.period_ticks.iter().filter(|(_, ticks)| **ticks != 0);
        running.filter_map(|(timer, _)| self.timer_actions.get(timer).copied()).collect()
    }

    /// `kperf_sample`
    pub(super) fn samplers_for(&self, action: u64, process: ProcessId) -> Option<u64> {
        let is_wanted = self.filters.get(&action).is_none_or(|wanted| *wanted == u64::from(process.0));
        self.samplers.get(&action).copied().filter(|_| self.is_sampling && is_wanted)
    }

    pub(super) fn log(&mut self, record: TraceRecord) {
        let subclass = (record.debug_id >> 16) as u16;
        let is_wanted = self.wanted_id.is_none_or(|id| id == record.debug_id & !3)
            && self.wanted_subclasses.is_none_or(|wanted| subclass >> 8 == 7 || wanted.contains(&subclass));
        let Some(buffer) = self.buffer.as_mut().filter(|_| is_wanted && self.is_tracing) else { return };
        if buffer.len() == self.capacity {
            buffer.pop_front();
            self.has_wrapped = true;
        }
        buffer.push_back(record);
    }

    /// The timer finds a thread running. One with no buffer gives zeros.
    pub(super) fn fire(
        &mut self,
        process: ProcessId,
        thread: ThreadId,
        totals: Option<&Words>,
        count: usize,
    ) {
        const ID: u32 = 0x2506_0020;
        let mut samplers =
            self.timer_actions().into_iter().filter_map(|action| self.samplers_for(action, process));
        if !samplers.any(|samplers| samplers & 0x10 != 0) {
            return;
        }
        let (totals, records) = (totals.copied().unwrap_or_default(), count.div_ceil(4));
        for (index, counters) in totals.chunks(4).take(records).enumerate() {
            let mut record = TraceRecord::default();
            record.arguments.copy_from_slice(counters);
            record.thread = thread.0;
            record.debug_id = ID | if index == 0 { 1 } else { 2 * u32::from(index == records - 1) };
            self.log(record);
        }
    }
}
