//! The totals of threads and processes.

use std::ffi::{c_int, c_void};
use std::io;
use std::mem::offset_of;
use std::sync::LazyLock;

use super::{checked, errno_of};
use crate::darwin::{
    Counts, Errno, Flavor, RusageInfo, SelfCounts, TaskInfo, ThreadCounts, ThreadInfo, Timebase,
};
use crate::sys::symbol::symbol;
use crate::{ProcessId, ThreadId};

/// From xnu's bsd/sys/proc_info.h and proc_info_private.h.
const PROC_PIDTHREADID64INFO: c_int = 15;
const PROC_PIDLISTTHREADIDS: c_int = 28;
const PROC_PIDTHREADCOUNTS: c_int = 34;

/// `mach_timebase_info`, osfmk/mach/mach_time.h. The libc crate deprecates its own.
#[repr(C)]
#[derive(Default)]
struct MachTimebase {
    numerator: u32,
    denominator: u32,
}

const _: () = assert!(size_of::<MachTimebase>() == 8 && offset_of!(MachTimebase, denominator) == 4);

// The part that the libc crate also declares must agree with it.
const _: () = {
    use libc::rusage_info_v4 as V4;
    assert!(size_of::<V4>() + size_of::<u64>() == offset_of!(RusageInfo, performance_user_ticks));
    assert!(offset_of!(V4, ri_system_time) == offset_of!(RusageInfo, system_ticks));
    assert!(offset_of!(V4, ri_proc_exit_abstime) == offset_of!(RusageInfo, exit_ticks));
    assert!(offset_of!(V4, ri_child_system_time) == offset_of!(RusageInfo, child_system_ticks));
    assert!(offset_of!(V4, ri_diskio_byteswritten) == offset_of!(RusageInfo, disk_written_bytes));
    assert!(offset_of!(V4, ri_lifetime_max_phys_footprint) == offset_of!(RusageInfo, peak_footprint_bytes));
    assert!(offset_of!(V4, ri_cycles) == offset_of!(RusageInfo, cycles));
};

unsafe extern "C" {
    fn mach_timebase_info(info: *mut MachTimebase) -> c_int;
}

/// All zeros if the call fails.
pub(super) fn timebase() -> Timebase {
    let mut info = MachTimebase::default();
    // SAFETY: the pointer is to a local of the right type.
    unsafe { mach_timebase_info(&mut info) };
    Timebase { numerator: info.numerator, denominator: info.denominator }
}

pub(super) fn own_thread() -> ThreadId {
    let mut id = 0;
    // SAFETY: thread 0 means the caller, and the pointer is to a local of the right type.
    unsafe { libc::pthread_threadid_np(0, &mut id) };
    ThreadId(id)
}

pub(super) fn thread_selfcounts(kind: SelfCounts, into: &mut [Counts]) -> Result<(), Errno> {
    type Function = unsafe extern "C" fn(u32, *mut c_void, usize) -> c_int;
    // SAFETY: this is its type in bsd/sys/resource_private.h, and libSystem is always loaded.
    static FUNCTION: LazyLock<Option<Function>> =
        LazyLock::new(|| unsafe { symbol(libc::RTLD_DEFAULT, c"thread_selfcounts") });
    let function = FUNCTION.ok_or(Errno::ENOSYS)?;
    // SAFETY: the pointer comes with its length in bytes, and `Counts` holds only integers.
    checked(unsafe { function(kind as u32, into.as_mut_ptr().cast(), size_of_val(into)) })
}

pub(super) fn rusage(process: ProcessId, flavor: Flavor) -> Result<RusageInfo, Errno> {
    let mut info = RusageInfo::default();
    // SAFETY: despite its declared type, the pointer is to the structure itself, which is as large
    // as either flavor and holds only integers.
    checked(unsafe { libc::proc_pid_rusage(process.0 as c_int, flavor as c_int, (&raw mut info).cast()) })?;
    Ok(info)
}

/// Gives how many bytes it wrote.
///
/// # Safety
/// Any bytes must be a valid `T`.
pub(super) unsafe fn pid_info<T: ?Sized>(
    process: ProcessId,
    flavor: c_int,
    argument: u64,
    into: &mut T,
) -> Result<usize, Errno> {
    let length = c_int::try_from(size_of_val(into)).map_err(|_| Errno::ENOMEM)?;
    // SAFETY: the pointer comes with its length, and the caller vouches for the type.
    match unsafe {
        libc::proc_pidinfo(process.0 as c_int, flavor, argument, std::ptr::from_mut(into).cast(), length)
    } {
        written @ 1.. => Ok(written as usize),
        // libproc turns the kernel's -1 into 0.
        _ => Err(errno_of(io::Error::last_os_error())),
    }
}

pub(super) fn task_info(process: ProcessId) -> Result<TaskInfo, Errno> {
    // SAFETY: it holds only integers.
    let mut info: libc::proc_taskinfo = unsafe { std::mem::zeroed() };
    // SAFETY: as above.
    unsafe { pid_info(process, libc::PROC_PIDTASKINFO, 0, &mut info) }?;
    Ok(TaskInfo {
        faults: info.pti_faults,
        page_ins: info.pti_pageins,
        switches: info.pti_csw,
        threads: info.pti_threadnum,
        running_threads: info.pti_numrunning,
    })
}

pub(super) fn thread_ids(process: ProcessId, into: &mut [u64]) -> Result<usize, Errno> {
    // SAFETY: they are integers.
    unsafe { pid_info(process, PROC_PIDLISTTHREADIDS, 0, into) }.map(|bytes| bytes / size_of::<u64>())
}

pub(super) fn thread_info(process: ProcessId, thread: ThreadId) -> Result<ThreadInfo, Errno> {
    // SAFETY: it holds only integers.
    let mut info: libc::proc_threadinfo = unsafe { std::mem::zeroed() };
    // SAFETY: as above.
    unsafe { pid_info(process, PROC_PIDTHREADID64INFO, thread.0, &mut info) }?;
    Ok(ThreadInfo {
        user_ns: info.pth_user_time,
        system_ns: info.pth_system_time,
        name: info.pth_name.map(|letter| letter as u8),
    })
}

pub(super) fn thread_counts(process: ProcessId, thread: ThreadId) -> Result<ThreadCounts, Errno> {
    let mut counts = ThreadCounts::default();
    // SAFETY: it holds only integers.
    unsafe { pid_info(process, PROC_PIDTHREADCOUNTS, thread.0, &mut counts) }?;
    Ok(counts)
}
