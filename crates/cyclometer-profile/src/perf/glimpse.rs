//! What a live record says of a process's pages, without decoding the rest.

use std::ops::Range;

use cyclometer::ProcessId;

use super::abi::{kind, misc};
use super::framing::Raw;
use super::{Attr, SampleFields};
use crate::bytes::Bytes;

pub(crate) enum Glimpse {
    Access { process: ProcessId, address: u64, physical: Option<u64> },
    Map(ProcessId, Range<u64>),
    Exec(ProcessId),
}

/// `attr_of` takes the identifier that a sample starts with.
pub(crate) fn glimpse<'a>(record: &[u8], attr_of: impl FnOnce(u64) -> Option<&'a Attr>) -> Option<Glimpse> {
    let (record, _) = Raw::first(record)?;
    let mut body = Bytes(record.body);
    let first = body.u64()?;
    match record.kind {
        kind::SAMPLE => {
            let sample = SampleFields::parse(attr_of(first)?, record.misc, record.body)?;
            let (process, address) = (sample.task?.process, sample.address.filter(|address| *address != 0)?);
            Some(Glimpse::Access { process, address, physical: sample.physical_address })
        }
        kind::MMAP2 => {
            let (start, length) = (body.u64()?, body.u64()?);
            Some(Glimpse::Map(ProcessId(first as u32), start..start.saturating_add(length)))
        }
        kind::COMM if record.misc & misc::COMM_EXEC != 0 => Some(Glimpse::Exec(ProcessId(first as u32))),
        _ => None,
    }
}
