//! The open events. The kernel maps no inherited event that spans CPUs, so each thread has its own on
//! each CPU. Beside the sampled events is a tracker, which reports mappings, names, forks and switches
//! even while they are off the counters.

use super::choice::{self, Chosen};
use super::rings::Rings;
use super::{SamplingAttr, SamplingSys};
use crate::linux::machine::Machine;
use crate::linux::resolve::Lane;
use crate::linux::sites::Place;
use crate::linux::{Errno, diagnosis};
use crate::{Cause, Reason, ThreadId};

/// What is to be opened at each place.
pub(super) struct Design {
    pub(super) events: Vec<Chosen>,
    pub(super) tracker: SamplingAttr,
    /// The events start by themselves, at the command's `exec`.
    pub(super) starts_at_exec: bool,
}

pub(super) struct Attachment<S: SamplingSys> {
    open: Vec<Open<S::Event>>,
    /// Threads that may not be sampled.
    pub(super) denied: Vec<ThreadId>,
}

struct Open<Event> {
    event: Event,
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
pub(super) fn tracker<S: SamplingSys>(machine: &Machine<'_, S>, tracks_switches: bool) -> SamplingAttr {
    let plain = SamplingAttr { tracks_tasks: true, tracks_switches, ..SamplingAttr::dummy() };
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
        let mut attachment = Self { open: Vec::new(), denied: Vec::new() };
        for place in places {
            let thread = if let Place::Task { thread, .. } = place { Some(*thread) } else { None };
            let is_here = |cpu| thread.is_some() || *place == Place::Cpu(cpu);
            'place: for (cpu, owner) in rings.owners().filter(|(cpu, _)| is_here(*cpu)) {
                let tracker = (Lane::Software, design.tracker);
                let sampled = design.events.iter().enumerate();
                let sampled = sampled.filter_map(|(index, event)| Some((Some(index), event.attr_on(cpu)?)));
                for (role, (lane, attr)) in [(None, &tracker)].into_iter().chain(sampled) {
                    let mut attr = SamplingAttr { counts_losses: design.tracker.counts_losses, ..*attr };
                    attr.base.inherit = thread.is_some();
                    attr.base.enable_on_exec = design.starts_at_exec;
                    match (machine.sys.open_sampling(&attr, thread, cpu), thread) {
                        (Ok(event), _) => attachment.keep(machine.sys, event, owner, role)?,
                        (Err(Errno::ESRCH), Some(_)) => break 'place,
                        (Err(errno), Some(thread)) if errno.is_denial() => {
                            attachment.denied.push(thread);
                            break 'place;
                        }
                        (Err(errno), _) => {
                            return Err(choice::explain(machine, lane, &attr, thread.is_none(), errno));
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

    fn keep(
        &mut self,
        sys: &S,
        event: S::Event,
        owner: &S::Event,
        role: Option<usize>,
    ) -> Result<(), Reason> {
        let id = sys.redirect(&event, owner).and_then(|()| sys.identify(&event)).map_err(|errno| {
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
            .try_for_each(|open| sys.enable(&open.event))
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
