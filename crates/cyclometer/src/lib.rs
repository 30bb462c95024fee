//! CPU performance counters that never give a wrong number without a word.
//!
//! Every [`Value`] is exact, a marked estimate, or unavailable with its cause and a remedy. What the
//! machine cannot count narrows the result; it does not fail the call.
//!
//! ```
//! let mut data: Vec<u32> = (0..10_000).rev().collect();
//! let mut counters = cyclometer::Counters::open(["instructions", "cycles", "page-faults"])?;
//! let ((), readings) = counters.measure(|| data.sort());
//! println!("{readings}");
//! # Ok::<(), cyclometer::Error>(())
//! ```
//!
//! For more control, a [`Request`] names events and a [`Target`], its [`Plan`] divides them into
//! passes that fit the hardware, and [`Counters`] reads them. [`Survey`] says what this machine can
//! measure, and why not the rest.
//!
//! | Feature | Adds |
//! |---|---|
//! | `kpep` | Apple's event names and configurable counters, on macOS |
//! | `libpfm` | libpfm4's event names on Linux, if the system has that library |
//! | `catalog` | Both of those, and `Request::encodings` |
//! | `pin` | Pinning to CPUs or to a kind of core |
//! | `topology` | Pinning, the machine's layout, and the NUMA node of a page |
//!
//! The other features, and the items that these pages do not show, serve cyclometer's own crates and
//! may change in any release.

mod backend;
#[cfg(feature = "catalog")]
#[doc(hidden)]
pub mod catalog;
mod counters;
// Each back end also builds in the tests of every other system, without its real edge.
#[cfg(any(target_os = "macos", test))]
#[cfg_attr(not(target_os = "macos"), allow(dead_code, unused_imports))]
mod darwin;
#[cfg(feature = "catalog")]
mod encoding;
mod error;
#[cfg_attr(not(target_os = "linux"), allow(dead_code, unused_imports))]
mod event;
mod host;
mod ids;
#[cfg(feature = "kpep")]
#[doc(hidden)]
pub mod kpep;
#[cfg(any(target_os = "linux", feature = "catalog", test))]
#[cfg_attr(not(target_os = "linux"), allow(dead_code, unused_imports))]
mod linux;
#[doc(hidden)]
pub mod maps;
mod metric;
mod order;
#[cfg(any(target_os = "linux", feature = "catalog", test))]
mod pfm;
#[cfg(feature = "pin")]
pub mod pin;
mod plan;
mod quantity;
mod reading;
mod readings;
#[cfg_attr(not(target_os = "linux"), allow(dead_code))]
mod reason;
#[cfg(any(windows, feature = "catalog", test))]
#[cfg_attr(not(windows), allow(dead_code))]
mod registration;
mod request;
mod running;
#[cfg(feature = "sampling")]
#[doc(hidden)]
pub mod sampling;
mod scope;
#[cfg(feature = "kpep")]
mod slots;
mod survey;
#[allow(unsafe_code)]
mod sys;
#[doc(hidden)]
pub mod table;
mod text;
#[cfg(feature = "topology")]
pub mod topology;
#[cfg(any(not(any(target_os = "linux", target_os = "macos", windows)), test))]
mod unsupported;
mod value;
#[cfg(any(target_os = "linux", windows, feature = "kpep", test))]
mod vocabulary;
#[cfg(any(windows, test))]
#[cfg_attr(not(windows), allow(dead_code, unused_imports))]
mod windows;

pub use counters::{Counters, Snapshot};
#[cfg(feature = "catalog")]
pub use encoding::Encoding;
pub use error::Error;
#[doc(hidden)]
pub use event::matches_wildcards;
pub use host::Host;
pub use ids::{CpuId, CpuSet, ProcessId, ThreadId};
pub use metric::Metrics;
#[doc(hidden)]
pub use metric::Ratio;
pub use plan::{Pass, Plan};
pub use quantity::{Amount, Unit};
pub use reading::{Part, Reading, Slice};
pub use readings::Readings;
pub use reason::{Cause, Reason};
pub use request::{Request, Split, Target};
pub use running::Running;
pub use scope::{Modes, Scope};
pub use survey::{Capability, Facility, Feature, Status, Survey, Verification};
#[doc(hidden)]
pub use text::decode_text;
pub use value::Value;
