//! The counters, read in intervals that follow each other without a gap, and opened again when the
//! events, the threads or the CPUs change.

use std::collections::BTreeSet;
use std::time::{Duration, Instant};

use cyclometer::table::Tables;
use cyclometer::{Cause, Counters, Error, Plan, Readings, Reason, Request};
use cyclometer::{Snapshot, Split, Target};

use super::cpus::{BUSY, Cpus};
use super::interval::{Interval, Row, RowId, Series};
use super::threads::Threads;

/// Every request ends with it, so that rates are timed by the clock that was read with the counters.
const CLOCK: &str = "wall-time";

pub(super) enum Subject {
    Cpus(Cpus),
    Process(Threads),
}

impl Subject {
    fn target(&self) -> Target {
        match self {
            Self::Cpus(cpus) => cpus.target(),
            Self::Process(threads) => Target::Process(threads.process),
        }
    }
}

pub(super) fn plan(events: &[String], target: Target, tables: &Tables) -> Result<Plan, Error> {
    let split = if matches!(target, Target::Process(_)) { Split::Thread } else { Split::Cpu };
    let counted = events.iter().map(String::as_str).filter(|event| split == Split::Thread || *event != BUSY);
    Request::new(counted.chain([CLOCK]))?.target(target).split(split).tables(tables.clone()).plan()
}

struct Open {
    counters: Counters,
    previous: Snapshot,
    /// The CPUs that gave a value in the last interval.
    counting: BTreeSet<RowId>,
}

impl Open {
    fn new(plan: &Plan) -> Result<Self, Error> {
        let counters = plan.open()?;
        Ok(Self { previous: counters.origin(), counters, counting: BTreeSet::new() })
    }

    /// What was counted since the last call. `successor` takes over as closely as can be.
    fn read(&mut self, successor: Option<&mut Self>) -> Readings {
        let mut latest = self.previous.clone();
        self.counters.read(&mut latest);
        if let Some(successor) = successor {
            successor.counters.read(&mut successor.previous);
        }
        let readings = self.counters.between(&self.previous, &latest);
        self.previous = latest;
        readings
    }

    /// Linux turns a CPU's counters off for good, even if it is offline only between two reads.
    fn has_lost_a_cpu(&mut self, series: &[Series]) -> bool {
        let values = series.iter().flat_map(|series| &series.values);
        let counting = values.filter(|(row, value)| matches!(row, RowId::Cpu(_)) && value.amount().is_some());
        let before = std::mem::replace(&mut self.counting, counting.map(|(row, _)| row.clone()).collect());
        cfg!(target_os = "linux") && !before.is_subset(&self.counting)
    }
}

pub(super) struct Source {
    subject: Subject,
    tables: Tables,
    events: Vec<String>,
    /// The events to count after the next read.
    chosen: Option<Vec<String>>,
    plan: Plan,
    /// Absent after a failure to open.
    open: Option<Open>,
    began: Instant,
    needs_reopening: bool,
    gap: Option<Reason>,
    has_new_events: bool,
}

impl Source {
    /// `gap` is what the first interval misses.
    pub(super) fn open(
        subject: Subject,
        events: Vec<String>,
        tables: Tables,
        gap: Option<Reason>,
    ) -> Result<Self, Error> {
        let plan = plan(&events, subject.target(), &tables)?;
        let mut source = Self {
            subject,
            tables,
            events,
            chosen: None,
            open: Some(Open::new(&plan)?),
            plan,
            began: Instant::now(),
            needs_reopening: false,
            gap,
            has_new_events: false,
        };
        source.start_accounts();
        Ok(source)
    }

    fn start_accounts(&mut self) {
        match &mut self.subject {
            Subject::Cpus(cpus) => cpus.start(),
            Subject::Process(threads) => threads.start(),
        }
    }

    pub(super) fn target(&self) -> Target {
        self.subject.target()
    }

    /// On macOS, asking also empties the buffer of samples.
    pub(super) fn target_has_exited(&mut self) -> bool {
        self.open.as_mut().is_some_and(|open| open.counters.target_has_exited())
    }

    /// Counts these events from the next read on. If they are wrong, nothing changes.
    pub(super) fn choose(&mut self, events: Vec<String>) -> Result<(), Error> {
        plan(&events, self.target(), &self.tables)?;
        self.chosen = Some(events);
        Ok(())
    }

    /// Opens the events that were chosen, if any. It is for just after a read.
    pub(super) fn change_events(&mut self) -> Result<(), Error> {
        if let Some(events) = self.chosen.take() {
            // The old ones go first, since some systems let the counters have one owner only.
            self.open = None;
            self.plan = plan(&events, self.target(), &self.tables)?;
            self.open = Some(Open::new(&self.plan)?);
            self.start_accounts();
            (self.events, self.gap, self.has_new_events) = (events, None, true);
        }
        Ok(())
    }

    /// Counters for the threads or CPUs that there are now, if those differ. Only Linux ever needs them.
    fn successor(&mut self) -> Option<(Open, Reason)> {
        let changed = match &mut self.subject {
            Subject::Cpus(cpus) => {
                self.needs_reopening |= cpus.have_changed();
                self.needs_reopening.then_some(())?;
                self.plan = plan(&self.events, cpus.target(), &self.tables).ok()?;
                "CPUs"
            }
            Subject::Process(_) => {
                let counters = &mut self.open.as_mut()?.counters;
                (counters.threads_have_changed() && !counters.target_has_exited()).then_some(())?;
                "threads"
            }
        };
        let open = Open::new(&self.plan).ok()?;
        let text =
            format!("the total misses a moment each time that the counters follow a change of {changed}");
        Some((open, Reason::new(Cause::Imprecise, text)))
    }

    pub(super) fn read(&mut self) -> Interval {
        let mut successor = self.successor();
        let read = |open: &mut Open| open.read(successor.as_mut().map(|(open, _)| open));
        let mut readings = Vec::from_iter(self.open.as_mut().map(read).unwrap_or_default());
        let end = self.began.elapsed();
        let clock =
            readings.iter().rposition(|reading| reading.name() == CLOCK).map(|index| readings.remove(index));
        let length =
            clock.and_then(|clock| clock.value().exact_count()).map_or(Duration::ZERO, Duration::from_nanos);
        let readings: Readings = readings.into_iter().collect();
        let mut series: Vec<Series> = readings.iter().map(Series::new).collect();
        self.needs_reopening |= self.open.as_mut().is_some_and(|open| open.has_lost_a_cpu(&series));
        let rows = match &mut self.subject {
            Subject::Process(threads) => {
                if successor.is_some() {
                    series.iter_mut().for_each(Series::doubt_threads);
                }
                let mut rows = Row::of_threads(&readings);
                if rows.len() == 1 {
                    rows.extend(threads.divide(&mut series));
                }
                rows
            }
            Subject::Cpus(cpus) => {
                if self.events.iter().any(|event| event == BUSY) {
                    series.insert(0, cpus.busy(length));
                }
                cpus.rows()
            }
        };
        let ratios = readings.ratios().into_iter().map(Series::of_ratio).collect();
        let interval = Interval {
            gap: self.gap.take(),
            has_new_events: std::mem::take(&mut self.has_new_events),
            ..Interval::new(end, length, rows, series, ratios)
        };
        if let Some((open, gap)) = successor {
            (self.open, self.gap, self.needs_reopening) = (Some(open), Some(gap), false);
        }
        interval
    }
}
