//! `bench --against REV`: the working tree's benchmarks against those of a git revision.
//!
//! The working tree is built where it is, exactly as `cargo bench` would. The revision is built under the
//! target directory, laid out as the repository is. Cargo hashes a workspace's crates and names their
//! files relative to its root, so equal sources give equal executables in the two places.

mod cache;
mod git;
mod launch;
mod outside;
mod sides;
mod surroundings;

use cyclometer_bench::engine::{Match, Program};
use cyclometer_output::Json;

pub(super) use launch::{RUNNER_FLAG, describe as describe_launch};

use super::arguments::Arguments;
use super::check_harness_options;
use super::documents::Format;
use crate::compare::{Outputs, contest_among};
use crate::exit::Exit;
use launch::Launch;

pub(super) fn compare(arguments: &Arguments, revision: &str) -> anyhow::Result<Exit> {
    check_harness_options(&arguments.harness)?;
    let (contest, outputs) = (contest_among(&arguments.harness)?, outputs(arguments)?);

    let mut sides = sides::build(arguments, revision)?;
    let program = |launch: Launch| Program {
        path: launch.executable,
        directory: Some(launch.directory),
        variables: launch.variables,
        args: arguments.harness.clone(),
    };
    let has_several = sides.pairs.len() > 1;
    let matches = sides.pairs.drain(..).map(|pair| Match {
        prefix: if has_several { format!("{}/", pair.name) } else { String::new() },
        sides: [pair.baseline.map(program), pair.candidate.map(program)],
    });
    let names = [format!("{revision} ({:.12})", sides.commit.0), "the working tree".to_owned()];
    let mut comparison =
        contest.run(&matches.collect::<Vec<_>>(), names).map_err(|error| anyhow::anyhow!("{error}"))?;
    comparison.header.append(&mut sides.remarks);
    let against = Json::object().with("revision", revision).with("commit", sides.commit.0.as_str());
    outputs.publish(&comparison, |json| json.with("against", against))
}

fn outputs(arguments: &Arguments) -> anyhow::Result<Outputs> {
    let mut outputs = Outputs::default();
    for (format, destination) in &arguments.documents {
        match format {
            Format::Json => outputs.json = Some(destination.clone()),
            Format::Markdown => outputs.markdown = Some(destination.clone()),
            _ => anyhow::bail!("--against writes --json and --markdown, and no {}", format.flag()),
        }
    }
    outputs.check().map(|()| outputs)
}
