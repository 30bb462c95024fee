//! A worker that has set its benchmark up.

use std::time::Instant;

use cyclometer::{Cause, ProcessId, Reason, ThreadId};
use cyclometer_bench::engine::{Address, Observer, Ready, Times, Work, Worker};
use cyclometer_profile::engine::record::Task;

pub(super) struct Runner {
    pub(super) worker: Worker,
    pub(super) ready: Ready,
    /// The body's thread.
    pub(super) task: Task,
}

impl Runner {
    /// Also makes the first call, so that lazy statics and libraries are in place. Gives that call's times.
    pub(super) fn set_up(
        mut worker: Worker,
        address: &Address,
        deadline: Instant,
    ) -> Result<(Self, Times), Reason> {
        let ready = worker.select(address.clone(), deadline)?;
        let task = Task { process: ProcessId(worker.id()), thread: ThreadId(ready.thread) };
        let mut runner = Self { worker, ready, task };
        let first_call = runner.time(1, deadline)?;
        Ok((runner, first_call))
    }

    /// Runs the body just as it is run to be timed.
    pub(super) fn time(&mut self, iterations: u64, deadline: Instant) -> Result<Times, Reason> {
        Ok(self.worker.run(Observer::Clock, Work::Body(iterations), deadline)?.times)
    }
}

/// A worker that is silent past its deadline is [`Cause::Busy`], with a remedy that is the harness's own.
pub(super) fn with_time_limit(reason: Reason) -> Reason {
    if reason.cause() != Cause::Busy || !reason.text().contains("ran out of time") {
        return reason;
    }
    Reason::new(Cause::Failed, "the benchmark hung").with_remedy("raise --time-limit if it is only slow")
}

/// Why neither of two methods served. The first is the better one, so its remedy comes first.
pub(super) fn both(first: &Reason, second: Reason) -> Reason {
    if first.text() == second.text() {
        return second;
    }
    let both = Reason::new(second.cause(), format!("{}, and {}", first.text(), second.text()));
    first.remedy().or(second.remedy()).into_iter().fold(both, Reason::with_remedy)
}
