//! The sink that saves.

use std::io::{self, Seek, SeekFrom, Write};
use std::time::Duration;

use cyclometer::{CpuId, ProcessId, ThreadId};
use rustc_hash::FxHashMap;

use super::note::{self, Excess, shortened, tag};
use super::tables::{self, DATA_OFFSET, LONGEST_PATH, Layout, RESERVED_EVENTS};
use super::{Extras, chain, mark};
use crate::bytes::Put;
use crate::module::{Module, ModuleKind};
use crate::perf::abi::{FILE_HEADER_BYTES, KERNEL_NAME, UPDATE_NAME, context, kind, misc};
use crate::record::{
    Completeness, Event, Loss, Mapping, Record, Sample, Sink, StackEntry, SwitchKind, Task, Timestamp,
};

const BUFFER_BYTES: usize = 256 << 10;
/// Of the recording's time. A kill loses no more than this.
const FLUSH_INTERVAL: Duration = Duration::from_millis(250);
/// With a marker before each entry, this still fits a record.
const DEEPEST_STACK: usize = 4000;
/// `PROT_READ | PROT_EXEC`
const CODE_PROTECTION: u32 = 5;
/// `PROT_READ | PROT_WRITE`
const DATA_PROTECTION: u32 = 3;
const MAP_PRIVATE: u32 = 2;
const NOBODY: Task = Task { process: ProcessId(u32::MAX), thread: ThreadId(u32::MAX as u64) };

/// Writes a stream as a perf.data. After each flush the file can be read, by perf too.
#[derive(Debug)]
pub struct Writer<W> {
    out: W,
    /// The first failure. Nothing is written after it.
    error: Option<io::Error>,
    buffer: Vec<u8>,
    data_bytes: u64,
    events: Vec<Event>,
    extras: Extras,
    /// Each with its number, and the mode that it was mapped in.
    modules: FxHashMap<Module, (u32, u16)>,
    entries: FxHashMap<StackEntry, u32>,
    /// perf has exec and the new name in one record.
    exec: Option<ProcessId>,
    /// perf sorts all records, so those without a time get the latest.
    latest: Timestamp,
    flushed: Timestamp,
    words: Vec<u64>,
}

impl<W: Write + Seek> Writer<W> {
    /// Starts a file in `out`, which must be empty and needs no buffer.
    pub fn new(out: W) -> io::Result<Self> {
        Self::with_extras(out, Extras::default())
    }

    /// Starts a file that also keeps these.
    pub fn with_extras(out: W, extras: Extras) -> io::Result<Self> {
        let mut writer = Self {
            out,
            error: None,
            buffer: Vec::new(),
            data_bytes: 0,
            events: Vec::new(),
            extras,
            modules: FxHashMap::default(),
            entries: FxHashMap::default(),
            exec: None,
            latest: Timestamp(0),
            flushed: Timestamp(0),
            words: Vec::new(),
        };
        writer.write_header(writer.layout())?;
        if extras == Extras::default() {
            writer.note(tag::START, |out| _ = out.u32(note::VERSION));
        } else {
            writer.note(tag::START, |out| _ = out.u32(note::VERSION_WITH_EXTRAS));
            writer.note(tag::EXTRAS, |out| _ = out.u8(extras.accesses.into()).u8(extras.branches.into()));
        }
        writer.write_buffer()?;
        Ok(writer)
    }

    /// Hands all records so far to the system. A failure shows in [`error`](Self::error).
    pub fn flush(&mut self) {
        if self.error.is_none() && !self.buffer.is_empty() {
            // The end of a round lets perf release its queue.
            self.record(kind::FINISHED_ROUND, 0, |_| {});
            self.error = self.write_buffer().err();
        }
        self.buffer.clear();
        self.flushed = self.latest;
    }

    /// Why the file has stopped growing. It can still be read up to there.
    pub fn error(&self) -> Option<&io::Error> {
        self.error.as_ref()
    }

    /// Ends the file, or returns the first failure.
    pub fn finish(mut self) -> io::Result<W> {
        if let Some(error) = self.error.take() {
            return Err(error);
        }
        self.unnamed_exec();
        self.note(tag::END, |_| {});
        self.write_buffer()?;
        let mut modules: Vec<_> = self.modules.iter().collect();
        modules.sort_unstable_by_key(|(_, (number, _))| *number);
        let modules: Vec<_> = modules.into_iter().map(|(module, (_, mode))| (module, *mode)).collect();
        let offset = DATA_OFFSET + self.data_bytes;
        let mut tail = tables::features(&self.events, self.extras, &modules, offset);
        let mut layout = Layout { has_features: true, ..self.layout() };
        if self.events.len() > RESERVED_EVENTS {
            (layout.events_offset, layout.events) = (offset + tail.len() as u64, self.events.len());
            tail.extend(tables::events(&self.events, self.extras, layout.events_offset));
        }
        self.write_at(offset, &tail)?;
        self.write_header(layout)?;
        Ok(self.out)
    }

    fn layout(&self) -> Layout {
        let events = self.events.len().min(RESERVED_EVENTS);
        Layout {
            events_offset: FILE_HEADER_BYTES,
            events,
            data_bytes: self.data_bytes,
            has_features: false,
            extras: self.extras,
        }
    }

    fn write_at(&mut self, offset: u64, bytes: &[u8]) -> io::Result<()> {
        self.out.seek(SeekFrom::Start(offset))?;
        self.out.write_all(bytes)
    }

    fn write_header(&mut self, layout: Layout) -> io::Result<()> {
        let mut start = tables::header(layout);
        start.extend(tables::events(&self.events[..self.layout().events], self.extras, FILE_HEADER_BYTES));
        start.resize(DATA_OFFSET as usize, 0);
        self.write_at(0, &start)?;
        self.out.flush()
    }

    /// The header follows the data, so that it never claims what is not there.
    fn write_buffer(&mut self) -> io::Result<()> {
        self.out.seek(SeekFrom::Start(DATA_OFFSET + self.data_bytes))?;
        self.out.write_all(&self.buffer)?;
        self.data_bytes += self.buffer.len() as u64;
        self.buffer.clear();
        self.write_header(self.layout())
    }

    fn record(&mut self, kind: u32, misc: u16, body: impl FnOnce(&mut Vec<u8>)) {
        let start = self.buffer.len();
        body(self.buffer.u32(kind).u16(misc).u16(0));
        self.buffer.resize(self.buffer.len().next_multiple_of(8), 0);
        let size = (self.buffer.len() - start) as u16;
        self.buffer[start + 6..start + 8].copy_from_slice(&size.to_le_bytes());
    }

    fn note(&mut self, tag: u8, fields: impl FnOnce(&mut Vec<u8>)) {
        self.record(kind::EVENT_TYPE, 0, |out| fields(out.bytes(note::SIGNATURE).u8(tag)));
    }

    fn excess(&mut self, task: Task, parent: Task, value: Option<u64>) {
        let excess =
            Excess { thread: (task.thread.0 >> 32) as u32, parent: (parent.thread.0 >> 32) as u32, value };
        if excess != Excess::default() {
            self.note(tag::EXCESS, |out| excess.put(out));
        }
    }

    /// A record of the kernel's that is not a sample.
    fn trailed(&mut self, kind: u32, misc: u16, trailer: Trailer, body: impl FnOnce(&mut Vec<u8>)) {
        self.record(kind, misc, |out| {
            body(out);
            put_task(out, trailer.task)
                .u64(trailer.time.0)
                .u32(u32::MAX)
                .u32(trailer.mark)
                .u64(tables::id(0));
        });
    }

    fn trailer(&self, task: Task) -> Trailer {
        Trailer { task, time: self.latest, mark: 0 }
    }

    fn event(&mut self, event: Event) {
        self.note(tag::EVENT, |out| note::put_event(out, &event));
        // For perf, should the table of names never be written.
        let id = tables::id(self.events.len() as u32);
        self.record(kind::EVENT_UPDATE, 0, |out| {
            _ = out.u64(UPDATE_NAME).u64(id).padded(shortened(&event.name, 1024))
        });
        self.events.push(event);
    }

    fn module(&mut self, module: &Module, mode: u16) -> u32 {
        self.modules.get(module).map(|(number, _)| *number).unwrap_or_else(|| {
            let number = self.modules.len() as u32;
            self.modules.insert(module.clone(), (number, mode));
            self.note(tag::MODULE, |out| note::put_module(out, module));
            number
        })
    }

    fn entry(&mut self, entry: &StackEntry) -> u32 {
        self.entries.get(entry).copied().unwrap_or_else(|| {
            let module = match entry {
                StackEntry::Described(frame) => {
                    frame.module.as_ref().map(|module| self.module(module, misc::USER))
                }
                _ => None,
            };
            let number = self.entries.len() as u32;
            self.entries.insert(entry.clone(), number);
            self.note(tag::ENTRY, |out| note::put_entry(out, entry, module));
            number
        })
    }

    fn sample(&mut self, sample: &Sample) {
        let extras = self.extras;
        let stack = &sample.stack[..sample.stack.len().min(DEEPEST_STACK - extras.words(sample).div_ceil(2))];
        let completeness =
            if stack.len() < sample.stack.len() { Completeness::TooDeep } else { sample.completeness };
        let mut words = std::mem::take(&mut self.words);
        words.clear();
        let mut marks = chain::encode(stack, &mut words, |entry| self.entry(entry));
        marks |= mark::COMPLETENESS.iter().position(|&known| known == completeness).unwrap_or(0) as u32;
        marks |= if sample.time.is_none() { mark::UNTIMED } else { 0 };
        marks |= extras.marks(sample);
        let time = sample.time.unwrap_or(self.latest);
        self.latest = self.latest.max(time);
        let mode = if words.first() == Some(&context::KERNEL) { misc::KERNEL } else { misc::USER };
        let ip = words.iter().copied().find(|&word| word < context::LOWEST).unwrap_or(0);
        self.excess(sample.task, NOBODY, (sample.count != 1).then_some(sample.count));
        self.record(kind::SAMPLE, mode, |out| {
            put_task(out.u64(tables::id(sample.event.0)).u64(ip), sample.task).u64(time.0);
            extras.put_address(out, sample);
            out.u32(sample.cpu.unwrap_or(CpuId(u32::MAX)).0)
                .u32(marks)
                .u64(sample.weight)
                .u64(words.len() as u64);
            words.iter().for_each(|&word| _ = out.u64(word));
            extras.put_rest(out, sample);
        });
        self.words = words;
    }

    fn map(&mut self, mapping: &Mapping, is_data: bool) {
        let Mapping { process, start, length, offset, module } = mapping;
        let mode = if process.is_some() { misc::USER } else { misc::KERNEL };
        let number = self.module(module, mode);
        let task = process.map_or(NOBODY, |process| Task { process, thread: ThreadId(process.0.into()) });
        let (path, perf_offset) = match (module.kind, &module.evidence.kernel_anchor) {
            // perf finds where the kernel was loaded by a symbol in the name and its address in the offset.
            (ModuleKind::Kernel, anchor) if module.path == KERNEL_NAME => match anchor {
                Some(anchor) => (format!("{KERNEL_NAME}{}", anchor.symbol), anchor.address.0),
                None => (format!("{KERNEL_NAME}_text"), 0),
            },
            (ModuleKind::Jit(_), _) if !is_data => ("//anon".into(), offset.0),
            _ => (module.path.clone(), offset.0),
        };
        let build_id = module.build_id.as_ref().map(tables::build_id);
        let (data, protection) =
            if is_data { (misc::MMAP_DATA, DATA_PROTECTION) } else { (0, CODE_PROTECTION) };
        let misc = mode | data | build_id.map_or(0, |_| misc::MMAP_BUILD_ID);
        self.excess(NOBODY, NOBODY, (perf_offset != offset.0).then_some(offset.0));
        self.trailed(kind::MMAP2, misc, Trailer { mark: number, ..self.trailer(task) }, |out| {
            put_task(out, task).u64(start.0).u64(*length).u64(perf_offset);
            match build_id {
                Some((bytes, length)) => out.u32(length.into()).bytes(&bytes),
                None => out.u64(0).u64(module.evidence.inode.unwrap_or(0)).u64(0),
            };
            out.u32(protection).u32(MAP_PRIVATE).padded(shortened(&path, LONGEST_PATH));
        });
    }

    fn life(&mut self, kind: u32, task: Task, parent: Task) {
        self.excess(task, parent, None);
        let trailer = self.trailer(task);
        self.trailed(kind, 0, trailer, |out| {
            out.u32(task.process.0)
                .u32(parent.process.0)
                .u32(task.thread.0 as u32)
                .u32(parent.thread.0 as u32);
            out.u64(trailer.time.0);
        });
    }

    fn name(&mut self, task: Task, name: &str) {
        let misc = self.exec.take().map_or(0, |_| misc::COMM_EXEC);
        self.excess(task, NOBODY, None);
        self.trailed(kind::COMM, misc, self.trailer(task), |out| {
            _ = put_task(out, task).padded(shortened(name, 1024))
        });
    }

    fn unnamed_exec(&mut self) {
        if let Some(process) = self.exec.take() {
            self.note(tag::EXEC, |out| _ = out.u32(process.0));
        }
    }

    fn switch(&mut self, task: Task, time: Timestamp, switch: SwitchKind) {
        let misc = match switch {
            SwitchKind::In => 0,
            SwitchKind::Blocked => misc::SWITCH_OUT,
            SwitchKind::Preempted => misc::SWITCH_OUT | misc::PREEMPTED,
        };
        self.latest = self.latest.max(time);
        self.excess(task, NOBODY, None);
        self.trailed(kind::SWITCH, misc, Trailer { task, time, mark: 0 }, |_| {});
    }

    fn loss(&mut self, loss: Loss) {
        let (trailer, id) = (self.trailer(NOBODY), tables::id(0));
        match loss {
            Loss::Dropped(count) => self.trailed(kind::LOST, 0, trailer, |out| _ = out.u64(id).u64(count)),
            Loss::Throttled => {
                self.trailed(kind::THROTTLE, 0, trailer, |out| _ = out.u64(trailer.time.0).u64(id).u64(id));
            }
        }
    }
}

#[derive(Clone, Copy)]
struct Trailer {
    task: Task,
    time: Timestamp,
    mark: u32,
}

fn put_task(out: &mut Vec<u8>, task: Task) -> &mut Vec<u8> {
    out.u32(task.process.0).u32(task.thread.0 as u32)
}

impl<W: Write + Seek> Sink for Writer<W> {
    fn take(&mut self, record: Record) {
        if !matches!(&record, Record::Name(task, _) if Some(task.process) == self.exec) {
            self.unnamed_exec();
        }
        match record {
            Record::Event(event) => self.event(event),
            Record::Sample(sample) => self.sample(&sample),
            Record::Map(mapping) => self.map(&mapping, false),
            Record::DataMap(mapping) if self.extras.accesses => self.map(&mapping, true),
            Record::DataMap(_) => {}
            Record::Fork { parent, child } => self.life(kind::FORK, child, parent),
            Record::Exec(process) => self.exec = Some(process),
            Record::Name(task, name) => self.name(task, &name),
            Record::Exit(task) => self.life(kind::EXIT, task, task),
            Record::Switch(task, time, switch) => self.switch(task, time, switch),
            Record::Loss(loss) => self.loss(loss),
            Record::Gap(gap) => self.note(tag::GAP, |out| note::put_text(out, &gap)),
            Record::Warning(warning) => self.note(tag::WARNING, |out| note::put_text(out, &warning)),
        }
        if self.buffer.len() >= BUFFER_BYTES || self.latest.since(self.flushed) >= FLUSH_INTERVAL {
            self.flush();
        }
    }
}
