//! `audit -p`: what `ps`, `sample`, `vmmap`, `heap` and `leaks` say of a running process.

use std::io::ErrorKind;
use std::path::Path;

use anyhow::Context;
use cyclometer::{Cause, ProcessId, Reason};
use cyclometer_audit::mac::{Heap, Leaks, Refusal, Region, Regions, process_status};
use cyclometer_output::{Destination, Json};
use cyclometer_profile::engine::apple::instruments::{Finished, Invocation, Processes};
use cyclometer_profile::engine::view::text::counted;

use super::{
    Args, Block, Outcome, SIGN_FOR_DEBUGGING, Samples, Section, Summary, blocks_json, blocks_table, bytes,
    failed, hot_spots, remark, table, unused_path,
};

const USUAL_SECONDS: u64 = 3;

struct Examiner<'a> {
    tools: &'a mut dyn Processes,
    process: ProcessId,
    out: Option<&'a Path>,
    /// What the reader must be told besides.
    remarks: Vec<Block>,
    was_interrupted: bool,
}

pub(super) fn examine(
    tools: &mut dyn Processes,
    process: ProcessId,
    args: &Args,
    out: Option<&Path>,
) -> anyhow::Result<Outcome> {
    let id = process.to_string();
    let listing = tools
        .run(&Invocation::new("/bin/ps", &["-o", "flags=", "-o", "comm=", "-p", &id]))
        .context("cannot run ps")?;
    let (path, is_translated) =
        process_status(&listing.output).with_context(|| format!("there is no process {id}"))?;
    let seconds = args.duration.map_or(USUAL_SECONDS, |time| time.as_secs_f64().ceil() as u64).to_string();
    let mut examiner = Examiner { tools, process, out, remarks: Vec::new(), was_interrupted: false };
    // The others suspend the process, so it is sampled first. With no file named, `sample` leaves one in /tmp.
    let samples =
        examiner.ask("sample", &[&id, &seconds, "-mayDie", "-file", "/dev/stdout"], Samples::of_report);
    let summaries = [
        ("vmmap", examiner.ask("vmmap", &["-summary", &id], |report| Regions::parse(report).map(regions))),
        ("heap", examiner.ask("heap", &[&id], |report| Heap::parse(report).map(heap))),
        ("leaks", examiner.ask("leaks", &[&id], |report| Leaks::parse(report).map(leaks))),
    ];
    let failure =
        samples.as_ref().err().filter(|_| summaries.iter().all(|(_, summary)| summary.is_err())).cloned();
    let sampled =
        samples.as_ref().map(|_| Summary { blocks: Vec::new(), json: Json::object() }).map_err(Reason::clone);

    let details = match is_translated {
        true => vec![
            ("runs", "translated, under Rosetta".to_owned()),
            ("fix", "build for arm64, and start it with `arch -arm64`".to_owned()),
        ],
        false => vec![("runs", "natively".to_owned())],
    };
    let mut blocks = vec![Block::Item { heading: path.to_owned(), code: None, details }];
    let mut json = Json::object().with("pid", process.0).with("path", path).with("translated", is_translated);
    for (tool, summary) in summaries.into_iter().chain([("sample", sampled)]) {
        let summary = Summary::or_why_not(tool, summary);
        blocks.extend(summary.blocks);
        json = json.with(tool, summary.json);
    }
    blocks.extend(examiner.remarks);
    let mut sections =
        vec![Section { title: format!("Process {id}"), blocks, json: vec![("process", json)] }];
    sections.extend(samples.ok().map(|samples| hot_spots::section(&samples, &args.symbols)));
    Ok(Outcome { sections, failure })
}

impl Examiner<'_> {
    /// The status says little: `leaks` has 1 for a leak, and 0 for a process that it could not read.
    fn ask<T>(
        &mut self,
        tool: &str,
        arguments: &[&str],
        parse: impl Fn(&str) -> Option<T>,
    ) -> Result<T, Reason> {
        self.was_interrupted |= self.tools.interrupt().is_some();
        if self.was_interrupted {
            return Err(Reason::new(Cause::NotCounted, format!("interrupted before {tool} ran")));
        }
        let finished =
            self.tools.run(&Invocation::new(format!("/usr/bin/{tool}"), arguments)).map_err(|error| {
                match error.kind() {
                    ErrorKind::NotFound => self.explain(tool, Refusal::NoDeveloperTools),
                    _ => failed(format!("cannot run {tool}: {error}")),
                }
            })?;
        self.keep(tool, &finished);
        let refusal = Refusal::of(&finished.errors).or_else(|| Refusal::of(&finished.output));
        match (parse(&finished.output), refusal) {
            // It then prints "0 leaks", whether or not it saw the heap.
            (Some(_), Some(refusal @ Refusal::NotDebuggable))
                if Leaks::parse(&finished.output).is_some_and(|leaks| leaks.count == 0) =>
            {
                Err(self.explain(tool, refusal))
            }
            // What is left of a report that was cut short would pass for the whole.
            (Some(_), _) if finished.status > 128 => {
                Err(failed(format!("{tool} was stopped, with status {}", finished.status)))
            }
            (Some(parsed), Some(refusal @ Refusal::NotDebuggable)) => {
                self.remarks.push(remark(format!("{tool}: may be incomplete"), &self.explain(tool, refusal)));
                Ok(parsed)
            }
            (Some(parsed), _) => Ok(parsed),
            (None, Some(refusal)) => Err(self.explain(tool, refusal)),
            (None, None) if finished.status == 0 => {
                Err(failed(format!("the report of {tool} is empty, or of an unknown form"))
                    .with_remedy("--out keeps it, to read or to attach to a bug report"))
            }
            (None, None) => Err(failed(format!("{tool} failed: {}", finished.complaint()))),
        }
    }

    fn keep(&mut self, tool: &str, finished: &Finished) {
        let Some(out) = self.out.filter(|_| !finished.output.is_empty()) else { return };
        let path = unused_path(out, &format!("{tool}-{}", self.process), "txt");
        if let Err(error) = Destination::from(path).write(&finished.output) {
            self.remarks.push(remark(format!("{tool}: its report was not kept"), &failed(error)));
        }
    }

    fn explain(&self, tool: &str, refusal: Refusal) -> Reason {
        let process = self.process;
        let (cause, text, remedy) = match refusal {
            Refusal::NoDeveloperTools => (
                Cause::NotSupported,
                format!("{tool} needs the developer tools, which are not installed"),
                "xcode-select --install",
            ),
            Refusal::Licence => (
                Cause::NotPermitted,
                "Xcode's licence has not been accepted".to_owned(),
                "sudo xcodebuild -license",
            ),
            Refusal::Gone => {
                (Cause::NotCounted, format!("process {process} has ended"), "use --run for a short program")
            }
            Refusal::Privilege => (
                Cause::NotPermitted,
                format!("{tool} may not examine process {process}"),
                "use sudo for another user's process; Apple's own programs refuse even then",
            ),
            Refusal::NotDebuggable => (
                Cause::NotPermitted,
                format!("process {process} is not debuggable, so {tool} may not see all of its memory"),
                SIGN_FOR_DEBUGGING,
            ),
        };
        Reason::new(cause, text).with_remedy(remedy)
    }
}

fn regions(regions: Regions) -> Summary {
    let about = |size: u64| if size == 0 { "0".to_owned() } else { format!("≈{}", bytes(size)) };
    let figures = [
        ("footprint", regions.footprint_bytes),
        ("peak", regions.peak_footprint_bytes),
        ("resident", Some(regions.total.resident_bytes)),
        ("the GPU's part of the footprint", Some(regions.gpu_bytes()).filter(|size| *size > 0)),
    ];
    let figures: Vec<_> =
        figures.iter().filter_map(|(name, size)| Some(format!("{name} {}", about((*size)?)))).collect();
    let row = |region: &Region| {
        let sizes = [region.dirty_bytes, region.swapped_bytes, region.resident_bytes, region.virtual_bytes];
        let [dirty, swapped, resident, reserved] = sizes.map(about);
        [dirty, swapped, resident, reserved, region.name.clone()]
    };
    let entry = |region: &Region| {
        Json::object()
            .with("name", &*region.name)
            .with("virtual_bytes", region.virtual_bytes)
            .with("resident_bytes", region.resident_bytes)
            .with("dirty_bytes", region.dirty_bytes)
            .with("swapped_bytes", region.swapped_bytes)
    };
    let rows = table(["dirty", "swapped", "resident", "virtual", "region"], regions.types.iter().map(row));
    let json = Json::object()
        .with("quality", "estimated")
        .with("footprint_bytes", regions.footprint_bytes)
        .with("peak_footprint_bytes", regions.peak_footprint_bytes)
        .with("gpu_bytes", regions.gpu_bytes())
        .with("total", entry(&regions.total))
        .with("regions", Json::list(regions.types.iter().map(entry)));
    Summary {
        blocks: [Block::Paragraph(format!("vmmap: {}", figures.join(", ")))]
            .into_iter()
            .chain(rows)
            .collect(),
        json,
    }
}

fn heap(heap: Heap) -> Summary {
    let line = Block::Paragraph(format!("heap: {} in {}", bytes(heap.bytes), counted(heap.count, "block")));
    Summary {
        blocks: [line].into_iter().chain(blocks_table("class", &heap.classes, "")).collect(),
        json: Json::object()
            .with("count", heap.count)
            .with("bytes", heap.bytes)
            .with("classes", blocks_json(&heap.classes)),
    }
}

fn leaks(leaks: Leaks) -> Summary {
    let line = Block::Paragraph(match leaks.count {
        0 => "leaks: none".to_owned(),
        count => format!(
            "leaks: {} in {}; start the program with MallocStackLogging=1 for where each was allocated",
            bytes(leaks.bytes),
            counted(count, "block")
        ),
    });
    Summary {
        blocks: [line].into_iter().chain(blocks_table("root", &leaks.roots, "≈")).collect(),
        json: Json::object()
            .with("count", leaks.count)
            .with("bytes", leaks.bytes)
            .with("roots", blocks_json(&leaks.roots)),
    }
}
