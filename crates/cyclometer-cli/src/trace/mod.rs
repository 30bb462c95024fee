//! `cyclometer trace`: lists or sums up kernel events, live or from a file.

mod args;
mod json;
mod listing;
mod outputs;

use anyhow::Context;
use cyclometer::sampling::{self, Failure};
use cyclometer::{Cause, ProcessId, Reason, Running};
use cyclometer_profile::engine::live::Recorder;
use cyclometer_profile::engine::trace::Trace;

pub(crate) use args::Args;

use crate::exit::Exit;
use crate::record::watch::{Watch, Watched};
use crate::sys::{self, Interruption, Orphans};
use outputs::Outputs;

pub(crate) fn run(args: &Args) -> anyhow::Result<Exit> {
    args.check()?;
    let (trace, watched) = match &args.input {
        Some(path) => {
            let mut trace = Trace::new(Outputs::new(args), &args.events);
            trace.read(path)?;
            (trace, Ok(Watched { exit: Exit::SUCCESS, was_interrupted: false }))
        }
        None => live(args)?,
    };
    // What was traced until a failure is still of use.
    let failed = Watched { exit: Exit::OWN_FAILURE, was_interrupted: false };
    let (outputs, summary) = trace.finish();
    outputs.finish(args, &summary, watched.as_ref().unwrap_or(&failed))?;
    Ok(watched?.exit)
}

fn live(args: &Args) -> anyhow::Result<(Trace<Outputs>, Result<Watched, cyclometer::Error>)> {
    let (request, subject) = (args.request()?, args.subject());
    Interruption::catch();
    let orphans = Orphans::adopt();
    // A pattern can match hundreds of tracepoints, each of which is opened on every CPU.
    let sampler =
        sys::with_many_descriptors(|| sampling::start(&request, subject)).map_err(
            |failure| match failure {
                // Kept as it is, since it decides the exit code.
                Failure::Error(error) => anyhow::Error::from(error),
                unavailable => unavailable.into(),
            },
        )?;
    let mut trace = Trace::new(Outputs::new(args), &[]);
    sampler.obtained().notes.iter().for_each(|note| trace.note(note.clone()));
    if args.traces_cpus() {
        trace.ignore_calls_of(ProcessId::current());
    }
    let timer = start_timer(args)?;
    let mut recorder = Recorder::new(sampler, trace).context("cannot start a thread")?;
    let watched = Watch { recorder: &mut recorder, timer, orphans: &orphans }.until_end();
    #[cfg(target_os = "linux")]
    let is_outlived = args.traces_command() && watched.is_ok() && orphans.are_running();
    #[cfg(not(target_os = "linux"))]
    let is_outlived = false;
    let was_cut_off = recorder.has_failed();
    let (mut trace, drained) = recorder.finish();
    let watched = drained.and(watched);
    if is_outlived {
        let text = "tracing ended with the command, while processes that it started ran on";
        trace.note(Reason::new(Cause::Imprecise, text).with_remedy("make the command wait for them"));
    }
    if was_cut_off || watched.is_err() {
        trace.note(Reason::new(Cause::Failed, "tracing stopped before the end"));
    }
    Ok((trace, watched))
}

/// The command that decides when to stop, beside `-p`, `-a` or `-C`.
fn start_timer(args: &Args) -> Result<Option<Running>, cyclometer::Error> {
    let is_wanted = !args.traces_command() && !args.command.is_empty();
    is_wanted.then(|| sys::spawn_uncounted(args.program())).transpose()
}
