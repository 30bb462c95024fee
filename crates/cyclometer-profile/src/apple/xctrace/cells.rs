//! The values in a row. An export writes each once, with an `id`, and from then on as a `ref` to that.
//!
//! A value shares what it refers to and never copies it, so memory follows the file's length.

use std::collections::HashMap;
use std::rc::Rc;

use cyclometer::{CpuId, ProcessId, ThreadId};

use super::backtrace::{Backtrace, Binary, Frame};
use super::xml::Element;
use crate::record::{Timestamp, WeightUnit};

/// Apple's processors have ten to twelve.
const MOST_COUNTERS: usize = 64;

/// Far longer than a path can be.
const LONGEST_PATH: usize = 4096;

pub(super) struct Thread {
    pub(super) id: ThreadId,
    pub(super) process: Option<ProcessId>,
    pub(super) name: Option<String>,
}

#[derive(Clone)]
pub(super) enum Cell {
    Time(Timestamp),
    Thread(Rc<Thread>),
    ThreadId(ThreadId),
    Process(ProcessId),
    /// With whether it is an efficiency core, where the export names its kind.
    Core(CpuId, Option<bool>),
    /// A system call, or a kind of page fault.
    Operation(Rc<str>),
    /// In nanoseconds.
    Duration(u64),
    IsRunning(bool),
    Weight(WeightUnit, u64),
    Counters(Rc<[u64]>),
    Backtrace(Rc<Backtrace>),
    Frame(Rc<Frame>),
    Binary(Rc<Binary>),
    Source(Option<u32>, Option<Rc<str>>),
    Path(Rc<str>),
    Addresses(Rc<[u64]>),
    ProgramCounter(u64),
    /// An empty cell, or one that says nothing of a profile.
    Other,
    /// A reference to nothing, or text that is not what its element must hold.
    Damaged,
}

#[derive(Default)]
pub(super) struct Cells {
    /// xctrace numbers its values from 1, in order.
    in_order: Vec<Cell>,
    others: HashMap<String, Cell>,
    pub(super) damaged: u64,
}

impl Cells {
    pub(super) fn children_of(&mut self, element: &Element) -> Vec<Cell> {
        element.children.iter().map(|child| self.value_of(child)).collect()
    }

    fn value_of(&mut self, element: &Element) -> Cell {
        let cell = match element.attribute("ref") {
            Some(id) => self.slot(&id).map_or(Cell::Damaged, |cell| cell.clone()),
            None => {
                let id = element.attribute("id");
                // A parent's id comes before its children's, so its place is taken first.
                id.iter().for_each(|id| self.define(id, Cell::Damaged));
                let children = self.children_of(element);
                let cell = interpret(element, &children).unwrap_or(Cell::Damaged);
                id.iter().for_each(|id| self.define(id, cell.clone()));
                cell
            }
        };
        self.damaged += u64::from(matches!(cell, Cell::Damaged));
        cell
    }

    fn slot(&mut self, id: &str) -> Option<&mut Cell> {
        let index = id.parse::<usize>().ok().and_then(|id| id.checked_sub(1));
        index.and_then(|index| self.in_order.get_mut(index)).or_else(|| self.others.get_mut(id))
    }

    fn define(&mut self, id: &str, cell: Cell) {
        if id.parse() == Ok(self.in_order.len() + 1) {
            self.in_order.push(cell);
        } else if let Some(slot) = self.slot(id) {
            *slot = cell;
        } else {
            self.others.insert(id.to_owned(), cell);
        }
    }
}

/// The first of some cells that matches a pattern.
macro_rules! first {
    ($cells:expr, $pattern:pat => $value:expr) => {
        $cells.iter().find_map(|cell| if let $pattern = cell { Some($value) } else { None })
    };
}
pub(super) use first;

/// Numbers come from the text, since `fmt` rounds them.
fn interpret(element: &Element, children: &[Cell]) -> Option<Cell> {
    let text = element.text.trim();
    let numbers = || text.split_ascii_whitespace().map(|word| word.parse().ok()).collect::<Option<Rc<_>>>();
    Some(match element.name() {
        "sample-time" => Cell::Time(Timestamp(text.parse().ok()?)),
        "tid" => Cell::ThreadId(ThreadId(text.parse().ok()?)),
        // The kernel's own work between tasks has -1.
        "pid" => Cell::Process(ProcessId(text.parse::<i32>().ok()?.cast_unsigned())),
        "process" => first!(children, Cell::Process(id) => Cell::Process(*id)).unwrap_or(Cell::Other),
        "thread" => Cell::Thread(Rc::new(Thread {
            id: first!(children, Cell::ThreadId(id) => *id).unwrap_or(ThreadId(0)),
            process: first!(children, Cell::Process(id) => *id),
            name: element.attribute("fmt").as_deref().and_then(thread_name),
        })),
        "core" => {
            // An Intel Mac has `(SMT Core)`, which is no kind.
            let is_efficient = element.attribute("fmt").and_then(|label| match label.split_once(" (")?.1 {
                "E Core)" | "Efficiency)" => Some(true),
                "P Core)" | "Performance)" => Some(false),
                _ => None,
            });
            Cell::Core(CpuId(text.parse().ok()?), is_efficient)
        }
        "syscall" | "vm-op" => Cell::Operation(element.attribute("fmt").as_deref().unwrap_or(text).into()),
        "duration" => Cell::Duration(text.parse().ok()?),
        "thread-state" => Cell::IsRunning(text == "Running"),
        "weight" => Cell::Weight(WeightUnit::Nanoseconds, text.parse().ok()?),
        "cycle-weight" | "pmc-event" => Cell::Weight(WeightUnit::Occurrences, text.parse().ok()?),
        "pmc-events" => Cell::Counters(numbers().filter(|counts| counts.len() <= MOST_COUNTERS)?),
        "text-addresses" => Cell::Addresses(numbers()?),
        "text-address" => Cell::ProgramCounter(text.parse().ok()?),
        "path" => Cell::Path((text.len() <= LONGEST_PATH).then_some(text)?.into()),
        "source" => Cell::Source(
            element.attribute("line").and_then(|line| line.parse().ok()).filter(|line| *line > 0),
            first!(children, Cell::Path(path) => path.clone()),
        ),
        "binary" => Cell::Binary(Rc::new(Binary::new(element)?)),
        "frame" => Cell::Frame(Rc::new(Frame::new(element, children))),
        // Xcode 26 wraps a backtrace in a tagged one; later, the frames stand in the tagged one itself.
        "backtrace" | "tagged-backtrace" | "kperf-bt" => Cell::Backtrace(
            first!(children, Cell::Backtrace(inner) => inner.clone())
                .unwrap_or_else(|| Rc::new(Backtrace::new(element, children))),
        ),
        _ => Cell::Other,
    })
}

/// From `Worker  0x1f (app, pid: 7)` or `Worker (0x1f) (app, pid: 7)`. A thread without one gets its process's.
fn thread_name(label: &str) -> Option<String> {
    let ends_name = |(at, _): &(usize, &str)| {
        let after_id = label[at + 2..].trim_start_matches(|digit: char| digit.is_ascii_hexdigit());
        after_id.starts_with(" (") || after_id.starts_with(") (")
    };
    let Some((at, _)) = label.match_indices("0x").find(ends_name) else { return Some(label.to_owned()) };
    let name = match label[..at].trim_end_matches([' ', '(']) {
        "" => label[at..].split_once(" (")?.1.rsplit_once(", pid: ")?.0,
        name => name,
    };
    Some(name.to_owned())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_thread_is_named_without_its_ids() {
        for (label, name) in [
            ("pool 0x2  0x1f (app, pid: 7)", "pool 0x2"),
            ("pool (io) (0x1f) (app (beta), pid: 7)", "pool (io)"),
            (" 0x1f (app, pid: 7)", "app"),
            ("plain", "plain"),
        ] {
            assert_eq!(thread_name(label).as_deref(), Some(name));
        }
    }
}
