//! A copy of the totals, with its strings ready for C.

use std::ffi::CString;

use cyclometer::{Reading, Readings, Reason};

use crate::failure::Failure;
use crate::ledger::Total;

/// The header's `cyclometer_results`.
pub(crate) struct Results {
    pub(crate) regions: Vec<Region>,
    pub(crate) warning: Option<String>,
    /// That of the events in the environment, or of the first region that was used wrongly.
    pub(crate) misuse: Option<Failure>,
}

/// The header's `cyclometer_region`.
pub(crate) struct Region {
    pub(crate) name: CString,
    pub(crate) calls: u64,
    pub(crate) threads: u64,
    pub(crate) readings: Vec<Entry>,
    pub(crate) derived: Vec<Entry>,
}

/// The header's `cyclometer_value`.
pub(crate) struct Entry {
    pub(crate) reading: Reading,
    pub(crate) name: CString,
    pub(crate) unit: CString,
    pub(crate) source: CString,
    pub(crate) scope: CString,
    pub(crate) note: Option<CString>,
    pub(crate) cause: Option<CString>,
    pub(crate) reason: Option<CString>,
    pub(crate) remedy: Option<CString>,
}

impl Results {
    pub(crate) fn new(totals: &[Total], blank: &Readings, warning: Option<String>) -> Self {
        let region = |total: &Total| {
            let readings = total.readings(blank);
            Region {
                name: c_string(&total.name()),
                calls: total.calls,
                threads: total.threads,
                derived: readings.derived().into_iter().map(Entry::new).collect(),
                readings: readings.into_iter().map(Entry::new).collect(),
            }
        };
        Self {
            regions: totals.iter().map(region).collect(),
            warning,
            misuse: totals.iter().find_map(Total::misuse),
        }
    }
}

impl Region {
    pub(crate) fn values(&self) -> impl Iterator<Item = &Entry> {
        self.readings.iter().chain(&self.derived)
    }
}

impl Entry {
    fn new(reading: Reading) -> Self {
        let reason = reading.value().reason();
        Self {
            name: c_string(reading.name()),
            unit: c_string(reading.unit().name()),
            source: c_string(reading.source()),
            scope: c_string(&reading.scope().to_string()),
            note: reading.note().map(c_string),
            cause: reason.map(|reason| c_string(reason.cause().name())),
            reason: reason.map(Reason::text).map(c_string),
            remedy: reason.and_then(Reason::remedy).map(c_string),
            reading,
        }
    }
}

fn c_string(text: &str) -> CString {
    CString::new(text.replace('\0', "\\0")).unwrap_or_default()
}
