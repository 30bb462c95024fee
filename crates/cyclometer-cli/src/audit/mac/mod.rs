//! The parts of the audit that are about a machine and a running program.
//!
//! All that is learnt from macOS comes from running its own tools through [`Processes`], the sysctls too, so all of
//! this builds and is tested on any system.

mod args;
mod hot_spots;
mod machine;
mod process;
mod samples;
#[cfg(test)]
mod tests;
mod traces;

use std::path::{Path, PathBuf};

pub(super) use args::Args;
use cyclometer::{Cause, ProcessId, Reason};
use cyclometer_audit::mac::Blocks;
use cyclometer_output::{Align, Json, Table, reason_fields};
use cyclometer_profile::engine::apple::instruments::Processes;
use cyclometer_profile::engine::view::text::count;

use super::report::{Block, Section};
use crate::record::xctrace::Programs;
use crate::topo::figures::bytes;
use samples::Samples;

/// Of a table in the text. JSON has every row.
const MOST_ROWS: usize = 8;

const SIGN_FOR_DEBUGGING: &str = "sign the program with the entitlement com.apple.security.get-task-allow: \
    codesign --force --sign - --entitlements debug.plist PROGRAM";

#[derive(Default)]
pub(super) struct Outcome {
    pub(super) sections: Vec<Section>,
    /// Why `--run` or `-p` measured nothing at all. The report is still worth writing.
    pub(super) failure: Option<Reason>,
}

impl Args {
    /// Refuses what this system cannot do, before any other work.
    pub(super) fn check(&self) -> anyhow::Result<()> {
        let flag = if self.run { Some("--run") } else { self.pid.map(|_| "-p") };
        match flag.filter(|_| !cfg!(target_os = "macos")) {
            Some(flag) => anyhow::bail!(
                "{flag} needs the tools of macOS, and this is not a Mac; here, use `cyclometer record`, then \
                 `cyclometer audit --profile perf.data`"
            ),
            None => Ok(()),
        }
    }

    /// Whether there is a program or a profile to audit.
    pub(super) fn has_subject(&self) -> bool {
        self.run || self.pid.is_some() || self.profile.is_some()
    }

    /// The recording that is read, which no output may replace.
    pub(super) fn recording(&self) -> Option<&Path> {
        self.profile.as_deref()
    }
}

pub(super) fn examine(args: &Args, out: Option<&Path>) -> anyhow::Result<Outcome> {
    // This comes first, since from `on_macos` on Ctrl-C is only noted.
    let saved = args.profile.as_deref().map(|path| Samples::read(path, &args.symbols)).transpose()?;
    let mut outcome = if cfg!(target_os = "macos") {
        on_a_mac(args, out, &mut Programs::on_macos()?)?
    } else {
        Outcome { sections: vec![machine::elsewhere()], failure: None }
    };
    outcome.sections.extend(saved.map(|samples| hot_spots::section(&samples, &args.symbols)));
    Ok(outcome)
}

fn on_a_mac(args: &Args, out: Option<&Path>, tools: &mut dyn Processes) -> anyhow::Result<Outcome> {
    let machine = machine::section(tools);
    let mut outcome = match (args.pid, out) {
        (Some(id), _) => process::examine(tools, ProcessId(id), args, out)?,
        (None, Some(out)) if args.run => traces::record(tools, args, out)?,
        _ => Outcome::default(),
    };
    outcome.sections.insert(0, machine);
    Ok(outcome)
}

/// What one tool or template gave.
struct Summary {
    blocks: Vec<Block>,
    json: Json,
}

impl Summary {
    /// Gives it the keys `cause`, `reason` and `remedy`, which are null unless it failed.
    fn or_why_not(name: &str, outcome: Result<Self, Reason>) -> Self {
        match outcome {
            Ok(Self { blocks, json }) => Self { blocks, json: reason_fields(json, None) },
            Err(reason) => Self {
                blocks: vec![remark(format!("{name}: unavailable"), &reason)],
                json: reason_fields(Json::object(), Some(&reason)),
            },
        }
    }
}

fn remark(heading: String, reason: &Reason) -> Block {
    let remedy = reason.remedy().map(|remedy| ("remedy", remedy.to_owned()));
    let details = [("cause", reason.text().to_owned())].into_iter().chain(remedy).collect();
    Block::Item { heading, code: None, details }
}

fn failed(text: impl ToString) -> Reason {
    Reason::new(Cause::Failed, text.to_string())
}

/// The first rows, with figures on the right and the name, which can be long, last.
fn table<const N: usize>(
    headings: [&str; N],
    rows: impl ExactSizeIterator<Item = [String; N]>,
) -> Option<Block> {
    let align = |index| if index + 1 == N { Align::Left } else { Align::Right };
    let mut table = Table::new(headings.iter().enumerate().map(|(index, heading)| (heading, align(index))));
    let all = rows.len();
    rows.take(MOST_ROWS).for_each(|row| table.row(row));
    if all > MOST_ROWS {
        let more = format!("… and {} more", all - MOST_ROWS);
        table.row((1..=N).map(|column| if column == N { more.as_str() } else { "" }));
    }
    (all > 0).then_some(Block::Table(table))
}

/// `mark` goes before sizes that a tool has rounded.
fn blocks_table(heading: &str, all: &[Blocks], mark: &str) -> Option<Block> {
    let row = |blocks: &Blocks| {
        [format!("{mark}{}", bytes(blocks.bytes)), count(blocks.count), blocks.name.clone()]
    };
    table(["size", "blocks", heading], all.iter().map(row))
}

fn blocks_json(all: &[Blocks]) -> Json {
    let entry = |blocks: &Blocks| {
        Json::object().with("name", &*blocks.name).with("count", blocks.count).with("bytes", blocks.bytes)
    };
    Json::list(all.iter().map(entry))
}

/// A run may not be repeatable, so what an earlier one left is never replaced.
fn unused_path(directory: &Path, stem: &str, extension: &str) -> PathBuf {
    let (mut path, mut number) = (directory.join(format!("{stem}.{extension}")), 1);
    while path.symlink_metadata().is_ok() {
        number += 1;
        path = directory.join(format!("{stem}-{number}.{extension}"));
    }
    path
}
