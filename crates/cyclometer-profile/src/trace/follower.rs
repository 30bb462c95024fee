//! Follows a stream: names its threads, pairs its system calls, and keeps the totals and the gaps.

use cyclometer::{Cause, ProcessId, Reason, ThreadId};
use cyclometer_output::matches_wildcards;
use rustc_hash::FxHashMap;

use super::calls::{Call, Calls};
use super::event::{Edge, KernelEvent, Kind, KindId, Occurrence, Payload, Receiver, ThreadNames};
use super::format::Field;
use super::names::{Abi, CallName};
use super::summary::{Gaps, Tally, TraceSummary};
use crate::live::Output;
use crate::record::{Loss, Record, Sink, Task};

/// Sees a trace in order of time.
pub trait Listener {
    /// Takes every event.
    fn event(&mut self, _event: &KernelEvent<'_>) {}

    /// Takes a system call once it is over. The closure gives its thread's name.
    fn call<'a>(&mut self, _call: &Call, _thread_name: &dyn Fn() -> Option<&'a str>) {}

    /// This many records are missing here.
    fn gap(&mut self, _lost: u64) {}

    /// Passes on what it holds. Gives false if it can take no more.
    fn flush(&mut self) -> bool {
        true
    }
}

impl Listener for () {}

/// A sink that takes a stream's kernel events in place of its samples.
pub struct Trace<L> {
    listener: L,
    /// Each with whether a kind has matched it. With none, every kind is wanted.
    patterns: Vec<(String, bool)>,
    unwanted: Vec<String>,
    ignored: Option<ProcessId>,
    kinds: Vec<Followed>,
    by_name: FxHashMap<String, usize>,
    /// `raw_syscalls` has every call, so `syscalls` beside it would count some twice.
    has_all_calls: bool,
    names: ThreadNames,
    calls: Calls,
    tally: Tally,
    gaps: Gaps,
}

struct Followed {
    kind: Kind,
    count: u64,
    role: Option<Role>,
}

/// The part that a tracepoint plays in system calls.
struct Role {
    is_for_all: bool,
    /// Whether the other end is traced too.
    is_paired: bool,
    number: Field,
    /// Only at an exit.
    result: Option<Field>,
}

impl Role {
    /// Also gives the name of the other end.
    fn of(kind: &Kind) -> Option<(Self, String)> {
        let (system, event) = kind.name.split_once(':')?;
        let format = kind.format.as_ref().filter(|_| matches!(system, "raw_syscalls" | "syscalls"))?;
        let number = ["id", "__syscall_nr", "nr"][usize::from(system == "syscalls")..].iter();
        let number = number.filter_map(|name| format.field(name)).next()?.clone();
        let (result, other) = match (event.strip_prefix("sys_enter"), event.strip_prefix("sys_exit")) {
            (Some(call), _) => (None, format!("{system}:sys_exit{call}")),
            (_, Some(call)) => (Some(format.field("ret")?.clone()), format!("{system}:sys_enter{call}")),
            _ => return None,
        };
        Some((Self { is_for_all: system == "raw_syscalls", is_paired: false, number, result }, other))
    }
}

impl<L: Listener> Trace<L> {
    /// Takes the kinds that match any of `patterns`, such as `sched:*`; with none, all.
    pub fn new(listener: L, patterns: &[String]) -> Self {
        let patterns = patterns.iter().flat_map(|list| list.split(','));
        Self {
            listener,
            patterns: patterns.map(|pattern| (pattern.trim().to_owned(), false)).collect(),
            unwanted: Vec::new(),
            ignored: None,
            kinds: Vec::new(),
            by_name: FxHashMap::default(),
            has_all_calls: false,
            names: ThreadNames::default(),
            calls: Calls::default(),
            tally: Tally::default(),
            gaps: Gaps::default(),
        }
    }

    /// Leaves out a process's system calls. Those of the tracer would feed on themselves.
    pub fn ignore_calls_of(&mut self, process: ProcessId) {
        self.ignored = Some(process);
    }

    /// Tells of something that the trace misses.
    pub fn note(&mut self, reason: Reason) {
        self.gaps.note(reason);
    }

    /// Says why nothing, or a pattern, was found in a file.
    pub fn complaint(&self) -> Option<String> {
        const LISTED: usize = 12;
        if self.kinds.is_empty() && self.unwanted.is_empty() {
            return Some(
                "it holds no kernel events; record some with `perf record -e SYSTEM:EVENT`, or on Windows with \
                 `wpr -start GeneralProfile`"
                    .to_owned(),
            );
        }
        let (pattern, _) = self.patterns.iter().find(|(_, has_matched)| !has_matched)?;
        let all: Vec<&str> =
            self.kinds.iter().map(|each| &each.kind.name).chain(&self.unwanted).map(String::as_str).collect();
        let listed: Vec<String> = all.iter().take(LISTED).map(|name| format!("{name:.60}")).collect();
        let more = if all.len() > LISTED { ", and more that --summary lists" } else { "" };
        Some(format!("it has no event {pattern:?}; it has {}{more}", listed.join(", ")))
    }

    /// Ends the calls that are under way.
    pub fn finish(mut self) -> (L, TraceSummary) {
        self.calls.finish().iter().for_each(|call| self.end_call(call));
        if self.calls.has_escapes {
            let text = "a set-ID or unreadable program was started, which the kernel hides from tracing";
            self.note(Reason::new(Cause::NotCounted, text).with_remedy("trace whole CPUs, with -a"));
        }
        let is_paired = |each: &&Followed| each.role.as_ref().is_some_and(|role| role.is_paired);
        let paired: Vec<&Followed> = self.kinds.iter().filter(is_paired).collect();
        let calls =
            (!paired.is_empty()).then(|| (self.tally, paired.iter().any(|each| each.kind.is_thinned)));
        let counts = self.kinds.iter().map(|each| (&each.kind, each.count));
        (self.listener, TraceSummary::new(counts, calls, self.gaps))
    }

    fn end_call(&mut self, call: &Call) {
        self.tally.add(call);
        let names = &self.names;
        self.listener.call(call, &|| names.of(Some(call.task.process), Some(call.task.thread)));
    }

    /// Gives the end that the event marks, and the call that is over with it.
    fn pair(&mut self, occurrence: &Occurrence<'_>) -> Option<((Edge, CallName), Option<Call>)> {
        let role = self.kinds[occurrence.kind.0].role.as_ref();
        let role = role.filter(|role| role.is_paired && role.is_for_all == self.has_all_calls)?;
        let Payload::Raw(record) = occurrence.payload else { return None };
        // All tasks outside the tracer's namespace have the id 0.
        let thread = occurrence.thread.filter(|thread| thread.0 != 0)?;
        let (task, number) = (Task { process: occurrence.process?, thread }, role.number.number(record)?);
        Some(match &role.result {
            None => {
                let (name, earlier) = self.calls.enter(task, number, occurrence.time);
                ((Edge::Entry, name), earlier)
            }
            Some(result) => {
                let call = self.calls.exit(task, number, result.number(record)?, occurrence.time)?;
                ((Edge::Exit, call.name), Some(call))
            }
        })
    }
}

impl<L: Listener> Receiver for Trace<L> {
    fn set_machine(&mut self, machine: &str) {
        self.calls.abi = Abi::of_machine(machine);
    }

    fn declare(&mut self, kind: Kind) -> Option<KindId> {
        let (name, mut is_wanted) = (kind.name.to_lowercase(), self.patterns.is_empty());
        for (pattern, has_matched) in &mut self.patterns {
            if matches_wildcards(&pattern.to_lowercase(), &name) {
                (is_wanted, *has_matched) = (true, true);
            }
        }
        if !is_wanted {
            self.unwanted.push(kind.name);
            return None;
        }
        let index = self.kinds.len();
        let is_first = *self.by_name.entry(kind.name.clone()).or_insert(index) == index;
        let role = Role::of(&kind).filter(|_| is_first).map(|(mut role, other)| {
            if let Some(other) = self.by_name.get(&other).and_then(|other| self.kinds[*other].role.as_mut()) {
                (role.is_paired, other.is_paired) = (true, true);
                self.has_all_calls |= role.is_for_all;
            }
            role
        });
        self.kinds.push(Followed { kind, count: 0, role });
        Some(KindId(index))
    }

    fn receive(&mut self, occurrence: &Occurrence<'_>) {
        let followed = &mut self.kinds[occurrence.kind.0];
        if followed.role.is_some() && self.ignored.is_some() && occurrence.process == self.ignored {
            return;
        }
        followed.count += 1;
        let (edge, ended) = self.pair(occurrence).unzip();
        let ended = ended.flatten();
        // A call whose exit was lost is over before the next one starts.
        let is_entry = matches!(edge, Some((Edge::Entry, _)));
        ended.iter().filter(|_| is_entry).for_each(|call| self.end_call(call));
        let kind = &self.kinds[occurrence.kind.0].kind;
        self.listener.event(&KernelEvent { occurrence, kind, names: &self.names, edge });
        ended.iter().filter(|_| !is_entry).for_each(|call| self.end_call(call));
    }
}

impl<L: Listener> Sink for Trace<L> {
    fn take(&mut self, record: Record) {
        if let Some(call) = self.calls.follow(&record) {
            self.end_call(&call);
        }
        match record {
            Record::Name(task, name) => drop(self.names.0.insert(task.thread, name)),
            Record::Exit(_) => self.gaps.has_exits = true,
            Record::Fork { parent, child } => self.inherit_name(parent.thread, child.thread),
            Record::Loss(Loss::Dropped(count)) => {
                self.gaps.lost = self.gaps.lost.saturating_add(count);
                self.listener.gap(count);
            }
            Record::Loss(Loss::Throttled) => {
                self.note(Reason::new(
                    Cause::Imprecise,
                    "the kernel paused recording, for an unknown number of events",
                ));
            }
            Record::Gap(text) | Record::Warning(text) => self.note(Reason::new(Cause::Imprecise, text)),
            _ => {}
        }
    }

    fn kernel_events(&mut self) -> Option<&mut dyn Receiver> {
        Some(self)
    }
}

impl<L> Trace<L> {
    fn inherit_name(&mut self, parent: ThreadId, child: ThreadId) {
        match self.names.0.get(&parent).cloned() {
            Some(name) => self.names.0.insert(child, name),
            None => self.names.0.remove(&child),
        };
    }
}

impl<L: Listener + Send + 'static> Output for Trace<L> {
    fn checkpoint(&mut self) -> bool {
        self.listener.flush()
    }
}
