//! The output file. It is opened before anything runs, and written only once there is something to write.
//! An earlier recording stays as it is until the new one, written beside it, is whole.

use std::fs::{self, File};
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};

use anyhow::anyhow;
use cyclometer_output::{Destination, confirm_written};
use cyclometer_profile::engine::live::{Output, Saver};
use cyclometer_profile::engine::perf::{Extras, MAGIC};
use cyclometer_profile::engine::profile::Profile;
use cyclometer_profile::engine::record::{Record, Sink};

pub(super) struct OutputFile {
    file: File,
    /// Set while the file is of our making and holds nothing.
    vacant: Option<PathBuf>,
    /// Set if the file holds an earlier recording.
    earlier: Option<PathBuf>,
    /// To be set before the first record.
    pub(super) extras: Extras,
    saver: Option<io::Result<Saver<File>>>,
}

/// One name for all runs, so that those that are killed leave at most one such file.
fn partial_beside(earlier: &Path) -> PathBuf {
    let mut name = earlier.as_os_str().to_owned();
    name.push(".partial");
    name.into()
}

/// What a reader of `path` should know, if a later `record` has not got as far as replacing it.
pub(crate) fn unfinished_successor(path: &Path) -> Option<String> {
    let partial = partial_beside(&fs::canonicalize(path).ok()?);
    let (own, other) = (fs::metadata(path).ok()?, fs::metadata(&partial).ok()?);
    let is_newer = other.len() > 0 && other.modified().ok()? >= own.modified().ok()?;
    (is_newer && !is_another_file(&partial))
        .then(|| format!("this is the earlier recording: a later one is unfinished, in {partial:?}"))
}

/// Whether there is a file that no run of ours left.
fn is_another_file(partial: &Path) -> bool {
    let mut start = Vec::new();
    let _ =
        partial.is_file().then(|| File::open(partial).and_then(|file| file.take(8).read_to_end(&mut start)));
    !MAGIC.starts_with(&start)
}

/// A new file with the owner and the permissions of `earlier`. That one's lock covers both.
fn successor(path: &Path, earlier: &File) -> io::Result<File> {
    let (mut options, earlier) = (File::options(), earlier.metadata()?);
    #[cfg(unix)]
    std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o600);
    let _ = fs::remove_file(path);
    let file = options.write(true).create_new(true).open(path)?;
    #[cfg(unix)]
    {
        use std::os::unix::fs::{MetadataExt, fchown};
        let _ = fchown(&file, Some(earlier.uid()), Some(earlier.gid()));
    }
    let _ = file.set_permissions(earlier.permissions());
    Ok(file)
}

impl OutputFile {
    pub(super) fn reserve(path: &Path) -> io::Result<Self> {
        let mut options = File::options();
        options.write(true);
        #[cfg(unix)]
        {
            use std::os::unix::fs::{FileTypeExt, OpenOptionsExt};
            // Opening one would wait for its reader.
            if fs::metadata(path).is_ok_and(|metadata| metadata.file_type().is_fifo()) {
                return Err(io::Error::other("a recording cannot go to a pipe"));
            }
            // It can hold the kernel's addresses, and what other users run.
            options.mode(0o600);
        }
        let (mut file, vacant) = match options.clone().create_new(true).open(path) {
            Err(error) if error.kind() == io::ErrorKind::AlreadyExists => {
                (options.create(true).open(path)?, None)
            }
            created => (created?, Some(path.to_owned())),
        };
        // On Windows a lock would keep readers out too. A file system that has no locks is no obstacle.
        if cfg!(unix)
            && file.metadata()?.is_file()
            && matches!(file.try_lock(), Err(fs::TryLockError::WouldBlock))
        {
            return Err(io::Error::other("another recording is being written to it; name another with -o"));
        }
        // A terminal fails here.
        file.seek(SeekFrom::Start(0))?;
        let is_taken = file.metadata()?.len() > 0 && Destination::from(path).is_replaced();
        let earlier = if is_taken { Some(fs::canonicalize(path)?) } else { None };
        if let Some(partial) =
            earlier.as_deref().map(partial_beside).filter(|partial| is_another_file(partial))
        {
            return Err(io::Error::other(format!("{partial:?} is in the way, and is no recording")));
        }
        Ok(Self { file, vacant, earlier, extras: Extras::default(), saver: None })
    }

    fn start(&mut self) -> io::Result<Saver<File>> {
        if let Some(partial) = self.earlier.as_deref().map(partial_beside) {
            match successor(&partial, &self.file) {
                // The file may be written, and its directory may not.
                Err(error) if error.kind() == io::ErrorKind::PermissionDenied => self.earlier = None,
                file => return Saver::new(file?, self.extras),
            }
        }
        if self.file.metadata()?.is_file() {
            self.file.set_len(0)?;
        }
        let saver = Saver::new(self.file.try_clone()?, self.extras)?;
        self.vacant = None;
        Ok(saver)
    }

    fn saver(&mut self) -> &mut io::Result<Saver<File>> {
        let saver = self.saver.take().unwrap_or_else(|| self.start());
        self.saver.insert(saver)
    }

    /// The sums, and the size of the file. A failure says what became of the samples.
    pub(super) fn finish(mut self) -> anyhow::Result<(Profile, u64)> {
        self.complete().map_err(|error| {
            let Some(partial) = self.earlier.as_deref().map(partial_beside) else {
                return anyhow!("{error}; it holds the samples up to that point, if any");
            };
            if fs::metadata(&partial).is_ok_and(|file| file.len() > 0) {
                return anyhow!("{error}; {partial:?} holds the samples up to that point");
            }
            let _ = fs::remove_file(partial);
            anyhow!("{error}; it is as it was")
        })
    }

    fn complete(&mut self) -> io::Result<(Profile, u64)> {
        let (profile, file) = self.saver.take().unwrap_or_else(|| self.start())?.finish();
        let mut file = file?;
        file.flush()?;
        if let Some(earlier) = &self.earlier {
            confirm_written(&file)?;
            let partial = partial_beside(earlier);
            // A file that is mounted into a container cannot be replaced.
            fs::rename(&partial, earlier)
                .or_else(|_| fs::copy(&partial, earlier).and_then(|_| fs::remove_file(&partial)))?;
        }
        Ok((profile, file.metadata()?.len()))
    }
}

impl Sink for OutputFile {
    fn take(&mut self, record: Record) {
        if let Ok(saver) = self.saver() {
            saver.take(record);
        }
    }
}

impl Output for OutputFile {
    fn checkpoint(&mut self) -> bool {
        self.saver().as_mut().is_ok_and(Saver::checkpoint)
    }
}

impl Drop for OutputFile {
    fn drop(&mut self) {
        if let Some(path) = &self.vacant {
            let _ = fs::remove_file(path);
        }
    }
}
