//! The C library. `include/cyclometer.h` is its reference.
//!
//! Each thread has its own counters and its own [`ledger`], so regions on different threads never wait
//! for each other. The [`process`] keeps the events, and sums the ledgers when results are asked for.

#[cfg(panic = "abort")]
compile_error!("a panic must unwind, so that it becomes a status and does not end the caller's program");

#[allow(unsafe_code)]
mod accessors;
mod boundary;
#[allow(unsafe_code)]
mod exports;
mod failure;
mod ledger;
mod process;
mod report;
mod results;
#[allow(unsafe_code)]
mod sys;
mod thread;
