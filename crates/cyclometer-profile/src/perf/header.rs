//! The tables around a file's records. The layout is in Linux's
//! `tools/perf/Documentation/perf.data-file-format.txt`.

use std::io::{self, Read, Seek, SeekFrom};

use super::Attr;
use super::abi::{FILE_HEADER_BYTES, MAGIC};
use super::events::Events;
use super::framing::LARGEST_PART_BYTES;
use crate::bytes::{Bytes, Words};
use crate::error::Unreadable;

pub(super) const PIPE_HEADER_BYTES: u64 = 16;
/// Before there were optional sections.
const OLD_HEADER_BYTES: u64 = 72;
const BIG_ENDIAN_MAGIC: &[u8; 8] = b"2ELIFREP";
const FIRST_MAGIC: &[u8; 8] = b"PERFFILE";

/// Whether a file that starts so is a perf.data.
pub fn recognises(start: &[u8]) -> bool {
    [MAGIC, BIG_ENDIAN_MAGIC, FIRST_MAGIC].iter().any(|magic| start.starts_with(*magic))
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Section {
    pub(super) offset: u64,
    pub(super) size: u64,
}

impl Section {
    fn parse(bytes: &mut Bytes<'_>) -> Option<Self> {
        Some(Self { offset: bytes.u64()?, size: bytes.u64()? })
    }

    pub(super) fn end(self) -> u64 {
        self.offset.saturating_add(self.size)
    }
}

/// Reads sections. All of them together may not exceed the file, whatever their sizes claim.
pub(super) struct Sections<R> {
    input: R,
    length: u64,
    allowance: u64,
}

impl<R: Read + Seek> Sections<R> {
    pub(super) fn new(mut input: R) -> io::Result<Self> {
        let length = input.seek(SeekFrom::End(0))?;
        Ok(Self { input, length, allowance: length })
    }

    pub(super) fn read(&mut self, section: Section) -> Option<Vec<u8>> {
        if section.size == 0 {
            return Some(Vec::new());
        }
        let is_possible = section.end() <= self.length && section.size <= LARGEST_PART_BYTES;
        self.allowance = self.allowance.checked_sub(section.size).filter(|_| is_possible)?;
        self.input.seek(SeekFrom::Start(section.offset)).ok()?;
        let mut bytes = vec![0; section.size.try_into().ok()?];
        self.input.read_exact(&mut bytes).ok()?;
        Some(bytes)
    }
}

#[derive(Clone, Debug)]
pub(super) struct FileHeader {
    /// How much of the file was read for it.
    pub(super) size: u64,
    attr_size: u64,
    attrs: Section,
    pub(super) data: Section,
    features: Vec<u64>,
}

impl FileHeader {
    /// `None` for a pipe, where records follow at once.
    pub(super) fn read(input: &mut dyn Read) -> Result<Option<Self>, Unreadable> {
        let refuse = |why: &str| Unreadable(why.into());
        let cut = || refuse("this perf.data is cut short in its header");
        let mut read = |count| {
            let mut bytes = Vec::new();
            input.take(count).read_to_end(&mut bytes).map_err(|error| Unreadable(error.to_string()))?;
            Ok(bytes)
        };
        let start = read(PIPE_HEADER_BYTES)?;
        let mut start = Bytes(&start);
        match start.array().as_ref() {
            Some(MAGIC) => {}
            Some(BIG_ENDIAN_MAGIC) => {
                return Err(refuse("this perf.data is from a big-endian machine, which is not supported"));
            }
            Some(FIRST_MAGIC) => {
                return Err(refuse(
                    "this perf.data is of the first version, from before Linux 3.4, which is not supported",
                ));
            }
            _ => return Err(refuse("this is not a perf.data")),
        }
        let size = match start.u64().ok_or_else(cut)? {
            PIPE_HEADER_BYTES => return Ok(None),
            size @ (OLD_HEADER_BYTES | FILE_HEADER_BYTES..) => size.min(FILE_HEADER_BYTES),
            _ => return Err(refuse("the header of this perf.data is damaged")),
        };
        let rest: Vec<u8> = read(size - PIPE_HEADER_BYTES)?;
        let header = Self::parse(size, &mut Bytes(&rest)).ok_or_else(cut)?;
        if header.data.offset < size || header.data.offset > i64::MAX as u64 {
            return Err(refuse("the header of this perf.data is damaged"));
        }
        Ok(Some(header))
    }

    fn parse(size: u64, bytes: &mut Bytes<'_>) -> Option<Self> {
        let (attr_size, attrs, data) = (bytes.u64()?, Section::parse(bytes)?, Section::parse(bytes)?);
        let _event_types = Section::parse(bytes)?;
        let bits = bytes.take(size - OLD_HEADER_BYTES)?;
        let is_set = |bit: &u64| bits.get(*bit as usize / 8).is_some_and(|byte| byte >> (bit % 8) & 1 == 1);
        Some(Self { size, attr_size, attrs, data, features: (0..256).filter(is_set).collect() })
    }

    /// A recorder fills in the size of the data last.
    pub(super) fn is_finished(&self) -> bool {
        self.data.size != 0
    }

    pub(super) fn has_features(&self) -> bool {
        !self.features.is_empty()
    }

    /// Each entry is an attr, then the section that holds its ids.
    pub(super) fn read_events(
        &self,
        sections: &mut Sections<impl Read + Seek>,
        events: &mut Events,
    ) -> Option<()> {
        let attr_bytes = self.attr_size.checked_sub(16).filter(|&bytes| bytes >= Attr::SMALLEST)?;
        let table = sections.read(self.attrs)?;
        let mut table = Bytes(&table);
        while let Some(attr) = table.take(attr_bytes).filter(|_| !events.is_overfull()) {
            // Without its ids, an event's samples are reported as nobody's.
            let ids = sections.read(Section::parse(&mut table)?).unwrap_or_default();
            events.add(Attr::parse(attr), Words::of(&ids).iter());
        }
        (events.len() > 0).then_some(())
    }

    /// The optional sections, whose table follows the data.
    pub(super) fn features(&self, sections: &mut Sections<impl Read + Seek>) -> Option<Vec<(u64, Section)>> {
        let table =
            sections.read(Section { offset: self.data.end(), size: 16 * self.features.len() as u64 })?;
        let mut table = Bytes(&table);
        self.features.iter().map(|&feature| Some((feature, Section::parse(&mut table)?))).collect()
    }
}
