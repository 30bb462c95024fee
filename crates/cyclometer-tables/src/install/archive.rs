//! Taking the tables out of a tar archive, which may hold a whole kernel.
//!
//! Only regular files with plain names are ever made, so nothing can be written outside the target.

use std::cell::Cell;
use std::fs::File;
use std::io::{self, BufRead, BufReader, Read};
use std::num::NonZeroUsize;
use std::ops::ControlFlow;
use std::path::Path;

use tar::EntryType;
use xz4rust::{XzDecoder, XzReader};

use super::{Step, Watcher, report};
use crate::files::{Directory, Files, MOST_FILE_BYTES, is_json_name, is_plain_name};
use crate::{Error, mapfile};

/// Many times all of Linux's and Intel's tables together.
const MOST_BYTES: u64 = 1 << 30;

/// Of what describes one entry: its name, its link and its attributes.
const MOST_HEADER_BYTES: u64 = 16 << 20;

/// Four times what `xz -9` uses.
const MOST_DICTIONARY_BYTES: usize = 256 << 20;

/// A rare kind of check, which would take several more crates.
const XZ_SHA256: u8 = 0x0a;

const BUFFER_BYTES: NonZeroUsize = NonZeroUsize::new(1 << 16).unwrap();

/// Writes the mapfiles and JSON files of a `.tar`, `.tar.gz` or `.tar.xz` into `target`.
pub fn unpack(archive: &Path, target: &Path) -> Result<(), Error> {
    unpack_watched(archive, target, &|_| ControlFlow::Continue(()))
}

pub(super) fn unpack_watched(archive: &Path, target: &Path, watcher: Watcher<'_>) -> Result<(), Error> {
    let shown = archive.display().to_string();
    let damaged = |cause: io::Error| Error::damaged(&shown, cause);
    let room = Cell::new(MOST_HEADER_BYTES);
    let mut tar = tar::Archive::new(Rationed { inner: open(archive)?, room: &room });
    let target = Directory(target.to_owned());
    let mut kept_bytes = 0;
    for entry in tar.entries().map_err(damaged)? {
        let mut entry = entry.map_err(damaged)?;
        let path = String::from_utf8_lossy(&entry.path_bytes()).into_owned();
        report(watcher, Step::Reading { name: &path, bytes: entry.raw_file_position() })?;
        room.set(entry.size().saturating_add(MOST_HEADER_BYTES));
        let Some(path) = place_of(&path) else { continue };
        let link = entry.link_name_bytes().map(|link| String::from_utf8_lossy(&link).into_owned());
        let mut bytes = Vec::new();
        match (entry.header().entry_type(), link) {
            (EntryType::Regular, _) => {
                (&mut entry).take(MOST_FILE_BYTES).read_to_end(&mut bytes).map_err(damaged)?;
                if bytes.len() as u64 != entry.size() {
                    return Err(Error::damaged(&shown, format!("{path} is cut short, or far too large")));
                }
            }
            // This becomes a file that holds its target, which the reader follows within the tables.
            (EntryType::Symlink, Some(link)) => bytes = link.into_bytes(),
            (EntryType::Link, Some(link)) => {
                let original = place_of(&link).map(|original| target.read(&original)).transpose()?;
                bytes = original.flatten().unwrap_or_default();
            }
            _ => continue,
        }
        // Each file costs the disk a block, however short it is.
        kept_bytes += bytes.len() as u64 + 4096;
        if kept_bytes > MOST_BYTES {
            return Err(Error(format!("{shown} holds far more than event tables")));
        }
        target.write(&path, &bytes)?;
    }
    // An archive ends with two empty blocks, of which one is read. A compressor's checksum comes after them.
    match io::copy(&mut tar.into_inner().inner.take(MOST_FILE_BYTES), &mut io::sink()).map_err(damaged)? {
        0 => Err(Error::damaged(&shown, "it is cut short")),
        _ => Ok(()),
    }
}

/// The tar crate holds a long name whole, however long it claims to be.
struct Rationed<'a, R> {
    inner: R,
    room: &'a Cell<u64>,
}

impl<R: Read> Read for Rationed<'_, R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let length = self.inner.read(buffer)?;
        let too_long = || io::Error::other(format!("a header is over {} MiB", MOST_HEADER_BYTES >> 20));
        self.room.set(self.room.get().checked_sub(length as u64).ok_or_else(too_long)?);
        Ok(length)
    }
}

/// Where an entry goes, if it is a table's file.
fn place_of(path: &str) -> Option<String> {
    let parts: Vec<&str> = path.split('/').filter(|part| !matches!(*part, "" | ".")).collect();
    let (name, directories) = parts.split_last()?;
    if (!is_json_name(name) && *name != mapfile::NAME) || parts.contains(&"..") {
        return None;
    }
    // The top directory may be called anything, such as "perfmon (1)".
    let tame = |name: &&str| match is_plain_name(name) {
        true => format!("{name}/"),
        false => name.replace(|letter: char| !letter.is_ascii_alphanumeric(), "_") + "/",
    };
    Some(directories.iter().map(tame).collect::<String>() + name)
}

/// Tells the compression by the content.
fn open(archive: &Path) -> Result<impl Read + use<>, Error> {
    let mut file = BufReader::new(File::open(archive).map_err(Error::cannot("read", archive))?);
    let mut plain: Box<dyn Read> = match file.fill_buf().map_err(Error::cannot("read", archive))? {
        [0x1f, 0x8b, ..] => Box::new(flate2::bufread::MultiGzDecoder::new(file)),
        [0xfd, b'7', b'z', b'X', b'Z', 0, 0, XZ_SHA256, ..] => {
            return Err(Error::cannot("import", archive)(
                "its SHA-256 check is not supported; unpack it first",
            ));
        }
        [0xfd, b'7', b'z', b'X', b'Z', ..] => {
            let decoder =
                XzDecoder::in_heap_with_alloc_dict_size(xz4rust::DICT_SIZE_MIN, MOST_DICTIONARY_BYTES);
            Box::new(XzReader::new_with_buffer_size_and_decoder(file, BUFFER_BYTES, decoder))
        }
        _ => Box::new(file),
    };
    let mut header = Vec::new();
    let read = (&mut plain).take(512).read_to_end(&mut header);
    read.map_err(|cause| Error::damaged(&archive.display().to_string(), cause))?;
    if header.get(257..262) != Some(b"ustar") {
        let problem = "it is neither a directory nor a .tar, .tar.gz or .tar.xz";
        return Err(Error::cannot("import", archive)(problem));
    }
    Ok(io::Cursor::new(header).chain(plain))
}
