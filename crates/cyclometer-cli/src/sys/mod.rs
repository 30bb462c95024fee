//! What running and interrupting a program takes on each system. All of the crate's `unsafe` is here.

#[cfg(any(target_os = "macos", test))]
mod descendants;
mod ending;
#[cfg(target_os = "macos")]
mod macos;
#[cfg(target_os = "linux")]
mod orphans;
#[cfg(target_os = "linux")]
mod own_peak;
#[cfg_attr(not(target_os = "linux"), path = "no_scheduler.rs")]
mod scheduler;
#[cfg_attr(not(target_os = "linux"), path = "no_stopping.rs")]
mod stopping;
mod terminal;
#[cfg(unix)]
mod unix;
#[cfg(windows)]
mod windows;

pub(crate) use ending::{GRACE, cut_short};
#[cfg(target_os = "macos")]
pub(crate) use macos::Orphans;
#[cfg(target_os = "linux")]
pub(crate) use orphans::Orphans;
#[cfg(target_os = "linux")]
pub(crate) use own_peak::own_peak;
pub(crate) use scheduler::{SchedulerWatch, confine, current_cpu};
pub(crate) use stopping::{CAN_STOP, FUTEX, Stopped, wake_promptly};
pub(crate) use terminal::Terminal;
#[cfg(unix)]
pub(crate) use unix::*;
#[cfg(windows)]
pub(crate) use windows::*;

/// Starts a command that can be awaited with a limit, and that on Linux does not outlive this process.
pub(crate) fn spawn_uncounted(
    command: std::process::Command,
) -> Result<cyclometer::Running, cyclometer::Error> {
    cyclometer::Request::new([""; 0])?.target(cyclometer::Target::Command).plan()?.open()?.spawn(command)
}

/// The argument of `-p`, for which perf takes a list.
pub(crate) fn one_process(text: &str) -> Result<u32, &'static str> {
    let several = "it takes one process: give their common parent, or run cyclometer once for each";
    text.parse().map_err(|_| if text.contains(',') { several } else { "it is not a process id" })
}

/// How a command's main thread fared.
#[derive(Clone, Copy, Debug)]
pub(crate) struct MainThread {
    pub(crate) ran: std::time::Duration,
    /// Ready to run, while something else had the CPU.
    pub(crate) waited: std::time::Duration,
}

impl MainThread {
    /// The fields are in the kernel's Documentation/scheduler/sched-stats.rst.
    pub(crate) fn from_schedstat(text: &str) -> Option<Self> {
        let mut fields = text.split(' ').map(|field| field.parse().ok().map(std::time::Duration::from_nanos));
        Some(Self { ran: fields.next()??, waited: fields.next()?? })
    }
}

/// Only Linux counts what a process held before its `exec`, so elsewhere nothing is run.
#[cfg(not(target_os = "linux"))]
pub(crate) fn own_peak(_: std::process::Command, _should_stop: impl FnMut() -> bool) -> Option<(u64, bool)> {
    None
}

/// On Windows the job object ends them.
#[cfg(not(any(target_os = "linux", target_os = "macos")))]
pub(crate) struct Orphans;

#[cfg(not(any(target_os = "linux", target_os = "macos")))]
impl Orphans {
    pub(crate) fn adopt() -> Self {
        Self
    }

    pub(crate) fn reap_beside(&self, _command: cyclometer::ProcessId) {}

    pub(crate) fn note_descendants(&self) {}

    pub(crate) fn end(&self, _deadline: std::time::Instant) {}
}
