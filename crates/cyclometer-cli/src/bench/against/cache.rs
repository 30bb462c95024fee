//! The baseline's sources and build, kept under the target directory.
//!
//! There is one source tree and one build directory, whatever the revision. Each run extracts its
//! revision afresh into a staging directory, and then replaces just those files of the tree that differ.
//! So nothing that an earlier or interrupted run left is trusted, and cargo, which goes by modification
//! times, rebuilds exactly what changed. The build directory cannot be the working tree's: both sides'
//! crates have the same names and hashes, and cargo would take one for the other.

use std::collections::BTreeSet;
use std::fs::{self, File, TryLockError};
use std::io;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use anyhow::Context;

use crate::bench::say;

/// The build directory is emptied once it exceeds both this and a multiple of its first size.
const ALWAYS_ALLOWED_BYTES: u64 = 1 << 30;
const ALLOWED_GROWTH: u64 = 3;

/// FAT's, the coarsest in use.
const FILE_TIME_STEP: Duration = Duration::from_secs(2);

/// Holds a lock, so that another run cannot replace an executable that is being compared.
pub(super) struct Cache {
    root: PathBuf,
    _lock: File,
}

impl Cache {
    pub(super) fn open(target_directory: &Path) -> anyhow::Result<Self> {
        let root = target_directory.join("cyclometer").join("against");
        let lock = fs::create_dir_all(&root).and_then(|()| File::create(root.join("lock")));
        let lock = lock.with_context(|| format!("cannot create {root:?}"))?;
        // Where the file system has no locks, cargo goes on without them too.
        if let Err(TryLockError::WouldBlock) = lock.try_lock() {
            say("waiting for another `bench --against` in this target directory");
            lock.lock().with_context(|| format!("cannot lock {root:?}"))?;
        }
        Ok(Self { root, _lock: lock })
    }

    /// Cargo's search for a workspace stops at a `target/package`, and so cannot reach the working tree's.
    pub(super) fn tree(&self) -> PathBuf {
        self.root.join("target").join("package").join("tree")
    }

    pub(super) fn build_directory(&self) -> PathBuf {
        self.root.join("build")
    }

    /// Lets `extract` fill an empty directory, and makes the tree equal to that. It also gets the path of
    /// a file for its own use.
    pub(super) fn update(
        &self,
        extract: impl FnOnce(&Path, &Path) -> anyhow::Result<()>,
    ) -> anyhow::Result<()> {
        let scratch = self.root.join("staging");
        remove(&scratch).with_context(|| format!("cannot remove {scratch:?}"))?;
        let staged = scratch.join("tree");
        let outcome = extract(&staged, &scratch.join("index"))
            .and_then(|()| self.install(&staged).with_context(|| format!("cannot update {:?}", self.tree())));
        let _ = remove(&scratch);
        outcome
    }

    /// Notes the time of the build, and the size of the first one.
    pub(super) fn note_build(&self) -> anyhow::Result<()> {
        let bytes = self.first_build_bytes().unwrap_or_else(|| bytes_under(&self.build_directory()));
        let record = self.build_record();
        fs::write(&record, bytes.to_string()).with_context(|| format!("cannot write {record:?}"))
    }

    fn build_record(&self) -> PathBuf {
        self.build_directory().join("first-size")
    }

    fn first_build_bytes(&self) -> Option<u64> {
        fs::read_to_string(self.build_record()).ok()?.parse().ok()
    }

    fn install(&self, staged: &Path) -> io::Result<()> {
        let (tree, list) = (self.tree(), self.root.join("files"));
        let files = files_under(staged)?;
        let names: BTreeSet<String> = files.iter().map(|file| file.to_string_lossy().into_owned()).collect();

        // Only files that came from a revision are removed: a build script may have added its own, and
        // cargo would not run it again. Without the list there is no telling, so all is begun anew.
        let listed = fs::read_to_string(&list).ok().filter(|_| tree.is_dir());
        if listed.is_none() {
            remove(&self.build_directory())?;
            remove(&tree)?;
            fs::create_dir_all(&tree)?;
        }
        let listed: BTreeSet<&str> = listed.iter().flat_map(|text| text.split('\0')).collect();
        let mut gone = files_under(&tree)?;
        gone.retain(|file| {
            listed.contains(&*file.to_string_lossy()) && !names.contains(&*file.to_string_lossy())
        });
        let changed: Vec<_> =
            files.iter().filter(|file| !is_same(&staged.join(file), &tree.join(file))).collect();
        if gone.is_empty() && changed.is_empty() {
            return Ok(());
        }

        remove(&list)?;
        let now = self.time_after_last_build()?;
        let is_overgrown = self.first_build_bytes().is_some_and(|first| {
            bytes_under(&self.build_directory())
                > ALWAYS_ALLOWED_BYTES.max(first.saturating_mul(ALLOWED_GROWTH))
        });
        // Cargo goes by the time of what a link leads to, which may be an old file.
        let has_new_link = changed.iter().any(|file| staged.join(file).is_symlink());
        if now.is_none() || is_overgrown || has_new_link {
            remove(&self.build_directory())?;
        }
        for file in &gone {
            remove(&tree.join(file))?;
            file.ancestors().skip(1).for_each(|directory| drop(fs::remove_dir(tree.join(directory))));
        }
        for file in changed {
            replace(&staged.join(file), &tree.join(file), now)?;
        }
        let draft = staged.with_file_name("files");
        fs::write(&draft, Vec::from_iter(names).join("\0"))?;
        fs::rename(draft, list)
    }

    /// The file system's present time, unless its clock is behind the last build. Cargo would then take
    /// new sources for old ones.
    fn time_after_last_build(&self) -> io::Result<Option<SystemTime>> {
        let built = fs::metadata(self.build_record()).and_then(|record| record.modified()).ok();
        let clock = self.root.join("staging").join("clock");
        for pause in [Duration::ZERO, FILE_TIME_STEP] {
            std::thread::sleep(pause);
            fs::write(&clock, "\n")?;
            let now = fs::metadata(&clock)?.modified()?;
            if built.is_none_or(|built| now > built) {
                return Ok(Some(now));
            }
        }
        Ok(None)
    }
}

fn replace(new: &Path, old: &Path, now: Option<SystemTime>) -> io::Result<()> {
    fs::create_dir_all(old.parent().unwrap_or(old))?;
    remove(old)?;
    if let Some(now) = now.filter(|_| !new.is_symlink()) {
        File::options().write(true).open(new)?.set_modified(now)?;
    }
    fs::rename(new, old)
}

fn is_same(new: &Path, old: &Path) -> bool {
    let (Ok(new_kind), Ok(old_kind)) = (new.symlink_metadata(), old.symlink_metadata()) else { return false };
    if new_kind.is_symlink() || old_kind.is_symlink() {
        return fs::read_link(new).ok() == fs::read_link(old).ok();
    }
    new_kind.len() == old_kind.len()
        && new_kind.permissions() == old_kind.permissions()
        && has_same_bytes(new, old).unwrap_or(false)
}

/// In pieces, since a benchmark's data can be large.
fn has_same_bytes(new: &Path, old: &Path) -> io::Result<bool> {
    use io::{BufRead, Read};
    let (mut new, mut old) = (io::BufReader::with_capacity(1 << 16, File::open(new)?), File::open(old)?);
    let mut other = Vec::new();
    loop {
        let piece = new.fill_buf()?;
        other.resize(piece.len(), 0);
        old.read_exact(&mut other)?;
        if piece.is_empty() || piece != other {
            return Ok(piece.is_empty());
        }
        new.consume(other.len());
    }
}

/// Files and links, relative to `root`. No link is followed.
pub(super) fn files_under(root: &Path) -> io::Result<Vec<PathBuf>> {
    let (mut files, mut directories) = (Vec::new(), vec![PathBuf::new()]);
    while let Some(directory) = directories.pop() {
        for entry in fs::read_dir(root.join(&directory))? {
            let entry = entry?;
            let list = if entry.file_type()?.is_dir() { &mut directories } else { &mut files };
            list.push(directory.join(entry.file_name()));
        }
    }
    Ok(files)
}

fn bytes_under(root: &Path) -> u64 {
    let files = files_under(root).unwrap_or_default();
    files.iter().filter_map(|file| root.join(file).symlink_metadata().ok()).map(|file| file.len()).sum()
}

fn remove(path: &Path) -> io::Result<()> {
    match path.symlink_metadata() {
        Ok(found) if found.is_dir() => fs::remove_dir_all(path),
        // On Windows a link to a directory is removed as a directory.
        Ok(_) => fs::remove_file(path).or_else(|error| fs::remove_dir(path).map_err(|_| error)),
        Err(_) => Ok(()),
    }
}

#[cfg(test)]
mod tests {
    use cyclometer_testkit::Scratch;

    use super::*;

    fn update(cache: &Cache, files: &[(&str, &str)]) {
        let extract = |staged: &Path, _: &Path| {
            for (name, text) in files {
                fs::create_dir_all(staged.join(name).parent().unwrap())?;
                fs::write(staged.join(name), text)?;
            }
            Ok(())
        };
        cache.update(extract).unwrap();
    }

    fn build(cache: &Cache, bytes: u64) -> PathBuf {
        let product = cache.build_directory().join("product");
        fs::create_dir_all(cache.build_directory()).unwrap();
        File::create(&product).unwrap().set_len(bytes).unwrap();
        cache.note_build().unwrap();
        date(&cache.build_record(), SystemTime::now() - FILE_TIME_STEP);
        product
    }

    fn date(file: &Path, time: SystemTime) {
        File::options().write(true).open(file).unwrap().set_modified(time).unwrap();
    }

    #[test]
    fn only_what_differs_is_replaced_and_generated_files_stay() {
        let scratch = Scratch::new();
        let cache = Cache::open(scratch.path()).unwrap();
        let file = |name| cache.tree().join(name);
        update(&cache, &[("same", "1"), ("edited", "1"), ("old/gone", "1"), ("becomes-directory", "1")]);
        fs::write(file("generated"), "").unwrap();
        let long_ago = SystemTime::UNIX_EPOCH + Duration::from_secs(1 << 30);
        ["same", "edited"].into_iter().for_each(|name| date(&file(name), long_ago));

        update(&cache, &[("same", "1"), ("edited", "2"), ("becomes-directory/new", "1")]);
        let is_new = |name| file(name).metadata().unwrap().modified().unwrap() > long_ago;
        assert_eq!(["same", "edited", "becomes-directory/new"].map(is_new), [false, true, true]);
        assert_eq!(["old", "generated"].map(|name| file(name).exists()), [false, true]);
    }

    #[cfg(unix)]
    #[test]
    fn a_build_is_dropped_when_a_link_leads_elsewhere() {
        let scratch = Scratch::new();
        let cache = Cache::open(scratch.path()).unwrap();
        let link_to = |name: &str| {
            let extract = |staged: &Path, _: &Path| {
                fs::create_dir_all(staged)?;
                Ok(std::os::unix::fs::symlink(name, staged.join("lib.rs"))?)
            };
            cache.update(extract).unwrap();
        };
        link_to("a.rs");
        let product = build(&cache, 1);
        link_to("a.rs");
        assert!(product.exists());
        link_to("b.rs");
        assert!(!product.exists());
    }

    #[test]
    fn an_interrupted_update_is_not_trusted() {
        let scratch = Scratch::new();
        let cache = Cache::open(scratch.path()).unwrap();
        update(&cache, &[("a", "1"), ("of-another-revision", "1")]);
        let product = build(&cache, 1);
        fs::remove_file(cache.root.join("files")).unwrap();
        update(&cache, &[("a", "1")]);
        assert_eq!(files_under(&cache.tree()).unwrap(), [Path::new("a")]);
        assert!(!product.exists());
    }

    #[test]
    fn a_build_is_dropped_when_it_is_overgrown_or_dated_in_the_future() {
        let scratch = Scratch::new();
        let cache = Cache::open(scratch.path()).unwrap();
        update(&cache, &[("a", "1")]);
        let product = build(&cache, 1000);
        update(&cache, &[("a", "2")]);
        assert!(product.exists());

        build(&cache, ALWAYS_ALLOWED_BYTES + 1);
        update(&cache, &[("a", "3")]);
        assert!(!product.exists());

        build(&cache, 1000);
        date(&cache.build_record(), SystemTime::now() + Duration::from_secs(3600));
        update(&cache, &[("a", "4")]);
        assert!(!product.exists());
    }
}
