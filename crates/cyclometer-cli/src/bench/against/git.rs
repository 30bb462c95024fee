//! Reads a revision out of a repository without changing the repository.
//!
//! Files come through `checkout-index`, so line endings and filters such as LFS apply as in a checkout.
//! It is given an index and a work tree of our own, and no hooks.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use anyhow::Context;

const SUBMODULE_MODE: &str = "160000 ";

/// A hook that runs cyclometer has these set, for its own repository and relative to its directory.
const INHERITED_PLACES: [&str; 5] =
    ["GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_COMMON_DIR", "GIT_PREFIX"];

/// Each of these would make git write into the repository, start a daemon, or leave files out.
const QUIETING: [&str; 5] = [
    "core.fsmonitor=false",
    "core.splitIndex=false",
    "core.sparseCheckout=false",
    "index.sparse=false",
    "submodule.recurse=false",
];

pub(super) struct Repository {
    /// The top of the working tree, spelled as cargo spells it.
    pub(super) root: PathBuf,
    git_directory: PathBuf,
}

/// The full id of a commit.
pub(super) struct Commit(pub(super) String);

fn git(directory: &Path) -> Command {
    let mut command = Command::new("git");
    command.current_dir(directory).stdin(Stdio::null());
    for variable in INHERITED_PLACES {
        command.env_remove(variable);
    }
    command.args(QUIETING.iter().flat_map(|setting| ["-c", setting]));
    command
}

/// What git printed, or its complaint in one line.
fn answer(command: &mut Command) -> anyhow::Result<String> {
    let output = command.output().context("cannot run git")?;
    let complaint = String::from_utf8_lossy(&output.stderr);
    anyhow::ensure!(
        output.status.success(),
        "git says {:?}",
        complaint.split_whitespace().collect::<Vec<_>>().join(" ")
    );
    Ok(String::from_utf8_lossy(&output.stdout).trim_end_matches('\n').to_owned())
}

impl Repository {
    pub(super) fn around(directory: &Path) -> anyhow::Result<Self> {
        let ask = |option| answer(git(directory).args(["rev-parse", option]));
        let git_directory = ask("--absolute-git-dir")
            .with_context(|| format!("--against needs a git repository around {directory:?}"))?;
        let climbed = directory.ancestors().nth(ask("--show-cdup")?.matches("..").count());
        let top = PathBuf::from(ask("--show-toplevel")?);
        let is_top = |path: &&Path| path.canonicalize().ok() == top.canonicalize().ok();
        let root = climbed.filter(is_top).unwrap_or(&top).to_owned();
        Ok(Self { root, git_directory: git_directory.into() })
    }

    pub(super) fn resolve(&self, revision: &str) -> anyhow::Result<Commit> {
        let verify =
            |name: &str| answer(git(&self.root).args(["rev-parse", "--verify", "--end-of-options", name]));
        // In two steps, since a suffix would become part of the text in `:/text`.
        let error = match verify(revision).and_then(|object| verify(&format!("{object}^{{commit}}"))) {
            Ok(id) if !id.starts_with('^') => return Ok(Commit(id)),
            Ok(_) => anyhow::anyhow!("it excludes a commit"),
            Err(error) => error,
        };
        let is_shallow = answer(git(&self.root).args(["rev-parse", "--is-shallow-repository"]))? == "true";
        let hint = if verify(&format!("origin/{revision}")).is_ok() {
            format!("; try origin/{revision}")
        } else if is_shallow {
            "; this clone is shallow, so fetch the revision first (in GitHub Actions, give \
             actions/checkout `fetch-depth: 0`)"
                .to_owned()
        } else {
            String::new()
        };
        anyhow::bail!("unknown revision {revision:?}: {error}{hint}")
    }

    /// Whether the index has this file.
    pub(super) fn tracks(&self, file: &Path) -> bool {
        let mut command = git(&self.root);
        answer(command.args(["--literal-pathspecs", "ls-files", "--error-unmatch", "--"]).arg(file)).is_ok()
    }

    /// Writes the files of `commit` and of its submodules into `tree`, which must be empty. `index` is a
    /// file that git may use meanwhile.
    pub(super) fn extract(&self, commit: &Commit, tree: &Path, index: &Path) -> anyhow::Result<()> {
        fs::create_dir_all(tree).with_context(|| format!("cannot create {tree:?}"))?;
        let apart = |arguments: &[&str]| {
            let mut command = git(tree);
            command
                .env("GIT_DIR", &self.git_directory)
                .env("GIT_WORK_TREE", tree)
                .env("GIT_INDEX_FILE", index);
            answer(command.arg("-c").arg(format!("core.hooksPath={}", index.display())).args(arguments))
        };
        let _ = fs::remove_file(index);
        apart(&["read-tree", &commit.0])?;
        apart(&["checkout-index", "--all", "--force"])?;
        let entries = apart(&["ls-files", "--stage", "-z"])?;
        let names = apart(&["config", "--file", ".gitmodules", "-z", "--get-regexp", r"\.path$"]);

        for entry in entries.split('\0').filter_map(|entry| entry.strip_prefix(SUBMODULE_MODE)) {
            let (id, path) = entry.split_once('\t').context("git listed a submodule with no path")?;
            let name = names.iter().flat_map(|names| names.split('\0')).find_map(|setting| {
                setting.strip_suffix(path)?.strip_suffix(".path\n")?.strip_prefix("submodule.")
            });
            // One that was never fetched stays empty, as it is in the working tree.
            let Some(submodule) = self.submodule(path, name.unwrap_or(path)) else { continue };
            let commit = Commit(id.split(' ').next().unwrap_or(id).to_owned());
            submodule.extract(&commit, &tree.join(path), index).with_context(|| {
                format!(
                    "cannot read commit {:.12} of submodule {path:?}, which may need a `git fetch`",
                    commit.0
                )
            })?;
        }
        Ok(())
    }

    /// The repository of a submodule that has since been moved or removed is still kept under its name.
    fn submodule(&self, path: &str, name: &str) -> Option<Self> {
        let root = self.root.join(path);
        if root.join(".git").exists() {
            return Self::around(&root).ok();
        }
        let git_directory = self.git_directory.join("modules").join(name);
        git_directory.is_dir().then_some(Self { root, git_directory })
    }
}
