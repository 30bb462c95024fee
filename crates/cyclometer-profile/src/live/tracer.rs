//! Tracing a command, or reading a saved trace, on the calling thread.

use std::path::Path;
use std::process::Command;
use std::time::Duration;

use cyclometer::sampling::{self, End, Failure, Request, Subject};

use super::SamplingError;
use super::decode::Decoder;
use crate::error::Unreadable;
use crate::input;
use crate::trace::{ALL_SYSTEM_CALLS, KernelEvent, Listener, Trace, TraceSummary};

const LONGEST_WAIT: Duration = Duration::from_millis(50);

/// Follows what a command asks of the kernel, through Linux's tracepoints, or reads a saved trace.
///
/// ```no_run
/// use std::process::Command;
/// use cyclometer_profile::Tracer;
///
/// let summary = Tracer::system_calls().run(Command::new("ls"), |_| {})?;
/// println!("{summary}");
///
/// Tracer::new(["sched:sched_process_*"]).run(Command::new("make"), |event| {
///     println!("{} {:?}", event.name(), event.field("filename"));
/// })?;
/// # Ok::<(), cyclometer_profile::SamplingError>(())
/// ```
#[derive(Clone, Debug)]
pub struct Tracer {
    events: Vec<String>,
}

struct Visitor<F>(F);

impl<F: FnMut(&KernelEvent<'_>)> Listener for Visitor<F> {
    fn event(&mut self, event: &KernelEvent<'_>) {
        (self.0)(event);
    }
}

impl Tracer {
    /// Follows these events, each written `SYSTEM:EVENT` with any `*` and `?`.
    pub fn new(events: impl IntoIterator<Item = impl Into<String>>) -> Self {
        Self { events: events.into_iter().map(Into::into).collect() }
    }

    /// Follows the entry and the exit of every system call.
    pub fn system_calls() -> Self {
        Self::new(ALL_SYSTEM_CALLS)
    }

    /// Runs a command with all its threads and children, and shows `visit` each event in order of time. If
    /// tracing cannot start, the command does not run. What `visit` is too slow for is counted as lost.
    pub fn run(
        &self,
        command: Command,
        visit: impl FnMut(&KernelEvent<'_>),
    ) -> Result<TraceSummary, SamplingError> {
        self.follow(command, Trace::new(Visitor(visit), &[])).map_err(SamplingError)
    }

    fn follow(&self, command: Command, mut trace: Trace<impl Listener>) -> Result<TraceSummary, Failure> {
        let mut sampler =
            sampling::start(&Request::tracing(&self.events)?, Subject::Command(Box::new(command)))?;
        sampler.obtained().notes.iter().for_each(|note| trace.note(note.clone()));
        let (mut decoder, mut items) = (Decoder::new(sampler.obtained(), &mut trace), Vec::new());
        loop {
            let end = sampler.wait(LONGEST_WAIT)?;
            if end.is_some() {
                sampler.stop();
            }
            sampler.drain(&mut items)?;
            items.drain(..).for_each(|item| decoder.take(item, &mut trace));
            if let Some(end) = end {
                decoder.finish(&mut trace);
                let status = if let End::Command(status) = end { Some(status) } else { None };
                return Ok(TraceSummary { status, ..trace.finish().1 });
            }
        }
    }

    /// Reads a perf.data or an ETL file, on any system, and shows `visit` each event in order of time.
    ///
    /// ```no_run
    /// let summary = cyclometer_profile::Tracer::new(["*"]).read("perf.data", |event| println!("{event}"))?;
    /// assert_eq!(summary.lost, 0);
    /// # Ok::<(), cyclometer_profile::Unreadable>(())
    /// ```
    pub fn read(
        &self,
        path: impl AsRef<Path>,
        visit: impl FnMut(&KernelEvent<'_>),
    ) -> Result<TraceSummary, Unreadable> {
        let mut trace = Trace::new(Visitor(visit), &self.events);
        trace.read(path.as_ref())?;
        Ok(trace.finish().1)
    }
}

impl<L: Listener> Trace<L> {
    /// Takes a file, or standard input for `-`. It fails if that lacks the events that are wanted.
    pub fn read(&mut self, path: &Path) -> Result<(), Unreadable> {
        input::read(path, self, &mut |_| {})?;
        let failed = |why| Unreadable(format!("cannot list {}: {why}", path.display()));
        self.complaint().map(failed).map_or(Ok(()), Err)
    }
}
