//! Live capture as a stream of records.
//!
//! The first use of a module's unwinding data can take longer than a kernel buffer lasts. So one thread only
//! drains, and another decodes and unwinds:
//!
//! ```text
//! Sampler ──drain──► queue ──decode, unwind──► Output
//! ```

mod accesses;
mod build_ids;
mod decode;
mod kernel;
mod layout;
mod nodes;
mod recorder;
mod region;
mod saver;
mod tracer;

pub use layout::{linked_mappings, running_mappings};
pub use recorder::{Output, Recorder};
pub use region::{Profiler, Recording, SamplingError};
pub use saver::Saver;
pub use tracer::Tracer;
