//! The NUMA node of each sampled page, asked for on the draining thread, before the page is gone.
//!
//! A physical address, where the user may have one, tells where the page was at the very access. Otherwise
//! `move_pages` tells where it is now, which is believed unless later items show it to be another page.

use std::fs;
use std::ops::Range;
use std::path::Path;

use cyclometer::sampling::{Engine, Format, Item, Obtained};
use cyclometer::topology::{self, NodeId};
use cyclometer::{Cause, CpuId, CpuSet, ProcessId, Reason};
use rustc_hash::{FxHashMap, FxHashSet};

use crate::perf::{self, Attr, Glimpse};
use crate::spe;

/// The smallest that any machine has.
const PAGE_SHIFT: u32 = 12;

/// Which CPUs and which memory each node has.
#[derive(Debug, Default)]
pub(super) struct NodeMap {
    pub(super) of_cpu: FxHashMap<CpuId, NodeId>,
    /// `None` for a block that two nodes share.
    of_block: FxHashMap<u64, Option<NodeId>>,
    block_bytes: u64,
    /// Present if no other has memory.
    only: Option<NodeId>,
}

impl NodeMap {
    /// From sysfs's `devices/system`. Absent if that shows no nodes.
    pub(super) fn read(system: &Path) -> Option<Self> {
        let text = |file| fs::read_to_string(system.join(file)).ok();
        let list = |file| text(file)?.trim().parse::<CpuSet>().ok();
        let ids = |list: CpuSet| list.iter().map(|id| NodeId(id.0)).collect::<Vec<_>>();
        let online = ids(list("node/online")?);
        let block_bytes =
            text("memory/block_size_bytes").and_then(|hex| u64::from_str_radix(hex.trim(), 16).ok());
        let mut map = Self { block_bytes: block_bytes.unwrap_or(0), ..Self::default() };
        if let [only] = list("node/has_memory").map_or(online.clone(), ids)[..] {
            map.only = Some(only);
        }
        for node in online {
            let entries =
                fs::read_dir(system.join(format!("node/node{}", node.0))).into_iter().flatten().flatten();
            for name in entries.filter_map(|entry| entry.file_name().into_string().ok()) {
                if let Some(Ok(cpu)) = name.strip_prefix("cpu").map(str::parse) {
                    map.of_cpu.insert(CpuId(cpu), node);
                } else if let Some(Ok(block)) = name.strip_prefix("memory").map(str::parse) {
                    map.of_block.entry(block).and_modify(|shared| *shared = None).or_insert(Some(node));
                }
            }
        }
        Some(map)
    }

    fn of_physical(&self, address: Option<u64>) -> Option<NodeId> {
        *self.of_block.get(&address.filter(|address| *address != 0)?.checked_div(self.block_bytes)?)?
    }
}

/// The nodes of one batch of items.
#[derive(Debug, Default)]
pub(super) struct Placed {
    only: Option<NodeId>,
    /// By the item's index, and the page.
    nodes: FxHashMap<(usize, u64), NodeId>,
    /// Why the system would not tell.
    pub(super) obstacle: Option<Reason>,
}

impl Placed {
    pub(super) fn node(&self, item: usize, address: u64) -> Option<NodeId> {
        self.only.or_else(|| self.nodes.get(&(item, address >> PAGE_SHIFT)).copied())
    }
}

type Ask = fn(Option<ProcessId>, &[u64]) -> Result<Vec<Option<NodeId>>, Reason>;

pub(super) struct Locator {
    pub(super) map: NodeMap,
    /// By the identifier in a sample.
    attrs: FxHashMap<u64, Attr>,
    sees_every_new_page: bool,
    ask: Ask,
}

impl Locator {
    /// Absent unless memory is sampled on a machine that has nodes.
    pub(super) fn new(obtained: &Obtained) -> Option<Self> {
        let (memory, Format::Perf(layouts)) = (obtained.memory?, &obtained.format) else { return None };
        let attrs =
            layouts.iter().flat_map(|layout| layout.ids.iter().map(|id| (*id, Attr::parse(&layout.attr))));
        let is_each = obtained.events.iter().all(|event| event.rate == cyclometer::sampling::Rate::Period(1));
        Some(Self {
            map: NodeMap::read(Path::new("/sys/devices/system"))?,
            attrs: attrs.collect(),
            sees_every_new_page: memory.engine == Engine::PageFaults && is_each,
            ask: topology::page_nodes,
        })
    }

    pub(super) fn place(&self, items: &[Item]) -> Placed {
        let mut placed = Placed { only: self.map.only, ..Placed::default() };
        if placed.only.is_some() {
            return placed;
        }
        let mut questions: FxHashMap<ProcessId, Vec<(usize, u64)>> = FxHashMap::default();
        // What came after the item at hand.
        let mut remapped: Vec<(ProcessId, Range<u64>)> = Vec::new();
        let mut faulted = FxHashSet::default();
        for (index, item) in items.iter().enumerate().rev() {
            for glimpse in self.glimpses(item) {
                let (process, address, physical) = match glimpse {
                    Glimpse::Access { process, address, physical } => (process, address, physical),
                    Glimpse::Exec(process) => {
                        remapped.push((process, 0..u64::MAX));
                        continue;
                    }
                    // A mapping that only grew is reported whole, so this doubts more than it needs to.
                    Glimpse::Map(process, range) => {
                        remapped.extend((!self.sees_every_new_page).then_some((process, range)));
                        continue;
                    }
                };
                let page = address >> PAGE_SHIFT;
                let is_renewed = self.sees_every_new_page && !faulted.insert((process, page));
                let is_remapped =
                    || remapped.iter().any(|(own, range)| *own == process && range.contains(&address));
                match self.map.of_physical(physical) {
                    Some(node) => drop(placed.nodes.insert((index, page), node)),
                    None if is_renewed || is_remapped() => {}
                    None => questions.entry(process).or_default().push((index, page)),
                }
            }
        }
        for (process, pages) in questions {
            let addresses: Vec<u64> = pages.iter().map(|(_, page)| page << PAGE_SHIFT).collect();
            match (self.ask)(Some(process), &addresses) {
                Ok(nodes) => placed
                    .nodes
                    .extend(pages.into_iter().zip(nodes).filter_map(|(key, node)| Some((key, node?)))),
                // The process has ended.
                Err(reason) if reason.cause() == Cause::Failed => {}
                Err(reason) => placed.obstacle = Some(reason),
            }
        }
        placed
    }

    fn glimpses(&self, item: &Item) -> Vec<Glimpse> {
        match item {
            Item::Perf(record) => perf::glimpse(record, |id| self.attrs.get(&id)).into_iter().collect(),
            Item::Spe(chunk) => {
                let glimpse = |operation: spe::Operation| {
                    let (process, _) = chunk.task_at(operation.timestamp)?;
                    let address = operation.access(None)?.address?.0;
                    Some(Glimpse::Access { process, address, physical: operation.physical_address })
                };
                spe::operations(&chunk.bytes).filter_map(glimpse).collect()
            }
            _ => Vec::new(),
        }
    }
}

#[cfg(test)]
mod tests {
    use cyclometer_testkit::Scratch;

    use super::*;

    const BLOCK: u64 = 0x800_0000;

    /// Synthetic: nodes 0 and 2, which share block 5. The system says that every page is on node 2.
    fn locator(sees_every_new_page: bool) -> Locator {
        let scratch = Scratch::new();
        for directory in
            ["node0/cpu0", "node0/memory4", "node0/memory5", "node2/memory5", "node2/cpu1", "../memory"]
        {
            fs::create_dir_all(scratch.path().join("node").join(directory)).unwrap();
        }
        fs::write(scratch.file("node/online"), "0,2\n").unwrap();
        fs::write(scratch.file("memory/block_size_bytes"), "8000000\n").unwrap();
        // IDENTIFIER, TID, ADDR and PHYS_ADDR
        let attr =
            [0, 0, 0, 1 << 16 | 1 << 1 | 1 << 3 | 1 << 19, 0, 0, 0, 0_u64].map(u64::to_le_bytes).concat();
        Locator {
            map: NodeMap::read(scratch.path()).unwrap(),
            attrs: [(1, Attr::parse(&attr))].into_iter().collect(),
            sees_every_new_page,
            ask: |_, addresses| Ok(vec![Some(NodeId(2)); addresses.len()]),
        }
    }

    fn record(kind: u64, misc: u64, words: &[u64]) -> Item {
        let header = kind | misc << 32 | (8 + 8 * words.len() as u64) << 48;
        Item::Perf([header].iter().chain(words).flat_map(|word| word.to_le_bytes()).collect())
    }

    fn access(physical: u64) -> Item {
        record(9, 2, &[1, 7, 0x5010, physical])
    }

    fn nodes(locator: &Locator, items: &[Item]) -> Vec<Option<u32>> {
        let placed = locator.place(items);
        (0..items.len()).map(|index| placed.node(index, 0x5010).map(|node| node.0)).collect()
    }

    #[test]
    fn a_physical_address_decides_unless_two_nodes_share_its_block() {
        let locator = locator(false);
        assert_eq!(
            nodes(&locator, &[access(4 * BLOCK), access(5 * BLOCK), access(0)]),
            [Some(0), Some(2), Some(2)]
        );
        assert_eq!(locator.map.of_cpu[&CpuId(1)], NodeId(2));
    }

    #[test]
    fn a_page_does_not_answer_for_an_earlier_one_at_its_address() {
        assert_eq!(nodes(&locator(true), &[access(0), access(0)]), [None, Some(2)]);
        let (map, exec) = (record(10, 2, &[7, 0x5000, 0x1000]), record(3, 1 << 13, &[7, 0]));
        assert_eq!(nodes(&locator(false), &[access(0), map, access(0)]), [None, None, Some(2)]);
        assert_eq!(nodes(&locator(true), &[access(0), exec]), [None, None]);
    }
}
