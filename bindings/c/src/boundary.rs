//! What stands between C and everything that has state: no panic, cancellation or fork gets past it.

use std::any::Any;
use std::ffi::c_int;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::OnceLock;

use crate::failure::{Failure, OK, Status};
use crate::sys;

/// The first panic. It may have left a sum half made, so nothing is counted or reported after it.
static PANIC: OnceLock<Failure> = OnceLock::new();

#[inline(always)]
pub(crate) fn guard(call: impl FnOnce() -> Result<(), Failure>) -> c_int {
    let _uncancelled = sys::Uncancelled::new();
    let outcome = contain(|| {
        if sys::has_forked() {
            return Err(Status::Forked.because(
                "cyclometer was used before this process was forked, and its counters are the parent's",
            ));
        }
        sys::watch_for_fork()
            .map_err(|error| Status::System.because(format!("cannot watch for fork: {error}")))?;
        PANIC.get().map_or_else(call, |panic| Err(panic.clone()))
    });
    outcome.map_or_else(|failure| failure.announce(), |()| OK)
}

/// Turns a panic into a failure.
#[inline(always)]
pub(crate) fn contain(call: impl FnOnce() -> Result<(), Failure>) -> Result<(), Failure> {
    catch_unwind(AssertUnwindSafe(call)).unwrap_or_else(|panic| Err(remember(&*panic)))
}

#[cold]
fn remember(panic: &(dyn Any + Send)) -> Failure {
    let text = panic.downcast_ref::<String>().map(String::as_str).or(panic.downcast_ref::<&str>().copied());
    let message = format!("cyclometer stopped at a bug of its own: {}", text.unwrap_or("a panic"));
    PANIC.get_or_init(|| Status::Internal.because(message)).clone()
}
