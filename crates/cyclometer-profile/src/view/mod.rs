//! A profile with names on it, and the ways to look at one.
//!
//! A [`NamedProfile`] holds every event. A [`View`] is one event of it, so different events are never added
//! together. Nothing here recurses, since a stack may be of any depth.

mod callers;
mod code;
mod cost;
mod hotspots;
mod lines;
mod named;
mod source;
mod stacks;
mod standard;
pub mod text;
mod tree;

pub use callers::{callers, inverted};
pub use code::CodePlace;
pub use cost::Cost;
pub use hotspots::{HotFunction, HotLine, Hotspots};
pub use lines::{Charge, Charges, Route};
pub use named::{FileId, Function, FunctionId, Inlined, NamedProfile, Place, Site};
pub use source::{Source, Sources};
pub use stacks::StackCounts;
pub(crate) use standard::is_standard_file;
pub use tree::{Grouping, Node, NodeId, Row, Subject, Tree};

use cyclometer::ProcessId;

use crate::profile::{Profile, Tally};
use crate::record::{Event, EventId, WeightUnit};
use crate::sum::OFF_CPU;

/// One event of a profile.
#[derive(Clone, Copy, Debug)]
pub struct View<'a> {
    /// All of the profile.
    pub named: &'a NamedProfile,
    /// The event.
    pub event: &'a Event,
    /// Of all its samples.
    pub total: Cost,
    /// Those that it is narrowed to. Empty for all.
    pub processes: &'a [ProcessId],
    id: EventId,
}

impl<'a> View<'a> {
    /// `None` if the profile has no such event.
    pub fn new(named: &'a NamedProfile, id: EventId) -> Option<Self> {
        let event = named.profile.events.get(id.0 as usize)?;
        Some(Self { named, event, total: Cost::default(), processes: &[], id }.narrowed_to(&[]))
    }

    /// Keeps only the samples of these processes, or all if none is given. Shares are then of those samples.
    pub fn narrowed_to(self, processes: &'a [ProcessId]) -> Self {
        let view = Self { processes, ..self };
        Self { total: view.tallies().map(Cost::from).sum(), ..view }
    }

    /// Whether the view has these samples.
    pub fn holds(&self, tally: &Tally) -> bool {
        let is_chosen = || self.processes.contains(&self.named.task(tally.thread).process);
        tally.event == self.id && (self.processes.is_empty() || is_chosen())
    }

    /// The event's place in the profile.
    pub fn id(&self) -> EventId {
        self.id
    }

    /// The event's samples.
    pub fn tallies(&self) -> impl Iterator<Item = &'a Tally> + use<'a> {
        let view = *self;
        self.named.profile.tallies.iter().filter(move |tally| view.holds(tally))
    }

    /// What part of the event `cost` is, from 0 to 1.
    pub fn share(&self, cost: Cost) -> f64 {
        cost.share_of(self.total)
    }

    /// Whether every occurrence was recorded, as of a tracepoint or a wait, so that chance plays no part.
    pub fn is_exhaustive(&self) -> bool {
        let is_each_one =
            self.event.unit == WeightUnit::Occurrences && self.total.weight == self.total.samples;
        self.total.samples > 0 && (is_each_one || self.event.name == OFF_CPU)
    }

    /// How many equal samples would tell as much as these unequal ones, at best (Kish's effective size).
    pub fn effective_samples(&self) -> f64 {
        let squares =
            self.tallies().map(|tally| self.share(tally.into()).powi(2) / tally.samples.max(1) as f64);
        let sum: f64 = squares.sum();
        if sum > 0.0 { sum.recip() } else { 0.0 }
    }
}

/// The samples of each event, by [`EventId`].
pub fn event_totals(profile: &Profile) -> Vec<Cost> {
    let mut totals = vec![Cost::default(); profile.events.len()];
    for tally in &profile.tallies {
        if let Some(total) = totals.get_mut(tally.event.0 as usize) {
            *total += tally.into();
        }
    }
    totals
}

/// The event to show when none is asked for: the first that has samples. A hybrid CPU has it once for each kind of
/// core, as in `cpu_atom/cycles/`, and then the busiest is shown.
pub fn main_event(profile: &Profile) -> Option<EventId> {
    let totals = event_totals(profile);
    let first = totals.iter().position(|total| total.samples > 0).or((!totals.is_empty()).then_some(0))?;
    let without_pmu = |index: usize| profile.events[index].name.split_once('/').map(|(_, rest)| rest);
    let twins = (first..totals.len())
        .filter(|index| without_pmu(first).is_some() && without_pmu(*index) == without_pmu(first));
    Some(EventId(twins.rev().max_by_key(|index| totals[*index].samples).unwrap_or(first) as u32))
}
