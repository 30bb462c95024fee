//! `cyclometer compare`: commands against each other, or two bench executables.
//!
//! ```text
//! Args ──► Subjects ──► Rounds ──turn──► Runner ──► Executor
//!                         └──samples──► Tally ──► Results
//! ```

mod args;
mod executables;
pub(crate) mod judging;
mod meters;
mod objections;
mod outputs;
mod parameters;
mod process;
mod profiling;
mod progress;
mod results;
mod rounds;
mod runner;
mod samples;
mod subject;
mod tally;
mod words;

use std::path::Path;
use std::time::Instant;

use cyclometer::pin::Guard;

pub(crate) use args::Args;
pub(crate) use executables::{contest_among, contest_settings};
pub(crate) use outputs::{Outputs, show};
pub(crate) use progress::Progress;

use crate::command::files_named;
use crate::exit::Exit;
use crate::sys::{GRACE, Interruption, Orphans};
use meters::Meters;
use process::Executor;
use results::Results;
use rounds::Rounds;
use runner::{Halt, Runner};

/// Of the budget for measuring, and on top of it.
const SHARE_FOR_EXPLAINING: f64 = 0.4;

pub(crate) fn run(args: &Args) -> anyhow::Result<Exit> {
    if args.bench {
        args.outputs.check(&args.words.iter().take(2).map(Path::new).collect::<Vec<_>>())?;
        return executables::compare(args);
    }
    if let Some(flag) = args.harness.words().first() {
        anyhow::bail!("{flag} is for bench executables, and needs --bench");
    }
    let (subjects, criteria) = (subject::subjects(args)?, args.judging.over(Default::default()).criteria);
    let inputs = subjects.iter().flat_map(|subject| files_named(&subject.command.words));
    args.outputs.check(&inputs.collect::<Vec<_>>())?;
    anyhow::ensure!(
        subjects.len() > 1 || criteria.limits.is_empty(),
        "--fail-above needs a second command to compare with the first"
    );
    anyhow::ensure!(
        subjects.len() > 1 || !args.explain,
        "--explain needs a second command to compare with the first; `cyclometer record` profiles one"
    );
    Interruption::catch();
    let pinned = crate::topo::pin::for_programs(args.pin.as_ref())?;
    let placement = pinned.as_ref().map(Guard::placement);
    let executor = Executor::new()?;
    let meters = Meters::new(args, &criteria, &executor)?;

    let orphans = Orphans::adopt();
    let mut rounds = Rounds::new(args, &criteria, &meters, Runner::new(args, &subjects, &meters, executor));
    let (subjects, meters, criteria) = (&subjects[..], &meters, &criteria);
    let progress = Progress::new(args.judging.quiet);
    let mut explanations = args.explain.then(|| subjects[1..].iter().map(|_| None).collect());
    let mut outcome = rounds.measure(&progress);
    if args.explain && outcome.is_ok() {
        let comparison =
            Results { subjects, meters, criteria, placement, rounds: &rounds, was_interrupted: false }
                .comparison();
        let budget = rounds.budget.mul_f64(SHARE_FOR_EXPLAINING);
        let found = profiling::explain(&mut rounds.runner, &comparison, budget, &progress);
        outcome = found.map(|found| explanations = Some(found));
    }
    let halt = outcome.and(rounds.runner.finish()).err();
    drop(progress);
    // What a finished comparison leaves running, such as a build server, is meant to run on.
    if halt.is_some() {
        orphans.end(Instant::now() + GRACE);
    }

    let results =
        Results { subjects, meters, criteria, placement, rounds: &rounds, was_interrupted: halt.is_some() };
    let publish = || results.publish(&args.outputs, explanations);
    match halt {
        None => publish(),
        Some(Halt::Interrupted(interruption)) => publish().map(|_| interruption.exit()),
        Some(Halt::Error(error @ cyclometer::Error::Launch { .. })) => Err(error.into()),
        Some(Halt::Error(error)) => publish().and(Err(error.into())),
    }
}
