//! From an event as written to the place where Windows keeps it.

use std::cell::OnceCell;

use super::WindowsSys;
use super::encoded::{Config, Encoder, awaits_restart, by_core_type};
use super::etw::Switches;
use super::figures::Figure;
use super::sources::{self, Source};
use crate::event::{Event, Portable, Selector, Term, TermValue, portable_names};
use crate::table::{NoTable, Tables};
use crate::vocabulary::{Generic, Meaning, on_windows};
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
    tables: &'a Tables,
    sources: OnceCell<Result<Vec<Source>, Reason>>,
    encoder: OnceCell<Encoder<'a, S>>,
}

impl<'a, S: WindowsSys> Resolver<'a, S> {
    pub(super) fn new(sys: &'a S, target: &'a Target, tables: &'a Tables) -> Self {
        Self { sys, target, tables, sources: OnceCell::new(), encoder: OnceCell::new() }
    }

    /// Fails only for a name that means nothing on Windows.
    pub(super) fn resolve(&self, event: &Event) -> Result<Result<Origin, Reason>, Error> {
        let origin = match &event.selector {
            Selector::Portable(portable) => self.portable(*portable),
            Selector::Cache(cache) => self.generic(Generic::Cache(*cache)),
            Selector::Native(name) => self.native(name)?,
            Selector::Raw(config) => self.encoded(Ok(*config)),
            Selector::Pmu { pmu, terms } => self.by_terms(event, pmu, terms)?,
            Selector::Breakpoint(_) => Err(unsupported("Windows has no interface that counts breakpoints")),
            Selector::Tracepoint { .. } => {
                Err(unsupported("tracepoints and libpfm4's names exist only on Linux"))
            }
        };
        Ok(origin.and_then(|origin| check_modifiers(event).map(|()| origin)))
    }

    fn sources(&self) -> Result<&[Source], Reason> {
        self.sources.get_or_init(|| sources::list(self.sys)).as_deref().map_err(Reason::clone)
    }

    fn counter(&self, names: &[&str]) -> Result<Origin, Reason> {
        sources::find(self.sources()?, names).map(Origin::Counter)
    }

    fn generic(&self, event: Generic) -> Result<Origin, Reason> {
        self.sources()?;
        match on_windows(event) {
            Meaning::Unmapped(why) => {
                Err(unsupported(why).with_remedy("choose an event from `cyclometer list`"))
            }
            meaning => self.counter(&meaning.natives().collect::<Vec<_>>()),
        }
    }

    fn encoder(&self) -> &Encoder<'a, S> {
        self.encoder.get_or_init(|| Encoder::new(self.sys, self.tables))
    }

    fn encoded(&self, config: Config) -> Result<Origin, Reason> {
        let listed = self.sources()?;
        self.encoder().sources(listed, config?).map(Origin::Counter)
    }

    fn by_terms(&self, event: &Event, pmu: &str, terms: &[Term]) -> Result<Result<Origin, Reason>, Error> {
        let is = |name: &str| pmu.eq_ignore_ascii_case(name);
        let base = match terms {
            _ if is("cpu_core") || is("cpu_atom") => Err(by_core_type()),
            [Term { name, value: TermValue::Bare }] if is("cpu") => match Generic::from_name(name) {
                Some(generic) => return Ok(self.generic(generic)),
                None => Ok(0),
            },
            _ if is("cpu") => Ok(0),
            // `NAME/cmask=1/`
            _ => self.encoder().named(pmu).unwrap_or_else(|| Err(unsupported("Windows has no PMU but cpu"))),
        };
        Ok(self.encoded(match base {
            Ok(base) => self.encoder().with_terms(base, &event.label, terms)?,
            obstacle => obstacle,
        }))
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
            return Ok(self.counter(&[name]));
        }
        if let Some(config) = self.encoder().named(name) {
            return Ok(self.encoded(config));
        }
        if self.encoder().registered().iter().any(|source| source.name.eq_ignore_ascii_case(name)) {
            return Ok(self.sources().and(Err(awaits_restart(name))));
        }
        let (in_tables, advice) = match self.encoder().names() {
            Ok(names) => (names, None),
            Err(NoTable::Absent(advice)) => (Vec::new(), Some(advice)),
            Err(NoTable::Damaged(problem)) => return Err(Error::encoding(name, problem)),
        };
        Err(Error::unknown("event", name, portable_names().chain(known).chain(in_tables)).advising(advice))
    }

    fn portable(&self, event: Portable) -> Result<Origin, Reason> {
        use Portable::*;
        let is_thread = *self.target == Target::Thread;
        let figures: &[Figure] = match event {
            WallTime => return Ok(Origin::Clock),
            Cycles | Instructions | ReferenceCycles | Branches | BranchMisses | CacheReferences
            | CacheMisses | BusCycles | FrontendStalls | BackendStalls => {
                return self.generic(Generic::Portable(event));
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

/// How the source of a cache event counts more than the event's name says.
pub(super) fn upper_bound(event: &Event) -> Option<&'static str> {
    let Selector::Cache(cache) = event.selector else { return None };
    on_windows(Generic::Cache(cache)).note()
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

fn unsupported(text: &str) -> Reason {
    Reason::new(Cause::NotSupported, text)
}
