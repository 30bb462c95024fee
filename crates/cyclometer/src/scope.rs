//! What a value covers.

use std::borrow::Cow;
use std::fmt;

/// The processor modes that a value covers.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Modes {
    /// User code and the kernel's work for it.
    All,
    /// User code alone.
    User,
    /// The kernel alone.
    Kernel,
    /// The hypervisor alone.
    Hypervisor,
}

impl fmt::Display for Modes {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::All => "user+kernel",
            Self::User => "user only",
            Self::Kernel => "kernel only",
            Self::Hypervisor => "hypervisor only",
        })
    }
}

/// What a value really covers, which can be less than was asked for.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Scope {
    subject: Cow<'static, str>,
    modes: Option<Modes>,
}

impl Scope {
    pub(crate) const ALL_CPUS: &str = "all CPUs";
    /// The subject of the counters outside the cores.
    pub(crate) const MACHINE: &str = "whole machine";

    /// A scope for something that processor modes do not apply to, such as memory or wall time.
    #[doc(hidden)]
    pub fn of(subject: impl Into<Cow<'static, str>>) -> Self {
        Self { subject: subject.into(), modes: None }
    }

    /// The same subject, in the given modes.
    #[doc(hidden)]
    #[must_use]
    pub fn in_modes(self, modes: Modes) -> Self {
        Self { modes: Some(modes), ..self }
    }

    /// Whose work is covered, such as `calling thread only`.
    pub fn subject(&self) -> &str {
        &self.subject
    }

    /// Whether both cover the same work, in whatever modes.
    pub(crate) fn has_subject_of(&self, other: &Self) -> bool {
        let is_everything = |scope: &Self| matches!(scope.subject(), Self::ALL_CPUS | Self::MACHINE);
        self.subject == other.subject || (is_everything(self) && is_everything(other))
    }

    /// Which modes are covered, where that has a meaning.
    pub fn modes(&self) -> Option<Modes> {
        self.modes
    }
}

impl fmt::Display for Scope {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.subject)?;
        match self.modes {
            Some(modes) => write!(f, ", {modes}"),
            None => Ok(()),
        }
    }
}
