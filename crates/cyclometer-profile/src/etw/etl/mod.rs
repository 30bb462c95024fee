//! ETL files, as `wpr`, `xperf`, PerfView and `logman` write them.

mod buffer;
mod file;
mod headers;
mod xpress;

use std::io::{Read, Seek};

use buffer::BufferHeader;
pub use buffer::Session;
pub use file::File;

use super::Clock;
use super::decoder::Decoder;
use super::hindsight::Preview;
use crate::error::Unreadable;
use crate::record::{Loss, Record, Sink};

/// There is no magic number: a file starts with a buffer whose first event describes the session.
pub fn recognises(start: &[u8]) -> bool {
    BufferHeader::parse(start).is_some()
        && matches!(start[BufferHeader::SIZE..], [_, _, 1 | 2, 0xc0, _, _, 0, 0, ..])
}

/// Decodes the samples of a file, with all that places them.
pub fn read<R: Read + Seek + ?Sized>(input: &mut R, sink: &mut dyn Sink) -> Result<(), Unreadable> {
    if sink.kernel_events().is_some() {
        return super::kernel::list(input, sink);
    }
    let mut preview = Preview::default();
    let mut file = File::open(input, &mut |event| preview.take(event))?;
    let session = file.session();
    if preview.sampled.is_empty() && !preview.has_switches {
        let cause =
            file.warnings().into_iter().next().unwrap_or_else(|| "record with: wpr -start CPU".to_owned());
        return Err(Unreadable(format!("the ETL file has no samples; {cause}")));
    }
    let mut decoder = Decoder::with_hindsight(session.clock.unwrap_or(Clock::TEN_MEGAHERTZ), preview, sink);
    let merged = file.merge(&mut |event| decoder.take(event, sink));
    decoder.finish(sink);
    tell_gaps(&file, merged, sink);
    Ok(())
}

/// Passes on what a file lacks, once its merge has ended so.
pub(super) fn tell_gaps<R: Read + Seek + ?Sized>(
    file: &File<'_, R>,
    merged: Result<(), Unreadable>,
    sink: &mut dyn Sink,
) {
    let session = file.session();
    let cut = merged.err().map(|error| format!("{error}; later events are missing"));
    if session.events_lost > 0 {
        sink.take(Record::Loss(Loss::Dropped(session.events_lost.into())));
    }
    file.warnings().into_iter().chain(cut).for_each(|gap| sink.take(Record::Gap(gap)));
    if session.clock.is_none() {
        sink.take(Record::Warning("the file gives no rate for its clock, so times assume 10 MHz".to_owned()));
    }
}
