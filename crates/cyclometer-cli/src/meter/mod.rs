//! What one iteration of one benchmark costs, by call stack.
//!
//! Bench executables are driven from outside, through their worker protocol. Every method gives rounds of
//! bare stacks to a ledger, which names them and leaves the harness out:
//!
//! ```text
//! callgrind, stepping ──► graph ──counting──┐
//!                                           ├──► ledger ──► Costs
//! tracer, recording ──sampling──────────────┘
//! ```

mod accesses;
mod callgrind;
mod counting;
mod graph;
mod ledger;
mod names;
mod recording;
mod runner;
mod sampling;
mod stepping;
mod stopwatch;
#[cfg(all(test, target_os = "linux", target_arch = "x86_64"))]
mod tests;
mod tracer;

use std::time::{Duration, Instant};

use cyclometer::Reason;
use cyclometer_bench::engine::{Address, Errand, Printing, Program, Reply, Worker};
use cyclometer_profile::MemoryAccesses;

pub(crate) use self::ledger::Costs;
use self::ledger::Ledger;
use self::names::Names;

/// Measures benchmarks. It keeps the symbols that it has read, so one should serve a whole run.
pub(crate) struct Meter {
    names: Names,
    time_limit: Duration,
}

/// One benchmark's costs in each of the executables that were given.
pub(crate) struct Measured {
    pub(crate) source: &'static str,
    pub(crate) sides: Vec<Costs>,
    /// What weakens them.
    pub(crate) notes: Vec<Reason>,
}

/// What is to be measured.
#[derive(Clone, Copy)]
struct Job<'a> {
    programs: &'a [&'a Program],
    address: &'a Address,
    budget: Duration,
    time_limit: Duration,
}

impl Meter {
    /// `time_limit` is how long a worker may take to answer.
    pub(crate) fn new(time_limit: Duration) -> Self {
        Self { names: Names::new(), time_limit }
    }

    /// Those that the arguments of a bench executable select, in order. Workloads have no iterations.
    pub(crate) fn benchmarks(&self, program: &Program) -> Result<Vec<Address>, Reason> {
        let worker = Worker::start(program, Errand::List, Printing::Discarded)?;
        let replies =
            worker.finish(&[], Instant::now() + self.time_limit).map_err(runner::with_time_limit)?;
        let address = |reply| if let Reply::Benchmark(address) = reply { Some(address) } else { None };
        Ok(replies.into_iter().filter_map(address).collect())
    }

    /// Instructions in user mode, by callgrind or else by stepping. `expected` is the most that an iteration
    /// has on any side, where that is known. It gives up at the end of `budget`, or may take a third more to
    /// confirm a count.
    pub(crate) fn count(
        &mut self,
        programs: &[&Program],
        address: &Address,
        expected: Option<f64>,
        budget: Duration,
    ) -> Result<Measured, Reason> {
        let job = Job { programs, address, budget, time_limit: self.time_limit };
        let (source, ledgers) = counting::count(job, expected)?;
        Ok(self.close(source, ledgers))
    }

    /// Elapsed time, on and off the CPU. The sides take turns, so their rounds are pairs. Only a body that
    /// is too slow for the fewest rounds takes longer than `budget`.
    pub(crate) fn sample(
        &mut self,
        programs: &[&Program],
        address: &Address,
        budget: Duration,
    ) -> Result<Measured, Reason> {
        let job = Job { programs, address, budget, time_limit: self.time_limit };
        let (source, ledgers) = sampling::sample(job, &mut self.names)?;
        Ok(self.close(source, ledgers))
    }

    /// The data accesses of about `budget` of running, the iterations in that, and what weakens them.
    pub(crate) fn accesses(
        &self,
        program: &Program,
        address: &Address,
        budget: Duration,
    ) -> Result<(MemoryAccesses, u64, Option<Reason>), Reason> {
        accesses::sample(program, address, budget, self.time_limit).map_err(runner::with_time_limit)
    }

    fn close(&mut self, source: &'static str, ledgers: Vec<Ledger>) -> Measured {
        let mut measured = Measured { source, sides: Vec::new(), notes: Vec::new() };
        for ledger in ledgers {
            let (costs, notes) = ledger.close(&mut self.names);
            measured.sides.push(costs);
            for note in notes {
                if !measured.notes.contains(&note) {
                    measured.notes.push(note);
                }
            }
        }
        measured
    }
}
