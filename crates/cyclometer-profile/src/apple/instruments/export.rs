//! A finished recording, and the tables that are exported from it.

use std::ffi::OsString;
use std::fs::{self, File};
use std::io::{BufReader, Read};
use std::path::{Path, PathBuf};

use cyclometer::{Amount, Cause, Reading, Readings, Reason, Scope, Unit, Value};

use super::{Failure, Job, Processes, Subject, Workspace, ending, interrupted, remedied};
use crate::apple::xctrace::contents::{PROFILE_SCHEMAS, Run};
use crate::apple::xctrace::{self, totals};
use crate::record::{Record, Sink};

/// xctrace's export is known to crash now and then, and to work when run again.
const ATTEMPTS: usize = 3;

/// A trace on disk, which is removed when this is dropped.
#[derive(Debug)]
pub struct Recording {
    /// The launched program's exit code, or 128 and its signal; otherwise 0.
    pub status: i32,
    /// Whether an interrupt ended the recording.
    pub was_interrupted: bool,
    /// Whether the time limit ended a launched program.
    pub was_stopped: bool,
    /// What the user must be told.
    pub notes: Vec<String>,
    xctrace: PathBuf,
    workspace: Workspace,
    trace: PathBuf,
    run: Run,
    /// The table of contents, as it was exported.
    contents: Vec<u8>,
}

impl Recording {
    /// xctrace also fails where it ended the program itself, or the program failed, and still saves the trace.
    pub(super) fn open(
        processes: &mut dyn Processes,
        job: &Job,
        xctrace: PathBuf,
        workspace: Workspace,
        xctrace_status: i32,
        was_interrupted: bool,
    ) -> Result<Self, Failure> {
        let (notes, run, contents) = (Vec::new(), Run::default(), Vec::new());
        let trace = workspace.trace();
        let mut recording = Self {
            status: 0,
            was_interrupted,
            was_stopped: false,
            notes,
            xctrace,
            workspace,
            trace,
            run,
            contents,
        };
        let read = recording.export(processes, &["--toc"])?.read_to_end(&mut recording.contents);
        let run = read.ok().and_then(|_| Run::read_all(&mut &recording.contents[..]).pop());
        recording.run = run.ok_or_else(|| recording.give_up("the trace's table of contents lists no run"))?;
        if let Subject::Command(_) = job.subject {
            let is_timed_out = recording.run.end_reason.to_lowercase().contains("time limit");
            recording.was_stopped = is_timed_out && !was_interrupted;
            recording.status =
                recording.run.target.as_ref().and_then(ending::status_of).unwrap_or_else(|| {
                    recording
                        .notes
                        .push("xctrace does not say how the program ended; the status is its own".into());
                    xctrace_status
                });
        }
        if xctrace_status != 0 && recording.status == 0 && !was_interrupted && job.time_limit.is_none() {
            recording
                .notes
                .push(format!("xctrace exited with status {xctrace_status}; the trace may be incomplete"));
        }
        for buffer in recording.workspace.stray_buffers() {
            recording.notes.push(format!("xctrace left {buffer:?}, which can be large and can be removed"));
        }
        Ok(recording)
    }

    /// Gives the samples of the most telling table, and the notes as warnings.
    pub fn samples(&mut self, processes: &mut dyn Processes, sink: &mut dyn Sink) -> Result<(), Failure> {
        let table = self.run.profile().ok_or_else(|| {
            let remedy =
                "use 'Time Profiler', 'CPU Profiler', 'CPU Counters', or a template with one of them";
            remedied(Cause::NotSupported, "the template records no samples", remedy)
        })?;
        let export = self.export(processes, &["--xpath", &self.run.xpath(&table.schema)])?;
        let read = xctrace::read(&mut BufReader::new(self.contents.chain(export)), sink);
        read.map_err(|error| self.give_up(&error.0))?;
        // `time-sample` is the raw form of `time-profile`.
        let others = PROFILE_SCHEMAS[..3].iter().filter(|schema| **schema != table.schema);
        let others = others.filter(|schema| self.run.table(schema).is_some());
        let left_out =
            others.map(|other| format!("the template also records {other}; only {} is kept", table.schema));
        self.notes.iter().cloned().chain(left_out).for_each(|note| sink.take(Record::Warning(note)));
        Ok(())
    }

    /// Gives the sum of each counter, and last the wall time.
    pub fn totals(&mut self, processes: &mut dyn Processes) -> Result<Readings, Failure> {
        let table = totals::table_of(&self.run).ok_or_else(|| {
            let remedy = "in Instruments, choose the events in the recording options of CPU Counters (in Xcode 26, \
                          with the manual configuration), then File > Save As Template, and give that file";
            remedied(Cause::NotSupported, "the template records no named counters", remedy)
        })?;
        let export = self.export(processes, &["--xpath", &self.run.xpath(&table.schema)])?;
        let counts =
            totals::read(&mut BufReader::new(export), &self.run).map_err(|error| self.give_up(&error.0))?;
        let elapsed = match self.run.duration {
            Some(duration) => Value::Estimated(
                Amount::Count(duration.as_nanos() as u64),
                Reason::new(
                    Cause::Imprecise,
                    "the length of the recording, which includes xctrace's own start",
                ),
            ),
            None => Value::Unavailable(Reason::new(Cause::NotCounted, "the trace does not give its length")),
        };
        let elapsed =
            Reading::new("wall-time", elapsed, Unit::Nanoseconds, "xctrace", Scope::of("the recording"));
        Ok(counts.into_iter().chain([elapsed]).collect())
    }

    /// What the table of contents says.
    pub fn run(&self) -> &Run {
        &self.run
    }

    /// Moves the trace to where it will stay, on the same file system.
    pub fn keep_as(&mut self, path: &Path) -> Result<(), Failure> {
        let moved = fs::rename(&self.trace, path);
        moved.map_err(|error| self.give_up(&format!("cannot move the trace to {path:?}: {error}")))?;
        path.clone_into(&mut self.trace);
        Ok(())
    }

    /// The table of contents and then one table, which together are what `report` reads best.
    pub fn table(&mut self, processes: &mut dyn Processes, schema: &str) -> Result<impl Read, Failure> {
        let export = self.export(processes, &["--xpath", &self.run.xpath(schema)])?;
        Ok(self.contents.chain(export))
    }

    /// One of the views that Instruments shows under a track.
    pub fn detail(
        &mut self,
        processes: &mut dyn Processes,
        track: &str,
        detail: &str,
    ) -> Result<File, Failure> {
        let run = format!(r#"/trace-toc/run[@number="{}"]"#, self.run.number);
        let xpath = format!(r#"{run}/tracks/track[@name="{track}"]/details/detail[@name="{detail}"]"#);
        self.export(processes, &["--xpath", &xpath])
    }

    fn export(&mut self, processes: &mut dyn Processes, selection: &[&str]) -> Result<File, Failure> {
        let file = self.workspace.file("export.xml");
        let mut arguments: Vec<OsString> = vec!["export".into(), "--input".into(), self.trace.clone().into()];
        arguments.extend(["--output".into(), file.clone().into()]);
        arguments.extend(selection.iter().map(OsString::from));
        let invocation = self.workspace.invocation(&self.xctrace, arguments);
        let mut complaint = String::new();
        for _ in 0..ATTEMPTS {
            let _ = fs::remove_file(&file);
            complaint = match processes.run(&invocation) {
                Ok(finished) if finished.status != 0 => finished.complaint(),
                outcome => match outcome.and_then(|_| File::open(&file)) {
                    Ok(export) => return Ok(export),
                    Err(error) => error.to_string(),
                },
            };
            if processes.interrupt().is_some() {
                return Err(interrupted("while xctrace exported the trace"));
            }
        }
        Err(self.give_up(&format!("xctrace cannot export the trace: {complaint}")))
    }

    /// The run may not be repeatable, so its trace stays.
    fn give_up(&mut self, problem: &str) -> Failure {
        if self.trace == self.workspace.trace() {
            self.workspace.keep();
        }
        remedied(Cause::Failed, problem, format!("open {:?} in Instruments, then remove it", self.trace))
    }
}
