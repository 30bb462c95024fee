//! Sampled profiles from Linux, macOS and Windows.
//!
//! Live capture and the saved files of every system become one stream of records, which sums to a
//! profile. Symbols are a lazy layer on top of that.
//!
//! A [`Profiler`] samples a region of the calling program, and [`Hotspots`] reads a saved recording.
//! [`MemoryAccesses`] and [`HotBranches`] read its data addresses and its branch records.
//! A [`Tracer`] follows system calls and other kernel events.

pub mod branches;
pub mod memory;

mod bytes;

// What the `cyclometer` command builds on. These modules are no part of the stable API.
#[doc(hidden)]
pub mod apple;
#[doc(hidden)]
pub mod data_source;
#[doc(hidden)]
pub mod diff;
#[doc(hidden)]
pub mod error;
#[doc(hidden)]
pub mod etw;
#[doc(hidden)]
pub mod export;
#[doc(hidden)]
pub mod input;
#[doc(hidden)]
pub mod kept;
#[doc(hidden)]
pub mod live;
#[doc(hidden)]
pub mod module;
#[doc(hidden)]
pub mod perf;
#[doc(hidden)]
pub mod profile;
#[doc(hidden)]
pub mod record;
#[doc(hidden)]
pub mod spe;
#[doc(hidden)]
pub mod sum;
#[doc(hidden)]
pub mod symbols;
#[doc(hidden)]
pub mod trace;
#[doc(hidden)]
pub mod unwind;
#[doc(hidden)]
pub mod view;

pub use branches::HotBranches;
pub use error::Unreadable;
pub use live::{Profiler, Recording, SamplingError, Tracer};
pub use memory::MemoryAccesses;
pub use trace::{FieldValue, KernelEvent, SystemCallTotals, TraceSummary};
pub use view::{CodePlace, HotFunction, HotLine, Hotspots};
