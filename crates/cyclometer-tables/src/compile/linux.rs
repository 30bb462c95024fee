//! The files of Linux's `tools/perf/pmu-events`: lists that mix events, metrics and counts of counters.

use std::collections::HashMap;

use cyclometer::table::{Group, Metric};
use regex_lite::Regex;
use serde_json::Value;

use super::event::{self, Selector, pmu_of};
use super::record::Record;
use super::{Draft, NewMetric};

/// An instruction set's own events and metrics, by their names in lower case.
#[derive(Default)]
pub(super) struct Standard<'a>(HashMap<String, Record<'a>>);

impl<'a> Standard<'a> {
    pub(super) fn add(&mut self, document: &'a Value) -> Result<(), String> {
        self.0.extend(
            Record::list(document)?.into_iter().map(|record| (name(&record).to_ascii_lowercase(), record)),
        );
        Ok(())
    }

    fn complete(&self, record: Record<'a>) -> Result<Record<'a>, String> {
        match record.text("ArchStdEvent") {
            "" => Ok(record),
            name => self
                .0
                .get(&name.to_ascii_lowercase())
                .map(|base| record.based_on(*base))
                .ok_or_else(|| format!("it refers to {name}, which no file beside the mapfile defines")),
        }
    }
}

fn name<'a>(record: &Record<'a>) -> &'a str {
    match record.text("EventName") {
        "" => record.text("MetricName"),
        name => name,
    }
}

pub(super) fn add<'a>(
    draft: &mut Draft<'a>,
    path: &'a str,
    document: &'a Value,
    standard: &Standard<'a>,
) -> Result<(), String> {
    let topic = path.rsplit('/').next().unwrap_or(path).trim_end_matches(".json");
    if let Some(groups) = document.as_object().filter(|_| topic.ends_with("metricgroups")) {
        let described =
            groups.iter().filter_map(|(name, text)| Some(Group { name, description: text.as_str()? }));
        draft.groups.extend(described);
        return Ok(());
    }
    for record in Record::list(document)? {
        let record = standard.complete(record)?;
        draft.budget.spend_on_text(record.inherited_bytes())?;
        add_record(draft, &record, topic).map_err(|problem| format!("in {:?}, {problem}", name(&record)))?;
    }
    Ok(())
}

fn add_record<'a>(draft: &mut Draft<'a>, record: &Record<'a>, topic: &'a str) -> Result<(), String> {
    let pmu = pmu_of(record.text("Unit"));
    if !record.text("EventName").is_empty() {
        let selector = Selector { filter: record.text("Filter").to_owned(), ..Selector::of(record)? };
        let mut event = event::read(record, record.text("EventName"), pmu.clone(), &selector)?;
        event.rest.topic = topic;
        draft.events.push(event);
    }
    if !record.text("MetricName").is_empty() {
        let text = |key| record.text(key).to_owned();
        let (summary, description) = record.descriptions();
        draft.metrics.push(NewMetric {
            name: text("MetricName"),
            pmu,
            expression: in_linux_energy_units(
                record.value("MetricExpr").as_str().ok_or("there is no MetricExpr")?,
            ),
            groups: text("MetricGroup"),
            scale_unit: text("ScaleUnit"),
            threshold: text("MetricThreshold"),
            rest: Metric {
                constraint: record.text("MetricConstraint"),
                summary,
                description,
                ..Metric::default()
            },
        });
    } else if !record.value("CountersNumGeneric").is_null() {
        let count = |key| u8::try_from(record.number(key)?).map_err(|_| format!("{key} is too large"));
        draft.counters.push((pmu, count("CountersNumGeneric")?, count("CountersNumFixed")?));
    }
    Ok(())
}

/// Intel's formulas multiply energy by the microjoules in a unit of its register, 61 or 15.6. But Linux
/// counts in units of 2⁻³² J on every model (`arch/x86/events/rapl.c`).
fn in_linux_energy_units(expression: &str) -> String {
    const EVENT: &str = r"(power@energy\\-\w+@)";
    const FACTOR: &str = r"(?:\( *(?:61|15\.6) *\)|\b(?:61|15\.6)\b)";
    if !expression.contains("power@energy") {
        return expression.to_owned();
    }
    let product =
        Regex::new(&format!(r"{EVENT} *\* *{FACTOR}|{FACTOR} *\* *{EVENT}")).expect("it is constant");
    product.replace_all(expression, "${1}${2} * (1e6 / 4294967296)").into_owned()
}
