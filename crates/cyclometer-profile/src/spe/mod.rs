//! The records of Arm's Statistical Profiling Extension, live or saved.
//!
//! The CPU writes a run of [`Packet`]s for each [`Operation`] that it samples. The format is in the Arm
//! Architecture Reference Manual, "Statistical Profiling Extension Sample Record Specification".

mod cores;
mod operation;
mod packet;

pub use cores::Midr;
pub use operation::{Operation, Operations, operations};
pub use packet::Packet;
