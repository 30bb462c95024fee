//! What an event's name comes to on this machine.

use crate::catalog::Catalog;
use crate::{Error, Reason, Request};

/// How one PMU is programmed for one event. A field is empty where it does not apply, or is not known.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Encoding {
    /// The event as it was written.
    pub name: String,
    /// The vendor's or the system's name for it.
    pub native_name: Option<String>,
    /// Linux's name for the PMU.
    pub pmu: Option<String>,
    /// The kind of `perf_event_attr` that `config` is for, such as `hardware`, `software` or `raw`.
    pub kind: Option<&'static str>,
    /// The event selector, without mode bits.
    pub config: Option<u64>,
    /// The value of its second register.
    pub config1: Option<u64>,
    /// Why the event cannot be counted here.
    pub obstacle: Option<Reason>,
}

impl Request {
    /// The encoding of each event on each PMU that has it, as `cyclometer plan` shows them. Where a
    /// virtual machine hides the PMU, they are those of the CPU's model. It needs the feature `catalog`.
    ///
    /// ```
    /// for encoding in cyclometer::Request::new(["instructions", "L1-dcache-load-misses"])?.encodings()? {
    ///     println!("{} is {:x?}", encoding.name, encoding.config);
    /// }
    /// # Ok::<(), cyclometer::Error>(())
    /// ```
    pub fn encodings(&self) -> Result<Vec<Encoding>, Error> {
        let placements = Catalog::here(self.tables.clone()).plan(self)?.into_iter().flatten();
        Ok(placements
            .map(|placed| Encoding {
                name: placed.name,
                native_name: placed.native,
                pmu: placed.pmu,
                kind: placed.kind,
                config: placed.config,
                config1: placed.config1,
                obstacle: placed.obstacle,
            })
            .collect())
    }
}
