//! Reports how far a reader has come.

use std::io::{self, Read, Seek, SeekFrom};

/// How much of a recording has been read.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Progress {
    /// Bytes so far. A format that takes two passes goes beyond `length`.
    pub bytes: u64,
    /// The file's, in bytes. A pipe has none.
    pub length: Option<u64>,
}

pub(super) struct Metered<'a, R> {
    inner: R,
    progress: Progress,
    report: &'a mut dyn FnMut(Progress),
}

impl<'a, R> Metered<'a, R> {
    pub(super) fn new(inner: R, length: Option<u64>, report: &'a mut dyn FnMut(Progress)) -> Self {
        Self { inner, progress: Progress { bytes: 0, length }, report }
    }
}

impl<R: Read> Read for Metered<'_, R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let length = self.inner.read(buffer)?;
        self.progress.bytes += length as u64;
        (self.report)(self.progress);
        Ok(length)
    }
}

impl<R: Seek> Seek for Metered<'_, R> {
    fn seek(&mut self, position: SeekFrom) -> io::Result<u64> {
        self.inner.seek(position)
    }
}
