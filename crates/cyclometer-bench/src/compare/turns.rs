//! Timing in pairs of processes.
//!
//! Two processes of one executable can differ by a few percent for their whole lives, so one pair, however
//! long it runs, gives one observation. Within a pair the sides take turns so brief that most escape
//! preemption and both meet the machine in the same mood. Benchmarks are visited in rounds, which spreads
//! the pairs of each over the whole run.

use std::time::{Duration, Instant};

use cyclometer::{Amount, Reading, Scope, Unit, Value};
use cyclometer_compare::{Dice, Fraction, Status, TIME};

use super::times::Timings;
use super::{Arena, Bout};
use crate::sample::Outcome;
use crate::sys;
use crate::timing::{self, ClockCost, Pace};
use crate::worker::{Errand, Observer, Printing, Ready, Request, Times, Work, Worker};

const TURN: Duration = Duration::from_micros(200);
/// Starting threads must be a small part of a turn.
const THREADED_TURN: Duration = Duration::from_millis(2);
/// Long beside the starting of a pair, and short enough for dozens of pairs in the usual budget.
const TURNS_OF_A_PAIR: Duration = Duration::from_millis(25);
/// So that some escape preemption. A body too slow for this many gets fewer.
const FEWEST_TURNS: usize = 4;
/// Once a pair has taken longer than this to start or to end, pairs go on to the next benchmark.
const COSTLY_PAIR: Duration = Duration::from_millis(200);
/// Beyond this ratio of speeds each side gets its own iteration count.
const WIDEST_RATIO: u64 = 3;

/// How a benchmark is run, as its first pair found out.
#[derive(Clone, Copy, Default)]
struct Habits {
    iterations: [u64; 2],
    /// The two sides' turns together.
    exchange: Duration,
    is_threaded: bool,
    /// Threads keep working between turns.
    is_restless: bool,
    is_pinned: bool,
}

struct Timer {
    timings: Timings,
    habits: Option<Habits>,
    last: [Option<Times>; 2],
    spent: Duration,
    longest_visit: Duration,
}

/// Live workers, and the positions of the cases that they have reached.
struct Pair {
    workers: [Worker; 2],
    positions: [usize; 2],
}

struct Referee<'a> {
    arena: &'a Arena<'a>,
    clock: ClockCost,
    dice: Dice,
    /// A pair has been slow to start or to end, as in a suite that makes its fixtures in `main`.
    are_pairs_costly: bool,
    idle_pair: Option<Pair>,
}

/// Gives each bout that is on a figure for time, or another status.
#[inline(never)]
pub(super) fn time(arena: &Arena<'_>, bouts: &mut [Bout]) {
    let contest = arena.contest;
    let rule = contest.criteria.rule(TIME, arena.entries);
    let is_deciding = contest.criteria.deciding().contains(&TIME);
    let new_timer = |_| Timer {
        timings: Timings::new(rule),
        habits: None,
        last: [None; 2],
        spent: Duration::ZERO,
        longest_visit: Duration::ZERO,
    };
    let mut timers: Vec<Timer> = bouts.iter().map(new_timer).collect();
    let wants_more = |timer: &Timer| {
        let (trial, has_time) =
            (&timer.timings.typical, timer.spent + 2 * timer.longest_visit <= contest.budget());
        if trial.is_too_short() {
            has_time || (is_deciding && contest.may_overrun())
        } else {
            has_time && is_deciding && !trial.is_settled()
        }
    };
    let mut referee = Referee {
        arena,
        clock: ClockCost::measure(),
        dice: Dice::default(),
        are_pairs_costly: false,
        idle_pair: None,
    };
    let mut is_over = false;
    while !std::mem::replace(&mut is_over, true) {
        for (bout, timer) in bouts.iter_mut().zip(&mut timers) {
            if bout.is_on() && wants_more(timer) {
                is_over = false;
                arena
                    .progress
                    .show(&format!("pair {} of", timer.timings.typical.pairs() + 1), &bout.entry.name);
                let (started, is_learning) = (Instant::now(), timer.habits.is_none());
                if let Err(status) = referee.visit(bout, timer) {
                    bout.entry.status = status;
                }
                timer.spent += started.elapsed();
                if !is_learning {
                    timer.longest_visit = timer.longest_visit.max(started.elapsed());
                }
                if !(bout.is_on() && wants_more(timer)) {
                    referee.conclude(bout, timer);
                }
            }
        }
    }
}

impl Referee<'_> {
    /// Adds one pair to the trial.
    #[inline(never)]
    fn visit(&mut self, bout: &mut Bout, timer: &mut Timer) -> Result<(), Status> {
        let (mut pair, ready) = self.set_up(bout)?;
        // The first calls have mapped what the body uses. The kernel hands out the last pair's pages again, so
        // the order must be random.
        for side in self.dice.order(2) {
            bout.are_pages_shared |= !sys::unshare_executable(pair.workers[side].id()).unwrap_or(false);
        }
        let mut habits = match timer.habits {
            Some(habits) => habits,
            None => self.learn_habits(&mut pair, &ready)?,
        };
        let cpu = sys::current_cpu().filter(|_| !habits.is_threaded);
        habits.is_pinned = cpu.is_some();
        for side in 0..2 {
            if let Some(cpu) = cpu {
                habits.is_pinned &= self.number(&mut pair, side, Request::Pin(cpu))? == 1;
            }
            if habits.is_restless {
                pair.workers[side].hold();
            }
        }
        timer.habits = Some(habits);

        let is_brief = !habits.iterations.contains(&1) && habits.exchange <= 4 * THREADED_TURN;
        let observer = if is_brief { Observer::WarmClock } else { Observer::Clock };
        let fewest = (TURNS_OF_A_PAIR.div_duration_f64(habits.exchange) as usize).clamp(1, FEWEST_TURNS);
        let (mut turns, started) = ([Vec::new(), Vec::new()], Instant::now());
        while turns[0].len() < fewest || started.elapsed() + habits.exchange < TURNS_OF_A_PAIR {
            for side in self.dice.order(2) {
                let times = self.run(&mut pair, side, observer, habits.iterations[side])?;
                let clock_ns =
                    if times.is_self_timed { 0.0 } else { times.spans as f64 * self.clock.span_ns };
                turns[side]
                    .push((times.nanoseconds as f64 - clock_ns).max(1.0) / habits.iterations[side] as f64);
                timer.last[side] = Some(times);
            }
        }
        timer.timings.push(turns);
        let ending = Instant::now();
        self.idle_pair = Some(pair).filter(|_| self.are_pairs_costly && !habits.is_restless);
        self.are_pairs_costly |= ending.elapsed() > COSTLY_PAIR;
        Ok(())
    }

    /// Starts the sides one after the other, and lets each make its first call.
    #[inline(never)]
    fn set_up(&mut self, bout: &Bout) -> Result<(Pair, [Ready; 2]), Status> {
        let contest = self.arena.contest;
        let is_ahead = |pair: &Pair| (0..2).all(|side| bout.positions[side] > pair.positions[side]);
        let started = Instant::now();
        let mut idle =
            self.idle_pair.take().filter(is_ahead).map_or([None, None], |pair| pair.workers.map(Some));
        // Otherwise the sides' data would lie the same way in every pair, and a lucky alignment would count.
        let errand = Errand::Serve { heap_shift: 16 * self.dice.below(256) };
        let order = self.dice.order(2);
        let mut select = |side: usize| {
            let start = || Worker::start(self.arena.programs[side], errand, Printing::Discarded);
            let selected = idle[side].take().map_or_else(start, Ok).and_then(|mut worker| {
                Ok((worker.select(bout.addresses[side].clone(), contest.deadline())?, worker))
            });
            selected.map_err(|reason| contest.blame(side, &reason))
        };
        let mut sides = [select(order[0])?, select(order[1])?];
        sides.swap(0, order[0]);
        let [baseline, candidate] = sides;
        let (ready, workers) = ([baseline.0, candidate.0], [baseline.1, candidate.1]);
        let (old, new) = (&ready[0].definition, &ready[1].definition);
        if old != new && !self.arena.is_one_suite {
            return Err(super::stored::redefined(old, new));
        }
        self.are_pairs_costly |= started.elapsed() > COSTLY_PAIR;
        let mut pair = Pair { workers, positions: bout.positions };
        for side in order {
            self.run(&mut pair, side, Observer::Clock, 1)?;
        }
        Ok((pair, ready))
    }

    #[inline(never)]
    fn learn_habits(&mut self, pair: &mut Pair, ready: &[Ready]) -> Result<Habits, Status> {
        let mut habits =
            Habits { is_threaded: ready.iter().any(|ready| ready.threads > 1), ..Habits::default() };
        let mut turns = Vec::new();
        for side in 0..2 {
            let (before, started) = (self.number(pair, side, Request::Company)?, Instant::now());
            turns.push(self.fill_turn(pair, side, ready, TURN)?);
            let helped_ns = self.number(pair, side, Request::Company)?.saturating_sub(before);
            // Load stretches the time that has passed, and not the time that helpers have run.
            habits.is_threaded |= Duration::from_nanos(helped_ns) > started.elapsed().min(4 * TURN) / 20;
        }
        for (side, usual) in turns.into_iter().enumerate() {
            let (iterations, wall) =
                if habits.is_threaded { self.fill_turn(pair, side, ready, THREADED_TURN)? } else { usual };
            habits.iterations[side] = iterations;
            habits.exchange += wall;
            if habits.is_threaded && sys::CAN_SUSPEND {
                std::thread::sleep(THREADED_TURN);
                let before = self.number(pair, side, Request::Company)?;
                std::thread::sleep(4 * THREADED_TURN);
                let idle_ns = self.number(pair, side, Request::Company)?.saturating_sub(before);
                habits.is_restless |=
                    Duration::from_nanos(idle_ns) > THREADED_TURN || pair.workers[side].has_runnable_helper();
            }
        }
        let [first, second] = habits.iterations;
        let is_free = ready.iter().all(|ready| ready.pinned_iterations.is_none());
        // With one count, whatever a turn costs beyond its iterations is the same on both sides.
        if is_free && first.max(second) <= WIDEST_RATIO * first.min(second) {
            habits.iterations = [first.max(second); 2];
        }
        Ok(habits)
    }

    /// The iterations that take `turn`, and how long they really take with inputs and setup.
    #[inline(never)]
    fn fill_turn(
        &self,
        pair: &mut Pair,
        side: usize,
        ready: &[Ready],
        turn: Duration,
    ) -> Result<(u64, Duration), Status> {
        let iterations = ready[side].pinned_iterations;
        let pace =
            Pace { iterations, sample_time: Some(turn), warm_up: Some(Duration::ZERO), ..Pace::default() };
        let (mut failure, mut last_two) = (None, [u64::MAX; 2]);
        let iterations = timing::warm_up(&pace, &mut |iterations| match self.run(
            pair,
            side,
            Observer::Clock,
            iterations,
        ) {
            Ok(times) => {
                let [measured, wall] = [times.nanoseconds, times.wall_nanoseconds].map(Duration::from_nanos);
                last_two = [last_two[1], times.call_nanoseconds];
                Outcome { measured, wall, ..Outcome::default() }
            }
            // Long enough to end the search at once.
            Err(status) => {
                failure = Some(status);
                Outcome { wall: Duration::from_secs(1), ..Outcome::default() }
            }
        });
        failure.map_or(Ok((iterations, Duration::from_nanos(last_two[0].min(last_two[1])))), Err)
    }

    fn run(
        &self,
        pair: &mut Pair,
        side: usize,
        observer: Observer,
        iterations: u64,
    ) -> Result<Times, Status> {
        let contest = self.arena.contest;
        let ran = pair.workers[side].run(observer, Work::Body(iterations), contest.deadline());
        ran.map(|ran| ran.times).map_err(|reason| contest.blame(side, &reason))
    }

    fn number(&self, pair: &mut Pair, side: usize, request: Request) -> Result<u64, Status> {
        let contest = self.arena.contest;
        pair.workers[side].number(&request, contest.deadline()).map_err(|reason| contest.blame(side, &reason))
    }

    #[inline(never)]
    fn conclude(&self, bout: &mut Bout, timer: &Timer) {
        let (Some(habits), [Some(baseline), Some(candidate)]) = (timer.habits, timer.last) else { return };
        let scope = if habits.is_pinned { "elapsed, on one shared CPU" } else { "elapsed, on all CPUs" };
        let reading = |times: Times| {
            let doubt = self.clock.doubt(times.nanoseconds as f64 / times.spans as f64, times.is_self_timed);
            let value = doubt.into_iter().fold(Value::Exact(Amount::Real(0.0)), Value::weaken);
            let source = if times.is_self_timed { "benchmark" } else { "clock" };
            Reading::new(TIME, value, Unit::Nanoseconds, source, Scope::of(scope))
        };
        if timer.timings.typical.pairs() > 0 {
            // Steps of the clock in several spans partly cancel.
            let steps = |times: Times| if times.is_self_timed { 0.0 } else { (times.spans as f64).sqrt() };
            let share =
                |times: Times| steps(times) * self.clock.resolution_ns / times.nanoseconds.max(1) as f64;
            let margin = self.arena.contest.criteria.margin;
            let (figure, is_of_totals) =
                timer.timings.figure([reading(baseline), reading(candidate)], margin);
            if is_of_totals {
                bout.entry
                    .remarks
                    .push("the change lies in some iterations only, so these times are means".into());
            }
            let error = Fraction(share(baseline).min(share(candidate)));
            // With no verdict, which the counts may yet overturn.
            if let ([before, after], true) = (&figure.readings, bout.is_on()) {
                crate::journal::finished(&bout.entry.name, &format!("{TIME} {before} → {after}"));
            }
            bout.entry.figures.push(figure.blurred(error, margin));
        }
        bout.entry.spent = timer.spent;
        bout.entry.is_serial = !(habits.is_threaded || baseline.is_self_timed);
        bout.turn_iterations = habits.iterations[0];
        if habits.is_restless {
            bout.entry
                .remarks
                .push("its threads never rest, so each side was suspended between its turns".into());
        }
    }
}
