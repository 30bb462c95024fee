//! `cyclometer bench`: builds a crate's benchmarks and runs those that use cyclometer's harness.
//!
//! Plain `cargo bench -- FLAG` also hands the flag to the library's libtest harness, which rejects it.

mod against;
mod arguments;
mod cargo;
mod documents;
mod workspace;

use std::ffi::OsString;
use std::io::Write;

use cyclometer_bench::engine::Options;
use cyclometer_output::printable;

use self::arguments::Arguments;
use self::documents::Parts;
use crate::exit::Exit;

const AGAINST: &str = "\
Comparing with a git revision:
      --against <REV>                  Build REV apart from the working tree, and compare the two
      --metric <NAME>                  What drives the verdict [default: time]
      --margin <PERCENT>               A smaller change counts as none [default: 1%]
      --fail-above <[METRIC=]PERCENT>  Exit with 1 above this rise, and with 3 if that cannot be decided
      --budget <TIME>                  The most time to spend on each benchmark
      --time-limit <TIME>              Give up on a benchmark that takes longer than this to answer

Examples:
  cyclometer bench -p parser numbers
  cyclometer bench --against HEAD
  cyclometer bench --against origin/main --workspace --fail-above 2% --markdown comment.md";

/// Build and run a crate's benchmarks, or compare them with a git revision
///
/// These options go to cargo: -p, --workspace, --exclude, --bench NAME, -F/--features, --all-features,
/// --no-default-features, --manifest-path, --profile, --target, --target-dir, --config, -j, --locked,
/// --frozen and --offline. Filters and all other options go to the harness, and
/// `cyclometer bench --harness-help` lists those. --json, --csv, --markdown and --bencher each give one
/// document for all bench targets.
#[derive(clap::Args)]
#[command(after_help = AGAINST)]
pub(crate) struct Args {
    /// Filters, cargo's options and the harness's, in any order
    #[arg(value_name = "FILTER|OPTION", trailing_var_arg = true, allow_hyphen_values = true)]
    words: Vec<OsString>,
}

pub(crate) fn run(args: &Args) -> anyhow::Result<Exit> {
    if let [flag, executable, ..] = &args.words[..]
        && flag == against::RUNNER_FLAG
    {
        return against::describe_launch(executable.as_ref()).map(|()| Exit::SUCCESS);
    }
    if args.words.iter().any(|word| word == "--harness-help") {
        cyclometer_output::Destination::from("-").write(&Options::help())?;
        return Ok(Exit::SUCCESS);
    }
    // After the first word, clap leaves these to us.
    if args.words.iter().any(|word| word == "--help" || word == "-h") {
        let mut command = <Args as clap::Args>::augment_args(clap::Command::new("cyclometer bench"));
        cyclometer_output::Destination::from("-").write(&command.render_long_help().to_string())?;
        return Ok(Exit::SUCCESS);
    }
    let arguments = Arguments::sort(&args.words)?;
    if let Some(revision) = &arguments.against {
        return against::compare(&arguments, revision);
    }
    check_harness_options(&arguments.harness)?;
    for (_, destination) in &arguments.documents {
        destination.check()?;
    }

    let targets = cargo::build(&arguments)?;
    let parts = Parts::beside(&targets[0].executable)?;
    let mut exit = Exit::SUCCESS;
    let documents = parts.options(&arguments.documents)?;
    // Cargo runs every target of one name together.
    for alike in targets.chunk_by(|a, b| a.name == b.name) {
        match cargo::run(&arguments, &alike[0], &documents)? {
            Some(0) => {}
            Some(2) => {
                exit = Exit::BAD_INPUT;
                break;
            }
            // The gate against a saved baseline could not be decided, which a failure outweighs.
            Some(3) if exit == Exit::CHECK_FAILED => {}
            Some(3) => exit = Exit::UNDECIDED,
            _ => exit = Exit::CHECK_FAILED,
        }
    }
    for (format, destination) in &arguments.documents {
        if let Some(text) = parts.join(*format, &targets)? {
            destination.write(&text)?;
        }
    }
    Ok(exit)
}

/// Mistakes are found before a build that may take minutes. An unknown option may be one of criterion's,
/// so it is left to the executables.
fn check_harness_options(words: &[OsString]) -> anyhow::Result<()> {
    if let Err(error) = Options::from_args(words.to_vec()) {
        anyhow::ensure!(error.to_string().starts_with("unknown option"), "{error}");
    }
    Ok(())
}

/// A line among cargo's own.
fn say(text: &str) {
    let _ = writeln!(std::io::stderr(), "cyclometer: {}", printable(text));
}
