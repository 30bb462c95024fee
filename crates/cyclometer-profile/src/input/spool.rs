//! A copy of a stream on disk, for the formats that cannot be read in order.

use std::fs::{self, File};
use std::io::{self, BufRead, Seek, Write};

use crate::error::Unreadable;

/// Copies `input`. With the copy comes the error that cut it short, if one did.
pub(super) fn spool(input: &mut dyn BufRead) -> Result<(File, Option<io::Error>), Unreadable> {
    copy(input).map_err(|error| {
        Unreadable(format!("cannot keep a copy in {}: {error}", std::env::temp_dir().display()))
    })
}

fn copy(input: &mut dyn BufRead) -> io::Result<(File, Option<io::Error>)> {
    let mut file = nameless_file()?;
    let cut = loop {
        let length = match input.fill_buf() {
            Ok([]) => break None,
            Ok(bytes) => file.write_all(bytes).map(|()| bytes.len())?,
            Err(error) => break Some(error),
        };
        input.consume(length);
    };
    file.rewind()?;
    Ok((file, cut))
}

/// Nothing is left of it, however the process ends.
fn nameless_file() -> io::Result<File> {
    let mut options = File::options();
    options.read(true).write(true).create_new(true);
    // A recording may hold copies of its program's stack.
    #[cfg(unix)]
    std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o600);
    for attempt in 0..1000 {
        let path = std::env::temp_dir().join(format!("cyclometer-{}-{attempt}.spool", std::process::id()));
        match options.open(&path) {
            Err(error) if error.kind() == io::ErrorKind::AlreadyExists => {}
            opened => return opened.and_then(|file| fs::remove_file(&path).map(|()| file)),
        }
    }
    Err(io::ErrorKind::AlreadyExists.into())
}
