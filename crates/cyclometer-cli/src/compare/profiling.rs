//! `--explain` for commands: further runs in turns, each under a sampler.

use std::time::{Duration, Instant};

use cyclometer::sampling::{Obtained, Rate, Request};
use cyclometer::{Cause, Modes, Reason};
use cyclometer_compare::{Comparison, Dice, Entry, TIME};
use cyclometer_profile::engine::diff::{self, Difference, Measure, Project, Round, Side};
use cyclometer_profile::engine::live::Output;
use cyclometer_profile::engine::record::{EventId, Record, Sink, SwitchKind};
use cyclometer_profile::engine::sum::{OFF_CPU, Summer};
use cyclometer_profile::engine::symbols::{Search, Symbolizer};
use cyclometer_profile::engine::view::{Inlined, NamedProfile, View};

use super::meters::CPU_TIME;
use super::progress::Progress;
use super::runner::{Halt, Runner};
use crate::explain::{
    Counters, Explanation, Explanations, Extent, Finding, KERNEL_TIME, Kind, Movement, built_at, contained,
    interval,
};

/// The rounds that the budget is divided into. Their scatter gives the error bars.
const ROUNDS: u32 = 10;

/// Even a slow command gets this many.
const FEWEST_ROUNDS: u32 = 3;

/// In hertz, and just off round numbers so as not to fall in step with a timer.
const RATE_FOR_SHORT_RUNS: u64 = 4999;
const RATE_FOR_LONG_RUNS: u64 = 999;
const LONG_RUN_NANOSECONDS: f64 = 1e9;

/// The sum of one command's runs in one round.
#[derive(Default)]
pub(super) struct Sum {
    summer: Summer,
    runs: u32,
    /// Without a stack at each switch, a wait would be put down to whatever line was sampled last.
    sees_waits: bool,
}

impl Sum {
    pub(super) fn begin_run(&mut self, obtained: &Obtained) {
        self.runs += 1;
        self.sees_waits = obtained.switches && obtained.events.len() > 1;
    }
}

impl Sink for Sum {
    fn take(&mut self, record: Record) {
        match record {
            Record::Event(_) if self.runs > 1 => {}
            // Another program's turn on the CPU is no cost of this one.
            Record::Switch(_, _, kind) if kind == SwitchKind::Preempted || !self.sees_waits => {}
            record => self.summer.take(record),
        }
    }
}

impl Output for Sum {
    fn checkpoint(&mut self) -> bool {
        true
    }
}

/// One command's samples.
struct Recording {
    command: usize,
    /// With the runs that each covers.
    rounds: Vec<(NamedProfile, u32)>,
    open: Sum,
    obtained: Option<Obtained>,
    symbolizer: Symbolizer,
    problems: Vec<Reason>,
    failure: Option<Reason>,
}

/// Explains each candidate that moved. Only an interruption or a failure of ours is an error.
pub(super) fn explain(
    runner: &mut Runner<'_>,
    comparison: &Comparison,
    budget: Duration,
    progress: &Progress,
) -> Result<Explanations, Halt> {
    let examine = |(index, entry): (usize, &Entry)| {
        let movement = Movement::of(entry, &comparison.criteria, Extent::Everything)?;
        let mut counters = Counters::of(entry);
        if let [Some(before), Some(after)] =
            [0, index + 1].map(|side| runner.histories[side].mean_kernel_time())
        {
            counters.add_estimates(KERNEL_TIME, [before, after]);
        }
        Some((movement, counters.kinds(&movement)))
    };
    let moved: Vec<Option<(Movement, Vec<Kind>)>> =
        comparison.entries.iter().enumerate().map(examine).collect();
    let candidates = (1..=moved.len()).filter(|command| moved[command - 1].is_some());
    let mut recordings: Vec<Recording> = [0].into_iter().chain(candidates).map(Recording::new).collect();
    if recordings.len() > 1 {
        // Idle threads and waiting parents would drown all else, so waits are sampled only if they changed.
        let with_waits = moved.iter().flatten().any(|(_, kinds)| kinds.iter().any(Kind::is_waiting));
        record(runner, &mut recordings, &request(comparison, with_waits), budget, progress)?;
    }

    let explain = |(index, moved): (usize, Option<(Movement, Vec<Kind>)>)| {
        let (movement, kinds) = moved?;
        let sides = [&recordings[0], recordings.iter().find(|one| one.command == index + 1)?];
        let finding = contained(|| difference(sides, &comparison.entries[index], &movement, &kinds));
        Some(Explanation { kinds, finding })
    };
    Ok(moved.into_iter().enumerate().map(explain).collect())
}

fn request(comparison: &Comparison, with_waits: bool) -> Request {
    // A clock, so that waits can be added to it. Windows has only its default, which is one.
    let mut request = Request::new(cfg!(target_os = "linux").then_some("cpu-clock")).unwrap_or_default();
    let times =
        comparison.entries.iter().filter_map(|entry| entry.figure(TIME)?.readings[0].value().amount());
    let is_long = times.into_iter().any(|time| time.as_f64() >= LONG_RUN_NANOSECONDS);
    request.rate = Some(Rate::Frequency(if is_long { RATE_FOR_LONG_RUNS } else { RATE_FOR_SHORT_RUNS }));
    request.switches = with_waits;
    request
}

fn record(
    runner: &mut Runner<'_>,
    recordings: &mut [Recording],
    request: &Request,
    budget: Duration,
    progress: &Progress,
) -> Result<(), Halt> {
    let (began, mut dice) = (Instant::now(), Dice::default());
    let (mut rounds, mut turns) = (0, 0);
    while (rounds < FEWEST_ROUNDS || (rounds < ROUNDS && began.elapsed() < budget))
        && recordings[0].failure.is_none()
        && recordings[1..].iter().any(|recording| recording.failure.is_none())
    {
        progress.show("explaining", began.elapsed().div_duration_f64(budget));
        let after_this_turn = began.elapsed() + began.elapsed() / turns.max(1);
        let ends_round = after_this_turn >= budget * (rounds + 1) / ROUNDS;
        for index in dice.order(recordings.len()) {
            recordings[index].run(runner, request, ends_round)?;
        }
        (rounds, turns) = (rounds + u32::from(ends_round), turns + 1);
    }
    Ok(())
}

impl Recording {
    fn new(command: usize) -> Self {
        let symbolizer = Symbolizer::new(Search::default());
        Self {
            command,
            rounds: Vec::new(),
            open: Sum::default(),
            obtained: None,
            symbolizer,
            problems: Vec::new(),
            failure: None,
        }
    }

    fn run(&mut self, runner: &mut Runner<'_>, request: &Request, ends_round: bool) -> Result<(), Halt> {
        if self.failure.is_some() {
            return Ok(());
        }
        let (command, may_be_rebuilt) = (self.command, runner.may_rebuild());
        let outcome = runner.sample(command, request, std::mem::take(&mut self.open), |sum, obtained| {
            (self.open, self.obtained) = (sum, Some(obtained));
            if ends_round {
                self.end_round(may_be_rebuilt);
            }
        })?;
        self.failure = outcome.err();
        Ok(())
    }

    /// Names the round's frames before the next setup or cleanup can replace the program.
    fn end_round(&mut self, may_be_rebuilt: bool) {
        let (Sum { summer, runs, .. }, symbolizer) = (std::mem::take(&mut self.open), &mut self.symbolizer);
        let mut lookup = |module: &_, address, role| symbolizer.lookup(module, address, role);
        self.rounds
            .push((NamedProfile::with_lookup(summer.finish(), Inlined::ChargedToCaller, &mut lookup), runs));
        self.problems = symbolizer.problems();
        if may_be_rebuilt {
            *symbolizer = Symbolizer::new(Search::default());
        }
    }

    fn side(&self) -> Side<'_> {
        let rounds = self.rounds.iter().map(|(named, runs)| {
            let events = named.profile.events.iter().enumerate();
            let timed = events.filter(|(index, event)| *index == 0 || event.name == OFF_CPU);
            let views = timed.filter_map(|(index, _)| View::new(named, EventId(index as u32)));
            Round { views: views.collect(), iterations: (*runs).into() }
        });
        let rounds: Vec<Round<'_>> = rounds.collect();
        let measure = rounds.iter().flat_map(|round| &round.views).next().map(|view| Measure::of(view.event));
        // The newest module is the one that was built here.
        let modules = self.rounds.iter().flat_map(|(named, _)| &named.profile.modules);
        let built_at = modules.filter_map(|module| built_at(module.path.as_ref())).max();
        let project = Project { built_at, ..Project::default() };
        Side { rounds, measure: measure.unwrap_or(Measure::Time), is_exact: false, is_uneven: false, project }
    }
}

fn difference(
    sides: [&Recording; 2],
    entry: &Entry,
    movement: &Movement,
    kinds: &[Kind],
) -> Result<Finding<Difference>, Reason> {
    if let Some(failure) = sides.iter().find_map(|side| side.failure.clone()) {
        return Err(failure);
    }
    let obtained = sides[1].obtained.as_ref().expect("a command that did not fail was sampled");
    let sees_kernel = obtained.events[0].scope.modes() != Some(Modes::User);
    let timed = entry.figure(CPU_TIME).and_then(|figure| interval(figure.change?));
    let timed = timed.filter(|_| sees_kernel && !obtained.switches);
    let mut costs = diff::compare(&sides[0].side(), &sides[1].side(), timed);

    let mut notes = Vec::new();
    if !sees_kernel && kinds.iter().any(Kind::is_in_the_kernel) {
        let text = "waits and time in the kernel are in no sample, and so on no line";
        let remedy = obtained.notes.iter().find_map(Reason::remedy);
        notes.push(remedy.into_iter().fold(Reason::new(Cause::NotPermitted, text), Reason::with_remedy));
    }
    if movement.could_be_placement() {
        notes.extend(crate::explain::keep_edited(&mut costs));
    }
    let profiles = sides.iter().flat_map(|side| &side.rounds).map(|(named, _)| &named.profile);
    if profiles.into_iter().any(|profile| profile.dropped + profile.throttled > 0) {
        notes.push(Reason::new(Cause::Imprecise, "samples were lost, so some costs are too low"));
    }
    // Few system libraries have lines, which matters only if a cause is left without one.
    if costs.causes.iter().chain(&costs.savings).any(|cause| cause.line.is_none()) {
        for problem in sides.iter().flat_map(|side| &side.problems) {
            notes.extend(Some(problem.clone()).filter(|problem| !notes.contains(problem)));
        }
    }
    Ok(Finding { costs, source: obtained.events[0].name.clone(), notes })
}
