//! Simulated perf events: the checks on opening, and scheduling with rotation.

use std::collections::BTreeSet;
use std::time::Duration;

use super::hardware::selector;
use super::state::{CALLER, State};
use crate::event::Portable;
use crate::linux::attr::{PMU_TYPE_SHIFT, PmuType};
use crate::linux::{Attr, Errno};
use crate::{CpuId, ThreadId};

const TICK_NS: u64 = 4_000_000;
const DEBUG_REGISTERS: usize = 4;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Owner {
    Task(ThreadId),
    Cpu(CpuId),
}

#[derive(Clone, Debug)]
pub(super) struct SimEvent {
    pub(super) attr: Attr,
    pub(super) owner: Owner,
    /// An index into the machine's PMUs; `None` for software events and breakpoints.
    pub(super) pmu: Option<usize>,
    pub(super) leader: usize,
    /// The CPU that a task's event is bound to.
    pub(super) only_on: Option<CpuId>,
    heirs: BTreeSet<ThreadId>,
    departed: Vec<ThreadId>,
    /// Tasks whose copy of this pinned group found no counters.
    pub(super) failed_in: BTreeSet<ThreadId>,
    pub(super) is_enabled: bool,
    pub(super) is_on_counter: bool,
    pub(super) count: u64,
    pub(super) enabled_ns: u64,
    pub(super) running_ns: u64,
}

impl SimEvent {
    pub(super) fn follows(&self, thread: ThreadId) -> bool {
        (self.owner == Owner::Task(thread) || self.heirs.contains(&thread))
            && !self.departed.contains(&thread)
    }

    pub(super) fn inherit(&mut self, parent: ThreadId, child: ThreadId) {
        if self.attr.inherit && self.follows(parent) {
            self.heirs.insert(child);
        }
    }
}

impl State {
    pub(super) fn open(&mut self, attr: &Attr, owner: Owner, leader: Option<usize>) -> Result<usize, Errno> {
        let [user, kernel, cpu_wide] = self.denials;
        if let Some(errno) = user.or(kernel.filter(|_| !attr.exclude.kernel)) {
            return Err(errno);
        }
        if self.resources >= self.descriptor_limit {
            return Err(Errno::EMFILE);
        }
        let pmu = self.pmu_for(attr, owner)?;
        match owner {
            Owner::Cpu(_) => cpu_wide.map_or(Ok(()), Err)?,
            Owner::Task(thread) if self.tasks.get(&thread).ok_or(Errno::ESRCH)?.is_foreign => {
                return Err(Errno::EACCES);
            }
            Owner::Task(_) => {}
        }
        let is_breakpoint = |attr: &Attr| attr.kind == PmuType::BREAKPOINT;
        let breakpoints =
            self.events.values().filter(|event| event.owner == owner && is_breakpoint(&event.attr)).count();
        if is_breakpoint(attr) && breakpoints >= DEBUG_REGISTERS {
            return Err(Errno::ENOSPC);
        }
        if let Some(leader) = leader {
            self.check_membership(attr, owner, pmu, leader)?;
        }
        let group = leader.map(|leader| self.attrs_of(leader)).unwrap_or_default();
        if pmu.is_some_and(|pmu| !self.pmus[pmu].admits_beside(attr, &group)) {
            return Err(Errno::EINVAL);
        }
        self.next_event += 1;
        let event = SimEvent {
            attr: *attr,
            owner,
            pmu,
            leader: leader.unwrap_or(self.next_event),
            only_on: None,
            heirs: BTreeSet::new(),
            departed: Vec::new(),
            failed_in: BTreeSet::new(),
            is_enabled: !attr.disabled,
            is_on_counter: false,
            count: 0,
            enabled_ns: 0,
            running_ns: 0,
        };
        self.events.insert(self.next_event, event);
        self.reschedule();
        Ok(self.next_event)
    }

    fn pmu_for(&self, attr: &Attr, owner: Owner) -> Result<Option<usize>, Errno> {
        if matches!(attr.kind, PmuType::SOFTWARE | PmuType::TRACEPOINT | PmuType::BREAKPOINT) {
            return Ok(None);
        }
        let aim =
            if attr.is_generic() { PmuType((attr.config[0] >> PMU_TYPE_SHIFT) as u32) } else { attr.kind };
        let is_unaimed = if attr.is_generic() { aim == PmuType::HARDWARE } else { aim == PmuType::RAW };
        let aimed = self
            .pmus
            .iter()
            .position(|pmu| pmu.kind == aim && (pmu.takes_extended_type || !attr.is_generic()));
        let first_core = || self.pmus.iter().position(|pmu| is_unaimed && !pmu.is_uncore);
        let index = aimed.or_else(first_core).ok_or(Errno::ENOENT)?;
        match (owner, &self.pmus[index]) {
            (Owner::Task(_), pmu) if pmu.is_uncore => Err(Errno::EINVAL),
            (Owner::Cpu(cpu), pmu) if !pmu.covers(cpu) => Err(Errno::ENOENT),
            (_, pmu) => pmu.admit(attr).map(|()| Some(index)),
        }
    }

    fn check_membership(
        &self,
        attr: &Attr,
        owner: Owner,
        pmu: Option<usize>,
        leader: usize,
    ) -> Result<(), Errno> {
        let head = &self.events[&leader];
        let mut group = self.attrs_of(leader);
        group.push(*attr);
        let is_oversize =
            pmu.is_some_and(|pmu| self.pmus[pmu].checks_groups && self.pmus[pmu].place(&group, 0).is_none());
        let is_unlike =
            head.owner != owner || head.attr.inherit != attr.inherit || (pmu.is_some() && head.pmu != pmu);
        if is_oversize || is_unlike || attr.pinned || attr.exclusive { Err(Errno::EINVAL) } else { Ok(()) }
    }

    pub(super) fn members(&self, leader: usize) -> impl Iterator<Item = &SimEvent> {
        self.events.values().filter(move |event| event.leader == leader)
    }

    fn attrs_of(&self, leader: usize) -> Vec<Attr> {
        self.members(leader).map(|event| event.attr).collect()
    }

    pub(in crate::linux) fn take_offline(&mut self, cpu: CpuId) {
        self.events
            .values_mut()
            .filter(|event| event.owner == Owner::Cpu(cpu))
            .for_each(|event| event.is_enabled = false);
    }

    /// A privileged program's events are enabled like any other's, and removed a moment later.
    pub(in crate::linux) fn exec(&mut self, thread: ThreadId) {
        for event in
            self.events.values_mut().filter(|event| event.follows(thread) && event.attr.enable_on_exec)
        {
            event.is_enabled = true;
        }
        if self.execs_with_privilege {
            self.run(thread, CpuId(0), Duration::from_micros(10));
            self.events.values_mut().for_each(|event| event.departed.push(thread));
        }
    }

    pub(in crate::linux) fn reschedule(&mut self) {
        self.step(CALLER, self.caller_cpu, 0);
    }

    pub(super) fn run(&mut self, thread: ThreadId, cpu: CpuId, time: Duration) {
        if thread == CALLER {
            self.caller_cpu = cpu;
        }
        let mut left = time.as_nanos() as u64;
        while left > 0 {
            let step = left.min(TICK_NS - self.now.as_nanos() as u64 % TICK_NS);
            self.step(thread, cpu, step);
            self.now += Duration::from_nanos(step);
            left -= step;
        }
        self.tasks.get_mut(&thread).unwrap().usage.user_time += time;
        self.reschedule();
    }

    /// The task blocks `times` times, each of which is a switch in kernel mode.
    pub(in crate::linux) fn sleep(&mut self, thread: ThreadId, times: u64) {
        self.tasks.get_mut(&thread).unwrap().usage.voluntary_switches += times;
        let sees = |event: &&mut SimEvent| {
            event.follows(thread)
                && event.attr.meaning() == Some(Portable::ContextSwitches)
                && !event.attr.exclude.kernel
        };
        self.events.values_mut().filter(sees).for_each(|event| event.count += times);
    }

    /// Pinned groups go first; the others rotate with each tick and stop at the first that does not fit.
    fn step(&mut self, thread: ThreadId, cpu: CpuId, nanoseconds: u64) {
        let is_live = |(id, event): &(&usize, &SimEvent)| {
            let is_here = (event.follows(thread) && event.only_on.is_none_or(|own| own == cpu))
                || matches!(event.owner, Owner::Cpu(_));
            **id == event.leader && event.is_enabled && is_here && !event.failed_in.contains(&thread)
        };
        let leaders: Vec<usize> = self.events.iter().filter(is_live).map(|(id, _)| *id).collect();
        let mut scheduled: Vec<usize> =
            leaders.iter().copied().filter(|id| self.events[id].pmu.is_none()).collect();
        let mut failed = Vec::new();
        let mut domains: Vec<(usize, CpuId)> =
            leaders.iter().filter_map(|id| self.domain(*id, cpu)).collect();
        domains.sort();
        domains.dedup();
        for domain in domains {
            let pmu = &self.pmus[domain.0];
            let here = leaders.iter().copied().filter(|id| self.domain(*id, cpu) == Some(domain));
            let (pinned, mut flexible): (Vec<usize>, Vec<usize>) =
                here.partition(|id| self.events[id].attr.pinned);
            let turn = (self.now.as_nanos() as u64 / TICK_NS) as usize % flexible.len().max(1);
            flexible.rotate_left(turn);
            let mut used = pmu.held;
            let mut fits =
                |id: &usize| pmu.place(&self.attrs_of(*id), used).map(|now_used| used = now_used).is_some();
            pinned.iter().for_each(|id| if fits(id) { scheduled.push(*id) } else { failed.push(*id) });
            scheduled.extend(flexible.into_iter().take_while(fits));
        }

        let mut counting = Vec::new();
        for event in self.events.values_mut().filter(|event| leaders.contains(&event.leader)) {
            event.is_on_counter = scheduled.contains(&event.leader);
            if failed.contains(&event.leader) {
                event.failed_in.insert(thread);
                continue;
            }
            event.enabled_ns += nanoseconds;
            if !event.is_on_counter {
                continue;
            }
            event.running_ns += nanoseconds;
            let is_busy = !matches!(event.owner, Owner::Cpu(own) if own != cpu);
            event.count += match event.pmu.map(|pmu| &self.pmus[pmu]) {
                Some(pmu) if pmu.starves_twins && counting.contains(&selector(&event.attr)) => 0,
                Some(pmu) if is_busy || pmu.is_uncore => pmu.occurrences(&event.attr, nanoseconds),
                None if event.attr.meaning() == Some(Portable::TaskClock) => nanoseconds,
                _ => 0,
            };
            counting.push(selector(&event.attr));
        }
    }

    /// The PMU and CPU whose counters a group competes for, unless it cannot run now.
    fn domain(&self, leader: usize, task_cpu: CpuId) -> Option<(usize, CpuId)> {
        let event = &self.events[&leader];
        let cpu = if let Owner::Cpu(cpu) = event.owner { cpu } else { task_cpu };
        event.pmu.filter(|pmu| self.pmus[*pmu].covers(cpu)).map(|pmu| (pmu, cpu))
    }
}
