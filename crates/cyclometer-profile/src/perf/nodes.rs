//! Which NUMA node a CPU or a physical address belongs to, by the tables that perf saves
//! (`write_numa_topology` and `write_mem_topology` in its `util/header.c`).

use cyclometer::CpuId;

use crate::bytes::{Bytes, text};
use crate::record::{Access, NodeId};
use crate::symbols::table::Table;

#[derive(Default)]
pub(super) struct Nodes {
    cpus: Option<Table<NodeId>>,
    block_bytes: u64,
    /// For each node, a bit for each block of physical memory.
    blocks: Vec<(NodeId, Vec<u8>)>,
}

/// Linux's own limit. Each lookup of an address passes them all.
const MOST_NODES: u64 = 1024;

impl Nodes {
    /// Takes the section that lists each node's CPUs. `None` if it is damaged.
    pub(super) fn read_cpus(&mut self, section: &mut Bytes<'_>) -> Option<()> {
        let mut ranges = Vec::new();
        for _ in 0..section.u32()? {
            let (node, _total_and_free) = (NodeId(section.u32()?), section.words(2)?);
            for range in text(section.sized()?).trim().split(',').filter(|range| !range.is_empty()) {
                let (first, last) = range.split_once('-').unwrap_or((range, range));
                let (first, last): (u32, u32) = (first.parse().ok()?, last.parse().ok()?);
                ranges.push((u64::from(first)..u64::from(last) + 1, node));
            }
        }
        self.cpus = Some(ranges.into_iter().collect());
        Some(())
    }

    /// Takes the section that lists each node's memory. `None` if it is damaged.
    pub(super) fn read_memory(&mut self, section: &mut Bytes<'_>) -> Option<()> {
        let (version, block_bytes, count) = (section.u64()?, section.u64()?, section.u64()?);
        if version != 1 || count > MOST_NODES {
            return Some(());
        }
        let node = |_| {
            let (node, _size, bits) = (section.u64()?.try_into().ok()?, section.u64()?, section.u64()?);
            Some((NodeId(node), section.take(bits.div_ceil(64) * 8)?.to_vec()))
        };
        (self.block_bytes, self.blocks) = (block_bytes, (0..count).map(node).collect::<Option<_>>()?);
        Some(())
    }

    /// Adds the nodes that the tables can tell.
    pub(super) fn place(&self, access: Access, physical: Option<u64>, cpu: Option<CpuId>) -> Box<Access> {
        let cpu_node = cpu.and_then(|cpu| self.cpus.as_ref()?.get(cpu.0.into()).copied());
        let node = physical.filter(|&address| address != 0).and_then(|address| self.holding(address));
        Box::new(Access { node, cpu_node, ..access })
    }

    /// Absent also for a block that two nodes share.
    fn holding(&self, physical: u64) -> Option<NodeId> {
        let block = physical.checked_div(self.block_bytes)?;
        let byte = usize::try_from(block / 8).ok()?;
        let mut holders = self
            .blocks
            .iter()
            .filter(|(_, bits)| bits.get(byte).is_some_and(|bits| bits >> (block % 8) & 1 == 1));
        holders.next().filter(|_| holders.next().is_none()).map(|(node, _)| *node)
    }
}
