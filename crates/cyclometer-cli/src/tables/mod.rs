//! `cyclometer tables`: installs vendors' event tables, and says what is installed.

mod options;
mod progress;
mod status;

use std::path::PathBuf;

use anyhow::{Context, ensure};
use cyclometer::table::{Model, Store};
use cyclometer_output::Destination;
use cyclometer_tables::{Installation, Upstream};
pub(crate) use options::{Options, Source};

use crate::exit::Exit;
use progress::Progress;
use status::Status;

const EXAMPLES: &str = "\
Examples:
  cyclometer tables
  cyclometer tables fetch
  cyclometer tables fetch --cpu GenuineIntel-6-8F --cpu AuthenticAMD-25-11
  cyclometer tables import linux-6.12.tar.xz

Tables are kept in your cache directory, or in $CYCLOMETER_CACHE_DIR.";

const FETCH_EXAMPLES: &str = "\
Examples:
  cyclometer tables fetch
  cyclometer tables fetch --cpu GenuineIntel-6-8F --cpu AuthenticAMD-25-11
  cyclometer tables fetch --mirror https://mirror.example/linux";

const IMPORT_EXAMPLES: &str = "\
Examples:
  cyclometer tables import linux-6.12.tar.xz
  cyclometer tables import linux/tools/perf/pmu-events
  cyclometer tables import perfmon";

/// Install the vendors' tables that name this CPU's events and metrics, or show what is installed
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub(crate) struct Args {
    #[command(subcommand)]
    action: Option<Action>,

    /// For another CPU than this machine's, such as GenuineIntel-6-55-4; may be repeated
    #[arg(long = "cpu", value_name = "ID", global = true)]
    cpus: Vec<Model>,

    /// Write JSON to FILE, or to standard output for -
    #[arg(long, value_name = "FILE", global = true)]
    json: Option<Destination>,
}

#[derive(clap::Subcommand)]
enum Action {
    /// Download this CPU's tables, from the release of Linux that this version is pinned to
    #[command(after_help = FETCH_EXAMPLES)]
    Fetch {
        /// Download from a web server that has Linux's source or intel/perfmon, unpacked
        #[arg(long, value_name = "URL")]
        mirror: Option<String>,
    },
    /// Install the tables of every CPU from a copy of Linux's source or of intel/perfmon
    #[command(after_help = IMPORT_EXAMPLES)]
    Import {
        /// A directory at any level, or a .tar, .tar.gz or .tar.xz
        path: PathBuf,
    },
}

pub(crate) fn run(args: &Args) -> anyhow::Result<Exit> {
    let json = args.json.as_ref();
    let input = if let Some(Action::Import { path }) = &args.action { Some(path.as_path()) } else { None };
    Destination::check_all(&[("--json", json)], input.as_slice())?;
    let models = if args.cpus.is_empty() { Model::of_this_machine() } else { args.cpus.clone() };
    let store = options::store()?;
    let mut replaced = None;
    let installation = match &args.action {
        None => Installation::current(&store)?,
        Some(action) => {
            let old = Installation::current(&store).ok().flatten();
            let progress = Progress::start();
            let outcome = install(action, &store, &models, &progress);
            if let (Err(_), Some(interruption)) = (&outcome, progress.finish()) {
                return Ok(interruption.exit());
            }
            let new = outcome?;
            replaced = old.map(|old| old.origin).filter(|old| *old != new.origin);
            Some(new)
        }
    };
    let status = Status::of(store, installation, replaced, &models)?;
    if !json.is_some_and(Destination::is_stdout) {
        Destination::from("-").write(&status.to_string())?;
    }
    if let Some(json) = json {
        json.write(&format!("{}\n", status.json()))?;
    }
    Ok(Exit::SUCCESS)
}

fn install(
    action: &Action,
    store: &Store,
    models: &[Model],
    progress: &Progress,
) -> anyhow::Result<Installation> {
    let watcher = &|step: cyclometer_tables::Step<'_>| progress.show(step);
    match action {
        Action::Fetch { mirror } => {
            ensure!(!models.is_empty(), "{}", status::NO_ID);
            let upstream = mirror.as_deref().map_or_else(|| Ok(Upstream::pinned()), Upstream::mirror)?;
            cyclometer_tables::fetch(store, &upstream, models, watcher)
        }
        Action::Import { path } => cyclometer_tables::import(store, path, models, watcher),
    }
    .context("nothing was installed")
}
