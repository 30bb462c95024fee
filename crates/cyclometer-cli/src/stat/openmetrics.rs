//! The totals so far, for Prometheus.
//!
//! node_exporter's textfile collector reads Prometheus's text format, not strict OpenMetrics. So a counter's family
//! is named with its `_total`, and no sample has a time.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;

use cyclometer::{Amount, Reading, Slice, Unit, Value};
use cyclometer_output::printable;

use super::sheet::Sheet;
use crate::total::Total;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Family {
    Events,
    Seconds,
    Bytes,
    Units,
    Peak,
    Metric,
    Unavailable,
}

impl Family {
    fn of(event: &Reading) -> Self {
        match event.unit() {
            _ if event.is_level() => Self::Peak,
            Unit::Events => Self::Events,
            Unit::Nanoseconds => Self::Seconds,
            Unit::Bytes => Self::Bytes,
            _ => Self::Units,
        }
    }

    fn name_and_help(self) -> (&'static str, &'static str) {
        match self {
            Self::Events => ("cyclometer_events_total", "Occurrences since counting began."),
            Self::Seconds => ("cyclometer_time_seconds_total", "Time since counting began."),
            Self::Bytes => ("cyclometer_io_bytes_total", "Bytes moved since counting began."),
            Self::Units => {
                ("cyclometer_units_total", "The amount since counting began, in the label's unit.")
            }
            Self::Peak => ("cyclometer_peak_bytes", "The most memory that has been in use."),
            Self::Metric => ("cyclometer_metric", "A ratio or a metric, over the last interval."),
            Self::Unavailable => ("cyclometer_unavailable", "1 for what has no value, with the cause."),
        }
    }

    fn is_counter(self) -> bool {
        self < Self::Peak
    }
}

/// By family and labels.
#[derive(Default)]
pub(super) struct Exposition(BTreeMap<(Family, String), Total>);

impl Exposition {
    pub(super) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Takes in the next interval.
    pub(super) fn add(&mut self, sheet: &Sheet) {
        self.0.retain(|(family, _), _| family.is_counter());
        let events = sheet.readings.iter().chain([&sheet.elapsed]).map(|event| (Family::of(event), event));
        let metrics = sheet.derived.iter().chain(sheet.metrics.iter()).map(|metric| (Family::Metric, metric));
        // An event that was asked for twice must not count double.
        let mut seen = BTreeSet::new();
        for (family, reading) in events.chain(metrics) {
            let own = reading.parts().iter().map(|part| (&part.slice, &part.value));
            let mut values: Vec<_> = own.map(|(slice, value)| (Some(slice), value)).collect();
            if values.is_empty() && family == Family::Metric {
                values.extend(sheet.parts_of(reading).map(|(slice, value)| (Some(slice), value)));
            }
            // The whole beside its parts would double any sum over the family.
            if values.is_empty() {
                values.push((None, reading.value()));
            }
            for (slice, value) in values {
                let key = (family, labels(family, reading, slice));
                if seen.insert(key.clone()) {
                    self.0.entry(key).or_default().add(value);
                }
            }
        }
    }
}

fn label(name: &str, value: &str) -> String {
    format!("{name}=\"{}\"", printable(value).replace('\\', "\\\\").replace('"', "\\\""))
}

fn labels(family: Family, reading: &Reading, slice: Option<&Slice>) -> String {
    let mut labels = vec![label("name", reading.name()), label("scope", &reading.scope().to_string())];
    if matches!(family, Family::Units | Family::Metric) {
        labels.push(label("unit", reading.unit().name()));
    }
    labels.extend(slice.map(|slice| match slice {
        Slice::Cpu(cpu) => label("cpu", &cpu.to_string()),
        Slice::Thread(..) => label("thread", &slice.to_string()),
        _ => label("core_kind", &slice.to_string()),
    }));
    labels.join(",")
}

/// What has no value has no sample in its own family, since 0 would pass for a count.
fn sample(family: Family, labels: &str, value: &Value) -> (Family, String) {
    let mut labels = vec![labels.to_owned()];
    let Some(amount) = value.amount() else {
        let reason = value.reason();
        labels.extend(reason.map(|reason| label("reason", reason.text())));
        labels.extend(reason.and_then(|reason| reason.remedy()).map(|remedy| label("remedy", remedy)));
        return (Family::Unavailable, format!("{{{}}} 1", labels.join(",")));
    };
    labels.push(label("quality", value.quality()));
    let number = match amount {
        _ if family == Family::Seconds => (amount.as_f64() / 1e9).to_string(),
        Amount::Count(count) => count.to_string(),
        _ => amount.as_f64().to_string(),
    };
    (family, format!("{{{}}} {number}", labels.join(",")))
}

impl fmt::Display for Exposition {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let samples = self
            .0
            .iter()
            .filter_map(|((family, labels), total)| Some(sample(*family, labels, total.value()?)));
        let mut current = None;
        for (family, sample) in samples.collect::<BTreeSet<_>>() {
            let (name, help) = family.name_and_help();
            if current.replace(family) != Some(family) {
                let kind = if family.is_counter() { "counter" } else { "gauge" };
                writeln!(f, "# HELP {name} {help}\n# TYPE {name} {kind}")?;
            }
            writeln!(f, "{name}{sample}")?;
        }
        writeln!(f, "# EOF")
    }
}

#[cfg(test)]
mod tests {
    use cyclometer::{Cause, Counters, Reason, Scope};

    use super::*;

    #[test]
    fn intervals_add_up_and_keep_their_marks() {
        let missing = Value::Unavailable(Reason::new(Cause::NotCounted, "no \"PMU\"").with_remedy("a\\b\n"));
        let count = |count| Value::Exact(Amount::Count(count));
        let peak = Counters::open(["peak-memory"]).unwrap().stop()[0].clone().map(|_| count(4096));
        let mut exposition = Exposition::default();
        for (faults, switches) in [(u64::MAX - 1, count(2)), (1, missing.clone())] {
            let readings = [
                ("faults", count(faults), Unit::Events),
                ("faults", count(faults), Unit::Events),
                ("switches", switches, Unit::Events),
                ("cycles", missing.clone(), Unit::Events),
                ("wall-time", count(250_000_000), Unit::Nanoseconds),
            ];
            let reading = |(name, value, unit)| Reading::new(name, value, unit, "test", Scope::of("all"));
            exposition
                .add(&Sheet::new(&readings.into_iter().map(reading).chain([peak.clone()]).collect(), None));
        }
        let text = exposition.to_string();
        let expected = [
            r#"cyclometer_events_total{name="faults",scope="all",quality="exact"} 18446744073709551615"#,
            r#"cyclometer_events_total{name="switches",scope="all",quality="estimated"} 2"#,
            r#"cyclometer_time_seconds_total{name="wall-time",scope="all",quality="exact"} 0.5"#,
            &format!(
                r#"cyclometer_peak_bytes{{name="peak-memory",scope="{}",quality="exact"}} 4096"#,
                peak.scope()
            ),
            r#"cyclometer_unavailable{name="cycles",scope="all",reason="no \"PMU\"",remedy="a\\b\\n"} 1"#,
        ];
        assert_eq!(text.lines().filter(|line| !line.starts_with('#')).collect::<Vec<_>>(), expected);
    }
}
