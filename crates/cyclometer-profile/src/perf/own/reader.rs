//! Gives back the stream that a [`Writer`](super::Writer) took.

use cyclometer::{ProcessId, ThreadId};

use super::note::{self, Excess, tag};
use super::{Extras, chain, mark};
use crate::bytes::{Bytes, Words, text};
use crate::error::Unreadable;
use crate::module::{Module, RelativeAddress, VirtualAddress};
use crate::perf::abi::{kind, misc};
use crate::perf::decoder::{child_and_parent, switch_kind};
use crate::perf::fields;
use crate::perf::framing::{Damage, Raw, Records};
use crate::record::{EventId, Loss, Mapping, Record, Sample, Sink, StackEntry, Task, Timestamp};

/// A word of a chain can stand for a long entry, so a small record could claim a huge stack.
const LARGEST_STACK_BYTES: usize = 64 << 20;

/// Reads what follows the first note.
pub(in crate::perf) fn read(
    version: u32,
    mut records: Records<'_>,
    sink: &mut dyn Sink,
) -> Result<(), Unreadable> {
    if ![note::VERSION, note::VERSION_WITH_EXTRAS].contains(&version) {
        return Err(Unreadable(format!(
            "this recording is of version {version}, which needs a newer cyclometer than this one"
        )));
    }
    // The header may lag behind the data, and the last note marks the end.
    records.end = None;
    let mut reader = Reader::default();
    let damage = loop {
        match records.next() {
            Ok(Some(record)) if matches!(note::open(record), Some((tag::END, _))) => return Ok(()),
            // Notes are numbered by their order, so nothing after a damaged record can be trusted.
            Ok(Some(record)) if reader.take(record, sink).is_none() => break Damage::NotARecord,
            Ok(Some(_)) => {}
            Ok(None) => break Damage::Cut,
            Err(damage) => break damage,
        }
    };
    let cause = if matches!(damage, Damage::Cut) { ", as by a kill or a full disk" } else { "" };
    sink.take(Record::Gap(format!(
        "the recording was read only up to byte {}: {damage}{cause}",
        records.start
    )));
    Ok(())
}

#[derive(Default)]
struct Reader {
    events: u32,
    /// Each of these comes after the size of its note.
    modules: Vec<(usize, Module)>,
    entries: Vec<(usize, (StackEntry, Option<u32>))>,
    excess: Excess,
    extras: Extras,
}

impl Reader {
    fn take(&mut self, record: Raw<'_>, sink: &mut dyn Sink) -> Option<()> {
        if let Some((tag, mut fields)) = note::open(record) {
            return self.note(tag, &mut fields, sink);
        }
        let excess = std::mem::take(&mut self.excess);
        let body = &mut Bytes(record.body);
        // The trailer is the thread, the time, the CPU with the mark, and the id.
        let trailing = |index| Words::of(record.body).iter().nth_back(index);
        let decoded = match record.kind {
            kind::SAMPLE => Record::Sample(self.sample(body, excess)?),
            kind::MMAP2 => {
                let process = fields::task(body.u64()?).process;
                let (start, length, offset) = (VirtualAddress(body.u64()?), body.u64()?, body.u64()?);
                let record_of =
                    if record.misc & misc::MMAP_DATA == 0 { Record::Map } else { Record::DataMap };
                record_of(Mapping {
                    process: (record.misc & misc::MODE != misc::KERNEL).then_some(process),
                    start,
                    length,
                    offset: RelativeAddress(excess.value.unwrap_or(offset)),
                    module: self.modules.get((trailing(1)? >> 32) as usize)?.1.clone(),
                })
            }
            kind::COMM => {
                let task = widened(fields::task(body.u64()?), excess.thread);
                if record.misc & misc::COMM_EXEC != 0 {
                    sink.take(Record::Exec(task.process));
                }
                Record::Name(task, text(body.0))
            }
            kind::FORK => {
                let (child, parent) = child_and_parent(body)?;
                Record::Fork { parent: widened(parent, excess.parent), child: widened(child, excess.thread) }
            }
            kind::EXIT => Record::Exit(widened(child_and_parent(body)?.0, excess.thread)),
            kind::SWITCH => {
                let task = widened(fields::task(trailing(3)?), excess.thread);
                Record::Switch(task, Timestamp(trailing(2)?), switch_kind(record.misc))
            }
            kind::LOST => Record::Loss(Loss::Dropped(body.words(2)?.get(1)?)),
            kind::THROTTLE => Record::Loss(Loss::Throttled),
            kind::FINISHED_ROUND | kind::EVENT_UPDATE => return Some(()),
            _ => return None,
        };
        sink.take(decoded);
        Some(())
    }

    fn note(&mut self, tag: u8, fields: &mut Bytes<'_>, sink: &mut dyn Sink) -> Option<()> {
        match tag {
            tag::EVENT => {
                sink.take(Record::Event(note::event(fields)?));
                self.events += 1;
            }
            tag::MODULE => self.modules.push((fields.0.len(), note::module(fields)?)),
            tag::ENTRY => self.entries.push((fields.0.len(), note::entry(fields)?)),
            tag::EXCESS => self.excess = Excess::parse(fields)?,
            tag::EXTRAS => self.extras = Extras { accesses: fields.u8()? != 0, branches: fields.u8()? != 0 },
            tag::EXEC => sink.take(Record::Exec(ProcessId(fields.u32()?))),
            tag::GAP => sink.take(Record::Gap(note::text(fields)?)),
            tag::WARNING => sink.take(Record::Warning(note::text(fields)?)),
            _ => {}
        }
        Some(())
    }

    fn sample(&self, body: &mut Bytes<'_>, excess: Excess) -> Option<Sample> {
        let event = u32::try_from(body.u64()?.checked_sub(1)?).ok().filter(|&event| event < self.events)?;
        let (_ip, task, time) = (body.u64()?, fields::task(body.u64()?), body.u64()?);
        let address = body.when(self.extras.accesses, Bytes::u64)?;
        let (cpu, marks, weight, depth) = (body.u32()?, body.u32()?, body.u64()?, body.u64()?);
        let mut room = LARGEST_STACK_BYTES;
        let stack = chain::decode(body.words(depth)?, marks, |number| self.entry(number, &mut room))?;
        let (branches, access) = self.extras.rest(body, address, marks)?;
        Some(Sample {
            event: EventId(event),
            task: widened(task, excess.thread),
            time: (marks & mark::UNTIMED == 0).then_some(Timestamp(time)),
            cpu: fields::cpu(cpu.into()),
            count: excess.value.unwrap_or(1),
            weight,
            stack,
            access,
            branches,
            completeness: *mark::COMPLETENESS.get(marks as usize & 7)?,
        })
    }

    fn entry(&self, number: u32, room: &mut usize) -> Option<StackEntry> {
        let (size, (mut entry, module)) = self.entries.get(number as usize)?.clone();
        *room = room.checked_sub(size)?;
        if let (StackEntry::Described(frame), Some(module)) = (&mut entry, module) {
            let (size, module) = self.modules.get(module as usize)?;
            *room = room.checked_sub(*size)?;
            frame.module = Some(module.clone());
        }
        Some(entry)
    }
}

fn widened(task: Task, upper_half: u32) -> Task {
    Task { thread: ThreadId(u64::from(upper_half) << 32 | task.thread.0), ..task }
}
