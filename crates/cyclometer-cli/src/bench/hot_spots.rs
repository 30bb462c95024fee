//! `bench --profile` and `--memory`: the costliest lines and the data of each benchmark that was measured.

use cyclometer_output::Json;

use super::arguments::Arguments;
use super::cargo::Cargo;
use super::workspace::Workspace;
use super::{against, launch, say};
use crate::compare::{Progress, contest_settings};
use crate::explain::{Profiler, Supplement, rows_of};

/// Adds `profile`, `memory` or both to each measured benchmark of the joined `document`.
pub(super) fn add_to(
    document: &mut Json,
    arguments: &Arguments,
    cargo: &Cargo,
    workspace: &Workspace,
) -> anyhow::Result<Supplement> {
    let contest = contest_settings(&arguments.harness)?;
    let (mut profiler, progress) = (Profiler::new(&contest), Progress::new(contest.is_quiet));
    let root = against::repository_root(workspace);
    let launches = launch::build(cargo, &workspace.selection(&arguments.targets), "the working tree")?;
    let (rows, mut supplement) = (rows_of(document, "benchmarks"), Supplement::default());
    let mut done = 0;
    for launch in launches.into_iter().filter(|launch| launch.uses_our_harness) {
        let target = launch.target.clone();
        let program = launch.into_program(&arguments.harness);
        let benchmarks = match profiler.benchmarks(&program) {
            Ok(benchmarks) => benchmarks,
            Err(reason) => {
                say(&format!("cannot profile {target}: {reason}"));
                continue;
            }
        };
        for benchmark in benchmarks {
            let is_its = |row: &Json| {
                row.get("name").as_text() == Some(&benchmark.name)
                    && row.get("target").as_text().is_none_or(|known| known == target)
                    && *row.get("median_ns") != Json::Null
                    && *row.get("profile") == Json::Null
                    && *row.get("memory") == Json::Null
            };
            let Some(index) = rows.iter().position(is_its) else { continue };
            progress.show("profiling", done as f64 / rows.len() as f64);
            if arguments.wants_hot_spots {
                supplement.add_hot_spots(&mut rows[index], &profiler.hot_spots(&program, &benchmark, &root));
            }
            if arguments.wants_accesses {
                supplement.add_accesses(&mut rows[index], &profiler.accesses(&program, &benchmark));
            }
            done += 1;
        }
    }
    Ok(supplement)
}
