//! The XML that `xctrace export` writes.
//!
//! A table does not name its counters, nor say which process was the target. A table of contents does, and
//! is used if it comes earlier in the same file.

mod backtrace;
mod cells;
pub mod contents;
mod rows;
mod samples;
pub mod summaries;
pub mod totals;
mod xml;

use std::io::BufRead;

pub use rows::{Row, Summary, read_rows};

use crate::error::Unreadable;
use crate::record::Sink;

/// What to tell someone who has a `.trace` directory, or the wrong part of one.
pub const HOW_TO_EXPORT: &str = "export the table time-profile, cpu-profile or counters-profile, as in: \
    xcrun xctrace export --input FILE.trace --output profile.xml \
    --xpath '/trace-toc/run[@number=\"1\"]/data/table[@schema=\"time-profile\"]'";

/// Why a recording may have no samples, and the remedy.
pub const WHY_EMPTY: &str = "the program may have ended before the first sample, or may lack the entitlement \
    com.apple.security.get-task-allow, as Apple's own and hardened programs do";

fn export_command(xpath: &str) -> String {
    format!("xcrun xctrace export --input FILE.trace --output profile.xml --xpath '{xpath}'")
}

/// Whether a file that begins so is any export of xctrace's, of samples or not.
pub fn recognises(start: &[u8]) -> bool {
    let text = String::from_utf8_lossy(&start[..start.len().min(1024)]);
    text.trim_start_matches('\u{feff}').trim_start().starts_with('<')
        && ["<trace-query-result", "<trace-toc"].iter().any(|root| text.contains(root))
}

/// Reads every table of samples.
pub fn read(input: &mut dyn BufRead, sink: &mut dyn Sink) -> Result<(), Unreadable> {
    let mut samples = samples::Samples::new(sink);
    let summary = read_rows(input, |row| samples.add(row))?;
    samples.finish(summary);
    Ok(())
}
