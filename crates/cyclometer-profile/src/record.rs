//! The one stream that live capture and every file format become.
//!
//! Records come in order of time, and an [`Event`] comes before its first sample.

use std::num::NonZeroU16;
use std::time::Duration;

pub use cyclometer::sampling::{Completeness, SwitchKind};
pub use cyclometer::topology::NodeId;
use cyclometer::{CpuId, ProcessId, ThreadId};

use crate::module::{AddressRole, Module, RelativeAddress, Symbol, VirtualAddress};

/// An event's place among those that the stream has declared.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct EventId(pub u32);

/// Nanoseconds on the recording's own clock.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Timestamp(pub u64);

impl Timestamp {
    /// Zero if `earlier` is not.
    pub fn since(self, earlier: Self) -> Duration {
        Duration::from_nanos(self.0.saturating_sub(earlier.0))
    }
}

/// A thread, and the process that it belongs to.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Task {
    /// The process.
    pub process: ProcessId,
    /// The thread.
    pub thread: ThreadId,
}

/// What a sample's weight measures.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum WeightUnit {
    /// Time.
    Nanoseconds,
    /// Occurrences of the event.
    Occurrences,
    /// The recording gives no weights, so each sample weighs 1.
    Samples,
}

/// Something that was sampled.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Event {
    /// As the recording names it.
    pub name: String,
    /// Of its samples' weights.
    pub unit: WeightUnit,
}

/// One level of a sampled stack.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum StackEntry {
    /// To be placed by the process's mappings.
    User(VirtualAddress, AddressRole),
    /// To be placed by the kernel's mappings.
    Kernel(VirtualAddress, AddressRole),
    /// Placed or named by the tool that made the recording.
    Described(Box<DescribedFrame>),
}

/// Whatever a format that has no mappings says of a frame.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct DescribedFrame {
    /// The module.
    pub module: Option<Module>,
    /// The place in the module.
    pub address: Option<(RelativeAddress, AddressRole)>,
    /// Serves where the module's own symbols are not at hand.
    pub symbol: Option<Symbol>,
}

/// One observation of a thread.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Sample {
    /// What caused it.
    pub event: EventId,
    /// Whom it met.
    pub task: Task,
    /// When.
    pub time: Option<Timestamp>,
    /// Where.
    pub cpu: Option<CpuId>,
    /// More than 1 in formats that hold sums.
    pub count: u64,
    /// Of all `count` samples, in the event's unit.
    pub weight: u64,
    /// Innermost first.
    pub stack: Vec<StackEntry>,
    /// Of the stack.
    pub completeness: Completeness,
    /// The data that the instruction touched, if the event records that.
    pub access: Option<Box<Access>>,
    /// The last branches that the thread took, newest first.
    pub branches: Vec<TakenBranch>,
}

/// Linux's `perf_mem_data_src`, to which every engine's account of an access is translated.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct DataSource(pub u64);

/// A sampled load, store, page fault or hit of a watchpoint. What was not measured is absent, never 0.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Access {
    /// Of the data.
    pub address: Option<VirtualAddress>,
    /// In cycles, by the engine's own measure.
    pub latency: Option<u64>,
    /// What served it.
    pub source: Option<DataSource>,
    /// In bytes.
    pub page_size: Option<u64>,
    /// Where the page lay.
    pub node: Option<NodeId>,
    /// Where the thread ran.
    pub cpu_node: Option<NodeId>,
}

/// One entry of the hardware's record of branches. Addresses with the top bit set are the kernel's.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct TakenBranch {
    /// The branch instruction.
    pub from: VirtualAddress,
    /// Its target.
    pub to: VirtualAddress,
    /// Absent where the hardware does not tell.
    pub is_mispredicted: Option<bool>,
    /// Since the branch before it.
    pub cycles: Option<NonZeroU16>,
}

impl TakenBranch {
    /// From the three words of a `perf_branch_entry`.
    pub fn from_perf(from: u64, to: u64, flags: u64) -> Self {
        Self {
            from: VirtualAddress(from),
            to: VirtualAddress(to),
            is_mispredicted: (flags & 3 != 0).then_some(flags & 1 != 0),
            cycles: NonZeroU16::new((flags >> 4) as u16),
        }
    }
}

/// Memory, which replaces whatever it overlaps.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Mapping {
    /// Absent for the kernel's, which every process shares.
    pub process: Option<ProcessId>,
    /// The first address.
    pub start: VirtualAddress,
    /// In bytes.
    pub length: u64,
    /// What `start` is in the module.
    pub offset: RelativeAddress,
    /// What was mapped.
    pub module: Module,
}

/// Samples that are missing.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Loss {
    /// This many records were dropped.
    Dropped(u64),
    /// The kernel paused sampling once, for an unknown number of samples.
    Throttled,
}

/// One step of a recording.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Record {
    /// Declares the next [`EventId`], from 0.
    Event(Event),
    /// An observation.
    Sample(Sample),
    /// New executable memory.
    Map(Mapping),
    /// New memory that is not executable.
    DataMap(Mapping),
    /// A new thread, or a new process that starts with its parent's mappings.
    Fork {
        /// The creator.
        parent: Task,
        /// The created.
        child: Task,
    },
    /// The process dropped its mappings to run another program.
    Exec(ProcessId),
    /// A thread got a name.
    Name(Task, String),
    /// A thread ended.
    Exit(Task),
    /// A context switch.
    Switch(Task, Timestamp, SwitchKind),
    /// A gap that the kernel reported.
    Loss(Loss),
    /// Any other gap, in words, such as where a damaged file ended. Totals are then too low.
    Gap(String),
    /// Something else that whoever reads the profile must be told.
    Warning(String),
}

/// Takes a stream.
pub trait Sink {
    /// Takes its next record.
    fn take(&mut self, record: Record);

    /// Comes before a sample on this CPU, in a recording that names the kinds of core.
    fn core_kind(&mut self, _cpu: CpuId, _is_efficiency_core: bool) {}

    /// A sink that answers gets the kernel's events with their fields, in place of any [`Sample`].
    fn kernel_events(&mut self) -> Option<&mut dyn crate::trace::Receiver> {
        None
    }
}

impl Sink for Vec<Record> {
    fn take(&mut self, record: Record) {
        self.push(record);
    }
}
