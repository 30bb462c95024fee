//! The open events. The kernel maps no inherited event that spans CPUs, so each thread has its own on
//! each CPU. Beside the sampled events is a tracker, which reports mappings, names, forks and switches
//! even while they are off the counters.

use std::rc::Rc;

use super::choice::{self, Chosen};
use super::rings::Rings;
use super::{SamplingAttr, SamplingSys};
use crate::linux::machine::Machine;
use crate::linux::resolve::Lane;
use crate::linux::sites::Place;
use crate::linux::{Errno, diagnosis};
use crate::{Cause, CpuId, Reason, ThreadId};

/// What is to be opened at each place.
pub(super) struct Design {
    pub(super) events: Vec<Chosen>,
    pub(super) tracker: SamplingAttr,
    /// The events start by themselves, at the command's `exec`.
    pub(super) starts_at_exec: bool,
    /// The reader will ask for the node of each sample's page, which must still be there.
    pub(super) is_urgent: bool,
}

pub(super) struct Attachment<S: SamplingSys> {
    open: Vec<Open<S::Event>>,
    leaders: Vec<S::Event>,
    /// Threads that may not be sampled.
    pub(super) denied: Vec<ThreadId>,
}

struct Open<Event> {
    event: Rc<Event>,
    id: u64,
    /// The index of the sampled event; `None` for a tracker.
    role: Option<usize>,
}

/// What the kernel kept for all descriptors of one role.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Totals {
    pub(super) running_ns: u64,
    pub(super) losses: u64,
}

/// The tracker with as many of the newer features as this kernel has.
pub(super) fn tracker<S: SamplingSys>(
    machine: &Machine<'_, S>,
    tracks_switches: bool,
    tracks_data: bool,
) -> SamplingAttr {
    let plain = SamplingAttr { tracks_tasks: true, tracks_switches, tracks_data, ..SamplingAttr::dummy() };
    let with_build_ids = SamplingAttr { has_build_ids: true, ..plain };
    let (sys, cpu) = (machine.sys, machine.first_cpu());
    [SamplingAttr { counts_losses: true, ..with_build_ids }, with_build_ids]
        .into_iter()
        .find(|attr| sys.open_sampling(attr, Some(sys.own_thread()), cpu).is_ok())
        .unwrap_or(plain)
}

impl<S: SamplingSys> Attachment<S> {
    /// `places` are threads, or else the CPUs of the rings.
    pub(super) fn open(
        machine: &Machine<'_, S>,
        design: &Design,
        rings: &Rings<S>,
        places: &[Place],
    ) -> Result<Self, Reason> {
        let mut attachment = Self { open: Vec::new(), leaders: Vec::new(), denied: Vec::new() };
        for place in places {
            let thread = if let Place::Task { thread, .. } = place { Some(*thread) } else { None };
            let is_here = |cpu| thread.is_some() || *place == Place::Cpu(cpu);
            'place: for (cpu, owner) in rings.owners().filter(|(cpu, _)| is_here(*cpu)) {
                let tracker = (Lane::Software, design.tracker);
                let sampled = design.events.iter().enumerate();
                let sampled =
                    sampled.flat_map(|(index, event)| event.legs_on(cpu).map(move |leg| (Some(index), leg)));
                for (role, (lane, attr)) in [(None, &tracker)].into_iter().chain(sampled) {
                    // A CPU takes only one event that writes an AUX area, and the ring's owner is one.
                    let opened = if attr.writes_aux && thread.is_none() {
                        Ok(Rc::clone(owner))
                    } else {
                        let leader = role.and_then(|index| design.events[index].leader_in(lane));
                        attachment.open_one(machine.sys, design, (attr, leader), thread, cpu)
                    };
                    match (opened, thread) {
                        (Ok(event), _) => attachment.keep(machine.sys, event, owner, role)?,
                        (Err(Errno::ESRCH), Some(_)) => break 'place,
                        (Err(errno), Some(thread)) if errno.is_denial() => {
                            attachment.denied.push(thread);
                            break 'place;
                        }
                        (Err(errno), _) => {
                            return Err(choice::explain(machine, lane, attr, thread.is_none(), errno));
                        }
                    }
                }
            }
        }
        match (attachment.open.is_empty(), attachment.denied.is_empty()) {
            (false, _) => Ok(attachment),
            (true, false) => Err(diagnosis::foreign_process()),
            (true, true) => Err(Reason::new(Cause::NotCounted, "the process has exited")),
        }
    }

    fn open_one(
        &mut self,
        sys: &S,
        design: &Design,
        (attr, leader): (&SamplingAttr, Option<&SamplingAttr>),
        thread: Option<ThreadId>,
        cpu: CpuId,
    ) -> Result<Rc<S::Event>, Errno> {
        let placed = |attr: &SamplingAttr| {
            let mut attr = SamplingAttr { counts_losses: design.tracker.counts_losses, ..*attr };
            attr.base.inherit = thread.is_some();
            attr.base.enable_on_exec = design.starts_at_exec;
            attr
        };
        let mut attr = placed(attr);
        let leader = leader.map(|leader| sys.open_sampling(&placed(leader), thread, cpu)).transpose()?;
        if leader.is_some() {
            attr.base = attr.base.as_member();
        }
        let event = sys.open_in_group(&attr, thread, cpu, leader.as_ref())?;
        self.leaders.extend(leader);
        Ok(Rc::new(event))
    }

    fn keep(
        &mut self,
        sys: &S,
        event: Rc<S::Event>,
        owner: &Rc<S::Event>,
        role: Option<usize>,
    ) -> Result<(), Reason> {
        let connected = if Rc::ptr_eq(&event, owner) { Ok(()) } else { sys.redirect(&event, owner) };
        let id = connected.and_then(|()| sys.identify(&event)).map_err(|errno| {
            Reason::new(Cause::Failed, format!("cannot connect an event to its sample buffer ({errno})"))
        })?;
        self.open.push(Open { event, id, role });
        Ok(())
    }

    /// All trackers first, so that no sample comes from a task or a mapping that was not reported.
    pub(super) fn enable(&self, sys: &S) -> Result<(), Reason> {
        let (trackers, sampled): (Vec<_>, Vec<_>) = self.open.iter().partition(|open| open.role.is_none());
        trackers
            .iter()
            .chain(&sampled)
            .map(|open| &*open.event)
            .chain(&self.leaders)
            .try_for_each(|event| sys.enable(event))
            .map_err(|errno| Reason::new(Cause::Failed, format!("cannot enable an event ({errno})")))
    }

    /// One that stays enabled only adds samples to a ring that is no longer read.
    pub(super) fn disable(&self, sys: &S) {
        for open in self.open.iter().rev() {
            let _ = sys.disable(&open.event);
        }
    }

    pub(super) fn ids(&self, role: Option<usize>) -> impl Iterator<Item = u64> {
        self.open.iter().filter(move |open| open.role == role).map(|open| open.id)
    }

    pub(super) fn totals(&self, sys: &S, role: Option<usize>) -> Result<Totals, Errno> {
        self.open.iter().filter(|open| open.role == role).try_fold(Totals::default(), |sum, open| {
            let mut words = [0; 3];
            sys.read_event(&open.event, &mut words)?;
            let [_count, running_ns, losses] = words;
            Ok(Totals { running_ns: sum.running_ns + running_ns, losses: sum.losses + losses })
        })
    }
}
