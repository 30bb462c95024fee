//! The system-call edge: all that the back end asks of Linux, as plain data.

use std::path::Path;
use std::process::{Command, ExitStatus};
use std::time::Duration;
use std::{fmt, io};

use super::{Attr, CounterPage};
use crate::{CpuId, CpuSet, ProcessId, ThreadId};

pub(crate) trait LinuxSys: Clone {
    /// An open event, closed when dropped.
    type Event;
    type Page: CounterPage;
    type File;
    /// A forked child, killed and reaped when dropped.
    type Child;

    /// `perf_event_open`, with a read format of group, time enabled and time running.
    fn open_event(
        &self,
        attr: &Attr,
        site: Site<'_, Self::File>,
        leader: Option<&Self::Event>,
    ) -> Result<Self::Event, Errno>;
    fn enable(&self, leader: &Self::Event) -> Result<(), Errno>;
    /// Gives the number of words read.
    fn read_event(&self, leader: &Self::Event, words: &mut [u64]) -> Result<usize, Errno>;
    fn map_page(&self, event: &Self::Event) -> Result<Self::Page, Errno>;

    fn read_file(&self, path: &str) -> Result<String, Errno>;
    fn list_directory(&self, path: &str) -> Result<Vec<String>, Errno>;
    /// Does not allocate for a short path.
    fn open_file(&self, path: &Path) -> Result<Self::File, Errno>;
    /// One `pread` at offset 0.
    fn read_front(&self, file: &Self::File, buffer: &mut [u8]) -> Result<usize, Errno>;

    fn own_process(&self) -> ProcessId;
    /// The monotonic clock.
    fn now(&self) -> Duration;
    fn cpu_time(&self, whose: Whose) -> Result<Duration, Errno>;
    /// `getrusage`, which cannot ask about another process.
    fn usage(&self, whose: Whose) -> Result<Usage, Errno>;
    /// The unit of the times in `/proc/PID/stat`.
    fn ticks_per_second(&self) -> u64;
    fn affinity(&self) -> Result<CpuSet, Errno>;
    fn set_affinity(&self, cpus: &CpuSet) -> Result<(), Errno>;
    /// Runs work on the calling thread that moves the common hardware events.
    fn exercise(&self, effort: Effort);

    /// Forks, and holds the child before its `exec`.
    fn fork_held(&self, command: Command) -> io::Result<(Self::Child, ProcessId)>;
    /// Lets the child `exec`. The departure is missing if a signal killed it first.
    fn release(&self, child: &mut Self::Child) -> io::Result<Option<Departure>>;
    /// The monotonic time of the exit, which leaves a zombie.
    fn await_exit(&self, child: &mut Self::Child, limit: Option<Duration>) -> Option<Duration>;
    fn reap(&self, child: &mut Self::Child) -> Result<(ExitStatus, Usage), Errno>;
    fn kill(&self, child: &Self::Child);
}

/// The `pid` and `cpu` arguments of `perf_event_open`.
#[derive(Debug)]
pub(crate) enum Site<'a, File> {
    Caller,
    Task(ThreadId),
    Cpu(CpuId),
    Cgroup(&'a File, CpuId),
}

impl<File> Clone for Site<'_, File> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<File> Copy for Site<'_, File> {}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Whose {
    Thread,
    OwnProcess,
    Process(ProcessId),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Effort {
    Brief,
    Thorough,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Usage {
    pub(crate) user_time: Duration,
    pub(crate) system_time: Duration,
    pub(crate) minor_faults: u64,
    pub(crate) major_faults: u64,
    pub(crate) voluntary_switches: u64,
    pub(crate) involuntary_switches: u64,
    pub(crate) peak_bytes: u64,
}

impl Usage {
    pub(crate) fn cpu_time(&self) -> Duration {
        self.user_time + self.system_time
    }
}

/// What a child had used, and when, just before its `exec`.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Departure {
    pub(crate) time: Duration,
    pub(crate) usage: Usage,
}

/// A Linux error number, whatever system this code runs on.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Errno(pub(crate) i32);

macro_rules! error_numbers {
    ($($name:ident = $number:literal),+) => {
        impl Errno {
            $(pub(crate) const $name: Self = Self($number);)+
        }

        impl fmt::Display for Errno {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                match *self {
                    // Any call may meet this, and the user can mend it.
                    errno if errno.is_descriptor_limit() => f.write_str("too many open files"),
                    $(Self::$name => f.write_str(stringify!($name)),)+
                    Self(number) => write!(f, "error {number}"),
                }
            }
        }
    };
}

// include/uapi/asm-generic/errno-base.h and errno.h
error_numbers!(
    EPERM = 1,
    ENOENT = 2,
    ESRCH = 3,
    EIO = 5,
    E2BIG = 7,
    EBADF = 9,
    ECHILD = 10,
    ENOMEM = 12,
    EACCES = 13,
    EBUSY = 16,
    ENODEV = 19,
    EINVAL = 22,
    ENFILE = 23,
    EMFILE = 24,
    ENOSPC = 28,
    ENOSYS = 38,
    ENODATA = 61,
    EOPNOTSUPP = 95
);

impl Errno {
    pub(crate) fn is_denial(self) -> bool {
        matches!(self, Self::EACCES | Self::EPERM)
    }

    pub(crate) fn is_descriptor_limit(self) -> bool {
        matches!(self, Self::EMFILE | Self::ENFILE)
    }
}
