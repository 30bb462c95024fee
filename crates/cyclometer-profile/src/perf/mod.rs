//! Linux's records, and the perf.data files that hold them.
//!
//! [`read`] frames, inflates and orders a file's records for the [`Decoder`], which live capture uses too.
//! [`Writer`] saves a stream from any system as a perf.data.

mod abi;
mod attr;
mod decoder;
mod events;
mod features;
mod fields;
mod framing;
mod glimpse;
mod header;
mod maps;
mod names;
mod nodes;
mod order;
mod own;
mod reader;
mod simpleperf;
mod spe;
mod stack;
mod tracepoints;
mod zstd;

pub use crate::bytes::Words;
pub use abi::MAGIC;
pub use attr::Attr;
pub use decoder::{Decoder, Observer};
pub use fields::{Branch, Branches, Count, Counts, Registers, SampleFields, Weight};
pub(crate) use glimpse::{Glimpse, glimpse};
pub use header::recognises;
pub use own::{Extras, Writer};
pub(crate) use reader::SPLIT_BY_THREADS;
pub use reader::{Input, Reader, read};
