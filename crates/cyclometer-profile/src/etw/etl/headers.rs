//! The headers that events have within a buffer (`ntwmi.h`). The fourth byte of each says which family it
//! is of, and the third which member. Events are aligned to 8 bytes.

use std::ops::Range;

use cyclometer::CpuId;

use crate::etw::event::Fields;
use crate::etw::{Event, PointerSize, Ticks, abi};
use crate::record::Task;

const TYPED_FAMILY: u8 = 0xc0;
const MESSAGE_FAMILY: u8 = 0x90;
const PADDING: [u8; 4] = [0xff; 4];
const SHORTEST_HEADER: usize = 8;

pub(super) fn is_family(byte: u8) -> bool {
    matches!(byte, TYPED_FAMILY | MESSAGE_FAMILY)
}

/// An event whose payload is still in its buffer.
pub(super) struct Located {
    event: Event<'static>,
    payload: Range<usize>,
}

impl Located {
    pub(super) fn time(&self) -> Ticks {
        self.event.time
    }

    pub(super) fn within<'a>(&self, buffer: &'a [u8]) -> Event<'a> {
        Event { payload: &buffer[self.payload.clone()], ..self.event }
    }
}

/// Appends a buffer's events. `None` if it met one that is damaged, after which none can be found.
pub(super) fn locate(buffer: &[u8], cpu: CpuId, events: &mut Vec<Located>) -> Option<()> {
    let mut start = 0;
    while let Some(rest) = buffer.get(start..).filter(|rest| !rest.is_empty() && !rest.starts_with(&PADDING))
    {
        let time = events.last().map(Located::time).unwrap_or_default();
        let (size, event) = parse(rest, cpu, time)?;
        if let Some(event) = event {
            let payload = start + size - event.payload.len()..start + size;
            events.push(Located { event: Event { payload: &[], ..event }, payload });
        }
        start += size.next_multiple_of(8);
    }
    Some(())
}

/// The size of the first event, and the event unless it is a mere placeholder. One without a time of its
/// own gets `time`.
pub(super) fn parse(bytes: &[u8], cpu: CpuId, time: Ticks) -> Option<(usize, Option<Event<'_>>)> {
    let &[first, second, kind, family, fifth, sixth, ..] = bytes else { return None };
    let is_kernel = family == TYPED_FAMILY && matches!(kind, 1..=4 | 16 | 17);
    let size = usize::from(u16::from_le_bytes(if is_kernel { [fifth, sixth] } else { [first, second] }));
    let pointers =
        if matches!(kind, 1 | 3 | 10 | 11 | 16 | 18) { PointerSize::Narrow } else { PointerSize::Wide };
    let mut fields = Fields::new(bytes.get(..size).filter(|_| size >= SHORTEST_HEADER)?, pointers);
    let mut event =
        Event { provider: 0, opcode: 0, id: 0, version: 0, pointers, writer: None, cpu, time, payload: &[] };
    match (family, kind) {
        (TYPED_FAMILY, 1 | 2) => kernel(&mut fields, &mut event, Kernel::System)?,
        (TYPED_FAMILY, 3 | 4) => kernel(&mut fields, &mut event, Kernel::Compact)?,
        (TYPED_FAMILY, 16 | 17) => kernel(&mut fields, &mut event, Kernel::PerfInfo)?,
        (TYPED_FAMILY, 10 | 20) => classic(&mut fields, &mut event, 0)?,
        // Two instance ids and the parent's GUID follow.
        (TYPED_FAMILY, 11 | 21) => classic(&mut fields, &mut event, 24)?,
        (TYPED_FAMILY, 18 | 19) => manifested(&mut fields, &mut event)?,
        // Space that was reserved for an event that then failed, and two retired kinds.
        (TYPED_FAMILY, 12..=14) => return Some((size, None)),
        (TYPED_FAMILY, 15) | (MESSAGE_FAMILY, _) => message(&mut fields, &mut event)?,
        _ => return None,
    }
    Some((size, Some(Event { payload: fields.0, ..event })))
}

#[derive(PartialEq)]
enum Kernel {
    System,
    Compact,
    PerfInfo,
}

fn writer(fields: &mut Fields<'_>) -> Option<Task> {
    let thread = fields.thread()?;
    Some(Task { process: fields.process()?, thread })
}

/// `SYSTEM_TRACE_HEADER`, whole or without its CPU times, and `PERFINFO_TRACE_HEADER`.
fn kernel(fields: &mut Fields<'_>, event: &mut Event<'_>, kind: Kernel) -> Option<()> {
    let [version, extensions, _, _, _, _, opcode, group] = fields.array()?;
    (event.provider, event.opcode, event.version) = (abi::provider_of(group, opcode), opcode, version);
    if kind != Kernel::PerfInfo {
        event.writer = Some(writer(fields)?);
    }
    event.time = Ticks(fields.u64()?);
    let (cpu_times, counters, pebs_index) =
        (u8::from(kind == Kernel::System), extensions & 7, extensions >> 7);
    fields.skip(8 * usize::from(cpu_times + counters + pebs_index)).map(drop)
}

/// `EVENT_TRACE_HEADER`, and `extra` bytes.
fn classic(fields: &mut Fields<'_>, event: &mut Event<'_>, extra: usize) -> Option<()> {
    [_, _, _, _, event.opcode, _, event.version, _] = fields.array()?;
    (event.writer, event.time, event.provider) =
        (Some(writer(fields)?), Ticks(fields.u64()?), fields.guid()?);
    fields.skip(8 + extra).map(drop)
}

/// `EVENT_HEADER`, and the chain of extended items after it.
fn manifested(fields: &mut Fields<'_>, event: &mut Event<'_>) -> Option<()> {
    let mut has_item = fields.skip(4)?.u16()? & 1 != 0;
    fields.skip(2)?;
    (event.writer, event.time, event.provider) =
        (Some(writer(fields)?), Ticks(fields.u64()?), fields.guid()?);
    event.id = fields.u16()?;
    [event.version, _, _, event.opcode] = fields.array()?;
    // The task, the keyword, the CPU times and the activity.
    fields.skip(2 + 8 + 8 + 16)?;
    while has_item {
        has_item = fields.skip(4)?.u16()? & 1 != 0;
        let size = usize::from(fields.u16()?);
        fields.skip(size.next_multiple_of(8))?;
    }
    Some(())
}

/// `MESSAGE_TRACE_HEADER`, whose options say which fields follow (`TRACE_MESSAGE_*` in `evntrace.h`).
fn message(fields: &mut Fields<'_>, event: &mut Event<'_>) -> Option<()> {
    let [sequence, guid, component, timestamp, precise_timestamp, ids, narrow] = [1, 2, 4, 8, 16, 32, 64];
    event.id = fields.skip(4)?.u16()?;
    let options = fields.u16()?;
    let has = |option: u16| options & option != 0;
    event.pointers = if has(narrow) { PointerSize::Narrow } else { PointerSize::Wide };
    if has(sequence) {
        fields.skip(4)?;
    }
    if has(component) {
        fields.skip(4)?;
    } else if has(guid) {
        event.provider = fields.guid()?;
    }
    if has(timestamp | precise_timestamp) {
        event.time = Ticks(fields.u64()?);
    }
    if has(ids) {
        event.writer = Some(writer(fields)?);
    }
    Some(())
}
