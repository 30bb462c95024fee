//! The result that the library's users get: the hottest functions and lines, as plain data.

use std::fmt;
use std::path::Path;
use std::time::SystemTime;

use cyclometer::{Cause, Reason};

use super::text::{self, Layout};
use super::{Charges, Grouping, Inlined, NamedProfile, Place, Sources, StackCounts, View, main_event};
use crate::error::Unreadable;
use crate::input;
use crate::profile::Profile;
use crate::sum::Summer;
use crate::symbols::Search;

/// Where the samples of a recording's main event fell. It displays as `cyclometer report` does.
///
/// Shares come from samples, so they are estimates.
///
/// ```no_run
/// # use cyclometer_profile::Hotspots;
/// let hotspots = Hotspots::open("perf.data")?;
/// for line in hotspots.lines().iter().take(3) {
///     println!("{:.0}% at {}:{}", line.share * 100.0, line.file, line.line);
/// }
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone, Debug, Default)]
pub struct Hotspots {
    event: Option<String>,
    samples: u64,
    complete_stacks: u64,
    functions: Vec<HotFunction>,
    lines: Vec<HotLine>,
    warnings: Vec<Reason>,
    text: String,
}

/// A function that was on a sampled stack. Standard-library code inlined into it counts as its own.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct HotFunction {
    /// Demangled. Code with no symbol is `[unknown in MODULE]`.
    pub name: String,
    /// The file name of its executable or library.
    pub module: Option<String>,
    /// Samples that fell in it.
    pub self_samples: u64,
    /// Samples that fell in it or in what it called.
    pub total_samples: u64,
    /// The part of the event spent in it, from 0 to 1.
    pub self_share: f64,
    /// The part of the event spent in it or in what it called, from 0 to 1.
    pub total_share: f64,
}

/// A source line, with the standard-library code that it called.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct HotLine {
    /// As the compiler recorded it.
    pub file: String,
    /// From 1.
    pub line: u32,
    /// The function that holds it.
    pub function: String,
    /// Samples charged to it.
    pub samples: u64,
    /// The part of the event charged to it, from 0 to 1.
    pub share: f64,
}

impl Hotspots {
    /// Reads a recording in any format that `cyclometer report` reads.
    pub fn open(path: impl AsRef<Path>) -> Result<Self, Unreadable> {
        let mut summer = Summer::new();
        input::read(path.as_ref(), &mut summer, &mut |_| {})?;
        Ok(Self::recorded_at(summer.finish(), input::recorded_at(path.as_ref())))
    }

    /// For a profile that was just taken.
    #[doc(hidden)]
    pub fn of(profile: Profile) -> Self {
        Self::recorded_at(profile, None)
    }

    fn recorded_at(profile: Profile, recorded_at: Option<SystemTime>) -> Self {
        let search = Search { recorded_at, ..Search::default() };
        let named = NamedProfile::new(profile, search, Inlined::default(), &mut || {});
        let Some(view) = main_event(&named.profile).and_then(|event| View::new(&named, event)) else {
            let warnings =
                named.profile.warnings.iter().map(|text| Reason::new(Cause::Failed, text)).collect();
            return Self { warnings, text: "no samples\n".into(), ..Self::default() };
        };
        let stacks = StackCounts::of(&view);
        let caveats = text::caveats(&view, &stacks);
        let layout = Layout::default();
        let table =
            text::flat(&view, Grouping::Function, &layout, &mut Sources::new(named.built_at(recorded_at)));
        Self {
            event: Some(view.event.name.clone()),
            samples: view.total.samples,
            complete_stacks: stacks.complete,
            functions: functions(&view),
            lines: lines(&view),
            text: text::page(&view, &stacks, &table, &layout),
            warnings: caveats.iter().chain(&named.problems).cloned().collect(),
        }
    }

    /// What was sampled. `None` if the recording names nothing.
    pub fn event(&self) -> Option<&str> {
        self.event.as_deref()
    }

    /// How many samples the event has.
    pub fn samples(&self) -> u64 {
        self.samples
    }

    /// How many of them have a stack that reaches the start of its thread. The others are missing from their
    /// outer callers' totals.
    pub fn complete_stacks(&self) -> u64 {
        self.complete_stacks
    }

    /// The highest `self_share` first.
    pub fn functions(&self) -> &[HotFunction] {
        &self.functions
    }

    /// The highest share first. Code built without line tables has none.
    pub fn lines(&self) -> &[HotLine] {
        &self.lines
    }

    /// Whatever weakens the result, such as lost samples or missing symbols.
    pub fn warnings(&self) -> impl Iterator<Item = &Reason> {
        self.warnings.iter()
    }
}

impl fmt::Display for Hotspots {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&self.text)
    }
}

fn functions(view: &View<'_>) -> Vec<HotFunction> {
    let rows = view.rows(Grouping::Function).into_iter();
    rows.map(|row| HotFunction {
        name: row.subject.name(view.named),
        module: row.subject.function().and_then(|id| view.named.module_name(id)).map(String::from),
        self_samples: row.own.samples,
        total_samples: row.total.samples,
        self_share: view.share(row.own),
        total_share: view.share(row.total),
    })
    .collect()
}

fn lines(view: &View<'_>) -> Vec<HotLine> {
    let charges = Charges::of(view).by_line().into_iter();
    charges
        .filter_map(|charge| {
            let Place::Line(file, line) = charge.place else { return None };
            Some(HotLine {
                file: view.named.file(file).to_owned(),
                line,
                function: view.named.function(charge.function).name.clone(),
                samples: charge.cost.samples,
                share: view.share(charge.cost),
            })
        })
        .collect()
}
