//! Finds the form of each event that the kernel accepts, and refuses those that would be blind in it.

use std::cell::OnceCell;

use super::attr::PmuType;
use super::diagnosis::{self, Privilege, Refusal};
use super::machine::Machine;
use super::pmu::{Pmu, Reach};
use super::resolve::{Counter, Lane, Leg, meaning_of};
use super::{Attr, Errno, LinuxSys, Site, placement};
use crate::event::{Event, Modifiers, Portable, Selector};
use crate::vocabulary::Meaning;
use crate::{Cause, CpuId, Modes, Reason, Target};

pub(super) struct Negotiator<'a, S> {
    machine: &'a Machine<'a, S>,
    target: &'a Target,
    /// The modes granted to software events. Opening each to ask would patch kernel code each time.
    software_access: OnceCell<Result<Modes, Refusal>>,
}

/// Where to try a lane's events: on the caller, unless they cannot follow a task.
pub(super) fn trial_site<'a, File>(lane: &Lane) -> Site<'a, File> {
    match lane.pmu().map(|pmu| &pmu.reach) {
        Some(Reach::Uncore(cpus)) => Site::Cpu(cpus.iter().next().unwrap_or(CpuId(0))),
        _ => Site::Caller,
    }
}

pub(super) fn privilege_for<File>(attr: &Attr, site: Site<'_, File>) -> Privilege {
    match site {
        Site::Cpu(_) | Site::Cgroup(..) => Privilege::CpuWide,
        _ if attr.exclude.kernel => Privilege::OwnUserCode,
        _ => Privilege::Kernel,
    }
}

impl<'a, S: LinuxSys> Negotiator<'a, S> {
    pub(super) fn new(machine: &'a Machine<'a, S>, target: &'a Target) -> Self {
        Self { machine, target, software_access: OnceCell::new() }
    }

    /// Keeps the legs that open. `leader` is the `slots` of the event's group, if it has one.
    pub(super) fn settle(
        &self,
        event: &Event,
        counter: Counter,
        leader: Option<&Counter>,
    ) -> Result<Counter, Reason> {
        let mut legs = Vec::new();
        let mut first_refusal = None;
        for leg in &counter.legs {
            let leader = leader.and_then(|leader| leader.legs.iter().find(|other| other.lane == leg.lane));
            match self.settle_leg(leg, event.modifiers, leader) {
                Ok(attr) => legs.push(Leg { attr, ..leg.clone() }),
                Err(refusal) => {
                    let reason = self.explain(event, leg, refusal);
                    // A core type may lack an event. A missing instance of a device would spoil the sum.
                    if !leg.lane.is_core() || reason.cause() != Cause::NotSupported {
                        return Err(reason);
                    }
                    first_refusal.get_or_insert(reason);
                }
            }
        }
        match (legs.first(), first_refusal) {
            (None, Some(reason)) => Err(reason),
            (Some(leg), _) if fires_in_kernel(event, &leg.attr) && leg.attr.exclude.kernel => {
                Err(self.blindness(event, leg))
            }
            _ => {
                let cores: Vec<&Pmu> =
                    legs.iter().filter_map(|leg| leg.lane.pmu()).filter(|pmu| pmu.is_core()).collect();
                let is_partial = !cores.is_empty()
                    && self.machine.is_hybrid()
                    && !self.machine.are_all_cpus_covered_by(&cores);
                Ok(Counter { legs, is_partial, ..counter })
            }
        }
    }

    pub(super) fn software_access(&self) -> Result<Modes, Refusal> {
        *self.software_access.get_or_init(|| {
            self.widest(Attr::dummy(), Modifiers::default(), Site::Caller, None).map(|attr| attr.modes())
        })
    }

    pub(super) fn settle_leg(
        &self,
        leg: &Leg,
        modifiers: Modifiers,
        leader: Option<&Leg>,
    ) -> Result<Attr, Refusal> {
        let attr = leg.attr.with_modifiers(modifiers);
        if leg.lane == Lane::Software {
            return match (self.software_access()?, modifiers.modes()) {
                (Modes::User, None) => Ok(attr.user_only()),
                _ => Ok(attr),
            };
        }
        let site = trial_site(&leg.lane);
        let attempt = |attr, leader| self.widest(self.with_user_reads(leg, attr), modifiers, site, leader);
        attempt(attr, None).or_else(|refusal| match (refusal.errno, leg.alternative, leader) {
            // Intel's top-down events exist only as members of a group that `slots` leads.
            (Errno::EINVAL, None, Some(leader)) => {
                let leader =
                    self.machine.sys.open_event(&leader.attr.as_leader(), site, None).map_err(|_| refusal)?;
                self.widest(attr, modifiers, site, Some(&leader))
            }
            (Errno::EINVAL | Errno::ENOENT, Some(other), _) => attempt(other.with_modifiers(modifiers), None),
            _ => Err(refusal),
        })
    }

    /// Arm grants direct reads only to an event that asks, and not to a 64-bit one on older cores.
    fn with_user_reads(&self, leg: &Leg, mut attr: Attr) -> Attr {
        let pmu = leg
            .lane
            .pmu()
            .filter(|pmu| *self.target == Target::Thread && pmu.is_core() && attr.config[1] == 0);
        if let Some(format) = pmu.and_then(|pmu| pmu.format(self.machine.sys, "rdpmc")) {
            format.place(1, &mut attr.config);
        }
        attr
    }

    /// Tries user and kernel mode, then user mode alone, unless the modifiers chose.
    fn widest(
        &self,
        attr: Attr,
        modifiers: Modifiers,
        site: Site<'_, S::File>,
        leader: Option<&S::Event>,
    ) -> Result<Attr, Refusal> {
        let attempt = |attr: Attr| {
            let needed = privilege_for(&attr, site);
            self.accepted(attr, modifiers, site, leader).map_err(|errno| Refusal { errno, needed })
        };
        match attempt(attr) {
            Err(wide)
                if wide.errno.is_denial()
                    && wide.needed == Privilege::Kernel
                    && modifiers.modes().is_none() =>
            {
                attempt(attr.user_only()).map_err(|narrow| match narrow.errno {
                    // This PMU may be unable to filter by mode, in which case only privilege helps.
                    Errno::EINVAL | Errno::EOPNOTSUPP if self.cannot_filter(attr, site) => wide,
                    _ => narrow,
                })
            }
            outcome => outcome,
        }
    }

    /// A PMU that takes cycles in user mode can filter, so the fault lies with the other event.
    fn cannot_filter(&self, attr: Attr, site: Site<'_, S::File>) -> bool {
        let is_core = attr.is_generic()
            || attr.kind == PmuType::RAW
            || self.machine.cores().iter().any(|pmu| pmu.kind == attr.kind);
        let cycles = Attr::new(PmuType::HARDWARE, 0).user_only();
        attr.kind != PmuType::BREAKPOINT
            && (!is_core || self.accepted(cycles, Modifiers::default(), site, None).is_err())
    }

    fn accepted(
        &self,
        mut attr: Attr,
        modifiers: Modifiers,
        site: Site<'_, S::File>,
        leader: Option<&S::Event>,
    ) -> Result<Attr, Errno> {
        let open = |attr: Attr| {
            let placed = if leader.is_some() { attr.as_member() } else { attr.as_leader() };
            self.machine.sys.open_event(&placed, site, leader).map(|_| attr)
        };
        match open(attr) {
            // Apple's driver demands the bit that IBS and most uncore PMUs reject.
            Err(Errno::EOPNOTSUPP) if !modifiers.guest && !modifiers.host => {
                attr.exclude.guest = true;
                open(attr).map_err(|errno| if errno == Errno::ENOENT { errno } else { Errno::EOPNOTSUPP })
            }
            outcome => outcome,
        }
    }

    /// Events are tried on the caller, yet the remedy must be enough for the event and its target.
    fn explain(&self, event: &Event, leg: &Leg, refusal: Refusal) -> Reason {
        let needed = match self.target {
            Target::AllCpus | Target::Cpus(_) | Target::Cgroup(_) => Privilege::CpuWide,
            _ if fires_in_kernel(event, &leg.attr)
                || (event.modifiers.kernel && refusal.needed == Privilege::OwnUserCode) =>
            {
                Privilege::Kernel
            }
            _ => refusal.needed,
        };
        if matches!(refusal.errno, Errno::ENOENT | Errno::EINVAL)
            && !self.machine.has_no_pmu()
            && let Meaning::Unmapped(why) = meaning_of(self.machine, leg)
        {
            return diagnosis::unmapped(why);
        }
        match (refusal.errno, &leg.lane) {
            (Errno::EINVAL | Errno::EPERM, Lane::Breakpoint)
                if leg.attr.config[1] >> 63 == 1 && self.software_access().is_ok() =>
            {
                Reason::new(
                    Cause::NotPermitted,
                    "the address is the kernel's: only root may watch those, and some not even root",
                )
                .with_remedy("watch an address in the program, or run as root")
            }
            (Errno::EINVAL, lane) if lane.is_core() && placement::is_top_down(&leg.attr) => {
                Reason::new(Cause::NotSupported, "a top-down event counts only in a group that slots leads")
                    .with_remedy(format!("write it as {{slots,{}}}", event.label))
            }
            (errno, lane) => diagnosis::explain(self.machine, lane.attempt(), Refusal { errno, needed }),
        }
    }

    fn blindness(&self, event: &Event, leg: &Leg) -> Reason {
        let text = "it happens in the kernel, where a counter limited to user mode would read 0";
        if event.modifiers.modes().is_some() {
            return Reason::new(Cause::Blind, text).with_remedy("drop the modifier, or add k");
        }
        let denial = self.explain(event, leg, Refusal { errno: Errno::EACCES, needed: Privilege::Kernel });
        let reason = Reason::new(Cause::Blind, format!("{text}; {}", denial.text()));
        denial.remedy().into_iter().fold(reason, Reason::with_remedy)
    }
}

/// The tracepoints of single system calls report the caller's user-mode registers.
pub(super) fn is_system_call(event: &Event) -> bool {
    matches!(&event.selector, Selector::Tracepoint { system, .. }
        if system.eq_ignore_ascii_case("syscalls") || event.label.starts_with("syscalls:"))
}

fn fires_in_kernel(event: &Event, attr: &Attr) -> bool {
    use Portable::{CgroupSwitches, ContextSwitches, Migrations};
    match attr.kind {
        PmuType::SOFTWARE => matches!(attr.meaning(), Some(ContextSwitches | Migrations | CgroupSwitches)),
        PmuType::TRACEPOINT => !is_system_call(event),
        _ => false,
    }
}
