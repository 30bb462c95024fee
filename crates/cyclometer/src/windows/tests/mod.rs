//! The back end against the simulated kernel.

mod accounting;
mod commands;
mod counting;
mod failures;
mod loggers;
mod planning;
mod registered;
#[cfg(feature = "sampling")]
mod sampling;
mod survey;
mod switches;

use std::process::Command;

use super::Windows;
use super::session::{Session, Snapshot};
use super::sim::{Kernel, Setup, Sim};
use crate::backend::{Backend, Edge, Selection, Session as _};
use crate::{Cause, ProcessId, Reading, Request, Target, Value};

fn usual() -> Sim {
    Sim::new(Setup::default())
}

fn unelevated() -> Sim {
    Sim::new(Setup { is_elevated: false, ..Setup::default() })
}

fn wine() -> Sim {
    Sim::new(Setup { is_wine: true, ..Setup::default() })
}

fn request(events: &str, target: Target) -> Request {
    Request::new([events]).unwrap().target(target)
}

/// A session with the start of its window.
struct Counting {
    session: Session<Sim>,
    start: Snapshot,
}

impl Counting {
    fn open(sim: &Sim, request: &Request, selection: Selection) -> Result<Self, crate::Error> {
        let backend = Windows(sim.clone());
        let mut session = backend.open(&backend.plan(request)?, selection)?;
        let mut start = session.blank();
        if request.target != Target::Command {
            session.read(Edge::Opening, &mut start);
        }
        Ok(Self { session, start })
    }

    fn start(sim: &Sim, events: &str, target: Target) -> Self {
        Self::open(sim, &request(events, target), Selection::Everything).unwrap()
    }

    fn launch(sim: &Sim, events: &str) -> (Self, ProcessId) {
        let mut counting = Self::start(sim, events, Target::Command);
        let id = counting.session.launch(Command::new("program"), &mut counting.start).unwrap();
        (counting, id)
    }

    /// Lets a launched command's session take the job's notices.
    fn attend(&mut self) {
        assert_eq!(self.session.wait(Some(std::time::Duration::from_millis(1))).unwrap(), None);
    }

    fn snapshot(&mut self) -> Snapshot {
        let mut snapshot = self.session.blank();
        self.session.read(Edge::Closing, &mut snapshot);
        snapshot
    }

    fn stop(&mut self) -> Vec<Reading> {
        let end = self.snapshot();
        self.session.readings(&self.start, &end)
    }

    fn finish(&mut self) -> Vec<Reading> {
        self.session.wait(None).unwrap().unwrap();
        self.stop()
    }
}

fn measure(sim: &Sim, events: &str, target: Target, work: impl FnOnce(&mut Kernel)) -> Vec<Reading> {
    let mut counting = Counting::start(sim, events, target);
    work(&mut sim.kernel());
    counting.stop()
}

#[track_caller]
fn exact(reading: &Reading) -> u64 {
    reading.value().exact_count().unwrap_or_else(|| panic!("not exact: {reading:?}"))
}

#[track_caller]
fn estimated(reading: &Reading) -> u64 {
    match reading.value() {
        Value::Estimated(amount, _) => amount.as_f64() as u64,
        _ => panic!("not an estimate: {reading:?}"),
    }
}

#[track_caller]
fn missing(reading: &Reading) -> Cause {
    match reading.value() {
        Value::Unavailable(reason) => reason.cause(),
        _ => panic!("not unavailable: {reading:?}"),
    }
}

fn words(reading: &Reading) -> String {
    reading.value().reason().map(ToString::to_string).unwrap_or_default()
}
