//! The kernel's JSON, read without the crate under test, and encoded by the vendors' register layouts.

use std::path::Path;

use cyclometer::table::Model;
use serde_json::{Map, Value};

use crate::Words;

#[derive(Clone)]
pub(crate) struct Entry(Map<String, Value>);

pub(crate) fn read_json(path: &Path) -> Value {
    serde_json::from_str(&std::fs::read_to_string(path).unwrap()).unwrap()
}

/// Decimal or hexadecimal; of a list, the first.
pub(crate) fn number(text: &str) -> u64 {
    let first = text.split(',').next().unwrap().trim().to_ascii_lowercase();
    first.strip_prefix("0x").map_or_else(|| first.parse(), |digits| u64::from_str_radix(digits, 16)).unwrap()
}

/// Intel's uncore files are half of the corpus, and hold no core event and no metric.
fn entries_in(directory: &Path) -> Vec<Entry> {
    let mut paths: Vec<_> = directory.read_dir().unwrap().map(|file| file.unwrap().path()).collect();
    paths.retain(|path| path.extension().is_some_and(|extension| extension == "json"));
    paths.retain(|path| {
        let is_uncore = path.file_name().unwrap().to_string_lossy().starts_with("uncore");
        !is_uncore || std::fs::read_to_string(path).unwrap().contains("\"MetricExpr\"")
    });
    paths.sort();
    let arrays = paths.iter().filter_map(|path| match read_json(path) {
        Value::Array(entries) => Some(entries),
        _ => None,
    });
    arrays.flatten().map(|entry| Entry(serde_json::from_value(entry).unwrap())).collect()
}

/// A table's entries, with what they take from the architecture's standard ones.
pub(crate) fn entries(architecture: &Path, table: &str) -> Vec<Entry> {
    let standard = entries_in(architecture);
    let complete = |entry: Entry| {
        let name = entry.text("ArchStdEvent");
        if name.is_empty() {
            return entry;
        }
        let mut base =
            standard.iter().find(|base| base.name().eq_ignore_ascii_case(name)).expect(name).clone();
        base.0.extend(entry.0);
        base
    };
    entries_in(&architecture.join(table)).into_iter().map(complete).collect()
}

impl Entry {
    pub(crate) fn text(&self, field: &str) -> &str {
        self.0.get(field).and_then(Value::as_str).unwrap_or_default()
    }

    pub(crate) fn number(&self, field: &str) -> u64 {
        if self.text(field).is_empty() { 0 } else { number(self.text(field)) }
    }

    pub(crate) fn name(&self) -> &str {
        if self.text("EventName").is_empty() { self.text("MetricName") } else { self.text("EventName") }
    }

    pub(crate) fn is_core_event(&self) -> bool {
        !self.text("EventName").is_empty() && ["", "cpu", "cpu_core", "cpu_atom"].contains(&self.text("Unit"))
    }

    /// Only the entries of a hybrid CPU say which core PMU they are for.
    pub(crate) fn is_for(&self, pmu: &str) -> bool {
        !self.text("Unit").starts_with("cpu_") || self.text("Unit") == pmu
    }

    /// The entry's numbers, dealt into the register as they stand.
    pub(crate) fn literal_words(&self, model: &Model) -> Words {
        let code = self.number("EventCode") | self.number("ConfigCode");
        if !matches!(model, Model::X86 { .. }) {
            return (code, 0);
        }
        let fields =
            [("UMask", 8), ("EdgeDetect", 18), ("AnyThread", 21), ("Invert", 23), ("CounterMask", 24)];
        let rest: u64 = fields.iter().map(|(field, shift)| self.number(field) << shift).sum();
        let second = if self.number("MSRIndex") == 0 { 0 } else { self.number("MSRValue") };
        (code & 0xff | code >> 8 << 32 | rest, second)
    }
}
