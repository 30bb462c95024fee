//! Reads a recording and names its frames, with a progress bar if that takes long.

use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use cyclometer::ProcessId;
use cyclometer_profile::engine::input;
use cyclometer_profile::engine::profile::Profile;
use cyclometer_profile::engine::record::{EventId, Record, Sink};
use cyclometer_profile::engine::sum::Summer;
use cyclometer_profile::engine::symbols::Search;
use cyclometer_profile::engine::view::text::Layout;
use cyclometer_profile::engine::view::{Inlined, NamedProfile, event_totals, main_event};
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};

use super::args::{Args, Format};

/// Shorter work shows no bar.
const PATIENCE: Duration = Duration::from_millis(300);

/// Where to look for symbols.
#[derive(clap::Args)]
#[group(skip)]
pub(crate) struct SymbolArgs {
    /// Also look here for binaries, debug files, dSYMs and PDBs; may be repeated
    #[arg(long, value_name = "DIR", value_parser = existing, help_heading = "Symbols")]
    symbols: Vec<PathBuf>,

    /// A copy of the recorded machine's files
    #[arg(long, alias = "symfs", value_name = "DIR", value_parser = existing, help_heading = "Symbols")]
    sysroot: Option<PathBuf>,

    /// List every problem with symbols
    #[arg(short, long, help_heading = "Symbols")]
    verbose: bool,
}

impl SymbolArgs {
    pub(crate) fn most_problems(&self) -> usize {
        if self.verbose { usize::MAX } else { Layout::default().most_problems }
    }
}

fn existing(text: &str) -> std::io::Result<PathBuf> {
    std::fs::metadata(text).map(|_| text.into())
}

/// A recording that has been read, and not yet named. Naming is the slow part, so the event is chosen first.
pub(crate) struct Loaded<'a> {
    pub(crate) profile: Profile,
    pub(crate) path: &'a Path,
    search: Search,
    start: Instant,
}

impl<'a> Loaded<'a> {
    pub(crate) fn read(path: &'a Path, symbols: &SymbolArgs, summer: Summer) -> anyhow::Result<Self> {
        Ok(Self::read_into(path, symbols, summer, |summer, _| (summer.finish(), ()))?.0)
    }

    /// For a sink that keeps more than the profile.
    pub(crate) fn read_into<S: Sink, More>(
        path: &'a Path,
        symbols: &SymbolArgs,
        mut sink: S,
        finish: impl FnOnce(S, &Search) -> (Profile, More),
    ) -> anyhow::Result<(Self, More)> {
        let mut meter = Meter { start: Instant::now(), bar: None };
        let search = Search {
            directories: symbols.symbols.clone(),
            sysroot: symbols.sysroot.clone(),
            recorded_at: input::recorded_at(path),
        };
        input::read_with(path, &search, &mut sink, &mut |progress| {
            meter.show(Stage::Reading, progress.bytes, progress.length)
        })?;
        if let Some(warning) = crate::record::unfinished_successor(path) {
            sink.take(Record::Warning(warning));
        }
        let (profile, more) = finish(sink, &search);
        Ok((Self { profile, path, search, start: meter.start }, more))
    }

    /// The one that is wanted, or else the main one.
    pub(crate) fn event(&self, wanted: Option<&str>) -> anyhow::Result<EventId> {
        match wanted {
            Some(name) => find_event(&self.profile, name),
            None => main_event(&self.profile).ok_or_else(|| {
                let why = self.profile.warnings.first().map(|warning| format!(": {warning}"));
                anyhow::anyhow!("{} holds no sampled event{}", self.path.display(), why.unwrap_or_default())
            }),
        }
    }

    /// The processes that `--pid` names, each of which must have samples.
    pub(crate) fn processes(&self, ids: &[u32]) -> anyhow::Result<Vec<ProcessId>> {
        let checked = ids.iter().map(|&id| {
            let is_sampled = self.profile.threads.iter().any(|thread| thread.task.process.0 == id);
            anyhow::ensure!(
                is_sampled,
                "no sample is of process {id}; `report --sort thread` lists those that have any"
            );
            Ok(ProcessId(id))
        });
        checked.collect()
    }

    pub(crate) fn named(self, inlined: Inlined) -> NamedProfile {
        let mut meter = Meter { start: self.start, bar: None };
        let (mut done, frames) = (0, self.profile.frames.len() as u64);
        NamedProfile::new(self.profile, self.search, inlined, &mut || {
            done += 1;
            meter.show(Stage::Naming, done, Some(frames));
        })
    }
}

/// `path`, and any recording that a flag took for its forgotten FILE.
pub(crate) fn recordings_meant<'a>(path: &'a Path, documents: &[Option<&'a Path>]) -> Vec<&'a Path> {
    documents.iter().flatten().copied().filter(|file| input::is_recording(file)).chain([path]).collect()
}

/// As `--show-std` chooses.
pub(crate) fn inlined(shows_std: bool) -> Inlined {
    if shows_std { Inlined::Shown } else { Inlined::ChargedToCaller }
}

pub(super) fn load(args: &Args) -> anyhow::Result<(NamedProfile, EventId, Vec<ProcessId>)> {
    let summer = if args.format() == Format::Firefox { Summer::keeping_times() } else { Summer::new() };
    let loaded = Loaded::read(args.path(), &args.symbols, summer)?;
    let event = loaded.event(args.event.as_deref())?;
    let processes = loaded.processes(&args.pid)?;
    Ok((loaded.named(inlined(args.show_std)), event, processes))
}

/// By its whole name, or else by a name that only one event has without its PMU and modifiers.
fn find_event(profile: &Profile, wanted: &str) -> anyhow::Result<EventId> {
    let totals = event_totals(profile);
    let names = || profile.events.iter().map(|event| event.name.as_str()).enumerate();
    let mut matches: Vec<usize> =
        names().filter(|(_, name)| *name == wanted).map(|(index, _)| index).collect();
    if matches.is_empty() {
        let has_part = |name: &str| name.split([':', '/', ',']).any(|part| part.eq_ignore_ascii_case(wanted));
        matches = names().filter(|(_, name)| has_part(name)).map(|(index, _)| index).collect();
    }
    if matches.iter().any(|index| totals[*index].samples > 0) {
        matches.retain(|index| totals[*index].samples > 0);
    }
    // Two events may have one name, so a number from 1 serves too.
    let numbered = wanted.parse::<usize>().ok().filter(|number| (1..=totals.len()).contains(number));
    let listed =
        || names().map(|(index, name)| format!("{} {name}", index + 1)).collect::<Vec<_>>().join(", ");
    match (&matches[..], numbered) {
        ([index], _) => Ok(EventId(*index as u32)),
        (_, Some(number)) => Ok(EventId(number as u32 - 1)),
        ([], _) => anyhow::bail!("the recording has no event {wanted:?}; it has: {}", listed()),
        _ => anyhow::bail!("{wanted:?} fits several events; give the name or number of one of: {}", listed()),
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Stage {
    Reading,
    Naming,
}

/// indicatif draws only on a terminal.
struct Meter {
    start: Instant,
    bar: Option<(Stage, ProgressBar)>,
}

impl Meter {
    fn show(&mut self, stage: Stage, done: u64, all: Option<u64>) {
        if self.start.elapsed() < PATIENCE {
            return;
        }
        self.bar.take_if(|(shown, _)| *shown != stage);
        let (_, bar) = self.bar.get_or_insert_with(|| {
            let template = match (stage, all) {
                (Stage::Reading, None) => "reading {bytes}",
                (Stage::Reading, Some(_)) => "reading {bar:30} {bytes} of {total_bytes}",
                (Stage::Naming, _) => "symbols {bar:30} {human_pos} of {human_len}",
            };
            let style =
                ProgressStyle::with_template(template).unwrap_or_else(|_| ProgressStyle::default_bar());
            (
                stage,
                ProgressBar::new(all.unwrap_or(0)).with_style(style).with_finish(ProgressFinish::AndClear),
            )
        });
        bar.set_position(done.min(all.unwrap_or(done)));
    }
}
