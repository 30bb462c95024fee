//! A `cargo bench` harness that reports time, counters, and exact instruction counts even on a machine
//! with no PMU. Every value is exact, a marked estimate, or unavailable with its cause and a remedy.
//!
//! ```toml
//! [[bench]]
//! name = "parse"
//! harness = false
//! ```
//!
//! ```
//! use std::hint::black_box;
//!
//! fn main() -> std::process::ExitCode {
//!     let mut suite = cyclometer_bench::Suite::from_args();
//!     let text = "1234.5678";
//!     suite.bench("parse", || black_box(text).parse::<f64>()).bytes(9);
//!     suite.run()
//! }
//! ```
//!
//! [`Suite`] registers cases, [`Bencher`] has the forms that need setup, and [`Workload`] measures one
//! long run. `cargo bench --bench parse -- --help` lists the options.
//!
//! Without a PMU, instructions are counted in a second run of the executable, so `main` should
//! register the same cases each time.
#![allow(clippy::needless_doctest_main)]

#[allow(unsafe_code)]
mod allocator;
mod bencher;
mod case;
mod compare;
mod counting;
mod instructions;
mod journal;
mod loops;
mod matrix;
mod metrics;
mod options;
mod passes;
mod progress;
mod report;
mod results;
mod sample;
mod session;
mod statistics;
mod suite;
#[allow(unsafe_code)]
mod sys;
mod timing;
#[doc(hidden)]
mod worker;
mod workload;

pub use allocator::CountingAllocator;
pub use bencher::Bencher;
pub use case::Case;
pub use matrix::Matrix;
pub use suite::Suite;
pub use workload::{PageCache, Workload};

/// What cyclometer's own crates build on. It is no part of the stable API.
#[doc(hidden)]
pub mod engine {
    pub use crate::compare::{Baselines, Contest, Match};
    pub use crate::instructions::{Step, step_through, under_callgrind};
    pub use crate::options::{Options, UsageError, parse_duration};
    pub use crate::sample::Sample;
    pub use crate::session::Session;
    pub use crate::timing::Pace;
    pub use crate::worker::{
        Address, Errand, Observer, Printing, Ready, Reply, Request, Times, Work, Worker,
    };
    pub use crate::worker::{OWNER_VARIABLE, Program, WORKER_FLAG};
}
