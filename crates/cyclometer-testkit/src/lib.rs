//! Support for cyclometer's own tests: visible skips, emulated guests, other users, scratch space.

#[cfg(target_os = "linux")]
pub mod aftermath;
#[allow(unsafe_code)]
mod allocations;
mod guest;
mod keys;
mod mutation;
mod saved;
mod schema;
mod scratch;
#[cfg(unix)]
mod signals;
mod skip;
mod snapshot;
#[cfg(unix)]
mod users;
mod waiting;

pub use allocations::CountingAllocator;
pub use guest::{Guest, Setting};
pub use keys::{holds, lost_keys};
pub use mutation::{Random, mutations};
pub use saved::as_people_save;
pub use schema::assert_matches_schema;
pub use scratch::Scratch;
#[cfg(unix)]
pub use signals::kill;
#[cfg(target_os = "linux")]
pub use skip::may_sample;
pub use skip::{corpus, has_tool, lacks_hardware, lacks_tool};
pub use snapshot::assert_snapshot;
#[cfg(unix)]
pub use users::{NOBODY, as_nobody, is_root, pass_as_nobody};
pub use waiting::{eventually, wait_until};
