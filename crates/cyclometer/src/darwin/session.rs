//! A plan opened for its target.

use std::io;
use std::process::{Command, ExitStatus};
use std::sync::Arc;
use std::time::Duration;

use super::diagnosis::{self, Gap};
use super::figure::{Figure, Tally};
use super::plan::{Counter, Entry, Plan, Source};
use super::pmu::{Pmu, Registers};
use super::recount::{self, Window};
use super::sampler::{Birth, DRAIN_INTERVAL};
use super::tap::{Subject, Tap, Totals};
use super::{DarwinSys, Errno, self_cost};
use crate::backend::{self, Edge, Selection};
use crate::{Cause, Error, ProcessId, Reading, Reason, Scope, Split, Target, Value};

pub(crate) struct Session<S: DarwinSys> {
    sys: S,
    plan: Arc<Plan>,
    selection: Selection,
    child: Option<S::Child>,
    exit: Option<(ExitStatus, Snapshot)>,
    tap: Option<Tap>,
    pmu: Result<Pmu<S>, Reason>,
    /// What an empty window counts, for each entry of the plan.
    self_costs: Vec<u64>,
}

#[derive(Clone)]
pub(crate) struct Snapshot {
    time: Result<Duration, Gap>,
    totals: Totals,
    registers: Registers,
}

fn unstarted() -> Reason {
    Reason::new(Cause::NotCounted, "no command has been started")
}

impl<S: DarwinSys> Session<S> {
    pub(super) fn open(sys: S, plan: Arc<Plan>, selection: Selection) -> Result<Self, Error> {
        let own = sys.own_process();
        let subject = match plan.target {
            Target::Thread => Some((Subject::Thread(sys.own_thread()), own)),
            Target::Process(process) => {
                Some((if process == own { Subject::OwnProcess } else { Subject::Process }, process))
            }
            _ => None,
        };
        let self_costs = vec![0; plan.entries.len()];
        let mut session = Self {
            sys,
            plan,
            selection,
            child: None,
            exit: None,
            tap: None,
            pmu: Err(unstarted()),
            self_costs,
        };
        if let Some((subject, process)) = subject {
            let mut tap = session.open_tap(subject, process);
            if tap.look(&session.sys).err() == Some(Errno::ESRCH) {
                return Err(Error::target(format!("there is no process {process}")));
            }
            if session.plan.split == Split::Thread {
                tap.split_by_thread(&session.sys);
            }
            session.tap = Some(tap);
        }
        if session.plan.target != Target::Command {
            session.open_pmu();
        }
        if matches!(subject, Some((Subject::Thread(_) | Subject::OwnProcess, _))) {
            session.calibrate();
        }
        Ok(session)
    }

    /// The pass whose events are on the PMU. Nothing takes turns, so it is the first unless chosen.
    fn pass(&self) -> usize {
        match self.selection {
            Selection::Everything => 0,
            Selection::Pass(pass) => pass,
        }
    }

    fn selected(&self) -> impl Iterator<Item = (usize, &Entry)> {
        let is_selected =
            |entry: &Entry| self.selection == Selection::Everything || entry.pass == self.pass();
        self.plan.entries.iter().enumerate().filter(move |(_, entry)| is_selected(entry))
    }

    fn counters(&self) -> impl Iterator<Item = &Counter> {
        self.plan.entries.iter().filter(|entry| entry.pass == self.pass()).filter_map(Entry::counter)
    }

    fn open_tap(&self, subject: Subject, process: ProcessId) -> Tap {
        let mut figures: Vec<Figure> = self.selected().filter_map(|(_, entry)| entry.figure()).collect();
        // Samples are scaled by the process's cycles.
        if !matches!(subject, Subject::Thread(_)) && self.counters().next().is_some() {
            figures.push(Figure::Tally(Tally::Cycles));
        }
        Tap::open(&self.sys, &self.plan.machine, subject, process, &figures)
    }

    fn open_pmu(&mut self) {
        if self.counters().next().is_some() {
            self.pmu = Pmu::open(&self.sys, &self.plan, self.counters());
        }
    }

    fn calibrate(&mut self) {
        use backend::Session as _;
        let sees_reads = |entry: &Entry| match entry.source {
            Ok(Source::Figure(Figure::Tally(Tally::Instructions | Tally::Cycles))) => true,
            Ok(Source::Counter(_)) => self.plan.target == Target::Thread,
            _ => false,
        };
        let mut cheapest: Vec<(usize, Option<u64>)> = self
            .selected()
            .filter(|(_, entry)| sees_reads(entry))
            .map(|(position, _)| (position, None))
            .collect();
        if cheapest.is_empty() {
            return;
        }
        let (mut start, mut end) = (self.blank(), self.blank());
        for _ in 0..self_cost::EMPTY_WINDOWS {
            self.read(Edge::Opening, &mut start);
            self.read(Edge::Closing, &mut end);
            for (position, least) in &mut cheapest {
                // An estimate may hold the counts of other threads, which are no cost of ours.
                let count = self.reading(*position, &start, &end).value.exact_count();
                *least = count.into_iter().chain(*least).min();
            }
        }
        for (position, least) in cheapest {
            self.self_costs[position] = least.unwrap_or(0);
        }
    }

    fn reading(&self, position: usize, start: &Snapshot, end: &Snapshot) -> Reading {
        let entry = &self.plan.entries[position];
        let scope = match (&self.tap, &self.plan.target) {
            (Some(tap), _) => tap.subject.scope(),
            (None, Target::Command) => Subject::Command.scope(),
            (None, Target::Cpus(cpus)) => Scope::of(format!("CPUs {cpus}")),
            (None, _) => Scope::of("all CPUs"),
        };
        let mut reading = entry.event.reading(position, Value::Unavailable(unstarted()), "none", scope);
        if let Err(reason) = self.report(entry, start, end, &mut reading) {
            (reading.value, reading.coverage) = (Value::Unavailable(reason), None);
        }
        reading
    }

    fn report(
        &self,
        entry: &Entry,
        start: &Snapshot,
        end: &Snapshot,
        reading: &mut Reading,
    ) -> Result<(), Reason> {
        let machine = &self.plan.machine;
        let window =
            self.tap.as_ref().map(|tap| Window { machine, tap, start: &start.totals, end: &end.totals });
        match entry.source.as_ref().map_err(Reason::clone)? {
            Source::Clock => {
                (reading.source, reading.scope) = ("clock", Scope::of("elapsed"));
                let (start, end) = diagnosis::both(&start.time, &end.time)?;
                reading.value =
                    Value::count(diagnosis::change(start.as_nanos() as u64, end.as_nanos() as u64)?);
                Ok(())
            }
            Source::Figure(figure) => window.ok_or_else(unstarted)?.report(*figure, reading),
            Source::Counter(counter) => {
                let is_sampled = matches!(self.plan.target, Target::Process(_) | Target::Command);
                reading.source = if is_sampled { "kperf samples" } else { "kpc" };
                reading.scope = reading.scope.clone().in_modes(counter.modes);
                reading.note =
                    counter.native.clone().filter(|native| !native.eq_ignore_ascii_case(&reading.name));
                if entry.pass != self.pass() {
                    return Err(diagnosis::other_pass());
                }
                let pmu = self.pmu.as_ref().map_err(Reason::clone)?;
                let cycles = window.as_ref().and_then(Window::cycles);
                pmu.report(&self.plan, counter, [&start.registers, &end.registers], cycles, reading)?;
                let omission =
                    window.is_some_and(|window| window.has_children()).then(recount::children_left_out);
                for caveat in counter.doubt.iter().chain(&omission) {
                    *reading = reading.clone().map(|value| match value {
                        Value::Estimated(amount, reason) => Value::Estimated(amount, reason.and(caveat)),
                        value => value.weaken(caveat.clone()),
                    });
                }
                Ok(())
            }
        }
    }

    /// Waits in short stretches while there are samples to collect.
    fn await_exit(&mut self, limit: Option<Duration>) -> Option<Duration> {
        let child = self.child.as_mut()?;
        let Ok(pmu) = &mut self.pmu else { return self.sys.await_exit(child, limit) };
        let began = self.sys.now();
        loop {
            let left = limit
                .map_or(Duration::MAX, |limit| limit.saturating_sub(self.sys.now().saturating_sub(began)));
            let ended = self.sys.await_exit(child, Some(left.min(DRAIN_INTERVAL)));
            pmu.drain();
            if ended.is_some() || left <= DRAIN_INTERVAL {
                return ended;
            }
        }
    }
}

impl<S: DarwinSys> backend::Session for Session<S> {
    type Snapshot = Snapshot;

    fn blank(&self) -> Snapshot {
        Snapshot {
            time: Err(Gap::Unread),
            totals: self.tap.as_ref().map_or_else(|| Totals::unread(0), Tap::blank),
            registers: self.pmu.as_ref().map_or_else(|_| Registers::none(), Pmu::blank),
        }
    }

    // Never inlined, so that a window runs the very instructions that were calibrated.
    #[inline(never)]
    fn read(&mut self, edge: Edge, into: &mut Snapshot) {
        if let Some((_, last)) = &self.exit {
            // A command's totals list no threads, so this clone allocates nothing.
            (into.time, into.totals) = (last.time, last.totals.clone());
            return into.registers.copy_from(&last.registers);
        }
        let sys = &self.sys;
        let mut step = |depth| match (depth, &mut self.tap, &mut self.pmu) {
            (0, Some(tap), _) => tap.read_outer(sys, &mut into.totals),
            (1, ..) => into.time = Ok(sys.now()),
            (2, Some(tap), _) => tap.read_inner(sys, &mut into.totals),
            (3, _, Ok(pmu)) => pmu.read(sys, &mut into.registers),
            _ => {}
        };
        match edge {
            Edge::Opening => (0..4).for_each(&mut step),
            Edge::Closing => (0..4).rev().for_each(&mut step),
        }
        // A command's time ends with it, however much later it is waited for.
        if let Some(ended) = self.child.as_mut().and_then(|child| sys.exit_time(child)) {
            into.time = Ok(ended);
        }
    }

    fn readings(&mut self, start: &Snapshot, end: &Snapshot) -> Vec<Reading> {
        if let Some(tap) = &mut self.tap {
            let listed = start.totals.listed_threads().iter().chain(end.totals.listed_threads());
            tap.learn_names(&self.sys, listed.map(|row| row.0));
        }
        let reading = |(position, _)| {
            let mut reading = self.reading(position, start, end);
            self_cost::deduct(&mut reading, self.self_costs[position]);
            reading
        };
        self.selected().map(reading).collect()
    }

    fn launch(&mut self, command: Command, start: &mut Snapshot) -> Result<ProcessId, Error> {
        let program = command.get_program().to_owned();
        let held = self.sys.fork_held(command);
        let (mut child, id) =
            held.map_err(|source| Error::System { operation: "start a process", source })?;
        self.tap = Some(self.open_tap(Subject::Command, id));
        self.open_pmu();
        if let Ok(pmu) = &mut self.pmu
            && let Err(reason) = pmu.sample(&self.sys, &self.plan.machine, id, Birth::AfterClaim)
        {
            self.pmu = Err(reason);
        }
        let time = self.sys.release(&mut child).map_err(|source| Error::Launch { program, source })?;
        *start = Snapshot {
            time: time.ok_or(Gap::Unread),
            totals: Totals::at_birth(),
            registers: self.pmu.as_ref().map_or_else(|_| Registers::none(), Pmu::at_birth),
        };
        self.child = Some(child);
        Ok(id)
    }

    fn wait(&mut self, limit: Option<Duration>) -> Result<Option<ExitStatus>, Error> {
        let failed = |source| Error::System { operation: "wait for the command", source };
        if self.exit.is_none() {
            if self.child.is_none() {
                return Err(failed(io::ErrorKind::NotFound.into()));
            }
            let Some(time) = self.await_exit(limit) else { return Ok(None) };
            // The zombie still has its totals, and reaping it adds those of `wait4`.
            let mut last = self.blank();
            self.read(Edge::Closing, &mut last);
            self.pmu.iter_mut().for_each(Pmu::release);
            let reaped = self.child.take().map(|mut child| self.sys.reap(&mut child));
            if let Some((status, usage)) = reaped.transpose().map_err(failed)? {
                (last.time, last.totals.usage) = (Ok(time), Ok(usage));
                self.exit = Some((status, last));
            }
        }
        Ok(self.exit.as_ref().map(|(status, _)| *status))
    }

    fn kill(&mut self) {
        if let Some(child) = &self.child {
            self.sys.kill(child);
        }
    }

    fn target_has_exited(&mut self) -> bool {
        let Some(tap) = self.tap.as_mut().filter(|tap| tap.subject == Subject::Process) else { return false };
        self.pmu.iter_mut().for_each(Pmu::drain);
        tap.look(&self.sys).map_or_else(|errno| errno == Errno::ESRCH, |info| info.exit_ticks != 0)
    }
}
