//! Where there are neither Unix's signals nor its named pipes.

use std::fs::File;
use std::io::{self, Write};
use std::path::Path;

pub(super) struct Undisturbed;

impl Undisturbed {
    pub(super) fn begin() -> Self {
        Self
    }
}

pub(super) fn survive_size_limit() {}

pub(super) fn open(path: &Path) -> io::Result<File> {
    File::options().append(true).open(path)
}

pub(super) fn write(sink: &mut impl Write, bytes: &[u8]) -> io::Result<()> {
    sink.write_all(bytes).and_then(|()| sink.flush())
}
