//! Signals, sent by the shell so that tests need no `unsafe`.

use std::fmt::Display;
use std::process::Command;

/// Sends the signal of this name to a process, or to a group if `id` is negative. Gives whether it was taken.
#[must_use]
pub fn kill(name: &str, id: impl Display) -> bool {
    let line = format!("kill -{name} {id}");
    Command::new("sh").args(["-c", &line]).output().expect("there is a shell").status.success()
}
