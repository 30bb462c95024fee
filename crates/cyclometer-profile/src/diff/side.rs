//! What is known of one version of a program.

use std::path::PathBuf;
use std::time::SystemTime;

use crate::record::{Event, WeightUnit};
use crate::view::View;

/// What the weights of a side's samples count.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Measure {
    /// Instructions.
    Instructions,
    /// Nanoseconds, on a CPU or waiting.
    Time,
    /// Occurrences of the event with this name.
    Events(String),
    /// Samples, of a recording that gives no weights.
    Samples,
}

impl Measure {
    /// What an event's samples weigh.
    pub fn of(event: &Event) -> Self {
        match event.unit {
            WeightUnit::Nanoseconds => Self::Time,
            WeightUnit::Samples => Self::Samples,
            WeightUnit::Occurrences if event.name.split([':', '/']).any(|part| part == "instructions") => {
                Self::Instructions
            }
            WeightUnit::Occurrences => Self::Events(event.name.clone()),
        }
    }

    /// For people, and for JSON.
    pub fn name(&self) -> &str {
        match self {
            Self::Instructions => "instructions",
            Self::Time => "time",
            Self::Events(name) => name,
            Self::Samples => "samples",
        }
    }
}

/// One stretch of measuring.
#[derive(Clone, Debug)]
pub struct Round<'a> {
    /// They are added: time on a CPU and time off it, say. Rounds may share a profile, as events of it.
    pub views: Vec<View<'a>>,
    /// How many iterations or runs the views cover.
    pub iterations: f64,
}

/// Which files are the user's, and where their text is.
#[derive(Clone, Debug, Default)]
pub struct Project {
    /// The user's files lie under it, as the compiler recorded them. Without it, they are all that no library
    /// seems to own, and are named from the current directory.
    pub root: Option<PathBuf>,
    /// Each stands for the root directory, and holds files as they were compiled. They are tried first.
    pub copies: Vec<PathBuf>,
    /// A file that changed after this is not the one that was compiled, and is not read.
    pub built_at: Option<SystemTime>,
}

/// One version. A round is paired in time with the other side's round of the same index.
#[derive(Clone, Debug)]
pub struct Side<'a> {
    /// Their profiles must be named with [`Inlined::ChargedToCaller`](crate::view::Inlined).
    pub rounds: Vec<Round<'a>>,
    /// Of every view.
    pub measure: Measure,
    /// Whether all was counted, and nothing sampled.
    pub is_exact: bool,
    /// Whether iterations differ, so that even a count that repeats is an estimate of their mean.
    pub is_uneven: bool,
    /// Its source.
    pub project: Project,
}
