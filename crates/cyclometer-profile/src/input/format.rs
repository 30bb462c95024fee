//! The formats that can be read, and what to say of the files that are often mistaken for them.

use std::io::{BufRead, Seek};
use std::path::Path;

use super::folded;
use crate::apple::{sample, xctrace};
use crate::error::Unreadable;
use crate::record::Sink;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Format {
    Xctrace,
    Sample,
    Folded,
}

/// By their first bytes.
const MISTAKEN: [(&[u8], &str); 7] = [
    (b"\xfd7zXZ\0", "it is compressed with xz; pipe it in: xz -dc FILE | cyclometer report -"),
    (b"\x28\xb5\x2f\xfd", "it is compressed with zstd; pipe it in: zstd -dc FILE | cyclometer report -"),
    (b"BZh9", "it is compressed with bzip2; pipe it in: bzip2 -dc FILE | cyclometer report -"),
    (b"PK\x03\x04", "it is a zip archive; unpack the recording first"),
    (b"\x7fELF", PROGRAM),
    (b"\xcf\xfa\xed\xfe", PROGRAM),
    (b"MZ\x90\0", PROGRAM),
];
const PROGRAM: &str = "it is a program, not a recording; make one with: cyclometer record -- PROGRAM";

impl Format {
    pub(super) fn of(start: &[u8]) -> Result<Self, Unreadable> {
        let refuse = |why: &str| Err(Unreadable(why.to_owned()));
        if start.trim_ascii().is_empty() {
            refuse("it is empty")
        } else if let Some((_, advice)) = MISTAKEN.iter().find(|(magic, _)| start.starts_with(magic)) {
            refuse(advice)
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

    /// Whether [`Self::read_in_order`] would miss something.
    pub(super) fn needs_seeking(self, _start: &[u8]) -> bool {
        false
    }

    pub(super) fn read(
        self,
        input: &mut (impl BufRead + Seek),
        sink: &mut dyn Sink,
    ) -> Result<(), Unreadable> {
        self.read_in_order(input, sink)
    }

    pub(super) fn read_in_order(
        self,
        input: &mut dyn BufRead,
        sink: &mut dyn Sink,
    ) -> Result<(), Unreadable> {
        match self {
            Self::Xctrace => xctrace::read(input, sink),
            Self::Sample => sample::read(input, sink),
            Self::Folded => folded::read(input, sink),
        }
    }
}

pub(super) fn refuse_directory(path: &Path) -> Unreadable {
    if path.extension().is_none_or(|extension| extension != "trace") && !path.join("form.template").exists() {
        return Unreadable("it is a directory".to_owned());
    }
    Unreadable(format!("it is an Instruments bundle; on a Mac, {}", xctrace::HOW_TO_EXPORT))
}
