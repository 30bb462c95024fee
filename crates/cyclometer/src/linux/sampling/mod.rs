//! Sampling through `perf_event_open`.
//!
//! Events are [chosen](choice), [rings] are mapped, and the events are [attached](attach) to the
//! subject, in the order that [`start`] gives. The [capture] then drains the rings.

mod attach;
pub(super) mod attr;
mod aux_area;
mod branches;
mod capture;
pub(super) mod choice;
mod edge;
mod existing;
mod memory;
pub(super) mod probe;
pub(super) mod record;
mod rings;
mod start;
mod tracepoints;
mod watch;

#[cfg(target_os = "linux")]
pub(crate) use attr::ATTR_BYTES;
pub(crate) use attr::SamplingAttr;
pub(crate) use edge::{RingMemory, SamplingSys, Tracing};
pub(super) use start::start;
