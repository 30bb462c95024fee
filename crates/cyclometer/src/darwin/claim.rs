//! Sole use of the PMU. Its state is machine-wide, so a claim puts back what it found when dropped,
//! however far it got, and also when an interrupt ends the process.

use std::ffi::CStr;
use std::sync::atomic::Ordering;

use super::machine::{self, Machine};
use super::{Classes, DarwinSys, Errno, Words, diagnosis, sampler};
use crate::{Cause, Reason};

/// The classes that were running, for CPUs and for threads.
#[derive(Clone, Copy, Debug)]
pub(super) struct Running {
    cpus: Classes,
    threads: Classes,
}

/// What to put back when a signal ends the process, and so no destructor runs.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Undo {
    /// Absent where the counters were left alone.
    counters: Option<(Running, Words)>,
    stops_sampling: bool,
    stops_overflows: bool,
}

impl Undo {
    /// Runs in a signal handler, so it makes bare system calls: kperf.framework may allocate or lock.
    /// The kernel itself gives up the forced counters when the process ends.
    pub(crate) fn apply(&self, sys: &impl DarwinSys) {
        if self.stops_sampling {
            sampler::stop(sys);
        }
        if self.stops_overflows {
            stop_overflows(sys);
        }
        let Some((running, config)) = self.counters else { return };
        insist(|| sys.set_sysctl(c"kpc.thread_counting", &running.threads.0.to_ne_bytes()));
        insist(|| sys.set_sysctl(c"kpc.counting", &running.cpus.0.to_ne_bytes()));
        if !insist(|| write_config(sys, &config)) {
            insist(|| write_config(sys, &Words::default()));
        }
    }
}

fn write_config(sys: &impl DarwinSys, words: &Words) -> Result<(), Errno> {
    write_array(sys, c"kpc.config", words.map(u64::to_ne_bytes).as_flattened())
}

/// `sysctl_getset_bigarray` in bsd/kern/kern_kpc.c takes the classes, then as many values as they have.
fn write_array(sys: &impl DarwinSys, name: &CStr, values: &[u8]) -> Result<(), Errno> {
    let mut message = [0; 8 + size_of::<Words>()];
    message[..8].copy_from_slice(&u64::from(Classes::CONFIGURABLE.0).to_ne_bytes());
    message[8..][..values.len()].copy_from_slice(values);
    sys.set_sysctl(name, &message)
}

/// Action 0 is none, and period 0 the counter's whole range: `kpc_set_reload_xcall` in osfmk/arm64/kpc.c.
fn stop_overflows(sys: &impl DarwinSys) {
    insist(|| write_array(sys, c"kpc.actionid", &[]));
    insist(|| write_array(sys, c"kpc.period", &[]));
}

/// Whether counters are running although no program holds the PMU, as after a tool was killed.
pub(super) fn is_left_counting(sys: &impl DarwinSys, machine: &Machine) -> bool {
    let found = Claim::take(sys, machine).ok().and_then(|claim| claim.former_running);
    // The other classes are power management's.
    found.is_some_and(|running| (running.cpus.0 | running.threads.0) & Classes::BOTH.0 != 0)
}

/// Whether kpc is open to the caller, found without changing anything.
pub(super) fn access(sys: &impl DarwinSys, machine: &Machine) -> Result<Running, Reason> {
    let classes =
        |name| machine::number(sys, name).map(Classes).map_err(|errno| diagnosis::kpc(machine, errno));
    // This one is public, so a machine with no PMU is not mistaken for a lack of privilege.
    if classes(c"kpc.classes")?.0 & Classes::BOTH.0 != Classes::BOTH.0 {
        return Err(diagnosis::no_counters(machine));
    }
    let running = Running { cpus: classes(c"kpc.counting")?, threads: classes(c"kpc.thread_counting")? };
    if machine.is_translated {
        return Err(diagnosis::translated("the real chip's counters are hidden"));
    }
    if !machine.is_identified {
        return Err(diagnosis::unidentified());
    }
    sys.load_kpc()
        .map_err(|error| Reason::new(Cause::Failed, format!("cannot load kperf.framework: {error}")))?;
    Ok(running)
}

pub(super) struct Claim<S: DarwinSys> {
    sys: S,
    is_forced: bool,
    has_overflows: bool,
    /// What to put back, each noted just before it is changed.
    former_config: Option<Words>,
    former_running: Option<Running>,
    pub(super) fixed_count: usize,
    pub(super) configurable_count: usize,
}

impl<S: DarwinSys> Claim<S> {
    /// Keeps only the rest of this process away, as sampling on a timer must.
    pub(super) fn without_counters(sys: &S) -> Result<Self, Reason> {
        if sys.pmu_is_held().swap(true, Ordering::Acquire) {
            return Err(diagnosis::held_here());
        }
        Ok(Self {
            sys: sys.clone(),
            is_forced: false,
            has_overflows: false,
            former_config: None,
            former_running: None,
            fixed_count: 0,
            configurable_count: 0,
        })
    }

    /// Takes every counter.
    pub(super) fn take(sys: &S, machine: &Machine) -> Result<Self, Reason> {
        let mut claim = Self::without_counters(sys)?;
        let running = access(sys, machine)?;
        claim.force(running).map_err(|errno| diagnosis::kpc(machine, errno))?;
        Ok(claim)
    }

    fn force(&mut self, running: Running) -> Result<(), Errno> {
        // Power management keeps three counters until this call, and counts and words skip those.
        self.sys.force_all_counters(true)?;
        self.is_forced = true;
        self.fixed_count = self.sys.counter_count(Classes::FIXED)?;
        self.configurable_count = self.sys.counter_count(Classes::CONFIGURABLE)?;
        if self.fixed_count < 2 || self.counter_count() > Words::default().len() {
            return Err(Errno::ENOTSUP);
        }
        self.former_config = Some(self.sys.config()?);
        self.former_running = Some(running);
        self.guard_against_signals(false);
        Ok(())
    }

    pub(super) fn guard_against_signals(&self, stops_sampling: bool) {
        let counters = self.former_running.zip(self.former_config);
        self.sys.undo_on_fatal_signal(Undo { counters, stops_sampling, stops_overflows: self.has_overflows });
    }

    /// Makes each configurable counter run its kperf action once in each period.
    #[cfg(feature = "sampling")]
    pub(super) fn sample_overflows(&mut self, periods: &Words, actions: &[u32; 32]) -> Result<(), Errno> {
        self.has_overflows = true;
        self.guard_against_signals(true);
        write_array(&self.sys, c"kpc.period", periods.map(u64::to_ne_bytes).as_flattened())?;
        write_array(&self.sys, c"kpc.actionid", actions.map(u32::to_ne_bytes).as_flattened())
    }

    pub(super) fn counter_count(&self) -> usize {
        self.fixed_count + self.configurable_count
    }

    /// Programs the counters, and gives the slots whose events the kernel refuses.
    pub(super) fn configure(&self, mut words: Words) -> Result<Vec<usize>, Errno> {
        match self.sys.set_config(&words) {
            Err(Errno::EPERM) => {}
            outcome => return outcome.map(|()| Vec::new()),
        }
        // `kpc_set_config_arch` in osfmk/arm64/kpc.c refuses the whole set for one event in it.
        let mut refused = Vec::new();
        for (slot, word) in words.iter_mut().enumerate().filter(|(_, word)| **word != 0) {
            let mut alone = Words::default();
            alone[slot] = *word;
            match self.sys.set_config(&alone) {
                Err(Errno::EPERM) => {
                    refused.push(slot);
                    *word = 0;
                }
                outcome => outcome?,
            }
        }
        self.sys.set_config(&words).map(|()| refused)
    }

    /// Counting by thread costs every context switch on the machine, so CPUs go without it.
    pub(super) fn start(&self, by_thread: bool) -> Result<(), Errno> {
        self.sys.set_counting(Classes::BOTH)?;
        if by_thread { self.sys.set_thread_counting(Classes::BOTH) } else { Ok(()) }
    }
}

/// Undoing has no one to report to, so it tries again and then goes on to the next step.
pub(super) fn insist(step: impl Fn() -> Result<(), Errno>) -> bool {
    (0..3).any(|_| step().is_ok())
}

impl<S: DarwinSys> Drop for Claim<S> {
    fn drop(&mut self) {
        let sys = &self.sys;
        if self.has_overflows {
            stop_overflows(sys);
        }
        if let Some(running) = self.former_running {
            insist(|| sys.set_thread_counting(running.threads));
            insist(|| sys.set_counting(running.cpus));
        }
        // Power management's own events may not be on the list that binds user space.
        if self.former_config.is_some_and(|words| !insist(|| sys.set_config(&words))) {
            insist(|| sys.set_config(&Words::default()));
        }
        sys.forget_undo();
        if self.is_forced {
            insist(|| sys.force_all_counters(false));
        }
        sys.pmu_is_held().store(false, Ordering::Release);
    }
}
