//! Gives a command its turn: its setup, warm-up, preparation, run and cleanup.

use std::process::ExitStatus;
use std::time::Duration;

use cyclometer::sampling::{Obtained, Request};
use cyclometer::{Amount, Cause, CpuId, Error, Reason, Unit};

use super::Args;
use super::meters::{Meters, Pass};
use super::process::{Ending, Executor, Exited, Sampled};
use super::profiling::Sum;
use super::samples::Sample;
use super::subject::{Line, Subject};
use crate::explain::KERNEL_TIME;
use crate::sys::Interruption;

const DEFAULT_TIME_LIMIT: Duration = Duration::from_secs(600);

/// Why a command is measured no further.
#[derive(Clone)]
pub(super) struct Failure {
    pub(super) reason: Reason,
    /// The end of its standard error.
    pub(super) stderr: Vec<String>,
}

/// What ends all measuring.
pub(super) enum Halt {
    Interrupted(Interruption),
    Error(Error),
}

/// What befell one command.
#[derive(Clone, Default)]
pub(super) struct History {
    /// Warm-up and counting included, as the command itself would count them.
    pub(super) executions: usize,
    pub(super) ignored_failures: usize,
    pub(super) failure: Option<Failure>,
    /// The nanoseconds of some runs, and how many they are.
    kernel_time: (f64, u32),
}

impl History {
    /// A mean, since the system divides CPU time between the modes by sampling at its ticks.
    pub(super) fn mean_kernel_time(&self) -> Option<f64> {
        let (sum, runs) = self.kernel_time;
        (runs > 0).then(|| sum / f64::from(runs))
    }
}

pub(super) struct Runner<'a> {
    args: &'a Args,
    subjects: &'a [Subject],
    meters: &'a Meters,
    executor: Executor,
    pub(super) histories: Vec<History>,
    /// Of the cleanups after the last run, which spoil no measurement.
    pub(super) late_failures: Vec<Failure>,
    /// The commands whose cleanup is still to be run.
    set_up: Vec<usize>,
}

impl<'a> Runner<'a> {
    pub(super) fn new(
        args: &'a Args,
        subjects: &'a [Subject],
        meters: &'a Meters,
        executor: Executor,
    ) -> Self {
        let histories = vec![History::default(); subjects.len()];
        Self { args, subjects, meters, executor, histories, late_failures: Vec::new(), set_up: Vec::new() }
    }

    /// One command's setup may undo another's, as `make OPT={level}` does. Where they differ, every turn
    /// is therefore a whole sequence from setup to cleanup.
    pub(super) fn sets_up_each_turn(&self) -> bool {
        self.subjects.iter().any(|subject| subject.setup != self.subjects[0].setup)
    }

    pub(super) fn has_failed(&self, subject: usize) -> bool {
        self.histories[subject].failure.is_some()
    }

    /// Runs a setup that all commands share, and warms each up. Gives whether each was seen to be a
    /// single thread.
    pub(super) fn begin(&mut self, mut on_turn: impl FnMut()) -> Result<bool, Halt> {
        if self.sets_up_each_turn() {
            return Ok(false);
        }
        self.set_up = (0..self.subjects.len()).collect();
        if !self.hook(0, "--setup", &self.subjects[0].setup)? {
            self.histories = vec![self.histories[0].clone(); self.subjects.len()];
        }
        let warmup = self.args.warmup.unwrap_or(usize::from(self.args.runs.is_none()));
        let mut are_single_threads = warmup > 0;
        for _ in 0..warmup {
            for subject in 0..self.subjects.len() {
                on_turn();
                are_single_threads &=
                    self.run(subject, Pass::Timed, None)?.is_some_and(|run| run.waited.is_some());
            }
            if (0..self.subjects.len()).all(|subject| self.has_failed(subject)) {
                break;
            }
        }
        Ok(are_single_threads)
    }

    /// `None` if the command failed.
    pub(super) fn turn(
        &mut self,
        subject: usize,
        pass: Pass,
        cpu: Option<CpuId>,
    ) -> Result<Option<Sample>, Halt> {
        if !self.sets_up_each_turn() {
            return self.run(subject, pass, cpu);
        }
        self.set_up.push(subject);
        self.hook(subject, "--setup", &self.subjects[subject].setup)?;
        for _ in 0..self.args.warmup.unwrap_or(0) {
            if self.run(subject, Pass::Timed, cpu)?.is_none() {
                break;
            }
        }
        let sample = self.run(subject, pass, cpu)?;
        self.clean_up().map(|()| sample)
    }

    /// The peak of a command that is too small for the usual source, from a turn of its own.
    pub(super) fn own_peak(&mut self, subject: usize) -> Result<Option<u64>, Halt> {
        let limit = self.time_limit();
        let peak = self.extra_turn(subject, |executor, command| executor.own_peak(command, limit))?;
        // Tracing can itself make a command fail, as it does one that is set-user-ID.
        Ok(peak
            .flatten()
            .filter(|(_, succeeded)| *succeeded || self.args.ignore_failure)
            .map(|(bytes, _)| bytes))
    }

    /// Adds a turn's samples to `sum`, and hands that over before any cleanup. A failure spoils no verdict.
    pub(super) fn sample(
        &mut self,
        subject: usize,
        request: &Request,
        sum: Sum,
        keep: impl FnOnce(Sum, Obtained),
    ) -> Result<Result<(), Reason>, Halt> {
        let (limit, ignores_failure, name) =
            (self.time_limit(), self.args.ignore_failure, &self.subjects[subject].name);
        let measured = self.histories.clone();
        let outcome = self.extra_turn(subject, |executor, command| {
            Ok(executor.sample(command, request, sum, limit)?.and_then(
                |Sampled { status, sum, obtained }| {
                    let text = match status {
                        Some(status) if status.success() || ignores_failure => {
                            keep(sum, obtained);
                            return Ok(());
                        }
                        Some(status) => describe(status),
                        None => "did not end within the time limit".to_owned(),
                    };
                    Err(Reason::new(Cause::Failed, format!("under the sampler, `{name}` {text}")))
                },
            ))
        });
        let failure = std::mem::replace(&mut self.histories, measured).swap_remove(subject).failure;
        Ok(failure.map(|failure| Err(failure.reason)).or(outcome?).unwrap_or(Ok(())))
    }

    /// Whether a program's file may be replaced between its runs.
    pub(super) fn may_rebuild(&self) -> bool {
        self.sets_up_each_turn() || self.subjects.iter().any(|subject| subject.prepare.is_some())
    }

    /// A turn that `run` makes in its own way. `None` if its setup or preparation failed.
    fn extra_turn<T>(
        &mut self,
        subject: usize,
        run: impl FnOnce(&Executor, &Line) -> Result<T, Interruption>,
    ) -> Result<Option<T>, Halt> {
        let Subject { command, setup, prepare, .. } = &self.subjects[subject];
        let sets_up = self.sets_up_each_turn();
        self.set_up.extend(sets_up.then_some(subject));
        let mut outcome = None;
        if (!sets_up || self.hook(subject, "--setup", setup)?) && self.hook(subject, "--prepare", prepare)? {
            outcome = Some(run(&self.executor, command).map_err(Halt::Interrupted)?);
        }
        if sets_up {
            self.clean_up()?;
        }
        Ok(outcome)
    }

    fn time_limit(&self) -> Duration {
        self.args.judging.time_limit.unwrap_or(DEFAULT_TIME_LIMIT)
    }

    /// The cleanup after the last run.
    pub(super) fn finish(&mut self) -> Result<(), Halt> {
        let measured = std::mem::replace(&mut self.histories, vec![History::default(); self.subjects.len()]);
        let outcome = self.clean_up();
        let late = std::mem::replace(&mut self.histories, measured);
        self.late_failures = late.into_iter().filter_map(|history| history.failure).collect();
        outcome
    }

    /// Runs each distinct cleanup that is owed.
    fn clean_up(&mut self) -> Result<(), Halt> {
        let owed = std::mem::take(&mut self.set_up);
        for (place, &subject) in owed.iter().enumerate() {
            let cleanup = &self.subjects[subject].cleanup;
            if owed[..place].iter().all(|earlier| self.subjects[*earlier].cleanup != *cleanup) {
                self.hook(subject, "--cleanup", cleanup)?;
            }
        }
        Ok(())
    }

    fn run(&mut self, subject: usize, pass: Pass, cpu: Option<CpuId>) -> Result<Option<Sample>, Halt> {
        let Subject { name, command, prepare, .. } = &self.subjects[subject];
        if self.has_failed(subject) || !self.hook(subject, "--prepare", prepare)? {
            return Ok(None);
        }
        self.histories[subject].executions += 1;
        let run = self.histories[subject].executions;
        let limit = self.time_limit();
        let failed = |text: String| Reason::new(Cause::Failed, format!("run {run} of `{name}` {text}"));
        let reason = match self.execute(command, pass, cpu, limit) {
            Ok(Some(exited)) if exited.status.success() || self.args.ignore_failure => {
                self.histories[subject].ignored_failures += usize::from(!exited.status.success());
                if let Some(time) = exited.readings.named(KERNEL_TIME).and_then(|time| time.value().amount())
                {
                    let (sum, runs) = &mut self.histories[subject].kernel_time;
                    (*sum, *runs) = (*sum + time.as_f64(), *runs + 1);
                }
                return Ok(Some(Sample::new(&exited, pass, self.meters)));
            }
            Ok(Some(exited)) => {
                failed(describe(exited.status)).with_remedy("if that is expected, add --ignore-failure")
            }
            Ok(None) => {
                let limit = Unit::Nanoseconds.show(Amount::Real(limit.as_secs_f64() * 1e9));
                failed(format!("did not end within {limit}"))
                    .with_remedy("if it needs longer, raise --time-limit")
            }
            // A program that never started is a mistake in the arguments.
            Err(Halt::Error(Error::Launch { source, .. })) if run > 1 => {
                failed(format!("could not start: {source}"))
            }
            Err(halt) => return Err(halt),
        };
        self.fail(subject, reason);
        Ok(None)
    }

    /// Gives whether it succeeded.
    fn hook(&mut self, subject: usize, flag: &str, line: &Option<Line>) -> Result<bool, Halt> {
        let Some(line) = line else { return Ok(true) };
        let exited = self.execute(line, Pass::Timed, None, Duration::MAX)?;
        let Some(status) = exited.map(|exited| exited.status).filter(|status| !status.success()) else {
            return Ok(true);
        };
        let runs = self.histories[subject].executions;
        let when = if flag == "--prepare" { format!(" before run {}", runs + 1) } else { String::new() };
        self.fail(
            subject,
            Reason::new(Cause::Failed, format!("{flag} `{}` {}{when}", line.text, describe(status))),
        );
        Ok(false)
    }

    /// `None` if it ran out of time.
    fn execute(
        &self,
        line: &Line,
        pass: Pass,
        cpu: Option<CpuId>,
        limit: Duration,
    ) -> Result<Option<Exited>, Halt> {
        let counters = self.meters.open(pass).map_err(Halt::Error)?;
        match self.executor.execute(line, counters, cpu, limit).map_err(Halt::Error)? {
            Ending::Exited(exited) => Ok(Some(exited)),
            Ending::OutOfTime => Ok(None),
            Ending::Interrupted(interruption) => Err(Halt::Interrupted(interruption)),
        }
    }

    /// The first failure is the one to report.
    fn fail(&mut self, subject: usize, reason: Reason) {
        self.histories[subject]
            .failure
            .get_or_insert_with(|| Failure { reason, stderr: self.executor.last_words() });
    }
}

fn describe(status: ExitStatus) -> String {
    match status.code() {
        Some(code @ 0..) => format!("exited with status {code}"),
        // A crash on Windows, which is known by its NTSTATUS.
        Some(code) => format!("exited with status {code:#x}"),
        None => format!("was ended by {}", status.to_string().replacen(':', "", 1)),
    }
}
