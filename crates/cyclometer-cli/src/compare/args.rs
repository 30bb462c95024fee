//! The flags of `cyclometer compare`. Those that hyperfine has keep its names.

use std::num::NonZeroUsize;

use super::Outputs;
use super::executables::HarnessOptions;
use super::judging::Judging;

const EXAMPLES: &str = "\
Examples:
  cyclometer compare 'grep -r TODO src' 'rg TODO src'
  cyclometer compare --prepare 'make clean' -P jobs 1 4 'make -j{jobs}'
  cyclometer compare --shell 'sort words | uniq' 'sort -u words'
  cyclometer compare --metric peak-memory --fail-above 5% './old data' './new data'
  cyclometer compare --explain './old data' './new data' --html change.html
  cyclometer compare --bench old/parse-1f2e new/parse-1f2e numbers --markdown comment.md

The budget is 10s for a command and 2s for a benchmark, and the time limit 10m and 60s.
The exit status is 0; 1 if the gate, a command or a benchmark failed; 2 for bad usage or input; and 3 if
the gate could not be decided.";

const FOR_COMMANDS: [&str; 10] = [
    "warmup",
    "runs",
    "setup",
    "prepare",
    "cleanup",
    "parameter_list",
    "parameter_scan",
    "ignore_failure",
    "command_name",
    "shell",
];

/// Compare commands, or two bench executables
///
/// The first is the baseline. They take turns in random order until the difference is clear or the budget
/// ends. A single command is simply measured.
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub(crate) struct Args {
    /// The commands, each as one argument; with --bench, two executables and then filters
    #[arg(value_name = "COMMAND", required = true)]
    pub(super) words: Vec<String>,

    /// Compare two bench executables; any other options for them follow a --
    #[arg(long, conflicts_with_all = FOR_COMMANDS)]
    pub(super) bench: bool,

    /// Profile whatever changed, in further runs, and name the lines behind it
    #[arg(long)]
    pub(super) explain: bool,

    /// Count these events, in perf's syntax, in place of the default ones
    #[arg(short, long = "event", value_name = "EVENTS")]
    pub(super) events: Vec<String>,

    /// Run everything on these CPUs, as in 0-3,8, or on `performance` or `efficiency` cores
    #[arg(long, value_name = "CPUS|KIND")]
    pub(super) pin: Option<cyclometer::pin::Pin>,

    /// Run each command N times before measuring it [default: 1, or 0 with --runs]
    #[arg(short, long, value_name = "N")]
    pub(super) warmup: Option<usize>,

    /// Time each command exactly N times
    #[arg(short, long, value_name = "N", conflicts_with = "budget")]
    pub(super) runs: Option<NonZeroUsize>,

    /// Run CMD before a command's runs
    #[arg(short, long, value_name = "CMD")]
    pub(super) setup: Vec<String>,

    /// Run CMD before every run; give it once, or once for each command
    #[arg(short, long, value_name = "CMD")]
    pub(super) prepare: Vec<String>,

    /// Run CMD after a command's runs, also after a failure or Ctrl-C
    #[arg(short, long, value_name = "CMD")]
    pub(super) cleanup: Vec<String>,

    /// Put each of the VALUES, which have commas between them, in the place of {VAR}
    #[arg(short = 'L', long, num_args = 2, value_names = ["VAR", "VALUES"], allow_hyphen_values = true)]
    pub(super) parameter_list: Vec<String>,

    /// Put each number from MIN to MAX in the place of {VAR}
    #[arg(short = 'P', long, num_args = 3, value_names = ["VAR", "MIN", "MAX"], allow_negative_numbers = true)]
    pub(super) parameter_scan: Vec<String>,

    /// The step of --parameter-scan [default: 1]
    #[arg(short = 'D', long, value_name = "DELTA", requires = "parameter_scan")]
    pub(super) parameter_step_size: Option<String>,

    /// Measure a command even when it exits with a failure
    #[arg(short, long)]
    pub(super) ignore_failure: bool,

    /// Show a command under this name; give it once for each command
    #[arg(short = 'n', long, value_name = "NAME")]
    pub(super) command_name: Vec<String>,

    /// Run the commands through a shell, whose start-up is then measured too [default: sh, or cmd]
    #[arg(short = 'S', long, value_name = "SHELL", num_args = 0..=1, require_equals = true)]
    pub(super) shell: Option<Option<String>>,

    /// hyperfine's way to ask for what is the default here.
    #[arg(short = 'N', hide = true, conflicts_with = "shell")]
    no_shell: bool,

    #[command(flatten)]
    pub(super) tables: crate::tables::Source,

    #[command(flatten)]
    pub(super) judging: Judging,

    #[command(flatten)]
    pub(super) harness: HarnessOptions,

    #[command(flatten)]
    pub(super) outputs: Outputs,
}
