//! Writes the form that `compiled.rs` reads.

use super::compiled::{SIGNATURE, checksum};
use super::{Event, Group, Metric, Model, Placement, PmuCounters, Precise, Table};

/// All that a [`Table`] holds; each field is what the method of that name gives back.
#[derive(Clone, Debug, Default)]
#[allow(missing_docs)]
pub struct Contents<'a> {
    pub events: Vec<Event<'a>>,
    pub metrics: Vec<Metric<'a>>,
    pub groups: Vec<Group<'a>>,
    pub pmus: Vec<PmuCounters<'a>>,
    pub stamp: &'a str,
}

impl Table {
    /// Compiles `contents`. Each run of spaces and control characters becomes one space.
    pub fn new(model: &Model, origin: &str, contents: &Contents<'_>) -> Self {
        let mut rows = String::new();
        push_row(&mut rows, &[&model.to_string(), origin, contents.stamp]);
        for PmuCounters { pmu, general, fixed } in &contents.pmus {
            push_row(&mut rows, &["p", pmu, &format!("{general:x}"), &format!("{fixed:x}")]);
        }
        for event in &contents.events {
            push_event(&mut rows, event);
        }
        for metric in &contents.metrics {
            let Metric { name, pmu, expression, groups, scale_unit, threshold, constraint, .. } = *metric;
            let definition = ["m", name, pmu, expression, groups, scale_unit, threshold, constraint];
            push_row(&mut rows, &[&definition[..], &[metric.summary, metric.description]].concat());
        }
        for Group { name, description } in &contents.groups {
            push_row(&mut rows, &["g", name, description]);
        }
        Self::of_text(model, format!("{SIGNATURE}{:016x}\n{rows}", checksum(rows.as_bytes())))
    }

    /// The contents of its [file](Self::file_name).
    pub fn as_str(&self) -> &str {
        &self.text
    }
}

fn push_event(rows: &mut String, event: &Event<'_>) {
    let flags = [
        ('f', matches!(event.placement, Placement::Fixed(_))),
        ('p', event.precise == Precise::May),
        ('P', event.precise == Precise::Must),
        ('t', event.is_taken_alone),
        ('d', event.is_deprecated),
        ('k', event.is_per_package),
        ('a', event.has_data_address),
    ];
    let flags: String = flags.into_iter().filter_map(|(flag, is_set)| is_set.then_some(flag)).collect();
    let counters = match event.placement {
        Placement::Any => 0,
        Placement::General(mask) => mask,
        Placement::Fixed(index) => index.into(),
    };
    let (counters, period) = (format!("{counters:x}"), format!("{:x}", event.period));
    let Event { name, pmu, terms, scale_unit, errata, topic, summary, description, .. } = *event;
    push_row(
        rows,
        &["e", name, pmu, terms, &flags, &counters, &period, scale_unit, errata, topic, summary, description],
    );
}

fn push_row(rows: &mut String, fields: &[&str]) {
    for (column, field) in fields.iter().enumerate() {
        let words = field.split(|letter: char| letter == ' ' || letter.is_control());
        for (index, word) in words.filter(|word| !word.is_empty()).enumerate() {
            if index > 0 {
                rows.push(' ');
            }
            rows.push_str(word);
        }
        rows.push(if column + 1 == fields.len() { '\n' } else { '\t' });
    }
}

#[cfg(test)]
mod tests {
    use cyclometer_testkit::Scratch;

    use super::*;
    use crate::table::NoTable;

    fn synthetic() -> (Model, Contents<'static>) {
        let fixed = Event {
            name: "a.b",
            pmu: "cpu_core",
            terms: "event=0xc0",
            placement: Placement::Fixed(0),
            precise: Precise::May,
            period: 2_000_003,
            is_deprecated: true,
            has_data_address: true,
            scale_unit: "64Bytes",
            errata: "X1",
            topic: "cache",
            summary: "Short.",
            description: "Long, and ünïcode.",
            ..Event::default()
        };
        let general = Event {
            pmu: "cpu_atom",
            placement: Placement::General(0b1010),
            precise: Precise::Must,
            is_taken_alone: true,
            is_per_package: true,
            ..fixed
        };
        let metric = Metric {
            name: "IPC",
            pmu: "cpu",
            expression: "a / b",
            groups: "A;B",
            scale_unit: "100%",
            threshold: "IPC > 1",
            constraint: "NO_GROUP_EVENTS",
            summary: "Short.",
            description: "Long.",
        };
        let contents = Contents {
            events: vec![fixed, general, Event { name: "a.b_c", ..Event::default() }],
            metrics: vec![metric],
            groups: vec![Group { name: "A", description: "First." }],
            pmus: vec![PmuCounters { pmu: "cpu_core", general: 10, fixed: 4 }],
            stamp: "1",
        };
        ("GenuineIntel-6-97-2".parse().unwrap(), contents)
    }

    #[test]
    fn what_is_written_is_read_back() {
        let (model, contents) = synthetic();
        let table = Table::new(&model, "two\n\tlines\x1b", &contents);
        assert_eq!((table.origin(), table.stamp()), ("two lines", "1"));
        assert_eq!(table.events().collect::<Vec<_>>(), contents.events);
        assert_eq!(table.events_named("A.b").collect::<Vec<_>>(), contents.events[..2]);
        assert_eq!(table.metrics_named("ipc").collect::<Vec<_>>(), contents.metrics);
        assert_eq!(table.groups().collect::<Vec<_>>(), contents.groups);
        assert_eq!(table.pmus().collect::<Vec<_>>(), contents.pmus);
    }

    #[test]
    fn a_file_that_is_cut_changed_or_renamed_is_refused() {
        let scratch = Scratch::new();
        let (model, contents) = synthetic();
        let table = Table::new(&model, "synthetic", &contents);
        let read = |model: &Model, bytes: &[u8]| {
            std::fs::write(scratch.path().join(Table::file_name(model)), bytes).unwrap();
            Table::read(scratch.path(), model)
        };
        let whole = table.as_str().as_bytes();
        assert_eq!(read(&model, whole).unwrap().unwrap().as_str(), table.as_str());
        let is_refused = |model: &Model, bytes: &[u8]| matches!(read(model, bytes), Err(NoTable::Damaged(_)));
        assert!(is_refused(&"GenuineIntel-6-9A-2".parse().unwrap(), whole));
        for place in 0..whole.len() {
            let mut changed = whole.to_vec();
            changed[place] ^= 1;
            assert!(is_refused(&model, &changed) && is_refused(&model, &whole[..place]), "byte {place}");
        }
    }
}
