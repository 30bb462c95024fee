//! The system-call edge. Each method makes one call, decides nothing, and gives plain data or the
//! raw error. Those that a read uses do not allocate.

use std::ffi::CStr;
use std::path::Path;
use std::process::{Command, ExitStatus};
use std::sync::atomic::AtomicBool;
use std::time::Duration;
use std::{fmt, io};

use super::{
    Classes, Counts, Flavor, RusageInfo, SelfCounts, ThreadCounts, TraceFilter, TraceRecord, Undo, Words,
};
#[cfg(feature = "sampling")]
use super::{FileId, Region, SharedCache};
use crate::{ProcessId, ThreadId};

/// An error by Darwin's numbers, which are not the host's when the kernel is simulated.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Errno(pub(crate) i32);

macro_rules! errors {
    ($($name:ident = $number:literal),+) => {
        impl Errno {
            $(pub(crate) const $name: Self = Self($number);)+
        }

        #[cfg(target_os = "macos")]
        const _: () = { $(assert!(libc::$name == $number);)+ };

        impl fmt::Display for Errno {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                match *self {
                    $(Self::$name => f.write_str(stringify!($name)),)+
                    Self(number) => write!(f, "error {number}"),
                }
            }
        }
    };
}

errors!(
    EPERM = 1,
    ENOENT = 2,
    ESRCH = 3,
    EIO = 5,
    ENOMEM = 12,
    EACCES = 13,
    EBUSY = 16,
    EINVAL = 22,
    ENOTSUP = 45,
    ENOSYS = 78
);

/// Nanoseconds per mach tick, as a fraction: 125/3 on most Apple Silicon, and 1/1 on Intel.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Timebase {
    pub(crate) numerator: u32,
    pub(crate) denominator: u32,
}

impl Timebase {
    pub(super) fn nanoseconds(self, ticks: u64) -> u64 {
        let exact = u128::from(ticks) * u128::from(self.numerator) / u128::from(self.denominator);
        exact.try_into().unwrap_or(u64::MAX)
    }

    pub(super) fn ticks(self, time: Duration) -> u64 {
        (time.as_nanos() * u128::from(self.denominator) / u128::from(self.numerator)) as u64
    }
}

/// From `getrusage` or `wait4`.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Usage {
    pub(crate) minor_faults: u64,
    pub(crate) major_faults: u64,
    pub(crate) voluntary_switches: u64,
    pub(crate) involuntary_switches: u64,
}

/// From `PROC_PIDTASKINFO`. `fill_taskprocinfo` in osfmk/kern/bsd_kern.c caps each at `i32::MAX`.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct TaskInfo {
    pub(crate) faults: i32,
    pub(crate) page_ins: i32,
    pub(crate) switches: i32,
    pub(crate) threads: i32,
    pub(crate) running_threads: i32,
}

/// From `PROC_PIDTHREADID64INFO`. The times are whole microseconds.
#[derive(Clone, Copy, Debug)]
pub(crate) struct ThreadInfo {
    pub(crate) user_ns: u64,
    pub(crate) system_ns: u64,
    pub(crate) name: [u8; 64],
}

/// The `KERN_KD*` operations of bsd/kern/kdebug.c.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum TraceControl {
    Remove,
    SetCapacity {
        records: i32,
    },
    Allocate,
    Filter(TraceFilter),
    /// Lets in these subclasses, each with its class in the high byte, and the buffer's own class.
    #[cfg(feature = "sampling")]
    Allow([u16; 4]),
    Enable,
}

pub(crate) trait DarwinSys: Clone {
    /// Dropping it kills and reaps the process.
    type Child;

    /// Gives the length of the value.
    fn sysctl(&self, name: &CStr, into: &mut [u8]) -> Result<usize, Errno>;
    /// Writes without reading, which is how kperf tells a setting from a question.
    fn set_sysctl(&self, name: &CStr, value: &[u8]) -> Result<(), Errno>;
    fn read_file(&self, path: &Path) -> io::Result<Vec<u8>>;
    /// The standard output of a program, if it succeeds.
    fn output_of(&self, program: &Path, argument: &str) -> Option<String>;

    fn timebase(&self) -> Timebase;
    fn now(&self) -> Duration;
    fn sleep(&self, time: Duration);
    /// Runs some thousands of instructions.
    fn spin(&self);
    fn own_process(&self) -> ProcessId;
    fn own_thread(&self) -> ThreadId;

    fn thread_selfcounts(&self, kind: SelfCounts, into: &mut [Counts]) -> Result<(), Errno>;
    fn rusage(&self, process: ProcessId, flavor: Flavor) -> Result<RusageInfo, Errno>;
    fn own_usage(&self) -> Result<Usage, Errno>;
    fn task_info(&self, process: ProcessId) -> Result<TaskInfo, Errno>;
    /// Gives how many ids it wrote. A list that is too long is cut short without an error.
    fn thread_ids(&self, process: ProcessId, into: &mut [u64]) -> Result<usize, Errno>;
    fn thread_info(&self, process: ProcessId, thread: ThreadId) -> Result<ThreadInfo, Errno>;
    fn thread_counts(&self, process: ProcessId, thread: ThreadId) -> Result<ThreadCounts, Errno>;

    /// Set while any part of this process holds the PMU. The kernel tells only processes apart.
    fn pmu_is_held(&self) -> &AtomicBool;
    /// Until `forget_undo`, SIGINT, SIGTERM and SIGHUP apply `undo` first if they end the process.
    fn undo_on_fatal_signal(&self, undo: Undo);
    fn forget_undo(&self);
    /// Loads kperf.framework, or says why not.
    fn load_kpc(&self) -> Result<(), String>;
    fn force_all_counters(&self, force: bool) -> Result<(), Errno>;
    fn counter_count(&self, classes: Classes) -> Result<usize, Errno>;
    /// Of the configurable class alone, as is `set_config`.
    fn config(&self) -> Result<Words, Errno>;
    fn set_config(&self, words: &Words) -> Result<(), Errno>;
    fn set_counting(&self, classes: Classes) -> Result<(), Errno>;
    fn set_thread_counting(&self, classes: Classes) -> Result<(), Errno>;
    fn thread_counters(&self, into: &mut [u64]) -> Result<(), Errno>;
    /// Writes the caller's CPU, then each CPU's counters. Gives how many words it wrote.
    fn cpu_counters(&self, classes: Classes, into: &mut [u64]) -> Result<usize, Errno>;

    fn control_trace(&self, control: TraceControl) -> Result<(), Errno>;
    /// Takes records out of the kernel's buffer, and gives how many.
    fn read_trace(&self, into: &mut [TraceRecord]) -> Result<usize, Errno>;

    /// The first region from `address` on that is mapped from a file.
    #[cfg(feature = "sampling")]
    fn region(&self, process: ProcessId, address: u64) -> Result<Region, Errno>;
    #[cfg(feature = "sampling")]
    fn process_name(&self, process: ProcessId) -> Result<String, Errno>;
    #[cfg(feature = "sampling")]
    fn path_of(&self, file: FileId) -> Result<String, Errno>;
    /// Gives less where the file ends.
    #[cfg(feature = "sampling")]
    fn read_part(&self, path: &Path, offset: u64, length: usize) -> io::Result<Vec<u8>>;
    /// This process's own.
    #[cfg(feature = "sampling")]
    fn shared_cache(&self) -> Option<SharedCache>;

    /// Forks a child that waits before its `exec`.
    fn fork_held(&self, command: Command) -> io::Result<(Self::Child, ProcessId)>;
    /// Lets it `exec`, and gives the time at which it did, unless a signal killed it first.
    fn release(&self, child: &mut Self::Child) -> io::Result<Option<Duration>>;
    /// When it exited, if it does within `limit`. It stays a zombie.
    fn await_exit(&self, child: &mut Self::Child, limit: Option<Duration>) -> Option<Duration>;
    /// The same, with no wait.
    fn exit_time(&self, child: &mut Self::Child) -> Option<Duration>;
    fn reap(&self, child: &mut Self::Child) -> io::Result<(ExitStatus, Usage)>;
    fn kill(&self, child: &Self::Child);
}
