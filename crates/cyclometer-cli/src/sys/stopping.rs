//! Stopping one thread of a child for a moment, with ptrace. Between stops nothing is attached to it.

use std::marker::PhantomData;
use std::{io, mem};

use cyclometer::{CpuId, ProcessId, ThreadId};
use libc::{c_long, pid_t};

pub(crate) const CAN_STOP: bool = true;
/// The number of the system call in which threads wait for one another.
#[allow(clippy::unnecessary_cast)]
pub(crate) const FUTEX: i64 = libc::SYS_futex as i64;

const IS_X86: bool = cfg!(target_arch = "x86_64");
// Places in `user_regs_struct`.
const STACK_POINTER: usize = if IS_X86 {
    19
} else if cfg!(target_arch = "aarch64") {
    31
} else {
    2
};
const RAX: usize = 10;
const ORIG_RAX: usize = 15;
/// ax, bx, cx, dx, si, di, bp, sp, ip, and r8 to r15. Elsewhere perf's order is the structure's own.
const X86_IN_PERF_ORDER: [usize; 17] = [10, 5, 11, 12, 13, 14, 4, 19, 16, 9, 8, 7, 6, 3, 2, 1, 0];
/// From include/linux/errno.h: run the call again, unless a signal handler runs first.
const ERESTARTNOHAND: i64 = 514;

/// A thread that stands still until this is dropped.
pub(crate) struct Stopped {
    thread: pid_t,
    is_leader: bool,
    /// One that the thread was about to get, and must not lose.
    signal: libc::c_int,
    words: [u64; 33],
    /// Only the thread that attached may make requests.
    thread_bound: PhantomData<*const ()>,
}

impl Stopped {
    /// A thread in the kernel stops on its way out, at the instruction that took it there. `process` must be
    /// a child that has not been reaped.
    pub(crate) fn new(process: ProcessId, thread: ThreadId) -> io::Result<Self> {
        let (is_leader, thread) = (thread.0 == u64::from(process.0), thread.0 as pid_t);
        request(libc::PTRACE_SEIZE as c_long, thread, 0, 0)?;
        let mut stopped = Self { thread, is_leader, signal: 0, words: [0; 33], thread_bound: PhantomData };
        request(libc::PTRACE_INTERRUPT as c_long, thread, 0, 0)?;
        // The stop that was asked for has an event in the high byte.
        stopped.signal = Some(stopped.wait()?).filter(|status| *status < 0x100).unwrap_or(0);
        stopped.exchange_registers(libc::PTRACE_GETREGSET as c_long)?;
        Ok(stopped)
    }

    /// A mask and values, as perf numbers them.
    pub(crate) fn registers(&self) -> (u64, Vec<u64>) {
        if IS_X86 {
            (0xff_01ff, X86_IN_PERF_ORDER.map(|index| self.words[index]).into())
        } else {
            ((1 << self.words.len()) - 1, self.words.into())
        }
    }

    pub(crate) fn stack_pointer(&self) -> u64 {
        self.words[STACK_POINTER]
    }

    /// Most calls go on after a stop, and a few, such as a socket's read with a timeout, fail with EINTR.
    /// Those start again instead, timeout and all. Only x86-64 still has the call's arguments by now.
    pub(crate) fn restart_interrupted_call(&mut self) {
        let (call, result) = (self.words[ORIG_RAX] as c_long, self.words[RAX] as i64);
        if IS_X86 && call >= 0 && call != libc::SYS_close && result == -i64::from(libc::EINTR) {
            self.words[RAX] = -ERESTARTNOHAND as u64;
            let _ = self.exchange_registers(libc::PTRACE_SETREGSET as c_long);
        }
    }

    fn exchange_registers(&mut self, direction: c_long) -> io::Result<()> {
        let mut buffer =
            libc::iovec { iov_base: self.words.as_mut_ptr().cast(), iov_len: size_of_val(&self.words) };
        request(direction, self.thread, libc::NT_PRSTATUS as usize, (&raw mut buffer).expose_provenance())
    }

    /// The status of its stop. A thread that has ended is released; a leader is left for its owner to reap.
    fn wait(&self) -> io::Result<libc::c_int> {
        let leave = if self.is_leader { libc::WNOWAIT } else { 0 };
        let flags = libc::WSTOPPED | libc::WEXITED | libc::__WALL | leave;
        // SAFETY: a `siginfo_t` is plain numbers, and describes a child once the call has succeeded.
        unsafe {
            let mut info: libc::siginfo_t = mem::zeroed();
            while libc::waitid(libc::P_PID, self.thread as libc::id_t, &mut info, flags) != 0 {
                let error = io::Error::last_os_error();
                if error.kind() != io::ErrorKind::Interrupted {
                    return Err(error);
                }
            }
            (info.si_code == libc::CLD_TRAPPED)
                .then(|| info.si_status())
                .ok_or(io::ErrorKind::NotFound.into())
        }
    }
}

impl Drop for Stopped {
    fn drop(&mut self) {
        // Only a thread that is ending refuses, and its process cannot be reaped until it is released.
        if request(libc::PTRACE_DETACH as c_long, self.thread, 0, self.signal as usize).is_err() {
            let _ = self.wait();
        }
    }
}

fn request(request: c_long, thread: pid_t, address: usize, data: usize) -> io::Result<()> {
    // SAFETY: the only requests that touch this process's memory are given a live buffer and its size.
    let result = unsafe { libc::syscall(libc::SYS_ptrace, request, c_long::from(thread), address, data) };
    if result < 0 { Err(io::Error::last_os_error()) } else { Ok(()) }
}

/// Asks that the calling thread wake on time, and displace what runs then, on `cpu` if one is given. That
/// comes from [`current_cpu`](super::current_cpu). None of it needs privilege.
pub(crate) fn wake_promptly(cpu: Option<CpuId>) {
    /// From Linux 6.12, a waking thread preempts one whose slice is longer.
    const SHORTEST_SLICE_NS: u64 = 100_000;
    // SAFETY: both structures are plain numbers, each call is told their size, and `cpu` lies within a set.
    unsafe {
        libc::prctl(libc::PR_SET_TIMERSLACK, 1 as libc::c_ulong);
        let mut policy: libc::sched_attr = mem::zeroed();
        if libc::syscall(libc::SYS_sched_getattr, 0, &raw mut policy, size_of_val(&policy), 0) == 0 {
            policy.sched_runtime = SHORTEST_SLICE_NS;
            libc::syscall(libc::SYS_sched_setattr, 0, &raw const policy, 0);
        }
        if let Some(cpu) = cpu {
            let mut set: libc::cpu_set_t = mem::zeroed();
            libc::CPU_SET(cpu.0 as usize, &mut set);
            libc::sched_setaffinity(0, size_of_val(&set), &set);
        }
    }
}
