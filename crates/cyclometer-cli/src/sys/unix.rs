//! Signals, limits and exit statuses on Linux and macOS.

use std::ffi::OsString;
use std::fs::File;
use std::os::fd::AsRawFd;
use std::os::unix::process::ExitStatusExt;
use std::path::Path;
use std::process::{Command, ExitStatus};
use std::sync::atomic::{AtomicBool, AtomicI32, Ordering};
use std::{fs, io, mem, ptr};

use cyclometer::ProcessId;
use cyclometer_output::Destination;

use crate::exit::Exit;

/// Counted by default here, beside the events that every system has.
pub(crate) const OWN_EVENTS: &[&str] =
    if cfg!(target_os = "macos") { &["energy"] } else { &["cpu-migrations"] };

/// The same for whole CPUs.
pub(crate) const OWN_CPU_EVENTS: &[&str] = if cfg!(target_os = "linux") {
    &["cpu-clock", "page-faults", "context-switches", "cpu-migrations"]
} else {
    &[]
};

pub(crate) const DEFAULT_SHELL: &str = "sh";

/// Whether a backslash in a command line escapes the next character.
pub(crate) const BACKSLASH_ESCAPES: bool = true;

/// The events whose sum is a command's CPU time. On Linux `task-clock` would attach a perf event, which
/// slows every context switch, and the sum of these two is exact though their split is not.
pub(crate) const CPU_TIME_EVENTS: &[&str] =
    if cfg!(target_os = "linux") { &["user-time", "system-time"] } else { &["task-clock"] };

const REQUESTS: [libc::c_int; 3] = [libc::SIGINT, libc::SIGTERM, libc::SIGHUP];

static SIGNAL: AtomicI32 = AtomicI32::new(0);
static CAME_FROM_KERNEL: AtomicBool = AtomicBool::new(false);

/// A request to stop: Ctrl-C, or a signal to terminate.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Interruption {
    signal: libc::c_int,
    came_from_terminal: bool,
}

impl Interruption {
    /// From now on, such requests are noted instead of ending this process.
    pub(crate) fn catch() {
        // SAFETY: each `sigaction` is zeroed and then filled in, and the handler only stores atomics.
        unsafe {
            for signal in REQUESTS {
                let mut action: libc::sigaction = mem::zeroed();
                libc::sigaction(signal, ptr::null(), &mut action);
                // Under nohup, the program must go on ignoring it.
                if signal != libc::SIGHUP || action.sa_sigaction != libc::SIG_IGN {
                    action.sa_sigaction = note as *const () as usize;
                    action.sa_flags = libc::SA_SIGINFO | libc::SA_RESTART;
                    libc::sigaction(signal, &action, ptr::null_mut());
                }
            }
            // A file-size limit is to be a write error. Were the signal ignored, programs would inherit that.
            libc::signal(libc::SIGXFSZ, do_nothing as *const () as usize);
            // If our parent left it ignored, the kernel would reap the program before we could.
            libc::signal(libc::SIGCHLD, libc::SIG_DFL);
        }
    }

    /// From now on, they end this process again.
    pub(crate) fn release() {
        // SAFETY: each `sigaction` is zeroed and then filled in, and the default needs no handler.
        unsafe {
            for signal in REQUESTS {
                let mut action: libc::sigaction = mem::zeroed();
                libc::sigaction(signal, ptr::null(), &mut action);
                if action.sa_sigaction != libc::SIG_IGN {
                    libc::signal(signal, libc::SIG_DFL);
                }
            }
        }
    }

    /// The request made since the last call, if any.
    pub(crate) fn take() -> Option<Self> {
        let signal = SIGNAL.swap(0, Ordering::SeqCst);
        (signal != 0)
            .then(|| Self { signal, came_from_terminal: signal == libc::SIGINT && terminal_is_sender() })
    }

    /// The terminal has told the program already, and a second Ctrl-C would cut its clean-up short.
    pub(crate) fn pass_on(self, program: ProcessId) {
        if !self.reached_program() {
            send(self.signal, program);
        }
    }

    /// Whether the programs that we started have had the request too.
    pub(crate) fn reached_program(self) -> bool {
        self.came_from_terminal
    }

    pub(crate) fn exit(self) -> Exit {
        Exit(128 + self.signal)
    }
}

extern "C" fn note(signal: libc::c_int, info: *mut libc::siginfo_t, _: *mut libc::c_void) {
    // SAFETY: with SA_SIGINFO the kernel passes a valid `siginfo_t`.
    let sender = unsafe { (*info).si_pid() };
    CAME_FROM_KERNEL.store(sender == 0, Ordering::SeqCst);
    SIGNAL.store(signal, Ordering::SeqCst);
    Destination::lose_patience();
}

extern "C" fn do_nothing(_: libc::c_int) {}

fn terminal_is_sender() -> bool {
    // xnu names the process that wrote the key to the terminal, so Ctrl-C looks like any `kill`.
    if cfg!(target_os = "macos") { is_in_foreground() } else { CAME_FROM_KERNEL.load(Ordering::SeqCst) }
}

fn is_in_foreground() -> bool {
    // SAFETY: neither call takes a pointer, and the descriptor is open.
    File::open("/dev/tty")
        .is_ok_and(|terminal| unsafe { libc::tcgetpgrp(terminal.as_raw_fd()) == libc::getpgrp() })
}

/// Asks a program that has not been reaped to end. Gives false where there is no way to ask.
pub(crate) fn ask_to_end(program: ProcessId) -> bool {
    send(libc::SIGTERM, program)
}

/// Interrupts a program that has not been reaped, as the terminal would.
pub(crate) fn press_ctrl_c(program: ProcessId) {
    send(libc::SIGINT, program);
}

fn send(signal: libc::c_int, program: ProcessId) -> bool {
    // SAFETY: `kill` takes no pointers.
    unsafe { libc::kill(program.0 as libc::pid_t, signal) == 0 }
}

/// `words` is the program, then its arguments.
pub(crate) fn command(words: &[OsString]) -> Command {
    let mut command = Command::new(&words[0]);
    command.args(&words[1..]);
    command
}

/// Gives a command no terminal, so that a prompt for a password fails and does not take the user's keys.
pub(crate) fn deny_terminal(command: &mut Command) {
    use std::os::unix::process::CommandExt;

    // SAFETY: `setsid` takes no arguments, and is safe between `fork` and `exec`.
    unsafe { command.pre_exec(|| if libc::setsid() < 0 { Err(io::Error::last_os_error()) } else { Ok(()) }) };
}

pub(crate) fn exit_of(status: ExitStatus) -> Exit {
    Exit(status.code().unwrap_or_else(|| 128 + status.signal().unwrap_or(0)))
}

/// Points an existing symbolic link elsewhere.
pub(crate) fn redirect_link(link: &Path, destination: &Path) -> io::Result<()> {
    fs::remove_file(link)?;
    std::os::unix::fs::symlink(destination, link)
}

/// Gives a command today's limit on descriptors, even if it is forked within [`with_many_descriptors`].
pub(crate) fn keep_descriptor_limit(command: &mut Command) {
    let mut usual = libc::rlimit { rlim_cur: 0, rlim_max: 0 };
    // SAFETY: the pointer is to a local of the right type.
    if unsafe { libc::getrlimit(libc::RLIMIT_NOFILE, &mut usual) } == 0 {
        let restore = move || {
            // SAFETY: the pointer is to the closure's own copy.
            unsafe { libc::setrlimit(libc::RLIMIT_NOFILE, &usual) };
            Ok(())
        };
        // SAFETY: the closure makes one system call, and neither allocates nor locks.
        unsafe { std::os::unix::process::CommandExt::pre_exec(command, restore) };
    }
}

/// Runs `open` with the soft limit on descriptors raised, then lowers it again so that a program
/// started later inherits the user's own.
pub(crate) fn with_many_descriptors<T>(open: impl FnOnce() -> T) -> T {
    let mut usual = libc::rlimit { rlim_cur: 0, rlim_max: 0 };
    // SAFETY: the pointers are to locals of the right type.
    let is_raised = unsafe {
        libc::getrlimit(libc::RLIMIT_NOFILE, &mut usual) == 0
            && libc::setrlimit(libc::RLIMIT_NOFILE, &libc::rlimit { rlim_cur: usual.rlim_max, ..usual }) == 0
    };
    // New descriptors must lie below the limit, so some low numbers are kept free for afterwards.
    let reserved = (usual.rlim_cur / 4).min(16);
    let reserve: Vec<_> = (0..reserved).filter_map(|_| File::open("/dev/null").ok()).collect();
    let opened = open();
    drop(reserve);
    if is_raised {
        // SAFETY: the pointer is to a local of the right type.
        unsafe { libc::setrlimit(libc::RLIMIT_NOFILE, &usual) };
    }
    opened
}
