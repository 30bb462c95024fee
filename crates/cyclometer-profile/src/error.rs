//! Why a recording could not be read at all.

/// A recording of which nothing can be used. Damage after a usable start is a warning instead.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct Unreadable(pub String);
