//! An ETL file as a stream of events.
//!
//! Each CPU fills buffers of its own, which reach the file when they are full: an idle CPU's may span the
//! whole trace, and a circular file starts in the middle. So opening notes each buffer's first time, and
//! the merge holds a buffer only from then until its last event.
//!
//! ```text
//! CPU 0  [a────][c──────][d───]      in the file: a c d b
//! CPU 1  [b────────────────────]     held at once: b, and one other
//! ```

use std::cmp::Reverse;
use std::collections::{BTreeMap, BinaryHeap};
use std::io::{self, Read, Seek, SeekFrom};

use super::buffer::{Buffer, BufferHeader, Session};
use crate::error::Unreadable;
use crate::etw::{Event, Ticks};

/// Room for the first buffer's header and the largest event.
const LONGEST_START: u64 = BufferHeader::SIZE as u64 + u16::MAX as u64;
const SEARCH_STEP: usize = 4096;

/// An opened trace.
pub struct File<'a, R: ?Sized> {
    input: &'a mut R,
    length: u64,
    session: Session,
    /// Each buffer's first time and offset, in that order.
    index: Vec<(Ticks, u64)>,
    /// Where a buffer stops, by its offset, if the next starts within it. No byte is then read as part of two.
    early_ends: BTreeMap<u64, u64>,
    found: u64,
    has_marked_losses: bool,
    is_cut: bool,
    /// The offset of the first damage, and the number of places.
    damage: Option<(u64, u64)>,
}

fn failed(error: io::Error) -> Unreadable {
    Unreadable(format!("cannot read the ETL file: {error}"))
}

impl<'a, R: Read + Seek + ?Sized> File<'a, R> {
    /// Reads the file through once, and shows `preview` every event, in no particular order.
    pub fn open(input: &'a mut R, preview: &mut dyn FnMut(&Event<'_>)) -> Result<Self, Unreadable> {
        let length = input.seek(SeekFrom::End(0)).map_err(failed)?;
        let session = Session::parse(&read_at(input, 0, LONGEST_START).map_err(failed)?)
            .ok_or_else(|| Unreadable("the ETL file's header is cut short or damaged".to_owned()))?;
        let mut file = Self {
            input,
            length,
            session,
            index: Vec::new(),
            early_ends: BTreeMap::new(),
            found: 0,
            has_marked_losses: false,
            is_cut: false,
            damage: None,
        };
        file.survey(preview).map_err(failed)?;
        file.index.sort_unstable();
        Ok(file)
    }

    /// What the file says of itself.
    pub fn session(&self) -> Session {
        self.session
    }

    fn survey(&mut self, preview: &mut dyn FnMut(&Event<'_>)) -> io::Result<()> {
        let mut offset = 0;
        while offset < self.length {
            let Some(header) = self.header_at(offset)? else {
                offset = self.skip_gap(offset)?;
                continue;
            };
            let end = offset + u64::from(header.size);
            // A damaged size must not hide the buffers that it claims to cover.
            let is_doubtful = end > self.length || (end < self.length && self.header_at(end)?.is_none());
            let covered = if is_doubtful { self.search(offset + 1, end)?.0 } else { None };
            if let Some(next) = covered {
                self.early_ends.insert(offset, next);
            }
            let buffer = self.load(offset, header)?;
            buffer.events.iter().for_each(|event| preview(&event.within(&buffer.bytes)));
            self.index.extend(buffer.events.first().map(|first| (first.time(), offset)));
            self.found += 1;
            self.has_marked_losses |= header.tells_of_loss();
            if covered.is_none() && end > self.length {
                self.is_cut = true;
            } else if covered.is_some() || !buffer.is_whole {
                self.note_damage(offset);
            }
            offset = covered.unwrap_or(end);
        }
        Ok(())
    }

    /// Gives the offset of the next buffer, or the end.
    fn skip_gap(&mut self, offset: u64) -> io::Result<u64> {
        let (next, is_blank) = self.search(offset, self.length)?;
        if next.is_none() && self.length - offset < BufferHeader::SIZE as u64 {
            self.is_cut = true;
        } else if next.is_some() || !is_blank {
            // A preallocated file ends in zeros, which are no damage.
            self.note_damage(offset);
        }
        Ok(next.unwrap_or(self.length))
    }

    /// The first buffer that starts between the offsets, and whether all that was read is zeros.
    fn search(&mut self, from: u64, to: u64) -> io::Result<(Option<u64>, bool)> {
        let mut is_blank = true;
        for start in (from..to.min(self.length)).step_by(SEARCH_STEP) {
            let bytes = read_at(self.input, start, (SEARCH_STEP + BufferHeader::SIGNATURE - 1) as u64)?;
            if bytes.iter().all(|&byte| byte == 0) {
                continue;
            }
            is_blank = false;
            if let Some(place) = bytes.windows(BufferHeader::SIGNATURE).position(BufferHeader::is_at) {
                return Ok((Some(start + place as u64).filter(|&found| found < to), is_blank));
            }
        }
        Ok((None, is_blank))
    }

    fn note_damage(&mut self, offset: u64) {
        self.damage.get_or_insert((offset, 0)).1 += 1;
    }

    fn header_at(&mut self, offset: u64) -> io::Result<Option<BufferHeader>> {
        Ok(BufferHeader::parse(&read_at(self.input, offset, BufferHeader::SIZE as u64)?))
    }

    fn load(&mut self, offset: u64, header: BufferHeader) -> io::Result<Buffer> {
        let start = offset + BufferHeader::SIZE as u64;
        let end = self.early_ends.get(&offset).copied().unwrap_or(self.length);
        Ok(header.unpack(read_at(self.input, start, header.stored().min(end.saturating_sub(start)))?))
    }

    /// Shows `visit` every event in order of time. Those of one time come in the file's order.
    pub fn merge(&mut self, visit: &mut dyn FnMut(&Event<'_>)) -> Result<(), Unreadable> {
        // Far above what real buffers overlap by; it keeps a small file from expanding all at once.
        let mut room = self
            .length
            .saturating_mul(16)
            .saturating_add(64 << 20)
            .min(self.length.saturating_mul(4).max(512 << 20));
        let mut held: BTreeMap<u64, Buffer> = BTreeMap::new();
        let mut due: BinaryHeap<_> =
            self.index.iter().map(|&(time, offset)| Reverse((time, offset, 0))).collect();
        while let Some(Reverse((_, offset, mut position))) = due.pop() {
            if position == 0 {
                let header = self.header_at(offset).map_err(failed)?;
                let buffer = header.map(|header| self.load(offset, header)).transpose().map_err(failed)?;
                let Some(buffer) = buffer.filter(|buffer| buffer.memory() <= room) else {
                    self.note_damage(offset);
                    continue;
                };
                room -= buffer.memory();
                held.insert(offset, buffer);
            }
            let buffer = &held[&offset];
            let limit = due.peek().map(|&Reverse((time, offset, _))| (time, offset));
            while let Some(event) = buffer.events.get(position) {
                visit(&event.within(&buffer.bytes));
                position += 1;
                if let Some(next) = buffer.events.get(position)
                    && limit.is_some_and(|limit| limit < (next.time(), offset))
                {
                    due.push(Reverse((next.time(), offset, position)));
                    break;
                }
            }
            if position >= buffer.events.len() {
                room += buffer.memory();
                held.remove(&offset);
            }
        }
        Ok(())
    }

    /// All that is missing from the events, beyond [`Session::events_lost`].
    pub fn warnings(&self) -> Vec<String> {
        let Session { events_lost, buffers_lost, buffers_written, was_closed, .. } = self.session;
        let mut warnings = Vec::new();
        if let Some((first, places)) = self.damage {
            let others = if places > 1 { format!(", the first of {places} places") } else { String::new() };
            warnings
                .push(format!("the file is damaged at byte {first}{others}; the events there are missing"));
        }
        let lacks_buffers = buffers_written.is_some_and(|written| self.found < written.into());
        if self.is_cut || (lacks_buffers && self.damage.is_none()) {
            warnings.push(format!("the file is cut short at byte {}; later events are missing", self.length));
        } else if !was_closed {
            warnings.push("the trace was never stopped, so its last events may be missing".to_owned());
        }
        let remedy = "record with more or larger buffers";
        if buffers_lost > 0 {
            warnings.push(format!("ETW lost {buffers_lost} of its buffers while recording; {remedy}"));
        } else if self.has_marked_losses && events_lost == 0 {
            warnings.push(format!("ETW lost an unknown number of events while recording; {remedy}"));
        }
        warnings
    }
}

/// At most `length` bytes, which the caller has bounded by the file's real size or a small constant.
fn read_at<R: Read + Seek + ?Sized>(input: &mut R, offset: u64, length: u64) -> io::Result<Vec<u8>> {
    input.seek(SeekFrom::Start(offset))?;
    let mut bytes = Vec::with_capacity(length as usize);
    input.take(length).read_to_end(&mut bytes)?;
    Ok(bytes)
}
