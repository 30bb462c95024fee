//! What a set of accesses comes to.

use std::collections::BTreeMap;

use cyclometer::topology::NodeId;

use super::collect::Observation;
use crate::data_source::{AccessKind, MemoryLevel};

/// The sums of some accesses. Counts are of samples, and are absent where no sample tells.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Figures {
    /// All of them.
    pub samples: u64,
    /// Those known to be loads or prefetches.
    pub loads: u64,
    /// Those known to be stores.
    pub stores: u64,
    /// Their part of all accesses, from 0 to 1.
    pub share: f64,
    /// Their part of all latency, from 0 to 1.
    pub latency_share: Option<f64>,
    /// In cycles.
    pub mean_latency: Option<f64>,
    /// Those that L1 did not serve.
    pub l1_misses: Option<u64>,
    /// Those that missed every TLB.
    pub tlb_misses: Option<u64>,
    /// Those whose page lay on the node of their CPU.
    pub local: Option<u64>,
    /// Those whose page lay on another, even if a cache served them.
    pub remote: Option<u64>,
    /// Those on each node's pages.
    pub nodes: Vec<(NodeId, u64)>,
}

/// [`Figures`] in the making. Weights are floats, since their products with latencies may be of any size.
#[derive(Clone, Debug, Default)]
pub(super) struct Sum {
    samples: u64,
    loads: u64,
    stores: u64,
    pub(super) weight: f64,
    pub(super) load_weight: f64,
    pub(super) store_weight: f64,
    timed_weight: f64,
    cycles: f64,
    l1_misses: Option<u64>,
    tlb_misses: Option<u64>,
    local: Option<u64>,
    remote: Option<u64>,
    nodes: BTreeMap<NodeId, u64>,
}

fn count(total: &mut Option<u64>, outcome: Option<bool>) {
    if let Some(outcome) = outcome {
        *total.get_or_insert(0) += u64::from(outcome);
    }
}

impl Sum {
    /// `latency` is the observation's, if it is of the kind that the report times.
    pub(super) fn add(&mut self, observation: &Observation, latency: Option<u64>) {
        let (weight, provenance) = (observation.weight as f64, observation.provenance);
        self.samples += 1;
        self.weight += weight;
        match provenance.kind {
            Some(AccessKind::Store) => {
                (self.stores, self.store_weight) = (self.stores + 1, self.store_weight + weight)
            }
            Some(_) => (self.loads, self.load_weight) = (self.loads + 1, self.load_weight + weight),
            None => {}
        }
        if let Some(latency) = latency {
            self.timed_weight += weight;
            self.cycles += weight * latency as f64;
        }
        let level = Some(provenance.level).filter(|level| *level != MemoryLevel::Unknown);
        count(&mut self.l1_misses, level.map(|level| level != MemoryLevel::L1));
        count(&mut self.tlb_misses, provenance.missed_tlb);
        let is_local = observation.node.zip(observation.cpu_node).map(|(page, cpu)| page == cpu);
        count(&mut self.local, is_local);
        count(&mut self.remote, is_local.map(|is_local| !is_local));
        if let Some(node) = observation.node {
            *self.nodes.entry(node).or_default() += 1;
        }
    }

    /// The costlier first.
    pub(super) fn rank(&self, other: &Self) -> std::cmp::Ordering {
        other.cycles.total_cmp(&self.cycles).then(other.weight.total_cmp(&self.weight))
    }

    pub(super) fn figures(&self, all: &Self) -> Figures {
        let is_timed = self.timed_weight > 0.0;
        Figures {
            samples: self.samples,
            loads: self.loads,
            stores: self.stores,
            share: self.weight / all.weight.max(1.0),
            latency_share: is_timed.then(|| self.cycles / all.cycles),
            mean_latency: is_timed.then(|| self.cycles / self.timed_weight),
            l1_misses: self.l1_misses,
            tlb_misses: self.tlb_misses,
            local: self.local,
            remote: self.remote,
            nodes: self.nodes.iter().map(|(node, samples)| (*node, *samples)).collect(),
        }
    }
}
