//! The `cyclometer` command.

mod audit;
mod bench;
mod command;
mod compare;
mod diff;
mod doctor;
mod exit;
mod explain;
mod list;
mod manual;
mod mem;
mod meter;
mod plan;
mod record;
mod report;
mod stat;
#[allow(unsafe_code)]
mod sys;
mod tables;
mod top;
mod topo;
mod total;
mod trace;

use std::io::Write;

use clap::error::ErrorKind;
use clap::{Parser, Subcommand};
use cyclometer_output::printable;

use exit::Exit;

const EXAMPLES: &str = "\
Examples:
  cyclometer doctor                                  # what this machine can measure
  cyclometer stat -- make -j4                        # time, memory and counters of a command
  cyclometer compare 'grep -r TODO .' 'rg TODO .'    # which is faster
  cyclometer bench --against main                    # did my change slow a benchmark?
  cyclometer record -- ./app && cyclometer report    # the hottest functions and lines
  cyclometer stat --help                             # a command's flags, with more examples";

/// What code costs, in time and CPU performance counters.
///
/// Every value is exact, a marked estimate (≈), or unavailable (–) with its cause and a remedy.
#[derive(Parser)]
#[command(name = "cyclometer", version, after_help = EXAMPLES)]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

// Building the flags of every command would add a fifth to the time of a short `stat`.
#[derive(Subcommand)]
#[command(defer = true)]
enum Command {
    /// What this machine can measure, why not the rest, and the fix
    Doctor(doctor::Args),
    /// Count a command, a process, CPUs or a cgroup
    Stat(Box<stat::Args>),
    /// Watch counters live
    Top(Box<top::Args>),
    /// Say which of two commands or bench executables is faster
    Compare(Box<compare::Args>),
    /// Run a crate's benchmarks, or compare them with a git revision
    Bench(Box<bench::Args>),
    /// Sample a program, with stacks
    Record(Box<record::Args>),
    /// Show where the cost of a recording lies
    Report(Box<report::Args>),
    /// Show where the cost of two recordings differs
    Diff(Box<diff::Args>),
    /// Sample and show the data that a program touches
    Mem(mem::Args),
    /// Follow system calls and other kernel events
    Trace(Box<trace::Args>),
    /// List events and metrics
    List(list::Args),
    /// Show events' encodings, counters and passes
    Plan(plan::Args),
    /// Install vendors' tables of events and metrics
    Tables(tables::Args),
    /// Show cores, caches, NUMA nodes and PMUs
    Topo(topo::Args),
    /// Find what breaks or slows on Apple Silicon
    Audit(Box<audit::Args>),
    /// Print a shell's completion script
    Completions(manual::Completions),
    /// Write the man pages
    Man(manual::Man),
}

fn main() {
    cyclometer_profile::engine::symbols::hush_contained_panics();
    // These pass on their program's status, so their own failures need codes that programs seldom use.
    let words: Vec<_> = std::env::args_os().skip(1).take(2).collect();
    let runs_a_program = words == ["mem", "record"]
        || words
            .first()
            .is_some_and(|command| command == "stat" || command == "record" || command == "trace");
    let outcome = match Cli::try_parse() {
        Ok(cli) => run(cli.command),
        Err(error) => usage(&error),
    };
    let Exit(code) = outcome.unwrap_or_else(|error| {
        let _ = writeln!(std::io::stderr(), "cyclometer: {}", printable(&format!("{error:#}")));
        if runs_a_program { Exit::for_failure_to_measure(&error) } else { Exit::BAD_INPUT }
    });
    std::process::exit(code)
}

fn run(command: Command) -> anyhow::Result<Exit> {
    match command {
        Command::Doctor(args) => doctor::run(&args),
        Command::Stat(args) => stat::run(&args),
        Command::Top(args) => top::run(&args),
        Command::Bench(args) => bench::run(&args),
        Command::Compare(args) => compare::run(&args),
        Command::Record(args) => record::run(&args),
        Command::Report(args) => report::run(&args),
        Command::Diff(args) => diff::run(&args),
        Command::Mem(args) => mem::run(&args),
        Command::Trace(args) => trace::run(&args),
        Command::List(args) => list::run(&args),
        Command::Plan(args) => plan::run(&args),
        Command::Tables(args) => tables::run(&args),
        Command::Topo(args) => topo::run(&args),
        Command::Audit(args) => audit::run(&args),
        Command::Completions(args) => manual::completions(&args),
        Command::Man(args) => manual::man(&args),
    }
}

/// Prints help as it is, and folds a complaint into one line.
fn usage(error: &clap::Error) -> anyhow::Result<Exit> {
    if !error.use_stderr() || error.kind() == ErrorKind::DisplayHelpOnMissingArgumentOrSubcommand {
        return match error.print() {
            _ if error.use_stderr() => Ok(Exit::BAD_INPUT),
            Err(failure) if failure.kind() != std::io::ErrorKind::BrokenPipe => {
                anyhow::bail!("cannot write to standard output: {failure}")
            }
            _ => Ok(Exit::SUCCESS),
        };
    }
    let text = error.render().to_string();
    let is_complaint =
        |paragraph: &&str| !paragraph.starts_with("Usage:") && !paragraph.starts_with("For more");
    let fold = |paragraph: &str| paragraph.split_whitespace().collect::<Vec<_>>().join(" ");
    let paragraphs: Vec<String> =
        text.trim_start_matches("error: ").split("\n\n").filter(is_complaint).map(fold).collect();
    anyhow::bail!("{}", paragraphs.join("; "))
}
