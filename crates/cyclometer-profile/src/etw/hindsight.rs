//! What a file says too late for one pass: rundowns trail the first samples or close the trace, and a
//! cached stack is spelled out only when it leaves the cache. Events may be shown in any order.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::rc::Rc;

use cyclometer::{ProcessId, ThreadId};

use super::happening::{self, Happening, Image, SourceId, StackKey, Stage};
use super::images::Catalogue;
use super::{Event, Ticks};
use crate::record::Task;

/// The earliest event about each thing.
struct Earliest<K, T>(BTreeMap<K, (Ticks, Stage, T)>);

impl<K, T> Default for Earliest<K, T> {
    fn default() -> Self {
        Self(BTreeMap::new())
    }
}

impl<K: Ord, T> Earliest<K, T> {
    fn note(&mut self, key: K, time: Ticks, stage: Stage, thing: T) {
        if self.0.get(&key).is_none_or(|known| time < known.0) {
            self.0.insert(key, (time, stage, thing));
        }
    }

    /// Those whose start the trace did not see.
    fn older_than_trace(self) -> impl Iterator<Item = (K, Ticks, T)> {
        self.0
            .into_iter()
            .filter(|(_, first)| first.1 != Stage::Start)
            .map(|(key, (time, _, thing))| (key, time, thing))
    }
}

/// Each key's meanings, by the time at which each ended.
#[derive(Default)]
pub(super) struct StackCache {
    meanings: HashMap<StackKey, BTreeMap<Ticks, Rc<[u64]>>>,
    distinct: HashSet<Rc<[u64]>>,
}

impl StackCache {
    fn define(&mut self, key: StackKey, until: Ticks, stack: Rc<[u64]>) {
        let stack = self.distinct.get(&stack).cloned().unwrap_or(stack);
        self.distinct.insert(Rc::clone(&stack));
        self.meanings.entry(key).or_default().insert(until, stack);
    }

    pub(super) fn meaning(&self, key: StackKey, time: Ticks) -> Option<Rc<[u64]>> {
        self.meanings.get(&key)?.range(time..).next().map(|(_, stack)| Rc::clone(stack))
    }
}

#[derive(Default)]
pub(super) struct Preview {
    pub(super) sampled: BTreeSet<SourceId>,
    pub(super) has_switches: bool,
    stacks: StackCache,
    catalogue: Catalogue,
    intervals: Earliest<SourceId, u32>,
    source_names: HashMap<SourceId, String>,
    births: Earliest<ProcessId, ()>,
    processes: Earliest<ProcessId, String>,
    threads: Earliest<ThreadId, (Task, String)>,
    images: Earliest<(Option<ProcessId>, u64), Image>,
}

/// The machine as the trace starts, and what holds throughout.
pub(super) struct Hindsight {
    pub(super) stacks: StackCache,
    pub(super) catalogue: Catalogue,
    pub(super) sources: Vec<(SourceId, u32, String)>,
    pub(super) sampled: BTreeSet<SourceId>,
    pub(super) processes: Vec<(ProcessId, String)>,
    pub(super) threads: Vec<(Task, String)>,
    /// With the time of the event that told of each.
    pub(super) images: Vec<(Ticks, Image)>,
}

impl Preview {
    pub(super) fn take(&mut self, event: &Event<'_>) {
        let (time, Some(happening)) = (event.time, happening::decode(event)) else { return };
        match happening {
            Happening::Sample { source, .. } => _ = self.sampled.insert(source),
            Happening::Switch { .. } => self.has_switches = true,
            Happening::Definition(key, frames) => self.stacks.define(key, time, frames.addresses().collect()),
            Happening::Interval { source, before, name, .. } => {
                self.intervals.note(source, time, Stage::Rundown, before);
                if !name.is_empty() {
                    self.source_names.insert(source, name);
                }
            }
            Happening::Process(stage, id, name) => {
                if stage == Stage::Start {
                    self.births.note(id, time, stage, ());
                }
                self.processes.note(id, time, stage, name);
            }
            Happening::Thread(stage, task, name) => self.threads.note(task.thread, time, stage, (task, name)),
            Happening::Image(stage, image) => {
                self.images.note((image.owner(), image.base), time, stage, image)
            }
            Happening::LinkTime { base, link_time } => self.catalogue.note_link_time(time, base, link_time),
            Happening::Pdb { base, id, path } => self.catalogue.note_pdb(time, base, id, path),
            Happening::Volume { device, letter } => self.catalogue.note_volume(device, letter),
            _ => {}
        }
    }

    pub(super) fn conclude(mut self) -> Hindsight {
        let is_of_newcomer = |time, image: &Image| {
            image.owner().and_then(|owner| self.births.0.get(&owner)).is_some_and(|birth| birth.0 <= time)
        };
        let images = self.images.older_than_trace().map(|(_, time, image)| (time, image));
        let name = |(id, _, interval)| (id, interval, self.source_names.remove(&id).unwrap_or_default());
        Hindsight {
            images: images.filter(|(time, image)| !is_of_newcomer(*time, image)).collect(),
            sources: self.intervals.older_than_trace().map(name).collect(),
            processes: self.processes.older_than_trace().map(|(id, _, name)| (id, name)).collect(),
            threads: self.threads.older_than_trace().map(|(_, _, thread)| thread).collect(),
            sampled: self.sampled,
            stacks: self.stacks,
            catalogue: self.catalogue,
        }
    }
}
