//! A fuzz target for each of cyclometer's parsers. `FUZZ_TARGET` names the one to run.
//!
//! Each goes on to use what was read, since a value that parses can still break its first user.
//! Scratch files go in the current directory.
#![no_main]

mod names;
mod recordings;
mod results;

use std::fmt::Display;
use std::sync::LazyLock;

static TARGET: LazyLock<fn(&[u8])> = LazyLock::new(|| match std::env::var("FUZZ_TARGET").as_deref() {
    Ok("perf") => recordings::perf,
    Ok("spe") => recordings::spe,
    Ok("etl") => recordings::etl,
    Ok("xctrace") => recordings::text,
    Ok("kpep") => names::kpep,
    Ok("tables") => names::tables,
    Ok("events") => names::events,
    Ok("metrics") => names::metrics,
    Ok("results") => results::results,
    other => panic!("FUZZ_TARGET is {other:?}; start this with fuzz/run"),
});

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| TARGET(bytes));

/// What was read, unless it was refused in one line.
#[track_caller]
fn accepted<T>(outcome: Result<T, impl Display>) -> Option<T> {
    match outcome {
        Ok(read) => Some(read),
        Err(refusal) => {
            let line = refusal.to_string();
            assert!(!line.is_empty() && !line.contains('\n'), "{line:?}");
            None
        }
    }
}
