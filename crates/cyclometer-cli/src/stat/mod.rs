//! `cyclometer stat`: counts a command, a process, CPUs or a cgroup.

mod args;
mod csv;
mod json;
mod openmetrics;
mod output;
mod sheet;
mod table;
mod template;
mod watch;

use cyclometer::pin::Placement;
use cyclometer::{Cause, Counters, Error, Plan, Readings, Reason, Target, Value};

pub(crate) use args::Args;

use crate::exit::Exit;
use crate::sys::{self, Interruption, Orphans};
use output::Output;
use sheet::with_wall_time_last;

struct Outcome {
    runs: Vec<Readings>,
    /// How often the command is executed in each run.
    passes: usize,
    /// Runs in which the command failed, counted from 1.
    failures: Vec<(usize, Exit)>,
    was_interrupted: bool,
    /// A timeout or the last interval ended the command.
    was_stopped: bool,
    exit: Exit,
    placement: Option<Placement>,
}

impl Outcome {
    fn new(passes: usize) -> Self {
        let (runs, failures) = (Vec::new(), Vec::new());
        Self {
            runs,
            passes,
            failures,
            was_interrupted: false,
            was_stopped: false,
            exit: Exit::SUCCESS,
            placement: None,
        }
    }
}

pub(crate) fn run(args: &Args) -> anyhow::Result<Exit> {
    args.check()?;
    if let Some(template) = &args.template {
        return template::run(args, template);
    }
    let metrics = args.metrics()?;
    let plan = metrics.request().plan()?;
    Interruption::catch();
    let mut output = Output::new(args, Some(&metrics));
    let passes = if args.wants_passes() { plan.passes().len() } else { 1 };
    let mut runner = Runner { args, plan: &plan, orphans: Orphans::adopt(), outcome: Outcome::new(passes) };
    runner.outcome.placement =
        crate::topo::pin::for_programs(args.pin.as_ref())?.map(|held| held.placement().clone());
    let mut ended = Ok(());
    for _ in 0..args.repeat.map_or(1, |runs| runs.get()) {
        ended = runner.run_once(&mut output);
        if ended.is_err() || runner.outcome.was_interrupted {
            break;
        }
    }
    let mut outcome = runner.outcome;
    let ended = ended
        .map_err(anyhow::Error::from)
        .inspect_err(|error| outcome.exit = Exit::for_failure_to_measure(error));
    // A failure on a later run must not lose the earlier ones.
    if !outcome.runs.is_empty() {
        output.finish(&outcome)?;
    }
    ended.map(|()| outcome.exit)
}

struct Runner<'a> {
    args: &'a Args,
    plan: &'a Plan,
    orphans: Orphans,
    outcome: Outcome,
}

impl Runner<'_> {
    fn run_once(&mut self, output: &mut Output<'_>) -> Result<(), Error> {
        let mut passes = Vec::new();
        let mut failure = None;
        for pass in 0..self.outcome.passes {
            let mut counters = self.open(pass)?;
            if self.outcome.was_interrupted {
                let never_ran = Reason::new(Cause::NotCounted, "interrupted before its pass");
                let unavailable =
                    |reading: cyclometer::Reading| reading.map(|_| Value::Unavailable(never_ran.clone()));
                passes.push(counters.stop().into_iter().map(unavailable).collect());
                continue;
            }
            let watched = watch::watch(self.args, counters, &self.orphans, |time, readings| {
                output.interval(time, &with_wall_time_last(readings))
            })?;
            passes.push(watched.readings);
            self.outcome.was_stopped |= watched.was_stopped;
            match watched.interruption {
                Some(interruption) => self.note(interruption, watched.exit),
                None => failure = failure.or((watched.exit != Exit::SUCCESS).then_some(watched.exit)),
            }
        }
        let outcome = &mut self.outcome;
        // A run that was cut short would drag down the mean of the whole ones.
        if !outcome.was_interrupted || outcome.runs.is_empty() {
            outcome.runs.push(with_wall_time_last(Readings::from_passes(passes)));
            outcome.failures.extend(failure.map(|exit| (outcome.runs.len(), exit)));
        }
        if let (Some((_, first)), false) = (outcome.failures.first(), outcome.was_interrupted) {
            outcome.exit = *first;
        }
        Ok(())
    }

    fn open(&self, pass: usize) -> Result<Counters, Error> {
        let open = || match self.plan.passes().nth(pass).filter(|_| self.outcome.passes > 1) {
            Some(pass) => pass.open(),
            None => self.plan.open(),
        };
        if self.args.target() == Target::Command { open() } else { sys::with_many_descriptors(open) }
    }

    /// Without a command, Ctrl-C is the usual way to stop. A series that it cuts short has failed.
    fn note(&mut self, interruption: Interruption, exit: Exit) {
        let is_series = self.args.repeat.is_some() || self.outcome.passes > 1;
        self.outcome.was_interrupted = true;
        self.outcome.exit = if is_series { interruption.exit() } else { exit };
    }
}
