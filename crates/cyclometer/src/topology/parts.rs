//! What a topology is made of.

use super::NodeId;
use crate::{CpuId, CpuSet};

/// A logical CPU, and where it belongs.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Cpu {
    /// The system's number. On Windows it runs on from one processor group to the next.
    pub id: CpuId,
    /// An index into [`Topology::kinds`](super::Topology::kinds).
    pub kind: usize,
    /// An index into [`Topology::cores`](super::Topology::cores).
    pub core: Option<usize>,
    /// An index into [`Topology::packages`](super::Topology::packages).
    pub package: Option<usize>,
    /// Its NUMA node.
    pub node: Option<NodeId>,
}

/// Cores that are alike.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct CoreKind {
    /// What a [`Pin`](crate::pin::Pin) takes: `performance`, `efficiency` and the like, or `uniform`.
    pub name: String,
    /// The CPUs of these cores.
    pub cpus: CpuSet,
    /// The core's design, such as `Cortex-A510`.
    pub model: Option<String>,
    /// The highest frequency of any of them.
    pub top_hertz: Option<u64>,
    /// The Linux scheduler's rating of the best of them, where the machine's best is 1024.
    pub capacity: Option<u64>,
}

impl CoreKind {
    pub(crate) fn new(name: String, cpus: CpuSet) -> Self {
        Self { name, cpus, model: None, top_hertz: None, capacity: None }
    }
}

/// One instance of a cache.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Cache {
    /// 1 is nearest the core.
    pub level: u8,
    /// What it holds.
    pub contents: CacheContents,
    /// Its size.
    pub bytes: Option<u64>,
    /// The size of a line.
    pub line_bytes: Option<u64>,
    /// Its associativity.
    pub ways: Option<u64>,
    /// The CPUs that share it.
    pub cpus: CpuSet,
}

impl Cache {
    /// As in `L1d`, `L1i` and `L2`.
    pub fn name(&self) -> String {
        let letter = match self.contents {
            CacheContents::Data => "d",
            CacheContents::Instructions => "i",
            CacheContents::Unified => "",
        };
        format!("L{}{letter}", self.level)
    }
}

/// What a cache holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
#[non_exhaustive]
pub enum CacheContents {
    /// Data only.
    Data,
    /// Instructions only.
    Instructions,
    /// Both.
    Unified,
}

/// A NUMA node. It can lack CPUs, or memory.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Node {
    /// The system's number. Numbers can have gaps.
    pub id: NodeId,
    /// Its CPUs.
    pub cpus: CpuSet,
    /// Its memory.
    pub memory_bytes: Option<u64>,
    /// The size of the caches in front of that memory, such as DRAM before persistent memory.
    pub memory_cache_bytes: Option<u64>,
    /// The firmware's relative cost of reaching each of [`Topology::nodes`](super::Topology::nodes), in their
    /// order, where local memory is 10. Empty if it is unknown.
    pub distances: Vec<u32>,
}

impl Node {
    pub(crate) fn new(id: NodeId, cpus: CpuSet) -> Self {
        Self { id, cpus, memory_bytes: None, memory_cache_bytes: None, distances: Vec::new() }
    }
}

/// A hardware PMU.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Pmu {
    /// Its name in an event, as in `cpu_atom/cycles/`.
    pub name: String,
    /// Whether it counts within cores. Otherwise it counts something shared, and no task.
    pub is_core: bool,
    /// The CPUs that it counts; or for something shared, those on which it is read.
    pub cpus: CpuSet,
}
