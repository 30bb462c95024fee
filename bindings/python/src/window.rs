//! The counters of one `with` block.
//!
//! Python hands objects from thread to thread, and counters must stay on the one that opened them. So
//! that thread keeps them, and Python holds only a ticket.

use std::cell::RefCell;
use std::sync::{Arc, Weak};
use std::{mem, process};

use cyclometer::{Cause, Counters, Readings, Reason, Value};
use cyclometer_output::{Json, value_json};
use pyo3::prelude::*;

thread_local! {
    static OPEN: RefCell<Vec<Open>> = const { RefCell::new(Vec::new()) };
}

struct Open {
    ticket: Weak<()>,
    process: u32,
    counters: Option<Counters>,
}

impl Drop for Open {
    fn drop(&mut self) {
        if self.process != process::id() {
            // After a fork the parent's pages are not mapped, and something else may have their addresses.
            mem::forget(self.counters.take());
        }
    }
}

#[pyclass(frozen, module = "cyclometer._native")]
pub(crate) struct Window {
    ticket: Arc<()>,
    process: u32,
    /// An empty window, which names the values if the counters are out of reach at the end.
    blank: Readings,
}

impl Window {
    pub(crate) fn new(mut counters: Counters) -> Self {
        let window = Self { ticket: Arc::new(()), process: process::id(), blank: counters.stop() };
        OPEN.with_borrow_mut(|open| {
            // Those of blocks that ended on another thread, or never.
            open.retain(|open| open.ticket.strong_count() > 0);
            open.push(Open {
                ticket: Arc::downgrade(&window.ticket),
                process: window.process,
                counters: Some(counters),
            });
        });
        window
    }

    fn is_for(&self, open: &Open) -> bool {
        open.ticket.as_ptr() == Arc::as_ptr(&self.ticket)
    }

    fn with_counters<T>(&self, call: impl FnOnce(&mut Counters) -> T) -> Result<T, &'static str> {
        if self.process != process::id() {
            return Err("the block began before a fork, and its counters are the parent's");
        }
        let found = OPEN.with_borrow_mut(|open| {
            open.iter_mut().rfind(|open| self.is_for(open))?.counters.as_mut().map(call)
        });
        found.ok_or("the block ended on another thread than it began on")
    }
}

#[pymethods]
impl Window {
    fn start(&self) {
        // If they are out of reach, `stop` says so.
        let _ = self.with_counters(Counters::start);
    }

    /// Closes the counters. Gives the readings and their ratios as JSON, and both as text.
    fn stop(&self) -> (String, String, String) {
        let readings = self.with_counters(Counters::stop).unwrap_or_else(|why| {
            let lost = Value::Unavailable(Reason::new(Cause::NotCounted, why));
            self.blank.iter().map(|reading| reading.clone().map(|_| lost.clone())).collect()
        });
        OPEN.with_borrow_mut(|open| open.retain(|open| !self.is_for(open)));
        let derived = readings.derived();
        let known = derived.iter().filter(|ratio| ratio.value().amount().is_some());
        let text = readings.iter().chain(known).cloned().collect::<Readings>().to_string();
        let json = |readings: &Readings| Json::list(readings.iter().map(value_json)).to_string();
        (json(&readings), json(&derived), text)
    }
}
