//! Ending a command before its time: first by asking, then by force.

use std::process::ExitStatus;
use std::time::{Duration, Instant};

use cyclometer::{Error, Running};

use super::{Interruption, Orphans, ask_to_end};

/// How long a program has to end by itself, once asked, before it is killed.
pub(crate) const GRACE: Duration = Duration::from_secs(2);

const LONGEST_WAIT: Duration = Duration::from_millis(50);

/// Passes the interruption on, or without one asks. Force comes at `deadline`, or with an interruption
/// that comes meanwhile, which is then noted. What the command leaves behind is for the caller to end.
pub(crate) fn cut_short(
    running: &mut Running,
    interruption: &mut Option<Interruption>,
    deadline: Instant,
    orphans: &Orphans,
) -> Result<ExitStatus, Error> {
    orphans.note_descendants();
    if let Some(status) = running.wait_for(Duration::ZERO)? {
        return Ok(status);
    }
    match interruption {
        Some(interruption) => interruption.pass_on(running.id()),
        None if ask_to_end(running.id()) => {}
        None => running.kill(),
    }
    loop {
        if let Some(status) = running.wait_for(LONGEST_WAIT)? {
            return Ok(status);
        }
        orphans.note_descendants();
        let another = Interruption::take();
        *interruption = interruption.or(another);
        if Instant::now() >= deadline || another.is_some() {
            running.kill();
        }
    }
}
