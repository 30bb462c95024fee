//! A system logger that is stopped on every path out.
//!
//! A logger outlives its process and keeps its counters. So loggers take their names from a short
//! list, and each name is guarded by a claim, which the kernel frees when the holder dies. A logger
//! whose claim is free is stale; one whose claim is held belongs to a live cyclometer.

use std::sync::{Mutex, MutexGuard, PoisonError};

use super::abi::{self, enable, mode, opcode};
use crate::windows::diagnosis::{self, USE_WINDOWS};
use crate::windows::kernel::restore;
use crate::windows::{Control, LoggerHandle, LoggerSettings, LoggerState, SourceId, Win32Error, WindowsSys};
use crate::{Cause, Reason};

/// Windows has eight system loggers in all.
const NAMES: [&str; 8] = [
    "cyclometer-0",
    "cyclometer-1",
    "cyclometer-2",
    "cyclometer-3",
    "cyclometer-4",
    "cyclometer-5",
    "cyclometer-6",
    "cyclometer-7",
];

const SILENT: LoggerSettings = LoggerSettings {
    mode: mode::REAL_TIME | mode::SYSTEM_LOGGER,
    enable_flags: enable::NO_SYSTEM_CONFIGURATION,
    clock: abi::PERFORMANCE_COUNTER_CLOCK,
    buffer_kibibytes: 4,
    fewest_buffers: 0,
    most_buffers: 0,
    flush_seconds: 1,
};

impl LoggerSettings {
    /// With buffers for a steady stream of records.
    pub(in crate::windows) fn roomy(enable_flags: u32, cpu_count: usize) -> Self {
        Self {
            enable_flags: SILENT.enable_flags | enable_flags,
            buffer_kibibytes: 128,
            fewest_buffers: 4 * cpu_count as u32 + 16,
            most_buffers: 16 * cpu_count as u32 + 256,
            ..SILENT
        }
    }
}

/// SeSystemProfilePrivilege, enabled until this is dropped.
pub(in crate::windows) struct ProfilePrivilege<'a, S: WindowsSys> {
    sys: &'a S,
    was_enabled: bool,
    _turn: MutexGuard<'static, ()>,
}

impl<'a, S: WindowsSys> ProfilePrivilege<'a, S> {
    pub(in crate::windows) fn enable(sys: &'a S) -> Result<Self, Reason> {
        // The token is the whole process's, so one thread must not restore it under another.
        static TURN: Mutex<()> = Mutex::new(());
        let turn = TURN.lock().unwrap_or_else(PoisonError::into_inner);
        match sys.set_profile_privilege(true) {
            Ok(was_enabled) => Ok(Self { sys, was_enabled, _turn: turn }),
            Err(error) if error.is_denial() => Err(diagnosis::not_elevated()),
            Err(error) => Err(diagnosis::failure("AdjustTokenPrivileges", error)),
        }
    }
}

impl<S: WindowsSys> Drop for ProfilePrivilege<'_, S> {
    fn drop(&mut self) {
        if !self.was_enabled {
            restore(|| self.sys.set_profile_privilege(false));
        }
    }
}

pub(in crate::windows) struct Logger<S: WindowsSys> {
    sys: S,
    pub(in crate::windows) name: &'static str,
    _claim: S::Claim,
}

impl<S: WindowsSys> Logger<S> {
    /// Whether a logger starts, and takes these sources together.
    pub(in crate::windows) fn try_out(sys: &S, sources: &[SourceId]) -> Result<(), Reason> {
        Self::start(sys, &SILENT, |handle| program(sys, handle, sources)).map(drop)
    }

    /// Whether a logger takes the timer's samples, with stacks.
    pub(in crate::windows) fn try_sampling(sys: &S) -> Result<(), Reason> {
        let settings = LoggerSettings { enable_flags: SILENT.enable_flags | enable::TIMER_SAMPLES, ..SILENT };
        let events = [(abi::PERF_INFO_PROVIDER, opcode::TIMER_SAMPLE)];
        Self::start(sys, &settings, |handle| {
            sys.attach_stacks(handle, &events)
                .map_err(|error| diagnosis::failure("TraceSetInformation", error))
        })
        .map(drop)
    }

    /// Whether a logger can have the last branches at each tick of the timer.
    pub(in crate::windows) fn try_branches(sys: &S) -> Result<(), Reason> {
        Self::start(sys, &SILENT, |handle| Self::ask_for_branches(sys, handle, &[opcode::TIMER_SAMPLE]))
            .map(drop)
    }

    /// Has the records of these kinds of sample followed by one of every branch, in both modes.
    pub(in crate::windows) fn ask_for_branches(
        sys: &S,
        handle: LoggerHandle,
        samples: &[u8],
    ) -> Result<(), Reason> {
        let hooks: Vec<u32> =
            samples.iter().map(|opcode| abi::PERF_INFO_HOOKS | u32::from(*opcode)).collect();
        sys.set_branch_exclusions(handle, 0)
            .and_then(|()| sys.attach_branches(handle, &hooks))
            .map_err(diagnosis::branches_refused)
    }

    /// Logs every switch with the counters of `sources`, and births if asked to.
    pub(super) fn record(
        sys: &S,
        sources: &[SourceId],
        births: bool,
        cpu_count: usize,
    ) -> Result<Self, Reason> {
        let births = if births { enable::PROCESSES | enable::THREADS } else { 0 };
        let settings = LoggerSettings::roomy(enable::SWITCHES | births, cpu_count);
        Self::start(sys, &settings, |handle| program(sys, handle, sources))
    }

    /// `configure` runs with the privilege.
    pub(in crate::windows) fn start(
        sys: &S,
        settings: &LoggerSettings,
        configure: impl FnOnce(LoggerHandle) -> Result<(), Reason>,
    ) -> Result<Self, Reason> {
        let _privilege = ProfilePrivilege::enable(sys)?;
        let (name, claim) = claim_name(sys).ok_or_else(no_logger_free)?;
        let handle = sys.start_logger(name, settings).map_err(|error| match error {
            Win32Error::NO_SYSTEM_RESOURCES => no_logger_free(),
            Win32Error::ALREADY_EXISTS => {
                Reason::new(Cause::Busy, "a logger of an earlier run would not stop")
                    .with_remedy(format!("logman stop {name} -ets"))
            }
            _ if error.is_denial() => diagnosis::not_elevated(),
            _ => diagnosis::failure("StartTraceW", error),
        })?;
        let logger = Self { sys: sys.clone(), name, _claim: claim };
        // Wine reports success and does nothing. Every real logger has buffers.
        if logger.control(Control::Query)?.buffers == 0 {
            let text = "this system has no ETW: StartTraceW reports success, yet starts no logger";
            return Err(Reason::new(Cause::NotSupported, text).with_remedy(USE_WINDOWS));
        }
        configure(handle)?;
        Ok(logger)
    }

    pub(in crate::windows) fn control(&self, control: Control) -> Result<LoggerState, Reason> {
        self.sys.control_logger(self.name, control).map_err(|error| match error {
            Win32Error::WMI_INSTANCE_NOT_FOUND => {
                Reason::new(Cause::NotCounted, "the logger was stopped, by Ctrl-C or by another program")
            }
            _ => diagnosis::failure("ControlTraceW", error),
        })
    }
}

impl<S: WindowsSys> Drop for Logger<S> {
    fn drop(&mut self) {
        stop(&self.sys, self.name);
    }
}

/// Each list can be set once for a logger, the counters first (`evntrace.h`).
fn program(sys: &impl WindowsSys, handle: LoggerHandle, sources: &[SourceId]) -> Result<(), Reason> {
    if sources.is_empty() {
        return Ok(());
    }
    sys.set_counters(handle, sources).map_err(diagnosis::counters_refused)?;
    sys.attach_counters(handle, abi::THREAD_PROVIDER, opcode::SWITCH).map_err(diagnosis::counters_refused)
}

fn stop(sys: &impl WindowsSys, name: &str) {
    restore(|| match sys.control_logger(name, Control::Stop) {
        Err(Win32Error::WMI_INSTANCE_NOT_FOUND) => Ok(()),
        stopped => stopped.map(drop),
    });
}

/// Claims the first free name, and stops the stale loggers of all free names.
fn claim_name<S: WindowsSys>(sys: &S) -> Option<(&'static str, S::Claim)> {
    let mut first = None;
    for name in NAMES {
        if let Ok(claim) = sys.claim(name) {
            stop(sys, name);
            first.get_or_insert((name, claim));
        }
    }
    first
}

fn no_logger_free() -> Reason {
    Reason::new(Cause::Busy, "all of Windows's system loggers are in use")
        .with_remedy("list them with logman query -ets, and stop one with logman stop NAME -ets")
}
