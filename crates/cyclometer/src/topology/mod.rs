//! The machine's layout: packages, cores and their kinds, caches, NUMA nodes and PMUs.
//!
//! What the system does not say is `None` or an empty list; nothing is filled in with a usual value.
//!
//! ```
//! let topology = cyclometer::topology::Topology::current()?;
//! for kind in &topology.kinds {
//!     println!("{} cores: CPUs {}", kind.name, kind.cpus);
//! }
//! # Ok::<(), cyclometer::Error>(())
//! ```

mod models;
mod pages;
mod parts;
pub(crate) mod sysctl;
mod sysfs;
#[cfg(test)]
mod tests;

use std::path::Path;

pub use crate::ids::NodeId;
pub use pages::page_nodes;
pub use parts::{Cache, CacheContents, CoreKind, Cpu, Node, Pmu};

use crate::{CpuId, CpuSet, Error, sys};

/// A machine's layout. Every set of CPUs in it holds online ones only, except for `offline`.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Topology {
    /// The processor's name.
    pub model: Option<String>,
    /// The online CPUs, in ascending order.
    pub cpus: Vec<Cpu>,
    /// The CPUs that are present and switched off.
    pub offline: CpuSet,
    /// The CPUs of each package, in the order of their first CPUs.
    pub packages: Vec<CpuSet>,
    /// The CPUs of each core, in the order of their first CPUs.
    pub cores: Vec<CpuSet>,
    /// The kinds of core, fastest first. Each CPU is of exactly one.
    pub kinds: Vec<CoreKind>,
    /// Every instance of every cache, lowest level first.
    pub caches: Vec<Cache>,
    /// The NUMA nodes, in ascending order. There are none on a system without NUMA.
    pub nodes: Vec<Node>,
    /// Linux's hardware PMUs.
    pub pmus: Vec<Pmu>,
    /// The CPUs of each of Windows's processor groups.
    pub processor_groups: Vec<CpuSet>,
    /// The memory that the system manages.
    pub memory_bytes: Option<u64>,
    /// The size of a base page.
    pub page_bytes: Option<u64>,
    /// The size of a line of the first-level data cache; the largest, if cores differ.
    pub line_bytes: Option<u64>,
    /// What is inferred or odd, a line for each.
    pub notes: Vec<String>,
}

impl Topology {
    /// This machine's.
    ///
    /// # Errors
    /// If the system shows no CPU, as in a sandbox with neither `/sys` nor `/proc`.
    pub fn current() -> Result<Self, Error> {
        sys::topology::current()
    }

    /// That of the Linux machine whose `sys/`, and `proc/` if it is there, were saved under `root`.
    ///
    /// ```no_run
    /// let topology = cyclometer::topology::Topology::from_sysfs("saved/epyc")?;
    /// println!("{} nodes", topology.nodes.len());
    /// # Ok::<(), cyclometer::Error>(())
    /// ```
    ///
    /// # Errors
    /// If the tree shows no online CPU.
    pub fn from_sysfs(root: impl AsRef<Path>) -> Result<Self, Error> {
        sysfs::read(root.as_ref())
    }

    /// That of the Mac on which `sysctl -a` printed `dump`.
    ///
    /// ```
    /// let dump = "hw.logicalcpu: 8\nhw.physicalcpu: 4\n";
    /// assert_eq!(cyclometer::topology::Topology::from_sysctl(dump)?.cores.len(), 4);
    /// # Ok::<(), cyclometer::Error>(())
    /// ```
    ///
    /// # Errors
    /// If it gives no count of CPUs.
    pub fn from_sysctl(dump: &str) -> Result<Self, Error> {
        sysctl::read(&sysctl::Dump::parse(dump))
    }

    /// An online CPU.
    pub fn cpu(&self, id: CpuId) -> Option<&Cpu> {
        self.cpus.binary_search_by_key(&id, |cpu| cpu.id).ok().map(|index| &self.cpus[index])
    }

    /// The node of an online CPU.
    pub fn node_of(&self, cpu: CpuId) -> Option<NodeId> {
        self.cpu(cpu)?.node
    }

    pub(crate) fn empty() -> Self {
        Self {
            model: None,
            cpus: Vec::new(),
            offline: CpuSet::default(),
            packages: Vec::new(),
            cores: Vec::new(),
            kinds: Vec::new(),
            caches: Vec::new(),
            nodes: Vec::new(),
            pmus: Vec::new(),
            processor_groups: Vec::new(),
            memory_bytes: None,
            page_bytes: None,
            line_bytes: None,
            notes: Vec::new(),
        }
    }

    /// Puts the lists in order, and draws up `cpus` from them.
    pub(crate) fn indexed(mut self) -> Self {
        let first = |cpus: &CpuSet| cpus.iter().next();
        self.packages.sort_by_key(first);
        self.cores.sort_by_key(first);
        self.nodes.sort_by_key(|node| node.id);
        self.caches.sort_by_key(|cache| (cache.level, cache.contents, first(&cache.cpus)));
        let owners = |sets: &mut dyn Iterator<Item = &CpuSet>| {
            let mut owners = std::collections::BTreeMap::new();
            for (index, cpus) in sets.enumerate() {
                cpus.iter().for_each(|cpu| _ = owners.entry(cpu).or_insert(index));
            }
            owners
        };
        let (packages, cores) = (owners(&mut self.packages.iter()), owners(&mut self.cores.iter()));
        let nodes = owners(&mut self.nodes.iter().map(|node| &node.cpus));
        let cpu = |(id, kind)| Cpu {
            id,
            kind,
            package: packages.get(&id).copied(),
            core: cores.get(&id).copied(),
            node: nodes.get(&id).map(|&index| self.nodes[index].id),
        };
        self.cpus = owners(&mut self.kinds.iter().map(|kind| &kind.cpus)).into_iter().map(cpu).collect();
        let first_level = self
            .caches
            .iter()
            .filter(|cache| cache.level == 1 && cache.contents != CacheContents::Instructions);
        self.line_bytes = first_level.filter_map(|cache| cache.line_bytes).max().or(self.line_bytes);
        self
    }
}
