//! Which branches are taken most, and which are mispredicted.
//!
//! [`HotBranches`] reads a recording of `cyclometer record --branches` or `perf record -b`, one of Arm SPE, or an
//! ETL file with LBR records.

mod collect;
mod text;

use std::fmt;
use std::path::Path;

#[doc(hidden)]
pub use collect::{Collected, Collector};
use cyclometer::Reason;

use crate::error::Unreadable;
use crate::input;
use crate::symbols::Search;
use crate::view::text::Layout;
use crate::view::{CodePlace, Inlined, NamedProfile};

/// The branch records of a recording, by source line. It displays as `cyclometer report --branches` does.
///
/// The hardware records only branches that were taken, and only those just before each sample, so every share is an
/// estimate.
///
/// ```no_run
/// # use cyclometer_profile::HotBranches;
/// let branches = HotBranches::open("perf.data")?;
/// for line in branches.mispredicted().iter().take(3) {
///     println!("{}: {:?} of {} mispredicted", line.code, line.mispredicted, line.taken);
/// }
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone, Debug)]
pub struct HotBranches {
    event: String,
    other_events: Vec<String>,
    samples: u64,
    taken: u64,
    mispredicted: Result<u64, Reason>,
    lines: Vec<BranchLine>,
    caveats: Vec<Reason>,
    problems: Vec<Reason>,
}

/// The recorded branches that leave one source line.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct BranchLine {
    /// The line.
    pub code: CodePlace,
    /// How many.
    pub taken: u64,
    /// Their part of all recorded branches, from 0 to 1.
    pub share: f64,
    /// How many of them. Absent where the hardware does not tell.
    pub mispredicted: Option<u64>,
    /// Where they went and how often, the commonest first.
    pub targets: Vec<(CodePlace, u64)>,
}

impl HotBranches {
    /// Reads a perf.data or an ETL file. It fails if no sample has a branch record.
    pub fn open(path: impl AsRef<Path>) -> Result<Self, Unreadable> {
        let search = Search { recorded_at: input::recorded_at(path.as_ref()), ..Search::default() };
        let mut collector = Collector::default();
        input::read_with(path.as_ref(), &search, &mut collector, &mut |_| {})?;
        Self::of_collected(collector, search)
    }

    /// From a perf.data in memory.
    pub(crate) fn of_saved(file: &[u8]) -> Result<Self, Unreadable> {
        let mut collector = Collector::default();
        crate::perf::read(&mut std::io::Cursor::new(file), &mut collector)?;
        Self::of_collected(collector, Search::default())
    }

    fn of_collected(collector: Collector, search: Search) -> Result<Self, Unreadable> {
        let (profile, collected) = collector.finish();
        Self::of(&NamedProfile::new(profile, search, Inlined::default(), &mut || {}), &collected, None, &[])
    }

    /// What was sampled: of several events, the one with the most branches.
    pub fn event(&self) -> &str {
        &self.event
    }

    /// How many of its samples have branch records.
    pub fn samples(&self) -> u64 {
        self.samples
    }

    /// How many branches they hold.
    pub fn taken(&self) -> u64 {
        self.taken
    }

    /// How many of those were mispredicted.
    pub fn mispredictions(&self) -> Result<u64, &Reason> {
        self.mispredicted.as_ref().copied()
    }

    /// The most often taken first.
    pub fn lines(&self) -> &[BranchLine] {
        &self.lines
    }

    /// The lines that have mispredictions, the one with the most first.
    pub fn mispredicted(&self) -> Vec<&BranchLine> {
        let mut lines: Vec<_> = self.lines.iter().filter(|line| line.mispredicted > Some(0)).collect();
        lines.sort_by_key(|line| std::cmp::Reverse(line.mispredicted));
        lines
    }

    /// Whatever weakens the result, such as lost samples or missing symbols.
    pub fn warnings(&self) -> impl Iterator<Item = &Reason> {
        self.caveats.iter().chain(&self.problems)
    }
}

impl fmt::Display for HotBranches {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&self.text(&Layout::default()))
    }
}
