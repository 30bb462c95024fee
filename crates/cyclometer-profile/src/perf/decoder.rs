//! From the kernel's records, live or saved, to [`Record`]s.

use cyclometer::{ProcessId, ThreadId};

use super::abi::{aux, context, field, kind, misc, read};
use super::events::Events;
use super::framing::Raw;
use super::maps::Modules;
use super::nodes::Nodes;
use super::spe::{Buffer, Spe};
use super::stack::{self, Unwound};
use super::{Attr, SampleFields, fields};
use crate::bytes::{Bytes, text};
use crate::module::AddressRole;
use crate::record::{Completeness, Loss, Record, Sample, Sink, StackEntry, SwitchKind, Task, Timestamp};
use crate::spe::{Midr, Operation};
use crate::symbols::{self, Search};
use crate::unwind::{self, Architecture, Unwinder};

/// `perf record --off-cpu` dates its sums from here, to put them last.
const NO_REAL_TIME: Timestamp = Timestamp(u64::MAX << 32);

/// Sees every field of each sample, just before the sink gets its [`Record`].
pub type Observer<'a> = &'a mut dyn FnMut(&Attr, &SampleFields<'_>);

/// Decodes records that are already in order of time.
pub struct Decoder {
    pub(super) events: Events,
    pub(super) modules: Modules,
    pub(super) nodes: Nodes,
    pub(super) spe: Spe,
    /// As `uname -m` gave it.
    pub(super) machine: Option<String>,
    /// simpleperf's stacks also hold addresses in bytecode, which is not executable.
    pub(super) keeps_data_maps: bool,
    /// What a sink that takes kernel events calls each event, if it wants it.
    pub(super) kinds: Vec<Option<crate::trace::KindId>>,
    /// Until the first record, when the unwinder takes it.
    search: Option<Search>,
    unwinder: Option<Unwinder>,
    warned: Vec<&'static str>,
    pub(super) malformed: u64,
    orphaned: u64,
    lost: u64,
    /// perf's closing totals, which repeat what `LOST` records said.
    lost_in_all: u64,
}

impl Default for Decoder {
    fn default() -> Self {
        Self::new()
    }
}

impl Decoder {
    /// For records from this machine's kernel.
    pub fn new() -> Self {
        let mut decoder = Self::for_file(Search::default());
        decoder.modules.host = symbols::host_name();
        decoder.machine = Some(std::env::consts::ARCH.into());
        decoder
    }

    pub(super) fn for_file(search: Search) -> Self {
        Self {
            events: Events::default(),
            modules: Modules::default(),
            nodes: Nodes::default(),
            spe: Spe::default(),
            machine: None,
            keeps_data_maps: false,
            kinds: Vec::new(),
            search: Some(search),
            unwinder: None,
            warned: Vec::new(),
            malformed: 0,
            orphaned: 0,
            lost: 0,
            lost_in_all: 0,
        }
    }

    /// Declares an event by its `perf_event_attr` and the ids of its descriptors, before any record.
    pub fn declare(&mut self, attr: &[u8], ids: &[u64], name: &str, sink: &mut dyn Sink) {
        let index = self.events.add(Attr::parse(attr), ids.iter().copied());
        self.events.name(index, name.into());
        self.events.declare_all(sink);
    }

    /// Decodes one record, header and all.
    pub fn decode(&mut self, record: &[u8], sink: &mut dyn Sink) {
        match Raw::first(record) {
            Some((record, _)) => self.take(record, &mut |_, _| {}, sink),
            None => self.malformed += 1,
        }
    }

    /// Reports what could not be decoded or unwound. Call it once, after the last record.
    pub fn finish(&mut self, sink: &mut dyn Sink) {
        sink.kernel_events().into_iter().for_each(|receiver| self.declare_tracepoints(receiver));
        self.events.declare_all(sink);
        if self.lost_in_all > self.lost {
            sink.take(Record::Loss(Loss::Dropped(self.lost_in_all - self.lost)));
        }
        for (count, what) in
            [(self.malformed, "damaged records"), (self.orphaned, "samples of no known event")]
        {
            if count > 0 {
                sink.take(Record::Gap(format!("{what} were left out ({count})")));
            }
        }
        for problem in self.unwinder.iter().flat_map(Unwinder::problems) {
            sink.take(Record::Warning(problem.to_string()));
        }
    }

    pub(super) fn warn_once(&mut self, warning: &'static str, sink: &mut dyn Sink) {
        self.tell_once(Record::Warning, warning, sink);
    }

    pub(super) fn tell_gap_once(&mut self, gap: &'static str, sink: &mut dyn Sink) {
        self.tell_once(Record::Gap, gap, sink);
    }

    fn tell_once(&mut self, record: fn(String) -> Record, text: &'static str, sink: &mut dyn Sink) {
        if !self.warned.contains(&text) {
            self.warned.push(text);
            sink.take(record(text.into()));
        }
    }

    pub(super) fn take(&mut self, record: Raw<'_>, observer: Observer<'_>, sink: &mut dyn Sink) {
        if let Some(search) = self.search.take() {
            self.unwinder = self.architecture().map(|architecture| Unwinder::new(architecture, search));
        }
        let decoded = match record.kind {
            kind::SAMPLE => self.sample(record, observer, sink),
            kind::MMAP | kind::MMAP2 | kind::KSYMBOL => self.map(record, sink),
            kind::COMM | kind::FORK | kind::EXIT => self.task(record, sink),
            kind::SWITCH | kind::SWITCH_CPU_WIDE => self.switch(record, sink),
            kind::LOST | kind::LOST_SAMPLES | kind::THROTTLE => self.loss(record, sink),
            kind::ITRACE_START => self.start_of_trace(record),
            kind::AUX if self.spe.pmu.is_some() => self.gap_in_trace(record, sink),
            _ => Some(()),
        };
        self.malformed += u64::from(decoded.is_none());
    }

    /// Absent if no event copies stacks.
    fn architecture(&self) -> Option<Architecture> {
        let attr = self.events.attrs().find(|attr| attr.samples(field::STACK_USER))?;
        match &self.machine {
            Some(machine) => Architecture::from_name(machine),
            // A file that was cut short has lost the name, but each architecture has its own registers.
            None => [Architecture::X86_64, Architecture::Arm64]
                .into_iter()
                .find(|architecture| architecture.register_mask() == Some(attr.user_registers))
                .or(match attr.user_registers {
                    0xff_0fff => Some(Architecture::X86_64),
                    0x1_ffff_ffff | 0x4001_ffff_ffff => Some(Architecture::Arm64),
                    _ => None,
                }),
        }
    }

    fn emit(&mut self, record: Record, sink: &mut dyn Sink) {
        if let Some(unwinder) = &mut self.unwinder {
            unwinder.follow(&record);
        }
        sink.take(record);
    }

    fn sample(&mut self, record: Raw<'_>, observer: Observer<'_>, sink: &mut dyn Sink) -> Option<()> {
        let Some((index, attr)) = self.events.of(record) else {
            self.orphaned += 1;
            return Some(());
        };
        let fields = SampleFields::parse(&attr, record.misc, record.body)?;
        if let Some(receiver) = sink.kernel_events() {
            self.pass_tracepoint(index, &fields, receiver);
            return Some(());
        }
        let task = fields.task.unwrap_or(fields::task(u64::MAX));
        if fields.chain.is_some_and(stack::is_deferred) {
            let warning =
                "deferred call chains are not read, so stacks end in the kernel; record without `defer`";
            self.warn_once(warning, sink);
        }
        let unwound = self.unwind(task.process, &fields, sink);
        let (stack, completeness) = stack::of(&attr, &fields, unwound);
        self.events.declare_all(sink);
        observer(&attr, &fields);
        let time = fields.time.filter(|&time| time < NO_REAL_TIME);
        let access =
            fields.access().map(|access| self.nodes.place(access, fields.physical_address, fields.cpu));
        let sample = |event, weight, stack| {
            Record::Sample(Sample {
                event,
                task,
                time,
                cpu: fields.cpu,
                count: 1,
                weight,
                stack,
                completeness,
                access: access.clone(),
                branches: fields.taken_branches(&attr),
            })
        };
        match fields.counts.filter(|_| attr.read_format & read::ID != 0) {
            // As in perf, each member that has grown gets a sample that weighs its growth.
            Some(counts) => {
                for count in counts.iter() {
                    if let Some((index, growth)) = self.events.growth(count, task.thread) {
                        let event = self.events.declare(index, sink);
                        self.emit(sample(event, growth, stack.clone()), sink);
                    }
                }
            }
            None => {
                let event = self.events.declare(index, sink);
                self.emit(sample(event, fields.period.or(attr.fixed_period()).unwrap_or(1), stack), sink);
            }
        }
        Some(())
    }

    /// Makes a sample of what SPE recorded.
    pub(super) fn operation(&mut self, operation: &Operation, buffer: Buffer, sink: &mut dyn Sink) {
        let event = self.events.attrs().copied().enumerate().find(|(_, attr)| Some(attr.pmu) == self.spe.pmu);
        let (Some((index, attr)), Some(pc)) = (event, operation.pc) else {
            self.orphaned += 1;
            return;
        };
        let task = self.spe.task(operation, buffer).unwrap_or_else(|guess| {
            let warning = "nothing tells which thread some SPE records are of, so that was guessed; record with `ts_enable=1` and `--switch-events`";
            self.warn_once(warning, sink);
            guess
        });
        let core = self.spe.core_of(buffer);
        let access = operation.access(core);
        if access.is_some() && !core.is_some_and(Midr::is_known) {
            self.warn_once(
                "this core's SPE data sources are not known, so levels beyond L1 are coarse",
                sink,
            );
        }
        let entry = if operation.is_kernel { StackEntry::Kernel } else { StackEntry::User };
        self.events.declare_all(sink);
        let sample = Sample {
            event: self.events.declare(index, sink),
            task,
            time: self.spe.time(operation),
            cpu: buffer.cpu,
            count: 1,
            weight: attr.fixed_period().unwrap_or(1),
            stack: vec![entry(pc, AddressRole::Executing)],
            completeness: Completeness::NotRecorded,
            access: access.map(|access| self.nodes.place(access, operation.physical_address, buffer.cpu)),
            branches: operation.branch().into_iter().collect(),
        };
        self.emit(Record::Sample(sample), sink);
    }

    fn start_of_trace(&mut self, record: Raw<'_>) -> Option<()> {
        self.arrive(fields::task(Bytes(record.body).u64()?), record);
        Some(())
    }

    /// Notes that `task` has the record's CPU from the record's time on.
    fn arrive(&mut self, task: Task, record: Raw<'_>) {
        let cpu =
            self.events.of(record).and_then(|(_, attr)| fields::trailing(&attr, field::CPU, record.body));
        if let Some((cpu, time)) = cpu.and_then(fields::cpu).zip(self.events.time(record)) {
            self.spe.arrive(task, cpu, time);
        }
    }

    fn gap_in_trace(&mut self, record: Raw<'_>, sink: &mut dyn Sink) -> Option<()> {
        let flags = Bytes(record.body).words(3)?.get(2)?;
        if flags & aux::TRUNCATED != 0 {
            sink.take(Record::Loss(Loss::Throttled));
        }
        if flags & aux::COLLISION != 0 {
            let warning = "SPE skipped samples that came while it followed a slow operation; record with a longer period";
            self.tell_gap_once(warning, sink);
        }
        Some(())
    }

    fn unwind(
        &mut self,
        process: ProcessId,
        sample: &SampleFields<'_>,
        sink: &mut dyn Sink,
    ) -> Option<Unwound> {
        let (registers, memory) = (sample.user_registers?, sample.user_stack?);
        // simpleperf unwinds into the chain, and drops the copy.
        if memory.is_empty()
            && sample.chain.is_some_and(|chain| chain.iter().any(|word| word == context::USER))
        {
            return None;
        }
        let Some(unwinder) = self.unwinder.as_mut().filter(|_| registers.is_64_bit) else {
            let warning = "copied stacks can be unwound only for 64-bit x86 and Arm code; record with `--call-graph fp`";
            self.warn_once(warning, sink);
            return Some((Vec::new(), Completeness::Broken));
        };
        let mut values = [0; 64];
        values.iter_mut().zip(registers.values.iter()).for_each(|(slot, value)| *slot = value);
        let values = &values[..registers.values.iter().len()];
        Some(unwinder.unwind(process, unwind::Registers { mask: registers.mask, values }, memory))
    }

    fn map(&mut self, record: Raw<'_>, sink: &mut dyn Sink) -> Option<()> {
        let is_guest = matches!(record.misc & misc::MODE, misc::GUEST_KERNEL | misc::GUEST_USER);
        if record.misc & misc::MAPS_TIMED_OUT != 0 {
            let warning = "perf gave up reading a process's mappings, so some code has no name; raise its `--proc-map-timeout`";
            self.warn_once(warning, sink);
        }
        let mapping = match record.kind {
            kind::KSYMBOL => self.modules.kernel_symbol(record)?,
            _ if is_guest => None,
            _ if record.misc & misc::MMAP_DATA != 0 && !self.keeps_data_maps => {
                sink.take(Record::DataMap(self.modules.mapping(record)?));
                None
            }
            _ => Some(self.modules.mapping(record)?),
        };
        mapping.into_iter().for_each(|mapping| self.emit(Record::Map(mapping), sink));
        Some(())
    }

    fn task(&mut self, record: Raw<'_>, sink: &mut dyn Sink) -> Option<()> {
        let mut body = Bytes(record.body);
        if record.kind == kind::COMM {
            let task = fields::task(body.u64()?);
            self.spe.meet(task);
            if record.misc & misc::COMM_EXEC != 0 {
                self.emit(Record::Exec(task.process), sink);
            }
            self.emit(Record::Name(task, text(body.0)), sink);
            return Some(());
        }
        let (child, parent) = child_and_parent(&mut body)?;
        self.spe.meet(child);
        if record.kind == kind::EXIT {
            self.emit(Record::Exit(child), sink);
        } else if record.misc & misc::FORK_SYNTHESIZED == 0 {
            // A task that ran before the recording began has its own name and mappings in the stream.
            self.emit(Record::Fork { parent, child }, sink);
        }
        Some(())
    }

    fn switch(&mut self, record: Raw<'_>, sink: &mut dyn Sink) -> Option<()> {
        let (_, attr) = self.events.of(record)?;
        let trailing = |field| fields::trailing(&attr, field, record.body);
        // A thread that has been reaped has no id left.
        let task = trailing(field::TID).map(fields::task).filter(|task| task.thread.0 != u64::from(u32::MAX));
        if let (Some(task), Some(time)) = (task, trailing(field::TIME)) {
            if self.spe.pmu.is_some() && switch_kind(record.misc) == SwitchKind::In {
                self.arrive(task, record);
            }
            sink.take(Record::Switch(task, Timestamp(time), switch_kind(record.misc)));
        }
        Some(())
    }

    fn loss(&mut self, record: Raw<'_>, sink: &mut dyn Sink) -> Option<()> {
        let mut body = Bytes(record.body);
        let first = body.u64()?;
        let is_total = || {
            let reads_losses =
                self.events.of(record).is_some_and(|(_, attr)| attr.read_format & read::LOST != 0);
            reads_losses && self.events.time(record).is_none()
        };
        match record.kind {
            kind::THROTTLE => sink.take(Record::Loss(Loss::Throttled)),
            kind::LOST => {
                let count = body.u64()?;
                self.lost = self.lost.saturating_add(count);
                sink.take(Record::Loss(Loss::Dropped(count)));
            }
            _ if record.misc & misc::LOST_TO_FILTER != 0 => {}
            _ if is_total() => self.lost_in_all = self.lost_in_all.saturating_add(first),
            _ => sink.take(Record::Loss(Loss::Dropped(first))),
        }
        Some(())
    }
}

/// The start of a `FORK` or `EXIT` record.
pub(super) fn child_and_parent(body: &mut Bytes<'_>) -> Option<(Task, Task)> {
    let (process, parent_process) = (body.u32()?, body.u32()?);
    let task = |process, thread: u32| Task { process: ProcessId(process), thread: ThreadId(thread.into()) };
    Some((task(process, body.u32()?), task(parent_process, body.u32()?)))
}

pub(super) fn switch_kind(misc: u16) -> SwitchKind {
    match (misc & misc::SWITCH_OUT != 0, misc & misc::PREEMPTED != 0) {
        (false, _) => SwitchKind::In,
        (true, false) => SwitchKind::Blocked,
        (true, true) => SwitchKind::Preempted,
    }
}
