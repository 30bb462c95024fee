//! `cyclometer completions` and `cyclometer man`: the help, in the forms that shells and `man` read.

mod pages;
#[cfg(test)]
mod tests;

use std::fs;
use std::path::PathBuf;

use anyhow::Context;
use clap::{Arg, ArgAction, Command, CommandFactory, ValueHint};
use clap_complete::Shell;
use cyclometer_bench::engine::Options;
use cyclometer_output::Destination;

use crate::bench::{CARGO_LETTERS, CARGO_SETTINGS, CARGO_SWITCHES};
use crate::exit::Exit;

const COMPLETIONS_EXAMPLES: &str = "\
Examples:
  cyclometer completions bash > ~/.local/share/bash-completion/completions/cyclometer
  cyclometer completions zsh > ~/.zfunc/_cyclometer
  cyclometer completions fish > ~/.config/fish/completions/cyclometer.fish";

const MAN_EXAMPLES: &str = "\
Examples:
  cyclometer man ~/.local/share/man/man1    # then: man cyclometer-stat
  cyclometer man | man -l -";

/// Print a script that completes commands and flags in a shell
#[derive(clap::Args)]
#[command(after_help = COMPLETIONS_EXAMPLES)]
pub(crate) struct Completions {
    /// The shell that will read the script
    shell: Shell,
}

/// Write a man page for each command
#[derive(clap::Args)]
#[command(after_help = MAN_EXAMPLES)]
pub(crate) struct Man {
    /// Where to write them; it is made if need be [default: print only cyclometer(1)]
    #[arg(value_name = "DIR", value_hint = ValueHint::DirPath)]
    directory: Option<PathBuf>,
}

pub(crate) fn completions(args: &Completions) -> anyhow::Result<Exit> {
    // The generators panic when a write fails, as it does to a closed pipe.
    let mut script = Vec::new();
    clap_complete::generate(args.shell, &mut every_flag(), "cyclometer", &mut script);
    Destination::from("-").write_bytes(&script)?;
    Ok(Exit::SUCCESS)
}

pub(crate) fn man(args: &Man) -> anyhow::Result<Exit> {
    let root = every_command();
    let Some(directory) = &args.directory else {
        Destination::from("-").write(&pages::render(&root)?)?;
        return Ok(Exit::SUCCESS);
    };
    fs::create_dir_all(directory).with_context(|| format!("cannot make {directory:?}"))?;
    for command in family(&root) {
        let file = directory.join(format!("{}.1", pages::name(command)));
        Destination::from(file).write(&pages::render(command)?)?;
    }
    Ok(Exit::SUCCESS)
}

/// The parser with none of its commands deferred.
fn every_command() -> Command {
    let mut root = crate::Cli::command().bin_name("cyclometer").disable_help_subcommand(true);
    root.build();
    root
}

/// A command and all that are nested in it.
fn family(command: &Command) -> Vec<&Command> {
    [command].into_iter().chain(command.get_subcommands().flat_map(family)).collect()
}

/// Also has the flags of `bench`, which sorts its words itself, so that the parser does not know them.
fn every_flag() -> Command {
    let mut root = every_command();
    let bench = root.find_subcommand_mut("bench").expect("`bench` is a command");
    let listed = format!("{}\n{}", bench.get_after_help().unwrap_or_default(), Options::help());
    let setting = |name: &&str| {
        let letter =
            CARGO_LETTERS.iter().find(|(_, long)| long == name).and_then(|(short, _)| short.chars().last());
        with_value(long_flag(name), "VALUE").short(letter)
    };
    let flags = (listed.lines().filter_map(listed_flag))
        .chain(CARGO_SETTINGS.iter().chain(&["--bench"]).map(setting))
        .chain(CARGO_SWITCHES.into_iter().chain(["--harness-help"]).map(long_flag));
    let about = bench.get_about().unwrap_or_default().clone();
    *bench = Command::new("bench").bin_name("cyclometer bench").about(about).disable_help_flag(true);
    for flag in flags {
        if bench.get_arguments().all(|known| known.get_id() != flag.get_id()) {
            *bench = std::mem::take(bench).arg(flag);
        }
    }
    bench.build();
    root
}

/// Reads a line of help, such as `  --event EVENTS    also count these events (-e)`.
fn listed_flag(line: &str) -> Option<Arg> {
    let (name, rest) = line.strip_prefix("  ")?.trim_start().strip_prefix("--")?.split_once(' ')?;
    let (value, help) = rest.split_once(' ')?;
    let (help, letter) = help.rsplit_once("(-").unwrap_or((help, ""));
    let flag = long_flag(name).short(letter.chars().next()).help(help.trim().to_owned());
    Some(if value.is_empty() { flag } else { with_value(flag, value.trim_matches(['<', '>'])) })
}

fn long_flag(name: &str) -> Arg {
    let name = name.trim_start_matches('-');
    Arg::new(name.to_owned()).long(name.to_owned()).action(ArgAction::SetTrue)
}

fn with_value(flag: Arg, name: &str) -> Arg {
    let hint = if ["FILE", "DIR"].contains(&name) { ValueHint::AnyPath } else { ValueHint::Unknown };
    flag.action(ArgAction::Set).value_name(name.to_owned()).value_hint(hint)
}
