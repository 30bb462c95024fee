//! The little that capture itself reads or writes of a record. Every event has the same layout up to a
//! sample's time, and the same trailer on its other records:
//!
//! ```text
//! sample:  header, identifier, ip, pid and tid, time, …
//! others:  header, …, pid and tid, time, cpu, identifier
//! ```

use crate::{ProcessId, ThreadId};

pub(super) const HEADER_BYTES: usize = 8;

pub(in crate::linux) const LOST: u32 = 2;
pub(in crate::linux) const COMM: u32 = 3;
pub(in crate::linux) const SAMPLE: u32 = 9;
pub(in crate::linux) const MMAP2: u32 = 10;
pub(in crate::linux) const AUX: u32 = 11;
pub(in crate::linux) const SWITCH: u32 = 14;
pub(super) const SWITCH_CPU_WIDE: u32 = 15;

const MISC_USER: u16 = 2;
/// `MMAP_DATA` in a mapping, and `SWITCH_OUT` in a switch, as a byte of the header and a bit in it.
const MISC_13: (usize, u8) = (5, 1 << 5);

pub(in crate::linux) fn word(record: &[u8], offset: usize) -> u64 {
    record.get(offset..).and_then(<[u8]>::first_chunk).map_or(0, |bytes| u64::from_le_bytes(*bytes))
}

pub(in crate::linux) fn kind(record: &[u8]) -> u32 {
    word(record, 0) as u32
}

pub(super) fn size(header: &[u8]) -> usize {
    (word(header, 0) >> 48) as usize
}

pub(in crate::linux) fn time(record: &[u8]) -> u64 {
    word(record, if kind(record) == SAMPLE { 32 } else { record.len().saturating_sub(24) })
}

/// Of any record but a sample.
pub(super) fn trailing_task(record: &[u8]) -> (ProcessId, ThreadId) {
    let task = word(record, record.len().saturating_sub(32));
    (ProcessId(task as u32), ThreadId(task >> 32))
}

pub(super) fn is_switch_out(switch: &[u8]) -> bool {
    switch[MISC_13.0] & MISC_13.1 != 0
}

pub(super) fn mark_as_data(mapping: &mut [u8]) {
    mapping[MISC_13.0] |= MISC_13.1;
}

/// How many dropped records this one tells of.
pub(super) fn losses(record: &[u8]) -> u64 {
    if kind(record) == LOST { word(record, 16) } else { 0 }
}

/// A record as the kernel would have written it at time 0: the task, `words`, then `text`.
pub(super) fn compose(kind: u32, task: (ProcessId, ThreadId), words: &[u64], text: &str, id: u64) -> Vec<u8> {
    let task = u64::from(task.0.0) | task.1.0 << 32;
    let mut record: Vec<u8> = [0, task].iter().chain(words).flat_map(|word| word.to_le_bytes()).collect();
    // PATH_MAX, which also keeps the size within its 16 bits.
    record.extend(text.bytes().take(4095));
    record.resize((record.len() + 1).next_multiple_of(8), 0);
    record.extend([task, 0, 0, id].iter().flat_map(|word| word.to_le_bytes()));
    let header = u64::from(kind) | u64::from(MISC_USER) << 32 | (record.len() as u64) << 48;
    record[..HEADER_BYTES].copy_from_slice(&header.to_le_bytes());
    record
}
