//! Holds samples until their stacks are in, and all that follows them, so that the order is kept.
//!
//! A stack is an event of its own that names its sample's thread and time. For a sample in the kernel it
//! comes in halves. The user half is walked when the thread next leaves the kernel, once for all the samples
//! of that visit, and may name the time of any event in it.
//!
//! ```text
//! sample 1, kernel half 1, sample 2, kernel half 2, … user half ─► both samples
//! ```

use std::collections::VecDeque;
use std::rc::Rc;
use std::time::Duration;

use cyclometer::{CpuId, ProcessId, ThreadId};
use rustc_hash::FxHashMap;

use super::happening::{Image, SourceId};
use super::images::{Occupant, Space};
use super::sources::Sources;
use super::tasks::{self, IDLE, UNKNOWN_PROCESS};
use super::{PointerSize, Ticks};
use crate::module::{AddressRole, RelativeAddress, VirtualAddress};
use crate::record::{
    Completeness, DescribedFrame, EventId, Record, Sample, Sink, StackEntry, TakenBranch, Task, Timestamp,
};

/// For a stack that is walked on the way out of the sample's interrupt; the thread may be preempted first.
const PATIENCE: Duration = Duration::from_secs(2);
/// For a thread to leave the kernel.
const PATIENCE_WITH_KERNEL: Duration = Duration::from_secs(30);
const MOST_HELD: usize = 1 << 18;
/// `ETW_STACK_SW_ARRAY_SIZE`: a walk may stop here.
const DEPTH_LIMIT: usize = 192;

#[derive(Clone, Default)]
pub(super) enum Half {
    #[default]
    Absent,
    /// In the cache under a key that was never spelled out.
    Undefined,
    Walked(Rc<[u64]>),
}

impl Half {
    fn addresses(&self) -> &[u64] {
        if let Self::Walked(addresses) = self { addresses } else { &[] }
    }

    fn is_absent(&self) -> bool {
        matches!(self, Self::Absent)
    }
}

pub(super) struct Observation {
    pub(super) source: SourceId,
    pub(super) weight: u64,
    pub(super) task: Task,
    pub(super) cpu: CpuId,
    pub(super) ticks: Ticks,
    pub(super) time: Timestamp,
    /// Absent for a switch, which is a sample only if a stack comes for it.
    pub(super) address: Option<u64>,
    pub(super) pointers: PointerSize,
    pub(super) is_interrupt: bool,
    pub(super) kernel: Half,
    pub(super) user: Half,
    pub(super) branches: Vec<TakenBranch>,
}

pub(super) enum Entry {
    Sample(Observation),
    Record(Record),
    /// An image and its `Map` record. That is dropped for a rundown of an image that is already mapped.
    Image {
        image: Box<Image>,
        record: Box<Record>,
        is_rundown: bool,
    },
    Unload(Box<Image>),
}

/// What a stack names its sample by. The idle threads share an id, and differ by CPU.
type Key = (ThreadId, Ticks, Option<CpuId>);

fn key(thread: ThreadId, time: Ticks, cpu: CpuId) -> Key {
    (thread, time, (thread == IDLE).then_some(cpu))
}

/// Counts entries since the start.
type Serial = u64;

#[derive(Default)]
pub(super) struct Backlog {
    entries: VecDeque<Entry>,
    first: Serial,
    samples: FxHashMap<Key, Serial>,
    /// Each thread's samples that wait for it to leave the kernel, in the order of their kernel halves.
    in_kernel: FxHashMap<ThreadId, VecDeque<Serial>>,
    /// As of the first entry.
    spaces: FxHashMap<Option<ProcessId>, Space>,
    /// Once there are branch records, a sample waits for its own, which may come after its stack.
    expects_branches: bool,
    pub(super) undefined_stacks: u64,
}

impl Backlog {
    pub(super) fn push(&mut self, entry: Entry) {
        if let Entry::Sample(sample) = &entry {
            if !sample.is_in_kernel() {
                self.end_visit(sample.task.thread);
            }
            self.samples.insert(sample.key(), self.first + self.entries.len() as u64);
        }
        self.entries.push_back(entry);
    }

    /// No user half that comes from now on is that of the thread's earlier samples.
    pub(super) fn end_visit(&mut self, thread: ThreadId) {
        self.in_kernel.remove(&thread);
    }

    fn sample(&mut self, serial: Serial) -> Option<&mut Observation> {
        match self.entries.get_mut(serial.checked_sub(self.first)? as usize)? {
            Entry::Sample(sample) => Some(sample),
            _ => None,
        }
    }

    /// Takes the stack of any event, sample or not.
    pub(super) fn attach(&mut self, task: Task, time: Ticks, cpu: CpuId, kernel: Half, user: Half) {
        let own = self.samples.get(&key(task.thread, time, cpu)).copied();
        if let Some(serial) = own
            && let Some(sample) = self.sample(serial)
        {
            if sample.task.process == UNKNOWN_PROCESS {
                sample.task.process = task.process;
            }
            if sample.kernel.is_absent() && !kernel.is_absent() {
                sample.kernel = kernel;
                if sample.user.is_absent() && sample.has_user_side() {
                    self.in_kernel.entry(task.thread).or_default().push_back(serial);
                }
            }
        }
        if !user.is_absent() {
            for serial in self.in_kernel.remove(&task.thread).into_iter().flatten().chain(own) {
                if let Some(sample) = self.sample(serial).filter(|sample| sample.user.is_absent()) {
                    sample.user = user.clone();
                }
            }
        }
    }

    /// Takes the branch record of any event, sample or not.
    pub(super) fn attach_branches(
        &mut self,
        task: Task,
        time: Ticks,
        cpu: CpuId,
        branches: Vec<TakenBranch>,
    ) {
        self.expects_branches = true;
        let own = self.samples.get(&key(task.thread, time, cpu)).copied();
        if let Some(sample) = own.and_then(|serial| self.sample(serial)) {
            if sample.task.process == UNKNOWN_PROCESS {
                sample.task.process = task.process;
            }
            sample.branches = branches;
        }
    }

    /// Passes on what can gain nothing by waiting beyond `now`; without a time, everything.
    pub(super) fn release(&mut self, now: Option<Timestamp>, sources: &mut Sources, sink: &mut dyn Sink) {
        loop {
            if let (Some(Entry::Sample(sample)), Some(now)) = (self.entries.front(), now)
                && (sample.user.is_absent() || self.expects_branches && sample.branches.is_empty())
                && self.entries.len() <= MOST_HELD
            {
                let is_in_visit =
                    || self.in_kernel.get(&sample.task.thread).and_then(VecDeque::front) == Some(&self.first);
                let age = now.since(sample.time);
                if age < PATIENCE || (age < PATIENCE_WITH_KERNEL && is_in_visit()) {
                    return;
                }
            }
            let Some(entry) = self.entries.pop_front() else { return };
            self.pass_on(entry, sources, sink);
            self.first += 1;
        }
    }

    fn pass_on(&mut self, entry: Entry, sources: &mut Sources, sink: &mut dyn Sink) {
        match entry {
            Entry::Sample(sample) => {
                self.forget(&sample);
                let is_undefined = |half| matches!(half, &Half::Undefined);
                let lacks_half = is_undefined(&sample.kernel) || is_undefined(&sample.user);
                self.undefined_stacks += u64::from(lacks_half);
                let Some(address) = sample.address.or(sample.kernel.addresses().first().copied()) else {
                    return;
                };
                let spaces = [None, Some(sample.task.process)].map(|owner| self.spaces.get(&owner));
                let mut sample = sample.resolve(sources.event(sample.source, sink), address, spaces);
                if lacks_half {
                    sample.completeness = Completeness::Broken;
                }
                sink.take(Record::Sample(sample));
            }
            Entry::Record(record) => {
                if let Record::Exec(process) = record {
                    self.spaces.remove(&Some(process));
                }
                sink.take(record);
            }
            Entry::Image { image, record, is_rundown } => {
                let space = self.spaces.entry(image.owner()).or_default();
                if !(is_rundown && space.holds(&image)) {
                    space.load(&image);
                    sink.take(*record);
                }
            }
            Entry::Unload(image) => self.spaces.entry(image.owner()).or_default().unload(&image),
        }
    }

    fn forget(&mut self, sample: &Observation) {
        if self.samples.get(&sample.key()) == Some(&self.first) {
            self.samples.remove(&sample.key());
        }
        if let Some(waiting) = self.in_kernel.get_mut(&sample.task.thread) {
            while waiting.front().is_some_and(|&serial| serial <= self.first) {
                waiting.pop_front();
            }
        }
    }
}

impl Observation {
    fn key(&self) -> Key {
        key(self.task.thread, self.ticks, self.cpu)
    }

    fn is_in_kernel(&self) -> bool {
        self.address.is_none_or(|address| self.pointers.is_kernel(address))
    }

    /// An interrupt's work is not called by the thread that it happens to meet.
    fn has_user_side(&self) -> bool {
        !self.is_interrupt && !tasks::is_kernel_only(self.task.process)
    }

    fn resolve(
        &self,
        event: EventId,
        sampled: u64,
        [kernel_space, user_space]: [Option<&Space>; 2],
    ) -> Sample {
        let (kernel, user) = (self.kernel.addresses(), self.user.addresses());
        let mut stack = Vec::with_capacity(1 + kernel.len() + user.len());
        let mut extend = |first: u64, callers: &[u64], space: Option<&Space>, is_kernel: bool| {
            let roles = std::iter::once(AddressRole::Executing).chain(std::iter::repeat(AddressRole::Return));
            stack.extend(std::iter::once(&first).chain(callers).zip(roles).map(|(&address, role)| {
                if space.and_then(|space| space.occupant(address)) == Some(Occupant::Vacated) {
                    let address = Some((RelativeAddress(address), role));
                    StackEntry::Described(Box::new(DescribedFrame { address, ..DescribedFrame::default() }))
                } else if is_kernel {
                    StackEntry::Kernel(VirtualAddress(address), role)
                } else {
                    StackEntry::User(VirtualAddress(address), role)
                }
            }));
        };
        if self.is_in_kernel() {
            // Frames before the sampled address are those of the sampling interrupt.
            let own = kernel.iter().position(|&address| address == sampled);
            extend(sampled, &kernel[own.map_or(0, |own| own + 1)..], kernel_space, true);
            if let Some((&first, callers)) = user.split_first() {
                extend(first, callers, user_space, false);
            }
        } else {
            extend(sampled, user.strip_prefix(&[sampled]).unwrap_or(user), user_space, false);
        }
        Sample {
            event,
            task: self.task,
            time: Some(self.time),
            cpu: Some(self.cpu),
            count: 1,
            weight: self.weight,
            stack,
            access: None,
            branches: self.branches.clone(),
            completeness: self.completeness(kernel_space, user_space),
        }
    }

    /// Windows does not say why a walk ended. Like PerfView, this goes by the image of the outermost frame.
    fn completeness(&self, kernel_space: Option<&Space>, user_space: Option<&Space>) -> Completeness {
        let (kernel, user) = (self.kernel.addresses(), self.user.addresses());
        let (outer, space) = if user.is_empty() { (kernel, kernel_space) } else { (user, user_space) };
        let space = space.filter(|space| space.has_root);
        let is_rooted = matches!(outer, [_, .., root] if space.and_then(|space| space.occupant(*root)) == Some(Occupant::Root));
        if outer.is_empty() {
            Completeness::NotRecorded
        } else if kernel.len() >= DEPTH_LIMIT || user.len() == DEPTH_LIMIT {
            Completeness::TooDeep
        } else if user.is_empty() && self.has_user_side() {
            Completeness::Broken
        } else if is_rooted {
            Completeness::Complete
        } else if kernel.len() + user.len() >= DEPTH_LIMIT {
            Completeness::TooDeep
        } else if space.is_some() {
            Completeness::Broken
        } else {
            Completeness::Unknown
        }
    }
}
