//! `cyclometer top`: counters as they run, for each CPU or thread.
//!
//! ```text
//! Source ──Interval──► Board ─┐
//! Sampler ──Ranking───────────┼─► State ──► draw, lines, json
//! keys ───────────────────────┘
//! ```
//!
//! The board, the state and all that is made of them are pure, and are tested by snapshots.

mod args;
mod board;
mod child;
mod cpus;
mod draw;
mod figure;
mod functions;
mod interval;
mod json;
mod keys;
mod lines;
mod picker;
mod source;
mod state;
#[cfg(test)]
mod tests;
mod threads;
mod watch;

use std::io::Write;
use std::time::Duration;

use cyclometer::{Cause, ProcessId, Reason, Target};
use cyclometer_output::Destination;

pub(crate) use args::Args;

use crate::exit::Exit;
use crate::sys::{self, Interruption, Terminal};
use child::Child;
use cpus::Cpus;
use functions::Sampler;
use json::Log;
use source::{Source, Subject};
use state::State;
use watch::{Pace, Watch};

pub(crate) fn run(args: &Args) -> anyhow::Result<Exit> {
    Destination::check_all(&[("--json", args.json.as_ref())], &crate::command::files_named(&args.command))?;
    anyhow::ensure!(
        args.watches_cpus() || !args.events().iter().any(|event| event == cpus::BUSY),
        "`busy` is for CPUs; for threads, use task-clock"
    );
    let has_screen =
        !args.batch && !args.json.as_ref().is_some_and(Destination::is_stdout) && Terminal::is_usable();
    if let Some(cpus) = &args.cpu {
        // Later a CPU may come and go, but one that is missing now is a mistake.
        source::plan(&[], Target::Cpus(cpus.clone()), &args.tables.tables())?.open()?;
    }
    Interruption::catch();
    let mut child = None;
    if !args.command.is_empty() {
        // A mistyped event must not run the command.
        source::plan(&args.events(), Target::Process(ProcessId::current()), &args.tables.tables())?;
        child = Some(Child::start(&args.command, has_screen)?);
    }
    let watched = sys::with_many_descriptors(|| watch(args, child.as_mut(), has_screen));
    let interruption = watched.as_ref().ok().and_then(|(.., interruption)| *interruption);
    let exit = child.map(|child| child.finish(interruption)).transpose()?;
    let (state, log, _) = watched?;
    if has_screen {
        let _ = std::io::stdout().write_all(lines::totals(&state).as_bytes());
    }
    if let Some(destination) = &args.json {
        destination.write(&log.render(args, &state, exit))?;
    }
    Ok(Exit::SUCCESS)
}

/// When it returns, the terminal, the counters and the sampler have been given back.
fn watch(
    args: &Args,
    child: Option<&mut Child>,
    has_screen: bool,
) -> anyhow::Result<(State, Log, Option<Interruption>)> {
    let subject = match child.as_ref().map(|child| child.id()).or(args.pid.map(ProcessId)) {
        Some(process) => Subject::Process(threads::Threads::of(process)),
        None => Subject::Cpus(Cpus::new(args.cpu.clone())?),
    };
    let late = Reason::new(Cause::Imprecise, "the total misses the command's first moments")
        .with_remedy("cyclometer stat counts a whole command");
    let source = Source::open(subject, args.events(), args.tables.tables(), child.is_some().then_some(late))?;
    let state = State {
        title: title(args),
        watches_cpus: args.watches_cpus(),
        period: Duration::from_millis(args.interval),
        events: args.events(),
        is_sorted: !args.watches_cpus(),
        ..State::default()
    };
    let sampler = args.samples(has_screen).then(|| Sampler::start(source.target()));
    let mut watch = Watch {
        args,
        state,
        source,
        child,
        sampler,
        log: Log::default(),
        interruption: None,
        pace: Pace::new(args),
    };
    if has_screen { watch.show_screen() } else { watch.print_lines() }?;
    Ok((watch.state, watch.log, watch.interruption))
}

fn title(args: &Args) -> String {
    match (args.pid, &args.cpu) {
        (Some(process), _) => format!("process {process}"),
        (_, Some(cpus)) => format!("CPU {cpus}"),
        _ if args.watches_cpus() => "all CPUs".to_owned(),
        _ => crate::command::shown(&args.command),
    }
}
