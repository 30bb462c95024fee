//! Follows processes and threads through the steps, and gives the samples of those that are wanted, each after
//! its thread's name and the images that it touches.

use std::collections::{BTreeMap, HashMap};
use std::time::Duration;

use super::images::{Images, Space};
use super::trace::{Interrupt, Step, UserStack};
use crate::darwin::machine::{Machine, before_nul};
use crate::darwin::{DarwinSys, Timebase};
use crate::sampling::{Completeness, Image, Item, Obtained, Sample, Stacks};
use crate::{Cause, CpuSet, Modes, ProcessId, Reason, ThreadId};

const KERNEL: ProcessId = ProcessId(0);
/// Below the bits in which arm64e signs a pointer.
const ADDRESS_BITS: u64 = (1 << 47) - 1;
const MOST_LISTED_THREADS: usize = 1 << 12;

pub(super) enum Audience {
    /// The adopted process and all that it starts.
    Family,
    /// One process, less one thread.
    Process(ProcessId, Option<ThreadId>),
    /// Whatever runs on these CPUs, or on any.
    Cpus(Option<CpuSet>),
}

impl Audience {
    pub(super) fn only_process(&self) -> Option<ProcessId> {
        if let Self::Process(process, _) = self { Some(*process) } else { None }
    }
}

#[derive(Default)]
struct Process {
    lifetime: Option<u64>,
    name: Option<String>,
    space: Space,
}

struct Thread {
    process: ProcessId,
    is_named: bool,
    /// Until the thread returns to user mode, where its user stack is taken.
    waiting: Vec<Interrupt>,
}

struct EventRule {
    weight: u64,
    /// A timer fires in both modes, whichever was asked for.
    only_mode: Option<Modes>,
}

pub(super) struct Collector<S> {
    sys: S,
    timebase: Timebase,
    has_link_register: bool,
    audience: Audience,
    events: Vec<EventRule>,
    keeps_stacks: bool,
    images: Images,
    /// Only those that are wanted, as are the threads.
    processes: HashMap<ProcessId, Process>,
    threads: BTreeMap<ThreadId, Thread>,
    /// For each process, the steps still to come that replace its program.
    coming_execs: HashMap<ProcessId, usize>,
    latest: Duration,
    has_kernel_image: bool,
    has_lost: bool,
}

impl<S: DarwinSys> Collector<S> {
    pub(super) fn new(
        sys: &S,
        machine: &Machine,
        timebase: Timebase,
        audience: Audience,
        obtained: &Obtained,
        weights: Vec<u64>,
    ) -> Self {
        let events = obtained.events.iter().zip(weights).map(|(event, weight)| EventRule {
            weight,
            only_mode: event.scope.modes().filter(|modes| event.is_clock && *modes != Modes::All),
        });
        let mut collector = Self {
            sys: sys.clone(),
            timebase,
            has_link_register: machine.is_apple_silicon,
            audience,
            events: events.collect(),
            keeps_stacks: obtained.stacks != Stacks::None,
            images: Images::new(sys),
            processes: HashMap::new(),
            threads: BTreeMap::new(),
            coming_execs: HashMap::new(),
            latest: Duration::ZERO,
            has_kernel_image: false,
            has_lost: false,
        };
        collector.audience.only_process().into_iter().for_each(|process| collector.adopt(process));
        collector
    }

    pub(super) fn adopt(&mut self, process: ProcessId) {
        self.processes.entry(process).or_default();
        let mut ids = vec![0; MOST_LISTED_THREADS];
        let count = self.sys.thread_ids(process, &mut ids).unwrap_or(0);
        for id in ids.into_iter().take(count) {
            self.thread(ThreadId(id), process);
        }
    }

    fn thread(&mut self, id: ThreadId, process: ProcessId) -> &mut Thread {
        self.threads.entry(id).or_insert(Thread { process, is_named: false, waiting: Vec::new() })
    }

    fn process_of(&mut self, thread: ThreadId) -> Option<&mut Process> {
        self.processes.get_mut(&self.threads.get(&thread)?.process)
    }

    pub(super) fn take(&mut self, steps: Vec<(ThreadId, Step)>, items: &mut Vec<Item>) {
        for (_, step) in &steps {
            if let Step::Exec(process) = step {
                *self.coming_execs.entry(*process).or_default() += 1;
            }
        }
        for (thread, step) in steps {
            match step {
                Step::Interrupt(interrupt) => self.interrupt(thread, interrupt, items),
                Step::UserStack(stack) => self.give(thread, Some(&stack), items),
                Step::NewThread { thread: new, process, lifetime } => {
                    self.new_thread(thread, new, process, lifetime, items)
                }
                Step::Exec(process) => self.exec(thread, process, items),
                Step::ExecName(name) => {
                    self.process_of(thread).into_iter().for_each(|own| own.name = Some(name.clone()))
                }
                Step::ThreadEnd(ended) => {
                    self.give(ended, None, items);
                    self.threads.remove(&ended);
                }
                Step::Image { start, uuid, file } => {
                    self.process_of(thread).into_iter().for_each(|own| own.space.load(start, uuid, file))
                }
                Step::ImageGone { start } => {
                    self.process_of(thread).into_iter().for_each(|own| own.space.unload(start))
                }
                Step::SharedCache { start, uuid } => self
                    .process_of(thread)
                    .into_iter()
                    .for_each(|own| own.space.shared_cache = Some((start, uuid))),
                Step::Lost => self.lose(items),
            }
        }
        self.coming_execs.clear();
    }

    fn interrupt(&mut self, thread: ThreadId, interrupt: Interrupt, items: &mut Vec<Item>) {
        let process = interrupt.process;
        let is_wanted = match &self.audience {
            Audience::Family => self.processes.contains_key(&process),
            Audience::Process(_, excluded) => {
                self.processes.contains_key(&process) && *excluded != Some(thread)
            }
            Audience::Cpus(cpus) => cpus.as_ref().is_none_or(|cpus| cpus.contains(interrupt.cpu)),
        };
        let mode = if interrupt.kernel_stack.is_empty() { Modes::User } else { Modes::Kernel };
        let rule = (interrupt.action as usize).checked_sub(1).and_then(|index| self.events.get(index));
        if is_wanted && rule.is_some_and(|rule| rule.only_mode.is_none_or(|only| only == mode)) {
            self.processes.entry(process).or_default();
            self.thread(thread, process).waiting.push(interrupt);
            if process == KERNEL {
                self.give(thread, Some(&UserStack::default()), items);
            }
        }
    }

    fn new_thread(
        &mut self,
        creator: ThreadId,
        new: ThreadId,
        id: ProcessId,
        lifetime: u64,
        items: &mut Vec<Item>,
    ) {
        if self.processes.get(&id).is_some_and(|known| known.lifetime.is_some_and(|own| own != lifetime)) {
            self.replace_program(id, items);
            self.processes.remove(&id);
        }
        if !self.processes.contains_key(&id) {
            let parent =
                self.process_of(creator).map(|parent| (parent.name.clone(), parent.space.inherited()));
            let (name, space) = match (&self.audience, parent) {
                (Audience::Process(..), _) | (Audience::Family, None) => return,
                (_, parent) => parent.unwrap_or_default(),
            };
            self.processes.insert(id, Process { lifetime: None, name, space });
        }
        self.processes.entry(id).or_default().lifetime = Some(lifetime);
        self.thread(new, id);
    }

    fn exec(&mut self, thread: ThreadId, id: ProcessId, items: &mut Vec<Item>) {
        self.replace_program(id, items);
        self.coming_execs.entry(id).and_modify(|count| *count -= 1);
        if let Some(process) = self.processes.get_mut(&id) {
            process.name = None;
            self.thread(thread, id).is_named = false;
        }
    }

    fn replace_program(&mut self, id: ProcessId, items: &mut Vec<Item>) {
        self.give_up_waiting(|process| process == id, items);
        let former = self.processes.get_mut(&id).map(|process| std::mem::take(&mut process.space));
        items.extend(former.filter(Space::has_given_images).map(|_| Item::Exec(id)));
    }

    /// An exec or an unloading may be among the lost records, so images are looked up afresh.
    fn lose(&mut self, items: &mut Vec<Item>) {
        self.give_up_waiting(|_| true, items);
        for (id, process) in &mut self.processes {
            items.extend(std::mem::take(&mut process.space).has_given_images().then_some(Item::Exec(*id)));
        }
        if !std::mem::replace(&mut self.has_lost, true) {
            let text = "the kernel's trace buffer filled: an unknown number of samples is lost, and so is any \
                        process that began meanwhile";
            items.push(Item::Warning(
                Reason::new(Cause::Imprecise, text).with_remedy("sample less often, or raise -m"),
            ));
        }
    }

    /// Gives the samples that have no user stack yet, without one.
    pub(super) fn give_up_waiting(&mut self, is_of: impl Fn(ProcessId) -> bool, items: &mut Vec<Item>) {
        let waiting =
            self.threads.iter().filter(|(_, thread)| !thread.waiting.is_empty() && is_of(thread.process));
        let waiting: Vec<ThreadId> = waiting.map(|(id, _)| *id).collect();
        waiting.into_iter().for_each(|thread| self.give(thread, None, items));
    }

    fn give(&mut self, id: ThreadId, stack: Option<&UserStack>, items: &mut Vec<Item>) {
        let Some(thread) = self.threads.get_mut(&id).filter(|thread| !thread.waiting.is_empty()) else {
            return;
        };
        let (process, interrupts) = (thread.process, std::mem::take(&mut thread.waiting));
        if !std::mem::replace(&mut thread.is_named, true) {
            items.extend(self.name_of(process, id).map(|name| Item::Name(process, id, name)));
        }
        let user_stack = stack.map_or(Vec::new(), |stack| self.place(process, stack, items));
        let completeness = match stack {
            _ if !self.keeps_stacks => Completeness::NotRecorded,
            None | Some(UserStack { is_broken: true, .. }) => Completeness::Broken,
            Some(UserStack { is_too_deep: true, .. }) => Completeness::TooDeep,
            Some(_) => Completeness::Unknown,
        };
        for Interrupt { action, ticks, cpu, mut kernel_stack, .. } in interrupts {
            let mut user_stack = user_stack.clone();
            if !self.keeps_stacks {
                kernel_stack.truncate(1);
                user_stack.truncate(1 - kernel_stack.len());
            }
            if !kernel_stack.is_empty() && !std::mem::replace(&mut self.has_kernel_image, true) {
                // kperf takes the slide off, so these addresses are those of the kernel's file.
                let path = "[kernel]".to_owned();
                items.push(Item::Image(Image {
                    process: None,
                    start: 0,
                    length: u64::MAX,
                    path,
                    uuid: None,
                }));
            }
            // A thread can block for any time before its user stack is taken. Its sample is then given late,
            // with a later time, so that all others need not be held back.
            self.latest = self.latest.max(Duration::from_nanos(self.timebase.nanoseconds(ticks)));
            let event = action as usize - 1;
            items.push(Item::Sample(Sample {
                event,
                process,
                thread: id,
                time: self.latest,
                cpu: Some(cpu),
                weight: self.events[event].weight,
                kernel_stack,
                user_stack,
                completeness,
            }));
        }
    }

    fn name_of(&self, process: ProcessId, thread: ThreadId) -> Option<String> {
        let own = self.sys.thread_info(process, thread).map(|info| before_nul(&info.name));
        let own = own.ok().filter(|name| !name.is_empty());
        own.or_else(|| self.processes.get(&process)?.name.clone())
            .or_else(|| self.sys.process_name(process).ok())
    }

    /// Gives the stack's frames, and first the images that hold them.
    fn place(&mut self, id: ProcessId, stack: &UserStack, items: &mut Vec<Item>) -> Vec<u64> {
        let Some(process) = self.processes.get_mut(&id) else { return stack.frames.clone() };
        let is_current = self.coming_execs.get(&id).is_none_or(|count| *count == 0);
        let mut find =
            |address| self.images.find(&self.sys, id, &mut process.space, is_current, address, items);
        let mut frames: Vec<u64> =
            stack.frames.iter().take(if self.keeps_stacks { usize::MAX } else { 1 }).copied().collect();
        frames.iter().skip(1).for_each(|address| drop(find(*address)));
        let Some(running) = frames.first().copied() else { return frames };
        // A function with no frame of its own has its caller in the link register alone. In any other, that
        // register holds the first return address again, or one within the function itself.
        let (innermost, link) = (find(running), stack.link & ADDRESS_BITS);
        if self.keeps_stacks
            && self.has_link_register
            && link.is_multiple_of(4)
            && frames.get(1) != Some(&link)
        {
            let caller = link.checked_sub(4).and_then(&mut find);
            if innermost
                .zip(caller)
                .is_some_and(|(own, caller)| own.is_other_function(running, &caller, link - 4))
            {
                frames.insert(1, link);
            }
        }
        frames
    }
}
