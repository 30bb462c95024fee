//! Why a value or a capability falls short.

use std::fmt;
use std::sync::Arc;

/// The kind of obstacle, for programs to act on. [`Reason`] has the words for people.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Cause {
    /// The machine has no such hardware, or its hypervisor hides it.
    NoHardware,
    /// The machine has it, and the caller may not use it.
    NotPermitted,
    /// This CPU, system or target does not offer it.
    NotSupported,
    /// cyclometer does not implement it yet.
    NotBuilt,
    /// Something else holds the hardware, or a resource limit was reached.
    Busy,
    /// The counter ran for part of the window only.
    Multiplexed,
    /// The counter did not run, or too briefly to scale.
    NotCounted,
    /// The counter cannot see the event in the modes it may watch.
    Blind,
    /// The counter runs, yet does not move even on work that should move it.
    Dead,
    /// The source is sampled, coarse, or gives only a bound.
    Imprecise,
    /// The operating system failed in a way that has no better explanation.
    Failed,
}

impl Cause {
    /// The name used in JSON and CSV.
    pub fn name(self) -> &'static str {
        match self {
            Self::NoHardware => "no-hardware",
            Self::NotPermitted => "not-permitted",
            Self::NotSupported => "not-supported",
            Self::NotBuilt => "not-built",
            Self::Busy => "busy",
            Self::Multiplexed => "multiplexed",
            Self::NotCounted => "not-counted",
            Self::Blind => "blind",
            Self::Dead => "dead",
            Self::Imprecise => "imprecise",
            Self::Failed => "failed",
        }
    }
}

/// Why something is estimated, limited or missing, and what would help.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Reason(Arc<Parts>);

/// Shared, since one reason is often that of many values, and so that a value stays small.
#[derive(Clone, Debug, PartialEq, Eq)]
struct Parts {
    cause: Cause,
    text: String,
    remedy: Option<String>,
}

impl Reason {
    /// A reason with no remedy. `text` is one line that starts in lower case.
    pub fn new(cause: Cause, text: impl Into<String>) -> Self {
        Self::from_parts(cause, text.into(), None)
    }

    /// Adds the remedy: a command to paste, where one exists.
    #[must_use]
    pub fn with_remedy(self, remedy: impl Into<String>) -> Self {
        Self::from_parts(self.cause(), self.text().to_owned(), Some(remedy.into()))
    }

    #[inline(never)]
    fn from_parts(cause: Cause, text: String, remedy: Option<String>) -> Self {
        Self(Arc::new(Parts { cause, text, remedy }))
    }

    /// Says what the obstacle leaves, or leads to, before the obstacle itself.
    pub(crate) fn preceded_by(self, consequence: &str) -> Self {
        Self::from_parts(self.cause(), format!("{consequence}: {}", self.text()), self.0.remedy.clone())
    }

    /// Two obstacles that must both be removed.
    pub(crate) fn and(self, other: &Self) -> Self {
        let remedy = match (self.remedy(), other.remedy()) {
            (Some(first), Some(second)) => Some(format!("{first} && {second}")),
            (first, second) => first.or(second).map(String::from),
        };
        Self::from_parts(self.cause(), format!("{}; and {}", self.text(), other.text()), remedy)
    }

    /// The kind of obstacle.
    pub fn cause(&self) -> Cause {
        self.0.cause
    }

    /// The obstacle in words.
    pub fn text(&self) -> &str {
        &self.0.text
    }

    /// What would remove the obstacle.
    pub fn remedy(&self) -> Option<&str> {
        self.0.remedy.as_deref()
    }
}

impl std::error::Error for Reason {}

impl fmt::Display for Reason {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.text())?;
        match self.remedy() {
            Some(remedy) => write!(f, " (remedy: {remedy})"),
            None => Ok(()),
        }
    }
}
