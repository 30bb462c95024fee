//! The one list of metrics, which drives selection, tables and documents.

use cyclometer::Unit;

/// Where a metric's value comes from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Origin {
    /// The best of the PMU, callgrind and single-stepping.
    Ladder,
    /// The counting library's event of the same name.
    Event,
    /// The counting library's event of this name.
    Alias(&'static str),
    /// The ratio of two events.
    Ratio(&'static str, &'static str),
    /// The share of bytes read that did not come from a device.
    HitRate,
    AllocationCalls,
    AllocationBytes,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Class {
    /// Barely disturbs the body, and may be a headline or a gate.
    Quantitative,
    /// Only explains.
    Diagnostic,
}

/// What happens to a metric that nobody named.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Presence {
    Column,
    /// In documents, and not in the table.
    Recorded,
    /// A column of the workload table only.
    WorkloadColumn,
    Absent,
}

#[derive(Debug)]
pub(crate) struct Metric {
    pub(crate) name: &'static str,
    pub(crate) unit: Unit,
    pub(crate) origin: Origin,
    pub(crate) class: Class,
    pub(crate) presence: Presence,
}

use Class::*;
use Origin::*;
use Presence::*;
use Unit::{Bytes, Events, Fraction, Nanoseconds};

const fn metric(name: &'static str, unit: Unit, origin: Origin, class: Class, presence: Presence) -> Metric {
    Metric { name, unit, origin, class, presence }
}

pub(crate) const INSTRUCTIONS: &str = cyclometer_compare::INSTRUCTIONS;
pub(crate) const SYSCALLS: &str = "syscalls";

/// What stands beside time in a comparison unless others are chosen.
pub(crate) const COMPARED: [&str; 2] = [INSTRUCTIONS, "allocations"];

/// In the order of the columns. The defaults are fixed within a schema version.
pub(crate) static CATALOG: [Metric; 29] = [
    metric(INSTRUCTIONS, Events, Ladder, Quantitative, Column),
    metric("kernel-instructions", Events, Alias("instructions:k"), Quantitative, Absent),
    metric("cycles", Events, Event, Quantitative, Column),
    metric("ipc", Unit::Ratio, Ratio("instructions", "cycles"), Diagnostic, Column),
    metric("branches", Events, Event, Quantitative, Recorded),
    metric("branch-misses", Events, Event, Quantitative, Recorded),
    metric("branch-miss-rate", Fraction, Ratio("branch-misses", "branches"), Diagnostic, Column),
    metric("cache-references", Events, Event, Quantitative, Recorded),
    metric("cache-misses", Events, Event, Quantitative, Recorded),
    metric("cache-miss-rate", Fraction, Ratio("cache-misses", "cache-references"), Diagnostic, Column),
    metric("page-faults", Events, Event, Quantitative, Column),
    metric("allocations", Events, AllocationCalls, Quantitative, Column),
    metric("allocated-bytes", Bytes, AllocationBytes, Quantitative, Column),
    metric(SYSCALLS, Events, Alias("raw_syscalls:sys_enter"), Quantitative, Absent),
    metric("task-clock", Nanoseconds, Event, Quantitative, Absent),
    metric("minor-faults", Events, Event, Quantitative, Absent),
    metric("major-faults", Events, Event, Quantitative, Absent),
    metric("context-switches", Events, Event, Diagnostic, Absent),
    metric("voluntary-switches", Events, Event, Diagnostic, Absent),
    metric("involuntary-switches", Events, Event, Diagnostic, Absent),
    metric("cpu-migrations", Events, Event, Diagnostic, Absent),
    metric("read-calls", Events, Event, Quantitative, Absent),
    metric("write-calls", Events, Event, Quantitative, Absent),
    metric("read-bytes", Bytes, Event, Quantitative, Absent),
    metric("write-bytes", Bytes, Event, Quantitative, Absent),
    metric("disk-read-bytes", Bytes, Event, Quantitative, WorkloadColumn),
    metric("disk-write-bytes", Bytes, Event, Quantitative, Absent),
    metric("page-cache-hit-rate", Fraction, HitRate, Diagnostic, Absent),
    metric("peak-memory", Bytes, Event, Diagnostic, Absent),
];

pub(crate) fn find(name: &str) -> Option<&'static Metric> {
    CATALOG.iter().find(|metric| metric.name == name)
}

impl Metric {
    /// The events that must be counted to give it.
    pub(crate) fn events(&self) -> Vec<&'static str> {
        match self.origin {
            Event => vec![self.name],
            Alias(event) => vec![event],
            Ratio(top, bottom) => vec![top, bottom],
            HitRate => vec!["disk-read-bytes", "read-bytes"],
            Ladder | AllocationCalls | AllocationBytes => Vec::new(),
        }
    }

    pub(crate) fn needs_allocator(&self) -> bool {
        matches!(self.origin, AllocationCalls | AllocationBytes)
    }
}

impl Class {
    pub(crate) fn name(self) -> &'static str {
        match self {
            Quantitative => "quantitative",
            Diagnostic => "diagnostic",
        }
    }
}

/// A reading that may be tracked or gated. Whatever does so takes this type.
pub(crate) struct Gateable<'a>(&'a cyclometer::Reading);

impl<'a> Gateable<'a> {
    /// Events and declared metrics outside the catalog are their author's responsibility.
    pub(crate) fn new(reading: &'a cyclometer::Reading) -> Option<Self> {
        find(reading.name()).is_none_or(|metric| metric.class == Quantitative).then_some(Self(reading))
    }

    pub(crate) fn reading(&self) -> &'a cyclometer::Reading {
        self.0
    }
}
