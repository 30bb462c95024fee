//! The command that is watched, and what it prints meanwhile.

use std::collections::VecDeque;
use std::ffi::OsString;
use std::io::{self, IsTerminal, Read, Write};
use std::process::Stdio;
use std::sync::mpsc::{self, Receiver};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::{Duration, Instant};

use cyclometer::{Error, ProcessId, Running};

use crate::exit::Exit;
use crate::sys::{self, GRACE, Interruption, Orphans};

const MOST_HELD_BYTES: usize = 4 << 20;

pub(super) struct Child {
    running: Running,
    orphans: Orphans,
    held: Option<Held>,
}

/// The end of the output, held back while the screen is in use.
struct Held {
    /// With how many bytes came before it.
    tail: Arc<Mutex<(VecDeque<u8>, usize)>>,
    closed: Receiver<()>,
}

impl Child {
    /// Its output would mix with our lines, so without a screen it goes to standard error.
    pub(super) fn start(words: &[OsString], has_screen: bool) -> anyhow::Result<Self> {
        let (mut command, mut held) = (sys::command(words), None);
        if has_screen {
            let (reader, writer) = io::pipe()?;
            if io::stdin().is_terminal() {
                command.stdin(Stdio::null());
            }
            if io::stderr().is_terminal() {
                command.stderr(writer.try_clone()?);
            }
            command.stdout(writer);
            #[cfg(unix)]
            sys::deny_terminal(&mut command);
            held = Some(Held::new(reader)?);
        } else {
            command.stdout(io::stderr());
        }
        let orphans = Orphans::adopt();
        let running = sys::spawn_uncounted(command)?;
        Ok(Self { running, orphans, held })
    }

    pub(super) fn id(&self) -> ProcessId {
        self.running.id()
    }

    /// Its exit code, if it ends within `limit`.
    pub(super) fn wait_for(&mut self, limit: Duration) -> Result<Option<Exit>, Error> {
        let status = self.running.wait_for(limit)?;
        self.orphans.reap_beside(self.id());
        Ok(status.map(sys::exit_of))
    }

    /// Ends it, unless it has ended: first by asking, then by force. The screen must have been given back.
    pub(super) fn finish(mut self, mut interruption: Option<Interruption>) -> Result<Exit, Error> {
        let deadline = Instant::now() + GRACE;
        let is_cut_short = self.wait_for(Duration::ZERO)?.is_none() || interruption.is_some();
        let exit =
            sys::exit_of(sys::cut_short(&mut self.running, &mut interruption, deadline, &self.orphans)?);
        if is_cut_short {
            self.running.kill();
            self.orphans.end(deadline);
        }
        self.held.into_iter().for_each(Held::print);
        Ok(exit)
    }
}

impl Held {
    fn new(mut pipe: io::PipeReader) -> io::Result<Self> {
        let tail = Arc::<Mutex<(VecDeque<u8>, usize)>>::default();
        let (shared, (open, closed)) = (Arc::clone(&tail), mpsc::channel());
        std::thread::Builder::new().name("output".to_owned()).spawn(move || {
            let (_open, mut chunk) = (open, vec![0; 1 << 16]);
            while let Ok(length @ 1..) = pipe.read(&mut chunk) {
                let (bytes, dropped) = &mut *shared.lock().unwrap_or_else(PoisonError::into_inner);
                bytes.extend(&chunk[..length]);
                *dropped += bytes.drain(..bytes.len().saturating_sub(MOST_HELD_BYTES)).len();
            }
        })?;
        Ok(Self { tail, closed })
    }

    fn print(self) {
        // A daemon that it started can keep the pipe open for ever.
        let _ = self.closed.recv_timeout(GRACE);
        let (bytes, dropped) = &mut *self.tail.lock().unwrap_or_else(PoisonError::into_inner);
        if *dropped > 0 {
            let _ = writeln!(
                io::stderr(),
                "cyclometer: the first {dropped} bytes of the command's output were not kept"
            );
        }
        // The console of Windows refuses what is not UTF-8.
        let _ = io::stdout().write_all(String::from_utf8_lossy(bytes.make_contiguous()).as_bytes());
    }
}
