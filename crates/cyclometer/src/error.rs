//! Failures that end a call. What a machine merely cannot count is a [`Reason`](crate::Reason).

use std::ffi::OsString;
use std::{fmt, io};

/// A request that is wrong, or an operation that failed. It displays as one line.
#[derive(Debug)]
#[non_exhaustive]
pub enum Error {
    /// An event list does not follow the syntax.
    #[non_exhaustive]
    Syntax {
        /// The list as given.
        input: String,
        /// Where the problem is, in characters, counted from 1.
        column: usize,
        /// What is wrong there.
        problem: String,
    },
    /// No event, PMU or term has this name.
    #[non_exhaustive]
    Unknown {
        /// What kind of thing was looked for.
        kind: &'static str,
        /// The name as given.
        name: String,
        /// Similar names that do exist, best first.
        nearest: Vec<String>,
        /// What might supply the name.
        advice: Option<String>,
    },
    /// An event is well formed, yet cannot be encoded.
    #[non_exhaustive]
    Encoding {
        /// The event as given.
        event: String,
        /// What is wrong with it.
        problem: String,
    },
    /// A metric's name or formula is wrong, or its table is.
    #[non_exhaustive]
    Metric {
        /// The metric's name.
        name: String,
        /// What is wrong with it.
        problem: String,
    },
    /// The target does not exist, or does not suit the request.
    #[non_exhaustive]
    Target {
        /// What is wrong with it.
        problem: String,
    },
    /// A command could not be started.
    #[non_exhaustive]
    Launch {
        /// The program as given.
        program: OsString,
        /// The operating system's answer.
        source: io::Error,
    },
    /// A system call failed where nothing else can stand in for it.
    #[non_exhaustive]
    System {
        /// What was being done.
        operation: &'static str,
        /// The operating system's answer.
        source: io::Error,
    },
}

impl Error {
    pub(crate) fn target(problem: impl Into<String>) -> Self {
        Self::Target { problem: problem.into() }
    }

    pub(crate) fn metric(name: &str, problem: String) -> Self {
        Self::Metric { name: name.to_owned(), problem }
    }

    pub(crate) fn unknown<S: AsRef<str>>(
        kind: &'static str,
        name: &str,
        known: impl IntoIterator<Item = S>,
    ) -> Self {
        Self::Unknown {
            kind,
            name: name.to_owned(),
            nearest: crate::event::nearest(name, known),
            advice: None,
        }
    }

    /// Adds what might supply an unknown name.
    pub(crate) fn advising(mut self, text: Option<String>) -> Self {
        if let Self::Unknown { advice, .. } = &mut self {
            *advice = text;
        }
        self
    }

    pub(crate) fn encoding(event: &str, problem: String) -> Self {
        Self::Encoding { event: event.to_owned(), problem }
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Syntax { input, column, problem } => {
                write!(f, "bad event syntax at column {column} of {input:?}: {problem}")
            }
            Self::Unknown { kind, name, nearest, advice } => {
                write!(f, "unknown {kind} {name:?}")?;
                if !nearest.is_empty() {
                    write!(f, "; nearest: {}", nearest.join(", "))?;
                }
                advice.iter().try_for_each(|advice| write!(f, "; {advice}"))
            }
            Self::Encoding { event, problem } => write!(f, "cannot encode {event:?}: {problem}"),
            Self::Metric { name, problem } => write!(f, "cannot use the metric {name:?}: {problem}"),
            Self::Target { problem } => f.write_str(problem),
            Self::Launch { program, source } => {
                write!(f, "cannot run {program:?}: {source}")?;
                let path = std::path::Path::new(program);
                // The system says the same of a missing program and of its missing interpreter.
                if source.kind() == io::ErrorKind::NotFound && path.components().count() > 1 && path.is_file()
                {
                    f.write_str("; it exists, so its interpreter is missing, or its #! line ends in CRLF")?;
                }
                Ok(())
            }
            Self::System { operation, source } => write!(f, "cannot {operation}: {source}"),
        }
    }
}

impl std::error::Error for Error {}
