//! Where a document goes: standard output, or a file that is never left half written.

use std::fmt;
use std::fs::{self, File};
use std::io::{self, Write};
use std::path::{Path, PathBuf};

/// The argument of a flag such as `--json`, where `-` means standard output.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Destination(PathBuf);

/// A destination that could not be written. It displays as one line.
#[derive(Debug)]
pub struct WriteError {
    path: PathBuf,
    source: io::Error,
}

impl<P: Into<PathBuf>> From<P> for Destination {
    fn from(path: P) -> Self {
        Self(path.into())
    }
}

impl Destination {
    /// Whether this is standard output, which must then carry nothing else.
    pub fn is_stdout(&self) -> bool {
        self.0 == Path::new("-")
    }

    /// Whether [`write`](Self::write) replaces it in one step.
    pub fn is_replaced(&self) -> bool {
        self.replaceable_file().is_some()
    }

    /// Whether writing one would replace the other, however each is spelt. Neither need exist yet.
    pub fn is_same_place(&self, other: &Self) -> bool {
        let place = |destination: &Self| {
            let path = std::path::absolute(destination.replaceable_file()?).ok()?;
            Some(fs::canonicalize(path.parent()?).ok()?.join(path.file_name()?))
        };
        self == other || place(self).is_some_and(|own| Some(own) == place(other))
    }

    /// Finds out now, before any long work, whether [`write`](Self::write) would fail.
    pub fn check(&self) -> Result<(), WriteError> {
        let outcome = match self.replaceable_file() {
            _ if self.0.is_dir() && !self.is_stdout() => Err(io::ErrorKind::IsADirectory.into()),
            Some(path) => Draft::beside(&path).map(drop),
            None => Ok(()),
        };
        outcome.map_err(|source| self.error(source))
    }

    /// Writes all of `text`, or leaves an existing file as it was. A closed pipe is no error.
    pub fn write(&self, text: &str) -> Result<(), WriteError> {
        self.write_bytes(text.as_bytes())
    }

    /// As [`write`](Self::write), for a binary format.
    pub fn write_bytes(&self, bytes: &[u8]) -> Result<(), WriteError> {
        let Some(path) = self.replaceable_file() else { return self.append_bytes(bytes).map(drop) };
        let replaced = Draft::beside(&path).and_then(|draft| draft.replace(&path, bytes));
        replaced.map_err(|source| self.error(source))
    }

    /// Adds `text` to what was written. Gives false if it is a pipe that nobody reads any more.
    pub fn append(&self, text: &str) -> Result<bool, WriteError> {
        self.append_bytes(text.as_bytes())
    }

    fn append_bytes(&self, bytes: &[u8]) -> Result<bool, WriteError> {
        match self.write_in_place(bytes) {
            Err(source) if source.kind() == io::ErrorKind::BrokenPipe => Ok(false),
            outcome => outcome.map(|()| true).map_err(|source| self.error(source)),
        }
    }

    fn write_in_place(&self, bytes: &[u8]) -> io::Result<()> {
        if self.is_stdout() {
            io::stdout().write_all(bytes).and_then(|()| io::stdout().flush())
        } else {
            File::options().append(true).open(&self.0)?.write_all(bytes)
        }
    }

    /// A device or a pipe is written in place, and a link keeps pointing at the new file.
    fn replaceable_file(&self) -> Option<PathBuf> {
        let is_open_descriptor =
            ["/dev/stdout", "/dev/stderr", "/dev/fd", "/proc"].iter().any(|path| self.0.starts_with(path));
        match fs::metadata(&self.0) {
            _ if self.is_stdout() || is_open_descriptor => None,
            Ok(metadata) if !metadata.is_file() => None,
            _ => Some(fs::canonicalize(&self.0).unwrap_or_else(|_| self.0.clone())),
        }
    }

    fn error(&self, source: io::Error) -> WriteError {
        WriteError { path: self.0.clone(), source }
    }
}

impl fmt::Display for Destination {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&crate::printable(&self.0.to_string_lossy()))
    }
}

/// A new file in the final one's directory, removed unless it takes that one's place.
struct Draft {
    path: PathBuf,
    file: File,
}

impl Draft {
    fn beside(target: &Path) -> io::Result<Self> {
        target.file_name().ok_or(io::ErrorKind::InvalidFilename)?;
        for attempt in 0.. {
            let path = target.with_file_name(format!(".cyclometer-{}-{attempt}.tmp", std::process::id()));
            match File::create_new(&path) {
                Err(error) if error.kind() == io::ErrorKind::AlreadyExists => {}
                created => return created.map(|file| Self { path, file }),
            }
        }
        Err(io::ErrorKind::AlreadyExists.into())
    }

    fn replace(mut self, target: &Path, bytes: &[u8]) -> io::Result<()> {
        if let Ok(old) = fs::metadata(target) {
            self.file.set_permissions(old.permissions())?;
        }
        self.file.write_all(bytes)?;
        fs::rename(&self.path, target)
    }
}

impl Drop for Draft {
    fn drop(&mut self) {
        let _ = fs::remove_file(&self.path);
    }
}

impl fmt::Display for WriteError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "cannot write {:?}: {}", self.path, self.source)
    }
}

impl std::error::Error for WriteError {}

#[cfg(test)]
mod tests {
    use cyclometer_testkit::Scratch;

    use super::*;

    #[test]
    fn a_file_is_replaced_and_no_draft_is_left() {
        let scratch = Scratch::new();
        let destination = Destination::from(scratch.file("out.json"));
        destination.check().unwrap();
        assert_eq!(fs::read_dir(scratch.path()).unwrap().count(), 0);
        destination.write("old and long").unwrap();
        destination.write("new").unwrap();
        assert_eq!(fs::read_to_string(scratch.file("out.json")).unwrap(), "new");
        assert_eq!(fs::read_dir(scratch.path()).unwrap().count(), 1);
    }

    #[test]
    fn a_bad_path_is_found_before_the_work() {
        let scratch = Scratch::new();
        for path in [scratch.file("missing/out.json"), scratch.file(""), String::new()] {
            assert!(Destination::from(&path).check().is_err(), "{path}");
        }
    }
}
