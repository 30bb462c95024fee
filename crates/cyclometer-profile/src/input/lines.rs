//! Lines of text, of which none can fill the memory.

use std::io::{self, BufRead};

const LONGEST_LINE_BYTES: usize = 16 << 20;

/// How a line ended.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Ending {
    /// LF, CR LF or CR, with its length.
    Break(usize),
    /// The input ended first, so the line may be cut.
    Missing,
}

/// Puts the next line in `line`, without its ending. `None` at the end of the input.
pub(crate) fn next_line(input: &mut dyn BufRead, line: &mut Vec<u8>) -> io::Result<Option<Ending>> {
    line.clear();
    loop {
        let available = input.fill_buf()?;
        if available.is_empty() {
            return Ok((!line.is_empty()).then_some(Ending::Missing));
        }
        let end = available.iter().position(|byte| b"\r\n".contains(byte));
        let ending = end.map(|end| available[end]);
        let length = end.unwrap_or(available.len());
        line.extend(&available[..length]);
        input.consume(length + usize::from(end.is_some()));
        if line.len() > LONGEST_LINE_BYTES {
            return Err(io::Error::other(format!("a line is longer than {} MiB", LONGEST_LINE_BYTES >> 20)));
        }
        if ending == Some(b'\r') && input.fill_buf()?.starts_with(b"\n") {
            input.consume(1);
            return Ok(Some(Ending::Break(2)));
        }
        if ending.is_some() {
            return Ok(Some(Ending::Break(1)));
        }
    }
}
