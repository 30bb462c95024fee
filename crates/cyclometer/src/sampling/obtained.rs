//! What a sampler really captures.

use super::{Rate, SampledMemory, Stacks};
use crate::{Reason, Scope};

/// The outcome of a [`Request`](super::Request) on this machine.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Obtained {
    /// At least one.
    pub events: Vec<SampledEvent>,
    /// How stacks are captured.
    pub stacks: Stacks,
    /// Whether context switches are recorded.
    pub switches: bool,
    /// Present if the samples are of memory accesses.
    pub memory: Option<SampledMemory>,
    /// Whether samples hold the last branches.
    pub branches: bool,
    /// How to read the items.
    pub format: Format,
    /// Each way in which this falls short of the request.
    pub notes: Vec<Reason>,
}

/// An event that is being sampled.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct SampledEvent {
    /// As the user wrote it, or the name of the default.
    pub name: String,
    /// Whether it counts nanoseconds.
    pub is_clock: bool,
    /// After any limit of the system's.
    pub rate: Rate,
    /// perf's `precise_ip`: from 0, where a sample may land well after its cause, to 3, where it cannot.
    pub precision: u8,
    /// Whom it sees, and in which modes.
    pub scope: Scope,
}

/// Which items a sampler gives. Any may also give [`Lost`](super::Item::Lost) and
/// [`Warning`](super::Item::Warning).
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Format {
    /// [`Item::Perf`](super::Item::Perf), with one layout for each event, and [`Item::Spe`](super::Item::Spe).
    Perf(Vec<PerfLayout>),
    /// [`Item::Etw`](super::Item::Etw).
    Etw {
        /// Of the events' times.
        ticks_per_second: u64,
    },
    /// The items that need no decoding.
    Decoded,
}

/// What it takes to decode one event's perf records.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct PerfLayout {
    /// A `struct perf_event_attr`.
    pub attr: Vec<u8>,
    /// The identifiers that its records bear.
    pub ids: Vec<u64>,
    /// The text of its `format` file, if its samples hold a tracepoint's fields.
    pub tracepoint_format: Option<String>,
}
