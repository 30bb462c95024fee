//! Where and how an event is counted.

use crate::{Modes, Reason};

/// One event on one PMU. A field is empty where it does not apply, or is not known.
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct Placement {
    /// The event as it was written.
    pub name: String,
    /// Its group, numbered from 1.
    pub group: Option<usize>,
    /// Linux's name for the PMU, without the number of a device's instance.
    pub pmu: Option<String>,
    /// The vendor's or the system's name for the event.
    pub native: Option<String>,
    /// The kind of `perf_event_attr` that `config` is for, such as `hardware` or `raw`.
    pub kind: Option<&'static str>,
    /// The event selector, without mode bits.
    pub config: Option<u64>,
    /// The value of its second register.
    pub config1: Option<u64>,
    /// That of its third.
    pub config2: Option<u64>,
    /// What macOS programs: the selector and the mode bits.
    pub word: Option<u64>,
    /// The modes that its counter sees.
    pub modes: Option<Modes>,
    /// Its counter, numbered as in its [`Bank`].
    pub counter: Option<u32>,
    /// The counters that could count it.
    pub eligible: Vec<u32>,
    /// Any other limit on what it can be counted with.
    pub constraints: Vec<&'static str>,
    /// What it really counts, where its name would mislead.
    pub note: Option<String>,
    /// Why it does not open, or would not.
    pub obstacle: Option<Reason>,
}

impl Placement {
    pub(crate) fn new(name: impl Into<String>) -> Self {
        Self { name: name.into(), ..Self::default() }
    }
}

impl From<crate::kpep::Placement> for Placement {
    fn from(placed: crate::kpep::Placement) -> Self {
        let crate::kpep::Placement { name, native, counter, config, word, modes, doubt, .. } = placed;
        Self { native, counter, config, word, modes, obstacle: doubt, ..Self::new(name) }
    }
}

/// The counters of one PMU.
///
/// They are numbered as Linux does it: Intel's fixed counters from 32, and Arm's cycle counter 31.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Bank {
    /// Linux's name for the PMU.
    pub pmu: String,
    /// Those that take any of several events.
    pub general: Vec<u32>,
    /// Those that count one event each.
    pub fixed: Vec<u32>,
    /// The model's number of counters is not known, so this is the least that is usual.
    pub is_assumed: bool,
}
