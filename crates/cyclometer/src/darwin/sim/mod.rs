//! A simulated Darwin kernel that keeps state and enforces xnu's rules. Any one call can be made to
//! fail. Work is given in instructions, and each other count follows from them by a fixed rule.

mod edge;
mod kpc;
mod ktrace;
#[cfg(feature = "sampling")]
mod stacks;
mod tasks;

use std::cell::{RefCell, RefMut};
use std::collections::{BTreeMap, VecDeque};
use std::rc::Rc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

pub(super) use kpc::Kpc;
#[cfg(feature = "kpep")]
pub(super) use kpc::count_of;
pub(super) use ktrace::Ktrace;
#[cfg(feature = "sampling")]
pub(super) use stacks::{On, TEXT_LENGTH, macho};
pub(super) use tasks::Process;

use super::{Errno, Timebase, Undo};
use crate::{ProcessId, ThreadId};

pub(super) const OWN_PROCESS: ProcessId = ProcessId(100);
pub(super) const OTHER_PROCESS: ProcessId = ProcessId(200);
pub(super) const COMMAND: ProcessId = ProcessId(300);
/// Each process's first thread has the process's number.
pub(super) const OWN_THREAD: ThreadId = ThreadId(100);

/// The instructions of each call that the caller's counters see.
pub(super) const CALL_COST: u64 = 200;

/// One stretch of a command's life, after which a wait for it times out.
pub(super) type Step = Box<dyn FnOnce(&mut State)>;

#[derive(Clone)]
pub(super) struct Sim(Rc<(RefCell<State>, AtomicBool)>);

/// What a virtual machine does with the counters.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Hypervisor {
    Refuses,
    GivesZeros,
    Freezes,
}

pub(super) struct State {
    pub(super) is_root: bool,
    pub(super) hypervisor: Option<Hypervisor>,
    /// Before macOS 12.4: one kind of `thread_selfcounts`, and no rusage version 6.
    pub(super) is_old: bool,
    pub(super) has_framework: bool,
    pub(super) timebase: Timebase,
    pub(super) numbers: BTreeMap<&'static str, u32>,
    pub(super) texts: BTreeMap<&'static str, &'static str>,
    pub(super) files: BTreeMap<&'static str, String>,
    /// The output of each program that is installed.
    pub(super) programs: BTreeMap<&'static str, &'static str>,
    pub(super) processes: BTreeMap<ProcessId, Process>,
    pub(super) script: VecDeque<Step>,
    pub(super) kpc: Kpc,
    pub(super) ktrace: Ktrace,
    #[cfg(feature = "sampling")]
    pub(super) code: stacks::Code,
    /// What a signal that ends the process would apply.
    pub(super) undo: Option<Undo>,
    pub(super) now: Duration,
    pub(super) calls: usize,
    /// The number of the call that fails, and its error.
    pub(super) failure: Option<(usize, Errno)>,
}

impl Sim {
    pub(super) fn m1() -> Self {
        let state = State {
            is_root: false,
            hypervisor: None,
            is_old: false,
            has_framework: true,
            timebase: Timebase { numerator: 125, denominator: 3 },
            numbers: [
                ("hw.cputype", 0x0100_000c),
                ("hw.cpusubtype", 2),
                ("hw.cpufamily", 0x1b58_8bb3),
                ("hw.logicalcpu", 4),
                ("hw.logicalcpu_max", 4),
                ("hw.nperflevels", 2),
                ("kern.hv_vmm_present", 0),
                ("sysctl.proc_translated", 0),
            ]
            .into(),
            texts: [
                ("kern.osrelease", "24.4.0"),
                ("machdep.cpu.brand_string", "Apple M1"),
                ("hw.perflevel0.name", "Performance"),
                ("hw.perflevel1.name", "Efficiency"),
            ]
            .into(),
            files: BTreeMap::new(),
            programs: BTreeMap::new(),
            processes: [OWN_PROCESS, OTHER_PROCESS].map(|id| (id, Process::new(id, false))).into(),
            script: VecDeque::new(),
            kpc: Kpc::apple(),
            ktrace: Ktrace::default(),
            #[cfg(feature = "sampling")]
            code: stacks::Code::default(),
            undo: None,
            now: Duration::ZERO,
            calls: 0,
            failure: None,
        };
        let sim = Self(Rc::new((RefCell::new(state), AtomicBool::new(false))));
        #[cfg(feature = "kpep")]
        sim.state().files.extend([
            ("/usr/share/kpep/cpu_100000c_2_1b588bb3.plist", crate::kpep::synthetic::m1()),
            ("/usr/share/kpep/cpu_100000c_2_6f5129ac.plist", crate::kpep::synthetic::m4()),
            ("/usr/share/kpep/cpu_7_8_37fc219f.plist", crate::kpep::synthetic::skylake()),
        ]);
        for process in [OWN_PROCESS, OTHER_PROCESS] {
            sim.state().run(process, ThreadId(process.0.into()), 0, 1_000_000);
        }
        sim
    }

    pub(super) fn intel() -> Self {
        Self::m1().with(|state| {
            state.numbers.extend([
                ("hw.cputype", 7),
                ("hw.cpusubtype", 8),
                ("hw.cpufamily", 0x37fc_219f),
                ("hw.nperflevels", 1),
            ]);
            state.timebase = Timebase { numerator: 1, denominator: 1 };
            state.kpc = Kpc::intel();
        })
    }

    pub(super) fn with(self, change: impl FnOnce(&mut State)) -> Self {
        change(&mut self.state());
        self
    }

    pub(super) fn as_root(&self) -> Self {
        self.clone().with(|state| state.is_root = true)
    }

    pub(super) fn state(&self) -> RefMut<'_, State> {
        self.0.0.borrow_mut()
    }

    /// The calling thread runs on a performance core.
    pub(super) fn work(&self, instructions: u64) {
        self.state().run(OWN_PROCESS, OWN_THREAD, 0, instructions);
    }

    /// The start of each call that can fail.
    fn enter(&self) -> Result<RefMut<'_, State>, Errno> {
        self.work(CALL_COST);
        let mut state = self.state();
        state.calls += 1;
        match state.failure {
            Some((call, errno)) if call == state.calls => Err(errno),
            _ => Ok(state),
        }
    }

    /// What this process has left claimed, changed or running.
    pub(super) fn leftovers(&self) -> Vec<&'static str> {
        let state = self.state();
        let traces = [
            ("the flag", self.0.1.load(Ordering::Relaxed)),
            ("signal handlers", state.undo.is_some()),
            ("forced counters", state.kpc.forced_by == Some(OWN_PROCESS)),
            ("counting", state.kpc.counting.0 != 0),
            ("thread counting", state.kpc.thread_counting.0 != 0),
            ("a configuration", state.kpc.config.iter().any(|word| *word != 0)),
            ("overflows", state.kpc.periods != [0; 32] || state.kpc.actions != [0; 32]),
            ("ktrace", state.ktrace.owner == Some(OWN_PROCESS)),
            ("sampling", state.ktrace.is_sampling),
            ("a trace buffer", state.ktrace.buffer.is_some()),
            ("the command", state.processes.contains_key(&COMMAND)),
        ];
        traces.into_iter().filter_map(|(what, is_left)| is_left.then_some(what)).collect()
    }
}
