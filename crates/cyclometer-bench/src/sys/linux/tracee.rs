//! One thread of a worker, under ptrace. Only the thread that attached may use it.

use std::io;
use std::marker::PhantomData;
use std::mem::{size_of, zeroed};

use cyclometer::{Cause, Reason};
use libc::{c_long, pid_t};

use super::check;
use crate::sys::{Mark, Pace, Stop};

const SYSTEM_CALL_STOP: i32 = libc::SIGTRAP | 0x80;
/// The index of the program counter in the general registers (`user_regs_struct`).
const PROGRAM_COUNTER: usize = if cfg!(target_arch = "x86_64") { 16 } else { 32 };
const STACK_POINTER: usize = if cfg!(target_arch = "x86_64") { 19 } else { 31 };

pub(crate) struct Tracee {
    thread: pid_t,
    marks: usize,
    /// Its CPUs from before it was pinned.
    affinity: Option<libc::cpu_set_t>,
    is_watching: bool,
    thread_bound: PhantomData<*const ()>,
}

impl Tracee {
    /// Leaves the thread running until its first mark, and ends its process if this thread ends first.
    pub(crate) fn attach(thread: u64, marks: u64) -> Result<Self, Reason> {
        let (thread, marks) = (thread as pid_t, marks as usize);
        let tracee = Self { thread, marks, affinity: None, is_watching: false, thread_bound: PhantomData };
        let options = libc::PTRACE_O_EXITKILL | libc::PTRACE_O_TRACESYSGOOD;
        tracee.request(libc::PTRACE_SEIZE as c_long, 0, options as usize).map_err(|error| {
            Reason::new(Cause::NotPermitted, format!("the worker cannot be traced: {error}"))
                .with_remedy("run outside any debugger, with kernel.yama.ptrace_scope at most 1 and ptrace allowed by seccomp")
        })?;
        Ok(tracee)
    }

    /// Keeps it on the tracer's CPU. The two only ever take turns, and waking another CPU for each turn
    /// costs more than the turn.
    pub(crate) fn pin(&mut self) {
        if self.affinity.is_some() {
            return;
        }
        // SAFETY: a CPU set is plain bits, each call gets one of the size that it is told, and the index is in range.
        unsafe {
            let (mut before, mut one) = (zeroed::<libc::cpu_set_t>(), zeroed::<libc::cpu_set_t>());
            let (cpu, size) = (libc::sched_getcpu(), size_of::<libc::cpu_set_t>());
            if (0..libc::CPU_SETSIZE).contains(&cpu)
                && libc::sched_getaffinity(self.thread, size, &mut before) == 0
            {
                libc::CPU_SET(cpu as usize, &mut one);
                libc::sched_setaffinity(0, size, &one);
                libc::sched_setaffinity(self.thread, size, &one);
                self.affinity = Some(before);
            }
        }
    }

    pub(crate) fn unpin(&mut self) {
        if let Some(before) = self.affinity.take() {
            // SAFETY: the set has the size that the call is told.
            unsafe { libc::sched_setaffinity(self.thread, size_of::<libc::cpu_set_t>(), &before) };
        }
    }

    /// An error if the thread has ended. Its status is left for the process's owner to collect.
    pub(crate) fn wait(&mut self) -> io::Result<Stop> {
        // SAFETY: a `siginfo_t` is plain numbers.
        let mut info: libc::siginfo_t = unsafe { zeroed() };
        let flags = libc::WSTOPPED | libc::__WALL;
        // SAFETY: `info` is a valid place for the call to write.
        let mut await_stop =
            || unsafe { libc::waitid(libc::P_PID, self.thread as libc::id_t, &mut info, flags) };
        while let Err(error) = check(await_stop()) {
            if error.kind() != io::ErrorKind::Interrupted {
                return Err(error);
            }
        }
        if std::mem::take(&mut self.is_watching) {
            self.watch(None)?;
        }
        // SAFETY: after a successful wait, `info` describes a child.
        Ok(match unsafe { info.si_status() } {
            libc::SIGTRAP => Stop::Trap,
            SYSTEM_CALL_STOP => Stop::SystemCall,
            libc::SIGSTOP => self.take_mark()?.map_or(Stop::Other, Stop::Mark),
            signal @ 1..=0x7f => Stop::Signal(signal),
            _ => Stop::Other,
        })
    }

    fn take_mark(&self) -> io::Result<Option<Mark>> {
        let word = self.peek(self.marks)?;
        self.request(libc::PTRACE_POKEDATA as c_long, self.marks, 0)?;
        Ok([Mark::Open, Mark::Close, Mark::Done].into_iter().find(|mark| *mark as usize == word))
    }

    pub(crate) fn resume(&mut self, pace: Pace, signal: i32) -> io::Result<()> {
        if let Pace::Until(address) = pace {
            self.is_watching = self.watch(Some(address)).is_ok();
        }
        let request = match pace {
            Pace::Until(_) if self.is_watching => libc::PTRACE_CONT,
            Pace::Free => libc::PTRACE_CONT,
            Pace::Step | Pace::Until(_) => libc::PTRACE_SINGLESTEP,
            Pace::SystemCall => libc::PTRACE_SYSCALL,
        };
        self.request(request as c_long, 0, signal as usize)
    }

    /// A debug register stops this thread alone, whereas a patched instruction would stop them all.
    #[cfg(target_arch = "x86_64")]
    fn watch(&self, address: Option<u64>) -> io::Result<()> {
        let register = |index: usize| std::mem::offset_of!(libc::user, u_debugreg) + 8 * index;
        if let Some(address) = address {
            self.request(libc::PTRACE_POKEUSER as c_long, register(0), address as usize)?;
        }
        self.request(libc::PTRACE_POKEUSER as c_long, register(7), address.is_some().into())
    }

    #[cfg(not(target_arch = "x86_64"))]
    fn watch(&self, _: Option<u64>) -> io::Result<()> {
        Err(io::ErrorKind::Unsupported.into())
    }

    pub(crate) fn detach(&mut self) -> io::Result<()> {
        self.unpin();
        self.request(libc::PTRACE_DETACH as c_long, 0, 0)
    }

    /// The address of the instruction that will run next, and the stack pointer.
    pub(crate) fn position(&self) -> io::Result<(u64, u64)> {
        let mut registers = [0_u64; 33];
        let mut buffer =
            libc::iovec { iov_base: registers.as_mut_ptr().cast(), iov_len: size_of_val(&registers) };
        let buffer = (&raw mut buffer).expose_provenance();
        self.request(libc::PTRACE_GETREGSET as c_long, libc::NT_PRSTATUS as usize, buffer)?;
        Ok((registers[PROGRAM_COUNTER], registers[STACK_POINTER]))
    }

    /// A word of its code; nothing if that cannot be read.
    pub(crate) fn code_at(&self, address: u64) -> Vec<u8> {
        self.peek(address as usize).map_or_else(|_| Vec::new(), |word| word.to_ne_bytes().to_vec())
    }

    fn peek(&self, address: usize) -> io::Result<usize> {
        let mut word = 0_usize;
        self.request(libc::PTRACE_PEEKDATA as c_long, address, (&raw mut word).expose_provenance())?;
        Ok(word)
    }

    /// The system call itself, since the C libraries disagree on the types of their wrappers.
    fn request(&self, request: c_long, address: usize, data: usize) -> io::Result<()> {
        // SAFETY: the two requests that write to this process are given live buffers of the right size above.
        check(unsafe { libc::syscall(libc::SYS_ptrace, request, self.thread as c_long, address, data) })
    }
}
