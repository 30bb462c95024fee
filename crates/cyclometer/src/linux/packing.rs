//! Divides events into passes that fit the hardware, by trying them.

use super::diagnosis::{self, Privilege, Refusal};
use super::machine::Machine;
use super::plan::Entry;
use super::resolve::{Lane, Leg};
use super::trial::{self, Misfit};
use super::{Attr, Effort, Errno, LinuxSys, placement};
use crate::event::{Event, Portable};
use crate::order;
use crate::{Cause, Modes, Reason};

/// A pass that has turned this many bundles away is taken for full, which bounds the trials.
const REFUSALS_WHEN_FULL: usize = 4;

/// Positions of entries that must share a pass: a group, or one event.
pub(super) type Bundle = Vec<usize>;

#[derive(Default)]
struct OpenPass {
    members: Vec<usize>,
    refusals: usize,
}

enum Obstacle {
    Misfit(Lane, Misfit),
    /// The entry at this position stays 0 beside another that counts the same event.
    Twin(usize),
}

/// Sets each entry's pass, drops the counters that fit in none, and gives the number of passes.
pub(super) fn pack<S: LinuxSys>(machine: &Machine<'_, S>, entries: &mut [Entry]) -> usize {
    let mut packer = Packer { machine, entries };
    let everything: Vec<usize> = (0..packer.entries.len()).collect();
    let passes =
        if !packer.is_exclusive(&everything) && packer.try_together(&everything, Effort::Brief).is_ok() {
            vec![everything]
        } else {
            packer.first_fit()
        };
    for (pass, members) in passes.iter().enumerate() {
        members.iter().for_each(|&position| packer.entries[position].pass = pass);
        let is_unproven = |leg: &Leg| leg.lane.is_core() && !leg.is_proven;
        if members.iter().any(|&position| packer.entries[position].legs().iter().any(is_unproven)) {
            // Only the proof of life matters here; the fit is already known.
            let _ = packer.try_together(members, Effort::Thorough);
        }
    }
    passes.len().max(1)
}

/// Each group, and each event that is in none.
pub(super) fn bundles_of(events: &mut dyn Iterator<Item = &Event>) -> Vec<Bundle> {
    let (mut groups, mut bundles) = (Vec::new(), Vec::<Bundle>::new());
    for (position, event) in events.enumerate() {
        match groups.iter().rposition(|group| event.group.is_some() && *group == event.group) {
            Some(index) => bundles[index].push(position),
            None => {
                groups.push(event.group);
                bundles.push(vec![position]);
            }
        }
    }
    bundles
}

/// The parts of a weak group: each event alone, except that `slots` keeps its top-down metrics.
pub(super) fn split<'a>(bundle: &[usize], legs: &dyn Fn(usize) -> &'a [Leg]) -> Vec<Bundle> {
    let is_slots = |leg: &Leg| placement::is_slots(&leg.lane, &leg.attr);
    let has_slots = bundle.iter().any(|position| legs(*position).iter().any(is_slots));
    let mut parts = vec![Vec::new()];
    for &position in bundle {
        if has_slots && legs(position).iter().any(|leg| placement::is_top_down(&leg.attr)) {
            parts[0].push(position);
        } else {
            parts.push(vec![position]);
        }
    }
    parts.retain(|part| !part.is_empty());
    parts
}

struct Packer<'a, S> {
    machine: &'a Machine<'a, S>,
    entries: &'a mut [Entry],
}

impl<S: LinuxSys> Packer<'_, S> {
    fn first_fit(&mut self) -> Vec<Vec<usize>> {
        let mut bundles = self.all_viable(self.bundles());
        order::sort_by_key(&mut bundles, |bundle| std::cmp::Reverse(bundle.len()));
        let mut passes: Vec<OpenPass> = Vec::new();
        for bundle in bundles {
            if !passes.iter_mut().any(|pass| self.join(pass, &bundle)) {
                passes.push(OpenPass { members: bundle, refusals: 0 });
            }
        }
        passes.into_iter().map(|pass| pass.members).collect()
    }

    /// The bundles that compete for counters. All other events stay in the first pass.
    fn bundles(&self) -> Vec<Bundle> {
        let mut bundles = bundles_of(&mut self.entries.iter().map(|entry| &entry.event));
        bundles.retain(|bundle| !self.lanes(bundle).is_empty());
        bundles
    }

    /// The bundle if it fits alone, the members of a weak group that does not, or nothing.
    fn viable(&mut self, bundle: Bundle) -> Vec<Bundle> {
        let Err(obstacle) = self.try_together(&bundle, Effort::Brief) else { return vec![bundle] };
        let is_group = bundle.len() > 1;
        if is_group && self.entries[bundle[0]].event.modifiers.weak {
            let parts = split(&bundle, &|position| self.entries[position].legs());
            if parts.len() > 1 {
                return self.all_viable(parts);
            }
        }
        let reason = match obstacle {
            Obstacle::Twin(_) => twin().with_remedy("split the group"),
            Obstacle::Misfit(_, Misfit::NeverScheduled) => diagnosis::never_scheduled(self.machine, is_group),
            Obstacle::Misfit(_, Misfit::Refused(Errno::EINVAL | Errno::ENOSPC)) if is_group => {
                Reason::new(Cause::NotCounted, "the group needs more counters than the CPU has")
                    .with_remedy("split the group, or let it be split with the W modifier")
            }
            Obstacle::Misfit(lane, Misfit::Refused(errno)) => diagnosis::explain(
                self.machine,
                lane.attempt(),
                Refusal { errno, needed: Privilege::OwnUserCode },
            ),
        };
        for position in bundle {
            let entry = &mut self.entries[position];
            if entry.legs().iter().any(|leg| leg.lane != Lane::Software) {
                entry.counter = Err(reason.clone());
            }
        }
        Vec::new()
    }

    fn join(&mut self, pass: &mut OpenPass, bundle: &[usize]) -> bool {
        let (wanted, taken) = (self.lanes(bundle), self.lanes(&pass.members));
        let is_full = pass.refusals >= REFUSALS_WHEN_FULL && wanted.iter().all(|lane| taken.contains(lane));
        let must_be_alone = self.is_exclusive(bundle) || self.is_exclusive(&pass.members);
        if is_full || (must_be_alone && wanted.iter().any(|lane| taken.contains(lane))) {
            return false;
        }
        let together = [&pass.members, bundle].concat();
        match self.try_together(&together, Effort::Brief) {
            Ok(()) => {
                pass.members = together;
                return true;
            }
            Err(Obstacle::Twin(position)) => {
                self.entries[position].needs_own_pass = Some(twin().with_remedy(diagnosis::USE_PASSES))
            }
            Err(Obstacle::Misfit(..)) => pass.refusals += 1,
        }
        false
    }

    fn all_viable(&mut self, bundles: Vec<Bundle>) -> Vec<Bundle> {
        let mut viable = Vec::new();
        for bundle in bundles {
            viable.append(&mut self.viable(bundle));
        }
        viable
    }

    fn is_exclusive(&self, members: &[usize]) -> bool {
        let is_exclusive = |leg: &Leg| leg.attr.exclusive && leg.lane.pmu().is_some();
        members.iter().any(|&position| self.entries[position].legs().iter().any(is_exclusive))
    }

    /// The lanes in which these entries need counters.
    fn lanes(&self, members: &[usize]) -> Vec<Lane> {
        let mut lanes = Vec::new();
        for leg in members.iter().flat_map(|&position| self.entries[position].legs()) {
            if leg.lane != Lane::Software && !lanes.contains(&leg.lane) {
                lanes.push(leg.lane.clone());
            }
        }
        lanes
    }

    fn try_together(&mut self, members: &[usize], effort: Effort) -> Result<(), Obstacle> {
        for lane in self.lanes(members) {
            let on_lane = |&position: &usize| {
                let legs = self.entries[position].legs();
                legs.iter().find(|leg| leg.lane == lane).map(|leg| (position, leg.attr))
            };
            let mut group: Vec<(usize, Attr)> = members.iter().filter_map(on_lane).collect();
            order::sort_by_key(&mut group, |(position, attr)| (placement::rank(&lane, attr), *position));
            let (positions, attrs): (Vec<usize>, Vec<Attr>) = group.into_iter().unzip();
            let moved = trial::run(self.machine, &lane, &attrs, effort)
                .map_err(|misfit| Obstacle::Misfit(lane.clone(), misfit))?;
            for (&position, &moved) in positions.iter().zip(&moved) {
                let legs = self.entries[position].counter.iter_mut().flat_map(|counter| &mut counter.legs);
                legs.filter(|leg| leg.lane == lane).for_each(|leg| leg.is_proven |= moved);
            }
            if let Some(index) = starved_twin(&attrs, &moved) {
                return Err(Obstacle::Twin(positions[index]));
            }
        }
        Ok(())
    }
}

/// An event that stayed 0 while another counter of it moved, though it should have moved as well.
fn starved_twin(attrs: &[Attr], moved: &[bool]) -> Option<usize> {
    let should_follow = |still: &Attr, moving: &Attr| {
        let moves_in_any_mode = matches!(still.meaning(), Some(Portable::Cycles | Portable::Instructions))
            && still.modes() != Modes::Hypervisor
            && !still.exclude.host;
        (still.kind, still.config) == (moving.kind, moving.config)
            && (still.exclude == moving.exclude || moves_in_any_mode)
    };
    let moving = || attrs.iter().zip(moved).filter(|(_, moved)| **moved).map(|(attr, _)| attr);
    (0..attrs.len()).find(|&index| !moved[index] && moving().any(|other| should_follow(&attrs[index], other)))
}

fn twin() -> Reason {
    Reason::new(Cause::Busy, "this PMU counts an event on only one counter at a time")
}
