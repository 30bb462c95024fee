//! The running system.

#[cfg(feature = "sampling")]
mod images;
mod kdebug;
mod kpc;
mod process;
mod signals;
mod sysctl;

use std::ffi::CStr;
use std::hint::black_box;
use std::io;
use std::path::Path;
use std::process::{Command, ExitStatus, Stdio};
use std::sync::atomic::AtomicBool;
use std::time::Duration;

use super::held_child::{self, HeldChild};
use crate::darwin::{
    Classes, Counts, Darwin, DarwinSys, Errno, Flavor, RusageInfo, SelfCounts, TaskInfo, ThreadCounts,
    ThreadInfo, Timebase, TraceControl, TraceRecord, Undo, Usage, Words,
};
#[cfg(feature = "sampling")]
use crate::darwin::{FileId, Region, SharedCache};
use crate::{ProcessId, ThreadId};

pub(crate) type Native = Darwin<Kernel>;

#[derive(Clone, Copy, Default)]
pub(crate) struct Kernel;

fn errno_of(error: io::Error) -> Errno {
    error.raw_os_error().map_or(Errno::EIO, Errno)
}

/// For a call that gives 0, or -1 and sets `errno`.
fn checked(result: libc::c_int) -> Result<(), Errno> {
    if result == 0 { Ok(()) } else { Err(errno_of(io::Error::last_os_error())) }
}

fn usage_of(usage: libc::rusage) -> Usage {
    Usage {
        minor_faults: usage.ru_minflt as u64,
        major_faults: usage.ru_majflt as u64,
        voluntary_switches: usage.ru_nvcsw as u64,
        involuntary_switches: usage.ru_nivcsw as u64,
    }
}

impl DarwinSys for Kernel {
    type Child = HeldChild;

    fn sysctl(&self, name: &CStr, into: &mut [u8]) -> Result<usize, Errno> {
        sysctl::exchange(name, &[], into)
    }

    fn set_sysctl(&self, name: &CStr, value: &[u8]) -> Result<(), Errno> {
        sysctl::write(name, value)
    }

    fn read_file(&self, path: &Path) -> io::Result<Vec<u8>> {
        std::fs::read(path)
    }

    fn output_of(&self, program: &Path, argument: &str) -> Option<String> {
        let output = Command::new(program).arg(argument).stdin(Stdio::null()).output().ok()?;
        output.status.success().then(|| String::from_utf8_lossy(&output.stdout).into_owned())
    }

    fn timebase(&self) -> Timebase {
        process::timebase()
    }

    fn now(&self) -> Duration {
        held_child::monotonic_time()
    }

    fn sleep(&self, time: Duration) {
        std::thread::sleep(time);
    }

    fn spin(&self) {
        black_box((0..20_000_u64).map(black_box).fold(0, u64::wrapping_add));
    }

    fn own_process(&self) -> ProcessId {
        ProcessId::current()
    }

    fn own_thread(&self) -> ThreadId {
        process::own_thread()
    }

    fn thread_selfcounts(&self, kind: SelfCounts, into: &mut [Counts]) -> Result<(), Errno> {
        process::thread_selfcounts(kind, into)
    }

    fn rusage(&self, process: ProcessId, flavor: Flavor) -> Result<RusageInfo, Errno> {
        process::rusage(process, flavor)
    }

    fn own_usage(&self) -> Result<Usage, Errno> {
        held_child::resource_usage(libc::RUSAGE_SELF).map(usage_of).map_err(errno_of)
    }

    fn task_info(&self, process: ProcessId) -> Result<TaskInfo, Errno> {
        process::task_info(process)
    }

    fn thread_ids(&self, process: ProcessId, into: &mut [u64]) -> Result<usize, Errno> {
        process::thread_ids(process, into)
    }

    fn thread_info(&self, process: ProcessId, thread: ThreadId) -> Result<ThreadInfo, Errno> {
        process::thread_info(process, thread)
    }

    fn thread_counts(&self, process: ProcessId, thread: ThreadId) -> Result<ThreadCounts, Errno> {
        process::thread_counts(process, thread)
    }

    fn pmu_is_held(&self) -> &AtomicBool {
        static IS_HELD: AtomicBool = AtomicBool::new(false);
        &IS_HELD
    }

    fn undo_on_fatal_signal(&self, undo: Undo) {
        signals::arm(undo);
    }

    fn forget_undo(&self) {
        signals::disarm();
    }

    fn load_kpc(&self) -> Result<(), String> {
        kpc::load()
    }

    fn force_all_counters(&self, force: bool) -> Result<(), Errno> {
        kpc::force_all_counters(force)
    }

    fn counter_count(&self, classes: Classes) -> Result<usize, Errno> {
        // The framework's own function gives 0 for any failure.
        let mut count = [0_u32];
        sysctl::exchange(c"kpc.counter_count", &classes.0.to_ne_bytes(), &mut count)
            .map(|_| count[0] as usize)
    }

    fn config(&self) -> Result<Words, Errno> {
        kpc::config()
    }

    fn set_config(&self, words: &Words) -> Result<(), Errno> {
        kpc::set_config(*words)
    }

    fn set_counting(&self, classes: Classes) -> Result<(), Errno> {
        kpc::set_counting(classes)
    }

    fn set_thread_counting(&self, classes: Classes) -> Result<(), Errno> {
        kpc::set_thread_counting(classes)
    }

    fn thread_counters(&self, into: &mut [u64]) -> Result<(), Errno> {
        kpc::thread_counters(into)
    }

    fn cpu_counters(&self, classes: Classes, into: &mut [u64]) -> Result<usize, Errno> {
        // The framework's own function takes no length for its buffer.
        sysctl::exchange(c"kpc.counters", &(classes.0 | Classes::ALL_CPUS).to_ne_bytes(), into)
    }

    fn control_trace(&self, control: TraceControl) -> Result<(), Errno> {
        kdebug::control(control)
    }

    fn read_trace(&self, into: &mut [TraceRecord]) -> Result<usize, Errno> {
        kdebug::read(into)
    }

    #[cfg(feature = "sampling")]
    fn region(&self, process: ProcessId, address: u64) -> Result<Region, Errno> {
        images::region(process, address)
    }

    #[cfg(feature = "sampling")]
    fn process_name(&self, process: ProcessId) -> Result<String, Errno> {
        images::process_name(process)
    }

    #[cfg(feature = "sampling")]
    fn path_of(&self, file: FileId) -> Result<String, Errno> {
        images::path_of(file)
    }

    #[cfg(feature = "sampling")]
    fn read_part(&self, path: &Path, offset: u64, length: usize) -> io::Result<Vec<u8>> {
        images::read_part(path, offset, length)
    }

    #[cfg(feature = "sampling")]
    fn shared_cache(&self) -> Option<SharedCache> {
        images::shared_cache()
    }

    fn fork_held(&self, command: Command) -> io::Result<(HeldChild, ProcessId)> {
        let child = HeldChild::fork(command)?;
        let id = child.id();
        Ok((child, id))
    }

    fn release(&self, child: &mut HeldChild) -> io::Result<Option<Duration>> {
        Ok(child.release()?.map(|departure| departure.time))
    }

    fn await_exit(&self, child: &mut HeldChild, limit: Option<Duration>) -> Option<Duration> {
        child.await_exit(limit)
    }

    fn exit_time(&self, child: &mut HeldChild) -> Option<Duration> {
        child.await_exit(Some(Duration::ZERO))
    }

    fn reap(&self, child: &mut HeldChild) -> io::Result<(ExitStatus, Usage)> {
        child.reap().map(|(status, usage)| (status, usage_of(usage)))
    }

    fn kill(&self, child: &HeldChild) {
        child.kill();
    }
}
