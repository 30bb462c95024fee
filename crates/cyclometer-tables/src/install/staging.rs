//! An installation under way. Nobody sees it until one rename makes it the current one.

use std::fs::{self, File, TryLockError};
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use cyclometer::table::{Model, NoTable, Store};
use cyclometer_output::Destination;

use super::{Step, Watcher, report};
use crate::files::Directory;
use crate::sources::Sources;
use crate::{Error, Installation, cache};

/// Starts the name of each installation's directory.
const PREFIX: &str = "set";

const LOCK_POLL: Duration = Duration::from_millis(20);

/// Holds the store's lock, and removes its files when dropped unless they were committed.
pub(super) struct Staging {
    store: Store,
    name: String,
    new: Installation,
    scratch: PathBuf,
    is_committed: bool,
    _lock: File,
}

impl Staging {
    pub(super) fn begin(store: &Store, origin: &str, watcher: Watcher<'_>) -> Result<Self, Error> {
        fs::create_dir_all(&store.0).map_err(Error::cannot("create", &store.0))?;
        let lock = lock(&store.0.join("lock"), watcher)?;
        // No name is used twice, even in caches that are later restored over one another.
        let now = SystemTime::now().duration_since(SystemTime::UNIX_EPOCH).unwrap_or_default();
        let name = format!("{PREFIX}{:x}{:x}", now.as_micros(), std::process::id());
        let new = Installation { directory: store.0.join(&name), origin: origin.to_owned() };
        let scratch = new.directory.join("scratch");
        let staging = Self { store: store.clone(), name, new, scratch, is_committed: false, _lock: lock };
        Directory(staging.new.directory.clone()).write(Installation::ORIGIN, origin.as_bytes())?;
        fs::create_dir(&staging.scratch).map_err(Error::cannot("create", &staging.scratch))?;
        Ok(staging)
    }

    /// An empty directory that is not installed.
    pub(super) fn scratch(&self) -> &Path {
        &self.scratch
    }

    pub(super) fn add(&self, sources: &Sources) -> Result<(), Error> {
        sources.write(&self.new.tree().root)
    }

    /// Compiles the tables of `models` and this machine's, and replaces the current installation.
    pub(super) fn commit(mut self, models: &[Model], watcher: Watcher<'_>) -> Result<Installation, Error> {
        report(watcher, Step::Installing)?;
        let _ = fs::remove_dir_all(&self.scratch);
        let mut models = models.to_vec();
        models.extend(
            Model::of_this_machine().into_iter().filter(|own| !models.contains(own)).collect::<Vec<_>>(),
        );
        for model in &models {
            match self.new.tree().compile(model) {
                Ok(table) => cache::save(&self.new.directory, &table)?,
                Err(NoTable::Absent(_)) => {}
                Err(damage) => return Err(damage.into()),
            }
        }
        report(watcher, Step::Installing)?;
        let previous = self.store.current().ok().flatten();
        let pointer = Destination::from(self.store.0.join(Store::POINTER));
        pointer.write(&self.name).map_err(|error| Error(error.to_string()))?;
        self.is_committed = true;
        // The previous one stays, for whoever read the pointer a moment ago.
        for entry in fs::read_dir(&self.store.0).into_iter().flatten().flatten() {
            let path = entry.path();
            let is_ours = path.join(Installation::ORIGIN).is_file()
                && entry.file_name().to_string_lossy().starts_with(PREFIX);
            if is_ours && path != self.new.directory && Some(&path) != previous.as_ref() {
                let _ = fs::remove_dir_all(path);
            }
        }
        Ok(self.new.clone())
    }
}

impl Drop for Staging {
    fn drop(&mut self) {
        if !self.is_committed {
            let _ = fs::remove_dir_all(&self.new.directory);
        }
    }
}

/// The system releases it if this process is killed.
fn lock(path: &Path, watcher: Watcher<'_>) -> Result<File, Error> {
    let opened = File::options().create(true).write(true).truncate(false).open(path);
    let file = opened.map_err(Error::cannot("write", path))?;
    loop {
        match file.try_lock() {
            Ok(()) => return Ok(file),
            Err(TryLockError::WouldBlock) => report(watcher, Step::Waiting)?,
            Err(TryLockError::Error(cause)) => return Err(Error::cannot("lock", path)(cause)),
        }
        std::thread::sleep(LOCK_POLL);
    }
}
