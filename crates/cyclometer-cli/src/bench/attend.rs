//! Runs cargo so that neither it nor a benchmark outlives an interruption.

use std::fmt;
use std::io::{self, Read};
use std::process::{Command, ExitStatus, Stdio};
use std::time::{Duration, Instant};

use anyhow::Context;

use crate::sys::{self, GRACE, Interruption, Orphans};

/// How long an interrupt can go unnoticed. Each look takes a few microseconds from the benchmarks.
const LONGEST_WAIT: Duration = Duration::from_millis(200);

/// Travels as an error, so that all that is temporary is dropped on the way.
#[derive(Debug)]
pub(super) struct Interrupted(pub(super) Interruption);

impl fmt::Display for Interrupted {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("interrupted")
    }
}

impl std::error::Error for Interrupted {}

/// Only while `work` runs are interruptions caught. Otherwise they end this process at once.
pub(super) fn catching<T>(work: impl FnOnce() -> anyhow::Result<T>) -> anyhow::Result<T> {
    Interruption::catch();
    let outcome = work();
    Interruption::release();
    Interruption::take().map_or(outcome, |late| Err(Interrupted(late).into()))
}

/// To be called while [`catching`].
pub(super) fn status(cargo: Command) -> anyhow::Result<ExitStatus> {
    let orphans = Orphans::adopt();
    let mut running = sys::spawn_uncounted(cargo).context("cannot run cargo")?;
    loop {
        let status = running.wait_for(LONGEST_WAIT)?;
        orphans.reap_beside(running.id());
        if let Some(interruption) = Interruption::take() {
            let deadline = Instant::now() + GRACE;
            sys::cut_short(&mut running, &mut Some(interruption), deadline, &orphans)?;
            running.kill();
            orphans.end(deadline);
            return Err(Interrupted(interruption).into());
        }
        if let Some(status) = status {
            return Ok(status);
        }
    }
}

/// What cargo printed. Its own complaints go straight to the user, and `failure` follows them.
pub(super) fn output_of(mut cargo: Command, failure: &str) -> anyhow::Result<String> {
    let listen = || {
        let (mut reader, writer) = io::pipe()?;
        let read = move || {
            let mut bytes = Vec::new();
            reader.read_to_end(&mut bytes).map(|_| bytes)
        };
        io::Result::Ok((std::thread::Builder::new().spawn(read)?, writer))
    };
    let (listener, writer) = listen().context("cannot run cargo")?;
    cargo.stdin(Stdio::null()).stdout(writer);
    anyhow::ensure!(catching(|| status(cargo))?.success(), "{failure}");
    let bytes = listener.join().ok().and_then(Result::ok).context("cannot read what cargo printed")?;
    Ok(String::from_utf8_lossy(&bytes).into_owned())
}
