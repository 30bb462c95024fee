//! Rounds of samples. Each round has fresh processes, which take turns so brief that both meet the machine
//! in the same mood.

use std::time::{Duration, Instant};

use cyclometer::{CpuId, Reason};
use cyclometer_bench::engine::{Errand, Printing, Program, Request, Worker};
use cyclometer_compare::Dice;
use cyclometer_profile::engine::unwind::Architecture;

use super::ledger::Ledger;
use super::names::Names;
use super::runner::{Runner, both, with_time_limit};
use super::tracer::Tracer;
use super::{Job, recording};
use crate::sys;

pub(super) const TURN: Duration = Duration::from_millis(5);
const USUAL_ROUNDS: u32 = 12;
/// Fewer say little of the spread. A slow body gets them even if that takes several budgets.
const FEWEST_ROUNDS: u32 = 4;
const MOST_BUDGETS: u32 = 4;

/// A way to sample.
pub(super) trait Sampler {
    /// Readies it for fresh processes. `cpu` is the one that they are kept on.
    fn attach(
        &mut self,
        runners: &[Runner],
        cpu: Option<CpuId>,
        ledgers: &mut [Ledger],
    ) -> Result<(), Reason>;

    /// How long a side should run at a time, out of its `share` of a round.
    fn turn_within(&self, share: Duration) -> Duration;

    fn take_turn(&mut self, turn: Turn<'_>) -> Result<(), Reason>;
}

pub(super) struct Turn<'a> {
    pub(super) side: usize,
    pub(super) runner: &'a mut Runner,
    pub(super) iterations: u64,
    pub(super) deadline: Instant,
    pub(super) ledger: &'a mut Ledger,
}

/// How a side is run, as its first process found out.
#[derive(Clone, Copy)]
struct Habits {
    iterations: u64,
    is_threaded: bool,
    /// Threads keep working between turns.
    is_restless: bool,
}

pub(super) fn sample(job: Job<'_>, names: &mut Names) -> Result<(&'static str, Vec<Ledger>), Reason> {
    let mut refusal = None;
    if let Some(architecture) = Architecture::host().filter(|_| sys::CAN_STOP) {
        let mut tracer = Tracer::new(architecture, names);
        match rounds(job, &mut tracer) {
            Err(reason) if tracer.is_refused => refusal = Some(reason),
            outcome => return Ok(("ptrace", outcome?)),
        }
    }
    let ledgers = rounds(job, &mut recording::Recorded).map_err(|second| match &refusal {
        Some(first) => both(first, second),
        None => second,
    })?;
    Ok((recording::SOURCE, ledgers))
}

pub(super) fn rounds(job: Job<'_>, sampler: &mut dyn Sampler) -> Result<Vec<Ledger>, Reason> {
    let ledgers = job.programs.iter().map(|_| Ledger::of_time()).collect();
    let mut session = Session { job, sampler, ledgers, habits: Vec::new(), dice: Dice::default() };
    session.run().map_err(with_time_limit)?;
    Ok(session.ledgers)
}

struct Session<'a> {
    job: Job<'a>,
    sampler: &'a mut dyn Sampler,
    ledgers: Vec<Ledger>,
    habits: Vec<Habits>,
    dice: Dice,
}

impl Session<'_> {
    fn run(&mut self) -> Result<(), Reason> {
        let (started, budget) = (Instant::now(), self.job.budget);
        let length = budget / USUAL_ROUNDS;
        let (mut runners, mut start_up) = (Vec::new(), Duration::ZERO);
        for round in 1.. {
            // Where setting up is slow, its processes serve for as many rounds as make it worth while.
            if (round - 1) % (1 + (2.0 * start_up.div_duration_f64(length)) as u32) == 0 {
                let ending = Instant::now();
                runners.clear();
                let ended = ending.elapsed();
                (runners, start_up) = self.set_up(length)?;
                start_up += ended;
            }
            let began = Instant::now();
            self.round(&mut runners, length.saturating_sub(start_up).max(length / 2))?;
            let end = started.elapsed() + began.elapsed();
            if end > if round < FEWEST_ROUNDS { MOST_BUDGETS * budget } else { budget } && round > 1 {
                break;
            }
        }
        Ok(())
    }

    fn round(&mut self, runners: &mut [Runner], length: Duration) -> Result<(), Reason> {
        self.ledgers.iter_mut().for_each(Ledger::begin_round);
        let began = Instant::now();
        for exchange in 1.. {
            for side in self.dice.order(runners.len()) {
                let (iterations, deadline) = (self.habits[side].iterations, self.deadline());
                let (runner, ledger) = (&mut runners[side], &mut self.ledgers[side]);
                ledger.add_iterations(iterations);
                self.sampler.take_turn(Turn { side, runner, iterations, deadline, ledger })?;
            }
            if began.elapsed() + began.elapsed() / (2 * exchange) > length {
                break;
            }
        }
        Ok(())
    }

    /// Also gives how long the processes took to start.
    fn set_up(&mut self, round: Duration) -> Result<(Vec<Runner>, Duration), Reason> {
        // Otherwise data would lie the same way in every round, and a lucky alignment would count.
        let (errand, started) = (Errand::Serve { heap_shift: 16 * self.dice.below(256) }, Instant::now());
        let start = |program: &&Program| {
            let worker = Worker::start(program, errand, Printing::Discarded)?;
            Ok(Runner::set_up(worker, self.job.address, self.deadline())?.0)
        };
        let mut runners = self.job.programs.iter().map(start).collect::<Result<Vec<_>, Reason>>()?;
        let start_up = started.elapsed();
        let turn = self.sampler.turn_within(round / runners.len() as u32);
        for runner in &mut runners[self.habits.len()..] {
            self.habits.push(Habits::learn(runner, turn, self.deadline())?);
        }
        let mut cpu = sys::current_cpu().filter(|_| !self.habits.iter().any(|habits| habits.is_threaded));
        for runner in &mut runners {
            if let Some(CpuId(number)) = cpu
                && runner.worker.number(&Request::Pin(number as usize), self.deadline())? == 0
            {
                cpu = None;
            }
        }
        self.sampler.attach(&runners, cpu, &mut self.ledgers)?;
        let restless = runners.iter_mut().zip(&self.habits).filter(|(_, habits)| habits.is_restless);
        restless.for_each(|(runner, _)| runner.worker.hold());
        Ok((runners, start_up))
    }

    fn deadline(&self) -> Instant {
        Instant::now() + self.job.time_limit
    }
}

impl Habits {
    fn learn(runner: &mut Runner, turn: Duration, deadline: Instant) -> Result<Self, Reason> {
        let company =
            |runner: &mut Runner| runner.worker.number(&Request::Company, deadline).map(Duration::from_nanos);
        let pinned = runner.ready.pinned_iterations;
        let (before, mut iterations) = (company(runner)?, pinned.unwrap_or(1));
        // Load only stretches a run, so the turn is long enough once two runs in a row say so.
        let mut is_confirming = false;
        loop {
            let times = runner.time(iterations, deadline)?;
            let [wall, call] = [times.wall_nanoseconds, times.call_nanoseconds].map(Duration::from_nanos);
            // A criterion benchmark sets up anew for each turn, which should not take most of the time.
            let wanted = turn.max(call.saturating_sub(wall).min(10 * turn));
            let is_long = wall > wanted.mul_f64(0.7);
            // A body that the compiler has removed never fills a turn.
            if pinned.is_some() || iterations > 1 << 40 || wall > 20 * wanted || (is_long && is_confirming) {
                break;
            }
            is_confirming = is_long;
            if !is_long {
                iterations = (iterations as f64 * wanted.div_duration_f64(wall).min(10.0)).ceil() as u64;
            }
        }
        let worked = company(runner)?;
        let is_threaded = runner.ready.threads > 1 || worked.saturating_sub(before) > turn / 10;
        let mut is_restless = false;
        if is_threaded {
            std::thread::sleep(2 * TURN);
            is_restless =
                company(runner)?.saturating_sub(worked) > TURN || runner.worker.has_runnable_helper();
        }
        Ok(Self { iterations, is_threaded, is_restless })
    }
}
