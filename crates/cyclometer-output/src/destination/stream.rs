//! Text that goes to a destination piece by piece.

use std::fs::File;
use std::io;

use super::draft::Draft;
use super::{Destination, WriteError, is_read, sys};

/// It ends at its first failure, and when nobody reads any more.
#[derive(Debug)]
pub struct Stream {
    destination: Destination,
    /// Whether a file is of use only when whole.
    is_document: bool,
    state: State,
}

#[derive(Debug)]
enum State {
    Unopened,
    Drafting(Draft),
    /// It stays open, since the reader of a named pipe would take a close for the end.
    Open(File),
    Ended(io::Result<()>),
}

impl Stream {
    /// For lines that someone may follow. The first piece replaces a file, which then holds whole pieces.
    pub fn live(destination: Destination) -> Self {
        Self { destination, is_document: false, state: State::Unopened }
    }

    /// For a document too large to hold. A file is replaced only by [`finish`](Self::finish).
    pub fn document(destination: Destination) -> Self {
        Self { is_document: true, ..Self::live(destination) }
    }

    /// Whether it takes more.
    pub fn is_open(&self) -> bool {
        !matches!(self.state, State::Ended(_))
    }

    /// Adds one piece.
    pub fn send(&mut self, text: &str) {
        if let Err(error) = self.add(text.as_bytes()) {
            self.state = State::Ended(is_read(Err(error)).map(drop));
        }
    }

    fn add(&mut self, bytes: &[u8]) -> io::Result<()> {
        match &mut self.state {
            State::Ended(_) => Ok(()),
            State::Drafting(draft) => draft.add(bytes),
            State::Open(file) => {
                let before = file.metadata()?;
                sys::write(file, bytes).inspect_err(|_| {
                    // Half a line could pass for a smaller number.
                    if before.is_file() {
                        let _ = file.set_len(before.len());
                    }
                })
            }
            State::Unopened if self.destination.is_stdout() => self.destination.write_in_place(bytes),
            State::Unopened => {
                self.state = match self.destination.replaceable_file() {
                    Some(path) if self.is_document => State::Drafting(Draft::beside(&path)?),
                    Some(path) => {
                        super::replace(&path, bytes)?;
                        self.state = State::Open(sys::open(&path)?);
                        return Ok(());
                    }
                    None => State::Open(sys::open(&self.destination.0)?),
                };
                self.add(bytes)
            }
        }
    }

    /// Gives the first failure. A closed pipe is none.
    pub fn finish(self) -> Result<(), WriteError> {
        let outcome = match self.state {
            State::Drafting(draft) => draft.install(),
            State::Ended(outcome) => outcome,
            State::Unopened | State::Open(_) => Ok(()),
        };
        outcome.map_err(|source| self.destination.error(source))
    }
}
