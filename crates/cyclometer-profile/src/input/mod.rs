//! Opens a saved recording of any format, which it tells by the content.

pub mod folded;
mod format;
pub(crate) mod lines;
mod metered;
mod spool;

use std::fs::{self, File};
use std::io::{self, BufRead, BufReader, Cursor, Read};
use std::path::Path;
use std::time::SystemTime;

use encoding_rs_io::DecodeReaderBytesBuilder;
use flate2::read::MultiGzDecoder;

use crate::error::Unreadable;
use crate::record::Sink;
use crate::symbols::Search;
use format::Format;
use metered::Metered;
pub use metered::Progress;

/// How much of a file's start its format is told by.
const START_BYTES: usize = 64 << 10;
const BUFFER_BYTES: usize = 256 << 10;

const GZIP_MAGIC: [u8; 2] = [0x1f, 0x8b];
const BYTE_ORDER_MARKS: [&[u8]; 3] = [b"\xef\xbb\xbf", b"\xff\xfe", b"\xfe\xff"];

/// Pushes the records of a file, or of standard input for `-`, into `sink`. The error names the file.
pub fn read(path: &Path, sink: &mut dyn Sink, progress: &mut dyn FnMut(Progress)) -> Result<(), Unreadable> {
    read_with(path, &Search { recorded_at: recorded_at(path), ..Search::default() }, sink, progress)
}

/// As [`read`]. `search` finds the binaries that copied stacks are unwound with.
pub fn read_with(
    path: &Path,
    search: &Search,
    sink: &mut dyn Sink,
    progress: &mut dyn FnMut(Progress),
) -> Result<(), Unreadable> {
    if path == Path::new("-") {
        return read_stream(&mut Metered::new(io::stdin().lock(), None, progress), search, sink)
            .map_err(|error| Unreadable(format!("cannot read standard input: {error}")));
    }
    read_path(path, search, sink, progress)
        .map_err(|error| Unreadable(format!("cannot read {}: {error}", path.display())))
}

/// Whether `path` is a regular file that starts as a recording does, in any of the formats.
pub fn is_recording(path: &Path) -> bool {
    path.is_file() && File::open(path).is_ok_and(|mut file| unwrapped(&mut file).is_ok())
}

/// When a recording was saved, as far as its file tells.
pub fn recorded_at(path: &Path) -> Option<SystemTime> {
    fs::metadata(path).ok().filter(|metadata| metadata.is_file() && path != Path::new("-"))?.modified().ok()
}

fn read_path(
    path: &Path,
    search: &Search,
    sink: &mut dyn Sink,
    progress: &mut dyn FnMut(Progress),
) -> Result<(), Unreadable> {
    let metadata = fs::metadata(path).map_err(unreadable)?;
    if metadata.is_dir() {
        return Err(format::refuse_directory(path));
    }
    let file = File::open(path).map_err(unreadable)?;
    if !metadata.is_file() {
        return read_stream(&mut Metered::new(file, None, progress), search, sink);
    }
    let mut input =
        BufReader::with_capacity(BUFFER_BYTES, Metered::new(file, Some(metadata.len()), progress));
    let start = input.fill_buf().map_err(unreadable)?;
    if start.starts_with(&GZIP_MAGIC) || has_byte_order_mark(start) {
        return read_stream(&mut input, search, sink);
    }
    Format::of(&start[..start.len().min(START_BYTES)])?.read(&mut input, search, sink)
}

/// For input that cannot seek: a pipe, or what has to be unpacked or decoded first.
fn read_stream(input: &mut dyn Read, search: &Search, sink: &mut dyn Sink) -> Result<(), Unreadable> {
    let (stream, format) = unwrapped(input)?;
    format.read_stream(&mut BufReader::with_capacity(BUFFER_BYTES, stream.whole()), search, sink)
}

fn unwrapped(input: &mut dyn Read) -> Result<(Stream<'_>, Format), Unreadable> {
    let mut stream = Stream::new(input)?;
    if stream.start.starts_with(&GZIP_MAGIC) {
        stream = Stream::new(MultiGzDecoder::new(stream.whole()))?;
    }
    let is_text = has_byte_order_mark(&stream.start);
    if is_text {
        stream = Stream::new(as_utf8(stream.whole()))?;
    }
    let format = Format::of(&stream.start)?;
    if is_text && !format.is_text() {
        return Err(Unreadable(
            "it was saved as text, as by PowerShell's `>`, which destroys it; copy it again as a file"
                .to_owned(),
        ));
    }
    Ok((stream, format))
}

/// A stream whose start has been read ahead.
struct Stream<'a> {
    start: Vec<u8>,
    rest: Box<dyn Read + 'a>,
}

impl<'a> Stream<'a> {
    /// An error after some bytes is kept for whoever reads that far.
    fn new(mut input: impl Read + 'a) -> Result<Self, Unreadable> {
        let mut start = Vec::new();
        match input.by_ref().take(START_BYTES as u64).read_to_end(&mut start) {
            Ok(_) => Ok(Self { start, rest: Box::new(input) }),
            Err(error) if start.is_empty() => Err(unreadable(error)),
            Err(error) => Ok(Self { start, rest: Box::new(Failed(error)) }),
        }
    }

    fn whole(self) -> impl Read + 'a {
        Cursor::new(self.start).chain(self.rest)
    }
}

struct Failed(io::Error);

impl Read for Failed {
    fn read(&mut self, _: &mut [u8]) -> io::Result<usize> {
        Err(io::Error::new(self.0.kind(), self.0.to_string()))
    }
}

/// How much of a text file is held in memory. Lines have their own limit, since each costs more than its bytes.
pub(crate) struct TextLimit {
    pub(crate) bytes: u64,
    pub(crate) lines: usize,
}

/// All of a text file, as UTF-8 if it has a byte-order mark and else as it is.
pub(crate) fn read_text(file: File, most: TextLimit) -> io::Result<Vec<u8>> {
    let too_large = |problem: String| Err(io::Error::new(io::ErrorKind::FileTooLarge, problem));
    let length = file.metadata()?.len();
    if length > most.bytes {
        return too_large(format!("it is larger than {} MiB", most.bytes >> 20));
    }
    let mut text = Vec::with_capacity(length as usize);
    as_utf8(file.take(length)).read_to_end(&mut text)?;
    if text.iter().filter(|&&byte| byte == b'\n').count() > most.lines {
        return too_large(format!("it has over {} lines", most.lines));
    }
    Ok(text)
}

fn as_utf8(input: impl Read) -> impl Read {
    DecodeReaderBytesBuilder::new().strip_bom(true).build(input)
}

fn has_byte_order_mark(start: &[u8]) -> bool {
    BYTE_ORDER_MARKS.iter().any(|mark| start.starts_with(mark))
}

fn unreadable(error: io::Error) -> Unreadable {
    Unreadable(error.to_string())
}
