//! From an event as written to the place where Windows keeps it.

use std::cell::OnceCell;

use super::WindowsSys;
use super::etw::Switches;
use super::figures::Figure;
use super::sources::{self, Source};
use crate::event::{CacheEvent, Event, Portable, Selector, portable_names};
use crate::{Cause, Error, Modes, Reason, Target};

#[derive(Clone, Debug, PartialEq)]
pub(super) enum Origin {
    Clock,
    /// The sum of these figures.
    Accounting(&'static [Figure]),
    Switches(Switches),
    /// The sources that would do, best first. Packing leaves one.
    Counter(Vec<Source>),
}

pub(super) struct Resolver<'a, S> {
    sys: &'a S,
    target: &'a Target,
    sources: OnceCell<Result<Vec<Source>, Reason>>,
}

impl<'a, S: WindowsSys> Resolver<'a, S> {
    pub(super) fn new(sys: &'a S, target: &'a Target) -> Self {
        Self { sys, target, sources: OnceCell::new() }
    }

    /// Fails only for a name that means nothing on Windows.
    pub(super) fn resolve(&self, event: &Event) -> Result<Result<Origin, Reason>, Error> {
        let origin = match &event.selector {
            Selector::Portable(portable) => self.portable(*portable),
            Selector::Cache(_) => self.counter(last_level_source(event).as_slice()),
            Selector::Native(name) => self.native(name)?,
            Selector::Raw(_) | Selector::Pmu { .. } => Err(raw_events()),
            Selector::Breakpoint(_) => Err(unsupported("Windows has no interface that counts breakpoints")),
            Selector::Tracepoint { .. } => Err(unsupported("tracepoints exist only on Linux")),
        };
        Ok(origin.and_then(|origin| check_modifiers(event).map(|()| origin)))
    }

    fn sources(&self) -> Result<&[Source], Reason> {
        self.sources.get_or_init(|| sources::list(self.sys)).as_deref().map_err(Reason::clone)
    }

    fn counter(&self, names: &[&str]) -> Result<Origin, Reason> {
        sources::find(self.sources()?, names).map(Origin::Counter)
    }

    fn native(&self, name: &str) -> Result<Result<Origin, Reason>, Error> {
        if sources::TIMERS.iter().any(|timer| timer.eq_ignore_ascii_case(name)) {
            return Ok(Err(
                unsupported("the timer drives sampling and counts nothing").with_remedy("use cycle-time")
            ));
        }
        let listed = self.sources().unwrap_or_default().iter().map(|source| source.name.clone());
        let known: Vec<String> = listed.chain(sources::well_known().map(String::from)).collect();
        if known.iter().any(|known| known.eq_ignore_ascii_case(name)) {
            Ok(self.counter(&[name]))
        } else {
            Err(Error::unknown("event", name, portable_names().chain(known)))
        }
    }

    fn portable(&self, event: Portable) -> Result<Origin, Reason> {
        use Portable::*;
        let is_thread = *self.target == Target::Thread;
        let figures: &[Figure] = match event {
            WallTime => return Ok(Origin::Clock),
            Cycles | Instructions | ReferenceCycles | Branches | BranchMisses | CacheReferences
            | CacheMisses | BusCycles | FrontendStalls | BackendStalls => {
                return self.counter(sources::names_for(event));
            }
            ContextSwitches if is_thread => &[Figure::Switches],
            VoluntarySwitches | InvoluntarySwitches if is_thread => {
                return Err(unsupported("Windows keeps one total of a thread's switches")
                    .with_remedy("use context-switches"));
            }
            ContextSwitches => return Ok(Origin::Switches(Switches::All)),
            VoluntarySwitches => return Ok(Origin::Switches(Switches::Voluntary)),
            InvoluntarySwitches => return Ok(Origin::Switches(Switches::Involuntary)),
            CycleTime => &[Figure::CycleTime],
            TaskClock | CpuClock => &[Figure::UserTime, Figure::SystemTime],
            UserTime => &[Figure::UserTime],
            SystemTime => &[Figure::SystemTime],
            PageFaults => &[Figure::Faults],
            PeakMemory => &[Figure::PeakMemory],
            ReadCalls => &[Figure::ReadCalls],
            WriteCalls => &[Figure::WriteCalls],
            ReadBytes => &[Figure::ReadBytes],
            WriteBytes => &[Figure::WriteBytes],
            MinorFaults | MajorFaults => {
                return Err(unsupported("Windows keeps one total of soft and hard faults")
                    .with_remedy("use page-faults"));
            }
            DiskReadBytes | DiskWriteBytes => {
                return Err(unsupported("Windows keeps one total of I/O, whatever the device")
                    .with_remedy("use read-bytes and write-bytes"));
            }
            _ => return Err(unsupported("Windows keeps no count of this event")),
        };
        if matches!(self.target, Target::AllCpus | Target::Cpus(_)) {
            return Err(unsupported(
                "this figure comes from the accounts of threads and processes, not of CPUs",
            )
            .with_remedy("count a command or a process"));
        }
        Ok(Origin::Accounting(figures))
    }
}

/// The source nearest to a last-level load event. It counts other accesses too.
pub(super) fn last_level_source(event: &Event) -> Option<&'static str> {
    let is = |name| CacheEvent::from_name(name).is_some_and(|cache| event.selector == Selector::Cache(cache));
    [("LLC-load-misses", "LLCMisses"), ("LLC-loads", "LLCReference")]
        .into_iter()
        .find_map(|(name, source)| is(name).then_some(source))
}

/// A count of everything must not stand in for a narrower one.
pub(super) fn check_modifiers(event: &Event) -> Result<(), Reason> {
    use Portable::*;
    let has_modes = !matches!(
        event.portable(),
        Some(WallTime | UserTime | SystemTime | PeakMemory | ReadCalls | WriteCalls | ReadBytes | WriteBytes)
    );
    let modifiers = event.modifiers;
    let obstacle = if modifiers.modes().is_some_and(|modes| modes != Modes::All) {
        "Windows cannot count user and kernel mode apart"
    } else if modifiers.non_idle || (modifiers.guest && !modifiers.host) {
        "Windows cannot filter a count by guest or idle state"
    } else {
        return Ok(());
    };
    if has_modes { Err(unsupported(obstacle).with_remedy("drop the modifier")) } else { Ok(()) }
}

pub(super) fn raw_events() -> Reason {
    unsupported("Windows takes hardware events by name only").with_remedy(
        "register the event as a profile source with a WPR profile's MicroArchitecturalConfig, then use its name",
    )
}

fn unsupported(text: &str) -> Reason {
    Reason::new(Cause::NotSupported, text)
}
