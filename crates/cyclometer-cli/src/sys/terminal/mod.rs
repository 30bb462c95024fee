//! The whole terminal, borrowed, and given back on every way out.

#[cfg_attr(unix, path = "unix.rs")]
#[cfg_attr(windows, path = "windows.rs")]
mod device;

use std::io::{self, IsTerminal, Write};
use std::time::Duration;
use std::{env, panic, thread};

/// The alternate screen, no cursor, no wrapping.
const ENTER: &str = "\x1b[?1049h\x1b[?25l\x1b[?7l";
/// The reverse, after ending any frame and colour that were cut short.
const LEAVE: &str = "\x1b[?2026l\x1b[0m\x1b[?7h\x1b[?25h\x1b[?1049l";

/// For a terminal that does not say, such as one on a serial line.
const USUAL_SIZE: (u16, u16) = (24, 80);

/// A terminal that shows only what is painted, and gives each key at once. There is one at most.
pub(crate) struct Terminal(());

impl Terminal {
    /// Whether standard output is a terminal that can be painted, and has keys. Nothing is changed yet.
    pub(crate) fn is_usable() -> bool {
        io::stdout().is_terminal() && env::var_os("TERM").is_none_or(|name| name != "dumb") && device::open()
    }

    pub(crate) fn take() -> io::Result<Self> {
        // Unwinding would restore it only after the message had gone to the alternate screen.
        let (owner, usual) = (thread::current().id(), panic::take_hook());
        panic::set_hook(Box::new(move |panic| {
            if thread::current().id() == owner {
                device::give_back();
            }
            usual(panic);
        }));
        let terminal = Self(());
        device::take().map(|()| terminal)
    }

    /// Columns, then lines.
    pub(crate) fn size(&self) -> (usize, usize) {
        let (lines, columns) = console::Term::stdout().size_checked().unwrap_or(USUAL_SIZE);
        (columns.into(), lines.into())
    }

    /// What was typed within `limit`, which a signal may shorten. `None` once the terminal is gone.
    pub(crate) fn typed(&self, limit: Duration) -> Option<String> {
        device::typed(limit)
    }

    /// Gives false once the terminal is gone.
    pub(crate) fn paint(&self, frame: &str) -> bool {
        send(frame).is_ok()
    }

    /// Does what Ctrl-Z usually does, and takes the terminal again afterwards.
    pub(crate) fn suspend(&self) -> io::Result<()> {
        device::give_back();
        device::stop_job();
        device::take()
    }
}

impl Drop for Terminal {
    fn drop(&mut self) {
        device::give_back();
    }
}

fn send(text: &str) -> io::Result<()> {
    io::stdout().write_all(text.as_bytes()).and_then(|()| io::stdout().flush())
}
