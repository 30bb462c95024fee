//! A bench executable, and what a worker started from it is to do.

use std::ffi::OsString;
use std::path::PathBuf;
use std::process::Command;

use super::WORKER_FLAG;

pub(crate) const ERRAND_VARIABLE: &str = "CYCLOMETER_WORKER_ERRAND";

/// A bench executable, with all that it needs to run.
#[derive(Clone, Debug, Default)]
pub struct Program {
    /// It is not looked for on `PATH`.
    pub path: PathBuf,
    /// Where it runs, if not here.
    pub directory: Option<PathBuf>,
    /// Added to its environment.
    pub variables: Vec<(OsString, OsString)>,
    /// Filters, and the harness's options.
    pub args: Vec<OsString>,
}

/// It travels in the environment, which no argument parser of a bench executable can reject.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Errand {
    /// Run cases on request, with the heap moved on by this many bytes.
    Serve { heap_shift: usize },
    /// Name the cases that the filters select.
    List,
    /// Count the cases and metrics that its input names.
    Count,
}

impl Errand {
    pub const SERVE: Self = Self::Serve { heap_shift: 0 };

    pub(crate) fn named(text: &str) -> Self {
        match text {
            "list" => Self::List,
            "count" => Self::Count,
            _ => Self::Serve { heap_shift: text.parse::<u16>().unwrap_or(0).into() },
        }
    }

    fn name(self) -> String {
        match self {
            Self::Serve { heap_shift } => heap_shift.to_string(),
            Self::List => "list".to_owned(),
            Self::Count => "count".to_owned(),
        }
    }
}

impl Program {
    /// This executable, with the same arguments.
    pub(crate) fn own() -> Self {
        let path = std::env::current_exe().unwrap_or_default();
        Self { path, args: std::env::args_os().skip(1).collect(), ..Self::default() }
    }

    /// It comes as the last arguments of any `wrapper`.
    pub(super) fn command(&self, wrapper: Option<Command>, errand: Errand) -> Command {
        let path = std::path::absolute(&self.path).unwrap_or_else(|_| self.path.clone());
        let mut command = match wrapper {
            Some(mut wrapper) => {
                wrapper.arg(path);
                wrapper
            }
            None => Command::new(path),
        };
        if let Some(directory) = &self.directory {
            command.current_dir(directory);
        }
        command.envs(self.variables.iter().cloned()).env(ERRAND_VARIABLE, errand.name());
        command.arg(WORKER_FLAG).args(&self.args);
        command
    }
}
