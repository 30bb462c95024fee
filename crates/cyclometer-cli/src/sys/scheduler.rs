//! What Linux's scheduler can tell of a command, and where it may run it.

use std::os::fd::{AsRawFd, FromRawFd, OwnedFd};
use std::os::unix::process::CommandExt;
use std::process::Command;
use std::time::Duration;
use std::{fs, mem};

use cyclometer::{CpuId, ProcessId};

use super::MainThread;

/// Follows a child's main thread. Its figures go when the child is reaped, so the exit is awaited here.
pub(crate) struct SchedulerWatch {
    process: OwnedFd,
    file: String,
    first: MainThread,
}

impl SchedulerWatch {
    /// `None` before Linux 5.3, and without `CONFIG_SCHED_INFO`.
    pub(crate) fn begin(child: ProcessId) -> Option<Self> {
        let file = format!("/proc/{child}/schedstat");
        let first = read(&file)?;
        // `/proc` may belong to another PID namespace, where the number names a stranger.
        (fs::read_link("/proc/self").ok()?.to_str()? == std::process::id().to_string()).then_some(())?;
        // SAFETY: the call takes two integers, and gives a new descriptor that nothing else owns.
        let process = unsafe {
            let descriptor = libc::syscall(libc::SYS_pidfd_open, child.0 as libc::pid_t, 0);
            (descriptor >= 0).then(|| OwnedFd::from_raw_fd(descriptor as libc::c_int))?
        };
        Some(Self { process, file, first })
    }

    /// Whether the child has exited within `limit`. A signal ends the wait sooner.
    pub(crate) fn await_exit(&self, limit: Duration) -> bool {
        let mut request = libc::pollfd { fd: self.process.as_raw_fd(), events: libc::POLLIN, revents: 0 };
        let milliseconds = limit.as_micros().div_ceil(1000).try_into().unwrap_or(libc::c_int::MAX);
        // SAFETY: the pointer is to one local of the right type.
        unsafe { libc::poll(&mut request, 1, milliseconds) == 1 }
    }

    /// Waits before the watch began are left out, since they may be from before the `exec`.
    pub(crate) fn finish(self) -> Option<MainThread> {
        let last = read(&self.file)?;
        Some(MainThread { waited: last.waited.checked_sub(self.first.waited)?, ..last })
    }
}

fn read(file: &str) -> Option<MainThread> {
    MainThread::from_schedstat(&fs::read_to_string(file).ok()?)
}

/// The CPU that the scheduler has just found for the caller, and so likely the least busy one.
pub(crate) fn current_cpu() -> Option<CpuId> {
    // SAFETY: the call takes no arguments.
    let cpu = unsafe { libc::sched_getcpu() };
    (0..libc::CPU_SETSIZE).contains(&cpu).then_some(CpuId(cpu as u32))
}

/// `cpu` comes from [`current_cpu`].
pub(crate) fn confine(command: &mut Command, cpu: CpuId) {
    // SAFETY: a zeroed set is empty and `cpu` lies within it; the child makes one system call.
    unsafe {
        let mut set: libc::cpu_set_t = mem::zeroed();
        libc::CPU_SET(cpu.0 as usize, &mut set);
        command.pre_exec(move || {
            libc::sched_setaffinity(0, size_of_val(&set), &set);
            Ok(())
        });
    }
}
