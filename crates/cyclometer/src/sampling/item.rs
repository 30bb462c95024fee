//! What is captured. Items own their data, so that another thread can decode them.

use std::time::Duration;

use crate::{CpuId, ProcessId, Reason, ThreadId};

/// One thing that a sampler captured.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Item {
    /// One perf record, from its header on.
    Perf(Vec<u8>),
    /// A piece of what Arm's SPE wrote.
    Spe(Box<super::SpeChunk>),
    /// One ETW event.
    Etw(EtwEvent),
    /// A decoded sample.
    Sample(Sample),
    /// A Mach-O image, before the first sample in it.
    Image(Image),
    /// The process's images no longer hold, as when it runs another program.
    Exec(ProcessId),
    /// A thread's name.
    Name(ProcessId, ThreadId, String),
    /// A decoded context switch.
    Switch(ProcessId, ThreadId, Duration, SwitchKind),
    /// This many records were dropped, beyond those that other items tell of.
    Lost(u64),
    /// Why samples are missing, in a number that is not known.
    Warning(Reason),
}

/// The parts of an `EVENT_RECORD` that sampling needs.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct EtwEvent {
    /// The GUID, as it is written.
    pub provider: u128,
    /// The event's type.
    pub opcode: u8,
    /// Of the payload's layout.
    pub version: u8,
    /// The header's flags, which give the size of the payload's pointers.
    pub flags: u16,
    /// From the header. For kernel events it is often not the subject.
    pub process: u32,
    /// From the header, likewise.
    pub thread: u32,
    /// In the ticks of [`Format::Etw`](super::Format::Etw).
    pub time: u64,
    /// Where it was logged.
    pub cpu: u16,
    /// The user data.
    pub payload: Vec<u8>,
}

/// One observation of a thread.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Sample {
    /// The index in [`Obtained::events`](super::Obtained::events).
    pub event: usize,
    /// Whom it met.
    pub process: ProcessId,
    /// Which of its threads.
    pub thread: ThreadId,
    /// On the capture's own clock.
    pub time: Duration,
    /// Where.
    pub cpu: Option<CpuId>,
    /// The events, or nanoseconds, that it stands for.
    pub weight: u64,
    /// The running instruction, then return addresses. Empty if the thread was in user mode.
    pub kernel_stack: Vec<u64>,
    /// The running instruction, then return addresses.
    pub user_stack: Vec<u64>,
    /// Of the user stack.
    pub completeness: Completeness,
}

/// Whether a stack reaches its thread's first function.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Completeness {
    /// It does.
    Complete,
    /// The copy of the stack, or the limit on depth, ended first.
    TooDeep,
    /// A frame had no usable unwinding data or frame pointer.
    Broken,
    /// The recording does not tell. The outermost function's name may.
    Unknown,
    /// Only the running instruction was recorded.
    NotRecorded,
}

/// A Mach-O image in a process.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Image {
    /// Absent for the kernel's.
    pub process: Option<ProcessId>,
    /// The address of its header.
    pub start: u64,
    /// Of its code, in bytes from the header.
    pub length: u64,
    /// Where it was loaded from.
    pub path: String,
    /// Its `LC_UUID`.
    pub uuid: Option<[u8; 16]>,
}

/// Which way a thread moved.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SwitchKind {
    /// Onto a CPU.
    In,
    /// Off it, to wait.
    Blocked,
    /// Off it, though it could have run on.
    Preempted,
}
