//! A profile, with the kind of core that each thread ran on.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;
use std::time::SystemTime;

use cyclometer::CpuId;
use cyclometer_profile::engine::apple::sample;
use cyclometer_profile::engine::input;
use cyclometer_profile::engine::profile::Profile;
use cyclometer_profile::engine::record::{Event, EventId, Record, Sink, Task, WeightUnit};
use cyclometer_profile::engine::sum::{OFF_CPU, Summer};
use cyclometer_profile::engine::symbols::Search;
use cyclometer_profile::engine::view::{Inlined, NamedProfile, event_totals, main_event};

use crate::report::{Loaded, SymbolArgs};

pub(super) struct Samples {
    pub(super) named: NamedProfile,
    /// It has samples.
    pub(super) event: EventId,
    pub(super) cores: Cores,
    /// The file, or the tool.
    pub(super) source: String,
    pub(super) recorded_at: Option<SystemTime>,
}

/// Empty unless the recording names the kinds of core.
#[derive(Default)]
pub(super) struct Cores {
    is_efficient: BTreeMap<CpuId, bool>,
    samples: BTreeMap<(EventId, Task, CpuId), u64>,
}

impl Cores {
    pub(super) fn are_named(&self) -> bool {
        !self.is_efficient.is_empty()
    }

    /// Each thread's samples on one kind of core, and how many such cores have any.
    pub(super) fn on(&self, event: EventId, is_efficient: bool) -> (BTreeMap<Task, u64>, usize) {
        let (mut threads, mut cpus) = (BTreeMap::new(), BTreeSet::new());
        for ((of, task, cpu), samples) in &self.samples {
            if *of == event && self.is_efficient.get(cpu) == Some(&is_efficient) {
                *threads.entry(*task).or_default() += samples;
                cpus.insert(cpu);
            }
        }
        (threads, cpus.len())
    }
}

struct Collector {
    summer: Summer,
    cores: Cores,
}

impl Sink for Collector {
    fn take(&mut self, record: Record) {
        if let Record::Sample(sample) = &record
            && let Some(cpu) = sample.cpu.filter(|cpu| self.cores.is_efficient.contains_key(cpu))
        {
            *self.cores.samples.entry((sample.event, sample.task, cpu)).or_default() += sample.count;
        }
        self.summer.take(record);
    }

    fn core_kind(&mut self, cpu: CpuId, is_efficiency_core: bool) {
        self.cores.is_efficient.insert(cpu, is_efficiency_core);
    }
}

impl Samples {
    pub(super) fn read(path: &Path, symbols: &SymbolArgs) -> anyhow::Result<Self> {
        Self::read_any(path, symbols)?.map_err(|warnings| {
            let why = warnings.first().map(|warning| format!(": {warning}")).unwrap_or_default();
            anyhow::anyhow!("{} is empty{why}", path.display())
        })
    }

    /// Gives the warnings of a recording that has no samples.
    pub(super) fn read_any(path: &Path, symbols: &SymbolArgs) -> anyhow::Result<Result<Self, Vec<String>>> {
        let collector = Collector { summer: Summer::new(), cores: Cores::default() };
        let (loaded, cores) =
            Loaded::read_into(path, symbols, collector, |sink, _| (sink.summer.finish(), sink.cores))?;
        let Some(event) = best_event(&loaded.profile) else { return Ok(Err(loaded.profile.warnings)) };
        let source =
            if path == Path::new("-") { "standard input".to_owned() } else { path.display().to_string() };
        Ok(Ok(Self {
            named: loaded.named(Inlined::default()),
            event,
            cores,
            source,
            recorded_at: input::recorded_at(path),
        }))
    }

    /// From what `sample` has just printed.
    pub(super) fn of_report(report: &str) -> Option<Self> {
        let mut summer = Summer::new();
        sample::read(&mut report.as_bytes(), &mut summer).ok()?;
        let profile = summer.finish();
        let event = best_event(&profile)?;
        let named = NamedProfile::new(profile, Search::default(), Inlined::default(), &mut || {});
        Some(Self { named, event, cores: Cores::default(), source: "sample".to_owned(), recorded_at: None })
    }
}

/// Whether an event shows where the CPU's time goes, unlike page faults, misses or waits.
pub(super) fn measures_work(event: &Event) -> bool {
    let name = event.name.to_lowercase();
    let has = |signs: &[&str]| signs.iter().any(|sign| name.contains(sign));
    let is_work = has(&["cycle", "clock", "clk", "instructions", "inst_all", "inst_retired", "time"])
        || name == "samples";
    (is_work || event.unit == WeightUnit::Nanoseconds) && !has(&[OFF_CPU, "stall", "miss", "sched"])
}

/// The one that `report` shows, unless only another measures work.
fn best_event(profile: &Profile) -> Option<EventId> {
    let totals = event_totals(profile);
    let all = (0..totals.len() as u32).map(EventId);
    let mut sampled =
        main_event(profile).into_iter().chain(all).filter(|id| totals[id.0 as usize].samples > 0);
    sampled.clone().find(|id| measures_work(&profile.events[id.0 as usize])).or_else(|| sampled.next())
}
