//! Sampling through ETW.
//!
//! A request becomes a [choice] of sources, whose [intervals] are set for the whole machine. A logger then
//! reports every process. Its records gather in an [inbox], which puts them in order, and pass a [sieve] that
//! keeps the subject's. A [preamble] adds what a merged file would have, and a live session lacks.

mod capture;
mod choice;
mod inbox;
mod intervals;
mod preamble;
mod sieve;

pub(super) use capture::Capture;
