//! The sources that drive sampling, as events with weights.

use std::collections::HashMap;

use super::happening::{SourceId, TIMER};
use crate::record::{Event, EventId, Record, Sink, WeightUnit};

/// No source of Windows's: stands for the stack that a thread has as it gets a CPU back, which is where it
/// waited.
pub(super) const WAKING: SourceId = SourceId(u32::MAX);

/// The timer's interval is in these.
const NANOSECONDS_IN_A_STEP: u64 = 100;

#[derive(Default)]
struct Source {
    name: String,
    /// 0 while unknown.
    interval: u32,
    event: Option<(EventId, WeightUnit)>,
}

#[derive(Default)]
pub(super) struct Sources {
    sources: HashMap<SourceId, Source>,
    declared: u32,
}

impl Sources {
    /// A source keeps its first name.
    pub(super) fn set(&mut self, id: SourceId, interval: u32, name: String) {
        let source = self.sources.entry(id).or_default();
        if interval != 0 {
            source.interval = interval;
        }
        if source.name.is_empty() {
            source.name = name;
        }
    }

    /// What a sample taken now stands for.
    pub(super) fn weight(&self, id: SourceId) -> u64 {
        match self.sources.get(&id) {
            Some(Source { interval, event: Some((_, WeightUnit::Nanoseconds)), .. }) => {
                u64::from(*interval) * NANOSECONDS_IN_A_STEP
            }
            Some(Source { interval, event: Some((_, WeightUnit::Occurrences)), .. }) if *interval > 0 => {
                (*interval).into()
            }
            _ => 1,
        }
    }

    /// The source's event, which is declared on first use.
    pub(super) fn event(&mut self, id: SourceId, sink: &mut dyn Sink) -> EventId {
        let source = self.sources.entry(id).or_default();
        let (event, _) = *source.event.get_or_insert_with(|| {
            let unit = match (source.interval, id) {
                (_, WAKING) => WeightUnit::Occurrences,
                (0, _) => WeightUnit::Samples,
                (_, TIMER) => WeightUnit::Nanoseconds,
                _ => WeightUnit::Occurrences,
            };
            let name = match (source.name.as_str(), id) {
                (_, WAKING) => "context-switches".to_owned(),
                ("", TIMER) => "Timer".to_owned(),
                ("", SourceId(number)) => format!("profile source {number}"),
                (name, _) => name.to_owned(),
            };
            sink.take(Record::Event(Event { name, unit }));
            self.declared += 1;
            (EventId(self.declared - 1), unit)
        });
        event
    }
}
