//! Where one record ends and the next begins.

use std::io::{self, BufRead, Read};

use super::abi::{RECORD_HEADER_BYTES, kind};
use super::events::MOST_EVENTS;
use crate::bytes::Bytes;

/// Of a record with its payload, or a table, either of which is held whole. perf's AUX buffers are 4 MiB by default.
pub(super) const LARGEST_PART_BYTES: u64 = 256 << 20;

/// A record, not yet decoded.
#[derive(Clone, Copy, Debug)]
pub(super) struct Raw<'a> {
    pub(super) kind: u32,
    pub(super) misc: u16,
    pub(super) body: &'a [u8],
}

/// The first word of a record.
#[derive(Clone, Copy, Debug)]
pub(super) struct Header {
    pub(super) kind: u32,
    pub(super) misc: u16,
    pub(super) body_bytes: u64,
}

impl Header {
    /// `None` for what cannot start a record.
    pub(super) fn parse(word: u64) -> Option<Self> {
        let header = Self::of_any_kind(word)?;
        // Both ranges leave room for kinds that are yet to come.
        ((1..256).contains(&header.kind) || kind::SIMPLEPERF.contains(&header.kind)).then_some(header)
    }

    fn of_any_kind(word: u64) -> Option<Self> {
        let (kind, misc, size) = (word as u32, (word >> 32) as u16, word >> 48);
        let upper = if kind::SIMPLEPERF.contains(&kind) { u64::from(misc) << 16 } else { 0 };
        Some(Self { kind, misc, body_bytes: (upper | size).checked_sub(RECORD_HEADER_BYTES as u64)? })
    }
}

impl<'a> Raw<'a> {
    /// The record at the start of `bytes`, and what follows it.
    pub(super) fn first(bytes: &'a [u8]) -> Option<(Self, &'a [u8])> {
        let mut bytes = Bytes(bytes);
        let Header { kind, misc, body_bytes } = Header::of_any_kind(bytes.u64()?)?;
        Some((Self { kind, misc, body: bytes.take(body_bytes)? }, bytes.0))
    }
}

/// Why the records end before they should.
#[derive(Debug, thiserror::Error)]
pub(super) enum Damage {
    #[error("it is cut short")]
    Cut,
    #[error("what follows is not a record")]
    NotARecord,
    #[error("its compressed data {0}")]
    Compression(&'static str),
    #[error("a record is larger than {} MiB", LARGEST_PART_BYTES >> 20)]
    TooLarge,
    #[error("it describes more than {MOST_EVENTS} events")]
    TooManyEvents,
    #[error("{0}")]
    Io(#[from] io::Error),
}

/// Reads records one by one, into one buffer.
pub(super) struct Records<'a> {
    input: &'a mut dyn BufRead,
    /// In the file, of the record last begun.
    pub(super) start: u64,
    position: u64,
    /// Where the file's header says that the records end.
    pub(super) end: Option<u64>,
    buffer: Vec<u8>,
}

impl<'a> Records<'a> {
    pub(super) fn new(input: &'a mut dyn BufRead, position: u64, end: Option<u64>) -> Self {
        Self { input, start: position, position, end, buffer: Vec::new() }
    }

    pub(super) fn next(&mut self) -> Result<Option<Raw<'_>>, Damage> {
        self.start = self.position;
        match self.end {
            Some(end) if self.position >= end => return Ok(None),
            None if self.input.fill_buf()?.is_empty() => return Ok(None),
            _ => {}
        }
        let word = Bytes(self.read(RECORD_HEADER_BYTES as u64)?).u64();
        let Header { kind, misc, body_bytes } = word.and_then(Header::parse).ok_or(Damage::NotARecord)?;
        Ok(Some(Raw { kind, misc, body: self.read(body_bytes)? }))
    }

    /// The buffer grows with what arrives, not with `count`.
    pub(super) fn read(&mut self, count: u64) -> Result<&[u8], Damage> {
        self.buffer.clear();
        let arrived = if count <= u64::from(u16::MAX) {
            self.buffer.resize(count as usize, 0);
            match self.input.read_exact(&mut self.buffer) {
                Err(error) if error.kind() == io::ErrorKind::UnexpectedEof => return Err(Damage::Cut),
                result => result.map(|()| count)?,
            }
        } else if count > LARGEST_PART_BYTES {
            return Err(Damage::TooLarge);
        } else {
            (&mut *self.input).take(count).read_to_end(&mut self.buffer)? as u64
        };
        self.advance(arrived, count)?;
        Ok(&self.buffer)
    }

    pub(super) fn skip(&mut self, count: u64) -> Result<(), Damage> {
        let arrived = io::copy(&mut (&mut *self.input).take(count), &mut io::sink())?;
        self.advance(arrived, count)
    }

    fn advance(&mut self, arrived: u64, wanted: u64) -> Result<(), Damage> {
        self.position += arrived;
        if arrived < wanted {
            Err(Damage::Cut)
        } else if self.end.is_some_and(|end| self.position > end) {
            Err(Damage::NotARecord)
        } else {
            Ok(())
        }
    }
}
