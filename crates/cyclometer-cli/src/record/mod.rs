//! `cyclometer record`: samples a command, a process or CPUs into a perf.data.

mod args;
mod file;
mod summary;
pub(crate) mod watch;
pub(crate) mod xctrace;

use std::io::Write;

use anyhow::Context;
use cyclometer::sampling::{self, Failure, Obtained, Sampler};
use cyclometer::{Cause, Error, ProcessId, Reason, Request, Running, Target};
use cyclometer_profile::live::Recorder;
use cyclometer_profile::record::{Record, Sink};

pub(crate) use args::{Args, buffer_bytes};

use crate::exit::Exit;
use crate::sys::{self, Interruption, Orphans};
use file::OutputFile;
use summary::Summary;
use watch::{Watch, Watched};

pub(crate) fn run(args: &Args) -> anyhow::Result<Exit> {
    args.check()?;
    let request = args.request()?;
    Interruption::catch();
    let file = OutputFile::reserve(&args.output).with_context(|| cannot_write(args))?;
    if args.template.is_some() {
        return through_xctrace(args, file);
    }
    let orphans = Orphans::adopt();
    let start = || sampling::start(&request, args.subject());
    match if args.samples_command() { start() } else { sys::with_many_descriptors(start) } {
        Ok(sampler) => sample(args, sampler, file, &orphans),
        Err(Failure::Unavailable(_)) if cfg!(target_os = "macos") && args.suits_xctrace() => {
            through_xctrace(args, file)
        }
        // Kept as it is, since it decides the exit code.
        Err(Failure::Error(error)) => Err(error.into()),
        Err(unavailable) => Err(unavailable.into()),
    }
}

fn sample(
    args: &Args,
    sampler: Box<dyn Sampler>,
    file: OutputFile,
    orphans: &Orphans,
) -> anyhow::Result<Exit> {
    let timer = start_timer(args)?;
    let obtained = sampler.obtained().clone();
    let mut recorder = Recorder::new(sampler, file).context("cannot start a thread")?;
    let watched = Watch { recorder: &mut recorder, timer, orphans }.until_end();
    #[cfg(target_os = "linux")]
    let is_outlived = args.samples_command() && watched.is_ok() && orphans.are_running();
    #[cfg(not(target_os = "linux"))]
    let is_outlived = false;
    let (mut file, drained) = recorder.finish();
    if is_outlived {
        file.take(Record::Warning(outlived().to_string()));
    }
    match drained.and(watched) {
        Ok(watched) => conclude(args, Some(&obtained), file, &watched),
        Err(error) => {
            // What was sampled until then is still of use.
            let _ = file.finish();
            Err(error.into())
        }
    }
}

fn outlived() -> Reason {
    Reason::new(Cause::Imprecise, "sampling ended with the command, while processes that it started ran on")
        .with_remedy("make the command wait for them, or sample one with `record -p`")
}

/// The command that decides when to stop, beside `-p`, `-a` or `-C`.
fn start_timer(args: &Args) -> Result<Option<Running>, Error> {
    if args.samples_command() || args.command.is_empty() {
        return Ok(None);
    }
    Request::new([""; 0])?.target(Target::Command).plan()?.open()?.spawn(args.program()).map(Some)
}

fn through_xctrace(args: &Args, mut file: OutputFile) -> anyhow::Result<Exit> {
    let job = xctrace::Job {
        template: args.template.as_deref(),
        command: &args.command,
        process: args.pid.map(ProcessId),
        all_cpus: args.all_cpus,
        keeps_stdout_clear: args.keeps_stdout_clear(),
    };
    let watched = xctrace::record(&job, &mut file)?;
    conclude(args, None, file, &watched)
}

fn conclude(
    args: &Args,
    obtained: Option<&Obtained>,
    file: OutputFile,
    watched: &Watched,
) -> anyhow::Result<Exit> {
    let (profile, bytes) = file.finish().map_err(|error| {
        anyhow::anyhow!("{}: {error}; it holds the samples up to that point, if any", cannot_write(args))
    })?;
    let summary = Summary::new(args, obtained, profile, bytes);
    let _ = write!(std::io::stderr(), "\n{}", summary.text());
    if let Some(destination) = &args.json {
        destination.write(&summary.json(watched))?;
    }
    Ok(watched.exit)
}

fn cannot_write(args: &Args) -> String {
    format!("cannot write {:?}", args.output)
}
