//! What keeps a signal from leaving a draft behind, and a pipe from outlasting a signal.

use std::fs::{self, File};
use std::io::{self, Write};
use std::os::fd::AsRawFd;
use std::os::unix::fs::{FileTypeExt, OpenOptionsExt};
use std::path::Path;
use std::sync::atomic::Ordering;
use std::time::Duration;
use std::{mem, ptr};

use super::IS_ASKED_TO_STOP;

const LOOK: Duration = Duration::from_millis(20);
/// After a request to stop, a reader has two seconds to show itself.
const LAST_LOOKS: u32 = 100;

/// Until it is dropped, the signals that ask to stop do not reach this thread.
pub(super) struct Undisturbed(libc::sigset_t);

impl Undisturbed {
    pub(super) fn begin() -> Self {
        // SAFETY: a set is plain bits, and the pointers are to locals.
        unsafe {
            let (mut held, mut before) = mem::zeroed();
            libc::sigemptyset(&mut held);
            for signal in [libc::SIGINT, libc::SIGTERM, libc::SIGHUP] {
                libc::sigaddset(&mut held, signal);
            }
            libc::pthread_sigmask(libc::SIG_BLOCK, &held, &mut before);
            Self(before)
        }
    }
}

impl Drop for Undisturbed {
    fn drop(&mut self) {
        // SAFETY: the set is one that the same call filled in.
        unsafe { libc::pthread_sigmask(libc::SIG_SETMASK, &self.0, ptr::null_mut()) };
    }
}

/// Makes a file-size limit a write error. Were the signal ignored, programs would inherit that.
pub(super) fn survive_size_limit() {
    extern "C" fn do_nothing(_: libc::c_int) {}

    // SAFETY: an action is plain numbers, and the handler does nothing.
    unsafe {
        let mut action: libc::sigaction = mem::zeroed();
        libc::sigaction(libc::SIGXFSZ, ptr::null(), &mut action);
        if action.sa_sigaction == libc::SIG_DFL {
            libc::signal(libc::SIGXFSZ, do_nothing as *const () as usize);
        }
    }
}

/// Opens a file to add to it. For a named pipe that means waiting for its reader.
pub(super) fn open(path: &Path) -> io::Result<File> {
    // Opening an unnamed one, as `/dev/stdout` may be, never waits for a reader that has gone.
    if !fs::metadata(path)?.file_type().is_fifo() || super::is_open_descriptor(path) {
        return File::options().append(true).open(path);
    }
    wait(|| match File::options().append(true).custom_flags(libc::O_NONBLOCK).open(path) {
        Err(error) if error.raw_os_error() == Some(libc::ENXIO) => {
            std::thread::sleep(LOOK);
            None
        }
        opened => Some(opened),
    })
}

/// A pipe gets only as much at a time as it is sure to take, so that the wait is ours and not the kernel's.
pub(super) fn write(sink: &mut (impl Write + AsRawFd), bytes: &[u8]) -> io::Result<()> {
    // SAFETY: a `stat` is plain numbers, and the pointer is to a local.
    let is_pipe = unsafe {
        let mut status: libc::stat = mem::zeroed();
        libc::fstat(sink.as_raw_fd(), &mut status) == 0 && status.st_mode & libc::S_IFMT == libc::S_IFIFO
    };
    if !is_pipe {
        survive_size_limit();
        return sink.write_all(bytes).and_then(|()| sink.flush());
    }
    for piece in bytes.chunks(libc::PIPE_BUF) {
        let mut room = libc::pollfd { fd: sink.as_raw_fd(), events: libc::POLLOUT, revents: 0 };
        // SAFETY: the pointer is to one local, as the count says.
        let mut has_room = || unsafe { libc::poll(&mut room, 1, LOOK.as_millis() as libc::c_int) } > 0;
        wait(|| has_room().then_some(Ok(())))?;
        sink.write_all(piece)?;
        sink.flush()?;
    }
    Ok(())
}

/// Each `look` that finds nothing takes [`LOOK`].
fn wait<T>(mut look: impl FnMut() -> Option<io::Result<T>>) -> io::Result<T> {
    let mut looks_left = LAST_LOOKS;
    while looks_left > 0 {
        if let Some(found) = look() {
            return found;
        }
        looks_left -= u32::from(IS_ASKED_TO_STOP.load(Ordering::Relaxed));
    }
    Err(io::Error::other("interrupted while nobody was reading it"))
}
