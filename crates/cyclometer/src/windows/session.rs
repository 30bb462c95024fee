//! A plan opened for its target.

use std::io;
use std::process::{Command, ExitStatus};
use std::sync::Arc;
use std::time::Duration;

use super::accounting::Account;
use super::etw::{self, Column, Cut, Subject, Switches, Totals, Trace};
use super::figures::{self, Figure, Figures, Holder, Window};
use super::plan::{Entry, Plan};
use super::resolve::{Origin, upper_bound};
use super::tree::Tree;
use super::{Outcome, SourceId, Timestamp, Win32Error, WindowsSys, diagnosis, packing};
use crate::backend::{self, Edge, Selection};
use crate::vocabulary::meaning_on_windows;
use crate::{Cause, Error, Modes, ProcessId, Reading, Reason, Scope, Target, Value};

pub(crate) struct Session<S: WindowsSys> {
    sys: S,
    plan: Arc<Plan>,
    selection: Selection,
    /// The sources on the trace's counters, in their order there.
    sources: Vec<SourceId>,
    /// `None` if no selected event needs one.
    trace: Option<Result<Trace<S>, Reason>>,
    account: Option<Account<S>>,
    /// The process of a `Target::Process`. Holding it keeps its id from being reused.
    watched: Option<(ProcessId, Outcome<S::Process>)>,
    tree: Option<Tree<S>>,
    exit: Option<(ExitStatus, Snapshot)>,
}

#[derive(Clone)]
pub(crate) struct Snapshot {
    time: Option<Timestamp>,
    figures: Figures,
    cut: Option<Cut>,
}

const BLANK: Snapshot = Snapshot { time: None, figures: Figures::UNREAD, cut: None };

impl<S: WindowsSys> Session<S> {
    pub(super) fn open(sys: S, plan: Arc<Plan>, selection: Selection) -> Result<Self, Error> {
        let (subject, holder) = match &plan.target {
            Target::Thread => (Subject::Thread(sys.own_thread()), Some((Holder::Thread, sys.own_process()))),
            Target::Process(id) => (Subject::Process(*id), Some((Holder::Process, *id))),
            Target::Command => (Subject::Command, Some((Holder::Command, sys.own_process()))),
            Target::Cpus(cpus) => (Subject::Cpus(Some(cpus.clone())), None),
            Target::AllCpus | Target::Cgroup(_) => (Subject::Cpus(None), None),
        };
        let watched = match subject {
            Subject::Process(id) => match sys.open_process(id) {
                Err(Win32Error::INVALID_PARAMETER) => {
                    return Err(Error::target(format!("there is no process {id}")));
                }
                opened => Some((id, opened)),
            },
            _ => None,
        };
        let selected = || plan.entries.iter().filter(|entry| entry.is_in(selection));
        let origins = || selected().filter_map(|entry| entry.origin.as_ref().ok());

        let wanted: Vec<Figure> = origins()
            .flat_map(|origin| if let Origin::Accounting(figures) = origin { *figures } else { &[] })
            .copied()
            .collect();
        let account = holder
            .filter(|_| !wanted.is_empty())
            .map(|(holder, process)| Account::open(&sys, holder, process, wanted));

        let sources =
            packing::with_sources(Vec::new(), selected().filter(|entry| has_counter(entry, selection)));
        let needs_trace =
            !sources.is_empty() || origins().any(|origin| matches!(origin, Origin::Switches(_)));
        let trace = needs_trace.then(|| Trace::start(&sys, subject, plan.split, &sources));
        Ok(Self { sys, plan, selection, sources, trace, account, watched, tree: None, exit: None })
    }

    fn trace(&mut self) -> Option<&mut Trace<S>> {
        self.trace.as_mut()?.as_mut().ok()
    }

    fn read_figures(&mut self, edge: Edge, into: &mut Figures) {
        match (&self.account, &mut self.tree) {
            (Some(account), Some(tree)) => account.read_tree(tree, into),
            (Some(account), None) if account.holder != Holder::Command => account.read(&self.sys, edge, into),
            _ => {}
        }
    }

    /// A cut gives up the CPU, so it lies outside the clock and the accounting.
    fn read_after(&mut self, time: Timestamp, into: &mut Snapshot) {
        into.time = Some(time);
        self.read_figures(Edge::Closing, &mut into.figures);
        into.cut = self.trace().map(Trace::cut);
    }

    fn accounted(&self, position: usize, entry: &Entry, figures: &[Figure], window: &Window<'_>) -> Reading {
        let value = figures.iter().fold(Value::count(0), |sum, figure| sum.plus(&window.value(*figure)));
        let mut reading =
            entry.event.reading(position, value, window.source(figures[0]), window.scope(figures));
        reading.note = figures::note(figures[0]).map(String::from);
        reading
    }

    fn traced(
        &self,
        position: usize,
        entry: &Entry,
        column: Column,
        totals: &Result<Totals, Reason>,
    ) -> Reading {
        let (mut value, parts) = match totals {
            Ok(totals) => totals.values(column),
            Err(reason) => (Value::Unavailable(reason.clone()), Vec::new()),
        };
        if let Some(excess) = upper_bound(&entry.event) {
            value = value.weaken(diagnosis::imprecise(excess));
        }
        let mut reading = entry.event.reading(position, value, etw::SOURCE, self.traced_scope());
        reading.parts = parts;
        if let Some(source) = entry.source() {
            reading.meaning =
                reading.meaning.or(meaning_on_windows(&source.name).filter(|_| is_native(entry)));
            reading.note =
                Some(format!("{}, with interrupts and the way into and out of forced switches", source.name));
        }
        reading
    }

    fn traced_scope(&self) -> Scope {
        let scope = match &self.plan.target {
            Target::Thread => Scope::of(figures::THREAD_SUBJECT),
            Target::Process(_) => Scope::of("process with the children it starts while counted"),
            Target::Command => Scope::of(figures::COMMAND_SUBJECT),
            Target::Cpus(cpus) => Scope::of(format!("CPU {cpus}")),
            Target::AllCpus | Target::Cgroup(_) => Scope::of("all CPUs"),
        };
        scope.in_modes(Modes::All)
    }
}

/// Windows does not multiplex, so opening everything at once counts the first pass alone.
fn has_counter(entry: &Entry, selection: Selection) -> bool {
    selection != Selection::Everything || entry.pass == 0
}

fn is_native(entry: &Entry) -> bool {
    matches!(entry.event.selector, crate::event::Selector::Native(_))
}

fn no_room() -> Reason {
    Reason::new(Cause::Busy, "the counters are full, and Windows cannot make events take turns")
        .with_remedy("count in several passes, or ask for fewer hardware events")
}

impl<S: WindowsSys> backend::Session for Session<S> {
    type Snapshot = Snapshot;

    fn blank(&self) -> Snapshot {
        BLANK
    }

    fn read(&mut self, edge: Edge, into: &mut Snapshot) {
        match (&self.exit, edge) {
            (Some((_, last)), _) => into.clone_from(last),
            (None, Edge::Closing) => self.read_after(self.sys.now(), into),
            (None, Edge::Opening) => {
                into.cut = self.trace().map(Trace::cut);
                self.read_figures(edge, &mut into.figures);
                into.time = Some(self.sys.now());
            }
        }
    }

    fn readings(&mut self, start: &Snapshot, end: &Snapshot) -> Vec<Reading> {
        let per_second = self.sys.timestamps_per_second();
        let length = start.time.zip(end.time).and_then(|(start, end)| end.since(start, per_second));
        let totals = match (&mut self.trace, start.cut.zip(end.cut)) {
            (Some(Err(reason)), _) => Err(reason.clone()),
            (Some(Ok(trace)), Some((start, end))) => trace.totals(start, end),
            _ => Err(diagnosis::unread()),
        };
        let window = self.account.as_ref().map(|account| Window {
            holder: account.holder,
            start: &start.figures,
            end: &end.figures,
            length,
            tick: account.tick,
            polls_threads: self.tree.as_ref().is_some_and(Tree::polls_threads),
        });

        let reading = |(position, entry): (usize, &Entry)| {
            let missing = |reason, source| {
                entry.event.reading(position, Value::Unavailable(reason), source, self.traced_scope())
            };
            match (&entry.origin, &window) {
                (Err(reason), _) => missing(reason.clone(), "none"),
                (Ok(Origin::Clock), _) => {
                    let elapsed = length.map(|length| Value::count(length.as_nanos() as u64));
                    let value = elapsed.unwrap_or_else(|| Value::Unavailable(diagnosis::unread()));
                    entry.event.reading(position, value, "clock", Scope::of("elapsed"))
                }
                // A thread's own total includes the switches that a trace forces on it.
                (Ok(Origin::Accounting([Figure::Switches])), _) if matches!(self.trace, Some(Ok(_))) => {
                    self.traced(position, entry, Column::Switches(Switches::All), &totals)
                }
                (Ok(Origin::Accounting(figures)), Some(window)) => {
                    self.accounted(position, entry, figures, window)
                }
                (Ok(Origin::Accounting(_)), None) => missing(diagnosis::unread(), "none"),
                (Ok(Origin::Switches(kind)), _) => {
                    self.traced(position, entry, Column::Switches(*kind), &totals)
                }
                (Ok(Origin::Counter(_)), _) => {
                    let counter =
                        self.sources.iter().position(|id| entry.source().is_some_and(|own| own.id == *id));
                    match counter.filter(|_| has_counter(entry, self.selection)) {
                        Some(counter) => self.traced(position, entry, Column::Counter(counter), &totals),
                        None => missing(no_room(), etw::SOURCE),
                    }
                }
            }
        };
        self.plan
            .entries
            .iter()
            .enumerate()
            .filter(|(_, entry)| entry.is_in(self.selection))
            .map(reading)
            .collect()
    }

    fn launch(&mut self, command: Command, start: &mut Snapshot) -> Result<ProcessId, Error> {
        let cut = self.trace().map(Trace::cut_before_command);
        let tree = Tree::hold(&self.sys, command)?;
        if let Some((trace, cut)) = self.trace().zip(cut) {
            trace.follow(tree.id(), cut);
        }
        let time = tree.release().map_err(|error| error.during("resume the command"))?;
        *start = Snapshot { time: Some(time), figures: Figures::ZERO, cut };
        Ok(self.tree.insert(tree).id())
    }

    fn wait(&mut self, limit: Option<Duration>) -> Result<Option<ExitStatus>, Error> {
        const OPERATION: &str = "wait for the command";
        if self.exit.is_none() {
            let unstarted = || Error::System { operation: OPERATION, source: io::ErrorKind::NotFound.into() };
            let tree = self.tree.as_mut().ok_or_else(unstarted)?;
            if let Some((time, status)) = tree.wait(limit).map_err(|error| error.during(OPERATION))? {
                let mut last = BLANK;
                self.read_after(time, &mut last);
                self.exit = Some((status, last));
            }
        }
        Ok(self.exit.as_ref().map(|(status, _)| *status))
    }

    fn kill(&mut self) {
        if let Some(tree) = &mut self.tree {
            tree.kill();
        }
    }

    fn target_has_exited(&mut self) -> bool {
        match &self.watched {
            Some((_, Ok(process))) => self.sys.await_exit(process, Duration::ZERO) == Ok(true),
            Some((id, Err(_))) => matches!(self.sys.open_process(*id), Err(Win32Error::INVALID_PARAMETER)),
            None => false,
        }
    }
}
