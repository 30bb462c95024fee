//! One side's rounds. They share a profile, in which each has its own events.

use std::collections::HashMap;

use cyclometer::{Cause, Reason};
use cyclometer_profile::engine::diff::{Measure, Project, Round, Side};
use cyclometer_profile::engine::profile::{FrameId, Profile, Stack, StackId, Tally};
use cyclometer_profile::engine::record::{
    Completeness, Event, EventId, Mapping, Record, Sample, Sink, StackEntry, Task, WeightUnit,
};
use cyclometer_profile::engine::sum::{OFF_CPU, Summer};
use cyclometer_profile::engine::view::{Inlined, NamedProfile, Site, View};

use super::names::{INLINED_BODY, Names, Part};

/// What is being added up.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Account {
    Instructions,
    Running,
    Waiting,
}

impl Account {
    fn event(self) -> Event {
        let (name, unit) = match self {
            Self::Instructions => ("instructions", WeightUnit::Occurrences),
            Self::Running => ("on-cpu", WeightUnit::Nanoseconds),
            Self::Waiting => (OFF_CPU, WeightUnit::Nanoseconds),
        };
        Event { name: name.to_owned(), unit }
    }
}

pub(super) struct Ledger {
    accounts: &'static [Account],
    summer: Summer,
    /// Of each round that has been begun.
    iterations: Vec<u64>,
    /// Whether counts were seen to differ from one iteration to the next.
    pub(super) is_uneven: bool,
    notes: Vec<Reason>,
}

/// What one benchmark of one executable costs. Stacks start at the body. Cost that has none is the loop's own.
pub(crate) struct Costs {
    named: NamedProfile,
    accounts: &'static [Account],
    iterations: Vec<u64>,
    is_uneven: bool,
}

impl Costs {
    pub(crate) fn side(&self, project: Project) -> Side<'_> {
        let mut views = (0..).map_while(|event| View::new(&self.named, EventId(event)));
        let round = |iterations: &u64| Round {
            views: views.by_ref().take(self.accounts.len()).collect(),
            iterations: *iterations as f64,
        };
        let is_exact = self.accounts == [Account::Instructions];
        let measure = if is_exact { Measure::Instructions } else { Measure::Time };
        Side {
            rounds: self.iterations.iter().map(round).collect(),
            measure,
            is_exact,
            is_uneven: self.is_uneven,
            project,
        }
    }
}

impl Ledger {
    pub(super) fn of_instructions() -> Self {
        Self::new(&[Account::Instructions])
    }

    pub(super) fn of_time() -> Self {
        Self::new(&[Account::Running, Account::Waiting])
    }

    fn new(accounts: &'static [Account]) -> Self {
        Self { accounts, summer: Summer::new(), iterations: Vec::new(), is_uneven: false, notes: Vec::new() }
    }

    pub(super) fn begin_round(&mut self) {
        self.accounts.iter().for_each(|account| self.summer.take(Record::Event(account.event())));
        self.iterations.push(0);
    }

    pub(super) fn add_iterations(&mut self, count: u64) {
        if let Some(iterations) = self.iterations.last_mut() {
            *iterations += count;
        }
    }

    pub(super) fn note(&mut self, weakness: &str) {
        self.notes.push(Reason::new(Cause::Imprecise, weakness));
    }

    pub(super) fn map(&mut self, mapping: Mapping) {
        self.summer.take(Record::Map(mapping));
    }

    /// Adds to the present round. `stack` is innermost first, and empty for cost that has no place.
    pub(super) fn charge(
        &mut self,
        account: Account,
        task: Task,
        (stack, completeness): (Vec<StackEntry>, Completeness),
        weight: u64,
    ) {
        let place = self.accounts.iter().position(|known| *known == account).unwrap_or(0);
        let event = EventId((self.iterations.len().saturating_sub(1) * self.accounts.len() + place) as u32);
        let count = if account == Account::Instructions { weight } else { 1 };
        let sample = Sample {
            event,
            task,
            time: None,
            cpu: None,
            count,
            weight,
            stack,
            completeness,
            access: None,
            branches: Vec::new(),
        };
        self.summer.take(Record::Sample(sample));
    }

    pub(super) fn close(self, names: &mut Names) -> (Costs, Vec<Reason>) {
        let Self { accounts, summer, iterations, is_uneven, mut notes } = self;
        let whole = summer.finish();
        let mut trimmer = Trimmer::new(&whole);
        whole.tallies.iter().for_each(|tally| trimmer.add(*tally, names));
        let Trimmer { profile, has_met_loop, .. } = trimmer;
        let named =
            NamedProfile::with_lookup(profile, Inlined::ChargedToCaller, &mut |module, address, role| {
                names.at(module, address, role).symbols.clone()
            });
        if !has_met_loop {
            notes.extend(whole.modules.iter().filter_map(|module| {
                let reason = names.problem(module)?;
                let text = format!("{}: {}", module.name(), reason.text());
                Some(Reason::new(reason.cause(), text).with_remedy(reason.remedy().unwrap_or_default()))
            }));
        }
        notes.extend(shortfalls(&named));
        (Costs { named, accounts, iterations, is_uneven }, notes)
    }
}

fn shortfalls(named: &NamedProfile) -> Vec<Reason> {
    let mut notes = Vec::new();
    let mut sites = (0..named.profile.frames.len()).flat_map(|frame| named.sites(FrameId(frame as u32)));
    if named.functions.iter().any(|function| function.name == INLINED_BODY) && !sites.any(Site::can_pay) {
        let text =
            "the executable has no line tables, so costs are by function, and inlined code has no name";
        let remedy = "build it with CARGO_PROFILE_BENCH_DEBUG=line-tables-only";
        notes.push(Reason::new(Cause::Imprecise, text).with_remedy(remedy));
    }
    let tallies = || named.profile.tallies.iter();
    let is_cut = |tally: &&Tally| matches!(tally.completeness, Completeness::Broken | Completeness::TooDeep);
    let cut: u64 = tallies().filter(is_cut).map(|tally| tally.weight).sum();
    let share = cut as f64 / tallies().map(|tally| tally.weight).sum::<u64>() as f64;
    if share > 0.05 {
        let text = "over 5% of the time is in stacks that break off before they reach the benchmark";
        let remedy = "build all of its code with unwinding tables or frame pointers";
        notes.push(Reason::new(Cause::Imprecise, text).with_remedy(remedy));
    }
    notes
}

/// Copies a profile without the harness.
struct Trimmer<'a> {
    whole: &'a Profile,
    profile: Profile,
    /// The part of the harness in each frame of the whole, and its copy unless it is hidden.
    frames: HashMap<FrameId, (Option<Part>, Option<FrameId>)>,
    stacks: HashMap<Stack, StackId>,
    has_met_loop: bool,
}

impl<'a> Trimmer<'a> {
    fn new(whole: &'a Profile) -> Self {
        let Profile { events, modules, threads, .. } = whole;
        let (events, modules, threads) = (events.clone(), modules.clone(), threads.clone());
        let profile = Profile { events, modules, threads, ..Profile::default() };
        Self { whole, profile, frames: HashMap::new(), stacks: HashMap::new(), has_met_loop: false }
    }

    /// The walk goes outwards and ends at the harness, so nothing beyond that is ever looked up.
    fn add(&mut self, mut tally: Tally, names: &mut Names) {
        let (mut kept, mut next) = (Vec::new(), tally.stack);
        while let Some(Stack { frame, caller }) = next.map(|stack| self.whole.stacks[stack.0 as usize]) {
            let (part, copy) = self.frame(frame, names);
            kept.extend(copy);
            next = caller;
            match part {
                Some(Part::Apparatus) => return,
                Some(Part::Loop) => {
                    (self.has_met_loop, tally.completeness) = (true, Completeness::Complete);
                    break;
                }
                _ => {}
            }
        }
        tally.stack = kept.into_iter().rev().fold(None, |caller, frame| {
            let stacks = &mut self.profile.stacks;
            Some(*self.stacks.entry(Stack { frame, caller }).or_insert_with_key(|stack| {
                stacks.push(*stack);
                StackId(stacks.len() as u32 - 1)
            }))
        });
        self.profile.tallies.push(tally);
    }

    fn frame(&mut self, id: FrameId, names: &mut Names) -> (Option<Part>, Option<FrameId>) {
        *self.frames.entry(id).or_insert_with(|| {
            let frame = &self.whole.frames[id.0 as usize];
            let named = frame.module.zip(frame.address).map(|(module, (address, role))| {
                names.at(&self.whole.modules[module.0 as usize], address, role)
            });
            let (part, is_hidden) = named.map_or((None, false), |named| (named.part, named.is_hidden));
            let copy = (!is_hidden && part != Some(Part::Apparatus)).then(|| {
                self.profile.frames.push(frame.clone());
                FrameId(self.profile.frames.len() as u32 - 1)
            });
            (part, copy)
        })
    }
}
