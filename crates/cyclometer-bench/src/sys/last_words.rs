//! Tells the journal on standard error, should a crash, a signal or an `exit` end the process.

use std::mem::zeroed;
use std::ptr::{null, null_mut};
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU32, AtomicUsize};

use libc::{c_int, c_void, siginfo_t};

use crate::journal::{self, Ending};

type Handler = extern "C" fn(c_int, *mut siginfo_t, *mut c_void);

const CRASHES: [c_int; 5] = [libc::SIGABRT, libc::SIGSEGV, libc::SIGBUS, libc::SIGILL, libc::SIGFPE];
const INTERRUPTIONS: [c_int; 3] = [libc::SIGINT, libc::SIGTERM, libc::SIGHUP];
/// A standard error that nobody reads must not keep the process alive.
const SECONDS_TO_TELL: u32 = 5;

/// The earlier handler of each of `CRASHES`, such as the runtime's for a stack overflow.
static EARLIER: [AtomicUsize; CRASHES.len()] = [const { AtomicUsize::new(libc::SIG_DFL) }; CRASHES.len()];
/// A child that a body forks has the handlers too, and nothing to tell.
static OWNER: AtomicU32 = AtomicU32::new(0);
static HAS_BEGUN_TELLING: AtomicBool = AtomicBool::new(false);

/// An interruption that the program handles or ignores is left to it.
pub(crate) fn tell_journal_at_the_end() {
    OWNER.store(std::process::id(), Relaxed);
    widen_signal_stack();
    for (signal, earlier) in CRASHES.into_iter().zip(&EARLIER) {
        let action = action_of(signal);
        let takes_info = action.sa_flags & libc::SA_SIGINFO != 0 && action.sa_sigaction != libc::SIG_IGN;
        if takes_info || action.sa_sigaction == libc::SIG_DFL {
            earlier.store(action.sa_sigaction, Relaxed);
            install(signal, on_crash);
        }
    }
    for signal in INTERRUPTIONS {
        if action_of(signal).sa_sigaction == libc::SIG_DFL {
            install(signal, on_interruption);
        }
    }
    // SAFETY: the function lasts as long as the process.
    unsafe { libc::atexit(on_exit) };
}

/// After a stack overflow the runtime's handler aborts, and its own stack has no room for that second signal.
fn widen_signal_stack() {
    const BYTES: usize = 128 << 10;
    // SAFETY: a stack's description is plain numbers, and its memory is never freed.
    unsafe {
        let mut stack: libc::stack_t = zeroed();
        libc::sigaltstack(null(), &mut stack);
        if stack.ss_size < BYTES {
            let memory = Box::leak(Box::<[u8]>::new_uninit_slice(BYTES));
            (stack.ss_sp, stack.ss_size, stack.ss_flags) = (memory.as_mut_ptr().cast(), BYTES, 0);
            libc::sigaltstack(&stack, null_mut());
        }
    }
}

fn action_of(signal: c_int) -> libc::sigaction {
    // SAFETY: an action is plain numbers, and the call only fills it in.
    unsafe {
        let mut action = zeroed();
        libc::sigaction(signal, null(), &mut action);
        action
    }
}

fn install(signal: c_int, handler: Handler) {
    let mut action = action_of(signal);
    action.sa_sigaction = handler as usize;
    action.sa_flags |= libc::SA_SIGINFO | libc::SA_ONSTACK;
    // SAFETY: the handler has the signature that SA_SIGINFO asks for, and is async-signal-safe.
    unsafe {
        for another in INTERRUPTIONS {
            libc::sigaddset(&mut action.sa_mask, another);
        }
        libc::sigaction(signal, &action, null_mut());
    }
}

extern "C" fn on_crash(signal: c_int, info: *mut siginfo_t, context: *mut c_void) {
    let index = CRASHES.iter().position(|crash| *crash == signal);
    let earlier = index.map_or(libc::SIG_DFL, |index| EARLIER[index].load(Relaxed));
    if earlier != libc::SIG_DFL {
        // SAFETY: this is the address of a handler that was installed with SA_SIGINFO.
        let earlier = unsafe { std::mem::transmute::<usize, Handler>(earlier) };
        earlier(signal, info, context);
        // A handler gives up by restoring the default. Otherwise it has dealt with the fault.
        if action_of(signal).sa_sigaction != libc::SIG_DFL {
            return;
        }
    }
    tell_and_die(Ending::Crash, signal);
}

extern "C" fn on_interruption(signal: c_int, _: *mut siginfo_t, _: *mut c_void) {
    // A later handler, such as tokio's, calls the one that it replaced and means to go on.
    if action_of(signal).sa_sigaction == on_interruption as Handler as usize {
        tell_and_die(Ending::Interruption, signal);
    }
}

extern "C" fn on_exit() {
    tell(Ending::Exit);
}

fn tell_and_die(ending: Ending, signal: c_int) {
    // SAFETY: the calls are async-signal-safe, and the set is a local.
    unsafe {
        libc::alarm(SECONDS_TO_TELL);
        tell(ending);
        libc::signal(signal, libc::SIG_DFL);
        libc::raise(signal);
        let mut raised = zeroed();
        libc::sigemptyset(&mut raised);
        libc::sigaddset(&mut raised, signal);
        libc::pthread_sigmask(libc::SIG_UNBLOCK, &raised, null_mut());
    }
}

fn tell(ending: Ending) {
    if OWNER.load(Relaxed) != std::process::id() {
        return;
    }
    if HAS_BEGUN_TELLING.swap(true, Relaxed) {
        // Another thread is at it.
        // SAFETY: the call takes a number, and is async-signal-safe.
        unsafe { libc::sleep(1) };
    } else {
        journal::tell(ending, say);
    }
}

/// The standard library's standard error has a lock, which the interrupted code may hold.
fn say(text: &str) {
    let mut rest = text.as_bytes();
    while !rest.is_empty() {
        // SAFETY: the pointer and the length are those of `rest`.
        match unsafe { libc::write(libc::STDERR_FILENO, rest.as_ptr().cast(), rest.len()) } {
            written @ 1.. => rest = rest.get(written as usize..).unwrap_or_default(),
            _ => return,
        }
    }
}
