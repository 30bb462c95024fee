//! From a verdict to the lines behind it.
//!
//! ```text
//! Entry ──► Movement ──► counts or samples ──diff──► Difference ─┬─► Explanation ──► Supplement
//!                  └───► counters ─────────────────► Kinds ──────┘
//! ```
//!
//! All of it comes after the verdicts and changes none. Whatever goes wrong becomes a [`Reason`].

mod benchmarks;
mod kind;
mod movement;
mod search;
mod supplement;

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::Path;

use cyclometer::{Cause, Reason};
use cyclometer_profile::engine::diff::Difference;

pub(crate) use benchmarks::Profiler;
pub(crate) use kind::{Counters, KERNEL_TIME, Kind};
pub(crate) use movement::{Extent, Movement, interval};
pub(crate) use supplement::{Supplement, rows_of};

/// What a profiling pass came to.
pub(crate) struct Finding<T> {
    pub(crate) costs: T,
    /// What counted or sampled.
    pub(crate) source: String,
    /// What weakens it.
    pub(crate) notes: Vec<Reason>,
}

/// Why one benchmark or command changed.
pub(crate) struct Explanation {
    pub(crate) kinds: Vec<Kind>,
    pub(crate) finding: Result<Finding<Difference>, Reason>,
}

/// One for each entry of a comparison, where it called for one.
pub(crate) type Explanations = Vec<Option<Explanation>>;

/// A source file that is newer than this is not the one that was compiled.
pub(crate) fn built_at(executable: &Path) -> Option<std::time::SystemTime> {
    executable.metadata().and_then(|file| file.modified()).ok()
}

/// A defect in explaining must not cost a gate its documents and its exit code.
pub(crate) fn contained<T>(work: impl FnOnce() -> Result<T, Reason>) -> Result<T, Reason> {
    catch_unwind(AssertUnwindSafe(work)).unwrap_or_else(|_| {
        Err(Reason::new(Cause::Failed, "the profiling pass panicked").with_remedy("report that as a bug"))
    })
}

/// Leaves only the lines that an edit or a wait tells from placement. Gives a note if any went.
pub(crate) fn keep_edited(difference: &mut Difference) -> Option<Reason> {
    let sum = |difference: &Difference| {
        difference.causes.iter().chain(&difference.savings).map(|cause| cause.absolute.value).sum::<f64>()
    };
    let (before, count) = (sum(difference), difference.causes.len() + difference.savings.len());
    for lines in [&mut difference.causes, &mut difference.savings] {
        lines.retain(|cause| cause.is_edited || cause.edit.is_some() || cause.is_waiting);
    }
    let kept = difference.causes.len() + difference.savings.len();
    difference.accounted =
        difference.accounted.filter(|_| kept > 0).map(|part| part * sum(difference) / before);
    let text = "lines with no edit near them are not named, since the placing of code alone can change their time this much";
    (kept < count).then(|| Reason::new(Cause::Imprecise, text))
}
