//! A new file in the final one's directory, which takes that one's place or is removed.
//!
//! Its writer holds a lock on it, so one that nobody has locked was left by a process that was killed.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU32, Ordering};

use super::sys;

const PREFIX: &str = ".cyclometer-";
const SUFFIX: &str = ".tmp";

#[derive(Debug)]
pub(super) struct Draft {
    path: PathBuf,
    target: PathBuf,
    file: File,
}

impl Draft {
    pub(super) fn beside(target: &Path) -> io::Result<Self> {
        target.file_name().ok_or(io::ErrorKind::InvalidFilename)?;
        sys::survive_size_limit();
        // No name is used twice, or one thread's clean-up could remove another's draft.
        static NEXT: AtomicU32 = AtomicU32::new(0);
        loop {
            let attempt = NEXT.fetch_add(1, Ordering::Relaxed);
            let path = target.with_file_name(format!("{PREFIX}{}-{attempt}{SUFFIX}", std::process::id()));
            let file = match File::create_new(&path) {
                Err(error) if error.kind() == io::ErrorKind::AlreadyExists => continue,
                created => created?,
            };
            // Where there are no locks nothing is swept. Elsewhere a sweep may have come first.
            if file.lock().is_err() || path.exists() {
                let draft = Self { path, target: target.to_owned(), file };
                if let Ok(old) = fs::metadata(target) {
                    draft.file.set_permissions(old.permissions())?;
                }
                return Ok(draft);
            }
        }
    }

    /// Removes the drafts in its directory that killed processes left.
    pub(super) fn sweep_around(&self) {
        let directory = self.path.with_file_name(".");
        for entry in fs::read_dir(directory).into_iter().flatten().flatten() {
            if entry.file_name().to_str().is_some_and(is_draft)
                && entry.file_type().is_ok_and(|kind| kind.is_file())
                && let Ok(file) = File::options().write(true).open(entry.path())
                && file.try_lock().is_ok()
            {
                let _ = fs::remove_file(entry.path());
            }
        }
    }

    pub(super) fn add(&mut self, bytes: &[u8]) -> io::Result<()> {
        self.file.write_all(bytes)
    }

    pub(super) fn install(self) -> io::Result<()> {
        confirm_written(&self.file)?;
        fs::rename(&self.path, &self.target)
    }
}

impl Drop for Draft {
    fn drop(&mut self) {
        let _ = fs::remove_file(&self.path);
    }
}

/// To be called before a file replaces another. NFS tells of a full disk only when it is flushed.
pub fn confirm_written(file: &File) -> io::Result<()> {
    match file.sync_data() {
        Err(error) if matches!(error.kind(), io::ErrorKind::InvalidInput | io::ErrorKind::Unsupported) => {
            Ok(())
        }
        outcome => outcome,
    }
}

fn is_draft(name: &str) -> bool {
    let numbers = name.strip_prefix(PREFIX).and_then(|rest| rest.strip_suffix(SUFFIX));
    numbers.is_some_and(|numbers| numbers.split('-').all(|number| number.parse::<u32>().is_ok()))
}

#[cfg(test)]
mod tests {
    use crate::Destination;

    #[test]
    fn threads_that_write_to_one_directory_keep_their_own_files() {
        let scratch = cyclometer_testkit::Scratch::in_memory();
        std::thread::scope(|scope| {
            for file in ["a", "b", "c", "d"].map(|name| scratch.file(name)) {
                scope.spawn(move || {
                    for _ in 0..if cfg!(target_os = "linux") { 1000 } else { 10 } {
                        Destination::from(file.as_str()).write(&file).unwrap();
                        assert_eq!(std::fs::read_to_string(&file).unwrap(), file);
                    }
                });
            }
        });
    }
}
