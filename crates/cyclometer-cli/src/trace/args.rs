//! The flags of `cyclometer trace`.

use std::ffi::OsString;
use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};
use std::process::Command;

use cyclometer::sampling::{Request, Subject};
use cyclometer::{CpuSet, Error, ProcessId};
use cyclometer_output::Destination;
use cyclometer_profile::engine::trace::ALL_SYSTEM_CALLS;
use cyclometer_profile::engine::{etw, perf};

use crate::{record, sys};

const EXAMPLES: &str = "\
Examples:
  cyclometer trace --summary -- make
  cyclometer trace -e 'sched:sched_process_*' -e syscalls:sys_enter_openat -- ./app
  cyclometer trace --timeline app.json -- ./app      # open it at ui.perfetto.dev
  cyclometer trace -i perf.data -e sched:sched_switch

The exit status is the command's; 125 for cyclometer's own failure, 126 if the command cannot be
executed and 127 if it is not found.";

/// Follow system calls and other kernel events
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub(crate) struct Args {
    /// Tracepoints as SYSTEM:EVENT, with * and ? [default: all system calls; with -i, all events]
    #[arg(short, long = "event", value_name = "EVENTS")]
    pub(super) events: Vec<String>,

    /// Show the calls, errors and time of each system call, and the count of other events, in place of a list
    #[arg(short, long, short_alias = 'c')]
    pub(super) summary: bool,

    /// Read a perf.data or an ETL file; - for standard input
    #[arg(short, long, value_name = "FILE", conflicts_with_all = ["pid", "all_cpus", "cpu", "buffer_bytes", "command"])]
    pub(super) input: Option<PathBuf>,

    /// Write the list or the summary to FILE [default: standard error; with -i, standard output]
    #[arg(short, long, value_name = "FILE")]
    pub(super) output: Option<Destination>,

    /// Write a timeline that Perfetto opens to FILE
    #[arg(long, value_name = "FILE")]
    pub(super) timeline: Option<Destination>,

    /// Write JSON to FILE; with - to standard output, moving the command's output to standard error
    #[arg(long, value_name = "FILE")]
    pub(super) json: Option<Destination>,

    /// Trace this process with its threads and children
    #[arg(short, long, conflicts_with_all = ["all_cpus", "cpu"], value_parser = crate::sys::one_process)]
    pid: Option<u32>,

    /// Trace everything on all CPUs
    #[arg(short, long)]
    all_cpus: bool,

    /// Trace everything on these CPUs, as in 0-3,8
    #[arg(short = 'C', long, value_name = "LIST")]
    cpu: Option<CpuSet>,

    /// Each CPU's buffer in the kernel: a size such as 64M, or a number of 4 KiB pages [default: up to 16M]
    #[arg(short = 'm', long = "mmap-pages", value_name = "SIZE", value_parser = record::buffer_bytes)]
    buffer_bytes: Option<u64>,

    /// The command to trace, with its threads and children; with -p, -a or -C, tracing lasts while it runs
    #[arg(trailing_var_arg = true, value_name = "COMMAND")]
    pub(super) command: Vec<OsString>,
}

impl Args {
    pub(super) fn check(&self) -> anyhow::Result<()> {
        anyhow::ensure!(
            self.input.is_some() || !self.traces_command() || !self.command.is_empty(),
            "nothing to trace: give a command, as in `cyclometer trace -- make`, or one of -i, -p, -a and -C"
        );
        if let Some(program) = self.command.first().filter(|program| is_recording(Path::new(program))) {
            anyhow::bail!("{program:?} is a recording, not a program; list it with -i");
        }
        let outputs = [("-o", &self.output), ("--timeline", &self.timeline), ("--json", &self.json)];
        let outputs = outputs.map(|(flag, file)| (flag, file.as_ref()));
        let mut inputs = crate::command::files_named(&self.command);
        inputs.extend(self.input.as_deref());
        Ok(Destination::check_all(&outputs, &inputs)?)
    }

    fn destinations(&self) -> impl Iterator<Item = &Destination> {
        [&self.output, &self.timeline, &self.json].into_iter().flatten()
    }

    /// Otherwise the command only decides when to stop.
    pub(super) fn traces_command(&self) -> bool {
        self.pid.is_none() && !self.traces_cpus()
    }

    pub(super) fn traces_cpus(&self) -> bool {
        self.all_cpus || self.cpu.is_some()
    }

    pub(super) fn request(&self) -> Result<Request, Error> {
        let mut request = if self.events.is_empty() {
            Request::tracing(ALL_SYSTEM_CALLS)
        } else {
            Request::tracing(&self.events)
        }?;
        request.buffer_bytes = self.buffer_bytes;
        Ok(request)
    }

    pub(super) fn subject(&self) -> Subject {
        match (self.pid, &self.cpu) {
            (Some(pid), _) => Subject::Process(ProcessId(pid)),
            (None, Some(cpus)) => Subject::Cpus(cpus.clone()),
            (None, None) if self.all_cpus => Subject::AllCpus,
            (None, None) => Subject::Command(Box::new(self.program())),
        }
    }

    /// There must be a command.
    pub(super) fn program(&self) -> Command {
        let mut command = sys::command(&self.command);
        #[cfg(unix)]
        sys::keep_descriptor_limit(&mut command);
        if self.uses_stdout() {
            command.stdout(std::io::stderr());
        }
        command
    }

    fn uses_stdout(&self) -> bool {
        self.destinations().any(Destination::is_stdout)
    }

    /// Where text goes; `None` for standard error.
    pub(super) fn text_destination(&self) -> Option<Destination> {
        self.output.clone().or_else(|| (self.input.is_some() && !self.uses_stdout()).then(|| "-".into()))
    }

    /// JSON and a timeline take the place of the list, unless it has a file of its own.
    pub(super) fn lists(&self) -> bool {
        !self.summary && (self.output.is_some() || (self.json.is_none() && self.timeline.is_none()))
    }
}

fn is_recording(path: &Path) -> bool {
    let mut start = Vec::new();
    path.is_file()
        && File::open(path).and_then(|file| file.take(256).read_to_end(&mut start)).is_ok()
        && (perf::recognises(&start) || etw::etl::recognises(&start))
}
