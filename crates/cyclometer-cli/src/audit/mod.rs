//! `cyclometer audit`: one report on source, binaries, this Mac and a program's profile.

mod args;
mod files;
mod mac;
mod report;
mod sarif;

use std::io::Write;
use std::path::PathBuf;

use anyhow::Context;
use cyclometer_audit::Audit;
use cyclometer_output::Destination;

pub(crate) use args::Args;

use crate::exit::Exit;
use args::Form;
use report::Report;

pub(crate) fn run(args: &Args) -> anyhow::Result<Exit> {
    args.mac.check()?;
    let paths = args.paths()?;
    if let Some(out) = &args.out {
        std::fs::create_dir_all(out).with_context(|| format!("cannot make the directory {out:?}"))?;
    }
    let documents = args.documents();
    check(&documents, paths.iter().cloned().chain(args.mac.recording().map(PathBuf::from)).collect())?;

    let audit = cyclometer_audit::audit(&paths, &args.options());
    if audit.is_empty() && paths.iter().all(|path| !path.is_dir()) {
        if let Some(skipped) = audit.skipped.first() {
            anyhow::bail!("cannot audit {:?}: {}", skipped.path, skipped.reason);
        }
        if let Some(path) = audit.unrelated.first() {
            anyhow::bail!(
                "{path:?} is not source, a build file, Mach-O or ELF; give a recording with --profile"
            );
        }
    }
    let examined = mac::examine(&args.mac, args.out.as_deref())?;
    let mut sections = files::sections(&audit);
    sections.extend(examined.sections);
    let report = Report { sections, summary: (!paths.is_empty()).then(|| files::summary(&audit)) };

    if documents.iter().all(|(_, destination)| !destination.is_stdout()) {
        Destination::from("-").write(&report.text())?;
    } else {
        let _ = std::io::stderr().write_all(report.text().as_bytes());
    }
    // One that fails must not lose the others.
    let written = documents.iter().map(|(form, destination)| {
        destination.write(&match form {
            Form::Json => format!("{}\n", report.json()),
            Form::Markdown => report.markdown(),
            Form::Sarif => format!("{}\n", sarif::log(&audit, &|rule| args.denies(rule))),
        })
    });
    written.collect::<Vec<_>>().into_iter().collect::<Result<(), _>>()?;
    if let Some(reason) = examined.failure {
        anyhow::bail!("{reason}");
    }
    Ok(verdict(args, &audit))
}

fn check(documents: &[(Form, Destination)], mut inputs: Vec<PathBuf>) -> anyhow::Result<()> {
    // A forgotten FILE takes the first of the paths, and a directory holds inputs that no word names.
    let places = documents.iter().map(|(_, file)| file.path().to_owned());
    inputs.extend(places.filter(|path| cyclometer_audit::is_source_or_build_file(path)));
    let outputs: Vec<_> = documents.iter().map(|(form, file)| (form.flag(), Some(file))).collect();
    Ok(Destination::check_all(&outputs, &inputs.iter().map(PathBuf::as_path).collect::<Vec<_>>())?)
}

/// A gate does not pass on what it has not seen.
fn verdict(args: &Args, audit: &Audit) -> Exit {
    if audit.findings.iter().any(|finding| args.denies(finding.rule)) {
        Exit::CHECK_FAILED
    } else if args.has_gate() && (!audit.skipped.is_empty() || audit.is_empty()) {
        Exit::UNDECIDED
    } else {
        Exit::SUCCESS
    }
}
