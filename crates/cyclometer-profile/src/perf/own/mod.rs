//! The perf.data files that `record` writes.
//!
//! They are ordinary files for perf, with records in order of time and stacks already unwound. What perf has
//! no place for goes where it does not look: into [notes](note), and into the reserved half of each
//! record's CPU field. Everything that a record needs comes before it, so any prefix of a file can be read.

mod chain;
mod extras;
mod note;
mod reader;
mod tables;
mod writer;

pub use extras::Extras;
pub(super) use note::version;
pub(super) use reader::read;
pub use writer::Writer;

/// The bits of a sample's reserved half. In a mapping's, the whole is the number of its module.
mod mark {
    use crate::record::Completeness::{self, *};

    /// By the value of the lowest three bits.
    pub(super) const COMPLETENESS: [Completeness; 5] = [Unknown, Complete, TooDeep, Broken, NotRecorded];
    pub(super) const UNTIMED: u32 = 1 << 3;
    /// The first address of the user's is a return address.
    pub(super) const USER_RETURNS: u32 = 1 << 4;
    /// The first address of the kernel's is.
    pub(super) const KERNEL_RETURNS: u32 = 1 << 5;
    pub(super) const HAS_ACCESS: u32 = 1 << 6;
    pub(super) const HAS_SOURCE: u32 = 1 << 7;
    /// Where the page's node starts, and the CPU's. Each is one more than its id, or 0 if it is not known.
    pub(super) const NODE: u32 = 8;
    pub(super) const CPU_NODE: u32 = 19;
    /// Linux has at most 1024 nodes.
    pub(super) const NODE_MASK: u32 = (1 << 11) - 1;
}
