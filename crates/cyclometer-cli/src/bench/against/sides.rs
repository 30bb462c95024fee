//! Builds the working tree and the revision, and pairs their bench targets.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::path::{Path, PathBuf};

use anyhow::Context;

use super::cache::Cache;
use super::git::{Commit, Repository};
use super::outside;
use super::surroundings::{Trees, share_lock_file};
use crate::bench::arguments::Arguments;
use crate::bench::cargo::{Cargo, NO_HARNESS};
use crate::bench::launch::{self, Launch};
use crate::bench::say;
use crate::bench::workspace::{Workspace, current_manifest};

/// One bench target, on one side or both.
#[derive(Default)]
pub(super) struct Pair {
    /// The target's name, after its package's if another package has a target of that name too.
    pub(super) name: String,
    pub(super) baseline: Option<Launch>,
    pub(super) candidate: Option<Launch>,
}

pub(super) struct Sides {
    pub(super) commit: Commit,
    pub(super) pairs: Vec<Pair>,
    /// What a reader of the results should know about the builds.
    pub(super) remarks: Vec<String>,
    /// Where the baseline's sources are, and the candidate's.
    pub(super) roots: [PathBuf; 2],
    _cache: Cache,
}

pub(super) fn build(
    arguments: &Arguments,
    cargo: Cargo,
    workspace: &Workspace,
    revision: &str,
) -> anyhow::Result<Sides> {
    let repository = Repository::around(&workspace.root)?;
    let commit = repository.resolve(revision)?;
    let within = |path: &Path| {
        let relative = path.strip_prefix(&repository.root).map(Path::to_owned);
        relative.with_context(|| format!("{path:?} lies outside the repository {:?}", repository.root))
    };
    let (manifest, workspace_root) = (within(&current_manifest(&cargo)?)?, within(&workspace.root)?);

    // First, since it writes the lock file that the baseline may need.
    let candidates = launch::build(
        &cargo.clone().with_line_tables(workspace),
        &workspace.selection(&arguments.targets),
        "the working tree",
    )?;
    anyhow::ensure!(candidates.iter().any(|launch| launch.uses_our_harness), NO_HARNESS);

    let cache = Cache::open(&workspace.target_directory)?;
    say(&format!("preparing the baseline, {revision} ({:.12})", commit.0));
    let mut shares_lock_file = false;
    cache.update(|staged, index| {
        repository.extract(&commit, staged, index).with_context(|| format!("cannot extract {revision}"))?;
        anyhow::ensure!(staged.join(&manifest).is_file(), "{revision} has no {manifest:?}");
        outside::reconnect(staged, &repository.root)?;
        shares_lock_file = share_lock_file(&workspace.root, &staged.join(&workspace_root))?;
        Ok(())
    })?;

    let mut cargo = baseline_cargo(cargo, &cache, manifest, shares_lock_file);
    let mut remarks = Trees { repository: &repository, baseline: &cache.tree() }.apply(&mut cargo)?;
    remarks.extend(layout_remark(workspace, &repository));
    let baselines = build_baseline(cargo, &arguments.targets, revision)?;
    if !baselines.is_empty() {
        cache.note_build()?;
    }
    let pairs = pair(baselines, candidates, revision, &mut remarks)?;
    Ok(Sides { commit, pairs, remarks, roots: [cache.tree(), repository.root], _cache: cache })
}

/// Cargo hashes the absolute path of a crate that lies outside the workspace. For one within the
/// repository each side has its own, so the symbols' names and their order differ.
fn layout_remark(workspace: &Workspace, repository: &Repository) -> Option<String> {
    let local = workspace.selected.iter().flat_map(|package| &package.local_dependencies);
    let mut outside = local.filter(|directory| !directory.starts_with(&workspace.root));
    let directory = outside.find_map(|directory| directory.strip_prefix(&repository.root).ok())?;
    Some(format!(
        "the dependency in {:?} is outside the workspace, so even equal code may be laid out differently",
        Path::new(".").join(directory)
    ))
}

fn baseline_cargo(mut cargo: Cargo, cache: &Cache, manifest: PathBuf, shares_lock_file: bool) -> Cargo {
    cargo.options.set("--manifest-path", [cache.tree().join(manifest)]);
    cargo.options.set("--target-dir", [cache.build_directory()]);
    cargo.variables.push(("CARGO_BUILD_BUILD_DIR", cache.build_directory().into()));
    // The working tree's lock file has to be fitted to the revision's manifests.
    if shares_lock_file {
        if cargo.options.has("--frozen") && !cargo.options.has("--offline") {
            cargo.options.add("--offline", None);
        }
        cargo.options.remove("--frozen");
        cargo.options.remove("--locked");
    }
    cargo
}

/// Asks only for the packages and targets that the revision has, since cargo rejects any other name.
fn build_baseline(mut cargo: Cargo, patterns: &[OsString], revision: &str) -> anyhow::Result<Vec<Launch>> {
    let workspace = Workspace::read(&cargo).with_context(|| format!("in {revision}"))?;
    let present: Vec<OsString> = patterns.iter().filter(|name| workspace.has_bench(name)).cloned().collect();
    if !workspace.has_bench("*".as_ref()) || (present.is_empty() && !patterns.is_empty()) {
        return Ok(Vec::new());
    }
    if cargo.options.has("--package") {
        cargo.options.set("--package", workspace.selected.iter().map(|package| &package.id));
    }
    launch::build(&cargo.with_line_tables(&workspace), &workspace.selection(&present), revision)
}

fn pair(
    baselines: Vec<Launch>,
    candidates: Vec<Launch>,
    revision: &str,
    remarks: &mut Vec<String>,
) -> anyhow::Result<Vec<Pair>> {
    anyhow::ensure!(
        baselines.is_empty() || baselines.iter().any(|launch| launch.uses_our_harness),
        "in {revision}, {NO_HARNESS}; compare with a revision from after the change of harness"
    );
    let mut pairs: BTreeMap<(String, String), Pair> = BTreeMap::new();
    for (is_baseline, launches) in [(true, baselines), (false, candidates)] {
        for launch in launches {
            if launch.uses_our_harness {
                let pair = pairs.entry((launch.target.clone(), launch.package.clone())).or_default();
                *if is_baseline { &mut pair.baseline } else { &mut pair.candidate } = Some(launch);
            } else {
                let side = if is_baseline { revision } else { "the working tree" };
                remarks.push(format!("in {side}, {} uses another harness and is left out", launch.target));
            }
        }
    }
    let targets: Vec<String> = pairs.keys().map(|(target, _)| target.clone()).collect();
    let named = |((target, package), pair): ((String, String), Pair)| {
        let is_shared = targets.iter().filter(|other| **other == target).count() > 1;
        Pair { name: if is_shared { format!("{package}/{target}") } else { target }, ..pair }
    };
    Ok(pairs.into_iter().map(named).collect())
}
