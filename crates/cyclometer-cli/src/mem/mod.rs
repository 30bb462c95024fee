//! `cyclometer mem`: which data is slow, and where it lives.

mod record;
mod report;

pub(crate) use report::accesses_json;

use crate::exit::Exit;

const EXAMPLES: &str = "\
Examples:
  cyclometer mem record -- ./app
  cyclometer mem report";

/// Sample and show which data a program touches, and what that costs
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub(crate) struct Args {
    #[command(subcommand)]
    command: Command,
}

#[derive(clap::Subcommand)]
enum Command {
    Record(Box<record::Args>),
    Report(Box<report::Args>),
}

pub(crate) fn run(args: &Args) -> anyhow::Result<Exit> {
    match &args.command {
        Command::Record(args) => record::run(args),
        Command::Report(args) => report::run(args),
    }
}
