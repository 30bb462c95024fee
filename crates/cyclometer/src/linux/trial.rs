//! Runs a group for a moment, to learn whether it gets counters and whether they move.
//!
//! That a group opens proves little: x86 and Arm check it against an empty PMU, and RISC-V does not
//! check at all. The trial group is pinned, so the kernel either schedules it at once or fails it.

use super::group::HEADER_WORDS;
use super::machine::Machine;
use super::negotiation::trial_site;
use super::pmu::Reach;
use super::resolve::Lane;
use super::{Attr, Effort, Errno, LinuxSys};
use crate::event::{Cache, CacheOperation, Portable};
use crate::vocabulary::Generic;
use crate::{CpuSet, Modes};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Misfit {
    Refused(Errno),
    NeverScheduled,
}

/// Gives, for each of `attrs`, whether it moved.
pub(super) fn run<S: LinuxSys>(
    machine: &Machine<'_, S>,
    lane: &Lane,
    attrs: &[Attr],
    effort: Effort,
) -> Result<Vec<bool>, Misfit> {
    let sys = machine.sys;
    let site = trial_site(lane);
    let mut events: Vec<S::Event> = Vec::new();
    for attr in attrs {
        let member = attr.as_member();
        let placed = if events.is_empty() { Attr { pinned: true, ..member.as_leader() } } else { member };
        events.push(sys.open_event(&placed, site, events.first()).map_err(Misfit::Refused)?);
    }
    let unmoved = vec![false; attrs.len()];
    // Debug registers are claimed on opening, and a core type that we may not visit cannot be tried.
    let (Some(leader), Lane::Pmu(_)) = (events.first(), lane) else { return Ok(unmoved) };
    let Ok(_visit) = Visit::to_cores_of(machine, lane) else { return Ok(unmoved) };
    sys.enable(leader).map_err(Misfit::Refused)?;
    sys.exercise(effort);
    let mut words = vec![0; HEADER_WORDS + attrs.len()];
    match (sys.read_event(leader, &mut words).map_err(Misfit::Refused)?, words.as_slice()) {
        (length, [_, _, running, counts @ ..]) if length == words.len() && *running > 0 => {
            Ok(counts.iter().map(|count| *count > 0).collect())
        }
        _ => Err(Misfit::NeverScheduled),
    }
}

/// Whether a trial is sure to cause the event. It runs no guest, and cannot force a prefetch or an
/// access to another node.
pub(super) fn causes(attr: &Attr, meaning: Option<Portable>) -> bool {
    let is_sure_cache_event = matches!(attr.generic(), Some(Generic::Cache(event))
        if event.cache != Cache::Node && event.operation != CacheOperation::Prefetch);
    (meaning.is_some() || is_sure_cache_event) && !attr.exclude.host && attr.modes() != Modes::Hypervisor
}

/// Keeps the calling thread on one type of core until dropped.
pub(super) struct Visit<'a, S: LinuxSys> {
    sys: &'a S,
    home: Option<CpuSet>,
}

impl<'a, S: LinuxSys> Visit<'a, S> {
    pub(super) fn to_cores_of(machine: &Machine<'a, S>, lane: &Lane) -> Result<Self, Errno> {
        let mut home = None;
        if let Some(Reach::Core(Some(cpus))) = lane.pmu().map(|pmu| &pmu.reach)
            && machine.is_hybrid()
        {
            home = Some(machine.sys.affinity()?);
            machine.sys.set_affinity(cpus)?;
        }
        Ok(Self { sys: machine.sys, home })
    }
}

impl<S: LinuxSys> Drop for Visit<'_, S> {
    fn drop(&mut self) {
        if let Some(home) = &self.home {
            // It fails only if those CPUs have gone, and then there is no home to return to.
            let _ = self.sys.set_affinity(home);
        }
    }
}
