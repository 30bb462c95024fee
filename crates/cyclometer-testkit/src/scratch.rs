//! A directory that lasts as long as a test.

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicUsize, Ordering};

/// A new, empty directory, removed when dropped.
#[derive(Debug)]
pub struct Scratch(PathBuf);

impl Scratch {
    /// Makes the directory.
    pub fn new() -> Self {
        Self::within(&std::env::temp_dir())
    }

    /// Makes it in memory where that is possible, since a disk can take minutes to remove many files.
    /// Containers may allow only 64 MiB there.
    pub fn in_memory() -> Self {
        let shared = Path::new("/dev/shm");
        if cfg!(target_os = "linux") && shared.is_dir() { Self::within(shared) } else { Self::new() }
    }

    fn within(parent: &Path) -> Self {
        static NEXT: AtomicUsize = AtomicUsize::new(0);
        loop {
            let name =
                format!("cyclometer-test-{}-{}", std::process::id(), NEXT.fetch_add(1, Ordering::Relaxed));
            let path = parent.join(name);
            match fs::create_dir(&path) {
                Ok(()) => return Self(path),
                Err(error) => {
                    assert_eq!(error.kind(), std::io::ErrorKind::AlreadyExists, "{path:?}: {error}")
                }
            }
        }
    }

    /// The directory.
    pub fn path(&self) -> &Path {
        &self.0
    }

    /// A path within it, as text to pass to a command.
    pub fn file(&self, name: &str) -> String {
        self.0.join(name).to_str().expect("the temporary directory's path is Unicode").to_owned()
    }
}

impl Default for Scratch {
    fn default() -> Self {
        Self::new()
    }
}

impl Drop for Scratch {
    fn drop(&mut self) {
        let _ = fs::remove_dir_all(&self.0);
    }
}
