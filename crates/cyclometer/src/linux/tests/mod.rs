//! The back end against simulated kernels: one test for each way in which a counter can mislead.

#[cfg(feature = "sampling")]
mod branches;
#[cfg(feature = "catalog")]
mod catalog;
mod commands;
mod core_kinds;
mod diagnosis;
mod direct_reads;
mod dumps;
mod encoding;
mod failures;
#[cfg(feature = "sampling")]
mod memory;
mod naming;
mod passes;
#[cfg(feature = "sampling")]
mod sampling;
mod targets;
mod topdown;
#[cfg(feature = "sampling")]
mod tracing;

use super::Linux;
use super::session::{Session, Snapshot};
use super::sim::Sim;
use crate::backend::{Backend, Edge, Selection, Session as _};
use crate::{Cause, Error, Reading, Readings, Reason, Request, Target};

/// Instructions in a millisecond on the simulated big cores, in both modes.
const PER_MS: u64 = 2_000_000;

fn request(events: &str, target: Target) -> Request {
    Request::new([events]).unwrap().target(target)
}

fn copies(event: &str, count: usize) -> String {
    vec![event; count].join(",")
}

/// Open counters and the start of their current window.
struct Open {
    session: Session<Sim>,
    start: Snapshot,
}

impl Open {
    fn new(sim: &Sim, request: &Request, selection: Selection) -> Result<Self, Error> {
        let backend = Linux(sim.clone());
        let session = backend.open(&backend.plan(request)?, selection)?;
        Ok(Self { start: session.blank(), session })
    }

    fn on_thread(sim: &Sim, events: &str) -> Self {
        Self::new(sim, &request(events, Target::Thread), Selection::Everything).unwrap()
    }

    fn measure(&mut self, work: impl FnOnce()) -> Readings {
        self.session.read(Edge::Opening, &mut self.start);
        work();
        self.stop()
    }

    fn stop(&mut self) -> Readings {
        let mut end = self.session.blank();
        self.session.read(Edge::Closing, &mut end);
        self.session.readings(&self.start, &end).into_iter().collect()
    }
}

fn measure(sim: &Sim, request: &Request, work: impl FnOnce()) -> Readings {
    Open::new(sim, request, Selection::Everything).unwrap().measure(work)
}

/// Counts the calling thread, all events at once, for `milliseconds`.
fn count(sim: &Sim, events: &str, milliseconds: u64) -> Readings {
    Open::on_thread(sim, events).measure(|| sim.run(milliseconds))
}

/// Counts the calling thread for 10 ms in each pass, and gives the number of passes too.
fn count_by_passes(sim: &Sim, events: &str) -> (Readings, usize) {
    let (backend, request) = (Linux(sim.clone()), request(events, Target::Thread));
    let passes = backend.pass_count(&backend.plan(&request).unwrap());
    let pass = |pass| Open::new(sim, &request, Selection::Pass(pass)).unwrap().measure(|| sim.run(10));
    (Readings::from_passes((0..passes).map(pass)), passes)
}

#[track_caller]
fn exact(reading: &Reading) -> u64 {
    reading.value().exact_count().unwrap_or_else(|| panic!("not exact: {reading:?}"))
}

#[track_caller]
fn estimate(reading: &Reading, cause: Cause) -> f64 {
    assert_eq!(
        (reading.value().quality(), reading.value().reason().map(Reason::cause)),
        ("estimated", Some(cause)),
        "{reading:?}"
    );
    reading.value().amount().unwrap().as_f64()
}

#[track_caller]
fn absence(reading: &Reading, cause: Cause) -> &Reason {
    assert_eq!(
        (reading.value().quality(), reading.value().reason().map(Reason::cause)),
        ("unavailable", Some(cause)),
        "{reading:?}"
    );
    reading.value().reason().unwrap()
}
