//! `cyclometer compare`: commands against each other, or two bench executables.
//!
//! ```text
//! Args ──► Subjects ──► Rounds ──turn──► Runner ──► Executor
//!                         └──samples──► Tally ──► Results
//! ```

mod args;
mod executables;
mod judging;
mod meters;
mod objections;
mod outputs;
mod parameters;
mod process;
mod progress;
mod results;
mod rounds;
mod runner;
mod samples;
mod subject;
mod tally;
mod words;

use std::time::Instant;

pub(crate) use args::Args;
pub(crate) use executables::contest_among;
pub(crate) use outputs::Outputs;

use crate::exit::Exit;
use crate::sys::{Interruption, Orphans};
use meters::Meters;
use process::{Executor, GRACE};
use results::Results;
use rounds::Rounds;
use runner::{Halt, Runner};

pub(crate) fn run(args: &Args) -> anyhow::Result<Exit> {
    args.outputs.check()?;
    if args.bench {
        return executables::compare(args);
    }
    if let Some(flag) = args.harness.words().first() {
        anyhow::bail!("{flag} is for bench executables, and needs --bench");
    }
    let (subjects, criteria) = (subject::subjects(args)?, args.judging.over(Default::default()).criteria);
    anyhow::ensure!(
        subjects.len() > 1 || criteria.limits.is_empty(),
        "--fail-above needs a second command to compare with the first"
    );
    Interruption::catch();
    let executor = Executor::new()?;
    let meters = Meters::new(args, &criteria, &executor)?;

    let orphans = Orphans::adopt();
    let mut rounds = Rounds::new(args, &criteria, &meters, Runner::new(args, &subjects, &meters, executor));
    let halt = rounds.run().err();
    // What a finished comparison leaves running, such as a build server, is meant to run on.
    if halt.is_some() {
        orphans.end(Instant::now() + GRACE);
    }

    let was_interrupted = halt.is_some();
    let results = Results {
        subjects: &subjects,
        meters: &meters,
        criteria: &criteria,
        rounds: &rounds,
        was_interrupted,
    };
    match halt {
        None => results.publish(&args.outputs),
        Some(Halt::Interrupted(interruption)) => results.publish(&args.outputs).map(|_| interruption.exit()),
        Some(Halt::Error(error @ cyclometer::Error::Launch { .. })) => Err(error.into()),
        Some(Halt::Error(error)) => results.publish(&args.outputs).and(Err(error.into())),
    }
}
