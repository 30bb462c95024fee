//! Waiting for another process, without a guess at how long it takes.

use std::time::{Duration, Instant};

/// Long enough for the busiest machine.
const PATIENCE: Duration = Duration::from_secs(60);

/// Whether `condition` comes true in the end.
pub fn eventually(mut condition: impl FnMut() -> bool) -> bool {
    let start = Instant::now();
    while !condition() {
        if start.elapsed() > PATIENCE {
            return false;
        }
        std::thread::sleep(Duration::from_millis(5));
    }
    true
}

/// # Panics
/// If `condition` never comes true.
#[track_caller]
pub fn wait_until(what: &str, condition: impl FnMut() -> bool) {
    assert!(eventually(condition), "gave up waiting until {what}");
}
