//! libpfm4's event names, such as `INST_RETIRED:ANY_P` and `amd64_fam19h_zen4::RETIRED_OPS:c=2`,
//! through the system's library.

#[cfg(feature = "libpfm")]
mod choice;
#[cfg(feature = "libpfm")]
mod errata;
#[cfg(feature = "libpfm")]
pub(crate) mod library;
#[cfg(all(test, feature = "libpfm", target_os = "linux", target_arch = "x86_64"))]
mod tests;

#[cfg(feature = "libpfm")]
pub(crate) use library::encode;
#[cfg(feature = "catalog")]
pub(crate) use library::events;

use crate::Reason;
use crate::table::Model;

/// One type of core.
#[derive(Clone, Copy, Debug)]
#[cfg_attr(not(feature = "libpfm"), allow(dead_code))]
pub(crate) struct Core<'a> {
    pub(crate) model: &'a Model,
    /// The kernel's name for its PMU, which tells the cores of a hybrid Intel CPU apart.
    pub(crate) pmu: &'a str,
}

/// The fields of a `perf_event_attr` that select an event.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Encoding {
    /// `PERF_TYPE_RAW` for an event of the core, or the type of a generic or software event.
    pub(crate) kind: u32,
    pub(crate) config: u64,
    pub(crate) config1: u64,
}

#[derive(Clone, Debug, PartialEq, Eq)]
#[cfg_attr(not(feature = "libpfm"), allow(dead_code))]
pub(crate) enum Failure {
    /// The library has this core's table, and no such event is in it.
    Unknown,
    /// There is no library, or no table to look in.
    Missing(Reason),
    /// The event exists, and what follows its name is wrong.
    Refused(String),
}

#[cfg(not(feature = "libpfm"))]
pub(crate) fn encode(_name: &str, _core: Core<'_>) -> Result<Encoding, Failure> {
    let reason = Reason::new(crate::Cause::NotBuilt, "this build cannot load libpfm4");
    Err(Failure::Missing(reason.with_remedy("cargo add cyclometer --features libpfm")))
}
