//! `cyclometer plan`: the encoding, the counter and the pass of each event, with nothing counted.

use anyhow::{Context, anyhow};
use cyclometer::catalog::{Catalog, Placement};
use cyclometer::{Cause, Reason, Request};
use cyclometer_output::{Align, Json, Notes, Table, printable, reason_fields};

use crate::exit::Exit;
use crate::list::subject::{self, Events, encoding_json, hex, ranges};

const EXAMPLES: &str = "\
Examples:
  cyclometer plan -e cycles,instructions,mem_load_retired.l3_miss
  cyclometer plan --cpu GenuineIntel-6-8F --topdown
  cyclometer plan --cpu AuthenticAMD-25-61-2 -e '{cycles,cpu/event=0x1a0,umask=0x1e/}' --json -
  cyclometer plan --registration -e r1a8 > events.reg
  cyclometer plan --kpep a14.plist -e '{INST_ALL,INST_BRANCH},INST_LDST'";

/// Show how events are encoded, which counters they take, and the passes that they need
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub(crate) struct Args {
    /// Events, separated by commas; those in {braces} share a pass
    #[arg(short, long = "event", value_name = "EVENTS", required_unless_present_any = ["metrics", "topdown", "td_level"])]
    events: Vec<String>,

    /// Plan the events of these metrics, groups of them, or NAME=FORMULA
    #[arg(short = 'M', long, value_name = "METRICS", conflicts_with = "kpep")]
    metrics: Vec<String>,

    /// Plan the events of top-down analysis
    #[arg(long, conflicts_with = "kpep")]
    topdown: bool,

    /// Go down to this level, with the vendor's tables; implies --topdown
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u8).range(1..=6), conflicts_with = "kpep")]
    td_level: Option<u8>,

    /// Print only the registry file that lets Windows count these events
    #[arg(long, conflicts_with = "kpep")]
    registration: bool,

    #[command(flatten)]
    options: subject::Options,
}

#[derive(Default)]
struct Planned {
    passes: Vec<Vec<Placement>>,
    /// The metrics that no events can supply.
    gaps: Vec<(String, Reason)>,
    /// The registry file, if it was asked for or this Windows needs it.
    registration: Option<String>,
}

pub(crate) fn run(args: &Args) -> anyhow::Result<Exit> {
    let request = Request::new(&args.events)?;
    let subject = args.options.subject()?;
    let planned = match &subject.events {
        Events::Catalog(catalog) => plan(args, catalog, &request)?,
        Events::Kpep(table) => {
            let passes = table.plan(&request)?.into_iter();
            let passes = passes.map(|pass| pass.into_iter().map(Placement::from).collect()).collect();
            Planned { passes, ..Planned::default() }
        }
    };
    let report = match &planned.registration {
        Some(file) if args.registration => file.clone(),
        Some(file) => format!("{}\n{file}", subject.report(&text(&planned))),
        None => subject.report(&text(&planned)),
    };
    args.options.write(&subject, &report, |json| {
        let passes = planned.passes.iter().map(|pass| Json::list(pass.iter().map(placement_json)));
        let gap = |(name, reason): &(String, Reason)| {
            reason_fields(Json::object().with("name", name.as_str()), Some(reason))
        };
        json.with("passes", Json::list(passes))
            .with("unavailable_metrics", Json::list(planned.gaps.iter().map(gap)))
            .with("registration", planned.registration.as_deref())
    })
}

fn plan(args: &Args, catalog: &Catalog, request: &Request) -> anyhow::Result<Planned> {
    let top_down = args.td_level.or(args.topdown.then_some(1)).map(|level| format!("topdown{level}"));
    let wanted: Vec<String> = top_down.into_iter().chain(args.metrics.clone()).collect();
    let metrics = catalog.with_metrics(&wanted, request)?;
    let passes = catalog.plan(metrics.request())?;
    let registration = if args.registration {
        let file =
            catalog.registration(metrics.request()).map_err(|reason| anyhow!("cannot register {reason}"))?;
        Some(file.context("there is nothing to register: only raw and vendors' events of the cores need it")?)
    } else if cfg!(windows)
        && passes.iter().flatten().any(|placed| placed.obstacle.is_some() && placed.pmu.is_none())
    {
        // Each event's own obstacle says why it cannot be registered.
        catalog.registration(metrics.request()).unwrap_or_default()
    } else {
        None
    };
    Ok(Planned { passes, gaps: metrics.gaps(), registration })
}

fn text(planned: &Planned) -> String {
    let mut notes = Notes::default();
    let has_events = planned.passes.iter().any(|pass| !pass.is_empty());
    let events = has_events.then(|| table(&planned.passes, &mut notes).to_string());
    let gap = |(name, reason): &(String, Reason)| {
        format!("{} is unavailable {}\n", printable(name), notes.reason(reason))
    };
    let gaps: String = planned.gaps.iter().map(gap).collect();
    let mut parts = vec![events.unwrap_or_default(), gaps, notes.to_string()];
    parts.retain(|part| !part.is_empty());
    if parts.is_empty() { "There is nothing to count.\n".to_owned() } else { parts.join("\n") }
}

fn table(passes: &[Vec<Placement>], notes: &mut Notes) -> Table {
    let headers = [
        "pass",
        "group",
        "event",
        "pmu",
        "counter",
        "can use",
        "type",
        "config",
        "config1",
        "config2",
        "modes",
        "table's name",
        "",
    ];
    let mut rows = Table::new(headers.map(|header| (header, Align::Left)));
    let names_pmus =
        passes.iter().flatten().any(|placed| placed.pmu.as_ref().is_some_and(|pmu| pmu != "cpu"));
    let unless_zero = |word: Option<u64>| hex(word.filter(|word| *word != 0));
    for (index, pass) in passes.iter().enumerate() {
        for placed in pass {
            let counter = match placed.counter {
                Some(counter) => counter.to_string(),
                None if placed.eligible.is_empty() => "none".to_owned(),
                None => "?".to_owned(),
            };
            let is_fixed = placed.config.is_none() && placed.counter.is_some();
            let mut marks: Vec<String> = placed.obstacle.iter().map(|reason| notes.reason(reason)).collect();
            marks.extend(
                placed
                    .constraints
                    .iter()
                    .copied()
                    .chain(placed.note.as_deref())
                    .map(|text| notes.remark(text)),
            );
            let is_unavailable =
                placed.obstacle.as_ref().is_some_and(|reason| reason.cause() != Cause::Imprecise);
            let is_news = |native: &String| !placed.name.to_lowercase().contains(&native.to_lowercase());
            rows.row([
                (index + 1).to_string(),
                placed.group.map(|group| group.to_string()).unwrap_or_default(),
                placed.name.clone(),
                placed.pmu.clone().filter(|_| names_pmus).unwrap_or_default(),
                counter,
                ranges(&placed.eligible),
                placed.kind.unwrap_or_default().to_owned(),
                if is_fixed { "fixed".to_owned() } else { hex(placed.config) },
                unless_zero(placed.config1),
                unless_zero(placed.config2),
                placed.modes.map(|modes| modes.to_string()).unwrap_or_default(),
                placed.native.clone().filter(is_news).unwrap_or_default(),
                format!("{}{}", if is_unavailable { "does not open " } else { "" }, marks.join(" ")),
            ]);
        }
    }
    rows
}

fn placement_json(placed: &Placement) -> Json {
    let json = encoding_json(placed)
        .with("counter", placed.counter)
        .with("group", placed.group)
        .with("word", placed.word)
        .with("modes", placed.modes.map(|modes| modes.to_string()));
    reason_fields(json, placed.obstacle.as_ref())
}
