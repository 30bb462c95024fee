//! What all threads share: the events, and every thread's ledger.
//!
//! The process's lock is taken before a ledger's, never after.

use std::env::{self, VarError};
use std::sync::{Arc, LazyLock, Mutex, MutexGuard, PoisonError};

use cyclometer::{Counters, Plan, Readings, Request};

use crate::failure::{Failure, Status};
use crate::ledger::Ledger;
use crate::results::Results;

const EVENTS_VARIABLE: &str = "CYCLOMETER_EVENTS";
const DEFAULT_EVENTS: &str = "wall-time,task-clock,instructions,cycles,page-faults";

pub(crate) type SharedLedger = Arc<Mutex<Ledger>>;

static PROCESS: LazyLock<Mutex<Process>> = LazyLock::new(Mutex::default);

#[derive(Default)]
struct Process {
    /// A wrong list in the environment is remembered, so that it is not resolved again for each region.
    plan: Option<Result<Plan, Failure>>,
    /// An empty window, which names the values of a region that has no call. It is set by the first
    /// thread to open counters, and from then on the events are fixed.
    blank: Option<Readings>,
    running: Vec<SharedLedger>,
    exited: Ledger,
    /// The first call that was refused and left no mark on a region, and how many there were.
    refused: Option<(String, u64)>,
}

/// After a panic no call gets this far, except from a thread that exits, whose sums nobody reads.
pub(crate) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

fn plan(events: &str) -> Result<Plan, Failure> {
    Ok(Request::new([events])?.plan()?)
}

fn plan_from_environment() -> Result<Plan, Failure> {
    let planned = match env::var(EVENTS_VARIABLE) {
        Ok(events) if !events.trim().is_empty() => plan(events.trim()),
        Err(VarError::NotUnicode(_)) => Err(Status::Events.because("it is not valid UTF-8")),
        _ => return plan(DEFAULT_EVENTS),
    };
    planned.map_err(|failure| failure.status.because(format!("{EVENTS_VARIABLE}: {}", failure.message)))
}

pub(crate) fn set_events(events: &str) -> Result<(), Failure> {
    let mut process = lock(&PROCESS);
    if process.blank.is_some() {
        return Err(Status::State.because("the events cannot be changed after the first region"));
    }
    process.plan = Some(Ok(plan(events)?));
    Ok(())
}

/// Opens the calling thread's counters, and starts its ledger.
pub(crate) fn enrol() -> Result<(Counters, SharedLedger), Failure> {
    let mut process = lock(&PROCESS);
    let mut counters =
        process.plan.get_or_insert_with(plan_from_environment).as_ref().map_err(Failure::clone)?.open()?;
    // This also faults in the code that ends a window, so that no region pays for that.
    process.blank = Some(counters.stop());
    let ledger = SharedLedger::default();
    process.running.push(Arc::clone(&ledger));
    Ok((counters, ledger))
}

/// Keeps the totals of a thread that exits, and nothing else of it.
pub(crate) fn retire(ledger: &SharedLedger) {
    let mut process = lock(&PROCESS);
    process.running.retain(|running| !Arc::ptr_eq(running, ledger));
    process.exited.merge(&lock(ledger));
}

/// Programs often ignore the status of a marker, so the report tells of the refusal too.
#[cold]
pub(crate) fn note_refusal(failure: &Failure) {
    if failure.status != Status::Mismatch {
        lock(&PROCESS).refused.get_or_insert_with(|| (failure.message.clone(), 0)).1 += 1;
    }
}

pub(crate) fn collect() -> Results {
    let process = lock(&PROCESS);
    if let Some(Err(failure)) = &process.plan {
        let warning = Some(failure.message.clone());
        return Results { regions: Vec::new(), warning, misuse: Some(failure.clone()) };
    }
    let mut all = process.exited.clone();
    for ledger in &process.running {
        all.merge(&lock(ledger));
    }
    let warning = process.refused.as_ref().map(|(first, count)| match count {
        1 => format!("a call was refused: {first}"),
        _ => format!("{count} calls were refused; the first: {first}"),
    });
    let blank = process.blank.clone().unwrap_or_default();
    drop(process);
    Results::new(&all.in_order_of_use(), &blank, warning)
}
