//! Keeps the recorder draining until its subject ends, and ends what it started.

use std::io::Write;
use std::time::{Duration, Instant};

use cyclometer::sampling::End;
use cyclometer::{Error, ProcessId, Running};
use cyclometer_profile::engine::live::{Output, Recorder};

use crate::exit::Exit;
use crate::sys::{self, GRACE, Interruption, Orphans};

/// How long an interrupt can go unnoticed.
const LONGEST_WAIT: Duration = Duration::from_millis(50);

/// The same, for the end of a command that only decides when to stop.
const LONGEST_WAIT_FOR_TIMER: Duration = Duration::from_millis(10);

pub(crate) struct Watch<'a, O> {
    pub(crate) recorder: &'a mut Recorder<O>,
    /// A command that is not the subject, and decides when to stop.
    pub(crate) timer: Option<Running>,
    pub(crate) orphans: &'a Orphans,
}

pub(crate) struct Watched {
    /// The command's; success if there is none.
    pub(crate) exit: Exit,
    pub(crate) was_interrupted: bool,
}

impl<O: Output> Watch<'_, O> {
    pub(crate) fn until_end(mut self) -> Result<Watched, Error> {
        let mut has_told_failure = false;
        let (exit, interruption) = loop {
            let outcome = (self.step()?, Interruption::take());
            if outcome.0.is_some() || outcome.1.is_some() {
                break outcome;
            }
            // The command's own work may be worth more than its profile.
            if self.recorder.has_failed() && !std::mem::replace(&mut has_told_failure, true) {
                let text =
                    "cyclometer: the output takes no more, so recording has stopped; the command runs on";
                let _ = writeln!(std::io::stderr(), "{text}");
            }
        };
        let Some(interruption) = interruption else {
            return Ok(Watched { exit: exit.unwrap_or(Exit::SUCCESS), was_interrupted: false });
        };
        let deadline = Instant::now() + GRACE;
        let exit = exit.map_or_else(|| self.cut_short(interruption, deadline), Ok)?;
        self.recorder.sampler().stop();
        self.kill();
        self.orphans.end(deadline);
        Ok(Watched { exit, was_interrupted: true })
    }

    fn command(&mut self) -> Option<ProcessId> {
        self.timer.as_ref().map(Running::id).or(self.recorder.sampler().command())
    }

    /// Drains once, and gives the exit code if there is nothing more to wait for.
    fn step(&mut self) -> Result<Option<Exit>, Error> {
        let limit = if self.timer.is_some() { LONGEST_WAIT_FOR_TIMER } else { LONGEST_WAIT };
        let end = self.recorder.pump(limit)?;
        let status = match (&mut self.timer, end) {
            // A sampler whose subject has ended no longer waits.
            (Some(timer), end) => timer.wait_for(if end.is_some() { limit } else { Duration::ZERO })?,
            (None, Some(End::Command(status))) => Some(status),
            (None, Some(End::Process)) => return Ok(Some(Exit::SUCCESS)),
            (None, None) => None,
        };
        let Some(command) = self.command() else {
            return Ok(self.recorder.has_failed().then_some(Exit::SUCCESS));
        };
        self.orphans.reap_beside(command);
        Ok(status.map(sys::exit_of))
    }

    /// Ends the command: first by asking, then by force at `deadline` or on a second interrupt.
    fn cut_short(&mut self, interruption: Interruption, deadline: Instant) -> Result<Exit, Error> {
        let Some(command) = self.command() else { return Ok(Exit::SUCCESS) };
        self.orphans.note_descendants();
        interruption.pass_on(command);
        loop {
            if let Some(exit) = self.step()? {
                return Ok(exit);
            }
            self.orphans.note_descendants();
            if Instant::now() >= deadline || Interruption::take().is_some() {
                self.kill();
            }
        }
    }

    fn kill(&mut self) {
        self.recorder.sampler().kill();
        self.timer.iter_mut().for_each(Running::kill);
    }
}
