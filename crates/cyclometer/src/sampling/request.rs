//! What to sample, and whom.

use std::process::Command;

use crate::event::{self, Event};
use crate::{CpuSet, Error, ProcessId};

/// How often to sample.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Rate {
    /// Samples in each second that a thread runs.
    Frequency(u64),
    /// Events from one sample to the next; nanoseconds for a clock.
    Period(u64),
}

impl Default for Rate {
    /// Just off 1 kHz, so as not to fall in step with the program's own timers.
    fn default() -> Self {
        Self::Frequency(999)
    }
}

/// How stacks are captured.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stacks {
    /// Only the running instruction.
    None,
    /// The kernel walks the stack: by frame pointers, or on Windows by its own unwinding tables.
    Walked,
    /// Registers and the top of the stack are copied, to be unwound by DWARF call-frame information.
    Copied {
        /// The most that is copied.
        bytes: u32,
    },
}

impl Stacks {
    /// A copy of the usual size.
    pub const COPIED: Self = Self::Copied { bytes: 16 << 10 };
    /// A perf record's size has 16 bits.
    pub const LARGEST_COPY: u32 = 65_528;
}

/// Whose work is sampled.
#[derive(Debug)]
pub enum Subject {
    /// A command to launch, with all that it starts.
    Command(Box<Command>),
    /// A running process with its threads, present and future; on Linux also its children.
    Process(ProcessId),
    /// The calling process. The calling thread, which drains, is left out where the system allows.
    OwnProcess,
    /// Everything that runs on any CPU.
    AllCpus,
    /// Everything that runs on these CPUs.
    Cpus(CpuSet),
}

/// What to sample. The default is the best measure of CPU time that the machine has.
#[derive(Clone, Debug, Default)]
pub struct Request {
    /// Empty for the default: cycles, or else a timer.
    pub(crate) events: Vec<Event>,
    /// Of every event. It is never 0. Absent for each occurrence of a tracepoint or a breakpoint, and
    /// [`Rate::default`] for all else.
    pub rate: Option<Rate>,
    /// Absent for the best that the system has.
    pub stacks: Option<Stacks>,
    /// Whether to record context switches, which give the time spent off the CPU.
    pub switches: bool,
    /// Samples memory accesses, in place of the events and their rate. By default these have no stacks.
    pub memory: Option<super::Memory>,
    /// Whether each sample is to hold the last branches that its thread took.
    pub branches: bool,
    /// The size of each CPU's buffer in the kernel. Absent to suit the rate and the stacks.
    pub buffer_bytes: Option<u64>,
    /// Where vendors' event names are looked up.
    pub tables: crate::table::Tables,
    /// The events are tracepoints, and each occurrence is recorded with its fields.
    pub(crate) traces: bool,
}

impl Request {
    /// Parses events in perf's syntax. Each item may be a list with commas. With none, the default is sampled.
    pub fn new(events: impl IntoIterator<Item = impl AsRef<str>>) -> Result<Self, Error> {
        let mut request = Self::default();
        for list in events {
            event::parse_into(list.as_ref(), &mut request.events)?;
        }
        Ok(request)
    }

    /// Records every occurrence of these tracepoints with its fields, and no stacks. Only Linux has them.
    pub fn tracing(tracepoints: impl IntoIterator<Item = impl AsRef<str>>) -> Result<Self, Error> {
        Ok(Self { stacks: Some(Stacks::None), traces: true, ..Self::new(tracepoints)? })
    }

    /// Whether events were named, so that no other may stand in.
    pub fn names_events(&self) -> bool {
        !self.events.is_empty()
    }
}
