//! The sink that sums.

use std::sync::Arc;

use cyclometer::ThreadId;
use rustc_hash::FxHashMap;

use super::AddressSpaces;
use super::interner::{Interner, Mapped};
use super::threads::{Sighting, Threads};
use super::warnings::Warnings;
use crate::profile::{Moment, Profile, StackId, Tally, ThreadIndex};
use crate::record::{
    Completeness, Event, EventId, Loss, Record, Sample, Sink, SwitchKind, Task, Timestamp, WeightUnit,
};

/// The name of the event that context switches sum to. It counts waits, and weighs them by their length.
pub const OFF_CPU: &str = "off-cpu";

/// Stands for [`OFF_CPU`] until every other event has been declared.
const OFF_CPU_ID: EventId = EventId(u32::MAX);

/// On Linux and Windows alike. Its waits are the time in which a CPU was busy.
const IDLE_THREAD: ThreadId = ThreadId(0);

/// Sums a stream to a [`Profile`].
#[derive(Debug, Default)]
pub struct Summer {
    profile: Profile,
    spaces: AddressSpaces<Arc<Mapped>>,
    interner: Interner,
    threads: Threads,
    warnings: Warnings,
    tallies: FxHashMap<(EventId, ThreadIndex, Option<StackId>, Completeness), usize>,
    latest: Option<Timestamp>,
    keeps_times: bool,
    /// Whether a wait was charged to a stack from before its switch.
    has_guessed_waits: bool,
}

impl Summer {
    /// Starts with nothing.
    pub fn new() -> Self {
        Self::default()
    }

    /// Also fills [`Profile::timeline`].
    pub fn keeping_times() -> Self {
        Self { keeps_times: true, ..Self::default() }
    }

    /// The sum. Threads that still wait do so until the recording's last moment.
    pub fn finish(mut self) -> Profile {
        if let Some(end) = self.latest {
            self.threads.waiting().into_iter().for_each(|task| self.end_unfinished_wait(task, end));
        }
        if self.has_guessed_waits {
            self.warnings.add(format!(
                "{OFF_CPU} time is charged to each thread's last sample where the recording has no stack \
                 at the switch, and the thread may have waited elsewhere"
            ));
        }
        let mut profile = self.profile;
        if profile.tallies.iter().any(|tally| tally.event == OFF_CPU_ID) {
            let id = EventId(profile.events.len() as u32);
            profile.events.push(Event { name: OFF_CPU.into(), unit: WeightUnit::Nanoseconds });
            let waits = profile.tallies.iter_mut().filter(|tally| tally.event == OFF_CPU_ID);
            waits.for_each(|tally| tally.event = id);
        }
        profile.timeline.sort_by_key(|moment| moment.time);
        self.interner.finish(&mut profile);
        profile.threads = self.threads.finish();
        profile.warnings = self.warnings.finish();
        profile
    }

    fn sample(&mut self, sample: &Sample) -> Option<usize> {
        let Some(event) = self.profile.events.get(sample.event.0 as usize) else {
            return self.add(Record::Gap("samples of an undeclared event were left out".into()));
        };
        let stack = self.interner.stack(sample, &self.spaces);
        let sighting = Sighting { stack, completeness: sample.completeness, time: sample.time };
        let state = self.threads.state(sample.task);
        if fires_at_switches(&event.name) {
            state.switch_sample = Some(sighting);
        } else {
            state.last_sample = Some(sighting);
        }
        self.latest = self.latest.max(sample.time);
        Some(self.tally(sample.event, sample.task, sighting, sample.count, sample.weight))
    }

    fn tally(&mut self, event: EventId, task: Task, sighting: Sighting, samples: u64, weight: u64) -> usize {
        let Sighting { stack, completeness, time } = sighting;
        let thread = self.threads.index(task);
        let tallies = &mut self.profile.tallies;
        let index = *self.tallies.entry((event, thread, stack, completeness)).or_insert_with(|| {
            tallies.push(Tally { event, thread, stack, completeness, samples: 0, weight: 0 });
            tallies.len() - 1
        });
        let tally = &mut tallies[index];
        tally.samples = tally.samples.saturating_add(samples);
        tally.weight = tally.weight.saturating_add(weight);
        if let Some(time) = time.filter(|_| self.keeps_times) {
            self.profile.timeline.push(Moment { time, tally: index as u32, samples, weight });
        }
        index
    }

    fn switch(&mut self, task: Task, time: Timestamp, kind: SwitchKind) {
        self.latest = self.latest.max(Some(time));
        let state = self.threads.state(task);
        if kind == SwitchKind::In {
            self.end_wait(task, time);
        } else if task.thread != IDLE_THREAD && !state.has_exited {
            // If the thread seems to be waiting already, the end of that wait was lost and it is dropped.
            state.off_since = Some(time);
        }
    }

    /// A later sample shows that the thread ran again, and that the record of it was lost.
    fn end_unfinished_wait(&mut self, task: Task, end: Timestamp) {
        let state = self.threads.state(task);
        if state.last_sample.and_then(|sample| sample.time) <= state.off_since {
            self.end_wait(task, end);
        }
    }

    fn end_wait(&mut self, task: Task, end: Timestamp) {
        let state = self.threads.state(task);
        let at_switch = state.switch_sample.take();
        let Some(start) = state.off_since.take().filter(|&start| start < end) else { return };
        self.has_guessed_waits |= at_switch.is_none() && state.last_sample.is_some();
        let nowhere = Sighting { stack: None, completeness: Completeness::NotRecorded, time: None };
        let sighting = at_switch.or(state.last_sample).unwrap_or(nowhere);
        self.tally(OFF_CPU_ID, task, Sighting { time: Some(start), ..sighting }, 1, end.0 - start.0);
    }
}

fn fires_at_switches(event: &str) -> bool {
    ["sched:sched_switch", "context-switches", "cs"].iter().any(|name| {
        event.strip_prefix(name).is_some_and(|rest| rest.is_empty() || rest.starts_with([':', '/']))
    })
}

impl Sink for Summer {
    fn take(&mut self, record: Record) {
        self.add(record);
    }
}

impl Summer {
    /// Takes a record. For a sample, it gives the index of its tally in the profile.
    pub(crate) fn add(&mut self, record: Record) -> Option<usize> {
        if let Some(task) = self.spaces.follow(&record) {
            self.threads.forget(task);
        }
        match record {
            Record::Event(event) => self.profile.events.push(event),
            Record::Sample(sample) => return self.sample(&sample),
            Record::Map(mapping) => self.spaces.map(&mapping, Mapped::new(mapping.module.clone())),
            Record::DataMap(_) => {}
            Record::Fork { parent, child } => self.threads.fork(parent, child),
            Record::Exec(process) => {
                let state = self.threads.state(Task { process, thread: ThreadId(process.0.into()) });
                (state.has_exited, state.last_sample) = (false, None);
            }
            Record::Name(task, name) => self.threads.name(task, name),
            Record::Exit(task) => {
                let state = self.threads.state(task);
                (state.has_exited, state.off_since) = (true, None);
            }
            Record::Switch(task, time, kind) => self.switch(task, time, kind),
            Record::Loss(Loss::Dropped(count)) => {
                self.profile.dropped = self.profile.dropped.saturating_add(count);
            }
            Record::Loss(Loss::Throttled) => self.profile.throttled += 1,
            Record::Gap(warning) => {
                self.profile.has_gaps = true;
                self.warnings.add(warning);
            }
            Record::Warning(warning) => self.warnings.add(warning),
        }
        None
    }
}
