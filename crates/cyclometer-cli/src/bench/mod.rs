//! `cyclometer bench`: builds a crate's benchmarks and runs those that use cyclometer's harness.
//!
//! Plain `cargo bench -- FLAG` also hands the flag to the library's libtest harness, which rejects it.

mod against;
mod arguments;
mod attend;
mod cargo;
mod documents;
mod hot_spots;
mod launch;
mod profiles;
mod workspace;

use std::ffi::OsString;
use std::io::Write;

use cyclometer_bench::engine::Options;
use cyclometer_output::{Json, Page, printable};

use self::arguments::Arguments;
pub(crate) use self::arguments::{CARGO_LETTERS, CARGO_SETTINGS, CARGO_SWITCHES};
use self::attend::Interrupted;
use self::cargo::{Cargo, Target};
use self::documents::{Format, Parts};
use self::profiles::Profiles;
use self::workspace::Workspace;
use crate::exit::Exit;
use crate::explain::Supplement;

const OWN_OPTIONS: &str = "\
Beside the harness's options:
      --profile                        Show each benchmark's costliest lines
      --memory                         Show which data each benchmark touches, as mem report does
      --html <FILE>                    Write one self-contained page
      --tables <DIR>                   Take vendors' event tables from DIR

Comparing with a git revision:
      --against <REV>                  Build REV apart from the working tree, and compare the two
      --explain                        Find the lines behind every change, not only behind what got slower
      --no-explain                     Give only the verdicts
      --metric <NAME>                  What drives the verdict [default: time]
      --margin <PERCENT>               A smaller change counts as none [default: 1%]
      --fail-above <[METRIC=]PERCENT>  Exit with 1 above this rise, and with 3 if that cannot be decided
      --budget <TIME>                  The most time to spend on each benchmark
      --time-limit <TIME>              Give up on a benchmark that takes longer than this to answer

Examples:
  cyclometer bench -p parser numbers
  cyclometer bench --profile numbers --html numbers.html
  cyclometer bench --against HEAD
  cyclometer bench --against origin/main --workspace --fail-above 2% --markdown comment.md";

/// Build and run a crate's benchmarks, or compare them with a git revision
///
/// These options go to cargo: -p, --workspace, --exclude, --bench NAME, -F/--features, --all-features,
/// --no-default-features, --manifest-path, --profile=NAME, --target, --target-dir, --config, -j,
/// --locked, --frozen and --offline. Filters and all other options go to the harness, and
/// `cyclometer bench --harness-help` lists those. --json, --csv, --markdown and --bencher each give one
/// document for all bench targets.
#[derive(clap::Args)]
#[command(after_help = OWN_OPTIONS)]
pub(crate) struct Args {
    /// Filters, cargo's options and the harness's, in any order
    #[arg(value_name = "FILTER|OPTION", trailing_var_arg = true, allow_hyphen_values = true)]
    words: Vec<OsString>,
}

#[cfg(test)]
impl Args {
    /// Parses the words that clap leaves to us.
    pub(crate) fn check(&self) -> anyhow::Result<()> {
        let options = Options::from_args(Arguments::sort(&self.words)?.harness);
        options.map(drop).map_err(|error| anyhow::anyhow!("{error}"))
    }
}

pub(crate) fn run(args: &Args) -> anyhow::Result<Exit> {
    build_and_run(args).or_else(|error| error.downcast().map(|Interrupted(interruption)| interruption.exit()))
}

fn build_and_run(args: &Args) -> anyhow::Result<Exit> {
    if let [flag, executable, ..] = &args.words[..]
        && flag == launch::RUNNER_FLAG
    {
        return launch::describe(executable.as_ref()).map(|()| Exit::SUCCESS);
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
    let mut arguments = Arguments::sort(&args.words)?;
    // Mistakes are found before a build that may take minutes.
    let options = Options::from_known_args(&arguments.harness).map_err(|error| anyhow::anyhow!("{error}"))?;
    drop(options.contest.hold_pin()?);
    let outputs: Vec<_> =
        arguments.documents.iter().map(|(format, file)| (format.flag(), Some(file))).collect();
    cyclometer_output::Destination::check_all(&outputs, &[])?;
    let variables = arguments.tables.for_children()?;
    let unsettled = Cargo::new(&arguments.cargo);
    let workspace = Workspace::read(&unsettled)?;
    arguments.settle_profile(&Profiles::read(&unsettled, &workspace.root));
    let cargo = Cargo { variables, ..Cargo::new(&arguments.cargo) };
    match &arguments.against {
        Some(revision) => against::compare(&arguments, revision, cargo, &workspace),
        None => measure(&arguments, &cargo.with_line_tables(&workspace), &workspace),
    }
}

fn measure(arguments: &Arguments, cargo: &Cargo, workspace: &Workspace) -> anyhow::Result<Exit> {
    let targets = cargo::build(cargo, &workspace.selection(&arguments.targets))?;
    let is_needed = |format: &Format| {
        arguments.documents.iter().any(|(wanted, _)| wanted.sources().contains(format))
            || (*format == Format::Json && arguments.wants_profiles())
    };
    let formats: Vec<Format> = Format::ALL.into_iter().filter(is_needed).collect();
    let (exit, joined) = attend::catching(|| run_targets(arguments, cargo, &targets, &formats))?;
    let whole = |wanted| joined.iter().find(|(format, _)| *format == wanted).map(|(_, text)| text.clone());

    let read =
        |text: String| Json::parse(&text).map_err(|why| anyhow::anyhow!("a document is damaged: {why}"));
    let mut json = whole(Format::Json).map(read).transpose()?;
    let (mut supplement, mut outcome) = (Supplement::default(), Ok(()));
    if let Some(json) = json.as_mut().filter(|_| arguments.wants_profiles()) {
        outcome = hot_spots::add_to(json, arguments, cargo, workspace).and_then(|found| {
            supplement = found;
            Ok(crate::compare::show(&supplement.text(), arguments.takes_stdout())?)
        });
    }
    let markdown = || whole(Format::Markdown).map(|text| text + &supplement.markdown());
    let names: Vec<&str> = targets.iter().map(|target| target.name.as_str()).collect();
    for (format, destination) in &arguments.documents {
        let text = match format {
            Format::Json => json.as_ref().map(|json| format!("{json}\n")),
            Format::Markdown => markdown(),
            Format::Html => json.clone().zip(markdown()).map(|(json, text)| {
                let title = names.join(", ");
                Page::new(&title, json, &text).surveyed().profiles(supplement.graphs()).to_string()
            }),
            Format::Csv | Format::Bencher => whole(*format),
        };
        // One that fails must not lose the others.
        outcome = outcome.and(text.map_or(Ok(()), |text| Ok(destination.write(&text)?)));
    }
    outcome.map(|()| exit)
}

/// Gives the joined documents too, unless they would leave out a target that was cut short.
fn run_targets(
    arguments: &Arguments,
    cargo: &Cargo,
    targets: &[Target],
    formats: &[Format],
) -> anyhow::Result<(Exit, Vec<(Format, String)>)> {
    let parts = Parts::beside(&targets[0].executable, formats)?;
    let (mut exit, mut cut_short) = (Exit::SUCCESS, None);
    // Cargo runs every target of one name together.
    for alike in targets.chunk_by(|a, b| a.name == b.name) {
        let code = cargo::run(cargo, arguments, &alike[0], &parts)?;
        if code != Some(0) && alike.iter().any(|target| parts.lacks(target)) {
            cut_short = cut_short.or(Some(&alike[0].name));
        }
        match code {
            Some(0) => {}
            Some(2) => {
                exit = Exit::BAD_INPUT;
                let has_unrun = targets.iter().any(|target| parts.lacks(target));
                cut_short = cut_short.or(has_unrun.then_some(&alike[0].name));
                break;
            }
            // The gate against a saved baseline could not be decided, which a failure outweighs.
            Some(3) if exit == Exit::CHECK_FAILED => {}
            Some(3) => exit = Exit::UNDECIDED,
            _ => exit = Exit::CHECK_FAILED,
        }
    }
    let Some(target) = cut_short else { return Ok((exit, parts.join_all(targets)?)) };
    if !arguments.documents.is_empty() {
        say(&format!("{target} did not finish, so no document was written"));
    }
    Ok((exit, Vec::new()))
}

/// A line among cargo's own.
fn say(text: &str) {
    let _ = writeln!(std::io::stderr(), "cyclometer: {}", printable(text));
}
