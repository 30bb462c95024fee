//! Simulated sampling: the checks on opening, the limit on locked memory, and rings that fill and wrap.

use std::collections::BTreeMap;
use std::rc::Rc;
use std::time::Duration;

use super::calls::Held;
use super::engines::Engines;
use super::events::Owner;
use super::{CALLER, Sim, State};
use crate::linux::Errno;
use crate::linux::sampling::choice::MOST_SAMPLES;
use crate::linux::sampling::record::{AUX, LOST, MMAP2, SAMPLE, SWITCH};
use crate::linux::sampling::{RingMemory, SamplingAttr, SamplingSys, Tracing};
use crate::sampling::{Rate, Stacks, TickClock};
use crate::{CpuId, ProcessId, ThreadId};

pub(in crate::linux) struct Sampling {
    pub(in crate::linux) page_size: usize,
    /// What is left of the memory that rings may lock.
    pub(in crate::linux) lockable: usize,
    /// The highest `precise_ip` that a PMU accepts; `None` if it has no overflow interrupt.
    pub(in crate::linux) precision: Option<u8>,
    /// It knows neither build ids nor the count of losses.
    pub(in crate::linux) is_old: bool,
    /// The caller has no privilege, and `perf_event_paranoid` is above -1.
    pub(in crate::linux) guards_fields: bool,
    /// The ids of their tracepoints.
    pub(in crate::linux) system_calls: Vec<u64>,
    pub(in crate::linux) engines: Engines,
    /// What `/proc/PID/maps` holds and which address runs, at each stop that a traced child has yet to make.
    pub(in crate::linux) stops: Vec<(&'static str, u64)>,
    pub(in crate::linux) traced: Option<ProcessId>,
    pub(super) events: BTreeMap<usize, Source>,
    /// By their owners, and whether they are AUX areas.
    rings: BTreeMap<(usize, bool), SimRing>,
}

impl Default for Sampling {
    fn default() -> Self {
        let (events, rings) = (BTreeMap::new(), BTreeMap::new());
        Self {
            page_size: 4096,
            lockable: usize::MAX / 2,
            precision: Some(3),
            is_old: false,
            guards_fields: false,
            system_calls: Vec::new(),
            engines: Engines::default(),
            stops: Vec::new(),
            traced: None,
            events,
            rings,
        }
    }
}

pub(super) struct Source {
    pub(super) attr: SamplingAttr,
    pub(super) cpu: CpuId,
    ring: Option<usize>,
    losses: u64,
}

#[derive(Default)]
struct SimRing {
    data: Vec<u8>,
    head: u64,
    tail: u64,
    untold_losses: u64,
}

fn record(kind: u32, words: &[u64]) -> Vec<u8> {
    let header = u64::from(kind) | (8 * (words.len() as u64 + 1)) << 48;
    [header].iter().chain(words).flat_map(|word| word.to_le_bytes()).collect()
}

impl SimRing {
    /// As `perf_output_begin`: a loss is told just before the next record that fits.
    fn write(&mut self, bytes: &[u8], trailer: [u64; 4]) -> bool {
        let loss = record(LOST, &[&[trailer[3], self.untold_losses][..], &trailer].concat());
        let bytes = [if self.untold_losses > 0 { &loss[..] } else { &[] }, bytes].concat();
        if (self.head - self.tail) as usize + bytes.len() >= self.data.len() {
            self.untold_losses += 1;
            return false;
        }
        for byte in bytes {
            let offset = self.head as usize % self.data.len();
            (self.data[offset], self.head) = (byte, self.head + 1);
        }
        self.untold_losses = 0;
        true
    }
}

impl State {
    /// Each event that samples the thread on this CPU overflows. The stack is filled with `ip`.
    pub(in crate::linux) fn overflow(&mut self, thread: ThreadId, cpu: CpuId, time: u64, ip: u64) {
        self.emit(thread, cpu, time, |attr, id| {
            let copied = if let Stacks::Copied { bytes } = attr.stacks { bytes as usize / 8 } else { 0 };
            let fields = [id, ip, thread.0 << 32, time, cpu.0.into()];
            attr.rate.map(|_| record(SAMPLE, &[&fields[..], &vec![ip; copied]].concat()))
        });
    }

    pub(in crate::linux) fn map_code(&mut self, thread: ThreadId, cpu: CpuId, time: u64) {
        self.emit(thread, cpu, time, |attr, id| {
            attr.tracks_tasks.then(|| record(MMAP2, &[thread.0 << 32, time, cpu.0.into(), id]))
        });
    }

    pub(in crate::linux) fn switch_out(&mut self, thread: ThreadId, cpu: CpuId, time: u64) {
        self.emit(thread, cpu, time, |attr, id| {
            let mut switch = record(SWITCH, &[thread.0 << 32, time, cpu.0.into(), id]);
            switch[5] = 1 << 5;
            attr.tracks_switches.then_some(switch)
        });
    }

    /// SPE writes and announces `bytes`. As in `perf_aux_output_end`, a full area disables the event.
    pub(in crate::linux) fn profile(&mut self, thread: ThreadId, cpu: CpuId, time: u64, bytes: &[u8]) {
        let runs = |id: &usize| {
            self.events.get(id).is_some_and(|event| {
                event.is_enabled && (event.follows(thread) || event.owner == Owner::Cpu(cpu))
            })
        };
        let mut sources = self.sampling.events.iter();
        let Some((&id, source)) =
            sources.find(|(id, source)| source.attr.writes_aux && source.cpu == cpu && runs(id))
        else {
            return;
        };
        let area = self.sampling.rings.get_mut(&(source.ring.unwrap(), true)).unwrap();
        let start = area.head;
        let fits = area.write(bytes, [0; 4]);
        area.untold_losses = 0;
        let words = [start, area.head - start, (!fits).into(), thread.0 << 32, time, cpu.0.into(), id as u64];
        self.emit(thread, cpu, time, |_, own| (own == id as u64).then(|| record(AUX, &words)));
        self.events.get_mut(&id).unwrap().is_enabled = fits;
    }

    /// The attrs of the open events that sample on this CPU, for a thread other than the caller.
    pub(in crate::linux) fn sampling_on(&self, cpu: CpuId) -> Vec<SamplingAttr> {
        let is_open = |id| self.events.get(id).is_some_and(|event| event.owner != Owner::Task(CALLER));
        let sources = self.sampling.events.iter().filter(|(id, source)| is_open(id) && source.cpu == cpu);
        sources.map(|(_, source)| source.attr).filter(|attr| attr.rate.is_some()).collect()
    }

    fn stop_traced(&mut self, child: ProcessId) {
        let (maps, address) = self.sampling.stops.remove(0);
        self.write(&format!("/proc/{child}/maps"), maps);
        self.write(
            &format!("/proc/{child}/syscall"),
            &format!("9 0x0 0x0 0x0 0x0 0x0 0x0 0x7000 {address:#x}"),
        );
    }

    /// Writes a header that gives a size of 0.
    pub(in crate::linux) fn damage_ring(&mut self, thread: ThreadId, cpu: CpuId) {
        self.emit(thread, cpu, 0, |attr, _| attr.tracks_tasks.then(|| vec![0; 8]));
    }

    fn emit(
        &mut self,
        thread: ThreadId,
        cpu: CpuId,
        time: u64,
        compose: impl Fn(&SamplingAttr, u64) -> Option<Vec<u8>>,
    ) {
        for (id, source) in &mut self.sampling.events {
            let sees = self.events.get(id).is_some_and(|event| {
                event.is_enabled
                    && self.events.get(&event.leader).is_some_and(|leader| leader.is_enabled)
                    && source.cpu == cpu
                    && (event.follows(thread) || event.owner == Owner::Cpu(cpu))
            });
            let ring =
                source.ring.filter(|_| sees).and_then(|owner| self.sampling.rings.get_mut(&(owner, false)));
            if let (Some(ring), Some(bytes)) = (ring, compose(&source.attr, *id as u64)) {
                source.losses +=
                    u64::from(!ring.write(&bytes, [thread.0 << 32, time, cpu.0.into(), *id as u64]));
            }
        }
    }

    /// What `read` gives, if the event is one of sampling's.
    pub(super) fn read_source(&self, id: usize) -> Option<Vec<u64>> {
        let (source, event) = (self.sampling.events.get(&id)?, &self.events[&id]);
        let losses = source.attr.counts_losses.then_some(source.losses);
        Some([event.count, event.running_ns].into_iter().chain(losses).collect())
    }

    pub(in crate::linux) fn ring_sizes(&self) -> Vec<usize> {
        self.sampling.rings.values().map(|ring| ring.data.len()).collect()
    }

    fn check_sampling(&self, attr: &SamplingAttr, id: usize, cpu: CpuId) -> Result<(), Errno> {
        let most = self.read(MOST_SAMPLES).map_or(u64::MAX, |text| text.trim().parse().unwrap());
        let is_too_new = self.sampling.is_old && (attr.has_build_ids || attr.counts_losses);
        let is_too_fast = matches!(attr.rate, Some(Rate::Frequency(hertz)) if hertz > most);
        let is_odd = matches!(attr.stacks, Stacks::Copied { bytes } if bytes % 8 != 0 || bytes >= 0xffff);
        // `perf_trace_event_perm`: only a task's system calls show their fields to any user.
        let is_open_to_all = self.events[&id].owner != Owner::Cpu(cpu)
            && self.sampling.system_calls.contains(&attr.base.config[0]);
        if attr.has_fields && self.sampling.guards_fields && !is_open_to_all {
            return Err(Errno::EPERM);
        }
        match self.events[&id].pmu.map(|pmu| &self.pmus[pmu]) {
            _ if is_too_new || is_too_fast || is_odd => Err(Errno::EINVAL),
            Some(pmu) if !pmu.covers(cpu) => Err(Errno::ENOENT),
            Some(_) if self.sampling.precision < Some(attr.precision) => Err(Errno::EOPNOTSUPP),
            _ => self.check_engines(attr, id, cpu),
        }
    }
}

pub(in crate::linux) struct Mapped(Held<(usize, bool)>);

impl Sim {
    fn map(&self, ring: (usize, bool), bytes: usize) -> Result<Mapped, Errno> {
        {
            let sampling = &mut self.state().sampling;
            if !bytes.is_power_of_two() || bytes < sampling.page_size {
                return Err(Errno::EINVAL);
            }
            sampling.lockable =
                sampling.lockable.checked_sub(sampling.page_size + bytes).ok_or(Errno::EPERM)?;
            sampling.rings.insert(ring, SimRing { data: vec![0; bytes], ..SimRing::default() });
        }
        Ok(Mapped(self.hold(ring, None)))
    }
}

impl SamplingSys for Sim {
    type Ring = Mapped;

    fn open_in_group(
        &self,
        attr: &SamplingAttr,
        thread: Option<ThreadId>,
        cpu: CpuId,
        leader: Option<&Self::Event>,
    ) -> Result<Self::Event, Errno> {
        self.state().enter()?;
        let id = self.state().open(
            &attr.base,
            thread.map_or(Owner::Cpu(cpu), Owner::Task),
            leader.map(|leader| leader.what),
        )?;
        let event = self.hold(id, Some(id));
        self.state().check_sampling(attr, id, cpu)?;
        self.state().events.get_mut(&id).unwrap().only_on = Some(cpu);
        self.state().sampling.events.insert(id, Source { attr: *attr, cpu, ring: None, losses: 0 });
        Ok(event)
    }

    fn identify(&self, event: &Self::Event) -> Result<u64, Errno> {
        self.state().enter().map(|()| event.what as u64)
    }

    fn redirect(&self, event: &Self::Event, owner: &Self::Event) -> Result<(), Errno> {
        self.state().enter()?;
        let Sampling { events, rings, .. } = &mut self.state().sampling;
        if events[&event.what].cpu != events[&owner.what].cpu
            || !rings.contains_key(&(owner.what, false))
            || event.what == owner.what
        {
            return Err(Errno::EINVAL);
        }
        events.get_mut(&event.what).unwrap().ring = Some(owner.what);
        Ok(())
    }

    fn disable(&self, event: &Self::Event) -> Result<(), Errno> {
        self.state().enter()?;
        self.state().events.get_mut(&event.what).unwrap().is_enabled = false;
        Ok(())
    }

    fn map_ring(&self, event: &Self::Event, bytes: usize) -> Result<Mapped, Errno> {
        self.state().enter()?;
        self.state().sampling.events.get_mut(&event.what).unwrap().ring = Some(event.what);
        self.map((event.what, false), bytes)
    }

    /// `rb_alloc_aux` and `arm_spe_pmu_setup_aux`
    fn map_aux(&self, event: &Self::Event, ring: &Mapped) -> Result<Mapped, Errno> {
        self.state().enter()?;
        let bytes = self.state().sampling.rings[&ring.0.what].data.len();
        if self.state().driver_of(event.what) != Some(super::Driver::Spe) {
            return Err(Errno::EOPNOTSUPP);
        } else if bytes < 2 * self.page_size() {
            return Err(Errno::ENOMEM);
        }
        self.map((event.what, true), bytes)
    }

    fn await_records(&self, _: &[Rc<Self::Event>], limit: Duration) {
        self.state().now += limit;
    }

    fn page_size(&self) -> usize {
        self.state().sampling.page_size
    }

    fn own_thread(&self) -> ThreadId {
        CALLER
    }

    fn trace(&self, child: ProcessId, request: Tracing) -> Result<(), Errno> {
        let mut state = self.state();
        state.enter()?;
        if (request == Tracing::Seize) == (state.sampling.traced == Some(child)) {
            return Err(Errno::ESRCH);
        }
        state.sampling.traced = (!matches!(request, Tracing::Detach(_))).then_some(child);
        if state.sampling.traced.is_some() {
            state.stop_traced(child);
        }
        Ok(())
    }

    fn stopping_signal(&self, _: ProcessId) -> Result<i32, Errno> {
        self.state().enter().map(|()| 0)
    }
}

impl RingMemory for Mapped {
    fn head(&self) -> u64 {
        self.0.sim.state().sampling.rings[&self.0.what].head
    }

    fn copy(&self, offset: usize, length: usize, into: &mut Vec<u8>) {
        into.extend(&self.0.sim.state().sampling.rings[&self.0.what].data[offset..offset + length]);
    }

    fn set_tail(&self, tail: u64) {
        self.0.sim.state().sampling.rings.get_mut(&self.0.what).unwrap().tail = tail;
    }

    /// A tick is four nanoseconds.
    fn clock(&self) -> Option<TickClock> {
        Some(TickClock { zero: 0, multiplier: 8, shift: 1, short: Some((0, u64::MAX >> 8)) })
    }
}

impl Drop for Mapped {
    fn drop(&mut self) {
        let sampling = &mut self.0.sim.state().sampling;
        sampling.lockable += sampling.page_size + sampling.rings.remove(&self.0.what).unwrap().data.len();
    }
}
