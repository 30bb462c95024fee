//! Another run of a bench executable, which runs one named case for n iterations on request.
//!
//! Requests are lines on its standard input. Replies are marked lines on its standard error, so that
//! a body may print what it likes. Cases must be selected in the order in which they are registered.
//! At the end of its input the worker passes over the remaining cases and lets `main` finish.
//!
//! The two sides of a comparison may have been built with different releases, so lines may be added to
//! the protocol and never changed.

mod client;
mod group;
mod program;
mod protocol;
mod server;

pub(crate) use self::client::{Heard, Ran};
pub use self::client::{Printing, Worker};
pub(crate) use self::program::ERRAND_VARIABLE;
pub use self::program::{Errand, Program};
pub use self::protocol::{Address, Observer, Ready, Reply, Request, Times, Work};
pub(crate) use self::server::{begin, offer, orders, send};

/// The argument that makes a bench executable a worker. Its presence in a file also marks one.
pub const WORKER_FLAG: &str = "--cyclometer-worker-1";

/// Names a file that `cyclometer bench` keeps locked, so that what it runs through cargo can end with it.
pub const OWNER_VARIABLE: &str = "CYCLOMETER_OWNER_LOCK";
