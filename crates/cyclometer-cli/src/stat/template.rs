//! `stat --template`: the sums of a run of Instruments' CPU Counters, which needs no root.

use std::ffi::OsStr;
use std::io::Write;
use std::time::Duration;

use cyclometer::{ProcessId, Target};
use cyclometer_output::{Destination, printable};
use cyclometer_profile::engine::apple::instruments::{Failure, Job, Processes};

use super::output::Output;
use super::{Args, Outcome};
use crate::exit::Exit;
use crate::record::xctrace::{self, Programs};

pub(super) fn run(args: &Args, template: &OsStr) -> anyhow::Result<Exit> {
    let job = job(args, template)?;
    let mut programs = Programs::on_macos()?;
    let mut outcome = Outcome::new(1);
    let ended = count(args, &job, &mut programs, &mut outcome);
    if let (Some(interruption), Some(_)) = (programs.interruption, args.repeat) {
        outcome.exit = interruption.exit();
    }
    finish(args, outcome, ended)
}

fn job(args: &Args, template: &OsStr) -> anyhow::Result<Job> {
    let subject = xctrace::subject(&args.command, args.pid.map(ProcessId), args.target() == Target::AllCpus)?;
    Ok(Job {
        time_limit: args.timeout.map(|milliseconds| Duration::from_millis(milliseconds.get())),
        keeps_stdout_clear: args.destinations().any(Destination::is_stdout),
        ..Job::new(template.to_owned(), subject)
    })
}

fn count(args: &Args, job: &Job, programs: &mut dyn Processes, outcome: &mut Outcome) -> Result<(), Failure> {
    for _ in 0..args.repeat.map_or(1, |runs| runs.get()) {
        let mut recording = job.record(programs)?;
        for note in &recording.notes {
            let _ = writeln!(std::io::stderr(), "cyclometer: {}", printable(note));
        }
        outcome.was_interrupted = recording.was_interrupted;
        outcome.was_stopped |= recording.was_stopped;
        // A run that was cut short would drag down the mean of the whole ones.
        if !outcome.was_interrupted || outcome.runs.is_empty() {
            let readings = recording.totals(programs)?;
            let is_alike = |first: &cyclometer::Readings| {
                first.iter().map(|reading| reading.name()).eq(readings.iter().map(|reading| reading.name()))
            };
            if !outcome.runs.first().is_none_or(is_alike) {
                let changed = "the template's events changed between two runs";
                return Err(Failure::Other(cyclometer::Reason::new(cyclometer::Cause::Failed, changed)));
            }
            outcome.runs.push(readings);
        }
        let exit = Exit(recording.status);
        if outcome.was_interrupted {
            outcome.exit = exit;
            break;
        }
        outcome.failures.extend((exit != Exit::SUCCESS).then_some((outcome.runs.len(), exit)));
        outcome.exit = outcome.failures.first().map_or(Exit::SUCCESS, |(_, first)| *first);
    }
    Ok(())
}

/// A failure on a later run must not lose the earlier ones.
fn finish(args: &Args, mut outcome: Outcome, ended: Result<(), Failure>) -> anyhow::Result<Exit> {
    let ended = ended.map_err(anyhow::Error::from);
    let ended = ended.inspect_err(|error| outcome.exit = Exit::for_failure_to_measure(error));
    if !outcome.runs.is_empty() {
        Output::new(args, None).finish(&outcome)?;
    }
    ended.map(|()| outcome.exit)
}

#[cfg(test)]
mod tests {
    use std::fs;
    use std::path::Path;

    use clap::Parser;
    use cyclometer_testkit::{Scratch, corpus};

    use super::*;
    use crate::record::sim::Mac;

    #[derive(Parser)]
    struct Line {
        #[command(flatten)]
        args: Args,
    }

    fn parse(words: &[&str]) -> Result<Args, clap::Error> {
        Line::try_parse_from([&["stat", "--template", "CPU Counters"], words].concat()).map(|line| line.args)
    }

    /// Answers with a real table of contents and a real export. The second run's program fails.
    fn replay(directory: &Path) -> Mac {
        let real = |name| fs::read_to_string(directory.join(name)).unwrap().replace("\"11061\"", "\"1512\"");
        let (mut mac, contents) = (Mac::default().with_xcode(), real("pmc-toc.xml"));
        mac.contents = vec![contents.clone(), contents.replace("exit(0)", "exit(3)"), contents];
        mac.exports = vec![("counters-profile", real("counters-profile.xml"))];
        mac
    }

    #[test]
    fn every_form_of_output_marks_the_sums_as_estimates() {
        let Some(directory) = corpus("xctrace/jmh") else { return };
        let (scratch, program) = (Scratch::new(), std::env::current_exe().unwrap());
        let [table, csv, json] = ["table", "csv", "json"].map(|name| scratch.file(name));
        let args =
            parse(&["-r3", "-o", &table, "--csv", &csv, "--json", &json, program.to_str().unwrap()]).unwrap();
        let (job, mut outcome) = (job(&args, "CPU Counters".as_ref()).unwrap(), Outcome::new(1));
        let ended = count(&args, &job, &mut replay(&directory), &mut outcome);
        assert_eq!(finish(&args, outcome, ended).unwrap(), Exit(3));

        let [table, csv, json] = [table, csv, json].map(|path| fs::read_to_string(path).unwrap());
        for words in [
            "≈205,000,000",
            "L1D_CACHE_MISS_LD",
            "the sum of 205 samples",
            "Run 2 exited with status 3",
            "≈769 ms",
        ] {
            assert!(table.contains(words), "{words} is not in {table}");
        }
        assert!(csv.contains("\n205000000,events,MEM_INST_RETIRED.ALL_LOADS,estimated,xctrace,"), "{csv}");
        let document: serde_json::Value = serde_json::from_str(&json).unwrap();
        let qualities: Vec<_> =
            document["readings"].as_array().unwrap().iter().map(|value| &value["quality"]).collect();
        assert_eq!(qualities, ["estimated"; 3]);
        assert_eq!((&document["exit_code"], &document["runs"]), (&3.into(), &3.into()));
        cyclometer_testkit::assert_matches_schema("stat", &document);
    }

    #[test]
    fn flags_that_cannot_apply_are_refused() {
        for flag in
            ["-ecycles", "-Mipc", "-d", "-C0", "-Gx", "-A", "--per-thread", "--passes", "--multiplex", "-I10"]
        {
            let error = parse(&[flag, "true"]).err().unwrap();
            assert_eq!(error.kind(), clap::error::ErrorKind::ArgumentConflict, "{flag}");
        }
        let refusal = |words| run(&parse(words).unwrap(), "CPU Counters".as_ref()).unwrap_err().to_string();
        assert!(refusal(&["-p1", "true"]).contains("one of a command, -p and -a"));
        if !cfg!(target_os = "macos") {
            assert!(refusal(&["true"]).contains("only on macOS"));
        }
    }
}
