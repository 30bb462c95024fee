//! The simulated machine: its files, tasks and settings.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use super::events::SimEvent;
use super::hardware::SimPmu;
use crate::linux::machine::{ONLINE_CPUS, OWN_STATUS, PARANOID};
use crate::linux::pmu::DEVICES;
use crate::linux::{Errno, Usage};
use crate::{CpuId, CpuSet, ProcessId, ThreadId};

pub(in crate::linux) const CALLER: ThreadId = ThreadId(100);

#[derive(Clone, Debug)]
pub(in crate::linux) struct Task {
    pub(in crate::linux) process: ProcessId,
    pub(in crate::linux) parent: Option<ThreadId>,
    /// It belongs to another user.
    pub(in crate::linux) is_foreign: bool,
    pub(in crate::linux) usage: Usage,
}

pub(in crate::linux) struct State {
    pub(in crate::linux) files: BTreeMap<String, Result<String, Errno>>,
    pub(in crate::linux) pmus: Vec<SimPmu>,
    pub(in crate::linux) tasks: BTreeMap<ThreadId, Task>,
    pub(super) events: BTreeMap<usize, SimEvent>,
    /// What opens for user mode, for the kernel and for a whole CPU are answered, if not success.
    pub(in crate::linux) denials: [Option<Errno>; 3],
    pub(in crate::linux) caller_cpu: CpuId,
    pub(in crate::linux) affinity: CpuSet,
    pub(in crate::linux) descriptor_limit: usize,
    /// The next program is set-user-ID.
    pub(in crate::linux) execs_with_privilege: bool,
    /// So many of the next listings of a process's threads are followed by a new thread.
    pub(in crate::linux) threads_racing: usize,
    /// So many of the next group reads meet a task that is forking.
    pub(in crate::linux) reads_racing: usize,
    pub(in crate::linux) calls: usize,
    pub(in crate::linux) failing_call: Option<usize>,
    pub(in crate::linux) kernel_reads: usize,
    /// Descriptors, mappings and children that have not been given back.
    pub(in crate::linux) resources: usize,
    pub(super) next_event: usize,
    pub(super) now: Duration,
    #[cfg(feature = "sampling")]
    pub(in crate::linux) sampling: super::rings::Sampling,
}

impl State {
    pub(super) fn empty() -> Self {
        let caller = Task {
            process: ProcessId(CALLER.0 as u32),
            parent: None,
            is_foreign: false,
            usage: Usage::default(),
        };
        Self {
            files: BTreeMap::new(),
            pmus: Vec::new(),
            tasks: BTreeMap::from([(CALLER, caller)]),
            events: BTreeMap::new(),
            denials: [None; 3],
            caller_cpu: CpuId(0),
            affinity: CpuSet::default(),
            descriptor_limit: usize::MAX,
            execs_with_privilege: false,
            threads_racing: 0,
            reads_racing: 0,
            calls: 0,
            failing_call: None,
            kernel_reads: 0,
            resources: 0,
            next_event: 0,
            now: Duration::ZERO,
            #[cfg(feature = "sampling")]
            sampling: Default::default(),
        }
    }

    pub(in crate::linux) fn write(&mut self, path: &str, text: &str) {
        self.files.insert(path.to_owned(), Ok(format!("{text}\n")));
    }

    pub(in crate::linux) fn write_pmu_file(&mut self, pmu: &str, file: &str, text: &str) {
        self.write(&format!("{DEVICES}/{pmu}/{file}"), text);
    }

    pub(super) fn set_online(&mut self, cpus: &str) {
        self.write(ONLINE_CPUS, cpus);
        self.affinity = cpus.parse().unwrap();
    }

    pub(in crate::linux) fn add_pmu(&mut self, pmu: SimPmu) {
        self.write_pmu_file(&pmu.name, "type", &pmu.kind.0.to_string());
        self.write_pmu_file(&pmu.name, "format/event", "config:0-7");
        if let Some(cpus) = &pmu.cpus {
            self.write_pmu_file(&pmu.name, if pmu.is_uncore { "cpumask" } else { "cpus" }, &cpus.to_string());
        }
        self.pmus.push(pmu);
    }

    /// An ordinary user at this `perf_event_paranoid`, on a kernel with Debian's level 3.
    pub(in crate::linux) fn set_paranoid(&mut self, level: i32) {
        self.write(PARANOID, &level.to_string());
        self.write(OWN_STATUS, "CapEff:\t0000000000000000\nSeccomp:\t0");
        self.denials = [2, 1, 0].map(|highest| (level > highest).then_some(Errno::EACCES));
    }

    /// Starts a thread, or a process, which inherits the events that ask for that.
    pub(in crate::linux) fn spawn(&mut self, parent: ThreadId, is_process: bool) -> ThreadId {
        let thread = ThreadId(self.tasks.keys().last().map_or(0, |last| last.0) + 1);
        let process = if is_process { ProcessId(thread.0 as u32) } else { self.tasks[&parent].process };
        self.tasks.insert(
            thread,
            Task { process, parent: Some(parent), is_foreign: false, usage: Usage::default() },
        );
        self.events.values_mut().for_each(|event| event.inherit(parent, thread));
        thread
    }

    /// Counts a call, and fails it if its turn has come.
    pub(super) fn enter(&mut self) -> Result<(), Errno> {
        self.calls += 1;
        if self.failing_call == Some(self.calls) { Err(Errno::EIO) } else { Ok(()) }
    }

    pub(super) fn read(&self, path: &str) -> Result<String, Errno> {
        let blocked =
            self.files.iter().find(|(directory, text)| text.is_err() && path.starts_with(directory.as_str()));
        match blocked.map(|(_, errno)| errno).or(self.files.get(path)) {
            Some(outcome) => outcome.clone(),
            None => self.task_file(path).ok_or(Errno::ENOENT),
        }
    }

    pub(super) fn list(&mut self, path: &str) -> Result<Vec<String>, Errno> {
        if let Some(process) = path.strip_prefix("/proc/").and_then(|rest| rest.strip_suffix("/task")) {
            let of_process = |(_, task): &(&ThreadId, &Task)| task.process.to_string() == process;
            let threads: Vec<ThreadId> =
                self.tasks.iter().filter(of_process).map(|(thread, _)| *thread).collect();
            if self.threads_racing > 0 {
                self.threads_racing -= 1;
                self.spawn(threads[0], false);
            }
            return Ok(threads.iter().map(ThreadId::to_string).collect());
        }
        if let Some(Err(errno)) = self.files.get(path) {
            return Err(*errno);
        }
        let below = self
            .files
            .keys()
            .filter_map(|file| file.strip_prefix(path)?.strip_prefix('/')?.split('/').next());
        let names: BTreeSet<&str> = below.collect();
        if names.is_empty() { Err(Errno::ENOENT) } else { Ok(names.into_iter().map(String::from).collect()) }
    }

    /// The files under `/proc/PID` and `/proc/PID/task/TID` that the back end reads.
    fn task_file(&self, path: &str) -> Option<String> {
        let mut components = path.strip_prefix("/proc/")?.rsplit('/');
        let (file, thread) = (components.next()?, ThreadId(components.next()?.parse().ok()?));
        let task = self.tasks.get(&thread)?;
        let is_child = |(id, other): &(&ThreadId, &Task)| {
            other.parent == Some(thread) && u64::from(other.process.0) == id.0
        };
        Some(match file {
            "comm" => "worker\n".to_owned(),
            "children" => self.tasks.iter().filter(is_child).map(|(child, _)| format!("{child} ")).collect(),
            "status" => format!(
                "State:\tR\nTgid:\t{}\nvoluntary_ctxt_switches:\t{}\nnonvoluntary_ctxt_switches:\t0\n",
                task.process, task.usage.voluntary_switches
            ),
            _ => return None,
        })
    }
}
