//! The flags that bring a running program, or a recording of one, into the audit.

use std::ffi::OsString;
use std::path::PathBuf;
use std::time::Duration;

use crate::compare::judging::duration;
use crate::report::SymbolArgs;

#[derive(clap::Args)]
#[group(skip)]
pub(in crate::audit) struct Args {
    /// On a Mac with Xcode, record the command after --, once for each template
    #[arg(long, group = "program", requires_all = ["command", "out"], help_heading = "A running program")]
    pub(super) run: bool,

    /// What --run records, separated by commas [default: time-profiler]
    #[arg(
        long,
        value_name = "NAME",
        value_delimiter = ',',
        ignore_case = true,
        requires = "command",
        help_heading = "A running program"
    )]
    pub(super) template: Vec<Template>,

    /// On a Mac, summarise vmmap, heap, leaks and sample of this process
    #[arg(short, long, value_name = "PID", group = "program", help_heading = "A running program")]
    pub(super) pid: Option<u32>,

    /// End each recording after this long [default: when the command ends; 3s for -p]
    #[arg(long, value_name = "TIME", value_parser = duration, requires = "program", conflicts_with = "profile", help_heading = "A running program")]
    pub(super) duration: Option<Duration>,

    /// On any system, advise on the hot spots of a recording that `report` reads; - is standard input
    #[arg(long, value_name = "FILE", group = "program", help_heading = "A running program")]
    pub(super) profile: Option<PathBuf>,

    #[command(flatten)]
    pub(super) symbols: SymbolArgs,

    /// The program for --run, and its arguments
    #[arg(last = true, value_name = "COMMAND", requires = "run", conflicts_with_all = ["pid", "profile"])]
    pub(super) command: Vec<OsString>,
}

/// The aliases are Instruments' names.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, clap::ValueEnum)]
pub(super) enum Template {
    #[value(alias = "Time Profiler")]
    TimeProfiler,
    Allocations,
    Leaks,
    #[value(alias = "System Trace")]
    SystemTrace,
}

impl Template {
    pub(super) fn name(self) -> &'static str {
        match self {
            Self::TimeProfiler => "Time Profiler",
            Self::Allocations => "Allocations",
            Self::Leaks => "Leaks",
            Self::SystemTrace => "System Trace",
        }
    }
}

impl Args {
    /// Each once.
    pub(super) fn templates(&self) -> Vec<Template> {
        let mut templates = self.template.clone();
        templates.sort();
        templates.dedup();
        if templates.is_empty() { vec![Template::TimeProfiler] } else { templates }
    }
}
