//! From one event's cells in two snapshots to its reading.

use std::time::Duration;

use super::attach::Cell;
use super::diagnosis::{self, USE_PASSES};
use super::group::{Totals, Unread};
use super::negotiation::is_system_call;
use super::plan::{Entry, Plan};
use super::resolve::Counter;
use super::sites::Place;
use super::tally::{Span, Tally, tally};
use super::trial;
use crate::event::{Event, Portable};
use crate::order;
use crate::{Amount, Cause, Modes, Part, Reading, Reason, Scope, Slice, Split, Target, Unit, Value};

pub(super) const SOURCE: &str = "perf_event";

/// How long reading every CPU of a large, busy machine may take.
const READ_DELAY: Duration = Duration::from_millis(250);

pub(super) fn subject(target: &Target) -> Scope {
    match target {
        Target::Thread => Scope::of("calling thread only"),
        Target::Process(process) => Scope::of(format!("process {process} with its threads and children")),
        Target::Command => Scope::of("command with its threads and children"),
        Target::AllCpus => Scope::of(Scope::ALL_CPUS),
        Target::Cpus(cpus) => Scope::of(format!("CPU {cpus}")),
        Target::Cgroup(name) => Scope::of(format!("cgroup {}", name.display())),
    }
}

pub(super) struct Window<'a> {
    pub(super) plan: &'a Plan,
    pub(super) start: &'a [u64],
    pub(super) end: &'a [u64],
    /// The wall time, where the counters should have been enabled for all of it.
    pub(super) always_enabled_for: Option<Duration>,
    pub(super) witnesses: &'a [Cell],
    /// In order of place.
    pub(super) thread_names: &'a [(Place, String)],
}

/// What one cell did in the window.
struct Observed {
    cell: Cell,
    span: Result<Span, Reason>,
    has_ever_moved: bool,
}

/// One event in one window.
struct Report<'a> {
    window: &'a Window<'a>,
    event: &'a Event,
    counter: &'a Counter,
}

impl Window<'_> {
    /// For how long an event has followed its tasks since it was opened. `None` if it follows none.
    pub(super) fn time_enabled(&self, cells: &[Cell]) -> Option<Duration> {
        let is_on_task = |cell: &Cell| matches!(cell.place, Place::Task { .. });
        cells.first().filter(|cell| is_on_task(cell))?;
        let mut times = Vec::new();
        for cell in cells.iter().chain(self.witnesses) {
            times.push((cell.place, cell.slot.totals(self.end).ok()?.enabled));
        }
        order::sort_by(&mut times, Ord::cmp);
        Some(Duration::from_nanos(
            times.chunk_by(|a, b| a.0 == b.0).map(|at_place| at_place[at_place.len() - 1].1).sum(),
        ))
    }

    pub(super) fn reading(
        &self,
        position: usize,
        entry: &Entry,
        counter: &Counter,
        cells: &[Cell],
    ) -> Reading {
        let report = Report { window: self, event: &entry.event, counter };
        let observed: Vec<Observed> = cells.iter().map(|cell| report.observe(*cell)).collect();
        let (value, coverage) = report.value(&observed.iter().collect::<Vec<_>>());
        let mut reading = entry.event.reading(position, value, SOURCE, report.scope());
        reading.coverage = coverage;
        reading.parts = report.parts(&observed, &reading.value);
        reading.meaning = counter.meaning;
        reading.is_level = counter.is_level;
        reading.note = counter.note.clone();
        if let Some(ignored) = report.ignored_modifiers() {
            reading.note = Some(ignored.to_owned());
        }
        match (&counter.unit, reading.meaning) {
            (Some(unit), _) => reading.unit = Unit::Named(unit.clone()),
            (None, Some(meaning)) => reading.unit = meaning.unit(),
            (None, None) => {}
        }
        match counter.scale {
            Some(scale) => reading.map(|value| value.map(|amount| Amount::Real(amount.as_f64() * scale))),
            None => reading,
        }
    }
}

impl Report<'_> {
    fn observe(&self, cell: Cell) -> Observed {
        let totals = cell
            .slot
            .totals(self.window.start)
            .and_then(|start| Ok((start, cell.slot.totals(self.window.end)?)));
        Observed {
            cell,
            span: totals.map_err(unread).and_then(|(start, end)| self.span(cell.place, start, end)),
            has_ever_moved: totals.is_ok_and(|(_, end)| end.count > 0),
        }
    }

    fn span(&self, place: Place, start: Totals, end: Totals) -> Result<Span, Reason> {
        let not_counted = |text: &str| Reason::new(Cause::NotCounted, text);
        if self.counter.is_level {
            return Ok(Span { count: end.count, ..Span::default() });
        }
        let span =
            Span::between(start, end).ok_or_else(|| not_counted("the window ends before it starts"))?;
        if span.missed_ns > 0 && (start.has_stale_times || end.has_stale_times) && !self.window.plan.is_hybrid
        {
            return Err(not_counted(
                "other counters displaced it, and this kernel gives user space no clock to scale by",
            )
            .with_remedy("stop any other profiler, and close other counters on this thread"));
        }
        // The kernel turns a CPU's events off when it goes offline, and not on again when it returns.
        let is_cut_short =
            |wall: Duration| Duration::from_nanos(span.enabled_ns()) + READ_DELAY + wall / 50 < wall;
        if self.window.always_enabled_for.is_some_and(is_cut_short) {
            return Err(not_counted("a CPU stopped counting within the window, as when it goes offline"));
        }
        // A task that sleeps, or a cgroup that is idle, rightly has no enabled time.
        let target = &self.window.plan.target;
        match (place, target) {
            _ if span != Span::default() || start.is_direct || end.is_direct => Ok(span),
            (Place::Task { .. }, _) | (_, Target::Cgroup(_)) => Ok(span),
            _ => Err(not_counted("the counter was not enabled in this window")),
        }
    }

    /// One span for each place.
    fn places(&self, observed: &[&Observed]) -> Result<Vec<Span>, Reason> {
        // Core types take turns at a place, whereas the instances of a device all count at once.
        let is_core = self.counter.legs[0].lane.is_core();
        let key = |each: &&Observed| (each.cell.place, if is_core { 0 } else { each.cell.leg });
        let mut observed = observed.to_vec();
        order::sort_by_key(&mut observed, key);
        let witness = |place: Place| {
            let cell = self
                .window
                .witnesses
                .iter()
                .find(|cell| cell.place == place && self.counter.legs[0].attr.pinned)?;
            Span::between(cell.slot.totals(self.window.start).ok()?, cell.slot.totals(self.window.end).ok()?)
        };
        let mut places = Vec::new();
        for at_place in observed.chunk_by(|a, b| key(a) == key(b)) {
            let legs: Vec<Span> = at_place.iter().map(|each| each.span.clone()).collect::<Result<_, _>>()?;
            places.push(
                witness(at_place[0].cell.place)
                    .into_iter()
                    .fold(Span::across_core_kinds(&legs), Span::witnessed_by),
            );
        }
        Ok(places)
    }

    fn value(&self, observed: &[&Observed]) -> (Value, Option<f64>) {
        let unavailable =
            |text: String| Value::Unavailable(Reason::new(Cause::NotCounted, text).with_remedy(USE_PASSES));
        if observed.is_empty() {
            let text = "the target has exited, or has no CPU with this event";
            return (Value::Unavailable(Reason::new(Cause::NotCounted, text)), None);
        }
        let places = match self.places(observed) {
            Ok(places) => places,
            Err(reason) => return (Value::Unavailable(reason), None),
        };
        let follows_task = !matches!(observed[0].cell.place, Place::Cpu(_));
        let (value, coverage) = match tally(&places) {
            Tally::Whole(count) => (Value::Exact(amount(count)), None),
            Tally::NeverRan if self.counter.is_partial && follows_task => {
                let text = format!(
                    "the target never ran on {} cores, or never got a counter there",
                    self.core_names()
                );
                (
                    Value::Unavailable(
                        Reason::new(Cause::NotCounted, text)
                            .with_remedy("pin it to those cores with taskset"),
                    ),
                    Some(0.0),
                )
            }
            Tally::Scaled { raw, coverage, .. } | Tally::TooBrief { raw, coverage }
                if self.counter.is_partial && follows_task =>
            {
                let text =
                    "not scaled: for part of the time the target was on other cores, or had no counter";
                let reason =
                    Reason::new(Cause::Multiplexed, text).with_remedy("pin it to those cores with taskset");
                (Value::Estimated(amount(raw), reason), Some(coverage))
            }
            Tally::NeverRan => (unavailable("it never got a counter in this window".into()), Some(0.0)),
            Tally::TooBrief { coverage, .. } => {
                (unavailable("it had a counter for under 1 ms, too little to scale".into()), Some(coverage))
            }
            Tally::Scaled { estimate, coverage, .. } => {
                let reason = Reason::new(
                    Cause::Multiplexed,
                    "scaled up from part of the time, since events took turns on the counters",
                );
                (Value::Estimated(amount(estimate), reason.with_remedy(USE_PASSES)), Some(coverage))
            }
        };
        (self.unless_dead(value, observed), coverage)
    }

    /// A 0 is believed only from a counter that has been seen to move.
    fn unless_dead(&self, value: Value, observed: &[&Observed]) -> Value {
        let leg = |each: &Observed| &self.counter.legs[each.cell.leg];
        let ran = |each: &Observed| {
            each.span.as_ref().is_ok_and(|span| span.running_ns > 0 || each.cell.place == Place::Caller)
        };
        // The caller cannot get from one read to the next without running user-mode instructions.
        let must_move = |each: &Observed| {
            let attr = leg(each).attr;
            matches!(self.counter.meaning, Some(Portable::Instructions | Portable::Cycles))
                && !(attr.exclude.user || attr.exclude.host)
                && matches!(self.window.plan.target, Target::Thread | Target::Command)
        };
        let is_suspect = |each: &&&Observed| {
            let moved_anywhere =
                || observed.iter().any(|other| other.cell.leg == each.cell.leg && other.has_ever_moved);
            !each.has_ever_moved
                && (!leg(each).is_proven || must_move(each))
                && ran(each)
                && !moved_anywhere()
        };
        let Some(suspect) = observed.iter().find(is_suspect).filter(|_| value.amount().is_some()) else {
            return value;
        };
        let is_zero = value.amount().is_some_and(|amount| amount.as_f64() == 0.0);
        match (is_zero, trial::causes(&leg(suspect).attr, self.counter.meaning)) {
            (true, true) => Value::Unavailable(diagnosis::dead()),
            (true, false) => {
                let text = "it has never moved, not even in a trial: it did not occur, or it is dead on this machine";
                Value::Estimated(Amount::Count(0), Reason::new(Cause::Dead, text))
            }
            (false, true)
                if suspect.span.as_ref().is_ok_and(|span| span.running_ns > 0) && !leg(suspect).is_proven =>
            {
                value.weaken(Reason::new(
                    Cause::Dead,
                    "it is dead on one type of core, whose share is missing",
                ))
            }
            (false, _) => value,
        }
    }

    fn parts(&self, observed: &[Observed], total: &Value) -> Vec<Part> {
        let slice = |cell: &Cell| match (
            self.window.plan.split,
            cell.place,
            self.counter.legs[cell.leg].lane.pmu(),
        ) {
            (Split::Cpu, Place::Cpu(cpu), _) => Some(Slice::Cpu(cpu)),
            (Split::Thread, place @ Place::Task { thread, .. }, _) => {
                let names = self.window.thread_names;
                let name =
                    names.binary_search_by_key(&place, |named| named.0).map(|index| names[index].1.clone());
                Some(Slice::Thread(thread, name.unwrap_or_default()))
            }
            (Split::CoreKind, _, Some(pmu)) if pmu.is_core() && self.window.plan.is_hybrid => {
                Some(Slice::CoreKind(pmu.name.clone()))
            }
            _ => None,
        };
        let mut sliced: Vec<(Slice, &Observed)> =
            observed.iter().filter_map(|each| Some((slice(&each.cell)?, each))).collect();
        order::sort_by(&mut sliced, |a, b| a.0.cmp(&b.0));
        let raw = |cells: &mut dyn Iterator<Item = &Observed>| -> u128 {
            cells.filter_map(|each| each.span.as_ref().ok()).map(|span| u128::from(span.count)).sum()
        };
        let part = |of_slice: &[(Slice, &Observed)]| {
            let slice = of_slice[0].0.clone();
            let cells: Vec<&Observed> = of_slice.iter().map(|(_, each)| *each).collect();
            let value = match (&slice, cells[0].cell.place) {
                (_, Place::Cpu(_)) | (Slice::Thread(..), _) => self.value(&cells).0,
                // A task's leg cannot be judged by its own times, so it takes its share of the total.
                _ => {
                    let (own, all) = (raw(&mut cells.iter().copied()), raw(&mut observed.iter()));
                    total.clone().map(|total| match total {
                        _ if total == amount(all) => amount(own),
                        total => Amount::Count((total.as_f64() * own as f64 / all.max(1) as f64) as u64),
                    })
                }
            };
            Part { slice, value }
        };
        sliced.chunk_by(|a, b| a.0 == b.0).map(part).collect()
    }

    fn ignores_modes(&self) -> bool {
        matches!(self.counter.meaning, Some(Portable::TaskClock | Portable::CpuClock))
            || is_system_call(self.event)
    }

    fn ignored_modifiers(&self) -> Option<&'static str> {
        let modifiers = self.event.modifiers;
        if self.ignores_modes() && modifiers.modes().is_some_and(|modes| modes != Modes::All) {
            Some("the kernel ignores u, k and h for this event")
        } else {
            (self.counter.legs[0].lane.pmu().is_none()
                && (modifiers.guest != modifiers.host || modifiers.non_idle))
                .then_some("the kernel ignores G, H and I for this event")
        }
    }

    fn scope(&self) -> Scope {
        let (leg, modifiers) = (&self.counter.legs[0], self.event.modifiers);
        if leg.lane.is_uncore() {
            return Scope::of(Scope::MACHINE);
        }
        let mut subject = subject(&self.window.plan.target).subject().to_owned();
        if self.counter.is_partial {
            subject += &format!(", on {} cores", self.core_names());
        }
        let filters = [
            (modifiers.guest && !modifiers.host, ", in guests only"),
            (modifiers.host && !modifiers.guest, ", outside guests"),
            (modifiers.non_idle, ", while not idle"),
        ];
        subject.extend(
            filters
                .iter()
                .filter(|(applies, _)| *applies && leg.lane.pmu().is_some())
                .map(|(_, words)| *words),
        );
        Scope::of(subject).in_modes(if self.ignores_modes() { Modes::All } else { leg.attr.modes() })
    }

    fn core_names(&self) -> String {
        let names: Vec<&str> =
            self.counter.legs.iter().filter_map(|leg| leg.lane.pmu()).map(|pmu| pmu.name.as_str()).collect();
        names.join(" and ")
    }
}

fn amount(count: u128) -> Amount {
    u64::try_from(count).map_or(Amount::Real(count as f64), Amount::Count)
}

fn unread(failure: Unread) -> Reason {
    match failure {
        Unread::Lost => Reason::new(
            Cause::NotCounted,
            "the group lost its counters: another pinned event took them, or its CPU went offline",
        )
        .with_remedy("drop the D modifier, or stop any other profiler"),
        Unread::Failed(errno) => {
            Reason::new(Cause::Failed, format!("reading the counter failed with {errno}"))
        }
    }
}
