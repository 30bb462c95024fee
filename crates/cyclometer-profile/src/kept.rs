//! Copies of the programs that were recorded, and of their source, so that a rebuild costs a recording nothing.
//!
//! Each build is a directory named for its id. Its `image` and its `source/` appear by one rename each, so
//! whatever is there is whole, and `source/` holds only text that is no newer than the build.

use std::collections::BTreeSet;
use std::fs::{self, DirBuilder, File};
use std::io;
use std::path::{Component, Path, PathBuf};
use std::time::SystemTime;

use cyclometer::table::Store;

use crate::diff::users_file;
use crate::module::{BuildId, Module, ModuleKind};
use crate::profile::Profile;
use crate::symbols::{build_id, source_files};

const IMAGE: &str = "image";
const SOURCE: &str = "source";
const MOST_BYTES: u64 = 1 << 30;
const MOST_BUILDS: usize = 200;
/// An image, and its source, may each take one part in this many, so that two builds always fit.
const PARTS: u64 = 4;
/// No linker makes a shorter id by itself, so a shorter name may be somebody else's directory.
const FEWEST_DIGITS: usize = 16;
/// A package manager owns what is here, and nobody rebuilds it.
const SYSTEM: [&str; 8] = ["/usr", "/bin", "/sbin", "/lib", "/lib32", "/lib64", "/nix", "/snap"];

/// The directory of kept builds.
#[derive(Clone, Debug)]
pub struct KeptBuilds {
    directory: PathBuf,
    most_bytes: u64,
}

impl KeptBuilds {
    /// Those in the user's cache, unless the environment names no such place.
    pub fn of_user() -> Option<Self> {
        Some(Self { directory: Store::of_user()?.0.with_file_name("builds"), most_bytes: MOST_BYTES })
    }

    /// Where they are.
    pub fn directory(&self) -> &Path {
        &self.directory
    }

    /// Keeps each ELF module that was sampled and is not the system's. Those recorded longest ago make room.
    pub fn keep(&self, profile: &Profile) -> io::Result<()> {
        let sampled: BTreeSet<_> = profile.frames.iter().filter_map(|frame| frame.module).collect();
        let modules = sampled.iter().map(|module| &profile.modules[module.0 as usize]);
        let mut outcome = Ok(());
        for module in modules.filter(|module| module.kind == ModuleKind::Elf) {
            let path = Path::new(&module.path);
            let is_systems =
                SYSTEM.iter().any(|place| path.starts_with(place)) && !path.starts_with("/usr/local");
            let id = module.build_id.as_ref().filter(|id| id.to_string().len() >= FEWEST_DIGITS);
            if let Some(id) = id.filter(|_| !is_systems) {
                outcome = outcome.and(self.keep_file(path, id));
            }
        }
        outcome
    }

    /// The directory that stands for the root of the module's source, as that was when it was built.
    pub fn source(&self, module: &Module) -> Option<PathBuf> {
        Some(self.build(module.build_id.as_ref()?).join(SOURCE)).filter(|source| source.is_dir())
    }

    pub(crate) fn image(&self, id: &BuildId) -> PathBuf {
        self.build(id).join(IMAGE)
    }

    fn build(&self, id: &BuildId) -> PathBuf {
        self.directory.join(id.to_string())
    }

    fn keep_file(&self, path: &Path, id: &BuildId) -> io::Result<()> {
        let Ok(metadata) = fs::metadata(path) else { return Ok(()) };
        if build_id(path).as_ref() != Some(id) {
            return Ok(());
        }
        if metadata.len() > self.most_bytes / PARTS {
            let most = (self.most_bytes / PARTS) >> 20;
            return Err(io::Error::other(format!("{} is larger than {most} MiB", path.display())));
        }
        let build = self.build(id);
        let mut builder = DirBuilder::new();
        // The originals may be private.
        #[cfg(unix)]
        std::os::unix::fs::DirBuilderExt::mode(&mut builder, 0o700);
        builder.recursive(true).create(&build)?;
        let _ = File::open(&build).and_then(|build| build.set_modified(SystemTime::now()));
        let (image, source) = (build.join(IMAGE), build.join(SOURCE));
        if image.exists() && source.exists() {
            return Ok(());
        }
        if !image.exists() {
            publish(&image, |draft| {
                copy(path, draft)?;
                let is_same = build_id(draft).as_ref() == Some(id);
                is_same.then_some(()).ok_or_else(|| io::Error::other("it was rebuilt meanwhile"))
            })?;
        }
        if let Some(files) = self.unchanged_files(&image, metadata.modified()?).filter(|_| !source.exists()) {
            publish(&source, |draft| {
                fs::create_dir(draft)?;
                files.iter().try_for_each(|file| {
                    let place = draft.join(file.strip_prefix("/").unwrap_or(file));
                    fs::create_dir_all(place.parent().unwrap_or(draft))?;
                    copy(file, &place)
                })
            })?;
        }
        self.make_room()
    }

    /// All of the user's files that an image names, or none, so that a later recording may try again.
    fn unchanged_files(&self, image: &Path, built_at: SystemTime) -> Option<Vec<PathBuf>> {
        let named: BTreeSet<String> =
            source_files(image).iter().filter_map(|file| users_file(file)).collect();
        let (mut files, mut bytes) = (Vec::new(), 0);
        for path in named.into_iter().map(PathBuf::from) {
            let is_plain = path.is_absolute() && path.components().all(|part| part != Component::ParentDir);
            let Some(metadata) = fs::metadata(&path).ok().filter(|found| is_plain && found.is_file()) else {
                continue;
            };
            bytes += metadata.len();
            if metadata.modified().ok()? > built_at || bytes > self.most_bytes / PARTS {
                return None;
            }
            files.push(path);
        }
        Some(files)
    }

    fn make_room(&self) -> io::Result<()> {
        let is_id =
            |name: &str| name.len() >= FEWEST_DIGITS && name.bytes().all(|digit| digit.is_ascii_hexdigit());
        let entries = fs::read_dir(&self.directory)?.flatten();
        let mut builds: Vec<(SystemTime, PathBuf)> = entries
            .filter(|entry| entry.file_name().to_str().is_some_and(is_id))
            .filter_map(|entry| Some((entry.metadata().ok()?.modified().ok()?, entry.path())))
            .collect();
        builds.sort_unstable();
        let mut bytes = 0;
        for (newer, (_, build)) in builds.iter().rev().enumerate() {
            bytes += bytes_under(build);
            if newer >= MOST_BUILDS || bytes > self.most_bytes {
                // Another recording may be removing it too.
                let _ = fs::remove_dir_all(build);
            }
        }
        Ok(())
    }
}

/// Makes a file or a directory under another name, and renames it.
fn publish(place: &Path, make: impl FnOnce(&Path) -> io::Result<()>) -> io::Result<()> {
    let draft = place.with_extension(std::process::id().to_string());
    let outcome = make(&draft).and_then(|()| fs::rename(&draft, place));
    if outcome.is_err() {
        let _ = fs::remove_dir_all(&draft).or_else(|_| fs::remove_file(&draft));
    }
    // Another recording may have been quicker.
    if place.exists() { Ok(()) } else { outcome }
}

/// Unlike `fs::copy`, it carries over no set-user-id bit, and reads no more than the file claims to hold.
fn copy(from: &Path, to: &Path) -> io::Result<()> {
    let file = crate::symbols::open_regular(from)?;
    let length = file.metadata()?.len();
    io::copy(&mut io::Read::take(file, length), &mut File::create(to)?).map(drop)
}

fn bytes_under(directory: &Path) -> u64 {
    let bytes = |entry: fs::DirEntry| match entry.metadata() {
        Ok(metadata) if metadata.is_dir() => bytes_under(&entry.path()),
        found => found.map_or(0, |metadata| metadata.len()),
    };
    fs::read_dir(directory).into_iter().flatten().flatten().map(bytes).sum()
}

#[cfg(all(test, unix))]
mod tests {
    use std::time::Duration;

    use cyclometer_testkit::Scratch;

    use super::*;

    #[test]
    fn the_builds_recorded_longest_ago_make_room_and_nothing_else_does() {
        let scratch = Scratch::new();
        let kept = KeptBuilds { directory: scratch.path().to_owned(), most_bytes: 250 };
        let names =
            ["aaaaaaaaaaaaaaaa", "bbbbbbbbbbbbbbbb", "cccccccccccccccc", "notes-on-my-builds", "2024"];
        for (name, hour) in names.into_iter().zip([3, 1, 2, 0, 0]) {
            let build = scratch.path().join(name);
            fs::create_dir_all(build.join(SOURCE)).unwrap();
            fs::write(build.join(IMAGE), [0; 60]).unwrap();
            fs::write(build.join(SOURCE).join("main.c"), [0; 40]).unwrap();
            let time = SystemTime::UNIX_EPOCH + Duration::from_secs(3600 * hour);
            File::open(build).unwrap().set_modified(time).unwrap();
        }
        kept.make_room().unwrap();
        let is_left = names.map(|name| scratch.path().join(name).exists());
        assert_eq!(is_left, [true, false, true, true, true]);
    }
}
