//! Failures, each of one line.

use std::fmt;
use std::path::Path;

use cyclometer::table::NoTable;

/// Tables that could not be read, downloaded or installed.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Error(pub(crate) String);

impl Error {
    /// `place` is a file or a URL, as it is shown.
    pub(crate) fn damaged(place: &str, problem: impl fmt::Display) -> Self {
        Self(cyclometer_output::printable(&format!("{place} is damaged: {problem}")).into_owned())
    }

    /// For `map_err` on an operation such as "read".
    pub(crate) fn cannot<E: fmt::Display>(operation: &str, path: &Path) -> impl Fn(E) -> Self {
        move |cause| Self(format!("cannot {operation} {}: {cause}", path.display()))
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

impl std::error::Error for Error {}

impl From<Error> for NoTable {
    fn from(error: Error) -> Self {
        Self::Damaged(error.0)
    }
}

impl From<NoTable> for Error {
    fn from(lack: NoTable) -> Self {
        Self(lack.to_string())
    }
}
