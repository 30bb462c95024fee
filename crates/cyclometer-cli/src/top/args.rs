//! The flags of `cyclometer top`.

use std::ffi::OsString;
use std::num::NonZeroU64;

use cyclometer::{CpuSet, Request};
use cyclometer_output::Destination;

use super::cpus::{BUSY, HAS_BUSY};
use crate::{sys, tables};

const EXAMPLES: &str = "\
Examples:
  sudo cyclometer top
  sudo cyclometer top -C 0-7 -e busy,instructions,cycles,cache-misses
  cyclometer top -p 1234
  cyclometer top -- make -j4
  cyclometer top -p 1234 -I 100 -n 50 --json top.json > top.txt

Press ? for the keys. When standard output is no terminal, lines are printed instead.";

/// Watch counters live, for each CPU or for each thread of a program
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub(crate) struct Args {
    /// Events in perf's syntax, and `busy`, in place of the default ones
    #[arg(short, long = "event", value_name = "EVENTS")]
    events: Vec<String>,

    /// Watch the threads of this process, and on Linux those of its children
    #[arg(short, long, conflicts_with_all = ["all_cpus", "cpu", "command"], value_parser = crate::sys::one_process)]
    pub(super) pid: Option<u32>,

    /// Watch all CPUs, which is the default
    #[arg(short, long, conflicts_with = "command")]
    all_cpus: bool,

    /// Watch these CPUs, as in 0-3,8
    #[arg(short = 'C', long, value_name = "LIST", conflicts_with = "command")]
    pub(super) cpu: Option<CpuSet>,

    /// Read the counters every MS milliseconds
    #[arg(short = 'I', long, value_name = "MS", default_value_t = 1000)]
    #[arg(value_parser = clap::value_parser!(u64).range(10..=86_400_000))]
    pub(super) interval: u64,

    /// Stop after N intervals
    #[arg(short = 'n', long, value_name = "N")]
    pub(super) interval_count: Option<NonZeroU64>,

    /// Sample for the hottest functions; the default on the screen of a process or a command
    #[arg(short, long, overrides_with = "no_functions")]
    functions: bool,

    /// Do not sample until `f` is pressed
    #[arg(long)]
    no_functions: bool,

    /// Print lines even on a terminal
    #[arg(short, long)]
    pub(super) batch: bool,

    #[command(flatten)]
    pub(super) tables: tables::Source,

    /// At the end, write the totals and the intervals to FILE; with - to standard output, and nothing else
    #[arg(long, value_name = "FILE")]
    pub(super) json: Option<Destination>,

    /// Run this command, and watch its threads
    #[arg(trailing_var_arg = true, value_name = "COMMAND")]
    pub(super) command: Vec<OsString>,
}

impl Args {
    pub(super) fn watches_cpus(&self) -> bool {
        self.pid.is_none() && self.command.is_empty()
    }

    /// Sampling every CPU disturbs everyone's work, so it is never done unasked.
    pub(super) fn samples(&self, has_screen: bool) -> bool {
        self.functions || (has_screen && !self.no_functions && !self.watches_cpus())
    }

    /// Each is one event or one group.
    pub(super) fn events(&self) -> Vec<String> {
        if !self.events.is_empty() {
            return self.events.iter().flat_map(|list| items(list)).collect();
        }
        let (time, software) = if self.watches_cpus() {
            // The clock of a CPU runs when it is idle too, so it would draw a flat line.
            (
                HAS_BUSY.then_some(BUSY),
                sys::OWN_CPU_EVENTS.iter().copied().filter(|name| *name != "cpu-clock").collect(),
            )
        } else {
            (Some("task-clock"), [&["page-faults", "context-switches"], sys::OWN_EVENTS].concat())
        };
        time.into_iter()
            .chain(["instructions", "cycles", "branch-misses"])
            .chain(software)
            .map(String::from)
            .collect()
    }
}

/// Divides a list at the commas that are in no group and no terms, as the library's own parser judges.
pub(super) fn items(list: &str) -> Vec<String> {
    let (mut items, mut start) = (Vec::new(), 0);
    for (comma, _) in list.match_indices(',') {
        if Request::new([&list[start..comma]]).is_ok() {
            items.push(list[start..comma].trim().to_owned());
            start = comma + 1;
        }
    }
    items.push(list[start..].trim().to_owned());
    items
}
