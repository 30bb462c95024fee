//! The running system. Each method makes the Win32 call of its name and decides nothing.

mod handle;
mod job;
mod layout;
mod machine;
mod process;
mod profiling;
mod registry;
#[cfg(feature = "sampling")]
mod sampling;
#[cfg(test)]
mod tests;
mod tracing;

use std::io;
use std::os::windows::io::OwnedHandle;
use std::process::{Command, ExitStatus};
use std::sync::Arc;
use std::time::Duration;

use crate::table::Model;
use crate::windows::{
    Affinity, Control, CpuTimes, Description, IoTotals, JobNotice, JobTotals, LoggerHandle, LoggerSettings,
    LoggerState, Memory, Outcome, Priority, RecordSink, SourceId, Timestamp, Windows, WindowsSys,
};
use crate::{ProcessId, ThreadId};

#[cfg(feature = "topology")]
pub(super) use machine::all_relations;

pub(crate) type Native = Windows<Kernel>;

#[derive(Clone, Default)]
pub(crate) struct Kernel;

/// Implements each method as the function of the same name in its module.
macro_rules! forward {
    ($($module:ident { $(fn $name:ident($($argument:ident: $type:ty),*) -> $result:ty;)+ })+) => {
        $($(
            #[inline]
            fn $name(&self, $($argument: $type),*) -> $result {
                $module::$name($($argument),*)
            }
        )+)+
    };
}

impl WindowsSys for Kernel {
    type Process = OwnedHandle;
    type Thread = OwnedHandle;
    type Job = job::Job;
    type Profiling = profiling::Profiling;
    type Claim = OwnedHandle;
    type Consumer = tracing::Consumer;

    fn sleep(&self, time: Duration) {
        std::thread::sleep(time);
    }

    fn x86_model(&self) -> Option<Model> {
        Model::of_this_machine().pop()
    }

    fn own_process(&self) -> ProcessId {
        ProcessId::current()
    }

    forward! {
        machine {
            fn describe() -> Description;
            fn now() -> Timestamp;
            fn timestamps_per_second() -> u64;
            fn clock_tick() -> Outcome<Duration>;
            fn cores() -> Outcome<Vec<u8>>;
            fn set_affinity(affinity: Affinity) -> Outcome<Affinity>;
            fn priority() -> Outcome<Priority>;
            fn set_priority(priority: Priority) -> Outcome<()>;
            fn on_new_thread(work: &mut (dyn FnMut() + Send)) -> Outcome<()>;
        }
        profiling {
            fn enable_profiling(counter_mask: u64) -> Outcome<Self::Profiling>;
            fn profiled_switches(profiling: &Self::Profiling) -> Outcome<u32>;
        }
        process {
            fn own_thread() -> ThreadId;
            fn own_thread_times() -> Outcome<CpuTimes>;
            fn own_thread_cycle_time() -> Outcome<u64>;
            fn exercise_io() -> Outcome<()>;
            fn open_process(id: ProcessId) -> Outcome<OwnedHandle>;
            fn process_times(process: &OwnedHandle) -> Outcome<CpuTimes>;
            fn process_cycle_time(process: &OwnedHandle) -> Outcome<u64>;
            fn process_memory(process: &OwnedHandle) -> Outcome<Memory>;
            fn process_io(process: &OwnedHandle) -> Outcome<IoTotals>;
            fn await_exit(process: &OwnedHandle, limit: Duration) -> Outcome<bool>;
            fn exit_status(process: &OwnedHandle) -> Outcome<ExitStatus>;
            fn terminate(process: &OwnedHandle) -> Outcome<()>;
            fn threads() -> Outcome<Vec<(ProcessId, ThreadId)>>;
            fn open_thread(id: ThreadId) -> Outcome<OwnedHandle>;
            fn thread_times(thread: &OwnedHandle) -> Outcome<CpuTimes>;
            fn resume(thread: &OwnedHandle) -> Outcome<()>;
            fn spawn_suspended(command: Command) -> io::Result<(OwnedHandle, ProcessId)>;
        }
        job {
            fn create_job() -> Outcome<Self::Job>;
            fn assign(job: &Self::Job, process: &OwnedHandle) -> Outcome<()>;
            fn is_in_job(job: &Self::Job, process: &OwnedHandle) -> Outcome<bool>;
            fn next_notice(job: &Self::Job, limit: Duration) -> Outcome<Option<JobNotice>>;
            fn job_totals(job: &Self::Job) -> Outcome<JobTotals>;
            fn job_io(job: &Self::Job) -> Outcome<IoTotals>;
            fn terminate_job(job: &Self::Job) -> Outcome<()>;
            fn spare_job(job: &Self::Job) -> Outcome<()>;
        }
        registry {
            fn registry_keys(key: &str) -> Outcome<Vec<String>>;
            fn registry_number(key: &str, name: &str) -> Outcome<u64>;
        }
        tracing {
            fn set_profile_privilege(enabled: bool) -> Outcome<bool>;
            fn claim(name: &str) -> Outcome<OwnedHandle>;
            fn profile_sources() -> Outcome<Vec<u8>>;
            fn most_counters() -> Outcome<u32>;
            fn start_logger(name: &str, settings: &LoggerSettings) -> Outcome<LoggerHandle>;
            fn control_logger(name: &str, control: Control) -> Outcome<LoggerState>;
            fn set_counters(logger: LoggerHandle, sources: &[SourceId]) -> Outcome<()>;
            fn attach_counters(logger: LoggerHandle, provider: u128, opcode: u8) -> Outcome<()>;
            fn attach_stacks(logger: LoggerHandle, events: &[(u128, u8)]) -> Outcome<()>;
            fn set_branch_exclusions(logger: LoggerHandle, filter: u32) -> Outcome<()>;
            fn attach_branches(logger: LoggerHandle, hooks: &[u32]) -> Outcome<()>;
            fn consume(name: &str, sink: Arc<dyn RecordSink>) -> Outcome<Self::Consumer>;
        }
    }

    #[cfg(feature = "sampling")]
    forward! {
        sampling {
            fn group_masks(logger: LoggerHandle) -> Outcome<[u32; 8]>;
            fn set_group_masks(logger: LoggerHandle, masks: [u32; 8]) -> Outcome<()>;
            fn interval(source: SourceId) -> Outcome<u32>;
            fn set_interval(source: SourceId, interval: u32) -> Outcome<()>;
            fn set_interval_on_interrupt(source: SourceId, interval: Option<u32>) -> ();
            fn set_sampled_counters(sources: &[SourceId]) -> Outcome<()>;
            fn device_of(drive: &str) -> Outcome<String>;
            fn windows_directory() -> Outcome<String>;
        }
    }
}
