//! The events of a recording: which one a record belongs to, and what to call it.

use cyclometer::ThreadId;
use rustc_hash::FxHashMap;

use super::abi::{field, flag, kind, pmu};
use super::fields::{self, Count};
use super::framing::Raw;
use super::{Attr, names};
use crate::record::{Event, EventId, Record, Sink, Timestamp};

/// Many times all the tracepoints of a kernel.
pub(super) const MOST_EVENTS: usize = 65_536;

#[derive(Debug)]
struct Entry {
    attr: Attr,
    name: Option<String>,
    declared: Option<EventId>,
}

/// Indexed in the order of their attrs. A pipe names its events some time after it describes them, so
/// they are declared as late as can be.
#[derive(Debug, Default)]
pub(super) struct Events {
    entries: Vec<Entry>,
    by_id: FxHashMap<u64, usize>,
    /// Names by PMU and config, for events that have none of their own.
    known: FxHashMap<(u32, u64), String>,
    /// The `format` files of tracepoints, by their ids.
    formats: FxHashMap<u64, String>,
    /// How many entries `declare_all` has passed.
    considered: usize,
    declared: u32,
    last_counts: FxHashMap<(u64, Option<ThreadId>), u64>,
}

impl Events {
    pub(super) fn add(&mut self, attr: Attr, ids: impl Iterator<Item = u64>) -> usize {
        let index = self.entries.len();
        self.entries.push(Entry { attr, name: None, declared: None });
        ids.for_each(|id| self.add_id(index, id));
        index
    }

    pub(super) fn add_id(&mut self, index: usize, id: u64) {
        if index < self.entries.len() {
            self.by_id.insert(id, index);
        }
    }

    pub(super) fn name(&mut self, index: usize, name: String) {
        if let Some(entry) = self.entries.get_mut(index).filter(|_| !name.is_empty()) {
            entry.name = Some(name);
        }
    }

    pub(super) fn name_config(&mut self, pmu: u32, config: u64, name: String) {
        self.known.insert((pmu, config), name);
    }

    pub(super) fn name_tracepoints(&mut self, tracing_data: &[u8]) {
        names::tracepoints(tracing_data, |id, name, format| self.describe_tracepoint(id, name, format));
    }

    pub(super) fn describe_tracepoint(&mut self, id: u64, name: String, format: &str) {
        self.name_config(pmu::TRACEPOINT, id, name);
        self.formats.insert(id, format.to_owned());
    }

    /// An event's attr, with the kernel's name and the format that it has if it is a tracepoint.
    pub(super) fn as_tracepoint(&self, index: usize) -> (Attr, String, Option<&str>) {
        let Entry { attr, name, .. } = &self.entries[index];
        let name = self.known.get(&(attr.pmu, attr.config)).or(name.as_ref());
        let name = name.map_or_else(|| names::numeric(attr), |name| format!("{name:.512}"));
        (*attr, name, self.formats.get(&attr.config).map(String::as_str))
    }

    pub(super) fn len(&self) -> usize {
        self.entries.len()
    }

    /// Whether a file has described too many, so that no more are added and reading ends.
    pub(super) fn is_overfull(&self) -> bool {
        self.len() > MOST_EVENTS
    }

    pub(super) fn attrs(&self) -> impl Iterator<Item = &Attr> {
        self.entries.iter().map(|entry| &entry.attr)
    }

    pub(super) fn with_id(&self, id: u64) -> Option<usize> {
        self.by_id.get(&id).copied()
    }

    /// The event that a record of the kernel's belongs to. Every event puts its id in the same place.
    pub(super) fn of(&self, record: Raw<'_>) -> Option<(usize, Attr)> {
        let first = &self.entries.first()?.attr;
        let is_sample = record.kind == kind::SAMPLE;
        let read = if is_sample { fields::leading } else { fields::trailing };
        let index = match read(first, field::IDENTIFIER | field::ID, record.body) {
            _ if self.entries.len() == 1 => 0,
            // What perf makes up for tasks that already run has the id 0.
            Some(id) => self.with_id(id).or((id == 0 || !is_sample).then_some(0))?,
            None if is_sample => return None,
            None => 0,
        };
        Some((index, self.entries[index].attr))
    }

    /// Absent for records that are taken as they come. Samples are too where no other record has a time,
    /// lest a mapping overtake them.
    pub(super) fn time(&self, record: Raw<'_>) -> Option<Timestamp> {
        let read = if record.kind == kind::SAMPLE { fields::leading } else { fields::trailing };
        let (_, attr) = self.of(record).filter(|(_, attr)| attr.has(flag::SAMPLE_ID_ALL))?;
        let time = read(&attr, field::TIME, record.body)?;
        (time != 0 && time != u64::MAX).then_some(Timestamp(time))
    }

    /// The event that a counter belongs to and its growth since the last sample, if it grew.
    pub(super) fn growth(&mut self, count: Count, thread: ThreadId) -> Option<(usize, u64)> {
        let index = self.with_id(count.id?)?;
        // An inherited counter is read for one thread at a time.
        let key = (count.id?, self.entries[index].attr.has(flag::INHERIT).then_some(thread));
        let last = self.last_counts.insert(key, count.value).unwrap_or(0);
        let growth = count.value.checked_sub(last).unwrap_or(count.value);
        (growth != 0).then_some((index, growth))
    }

    pub(super) fn declare_all(&mut self, sink: &mut dyn Sink) {
        for index in std::mem::replace(&mut self.considered, self.entries.len())..self.entries.len() {
            if !self.entries[index].attr.is_dummy() {
                self.declare(index, sink);
            }
        }
    }

    pub(super) fn declare(&mut self, index: usize, sink: &mut dyn Sink) -> EventId {
        let Entry { attr, name, declared } = &mut self.entries[index];
        *declared.get_or_insert_with(|| {
            let name = name.take().or_else(|| names::generic(attr));
            let name =
                name.or_else(|| self.known.get(&(attr.pmu, attr.config)).map(|name| format!("{name:.512}")));
            let name = name.unwrap_or_else(|| names::numeric(attr));
            sink.take(Record::Event(Event { unit: attr.unit(&name), name }));
            self.declared += 1;
            EventId(self.declared - 1)
        })
    }
}
