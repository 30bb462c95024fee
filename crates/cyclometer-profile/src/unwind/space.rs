//! Which module each process has at each address.

use std::collections::BTreeMap;
use std::sync::Arc;

use cyclometer::{ProcessId, ThreadId};
use rustc_hash::{FxHashMap, FxHashSet};

use super::tables::ModuleIndex;
use crate::record::{Mapping, Task};

#[derive(Clone, Copy)]
struct Region {
    end: u64,
    /// Added to an address, it gives the offset in the module.
    to_offset: u64,
    module: ModuleIndex,
}

/// Regions by their first address. They do not overlap.
#[derive(Clone, Default)]
pub(super) struct Space(BTreeMap<u64, Region>);

impl Space {
    /// The module, and the offset in it.
    pub(super) fn place(&self, address: u64) -> Option<(ModuleIndex, u64)> {
        let (_, region) = self.0.range(..=address).next_back().filter(|(_, region)| address < region.end)?;
        Some((region.module, address.wrapping_add(region.to_offset)))
    }

    pub(super) fn highest_address(&self) -> u64 {
        self.0.last_key_value().map_or(0, |(_, region)| region.end - 1)
    }

    fn insert(&mut self, start: u64, region: Region) {
        while let Some((&old_start, &old)) =
            self.0.range(..region.end).next_back().filter(|(_, old)| old.end > start)
        {
            self.0.remove(&old_start);
            if old_start < start {
                self.0.insert(old_start, Region { end: start, ..old });
            }
            if old.end > region.end {
                self.0.insert(region.end, old);
            }
        }
        self.0.insert(start, region);
    }
}

#[derive(Default)]
struct Process {
    /// Shared with the parent until either maps something.
    space: Arc<Space>,
    /// The first thread may end before the others.
    threads: FxHashSet<ThreadId>,
}

#[derive(Default)]
pub(super) struct Spaces {
    processes: FxHashMap<ProcessId, Process>,
    empty: Space,
}

impl Spaces {
    pub(super) fn of(&self, process: ProcessId) -> &Space {
        self.processes.get(&process).map_or(&self.empty, |process| &process.space)
    }

    pub(super) fn map(&mut self, process: ProcessId, mapping: &Mapping, module: ModuleIndex) {
        let (start, end) = (mapping.start.0, mapping.start.0.saturating_add(mapping.length));
        if start < end {
            let region = Region { end, to_offset: mapping.offset.0.wrapping_sub(start), module };
            Arc::make_mut(&mut self.process(process).space).insert(start, region);
        }
    }

    pub(super) fn fork(&mut self, parent: Task, child: Task) {
        if parent.process != child.process {
            let space = self.processes.get(&parent.process).map(|parent| parent.space.clone());
            self.processes
                .insert(child.process, Process { space: space.unwrap_or_default(), ..Process::default() });
        }
        self.add_thread(child);
    }

    pub(super) fn add_thread(&mut self, task: Task) {
        self.process(task.process).threads.insert(task.thread);
    }

    pub(super) fn exec(&mut self, process: ProcessId) {
        self.processes.remove(&process);
    }

    pub(super) fn exit(&mut self, task: Task) {
        let threads = &mut self.process(task.process).threads;
        threads.remove(&task.thread);
        if threads.is_empty() {
            self.processes.remove(&task.process);
        }
    }

    fn process(&mut self, id: ProcessId) -> &mut Process {
        let first_thread = || FxHashSet::from_iter([ThreadId(id.0.into())]);
        self.processes.entry(id).or_insert_with(|| Process { space: Arc::default(), threads: first_thread() })
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::module::{Evidence, Module, ModuleKind, RelativeAddress, VirtualAddress};

    fn map(spaces: &mut Spaces, process: u32, start: u64, length: u64, index: usize) {
        let module = Module {
            path: String::new(),
            kind: ModuleKind::Elf,
            build_id: None,
            evidence: Evidence::default(),
        };
        let mapping = Mapping {
            process: None,
            start: VirtualAddress(start),
            length,
            offset: RelativeAddress(0),
            module,
        };
        spaces.map(ProcessId(process), &mapping, ModuleIndex(index));
    }

    fn place(spaces: &Spaces, process: u32, address: u64) -> Option<(usize, u64)> {
        spaces.of(ProcessId(process)).place(address).map(|(module, offset)| (module.0, offset))
    }

    fn task(process: u32, thread: u64) -> Task {
        Task { process: ProcessId(process), thread: ThreadId(thread) }
    }

    #[test]
    fn a_later_mapping_splits_an_earlier_one() {
        let mut spaces = Spaces::default();
        map(&mut spaces, 1, 100, 100, 0);
        map(&mut spaces, 1, 140, 20, 1);
        let places = [139, 140, 160, 200].map(|address| place(&spaces, 1, address));
        assert_eq!(places, [Some((0, 39)), Some((1, 0)), Some((0, 60)), None]);
    }

    #[test]
    fn mappings_pass_to_children_and_last_until_exec_or_the_last_thread() {
        let mut spaces = Spaces::default();
        map(&mut spaces, 1, 100, 100, 0);
        spaces.fork(task(1, 1), task(2, 2));
        spaces.fork(task(2, 2), task(2, 3));
        spaces.exec(ProcessId(1));
        spaces.exit(task(2, 2));
        assert_eq!([1, 2].map(|process| place(&spaces, process, 100)), [None, Some((0, 0))]);
        spaces.exit(task(2, 3));
        assert!(spaces.processes.is_empty());
    }
}
