//! Gives the baseline its own revision's lock file, cargo configuration and toolchain, so that a change
//! to those is measured too. Whatever git does not track is a local setting, and both sides get it.

use std::ffi::{OsStr, OsString};
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::Context;

use super::git::Repository;
use crate::bench::cargo::Cargo;
use crate::bench::profiles::CONFIG_FILES;

/// The first that exists is the one that counts.
const TOOLCHAIN_FILES: [&str; 2] = ["rust-toolchain", "rust-toolchain.toml"];

/// A configuration with one of these may point into its own tree.
const WORDS_FOR_PLACES: [&str; 5] = ["patch", "path", "source", "relative", "include"];

/// Copies the working tree's lock file if the revision has none. Gives whether it did.
pub(super) fn share_lock_file(working_workspace: &Path, staged_workspace: &Path) -> anyhow::Result<bool> {
    let (original, copy) = (working_workspace.join("Cargo.lock"), staged_workspace.join("Cargo.lock"));
    if copy.symlink_metadata().is_ok() || !original.exists() || !staged_workspace.is_dir() {
        return Ok(false);
    }
    // Not `fs::copy`, which would keep the file read-only if it is.
    fs::read(&original).and_then(|bytes| fs::write(&copy, bytes)).context("cannot copy Cargo.lock")?;
    Ok(true)
}

/// The working tree, and the baseline's copy of it.
pub(super) struct Trees<'a> {
    pub(super) repository: &'a Repository,
    pub(super) baseline: &'a Path,
}

/// The files of one kind that each side sees, innermost first.
#[derive(Default)]
struct Seen {
    candidate: Vec<PathBuf>,
    baseline: Vec<PathBuf>,
}

impl Trees<'_> {
    /// Sets up `cargo` for the baseline, and gives a remark on each thing that differs.
    pub(super) fn apply(&self, cargo: &mut Cargo) -> anyhow::Result<Vec<String>> {
        let current = std::env::current_dir().context("cannot find the current directory")?;
        // From outside the repository, cargo and rustup see none of its files.
        let Ok(within) = current.strip_prefix(&self.repository.root) else { return Ok(Vec::new()) };
        let (configs, toolchains) = (self.seen(within, CONFIG_FILES), self.seen(within, TOOLCHAIN_FILES));
        let mut remarks = Vec::new();

        let names_places = |text: &String| WORDS_FOR_PLACES.iter().any(|word| text.contains(word));
        if configs.differ() || texts(&configs.baseline).iter().any(names_places) {
            // Cargo merges every configuration from its directory upwards, and the baseline's tree may
            // lie within the working tree. So it starts above both, and is told the files.
            cargo.directory =
                Some(self.repository.root.parent().map_or_else(std::env::temp_dir, Path::to_owned));
            let given = cargo.options.values("--config").into_iter().map(absolute_if_file);
            let files: Vec<OsString> = configs.baseline.iter().rev().map(Into::into).chain(given).collect();
            cargo.options.set("--config", files);
            let targets: Vec<_> =
                cargo.options.values("--target").into_iter().map(absolute_if_file).collect();
            cargo.options.set("--target", targets);
        }
        if configs.differ() {
            remarks.push("the two sides were built with different cargo configurations".to_owned());
        }

        if toolchains.differ() || cargo.directory.is_some() {
            let own_file = toolchains.baseline.first().filter(|_| toolchains.differ());
            let unpinned = self.repository.root.parent().filter(|_| toolchains.differ());
            let place = own_file.and_then(|file| file.parent()).or(unpinned).unwrap_or(&current);
            if let (Some(ours), Some(theirs)) = (active_toolchain(&current)?, active_toolchain(place)?) {
                if ours != theirs {
                    remarks.push(format!(
                        "the baseline was built with toolchain {theirs}, the candidate with {ours}"
                    ));
                }
                cargo.variables.push(("RUSTUP_TOOLCHAIN", theirs.into()));
            }
        }
        Ok(remarks)
    }

    fn seen(&self, within: &Path, names: [&str; 2]) -> Seen {
        let mut seen = Seen::default();
        for directory in within.ancestors() {
            let find = |root: &Path| {
                names.map(|name| root.join(directory).join(name)).into_iter().find(|file| file.is_file())
            };
            let working = find(&self.repository.root);
            let local = || working.clone().filter(|file| !self.repository.tracks(file));
            seen.baseline.extend(find(self.baseline).or_else(local));
            seen.candidate.extend(working);
        }
        seen
    }
}

impl Seen {
    fn differ(&self) -> bool {
        texts(&self.candidate) != texts(&self.baseline)
    }
}

fn texts(files: &[PathBuf]) -> Vec<String> {
    files.iter().map(|file| fs::read_to_string(file).unwrap_or_default()).collect()
}

fn absolute_if_file(value: &OsStr) -> OsString {
    std::path::absolute(value).ok().filter(|path| path.is_file()).map_or_else(|| value.into(), Into::into)
}

/// `None` where Rust does not come from rustup, so that toolchain files have no effect.
fn active_toolchain(directory: &Path) -> anyhow::Result<Option<String>> {
    let asked = Command::new("rustup").args(["show", "active-toolchain"]).current_dir(directory).output();
    let Ok(output) = asked else { return Ok(None) };
    let complaint = String::from_utf8_lossy(&output.stderr);
    anyhow::ensure!(
        output.status.success(),
        "cannot find the baseline's toolchain: rustup says {:?}",
        complaint.lines().find(|line| line.starts_with("error")).unwrap_or(complaint.trim())
    );
    let answer = String::from_utf8_lossy(&output.stdout);
    Ok(answer.lines().next().and_then(|line| line.split(" (").next()).map(String::from))
}
