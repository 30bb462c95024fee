//! Opens and maps the files that a recording names. Those names are not to be trusted.

use std::cell::OnceCell;
use std::fs::{self, File, Metadata};
use std::io;
use std::ops::Deref;
use std::path::Path;

use elsa::FrozenVec;
use memmap2::Mmap;

/// Opens a regular file that has content. Opening or reading anything else may block or have effects: a
/// FIFO, a device, or one of the kernel's files, which claim to be empty.
pub fn open_regular(path: &Path) -> io::Result<File> {
    let check = |metadata: Metadata| match (metadata.is_file(), metadata.len()) {
        (false, _) => Err(io::Error::new(io::ErrorKind::InvalidInput, "it is not a regular file")),
        (true, 0) => Err(io::Error::new(io::ErrorKind::InvalidInput, "it is empty")),
        (true, _) => Ok(()),
    };
    check(fs::metadata(path)?)?;
    let mut options = File::options();
    // The path may have come to mean something else since the check.
    #[cfg(unix)]
    std::os::unix::fs::OpenOptionsExt::custom_flags(&mut options, libc::O_NONBLOCK | libc::O_NOCTTY);
    let file = options.read(true).open(path)?;
    check(file.metadata()?)?;
    Ok(file)
}

/// A file's content, of which only the pages that are touched cost memory.
#[derive(Debug)]
pub(crate) enum Bytes {
    Mapped(Mmap),
    Owned(Vec<u8>),
}

impl Bytes {
    pub(crate) fn map(path: &Path) -> io::Result<Self> {
        let file = open_regular(path)?;
        #[allow(unsafe_code)]
        // SAFETY: the mapping is only read, through bounds-checked parsers. It rests on nobody rewriting the
        // file in place meanwhile; linkers and package managers replace files, which leaves a mapping intact.
        let mapping = unsafe { Mmap::map(&file) };
        mapping.map(Self::Mapped)
    }
}

impl Deref for Bytes {
    type Target = [u8];

    fn deref(&self) -> &[u8] {
        match self {
            Self::Mapped(mapping) => mapping,
            Self::Owned(bytes) => bytes,
        }
    }
}

/// Keeps what one module's parsers borrow.
#[derive(Default)]
pub(super) struct Store {
    files: FrozenVec<Box<Bytes>>,
    pub(super) pdb: OnceCell<super::pdb::Streams>,
}

impl Store {
    pub(super) fn keep(&self, bytes: Bytes) -> &[u8] {
        self.files.push_get(Box::new(bytes))
    }
}
