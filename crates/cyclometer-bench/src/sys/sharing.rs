//! What lets the two sides of a comparison share a CPU and stay out of each other's way.

pub(crate) use self::system::*;

#[cfg(target_os = "linux")]
mod system {
    use std::mem::{size_of, zeroed};

    /// Where the scheduler last put this thread, which tends to be a CPU with room.
    pub(crate) fn current_cpu() -> Option<usize> {
        // SAFETY: the call takes no arguments.
        unsafe { libc::sched_getcpu() }.try_into().ok()
    }

    /// Keeps the calling thread on one CPU until it is dropped.
    pub(crate) struct Pin(libc::cpu_set_t);

    impl Pin {
        pub(crate) fn to(cpu: usize) -> Option<Self> {
            (cpu < 8 * size_of::<libc::cpu_set_t>()).then_some(())?;
            // SAFETY: a set is plain bits, each call is given its size, and `cpu` lies within it.
            unsafe {
                let (mut before, mut only) = (zeroed(), zeroed());
                libc::CPU_SET(cpu, &mut only);
                let size = size_of::<libc::cpu_set_t>();
                (libc::sched_getaffinity(0, size, &mut before) == 0
                    && libc::sched_setaffinity(0, size, &only) == 0)
                    .then(|| Self(before))
            }
        }
    }

    impl Drop for Pin {
        fn drop(&mut self) {
            // SAFETY: the call is given the set's size.
            unsafe { libc::sched_setaffinity(0, size_of::<libc::cpu_set_t>(), &self.0) };
        }
    }
}

#[cfg(windows)]
mod system {
    use std::os::windows::io::RawHandle;

    #[link(name = "kernel32")]
    unsafe extern "system" {
        safe fn GetCurrentProcessorNumber() -> u32;
        safe fn GetCurrentThread() -> RawHandle;
        fn SetThreadAffinityMask(thread: RawHandle, mask: usize) -> usize;
    }

    /// Within this thread's processor group.
    pub(crate) fn current_cpu() -> Option<usize> {
        Some(GetCurrentProcessorNumber() as usize)
    }

    /// Keeps the calling thread on one CPU until it is dropped.
    pub(crate) struct Pin(usize);

    fn exchange_mask(mask: usize) -> usize {
        // SAFETY: the handle always stands for the calling thread.
        unsafe { SetThreadAffinityMask(GetCurrentThread(), mask) }
    }

    impl Pin {
        pub(crate) fn to(cpu: usize) -> Option<Self> {
            let before = exchange_mask(1_usize.checked_shl(cpu as u32)?);
            (before != 0).then(|| Self(before))
        }
    }

    impl Drop for Pin {
        fn drop(&mut self) {
            exchange_mask(self.0);
        }
    }
}

/// macOS cannot pin a thread.
#[cfg(not(any(target_os = "linux", windows)))]
mod system {
    pub(crate) fn current_cpu() -> Option<usize> {
        None
    }

    pub(crate) enum Pin {}

    impl Pin {
        pub(crate) fn to(_: usize) -> Option<Self> {
            None
        }
    }
}

/// The CPU time, in nanoseconds, of this process's other threads and of the children that it has waited for.
#[cfg(unix)]
pub(crate) fn company_ns() -> u64 {
    // SAFETY: both structures are plain numbers, and valid places for the calls to write.
    let (own, all, children) = unsafe {
        let (mut own, mut all, mut children) = (std::mem::zeroed(), std::mem::zeroed(), std::mem::zeroed());
        libc::clock_gettime(libc::CLOCK_THREAD_CPUTIME_ID, &mut own);
        libc::clock_gettime(libc::CLOCK_PROCESS_CPUTIME_ID, &mut all);
        libc::getrusage(libc::RUSAGE_CHILDREN, &mut children);
        (own, all, children)
    };
    let fine = |time: libc::timespec| time.tv_sec as u64 * 1_000_000_000 + time.tv_nsec as u64;
    let coarse = |time: libc::timeval| time.tv_sec as u64 * 1_000_000_000 + time.tv_usec as u64 * 1000;
    fine(all).saturating_sub(fine(own)) + coarse(children.ru_utime) + coarse(children.ru_stime)
}

/// Windows charges time by the tick, which would miss a brief thread, so cycles stand in at 3 GHz.
#[cfg(windows)]
pub(crate) fn company_ns() -> u64 {
    use std::os::windows::io::RawHandle;

    #[link(name = "kernel32")]
    unsafe extern "system" {
        safe fn GetCurrentProcess() -> RawHandle;
        safe fn GetCurrentThread() -> RawHandle;
        fn QueryProcessCycleTime(process: RawHandle, cycles: *mut u64) -> i32;
        fn QueryThreadCycleTime(thread: RawHandle, cycles: *mut u64) -> i32;
    }

    let (mut own, mut all) = (0, 0);
    // SAFETY: the handles always stand for the caller, and each call writes one number.
    unsafe {
        QueryThreadCycleTime(GetCurrentThread(), &mut own);
        QueryProcessCycleTime(GetCurrentProcess(), &mut all);
    }
    all.saturating_sub(own) / 3
}

/// On a busy machine a spinning thread may get no CPU time for a while, but it stays runnable.
pub(crate) fn has_runnable_helper(child: u32) -> bool {
    let is_runnable = |thread: std::fs::DirEntry| {
        let stat = std::fs::read_to_string(thread.path().join("stat")).unwrap_or_default();
        // The state follows the name, which may hold anything.
        stat.rsplit_once(") ").is_some_and(|(_, rest)| rest.starts_with('R'))
            && thread.file_name() != *child.to_string()
    };
    cfg!(target_os = "linux")
        && std::fs::read_dir(format!("/proc/{child}/task")).into_iter().flatten().flatten().any(is_runnable)
}

pub(crate) const CAN_SUSPEND: bool = cfg!(unix);

/// Stops or continues a child that has not been waited for.
pub(crate) fn set_suspended(child: u32, is_suspended: bool) {
    #[cfg(unix)]
    // SAFETY: the call takes only numbers.
    unsafe {
        libc::kill(child as libc::pid_t, if is_suspended { libc::SIGSTOP } else { libc::SIGCONT })
    };
    #[cfg(not(unix))]
    let _ = (child, is_suspended);
}
