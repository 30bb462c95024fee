//! A request with a source and a pass for each event. Planning claims nothing.

use super::diagnosis::unsupported;
use super::figure::{Figure, Tally};
use super::machine::Machine;
use super::{DarwinSys, claim, table};
use crate::event::{Event, Portable, Selector, portable_names};
use crate::{Cause, Error, Modes, Reason, Request, Split, Target};

pub(crate) struct Plan {
    pub(super) machine: Machine,
    pub(super) entries: Vec<Entry>,
    pub(super) target: Target,
    pub(super) split: Split,
}

pub(super) struct Entry {
    pub(super) event: Event,
    pub(super) source: Result<Source, Reason>,
    pub(super) pass: usize,
}

#[derive(Clone, Debug)]
pub(super) enum Source {
    Clock,
    Figure(Figure),
    Counter(Counter),
}

/// An event on one of the PMU's counters.
#[derive(Clone, Debug)]
pub(super) struct Counter {
    pub(super) place: Place,
    pub(super) modes: Modes,
    /// The table's name for it.
    pub(super) native: Option<String>,
    pub(super) doubt: Option<Reason>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Place {
    Fixed(usize),
    /// The `slot`th of the `slot_count` configurable counters that the table describes.
    #[cfg_attr(not(feature = "kpep"), allow(dead_code))]
    Configurable {
        slot: usize,
        slot_count: usize,
        word: u64,
    },
}

/// An event's pass and, if it is the PMU's, its counter or why it has none.
pub(super) type Seat = (usize, Option<Result<Counter, Reason>>);

impl Plan {
    pub(super) fn new(sys: &impl DarwinSys, request: &Request) -> Result<Self, Error> {
        let machine = Machine::examine(sys);
        let is_cpu_wide = check_target(&machine, &request.target)?;
        let direct: Vec<_> =
            request.events.iter().map(|event| direct_source(&machine, event, is_cpu_wide)).collect();
        let seats = if direct.iter().all(Option::is_some) {
            vec![(0, None); direct.len()]
        } else {
            table::seat(sys, &machine, &request.events)?
                .or_else(|reason| unseated(&request.events, &reason))?
        };
        let mut access = None;
        let mut entries = Vec::new();
        for ((event, direct), (pass, seated)) in request.events.iter().zip(direct).zip(seats) {
            let source = direct.unwrap_or_else(|| {
                let counter = seated.unwrap_or_else(|| Err(not_kept()))?;
                source_of(&machine, counter, is_cpu_wide)
            });
            let source = source.and_then(|source| match source {
                Source::Counter(_) => {
                    access.get_or_insert_with(|| claim::access(sys, &machine)).clone().map(|_| source)
                }
                _ => Ok(source),
            });
            entries.push(Entry { event: event.clone(), source, pass });
        }
        drop_idle_passes(&mut entries);
        Ok(Self { machine, entries, target: request.target.clone(), split: request.split })
    }

    pub(super) fn pass_count(&self) -> usize {
        self.entries.iter().map(|entry| entry.pass + 1).max().unwrap_or(1)
    }
}

impl Entry {
    pub(super) fn counter(&self) -> Option<&Counter> {
        match &self.source {
            Ok(Source::Counter(counter)) => Some(counter),
            _ => None,
        }
    }

    pub(super) fn figure(&self) -> Option<Figure> {
        match self.source {
            Ok(Source::Figure(figure)) => Some(figure),
            _ => None,
        }
    }
}

/// Whether the target is a set of CPUs.
pub(super) fn check_target(machine: &Machine, target: &Target) -> Result<bool, Error> {
    match target {
        Target::Thread | Target::Process(_) | Target::Command => Ok(false),
        Target::Cgroup(_) => Err(Error::target("control groups exist only on Linux")),
        Target::AllCpus => Ok(true),
        Target::Cpus(cpus) => match cpus.iter().last().zip(machine.cpu_count) {
            Some((last, count)) if last.0 as usize >= count => Err(Error::target(format!(
                "there is no CPU {last}; this machine has {count}, numbered from 0"
            ))),
            _ => Ok(true),
        },
    }
}

/// The source of an event that needs no table.
fn direct_source(machine: &Machine, event: &Event, is_cpu_wide: bool) -> Option<Result<Source, Reason>> {
    let fixed =
        |counter| Counter { place: Place::Fixed(counter), modes: Modes::All, native: None, doubt: None };
    Some(match (Figure::for_event(event), is_cpu_wide) {
        (Some(figure), false) => Ok(Source::Figure(figure)),
        (Some(Figure::Tally(Tally::Cycles)), true) => Ok(Source::Counter(fixed(machine.cycle_counter()))),
        (Some(Figure::Tally(Tally::Instructions)), true) => {
            Ok(Source::Counter(fixed(1 - machine.cycle_counter())))
        }
        (Some(_), true) => Err(unsupported("macOS keeps this for processes, and not for CPUs")),
        (None, _) => match &event.selector {
            Selector::Portable(Portable::WallTime) => Ok(Source::Clock),
            Selector::Portable(portable) if !is_hardware(*portable) => Err(match event.modifiers.modes() {
                Some(modes) if modes != Modes::All => {
                    unsupported("macOS cannot count this for one mode alone")
                }
                _ => not_kept(),
            }),
            Selector::Pmu { .. } | Selector::Breakpoint(_) | Selector::Tracepoint { .. } => {
                Err(unsupported("PMU terms, breakpoints and tracepoints exist only on Linux"))
            }
            _ => return None,
        },
    })
}

pub(super) fn is_hardware(portable: Portable) -> bool {
    use Portable::*;
    matches!(portable, Cycles | Instructions | ReferenceCycles | BusCycles | Branches | BranchMisses)
        || matches!(portable, CacheReferences | CacheMisses | FrontendStalls | BackendStalls)
}

fn not_kept() -> Reason {
    unsupported("macOS does not count this")
}

/// Cycles and instructions need no privilege under any name.
fn source_of(machine: &Machine, counter: Counter, is_cpu_wide: bool) -> Result<Source, Reason> {
    match (counter.place, &counter.doubt) {
        (_, Some(doubt)) if doubt.cause() != Cause::Imprecise => Err(doubt.clone()),
        (Place::Fixed(fixed @ (0 | 1)), _) if !is_cpu_wide => {
            let is_cycles = fixed == machine.cycle_counter();
            Ok(Source::Figure(Figure::Tally(if is_cycles { Tally::Cycles } else { Tally::Instructions })))
        }
        _ => Ok(Source::Counter(counter)),
    }
}

/// With no table to look in, a name is taken on trust if it has the form of Apple's.
fn unseated(events: &[Event], reason: &Reason) -> Result<Vec<Seat>, Error> {
    let seat = |event: &Event| match &event.selector {
        Selector::Native(name) if !name.contains(['_', '.']) => {
            Err(Error::unknown("event", name, portable_names()))
        }
        _ => Ok((0, Some(Err(reason.clone())))),
    };
    events.iter().map(seat).collect()
}

/// Work is not run again for a pass in which the PMU has nothing to count.
fn drop_idle_passes(entries: &mut [Entry]) {
    let mut busy: Vec<usize> =
        entries.iter().filter(|entry| entry.counter().is_some()).map(|entry| entry.pass).collect();
    busy.sort_unstable();
    busy.dedup();
    for entry in entries {
        entry.pass = busy.binary_search(&entry.pass).unwrap_or(0);
    }
}
