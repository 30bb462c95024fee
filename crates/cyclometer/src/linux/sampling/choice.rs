//! From a request to the events that this kernel will sample, each at its highest precision.

use super::attr::UNWINDING_REGISTERS;
use super::{SamplingAttr, SamplingSys};
use crate::event::{Event, Modifiers, Portable, Selector};
use crate::linux::attr::PmuType;
use crate::linux::diagnosis::{self, Privilege, Refusal};
use crate::linux::machine::Machine;
use crate::linux::negotiation::Negotiator;
use crate::linux::resolve::{Counter, Lane, Leg, resolve};
use crate::linux::trial::{self, Misfit};
use crate::linux::{Effort, Errno};
use crate::sampling::{Engine, Failure, Memory, Rate, Request, SampledMemory, Stacks};
use crate::{Cause, CpuId, CpuSet, Error, Modes, Reason, Target};

pub(in crate::linux) const MOST_SAMPLES: &str = "/proc/sys/kernel/perf_event_max_sample_rate";

/// `perf_swevent_start_hrtimer` waits at least this long, whatever period its samples claim.
const SHORTEST_CLOCK_PERIOD: u64 = 10_000;

/// An event that opens for sampling, on each type of core that has it.
pub(super) struct Chosen {
    pub(super) name: String,
    pub(super) rate: Rate,
    /// At least one. All that cover a CPU are opened on it.
    pub(super) legs: Vec<(Lane, SamplingAttr)>,
    /// For the lanes whose leg opens only in a group. They take no samples.
    pub(super) leaders: Vec<(Lane, SamplingAttr)>,
}

impl Chosen {
    pub(super) fn new(name: String, rate: Rate, legs: Vec<(Lane, SamplingAttr)>) -> Self {
        Self { name, rate, legs, leaders: Vec::new() }
    }

    pub(super) fn attr(&self) -> &SamplingAttr {
        &self.legs[0].1
    }

    pub(super) fn leader_in(&self, lane: &Lane) -> Option<&SamplingAttr> {
        self.leaders.iter().find(|(own, _)| own == lane).map(|(_, leader)| leader)
    }

    pub(super) fn legs_on(&self, cpu: CpuId) -> impl Iterator<Item = &(Lane, SamplingAttr)> {
        self.legs.iter().filter(move |(lane, _)| lane.pmu().is_none_or(|pmu| pmu.covers(cpu)))
    }

    pub(super) fn is_clock(&self) -> bool {
        matches!(self.attr().base.meaning(), Some(Portable::CpuClock | Portable::TaskClock))
    }
}

pub(super) struct Chooser<'a, S> {
    pub(super) machine: &'a Machine<'a, S>,
    negotiator: Negotiator<'a, S>,
    pub(super) cpus: &'a CpuSet,
    pub(super) is_cpu_wide: bool,
    /// The fields that tell of a memory access.
    pub(super) access: u64,
    pub(super) stacks: Stacks,
    pub(super) notes: Vec<Reason>,
}

impl<'a, S: SamplingSys> Chooser<'a, S> {
    pub(super) fn new(machine: &'a Machine<'a, S>, target: &'a Target, cpus: &'a CpuSet) -> Self {
        Self {
            machine,
            negotiator: Negotiator::new(machine, target),
            cpus,
            is_cpu_wide: matches!(target, Target::AllCpus | Target::Cpus(_)),
            access: 0,
            stacks: Stacks::None,
            notes: Vec::new(),
        }
    }

    /// Gives at least one event. Those that cannot be sampled beside it leave a note.
    pub(super) fn choose(&mut self, request: &Request) -> Result<Vec<Chosen>, Failure> {
        self.stacks = self.settle_stacks(request.stacks);
        let default = [portable(Portable::Cycles, Modifiers::default())];
        let events = if request.names_events() { &request.events[..] } else { &default };
        let (mut chosen, mut refusals) = (Vec::new(), Vec::new());
        for event in events {
            for (event, counter) in resolve(self.machine, event)? {
                let rate = own_rate(&event).or(request.rate).unwrap_or_else(|| usual_rate(&counter));
                if let Rate::Frequency(0) | Rate::Period(0 | 0x8000_0000_0000_0000..) = rate {
                    let problem = "its frequency or period must be from 1 to 2^63 - 1".to_owned();
                    return Err(Error::Encoding { event: event.label, problem }.into());
                }
                if let Some(term) = event.modifiers.ignored_term {
                    let text = format!("the term {term} is ignored: all events are sampled in the same way");
                    self.note(Reason::new(Cause::NotBuilt, text));
                }
                match counter.and_then(|counter| self.settle_or_use_timer(&event, counter, rate)) {
                    Ok(event) => chosen.push(event),
                    Err(reason) if request.names_events() => {
                        refusals.push(reason.preceded_by(&format!("cannot sample {}", event.label)));
                    }
                    Err(reason) => refusals.push(reason.preceded_by("cannot sample")),
                }
            }
        }
        if chosen.is_empty() {
            let nothing = || Reason::new(Cause::NotSupported, "no event matches");
            return Err(refusals.into_iter().next().unwrap_or_else(nothing).into());
        }
        self.notes.extend(refusals);
        let was_narrowed = events.iter().any(|event| event.modifiers.modes().is_none());
        if was_narrowed {
            self.note_user_mode(&chosen);
        }
        if request.branches {
            self.add_branches(request, &mut chosen)?;
        }
        if request.switches {
            chosen.extend(self.switch_stacks(&chosen));
        }
        Ok(chosen)
    }

    /// `places` has the address and size of each watch's symbol.
    pub(super) fn choose_accesses(
        &mut self,
        request: &Request,
        memory: &Memory,
        places: &[(u64, u64)],
    ) -> Result<(SampledMemory, Vec<Chosen>), Failure> {
        if let Some(Rate::Frequency(0) | Rate::Period(0 | 0x8000_0000_0000_0000..)) = memory.rate {
            return Err(Error::target("the frequency or period must be from 1 to 2^63 - 1").into());
        }
        self.stacks = self.settle_stacks(request.stacks.or(Some(Stacks::None)));
        let (engine, mut events) = if memory.watches.is_empty() {
            self.choose_memory(memory)
                .map_err(|reason| reason.preceded_by("cannot sample memory accesses"))?
        } else {
            (Engine::Watchpoints, self.choose_watches(memory, places)?)
        };
        if request.branches {
            self.add_branches(request, &mut events)?;
        }
        Ok((SampledMemory { engine, operations: memory.operations }, events))
    }

    pub(super) fn note_user_mode(&mut self, events: &[Chosen]) {
        if events.iter().all(|event| event.attr().base.modes() == Modes::User) {
            self.note(
                diagnosis::denial(self.machine, Privilege::Kernel).preceded_by("the kernel is not sampled"),
            );
        }
    }

    pub(super) fn note_blind_cpus(&mut self, event: &Chosen) {
        let blind: CpuSet = self.cpus.iter().filter(|cpu| event.legs_on(*cpu).next().is_none()).collect();
        if !blind.is_empty() {
            let text = format!("{} is not sampled on CPU {blind}, whose cores lack it", event.name);
            self.note(Reason::new(Cause::Blind, text).with_remedy("keep the program off them with taskset"));
        }
    }

    pub(super) fn note(&mut self, reason: Reason) {
        if !self.notes.contains(&reason) {
            self.notes.push(reason);
        }
    }

    fn settle_stacks(&mut self, wanted: Option<Stacks>) -> Stacks {
        match (wanted, UNWINDING_REGISTERS) {
            (None, Some(_)) => Stacks::COPIED,
            (None, None) => Stacks::Walked,
            (Some(Stacks::Copied { bytes }), Some(_)) => {
                Stacks::Copied { bytes: bytes.clamp(8, Stacks::LARGEST_COPY).next_multiple_of(8) }
            }
            (Some(Stacks::Copied { .. }), None) => {
                let text = "stacks follow frame pointers: there is no DWARF unwinder for this architecture";
                self.note(
                    Reason::new(Cause::NotBuilt, text).with_remedy("build with -C force-frame-pointers=yes"),
                );
                Stacks::Walked
            }
            (Some(stacks), _) => stacks,
        }
    }

    /// A sample at each switch shows where the thread waits. Only the kernel's mode sees one.
    fn switch_stacks(&mut self, chosen: &[Chosen]) -> Option<Chosen> {
        if chosen.iter().any(|event| event.attr().base.meaning() == Some(Portable::ContextSwitches)) {
            return None;
        }
        self.settle_portable(Portable::ContextSwitches, Modifiers::default(), Rate::Period(1))
            .map_err(|reason| self.note(reason.preceded_by("no stack is taken at a context switch")))
            .ok()
    }

    /// Cycles stand for CPU time, which a timer measures too. Nothing stands in for any other event.
    fn settle_or_use_timer(&mut self, event: &Event, counter: Counter, rate: Rate) -> Result<Chosen, Reason> {
        self.settle(event, counter, rate).or_else(|reason| {
            if event.portable() != Some(Portable::Cycles) {
                return Err(reason);
            }
            let timer = self.settle_portable(Portable::CpuClock, event.modifiers, rate)?;
            self.note(reason.preceded_by("cpu-clock, a timer, is sampled in place of cycles"));
            Ok(timer)
        })
    }

    pub(super) fn settle_portable(
        &mut self,
        event: Portable,
        modifiers: Modifiers,
        rate: Rate,
    ) -> Result<Chosen, Reason> {
        let failed = |error: Error| Reason::new(Cause::Failed, error.to_string());
        let (event, counter) =
            resolve(self.machine, &portable(event, modifiers)).map_err(failed)?.swap_remove(0);
        self.settle(&event, counter?, rate)
    }

    pub(super) fn settle(&mut self, event: &Event, counter: Counter, wanted: Rate) -> Result<Chosen, Reason> {
        if counter.legs.iter().any(|leg| leg.lane.is_uncore()) {
            return Err(Reason::new(
                Cause::NotSupported,
                "a PMU outside the cores counts, and takes no samples",
            )
            .with_remedy("count it with cyclometer stat -a"));
        }
        let counter = self.negotiator.settle(event, counter, None)?;
        let (rate, limit) = self.limit(wanted, counter.meaning);
        let mut legs = Vec::new();
        for leg in &counter.legs {
            if self.first_cpu_of(&leg.lane).is_some() {
                legs.push((leg.lane.clone(), self.most_precise(leg, rate)?));
            }
        }
        if legs.is_empty() {
            return Err(Reason::new(Cause::NotSupported, format!("CPU {} lacks this event", self.cpus)));
        }
        if counter.meaning == Some(Portable::Cycles) {
            self.check_alive(&counter.legs)?;
        }
        let chosen = Chosen::new(event.label.clone(), rate, legs);
        self.note_blind_cpus(&chosen);
        limit.into_iter().for_each(|reason| self.note(reason));
        Ok(chosen)
    }

    /// Some hypervisors offer a cycle counter that never moves, and so would never give a sample.
    fn check_alive(&self, legs: &[Leg]) -> Result<(), Reason> {
        let [leg] = legs else { return Ok(()) };
        if leg.attr.exclude.user || leg.attr.exclude.host || self.machine.is_hybrid() {
            return Ok(());
        }
        match trial::run(self.machine, &leg.lane, &[leg.attr], Effort::Brief) {
            Ok(moved) if !moved[0] => Err(diagnosis::dead()),
            Err(Misfit::NeverScheduled) => Err(diagnosis::never_scheduled(self.machine, false)),
            _ => Ok(()),
        }
    }

    pub(super) fn limit(&self, wanted: Rate, event: Option<Portable>) -> (Rate, Option<Reason>) {
        let is_clock = matches!(event, Some(Portable::CpuClock | Portable::TaskClock));
        let most = self.machine.setting(MOST_SAMPLES).map_or(u64::MAX, |most| most.max(1) as u64);
        let fastest_clock = if is_clock { 1_000_000_000 / SHORTEST_CLOCK_PERIOD } else { u64::MAX };
        let too_fast = || Reason::new(Cause::NotSupported, "the kernel's timer fires at most every 10 µs");
        match wanted {
            Rate::Frequency(hertz) if hertz > most && most <= fastest_clock => {
                let text = format!("the frequency is {most} Hz, not {hertz}: that is the kernel's limit");
                let remedy =
                    format!("sudo sysctl kernel.perf_event_max_sample_rate={}", hertz.min(fastest_clock));
                let reason = Reason::new(Cause::NotPermitted, text);
                (
                    Rate::Frequency(most),
                    Some(if most < fastest_clock { reason.with_remedy(remedy) } else { reason }),
                )
            }
            Rate::Frequency(hertz) if hertz > fastest_clock => {
                (Rate::Frequency(fastest_clock), Some(too_fast()))
            }
            Rate::Period(period) if is_clock && period < SHORTEST_CLOCK_PERIOD => {
                (Rate::Period(SHORTEST_CLOCK_PERIOD), Some(too_fast()))
            }
            _ => (wanted, None),
        }
    }

    pub(super) fn first_cpu_of(&self, lane: &Lane) -> Option<CpuId> {
        self.cpus.iter().find(|cpu| lane.pmu().is_none_or(|pmu| pmu.covers(*cpu)))
    }

    /// Opens the event as it will be opened, though on the caller, and closes it again.
    pub(super) fn try_open(
        &self,
        lane: &Lane,
        attr: &SamplingAttr,
        leader: Option<&SamplingAttr>,
    ) -> Result<(), Errno> {
        let (sys, cpu) = (self.machine.sys, self.first_cpu_of(lane).ok_or(Errno::ENOENT)?);
        let thread = (!self.is_cpu_wide).then(|| sys.own_thread());
        let leader = leader.map(|leader| sys.open_sampling(leader, thread, cpu)).transpose()?;
        sys.open_in_group(attr, thread, cpu, leader.as_ref()).map(drop)
    }

    fn most_precise(&self, leg: &Leg, rate: Rate) -> Result<SamplingAttr, Reason> {
        let sys = self.machine.sys;
        // Arm's and RISC-V's drivers accept any level and ignore it. Those that honour it have this file,
        // though AMD's says 0 and passes levels 1 and 2 on to IBS.
        let is_honoured = leg.lane.pmu().is_some_and(|pmu| pmu.read(sys, "caps/max_precise").is_some());
        let precision = if is_honoured { 3 } else { 0 };
        let mut attr = SamplingAttr {
            rate: Some(rate),
            stacks: self.stacks,
            precision,
            access: self.access,
            ..SamplingAttr::new(leg.attr)
        };
        loop {
            match self.try_open(&leg.lane, &attr, None) {
                Ok(()) => return Ok(attr),
                Err(_) if attr.precision > 0 => attr.precision -= 1,
                Err(errno) => return Err(explain(self.machine, &leg.lane, &attr, self.is_cpu_wide, errno)),
            }
        }
    }
}

/// Why an event that can be counted cannot be sampled.
pub(super) fn explain(
    machine: &Machine<'_, impl SamplingSys>,
    lane: &Lane,
    attr: &SamplingAttr,
    is_cpu_wide: bool,
    errno: Errno,
) -> Reason {
    let needed = match (is_cpu_wide, attr.base.exclude.kernel) {
        (true, _) => Privilege::CpuWide,
        (false, true) => Privilege::OwnUserCode,
        (false, false) => Privilege::Kernel,
    };
    match (errno, lane.pmu()) {
        (Errno::EOPNOTSUPP | Errno::EINVAL, Some(pmu)) => Reason::new(
            Cause::NotSupported,
            format!(
                "the {} PMU counts this event, and takes no samples of it at this rate ({errno})",
                pmu.name
            ),
        ),
        (Errno::ENOSPC, _) if *lane == Lane::Breakpoint => {
            diagnosis::explain(machine, lane.attempt(), Refusal { errno, needed })
                .with_remedy("watch fewer places")
        }
        _ => diagnosis::explain(machine, lane.attempt(), Refusal { errno, needed }),
    }
}

fn portable(event: Portable, modifiers: Modifiers) -> Event {
    Event { label: event.name().to_owned(), selector: Selector::Portable(event), modifiers, group: None }
}

/// Some events come singly or in bursts, and the kernel's search for a period would misstate their number.
fn usual_rate(counter: &Result<Counter, Reason>) -> Rate {
    let mut kinds = counter.iter().flat_map(|counter| &counter.legs).map(|leg| leg.attr.kind);
    let is_sporadic = kinds.any(|kind| [PmuType::TRACEPOINT, PmuType::BREAKPOINT].contains(&kind));
    if is_sporadic { Rate::Period(1) } else { Rate::default() }
}

/// From `cpu/event=0xc0,period=100000/`.
fn own_rate(event: &Event) -> Option<Rate> {
    event.modifiers.period.map(Rate::Period).or(event.modifiers.frequency.map(Rate::Frequency))
}
