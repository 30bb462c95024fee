//! An entry in the list of a machine's events.

use super::Placement;
use crate::backend::Backend;
use crate::event::{CacheEvent, Event, Portable, Selector};
use crate::linux::catalog::Described;
use crate::table::Tables;
use crate::vocabulary::Generic;
use crate::{Reason, Request};

/// Where a name comes from, in the order of a list.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Kind {
    /// A portable name for an event of the cores.
    Hardware,
    /// A portable name for an event of a cache.
    Cache,
    /// A portable name for what the system counts.
    Software,
    /// The system's own name: from sysfs, Apple's table or Windows's profile sources.
    System,
    /// A vendor's name for an event of the cores.
    Core,
    /// A vendor's name for an event outside the cores.
    Uncore,
    /// libpfm4's name.
    Libpfm,
    /// A tracepoint of Linux.
    Tracepoint,
}

/// Whether an event opens.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Opens {
    /// It does.
    Yes,
    /// It does not, or on another machine it would not.
    No(Reason),
    /// It is another machine's.
    Untried,
}

impl From<Option<Reason>> for Opens {
    fn from(obstacle: Option<Reason>) -> Self {
        obstacle.map_or(Self::Yes, Self::No)
    }
}

/// One name, on one PMU if it has an encoding of its own on each.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Listed {
    /// Where the name comes from.
    pub kind: Kind,
    /// The name to give, and its encoding.
    pub event: Placement,
    /// Its other names.
    pub aliases: Vec<String>,
    /// One line, or nothing.
    pub summary: String,
    /// More, where the vendor says more.
    pub details: String,
    /// The vendor has withdrawn the name.
    pub is_deprecated: bool,
    /// Whether it opens.
    pub opens: Opens,
}

impl Listed {
    pub(crate) fn new(kind: Kind, name: impl Into<String>, summary: impl Into<String>) -> Self {
        Self {
            kind,
            event: Placement::new(name),
            aliases: Vec::new(),
            summary: summary.into(),
            details: String::new(),
            is_deprecated: false,
            opens: Opens::Untried,
        }
    }

    /// The event that its name stands for.
    pub(crate) fn parsed(&self) -> Event {
        let parsed =
            Request::new([&self.event.name]).ok().and_then(|request| request.events.into_iter().next());
        parsed.unwrap_or_else(|| Event::plain(&self.event.name, Selector::Native(self.event.name.clone())))
    }
}

/// Chooses among entries before they are encoded and tried, which is the slow part.
#[derive(Clone, Copy)]
pub(crate) struct Wanted<'a> {
    pub(crate) test: &'a dyn Fn(&Listed) -> bool,
    pub(crate) is_search: bool,
}

/// The names that every system knows.
pub(crate) fn generic_events() -> impl Iterator<Item = Listed> {
    let portable = Portable::all().map(|event| {
        let generic = Generic::Portable(event);
        let kind = if generic.is_hardware() { Kind::Hardware } else { Kind::Software };
        let aliases = event.aliases().iter().map(|alias| (*alias).to_owned()).collect();
        Listed { aliases, ..Listed::new(kind, event.name(), generic.description()) }
    });
    let caches = CacheEvent::names().zip(CacheEvent::all());
    portable.chain(
        caches.map(|(name, event)| Listed::new(Kind::Cache, name, Generic::Cache(event).description())),
    )
}

/// The list of a system that answers for one event at a time.
pub(crate) fn listed_by_planning<B: Backend + ?Sized>(
    backend: &B,
    tables: &Tables,
    described: Option<&Described>,
    wanted: Wanted<'_>,
) -> Vec<Listed> {
    let own =
        backend.own_events().into_iter().map(|(name, summary)| Listed::new(Kind::System, name, summary));
    let mut listed: Vec<Listed> = generic_events().chain(own).filter(wanted.test).collect();
    let vendor_s = described.map(|described| described.list(wanted)).unwrap_or_default();
    listed.extend(vendor_s.into_iter().filter(|entry| entry.kind == Kind::Core));
    // A few at a time, since planning also packs them.
    for entries in listed.chunks_mut(16) {
        let Ok(nothing) = Request::new([""; 0]) else { continue };
        let request = Request {
            events: entries.iter().map(Listed::parsed).collect(),
            ..nothing.tables(tables.clone())
        };
        let Ok(placed) = backend.lay_out(&request, None) else { continue };
        for (entry, (_, placement)) in entries.iter_mut().zip(placed) {
            entry.opens = placement.obstacle.clone().into();
            if entry.kind != Kind::Core {
                entry.event = placement;
            }
        }
    }
    listed
}
