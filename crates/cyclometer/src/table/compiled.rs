//! The compiled form: lines of fields separated by tabs.
//!
//! ```text
//! cyclometer-table  FORMAT  CHECKSUM      of all the later lines
//! MODEL  ORIGIN  STAMP
//! e  NAME  PMU  TERMS  …                  an event; also m (metric), g (group) and p (PMU)
//! ```

use std::fmt;
use std::fs::File;
use std::io::Read;
use std::path::Path;

use super::{Event, Group, Metric, Model, NoTable, Placement, PmuCounters, Precise};

/// A file's first fields. The number rises whenever a table that is already compiled would mislead.
pub(super) const SIGNATURE: &str = "cyclometer-table\t1\t";
/// Has the same number, so that versions can share a cache.
const EXTENSION: &str = "v1.table";
/// Above any that the compiler's own limits let it write.
const LARGEST_FILE_BYTES: u64 = 256 << 20;

/// The events and metrics of one model of CPU.
#[derive(Clone)]
pub struct Table {
    model: Model,
    pub(super) text: String,
    /// Where each line ends. A metric looks hundreds of names up, and none should scan the descriptions.
    ends: Vec<usize>,
}

impl Table {
    pub(super) fn of_text(model: &Model, text: String) -> Self {
        let mut ends = Vec::new();
        for (end, _) in text.match_indices('\n') {
            ends.push(end);
        }
        Self { model: model.clone(), text, ends }
    }

    /// The name of the file that holds the table of `model`.
    pub fn file_name(model: &Model) -> String {
        format!("{model}.{EXTENSION}")
    }

    /// Reads the table of `model`, if `directory` has one.
    pub fn read(directory: &Path, model: &Model) -> Result<Option<Self>, NoTable> {
        let path = directory.join(Self::file_name(model));
        let damaged = |problem: &dyn fmt::Display| {
            let path = path.display();
            NoTable::Damaged(format!("cannot use {path}: {problem}; `cyclometer tables` compiles it again"))
        };
        let mut text = String::new();
        // What is cut off here fails the checksum.
        match File::open(&path).and_then(|file| file.take(LARGEST_FILE_BYTES).read_to_string(&mut text)) {
            Ok(_) => {}
            Err(error) if error.kind() == std::io::ErrorKind::NotFound => return Ok(None),
            Err(error) => return Err(damaged(&error)),
        }
        let Some((sum, rest)) = text.strip_prefix(SIGNATURE).and_then(|rest| rest.split_once('\n')) else {
            return Err(damaged(&"it is not a table in this version's format"));
        };
        if u64::from_str_radix(sum, 16) != Ok(checksum(rest.as_bytes())) {
            return Err(damaged(&"it is damaged"));
        }
        let table = Self::of_text(model, text);
        if table.heading(0) != model.to_string() {
            return Err(damaged(&"it is the table of another CPU"));
        }
        Ok(Some(table))
    }

    /// The CPU that it was compiled for.
    pub fn model(&self) -> &Model {
        &self.model
    }

    /// The vendor's name for the table, and where it came from.
    pub fn origin(&self) -> &str {
        self.heading(1)
    }

    /// What its compiler noted in order to tell whether it is out of date.
    pub fn stamp(&self) -> &str {
        self.heading(2)
    }

    fn heading(&self, column: usize) -> &str {
        self.text.lines().nth(1).and_then(|line| line.split('\t').nth(column)).unwrap_or_default()
    }

    /// Every event, the cores' first.
    pub fn events(&self) -> impl Iterator<Item = Event<'_>> {
        self.rows("e\t", None).map(Fields::event)
    }

    /// The event of this name, in any case, on each PMU that has one.
    pub fn events_named<'a>(&'a self, name: &str) -> impl Iterator<Item = Event<'a>> {
        self.rows("e\t", Some(name)).map(Fields::event)
    }

    /// Every metric.
    pub fn metrics(&self) -> impl Iterator<Item = Metric<'_>> {
        self.rows("m\t", None).map(Fields::metric)
    }

    /// The metric of this name, in any case, for each PMU that has one.
    pub fn metrics_named<'a>(&'a self, name: &str) -> impl Iterator<Item = Metric<'a>> {
        self.rows("m\t", Some(name)).map(Fields::metric)
    }

    /// The groups of metrics that the vendor describes.
    #[inline]
    pub fn groups(&self) -> impl Iterator<Item = Group<'_>> {
        self.rows("g\t", None).map(|mut row| Group { name: row.text(), description: row.text() })
    }

    /// The PMUs whose counters the vendor gives.
    #[inline]
    pub fn pmus(&self) -> impl Iterator<Item = PmuCounters<'_>> {
        self.rows("p\t", None).map(|mut row| PmuCounters {
            pmu: row.text(),
            general: row.number() as u8,
            fixed: row.number() as u8,
        })
    }

    fn rows<'a, 'n>(&'a self, kind: &'static str, name: Option<&'n str>) -> Rows<'a, 'n> {
        Rows { text: &self.text, ends: &self.ends, kind, name }
    }
}

impl fmt::Debug for Table {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Table({})", self.model)
    }
}

/// Detects damage, at a word a step; it is no defence against forgery.
pub const fn checksum(mut bytes: &[u8]) -> u64 {
    let mut sum = bytes.len() as u64;
    while let Some((word, rest)) = bytes.split_first_chunk() {
        (sum, bytes) = (mix(sum, u64::from_le_bytes(*word)), rest);
    }
    while let [byte, rest @ ..] = bytes {
        (sum, bytes) = (mix(sum, *byte as u64), rest);
    }
    sum
}

const fn mix(sum: u64, word: u64) -> u64 {
    (sum.rotate_left(23) ^ word).wrapping_mul(0x9e37_79b9_7f4a_7c15)
}

struct Rows<'a, 'n> {
    text: &'a str,
    ends: &'a [usize],
    kind: &'static str,
    name: Option<&'n str>,
}

impl<'a> Iterator for Rows<'a, '_> {
    type Item = Fields<'a>;

    fn next(&mut self) -> Option<Fields<'a>> {
        loop {
            let [previous, end] = *self.ends.first_chunk()?;
            self.ends = &self.ends[1..];
            let Some(row) = self.text[previous + 1..end].strip_prefix(self.kind) else { continue };
            let is_called = |name: &str| {
                row.as_bytes().get(name.len()) == Some(&b'\t') && row[..name.len()].eq_ignore_ascii_case(name)
            };
            if self.name.is_none_or(is_called) {
                return Some(Fields(row));
            }
        }
    }
}

/// What is left of a row.
struct Fields<'a>(&'a str);

impl<'a> Fields<'a> {
    #[inline(never)]
    fn text(&mut self) -> &'a str {
        let field;
        (field, self.0) = self.0.split_once('\t').unwrap_or((self.0, ""));
        field
    }

    fn number(&mut self) -> u64 {
        u64::from_str_radix(self.text(), 16).unwrap_or(0)
    }

    fn event(mut self) -> Event<'a> {
        let (name, pmu, terms, flags) = (self.text(), self.text(), self.text(), self.text());
        let has = |flag: u8| flags.as_bytes().contains(&flag);
        Event {
            name,
            pmu,
            terms,
            placement: match self.number() {
                index if has(b'f') => Placement::Fixed(index as u8),
                0 => Placement::Any,
                mask => Placement::General(mask),
            },
            precise: match (has(b'P'), has(b'p')) {
                (true, _) => Precise::Must,
                (_, true) => Precise::May,
                _ => Precise::No,
            },
            period: self.number(),
            is_taken_alone: has(b't'),
            is_deprecated: has(b'd'),
            is_per_package: has(b'k'),
            has_data_address: has(b'a'),
            scale_unit: self.text(),
            errata: self.text(),
            topic: self.text(),
            summary: self.text(),
            description: self.text(),
        }
    }

    fn metric(mut self) -> Metric<'a> {
        Metric {
            name: self.text(),
            pmu: self.text(),
            expression: self.text(),
            groups: self.text(),
            scale_unit: self.text(),
            threshold: self.text(),
            constraint: self.text(),
            summary: self.text(),
            description: self.text(),
        }
    }
}
