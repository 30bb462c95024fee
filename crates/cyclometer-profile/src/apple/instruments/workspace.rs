//! A private directory for the trace, its exports and xctrace's own temporary files.

use std::collections::BTreeSet;
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::{fs, io};

use cyclometer::Cause;

use super::{Failure, Invocation, failure};

/// Removed when dropped, unless it was kept.
#[derive(Debug)]
pub(super) struct Workspace {
    directory: PathBuf,
    /// The user's.
    temporary_directory: PathBuf,
    earlier_buffers: BTreeSet<PathBuf>,
    is_kept: bool,
}

impl Workspace {
    pub(super) fn create(parent: &Path, temporary_directory: &Path) -> Result<Self, Failure> {
        let mut builder = fs::DirBuilder::new();
        builder.recursive(false);
        #[cfg(unix)]
        std::os::unix::fs::DirBuilderExt::mode(&mut builder, 0o700);
        let mut attempt = 0;
        loop {
            let directory = parent.join(format!("cyclometer-{}-{attempt}", std::process::id()));
            match builder.create(&directory) {
                Ok(()) => {
                    let earlier_buffers = buffers_in(temporary_directory);
                    let temporary_directory = temporary_directory.to_owned();
                    return Ok(Self { directory, temporary_directory, earlier_buffers, is_kept: false });
                }
                Err(error) if error.kind() == io::ErrorKind::AlreadyExists => attempt += 1,
                Err(error) => {
                    return Err(failure(
                        Cause::Failed,
                        format!("cannot make a directory in {parent:?}: {error}"),
                    ));
                }
            }
        }
    }

    pub(super) fn trace(&self) -> PathBuf {
        self.file("recording.trace")
    }

    pub(super) fn file(&self, name: &str) -> PathBuf {
        self.directory.join(name)
    }

    pub(super) fn invocation(&self, xctrace: &Path, arguments: Vec<OsString>) -> Invocation {
        Invocation {
            program: xctrace.to_owned(),
            arguments,
            temporary_directory: Some(self.directory.clone()),
        }
    }

    pub(super) fn keep(&mut self) {
        self.is_kept = true;
    }

    /// Some versions leave the kernel's raw buffer in the user's directory, whatever `TMPDIR` says. Nothing proves
    /// that a new one is ours, so it is named and not removed.
    pub(super) fn stray_buffers(&self) -> Vec<PathBuf> {
        buffers_in(&self.temporary_directory).difference(&self.earlier_buffers).cloned().collect()
    }
}

fn buffers_in(directory: &Path) -> BTreeSet<PathBuf> {
    let is_buffer = |name: &str| name.starts_with("instruments") && name.ends_with(".ktrace");
    let entries = fs::read_dir(directory).into_iter().flatten().flatten();
    entries
        .filter(|entry| is_buffer(&entry.file_name().to_string_lossy()))
        .map(|entry| entry.path())
        .collect()
}

impl Drop for Workspace {
    fn drop(&mut self) {
        if !self.is_kept {
            let _ = fs::remove_dir_all(&self.directory);
        }
    }
}
