//! What runs come to. Only numbers pile up, since a command starts out as large as this process is.

use std::time::Duration;

use cyclometer::{Amount, Reading, Value};
use cyclometer_compare::median;

use super::meters::{Meters, Pass, cpu_time};
use super::process::Exited;

/// A command counts as one thread if its main thread used this share of its CPU time.
const SOLE_THREAD_SHARE: f64 = 0.98;

/// Less CPU time than this beside the main thread's, or a tenth of it, may be only the process's exit.
const LEAST_HELP: Duration = Duration::from_millis(1);

/// One run of one command.
pub(super) struct Sample {
    /// For each metric, where this pass gives one.
    pub(super) readings: Vec<Option<Reading>>,
    /// How long the command waited for a CPU. It is known only for a single thread, whose every wait is
    /// for some other program and delays its end by as much.
    pub(super) waited: Option<Duration>,
    /// Whether other threads or processes clearly did some of the work.
    pub(super) had_help: bool,
}

impl Sample {
    pub(super) fn new(exited: &Exited, pass: Pass, meters: &Meters) -> Self {
        let cpu = cpu_time(&exited.readings).and_then(|reading| reading.value().amount());
        let sole_thread = exited.main_thread.zip(cpu).filter(|(thread, cpu)| {
            pass == Pass::Timed && thread.ran.as_nanos() as f64 >= SOLE_THREAD_SHARE * cpu.as_f64()
        });
        Self {
            readings: meters.sort(pass, &exited.readings),
            waited: sole_thread.map(|(thread, _)| thread.waited),
            had_help: exited.main_thread.zip(cpu).is_some_and(|(thread, cpu)| {
                cpu.as_f64() > (thread.ran + LEAST_HELP.max(thread.ran / 10)).as_nanos() as f64
            }),
        }
    }

    pub(super) fn value(&self, metric: usize) -> Option<f64> {
        self.readings[metric].as_ref()?.value().amount().map(Amount::as_f64)
    }
}

/// One metric of one command, over its runs.
#[derive(Clone, Default)]
pub(super) struct Series {
    pub(super) values: Vec<f64>,
    /// The series is no better than this run.
    weakest: Option<Reading>,
}

impl Series {
    pub(super) fn add(&mut self, reading: &Reading) {
        let weakness = |reading: &Reading| match reading.value() {
            Value::Exact(_) => 0,
            Value::Estimated(..) => 1,
            Value::Unavailable(_) => 2,
        };
        self.values.extend(reading.value().amount().map(Amount::as_f64));
        if self.weakest.as_ref().is_none_or(|weakest| weakness(reading) > weakness(weakest)) {
            self.weakest = Some(reading.clone());
        }
    }

    /// The median, if there was a run.
    pub(super) fn typical(&self, name: &str) -> Option<Reading> {
        let weakest = self.weakest.as_ref()?;
        let value = weakest.value().clone().map(|_| amount(median(&mut self.values.clone())));
        // A new reading, since one run's split by core type is not the median's.
        let source = weakest.source().to_owned().leak();
        Some(Reading::new(name, value, weakest.unit().clone(), source, weakest.scope().clone()))
    }

    /// The median distance from the median, the least value and the greatest.
    pub(super) fn spread(&self) -> Option<[Amount; 3]> {
        let mut sorted = Some(self.values.clone()).filter(|values| values.len() > 1)?;
        let middle = median(&mut sorted);
        let mut distances: Vec<f64> = sorted.iter().map(|value| (value - middle).abs()).collect();
        Some([median(&mut distances), sorted[0], sorted[sorted.len() - 1]].map(amount))
    }
}

fn amount(value: f64) -> Amount {
    if value.fract() == 0.0 && value >= 0.0 { Amount::Count(value as u64) } else { Amount::Real(value) }
}
