//! `compare --bench`: two bench executables.

use std::ffi::OsString;

use anyhow::{Context, anyhow};
use cyclometer_bench::engine::{Contest, Match, Options, Program};

use super::Args;
use crate::exit::Exit;

const CONTEST_SETTINGS: [&str; 5] = ["--metric", "--margin", "--fail-above", "--budget", "--time-limit"];
const CONTEST_SWITCHES: [&str; 2] = ["-q", "--quiet"];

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
    #[arg(long, value_name = "LIST")]
    metrics: Vec<String>,

    /// How to count instructions: auto, pmu, valgrind, step or off
    #[arg(long, value_name = "SOURCE")]
    instructions: Option<String>,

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
            ("--filter", &self.filter),
            ("--syscalls", &self.syscalls),
            ("--count-iterations", self.count_iterations.as_slice()),
            ("--count-time", self.count_time.as_slice()),
            ("--step-limit", self.step_limit.as_slice()),
        ];
        let settings = settings
            .into_iter()
            .flat_map(|(flag, values)| values.iter().flat_map(move |value| [flag, value]));
        let switches = [("--exact", self.exact), ("--multiplex", self.multiplex)];
        settings.chain(switches.into_iter().filter_map(|(flag, is_on)| is_on.then_some(flag))).collect()
    }
}

pub(super) fn compare(args: &Args) -> anyhow::Result<Exit> {
    let [baseline, candidate, words @ ..] = &args.words[..] else {
        anyhow::bail!("--bench needs two executables: the baseline, then the candidate");
    };
    let is_output = |word: &&String| word.starts_with("--json") || word.starts_with("--markdown");
    if let Some(word) = words.iter().find(is_output) {
        anyhow::bail!("put {word} before the --");
    }
    let events = args.events.iter().flat_map(|events| ["--event", events]);
    let options: Vec<OsString> =
        words.iter().map(String::as_str).chain(events).chain(args.harness.words()).map(Into::into).collect();
    let contest = args.judging.over(contest_among(&options)?);
    let program = |name: &String| {
        let unreadable = || format!("cannot read {name:?}");
        // A bare name is a file here, not a program to look for.
        let path = std::path::absolute(name).with_context(unreadable)?;
        let program = Program { path, directory: None, variables: Vec::new(), args: options.clone() };
        anyhow::ensure!(
            program.is_bench_executable().with_context(unreadable)?,
            "{name:?} is not a bench executable built with cyclometer-bench or cyclometer-criterion"
        );
        Ok(Some(program))
    };
    let only = Match { prefix: String::new(), sides: [program(baseline)?, program(candidate)?] };
    let comparison =
        contest.run(&[only], [baseline.clone(), candidate.clone()]).map_err(|error| anyhow!("{error}"))?;
    args.outputs.publish(&comparison, |json| json)
}

/// What the harness's options and environment variables say about comparing. The other words are kept
/// from its parser, since they may be criterion's.
pub(crate) fn contest_among(words: &[OsString]) -> anyhow::Result<Contest> {
    let (mut own, mut words) = (Vec::new(), words.iter());
    while let Some(word) = words.next() {
        let text = word.to_str().unwrap_or_default();
        let flag = text.split('=').next().unwrap_or(text);
        anyhow::ensure!(
            !OTHER_JOBS.contains(&flag),
            "{flag} is for a run of one suite, not for comparing two builds"
        );
        if CONTEST_SETTINGS.contains(&text) {
            own.extend([word].into_iter().chain(words.next()).cloned());
        } else if CONTEST_SWITCHES.contains(&text) || CONTEST_SETTINGS.contains(&flag) {
            own.push(word.clone());
        }
    }
    let checked =
        Options::from_args(own).and_then(|options| options.contest.check().map(|()| options.contest));
    checked.map_err(|error| anyhow!("{error}"))
}
