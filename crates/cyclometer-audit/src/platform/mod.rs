//! Which code is built for an arm64 Mac.

mod branch;
mod condition;
mod directive;
mod inclusion;
mod name;
mod path;

pub(crate) use branch::{Pruned, prune_branches};
pub(crate) use condition::go_constraint;
pub(crate) use directive::prune_directives;
pub(crate) use inclusion::{Includer, reach_of_headers};
pub(crate) use name::Platform;
pub(crate) use path::Layout;

/// Whether code is built, or a condition holds. An option that the audit cannot see is `Seldom` set.
///
/// `min` is "and", and `max` is "or".
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Reach {
    Never,
    Seldom,
    Usually,
    Always,
}

impl std::ops::Not for Reach {
    type Output = Self;

    fn not(self) -> Self {
        match self {
            Self::Never => Self::Always,
            Self::Seldom => Self::Usually,
            Self::Usually => Self::Seldom,
            Self::Always => Self::Never,
        }
    }
}
