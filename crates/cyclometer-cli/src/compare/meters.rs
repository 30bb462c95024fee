//! What is measured, and in which runs.
//!
//! A timed run has no counter attached: its figures are those that the system keeps anyway. Events are
//! counted in other runs, one kind of run for each set that fits the hardware.

use std::time::Duration;

use anyhow::Context;
use cyclometer::table::Tables;
use cyclometer::{
    Amount, Cause, Counters, Error, Plan, Reading, Readings, Reason, Request, Scope, Target, Unit, Value,
};
use cyclometer_compare::{Criteria, TIME};

use super::Args;
use super::process::{Ending, Executor};
use super::subject::Line;
use crate::sys;

/// `TIME` without any allowance for other programs.
pub(super) const WALL_TIME: &str = "wall-time";
pub(super) const CPU_TIME: &str = "cpu-time";
pub(super) const PEAK_MEMORY: &str = "peak-memory";
const TIMED_METRICS: [&str; 4] = [TIME, WALL_TIME, CPU_TIME, PEAK_MEMORY];

const DEFAULT_EVENTS: [&str; 5] = ["instructions", "cycles", "branch-misses", "cache-misses", "page-faults"];

/// A kind of run.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Pass {
    Timed,
    Counted(usize),
}

pub(super) struct Metric {
    pub(super) name: String,
    /// The runs that measure it, or its reading if this machine cannot.
    pub(super) pass: Result<Pass, Reading>,
}

pub(super) struct Meters {
    timing: Plan,
    counting: Plan,
    pub(super) metrics: Vec<Metric>,
    /// The default events that this machine lacks, by their reason.
    pub(super) lacking: Vec<(Reason, Vec<String>)>,
}

fn plan<'a>(events: impl IntoIterator<Item = &'a str>, tables: &Tables) -> Result<Plan, Error> {
    Request::new(events)?.tables(tables.clone()).target(Target::Command).plan()
}

impl Meters {
    pub(super) fn new(args: &Args, criteria: &Criteria, executor: &Executor) -> anyhow::Result<Self> {
        let tables = args.tables.tables();
        let timing = plan([WALL_TIME, PEAK_MEMORY].iter().chain(sys::CPU_TIME_EVENTS).copied(), &tables)?;
        let is_asked_for = |name: &str| !args.events.is_empty() || criteria.deciding().contains(&name);
        let mut events: Vec<&str> = args.events.iter().map(String::as_str).collect();
        // --runs promises a number of runs, which counting would add to.
        if events.is_empty() && args.runs.is_none() {
            events.extend(DEFAULT_EVENTS);
        }
        events.retain(|event| !TIMED_METRICS.contains(event));

        let (mut counting, mut counted) = try_out(&events, &tables, executor)?;
        let is_missing =
            |name: &&str| !TIMED_METRICS.contains(name) && counted.iter().all(|metric| metric.name != *name);
        let missing: Vec<&str> = criteria.deciding().into_iter().filter(is_missing).collect();
        if !missing.is_empty() {
            (counting, counted) = try_out(&[events, missing].concat(), &tables, executor)?;
        }

        let timed = TIMED_METRICS.map(|name| Metric { name: name.to_owned(), pass: Ok(Pass::Timed) });
        let mut meters = Self { timing, counting, metrics: timed.into(), lacking: Vec::new() };
        for metric in counted {
            match metric.pass.as_ref().err().and_then(|reading| reading.value().reason()) {
                Some(reason) if !is_asked_for(&metric.name) => {
                    meters.note_lacking(metric.name.clone(), reason)
                }
                _ if meters.position(&metric.name).is_some() => {}
                _ => meters.metrics.push(metric),
            }
        }
        for name in criteria.deciding() {
            anyhow::ensure!(meters.position(name).is_some(), "{name:?} is not the name of one metric");
        }
        Ok(meters)
    }

    fn note_lacking(&mut self, name: String, reason: &Reason) {
        match self.lacking.iter_mut().find(|(known, _)| known == reason) {
            Some((_, names)) => names.push(name),
            None => self.lacking.push((reason.clone(), vec![name])),
        }
    }

    pub(super) fn position(&self, name: &str) -> Option<usize> {
        self.metrics.iter().position(|metric| metric.name == name)
    }

    /// Those that measure something, the timed one first.
    pub(super) fn passes(&self) -> Vec<Pass> {
        let all = [Pass::Timed].into_iter().chain((0..self.counting.passes().len()).map(Pass::Counted));
        all.filter(|pass| self.metrics.iter().any(|metric| metric.pass == Ok(*pass))).collect()
    }

    pub(super) fn open(&self, pass: Pass) -> Result<Counters, Error> {
        match pass {
            Pass::Timed => self.timing.open(),
            Pass::Counted(index) => self.counting.passes().nth(index).expect("the plan has this pass").open(),
        }
    }

    /// A run's reading for each metric, where its pass gives one. It may be under its event's name.
    pub(super) fn sort(&self, pass: Pass, readings: &Readings) -> Vec<Option<Reading>> {
        let find = |name: &str| match (pass, name) {
            (Pass::Timed, TIME) => readings.named(WALL_TIME).cloned(),
            (Pass::Timed, CPU_TIME) => cpu_time(readings),
            _ => readings.named(name).cloned(),
        };
        self.metrics.iter().map(|metric| find(&metric.name).filter(|_| metric.pass == Ok(pass))).collect()
    }
}

/// Counts a short command of our own, so that the user's is never run for events that cannot be counted.
fn try_out(events: &[&str], tables: &Tables, executor: &Executor) -> anyhow::Result<(Plan, Vec<Metric>)> {
    let plan = plan(events.iter().copied(), tables)?;
    let own = std::env::current_exe().context("cannot find cyclometer's own executable")?;
    let line = Line { text: String::new(), words: vec![own.into(), "--version".into()] };
    let (mut passes, mut pass_of) = (Vec::new(), Vec::new());
    for (index, pass) in plan.passes().enumerate().filter(|_| !events.is_empty()) {
        let Ending::Exited(exited) = executor.execute(&line, pass.open()?, None, Duration::MAX)? else {
            anyhow::bail!("interrupted");
        };
        pass_of.extend(exited.readings.iter().map(|reading| (reading.name().to_owned(), index)));
        passes.push(exited.readings);
    }
    let metric = |reading: Reading| {
        let name = reading.name().to_owned();
        // So short a run may miss its turn on the counters where a real one would not.
        let is_lacking =
            matches!(reading.value(), Value::Unavailable(why) if why.cause() != Cause::NotCounted);
        let index = pass_of.iter().find(|(known, _)| *known == name).filter(|_| !is_lacking);
        Metric { name, pass: index.map(|(_, index)| Pass::Counted(*index)).ok_or(reading) }
    };
    let metrics = Readings::from_passes(passes).into_iter().map(metric).collect();
    Ok((plan, metrics))
}

pub(super) fn cpu_time(readings: &Readings) -> Option<Reading> {
    let parts: Vec<&Reading> = sys::CPU_TIME_EVENTS.iter().filter_map(|name| readings.named(name)).collect();
    match parts[..] {
        [user, system] => {
            let add = |a: Amount, b: Amount| Amount::Count((a.as_f64() + b.as_f64()) as u64);
            let sum = user.value().combine(system.value(), add);
            let sum = sum.amount().map_or(sum, Value::Exact);
            let scope = Scope::of(user.scope().subject().to_owned());
            Some(Reading::new(CPU_TIME, sum, Unit::Nanoseconds, "getrusage", scope))
        }
        _ => parts.first().map(|whole| (*whole).clone()),
    }
}
