//! This chip's own event table. Another chip's would give other events under the same names, so
//! there is no fallback.

#[cfg(feature = "kpep")]
pub(super) use present::{describe, seat};

#[cfg(feature = "catalog")]
pub(super) use present::load;

#[cfg(not(feature = "kpep"))]
pub(super) use absent::{describe, seat};

#[cfg(feature = "kpep")]
mod present {
    use crate::darwin::DarwinSys;
    use crate::darwin::diagnosis::{self, unsupported};
    use crate::darwin::machine::Machine;
    use crate::darwin::plan::{Counter, Place, Seat};
    use crate::event::Event;
    use crate::kpep::Table;
    use crate::{Cause, Error, Reason};

    pub(in crate::darwin) fn load(sys: &impl DarwinSys, machine: &Machine) -> Result<Table, Reason> {
        if machine.is_translated {
            return Err(diagnosis::translated(
                "the real chip is hidden, and with it the numbers of its events",
            ));
        }
        let path = machine.table_path.as_ref().ok_or_else(diagnosis::unidentified)?;
        let bytes = sys.read_file(path).map_err(|error| match error.kind() {
            _ if machine.is_virtual => diagnosis::no_counters(machine),
            std::io::ErrorKind::NotFound => {
                unsupported(format!("macOS has no event table for this chip at {}", path.display()))
                    .with_remedy("update macOS")
            }
            _ => Reason::new(Cause::Failed, format!("cannot read {}: {error}", path.display())),
        })?;
        Table::parse(&bytes).map_err(|problem| {
            Reason::new(Cause::Failed, format!("cannot use {}: {problem}", path.display()))
        })
    }

    /// A seat for each event, or why there is no table.
    pub(in crate::darwin) fn seat(
        sys: &impl DarwinSys,
        machine: &Machine,
        events: &[Event],
    ) -> Result<Result<Vec<Seat>, Reason>, Error> {
        let table = match load(sys, machine) {
            Ok(table) => table,
            Err(reason) => return Ok(Err(reason)),
        };
        let slot_count = table.configurable_counters().count();
        let place = |counter: u32, word| match word {
            Some(word) => {
                let slot = table.configurable_counters().take_while(|lower| *lower < counter).count();
                Place::Configurable { slot, slot_count, word }
            }
            None => Place::Fixed(counter as usize),
        };
        let seats = table.seat(events)?.into_iter().map(|seat| {
            let counter = seat.counter.map(|seated| {
                let (counter, wiring) = seated?;
                let place = place(counter, wiring.word);
                Ok(Counter { place, modes: wiring.modes, native: wiring.native, doubt: wiring.doubt })
            });
            (seat.pass, counter)
        });
        Ok(Ok(seats.collect()))
    }

    pub(in crate::darwin) fn describe(sys: &impl DarwinSys, machine: &Machine) -> Result<String, Reason> {
        let table = load(sys, machine)?;
        let (fixed, configurable) = (table.fixed_counters().count(), table.configurable_counters().count());
        let events = table.events().len();
        Ok(format!(
            "{}: {events} events, {fixed} fixed and {configurable} configurable counters",
            table.name()
        ))
    }
}

#[cfg(not(feature = "kpep"))]
mod absent {
    use crate::darwin::DarwinSys;
    use crate::darwin::machine::Machine;
    use crate::darwin::plan::Seat;
    use crate::event::Event;
    use crate::{Cause, Error, Reason};

    fn left_out() -> Reason {
        Reason::new(Cause::NotBuilt, "this build cannot read the event table that configurable counters need")
            .with_remedy("cargo add cyclometer --features kpep")
    }

    pub(in crate::darwin) fn seat(
        _: &impl DarwinSys,
        _: &Machine,
        _: &[Event],
    ) -> Result<Result<Vec<Seat>, Reason>, Error> {
        Ok(Err(left_out()))
    }

    pub(in crate::darwin) fn describe(_: &impl DarwinSys, _: &Machine) -> Result<String, Reason> {
        Err(left_out())
    }
}
