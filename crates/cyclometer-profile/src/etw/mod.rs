//! Event Tracing for Windows.
//!
//! ```text
//! etl::File ──┐                                  ┌ tasks
//!             ├─► Event ─► Happening ─► Decoder ─┼ images ─► Backlog ─► Records
//! Live ───────┘                                  └ sources
//! ```
//!
//! [`etl::File`] knows the container and nothing of profiles. A file says much only at its end, so a
//! first pass gathers that as hindsight for the decoder.

mod abi;
mod backlog;
mod decoder;
pub mod etl;
mod event;
mod happening;
mod hindsight;
mod images;
mod kernel;
mod live;
mod sources;
mod tasks;
#[cfg(test)]
mod tests;

pub use event::{Clock, Event, PointerSize, Ticks};
pub use live::Live;
