//! What is known of each living thread.

use rustc_hash::FxHashMap;

use crate::profile::{StackId, Thread, ThreadIndex};
use crate::record::{Completeness, Task, Timestamp};

/// Where a thread was last seen.
#[derive(Clone, Copy, Debug)]
pub(super) struct Sighting {
    pub(super) stack: Option<StackId>,
    pub(super) completeness: Completeness,
    pub(super) time: Option<Timestamp>,
}

#[derive(Debug, Default)]
pub(super) struct ThreadState {
    name: Option<String>,
    index: Option<ThreadIndex>,
    pub(super) has_exited: bool,
    pub(super) last_sample: Option<Sighting>,
    /// Taken as the thread left its CPU, and good for that one wait.
    pub(super) switch_sample: Option<Sighting>,
    pub(super) off_since: Option<Timestamp>,
}

#[derive(Debug, Default)]
pub(super) struct Threads {
    states: FxHashMap<Task, ThreadState>,
    sampled: Vec<Thread>,
}

impl Threads {
    pub(super) fn state(&mut self, task: Task) -> &mut ThreadState {
        self.states.entry(task).or_default()
    }

    /// Enters the thread in the profile, if it is not there yet.
    pub(super) fn index(&mut self, task: Task) -> ThreadIndex {
        let state = self.states.entry(task).or_default();
        *state.index.get_or_insert_with(|| {
            self.sampled.push(Thread { task, name: state.name.clone() });
            ThreadIndex(self.sampled.len() as u32 - 1)
        })
    }

    pub(super) fn name(&mut self, task: Task, name: String) {
        let state = self.states.entry(task).or_default();
        if let Some(index) = state.index {
            self.sampled[index.0 as usize].name = Some(name.clone());
        }
        state.name = Some(name);
    }

    /// An id that comes back belongs to another thread, which starts with its creator's name.
    pub(super) fn fork(&mut self, parent: Task, child: Task) {
        if parent != child {
            let name = self.states.get(&parent).and_then(|parent| parent.name.clone());
            self.states.insert(child, ThreadState { name, ..ThreadState::default() });
        }
    }

    pub(super) fn forget(&mut self, task: Task) {
        if self.states.get(&task).is_some_and(|state| state.has_exited) {
            self.states.remove(&task);
        }
    }

    /// The threads that are off their CPUs, in a repeatable order.
    pub(super) fn waiting(&self) -> Vec<Task> {
        let waiting = self.states.iter().filter(|(_, state)| state.off_since.is_some());
        let mut tasks: Vec<Task> = waiting.map(|(task, _)| *task).collect();
        tasks.sort_unstable();
        tasks
    }

    pub(super) fn finish(self) -> Vec<Thread> {
        self.sampled
    }
}
