//! A child process held between `fork` and `exec`, so that counters can be attached to it.
//!
//! `Command::spawn` returns only after the `exec`, so a keeper thread calls it. That thread then
//! waits for the exit and notes its time, leaving the zombie to be examined and reaped.
//!
//! ```text
//! child:   fork ── pid ─►        ┌─► usage, time ── exec ─── exit
//! caller:           attach ── go ┘                            reap
//! ```

use std::io;
use std::mem::MaybeUninit;
use std::os::fd::{AsRawFd, RawFd};
use std::os::unix::net::UnixStream;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::{Command, ExitStatus};
use std::sync::mpsc::{self, Receiver};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use crate::ProcessId;

pub(crate) struct HeldChild {
    pid: libc::pid_t,
    socket: UnixStream,
    /// The outcome of the `exec`.
    started: Box<dyn Inbox<io::Result<()>>>,
    /// It only wakes the waiter.
    ended: Box<dyn Inbox<()>>,
    /// The clock is read under this lock, so whoever finds it empty knows that the time will be a later one.
    ended_at: Arc<Mutex<Option<Duration>>>,
    /// Until it is reaped the process id is ours, and so is safe to signal.
    is_ours: bool,
}

/// What the child had used, and when, just before its `exec`.
#[derive(Clone, Copy)]
pub(super) struct Departure {
    pub(super) time: Duration,
    pub(super) usage: libc::rusage,
}

/// Behind this trait, the channels' code is compiled only into programs that start a command.
trait Inbox<T>: Send {
    fn take(&self, limit: Option<Duration>) -> Option<T>;
}

impl<T: Send> Inbox<T> for Receiver<T> {
    fn take(&self, limit: Option<Duration>) -> Option<T> {
        match limit {
            Some(limit) => self.recv_timeout(limit).ok(),
            None => self.recv().ok(),
        }
    }
}

impl HeldChild {
    #[inline]
    pub(super) fn fork(mut command: Command) -> io::Result<Self> {
        let (socket, child_socket) = UnixStream::pair()?;
        let parent_end = socket.as_raw_fd();
        // SAFETY: between fork and exec, `hold` makes only async-signal-safe calls.
        unsafe { command.pre_exec(move || hold(&child_socket, parent_end)) };
        let (tell_started, started) = mpsc::channel();
        let (tell_ended, ended) = mpsc::channel();
        let ended_at = Arc::new(Mutex::new(None));
        let stamp = ended_at.clone();
        std::thread::Builder::new().name("keeper".to_owned()).spawn(move || {
            let spawned = command.spawn().map(|child| child.id());
            // This closes the child's socket, which ends the caller's wait if the fork failed.
            drop(command);
            let pid = spawned.as_ref().ok().copied();
            let _ = tell_started.send(spawned.map(drop));
            if let Some(pid) = pid {
                await_zombie(pid, libc::WEXITED);
                let _ = stamp.lock().map(|mut stamp| *stamp = Some(monotonic_time()));
                let _ = tell_ended.send(());
            }
        })?;
        // SAFETY: the child's first message is its process id.
        match unsafe { receive::<libc::pid_t>(&socket) } {
            Ok(pid) => {
                let (started, ended) = (Box::new(started), Box::new(ended));
                Ok(Self { pid, socket, started, ended, ended_at, is_ours: true })
            }
            Err(error) => {
                drop(socket);
                Err(started.recv().ok().and_then(Result::err).unwrap_or(error))
            }
        }
    }

    pub(super) fn id(&self) -> ProcessId {
        ProcessId(self.pid as u32)
    }

    /// Lets the child `exec`. The departure is missing if a signal killed it first.
    #[inline]
    pub(super) fn release(&mut self) -> io::Result<Option<Departure>> {
        let sent = send(&self.socket, &0_u8);
        let started = self.started.take(None).unwrap_or_else(|| Err(io::Error::other(mpsc::RecvError)));
        // The standard library has reaped a child whose exec failed.
        self.is_ours = started.is_ok();
        started?;
        // SAFETY: the child's second message is a `Departure`, from this same program.
        Ok(sent.and_then(|()| unsafe { receive(&self.socket) }).ok())
    }

    /// When the child exited, if it does within `limit`.
    pub(super) fn await_exit(&mut self, limit: Option<Duration>) -> Option<Duration> {
        self.ended.take(limit);
        *self.ended_at.lock().ok()?
    }

    pub(super) fn kill(&self) {
        if self.is_ours {
            // SAFETY: `kill` takes no pointers, and the id is that of our unreaped child.
            unsafe { libc::kill(self.pid, libc::SIGKILL) };
        }
    }

    pub(super) fn reap(&mut self) -> io::Result<(ExitStatus, libc::rusage)> {
        self.is_ours = false;
        let mut status = 0;
        let mut usage = MaybeUninit::zeroed();
        // SAFETY: both pointers are to locals of the right types.
        retrying(|| unsafe { libc::wait4(self.pid, &mut status, 0, usage.as_mut_ptr()) } as isize)?;
        // SAFETY: zeroed, then filled in by the kernel; it holds only integers.
        Ok((ExitStatus::from_raw(status), unsafe { usage.assume_init() }))
    }
}

impl Drop for HeldChild {
    fn drop(&mut self) {
        if self.is_ours {
            self.kill();
            self.await_exit(None);
            let _ = self.reap();
        }
    }
}

/// Runs in the forked child. It uses `send` and `recv`, which its I/O totals do not include.
fn hold(socket: &UnixStream, parent_end: RawFd) -> io::Result<()> {
    // While the child has this end too, its wait would outlast the parent's death.
    // SAFETY: this is the child's copy of the descriptor, which nothing in the child uses or drops.
    unsafe { libc::close(parent_end) };
    // If the counting process is killed outright, the command must not live on as an orphan.
    #[cfg(target_os = "linux")]
    // SAFETY: this option takes one integer.
    unsafe {
        libc::prctl(libc::PR_SET_PDEATHSIG, libc::SIGKILL as libc::c_ulong)
    };
    send(socket, &(std::process::id() as libc::pid_t))?;
    // SAFETY: any byte is a valid `u8`.
    unsafe { receive::<u8>(socket) }?;
    let usage = resource_usage(libc::RUSAGE_SELF)?;
    send(socket, &Departure { usage, time: monotonic_time() })
}

/// xnu also reports a stop, even when `changes` asks only for the exit.
fn await_zombie(pid: u32, changes: libc::c_int) {
    // A failure shows again when reaping.
    while let Ok(change) = await_change(pid, changes | libc::WNOWAIT) {
        if matches!(change, libc::CLD_EXITED | libc::CLD_KILLED | libc::CLD_DUMPED) {
            return;
        }
        // Until the stop is consumed, every wait returns at once.
        let _ = await_change(pid, libc::WSTOPPED | libc::WNOHANG);
    }
}

/// Gives one of the `CLD_` codes, or 0 if `WNOHANG` found nothing.
fn await_change(pid: u32, options: libc::c_int) -> io::Result<libc::c_int> {
    let mut info = MaybeUninit::<libc::siginfo_t>::zeroed();
    // SAFETY: the pointer is to a local of the right type.
    retrying(|| unsafe { libc::waitid(libc::P_PID, pid, info.as_mut_ptr(), options) } as isize)?;
    // SAFETY: zeroed, then filled in by the kernel; it holds only integers and raw pointers.
    Ok(unsafe { info.assume_init() }.si_code)
}

pub(super) fn resource_usage(who: libc::c_int) -> io::Result<libc::rusage> {
    let mut usage = MaybeUninit::zeroed();
    // SAFETY: the pointer is to a local of the right type.
    retrying(|| unsafe { libc::getrusage(who, usage.as_mut_ptr()) } as isize)?;
    // SAFETY: zeroed, then filled in by the kernel; it holds only integers.
    Ok(unsafe { usage.assume_init() })
}

pub(super) fn clock_time(clock: libc::clockid_t) -> io::Result<Duration> {
    let mut time = MaybeUninit::<libc::timespec>::zeroed();
    // SAFETY: the pointer is to a local of the right type.
    retrying(|| unsafe { libc::clock_gettime(clock, time.as_mut_ptr()) } as isize)?;
    // SAFETY: zeroed, then filled in by the kernel; it holds only integers.
    let time = unsafe { time.assume_init() };
    Ok(Duration::new(time.tv_sec as u64, time.tv_nsec as u32))
}

pub(super) fn monotonic_time() -> Duration {
    // On macOS, CLOCK_MONOTONIC counts whole microseconds only.
    #[cfg(target_os = "macos")]
    const CLOCK: libc::clockid_t = libc::CLOCK_UPTIME_RAW;
    #[cfg(not(target_os = "macos"))]
    const CLOCK: libc::clockid_t = libc::CLOCK_MONOTONIC;
    clock_time(CLOCK).expect("POSIX requires a monotonic clock")
}

fn send<T: Copy>(socket: &UnixStream, message: &T) -> io::Result<()> {
    let bytes = std::ptr::from_ref(message).cast();
    // SAFETY: the pointer and length describe `message`.
    retrying(|| unsafe { libc::send(socket.as_raw_fd(), bytes, size_of::<T>(), libc::MSG_NOSIGNAL) })
        .map(drop)
}

/// # Safety
/// The peer's next message must be a valid `T`.
unsafe fn receive<T: Copy>(socket: &UnixStream) -> io::Result<T> {
    let mut message = MaybeUninit::<T>::uninit();
    let bytes = message.as_mut_ptr().cast();
    // SAFETY: the pointer and length describe `message`.
    let length =
        retrying(|| unsafe { libc::recv(socket.as_raw_fd(), bytes, size_of::<T>(), libc::MSG_WAITALL) })?;
    if length < size_of::<T>() {
        return Err(io::Error::from_raw_os_error(libc::EPIPE));
    }
    // SAFETY: every byte was written, and the caller vouches for them.
    Ok(unsafe { message.assume_init() })
}

fn retrying(mut call: impl FnMut() -> isize) -> io::Result<usize> {
    loop {
        match usize::try_from(call()).map_err(|_| io::Error::last_os_error()) {
            Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
            outcome => return outcome,
        }
    }
}

#[cfg(all(test, target_os = "linux"))]
mod tests {
    use std::fs;

    use super::*;

    #[test]
    fn the_held_child_lacks_the_parent_s_end_of_the_socket() {
        let child = HeldChild::fork(Command::new("true")).unwrap();
        let socket_in =
            |process: &str| fs::read_link(format!("/proc/{process}/fd/{}", child.socket.as_raw_fd())).ok();
        assert_ne!(socket_in(&child.pid.to_string()), socket_in("self"));
    }

    #[test]
    fn a_stop_is_consumed_and_not_taken_for_the_exit() {
        let mut child = Command::new("sh").args(["-c", "kill -STOP $$"]).spawn().unwrap();
        let pid = child.id();
        let pending_stop = |options| await_change(pid, libc::WSTOPPED | libc::WNOWAIT | options).unwrap();
        assert_eq!(pending_stop(0), libc::CLD_STOPPED);
        // Asking for stops makes Linux answer as xnu does.
        let keeper = std::thread::spawn(move || await_zombie(pid, libc::WEXITED | libc::WSTOPPED));
        let is_consumed = (0..2000).any(|_| {
            std::thread::sleep(Duration::from_millis(10));
            pending_stop(libc::WNOHANG) == 0
        });
        let is_waiting = !keeper.is_finished();
        child.kill().unwrap();
        keeper.join().unwrap();
        assert_eq!(child.wait().unwrap().signal(), Some(libc::SIGKILL));
        assert!(is_consumed && is_waiting);
    }
}
