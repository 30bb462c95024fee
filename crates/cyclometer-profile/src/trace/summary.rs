//! The totals of a trace, and what makes them estimates.

use std::fmt;
use std::process::ExitStatus;
use std::time::Duration;

use cyclometer::{Amount, Cause, Reason, Unit, Value};
use cyclometer_output::{Align, Notes, Table};
use rustc_hash::FxHashMap;

use super::calls::Call;
use super::event::Kind;
use super::names::{self, CallName};

/// What a trace came to. It displays as a table of system calls, or else of events.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct TraceSummary {
    /// How often each event happened, the most frequent first.
    pub events: Vec<(String, Value)>,
    /// The calls that returned, by their time, the longest first. `None` unless both ends of calls were traced.
    pub system_calls: Option<Vec<SystemCallTotals>>,
    /// The calls that never returned, such as `exit_group`, and how many there were.
    pub unfinished_calls: Vec<(String, u64)>,
    /// How many records the kernel dropped.
    pub lost: u64,
    /// Whatever the trace misses. The totals that it touches are not exact.
    pub notes: Vec<Reason>,
    /// Of the command, if one was run.
    pub status: Option<ExitStatus>,
}

/// All calls of one name that returned.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct SystemCallTotals {
    /// As in `openat`.
    pub name: String,
    /// How many.
    pub calls: Value,
    /// How many of them failed.
    pub errors: Value,
    /// The errors by name, as in `ENOENT`, the most frequent first.
    pub error_names: Vec<(String, u64)>,
    /// Nanoseconds of wall time from entry to exit, in all.
    pub time: Value,
    /// Of the calls whose time is known.
    pub mean: Option<Duration>,
    /// Likewise.
    pub longest: Option<Duration>,
}

#[derive(Debug, Default)]
pub(super) struct Gaps {
    pub(super) lost: u64,
    /// Whether any task ended.
    pub(super) has_exits: bool,
    notes: Vec<Reason>,
}

impl Gaps {
    /// Live capture repeats its notes as warnings, in the same words.
    pub(super) fn note(&mut self, reason: Reason) {
        let words = reason.to_string();
        if !self.notes.iter().any(|known| known.to_string() == words) {
            self.notes.push(reason);
        }
    }
}

#[derive(Debug, Default)]
pub(super) struct Tally(FxHashMap<CallName, Sums>);

#[derive(Debug, Default)]
struct Sums {
    returned: u64,
    unfinished: u64,
    errors: FxHashMap<i64, u64>,
    timed: u64,
    nanoseconds: u64,
    longest: u64,
}

impl Tally {
    pub(super) fn add(&mut self, call: &Call) {
        let sums = self.0.entry(call.name).or_default();
        let Some(result) = call.result else { return sums.unfinished += 1 };
        sums.returned += 1;
        if names::is_error(result) {
            *sums.errors.entry(result).or_default() += 1;
        }
        if let Some(nanoseconds) = call.nanoseconds() {
            sums.timed += 1;
            sums.nanoseconds = sums.nanoseconds.saturating_add(nanoseconds);
            sums.longest = sums.longest.max(nanoseconds);
        }
    }
}

fn counted(count: u64, gap: Option<&Reason>) -> Value {
    gap.cloned().into_iter().fold(Value::Exact(Amount::Count(count)), Value::weaken)
}

fn most_first(mut counts: Vec<(String, u64)>) -> Vec<(String, u64)> {
    counts.sort_by(|a, b| b.1.cmp(&a.1).then_with(|| a.0.cmp(&b.0)));
    counts
}

impl Sums {
    fn totals(&self, name: String, gap: Option<&Reason>) -> SystemCallTotals {
        let untimed = || {
            let text =
                "a call whose entry was not seen has no time, such as the execve that starts a command";
            Reason::new(Cause::NotCounted, text)
        };
        let time = match self.timed {
            0 => Value::Unavailable(untimed()),
            timed if timed < self.returned => counted(self.nanoseconds, gap).weaken(untimed()),
            _ => counted(self.nanoseconds, gap),
        };
        let named = |(result, count): (&i64, &u64)| Some((names::error_name(*result)?.into_owned(), *count));
        SystemCallTotals {
            name,
            calls: counted(self.returned, gap),
            errors: counted(self.errors.values().sum(), gap),
            error_names: most_first(self.errors.iter().filter_map(named).collect()),
            time,
            mean: self.nanoseconds.checked_div(self.timed).map(Duration::from_nanos),
            longest: (self.timed > 0).then(|| Duration::from_nanos(self.longest)),
        }
    }
}

impl TraceSummary {
    /// `calls` comes with whether its tracepoints were thinned.
    pub(super) fn new<'a>(
        counts: impl Iterator<Item = (&'a Kind, u64)>,
        calls: Option<(Tally, bool)>,
        Gaps { lost, has_exits, mut notes }: Gaps,
    ) -> Self {
        if lost > 0 {
            let text = format!(
                "{} records were lost, so the totals are too low",
                Unit::Events.show(Amount::Count(lost))
            );
            let remedy = "trace fewer events, or give each CPU a larger buffer, as with -m 64M";
            notes.insert(0, Reason::new(Cause::Busy, text).with_remedy(remedy));
        }
        let thinned =
            Reason::new(Cause::Imprecise, "only some occurrences were recorded, so the totals are too low")
                .with_remedy("record with `perf record -c 1`");
        let gap = |is_thinned: bool| notes.first().or(is_thinned.then_some(&thinned));

        let mut counts: Vec<(&Kind, u64)> = counts.collect();
        counts.sort_by(|a, b| b.1.cmp(&a.1).then_with(|| a.0.name.cmp(&b.0.name)));
        let events =
            counts.iter().map(|(kind, count)| (kind.name.clone(), counted(*count, gap(kind.is_thinned))));
        let mut events: Vec<(String, Value)> = events.collect();

        let all = calls.iter().flat_map(|(tally, _)| &tally.0).filter(|(_, sums)| sums.unfinished > 0);
        let unfinished_calls =
            most_first(all.map(|(name, sums)| (name.to_string(), sums.unfinished)).collect());
        let system_calls = calls.map(|(tally, is_thinned)| {
            let mut returned: Vec<_> = tally.0.iter().filter(|(_, sums)| sums.returned > 0).collect();
            returned.sort_by_key(|(name, sums)| (std::cmp::Reverse(sums.nanoseconds), name.to_string()));
            returned.iter().map(|(name, sums)| sums.totals(name.to_string(), gap(is_thinned))).collect()
        });
        if counts.iter().any(|(kind, _)| kind.is_thinned) {
            notes.push(thinned);
        }
        // In Linux 6.12, `do_exit` removes a task's events before it passes this tracepoint.
        let is_blind = |(name, count): &&mut (String, Value)| {
            has_exits && name == "sched:sched_process_exit" && count.amount() == Some(Amount::Count(0))
        };
        if let Some((name, count)) = events.iter_mut().find(is_blind) {
            let text = format!("this kernel stops following a task before {name}");
            let reason = Reason::new(Cause::Blind, text).with_remedy("trace whole CPUs, with -a");
            *count = Value::Unavailable(reason.clone());
            notes.push(reason);
        }
        Self { events, system_calls, unfinished_calls, lost, notes, status: None }
    }

    /// The totals of one system call, if any call of that name returned.
    pub fn system_call(&self, name: &str) -> Option<&SystemCallTotals> {
        self.system_calls.iter().flatten().find(|totals| totals.name == name)
    }

    fn calls_table(&self, calls: &[SystemCallTotals], notes: &mut Notes) -> Table {
        let figures = ["calls", "errors"].map(|name| (name, Align::Right));
        let times = ["time", "mean", "longest"].map(|name| (name, Align::Decimal));
        let words = [("", Align::Left); 2];
        let mut table =
            Table::new([("syscall", Align::Left)].into_iter().chain(figures).chain(times).chain(words));
        let duration = |time: Option<Duration>| {
            time.map(|time| Unit::Nanoseconds.show(Amount::Count(time.as_nanos() as u64))).unwrap_or_default()
        };
        let unless_none = |errors: &Value| {
            if errors.amount() == Some(Amount::Count(0)) {
                String::new()
            } else {
                shown(errors, &Unit::Events)
            }
        };
        for call in calls {
            let mark = call.time.reason().map(|reason| notes.reason(reason));
            table.row([
                call.name.clone(),
                shown(&call.calls, &Unit::Events),
                unless_none(&call.errors),
                shown(&call.time, &Unit::Nanoseconds),
                duration(call.mean),
                duration(call.longest),
                mark.unwrap_or_default(),
                listed(&call.error_names),
            ]);
        }
        let total = |pick: fn(&SystemCallTotals) -> &Value| {
            let add = |a: Amount, b: Amount| Amount::Count((a.as_f64() + b.as_f64()) as u64);
            calls.iter().fold(counted(0, None), |sum, call| sum.combine(pick(call), add))
        };
        let (all, errors) = (total(|call| &call.calls), total(|call| &call.errors));
        table.row(["total".to_owned(), shown(&all, &Unit::Events), unless_none(&errors)]);
        table
    }
}

fn shown(value: &Value, unit: &Unit) -> String {
    match value {
        Value::Exact(amount) => unit.show(*amount),
        Value::Estimated(amount, _) => format!("≈{}", unit.show(*amount)),
        Value::Unavailable(_) => "–".to_owned(),
    }
}

/// As in `ENOENT 3, EAGAIN 1`.
fn listed(counts: &[(String, u64)]) -> String {
    let each =
        counts.iter().map(|(name, count)| format!("{name} {}", Unit::Events.show(Amount::Count(*count))));
    each.collect::<Vec<_>>().join(", ")
}

impl fmt::Display for TraceSummary {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut notes = Notes::default();
        self.notes.iter().for_each(|note| drop(notes.reason(note)));
        let mut parts = Vec::new();
        if let Some(calls) = &self.system_calls {
            parts.push(self.calls_table(calls, &mut notes).to_string());
        }
        if !self.unfinished_calls.is_empty() {
            parts.push(format!("never returned: {}\n", listed(&self.unfinished_calls)));
        }
        let is_told = |name: &str| self.system_calls.is_some() && super::ALL_SYSTEM_CALLS.contains(&name);
        let mut events = Table::new([("event", Align::Left), ("count", Align::Right), ("", Align::Left)]);
        for (name, count) in self.events.iter().filter(|(name, _)| !is_told(name)) {
            let mark = count.reason().map(|reason| notes.reason(reason)).unwrap_or_default();
            // A provider's name can have 255 letters.
            let cut = if name.chars().count() > 72 { format!("{name:.71}…") } else { name.clone() };
            events.row([cut, shown(count, &Unit::Events), mark]);
        }
        parts.extend([events.to_string(), notes.to_string()]);
        parts.retain(|part| !part.is_empty());
        f.write_str(&parts.join("\n"))
    }
}
