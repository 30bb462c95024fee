//! The edge at which programs are run. Each method does one thing and decides nothing.

use std::ffi::OsString;
use std::io;
use std::path::PathBuf;
use std::time::Duration;

/// A program to run.
#[derive(Clone, Debug)]
pub struct Invocation {
    /// Its path.
    pub program: PathBuf,
    /// Without the program's name.
    pub arguments: Vec<OsString>,
    /// Its `TMPDIR`, where that is not ours.
    pub temporary_directory: Option<PathBuf>,
}

/// What a program that has ended left.
#[derive(Clone, Debug, Default)]
pub struct Finished {
    /// Its exit code, or 128 and its signal.
    pub status: i32,
    /// Its standard output.
    pub output: String,
    /// Its standard error.
    pub errors: String,
}

/// A request to stop.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Interrupt {
    /// Ctrl-C at the terminal, which the started program got too.
    Shared,
    /// A signal to this process.
    OursAlone,
}

/// Runs programs.
pub trait Processes {
    /// Runs one to its end, with no input.
    fn run(&mut self, invocation: &Invocation) -> io::Result<Finished>;
    /// Starts one on this process's streams, or with its output sent to standard error.
    fn start(&mut self, invocation: &Invocation, keeps_stdout_clear: bool) -> io::Result<()>;
    /// The started program's status, if it ends within `limit`.
    fn wait(&mut self, limit: Duration) -> io::Result<Option<i32>>;
    /// Sends it SIGINT.
    fn press_ctrl_c(&mut self);
    /// Ends it by force, with what it started.
    fn kill(&mut self);
    /// The request made since the last call, if any.
    fn interrupt(&mut self) -> Option<Interrupt>;
}

impl Invocation {
    /// With our own `TMPDIR`.
    pub fn new(program: impl Into<PathBuf>, arguments: &[&str]) -> Self {
        let arguments = arguments.iter().map(OsString::from).collect();
        Self { program: program.into(), arguments, temporary_directory: None }
    }
}

impl Finished {
    /// xctrace writes some of its errors to standard output.
    pub fn complaint(&self) -> String {
        let mut lines = self.errors.lines().chain(self.output.lines()).map(str::trim);
        lines.find(|line| !line.is_empty()).map_or_else(|| format!("status {}", self.status), String::from)
    }
}
