//! The system-call edge: all that the back end asks of Windows, as plain data.

use std::process::{Command, ExitStatus};
use std::sync::Arc;
use std::time::Duration;
use std::{fmt, io};

use super::etw::abi::header_flag;
use crate::table::Model;
use crate::{CpuId, ProcessId, ThreadId};

pub(crate) type Outcome<T> = Result<T, Win32Error>;

/// Each handle type is closed when dropped.
pub(crate) trait WindowsSys: Clone + Sync {
    /// While it is open, the process's id is not reused and its totals outlive its exit.
    type Process;
    type Thread;
    /// Closing it kills every process in it.
    type Job;
    /// Dropping it disables profiling, which must happen on the profiled thread.
    type Profiling;
    /// A machine-wide name. The kernel frees it however its holder ends.
    type Claim;
    /// A thread inside `ProcessTrace`. Dropping it closes the trace and joins the thread.
    type Consumer;

    fn describe(&self) -> Description;
    /// `None` on Arm.
    fn x86_model(&self) -> Option<Model>;
    /// The keys within one below `HKEY_LOCAL_MACHINE`.
    fn registry_keys(&self, key: &str) -> Outcome<Vec<String>>;
    /// A `REG_DWORD` or a `REG_QWORD`.
    fn registry_number(&self, key: &str, name: &str) -> Outcome<u64>;
    /// `QueryPerformanceCounter`, which also stamps trace records.
    fn now(&self) -> Timestamp;
    fn timestamps_per_second(&self) -> u64;
    /// The interval at which CPU times advance.
    fn clock_tick(&self) -> Outcome<Duration>;
    fn sleep(&self, time: Duration);

    /// The buffer from `GetLogicalProcessorInformationEx(RelationProcessorCore)`.
    fn cores(&self) -> Outcome<Vec<u8>>;
    /// Moves the calling thread, and gives its previous affinity.
    fn set_affinity(&self, affinity: Affinity) -> Outcome<Affinity>;
    fn priority(&self) -> Outcome<Priority>;
    fn set_priority(&self, priority: Priority) -> Outcome<()>;
    /// Runs `work` on a new thread, and waits for it.
    fn on_new_thread(&self, work: &mut (dyn FnMut() + Send)) -> Outcome<()>;

    fn own_process(&self) -> ProcessId;
    fn own_thread(&self) -> ThreadId;
    fn own_thread_times(&self) -> Outcome<CpuTimes>;
    fn own_thread_cycle_time(&self) -> Outcome<u64>;
    /// `EnableThreadProfiling` for the calling thread, with dispatch data and the given counter slots.
    fn enable_profiling(&self, counter_mask: u64) -> Outcome<Self::Profiling>;
    fn profiled_switches(&self, profiling: &Self::Profiling) -> Outcome<u32>;
    /// Writes a byte to a pipe and reads it back.
    fn exercise_io(&self) -> Outcome<()>;

    fn open_process(&self, id: ProcessId) -> Outcome<Self::Process>;
    fn process_times(&self, process: &Self::Process) -> Outcome<CpuTimes>;
    fn process_cycle_time(&self, process: &Self::Process) -> Outcome<u64>;
    fn process_memory(&self, process: &Self::Process) -> Outcome<Memory>;
    fn process_io(&self, process: &Self::Process) -> Outcome<IoTotals>;
    /// Whether the process has exited by the end of `limit`.
    fn await_exit(&self, process: &Self::Process, limit: Duration) -> Outcome<bool>;
    fn exit_status(&self, process: &Self::Process) -> Outcome<ExitStatus>;
    fn terminate(&self, process: &Self::Process) -> Outcome<()>;

    /// Every thread on the machine.
    fn threads(&self) -> Outcome<Vec<(ProcessId, ThreadId)>>;
    fn open_thread(&self, id: ThreadId) -> Outcome<Self::Thread>;
    fn thread_times(&self, thread: &Self::Thread) -> Outcome<CpuTimes>;
    fn resume(&self, thread: &Self::Thread) -> Outcome<()>;

    fn spawn_suspended(&self, command: Command) -> io::Result<(Self::Process, ProcessId)>;
    fn create_job(&self) -> Outcome<Self::Job>;
    fn assign(&self, job: &Self::Job, process: &Self::Process) -> Outcome<()>;
    fn is_in_job(&self, job: &Self::Job, process: &Self::Process) -> Outcome<bool>;
    /// Waits at most `limit` for a message on the job's completion port. Delivery is not guaranteed.
    fn next_notice(&self, job: &Self::Job, limit: Duration) -> Outcome<Option<JobNotice>>;
    fn job_totals(&self, job: &Self::Job) -> Outcome<JobTotals>;
    fn job_io(&self, job: &Self::Job) -> Outcome<IoTotals>;
    fn terminate_job(&self, job: &Self::Job) -> Outcome<()>;
    /// Lets the job's processes live on when it is closed.
    fn spare_job(&self, job: &Self::Job) -> Outcome<()>;

    /// Sets SeSystemProfilePrivilege for the process, and gives whether it was enabled before.
    fn set_profile_privilege(&self, enabled: bool) -> Outcome<bool>;
    /// Fails if the name exists.
    fn claim(&self, name: &str) -> Outcome<Self::Claim>;
    /// The buffer from `TraceQueryInformation(TraceProfileSourceListInfo)`.
    fn profile_sources(&self) -> Outcome<Vec<u8>>;
    fn most_counters(&self) -> Outcome<u32>;
    fn start_logger(&self, name: &str, settings: &LoggerSettings) -> Outcome<LoggerHandle>;
    /// By name, because the handle of a logger that someone else stopped may be reused.
    fn control_logger(&self, name: &str, control: Control) -> Outcome<LoggerState>;
    fn set_counters(&self, logger: LoggerHandle, sources: &[SourceId]) -> Outcome<()>;
    /// Names the kernel event whose records carry the counters.
    fn attach_counters(&self, logger: LoggerHandle, provider: u128, opcode: u8) -> Outcome<()>;
    /// Names all the kernel events that are followed by a stack.
    fn attach_stacks(&self, logger: LoggerHandle, events: &[(u128, u8)]) -> Outcome<()>;
    /// Turns on branch records, less the kinds whose bits are set.
    fn set_branch_exclusions(&self, logger: LoggerHandle, filter: u32) -> Outcome<()>;
    /// Names, by their hook ids, the kernel events that are followed by the last branches.
    fn attach_branches(&self, logger: LoggerHandle, hooks: &[u32]) -> Outcome<()>;
    fn consume(&self, name: &str, sink: Arc<dyn RecordSink>) -> Outcome<Self::Consumer>;

    /// `PERFINFO_GROUPMASK`: the enable flags, and more that have no flag.
    #[cfg(feature = "sampling")]
    fn group_masks(&self, logger: LoggerHandle) -> Outcome<[u32; 8]>;
    #[cfg(feature = "sampling")]
    fn set_group_masks(&self, logger: LoggerHandle, masks: [u32; 8]) -> Outcome<()>;
    /// Events between samples; for the timer, steps of 100 ns.
    #[cfg(feature = "sampling")]
    fn interval(&self, source: SourceId) -> Outcome<u32>;
    /// Holds machine-wide, and outlives the process.
    #[cfg(feature = "sampling")]
    fn set_interval(&self, source: SourceId, interval: u32) -> Outcome<()>;
    /// Names the interval that the source gets if Ctrl-C ends the process, or none.
    #[cfg(feature = "sampling")]
    fn set_interval_on_interrupt(&self, source: SourceId, interval: Option<u32>);
    /// Replaces the machine's list of counters that cause samples, which cannot be read.
    #[cfg(feature = "sampling")]
    fn set_sampled_counters(&self, sources: &[SourceId]) -> Outcome<()>;
    /// `QueryDosDeviceW`: the NT name of a drive such as `C:`.
    #[cfg(feature = "sampling")]
    fn device_of(&self, drive: &str) -> Outcome<String>;
    #[cfg(feature = "sampling")]
    fn windows_directory(&self) -> Outcome<String>;
}

/// Called on the consumer's thread.
pub(crate) trait RecordSink: Send + Sync {
    /// Comes before any record.
    fn begin(&self, consumer: ThreadId);
    fn take(&self, record: &Record<'_>);
    /// Comes after the last record, when the logger has stopped or the trace was closed.
    fn end(&self) {}
}

/// The parts of an `EVENT_RECORD` that cyclometer needs. The header's process and thread ids are left
/// out: for kernel events they are not the subject's.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Record<'a> {
    pub(crate) provider: u128,
    pub(crate) opcode: u8,
    #[cfg_attr(not(feature = "sampling"), allow(dead_code))]
    pub(crate) version: u8,
    pub(crate) flags: u16,
    /// Both bytes of `ETW_BUFFER_CONTEXT`'s union; `flags` says whether the second belongs to it.
    pub(crate) processor: u16,
    pub(crate) time: Timestamp,
    pub(crate) payload: &'a [u8],
    /// The extended item of type `EVENT_HEADER_EXT_TYPE_PMC_COUNTERS`; empty if there is none.
    pub(crate) counters: &'a [u8],
}

impl Record<'_> {
    pub(super) fn cpu(&self) -> CpuId {
        let has_index = self.flags & header_flag::PROCESSOR_INDEX != 0;
        CpuId(if has_index { self.processor } else { self.processor & 0xff }.into())
    }

    pub(super) fn pointer_size(&self) -> usize {
        if self.flags & header_flag::POINTERS_OF_32_BITS != 0 { 4 } else { 8 }
    }
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Description {
    pub(crate) version: Option<String>,
    pub(crate) cpu: Option<String>,
    pub(crate) is_virtual: Option<bool>,
    /// Wine's version, if this is Wine.
    pub(crate) wine: Option<String>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Timestamp(pub(crate) u64);

impl Timestamp {
    pub(super) fn since(self, earlier: Self, per_second: u64) -> Option<Duration> {
        let steps = u128::from(self.0.checked_sub(earlier.0)?);
        let nanoseconds = (steps * 1_000_000_000).checked_div(per_second.into())?;
        nanoseconds.try_into().ok().map(Duration::from_nanos)
    }
}

/// Processors within one group of at most 64.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Affinity {
    pub(crate) group: u16,
    pub(crate) mask: u64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Priority(pub(crate) i32);

impl Priority {
    pub(crate) const TIME_CRITICAL: Self = Self(15);
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct CpuTimes {
    pub(crate) user: Duration,
    pub(crate) kernel: Duration,
}

#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Memory {
    pub(crate) faults: u32,
    pub(crate) peak_bytes: u64,
}

#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct IoTotals {
    pub(crate) read_calls: u64,
    pub(crate) write_calls: u64,
    pub(crate) read_bytes: u64,
    pub(crate) write_bytes: u64,
}

/// Sums over all processes that are or were in a job.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct JobTotals {
    pub(crate) times: CpuTimes,
    pub(crate) faults: u32,
    pub(crate) processes: u32,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum JobNotice {
    Started(ProcessId),
    Exited(ProcessId),
    Other,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(transparent)]
pub(crate) struct SourceId(pub(crate) u32);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct LoggerHandle(pub(crate) u64);

/// The fields of `EVENT_TRACE_PROPERTIES` that are chosen.
#[derive(Clone, Copy, Debug)]
pub(crate) struct LoggerSettings {
    pub(crate) mode: u32,
    pub(crate) enable_flags: u32,
    pub(crate) clock: u32,
    pub(crate) buffer_kibibytes: u32,
    pub(crate) fewest_buffers: u32,
    pub(crate) most_buffers: u32,
    pub(crate) flush_seconds: u32,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Control {
    Query,
    Flush,
    Stop,
}

#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct LoggerState {
    pub(crate) buffers: u32,
    pub(crate) events_lost: u32,
    pub(crate) log_buffers_lost: u32,
    pub(crate) real_time_buffers_lost: u32,
}

/// A system error code, from `winerror.h`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Win32Error(pub(crate) u32);

macro_rules! error_codes {
    ($($name:ident = $code:literal,)+) => {
        impl Win32Error {
            $(pub(crate) const $name: Self = Self($code);)+
        }

        impl fmt::Display for Win32Error {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                match *self {
                    $(Self::$name => f.write_str(concat!("ERROR_", stringify!($name))),)+
                    Self(code) => write!(f, "error {code}"),
                }
            }
        }
    };
}

error_codes! {
    FILE_NOT_FOUND = 2,
    ACCESS_DENIED = 5,
    NOT_SUPPORTED = 50,
    INVALID_PARAMETER = 87,
    CALL_NOT_IMPLEMENTED = 120,
    PROC_NOT_FOUND = 127,
    BUSY = 170,
    ALREADY_EXISTS = 183,
    NOT_ALL_ASSIGNED = 1300,
    PRIVILEGE_NOT_HELD = 1314,
    NO_SYSTEM_RESOURCES = 1450,
    WMI_INSTANCE_NOT_FOUND = 4201,
    WMI_ALREADY_ENABLED = 4206,
}

impl Win32Error {
    pub(super) fn is_denial(self) -> bool {
        matches!(self, Self::ACCESS_DENIED | Self::NOT_ALL_ASSIGNED | Self::PRIVILEGE_NOT_HELD)
    }

    pub(super) fn is_absence(self) -> bool {
        matches!(self, Self::NOT_SUPPORTED | Self::CALL_NOT_IMPLEMENTED | Self::PROC_NOT_FOUND)
    }

    pub(super) fn during(self, operation: &'static str) -> crate::Error {
        crate::Error::System { operation, source: io::Error::from_raw_os_error(self.0 as i32) }
    }
}

/// Makes a call that gives something back to the machine. Nobody can act on its failure, so it is
/// tried once more.
pub(super) fn restore<T>(call: impl Fn() -> Outcome<T>) {
    let _ = call().or_else(|_| call());
}
