//! `compare --bench`: two bench executables.

use std::ffi::{OsStr, OsString};

use anyhow::{Context, anyhow};
use cyclometer::pin::Guard;
use cyclometer_bench::engine::{Contest, Match, Options, Program};
use cyclometer_output::pin_json;

use super::Args;
use crate::exit::Exit;
use crate::explain::{Extent, Profiler};

/// The executables would take these for their own, or reject them.
const OWN_OPTIONS: [&str; 5] = ["--json", "--markdown", "--html", "--explain", "--tables"];

/// Each asks for something other than a paired comparison.
const OTHER_JOBS: [&str; 9] = [
    "--list",
    "--list-metrics",
    "--list-labels",
    "--test",
    "--profile-time",
    "--save-baseline",
    "--baseline",
    "--csv",
    "--bencher",
];

/// Those of the harness's options that bear on a comparison. The harness checks their values.
#[derive(clap::Args)]
#[command(next_help_heading = "With --bench", about = None, long_about = None)]
pub(super) struct HarnessOptions {
    /// Leave out the benchmarks whose names hold TEXT
    #[arg(long, value_name = "TEXT")]
    skip: Vec<String>,

    /// Filters are whole names
    #[arg(long)]
    exact: bool,

    /// The metrics to show: names, globs, `default` or `all`
    #[arg(short = 'M', long, value_name = "LIST")]
    metrics: Vec<String>,

    /// Also compare the first level of top-down analysis
    #[arg(long)]
    topdown: bool,

    /// How to count instructions: auto, pmu, valgrind, step or off
    #[arg(long, value_name = "SOURCE")]
    instructions: Option<String>,

    #[arg(long, hide = true)]
    td_level: Option<String>,
    #[arg(long, hide = true)]
    filter: Vec<String>,
    #[arg(long, hide = true)]
    syscalls: Vec<String>,
    #[arg(long, hide = true)]
    multiplex: bool,
    #[arg(long, hide = true)]
    count_iterations: Option<String>,
    #[arg(long, hide = true)]
    count_time: Option<String>,
    #[arg(long, hide = true)]
    step_limit: Option<String>,
}

impl HarnessOptions {
    pub(super) fn words(&self) -> Vec<&str> {
        let settings = [
            ("--skip", &self.skip[..]),
            ("--metrics", &self.metrics),
            ("--instructions", self.instructions.as_slice()),
            ("--td-level", self.td_level.as_slice()),
            ("--filter", &self.filter),
            ("--syscalls", &self.syscalls),
            ("--count-iterations", self.count_iterations.as_slice()),
            ("--count-time", self.count_time.as_slice()),
            ("--step-limit", self.step_limit.as_slice()),
        ];
        let settings = settings
            .into_iter()
            .flat_map(|(flag, values)| values.iter().flat_map(move |value| [flag, value]));
        let switches =
            [("--exact", self.exact), ("--topdown", self.topdown), ("--multiplex", self.multiplex)];
        settings.chain(switches.into_iter().filter_map(|(flag, is_on)| is_on.then_some(flag))).collect()
    }
}

pub(super) fn compare(args: &Args) -> anyhow::Result<Exit> {
    let [baseline, candidate, words @ ..] = &args.words[..] else {
        anyhow::bail!("--bench needs two executables: the baseline, then the candidate");
    };
    if let Some(word) = words.iter().map(flag_of).find(|flag| OWN_OPTIONS.contains(flag)) {
        anyhow::bail!("put {word} before the --");
    }
    let pin = args.pin.as_ref().map(|pin| format!("--pin={pin}"));
    let events = args.events.iter().flat_map(|events| ["--event", events]);
    let options: Vec<OsString> = words
        .iter()
        .map(String::as_str)
        .chain(events)
        .chain(pin.as_deref())
        .chain(args.harness.words())
        .map(Into::into)
        .collect();
    let contest = args.judging.over(contest_among(&options)?);
    let variables: Vec<_> =
        args.tables.for_children()?.into_iter().map(|(name, value)| (name.into(), value)).collect();
    let program = |name: &String| {
        // A bare name is a file here, not a program to look for.
        let path = std::path::absolute(name).with_context(|| format!("cannot read {name:?}"))?;
        anyhow::Ok(Some(Program {
            path,
            directory: None,
            variables: variables.clone(),
            args: options.clone(),
        }))
    };
    let matches = [Match { prefix: String::new(), sides: [program(baseline)?, program(candidate)?] }];
    let pinned = contest.hold_pin()?;
    let placement = pinned.as_ref().map(Guard::placement);
    let mut comparison =
        contest.run(&matches, [baseline.clone(), candidate.clone()]).map_err(|error| anyhow!("{error}"))?;
    comparison.header.extend(placement.map(ToString::to_string));
    let extent = if args.explain { Extent::Everything } else { Extent::Nothing };
    let explain = || Profiler::new(&contest).explain(&comparison, &matches, &[None, None], extent);
    args.outputs.publish(&comparison, explain, |json| json.with("pin", pin_json(placement)))
}

/// [`contest_settings`], of words that ask for nothing but a comparison.
pub(crate) fn contest_among(words: &[OsString]) -> anyhow::Result<Contest> {
    if let Some(flag) = words.iter().map(flag_of).find(|flag| OTHER_JOBS.contains(flag)) {
        anyhow::bail!("{flag} is for a run of one suite, not for comparing two builds");
    }
    contest_settings(words)
}

/// What the harness's options and environment variables say about comparing.
pub(crate) fn contest_settings(words: &[OsString]) -> anyhow::Result<Contest> {
    let checked =
        Options::from_known_args(words).and_then(|options| options.contest.check().map(|()| options.contest));
    checked.map_err(|error| anyhow!("{error}"))
}

fn flag_of(word: &impl AsRef<OsStr>) -> &str {
    word.as_ref().to_str().and_then(|text| text.split('=').next()).unwrap_or_default()
}
