//! Where the consumer's thread leaves records, and where they are put in order.
//!
//! Each CPU's buffer arrives when it is full, or at the logger's flush each second. So once a record has
//! come, all that is older by more than a flush and its delivery has come too.

use std::sync::{Mutex, MutexGuard, PoisonError};

use crate::ThreadId;
use crate::sampling::EtwEvent;
use crate::windows::{Record, RecordSink};

const DELAY_IN_SECONDS: u64 = 3;
/// For a caller that falls behind.
const MOST_BYTES: usize = 512 << 20;

#[derive(Default)]
pub(super) struct Inbox(Mutex<Contents>);

#[derive(Default)]
pub(super) struct Contents {
    events: Vec<EtwEvent>,
    bytes: usize,
    pub(super) overflowed: u64,
    pub(super) consumer: Option<ThreadId>,
    pub(super) has_ended: bool,
}

impl Inbox {
    pub(super) fn lock(&self) -> MutexGuard<'_, Contents> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl RecordSink for Inbox {
    fn begin(&self, consumer: ThreadId) {
        self.lock().consumer = Some(consumer);
    }

    fn take(&self, record: &Record<'_>) {
        let mut contents = self.lock();
        if contents.bytes > MOST_BYTES {
            contents.overflowed += 1;
            return;
        }
        contents.bytes += size_of::<EtwEvent>() + record.payload.len();
        contents.events.push(EtwEvent {
            provider: record.provider,
            opcode: record.opcode,
            version: record.version,
            flags: record.flags,
            time: record.time.0,
            cpu: record.cpu().0 as u16,
            payload: record.payload.to_vec(),
            ..EtwEvent::default()
        });
    }

    fn end(&self) {
        self.lock().has_ended = true;
    }
}

/// Records that an older one may yet precede.
#[derive(Default)]
pub(super) struct Sorter {
    held: Vec<EtwEvent>,
    released_until: u64,
    pub(super) latecomers: u64,
}

impl Sorter {
    /// Empties the inbox, and gives what is settled; with `is_final`, everything.
    pub(super) fn release(
        &mut self,
        inbox: &Inbox,
        ticks_per_second: u64,
        is_final: bool,
    ) -> impl Iterator<Item = EtwEvent> {
        let mut contents = inbox.lock();
        let arrived = std::mem::take(&mut contents.events);
        contents.bytes = 0;
        drop(contents);
        if !arrived.is_empty() {
            self.latecomers += arrived.iter().filter(|event| event.time < self.released_until).count() as u64;
            self.held.extend(arrived);
            self.held.sort_by_key(|event| event.time);
        }
        let newest = self.held.last().map_or(0, |event| event.time);
        let limit = newest.saturating_sub(DELAY_IN_SECONDS * ticks_per_second);
        let settled = self.held.partition_point(|event| is_final || event.time < limit);
        self.released_until =
            self.held[..settled].last().map_or(0, |event| event.time).max(self.released_until);
        self.held.drain(..settled)
    }
}
