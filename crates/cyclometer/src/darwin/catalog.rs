//! What `list` and `plan` show of a Mac.

use super::machine::Machine;
use super::plan::Plan;
use super::{DarwinSys, table};
use crate::catalog::Placement;
use crate::{Error, Request};

pub(super) fn own_events(sys: &impl DarwinSys) -> Vec<(String, String)> {
    let Ok(table) = table::load(sys, &Machine::examine(sys)) else { return Vec::new() };
    let events = table.events().iter();
    events
        .map(|event| (event.name().to_owned(), event.description().unwrap_or_default().to_owned()))
        .collect()
}

/// The counters come from the chip's table, so that they show even to a user who may not claim them.
pub(super) fn lay_out(sys: &impl DarwinSys, request: &Request) -> Result<Vec<(usize, Placement)>, Error> {
    let plan = Plan::new(sys, request)?;
    let seats = table::load(sys, &plan.machine).ok().map(|table| table.seat(&request.events)).transpose()?;
    let mut seats = seats.into_iter().flatten();
    let placed = plan.entries.into_iter().map(|entry| {
        let mut placement = Placement::new(entry.event.label);
        let seat = seats.next();
        let pass = seat.as_ref().map_or(0, |seat| seat.pass);
        if let Some(Ok((counter, wiring))) = seat.and_then(|seat| seat.counter) {
            placement = Placement {
                native: wiring.native,
                counter: Some(counter),
                config: wiring.config,
                word: wiring.word,
                modes: Some(wiring.modes),
                note: wiring.doubt.map(|doubt| doubt.text().to_owned()),
                ..placement
            };
        }
        (pass, Placement { obstacle: entry.source.err(), ..placement })
    });
    Ok(placed.collect())
}
