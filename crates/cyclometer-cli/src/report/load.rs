//! Reads a recording and names its frames, with a progress bar if that takes long.

use std::time::{Duration, Instant};

use cyclometer_profile::input;
use cyclometer_profile::profile::Profile;
use cyclometer_profile::record::EventId;
use cyclometer_profile::sum::Summer;
use cyclometer_profile::symbols::Search;
use cyclometer_profile::view::{Inlined, NamedProfile, event_totals, main_event};
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};

use super::args::{Args, Format};

/// Shorter work shows no bar.
const PATIENCE: Duration = Duration::from_millis(300);

pub(super) fn load(args: &Args) -> anyhow::Result<(NamedProfile, EventId)> {
    let mut meter = Meter { start: Instant::now(), bar: None };
    let search = Search {
        directories: args.symbols.clone(),
        sysroot: args.sysroot.clone(),
        recorded_at: input::recorded_at(args.path()),
    };
    let mut summer = if args.format() == Format::Firefox { Summer::keeping_times() } else { Summer::new() };
    input::read_with(args.path(), &search, &mut summer, &mut |progress| {
        meter.show(Stage::Reading, progress.bytes, progress.length)
    })?;
    let profile = summer.finish();
    let event = match &args.event {
        Some(name) => find_event(&profile, name)?,
        None => main_event(&profile).ok_or_else(|| {
            let why: String =
                profile.warnings.first().map(|warning| format!(": {warning}")).unwrap_or_default();
            anyhow::anyhow!("{} holds no sampled event{why}", args.path().display())
        })?,
    };

    let inlined = if args.show_std { Inlined::Shown } else { Inlined::ChargedToCaller };
    let (mut done, frames) = (0, profile.frames.len() as u64);
    let named = NamedProfile::new(profile, search, inlined, &mut || {
        done += 1;
        meter.show(Stage::Naming, done, Some(frames));
    });
    Ok((named, event))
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
