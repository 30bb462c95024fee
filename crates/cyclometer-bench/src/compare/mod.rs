//! Comparing benchmarks: of two executables, within one suite, or with a saved baseline.
//!
//! Timing comes first, one benchmark at a time, so a side that crashes or hangs spoils one row. Only the
//! benchmarks that came through it are counted.

mod baseline;
mod counts;
mod evidence;
mod rivals;
mod roster;
mod stored;
mod times;
mod turns;

use std::time::{Duration, Instant};

use cyclometer::pin::{Guard, Pin};
use cyclometer::{Cause, Reason};
use cyclometer_compare::{Comparison, Criteria, Entry, Layout, Status, TIME};

pub use self::baseline::Baselines;
pub(crate) use self::baseline::Keeper;
pub(crate) use self::stored::Stored;
use crate::metrics::catalog::{self, Class};
use crate::options::UsageError;
use crate::progress::Progress;
use crate::worker::{Address, Program};

/// One bench target on both sides.
#[derive(Clone, Debug)]
pub struct Match {
    /// Goes before the name of each benchmark.
    pub prefix: String,
    /// The baseline's and the candidate's executables. One is absent if the target was added or removed.
    pub sides: [Option<Program>; 2],
}

/// The settings of a comparison.
#[derive(Clone, Debug, Default)]
pub struct Contest {
    /// What is judged.
    pub criteria: Criteria,
    /// The most time for the pairs of one benchmark.
    pub budget: Option<Duration>,
    /// How long a side may take to answer.
    pub time_limit: Option<Duration>,
    /// Shows no progress.
    pub is_quiet: bool,
    /// Where to run. Whoever reports the comparison applies it.
    pub pin: Option<Pin>,
}

/// One entry, and what has been measured for it.
struct Bout {
    entry: Entry,
    /// Where each side has the benchmark.
    addresses: [Address; 2],
    /// Its place in the order in which each side registers its cases.
    positions: [usize; 2],
    /// The iterations in each turn, on the baseline's side.
    turn_iterations: u64,
    /// Some process was timed without its own copy of its code.
    are_pages_shared: bool,
    /// What each round of counting found on each side.
    counts: Vec<[Stored; 2]>,
}

impl Bout {
    fn new(entry: Entry, addresses: [Address; 2], positions: [usize; 2]) -> Self {
        Self { entry, addresses, positions, turn_iterations: 0, are_pages_shared: false, counts: Vec::new() }
    }

    fn is_on(&self) -> bool {
        self.entry.status == Status::Compared
    }
}

/// Two executables, or one twice, with what all their benchmarks share.
struct Arena<'a> {
    contest: &'a Contest,
    programs: [&'a Program; 2],
    /// The sides are two benchmarks of one executable.
    is_one_suite: bool,
    /// How many comparisons share the risk.
    entries: usize,
    progress: &'a Progress,
}

const USUAL_BUDGET: Duration = Duration::from_secs(2);
const SIDES: [&str; 2] = ["baseline", "candidate"];

impl Contest {
    /// Compares every benchmark of each match. `sides` names the baseline and the candidate.
    pub fn run(&self, matches: &[Match], sides: [String; 2]) -> Result<Comparison, UsageError> {
        self.check()?;
        let progress = Progress::new(self.is_quiet);
        let mut rosters = Vec::new();
        for each in matches {
            rosters.push(roster::draw_up(self, each)?);
        }
        let entries = rosters.iter().flatten().filter(|bout| bout.is_on()).count();
        for (each, bouts) in matches.iter().zip(&mut rosters) {
            if let [Some(baseline), Some(candidate)] = &each.sides {
                let programs = [baseline, candidate];
                Arena { contest: self, programs, is_one_suite: false, entries, progress: &progress }
                    .hold(bouts);
            }
        }
        progress.clear();
        crate::journal::reported();
        let mut entries = Vec::new();
        for bouts in rosters {
            entries.extend(bouts.into_iter().map(|bout| bout.entry));
        }
        self.conclude(sides, Vec::new(), entries)
    }

    /// Pins this process, if that was asked for.
    pub fn hold_pin(&self) -> Result<Option<Guard>, cyclometer::Error> {
        self.pin.as_ref().map(Pin::apply).transpose()
    }

    /// Refuses a gate on a metric that only explains.
    pub fn check(&self) -> Result<(), UsageError> {
        for limit in &self.criteria.limits {
            let name = limit.metric.as_ref().unwrap_or(&self.criteria.metric);
            if catalog::find(name).is_some_and(|metric| metric.class == Class::Diagnostic) {
                return Err(UsageError(format!(
                    "--fail-above: {name} is diagnostic, so it cannot be a gate"
                )));
            }
        }
        Ok(())
    }

    fn conclude(
        &self,
        sides: [String; 2],
        mut header: Vec<String>,
        mut entries: Vec<Entry>,
    ) -> Result<Comparison, UsageError> {
        let deciding = self.criteria.deciding();
        let is_compared = entries.iter().any(|entry| entry.status == Status::Compared);
        for metric in deciding.iter().filter(|_| is_compared) {
            if entries.iter().all(|entry| entry.figure(metric).is_none()) {
                return Err(UsageError(format!(
                    "no benchmark has the metric {metric:?}; --list-metrics lists them"
                )));
            }
        }
        header.extend(evidence::sources(&mut entries, &deciding));
        Ok(Comparison { sides, criteria: self.criteria.clone(), layout: Layout::Lines, header, entries })
    }

    /// For one benchmark.
    pub fn budget(&self) -> Duration {
        self.budget.unwrap_or(USUAL_BUDGET)
    }

    /// A slow body still gets the fewest pairs that can decide anything, unless the budget was cut.
    fn may_overrun(&self) -> bool {
        self.budget() >= USUAL_BUDGET
    }

    /// For one answer.
    pub fn time_limit(&self) -> Duration {
        self.time_limit.unwrap_or(Duration::from_secs(60))
    }

    fn deadline(&self) -> Instant {
        Instant::now() + self.time_limit()
    }

    /// What a side's trouble means for its entry.
    fn blame(&self, side: usize, reason: &Reason) -> Status {
        let side = SIDES[side];
        match reason.cause() {
            Cause::NotCounted => Status::Skipped(format!("in the {side} it was {}", reason.text())),
            Cause::Busy => {
                let text = format!("the {side} hung: it gave no answer in {:?}", self.time_limit());
                Status::Failed(
                    Reason::new(Cause::Failed, text).with_remedy("raise --time-limit if it is only slow"),
                )
            }
            _ => Status::Failed(crate::instructions::preceded(&format!("the {side} failed: "), reason)),
        }
    }
}

impl Arena<'_> {
    fn hold(&self, bouts: &mut [Bout]) {
        turns::time(self, bouts);
        counts::count(self, bouts);
        let has_moved = |bout: &Bout| bout.entry.verdict(TIME).has_moved();
        let differ = bouts.iter().any(has_moved) && (self.is_one_suite || self.are_different_files());
        for bout in bouts {
            evidence::weigh(&mut bout.entry, differ.then_some(bout.turn_iterations));
            if bout.are_pages_shared {
                evidence::suspect_pages(&mut bout.entry);
            }
        }
    }

    fn are_different_files(&self) -> bool {
        let [baseline, candidate] = self.programs.map(|program| std::fs::read(&program.path).ok());
        baseline != candidate
    }
}
