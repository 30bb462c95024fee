//! The exports of the templates that take no samples: Allocations, Leaks and System Trace.

use std::cmp::Reverse;
use std::collections::HashMap;
use std::io::BufRead;
use std::rc::Rc;

use cyclometer::ProcessId;

use super::cells::{Cell, Cells, first};
use super::rows::damage;
use super::xml::{self, Element, Piece};
use crate::error::Unreadable;

/// A row of the Statistics of the Allocations track.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Allocations {
    /// A class or a size, such as `Malloc 32 Bytes`, or a sum, such as `All Heap Allocations`.
    pub category: String,
    /// Over the whole recording.
    pub count: u64,
    /// Of those.
    pub bytes: u64,
    /// Not freed by its end.
    pub live_bytes: u64,
}

/// A row of the Leaks track.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Leak {
    /// A class or a size.
    pub object: String,
    /// The function that allocated it, if the trace knows.
    pub frame: Option<String>,
    /// How many blocks.
    pub count: u64,
    /// Of them all.
    pub bytes: u64,
}

/// The system calls, or the page faults, of one kind.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Operations {
    /// Such as `read` or `Zero Fill`.
    pub name: String,
    /// How many.
    pub count: u64,
    /// Summed over threads, waiting included. One that had not ended adds nothing.
    pub nanoseconds: u64,
}

/// Reads the detail `Statistics` of the track `Allocations`.
pub fn allocations(input: &mut dyn BufRead) -> Result<Vec<Allocations>, Unreadable> {
    details(input, |row| {
        Some(Allocations {
            category: row.attribute("category")?.into_owned(),
            count: number(row, "count-total")?,
            bytes: number(row, "total-bytes")?,
            live_bytes: number(row, "persistent-bytes")?,
        })
    })
}

/// Reads the detail `Leaks` of the track `Leaks`.
pub fn leaks(input: &mut dyn BufRead) -> Result<Vec<Leak>, Unreadable> {
    details(input, |row| {
        let frame = row
            .attribute("responsible-frame")
            .filter(|frame| !frame.is_empty() && !frame.starts_with("<Call stack"));
        Some(Leak {
            object: row.attribute("leaked-object")?.into_owned(),
            frame: frame.map(String::from),
            count: number(row, "count")?,
            bytes: number(row, "size")?,
        })
    })
}

/// Sums the table `syscall` or `virtual-memory`, the longest first. System Trace records every process.
pub fn operations(input: &mut dyn BufRead, of: Option<ProcessId>) -> Result<Vec<Operations>, Unreadable> {
    let (mut cells, mut sums) = (Cells::default(), HashMap::<Rc<str>, (u64, u64)>::new());
    each_row(input, |row| {
        let row = cells.children_of(row);
        let name = first!(row, Cell::Operation(name) => name.clone());
        let process = first!(row, Cell::Process(id) => *id)
            .or_else(|| first!(row, Cell::Thread(thread) => thread.process)?);
        if of.is_none() || process == of {
            let (count, time) = sums.entry(name.unwrap_or_else(|| "[unnamed]".into())).or_default();
            *count += 1;
            *time = time.saturating_add(first!(row, Cell::Duration(time) => *time).unwrap_or(0));
        }
        (cells.damaged == 0).then_some(())
    })?;
    let operation = |(name, (count, nanoseconds)): (Rc<str>, _)| Operations {
        name: name.to_string(),
        count,
        nanoseconds,
    };
    let mut all: Vec<_> = sums.into_iter().map(operation).collect();
    all.sort_by_key(|operations| (Reverse(operations.nanoseconds), operations.name.clone()));
    Ok(all)
}

fn number(row: &Element, name: &str) -> Option<u64> {
    row.attribute(name)?.parse().ok()
}

fn details<T>(input: &mut dyn BufRead, read: impl Fn(&Element) -> Option<T>) -> Result<Vec<T>, Unreadable> {
    let mut rows = Vec::new();
    each_row(input, |row| read(row).map(|row| rows.push(row))).map(|()| rows)
}

/// These rows are summed, so a part of them is refused: it would pass for the whole.
fn each_row(input: &mut dyn BufRead, mut take: impl FnMut(&Element) -> Option<()>) -> Result<(), Unreadable> {
    let (mut has_table, mut is_understood) = (false, true);
    let condition = xml::walk(input, |piece| match piece {
        Piece::Node(_) => has_table = true,
        Piece::Tree(row) if row.name() == "row" => is_understood &= take(&row).is_some(),
        _ => {}
    });
    match damage(&condition).pop() {
        Some(problem) => Err(Unreadable(problem)),
        None if !has_table => Err(Unreadable("the trace lacks this table".to_owned())),
        None if !is_understood => Err(Unreadable("the export has rows of an unknown form".to_owned())),
        None => Ok(()),
    }
}
