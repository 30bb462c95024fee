//! Decides who runs next and when to stop. In a round each command that is still needed runs once, in
//! random order, and a candidate's run is paired with the baseline's from the same round.

use std::time::{Duration, Instant};

use cyclometer::{Amount, Counters, Reading, Scope, Unit, Value};
use cyclometer_compare::{Criteria, Dice, TIME, Trial};

use super::Args;
use super::meters::{Meters, PEAK_MEMORY, Pass};
use super::progress::Progress;
use super::runner::{Halt, Runner};
use super::samples::Series;
use super::tally::Tally;
use crate::sys::{self, Interruption};

/// For each command after the first.
const DEFAULT_BUDGET: Duration = Duration::from_secs(10);

/// For a command that is compared with nothing. These are hyperfine's.
const LONE_BUDGET: Duration = Duration::from_secs(3);
const LONE_RUNS: usize = 10;

/// Passes on which no verdict depends get at most this many rounds, and this share of the budget.
const SIDE_ROUNDS: usize = 10;
const SIDE_SHARE: f64 = 0.1;

/// Left of the budget for the warm-up, the runs that find small peaks, and a last round that is slow.
const RESERVED_ROUNDS: u32 = 6;

pub(super) struct Rounds<'a> {
    args: &'a Args,
    meters: &'a Meters,
    pub(super) runner: Runner<'a>,
    pub(super) tally: Tally<'a>,
    /// Whether every command has been a single thread so far, so that a round's runs may share one CPU.
    pub(super) shares_a_cpu: bool,
    /// How many timed rounds did.
    pub(super) shared_rounds: usize,
    /// Each command and metric whose figure is from one traced run.
    pub(super) traced: Vec<(usize, usize)>,
    /// The metrics that decide when to stop.
    deciding: Vec<usize>,
    pub(super) budget: Duration,
    dice: Dice,
}

impl<'a> Rounds<'a> {
    pub(super) fn new(args: &'a Args, criteria: &Criteria, meters: &'a Meters, runner: Runner<'a>) -> Self {
        let commands = runner.histories.len();
        let measurable = |name| meters.position(name).filter(|metric| meters.metrics[*metric].pass.is_ok());
        let mut deciding: Vec<usize> = criteria.deciding().into_iter().filter_map(measurable).collect();
        if deciding.is_empty() {
            deciding.extend(measurable(TIME));
        }
        let usual = if commands == 1 { LONE_BUDGET } else { DEFAULT_BUDGET };
        Self {
            args,
            meters,
            runner,
            tally: Tally::new(commands, meters, criteria),
            shares_a_cpu: false,
            shared_rounds: 0,
            traced: Vec::new(),
            deciding,
            budget: args.judging.budget.unwrap_or(usual).saturating_mul(commands.max(2) as u32 - 1),
            dice: Dice::default(),
        }
    }

    /// The last cleanup is left to the caller.
    pub(super) fn measure(&mut self, progress: &Progress) -> Result<(), Halt> {
        let are_single_threads = self.runner.begin(|| progress.show("warming up", 0.0))?;
        self.shares_a_cpu = are_single_threads && self.commands() > 1 && sys::current_cpu().is_some();
        let began = Instant::now();
        let decides =
            |pass: &Pass| self.deciding.iter().any(|metric| self.meters.metrics[*metric].pass == Ok(*pass));
        let (main, side): (Vec<Pass>, Vec<Pass>) =
            self.meters.passes().into_iter().partition(|pass| self.args.runs.is_some() || decides(pass));

        for done in 0..SIDE_ROUNDS {
            if side.is_empty() || (done > 0 && began.elapsed() >= self.budget.mul_f64(SIDE_SHARE)) {
                break;
            }
            progress.show("counting", began.elapsed().div_duration_f64(self.budget));
            side.iter().try_for_each(|pass| self.round(*pass, &vec![true; self.commands()]))?;
        }
        for done in 0.. {
            let needed = self.needed(done, began.elapsed());
            if !needed.contains(&true) {
                break;
            }
            let share = match self.args.runs {
                Some(runs) => done as f64 / runs.get() as f64,
                None => began.elapsed().div_duration_f64(self.budget),
            };
            progress.show(&format!("round {}", done + 1), share);
            main.iter().try_for_each(|pass| self.round(*pass, &needed))?;
        }
        self.find_small_peaks()
    }

    /// Linux's peak of a command that is no larger than we are may be ours. This puts one exact figure in
    /// its place, unless the runs are fixed or the samples are needed for an interval.
    fn find_small_peaks(&mut self) -> Result<(), Halt> {
        let is_free = |metric: &usize| {
            cfg!(target_os = "linux") && self.args.runs.is_none() && !self.deciding.contains(metric)
        };
        let Some(metric) = self.meters.position(PEAK_MEMORY).filter(is_free) else { return Ok(()) };
        let own = Counters::open([PEAK_MEMORY]).map_err(Halt::Error)?.stop();
        let own = own[0].value().amount().map_or(0.0, Amount::as_f64);
        for command in 0..self.commands() {
            if self.tally.series[command][metric].values.iter().any(|peak| *peak <= own)
                && !self.runner.has_failed(command)
                && let Some(bytes) = self.runner.own_peak(command)?
            {
                let (value, mut series) = (Value::Exact(Amount::Count(bytes)), Series::default());
                series.add(&Reading::new(PEAK_MEMORY, value, Unit::Bytes, "procfs", Scope::of("command")));
                self.tally.series[command][metric] = series;
                self.traced.push((command, metric));
            }
        }
        Ok(())
    }

    fn commands(&self) -> usize {
        self.runner.histories.len()
    }

    /// Which commands are to run again, after `done` rounds.
    fn needed(&self, done: usize, elapsed: Duration) -> Vec<bool> {
        let works = |command: usize| !self.runner.has_failed(command);
        if let Some(runs) = self.args.runs {
            return (0..self.commands()).map(|command| works(command) && done < runs.get()).collect();
        }
        let reserve = (elapsed * RESERVED_ROUNDS / done.max(1) as u32).min(self.budget.mul_f64(SIDE_SHARE));
        // The budget stretches until there are runs enough to say anything, unless it was cut.
        let may_stretch = self.args.judging.budget.is_none_or(|budget| budget >= DEFAULT_BUDGET);
        let goes_on = |is_too_short: bool| {
            done == 0 || elapsed + reserve < self.budget || (is_too_short && may_stretch)
        };
        if !works(0) || !(1..self.commands()).any(works) {
            let is_wanted = goes_on(done < LONE_RUNS) && (self.commands() == 1 || done < LONE_RUNS);
            return (0..self.commands()).map(|command| works(command) && is_wanted).collect();
        }
        let is_open = |command: usize| {
            let trials =
                || self.deciding.iter().map(|metric| &self.tally.pairings[command - 1].trials[*metric]);
            // A trial that has missed a value may never fill, and its figure is unavailable anyway.
            let is_too_short = trials().any(|trial| trial.pairs() == done && trial.is_too_short());
            works(command) && !trials().all(Trial::is_settled) && goes_on(is_too_short)
        };
        let candidates: Vec<bool> = (1..self.commands()).map(is_open).collect();
        [vec![candidates.contains(&true)], candidates].concat()
    }

    /// An interrupted round keeps the runs that it finished.
    fn round(&mut self, pass: Pass, needed: &[bool]) -> Result<(), Halt> {
        // The warm-up may have filled a cache, and a command that is given one CPU may start no threads.
        // So the first timed round still has all CPUs.
        let cpu = sys::current_cpu().filter(|_| self.shares_a_cpu && self.tally.runs(0, Pass::Timed) > 0);
        let mut samples: Vec<_> = needed.iter().map(|_| None).collect();
        let mut order = self.dice.order(needed.len());
        order.retain(|command| needed[*command] && !self.runner.has_failed(*command));
        let outcome = order.into_iter().try_for_each(|command| {
            Interruption::take().map_or(Ok(()), |interruption| Err(Halt::Interrupted(interruption)))?;
            samples[command] = self.runner.turn(command, pass, cpu)?;
            Ok(())
        });
        if pass == Pass::Timed {
            self.shared_rounds += usize::from(cpu.is_some());
            self.shares_a_cpu &= !samples.iter().flatten().any(|sample| sample.had_help);
        }
        self.tally.add(&samples);
        outcome
    }
}
