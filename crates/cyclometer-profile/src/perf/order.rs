//! Puts records in order of time.
//!
//! perf empties each CPU's ring in turn, and marks the end of each such round. A record may be older than
//! others of its own round or of the one before, but not than any of the round before that. So at the end
//! of a round, all records up to the latest time of the previous round can go.

use std::cmp::{Ordering, Reverse};
use std::collections::BinaryHeap;

use super::framing::Raw;
use super::spe::Buffer;
use crate::record::Timestamp;
use crate::spe::Operation;

/// Old files and simpleperf's have no rounds, so beyond this the oldest record goes anyway.
const MOST_BYTES: usize = 96 << 20;

#[derive(Debug, PartialEq, Eq)]
pub(super) enum Content {
    Record { kind: u32, misc: u16, body: Box<[u8]> },
    Operation(Box<(Operation, Buffer)>),
}

#[derive(Debug, PartialEq, Eq)]
pub(super) struct Queued {
    time: Timestamp,
    /// Keeps records of one time in the file's order. No two have the same.
    arrival: u64,
    pub(super) content: Content,
}

impl Queued {
    fn bytes(&self) -> usize {
        size_of::<Self>()
            + match &self.content {
                Content::Record { body, .. } => body.len(),
                Content::Operation(boxed) => size_of_val(&**boxed),
            }
    }
}

impl Ord for Queued {
    fn cmp(&self, other: &Self) -> Ordering {
        (self.time, self.arrival).cmp(&(other.time, other.arrival))
    }
}

impl PartialOrd for Queued {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

#[derive(Debug, Default)]
pub(super) struct Queue {
    heap: BinaryHeap<Reverse<Queued>>,
    bytes: usize,
    arrivals: u64,
    latest: Option<Timestamp>,
    latest_of_last_round: Option<Timestamp>,
    ready_until: Option<Timestamp>,
    /// The time of the last record that went for lack of room.
    forced_until: Option<Timestamp>,
    /// Whether an older one came after it.
    pub(super) is_disordered: bool,
}

impl Queue {
    pub(super) fn push(&mut self, time: Timestamp, record: Raw<'_>) {
        self.add(time, Content::Record { kind: record.kind, misc: record.misc, body: record.body.into() });
    }

    /// One with no time goes after all that has come so far.
    pub(super) fn push_operation(&mut self, time: Option<Timestamp>, operation: Operation, buffer: Buffer) {
        self.add(
            time.or(self.latest).unwrap_or(Timestamp(0)),
            Content::Operation(Box::new((operation, buffer))),
        );
    }

    fn add(&mut self, time: Timestamp, content: Content) {
        let queued = Queued { time, arrival: self.arrivals, content };
        self.arrivals += 1;
        self.bytes += queued.bytes();
        self.latest = self.latest.max(Some(time));
        self.is_disordered |= Some(time) < self.forced_until;
        self.heap.push(Reverse(queued));
    }

    pub(super) fn end_round(&mut self) {
        self.ready_until = std::mem::replace(&mut self.latest_of_last_round, self.latest);
    }

    pub(super) fn end(&mut self) {
        self.ready_until = self.latest;
    }

    /// The oldest record, if it can go.
    pub(super) fn pop(&mut self) -> Option<Queued> {
        let time = Some(self.heap.peek()?.0.time);
        if time > self.ready_until {
            if self.bytes <= MOST_BYTES {
                return None;
            }
            self.forced_until = time;
        }
        let Reverse(queued) = self.heap.pop()?;
        self.bytes -= queued.bytes();
        Some(queued)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn push(queue: &mut Queue, time: u64, body: &[u8]) {
        queue.push(Timestamp(time), Raw { kind: 9, misc: 0, body });
    }

    fn ready(queue: &mut Queue) -> Vec<u64> {
        std::iter::from_fn(|| queue.pop()).map(|queued| queued.time.0).collect()
    }

    #[test]
    fn a_round_releases_the_one_before() {
        let mut queue = Queue::default();
        for (round, released) in
            [(&[1, 4, 2][..], &[][..]), (&[6, 3, 7], &[1, 2, 3, 4]), (&[5, 9], &[5, 6, 7])]
        {
            round.iter().for_each(|&time| push(&mut queue, time, &[]));
            queue.end_round();
            assert_eq!(ready(&mut queue), released);
        }
        queue.end();
        assert_eq!(ready(&mut queue), [9]);
    }

    #[test]
    fn without_rounds_memory_is_bounded_and_disorder_is_noticed() {
        let (mut queue, body) = (Queue::default(), vec![0; MOST_BYTES / 8]);
        (10..19).for_each(|time| push(&mut queue, time, &body));
        assert_eq!(ready(&mut queue), [10, 11]);
        assert!(!queue.is_disordered);
        push(&mut queue, 5, &[]);
        assert!(queue.is_disordered);
    }
}
