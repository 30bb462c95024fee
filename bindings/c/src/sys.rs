//! Living in someone else's process, with its forks, cancellations and signal handlers.

use std::io;
use std::sync::atomic::{AtomicBool, Ordering};

static HAS_FORKED: AtomicBool = AtomicBool::new(false);

/// Whether this is the child of a process that had used the library. Its descriptors count the parent's
/// threads, the counters' pages are not mapped, and a lock may be held by a thread that is gone.
#[inline(always)]
pub(crate) fn has_forked() -> bool {
    HAS_FORKED.load(Ordering::Relaxed)
}

#[inline(always)]
pub(crate) fn watch_for_fork() -> io::Result<()> {
    #[cfg(unix)]
    {
        // Not a `Once`, on which a child could wait for ever. A second handler does no harm.
        static IS_WATCHING: AtomicBool = AtomicBool::new(false);
        extern "C" fn in_child() {
            HAS_FORKED.store(true, Ordering::Relaxed);
        }
        if !IS_WATCHING.load(Ordering::Acquire) {
            // SAFETY: the handler only stores to an atomic, which is safe in the child of any process.
            match unsafe { libc::pthread_atfork(None, None, Some(in_child)) } {
                0 => IS_WATCHING.store(true, Ordering::Release),
                error => return Err(io::Error::from_raw_os_error(error)),
            }
        }
    }
    Ok(())
}

/// Puts off `pthread_cancel` while it lives. Reading a counter is a cancellation point, and a thread
/// that is cancelled inside Rust's frames aborts the program.
pub(crate) struct Uncancelled {
    #[cfg(unix)]
    before: libc::c_int,
}

#[cfg(unix)]
unsafe extern "C" {
    safe fn pthread_setcancelstate(state: libc::c_int, before: &mut libc::c_int) -> libc::c_int;
}

impl Uncancelled {
    #[inline(always)]
    pub(crate) fn new() -> Self {
        Self {
            #[cfg(unix)]
            before: {
                const PTHREAD_CANCEL_DISABLE: libc::c_int = if cfg!(target_vendor = "apple") { 0 } else { 1 };
                let mut before = 0;
                pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &mut before);
                before
            },
        }
    }
}

#[cfg(unix)]
impl Drop for Uncancelled {
    #[inline(always)]
    fn drop(&mut self) {
        pthread_setcancelstate(self.before, &mut 0);
    }
}

/// Puts back the program's action for `SIGXFSZ`, which a `Destination` replaces when it writes.
#[cfg(unix)]
pub(crate) struct SizeLimitHandler {
    action: libc::sigaction,
    /// Or one thread could save another's replacement, and put that back.
    _turn: std::sync::MutexGuard<'static, ()>,
}

#[cfg(unix)]
impl SizeLimitHandler {
    pub(crate) fn save() -> Self {
        static TURN: std::sync::Mutex<()> = std::sync::Mutex::new(());
        let _turn = crate::process::lock(&TURN);
        // SAFETY: zeros are a valid action, and with no new one the call only fills it in.
        unsafe {
            let mut action = std::mem::zeroed();
            libc::sigaction(libc::SIGXFSZ, std::ptr::null(), &mut action);
            Self { action, _turn }
        }
    }
}

#[cfg(unix)]
impl Drop for SizeLimitHandler {
    fn drop(&mut self) {
        // SAFETY: the action is one that the same call gave.
        unsafe { libc::sigaction(libc::SIGXFSZ, &self.action, std::ptr::null_mut()) };
    }
}
