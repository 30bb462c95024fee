//! Lists the kernel's events in an ETL file. Those of other providers, and stacks, are left out.

mod classes;

use std::io::{Read, Seek};
use std::net::{Ipv4Addr, Ipv6Addr};

use cyclometer::{ProcessId, ThreadId};
use rustc_hash::FxHashMap;

use super::abi::{self, opcode};
use super::event::Fields as Cursor;
use super::happening::{self, Happening};
use super::{Clock, Event, etl};
use crate::error::Unreadable;
use crate::record::{Record, Sink, Task};
use crate::trace::{FieldValue, Fields, Kind, KindId, Occurrence, Payload};
use classes::{Class, GROUPS};

/// Passes the events to a sink that takes kernel events.
pub(super) fn list<R: Read + Seek + ?Sized>(input: &mut R, sink: &mut dyn Sink) -> Result<(), Unreadable> {
    let mut lister = Lister::default();
    // Some tasks are told of only by the rundown at the end.
    let mut file = etl::File::open(input, &mut |event| lister.learn(event, sink))?;
    let clock = file.session().clock.unwrap_or(Clock::TEN_MEGAHERTZ);
    let merged = file.merge(&mut |event| {
        lister.learn(event, sink);
        lister.pass(event, clock, sink);
    });
    etl::tell_gaps(&file, merged, sink);
    Ok(())
}

/// A kind of event, with its fields if they are known.
type Listed = (KindId, Option<&'static Class>);

#[derive(Default)]
struct Lister {
    /// By provider and opcode. `None` for what is not listed.
    kinds: FxHashMap<(u128, u8), Option<Listed>>,
    owners: FxHashMap<ThreadId, ProcessId>,
}

impl Lister {
    fn learn(&mut self, event: &Event<'_>, sink: &mut dyn Sink) {
        if !matches!(event.provider, abi::PROCESS | abi::THREAD) {
            return;
        }
        let (task, name) = match happening::decode(event) {
            // Processes and threads take their ids from one table, so a process's is no thread's.
            Some(Happening::Process(_, process, program)) => {
                (Task { process, thread: ThreadId(process.0.into()) }, program)
            }
            Some(Happening::Thread(_, task, name) | Happening::ThreadName(task, name)) => (task, name),
            _ => return,
        };
        self.owners.insert(task.thread, task.process);
        if !name.is_empty() {
            sink.take(Record::Name(task, name));
        }
    }

    fn pass(&mut self, event: &Event<'_>, clock: Clock, sink: &mut dyn Sink) -> Option<()> {
        let receiver = sink.kernel_events()?;
        let is_load = (event.provider, event.opcode) == (abi::PROCESS, opcode::LOAD);
        let provider = if is_load { abi::IMAGE } else { event.provider };
        let (kind, class) = (*self.kinds.entry((provider, event.opcode)).or_insert_with(|| {
            let (name, class) = classify(provider, event.opcode)?;
            Some((receiver.declare(Kind { name, format: None, is_thinned: false })?, class))
        }))?;
        let layout = class.and_then(|class| class.layouts.iter().find(|(first, _)| event.version >= *first));
        let fields = layout.map(|(_, layout)| decode(layout, Cursor::new(event.payload, event.pointers)));

        // The header names whoever happened to run, and the payload whom the event is about.
        let id = |name: &str| {
            let (_, value) = fields.iter().flatten().find(|(own, _)| own == name)?;
            u32::try_from(value.integer()?).ok()
        };
        let writer = event.writer.filter(|task| task.process.0 != u32::MAX);
        let (process, thread) =
            match (id("ProcessId").map(ProcessId), id("ThreadId").map(|id| ThreadId(id.into()))) {
                (Some(process), None) => {
                    (Some(process), writer.filter(|task| task.process == process).map(|task| task.thread))
                }
                (process, Some(thread)) => {
                    (process.or_else(|| self.owners.get(&thread).copied()), Some(thread))
                }
                (None, None) => writer.map(|task| (task.process, task.thread)).unzip(),
            };
        receiver.receive(&Occurrence {
            kind,
            process,
            thread,
            time: Some(clock.timestamp(event.time)),
            cpu: Some(event.cpu),
            payload: fields.as_ref().map_or(Payload::Raw(event.payload), Payload::Decoded),
        });
        Some(())
    }
}

/// `None` for a provider that is not the kernel's.
fn classify(provider: u128, opcode: u8) -> Option<(String, Option<&'static Class>)> {
    let group = GROUPS.iter().find(|group| abi::provider_of(group.number, 0) == provider)?;
    let named = |class: &'static Class| Some((class.names.iter().find(|(own, _)| *own == opcode)?.1, class));
    Some(match group.classes.iter().find_map(named) {
        Some((name, class)) => (format!("{}:{name}", group.name), Some(class)),
        None => (format!("{}:Opcode{opcode}", group.name), None),
    })
}

fn decode(layout: &str, mut cursor: Cursor<'_>) -> Fields {
    let mut fields = Fields::new();
    for (name, kind) in layout.split(' ').filter_map(|field| field.split_once(':')) {
        let value = read(kind, &mut cursor).unwrap_or_else(|| {
            // A narrower field after this one would else take its bytes.
            cursor.0 = &[];
            FieldValue::Missing
        });
        if !name.is_empty() {
            fields.push((name.to_owned(), value));
        }
    }
    fields
}

fn read(kind: &str, cursor: &mut Cursor<'_>) -> Option<FieldValue> {
    use FieldValue::{Hexadecimal, Missing, Signed, Text, Unsigned};
    cursor.0.first()?;
    Some(match kind {
        "u1" => Unsigned(cursor.u8()?.into()),
        "u2" => Unsigned(cursor.u16()?.into()),
        "u4" => Unsigned(cursor.u32()?.into()),
        "u8" => Unsigned(cursor.u64()?),
        "i1" => Signed((cursor.u8()? as i8).into()),
        "i4" => Signed((cursor.u32()? as i32).into()),
        "x4" => Hexadecimal(cursor.u32()?.into()),
        "p" => Hexadecimal(cursor.pointer()?),
        "n" => Unsigned(cursor.pointer()?),
        "port" => Unsigned(cursor.u16()?.swap_bytes().into()),
        "ip4" => Text(Ipv4Addr::from(cursor.array::<4>()?).to_string()),
        "ip6" => Text(Ipv6Addr::from(cursor.array::<16>()?).to_string()),
        "w" => Text(cursor.wide_text()),
        "a" => Text(cursor.terminated()?),
        "sid" => cursor.skip_user().map(|_| Missing)?,
        _ => unreachable!("the layouts have no type {kind}"),
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::etw::PointerSize;

    #[test]
    fn every_layout_reads_a_long_payload_and_marks_what_a_short_one_lacks() {
        let layouts = GROUPS.iter().flat_map(|group| group.classes).flat_map(|class| class.layouts);
        for (_, layout) in layouts {
            let lacking = |payload: &[u8]| {
                let fields = decode(layout, Cursor::new(payload, PointerSize::Wide));
                (fields.iter().filter(|(_, value)| *value == FieldValue::Missing).count(), fields.len())
            };
            assert_eq!(lacking(&[0; 200]).0, 0, "{layout}");
            assert_eq!(lacking(&[]).0, lacking(&[]).1, "{layout}");
        }
    }
}
