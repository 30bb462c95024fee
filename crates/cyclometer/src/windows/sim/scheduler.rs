//! The simulated CPUs, threads, processes and job.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::time::Duration;

use super::{Kernel, Setup};
use crate::windows::{Affinity, CpuTimes, IoTotals, JobNotice, Memory, Priority};
use crate::{ProcessId, ThreadId};

pub(in crate::windows) const OWN_PROCESS: ProcessId = ProcessId(100);
pub(in crate::windows) const CALLER: ThreadId = ThreadId(104);
pub(super) const IDLE: ThreadId = ThreadId(0);
pub(super) const TICK: Duration = Duration::from_micros(15_625);
pub(in crate::windows) const CYCLE_TIME_PER_INSTRUCTION: u64 = 3;
/// The instructions that a sleep takes, half on each side of its switch.
pub(in crate::windows) const SLEEP_COST: u64 = 2_000;
/// The instructions that a change of affinity takes, half on each side of the move.
pub(in crate::windows) const MOVE_COST: u64 = 600;

pub(super) struct Cpu {
    pub(super) running: ThreadId,
    /// The thread that gets the CPU back when the running one leaves.
    preempted: Option<ThreadId>,
    /// A ready thread that goes before the preempted one.
    queued: Option<ThreadId>,
    /// Since power-on, and so far apart from one CPU to the next.
    pub(super) instructions: u64,
}

pub(in crate::windows) struct Thread {
    pub(super) process: ProcessId,
    pub(super) instructions: u64,
    pub(in crate::windows) switches: u32,
    pub(super) affinity: Affinity,
    pub(super) priority: Priority,
    pub(super) profilers: usize,
    pub(super) is_suspended: bool,
}

#[derive(Default)]
pub(in crate::windows) struct Process {
    pub(in crate::windows) memory: Memory,
    pub(in crate::windows) io: IoTotals,
    pub(in crate::windows) is_protected: bool,
    pub(in crate::windows) has_exited: bool,
    pub(super) instructions: u64,
    pub(super) handles: usize,
    pub(super) is_in_job: bool,
    pub(super) was_launched: bool,
}

#[derive(Default)]
pub(super) struct Job {
    pub(super) notices: VecDeque<JobNotice>,
    /// Members that have exited, and whose ids are in use again.
    pub(super) replaced: Vec<Process>,
    pub(super) is_spared: bool,
}

/// CPU time is charged in whole ticks.
pub(super) fn times(instructions: u64) -> CpuTimes {
    CpuTimes { user: TICK * (instructions / TICK.as_nanos() as u64) as u32, kernel: Duration::ZERO }
}

impl Kernel {
    pub(super) fn boot(setup: Setup) -> Self {
        let cpu = |index| Cpu {
            running: IDLE,
            preempted: None,
            queued: None,
            instructions: (index as u64 + 1) << 40,
        };
        let mut kernel = Self {
            cpus: (0..setup.processors.len()).map(cpu).collect(),
            setup,
            time: 1_000_000_000_000,
            threads: BTreeMap::new(),
            processes: BTreeMap::new(),
            job: Job::default(),
            current: CALLER,
            next_id: 1_000,
            loggers: BTreeMap::new(),
            draining: BTreeMap::new(),
            sampling: Default::default(),
            claims: BTreeSet::new(),
            has_privilege_enabled: false,
            handles: 0,
            calls: 0,
            failing_call: None,
            waking_in_next_sleep: Vec::new(),
        };
        kernel.start_process_as(OWN_PROCESS, ProcessId(4));
        kernel.start_thread_as(CALLER, OWN_PROCESS);
        kernel.run(0, CALLER, 1_000);
        kernel
    }

    pub(super) fn fresh_id(&mut self) -> u32 {
        self.next_id += 4;
        self.next_id
    }

    /// Starts a process with one thread.
    pub(in crate::windows) fn start_process(&mut self, parent: ProcessId) -> (ProcessId, ThreadId) {
        let id = ProcessId(self.fresh_id());
        self.start_process_as(id, parent);
        (id, self.start_thread(id))
    }

    pub(in crate::windows) fn start_process_as(&mut self, id: ProcessId, parent: ProcessId) {
        let (is_in_job, was_launched) = self
            .processes
            .get(&parent)
            .map_or((false, false), |parent| (parent.is_in_job, parent.was_launched));
        let memory = Memory { faults: 100, peak_bytes: 1 << 20 };
        let process = Process { memory, is_in_job, was_launched, ..Process::default() };
        if let Some(previous) = self.processes.insert(id, process) {
            assert!(previous.has_exited && previous.handles == 0, "the id of process {id} is still in use");
            self.job.replaced.extend(Some(previous).filter(|previous| previous.is_in_job));
        }
        if is_in_job {
            self.notify(JobNotice::Started(id));
        }
        self.log_process(id, parent);
        self.log_image(id);
    }

    pub(in crate::windows) fn start_thread(&mut self, process: ProcessId) -> ThreadId {
        let id = ThreadId(self.fresh_id().into());
        self.start_thread_as(id, process);
        id
    }

    pub(in crate::windows) fn start_thread_as(&mut self, id: ThreadId, process: ProcessId) {
        let thread = Thread {
            process,
            instructions: 0,
            switches: 0,
            affinity: self.whole_group(),
            priority: Priority(0),
            profilers: 0,
            is_suspended: false,
        };
        assert!(self.threads.insert(id, thread).is_none(), "the id of thread {id} is still in use");
        self.log_thread_start(id, process);
    }

    pub(in crate::windows) fn thread_of(&self, process: ProcessId) -> ThreadId {
        *self.threads.iter().find(|(_, thread)| thread.process == process).expect("it has a thread").0
    }

    /// A thread's end is logged while it still runs, before its last switch.
    pub(in crate::windows) fn end_thread(&mut self, id: ThreadId) {
        self.log_thread_end(id, self.threads[&id].process);
        self.block(id);
        self.threads.remove(&id);
    }

    pub(in crate::windows) fn exit(&mut self, id: ProcessId) {
        let own: Vec<_> =
            self.threads.iter().filter(|(_, one)| one.process == id).map(|(id, _)| *id).collect();
        own.into_iter().for_each(|thread| self.end_thread(thread));
        let process = self.processes.get_mut(&id).expect("it exists");
        if !std::mem::replace(&mut process.has_exited, true) && process.is_in_job {
            self.notify(JobNotice::Exited(id));
        }
    }

    pub(super) fn notify(&mut self, notice: JobNotice) {
        if !self.setup.loses_notices {
            self.job.notices.push_back(notice);
        }
    }

    pub(super) fn kill_job(&mut self) {
        let members: Vec<_> =
            self.processes.iter().filter(|(_, one)| one.is_in_job).map(|(id, _)| *id).collect();
        members.into_iter().for_each(|id| self.exit(id));
    }

    pub(super) fn cpu_of(&self, thread: ThreadId) -> Option<usize> {
        self.cpus.iter().position(|cpu| cpu.running == thread)
    }

    fn switch(&mut self, cpu: usize, incoming: ThreadId, is_voluntary: bool) {
        self.time += 1;
        let outgoing = std::mem::replace(&mut self.cpus[cpu].running, incoming);
        if let Some(thread) = self.threads.get_mut(&outgoing) {
            thread.switches = thread.switches.wrapping_add(1);
        }
        self.log_switch(cpu, outgoing, incoming, is_voluntary);
    }

    /// Takes the thread off its CPU, as if it waited.
    pub(in crate::windows) fn block(&mut self, thread: ThreadId) {
        for cpu in &mut self.cpus {
            cpu.preempted.take_if(|preempted| *preempted == thread);
        }
        if let Some(cpu) = self.cpu_of(thread) {
            let Cpu { queued, preempted, .. } = &mut self.cpus[cpu];
            let next = queued.take().or_else(|| preempted.take()).unwrap_or(IDLE);
            self.switch(cpu, next, true);
        }
    }

    /// Gives the thread the CPU when the next one to wait leaves it.
    pub(in crate::windows) fn queue_first(&mut self, cpu: usize, thread: ThreadId) {
        self.cpus[cpu].queued = Some(thread);
    }

    /// Has the thread work on the CPU, and leaves it running there.
    pub(in crate::windows) fn run(&mut self, cpu: usize, thread: ThreadId, instructions: u64) {
        assert!(!self.threads[&thread].is_suspended, "thread {thread} was never resumed");
        if self.cpus[cpu].running != thread {
            self.block(thread);
            self.cpus[cpu].preempted = Some(self.cpus[cpu].running).filter(|running| *running != IDLE);
            self.switch(cpu, thread, false);
        }
        self.take_samples(cpu, instructions);
        self.time += instructions;
        self.cpus[cpu].instructions += instructions;
        let thread = self.threads.get_mut(&thread).expect("it exists");
        thread.instructions += instructions;
        self.processes.get_mut(&thread.process).expect("it exists").instructions += instructions;
    }

    /// Has the calling thread work where it is, or else on the first CPU.
    pub(in crate::windows) fn work(&mut self, instructions: u64) {
        self.run(self.cpu_of(self.current).unwrap_or(0), self.current, instructions);
    }

    pub(in crate::windows) fn pass_time(&mut self, time: Duration) {
        self.time += time.as_nanos() as u64;
    }

    pub(super) fn sleep(&mut self, time: Duration) {
        self.work(SLEEP_COST / 2);
        if !self.setup.sleeps_without_switching {
            self.block(self.current);
            self.pass_time(time);
        }
        for (cpu, thread) in std::mem::take(&mut self.waking_in_next_sleep) {
            self.run(cpu, thread, 0);
        }
        self.deliver_one_buffer();
        self.work(SLEEP_COST / 2);
    }
}
