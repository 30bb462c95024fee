//! The files of intel/perfmon, given the names and encodings that Linux's copies of them have.

use cyclometer::table::{Metric, Placement};
use serde_json::Value;

use super::event::{self, Selector, pmu_of};
use super::formula::{self, Context};
use super::record::Record;
use super::{Draft, NewEvent, NewMetric};

/// Linux's code for a device's fixed and free-running counters.
const DEVICE_FIXED_CODE: u64 = 0xff;

pub(super) fn add_events<'a>(
    draft: &mut Draft<'a>,
    path: &str,
    document: &'a Value,
    core: &str,
) -> Result<(), String> {
    // Older files are bare lists.
    for record in Record::list(document.get("Events").unwrap_or(document))? {
        let event = read_event(&record, path, core);
        draft
            .events
            .extend(event.map_err(|problem| format!("in {:?}, {problem}", record.text("EventName")))?);
    }
    Ok(())
}

/// Gives nothing for an event that Linux has no way to program.
fn read_event<'a>(record: &Record<'a>, path: &str, core: &str) -> Result<Option<NewEvent<'a>>, String> {
    let name = match record.text("EventName") {
        "" => return Err("there is no EventName".to_owned()),
        name => name.replace("OFFCORE_RESPONSE_0", "OFFCORE_RESPONSE"),
    };
    let name = name.replace(":request=", ".").replace(":response=", ".");
    let mut pmu = match record.text("Unit") {
        "" => core.to_owned(),
        // The socket's clock has had a PMU of its own since Ice Lake.
        "NCU" if ["HSW/", "BDW/", "SKL/"].iter().any(|old| path.starts_with(old)) => pmu_of("cbox_0"),
        "NCU" if name == "UNC_CLOCK.SOCKET" => pmu_of("clock"),
        unit => pmu_of(unit),
    };
    let mut selector = Selector::of(record)?;
    match record.text("Filter") {
        // The second filter register is the upper half of config1.
        "Filter1" => selector.filter = format!("config1={:#x}", record.number("FILTER_VALUE")? << 32),
        filter if filter.starts_with("HA_") || filter.starts_with("IRPFilter") => return Ok(None),
        _ => {}
    }
    let is_free_running = record.text("CounterType") == "FREERUN";
    if is_free_running {
        let Some((suffix, umask)) = free_running(&name) else { return Ok(None) };
        pmu += &suffix;
        (selector.code, selector.umask) = (DEVICE_FIXED_CODE, umask);
    } else if record.text("Counter").eq_ignore_ascii_case("fixed") {
        (selector.code, selector.umask) = (DEVICE_FIXED_CODE, 0);
    } else if pmu == "uncore_pcu" && selector.umask & !0xc0 == 0 && selector.umask != 0 {
        // The power unit has no unit mask; its top two bits choose what occupancy is counted.
        (selector.filter, selector.umask) = (format!("occ_sel={}", selector.umask >> 6), 0);
    }
    let mut event = event::read(record, &name, pmu, &selector)?;
    event.rest.is_per_package = !event.view().is_core();
    if is_free_running {
        event.rest.placement = Placement::Any;
    }
    Ok(Some(event))
}

/// The end of a free-running counter's PMU name, and its mask: the counter's type, then its index
/// (`arch/x86/events/intel/uncore.h`).
fn free_running(name: &str) -> Option<(String, u64)> {
    let digit_after = |word| name.split_once(word)?.1.chars().next()?.to_digit(10);
    let types = [
        ("CLOCKTICKS", 1),
        ("TOTAL", 1),
        ("RDCAS", 2),
        ("BANDWIDTH_IN", 2),
        ("WRCAS", 3),
        ("BANDWIDTH_OUT", 3),
    ];
    let (_, kind) = types.into_iter().find(|(word, _)| name.contains(word))?;
    let controller = digit_after("_MC").map(|index| format!("_{index}")).unwrap_or_default();
    Some((format!("_free_running{controller}"), kind << 4 | u64::from(digit_after("PART").unwrap_or(0))))
}

pub(super) fn add_metrics<'a>(draft: &mut Draft<'a>, document: &'a Value, core: &str) -> Result<(), String> {
    let records = Record::list(&document["Metrics"])?;
    // Thresholds are about values as shown, under the metrics' old names.
    let shown: Vec<(&str, String)> = records
        .iter()
        .map(|record| {
            let name = metric_name(record);
            (record.text("LegacyName"), if is_percent(record) { format!("(100 * {name})") } else { name })
        })
        .collect();
    let context = Context { core, events: &draft.events };
    for record in &records {
        let name = metric_name(record);
        let expression =
            formula::expression(record, &context).map_err(|problem| format!("in {name:?}, {problem}"))?;
        let (summary, description) = record.descriptions();
        let (expression, scale_unit) = match record.text("UnitOfMeasure") {
            _ if is_percent(record) => (format!("({expression}) / 100"), "100%".to_owned()),
            "" => (expression, String::new()),
            unit => (expression, format!("1{unit}")),
        };
        let threshold = formula::threshold(record, &shown).unwrap_or_default();
        draft.budget.spend_on_text(expression.len() + threshold.len())?;
        draft.metrics.push(NewMetric {
            name,
            pmu: core.to_owned(),
            expression,
            groups: groups(record)?,
            scale_unit,
            threshold,
            rest: Metric { summary, description, ..Metric::default() },
        });
    }
    Ok(())
}

fn is_percent(metric: &Record<'_>) -> bool {
    metric.text("UnitOfMeasure") == "percent"
}

fn metric_name(metric: &Record<'_>) -> String {
    match metric.text("MetricName") {
        name if formula::is_top_down(metric) => format!("tma_{}", name.to_ascii_lowercase()),
        name => name.to_owned(),
    }
}

/// Adds the groups by which Linux's tables describe the top-down tree.
fn groups(metric: &Record<'_>) -> Result<String, String> {
    let mut groups: Vec<String> =
        metric.text("MetricGroup").split_terminator(';').map(String::from).collect();
    let is_beside_tree =
        ["Info_", "Bottleneck_"].iter().any(|start| metric.text("MetricName").starts_with(start));
    if formula::is_top_down(metric) && !is_beside_tree {
        let level = metric.number("Level")?;
        groups.extend([format!("TopdownL{level}"), format!("tma_L{level}_group")]);
        let parent = Some(metric.text("ParentCategory")).filter(|parent| !parent.is_empty());
        groups.extend(parent.map(|parent| format!("tma_{}_group", parent.to_ascii_lowercase())));
    }
    Ok(groups.join(";"))
}
