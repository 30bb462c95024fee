//! Records with `xctrace`, the command line of Instruments, which needs Xcode and no root.
//!
//! ```text
//! record ──► trace ──export --toc──► how it ended, which tables ──export --xpath──► one table
//! ```

mod ending;
mod export;
mod processes;
#[cfg(test)]
mod sim;
#[cfg(test)]
mod tests;
mod tool;
mod workspace;

use std::ffi::OsString;
use std::io;
use std::path::{Path, PathBuf};
use std::time::Duration;

use cyclometer::{Cause, ProcessId, Reason};
pub use export::Recording;
pub use processes::{Finished, Interrupt, Invocation, Processes};
use workspace::Workspace;

/// It samples on a timer, which also works in a virtual machine.
pub const DEFAULT_TEMPLATE: &str = "Time Profiler";

/// How long an interrupt can go unnoticed.
const LONGEST_WAIT: Duration = Duration::from_millis(50);

/// Whose work is recorded. xctrace does not follow a process's children.
#[derive(Clone, Debug)]
pub enum Subject {
    /// A program to launch, then its arguments.
    Command(Vec<OsString>),
    /// A running process.
    Process(ProcessId),
    /// Every process.
    Everything,
}

/// One recording to make.
#[derive(Clone, Debug)]
pub struct Job {
    /// The name of one of Instruments' templates, or a file saved from it.
    pub template: OsString,
    /// Whom to record.
    pub subject: Subject,
    /// When xctrace stops by itself, and ends a launched program.
    pub time_limit: Option<Duration>,
    /// Sends the program's output, and xctrace's, to standard error.
    pub keeps_stdout_clear: bool,
    /// Where programs are looked for, as in `PATH`.
    pub search_path: OsString,
    /// The user's directory for temporary files.
    pub temporary_directory: PathBuf,
    /// Where xctrace is to write instead.
    pub trace_directory: Option<PathBuf>,
}

/// Why there is no recording.
#[derive(Debug, thiserror::Error)]
pub enum Failure {
    /// The program is missing, or is no executable.
    #[error("cannot run {0:?}: {1}")]
    Launch(OsString, io::Error),
    /// The user asked to stop, so nothing further should be started.
    #[error("{0}")]
    Interrupted(Reason),
    /// Anything else.
    #[error("{0}")]
    Other(Reason),
}

impl Job {
    /// With no time limit, in this process's environment.
    pub fn new(template: OsString, subject: Subject) -> Self {
        Self {
            template,
            subject,
            time_limit: None,
            keeps_stdout_clear: false,
            search_path: std::env::var_os("PATH").unwrap_or_default(),
            temporary_directory: std::env::temp_dir(),
            trace_directory: None,
        }
    }

    /// Runs xctrace until the subject ends, the time is up, or an interrupt comes.
    pub fn record(&self, processes: &mut dyn Processes) -> Result<Recording, Failure> {
        let subject = self.subject_arguments()?;
        let xctrace = tool::find(processes)?;
        tool::check_template(processes, &xctrace, &self.template)?;
        let parent = self.trace_directory.as_ref().unwrap_or(&self.temporary_directory);
        let workspace = Workspace::create(parent, &self.temporary_directory)?;
        let mut arguments: Vec<OsString> = vec!["record".into(), "--template".into(), self.template.clone()];
        arguments.extend(["--output".into(), workspace.trace().into(), "--no-prompt".into()]);
        if let Some(limit) = self.time_limit {
            arguments.extend(["--time-limit".into(), format!("{}ms", limit.as_millis().max(1)).into()]);
        }
        arguments.extend(subject);
        if processes.interrupt().is_some() {
            return Err(interrupted("before the recording began"));
        }
        processes
            .start(&workspace.invocation(&xctrace, arguments), self.keeps_stdout_clear)
            .map_err(|error| failure(Cause::Failed, format!("cannot run {}: {error}", xctrace.display())))?;
        let (status, was_interrupted) = supervise(processes)?;
        if !workspace.trace().exists() {
            return Err(self.why_no_trace(status, was_interrupted));
        }
        Recording::open(processes, self, xctrace, workspace, status, was_interrupted)
    }

    fn subject_arguments(&self) -> Result<Vec<OsString>, Failure> {
        Ok(match &self.subject {
            Subject::Process(process) => vec!["--attach".into(), process.to_string().into()],
            Subject::Everything => vec!["--all-processes".into()],
            Subject::Command(words) => {
                let (program, rest) =
                    words.split_first().ok_or_else(|| failure(Cause::Failed, "no command"))?;
                let path = tool::locate(Path::new(program), &self.search_path)
                    .map_err(|error| Failure::Launch(program.clone(), error))?;
                // xctrace has a directory of its own for this, which the program must not inherit.
                let mut variable = OsString::from("TMPDIR=");
                variable.push(&self.temporary_directory);
                let streams = ["--target-stdin", "-", "--target-stdout", "-", "--env"].map(OsString::from);
                let launch = [variable, "--launch".into(), "--".into(), path.into()];
                streams.into_iter().chain(launch).chain(rest.iter().cloned()).collect()
            }
        })
    }

    /// xctrace shares its streams with the program, so its own words went straight to the user.
    fn why_no_trace(&self, status: i32, was_interrupted: bool) -> Failure {
        if was_interrupted {
            return interrupted("before xctrace had a trace to save");
        }
        let process = match self.subject {
            Subject::Process(process) => format!("check that process {process} exists and is yours; "),
            _ => String::new(),
        };
        let remedy = format!(
            "{process}quit other profilers; allow developer tools with `sudo DevToolsSecurity -enable`; \
             sign the program with the entitlement com.apple.security.get-task-allow"
        );
        remedied(Cause::Failed, format!("xctrace exited with status {status} and saved no trace"), remedy)
    }
}

/// Gives xctrace's status, and whether it was interrupted. It saves on SIGINT alone, and may then need minutes,
/// so only a second interrupt ends it by force.
fn supervise(processes: &mut dyn Processes) -> Result<(i32, bool), Failure> {
    let mut was_interrupted = false;
    loop {
        let status = processes.wait(LONGEST_WAIT).map_err(|error| {
            processes.kill();
            failure(Cause::Failed, format!("cannot wait for xctrace: {error}"))
        })?;
        let interrupt = processes.interrupt();
        match (status, interrupt) {
            (Some(status), _) => return Ok((status, was_interrupted || interrupt.is_some())),
            (None, None) => {}
            (None, Some(_)) if was_interrupted => {
                processes.kill();
                return Err(interrupted("again, before xctrace had saved its trace"));
            }
            (None, Some(interrupt)) => {
                was_interrupted = true;
                if interrupt == Interrupt::OursAlone {
                    processes.press_ctrl_c();
                }
            }
        }
    }
}

fn interrupted(when: &str) -> Failure {
    Failure::Interrupted(Reason::new(Cause::NotCounted, format!("interrupted {when}")))
}

fn failure(cause: Cause, text: impl Into<String>) -> Failure {
    Failure::Other(Reason::new(cause, text))
}

fn remedied(cause: Cause, text: impl Into<String>, remedy: impl Into<String>) -> Failure {
    Failure::Other(Reason::new(cause, text).with_remedy(remedy))
}
