//! From the collected accesses to the report.

use std::collections::BTreeMap;

use cyclometer::{Amount, Cause, ProcessId, Reason, Value};

use super::collect::{Collected, Listed, Observation};
use super::figures::Sum;
use super::{DataRow, Latency, LevelRow, LineRow, MemoryAccesses, NodeRow, Origin, ThreadRow, Tlb, sharing};
use crate::data_source::{AccessKind, MemoryLevel};
use crate::error::Unreadable;
use crate::module::VirtualAddress;
use crate::profile::{Profile, Tally};
use crate::record::{EventId, Timestamp, WeightUnit};
use crate::view::text::{FEW_SAMPLES, counted, losses};
use crate::view::{CodePlace, Cost, NamedProfile};

const RECORD_AGAIN: &str = "record with `cyclometer mem record` on a machine with IBS, PEBS or SPE";

/// What to report on.
#[derive(Clone, Debug)]
pub struct Choices {
    /// Absent for every event of the most telling kind.
    pub event: Option<EventId>,
    /// Empty for all.
    pub processes: Vec<ProcessId>,
    /// The size of a cache line.
    pub line_bytes: std::num::NonZeroU64,
}

impl Default for Choices {
    fn default() -> Self {
        Self {
            event: None,
            processes: Vec::new(),
            line_bytes: const { std::num::NonZeroU64::new(64).unwrap() },
        }
    }
}

/// By the names that perf and `mem record` give.
fn origin(event: &str) -> Origin {
    match event.split([':', '/', ',']).next().unwrap_or_default() {
        "page-faults" | "faults" | "minor-faults" | "major-faults" => Origin::PageFaults,
        "mem" | "watch" | "breakpoint" => Origin::Watchpoint,
        _ => Origin::Hardware,
    }
}

/// The samples that a report is of.
struct Selection<'a> {
    named: &'a NamedProfile,
    collected: &'a Collected,
    processes: &'a [ProcessId],
    origin: Origin,
    events: Vec<EventId>,
    /// Those that tell of data and are not shown.
    other_events: Vec<EventId>,
}

impl<'a> Selection<'a> {
    fn new(
        named: &'a NamedProfile,
        collected: &'a Collected,
        choices: &'a Choices,
    ) -> Result<Self, Unreadable> {
        let profile = &named.profile;
        let mut telling = BTreeMap::new();
        for observation in collected.observations.iter().filter(|observation| observation.tells_of_data()) {
            let event = observation.tally(profile).event;
            telling.entry(event).or_insert_with(|| origin(&profile.events[event.0 as usize].name));
        }
        // A watchpoint that was never hit is an answer, and no mistake.
        if profile.tallies.is_empty() {
            let silent = (0..).map(EventId).zip(&profile.events).map(|(id, event)| (id, origin(&event.name)));
            telling.extend(silent.filter(|(_, origin)| *origin != Origin::Hardware));
        }
        let is_wanted = |event: &EventId| choices.event.is_none_or(|wanted| wanted == *event);
        let best = telling.iter().filter(|(event, _)| is_wanted(event)).map(|(_, origin)| *origin).min();
        let origin = best.ok_or_else(|| {
            let of = if choices.event.is_some() { "that event" } else { "this recording" };
            let why = profile.warnings.first().map(|warning| format!(" ({warning})")).unwrap_or_default();
            Unreadable(format!(
                "no sample of {of} has a data address{why}; record with `cyclometer mem record` or `perf mem record`"
            ))
        })?;
        let (events, other_events) =
            telling.keys().partition(|event| is_wanted(event) && telling[event] == origin);
        Ok(Self { named, collected, processes: &choices.processes, origin, events, other_events })
    }

    fn is_of_process(&self, tally: &Tally) -> bool {
        self.processes.is_empty() || self.processes.contains(&self.named.task(tally.thread).process)
    }

    fn observations(&self) -> impl Iterator<Item = &'a Observation> {
        self.collected.observations.iter().filter(|observation| {
            let tally = observation.tally(&self.named.profile);
            self.events.contains(&tally.event) && self.is_of_process(tally)
        })
    }

    fn counts(&self, events: &[EventId]) -> Vec<(String, u64)> {
        let profile = &self.named.profile;
        let count = |&event: &EventId| {
            let tallies =
                profile.tallies.iter().filter(|tally| tally.event == event && self.is_of_process(tally));
            (profile.events[event.0 as usize].name.clone(), tallies.map(Cost::from).sum::<Cost>().samples)
        };
        events.iter().map(count).collect()
    }

    /// Why the samples do not tell something.
    fn lacks(&self, what: &str) -> Reason {
        let (cause, text) = match self.origin {
            Origin::Hardware => (Cause::NotCounted, format!("no sample tells {what}")),
            Origin::Watchpoint => {
                (Cause::Blind, "a watchpoint tells no level, latency, TLB miss or contention".into())
            }
            Origin::PageFaults => (
                Cause::Blind,
                "page faults show who first touches a page, and no level, latency, TLB miss or contention"
                    .into(),
            ),
        };
        Reason::new(cause, text).with_remedy(RECORD_AGAIN)
    }
}

/// The accesses of a selection, and their sums.
struct Accesses<'a> {
    list: Vec<&'a Observation>,
    timed: AccessKind,
    all: Sum,
}

impl<'a> Accesses<'a> {
    fn new(list: Vec<&'a Observation>) -> Self {
        let mut accesses = Self { list, timed: AccessKind::Load, all: Sum::default() };
        if accesses.list.iter().all(|access| accesses.latency(access).is_none()) {
            accesses.timed = AccessKind::Store;
        }
        accesses.all = accesses.by(|_| ()).remove(&()).unwrap_or_default();
        accesses
    }

    fn latency(&self, access: &Observation) -> Option<u64> {
        let is_store = access.provenance.kind == Some(AccessKind::Store);
        access.latency.filter(|_| is_store == (self.timed == AccessKind::Store)).map(u64::from)
    }

    fn by<Key: Ord>(&self, key: impl Fn(&'a Observation) -> Key) -> BTreeMap<Key, Sum> {
        let mut sums = BTreeMap::<Key, Sum>::new();
        self.list
            .iter()
            .for_each(|access| sums.entry(key(access)).or_default().add(access, self.latency(access)));
        sums
    }

    /// The costliest first.
    fn ranked<Key: Ord>(&self, key: impl Fn(&'a Observation) -> Key) -> Vec<(Key, Sum)> {
        let mut sums: Vec<_> = self.by(key).into_iter().collect();
        sums.sort_by(|one, other| one.1.rank(&other.1));
        sums
    }

    fn levels(&self) -> Option<Vec<LevelRow>> {
        let levels = self.by(|access| access.provenance.level);
        levels.keys().find(|level| **level != MemoryLevel::Unknown)?;
        let share = |part: f64, whole: f64| (whole > 0.0).then(|| part / whole);
        let row = |(level, sum): (MemoryLevel, Sum)| LevelRow {
            level,
            figures: sum.figures(&self.all),
            load_share: share(sum.load_weight, self.all.load_weight),
            store_share: share(sum.store_weight, self.all.store_weight),
        };
        Some(levels.into_iter().map(row).collect())
    }

    fn tlb(&self) -> Option<Tlb> {
        let mut outcomes = self.by(|access| access.provenance.missed_tlb);
        let [hit, missed] = [false, true].map(|missed| outcomes.remove(&Some(missed)).unwrap_or_default());
        let [hits, misses] = [&hit, &missed].map(|sum| sum.figures(&self.all).samples);
        let miss_share = missed.weight / (hit.weight + missed.weight);
        (hits + misses > 0).then_some(Tlb { samples: hits + misses, misses, miss_share })
    }

    fn nodes(&self) -> Result<Vec<NodeRow>, Reason> {
        let mut nodes: Vec<_> = self.by(|access| access.node).into_iter().collect();
        if nodes.iter().all(|(node, _)| node.is_none()) {
            let remedy = "`cyclometer mem record` asks for them; perf needs `--phys-data --sample-cpu`";
            return Err(
                Reason::new(Cause::NotCounted, "the recording has no page's NUMA node").with_remedy(remedy)
            );
        }
        nodes.sort_by_key(|(node, _)| node.is_none());
        Ok(nodes.into_iter().map(|(node, sum)| NodeRow { node, figures: sum.figures(&self.all) }).collect())
    }

    fn lines_and_data(&self, named: &NamedProfile, collected: &Collected) -> (Vec<LineRow>, Vec<DataRow>) {
        let site =
            |access: &Observation| named.payer(access.tally(&named.profile).stack).map(|(_, site)| site);
        let place = |access: &Observation| site(access).map(|site| site.place);
        let sites: BTreeMap<_, _> = self.list.iter().map(|access| (place(access), site(access))).collect();
        let (mut data_of, mut place_of) = (BTreeMap::new(), BTreeMap::new());
        for ((place, data), _) in self.ranked(|access| (place(access), access.location.data)) {
            data_of.entry(place).or_insert(data);
            place_of.entry(data).or_insert(place);
        }
        let code = |place| CodePlace::of(named, sites[&place]);
        let data = |id: super::regions::DataId| collected.data[id.0 as usize].clone();
        let lines = self.ranked(place).into_iter().map(|(place, sum)| LineRow {
            code: code(place),
            figures: sum.figures(&self.all),
            data: data(data_of[&place]),
        });
        let rows = self.ranked(|access| access.location.data).into_iter().map(|(id, sum)| DataRow {
            data: data(id),
            figures: sum.figures(&self.all),
            code: code(place_of[&id]),
        });
        (lines.collect(), rows.collect())
    }

    fn threads(&self, profile: &Profile) -> Vec<ThreadRow> {
        let threads = self.ranked(|access| access.tally(profile).thread).into_iter().map(|(index, sum)| {
            let thread = &profile.threads[index.0 as usize];
            let (name, figures) = (thread.name.clone(), sum.figures(&self.all));
            ThreadRow { process: thread.task.process, thread: thread.task.thread, name, figures }
        });
        threads.collect()
    }

    /// Whether the CPU picked some accesses, so that chance plays a part.
    fn are_sampled(&self, origin: Origin) -> bool {
        origin == Origin::Hardware || self.list.iter().any(|access| access.weight != 1)
    }
}

impl MemoryAccesses {
    /// For a recording that has been read and named.
    #[doc(hidden)]
    pub fn of(named: &NamedProfile, collected: &Collected, choices: &Choices) -> Result<Self, Unreadable> {
        let selection = Selection::new(named, collected, choices)?;
        let (origin, profile) = (selection.origin, &named.profile);
        let is_access =
            |observation: &&Observation| origin != Origin::Hardware || observation.tells_of_data();
        let accesses = Accesses::new(selection.observations().filter(is_access).collect());
        let timed =
            accesses.list.iter().filter_map(|access| Some((accesses.latency(access)?, access.weight)));
        let latency = Latency::of(accesses.timed, timed.collect());
        let page_sizes = accesses.by(|access| access.page_size).into_iter();
        let (lines, data) = accesses.lines_and_data(named, collected);
        let can_contend = |access: &&Observation| access.provenance.kind.and(access.address).is_some();
        let events = selection.counts(&selection.events);
        let all = accesses.all.figures(&accesses.all);
        let mut caveats = losses(profile, "record with a longer period");
        caveats.extend(limits(&events, &accesses, origin, latency.as_ref()));
        Ok(Self {
            origin,
            other_events: selection.counts(&selection.other_events),
            total: total(&selection, &accesses),
            levels: accesses.levels().ok_or_else(|| selection.lacks("which level served it")),
            latency: latency.ok_or_else(|| selection.lacks("its latency; IBS times only loads that miss L1")),
            tlb: accesses.tlb().ok_or_else(|| selection.lacks("how the TLB did")),
            page_sizes: page_sizes
                .filter_map(|(size, sum)| Some((size?.get(), sum.figures(&sum).samples)))
                .collect(),
            lines,
            data,
            threads: accesses.threads(profile),
            nodes: accesses.nodes(),
            contended: (origin == Origin::Hardware && accesses.list.iter().any(can_contend))
                .then(|| sharing::contended(named, &collected.data, &accesses.list, choices.line_bytes.get()))
                .ok_or_else(|| selection.lacks("both its address and whether it wrote")),
            caveats,
            problems: named.problems.iter().chain(&collected.problems).cloned().collect(),
            events,
            all,
        })
    }
}

fn total(selection: &Selection<'_>, accesses: &Accesses<'_>) -> Value {
    let profile = &selection.named.profile;
    let sum = Amount::Count(accesses.list.iter().fold(0, |sum, access| access.weight.saturating_add(sum)));
    let estimate = |text: &str| Value::Estimated(sum, Reason::new(Cause::Imprecise, text));
    if selection.events.iter().any(|event| profile.events[event.0 as usize].unit != WeightUnit::Occurrences) {
        Value::Unavailable(Reason::new(
            Cause::NotCounted,
            "the recording does not say how many accesses a sample stands for",
        ))
    } else if profile.is_incomplete() {
        estimate("some records are missing, so the total is too low")
    } else if accesses.are_sampled(selection.origin) {
        estimate("the total is the sum of the samples' periods")
    } else {
        Value::Exact(sum)
    }
}

/// What the engine, or the size of the recording, keeps from view.
fn limits(
    events: &[(String, u64)],
    accesses: &Accesses<'_>,
    origin: Origin,
    latency: Option<&Latency>,
) -> Vec<Reason> {
    let imprecise = |text: String| Reason::new(Cause::Imprecise, text);
    let figures = accesses.all.figures(&accesses.all);
    let mut limits = Vec::new();
    if accesses.are_sampled(origin) && (figures.samples as f64) < FEW_SAMPLES {
        let text = format!("too few accesses to trust the shares: {}", figures.samples);
        limits.push(imprecise(text).with_remedy("record for longer, or with a shorter period"));
    }
    let threshold = |name: &str| {
        let mut terms = name.split([':', '/', ',']).filter_map(|term| term.split_once('='));
        let (_, value) = terms.find(|(key, _)| ["ldlat", "min_latency"].contains(key))?;
        value.strip_prefix("0x").map_or(value.parse(), |hex| u64::from_str_radix(hex, 16)).ok()
    };
    if let Some(cycles) =
        events.iter().filter_map(|(name, _)| threshold(name)).max().filter(|&cycles| cycles > 0)
    {
        let cycles = counted(cycles, "cycle");
        limits.push(imprecise(format!(
            "loads of under {cycles} were not sampled, so every figure is of the slower ones"
        )));
    }
    if let Some(latency) =
        latency.filter(|latency| latency.kind == AccessKind::Load && latency.samples < figures.loads)
    {
        let loads = counted(figures.loads, "load");
        let text =
            format!("latencies are of {} of {loads}; IBS times only those that miss L1", latency.samples);
        limits.push(imprecise(text));
    }
    limits
}

impl Collected {
    /// Each sample that a report with these choices is of, in order of time.
    pub fn listed<'a>(
        &'a self,
        named: &'a NamedProfile,
        choices: &'a Choices,
    ) -> Result<Vec<Listed<'a>>, Unreadable> {
        let selection = Selection::new(named, self, choices)?;
        let listed = selection.observations().map(|observation| {
            let tally = observation.tally(&named.profile);
            Listed {
                task: named.task(tally.thread),
                time: observation.time.map(|time| Timestamp(time.get())),
                instruction: observation.instruction.map(|address| VirtualAddress(address.get())),
                code: CodePlace::of(named, named.payer(tally.stack).map(|(_, site)| site)),
                address: observation.address.map(|address| VirtualAddress(address.get())),
                data: &self.data[observation.location.data.0 as usize],
                provenance: observation.provenance,
                latency: observation.latency.map(u64::from),
                node: observation.node,
                cpu_node: observation.cpu_node,
            }
        });
        Ok(listed.collect())
    }
}
