//! Linux: tracing, the page cache, and the kernel's own files.

mod own_pages;
mod page_cache;
mod tracee;

use std::fs::File;
use std::io;
use std::sync::atomic::{AtomicUsize, Ordering};

use cyclometer::{Cause, Reason};

pub(crate) use self::own_pages::unshare_executable;
pub(crate) use self::page_cache::{evict, residency};
pub(crate) use self::tracee::Tracee;
use super::Mark;

pub(crate) const CAN_TRACE: bool = true;

/// The mark for which this process has stopped itself; 0 for a stop that something else caused. Under the
/// clock, which has no tracer, it is 1 within a span.
static PENDING_MARK: AtomicUsize = AtomicUsize::new(0);

fn page_bytes() -> u64 {
    // SAFETY: the call takes a number and cannot fail.
    unsafe { libc::sysconf(libc::_SC_PAGESIZE) as u64 }
}

pub(crate) fn stepping_support() -> Result<(), Reason> {
    match std::env::consts::ARCH {
        "x86_64" | "aarch64" => Ok(()),
        "riscv64" => Err(Reason::new(Cause::NotSupported, "Linux cannot single-step on riscv64")),
        other => Err(Reason::new(Cause::NotBuilt, format!("single-stepping is not built for {other}"))),
    }
}

/// A worker in a body that never returns would not notice the end of its input.
pub(crate) fn end_with_parent() {
    // SAFETY: this option takes a signal's number and touches no memory.
    unsafe { libc::prctl(libc::PR_SET_PDEATHSIG, libc::SIGKILL as libc::c_ulong) };
}

/// Cargo ends with whoever holds this lock, and passes no signal on.
pub(crate) fn end_with_owner_of(lock: &std::path::Path) {
    // SAFETY: this option takes a signal's number and touches no memory.
    unsafe { libc::prctl(libc::PR_SET_PDEATHSIG, libc::SIGTERM as libc::c_ulong) };
    // That was too late if the owner had gone already.
    if File::open(lock).is_ok_and(|lock| lock.try_lock_shared().is_ok()) {
        std::process::exit(128 + libc::SIGTERM);
    }
}

/// Collects nothing, whereas `Child::try_wait` would take a stop from the thread that traces the child.
pub(crate) fn has_exited(child: u32) -> bool {
    // SAFETY: a `siginfo_t` is plain numbers, and `info` is a valid place for the call to write.
    unsafe {
        let mut info: libc::siginfo_t = std::mem::zeroed();
        libc::waitid(libc::P_PID, child, &mut info, libc::WEXITED | libc::WNOHANG | libc::WNOWAIT);
        [libc::CLD_EXITED, libc::CLD_KILLED, libc::CLD_DUMPED].contains(&info.si_code)
    }
}

pub(crate) fn thread_id() -> u64 {
    // SAFETY: the call takes no arguments and cannot fail.
    unsafe { libc::syscall(libc::SYS_gettid) as u64 }
}

pub(crate) fn mark_address() -> u64 {
    PENDING_MARK.as_ptr().expose_provenance() as u64
}

/// Stops for the tracer, which discards the signal. It is SIGSTOP because no body can block that.
pub(crate) fn mark(mark: Mark) {
    PENDING_MARK.store(mark as usize, Ordering::SeqCst);
    let (process, thread) = (std::process::id() as libc::c_long, thread_id() as libc::c_long);
    // SAFETY: the call takes only numbers.
    unsafe { libc::syscall(libc::SYS_tgkill, process, thread, libc::SIGSTOP as libc::c_long) };
}

/// Lets a sampler in another process tell timed code from the rest.
pub(crate) fn show_span(is_open: bool) {
    PENDING_MARK.store(is_open.into(), Ordering::Relaxed);
}

pub(crate) fn open_kernel_file(path: &str) -> Result<File, Reason> {
    File::open(path).map_err(|error| match error.kind() {
        io::ErrorKind::PermissionDenied => {
            Reason::new(Cause::NotPermitted, format!("{path} may not be read"))
        }
        _ => Reason::new(Cause::NotSupported, format!("this kernel does not offer {path}")),
    })
}

fn check(result: impl Into<i64>) -> io::Result<()> {
    if result.into() < 0 { Err(io::Error::last_os_error()) } else { Ok(()) }
}
