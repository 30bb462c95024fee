//! The parent's side. Every wait has a deadline, and no worker outlives its handle.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::process::{Child, Command, Stdio};
use std::sync::{Arc, Condvar, Mutex, PoisonError};
use std::time::{Duration, Instant};

use cyclometer::{Cause, Reason};

use super::group::Group;
use super::protocol::REPLY_MARK;
use super::{Address, Errand, Observer, Program, Ready, Reply, Request, Times, Work};
use crate::sys;

/// How long a worker may take to pass over the remaining cases and drop its fixtures.
const TIME_TO_FINISH: Duration = Duration::from_secs(10);
/// A worker's children keep its pipe open, so its exit has to be looked for.
const TIME_BETWEEN_LOOKS: Duration = Duration::from_millis(100);
const LONGEST_LINE: u64 = 1 << 20;

pub struct Worker {
    child: Child,
    group: Option<Group>,
    inbox: Arc<(Mutex<Inbox>, Condvar)>,
    is_lost: bool,
    is_held: bool,
}

/// What the worker has said since the last request.
#[derive(Default)]
struct Inbox {
    replies: Vec<Reply>,
    numbers: Vec<u64>,
    last_words: String,
    has_printed: bool,
    is_closed: bool,
}

/// Sorts the lines that are no replies, which a wrapper such as valgrind may add to.
pub(crate) type Listener = Box<dyn FnMut(&str) -> Heard + Send>;

#[derive(Debug, PartialEq, Eq)]
pub(crate) enum Heard {
    Number(u64),
    /// Something that may explain a crash.
    Words,
    Noise,
}

/// What becomes of a worker's standard output.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Printing {
    Discarded,
    /// It joins the standard error, so that output on either is noticed.
    Noticed,
}

pub struct Ran {
    pub times: Times,
    /// What the listener heard.
    pub(crate) numbers: Vec<u64>,
    pub(crate) has_printed: bool,
}

impl Worker {
    pub fn start(program: &Program, errand: Errand, printing: Printing) -> Result<Self, Reason> {
        Self::spawn(program.command(None, errand), printing, Box::new(|_| Heard::Words))
    }

    /// Runs `program` as the last arguments of `wrapper`.
    pub(crate) fn wrapped(wrapper: Command, program: &Program, listener: Listener) -> Result<Self, Reason> {
        Self::spawn(program.command(Some(wrapper), Errand::SERVE), Printing::Discarded, listener)
    }

    fn spawn(mut command: Command, printing: Printing, listener: Listener) -> Result<Self, Reason> {
        let spawn = move || -> io::Result<Self> {
            let (replies, sink) = io::pipe()?;
            let stdout = if printing == Printing::Noticed { sink.try_clone()?.into() } else { Stdio::null() };
            let group = Group::around(&mut command);
            let child = command.stdin(Stdio::piped()).stdout(stdout).stderr(sink).spawn()?;
            let worker = Self { child, group, inbox: Arc::default(), is_lost: false, is_held: false };
            let inbox = Arc::clone(&worker.inbox);
            std::thread::Builder::new().spawn(move || listen(replies, listener, &inbox))?;
            Ok(worker)
        };
        spawn().map_err(|error| Reason::new(Cause::Failed, format!("cannot start a worker: {error}")))
    }

    pub fn id(&self) -> u32 {
        self.child.id()
    }

    /// Whether it has ended or was killed, so that only a new worker can go on.
    pub(crate) fn is_lost(&self) -> bool {
        self.is_lost
    }

    /// Whether a thread other than the one that serves requests wants a CPU now. Known on Linux only.
    pub fn has_runnable_helper(&self) -> bool {
        sys::has_runnable_helper(self.child.id())
    }

    /// From now on it is suspended between requests, with all its threads.
    pub fn hold(&mut self) {
        self.is_held = true;
        self.set_suspended(true);
    }

    fn set_suspended(&self, is_suspended: bool) {
        if self.is_held && !self.is_lost {
            sys::set_suspended(self.child.id(), is_suspended);
        }
    }

    pub fn select(&mut self, address: Address, deadline: Instant) -> Result<Ready, Reason> {
        match self.ask(&Request::Select(address), deadline)? {
            (Reply::Ready(ready), _) => Ok(ready),
            _ => Err(self.out_of_turn()),
        }
    }

    pub fn run(&mut self, observer: Observer, work: Work, deadline: Instant) -> Result<Ran, Reason> {
        match self.ask(&Request::Run(observer, work), deadline)? {
            (Reply::Ran(times), Inbox { numbers, has_printed, .. }) => {
                Ok(Ran { times, numbers, has_printed })
            }
            _ => Err(self.out_of_turn()),
        }
    }

    pub fn number(&mut self, request: &Request, deadline: Instant) -> Result<u64, Reason> {
        match self.ask(request, deadline)? {
            (Reply::Number(number), _) => Ok(number),
            _ => Err(self.out_of_turn()),
        }
    }

    /// Gives it all its input, and collects what it says until it ends.
    pub fn finish(mut self, orders: &[Request], deadline: Instant) -> Result<Vec<Reply>, Reason> {
        orders.iter().for_each(|order| self.tell(order));
        drop(self.child.stdin.take());
        let (mut replies, mut last_words) = (Vec::new(), String::new());
        loop {
            let inbox = self.receive(deadline);
            let is_over = inbox.is_closed || inbox.replies.is_empty();
            replies.extend(inbox.replies);
            last_words = if inbox.last_words.is_empty() { last_words } else { inbox.last_words };
            if is_over {
                return match self.exit_status(deadline) {
                    // A failed case gives 1, and has its own reply.
                    Some(status) if status.success() || (status.code() == Some(1) && !replies.is_empty()) => {
                        Ok(replies)
                    }
                    Some(status) => Err(self.abandon(format!("it ended with {status}{last_words}"))),
                    None => Err(self.out_of_time()),
                };
            }
        }
    }

    fn tell(&mut self, request: &Request) {
        if let Some(input) = &mut self.child.stdin {
            // A worker that has gone shows as a closed inbox.
            let _ = input.write_all(request.to_string().as_bytes());
        }
    }

    fn ask(&mut self, request: &Request, deadline: Instant) -> Result<(Reply, Inbox), Reason> {
        self.set_suspended(false);
        self.tell(request);
        let mut inbox = self.receive(deadline);
        let reply = inbox.replies.pop();
        self.set_suspended(reply.is_some());
        match reply {
            Some(Reply::Failed(message)) => {
                Err(Reason::new(Cause::Failed, format!("in the worker it {message}")))
            }
            Some(Reply::Skipped(why)) => Err(Reason::new(Cause::NotCounted, format!("skipped: {why}"))),
            Some(reply) => Ok((reply, inbox)),
            None if inbox.is_closed => Err(match self.exit_status(Instant::now() + TIME_TO_FINISH) {
                Some(status) if status.success() => self
                    .abandon("the worker ended without reaching this case".to_owned())
                    .with_remedy("register the same cases in the same order on every run"),
                Some(status) => self.abandon(format!("the worker ended with {status}{}", inbox.last_words)),
                None => self.abandon("the worker closed its standard error".to_owned()),
            }),
            None => Err(self.out_of_time()),
        }
    }

    fn receive(&self, deadline: Instant) -> Inbox {
        let (inbox, arrival) = &*self.inbox;
        let is_silent = |inbox: &mut Inbox| inbox.replies.is_empty() && !inbox.is_closed;
        let mut has_exited = false;
        loop {
            let inbox = inbox.lock().unwrap_or_else(PoisonError::into_inner);
            let patience = deadline.saturating_duration_since(Instant::now()).min(TIME_BETWEEN_LOOKS);
            let waited = arrival.wait_timeout_while(inbox, patience, is_silent);
            let (mut inbox, _) = waited.unwrap_or_else(PoisonError::into_inner);
            // An exit counts one wait after it was seen, which lets the last words arrive.
            inbox.is_closed |= has_exited;
            has_exited = is_silent(&mut inbox) && sys::has_exited(self.child.id());
            if !has_exited && (!is_silent(&mut inbox) || Instant::now() >= deadline) {
                let fresh = Inbox { is_closed: inbox.is_closed, ..Inbox::default() };
                return std::mem::replace(&mut *inbox, fresh);
            }
        }
    }

    fn exit_status(&mut self, deadline: Instant) -> Option<std::process::ExitStatus> {
        loop {
            match self.child.try_wait() {
                Ok(None) if Instant::now() < deadline => std::thread::sleep(Duration::from_micros(200)),
                outcome => return outcome.ok().flatten(),
            }
        }
    }

    fn out_of_turn(&mut self) -> Reason {
        self.abandon("the worker answered out of turn".to_owned())
    }

    fn out_of_time(&mut self) -> Reason {
        self.kill();
        Reason::new(Cause::Busy, "the worker ran out of time").with_remedy("raise --count-time")
    }

    fn abandon(&mut self, why: String) -> Reason {
        self.kill();
        Reason::new(Cause::Failed, why)
    }

    /// It is reaped only when dropped, by when no tracer is left to hold it.
    pub(crate) fn kill(&mut self) {
        self.is_lost = true;
        let _ = self.child.kill();
        self.group = None;
    }
}

impl Drop for Worker {
    fn drop(&mut self) {
        self.set_suspended(false);
        drop(self.child.stdin.take());
        if self.is_lost || self.exit_status(Instant::now() + TIME_TO_FINISH).is_none() {
            self.kill();
            let _ = self.child.wait();
        }
    }
}

#[inline(never)]
fn listen(replies: io::PipeReader, mut listener: Listener, (inbox, arrival): &(Mutex<Inbox>, Condvar)) {
    let (mut replies, mut bytes) = (BufReader::new(replies), Vec::new());
    loop {
        bytes.clear();
        let length = replies.by_ref().take(LONGEST_LINE).read_until(b'\n', &mut bytes).unwrap_or(0);
        let line = String::from_utf8_lossy(&bytes);
        let mut inbox = inbox.lock().unwrap_or_else(PoisonError::into_inner);
        if length == 0 {
            inbox.is_closed = true;
            return arrival.notify_all();
        } else if let Some(reply) = Reply::parse(&line) {
            inbox.has_printed |= !line.starts_with(REPLY_MARK);
            inbox.replies.push(reply);
            arrival.notify_all();
        } else {
            inbox.has_printed = true;
            match listener(&line) {
                Heard::Number(number) => inbox.numbers.push(number),
                Heard::Words if !line.trim().is_empty() && !line.starts_with("note: ") => {
                    inbox.last_words = format!(", after saying {:?}", format!("{:.200}", line.trim()));
                }
                Heard::Words | Heard::Noise => {}
            }
        }
    }
}
