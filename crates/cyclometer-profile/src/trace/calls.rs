//! Pairs each thread's entries into the kernel with its exits, as system calls.
//!
//! A call counts when it returns, as in `strace -c`. The tracepoints do not simply alternate:
//!
//! - A command is traced from within its first `execve`, and a call that seccomp refuses has no entry.
//! - A new task may return from its parent's `clone`.
//! - `rt_sigreturn` returns under the number -1, or on RISC-V under any. `execve` may return on another thread.
//! - When a process exits, its waiting threads pass the exit tracepoint on their way to die.

use cyclometer::{ProcessId, ThreadId};
use rustc_hash::{FxHashMap, FxHashSet};

use super::names::{Abi, CallName};
use crate::module::ModuleKind;
use crate::record::{Record, Task, Timestamp};

/// `EINTR`, and the kernel's own codes for a call that a signal cut short.
const INTERRUPTIONS: [i64; 5] = [-4, -512, -513, -514, -516];

/// One system call.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Call {
    /// Which.
    pub name: CallName,
    /// Whose.
    pub task: Task,
    /// Absent if its entry was not seen.
    pub start: Option<Timestamp>,
    /// Absent if its exit was not seen.
    pub end: Option<Timestamp>,
    /// Absent if it never returned.
    pub result: Option<i64>,
}

impl Call {
    /// The wall time from entry to exit.
    pub fn nanoseconds(&self) -> Option<u64> {
        Some(self.end?.0.saturating_sub(self.start?.0))
    }
}

#[derive(Clone, Copy, Debug)]
struct Entered {
    name: CallName,
    task: Task,
    start: Option<Timestamp>,
}

impl Entered {
    fn is_exec(&self) -> bool {
        matches!(self.name.known(), Some("execve" | "execveat"))
    }

    /// Whether the call replaces the register that holds its number.
    fn forgets_number(&self) -> bool {
        self.is_exec() || self.name.known() == Some("rt_sigreturn")
    }

    fn unfinished(self) -> Call {
        Call { name: self.name, task: self.task, start: self.start, end: None, result: None }
    }
}

#[derive(Debug, Default)]
pub(super) struct Calls {
    pub(super) abi: Abi,
    /// A thread that is in no call keeps its entry, to spare the map.
    threads: FxHashMap<ThreadId, Option<Entered>>,
    /// Tasks that have passed no tracepoint yet.
    newborn: FxHashSet<ThreadId>,
    exiting: FxHashSet<ProcessId>,
    narrow: FxHashSet<ProcessId>,
    /// Whether a task left the trace in mid-`execve`, as the kernel makes it for a set-ID program.
    pub(super) has_escapes: bool,
}

impl Calls {
    fn name(&self, process: ProcessId, number: i64) -> CallName {
        CallName { abi: if self.narrow.contains(&process) { Abi::Narrow } else { self.abi }, number }
    }

    /// Also gives the thread's previous call, if its exit was lost.
    pub(super) fn enter(
        &mut self,
        task: Task,
        number: i64,
        start: Option<Timestamp>,
    ) -> (CallName, Option<Call>) {
        let name = self.name(task.process, number);
        self.take_newborn(task.thread);
        if name.known() == Some("exit_group") {
            self.exiting.insert(task.process);
        }
        let earlier = self.threads.entry(task.thread).or_default().replace(Entered { name, task, start });
        (name, earlier.map(Entered::unfinished))
    }

    /// Gives nothing for a new task's return from its parent's call.
    pub(super) fn exit(
        &mut self,
        task: Task,
        number: i64,
        result: i64,
        end: Option<Timestamp>,
    ) -> Option<Call> {
        let name = self.name(task.process, number);
        let entered = self.threads.get_mut(&task.thread).and_then(Option::take);
        let entered =
            entered.filter(|entered| entered.name == name || number == -1 || entered.forgets_number());
        let entered = match entered {
            Some(entered) => entered,
            None if self.take_newborn(task.thread) && result == 0 => return None,
            None => match name.known() {
                // The record of the fork can be missing, as from a task that was attached to.
                Some("clone" | "clone3" | "fork" | "vfork") if result == 0 => return None,
                Some("execve" | "execveat") => self.take_exec_of_sibling(task.process),
                _ => None,
            }
            .unwrap_or(Entered { name, task, start: None }),
        };
        if INTERRUPTIONS.contains(&result) && self.exiting.contains(&task.process) {
            return Some(Call { end, ..entered.unfinished() });
        }
        Some(Call { name: entered.name, task, start: entered.start, end, result: Some(result) })
    }

    fn take_newborn(&mut self, thread: ThreadId) -> bool {
        !self.newborn.is_empty() && self.newborn.remove(&thread)
    }

    /// A thread that runs another program takes on its process's id.
    fn take_exec_of_sibling(&mut self, process: ProcessId) -> Option<Entered> {
        let is_wanted = |entered: &mut Entered| entered.task.process == process && entered.is_exec();
        self.threads.values_mut().find_map(|entered| entered.take_if(is_wanted))
    }

    /// Gives the call that a thread ended in.
    pub(super) fn follow(&mut self, record: &Record) -> Option<Call> {
        match record {
            Record::Fork { parent, child } => {
                self.newborn.insert(child.thread);
                if child.process != parent.process {
                    self.exiting.remove(&child.process);
                    self.set_narrow(child.process, self.narrow.contains(&parent.process));
                }
            }
            Record::Exec(process) => self.set_narrow(*process, false),
            // The tracepoints give a 32-bit program's own numbers, and only this tells them apart.
            Record::Map(mapping) if mapping.module.kind == ModuleKind::Vdso => {
                self.set_narrow(mapping.process?, mapping.start.0 >> 32 == 0 && self.abi != Abi::Unknown);
            }
            Record::Exit(task) => {
                self.newborn.remove(&task.thread);
                let entered = self.threads.remove(&task.thread)??;
                self.has_escapes |= entered.is_exec();
                return Some(entered.unfinished());
            }
            // An exit after a gap may be that of a later call.
            Record::Loss(_) => self.threads.values_mut().flatten().for_each(|entered| entered.start = None),
            _ => {}
        }
        None
    }

    fn set_narrow(&mut self, process: ProcessId, is_narrow: bool) {
        if is_narrow {
            self.narrow.insert(process);
        } else {
            self.narrow.remove(&process);
        }
    }

    /// The calls that were under way at the end, by their start.
    pub(super) fn finish(&mut self) -> Vec<Call> {
        let mut calls: Vec<Call> =
            self.threads.drain().filter_map(|(_, entered)| entered).map(Entered::unfinished).collect();
        calls.sort_by_key(|call| (call.start, call.task));
        calls
    }
}
