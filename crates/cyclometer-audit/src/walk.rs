//! Lists and reads a tree's files. Links inside it are not followed, so no loop is either.

use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use ignore::WalkBuilder;

/// Larger files are generated tables, and their tokens would take gigabytes.
const LARGEST_TEXT_MIB: u64 = 32;

/// Something that should have been audited and could not be.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Skipped {
    /// The file or the directory.
    pub path: PathBuf,
    /// Why.
    pub reason: String,
}

pub(crate) struct Entry {
    pub(crate) path: PathBuf,
    /// How many parts of the path are below the one that was given.
    pub(crate) depth: usize,
}

pub(crate) fn list(
    root: &Path,
    honours_gitignore: bool,
    entries: &mut Vec<Entry>,
    skipped: &mut Vec<Skipped>,
) {
    // Outside a repository the tree's own `.gitignore` files still count, but none above it.
    let is_in_repository =
        root.canonicalize().is_ok_and(|root| root.ancestors().any(|up| up.join(".git").exists()));
    // The walker would take a lone `-` for standard input.
    let mut walk = WalkBuilder::new(if root == Path::new("-") { Path::new("./-") } else { root });
    walk.standard_filters(false)
        .git_ignore(honours_gitignore)
        .git_exclude(honours_gitignore)
        .parents(is_in_repository)
        .require_git(is_in_repository)
        .sort_by_file_name(Ord::cmp)
        .filter_entry(|entry| {
            entry.file_name() != ".git" && entry.path().extension().is_none_or(|end| end != "dSYM")
        });
    for found in walk.build() {
        match found {
            Ok(entry) if entry.file_type().is_some_and(|kind| kind.is_file()) => {
                let path = entry.path().strip_prefix(".").unwrap_or(entry.path()).to_owned();
                entries.push(Entry { path, depth: entry.depth() });
            }
            Ok(entry) if entry.depth() == 0 && !root.is_dir() => {
                skipped.push(Skipped { path: root.to_owned(), reason: "not a regular file".to_owned() });
            }
            Ok(_) => {}
            Err(error) => skipped.extend(unreadable(&error, root)),
        }
    }
}

/// `None` for a bad pattern in a `.gitignore`, which git passes over too.
fn unreadable(error: &ignore::Error, path: &Path) -> Option<Skipped> {
    match error {
        ignore::Error::WithPath { path, err } => unreadable(err, path),
        ignore::Error::WithDepth { err, .. } => unreadable(err, path),
        _ => Some(Skipped { path: path.to_owned(), reason: error.io_error()?.kind().to_string() }),
    }
}

pub(crate) fn read_text(path: &Path) -> io::Result<String> {
    let mut bytes = Vec::new();
    File::open(path)?.take((LARGEST_TEXT_MIB << 20) + 1).read_to_end(&mut bytes)?;
    if bytes.len() as u64 > LARGEST_TEXT_MIB << 20 {
        return Err(io::Error::other(format!("larger than {LARGEST_TEXT_MIB} MiB")));
    }
    Ok(crate::source::decode(&bytes))
}
