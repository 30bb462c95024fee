//! From each system's items to records.

use std::time::Duration;

use cyclometer::sampling::{self, Format, Image, Item, Obtained};
use cyclometer::{Cause, Modes};

use super::build_ids::BuildIds;
use super::kernel;
use crate::module::{AddressRole, BuildId, Evidence, Module, ModuleKind, RelativeAddress, VirtualAddress};
use crate::record::{
    Event, EventId, Loss, Mapping, Record, Sample, Sink, StackEntry, Task, Timestamp, WeightUnit,
};
use crate::{etw, perf};

pub(super) enum Decoder {
    Perf(Box<perf::Decoder>, BuildIds),
    Etw(Box<etw::Live>),
    Decoded,
}

impl Decoder {
    /// Declares the events, and passes on the notes, which whoever reads the profile needs too.
    pub(super) fn new(obtained: &Obtained, sink: &mut dyn Sink) -> Self {
        let decoder = match &obtained.format {
            Format::Perf(layouts) => {
                let mut decoder = perf::Decoder::new();
                for (layout, event) in layouts.iter().zip(&obtained.events) {
                    if let Some(format) = &layout.tracepoint_format {
                        decoder.describe_tracepoint(&layout.attr, &event.name, format);
                    }
                    decoder.declare(&layout.attr, &layout.ids, &event.name, sink);
                }
                let sees_kernel =
                    obtained.events.iter().any(|event| event.scope.modes() != Some(Modes::User));
                if sees_kernel && sink.kernel_events().is_none() {
                    kernel::mappings().into_iter().for_each(|mapping| sink.take(Record::Map(mapping)));
                }
                Self::Perf(Box::new(decoder), BuildIds::default())
            }
            Format::Etw { ticks_per_second } => Self::Etw(Box::new(etw::Live::new(*ticks_per_second))),
            Format::Decoded => {
                for event in &obtained.events {
                    let unit = if event.is_clock { WeightUnit::Nanoseconds } else { WeightUnit::Occurrences };
                    sink.take(Record::Event(Event { name: event.name.clone(), unit }));
                }
                Self::Decoded
            }
        };
        for note in &obtained.notes {
            let record = if note.cause() == Cause::NotCounted { Record::Gap } else { Record::Warning };
            sink.take(record(note.to_string()));
        }
        decoder
    }

    pub(super) fn take(&mut self, item: Item, sink: &mut dyn Sink) {
        let record = match (item, self) {
            (Item::Perf(mut record), Self::Perf(decoder, build_ids)) => {
                build_ids.complete(&mut record);
                return decoder.decode(&record, sink);
            }
            (Item::Etw(event), Self::Etw(decoder)) => return decoder.take(&event, sink),
            (Item::Perf(_) | Item::Etw(_) | Item::Spe(_), _) => Record::Loss(Loss::Dropped(1)),
            (Item::Sample(decoded), _) => Record::Sample(sample(&decoded)),
            (Item::Image(image), _) => Record::Map(mapping(image)),
            (Item::Exec(process), _) => Record::Exec(process),
            (Item::Name(process, thread, name), _) => Record::Name(Task { process, thread }, name),
            (Item::Switch(process, thread, time, kind), _) => {
                Record::Switch(Task { process, thread }, timestamp(time), kind)
            }
            (Item::Lost(count), _) => Record::Loss(Loss::Dropped(count)),
            (Item::Warning(reason), _) => Record::Gap(reason.to_string()),
        };
        sink.take(record);
    }

    pub(super) fn finish(self, sink: &mut dyn Sink) {
        match self {
            Self::Perf(mut decoder, _) => decoder.finish(sink),
            Self::Etw(decoder) => decoder.finish(sink),
            Self::Decoded => {}
        }
    }
}

fn timestamp(time: Duration) -> Timestamp {
    Timestamp(time.as_nanos() as u64)
}

fn sample(sample: &sampling::Sample) -> Sample {
    let mut stack = Vec::new();
    let mut extend = |addresses: &[u64], entry: fn(VirtualAddress, AddressRole) -> StackEntry| {
        let roles = [AddressRole::Executing].into_iter().chain(std::iter::repeat(AddressRole::Return));
        stack
            .extend(addresses.iter().zip(roles).map(|(address, role)| entry(VirtualAddress(*address), role)));
    };
    extend(&sample.kernel_stack, StackEntry::Kernel);
    extend(&sample.user_stack, StackEntry::User);
    Sample {
        event: EventId(sample.event as u32),
        task: Task { process: sample.process, thread: sample.thread },
        time: Some(timestamp(sample.time)),
        cpu: sample.cpu,
        count: 1,
        weight: sample.weight,
        stack,
        access: None,
        branches: Vec::new(),
        completeness: sample.completeness,
    }
}

fn mapping(image: Image) -> Mapping {
    Mapping {
        process: image.process,
        start: VirtualAddress(image.start),
        length: image.length,
        offset: RelativeAddress(0),
        module: Module {
            path: image.path,
            kind: ModuleKind::MachO,
            build_id: image.uuid.map(BuildId::MachO),
            evidence: Evidence::default(),
        },
    }
}

#[cfg(test)]
mod tests {
    use cyclometer::sampling::Completeness;
    use cyclometer::{ProcessId, ThreadId};

    use super::*;

    #[test]
    fn only_the_first_address_of_each_mode_was_executing() {
        let decoded = sampling::Sample {
            event: 0,
            process: ProcessId(1),
            thread: ThreadId(2),
            time: Duration::ZERO,
            cpu: None,
            weight: 1,
            kernel_stack: vec![1, 2],
            user_stack: vec![3, 4],
            completeness: Completeness::Complete,
        };
        let expected = [
            StackEntry::Kernel(VirtualAddress(1), AddressRole::Executing),
            StackEntry::Kernel(VirtualAddress(2), AddressRole::Return),
            StackEntry::User(VirtualAddress(3), AddressRole::Executing),
            StackEntry::User(VirtualAddress(4), AddressRole::Return),
        ];
        assert_eq!(sample(&decoded).stack, expected);
    }
}
