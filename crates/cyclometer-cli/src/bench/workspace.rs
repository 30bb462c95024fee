//! What `cargo metadata` says of a workspace, and which of its bench targets the options select.

use std::ffi::{OsStr, OsString};
use std::path::PathBuf;

use anyhow::Context;
use cyclometer_output::matches_wildcards;
use serde_json::Value;

use super::arguments::CargoOptions;
use super::attend::output_of;
use super::cargo::Cargo;

const UNREADABLE: &str = "cargo could not read the workspace";

pub(super) struct Workspace {
    pub(super) root: PathBuf,
    pub(super) target_directory: PathBuf,
    /// The members that cargo's options select.
    pub(super) selected: Vec<Package>,
}

pub(super) struct Package {
    pub(super) id: String,
    name: String,
    /// The directories of its path dependencies.
    pub(super) local_dependencies: Vec<PathBuf>,
    benches: Vec<String>,
    has_bench_with_required_features: bool,
}

impl Workspace {
    pub(super) fn read(cargo: &Cargo) -> anyhow::Result<Self> {
        let mut command = cargo.command();
        command.args(["metadata", "--no-deps", "--format-version=1"]);
        command.args(cargo.options.only(&["--manifest-path", "--config", "--offline"]).words());
        let metadata: Value = serde_json::from_str(&output_of(command, UNREADABLE)?).context(UNREADABLE)?;
        let path = |key: &str| metadata[key].as_str().map(PathBuf::from).context(UNREADABLE);
        let defaults = items(&metadata["workspace_default_members"]);
        let members = items(&metadata["packages"]).iter().map(Package::from_metadata);
        Ok(Self {
            root: path("workspace_root")?,
            target_directory: match cargo.options.values("--target-dir").last() {
                Some(directory) => std::path::absolute(directory)?,
                None => path("target_directory")?,
            },
            selected: members.filter(|package| package.is_selected(&cargo.options, defaults)).collect(),
        })
    }

    /// Whether a selected package has a bench target whose name fits the pattern.
    pub(super) fn has_bench(&self, pattern: &OsStr) -> bool {
        let mut names = self.selected.iter().flat_map(|package| &package.benches);
        names.any(|name| matches_wildcards(&pattern.to_string_lossy(), name))
    }

    /// The options that make cargo build the bench targets that fit `patterns`, or all if there are none.
    pub(super) fn selection(&self, patterns: &[OsString]) -> Vec<OsString> {
        if !patterns.is_empty() {
            patterns.iter().flat_map(|pattern| ["--bench".into(), pattern.clone()]).collect()
        } else if self.selected.iter().any(|package| package.has_bench_with_required_features) {
            // Only this form passes over a target whose features are off. It costs a build of the
            // library's own tests.
            vec!["--benches".into()]
        } else {
            vec!["--bench".into(), "*".into()]
        }
    }
}

/// The manifest that cargo starts from, which decides the package when no option does.
pub(super) fn current_manifest(cargo: &Cargo) -> anyhow::Result<PathBuf> {
    let mut command = cargo.command();
    command.args(["locate-project", "--message-format=plain"]);
    command.args(cargo.options.only(&["--manifest-path"]).words());
    Ok(output_of(command, UNREADABLE)?.trim_end_matches(['\r', '\n']).into())
}

fn items(list: &Value) -> &[Value] {
    list.as_array().map_or(&[], Vec::as_slice)
}

impl Package {
    fn from_metadata(package: &Value) -> Self {
        let text = |value: &Value| value.as_str().unwrap_or_default().to_owned();
        let benches = || items(&package["targets"]).iter().filter(|target| target["kind"][0] == "bench");
        Self {
            id: text(&package["id"]),
            name: text(&package["name"]),
            local_dependencies: items(&package["dependencies"])
                .iter()
                .filter_map(|dependency| dependency["path"].as_str().map(PathBuf::from))
                .collect(),
            benches: benches().map(|target| text(&target["name"])).collect(),
            has_bench_with_required_features: benches()
                .any(|target| !items(&target["required-features"]).is_empty()),
        }
    }

    fn is_selected(&self, options: &CargoOptions, default_members: &[Value]) -> bool {
        let is_named_by = |flag| options.values(flag).iter().any(|spec| self.fits(&spec.to_string_lossy()));
        if options.has("--workspace") || options.has("--all") {
            !is_named_by("--exclude")
        } else if options.has("--package") {
            is_named_by("--package")
        } else {
            default_members.iter().any(|id| *id == self.id)
        }
    }

    /// The version and the place are left aside, since another revision has its own.
    fn fits(&self, spec: &str) -> bool {
        let (place, fragment) = spec.rsplit_once('#').unwrap_or(("", spec));
        let is_version_only = fragment.starts_with(|letter: char| letter.is_ascii_digit());
        let name = if is_version_only { place.rsplit('/').next() } else { fragment.split(['@', ':']).next() };
        name.is_some_and(|pattern| matches_wildcards(pattern, &self.name))
    }
}
