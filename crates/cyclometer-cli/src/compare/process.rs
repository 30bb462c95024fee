//! One execution of a command: started, awaited, and if need be ended with all that it started.

use std::fs::{self, File};
use std::io::{Read, Seek, SeekFrom};
use std::process::{Command, ExitStatus, Stdio};
use std::time::{Duration, Instant};

use anyhow::Context;
use cyclometer::sampling::{self, End, Failure, Obtained, Request, Subject};
use cyclometer::{Cause, Counters, CpuId, Error, Readings, Reason, Running};
use cyclometer_profile::engine::live::Recorder;

use super::profiling::Sum;
use super::subject::Line;
use crate::sys::{self, GRACE, Interruption, MainThread, Orphans, SchedulerWatch};

/// How long an interrupt can go unnoticed. Each look takes a few microseconds from the command.
const LONGEST_WAIT: Duration = Duration::from_millis(100);

const MOST_STDERR_BYTES: u64 = 1 << 20;
const SHOWN_STDERR_BYTES: u64 = 4096;
const SHOWN_STDERR_LINES: usize = 20;

pub(super) enum Ending {
    Exited(Exited),
    OutOfTime,
    Interrupted(Interruption),
}

pub(super) struct Exited {
    pub(super) status: ExitStatus,
    pub(super) readings: Readings,
    pub(super) main_thread: Option<MainThread>,
}

pub(super) struct Sampled {
    /// Absent if it ran out of time.
    pub(super) status: Option<ExitStatus>,
    pub(super) sum: Sum,
    pub(super) obtained: Obtained,
}

/// Runs commands with no input, and keeps only the end of the last one's standard error.
pub(super) struct Executor {
    /// A file, since a pipe would need a reader running beside the command.
    stderr: File,
    /// The same file, opened to append so that it can be emptied under a command that floods it.
    sink: File,
}

impl Executor {
    pub(super) fn new() -> anyhow::Result<Self> {
        let unique = cyclometer_compare::Dice::default().below(usize::MAX);
        let path = std::env::temp_dir().join(format!("cyclometer-stderr-{unique:x}"));
        let open = || {
            let stderr = File::create_new(&path)?;
            let sink = File::options().append(true).open(&path);
            fs::remove_file(&path)?;
            sink.map(|sink| Self { stderr, sink })
        };
        open().with_context(|| format!("cannot create {path:?}"))
    }

    pub(super) fn execute(
        &self,
        line: &Line,
        counters: Counters,
        cpu: Option<CpuId>,
        limit: Duration,
    ) -> Result<Ending, Error> {
        let _ = self.stderr.set_len(0);
        let mut command = sys::command(&line.words);
        command.stdin(Stdio::null()).stdout(Stdio::null());
        command.stderr(self.sink.try_clone().map_or(Stdio::null(), Stdio::from));
        if let Some(cpu) = cpu {
            sys::confine(&mut command, cpu);
        }
        // Anew for each run, so that ending it spares a server that the setup started.
        let orphans = Orphans::adopt();
        let mut running = counters.spawn(command)?;
        let mut watch = SchedulerWatch::begin(running.id());
        let began = Instant::now();
        let mut main_thread = None;
        loop {
            let patience = limit.saturating_sub(began.elapsed()).min(LONGEST_WAIT);
            if let Some(watch) = watch.take_if(|watch| watch.await_exit(patience)) {
                main_thread = watch.finish();
            }
            let status = if watch.is_some() { None } else { running.wait_for(patience)? };
            orphans.reap_beside(running.id());
            // Ctrl-C reaches the command too, and its death by that is no failure.
            let interruption = Interruption::take();
            if let (Some(status), None) = (status, interruption) {
                let readings = running.counters().stop();
                return Ok(Ending::Exited(Exited { status, readings, main_thread }));
            }
            if interruption.is_some() || began.elapsed() >= limit {
                let interruption = cut_short(running, interruption, &orphans)?;
                return Ok(interruption.map_or(Ending::OutOfTime, Ending::Interrupted));
            }
            if self.stderr_bytes() > MOST_STDERR_BYTES {
                let _ = self.stderr.set_len(0);
            }
        }
    }

    /// One more run, for [`sys::own_peak`].
    pub(super) fn own_peak(&self, line: &Line, limit: Duration) -> Result<Option<(u64, bool)>, Interruption> {
        let (orphans, began, mut interruption) = (Orphans::adopt(), Instant::now(), None);
        let peak = sys::own_peak(silent(line), || {
            interruption = interruption.or_else(Interruption::take);
            interruption.is_some() || began.elapsed() >= limit
        });
        if began.elapsed() >= limit {
            orphans.end(Instant::now() + GRACE);
        }
        interruption.or_else(Interruption::take).map_or(Ok(peak), Err)
    }

    /// One more run, whose samples are added to `sum`.
    pub(super) fn sample(
        &self,
        line: &Line,
        request: &Request,
        sum: Sum,
        limit: Duration,
    ) -> Result<Result<Sampled, Reason>, Interruption> {
        let mut interruption = None;
        let sampled = sample(line, request, sum, limit, &mut interruption).map_err(|failure| match failure {
            Failure::Unavailable(reason) => reason,
            Failure::Error(error) => Reason::new(Cause::Failed, error.to_string()),
        });
        interruption.or_else(Interruption::take).map_or(Ok(sampled), Err)
    }

    fn stderr_bytes(&self) -> u64 {
        self.stderr.metadata().map_or(0, |file| file.len())
    }

    /// The last lines that the last command wrote to its standard error.
    pub(super) fn last_words(&self) -> Vec<String> {
        let (mut file, mut bytes) = (&self.stderr, Vec::new());
        let start = SeekFrom::Start(self.stderr_bytes().saturating_sub(SHOWN_STDERR_BYTES));
        let _ = file.seek(start).and_then(|_| file.take(SHOWN_STDERR_BYTES).read_to_end(&mut bytes));
        let text = String::from_utf8_lossy(&bytes);
        let lines: Vec<String> = text.trim_end().lines().map(String::from).collect();
        lines[lines.len().saturating_sub(SHOWN_STDERR_LINES)..].to_vec()
    }
}

fn silent(line: &Line) -> Command {
    let mut command = sys::command(&line.words);
    command.stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null());
    command
}

fn sample(
    line: &Line,
    request: &Request,
    mut sum: Sum,
    limit: Duration,
    interruption: &mut Option<Interruption>,
) -> Result<Sampled, Failure> {
    let (orphans, began) = (Orphans::adopt(), Instant::now());
    let sampler = sampling::start(request, Subject::Command(Box::new(silent(line))))?;
    let (obtained, process) = (sampler.obtained().clone(), sampler.command());
    sum.begin_run(&obtained);
    let mut recorder = Recorder::new(sampler, sum)
        .map_err(|error| Reason::new(Cause::Failed, format!("cannot start a thread: {error}")))?;
    // Set once the command has been asked to end.
    let mut deadline = None;
    let end = loop {
        let end = recorder.pump(LONGEST_WAIT)?;
        process.into_iter().for_each(|process| orphans.reap_beside(process));
        *interruption = interruption.or_else(Interruption::take);
        if interruption.is_some() || began.elapsed() >= limit {
            orphans.note_descendants();
            match (deadline, process.filter(|_| end.is_none()), *interruption) {
                (None, Some(process), Some(interruption)) => interruption.pass_on(process),
                (None, Some(process), None) => drop(sys::ask_to_end(process)),
                _ => {}
            }
            if Instant::now() >= *deadline.get_or_insert(Instant::now() + GRACE) {
                recorder.sampler().kill();
            }
        }
        if let Some(end) = end {
            break end;
        }
    };
    let (sum, drained) = recorder.finish();
    deadline.into_iter().for_each(|deadline| orphans.end(deadline));
    let status = if let (End::Command(status), None) = (end, deadline) { Some(status) } else { None };
    Ok(drained.map(|()| Sampled { status, sum, obtained })?)
}

/// Ends a command, first by asking and then by force. Gives the interruption, which may come meanwhile.
fn cut_short(
    mut running: Running,
    mut interruption: Option<Interruption>,
    orphans: &Orphans,
) -> Result<Option<Interruption>, Error> {
    let deadline = Instant::now() + GRACE;
    sys::cut_short(&mut running, &mut interruption, deadline, orphans)?;
    running.kill();
    orphans.end(deadline);
    Ok(interruption)
}
