//! The sampler for where no thread can be traced: the system's own, which sees only running threads and
//! knows nothing of spans. Stacks tell most of the untimed code, and the time that it misses has no place.

use std::thread;
use std::time::Duration;

use cyclometer::sampling::{self, Failure, Rate, Request, Subject};
use cyclometer::{Cause, CpuId, Reason};
use cyclometer_bench::engine::Times;
use cyclometer_profile::engine::live::{Output, Recorder};
use cyclometer_profile::engine::record::{Completeness, Record, Sink, WeightUnit};

use super::ledger::{Account, Ledger};
use super::runner::Runner;
use super::sampling::{Sampler, Turn};

pub(super) const SOURCE: &str = if cfg!(windows) {
    "ETW"
} else if cfg!(target_os = "macos") {
    "kperf"
} else {
    "perf_event"
};
const RATE: Rate = Rate::Frequency(3989);
const DRAIN_INTERVAL: Duration = Duration::from_millis(2);

pub(super) struct Recorded;

struct Records(Vec<Record>);

impl Sink for Records {
    fn take(&mut self, record: Record) {
        self.0.push(record);
    }
}

impl Output for Records {
    fn checkpoint(&mut self) -> bool {
        true
    }
}

impl Sampler for Recorded {
    fn attach(&mut self, _: &[Runner], _: Option<CpuId>, _: &mut [Ledger]) -> Result<(), Reason> {
        Ok(())
    }

    /// A system may have one sampler for all, which is slow to start.
    fn turn_within(&self, share: Duration) -> Duration {
        share
    }

    fn take_turn(&mut self, turn: Turn<'_>) -> Result<(), Reason> {
        let failed =
            |error: &dyn std::fmt::Display| Reason::new(Cause::Failed, format!("cannot sample: {error}"));
        let Turn { runner, iterations, deadline, ledger, .. } = turn;
        let (task, mut request) = (runner.task, Request::default());
        request.rate = Some(RATE);
        let sampler =
            sampling::start(&request, Subject::Process(task.process)).map_err(|failure| match failure {
                Failure::Unavailable(reason) => reason,
                Failure::Error(error) => failed(&error),
            })?;
        let rate = sampler.obtained().events.first().map_or(RATE, |event| event.rate);
        let mut recorder = Recorder::new(sampler, Records(Vec::new())).map_err(|error| failed(&error))?;
        let times = thread::scope(|scope| {
            let run = scope.spawn(|| runner.time(iterations, deadline));
            // A failure comes again in the last drain.
            while !run.is_finished() && matches!(recorder.pump(DRAIN_INTERVAL), Ok(None)) {}
            run.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
        })?;
        let (Records(records), drained) = recorder.finish();
        drained.map_err(|error| failed(&error))?;
        let unseen = enter(records, rate, times, ledger);
        let timed_share = times.nanoseconds as f64 / times.call_nanoseconds.max(1) as f64;
        let nowhere = (Vec::new(), Completeness::NotRecorded);
        ledger.charge(Account::Running, task, nowhere, (unseen * timed_share.min(1.0)) as u64);
        ledger.note("this sampler sees only running code, so time spent waiting has no line");
        if times.spans > 1 {
            ledger.note("this sampler cannot see spans, so untimed checks and drops may be among the costs");
        }
        Ok(())
    }
}

/// Gives the nanoseconds of the call that no sample stands for.
fn enter(records: Vec<Record>, rate: Rate, times: Times, ledger: &mut Ledger) -> f64 {
    let (mut samples, mut is_clock) = (Vec::new(), false);
    for record in records {
        match record {
            Record::Event(event) => is_clock = event.unit == WeightUnit::Nanoseconds,
            Record::Map(mapping) => ledger.map(mapping),
            Record::Sample(sample) => samples.push(sample),
            Record::Gap(warning) | Record::Warning(warning) => ledger.note(&warning),
            _ => {}
        }
    }
    let call = times.call_nanoseconds as f64;
    let weight: f64 = samples.iter().map(|sample| sample.weight as f64).sum();
    let seen = match rate {
        _ if is_clock => weight,
        Rate::Frequency(hertz) => samples.len() as f64 * 1e9 / hertz as f64,
        Rate::Period(_) => call,
    };
    // Threads that run at once share the time that passes.
    let scale = seen.min(call) / weight.max(1.0);
    for sample in samples {
        let nanoseconds = (sample.weight as f64 * scale) as u64;
        ledger.charge(Account::Running, sample.task, (sample.stack, sample.completeness), nanoseconds);
    }
    call - weight * scale
}
