//! Which mapping holds an address, as processes fork, exec and exit.
//!
//! The ranges of one address space never overlap. A process is forgotten some time after its last
//! thread has ended, so memory follows the living.

use std::collections::VecDeque;

use cyclometer::{ProcessId, ThreadId};
use rustc_hash::{FxHashMap, FxHashSet};

use super::ranges::{Range, Ranges};
use crate::module::{RelativeAddress, VirtualAddress};
use crate::record::{Mapping, Record, Task};

/// A thread is still sampled for a moment after its exit is reported, so this many are remembered.
const REMEMBERED_EXITS: usize = 256;

#[derive(Debug)]
struct Process<T> {
    ranges: Ranges<T>,
    threads: FxHashSet<ThreadId>,
}

impl<T> Default for Process<T> {
    fn default() -> Self {
        Self { ranges: Ranges::default(), threads: FxHashSet::default() }
    }
}

/// The mappings of every process and of the kernel, each with a `T` of the caller's.
#[derive(Debug)]
pub struct AddressSpaces<T> {
    kernel: Ranges<T>,
    processes: FxHashMap<ProcessId, Process<T>>,
    exited: VecDeque<Task>,
}

impl<T> Default for AddressSpaces<T> {
    fn default() -> Self {
        Self { kernel: Ranges::default(), processes: FxHashMap::default(), exited: VecDeque::new() }
    }
}

impl<T: Clone> AddressSpaces<T> {
    /// Adds a mapping, which replaces the parts of others that it overlaps.
    pub fn map(&mut self, mapping: &Mapping, value: T) {
        let Some(extent) = mapping.length.checked_sub(1) else { return };
        let ranges = match mapping.process {
            Some(process) => &mut self.processes.entry(process).or_default().ranges,
            None => &mut self.kernel,
        };
        let first = mapping.start.0;
        ranges.insert(Range { first, last: first.saturating_add(extent), offset: mapping.offset.0, value });
    }

    /// Follows the life of processes. A [`Record::Map`] is for [`map`](Self::map).
    ///
    /// Returns a thread that ended so long ago that the caller can forget it too.
    pub fn follow(&mut self, record: &Record) -> Option<Task> {
        match record {
            Record::Fork { parent, child } => {
                if parent.process != child.process {
                    let ranges = self.processes.get(&parent.process).map(|parent| parent.ranges.clone());
                    let process = Process { ranges: ranges.unwrap_or_default(), ..Process::default() };
                    self.processes.insert(child.process, process);
                }
                self.exited.retain(|task| task != child);
                self.meet(*parent);
                self.meet(*child);
            }
            Record::Exec(process) => {
                // A thread that calls exec takes over the id of the first, whose exit was reported.
                self.exited.retain(|task| task.process != *process || task.thread.0 != u64::from(process.0));
                self.processes.remove(process);
            }
            Record::Name(task, _) => self.meet(*task),
            Record::Sample(sample) => self.meet(sample.task),
            Record::Exit(task) => return self.exit(*task),
            _ => {}
        }
        None
    }

    /// What is mapped at `address` in `process`, or with none in the kernel, and the place in it.
    pub fn find(&self, process: Option<ProcessId>, address: VirtualAddress) -> Option<(&T, RelativeAddress)> {
        let ranges = match process {
            Some(process) => &self.processes.get(&process)?.ranges,
            None => &self.kernel,
        };
        let range = ranges.at_or_below(address.0)?;
        let offset = range.offset.wrapping_add(address.0 - range.first);
        (address.0 <= range.last).then_some((&range.value, RelativeAddress(offset)))
    }

    /// The process's nearest mapping that starts below `address`, and how far from that it ends.
    pub fn below(&self, process: ProcessId, address: VirtualAddress) -> Option<(&T, u64)> {
        let range = self.processes.get(&process)?.ranges.at_or_below(address.0.checked_sub(1)?)?;
        Some((&range.value, address.0.saturating_sub(range.last)))
    }

    /// The process's nearest mapping that starts at or above `address`, and how far from that.
    pub fn above(&self, process: ProcessId, address: VirtualAddress) -> Option<(&T, u64)> {
        let range = self.processes.get(&process)?.ranges.at_or_above(address.0)?;
        Some((&range.value, range.first - address.0))
    }

    fn meet(&mut self, task: Task) {
        let threads = &mut self.processes.entry(task.process).or_default().threads;
        if !threads.contains(&task.thread) && !self.exited.contains(&task) {
            threads.insert(task.thread);
        }
    }

    fn exit(&mut self, task: Task) -> Option<Task> {
        if let Some(process) = self.processes.get_mut(&task.process) {
            process.threads.remove(&task.thread);
        }
        self.exited.push_back(task);
        if self.exited.len() <= REMEMBERED_EXITS {
            return None;
        }
        let old = self.exited.pop_front()?;
        if self.processes.get(&old.process).is_some_and(|process| process.threads.is_empty())
            && self.exited.iter().all(|task| task.process != old.process)
        {
            self.processes.remove(&old.process);
        }
        Some(old)
    }

    #[cfg(test)]
    pub(super) fn processes(&self) -> usize {
        self.processes.len()
    }
}
