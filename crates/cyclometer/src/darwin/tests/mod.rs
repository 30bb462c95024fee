//! The back end against the simulated kernel.

mod capabilities;
#[cfg(feature = "sampling")]
mod capture;
#[cfg(feature = "kpep")]
mod configurable;
mod processes;
#[cfg(feature = "kpep")]
mod sampling;
mod threads;

use std::process::Command;

use super::Darwin;
use super::session::Session;
use super::sim::{COMMAND, Sim, State};
use crate::backend::{Backend, Edge, Selection, Session as _};
use crate::{Cause, Error, Reading, Readings, Request, Target, ThreadId};

const COMMAND_THREAD: ThreadId = ThreadId(COMMAND.0 as u64);

fn request(events: &str, target: Target) -> Request {
    Request::new([events]).unwrap().target(target)
}

fn open(sim: &Sim, request: &Request) -> Result<Session<Sim>, Error> {
    let backend = Darwin(sim.clone());
    backend.open(&backend.plan(request)?, Selection::Everything)
}

fn window(session: &mut Session<Sim>, work: impl FnOnce()) -> Readings {
    let (mut start, mut end) = (session.blank(), session.blank());
    session.read(Edge::Opening, &mut start);
    work();
    session.read(Edge::Closing, &mut end);
    session.readings(&start, &end).into_iter().collect()
}

fn measure(sim: &Sim, request: &Request, work: impl FnOnce(&mut State)) -> Readings {
    window(&mut open(sim, request).unwrap(), || work(&mut sim.state()))
}

/// The calling thread runs 2,000,000 instructions.
fn measure_thread(sim: &Sim, events: &str) -> Readings {
    window(&mut open(sim, &request(events, Target::Thread)).unwrap(), || sim.work(2_000_000))
}

fn run_command(sim: &Sim, events: &str, life: impl FnOnce(&mut State) + 'static) -> Result<Readings, Error> {
    sim.state().script.push_back(Box::new(life));
    let mut session = open(sim, &request(events, Target::Command))?;
    let mut start = session.blank();
    session.launch(Command::new("simulated"), &mut start)?;
    while session.wait(None)?.is_none() {}
    let mut end = session.blank();
    session.read(Edge::Closing, &mut end);
    Ok(session.readings(&start, &end).into_iter().collect())
}

fn exact(readings: &Readings) -> Vec<u64> {
    readings
        .iter()
        .map(|reading| reading.value.exact_count().unwrap_or_else(|| panic!("{reading:?}")))
        .collect()
}

fn parts(reading: &Reading) -> Vec<String> {
    reading
        .parts
        .iter()
        .map(|part| format!("{} {}", part.slice, reading.unit.show_value(&part.value)))
        .collect()
}

#[track_caller]
fn assert_missing(reading: &Reading, cause: Cause, words: &str) {
    assert_eq!(reading.value.quality(), "unavailable", "{reading:?}");
    let reason = reading.value.reason().unwrap();
    assert!(reason.cause() == cause && reason.to_string().contains(words), "{reason:?}");
}

#[track_caller]
fn assert_estimate(reading: &Reading, amount: f64, words: &str) {
    assert_eq!(reading.value.quality(), "estimated", "{reading:?}");
    assert_eq!(reading.value.amount().unwrap().as_f64(), amount);
    assert!(reading.value.reason().unwrap().to_string().contains(words), "{reading:?}");
}
