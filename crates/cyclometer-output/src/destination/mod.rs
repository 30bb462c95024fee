//! Where a document goes: standard output, or a file that is never left half written.

mod draft;
mod precious;
mod stream;
#[allow(unsafe_code)]
#[cfg_attr(unix, path = "unix.rs")]
#[cfg_attr(not(unix), path = "portable.rs")]
mod sys;

use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering};
use std::{fmt, fs, io};

use self::draft::Draft;
use self::precious::Precious;
pub use self::precious::is_program;
pub use self::stream::Stream;
pub use draft::confirm_written;

static IS_ASKED_TO_STOP: AtomicBool = AtomicBool::new(false);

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
    /// From now on, a pipe that nobody reads is given up after two seconds. A signal handler may call this.
    pub fn lose_patience() {
        IS_ASKED_TO_STOP.store(true, Ordering::Relaxed);
    }

    /// As the user gave it.
    pub fn path(&self) -> &Path {
        &self.0
    }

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

    /// Finds out now, before any long work, whether [`write`](Self::write) would fail, or replace a recording.
    pub fn check(&self) -> Result<(), WriteError> {
        let _undisturbed = sys::Undisturbed::begin();
        let outcome = match self.replaceable_file() {
            _ if self.0.is_dir() && !self.is_stdout() => Err(io::ErrorKind::IsADirectory.into()),
            _ if self.holds(Precious::Recording) => {
                Err(io::Error::other("it is a recording, and would be overwritten; name another file"))
            }
            Some(path) => Draft::beside(&path).map(|draft| draft.sweep_around()),
            None => Ok(()),
        };
        outcome.map_err(|source| self.error(source))
    }

    /// Refuses an output that shares its place with another, with one of `inputs` or with a program. Each
    /// comes with its flag. A device, such as `/dev/null`, may be shared.
    pub fn check_apart(outputs: &[(&str, Option<&Self>)], inputs: &[&Path]) -> Result<(), WriteError> {
        for (index, &(flag, output)) in outputs.iter().enumerate() {
            let Some(output) = output.filter(|output| output.is_stdout() || output.is_replaced()) else {
                continue;
            };
            let is_input = |input: &&Path| input.is_file() && output.is_same_place(&input.into());
            let is_here = |other: Option<&Self>| other.is_some_and(|other| output.is_same_place(other));
            let clash = match outputs[..index].iter().find(|(_, other)| is_here(*other)) {
                Some((earlier, _)) => format!("{earlier} and {flag} cannot go to the same place"),
                None if !output.is_stdout() && inputs.iter().any(is_input) => {
                    format!("it is an input, and would be overwritten by {flag}")
                }
                None if output.holds(Precious::Program) => {
                    format!("it is a program, and would be overwritten by {flag}")
                }
                None => continue,
            };
            return Err(output.error(io::Error::other(clash)));
        }
        Ok(())
    }

    /// [`check_apart`](Self::check_apart), and then [`check`](Self::check) for each.
    pub fn check_all(outputs: &[(&str, Option<&Self>)], inputs: &[&Path]) -> Result<(), WriteError> {
        Self::check_apart(outputs, inputs)?;
        outputs.iter().filter_map(|(_, output)| *output).try_for_each(Self::check)
    }

    /// Writes all of `text`, or leaves an existing file as it was. A closed pipe is no error.
    pub fn write(&self, text: &str) -> Result<(), WriteError> {
        self.write_bytes(text.as_bytes())
    }

    /// As [`write`](Self::write), for a binary format.
    pub fn write_bytes(&self, bytes: &[u8]) -> Result<(), WriteError> {
        let Some(path) = self.replaceable_file() else { return self.append_bytes(bytes).map(drop) };
        replace(&path, bytes).map_err(|source| self.error(source))
    }

    /// Adds `text` to what was written. Gives false if it is a pipe that nobody reads any more.
    pub fn append(&self, text: &str) -> Result<bool, WriteError> {
        self.append_bytes(text.as_bytes())
    }

    fn append_bytes(&self, bytes: &[u8]) -> Result<bool, WriteError> {
        is_read(self.write_in_place(bytes)).map_err(|source| self.error(source))
    }

    fn write_in_place(&self, bytes: &[u8]) -> io::Result<()> {
        if self.is_stdout() {
            sys::write(&mut io::stdout(), bytes)
        } else {
            sys::write(&mut sys::open(&self.0)?, bytes)
        }
    }

    /// A device or a pipe is written in place, and a link keeps pointing at the new file.
    fn replaceable_file(&self) -> Option<PathBuf> {
        match fs::metadata(&self.0) {
            _ if self.is_stdout() || is_open_descriptor(&self.0) => None,
            Ok(metadata) if !metadata.is_file() => None,
            _ => Some(fs::canonicalize(&self.0).unwrap_or_else(|_| end_of_links(&self.0))),
        }
    }

    fn holds(&self, kind: Precious) -> bool {
        self.replaceable_file().and_then(|path| Precious::of(&path)) == Some(kind)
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

/// For a file that does not exist yet.
fn end_of_links(path: &Path) -> PathBuf {
    const MOST_LINKS: usize = 40;
    let follow = |link: &PathBuf| Some(link.with_file_name(fs::read_link(link).ok()?));
    std::iter::successors(Some(path.to_owned()), follow).take(MOST_LINKS).last().unwrap_or_default()
}

fn is_open_descriptor(path: &Path) -> bool {
    ["/dev/stdout", "/dev/stderr", "/dev/fd", "/proc"].iter().any(|start| path.starts_with(start))
}

fn replace(path: &Path, bytes: &[u8]) -> io::Result<()> {
    let _undisturbed = sys::Undisturbed::begin();
    let mut draft = Draft::beside(path)?;
    draft.add(bytes)?;
    draft.install()
}

/// A closed pipe is no error.
fn is_read(written: io::Result<()>) -> io::Result<bool> {
    match written {
        Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Ok(false),
        written => written.map(|()| true),
    }
}

impl fmt::Display for WriteError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.path == Path::new("-") {
            write!(f, "cannot write to standard output: {}", self.source)
        } else {
            write!(f, "cannot write {:?}: {}", self.path, self.source)
        }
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
    fn only_the_drafts_of_dead_writers_are_swept() {
        let scratch = Scratch::new();
        let destination = Destination::from(scratch.file("out.json"));
        destination.write("earlier").unwrap();
        let mut living = Stream::document(destination.clone());
        living.send("la");
        let left = [".cyclometer-1-0.tmp", ".cyclometer-notes.tmp"].map(|name| scratch.path().join(name));
        left.iter().for_each(|path| fs::write(path, "half").unwrap());
        destination.check().unwrap();
        assert_eq!(left.map(|path| path.exists()), [false, true]);
        assert_eq!(fs::read_to_string(scratch.file("out.json")).unwrap(), "earlier");
        living.send("ter");
        living.finish().unwrap();
        assert_eq!(fs::read_to_string(scratch.file("out.json")).unwrap(), "later");
    }

    #[test]
    fn outputs_may_not_meet_each_other_or_an_input() {
        let scratch = Scratch::new();
        let input = scratch.path().join("input");
        fs::write(&input, "").unwrap();
        let complaint = |one: &str, other: &str| {
            let outputs = [("-a", Some(&one.into())), ("-b", None), ("-c", Some(&other.into()))];
            Destination::check_all(&outputs, &[&input, Path::new("-")]).err().map(|error| error.to_string())
        };
        assert_eq!(complaint("-", &scratch.file("out")), None);
        assert!(complaint("-", "-").unwrap().ends_with("output: -a and -c cannot go to the same place"));
        assert!(complaint(&scratch.file("out"), &scratch.file("./out")).unwrap().contains("-a and -c"));
        assert!(complaint("-", &scratch.file("./input")).unwrap().ends_with("overwritten by -c"));
        #[cfg(unix)]
        assert_eq!(complaint("/dev/null", "/dev/null"), None);
    }

    #[test]
    fn a_program_or_a_recording_is_no_place_for_a_document() {
        let scratch = Scratch::new();
        let complaint = |path: PathBuf| {
            Destination::check_all(&[("--json", Some(&path.into()))], &[])
                .err()
                .map(|error| error.to_string())
        };
        let holding = |text| {
            fs::write(scratch.file("old"), text).unwrap();
            complaint(scratch.file("old").into())
        };
        assert!(complaint(std::env::current_exe().unwrap()).unwrap().contains("it is a program"));
        assert!(holding("#!/bin/sh").unwrap().contains("it is a program"));
        assert!(holding("PERFILE2h").unwrap().contains("it is a recording"));
        assert_eq!(["", "{}", "# Report", "MZ;main 7"].map(holding), [const { None }; 4]);
    }

    #[cfg(unix)]
    #[test]
    fn a_link_stays_whether_or_not_its_file_exists() {
        let scratch = Scratch::new();
        std::os::unix::fs::symlink("./file", scratch.file("link")).unwrap();
        for text in ["first", "second"] {
            Destination::from(scratch.file("link")).write(text).unwrap();
            assert_eq!(fs::read_to_string(scratch.file("file")).unwrap(), text);
        }
    }

    #[test]
    fn a_bad_path_is_found_before_the_work() {
        let scratch = Scratch::new();
        for path in [scratch.file("missing/out.json"), scratch.file(""), String::new()] {
            assert!(Destination::from(&path).check().is_err(), "{path}");
        }
    }
}
