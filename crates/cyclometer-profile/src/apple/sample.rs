//! The text that macOS's `sample` and Activity Monitor write.
//!
//! It is a tree of calls for each thread, indented by two columns a level, in which each count includes those
//! below it. The images follow the trees, so a report is given out once it has ended. Every thread is sampled,
//! whether it runs or waits.

use std::collections::BTreeMap;
use std::io::BufRead;

use cyclometer::{ProcessId, ThreadId};

use super::frames::{Allowance, completeness, function_name, hexadecimal, image};
use crate::error::Unreadable;
use crate::input::lines::{Ending, next_line};
use crate::module::{AddressRole, Module, RelativeAddress, Symbol, VirtualAddress};
use crate::record::{DescribedFrame, Event, EventId, Record, Sample, Sink, StackEntry, Task, WeightUnit};

/// A report is held whole. That of a browser with hundreds of threads has some ten thousand lines.
const MOST_LINES: u64 = 1_000_000;
const MOST_BYTES: u64 = 256 << 20;

const TITLE: &str = "Analysis of sampling ";
const GRAPH: &str = "Call graph:";

/// Whether a file that begins so is a report of `sample`'s.
pub fn recognises(start: &[u8]) -> bool {
    String::from_utf8_lossy(start).trim_start_matches('\u{feff}').lines().take(40).any(|line| {
        (line.starts_with(TITLE) && line.contains("(pid "))
            || (line.starts_with("Sampling process ") && line.contains(" between samples"))
            || line.trim_end() == GRAPH
    })
}

/// Reads one report, or several in a row.
pub fn read(input: &mut dyn BufRead, sink: &mut dyn Sink) -> Result<(), Unreadable> {
    let mut reports = vec![Report::default()];
    let (mut bytes, mut length, mut warnings) = (Vec::new(), 0, Vec::new());
    for number in 1.. {
        let ending = match next_line(input, &mut bytes) {
            Ok(None) => break,
            Ok(Some(ending)) => ending,
            Err(error) => {
                warnings.push(format!("the report cannot be read past byte {length}: {error}"));
                break;
            }
        };
        length += (bytes.len() + if let Ending::Break(bytes) = ending { bytes } else { 0 }) as u64;
        if number > MOST_LINES || length > MOST_BYTES {
            let megabytes = MOST_BYTES >> 20;
            return Err(Unreadable(format!(
                "this report of `sample` is over {MOST_LINES} lines or {megabytes} MiB"
            )));
        }
        let line = String::from_utf8_lossy(&bytes);
        if let Some(title) = line.trim_start_matches('\u{feff}').strip_prefix(TITLE) {
            let process =
                title.rsplit_once("(pid ").and_then(|(_, rest)| rest.split_once(')')?.0.parse().ok());
            reports.push(Report { process, ..Report::default() });
        } else if let Some(report) = reports.last_mut() {
            report.take(line.trim_end(), ending != Ending::Missing);
        }
    }
    if reports.iter().all(|report| report.calls.is_empty()) {
        let problem = "this report of `sample` has no call graph: it is cut short, or the process had ended";
        return Err(Unreadable(warnings.pop().unwrap_or_else(|| problem.to_owned())));
    }
    sink.take(Record::Event(Event { name: "wall-clock".to_owned(), unit: WeightUnit::Samples }));
    let mut allowance = Allowance::default();
    allowance.add_for_input(length);
    let mut damaged = 0;
    for report in &mut reports {
        if report.section == Section::Graph {
            report.doubt_open_calls();
            warnings.push(
                "the call graph is cut short; samples past the cut are missing or have no stack".into(),
            );
        }
        report.give(&mut allowance, sink);
        damaged += report.damaged_lines;
    }
    warnings.dedup();
    warnings.into_iter().for_each(|cut| sink.take(Record::Gap(cut)));
    let damage = (damaged > 0)
        .then(|| format!("{damaged} lines of the call graph are damaged; their samples have no stack"));
    damage.into_iter().chain(allowance.warning()).for_each(|warning| sink.take(Record::Warning(warning)));
    Ok(())
}

#[derive(Clone, Copy, Default, PartialEq)]
enum Section {
    #[default]
    Other,
    Graph,
    Images,
}

struct Call {
    /// Absent for a thread's own line.
    caller: Option<usize>,
    thread: ThreadId,
    column: usize,
    /// The samples that no callee has claimed.
    own: u64,
    /// Lines below it were lost, so `own` may hold theirs.
    is_doubtful: bool,
    frame: Frame,
}

#[derive(Default)]
struct Frame {
    symbol: Option<Symbol>,
    image_name: Option<String>,
    load_address: Option<u64>,
    address: Option<u64>,
    /// The line stands for several addresses in one function, and does not divide its samples among them.
    is_merged: bool,
}

#[derive(Default)]
struct Report {
    process: Option<u32>,
    section: Section,
    calls: Vec<Call>,
    /// The calls that the next line may lie under, outermost first.
    open: Vec<usize>,
    thread_names: Vec<(ThreadId, String)>,
    /// By first address, with the last.
    images: BTreeMap<u64, (u64, Module)>,
    damaged_lines: u64,
}

impl Report {
    fn take(&mut self, line: &str, is_whole: bool) {
        match (self.section, line) {
            (_, GRAPH) => self.section = Section::Graph,
            (_, "Binary Images:") => self.section = Section::Images,
            (Section::Graph, _) if line.starts_with("Total number in stack") => self.section = Section::Other,
            (Section::Graph, _) if !is_whole && !line.ends_with(']') => {}
            (Section::Graph, "") if self.calls.is_empty() => {}
            (Section::Graph, "") => self.section = Section::Other,
            (Section::Graph, _) => self.add_call(line).unwrap_or_else(|| {
                self.damaged_lines += 1;
                self.doubt_open_calls();
            }),
            (Section::Images, _) if is_whole => self.images.extend(parse_image(line)),
            // The graph goes on, so the empty line was damage.
            (Section::Other, _) if line.starts_with("    + ") && !self.calls.is_empty() => {
                self.section = Section::Graph;
                self.take(line, is_whole);
            }
            _ => {}
        }
    }

    fn doubt_open_calls(&mut self) {
        for index in self.open.iter().rev() {
            if std::mem::replace(&mut self.calls[*index].is_doubtful, true) {
                break;
            }
        }
    }

    fn add_call(&mut self, line: &str) -> Option<()> {
        let text = line.trim_start_matches([' ', '+', '!', ':', '|']);
        let column = line.len() - text.len();
        let (count, label) = text.split_once(' ')?;
        let own: u64 = count.parse().ok()?;
        let is_thread = self.calls.first().is_none_or(|first| column <= first.column);
        let (caller, thread, frame) = if is_thread {
            let (thread, name) = parse_thread(label, self.calls.len())?;
            self.thread_names.push((thread, name));
            self.open.clear();
            (None, thread, Frame::default())
        } else {
            let depth = self.open.partition_point(|index| self.calls[*index].column < column);
            let index = *self.open.get(depth.checked_sub(1)?)?;
            let (caller, frame) = (&mut self.calls[index], parse_frame(label));
            caller.own = caller.own.checked_sub(own).filter(|_| caller.column + 2 == column)?;
            self.open.truncate(depth);
            (Some(index), caller.thread, frame)
        };
        self.open.push(self.calls.len());
        self.calls.push(Call { caller, thread, column, own, is_doubtful: false, frame });
        Some(())
    }

    fn give(&self, allowance: &mut Allowance, sink: &mut dyn Sink) {
        let task = |thread| Task { process: ProcessId(self.process.unwrap_or(0)), thread };
        for (thread, name) in &self.thread_names {
            sink.take(Record::Name(task(*thread), name.clone()));
        }
        for call in self.calls.iter().filter(|call| call.own > 0) {
            let innermost = Some(call).filter(|call| !call.is_doubtful);
            let calls = std::iter::successors(innermost, |call| Some(&self.calls[call.caller?]));
            let frames = calls.filter(|call| call.caller.is_some()).enumerate().map(|(depth, call)| {
                self.entry(&call.frame, if depth == 0 { AddressRole::Executing } else { AddressRole::Return })
            });
            let stack = allowance.unfold(frames);
            sink.take(Record::Sample(Sample {
                event: EventId(0),
                task: task(call.thread),
                time: None,
                cpu: None,
                count: call.own,
                weight: call.own,
                access: None,
                branches: Vec::new(),
                completeness: completeness(&stack),
                stack,
            }));
        }
    }

    fn entry(&self, frame: &Frame, role: AddressRole) -> StackEntry {
        let listed = frame.address.and_then(|address| {
            let (start, (last, module)) = self.images.range(..=address).next_back()?;
            (address <= *last).then(|| (Some(module.clone()), Some(*start)))
        });
        let (module, origin) = listed.unwrap_or_else(|| {
            (frame.image_name.as_deref().map(|name| image(name, None)), frame.load_address)
        });
        let relative = frame.address.zip(origin).and_then(|(address, origin)| address.checked_sub(origin));
        match (frame.address, relative, &frame.symbol) {
            (Some(address), None, None) => StackEntry::User(VirtualAddress(address), role),
            _ => StackEntry::Described(Box::new(DescribedFrame {
                module,
                address: relative
                    .filter(|_| !frame.is_merged || frame.symbol.is_none())
                    .map(|relative| (RelativeAddress(relative), role)),
                symbol: frame.symbol.clone(),
            })),
        }
    }
}

/// `Thread_7`, `Thread_7: name` or `Thread_7   DispatchQueue_1: name  (serial)`. A queue that moved between
/// threads has `Thread_<multiple>`, and gets an id that no thread has.
fn parse_thread(label: &str, place: usize) -> Option<(ThreadId, String)> {
    let (_, after) = label.split_once("Thread_")?;
    let (id, rest) = after.split_at(after.find([' ', ':']).unwrap_or(after.len()));
    let own_name = rest.strip_prefix(": ").and_then(|rest| rest.split("   DispatchQueue_").next());
    let queue = rest.split_once(": ").and_then(|(_, queue)| queue.split("  (").next());
    let name = own_name.or(queue).map_or_else(|| format!("Thread_{id}"), |name| name.trim().to_owned());
    Some((ThreadId(id.parse().unwrap_or(u64::from(u32::MAX).saturating_sub(place as u64))), name))
}

/// `name  (in image) + 12  [0x1f0c]  file.c:7`, of which any part but the name may be missing.
fn parse_frame(label: &str) -> Frame {
    let (call, place) = label.rsplit_once("  [0x").unwrap_or((label, ""));
    let (addresses, source) = place.split_once(']').unwrap_or_default();
    let (name, within) = call.rsplit_once("  (in ").unwrap_or((call, ""));
    let (image_name, after) = within.rsplit_once(')').unwrap_or_default();
    let source = source.trim().rsplit_once(':').and_then(|(file, line)| Some((file, line.parse().ok()?)));
    Frame {
        symbol: function_name(name.trim()).map(|function| Symbol {
            function,
            file: source.map(|(file, _)| file.to_owned()),
            line: source.map(|(_, line)| line).filter(|line| *line > 0),
        }),
        image_name: Some(image_name.to_owned()).filter(|name| !matches!(&**name, "" | "<unknown binary>")),
        load_address: after
            .split_whitespace()
            .find_map(hexadecimal)
            .filter(|_| after.contains("load address")),
        address: addresses.split(',').next().and_then(|digits| u64::from_str_radix(digits, 16).ok()),
        is_merged: addresses.contains(','),
    }
}

/// `0x1000 - 0x1fff +name (version) <UUID> /path`
fn parse_image(line: &str) -> Option<(u64, (u64, Module))> {
    let mut words = line.split_whitespace();
    let (start, last) = (hexadecimal(words.next()?)?, hexadecimal(words.nth(1)?)?);
    let (uuid, path) = line.split_once(" <")?.1.split_once("> ")?;
    Some((start, (last, image(path.trim(), Some(uuid)))))
}
