//! Where a module's files may be, and whether one that is found is the one that was recorded.

use std::fs::{self, Metadata};
use std::io::ErrorKind;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use super::host::host_name;
use super::mapping::Bytes;
use super::shortfall::{Shortfall, Worst};
use crate::module::Module;

/// Where to look, beyond the recorded paths and the system's own directories.
#[derive(Clone, Debug, Default)]
pub struct Search {
    /// Each holds binaries or debug files by name, a `.build-id` tree, or a symbol store.
    pub directories: Vec<PathBuf>,
    /// Stands for the recorded machine's root directory.
    pub sysroot: Option<PathBuf>,
    /// When the recording ended. Absent while it goes on.
    pub recorded_at: Option<SystemTime>,
}

/// A path to try.
#[derive(Clone, Debug)]
pub(super) struct Candidate {
    pub(super) path: PathBuf,
    /// Whether the user pointed at it, rather than the recording.
    pub(super) offered: bool,
}

/// What a file's content says of its being the recorded one.
pub(super) enum Verdict {
    Same,
    Different,
    /// The recording gives nothing to compare.
    Open,
    NotAnImage,
}

/// A module's file.
pub(crate) struct Image {
    pub(crate) path: PathBuf,
    pub(crate) bytes: Bytes,
}

impl Search {
    /// A path of the recorded machine: under the sysroot, then as it is.
    pub(super) fn recorded(&self, path: &str) -> Vec<Candidate> {
        let parts =
            || path.split(['/', '\\']).filter(|part| !matches!(*part, "" | "..") && !part.contains(':'));
        let under_sysroot = self.sysroot.iter().map(|root| root.join(parts().collect::<PathBuf>()));
        let mut candidates: Vec<_> = under_sysroot.map(|path| Candidate { path, offered: true }).collect();
        // Two leading separators name another machine or a device on Windows, which must not be contacted.
        let remote = path.bytes().take(2).filter(|byte| b"/\\".contains(byte)).count() == 2;
        if !remote && !path.starts_with(r"\??") && !path.starts_with("/??") {
            candidates.push(Candidate { path: path.into(), offered: false });
        }
        candidates
    }

    /// As [`Self::recorded`], for files that prove themselves by content.
    pub(super) fn paths(&self, path: &str) -> impl Iterator<Item = PathBuf> + use<> {
        self.recorded(path).into_iter().map(|candidate| candidate.path)
    }

    /// The last part of `path` in each of the user's directories.
    pub(super) fn by_name(&self, path: &str) -> impl Iterator<Item = PathBuf> {
        self.directories.iter().map(move |directory| directory.join(file_name(path)))
    }

    /// Wherever a file of this path may be, the user's places first.
    pub(super) fn candidates(&self, path: &str) -> Vec<Candidate> {
        self.by_name(path).map(|path| Candidate { path, offered: true }).chain(self.recorded(path)).collect()
    }

    pub(super) fn is_after_recording(&self, time: std::io::Result<SystemTime>) -> bool {
        time.ok().zip(self.recorded_at).is_some_and(|(time, recorded_at)| time > recorded_at)
    }
}

/// The last part of a path of any system.
pub(super) fn file_name(path: &str) -> &str {
    path.rsplit(['/', '\\']).next().unwrap_or(path)
}

/// `path` with `suffix` added to its last part.
pub(super) fn with_suffix(path: &Path, suffix: &str) -> PathBuf {
    let mut path = path.as_os_str().to_owned();
    path.push(suffix);
    path.into()
}

/// Whether the module was recorded on this machine, where both have a name.
pub(super) fn is_this_host(module: &Module) -> Option<bool> {
    Some(*module.evidence.host.as_ref()? == host_name()?)
}

/// The first candidate that is the recorded file.
pub(super) fn find_image(
    module: &Module,
    search: &Search,
    candidates: impl IntoIterator<Item = Candidate>,
    worst: &mut Worst,
    judge: impl Fn(&[u8]) -> Verdict,
) -> Result<Image, Shortfall> {
    let mut refusal = Shortfall::Missing;
    for Candidate { path, offered } in candidates {
        let bytes = match Bytes::map(&path) {
            Ok(bytes) => bytes,
            Err(error) => {
                use ErrorKind::{InvalidFilename, NotADirectory, NotFound};
                if !matches!(error.kind(), NotFound | NotADirectory | InvalidFilename) {
                    refusal = refusal.max(Shortfall::Unreadable(error.to_string()));
                }
                continue;
            }
        };
        let objection = match judge(&bytes) {
            Verdict::Same => return Ok(Image { path, bytes }),
            // Another machine's file of the same path says nothing of a rebuild.
            Verdict::Different if !offered && is_this_host(module) == Some(false) => Shortfall::Missing,
            Verdict::Different => Shortfall::Rebuilt,
            Verdict::NotAnImage => Shortfall::Unreadable("it is damaged, or holds no code".into()),
            Verdict::Open => match if offered { Ok(()) } else { tie(module, search, &path) } {
                Ok(()) => {
                    worst.note(Shortfall::Unverified);
                    return Ok(Image { path, bytes });
                }
                Err(objection) => objection,
            },
        };
        refusal = refusal.max(objection);
    }
    Err(refusal)
}

/// Weighs what evidence there is, where a build id is missing. It can refute but not prove, since inodes are
/// reused and a copy of a recording has a later time.
fn tie(module: &Module, search: &Search, path: &Path) -> Result<(), Shortfall> {
    let metadata = fs::metadata(path).map_err(|_| Shortfall::Missing)?;
    let same_inode =
        module.evidence.inode.filter(|&inode| inode != 0).zip(inode(&metadata)).map(|(a, b)| a == b);
    match (is_this_host(module), same_inode) {
        (Some(false), _) | (None, None | Some(false)) => Err(Shortfall::Untied),
        (Some(true), Some(false)) => Err(Shortfall::Rebuilt),
        _ if search.is_after_recording(metadata.modified()) => Err(Shortfall::Rebuilt),
        _ => Ok(()),
    }
}

#[cfg(unix)]
fn inode(metadata: &Metadata) -> Option<u64> {
    Some(std::os::unix::fs::MetadataExt::ino(metadata))
}

#[cfg(not(unix))]
fn inode(_: &Metadata) -> Option<u64> {
    None
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_recorded_path_neither_leaves_the_sysroot_nor_names_a_server() {
        let search = Search { sysroot: Some("root".into()), ..Search::default() };
        let paths = |path| search.paths(path).collect::<Vec<_>>();
        let inside = Path::new("root").join("a").join("b");
        assert_eq!(paths("/../a/b")[0], inside);
        assert_eq!(paths(r"C:\a\b")[0], inside);
        assert_eq!(paths(r"\\a\b"), [inside]);
    }
}
