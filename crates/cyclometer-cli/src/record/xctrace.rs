//! Recording through `xctrace`, which needs Xcode and no root. `stat --template` shares the running of it.

use std::ffi::{OsStr, OsString};
use std::io;
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use cyclometer::ProcessId;
use cyclometer_profile::engine::apple::instruments::{
    self, Finished, Interrupt, Invocation, Processes, Subject,
};
use cyclometer_profile::engine::record::Sink;

use super::watch::Watched;
use crate::exit::Exit;
use crate::sys::{self, Interruption, Orphans};

pub(super) struct Job<'a> {
    pub template: Option<&'a OsStr>,
    pub command: &'a [OsString],
    pub process: Option<ProcessId>,
    pub all_cpus: bool,
    pub keeps_stdout_clear: bool,
}

/// What falls short reaches `sink` as a warning.
pub(super) fn record(job: &Job<'_>, sink: &mut dyn Sink) -> anyhow::Result<Watched> {
    let subject = subject(job.command, job.process, job.all_cpus)?;
    let template = job.template.unwrap_or(instruments::DEFAULT_TEMPLATE.as_ref());
    let mut programs = Programs::on_macos()?;
    let job = instruments::Job {
        keeps_stdout_clear: job.keeps_stdout_clear,
        ..instruments::Job::new(template.to_owned(), subject)
    };
    let mut recording = job.record(&mut programs)?;
    recording.samples(&mut programs, sink)?;
    Ok(Watched { exit: Exit(recording.status), was_interrupted: recording.was_interrupted })
}

pub(crate) fn subject(
    command: &[OsString],
    process: Option<ProcessId>,
    all_cpus: bool,
) -> anyhow::Result<Subject> {
    Ok(match (command, process, all_cpus) {
        ([], Some(process), false) => Subject::Process(process),
        ([], None, true) => Subject::Everything,
        ([_, ..], None, false) => Subject::Command(command.to_vec()),
        _ => anyhow::bail!(
            "xctrace records one of a command, -p and -a; without a command, stop it with Ctrl-C"
        ),
    })
}

/// The real edge of the driver.
pub(crate) struct Programs {
    started: Option<Child>,
    orphans: Orphans,
    /// The latest.
    pub(crate) interruption: Option<Interruption>,
}

impl Programs {
    /// From now on, Ctrl-C is noted instead of ending this process.
    pub(crate) fn on_macos() -> anyhow::Result<Self> {
        anyhow::ensure!(
            cfg!(target_os = "macos"),
            "--template needs xctrace, which runs only on macOS; here, choose events with -e"
        );
        Interruption::catch();
        Ok(Self { started: None, orphans: Orphans::adopt(), interruption: None })
    }
}

fn command(invocation: &Invocation) -> Command {
    let mut command = Command::new(&invocation.program);
    command
        .args(&invocation.arguments)
        .envs(invocation.temporary_directory.iter().map(|path| ("TMPDIR", path)));
    command
}

impl Processes for Programs {
    fn run(&mut self, invocation: &Invocation) -> io::Result<Finished> {
        let output = command(invocation).stdin(Stdio::null()).output()?;
        let text = |bytes| String::from_utf8_lossy(bytes).into_owned();
        Ok(Finished {
            status: sys::exit_of(output.status).0,
            output: text(&output.stdout),
            errors: text(&output.stderr),
        })
    }

    fn start(&mut self, invocation: &Invocation, keeps_stdout_clear: bool) -> io::Result<()> {
        let mut command = command(invocation);
        if keeps_stdout_clear {
            command.stdout(io::stderr());
        }
        command.spawn().map(|child| self.started = Some(child))
    }

    fn wait(&mut self, limit: Duration) -> io::Result<Option<i32>> {
        let child = self.started.as_mut().ok_or(io::ErrorKind::NotFound)?;
        self.orphans.reap_beside(ProcessId(child.id()));
        std::thread::sleep(limit);
        let status = child.try_wait()?;
        self.started.take_if(|_| status.is_some());
        Ok(status.map(|status| sys::exit_of(status).0))
    }

    fn press_ctrl_c(&mut self) {
        self.started.iter().for_each(|child| sys::press_ctrl_c(ProcessId(child.id())));
    }

    fn kill(&mut self) {
        self.orphans.note_descendants();
        if let Some(mut child) = self.started.take() {
            let _ = child.kill().and_then(|()| child.wait());
        }
        self.orphans.end(Instant::now());
    }

    fn interrupt(&mut self) -> Option<Interrupt> {
        let interruption = self.interruption.insert(Interruption::take()?);
        Some(if interruption.reached_program() { Interrupt::Shared } else { Interrupt::OursAlone })
    }
}

impl Drop for Programs {
    /// After an interrupt, nothing that the program started is left running.
    fn drop(&mut self) {
        if self.interruption.is_some() {
            self.orphans.end(Instant::now() + Duration::from_secs(2));
        }
    }
}
