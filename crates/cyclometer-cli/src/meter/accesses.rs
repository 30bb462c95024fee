//! Which data a benchmark touches. Its set-up and its first call are left out.

use std::time::{Duration, Instant};

use cyclometer::{Cause, Reason};
use cyclometer_bench::engine::{Address, Errand, Printing, Program, Worker};
use cyclometer_profile::{MemoryAccesses, Profiler};

use super::runner::Runner;

/// Gives the accesses of about `length` of running, the iterations in that, and what weakens them.
pub(super) fn sample(
    program: &Program,
    address: &Address,
    length: Duration,
    time_limit: Duration,
) -> Result<(MemoryAccesses, u64, Option<Reason>), Reason> {
    let worker = Worker::start(program, Errand::Serve { heap_shift: 0 }, Printing::Discarded)?;
    let (mut runner, _) = Runner::set_up(worker, address, Instant::now() + time_limit)?;
    let (process, pinned) = (runner.task.process, runner.ready.pinned_iterations);
    let run = || {
        let (began, mut total, mut has_untimed_code) = (Instant::now(), 0_u64, false);
        // Doubling ends within twice its limit. A body that the compiler has removed never gets there.
        while total == 0 || began.elapsed() < length / 2 && total < 1 << 40 {
            let iterations = pinned.unwrap_or(total.max(1));
            has_untimed_code |= runner.time(iterations, Instant::now() + time_limit)?.spans > 1;
            total += iterations;
        }
        Ok::<_, Reason>((total, has_untimed_code))
    };
    let (ran, recording) = Profiler::new().memory().profile_process(process, run).map_err(|error| {
        error.reason().cloned().unwrap_or_else(|| Reason::new(Cause::Failed, error.to_string()))
    })?;
    let (iterations, has_untimed_code) = ran?;
    let accesses = recording.accesses().map_err(|error| Reason::new(Cause::NotCounted, error.to_string()))?;
    let note = has_untimed_code.then(|| {
        Reason::new(
            Cause::Imprecise,
            "the making and dropping of inputs is sampled too, though it is not timed",
        )
    });
    Ok((accesses, iterations, note))
}
