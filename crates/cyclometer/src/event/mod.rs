//! Events as users write them, before any machine is consulted.

mod cache;
mod names;
mod nearest;
mod pattern;
mod portable;
mod syntax;

pub(crate) use cache::{Cache, CacheEvent, CacheOperation};
pub(crate) use names::{ByPlanning, Names};
pub(crate) use nearest::nearest;
pub(crate) use pattern::matches;
pub use pattern::matches_wildcards;
pub(crate) use portable::Portable;
pub(crate) use syntax::{number, parse_into, parse_terms, raw_digits};

use crate::{Modes, Reading, Scope, Unit, Value};

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Event {
    /// The text as written, or the event's `name=` term.
    pub(crate) label: String,
    pub(crate) selector: Selector,
    pub(crate) modifiers: Modifiers,
    /// Events in one pair of braces are counted over the same window or not at all.
    pub(crate) group: Option<GroupId>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct GroupId(usize);

impl GroupId {
    /// The group of events that the hardware counts only together, though no braces were written.
    pub(crate) const IMPLIED: Self = Self(usize::MAX);
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Selector {
    Portable(Portable),
    Cache(CacheEvent),
    /// `r1a8`
    Raw(u64),
    /// `cpu/event=0xa8,umask=1/`. The name of an event may stand in the PMU's place.
    Pmu {
        pmu: String,
        terms: Vec<Term>,
    },
    /// `mem:0x1000/8:w`
    Breakpoint(Breakpoint),
    /// `sched:sched_switch`, where either half may hold `*` and `?`. libpfm4's `EVENT:UMASK` looks the same.
    Tracepoint {
        system: String,
        name: String,
    },
    /// A name for the back end to look up, which may be libpfm4's `pmu::EVENT:UMASK:c=1`.
    Native(String),
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Term {
    pub(crate) name: String,
    pub(crate) value: TermValue,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum TermValue {
    /// No `=`: the number 1, or the name of an event.
    Bare,
    Number(u64),
    Text(String),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Breakpoint {
    pub(crate) address: u64,
    pub(crate) length: Option<u64>,
    pub(crate) access: Access,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Access {
    Read,
    Write,
    ReadWrite,
    Execute,
}

/// The letters after an event, and the terms that every event takes, as perf defines them.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Modifiers {
    pub(crate) user: bool,
    pub(crate) kernel: bool,
    pub(crate) hypervisor: bool,
    pub(crate) guest: bool,
    pub(crate) host: bool,
    pub(crate) non_idle: bool,
    pub(crate) pinned: bool,
    pub(crate) exclusive: bool,
    /// The group may be split when it does not fit.
    pub(crate) weak: bool,
    /// The terms `period` and `freq`, which shape samples and do not change a count.
    pub(crate) period: Option<u64>,
    pub(crate) frequency: Option<u64>,
    /// The last of its terms that sets something which cyclometer sets for all events alike.
    pub(crate) ignored_term: Option<&'static str>,
}

impl Modifiers {
    /// The modes that were asked for by name, which a back end must not narrow on its own.
    pub(crate) fn modes(self) -> Option<Modes> {
        match (self.user, self.kernel, self.hypervisor) {
            (true, true, _) => Some(Modes::All),
            (true, false, _) => Some(Modes::User),
            (false, true, _) => Some(Modes::Kernel),
            (false, false, true) => Some(Modes::Hypervisor),
            (false, false, false) => None,
        }
    }
}

impl Event {
    pub(crate) fn plain(label: &str, selector: Selector) -> Self {
        Self { label: label.to_owned(), selector, modifiers: Modifiers::default(), group: None }
    }

    pub(crate) fn portable(&self) -> Option<Portable> {
        match self.selector {
            Selector::Portable(portable) => Some(portable),
            _ => None,
        }
    }

    /// A reading of this event, which stands at `position` in its request.
    pub(crate) fn reading(
        &self,
        position: usize,
        value: Value,
        source: &'static str,
        scope: Scope,
    ) -> Reading {
        let unit = self.portable().map_or(Unit::Events, Portable::unit);
        Reading {
            position,
            meaning: self.portable(),
            is_level: self.portable() == Some(Portable::PeakMemory),
            ..Reading::new(&self.label, value, unit, source, scope)
        }
    }
}

/// The names that mean something on every system, to suggest in place of an unknown one.
pub(crate) fn portable_names() -> impl Iterator<Item = String> {
    Portable::names().map(String::from).chain(CacheEvent::names())
}
