//! Sums branch records. Each is entered in a profile as a stack of its two ends, which places and names them.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use cyclometer::{Cause, ProcessId, Reason};
use rustc_hash::FxHashMap;

use super::{BranchLine, HotBranches};
use crate::error::Unreadable;
use crate::module::{AddressRole, VirtualAddress};
use crate::profile::{Profile, Tally};
use crate::record::{Completeness, EventId, Record, Sample, Sink, StackEntry};
use crate::sum::Summer;
use crate::view::text::{FEW_SAMPLES, losses};
use crate::view::{CodePlace, NamedProfile, Place, Site, event_totals};

/// Takes a stream, and gives a [`Profile`] whose samples are its branches.
#[derive(Debug, Default)]
pub struct Collector {
    summer: Summer,
    collected: Collected,
}

/// What that profile has no place for.
#[derive(Debug, Default)]
pub struct Collected {
    /// By tally, for those whose branches tell.
    mispredicted: FxHashMap<usize, u64>,
    /// Those that have branches.
    samples: FxHashMap<(EventId, ProcessId), u64>,
}

impl Collector {
    /// The sums.
    pub fn finish(self) -> (Profile, Collected) {
        (self.summer.finish(), self.collected)
    }
}

fn entry(address: VirtualAddress) -> StackEntry {
    let entry = if address.0 >> 63 == 1 { StackEntry::Kernel } else { StackEntry::User };
    entry(address, AddressRole::Executing)
}

impl Sink for Collector {
    fn take(&mut self, record: Record) {
        let Sample { event, task, branches, .. } = match record {
            Record::Sample(sample) => sample,
            Record::Switch(..) => return,
            other => return self.summer.take(other),
        };
        *self.collected.samples.entry((event, task.process)).or_default() += u64::from(!branches.is_empty());
        for branch in branches {
            let tally = self.summer.add(Record::Sample(Sample {
                event,
                task,
                time: None,
                cpu: None,
                count: 1,
                weight: 1,
                stack: vec![entry(branch.from), entry(branch.to)],
                completeness: Completeness::NotRecorded,
                access: None,
                branches: Vec::new(),
            }));
            if let Some((tally, is_mispredicted)) = tally.zip(branch.is_mispredicted) {
                *self.collected.mispredicted.entry(tally).or_default() += u64::from(is_mispredicted);
            }
        }
    }
}

/// A [`BranchLine`] in the making.
struct Line<'a> {
    site: &'a Site,
    taken: u64,
    mispredicted: Option<u64>,
    targets: BTreeMap<Place, (&'a Site, u64)>,
}

impl HotBranches {
    /// For a recording that has been read and named. With no `processes`, it is of all.
    #[doc(hidden)]
    pub fn of(
        named: &NamedProfile,
        collected: &Collected,
        wanted: Option<EventId>,
        processes: &[ProcessId],
    ) -> Result<Self, Unreadable> {
        let profile = &named.profile;
        let totals = (0..).map(EventId).zip(event_totals(profile)).filter(|(_, total)| total.samples > 0);
        let totals: Vec<_> = totals.collect();
        let candidates = totals.iter().filter(|(event, _)| wanted.is_none_or(|wanted| wanted == *event));
        let (event, _) = *candidates.min_by_key(|(_, total)| Reverse(total.samples)).ok_or_else(|| {
            let of = if wanted.is_some() { "that event" } else { "this recording" };
            Unreadable(format!(
                "no sample of {of} has a record of branches; record with `cyclometer record --branches` or `perf record -b`"
            ))
        })?;
        let is_chosen = |process| processes.is_empty() || processes.contains(&process);
        let lines = lines(named, collected, |tally| {
            tally.event == event && is_chosen(named.task(tally.thread).process)
        });
        let samples =
            collected.samples.iter().filter(|((of, process), _)| *of == event && is_chosen(*process));
        let samples: u64 = samples.map(|(_, samples)| samples).sum();
        let mut caveats = losses(profile, "record less often with `record -F`");
        if (samples as f64) < FEW_SAMPLES {
            let reason =
                Reason::new(Cause::Imprecise, format!("too few samples to trust the shares: {samples}"));
            caveats.push(reason.with_remedy("record for longer, or more often with `record -F`"));
        }
        let name = |event: EventId| profile.events[event.0 as usize].name.clone();
        let mispredicted = lines.iter().filter_map(|line| line.mispredicted).reduce(|sum, count| sum + count);
        let untold =
            || Reason::new(Cause::NotSupported, "these branch records do not say what was mispredicted");
        Ok(Self {
            event: name(event),
            other_events: totals
                .iter()
                .filter(|(other, _)| *other != event)
                .map(|(other, _)| name(*other))
                .collect(),
            samples,
            taken: lines.iter().map(|line| line.taken).sum(),
            mispredicted: mispredicted
                .ok_or_else(|| untold().with_remedy("sample the event `branch-misses` instead")),
            lines,
            caveats,
            problems: named.problems.clone(),
        })
    }
}

fn lines(named: &NamedProfile, collected: &Collected, is_shown: impl Fn(&Tally) -> bool) -> Vec<BranchLine> {
    let mut lines = BTreeMap::new();
    for (index, tally) in named.profile.tallies.iter().enumerate().filter(|(_, tally)| is_shown(tally)) {
        let mut ends = named.frames(tally.stack).filter_map(|frame| named.sites(frame).last());
        let (Some(site), Some(target)) = (ends.next(), ends.next()) else { continue };
        let line = lines.entry(site.place).or_insert(Line {
            site,
            taken: 0,
            mispredicted: None,
            targets: BTreeMap::new(),
        });
        line.taken += tally.samples;
        line.targets.entry(target.place).or_insert((target, 0)).1 += tally.samples;
        if let Some(count) = collected.mispredicted.get(&index) {
            *line.mispredicted.get_or_insert(0) += count;
        }
    }
    let all: u64 = lines.values().map(|line| line.taken).sum();
    let finished = lines.into_values().map(|Line { site, taken, mispredicted, targets }| {
        let code = |site| CodePlace::of(named, Some(site));
        let mut targets: Vec<_> = targets.into_values().map(|(site, count)| (code(site), count)).collect();
        targets.sort_by_key(|(_, count)| Reverse(*count));
        BranchLine { code: code(site), taken, share: taken as f64 / all as f64, mispredicted, targets }
    });
    let mut lines: Vec<_> = finished.collect();
    lines.sort_by_key(|line| Reverse(line.taken));
    lines
}
