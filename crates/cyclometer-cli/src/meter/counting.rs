//! Rounds of instruction counts, one for each fresh process.
//!
//! As in the harness, a round is the count of 2n iterations less that of n, so that fixed costs drop out.
//! Hash seeds differ between processes, so rounds go on until two agree or the time is up.

use std::thread;
use std::time::{Duration, Instant};

use cyclometer::{Cause, Reason};
use cyclometer_bench::engine::{Program, Work, Worker};
use cyclometer_profile::engine::record::{Completeness, Mapping, Task};

use super::Job;
use super::callgrind::Callgrind;
use super::graph::Graph;
use super::ledger::{Account, Ledger};
use super::runner::{Runner, both};
use super::stepping::Stepper;

const MOST_ROUNDS: usize = 6;
/// Twice this is the harness's largest batch of inputs.
const MOST_ITERATIONS: u64 = 128;
/// Where each call has a span, and so a dump, of its own.
const MOST_SPANS: u64 = 8;
/// The most instructions that a run may cost beside its iterations.
const FIXED_COST: u64 = 1000;

/// A way to count.
pub(super) trait Counter: Sized {
    const SOURCE: &str;
    /// On typical code.
    const INSTRUCTIONS_A_SECOND: f64;
    /// What a run of a brief body should come to.
    const INSTRUCTIONS_A_RUN: u64;

    fn start(program: &Program) -> Result<(Self, Worker), Reason>;

    fn prepare(&mut self, _: &mut Runner, _deadline: Instant) -> Result<(), Reason> {
        Ok(())
    }

    /// The number of spans that count, and every span that was opened.
    fn run(
        &mut self,
        runner: &mut Runner,
        work: Work,
        deadline: Instant,
    ) -> Result<(u64, Vec<Graph>), Reason>;

    fn mappings(&self, runner: &Runner) -> Vec<Mapping>;
}

/// The counts of some iterations.
struct Run {
    graph: Graph,
    iterations: u64,
    spans: u64,
}

/// What one process gave.
struct Pass {
    task: Task,
    mappings: Vec<Mapping>,
    /// Of n and 2n iterations.
    runs: [Run; 2],
}

pub(super) fn count(job: Job<'_>, expected: Option<f64>) -> Result<(&'static str, Vec<Ledger>), Reason> {
    let deadline = Instant::now() + job.budget;
    match job.programs.last().and_then(|program| chosen_source(program)).as_deref() {
        Some("off") => {
            Err(Reason::new(Cause::NotCounted, "instructions are not counted: --instructions off"))
        }
        Some("valgrind") => side_by_side::<Callgrind>(job, expected, deadline),
        Some("step") => side_by_side::<Stepper>(job, expected, deadline),
        _ => side_by_side::<Callgrind>(job, expected, deadline).or_else(|first| {
            // What is too long for callgrind is far too long to step.
            if first.cause() == Cause::Busy {
                return Err(first);
            }
            side_by_side::<Stepper>(job, expected, deadline).map_err(|second| both(&first, second))
        }),
    }
}

fn chosen_source(program: &Program) -> Option<String> {
    let words: Vec<&str> = program.args.iter().filter_map(|word| word.to_str()).collect();
    words.iter().enumerate().rev().find_map(|(index, word)| match word.strip_prefix("--instructions")? {
        "" => words.get(index + 1).copied().map(str::to_owned),
        rest => rest.strip_prefix('=').map(str::to_owned),
    })
}

/// Counts do not depend on what else runs, so the sides are counted at once.
fn side_by_side<C: Counter>(
    job: Job<'_>,
    expected: Option<f64>,
    deadline: Instant,
) -> Result<(&'static str, Vec<Ledger>), Reason> {
    if expected.is_some_and(|count| 3.0 * count > C::INSTRUCTIONS_A_SECOND * job.budget.as_secs_f64()) {
        return Err(too_long::<C>(job));
    }
    let ledgers: Vec<_> = thread::scope(|scope| {
        let sides =
            job.programs.iter().map(|program| scope.spawn(move || rounds::<C>(job, program, deadline)));
        let join = |side: thread::ScopedJoinHandle<'_, _>| {
            side.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
        };
        sides.collect::<Vec<_>>().into_iter().map(join).collect()
    });
    let ledgers = ledgers.into_iter().collect::<Result<_, Reason>>().map_err(|reason| {
        let is_over_limit = reason.remedy().is_some_and(|remedy| remedy.contains("--step-limit"));
        if is_over_limit || reason.cause() == Cause::Busy { too_long::<C>(job) } else { reason }
    })?;
    Ok((C::SOURCE, ledgers))
}

fn too_long<C: Counter>(job: Job<'_>) -> Reason {
    let text = format!("the benchmark is too long to count by line in {:.1?} ({})", job.budget, C::SOURCE);
    Reason::new(Cause::Busy, text).with_remedy("raise --budget")
}

fn rounds<C: Counter>(job: Job<'_>, program: &Program, deadline: Instant) -> Result<Ledger, Reason> {
    let mut passes: Vec<Pass> = Vec::new();
    // Only a second process shows which counts repeat, and valgrind may take a second just to start.
    let deadline_after = |passes: usize| if passes == 1 { deadline + job.budget / 3 } else { deadline };
    loop {
        let started = Instant::now();
        match Pass::make::<C>(job, program, deadline_after(passes.len())) {
            Ok(pass) => passes.push(pass),
            Err(reason) if reason.cause() == Cause::Busy && !passes.is_empty() => break,
            Err(reason) => return Err(reason),
        }
        let is_settled = matches!(&passes[..], [first, second] if first.agrees_with(second));
        let is_late = Instant::now() + started.elapsed() > deadline_after(passes.len());
        if is_settled || is_late || passes.len() == MOST_ROUNDS {
            break;
        }
    }
    let mut ledger = Ledger::of_instructions();
    let is_alone = passes.len() == 1;
    if is_alone {
        let text =
            "instructions were counted in one process only, so a random hash seed could pass for a cause";
        ledger.note(text);
    }
    passes.into_iter().for_each(|pass| pass.enter(&mut ledger, is_alone));
    Ok(ledger)
}

impl Pass {
    fn make<C: Counter>(job: Job<'_>, program: &Program, deadline: Instant) -> Result<Self, Reason> {
        let (mut counter, worker) = C::start(program)?;
        let (mut runner, first_call) = Runner::set_up(worker, job.address, deadline)?;
        // The allocator settles.
        if Duration::from_nanos(first_call.call_nanoseconds) < job.budget / 16 {
            runner.time(2, deadline)?;
        }
        counter.prepare(&mut runner, deadline)?;
        let mut run = |iterations| {
            let (spans, graphs) = counter.run(&mut runner, Work::Body(iterations), deadline)?;
            // Spans before the last ones belong to a form that the routine abandoned.
            let first = graphs.len().checked_sub(spans as usize).ok_or_else(|| {
                Reason::new(Cause::Failed, format!("{} did not report every span", C::SOURCE))
            })?;
            let mut graph = Graph::default();
            graphs[first..].iter().for_each(|span| graph.absorb(span));
            Ok::<_, Reason>(Run { graph, iterations, spans })
        };
        let (started, one) = (Instant::now(), run(1)?);
        // The first run also translates the code, so the second takes less than twice as long.
        if Instant::now() + started.elapsed() > deadline {
            return Err(too_long::<C>(job));
        }
        let two = run(2)?;
        let most = if two.spans > 1 { MOST_SPANS } else { MOST_ITERATIONS };
        let each = two.graph.total().saturating_sub(one.graph.total()).max(1);
        let runs = match 1 << (C::INSTRUCTIONS_A_RUN / each).clamp(1, most).ilog2() {
            1 => [one, two],
            iterations => [run(iterations)?, run(2 * iterations)?],
        };
        let pass = Self { task: runner.task, mappings: counter.mappings(&runner), runs };
        // The rest of `main` may clean up, or may make more fixtures at valgrind's pace.
        let _ = runner.worker.finish(&[], deadline.max(Instant::now() + job.budget / 8));
        Ok(pass)
    }

    /// What the second n iterations added, if that is what the first n cost.
    fn slope(&self) -> Option<Graph> {
        let [short, long] = &self.runs;
        let slope = long.graph.less(&short.graph)?;
        let fixed = short.graph.total().checked_sub(slope.total())?;
        (fixed <= FIXED_COST).then_some(slope)
    }

    fn agrees_with(&self, other: &Self) -> bool {
        let total = |pass: &Self| Some((pass.slope()?.total(), pass.runs[0].iterations));
        total(self).is_some() && total(self) == total(other)
    }

    /// Iterations that differ give a mean. With no other process, each run is a round, to show the spread.
    fn enter(self, ledger: &mut Ledger, is_alone: bool) {
        let slope = self.slope();
        ledger.is_uneven |= slope.is_none();
        let [mut short, long] = self.runs;
        let runs = match slope {
            Some(graph) => vec![Run { graph, ..short }],
            None if is_alone => vec![short, long],
            None => {
                short.graph.absorb(&long.graph);
                vec![Run { iterations: short.iterations + long.iterations, ..short }]
            }
        };
        self.mappings.into_iter().for_each(|mapping| ledger.map(mapping));
        for run in runs {
            ledger.begin_round();
            ledger.add_iterations(run.iterations);
            run.graph.stacks(|stack, count| {
                ledger.charge(Account::Instructions, self.task, (stack, Completeness::Complete), count);
            });
        }
    }
}
