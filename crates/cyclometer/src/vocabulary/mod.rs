//! What each portable and cache name really counts, by system and CPU. A name that nothing there
//! counts stays unmapped, with the reason; no other cache or event stands in for it.

#[cfg(any(feature = "kpep", test))]
mod apple;
#[cfg(feature = "catalog")]
mod descriptions;
#[cfg(any(target_os = "linux", feature = "catalog", test))]
mod linux;
#[cfg(test)]
mod tests;
#[cfg(any(windows, test))]
mod windows;

#[cfg(feature = "kpep")]
pub(crate) use apple::APPLE_GAP;
#[cfg(any(feature = "kpep", test))]
pub(crate) use apple::on_apple;
#[cfg(any(target_os = "linux", feature = "catalog", test))]
pub(crate) use linux::on_linux;
#[cfg(any(windows, test))]
pub(crate) use windows::{meaning_on_windows, named_on_windows, on_windows};

use crate::event::{CacheEvent, Portable};

/// An event that is named alike on every machine.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Generic {
    Portable(Portable),
    Cache(CacheEvent),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Meaning {
    Mapped(&'static Row),
    /// Why nothing counts it. On Linux a later kernel may know better, so the open is still tried.
    Unmapped(&'static str),
    /// It is not the PMU's, or this CPU's mapping is not known here.
    Unknown,
}

#[derive(Debug, PartialEq, Eq)]
pub(crate) struct Row {
    event: &'static str,
    /// The vendor's or the system's names for it, best first, between spaces.
    natives: &'static str,
    /// What it counts, where that is not what its name says.
    note: &'static str,
}

const fn row(event: &'static str, natives: &'static str, note: &'static str) -> Row {
    Row { event, natives, note }
}

impl Generic {
    #[cfg(feature = "kpep")]
    pub(crate) fn of(selector: &crate::event::Selector) -> Option<Self> {
        use crate::event::Selector;
        match selector {
            Selector::Portable(portable) => Some(Self::Portable(*portable)),
            Selector::Cache(cache) => Some(Self::Cache(*cache)),
            _ => None,
        }
    }

    pub(crate) fn from_name(name: &str) -> Option<Self> {
        Portable::from_name(name).map(Self::Portable).or(CacheEvent::from_name(name).map(Self::Cache))
    }

    pub(crate) fn is_hardware(self) -> bool {
        match self {
            Self::Portable(portable) => portable as u8 <= Portable::ReferenceCycles as u8,
            Self::Cache(_) => true,
        }
    }

    /// Its row in the first of `tables` that has one. Without one it is a gap, if those are all known.
    fn look_up(self, tables: &[&'static [Row]], gap: Option<&'static str>) -> Meaning {
        for table in tables {
            for row in *table {
                if Self::from_name(row.event) == Some(self) {
                    return Meaning::Mapped(row);
                }
            }
        }
        gap.filter(|_| self.is_hardware()).map_or(Meaning::Unknown, Meaning::Unmapped)
    }
}

impl Meaning {
    /// The events that count it, best first.
    #[cfg_attr(not(any(windows, feature = "kpep")), allow(dead_code))]
    pub(crate) fn natives(self) -> impl Iterator<Item = &'static str> {
        match self {
            Self::Mapped(row) => row.natives.split_ascii_whitespace(),
            _ => "".split_ascii_whitespace(),
        }
    }

    /// What it counts, where its name would mislead.
    #[cfg_attr(not(any(target_os = "linux", windows, feature = "catalog")), allow(dead_code))]
    pub(crate) fn note(self) -> Option<&'static str> {
        match self {
            Self::Mapped(row) if !row.note.is_empty() => Some(row.note),
            _ => None,
        }
    }
}
