//! Raw mode and keys, through termios.

use std::fs::File;
use std::io::{self, IsTerminal, Read};
use std::os::fd::{AsFd, AsRawFd};
use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;
use std::{mem, ptr};

use super::{ENTER, LEAVE};

/// They end the process without unwinding. Rust turns a stack overflow and a lack of memory into the first.
const FATAL_SIGNALS: [libc::c_int; 6] =
    [libc::SIGABRT, libc::SIGQUIT, libc::SIGALRM, libc::SIGUSR1, libc::SIGUSR2, libc::SIGXCPU];

static KEYS: OnceLock<File> = OnceLock::new();
static USUAL_MODES: OnceLock<libc::termios> = OnceLock::new();
static IS_TAKEN: AtomicBool = AtomicBool::new(false);

pub(super) fn open() -> bool {
    let keys = match io::stdin() {
        input if input.is_terminal() => input.as_fd().try_clone_to_owned().map(File::from),
        _ => File::open("/dev/tty"),
    };
    let fits_select = |keys: &File| (keys.as_raw_fd() as usize) < libc::FD_SETSIZE;
    keys.ok().filter(fits_select).map(|keys| KEYS.get_or_init(|| keys)).is_some()
}

pub(super) fn take() -> io::Result<()> {
    let keys = KEYS.get().ok_or(io::ErrorKind::NotFound)?.as_raw_fd();
    let check = |result| if result == 0 { Ok(()) } else { Err(io::Error::last_os_error()) };
    // SAFETY: the structures hold only integers, the pointers are to locals, and the handler is signal-safe.
    unsafe {
        // A job in the background stops here, so that the modes saved are not those of the shell's editor.
        libc::tcdrain(keys);
        let mut modes: libc::termios = mem::zeroed();
        check(libc::tcgetattr(keys, &mut modes))?;
        USUAL_MODES.get_or_init(|| modes);
        for signal in FATAL_SIGNALS {
            if libc::signal(signal, give_back_and_end as *const () as usize) == libc::SIG_IGN {
                libc::signal(signal, libc::SIG_IGN);
            }
        }
        libc::cfmakeraw(&mut modes);
        IS_TAKEN.store(true, Ordering::SeqCst);
        check(libc::tcsetattr(keys, libc::TCSANOW, &modes))?;
    }
    super::send(ENTER)
}

/// Safe in a signal handler.
pub(super) fn give_back() {
    if let (true, Some(keys), Some(modes)) =
        (IS_TAKEN.swap(false, Ordering::SeqCst), KEYS.get(), USUAL_MODES.get())
    {
        // SAFETY: both pointers are to statics, and the length is that of the text.
        unsafe {
            libc::write(libc::STDOUT_FILENO, LEAVE.as_ptr().cast(), LEAVE.len());
            libc::tcsetattr(keys.as_raw_fd(), libc::TCSANOW, modes);
        }
    }
}

extern "C" fn give_back_and_end(signal: libc::c_int) {
    give_back();
    // SAFETY: both calls are signal-safe and take no pointers.
    unsafe {
        libc::signal(signal, libc::SIG_DFL);
        libc::raise(signal);
    }
}

pub(super) fn stop_job() {
    // SAFETY: `kill` takes no pointers. 0 is our process group, which the key would have stopped.
    unsafe { libc::kill(0, libc::SIGTSTP) };
}

pub(super) fn typed(limit: Duration) -> Option<String> {
    let mut keys = KEYS.get()?;
    // On macOS, `poll` refuses /dev/tty.
    // SAFETY: the structures hold only integers, and `open` checked that the descriptor fits the set.
    let ready = unsafe {
        let mut set: libc::fd_set = mem::zeroed();
        libc::FD_SET(keys.as_raw_fd(), &mut set);
        let mut time = libc::timeval { tv_sec: limit.as_secs() as _, tv_usec: limit.subsec_micros() as _ };
        libc::select(keys.as_raw_fd() + 1, &mut set, ptr::null_mut(), ptr::null_mut(), &mut time)
    };
    let mut bytes = [0; 4096];
    let outcome = match ready {
        0 => return Some(String::new()),
        1.. => keys.read(&mut bytes),
        _ => Err(io::Error::last_os_error()),
    };
    match outcome {
        Ok(length) => (length > 0).then(|| String::from_utf8_lossy(&bytes[..length]).into_owned()),
        Err(error) => {
            matches!(error.kind(), io::ErrorKind::Interrupted | io::ErrorKind::WouldBlock).then(String::new)
        }
    }
}
