//! The sink that keeps each access. Contention and percentiles need them one by one.

use std::num::NonZeroU64;

use cyclometer::Reason;
use cyclometer::topology::NodeId;

use super::regions::{Data, Location, Regions};
use crate::data_source::Provenance;
use crate::module::VirtualAddress;
use crate::profile::{Profile, Tally};
use crate::record::{Record, Sink, StackEntry, Task, Timestamp};
use crate::sum::Summer;
use crate::symbols::Search;
use crate::view::CodePlace;

/// A sample with an [`Access`](crate::record::Access).
#[derive(Clone, Copy, Debug)]
pub(super) struct Observation {
    /// An index into the profile's, which hold the event, the thread and the stack.
    tally: u32,
    pub(super) weight: u64,
    pub(super) time: Option<NonZeroU64>,
    pub(super) instruction: Option<NonZeroU64>,
    pub(super) address: Option<NonZeroU64>,
    pub(super) latency: Option<NonZeroU64>,
    pub(super) page_size: Option<NonZeroU64>,
    pub(super) provenance: Provenance,
    pub(super) node: Option<NodeId>,
    pub(super) cpu_node: Option<NodeId>,
    pub(super) location: Location,
}

impl Observation {
    pub(super) fn tally<'a>(&self, profile: &'a Profile) -> &'a Tally {
        &profile.tallies[self.tally as usize]
    }

    /// False for an instruction that IBS sampled and that is no load or store.
    pub(super) fn tells_of_data(&self) -> bool {
        self.provenance.kind.is_some() || self.address.is_some() || self.latency.is_some()
    }
}

/// Takes a stream, and keeps its accesses beside its [`Profile`].
#[derive(Debug, Default)]
pub struct Collector {
    summer: Summer,
    regions: Regions,
    observations: Vec<Observation>,
}

/// The accesses of a profile, in order of time.
#[derive(Debug)]
pub struct Collected {
    pub(super) observations: Vec<Observation>,
    pub(super) data: Vec<Data>,
    pub(super) problems: Vec<Reason>,
}

/// One sample, with names.
#[derive(Debug)]
pub struct Listed<'a> {
    /// Whom it met.
    pub task: Task,
    /// When.
    pub time: Option<Timestamp>,
    /// Where the instruction lay.
    pub instruction: Option<VirtualAddress>,
    /// Its line.
    pub code: CodePlace,
    /// Of the data.
    pub address: Option<VirtualAddress>,
    /// What lay there.
    pub data: &'a Data,
    /// What served it.
    pub provenance: Provenance,
    /// In cycles.
    pub latency: Option<u64>,
    /// Where the page lay.
    pub node: Option<NodeId>,
    /// Where the thread ran.
    pub cpu_node: Option<NodeId>,
}

impl Collector {
    /// Looks up the variables that were touched.
    pub fn finish(self, search: &Search) -> (Profile, Collected) {
        let Self { summer, regions, mut observations } = self;
        let profile = summer.finish();
        let locations = observations.iter_mut().map(|observation| &mut observation.location);
        let (data, problems) = regions.resolve(locations, search, &profile.modules);
        (profile, Collected { observations, data, problems })
    }
}

impl Sink for Collector {
    fn take(&mut self, record: Record) {
        self.regions.follow(&record);
        let known = |value: Option<u64>| value.and_then(NonZeroU64::new);
        let observation = match &record {
            Record::Sample(sample) => sample.access.as_deref().map(|access| Observation {
                tally: 0,
                weight: sample.weight.max(1),
                time: known(sample.time.map(|time| time.0)),
                instruction: match sample.stack.first() {
                    Some(StackEntry::User(address, _) | StackEntry::Kernel(address, _)) => {
                        NonZeroU64::new(address.0)
                    }
                    _ => None,
                },
                address: known(access.address.map(|address| address.0)),
                latency: known(access.latency),
                page_size: known(access.page_size),
                provenance: access.source.map_or(Provenance::UNKNOWN, Provenance::from),
                node: access.node,
                cpu_node: access.cpu_node,
                location: self.regions.locate(sample.task.process, access.address),
            }),
            _ => None,
        };
        if let Some((tally, observation)) = self.summer.add(record).zip(observation) {
            self.observations.push(Observation { tally: tally as u32, ..observation });
        }
    }
}
