//! `audit --run`: one run of the command under xctrace for each template.

use std::cmp::Reverse;
use std::fs::File;
use std::io::{self, BufReader};
use std::path::Path;
use std::time::Duration;

use cyclometer::{Amount, Cause, Reason, Unit};
use cyclometer_audit::mac::Blocks;
use cyclometer_output::Json;
use cyclometer_profile::engine::apple::instruments::{Failure, Job, Processes, Recording, Subject};
use cyclometer_profile::engine::apple::xctrace::summaries::{self, Allocations, Operations};
use cyclometer_profile::engine::view::text::{count, counted};

use super::args::Template;
use super::{
    Args, Block, Outcome, SIGN_FOR_DEBUGGING, Samples, Section, Summary, blocks_json, blocks_table, bytes,
    failed, hot_spots, table, unused_path,
};

/// How often the Leaks template looks. A shorter run may never have been checked.
const LEAK_CHECK_INTERVAL: Duration = Duration::from_secs(10);

/// A recording that is in its place under `--out`.
struct Trace<'a> {
    tools: &'a mut dyn Processes,
    recording: Recording,
    was_interrupted: &'a mut bool,
}

pub(super) fn record(tools: &mut dyn Processes, args: &Args, out: &Path) -> anyhow::Result<Outcome> {
    let (mut blocks, mut entries, mut failures, mut samples) = (Vec::new(), Vec::new(), Vec::new(), None);
    let mut was_interrupted = false;
    for template in args.templates() {
        let (name, stem) = (template.name(), template.name().to_lowercase().replace(' ', "-"));
        let job = Job {
            time_limit: args.duration,
            keeps_stdout_clear: true,
            trace_directory: Some(std::path::absolute(out)?),
            ..Job::new(name.into(), Subject::Command(args.command.clone()))
        };
        let recorded = match was_interrupted {
            true => Err(Reason::new(Cause::NotCounted, "interrupted before its turn")),
            false => match job.record(tools) {
                Err(failure @ Failure::Launch(..)) => return Err(failure.into()),
                recorded => recorded.map_err(|failure| reason(failure, &mut was_interrupted)),
            },
        };
        let (mut file, mut status, mut notes) = (None, None, Vec::new());
        let summary = recorded.and_then(|mut recording| {
            was_interrupted = recording.was_interrupted;
            let path = unused_path(out, &stem, "trace");
            recording.keep_as(&path).map_err(|failure| reason(failure, &mut was_interrupted))?;
            status = (!recording.was_stopped && !was_interrupted).then_some(recording.status);
            notes = std::mem::take(&mut recording.notes);
            let ending = status.map_or("stopped before it ended".to_owned(), |status| {
                format!("exited with status {status}")
            });
            let details = [("trace", path.display().to_string()), ("program", ending)];
            let details =
                details.into_iter().chain(notes.iter().map(|note| ("note", note.clone()))).collect();
            blocks.push(Block::Item { heading: name.to_owned(), code: None, details });
            file = Some(path.display().to_string());
            let mut trace = Trace { tools, recording, was_interrupted: &mut was_interrupted };
            match template {
                Template::TimeProfiler => {
                    let path = unused_path(out, &stem, "xml");
                    samples = Some(trace.samples(&path, args)?);
                    Ok(Summary {
                        blocks: Vec::new(),
                        json: Json::object().with("export", path.display().to_string()),
                    })
                }
                Template::Allocations => trace.allocations(),
                Template::Leaks => trace.leaks(),
                Template::SystemTrace => trace.operations(),
            }
        });
        if let Err(reason) = &summary {
            failures.push(reason.clone());
        }
        let summary = Summary::or_why_not(name, summary);
        blocks.extend(summary.blocks);
        entries.push(
            summary
                .json
                .with("template", name)
                .with("file", file)
                .with("exit_code", status)
                .with("notes", Json::list(notes)),
        );
    }
    let failure = failures.first().filter(|_| failures.len() == entries.len()).cloned();
    let mut sections =
        vec![Section { title: "Traces".to_owned(), blocks, json: vec![("traces", Json::List(entries))] }];
    sections.extend(samples.map(|samples| hot_spots::section(&samples, &args.symbols)));
    Ok(Outcome { sections, failure })
}

fn reason(failure: Failure, was_interrupted: &mut bool) -> Reason {
    *was_interrupted |= matches!(failure, Failure::Interrupted(_));
    match failure {
        Failure::Interrupted(reason) | Failure::Other(reason) => reason,
        Failure::Launch(..) => failed(failure),
    }
}

fn empty(what: &str) -> Reason {
    let text =
        format!("the trace is empty, with no {what}: the program ended at once, or may not be profiled");
    Reason::new(Cause::NotCounted, text).with_remedy(format!("give it more work, or {SIGN_FOR_DEBUGGING}"))
}

fn unreadable(error: impl ToString) -> Reason {
    failed(error).with_remedy("open the trace in Instruments")
}

impl Trace<'_> {
    /// The export is kept too, since only a Mac can open a trace.
    fn samples(&mut self, path: &Path, args: &Args) -> Result<Samples, Reason> {
        let schema = self.recording.run().profile().ok_or_else(|| empty("samples"))?.schema;
        let mut export = self
            .recording
            .table(self.tools, &schema)
            .map_err(|failure| reason(failure, self.was_interrupted))?;
        if let Err(error) = File::create_new(path).and_then(|mut file| io::copy(&mut export, &mut file)) {
            let _ = std::fs::remove_file(path);
            return Err(failed(format!("cannot write {}: {error}", path.display())));
        }
        Samples::read_any(path, &args.symbols).map_err(unreadable)?.map_err(|_| empty("samples"))
    }

    fn detail(&mut self, track: &str, detail: &str) -> Result<BufReader<File>, Reason> {
        self.recording
            .detail(self.tools, track, detail)
            .map(BufReader::new)
            .map_err(|failure| reason(failure, self.was_interrupted))
    }

    fn statistics(&mut self) -> Result<Vec<Allocations>, Reason> {
        let mut rows =
            summaries::allocations(&mut self.detail("Allocations", "Statistics")?).map_err(unreadable)?;
        rows.retain(|row| row.count > 0);
        rows.sort_by_key(|row| Reverse(row.bytes));
        if rows.is_empty() { Err(empty("allocations")) } else { Ok(rows) }
    }

    fn allocations(&mut self) -> Result<Summary, Reason> {
        let rows = self.statistics()?;
        let (sums, categories): (Vec<_>, Vec<_>) =
            rows.iter().partition(|row| row.category.starts_with("All "));
        let row = |row: &&Allocations| {
            [bytes(row.bytes), count(row.count), bytes(row.live_bytes), row.category.clone()]
        };
        let entry = |row: &&Allocations| {
            let json = Json::object().with("name", &*row.category).with("count", row.count);
            json.with("bytes", row.bytes).with("live_bytes", row.live_bytes)
        };
        let tables = [("sum", &sums), ("category", &categories)].map(|(heading, rows)| {
            table(["allocated", "times", "live at the end", heading], rows.iter().map(row))
        });
        let json = Json::object().with("totals", Json::list(sums.iter().map(entry)));
        Ok(Summary {
            blocks: tables.into_iter().flatten().collect(),
            json: json.with("allocations", Json::list(categories.iter().map(entry))),
        })
    }

    fn leaks(&mut self) -> Result<Summary, Reason> {
        let rows = summaries::leaks(&mut self.detail("Leaks", "Leaks")?).map_err(unreadable)?;
        // No rows mean no leaks only if there was a check, and it could see the heap.
        if rows.is_empty() {
            if self.recording.run().duration.is_none_or(|time| time < LEAK_CHECK_INTERVAL) {
                let text =
                    "the program may have ended before the first check for leaks, which come every 10 s";
                return Err(Reason::new(Cause::NotCounted, text).with_remedy("leaks --atExit -- COMMAND"));
            }
            self.statistics()?;
        }
        let leaks = Blocks::merged(rows.into_iter().map(|leak| Blocks {
            name: leak.frame.map_or(leak.object.clone(), |frame| format!("{} from {frame}", leak.object)),
            count: leak.count,
            bytes: leak.bytes,
        }));
        let sum = |part: fn(&Blocks) -> u64| leaks.iter().map(part).fold(0, u64::saturating_add);
        let (blocks, size) = (counted(sum(|leak| leak.count), "block"), bytes(sum(|leak| leak.bytes)));
        let line = Block::Paragraph(format!("Leaked by the last check: {size} in {blocks}"));
        let blocks = [line].into_iter().chain(blocks_table("object", &leaks, "")).collect();
        Ok(Summary { blocks, json: Json::object().with("leaks", blocks_json(&leaks)) })
    }

    fn operations(&mut self) -> Result<Summary, Reason> {
        let target = self
            .recording
            .run()
            .target
            .as_ref()
            .ok_or_else(|| unreadable("the trace names no process"))?
            .process;
        let (mut blocks, mut json) = (Vec::new(), Json::object());
        for (schema, key, heading) in
            [("syscall", "system_calls", "system call"), ("virtual-memory", "page_faults", "page fault")]
        {
            if self.recording.run().table(schema).is_none() {
                continue;
            }
            let export = self
                .recording
                .table(self.tools, schema)
                .map_err(|failure| reason(failure, self.was_interrupted))?;
            let all = summaries::operations(&mut BufReader::new(export), Some(target)).map_err(unreadable)?;
            let time = |kind: &Operations| Unit::Nanoseconds.show(Amount::Count(kind.nanoseconds));
            blocks.extend(table(
                ["time", "count", heading],
                all.iter().map(|kind| [time(kind), count(kind.count), kind.name.clone()]),
            ));
            let entry = |kind: &Operations| {
                Json::object()
                    .with("name", &*kind.name)
                    .with("count", kind.count)
                    .with("time_ns", kind.nanoseconds)
            };
            json = json.with(key, Json::list(all.iter().map(entry)));
        }
        if blocks.is_empty() {
            return Err(empty("system calls or page faults"));
        }
        blocks.push(Block::Paragraph(
            "These are of what the trace holds, which may be only a run's last seconds.".to_owned(),
        ));
        Ok(Summary { blocks, json })
    }
}
