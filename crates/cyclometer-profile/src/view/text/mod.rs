//! The views as text for a terminal. Everything that a recording supplied is escaped.

mod annotate;
mod flat;
mod names;
mod outline;
mod summary;

use std::path::PathBuf;

pub use annotate::annotate;
pub(crate) use annotate::source_remark;
use cyclometer::{Amount, Unit};
pub use flat::flat;
pub(crate) use flat::main_route;
pub use names::fitted;
pub(crate) use names::{brief, clipped, without_arguments};
pub use outline::{Direction, outline};
pub(crate) use summary::{FEW_SAMPLES, list_problems, losses};
pub use summary::{caveats, heading, page, warning};

use super::{Cost, NamedProfile, Place, Subject, View};

/// How much a view shows.
#[derive(Clone, Debug)]
pub struct Layout {
    /// Rows below this share are summed up in one.
    pub least_share: f64,
    /// Of a flat view.
    pub most_rows: usize,
    /// Of the reasons why symbols are missing. Modules that share a reason count as one.
    pub most_problems: usize,
    /// Whether a flat view ranks by total cost.
    pub by_total: bool,
    /// Paths under it are shown relative to it.
    pub directory: Option<PathBuf>,
}

impl Default for Layout {
    fn default() -> Self {
        let directory = std::env::current_dir().ok();
        Self { least_share: 0.005, most_rows: 20, most_problems: 6, by_total: false, directory }
    }
}

impl Layout {
    /// A source file's path, as short as it can be.
    pub fn path<'a>(&self, file: &'a str) -> &'a str {
        let directory = self.directory.as_deref().filter(|directory| directory.parent().is_some());
        let inside = directory.and_then(|directory| std::path::Path::new(file).strip_prefix(directory).ok());
        // The commit in the paths of Rust's library is 40 digits that tell the reader nothing.
        let library = file.strip_prefix("/rustc/").and_then(|rest| rest.split_once(['/', '\\']));
        inside.and_then(|path| path.to_str()).or(library.map(|(_, path)| path)).unwrap_or(file)
    }

    fn label(&self, named: &NamedProfile, subject: Subject) -> String {
        match subject {
            Subject::Place(Place::Line(file, line)) => format!("{}:{line}", self.path(named.file(file))),
            Subject::Function(id) if named.function(id).is_inlined => {
                format!("{} (inlined)", names::fitted(&named.function(id).name))
            }
            _ => names::fitted(&subject.name(named)).into_owned(),
        }
    }
}

/// A share, marked as the estimate that it is. No samples is no evidence of no cost, so that is left blank.
fn estimate(view: &View<'_>, cost: Cost) -> String {
    if cost.samples == 0 { String::new() } else { share(view.share(cost).max(f64::MIN_POSITIVE), false) }
}

/// A part of a whole, from 0 to 1, as a percentage. Nothing at all is left blank.
pub(crate) fn share(part: f64, is_exact: bool) -> String {
    match part * 100.0 {
        0.0 => String::new(),
        percent if percent < 0.05 => "<0.1%".to_owned(),
        percent => format!("{}{percent:.1}%", if is_exact { "" } else { "≈" }),
    }
}

/// The line under a table that shows at most `shown` of `all` rows.
pub(crate) fn more(all: usize, shown: usize) -> String {
    if all > shown { format!("… and {} more\n", count((all - shown) as u64)) } else { String::new() }
}

/// With its thousands apart.
pub fn count(number: u64) -> String {
    Unit::Events.show(Amount::Count(number))
}

/// Such as `1 sample` or `1,000 samples`.
pub fn counted(number: u64, noun: &str) -> String {
    format!("{} {noun}{}", count(number), if number == 1 { "" } else { "s" })
}
