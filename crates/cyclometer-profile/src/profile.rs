//! A recording, summed. Its size follows the number of distinct stacks, not of samples.

use crate::module::{AddressRole, Module, RelativeAddress, Symbol};
use crate::record::{Completeness, Event, EventId, Task, Timestamp};

/// An index into [`Profile::modules`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct ModuleId(pub u32);

/// An index into [`Profile::frames`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct FrameId(pub u32);

/// An index into [`Profile::stacks`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct StackId(pub u32);

/// An index into [`Profile::threads`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct ThreadIndex(pub u32);

/// A place in the code, before symbols.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Frame {
    /// Absent where no mapping held the address, which is then absolute.
    pub module: Option<ModuleId>,
    /// Absent in formats that hold names alone.
    pub address: Option<(RelativeAddress, AddressRole)>,
    /// What the recording itself calls it.
    pub symbol: Option<Box<Symbol>>,
}

/// A frame and what called it. A caller comes before its callees in [`Profile::stacks`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Stack {
    /// The innermost frame.
    pub frame: FrameId,
    /// The rest.
    pub caller: Option<StackId>,
}

/// A thread that was sampled.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Thread {
    /// Its ids.
    pub task: Task,
    /// Its last name.
    pub name: Option<String>,
}

/// The samples that agree in all but time.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Tally {
    /// What caused them.
    pub event: EventId,
    /// Whom they met.
    pub thread: ThreadIndex,
    /// Absent for samples with no address at all.
    pub stack: Option<StackId>,
    /// Of the stack.
    pub completeness: Completeness,
    /// How many.
    pub samples: u64,
    /// Their sum, in the event's unit.
    pub weight: u64,
}

/// When a [`Tally`] grew.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Moment {
    /// Of the sample, or of the start of a wait.
    pub time: Timestamp,
    /// An index into [`Profile::tallies`].
    pub tally: u32,
    /// By how many samples.
    pub samples: u64,
    /// By what weight.
    pub weight: u64,
}

/// Where the samples of a recording fell.
#[derive(Clone, Debug, Default)]
pub struct Profile {
    /// By [`EventId`].
    pub events: Vec<Event>,
    /// By [`ModuleId`].
    pub modules: Vec<Module>,
    /// By [`FrameId`].
    pub frames: Vec<Frame>,
    /// By [`StackId`].
    pub stacks: Vec<Stack>,
    /// By [`ThreadIndex`].
    pub threads: Vec<Thread>,
    /// In order of first appearance.
    pub tallies: Vec<Tally>,
    /// In order of time. Empty unless asked for, since it grows with every sample.
    pub timeline: Vec<Moment>,
    /// Records that were dropped while recording.
    pub dropped: u64,
    /// How often the kernel paused sampling.
    pub throttled: u64,
    /// What the reader must be told.
    pub warnings: Vec<String>,
    /// Whether any of the warnings is of a [`Record::Gap`](crate::record::Record::Gap).
    pub has_gaps: bool,
}

impl Profile {
    /// Whether records are known to be missing: lost, throttled, damaged, or beyond where the file was cut.
    pub fn is_incomplete(&self) -> bool {
        self.dropped > 0 || self.throttled > 0 || self.has_gaps
    }
}
