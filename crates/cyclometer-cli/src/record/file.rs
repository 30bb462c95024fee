//! The output file. It is opened before anything runs, and emptied only once there is something to write,
//! so that a recording that cannot start costs no earlier one.

use std::fs::{self, File};
use std::io::{self, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};

use cyclometer_profile::live::{Output, Saver};
use cyclometer_profile::perf::Extras;
use cyclometer_profile::profile::Profile;
use cyclometer_profile::record::{Record, Sink};

pub(super) struct OutputFile {
    file: File,
    /// Set while the file is of our making and holds nothing.
    vacant: Option<PathBuf>,
    /// To be set before the first record.
    pub(super) extras: Extras,
    saver: Option<io::Result<Saver<File>>>,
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
        Ok(Self { file, vacant, extras: Extras::default(), saver: None })
    }

    fn start(&mut self) -> io::Result<Saver<File>> {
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

    /// The sums, and the size of the file.
    pub(super) fn finish(mut self) -> io::Result<(Profile, u64)> {
        let (profile, file) = self.saver.take().unwrap_or_else(|| self.start())?.finish();
        let mut file = file?;
        file.flush()?;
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
