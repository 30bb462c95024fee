//! Hands the samples of tracepoints to a sink that takes kernel events.

use super::abi::{field, flag, pmu};
use super::{Attr, Decoder, SampleFields};
use crate::trace::{Format, Kind, Occurrence, Payload, Receiver};

impl Decoder {
    /// Gives a live tracepoint its `format` file, before it is declared.
    pub fn describe_tracepoint(&mut self, attr: &[u8], name: &str, format: &str) {
        // Modifiers follow a second colon.
        let name = name.split(':').take(2).collect::<Vec<_>>().join(":");
        self.events.describe_tracepoint(Attr::parse(attr).config, name, format);
    }

    /// Declares the tracepoints that are new. A pipe describes them only just before its first sample.
    pub(super) fn declare_tracepoints(&mut self, receiver: &mut dyn Receiver) {
        for index in self.kinds.len()..self.events.len() {
            let machine = self.machine.as_deref().unwrap_or_default();
            receiver.set_machine(machine);
            let word_bytes = if machine.is_empty() || machine.contains("64") { 8 } else { 4 };
            let (attr, name, format) = self.events.as_tracepoint(index);
            // Asked for its period, a tracepoint ignores a fixed one and records every occurrence.
            let is_thinned = attr.has(flag::FREQUENCY) || (attr.period > 1 && !attr.samples(field::PERIOD));
            let kind =
                Kind { name, format: format.and_then(|text| Format::parse(text, word_bytes)), is_thinned };
            self.kinds.push(if attr.pmu == pmu::TRACEPOINT { receiver.declare(kind) } else { None });
        }
    }

    pub(super) fn pass_tracepoint(
        &mut self,
        index: usize,
        sample: &SampleFields<'_>,
        receiver: &mut dyn Receiver,
    ) {
        self.declare_tracepoints(receiver);
        let Some(kind) = self.kinds[index] else { return };
        // A thread that has been reaped has no id left.
        let task = sample.task.filter(|task| task.process.0 != u32::MAX);
        receiver.receive(&Occurrence {
            kind,
            process: task.map(|task| task.process),
            thread: task.map(|task| task.thread).filter(|thread| thread.0 != u64::from(u32::MAX)),
            time: sample.time,
            cpu: sample.cpu,
            payload: sample.raw.map_or(Payload::Absent, Payload::Raw),
        });
    }
}
