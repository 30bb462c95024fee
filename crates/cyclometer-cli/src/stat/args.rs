//! The flags of `cyclometer stat`, and the request that they make.

use std::ffi::OsString;
use std::num::{NonZeroU32, NonZeroU64};
use std::path::PathBuf;

use clap::ArgGroup;
use cyclometer::pin::Pin;
use cyclometer::{CpuSet, Error, Metrics, ProcessId, Request, Split, Target};
use cyclometer_output::Destination;

use crate::{sys, tables};

const EXAMPLES: &str = "\
Examples:
  cyclometer stat -- make -j4
  cyclometer stat -r 10 -e '{cycles,instructions}:u,page-faults' -- ./app
  cyclometer stat --topdown -M 'ipc,faults-per-ms=1e6 * page-faults / task-clock' -- ./app
  cyclometer stat -p 1234 --per-thread -I 1000
  sudo cyclometer stat -a --per-cpu --json cpus.json -- sleep 5
  sudo cyclometer stat -a -I 15000 --openmetrics /var/lib/node_exporter/cpu.prom

The exit status is the command's; 125 for cyclometer's own failure, 126 if the command cannot be
executed and 127 if it is not found.";

/// Count a command, a process, CPUs or a cgroup
#[derive(clap::Args)]
#[command(after_help = EXAMPLES, group(ArgGroup::new("target").args(["pid", "cpu", "cgroup"])))]
pub(crate) struct Args {
    /// Events in perf's syntax, in place of the default ones
    #[arg(short, long = "event", value_name = "EVENTS")]
    events: Vec<String>,

    /// Metrics, groups of them, or NAME=FORMULA, in place of the default events
    #[arg(short = 'M', long, value_name = "METRICS")]
    metrics: Vec<String>,

    /// Say what bounds the code: the first level of top-down analysis
    #[arg(long)]
    topdown: bool,

    /// Go down to this level, with the vendor's tables; implies --topdown
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u8).range(1..=6))]
    td_level: Option<u8>,

    #[command(flatten)]
    tables: tables::Source,

    /// Also count cache events and I/O
    #[arg(short, long, overrides_with = "detailed")]
    detailed: bool,

    /// On macOS, sum a run of this CPU Counters template from Instruments; needs Xcode and no root
    #[arg(long, value_name = "FILE", conflicts_with_all = [
        "events", "detailed", "cpu", "cgroup", "per_cpu", "per_thread", "passes", "multiplex", "interval",
        "metrics", "topdown", "td_level", "tables",
    ])]
    pub(super) template: Option<OsString>,

    /// Count this process with its threads, and on Linux its children
    #[arg(short, long, conflicts_with = "all_cpus", value_parser = crate::sys::one_process)]
    pub(super) pid: Option<u32>,

    #[arg(short, long, hide = true, value_name = "TID", value_parser = no_thread)]
    tid: Option<u32>,

    /// Count everything on all CPUs
    #[arg(short, long)]
    all_cpus: bool,

    /// Count everything on these CPUs, as in 0-3,8
    #[arg(short = 'C', long, value_name = "LIST")]
    cpu: Option<CpuSet>,

    /// Count this cgroup
    #[arg(short = 'G', long, value_name = "NAME")]
    cgroup: Option<PathBuf>,

    /// Show each CPU; needs -a, -C or -G
    #[arg(short = 'A', long, alias = "no-aggr", conflicts_with = "per_thread")]
    per_cpu: bool,

    /// Show each thread; needs -p
    #[arg(long)]
    per_thread: bool,

    /// Run the command on these CPUs, as in 0-3,8, or on `performance` or `efficiency` cores
    #[arg(long, value_name = "CPUS|KIND", requires = "command", conflicts_with = "template")]
    pub(super) pin: Option<Pin>,

    /// Run the command N times and show the mean; implies --passes
    #[arg(short, long, value_name = "N", requires = "command")]
    pub(super) repeat: Option<NonZeroU32>,

    /// Run the command once for each set of events that fits the hardware, for exact counts
    #[arg(long, requires = "command")]
    passes: bool,

    /// Never run the command more often than -r says; events that do not fit are estimated or unavailable
    #[arg(long, conflicts_with = "passes")]
    multiplex: bool,

    /// Also print the counts of every MS milliseconds
    #[arg(short = 'I', long = "interval-print", alias = "interval", value_name = "MS", conflicts_with_all = ["repeat", "passes"])]
    pub(super) interval: Option<NonZeroU64>,

    /// Stop after N intervals
    #[arg(long, value_name = "N", requires = "interval")]
    pub(super) interval_count: Option<NonZeroU64>,

    /// Stop after MS milliseconds
    #[arg(long, value_name = "MS")]
    pub(super) timeout: Option<NonZeroU64>,

    /// Write JSON to FILE; with - to standard output, moving the command's output to standard error
    #[arg(long, value_name = "FILE")]
    pub(super) json: Option<Destination>,

    /// Write CSV to FILE, or with - to standard output
    #[arg(long, value_name = "FILE")]
    pub(super) csv: Option<Destination>,

    /// Keep the totals in FILE for Prometheus, replacing it after each interval; node_exporter reads *.prom
    #[arg(long, value_name = "FILE", conflicts_with = "repeat")]
    pub(super) openmetrics: Option<Destination>,

    /// Print CSV with this separator in place of the table
    #[arg(short = 'x', long, value_name = "CHAR", value_parser = separator)]
    pub(super) field_separator: Option<char>,

    /// Write the table to FILE, not to standard error
    #[arg(short, long, value_name = "FILE")]
    pub(super) output: Option<Destination>,

    /// The command to count; with -p, -a, -C or -G, counting lasts while it runs
    #[arg(trailing_var_arg = true, value_name = "COMMAND")]
    pub(super) command: Vec<OsString>,
}

/// perf has this flag.
fn no_thread(_: &str) -> Result<u32, &'static str> {
    Err("a thread is counted as a row of its process: use -p PID --per-thread")
}

fn separator(text: &str) -> Result<char, &'static str> {
    match text.replace("\\t", "\t").parse() {
        Ok('"' | '\n' | '\r') | Err(_) => Err("it must be one character, and no quote or line break"),
        Ok(separator) => Ok(separator),
    }
}

impl Args {
    pub(super) fn check(&self) -> anyhow::Result<()> {
        let target = self.target();
        anyhow::ensure!(
            target != Target::Command || !self.command.is_empty(),
            "nothing to count: give a command, as in `cyclometer stat -- make`, or one of -p, -a, -C and -G"
        );
        anyhow::ensure!(!self.per_cpu || self.counts_cpus(), "--per-cpu needs -a, -C or -G");
        anyhow::ensure!(!self.per_thread || self.pid.is_some(), "--per-thread needs -p");
        Destination::check_all(&self.outputs(), &crate::command::files_named(&self.command))?;
        if let Some(file) = self.openmetrics.as_ref().filter(|file| !file.is_stdout()) {
            anyhow::ensure!(
                file.is_replaced(),
                "--openmetrics replaces a file, and {file} is a pipe or a device"
            );
        }
        Ok(())
    }

    fn outputs(&self) -> [(&str, Option<&Destination>); 4] {
        [
            ("--json", self.json.as_ref()),
            ("--csv", self.csv.as_ref()),
            ("--openmetrics", self.openmetrics.as_ref()),
            ("-o", self.output.as_ref()),
        ]
    }

    pub(super) fn destinations(&self) -> impl Iterator<Item = &Destination> {
        self.outputs().into_iter().filter_map(|(_, destination)| destination)
    }

    pub(super) fn target(&self) -> Target {
        match (self.pid, &self.cpu, &self.cgroup) {
            (Some(pid), _, _) => Target::Process(ProcessId(pid)),
            (_, Some(cpus), _) => Target::Cpus(cpus.clone()),
            (_, _, Some(cgroup)) => Target::Cgroup(cgroup.clone()),
            _ if self.all_cpus => Target::AllCpus,
            _ => Target::Command,
        }
    }

    fn counts_cpus(&self) -> bool {
        !matches!(self.target(), Target::Command | Target::Process(_))
    }

    /// Repeating a command says that it can be repeated. Another process's work cannot.
    pub(super) fn wants_passes(&self) -> bool {
        self.passes || (self.repeat.is_some() && !self.multiplex && self.pid.is_none())
    }

    /// The metrics, if any, with all that is to be counted.
    pub(super) fn metrics(&self) -> Result<Metrics, Error> {
        let top_down = self.td_level.or(self.topdown.then_some(1)).map(|level| format!("topdown{level}"));
        let wanted: Vec<&String> = top_down.iter().chain(&self.metrics).collect();
        Metrics::new(&wanted, &self.request(wanted.is_empty())?)
    }

    /// The last event is always the wall time, which rates need.
    fn request(&self, has_defaults: bool) -> Result<Request, Error> {
        let mut events: Vec<&str> = self.events.iter().map(String::as_str).collect();
        // The kernel keeps these for processes only, and for a command only once it has ended.
        let has_accounting = !self.counts_cpus() && self.interval.is_none();
        let accounting = |names: &'static [&'static str]| if has_accounting { names } else { &[] };
        if events.is_empty() && has_defaults {
            events.push("wall-time");
            if self.counts_cpus() {
                events.extend(sys::OWN_CPU_EVENTS);
            } else {
                events.push("task-clock");
                events.extend(accounting(&["user-time", "system-time", "peak-memory"]));
                events.extend(["page-faults", "context-switches"]);
                events.extend(sys::OWN_EVENTS);
            }
            events.extend(["instructions", "cycles", "branches", "branch-misses"]);
        }
        if self.detailed {
            events.extend(["cache-references", "cache-misses", "L1-dcache-loads", "L1-dcache-load-misses"]);
            events.extend(accounting(&["read-bytes", "write-bytes", "disk-read-bytes", "disk-write-bytes"]));
        }
        events.push("wall-time");
        let split = match (self.per_cpu, self.per_thread) {
            (true, _) => Split::Cpu,
            (_, true) => Split::Thread,
            _ => Split::CoreKind,
        };
        Ok(Request::new(events)?.target(self.target()).split(split).tables(self.tables.tables()))
    }
}
