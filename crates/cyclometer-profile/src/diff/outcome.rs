//! What a comparison finds. Every cost is per iteration, in the unit of the [`Measure`]. No text is escaped.

use super::Measure;

/// An estimate and its 95% interval. All three are equal for an exact count.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Interval {
    /// The estimate.
    pub value: f64,
    /// The lower end.
    pub low: f64,
    /// The upper end.
    pub high: f64,
}

/// A library function on the way from a line to its cost.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Call {
    /// The type and the method.
    pub function: String,
    /// Given for the innermost function of a dependency that has lines.
    pub file: Option<String>,
    /// In that file.
    pub line: Option<u32>,
}

/// A line that differs between the versions.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Edit {
    /// As in [`Cause::file`].
    pub file: String,
    /// In the candidate.
    pub line: u32,
    /// Empty if a line was only removed here.
    pub text: String,
    /// The baseline's text. Absent for a new line.
    pub was: Option<String>,
}

/// A line whose cost changed.
#[derive(Clone, Debug, PartialEq)]
pub struct Cause {
    /// The function that holds the line.
    pub function: String,
    /// Relative to the project, if it lies within.
    pub file: Option<String>,
    /// In the candidate. Absent where there are no line tables, and for code that is gone.
    pub line: Option<u32>,
    /// Absent where the source cannot be read or trusted.
    pub text: Option<String>,
    /// As a fraction of the baseline's total.
    pub change: f64,
    /// The change itself.
    pub absolute: Interval,
    /// What the work cost before, counting what only shifted here from other lines.
    pub baseline: f64,
    /// What it costs now, at the speed that the machine had for the baseline.
    pub candidate: f64,
    /// Whether it was counted, and every round agrees.
    pub is_exact: bool,
    /// Whether it is time off the CPU.
    pub is_waiting: bool,
    /// Whether the line's text differs between the versions.
    pub is_edited: bool,
    /// Whether the change is spread over the function, and this line only has the largest part.
    pub is_spread: bool,
    /// The calls under the line in which the change lies, outermost first.
    pub path: Vec<Call>,
    /// The line's own edit, or else the one that most likely made it pay.
    pub edit: Option<Edit>,
}

/// A function, as reached by one path in either version.
#[derive(Clone, Debug, PartialEq)]
pub struct CallNode {
    /// The candidate's name for it, if it has one.
    pub name: String,
    /// An index into [`CallTree::nodes`].
    pub parent: Option<usize>,
    /// Whether it is the user's code.
    pub is_user: bool,
    /// With all that it calls.
    pub baseline: f64,
    /// Likewise, at the speed that the machine had for the baseline.
    pub candidate: f64,
}

/// The calls of both versions, merged.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct CallTree {
    /// The first is the root. A parent comes before its children.
    pub nodes: Vec<CallNode>,
}

/// What one of the user's lines pays.
#[derive(Clone, Debug, PartialEq)]
pub struct LineCost {
    /// As in [`Cause::file`].
    pub file: String,
    /// In the candidate.
    pub line: u32,
    /// What its counterpart paid.
    pub baseline: f64,
    /// At the speed that the machine had for the baseline.
    pub candidate: f64,
    /// Whether its text differs between the versions.
    pub is_edited: bool,
}

/// One of the candidate's files.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct SourceText {
    /// As in [`Cause::file`].
    pub file: String,
    /// All of them.
    pub lines: Vec<String>,
}

/// What a total consists of.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Parts {
    /// On a CPU, outside the kernel.
    pub user: f64,
    /// In the kernel, as far as it was sampled.
    pub kernel: f64,
    /// Off the CPU.
    pub waiting: f64,
}

/// Where the cost of two versions differs.
#[derive(Clone, Debug)]
pub struct Difference {
    /// The candidate's.
    pub measure: Measure,
    /// Whether the totals were counted, and every round agrees.
    pub is_repeatable: bool,
    /// Whether the iterations are alike too.
    pub is_exact: bool,
    /// The baseline's total.
    pub baseline: f64,
    /// The candidate's total, as measured.
    pub candidate: f64,
    /// Of the baseline's total, and of the candidate's.
    pub parts: [Parts; 2],
    /// From one total to the other.
    pub change: Interval,
    /// By what factor the candidate's lines were all dearer alike. That is put down to the machine, and is taken
    /// out of every figure but the totals.
    pub drift: f64,
    /// The part of the change, less the drift, that the causes and savings come to. Absent if there are none, or
    /// if they cancel.
    pub accounted: Option<f64>,
    /// What got dearer, the largest first.
    pub causes: Vec<Cause>,
    /// What got cheaper, the largest first.
    pub savings: Vec<Cause>,
    /// What the reader must be told.
    pub notes: Vec<String>,
    /// By file and line.
    pub lines: Vec<LineCost>,
    /// The files of `lines` that can be read and trusted.
    pub sources: Vec<SourceText>,
    /// For a flame graph.
    pub calls: CallTree,
}

/// Where the cost of one version is. Every baseline figure in it is 0.
#[derive(Clone, Debug)]
pub struct HotSpots {
    /// Of every cost.
    pub measure: Measure,
    /// Whether the total was counted, and every round agrees.
    pub is_exact: bool,
    /// Of all lines.
    pub total: f64,
    /// The costliest lines, each as a change from nothing. [`Cause::change`] is its share of the total.
    pub spots: Vec<Cause>,
    /// By file and line.
    pub lines: Vec<LineCost>,
    /// The files of `lines` that can be read and trusted.
    pub sources: Vec<SourceText>,
    /// For a flame graph.
    pub calls: CallTree,
}
