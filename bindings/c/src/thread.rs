//! One thread's counters and its open regions.
//!
//! Reading the counters is the last thing that `begin` does and the first that `end` does. So between
//! a region's own two reads this library does not allocate, lock or format.

use std::cell::RefCell;
use std::mem;
use std::sync::Arc;

use cyclometer::{Counters, Readings, Snapshot};

use crate::failure::{Failure, Status};
use crate::process::{self, SharedLedger, lock};
use crate::{boundary, sys};

/// Deeper than a recursion gets on a usual stack. It stops a loop that lacks its `end` from filling memory.
const DEEPEST: usize = 1_000_000;

thread_local! {
    static THREAD: Slot = const { Slot(RefCell::new(None)) };
}

struct Slot(RefCell<Option<Thread>>);

struct Thread {
    counters: Counters,
    /// Room for the read that ends a window.
    now: Snapshot,
    /// Outermost first.
    open: Vec<Call>,
    ledger: SharedLedger,
}

struct Call {
    name: Arc<str>,
    start: Start,
}

enum Start {
    /// The counters' own. Only their `start` reads in the right order for the opening of a window.
    Current,
    /// Copied out when an inner region began.
    Saved(Box<Snapshot>),
    /// None: a call further out has the same name, and counts this one's work.
    Recursive,
}

#[inline(always)]
pub(crate) fn begin(name: &str) -> Result<(), Failure> {
    with_thread(|thread| {
        if thread.push(name)? {
            thread.counters.start();
        }
        Ok(())
    })
}

/// `name` is checked only once the counters have been read.
#[inline(always)]
pub(crate) fn end<'a>(name: impl FnOnce() -> Result<&'a str, Failure>) -> Result<(), Failure> {
    with_thread(|thread| {
        thread.counters.read(&mut thread.now);
        thread.pop(name()?)
    })
}

#[inline(always)]
fn with_thread(call: impl FnOnce(&mut Thread) -> Result<(), Failure>) -> Result<(), Failure> {
    let outcome = THREAD.try_with(|slot| {
        let reentered =
            |_| Status::State.because("a region was begun or ended inside another cyclometer call");
        let mut slot = slot.0.try_borrow_mut().map_err(reentered)?;
        call(match &mut *slot {
            Some(thread) => thread,
            empty => empty.insert(Thread::new()?),
        })
    });
    outcome
        .unwrap_or_else(|_| Err(Status::State.because("the thread is exiting, and its counters are closed")))
}

impl Thread {
    #[cold]
    fn new() -> Result<Self, Failure> {
        let (counters, ledger) = process::enrol()?;
        Ok(Self { now: counters.origin(), counters, open: Vec::new(), ledger })
    }

    /// Gives whether the call needs a window of its own.
    #[inline(never)]
    fn push(&mut self, name: &str) -> Result<bool, Failure> {
        let mut ledger = lock(&self.ledger);
        let total = ledger.entry(name);
        if self.open.len() == DEEPEST {
            let failure =
                Status::Unclosed.because(format!("{name:?} was begun inside {DEEPEST} open regions"));
            total.lose_call(failure.clone());
            return Err(failure);
        }
        if let Some(Call { start: start @ Start::Current, .. }) = self.open.last_mut() {
            *start = Start::Saved(Box::new(self.counters.origin()));
        }
        let is_outermost = !mem::replace(&mut total.is_open, true);
        self.open.push(Call {
            name: total.name(),
            start: if is_outermost { Start::Current } else { Start::Recursive },
        });
        Ok(is_outermost)
    }

    #[inline(never)]
    fn pop(&mut self, name: &str) -> Result<(), Failure> {
        let Some(depth) = self.open.iter().rposition(|call| *call.name == *name) else {
            let failure = Status::Mismatch
                .because(format!("the region {name:?} was ended on a thread where it was not open"));
            lock(&self.ledger).entry(name).lose_call(failure.clone());
            return Err(failure);
        };
        let skipped = self.abandon_from(depth + 1, |inner| {
            Status::Mismatch
                .because(format!("the region {inner:?} was still open when {name:?}, around it, ended"))
        });
        if let Some(window) = self.open.pop().and_then(|call| self.window(call.start)) {
            lock(&self.ledger).entry(name).add_call(window);
        }
        skipped.map_or(Ok(()), Err)
    }

    fn window(&mut self, start: Start) -> Option<Readings> {
        let start = match start {
            Start::Current => self.counters.origin(),
            Start::Saved(start) => *start,
            Start::Recursive => return None,
        };
        Some(self.counters.between(&start, &self.now))
    }

    /// Gives up the calls at `depth` and deeper, and gives the failure of the innermost.
    fn abandon_from(&mut self, depth: usize, why: impl Fn(&str) -> Failure) -> Option<Failure> {
        let innermost = self.open[depth..].last().map(|call| why(&call.name))?;
        let mut ledger = lock(&self.ledger);
        for call in self.open.drain(depth..) {
            let total = ledger.entry(&call.name);
            total.is_open &= matches!(call.start, Start::Recursive);
            total.lose_call(why(&call.name));
        }
        Some(innermost)
    }
}

impl Drop for Slot {
    fn drop(&mut self) {
        let Some(mut thread) = self.0.get_mut().take() else { return };
        if sys::has_forked() {
            // The parent's pages are not mapped here, and something else may have their addresses.
            return mem::forget(thread);
        }
        let _uncancelled = sys::Uncancelled::new();
        // The next call of any thread tells of a panic.
        let _ = boundary::contain(move || {
            thread.abandon_from(0, |name| {
                Status::Unclosed.because(format!("a thread exited inside the region {name:?}"))
            });
            process::retire(&thread.ledger);
            Ok(())
        });
    }
}
