//! `bench --against REV`: the working tree's benchmarks against those of a git revision.
//!
//! The working tree is built where it is, as plain `bench` builds it. The revision is built under the
//! target directory, laid out as the repository is. Cargo hashes a workspace's crates and names their
//! files relative to its root, so equal sources give equal executables in the two places.

mod cache;
mod git;
mod outside;
mod sides;
mod surroundings;

use std::path::PathBuf;

use cyclometer::pin::Guard;
use cyclometer_bench::engine::Match;
use cyclometer_output::{Json, pin_json};

use super::arguments::Arguments;
use super::cargo::Cargo;
use super::documents::Format;
use super::launch::Launch;
use super::workspace::Workspace;
use crate::compare::{Outputs, contest_among};
use crate::exit::Exit;
use crate::explain::Profiler;

pub(super) fn compare(
    arguments: &Arguments,
    revision: &str,
    cargo: Cargo,
    workspace: &Workspace,
) -> anyhow::Result<Exit> {
    anyhow::ensure!(
        !arguments.wants_hot_spots,
        "--profile is for a run with no comparison; for cargo's option, write --profile=NAME"
    );
    let (contest, outputs) = (contest_among(&arguments.harness)?, outputs(arguments)?);

    let mut sides = sides::build(arguments, cargo, workspace, revision)?;
    let program = |launch: Launch| launch.into_program(&arguments.harness);
    let has_several = sides.pairs.len() > 1;
    let matches = sides.pairs.drain(..).map(|pair| Match {
        prefix: if has_several { format!("{}/", pair.name) } else { String::new() },
        sides: [pair.baseline.map(program), pair.candidate.map(program)],
    });
    let matches: Vec<Match> = matches.collect();
    let names = [format!("{revision} ({:.12})", sides.commit.0), "the working tree".to_owned()];
    // Only now, so that the builds had every CPU.
    let pinned = contest.hold_pin()?;
    let placement = pinned.as_ref().map(Guard::placement);
    let mut comparison = contest.run(&matches, names).map_err(|error| anyhow::anyhow!("{error}"))?;
    comparison.header.extend(placement.map(ToString::to_string));
    comparison.header.append(&mut sides.remarks);
    let against = Json::object().with("revision", revision).with("commit", sides.commit.0.as_str());
    let roots = sides.roots.clone().map(Some);
    let explain = || Profiler::new(&contest).explain(&comparison, &matches, &roots, arguments.extent);
    outputs
        .publish(&comparison, explain, |json| json.with("against", against).with("pin", pin_json(placement)))
}

/// Where the user's own files are: in the workspace's repository, or without one in the workspace.
pub(super) fn repository_root(workspace: &Workspace) -> PathBuf {
    git::Repository::around(&workspace.root).map_or_else(|_| workspace.root.clone(), |found| found.root)
}

fn outputs(arguments: &Arguments) -> anyhow::Result<Outputs> {
    let mut outputs = Outputs::default();
    for (format, destination) in &arguments.documents {
        match format {
            Format::Json => outputs.json = Some(destination.clone()),
            Format::Markdown => outputs.markdown = Some(destination.clone()),
            Format::Html => outputs.html = Some(destination.clone()),
            _ => anyhow::bail!("--against writes --json, --markdown and --html, and no {}", format.flag()),
        }
    }
    outputs.check(&[]).map(|()| outputs)
}
