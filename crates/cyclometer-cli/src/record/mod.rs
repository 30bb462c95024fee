//! `cyclometer record`: samples a command, a process or CPUs into a perf.data.

mod args;
mod common;
mod file;
#[cfg(test)]
pub(crate) mod sim;
mod summary;
pub(crate) mod watch;
pub(crate) mod xctrace;

use std::ffi::OsStr;
use std::io::Write;

use anyhow::Context;
use cyclometer::sampling::{self, Failure, Obtained, Sampler};
use cyclometer::{Cause, Error, ProcessId, Reason, Running};
use cyclometer_output::Notes;
use cyclometer_profile::engine::kept::KeptBuilds;
use cyclometer_profile::engine::live::Recorder;
use cyclometer_profile::engine::perf::Extras;
use cyclometer_profile::engine::profile::Profile;
use cyclometer_profile::engine::record::{Record, Sink};

pub(crate) use args::Args;
pub(crate) use common::{Common, buffer_bytes};
pub(crate) use file::unfinished_successor;

use crate::exit::Exit;
use crate::sys::{self, Interruption, Orphans};
use file::OutputFile;
use summary::Summary;
use watch::{Watch, Watched};

pub(crate) fn run(args: &Args) -> anyhow::Result<Exit> {
    args.common.check("record")?;
    let request = args.request()?;
    match &args.template {
        Some(template) => through_xctrace(&args.common, Some(template), prepare(&args.common)?),
        None => capture(&args.common, &request, args.suits_xctrace()),
    }
}

fn prepare(args: &Common) -> anyhow::Result<OutputFile> {
    Interruption::catch();
    OutputFile::reserve(&args.output).with_context(|| cannot_write(args))
}

pub(crate) fn capture(
    args: &Common,
    request: &sampling::Request,
    suits_xctrace: bool,
) -> anyhow::Result<Exit> {
    let file = prepare(args)?;
    let orphans = Orphans::adopt();
    let start = || sampling::start(request, args.subject());
    match if args.samples_command() { start() } else { sys::with_many_descriptors(start) } {
        Ok(sampler) => sample(args, sampler, file, &orphans),
        Err(Failure::Unavailable(_)) if cfg!(target_os = "macos") && suits_xctrace => {
            through_xctrace(args, None, file)
        }
        // Kept as it is, since it decides the exit code.
        Err(Failure::Error(error)) => Err(error.into()),
        Err(unavailable) => Err(unavailable.into()),
    }
}

fn sample(
    args: &Common,
    sampler: Box<dyn Sampler>,
    mut file: OutputFile,
    orphans: &Orphans,
) -> anyhow::Result<Exit> {
    let timer = start_timer(args)?;
    let obtained = sampler.obtained().clone();
    file.extras = Extras::of(&obtained);
    let mut recorder = Recorder::new(sampler, file).context("cannot start a thread")?;
    let watched = Watch { recorder: &mut recorder, timer, orphans }.until_end();
    #[cfg(target_os = "linux")]
    let is_outlived = args.samples_command() && watched.is_ok() && orphans.are_running();
    #[cfg(not(target_os = "linux"))]
    let is_outlived = false;
    let (mut file, drained) = recorder.finish();
    if is_outlived {
        file.take(Record::Gap(outlived().to_string()));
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
fn start_timer(args: &Common) -> Result<Option<Running>, Error> {
    if args.samples_command() || args.command.is_empty() {
        return Ok(None);
    }
    sys::spawn_uncounted(args.program()).map(Some)
}

fn through_xctrace(args: &Common, template: Option<&OsStr>, mut file: OutputFile) -> anyhow::Result<Exit> {
    let job = xctrace::Job {
        template,
        command: &args.command,
        process: args.pid.map(ProcessId),
        all_cpus: args.all_cpus,
        keeps_stdout_clear: args.keeps_stdout_clear(),
    };
    let watched = xctrace::record(&job, &mut file)?;
    conclude(args, None, file, &watched)
}

fn conclude(
    args: &Common,
    obtained: Option<&Obtained>,
    file: OutputFile,
    watched: &Watched,
) -> anyhow::Result<Exit> {
    let (profile, bytes) = file.finish().with_context(|| cannot_write(args))?;
    let mut notes = Notes::default();
    if let Some(reason) = keep_builds(args, &profile) {
        notes.reason(&reason);
    }
    let summary = Summary::new(args, obtained, profile, bytes);
    let _ = write!(std::io::stderr(), "\n{}{notes}", summary.text());
    if let Some(destination) = &args.json {
        destination.write(&summary.json(watched))?;
    }
    Ok(watched.exit)
}

/// Gives the reason if that fails, which takes nothing from the recording itself.
fn keep_builds(args: &Common, profile: &Profile) -> Option<Reason> {
    let kept = KeptBuilds::of_user().filter(|_| !args.no_buildid_cache)?;
    let error = kept.keep(profile).err()?;
    let text = format!("cannot keep a copy of the program in {}: {error}", kept.directory().display());
    Some(Reason::new(Cause::Failed, text).with_remedy("before you rebuild it, keep one for --symbols"))
}

fn cannot_write(args: &Common) -> String {
    format!("cannot write {:?}", args.output)
}
