//! From events, in order of time, to records. Files and live capture share it.

use std::rc::Rc;

use cyclometer::ThreadId;

use super::backlog::{Backlog, Entry, Half, Observation};
use super::happening::{self, Frames, Happening, Image, SourceId, Stage};
use super::hindsight::{Preview, StackCache};
use super::images::Catalogue;
use super::sources::{Sources, WAKING};
use super::tasks::{IDLE, Tasks};
use super::{Clock, Event, Ticks};
use crate::record::{Record, Sink, SwitchKind, Task};

pub(super) struct Decoder {
    clock: Clock,
    /// A live session sets up only sources that were asked for, so each is an event even without samples.
    is_live: bool,
    stacks: StackCache,
    catalogue: Catalogue,
    sources: Sources,
    tasks: Tasks,
    backlog: Backlog,
    short_events: u64,
    has_lost_events: bool,
    has_switch_batches: bool,
}

impl Decoder {
    fn new(clock: Clock, is_live: bool, stacks: StackCache, catalogue: Catalogue) -> Self {
        Self {
            clock,
            is_live,
            stacks,
            catalogue,
            sources: Sources::default(),
            tasks: Tasks::default(),
            backlog: Backlog::default(),
            short_events: 0,
            has_lost_events: false,
            has_switch_batches: false,
        }
    }

    pub(super) fn live(clock: Clock) -> Self {
        Self::new(clock, true, StackCache::default(), Catalogue::of_this_machine())
    }

    pub(super) fn with_hindsight(clock: Clock, preview: Preview, sink: &mut dyn Sink) -> Self {
        let known = preview.conclude();
        let mut decoder = Self::new(clock, false, known.stacks, known.catalogue);
        known.sources.into_iter().for_each(|(id, interval, name)| decoder.sources.set(id, interval, name));
        known.sampled.into_iter().for_each(|id| _ = decoder.sources.event(id, sink));
        known.processes.into_iter().for_each(|(id, program)| decoder.tasks.note_process(id, program));
        known.threads.into_iter().for_each(|(task, name)| decoder.thread(Stage::Rundown, task, name));
        known.images.into_iter().for_each(|(time, image)| decoder.image(Stage::Rundown, time, image));
        decoder
    }

    pub(super) fn take(&mut self, event: &Event<'_>, sink: &mut dyn Sink) {
        let Some(happening) = happening::decode(event) else {
            self.short_events += 1;
            return;
        };
        if matches!(happening, Happening::Irrelevant) {
            return;
        }
        let time = self.clock.timestamp(event.time);
        match happening {
            Happening::Sample { source, address, thread, is_interrupt } => {
                let sample = Observation {
                    address: Some(address),
                    is_interrupt,
                    ..self.observe(event, source, thread)
                };
                self.backlog.push(Entry::Sample(sample));
            }
            Happening::Interval { source, after, name, .. } => {
                self.sources.set(source, after, name);
                if self.is_live {
                    self.sources.event(source, sink);
                }
            }
            Happening::Stack { of, task, frames } => {
                let (kernel, user) = self.halves(frames, event.time);
                self.backlog.attach(task, of, event.cpu, kernel, user);
            }
            Happening::Branches { of, task, branches } => {
                self.backlog.attach_branches(task, of, event.cpu, branches)
            }
            Happening::Process(stage, id, program) => {
                self.tasks.note_process(id, program);
                // A new process inherits no mappings, neither its parent's nor those of its id's last holder.
                if stage == Stage::Start {
                    self.record(Record::Exec(id));
                }
            }
            Happening::Thread(stage, task, name) => self.thread(stage, task, name),
            Happening::ThreadName(task, name) => self.name(task, name),
            Happening::Switch { outgoing, kind, incoming } => {
                if let Some(kind) = kind.filter(|_| outgoing != IDLE) {
                    self.record(Record::Switch(self.tasks.of(outgoing), time, kind));
                }
                if incoming != IDLE {
                    self.backlog.push(Entry::Sample(self.observe(event, WAKING, incoming)));
                    self.record(Record::Switch(self.tasks.of(incoming), time, SwitchKind::In));
                }
            }
            Happening::SwitchBatch => self.has_switch_batches = true,
            Happening::Image(stage, image) => self.image(stage, event.time, image),
            Happening::Volume { device, letter } => self.catalogue.note_volume(device, letter),
            Happening::Loss => self.has_lost_events = true,
            // Only files have the first three, and the preview has taken them.
            Happening::Definition(..)
            | Happening::LinkTime { .. }
            | Happening::Pdb { .. }
            | Happening::Irrelevant => {}
        }
        self.backlog.release(Some(time), &mut self.sources, sink);
    }

    fn observe(&self, event: &Event<'_>, source: SourceId, thread: ThreadId) -> Observation {
        Observation {
            source,
            weight: self.sources.weight(source),
            task: self.tasks.of(thread),
            cpu: event.cpu,
            ticks: event.time,
            time: self.clock.timestamp(event.time),
            address: None,
            pointers: event.pointers,
            is_interrupt: false,
            kernel: Half::Absent,
            user: Half::Absent,
            branches: Vec::new(),
        }
    }

    fn record(&mut self, record: Record) {
        self.backlog.push(Entry::Record(record));
    }

    fn halves(&self, frames: Frames<'_>, time: Ticks) -> (Half, Half) {
        let (addresses, pointers) = match frames {
            Frames::Listed(fields) => (fields.addresses().collect::<Vec<_>>(), fields.pointers),
            Frames::Cached { key, is_user } => {
                let half = self.stacks.meaning(key, time).map_or(Half::Undefined, Half::Walked);
                return if is_user { (Half::Absent, half) } else { (half, Half::Absent) };
            }
        };
        let kernel_frames = addresses.iter().take_while(|&&address| pointers.is_kernel(address)).count();
        let (kernel, user) = addresses.split_at(kernel_frames);
        let half = |part: &[u64]| if part.is_empty() { Half::Absent } else { Half::Walked(Rc::from(part)) };
        (half(kernel), half(user))
    }

    fn thread(&mut self, stage: Stage, task: Task, name: String) {
        let is_known = self.tasks.of(task.thread) == task && task.thread != IDLE;
        // The true creator may be of another process, whose mappings the thread would then seem to inherit.
        let sibling = self.tasks.note_thread(task);
        if stage == Stage::Start {
            self.record(Record::Fork { parent: sibling, child: task });
        }
        if stage != Stage::Rundown {
            self.backlog.end_visit(task.thread);
        }
        if stage == Stage::Start || !is_known || !name.is_empty() {
            self.name(task, name);
        }
        if stage == Stage::End {
            self.record(Record::Exit(task));
        }
    }

    fn name(&mut self, task: Task, name: String) {
        if let Some(naming) = self.tasks.naming(task, name) {
            self.record(naming);
        }
    }

    fn image(&mut self, stage: Stage, time: Ticks, image: Image) {
        let image = Box::new(image);
        self.backlog.push(if stage == Stage::End {
            Entry::Unload(image)
        } else {
            let record = Box::new(Record::Map(self.catalogue.mapping(time, &image)));
            Entry::Image { image, record, is_rundown: stage == Stage::Rundown }
        });
    }

    pub(super) fn finish(mut self, sink: &mut dyn Sink) {
        self.backlog.release(None, &mut self.sources, sink);
        let mut warn = |applies: bool, record: Record| {
            if applies {
                sink.take(record);
            }
        };
        let (short, undefined) = (self.short_events, self.backlog.undefined_stacks);
        warn(
            short > 0,
            Record::Gap(format!("{short} of the ETW events are too short for their type, and were left out")),
        );
        warn(
            undefined > 0,
            Record::Warning(format!(
                "{undefined} of the stacks were cached by the kernel, and the trace ends before it lists them"
            )),
        );
        warn(
            self.has_lost_events,
            Record::Gap("ETW reported lost events; record with more or larger buffers".to_owned()),
        );
        warn(
            self.has_switch_batches,
            Record::Warning(
                "compact context switches are not read; for time off the CPU, record with: xperf -on Latency"
                    .to_owned(),
            ),
        );
    }
}
