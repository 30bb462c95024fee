//! `cyclometer diff`: the lines whose cost differs between two saved recordings.

mod events;
mod folded;
mod recording;

use std::path::PathBuf;

use cyclometer::{Cause, Host, Reason};
use cyclometer_output::{Destination, Json, Notes, Page, document, reason_fields};
use cyclometer_profile::engine::diff::{self, Difference, Measure, Side};
use cyclometer_profile::engine::export;
use cyclometer_profile::engine::sum::Summer;

use self::recording::Recording;
use crate::exit::Exit;
use crate::report::{Loaded, SymbolArgs};

/// With no cause, a line is still pointed out if all changed by this factor, and the line has this share.
const SUSPECT_DRIFT: f64 = 1.25;
const SUSPECT_SHARE: f64 = 0.5;

const EXAMPLES: &str = "\
Examples:
  cyclometer record -o old.data -- ./program    # then edit and rebuild it
  cyclometer record -o new.data -- ./program
  cyclometer diff old.data new.data
  cyclometer diff old.data new.data --html diff.html
  cyclometer diff -e page-faults old.data new.data --json -

On Linux, `record` keeps a copy of the program and its source. For any other recording, keep the old
executable, in its place or under --symbols: a rebuilt one cannot name the old addresses.
One recording a side cannot show how much the machine varies, so only a clear change is named.
`compare --explain` runs two commands in turns, and finds smaller ones.";

/// Show the lines whose cost differs between two recordings
///
/// Costs are absolute, so both recordings should be of the same work. It reads every format that `report` does.
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub(crate) struct Args {
    /// The recording from before; - is standard input
    baseline: PathBuf,

    /// The recording from after
    candidate: PathBuf,

    /// The event to compare [default: the first that both sampled, with time off the CPU if both have it]
    #[arg(short, long, value_name = "NAME")]
    event: Option<String>,

    /// Also write JSON; - is standard output
    #[arg(long, value_name = "FILE", help_heading = "Output")]
    json: Option<PathBuf>,

    /// Also write one HTML page, with a differential flame graph and annotated source
    #[arg(long, value_name = "FILE", help_heading = "Output")]
    html: Option<PathBuf>,

    #[command(flatten)]
    symbols: SymbolArgs,
}

impl Args {
    /// Refuses outputs that would destroy something.
    fn destinations(&self) -> anyhow::Result<[Option<Destination>; 2]> {
        let recordings = [&self.baseline, &self.candidate];
        let is_piped = |path: &&PathBuf| path.as_os_str() == "-";
        anyhow::ensure!(!recordings.iter().all(is_piped), "only one recording can come from standard input");
        let [json, html] = [&self.json, &self.html].map(|path| path.as_ref().map(Destination::from));
        let outputs = [("--json", json.as_ref()), ("--html", html.as_ref())];
        Destination::check_all(&outputs, &recordings.map(PathBuf::as_path))?;
        Ok([json, html])
    }
}

pub(crate) fn run(args: &Args) -> anyhow::Result<Exit> {
    let [json, html] = args.destinations()?;
    let read = |path| Loaded::read(path, &args.symbols, Summer::new());
    let loaded = [read(&args.baseline)?, read(&args.candidate)?];
    let events::Choice { events, measure, warning } = events::choose(&loaded, args.event.as_deref())?;
    let ([old, new], [old_events, new_events]) = (loaded, events);
    let most_problems = args.symbols.most_problems();
    let mut recordings =
        [Recording::new(old, old_events, most_problems), Recording::new(new, new_events, most_problems)];
    folded::level(&mut recordings)?;
    let [baseline, candidate] = &recordings;
    let [before, after] = recordings.each_ref().map(|recording| recording.side(&measure));
    let mut difference = diff::compare(&before, &after, None);
    difference.notes.extend(suspect(&difference, &after));

    let warnings: Vec<Reason> = warning.into_iter().chain(warnings(&recordings, &measure)).collect();
    let text = text(&recordings, &difference, &warnings);
    let document = difference
        .with_fields(
            document(&Host::current()).with("recordings", Json::list(recordings.iter().map(Recording::json))),
        )
        .with(
            "warnings",
            Json::list(warnings.iter().map(|reason| reason_fields(Json::object(), Some(reason)))),
        );
    if ![&json, &html].into_iter().flatten().any(Destination::is_stdout) {
        Destination::from("-").write(&text)?;
    }
    if let Some(json) = json {
        json.write(&format!("{document}\n"))?;
    }
    if let Some(html) = html {
        let title = format!("{} → {}", baseline.name(), candidate.name());
        let profile = export::page::difference("", "run", &difference);
        html.write(&Page::new(&title, document, &text).profiles(vec![profile]).to_string())?;
    }
    Ok(Exit::SUCCESS)
}

/// A change to a line that is most of the program looks just like a change in the machine's speed.
fn suspect(difference: &Difference, candidate: &Side<'_>) -> Option<String> {
    let is_unexplained = difference.causes.is_empty() && difference.savings.is_empty();
    (is_unexplained && difference.drift.max(difference.drift.recip()) >= SUSPECT_DRIFT).then_some(())?;
    let spot =
        diff::hot_spots(candidate).spots.into_iter().next().filter(|spot| spot.change >= SUSPECT_SHARE)?;
    let line = spot.file.zip(spot.line).map(|(file, line)| format!("{file}:{line} in ")).unwrap_or_default();
    let share = spot.change * 100.0;
    Some(format!(
        "if the code did change, look at {line}{}, which is ≈{share:.0}% of the candidate",
        spot.function
    ))
}

fn warnings(recordings: &[Recording<'_>; 2], measure: &Measure) -> Vec<Reason> {
    let imprecise = |text: &str, remedy: &str| Reason::new(Cause::Imprecise, text).with_remedy(remedy);
    let mut warnings = vec![imprecise(
        "one recording a side cannot show how much the machine varies, so only a clear change is named",
        "`cyclometer compare --explain 'COMMAND A' 'COMMAND B'` runs the two in turns",
    )];
    if *measure == Measure::Samples {
        let text = "the recordings count samples, which compare only if both were taken at one rate";
        warnings.push(Reason::new(Cause::Imprecise, text));
    }
    if recordings[0].has_stacks != recordings[1].has_stacks {
        let text = "only one recording has stacks, so the two charge library code to different lines";
        warnings.push(imprecise(text, "record both with the same --call-graph"));
    }
    let own = recordings.each_ref().map(|recording| &recording.warnings);
    for (side, recording) in recordings.iter().enumerate() {
        for reason in own[side] {
            if !own[1 - side].contains(reason) {
                let named = Reason::new(reason.cause(), format!("{}: {}", recording.name(), reason.text()));
                warnings.push(reason.remedy().into_iter().fold(named, Reason::with_remedy));
            } else if side == 0 {
                warnings.push(reason.clone());
            }
        }
    }
    warnings
}

fn text([baseline, candidate]: &[Recording<'_>; 2], difference: &Difference, warnings: &[Reason]) -> String {
    let mut notes = Notes::default();
    for warning in warnings {
        notes.reason(warning);
    }
    let heading = baseline.heading("baseline") + &candidate.heading("candidate");
    format!("{heading}\n{}\n{notes}", difference.text("run"))
}
