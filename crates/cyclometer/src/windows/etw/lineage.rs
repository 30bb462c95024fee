//! Which threads are the subject's, as of the last birth applied. Windows reuses ids within
//! milliseconds, so births must be applied in time order, between the stints that they separate.

use std::collections::BTreeSet;

use super::record::Birth;
use crate::windows::Timestamp;
use crate::{CpuId, CpuSet, ProcessId, ThreadId};

#[derive(Clone, Debug, PartialEq, Eq)]
pub(in crate::windows) enum Subject {
    Thread(ThreadId),
    Process(ProcessId),
    Command,
    /// `None` is all of them.
    Cpus(Option<CpuSet>),
}

pub(in crate::windows) struct Lineage {
    pub(super) subject: Subject,
    processes: BTreeSet<ProcessId>,
    threads: BTreeSet<ThreadId>,
    /// The command's process, which is the first of that id to be born after that time.
    awaited: Option<(ProcessId, Timestamp)>,
    has_had_threads: bool,
}

impl Lineage {
    pub(in crate::windows) fn new(subject: Subject) -> Self {
        let processes = if let Subject::Process(id) = subject { [id].into() } else { BTreeSet::new() };
        Self { subject, processes, threads: BTreeSet::new(), awaited: None, has_had_threads: false }
    }

    pub(in crate::windows) fn await_command(&mut self, id: ProcessId, born_after: Timestamp) {
        self.awaited = Some((id, born_after));
    }

    pub(in crate::windows) fn depends_on_births(&self) -> bool {
        matches!(self.subject, Subject::Process(_) | Subject::Command)
    }

    /// Without this, a total of 0 would only mean that the subject was never recognised.
    pub(in crate::windows) fn has_found_subject(&self) -> bool {
        self.has_had_threads || !self.depends_on_births()
    }

    pub(super) fn apply(&mut self, birth: Birth, time: Timestamp) {
        match birth {
            Birth::Process { id, parent } => {
                let is_command =
                    self.awaited.take_if(|awaited| awaited.0 == id && awaited.1 <= time).is_some();
                if is_command || self.processes.contains(&parent) {
                    self.processes.insert(id);
                } else {
                    self.processes.remove(&id);
                }
            }
            Birth::Thread { id, process } if self.processes.contains(&process) => {
                self.has_had_threads = true;
                self.threads.insert(id);
            }
            Birth::Thread { id, .. } => {
                self.threads.remove(&id);
            }
        }
    }

    /// Applies the record, if it is of a birth.
    #[cfg(feature = "sampling")]
    pub(in crate::windows) fn follow(&mut self, record: &crate::windows::Record<'_>) {
        if let Some(super::record::Happening::Birth(birth)) = super::record::decode(record, 0) {
            self.apply(birth, record.time);
        }
    }

    #[cfg(feature = "sampling")]
    pub(in crate::windows) fn covers_process(&self, id: ProcessId) -> bool {
        !self.depends_on_births() || self.processes.contains(&id)
    }

    pub(in crate::windows) fn covers(&self, cpu: CpuId, thread: ThreadId) -> bool {
        match &self.subject {
            Subject::Thread(own) => thread == *own,
            Subject::Process(_) | Subject::Command => self.threads.contains(&thread),
            Subject::Cpus(cpus) => cpus.as_ref().is_none_or(|cpus| cpus.contains(cpu)),
        }
    }

    /// Whether the subject could be on a CPU that has not switched since the logger started.
    pub(super) fn may_predate_logger_on(&self, cpu: CpuId) -> bool {
        match &self.subject {
            Subject::Thread(_) | Subject::Command => false,
            Subject::Process(_) => true,
            Subject::Cpus(cpus) => cpus.as_ref().is_none_or(|cpus| cpus.contains(cpu)),
        }
    }
}
