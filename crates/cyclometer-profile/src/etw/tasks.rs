//! Which process each thread is of. Windows reuses ids within milliseconds, so this holds only for the
//! time of the last event. A thread stays known after its end, which is logged while it still runs.

use std::collections::HashMap;

use cyclometer::{ProcessId, ThreadId};

use crate::record::{Record, Task};

/// Every CPU's idle thread has this id.
pub(super) const IDLE: ThreadId = ThreadId(0);
/// For a thread that no event has told of; perf writes the same.
pub(super) const UNKNOWN_PROCESS: ProcessId = ProcessId(u32::MAX);

/// Whether the process is Idle or System, whose threads never enter user mode.
pub(super) fn is_kernel_only(process: ProcessId) -> bool {
    matches!(process, ProcessId(0 | 4))
}

#[derive(Default)]
pub(super) struct Tasks {
    programs: HashMap<ProcessId, String>,
    newest_threads: HashMap<ProcessId, ThreadId>,
    owners: HashMap<ThreadId, ProcessId>,
}

impl Tasks {
    pub(super) fn note_process(&mut self, id: ProcessId, program: String) {
        self.programs.insert(id, program);
    }

    /// Gives the thread that was last noted in the same process.
    pub(super) fn note_thread(&mut self, task: Task) -> Task {
        self.owners.insert(task.thread, task.process);
        Task { thread: self.newest_threads.insert(task.process, task.thread).unwrap_or(task.thread), ..task }
    }

    /// A thread without a name of its own goes by its program's, as on Linux.
    pub(super) fn naming(&self, task: Task, name: String) -> Option<Record> {
        let name = if name.is_empty() { self.programs.get(&task.process)?.clone() } else { name };
        (!name.is_empty()).then_some(Record::Name(task, name))
    }

    pub(super) fn of(&self, thread: ThreadId) -> Task {
        let fallback = if thread == IDLE { ProcessId(0) } else { UNKNOWN_PROCESS };
        Task { process: self.owners.get(&thread).copied().unwrap_or(fallback), thread }
    }
}
