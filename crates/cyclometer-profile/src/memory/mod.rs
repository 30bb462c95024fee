//! Which data is slow, and where it lives.
//!
//! [`MemoryAccesses`] reads a recording of `cyclometer mem record` or `perf mem record`.

mod collect;
mod figures;
mod latency;
mod regions;
mod sharing;
mod summary;
mod text;

use std::fmt;
use std::path::Path;

#[doc(hidden)]
pub use collect::{Collected, Collector, Listed};
use cyclometer::topology::NodeId;
use cyclometer::{ProcessId, Reason, ThreadId, Value};
pub use figures::Figures;
pub use latency::{Latency, LatencyBucket};
pub use regions::{Data, DataKind};
pub use sharing::{ContendedLine, Sharing, Touch};
#[doc(hidden)]
pub use summary::Choices;

pub use crate::data_source::{AccessKind, MemoryLevel};
use crate::error::Unreadable;
use crate::input;
use crate::symbols::Search;
use crate::view::text::Layout;
use crate::view::{CodePlace, Inlined, NamedProfile};

/// The data accesses of a recording. It displays as `cyclometer mem report` does.
///
/// Shares and percentiles weigh each sample by its period, and are estimates unless the [total](Self::total) is
/// exact. A part that the recording cannot tell is a [`Reason`].
///
/// ```no_run
/// # use cyclometer_profile::MemoryAccesses;
/// let accesses = MemoryAccesses::open("perf.data")?;
/// for row in accesses.data().iter().take(3) {
///     println!("{:.0}% touch {}, mostly from {}", row.figures.share * 100.0, row.data.name, row.code);
/// }
/// match accesses.latency() {
///     Ok(latency) => println!("one in a hundred takes {} cycles", latency.p99),
///     Err(reason) => println!("{reason}"),
/// }
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone, Debug)]
pub struct MemoryAccesses {
    origin: Origin,
    events: Vec<(String, u64)>,
    other_events: Vec<(String, u64)>,
    all: Figures,
    total: Value,
    levels: Result<Vec<LevelRow>, Reason>,
    latency: Result<Latency, Reason>,
    tlb: Result<Tlb, Reason>,
    page_sizes: Vec<(u64, u64)>,
    lines: Vec<LineRow>,
    data: Vec<DataRow>,
    threads: Vec<ThreadRow>,
    nodes: Result<Vec<NodeRow>, Reason>,
    contended: Result<Vec<ContendedLine>, Reason>,
    caveats: Vec<Reason>,
    problems: Vec<Reason>,
}

/// What caught the accesses.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
#[non_exhaustive]
pub enum Origin {
    /// The CPU sampled loads and stores, as with IBS, PEBS or SPE.
    Hardware,
    /// A hardware watchpoint.
    Watchpoint,
    /// Page faults, which are mostly the first touch of a page.
    PageFaults,
}

impl Origin {
    /// `hardware`, `watchpoint` or `page-faults`.
    pub fn name(self) -> &'static str {
        match self {
            Self::Hardware => "hardware",
            Self::Watchpoint => "watchpoint",
            Self::PageFaults => "page-faults",
        }
    }
}

/// The accesses that one level served.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct LevelRow {
    /// The level.
    pub level: MemoryLevel,
    /// Their sums.
    pub figures: Figures,
    /// Its part of all loads, from 0 to 1. Absent if no load was sampled.
    pub load_share: Option<f64>,
    /// Its part of all stores.
    pub store_share: Option<f64>,
}

/// How the translation of addresses went.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Tlb {
    /// Those that tell.
    pub samples: u64,
    /// Those of them that missed every TLB.
    pub misses: u64,
    /// The part of the accesses that missed, from 0 to 1.
    pub miss_share: f64,
}

/// The accesses of one source line, with those of the standard-library code that it called.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct LineRow {
    /// The line.
    pub code: CodePlace,
    /// Their sums.
    pub figures: Figures,
    /// The data that costs it most.
    pub data: Data,
}

/// The accesses to one variable or region.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct DataRow {
    /// What they touched.
    pub data: Data,
    /// Their sums.
    pub figures: Figures,
    /// The line that it costs most.
    pub code: CodePlace,
}

/// The accesses of one thread.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct ThreadRow {
    /// Its process.
    pub process: ProcessId,
    /// Its id.
    pub thread: ThreadId,
    /// Its last name.
    pub name: Option<String>,
    /// Their sums.
    pub figures: Figures,
}

/// The accesses to the pages of one NUMA node.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct NodeRow {
    /// Absent for pages whose node was not found.
    pub node: Option<NodeId>,
    /// Their sums.
    pub figures: Figures,
}

impl MemoryAccesses {
    /// Reads a perf.data. It fails if no sample tells of data.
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
        let (profile, collected) = collector.finish(&search);
        let named = NamedProfile::new(profile, search, Inlined::default(), &mut || {});
        Self::of(&named, &collected, &Choices::default())
    }

    /// What caught the accesses. Of several kinds of event in one recording, the most telling is shown.
    pub fn origin(&self) -> Origin {
        self.origin
    }

    /// The name of each event that is shown, and its samples.
    pub fn events(&self) -> &[(String, u64)] {
        &self.events
    }

    /// How many samples those events have. IBS and SPE also sample instructions that touch no data.
    pub fn samples(&self) -> u64 {
        self.events.iter().fold(0, |sum, (_, samples)| samples.saturating_add(sum))
    }

    /// How many of them touched no data.
    pub fn samples_without_access(&self) -> u64 {
        self.samples().saturating_sub(self.all.samples)
    }

    /// The sums of the samples that are accesses.
    pub fn figures(&self) -> &Figures {
        &self.all
    }

    /// How many accesses the samples stand for. It is exact only if each was recorded and none was lost.
    pub fn total(&self) -> &Value {
        &self.total
    }

    /// The nearest level first.
    pub fn levels(&self) -> Result<&[LevelRow], &Reason> {
        self.levels.as_deref()
    }

    /// Of loads, or of stores if no load has one.
    pub fn latency(&self) -> Result<&Latency, &Reason> {
        self.latency.as_ref()
    }

    /// The misses of the TLB.
    pub fn tlb(&self) -> Result<&Tlb, &Reason> {
        self.tlb.as_ref()
    }

    /// Each size of page in bytes, and its samples. Empty if the recording has no sizes.
    pub fn page_sizes(&self) -> &[(u64, u64)] {
        &self.page_sizes
    }

    /// The highest share of the latency first, then that of the accesses.
    pub fn lines(&self) -> &[LineRow] {
        &self.lines
    }

    /// In the order of [`lines`](Self::lines).
    pub fn data(&self) -> &[DataRow] {
        &self.data
    }

    /// In the order of [`lines`](Self::lines).
    pub fn threads(&self) -> &[ThreadRow] {
        &self.threads
    }

    /// By where the pages lay, never by the CPU's word "remote".
    pub fn nodes(&self) -> Result<&[NodeRow], &Reason> {
        self.nodes.as_deref()
    }

    /// The cache lines that threads fight over, the worst first.
    pub fn contended_lines(&self) -> Result<&[ContendedLine], &Reason> {
        self.contended.as_deref()
    }

    /// Whatever weakens the result, such as lost samples or missing symbols.
    pub fn warnings(&self) -> impl Iterator<Item = &Reason> {
        self.caveats.iter().chain(&self.problems)
    }
}

impl fmt::Display for MemoryAccesses {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&self.text(&Layout { most_rows: Self::USUAL_ROWS, ..Layout::default() }))
    }
}
