//! One kernel event: as a decoder hands it over, and as a listener sees it.

use std::fmt;
use std::time::Duration;

use cyclometer::{CpuId, ProcessId, ThreadId};
use rustc_hash::FxHashMap;

use super::format::Format;
use super::names::CallName;
use super::value::{self, FieldValue, Fields};
use crate::record::Timestamp;

/// A kind's place among those that were declared.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct KindId(pub(super) usize);

/// A tracepoint, or a type of ETW event.
#[derive(Clone, Debug)]
pub struct Kind {
    /// As in `sched:sched_switch`.
    pub name: String,
    /// Of a [`Payload::Raw`].
    pub format: Option<Format>,
    /// Only some occurrences were recorded, as by `perf record -c 100`.
    pub is_thinned: bool,
}

/// An event's fields.
#[derive(Clone, Copy, Debug)]
pub enum Payload<'a> {
    /// They were not recorded.
    Absent,
    /// As the kind's format lays them out.
    Raw(&'a [u8]),
    /// Ready.
    Decoded(&'a Fields),
}

/// What a decoder knows of an event.
#[derive(Clone, Copy, Debug)]
pub struct Occurrence<'a> {
    /// Which.
    pub kind: KindId,
    /// In whose name.
    pub process: Option<ProcessId>,
    /// On which thread.
    pub thread: Option<ThreadId>,
    /// When.
    pub time: Option<Timestamp>,
    /// Where.
    pub cpu: Option<CpuId>,
    /// With what.
    pub payload: Payload<'a>,
}

/// Takes kernel events from a decoder, in order of time among the records of its sink.
pub trait Receiver {
    /// Names the architecture, as `uname -m` does, which decides the numbers of system calls.
    fn set_machine(&mut self, machine: &str);
    /// Comes before the kind's first occurrence. Gives `None` if the kind is not wanted.
    fn declare(&mut self, kind: Kind) -> Option<KindId>;
    /// Takes one.
    fn receive(&mut self, occurrence: &Occurrence<'_>);
}

/// Which end of a system call an event marks.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Edge {
    /// The thread enters the kernel.
    Entry,
    /// It returns.
    Exit,
}

/// Each thread's latest name.
#[derive(Debug, Default)]
pub(super) struct ThreadNames(pub(super) FxHashMap<ThreadId, String>);

impl ThreadNames {
    /// A thread without a name of its own goes by its process's.
    pub(super) fn of(&self, process: Option<ProcessId>, thread: Option<ThreadId>) -> Option<&str> {
        let mut candidates = thread.into_iter().chain(process.map(|process| ThreadId(process.0.into())));
        candidates.find_map(|thread| self.0.get(&thread)).map(String::as_str)
    }
}

/// One occurrence of a tracepoint, or of an event of the Windows kernel. It displays as its name and fields.
#[derive(Clone, Copy)]
pub struct KernelEvent<'a> {
    pub(super) occurrence: &'a Occurrence<'a>,
    pub(super) kind: &'a Kind,
    pub(super) names: &'a ThreadNames,
    pub(super) edge: Option<(Edge, CallName)>,
}

impl KernelEvent<'_> {
    /// As in `sched:sched_switch`.
    pub fn name(&self) -> &str {
        &self.kind.name
    }

    /// On the recording's own clock.
    pub fn time(&self) -> Option<Duration> {
        self.occurrence.time.map(|time| Duration::from_nanos(time.0))
    }

    /// The process that it happened in.
    pub fn process(&self) -> Option<ProcessId> {
        self.occurrence.process
    }

    /// The thread that it happened on.
    pub fn thread(&self) -> Option<ThreadId> {
        self.occurrence.thread
    }

    /// The name that the thread had then.
    pub fn thread_name(&self) -> Option<&str> {
        self.names.of(self.process(), self.thread())
    }

    /// Where it happened.
    pub fn cpu(&self) -> Option<CpuId> {
        self.occurrence.cpu
    }

    /// Decodes all fields, in the kernel's order.
    pub fn fields(&self) -> Vec<(String, FieldValue)> {
        match (self.occurrence.payload, &self.kind.format) {
            (Payload::Absent, _) => Fields::new(),
            (Payload::Decoded(fields), _) => fields.clone(),
            (Payload::Raw(record), Some(format)) => format.decode(record),
            (Payload::Raw(record), None) => {
                vec![("undecoded".to_owned(), FieldValue::Bytes(record.to_vec()))]
            }
        }
    }

    /// The field of this name.
    pub fn field(&self, name: &str) -> Option<FieldValue> {
        self.fields().into_iter().find_map(|(own, value)| (own == name).then_some(value))
    }

    /// The end of a system call that it marks, if a [`Call`](super::Call) will tell of both.
    #[doc(hidden)]
    pub fn edge(&self) -> Option<(Edge, CallName)> {
        self.edge
    }
}

impl fmt::Display for KernelEvent<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&cyclometer_output::printable(self.name()))?;
        if let Some((_, call)) = self.edge.filter(|_| self.name().starts_with("raw_syscalls:")) {
            write!(f, " ({call})")?;
        }
        let fields = self.fields();
        f.write_str(if fields.is_empty() { "" } else { "  " })?;
        value::show_fields(f, &fields)
    }
}

impl fmt::Debug for KernelEvent<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "KernelEvent({self})")
    }
}
