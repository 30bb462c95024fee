//! A simulated Windows kernel. It keeps state, enforces the documented rules, and can fail at any call.
//! Breaking a rule that Windows would not report, such as enabling a hardware slot, is a panic.
//!
//! Nothing runs by itself: a test says which thread works on which CPU, and for how many instructions.

mod calls;
mod loggers;
mod registry;
#[cfg_attr(not(feature = "sampling"), allow(dead_code))]
mod sampling;
mod scheduler;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

pub(super) use loggers::{SOURCES, weight};
#[cfg(feature = "sampling")]
pub(super) use sampling::{KERNEL_BASE, code_of};
pub(super) use scheduler::{CALLER, CYCLE_TIME_PER_INSTRUCTION, MOVE_COST, OWN_PROCESS, SLEEP_COST};

use super::{Affinity, Outcome, Priority, Win32Error};
use crate::table::Model;
use crate::{ProcessId, ThreadId};

#[derive(Clone)]
pub(super) struct Sim(Arc<Mutex<Kernel>>);

/// What kind of machine this is. Tests may change it at any time.
#[derive(Clone)]
pub(super) struct Setup {
    pub(super) is_elevated: bool,
    pub(super) is_wine: bool,
    pub(super) has_pmu: bool,
    /// Each processor's group and efficiency class.
    pub(super) processors: Vec<(u16, u8)>,
    /// Processors outside the process's affinity.
    pub(super) forbidden: Vec<usize>,
    pub(super) general_counters: usize,
    /// Sources that another program holds.
    pub(super) taken: Vec<&'static str>,
    /// Sources that can be programmed, and never move.
    pub(super) dead: Vec<&'static str>,
    pub(super) omits_counters: bool,
    pub(super) foreign_loggers: usize,
    /// Whether a sleep can end before the thread has left its CPU.
    pub(super) sleeps_without_switching: bool,
    pub(super) loses_notices: bool,
    pub(super) x86_model: Option<Model>,
    /// Each number's key, name and value.
    pub(super) registry: Vec<(String, String, u64)>,
    /// The registered sources that Windows found as it started.
    pub(super) registered: Vec<(u32, &'static str)>,
}

impl Default for Setup {
    fn default() -> Self {
        Self {
            is_elevated: true,
            is_wine: false,
            has_pmu: true,
            processors: vec![(0, 0); 4],
            forbidden: Vec::new(),
            general_counters: 4,
            taken: Vec::new(),
            dead: Vec::new(),
            omits_counters: false,
            foreign_loggers: 0,
            sleeps_without_switching: false,
            loses_notices: false,
            x86_model: "GenuineIntel-6-55-4".parse().ok(),
            registry: Vec::new(),
            registered: Vec::new(),
        }
    }
}

pub(super) struct Kernel {
    pub(super) setup: Setup,
    /// In nanoseconds, one for each instruction.
    time: u64,
    cpus: Vec<scheduler::Cpu>,
    pub(super) threads: BTreeMap<ThreadId, scheduler::Thread>,
    pub(super) processes: BTreeMap<ProcessId, scheduler::Process>,
    job: scheduler::Job,
    current: ThreadId,
    next_id: u32,
    pub(super) loggers: BTreeMap<String, loggers::Logger>,
    /// Loggers that have stopped, and whose consumers have buffers left to read.
    draining: BTreeMap<String, loggers::Logger>,
    pub(super) sampling: sampling::Settings,
    pub(super) claims: BTreeSet<String>,
    pub(super) has_privilege_enabled: bool,
    handles: usize,
    pub(super) calls: usize,
    pub(super) failing_call: Option<usize>,
    /// Threads that take these CPUs while the caller next sleeps.
    pub(super) waking_in_next_sleep: Vec<(usize, ThreadId)>,
}

impl Sim {
    pub(super) fn new(setup: Setup) -> Self {
        Self(Arc::new(Mutex::new(Kernel::boot(setup))))
    }

    pub(super) fn kernel(&self) -> MutexGuard<'_, Kernel> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Begins a call that can fail.
    fn call(&self) -> Outcome<MutexGuard<'_, Kernel>> {
        const ERROR_GEN_FAILURE: Win32Error = Win32Error(31);
        let mut kernel = self.kernel();
        kernel.calls += 1;
        kernel.time += 1;
        if kernel.failing_call == Some(kernel.calls) { Err(ERROR_GEN_FAILURE) } else { Ok(kernel) }
    }

    fn handle<T>(&self, kernel: &mut Kernel, object: T, close: fn(&mut Kernel, &T)) -> Handle<T> {
        kernel.handles += 1;
        Handle { sim: self.clone(), object, close }
    }

    /// All that the back end has taken or changed, and not given back.
    pub(super) fn leftovers(&self) -> Vec<String> {
        let kernel = self.kernel();
        let caller = &kernel.threads[&CALLER];
        let checks = [
            (kernel.handles > 0, "handles"),
            (kernel.has_privilege_enabled, "privilege"),
            (caller.affinity != kernel.whole_group(), "affinity"),
            (caller.priority != Priority(0), "priority"),
            (!kernel.sampling.is_as_found(), "sampling intervals"),
            (caller.profilers > 0, "thread profiling"),
            (kernel.processes.values().any(|one| one.was_launched && !one.has_exited), "a process"),
        ];
        let found = checks.iter().filter(|(is_left, _)| *is_left).map(|(_, what)| (*what).to_owned());
        found.chain(kernel.loggers.keys().cloned()).chain(kernel.claims.iter().cloned()).collect()
    }
}

impl Kernel {
    fn affinity_of(&self, cpu: usize) -> Affinity {
        let group = self.setup.processors[cpu].0;
        let number = self.setup.processors[..cpu].iter().filter(|other| other.0 == group).count();
        Affinity { group, mask: 1 << number }
    }

    fn whole_group(&self) -> Affinity {
        let allowed = (0..self.setup.processors.len()).filter(|cpu| !self.setup.forbidden.contains(cpu));
        let own = allowed.map(|cpu| self.affinity_of(cpu)).filter(|one| one.group == 0);
        Affinity { group: 0, mask: own.map(|one| one.mask).sum() }
    }
}

pub(crate) struct Handle<T> {
    sim: Sim,
    object: T,
    close: fn(&mut Kernel, &T),
}

impl<T> Drop for Handle<T> {
    fn drop(&mut self) {
        let mut kernel = self.sim.kernel();
        kernel.handles -= 1;
        (self.close)(&mut kernel, &self.object);
    }
}
