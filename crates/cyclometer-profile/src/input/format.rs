//! The formats that can be read, and what to say of the files that are often mistaken for them.

use std::io::{BufRead, BufReader, Seek};
use std::path::Path;

use cyclometer_output::is_program;

use super::spool::spool;
use super::{BUFFER_BYTES, folded};
use crate::apple::{sample, xctrace};
use crate::error::Unreadable;
use crate::etw::etl;
use crate::perf;
use crate::record::{Record, Sink};
use crate::symbols::Search;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Format {
    /// As perf writes it to a file, with names and build ids at the end.
    PerfFile,
    PerfPipe,
    Etl,
    Xctrace,
    Sample,
    Folded,
}

/// By their first bytes.
const MISTAKEN: [(&[u8], &str); 4] = [
    (b"\xfd7zXZ\0", "it is compressed with xz; pipe it in: xz -dc FILE | cyclometer report -"),
    (b"\x28\xb5\x2f\xfd", "it is compressed with zstd; pipe it in: zstd -dc FILE | cyclometer report -"),
    (b"BZh9", "it is compressed with bzip2; pipe it in: bzip2 -dc FILE | cyclometer report -"),
    (b"PK\x03\x04", "it is a zip archive; unpack the recording first"),
];

impl Format {
    pub(super) fn of(start: &[u8]) -> Result<Self, Unreadable> {
        let refuse = |why: &str| Err(Unreadable(why.to_owned()));
        if start.trim_ascii().is_empty() {
            refuse("it is empty")
        } else if let Some((_, advice)) = MISTAKEN.iter().find(|(magic, _)| start.starts_with(magic)) {
            refuse(advice)
        } else if is_program(start) {
            refuse("it is a program, not a recording; make one with: cyclometer record -- PROGRAM")
        } else if perf::recognises(start) {
            // The header's size follows the magic, and a pipe's header is no more than those two.
            Ok(if start.get(8..16) == Some(&16_u64.to_le_bytes()) { Self::PerfPipe } else { Self::PerfFile })
        } else if etl::recognises(start) {
            Ok(Self::Etl)
        } else if xctrace::recognises(start) {
            Ok(Self::Xctrace)
        } else if sample::recognises(start) {
            Ok(Self::Sample)
        } else if folded::recognises(start) {
            Ok(Self::Folded)
        } else {
            refuse(
                "it is not a perf.data, an xctrace XML export, a report of macOS's `sample`, an ETL file or \
                 folded stacks",
            )
        }
    }

    pub(super) fn is_text(self) -> bool {
        matches!(self, Self::Xctrace | Self::Sample | Self::Folded)
    }

    pub(super) fn read(
        self,
        input: &mut (impl BufRead + Seek),
        search: &Search,
        sink: &mut dyn Sink,
    ) -> Result<(), Unreadable> {
        match self {
            Self::PerfFile => perf_reader(search).read(input, sink),
            Self::Etl => etl::read(input, sink),
            _ => self.read_stream(input, search, sink),
        }
    }

    /// A format that cannot be read in order is copied to disk first.
    pub(super) fn read_stream(
        self,
        input: &mut dyn BufRead,
        search: &Search,
        sink: &mut dyn Sink,
    ) -> Result<(), Unreadable> {
        match self {
            Self::PerfPipe => perf_reader(search).read_stream(input, sink),
            Self::Xctrace => xctrace::read(input, sink),
            Self::Sample => sample::read(input, sink),
            Self::Folded => folded::read(input, sink),
            Self::PerfFile | Self::Etl => {
                let (copy, cut) = spool(input)?;
                if let Some(error) = cut {
                    sink.take(Record::Gap(format!("the input could not be read to its end: {error}")));
                }
                self.read(&mut BufReader::with_capacity(BUFFER_BYTES, copy), search, sink)
            }
        }
    }
}

fn perf_reader(search: &Search) -> perf::Reader<'static> {
    perf::Reader { search: search.clone(), observer: None }
}

pub(super) fn refuse_directory(path: &Path) -> Unreadable {
    if path.join("data").is_file() && path.join("data.0").is_file() {
        return Unreadable(perf::SPLIT_BY_THREADS.to_owned());
    }
    if path.join("data").is_file() {
        return Unreadable("it is a directory; if perf made it, name the file `data` in it".to_owned());
    }
    if path.extension().is_none_or(|extension| extension != "trace") && !path.join("form.template").exists() {
        return Unreadable("it is a directory".to_owned());
    }
    Unreadable(format!("it is an Instruments bundle; on a Mac, {}", xctrace::HOW_TO_EXPORT))
}
