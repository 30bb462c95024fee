//! `cyclometer mem`: which data is slow, and where it lives.

mod report;

use crate::exit::Exit;

/// Sample and show which data a program touches, and what that costs
#[derive(clap::Args)]
pub(crate) struct Args {
    #[command(subcommand)]
    command: Command,
}

#[derive(clap::Subcommand)]
enum Command {
    Report(Box<report::Args>),
}

pub(crate) fn run(args: &Args) -> anyhow::Result<Exit> {
    match &args.command {
        Command::Report(args) => report::run(args),
    }
}
