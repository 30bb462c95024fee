//! One side's source files: which are the user's, what they are called, and which of the other side's they are.

use std::path::{Path, PathBuf};

use rustc_hash::FxHashMap;

use super::Project;
use crate::view::{Source, is_standard_file};

/// Where package managers unpack sources, and systems keep headers and the sources of their debug packages.
const FOREIGN: [&str; 10] = [
    "/registry/src/",
    "/git/checkouts/",
    "/pkg/mod/",
    "/site-packages/",
    "/node_modules/",
    "/.conan2/",
    "/_deps/",
    "/usr/include/",
    "/usr/local/include/",
    "/usr/src/debug/",
];

/// An index into [`Files`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) struct FileIndex(usize);

/// A line, from 1.
pub(super) type Position = (FileIndex, u32);

#[derive(Debug)]
pub(super) struct File {
    /// For the reader.
    pub name: String,
    pub is_users: bool,
    /// Where it should be now.
    pub path: PathBuf,
    /// Of a user's file that can be read, and has not changed since the build.
    pub lines: Option<Vec<String>>,
}

#[derive(Debug)]
pub(super) struct Files {
    project: Project,
    files: Vec<File>,
    recorded: FxHashMap<String, FileIndex>,
}

impl std::ops::Index<FileIndex> for Files {
    type Output = File;

    fn index(&self, index: FileIndex) -> &File {
        &self.files[index.0]
    }
}

impl Files {
    pub(super) fn new(project: &Project) -> Self {
        Self { project: project.clone(), files: Vec::new(), recorded: FxHashMap::default() }
    }

    pub(super) fn all(&self) -> impl Iterator<Item = (FileIndex, &File)> {
        self.files.iter().enumerate().map(|(index, file)| (FileIndex(index), file))
    }

    /// Takes a path as the compiler recorded it.
    pub(super) fn index_of(&mut self, recorded: &str) -> FileIndex {
        if let Some(index) = self.recorded.get(recorded) {
            return *index;
        }
        let Project { root, copies, .. } = &self.project;
        let whole = tidied(recorded);
        let home =
            root.clone().or_else(|| std::env::current_dir().ok().filter(|home| home.parent().is_some()));
        let home = home.map(|home| tidied(&home.to_string_lossy()));
        let is_relative = !whole.starts_with('/') && whole.get(1..3) != Some(":/");
        let inside = home.and_then(|home| whole.strip_prefix(home.trim_end_matches('/'))?.strip_prefix('/'));
        let inside = inside.or(is_relative.then_some(whole.as_str()));
        // A project may itself lie in such a place.
        let judged = format!("/{}", inside.filter(|_| root.is_some()).unwrap_or(&whole));
        let foreign = FOREIGN.iter().find_map(|place| Some((*place, judged.split_once(place)?.1)));
        let is_users = foreign.is_none() && !is_standard_file(&whole) && (inside.is_some() || root.is_none());
        let name = match foreign {
            Some(("/registry/src/", rest)) => {
                rest.split_once('/').map_or(rest, |(_, in_registry)| in_registry)
            }
            Some(("/git/checkouts/" | "/pkg/mod/", rest)) => rest,
            _ => inside.unwrap_or(&whole),
        };
        let copy = whole
            .strip_prefix('/')
            .and_then(|whole| copies.iter().map(|copy| copy.join(whole)).find(|copy| copy.is_file()));
        let path = copy.unwrap_or_else(|| match (root, inside) {
            (Some(directory), Some(inside)) => directory.join(inside),
            _ => PathBuf::from(&whole),
        });
        let known = self.all().find(|(_, file)| file.path == path).map(|(index, _)| index);
        let index = known.unwrap_or_else(|| self.add(name.to_owned(), is_users, path));
        self.recorded.insert(recorded.to_owned(), index);
        index
    }

    fn add(&mut self, name: String, is_users: bool, path: PathBuf) -> FileIndex {
        let built_at = self.project.built_at.filter(|_| !self.is_copy(&path));
        let source = is_users.then(|| Source::read(&path, built_at).ok()).flatten();
        let lines = source.filter(|source| !source.is_newer).map(Source::into_lines);
        self.files.push(File { name, is_users, path, lines });
        FileIndex(self.files.len() - 1)
    }

    fn is_copy(&self, path: &Path) -> bool {
        self.project.copies.iter().any(|copy| path.starts_with(copy))
    }

    /// Whether it lies in a Rust type with `#[derive]`, which is where generated functions have their lines.
    pub(super) fn is_derived(&self, (file, line): Position) -> bool {
        let lines = self[file].lines.as_ref().filter(|_| self[file].name.ends_with(".rs"));
        let Some((own, above)) = lines.and_then(|lines| lines.get(..line as usize)?.split_last()) else {
            return false;
        };
        let ends_an_item = |text: &&String| text.starts_with('}') || text.trim_end().ends_with(';');
        let within = above.iter().rev().take_while(|text| !ends_an_item(text));
        let code =
            [own].into_iter().chain(within).map(|text| text.trim()).filter(|text| !text.starts_with("//"));
        code.take_while(|text| !text.contains("fn "))
            .any(|text| text.starts_with("#[") && text.contains("derive("))
    }

    /// Without its indentation.
    pub(super) fn text(&self, (file, line): Position) -> Option<&str> {
        Some(self[file].lines.as_ref()?.get((line as usize).checked_sub(1)?)?.trim())
    }
}

/// A recorded path, tidied, unless a library seems to own it.
pub(crate) fn users_file(recorded: &str) -> Option<String> {
    let whole = tidied(recorded);
    (!FOREIGN.iter().any(|place| whole.contains(place)) && !is_standard_file(&whole)).then_some(whole)
}

/// With `/` between its parts, and no `.` or `..` that can be resolved.
fn tidied(path: &str) -> String {
    let mut parts: Vec<&str> = Vec::new();
    for (index, part) in path.trim_start_matches(r"\\?\").split(['/', '\\']).enumerate() {
        match part {
            ".." if parts.last().is_some_and(|last| !["", ".."].contains(last)) => drop(parts.pop()),
            "." => {}
            "" if index > 0 => {}
            _ => parts.push(part),
        }
    }
    parts.join("/")
}

/// The user's files of both sides, side by side.
#[derive(Debug, Default)]
pub(super) struct Twins {
    /// The baseline's, then the candidate's.
    pub pairs: Vec<[FileIndex; 2]>,
    /// Those that the other side's directory does not have.
    pub alone: [Vec<FileIndex>; 2],
}

impl Twins {
    /// Pairs the files whose paths end most alike. A file that only one side spent anything in is looked for in
    /// the other's directory, and added there.
    pub(super) fn of(sides: [&mut Files; 2]) -> Self {
        let users = |files: &Files| -> Vec<FileIndex> {
            files.all().filter(|(_, file)| file.is_users).map(|(index, _)| index).collect()
        };
        let mut single = [users(sides[0]), users(sides[1])];
        let mut offers = Vec::new();
        for old in &single[0] {
            for new in &single[1] {
                let shared = shared_end(&sides[0][*old].path, &sides[1][*new].path);
                offers.extend((shared > 0).then_some((shared, [*old, *new])));
            }
        }
        offers.sort_by_key(|(shared, pair)| (std::cmp::Reverse(*shared), *pair));
        let mut twins = Self::default();
        let mut directories: Option<[PathBuf; 2]> = None;
        for (shared, pair) in offers {
            let paths = [0, 1].map(|side| sides[side][pair[side]].path.as_path());
            let above = paths.map(|path| path.ancestors().nth(shared).unwrap_or(path).to_owned());
            // `a/mod.rs` is not `b/mod.rs` once better pairs have shown where the two projects lie.
            let is_stray = directories.as_ref().is_some_and(|known| *known != above && shared == 1);
            if !is_stray && (0..2).all(|side| single[side].contains(&pair[side])) {
                (0..2).for_each(|side| single[side].retain(|file| *file != pair[side]));
                directories.get_or_insert(above);
                twins.pairs.push(pair);
            }
        }
        let Some(directories) = directories else { return twins };
        for (side, other) in [(0, 1), (1, 0)] {
            for file in &single[side] {
                let File { name, path, .. } = &sides[side][*file];
                let Ok(inside) = path.strip_prefix(&directories[side]) else { continue };
                let (name, path) = (name.clone(), directories[other].join(inside));
                if path.exists() {
                    let mut pair = [*file; 2];
                    pair[other] = sides[other].add(name, true, path);
                    twins.pairs.push(pair);
                } else if directories[other].is_dir() && !sides[other].is_copy(&path) {
                    // A copy also lacks the files that were there, but gave the program no code.
                    twins.alone[side].push(*file);
                }
            }
        }
        twins
    }

    pub(super) fn in_candidate(&self, file: FileIndex) -> Option<FileIndex> {
        self.pairs.iter().find(|[old, _]| *old == file).map(|[_, new]| *new)
    }
}

fn shared_end(one: &Path, other: &Path) -> usize {
    one.components().rev().zip(other.components().rev()).take_while(|(one, other)| one == other).count()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn judged(root: Option<&str>, recorded: &str) -> (bool, String) {
        let mut files = Files::new(&Project { root: root.map(Into::into), ..Project::default() });
        let index = files.index_of(recorded);
        (files[index].is_users, files[index].name.clone())
    }

    #[test]
    fn the_users_files_are_those_under_the_root_that_no_package_manager_put_there() {
        let registry = "/shop/.cargo/registry/src/index-0123/itoa-1.0.0/src/lib.rs";
        for (root, recorded, is_users, name) in [
            (Some("/shop"), "/shop/benches/../src/./cart.rs", true, "src/cart.rs"),
            (Some("/shop/"), "src/cart.rs", true, "src/cart.rs"),
            (Some(r"\\?\C:\shop"), r"C:\shop\src\cart.rs", true, "src/cart.rs"),
            (Some("/shop"), "/shopping/src/cart.rs", false, "/shopping/src/cart.rs"),
            (Some("/shop"), registry, false, "itoa-1.0.0/src/lib.rs"),
            (Some("/a/registry/src/i/shop"), "/a/registry/src/i/shop/src/lib.rs", true, "src/lib.rs"),
            (None, registry, false, "itoa-1.0.0/src/lib.rs"),
            (None, "/elsewhere/cart.c", true, "/elsewhere/cart.c"),
            (None, "/rustc/01/library/core/src/macros.rs", false, "/rustc/01/library/core/src/macros.rs"),
        ] {
            assert_eq!(judged(root, recorded), (is_users, name.to_owned()), "{recorded}");
        }
    }
}
