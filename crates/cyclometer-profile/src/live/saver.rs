//! A recording that is written and summed at once.

use std::io::{self, Seek, Write};

use super::Output;
use crate::perf::{Extras, Writer};
use crate::profile::Profile;
use crate::record::{Record, Sink};
use crate::sum::Summer;

/// Writes a perf.data, and keeps the sums that describe it.
pub struct Saver<W: Write + Seek> {
    writer: Writer<W>,
    summer: Summer,
}

impl<W: Write + Seek> Saver<W> {
    /// Starts the file.
    pub fn new(file: W, extras: Extras) -> io::Result<Self> {
        Ok(Self { writer: Writer::with_extras(file, extras)?, summer: Summer::new() })
    }

    /// Ends the file. After a failure it holds only the first part of the profile.
    pub fn finish(self) -> (Profile, io::Result<W>) {
        (self.summer.finish(), self.writer.finish())
    }
}

impl<W: Write + Seek> Sink for Saver<W> {
    fn take(&mut self, record: Record) {
        self.summer.take(record.clone());
        self.writer.take(record);
    }
}

impl<W: Write + Seek + Send + 'static> Output for Saver<W> {
    fn checkpoint(&mut self) -> bool {
        self.writer.flush();
        self.writer.error().is_none()
    }
}
