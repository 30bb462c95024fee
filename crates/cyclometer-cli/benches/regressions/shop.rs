//! The git repository of a synthetic workspace, with a revision for each change that is tried.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};

use crate::cases::Edit;

/// The revision that every other one follows.
pub(crate) const BASE: &str = "base";

const SOURCES: [(&str, &str); 9] = [
    ("src/lib.rs", include_str!("shop/lib.rs")),
    ("src/orders.rs", include_str!("shop/orders.rs")),
    ("src/search.rs", include_str!("shop/search.rs")),
    ("src/stock.rs", include_str!("shop/stock.rs")),
    ("src/wire.rs", include_str!("shop/wire.rs")),
    ("benches/shop.rs", include_str!("shop/bench.rs")),
    ("office/src/lib.rs", include_str!("office/lib.rs")),
    ("office/benches/office.rs", include_str!("office/bench.rs")),
    ("text/src/lib.rs", include_str!("office/text.rs")),
];

pub(crate) struct Shop {
    pub(crate) root: PathBuf,
}

impl Shop {
    /// Makes it anew, but keeps the last run's target directory, so that the harness is built once a side.
    pub(crate) fn create(directory: &Path) -> Result<Self> {
        for (release, features) in [(1, "'table'"), (2, "")] {
            let manifest = format!(
                "[package]\nname = 'checksum'\nversion = '{release}.0.0'\nedition = '2024'\n\
                 [features]\ndefault = [{features}]\ntable = []\n[workspace]\n"
            );
            let root = directory.join(format!("checksum-{release}"));
            write(&root.join("Cargo.toml"), &manifest)?;
            write(&root.join("src/lib.rs"), include_str!("shop/checksum.rs"))?;
        }
        let shop = Self { root: directory.join("shop") };
        let _ = fs::remove_dir_all(shop.root.join(".git"));
        write(&shop.root.join(".gitignore"), "target\nCargo.lock\n")?;
        shop.git(&["init", "-q"])?;
        shop.commit(BASE, str::to_owned, &[])?;
        Ok(shop)
    }

    /// Leaves the working tree at a new revision: the base, with its sources rewritten and then edited.
    pub(crate) fn commit(&self, tag: &str, rewrite: fn(&str) -> String, edits: &[&Edit]) -> Result<()> {
        let harness = Path::new(env!("CARGO_MANIFEST_DIR")).with_file_name("cyclometer-bench");
        let package = |name: &str| format!("[package]\nname = '{name}'\nedition = '2024'\n");
        let benched = |name: &str, dependency: &str| {
            package(name)
                + &format!(
                    "[dependencies]\n{dependency}\n[dev-dependencies]\ncyclometer-bench.path = {harness:?}\n\
                     [[bench]]\nname = '{name}'\nharness = false\n"
                )
        };
        let workspace = "[workspace]\nmembers = ['office']\n";
        let manifests = [
            ("Cargo.toml", benched("shop", "checksum.path = '../checksum-1'") + workspace),
            ("office/Cargo.toml", benched("office", "text.path = '../text'")),
            ("text/Cargo.toml", package("text")),
        ];
        let sources = SOURCES.into_iter().map(|(file, text)| (file, rewrite(text)));
        for (file, mut text) in sources.chain(manifests) {
            for Edit { old, new, .. } in edits.iter().filter(|edit| edit.file == file) {
                ensure!(text.matches(old).count() == 1, "{file} does not have {old:?} just once");
                text = text.replace(old, new);
            }
            write(&self.root.join(file), &text)?;
        }
        if tag != BASE {
            self.git(&["reset", "-q", "--soft", BASE])?;
        }
        self.git(&["add", "-A"])?;
        self.git(&["commit", "-q", "--allow-empty", "-m", tag])?;
        self.git(&["update-ref", &format!("refs/tags/{tag}"), "HEAD"])
    }

    /// A line of the working tree, if it has that file.
    pub(crate) fn line(&self, file: &str, number: usize) -> Option<String> {
        let text = fs::read_to_string(self.root.join(file)).ok()?;
        text.lines().nth(number.checked_sub(1)?).map(String::from)
    }

    fn git(&self, words: &[&str]) -> Result<()> {
        let mut git = Command::new("git");
        git.args([
            "-c",
            "user.name=shop",
            "-c",
            "user.email=shop@example.invalid",
            "-c",
            "commit.gpgsign=false",
        ]);
        let status = git.args(words).current_dir(&self.root).status().context("cannot run git")?;
        ensure!(status.success(), "git {words:?} failed");
        Ok(())
    }
}

/// An unchanged file keeps its time, which spares cargo a build.
fn write(path: &Path, text: &str) -> Result<()> {
    if fs::read_to_string(path).is_ok_and(|known| known == text) {
        return Ok(());
    }
    fs::create_dir_all(path.parent().context("a file has a directory")?)?;
    fs::write(path, text).with_context(|| format!("cannot write {path:?}"))
}
