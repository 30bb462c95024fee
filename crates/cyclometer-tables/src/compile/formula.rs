//! Intel's formulas over aliases, rewritten in perf's expression language.
//!
//! What has no counterpart is left as a name that nothing resolves, so that its metric is
//! unavailable and never wrong.

use super::NewEvent;
use super::record::{Record, parse_number};

/// The fields of the PERF_METRICS register, as the kernel's events.
const TOP_DOWN_EVENTS: [(&str, &str); 8] = [
    ("RETIRING", "retiring"),
    ("BAD_SPECULATION", "bad-spec"),
    ("FRONTEND_BOUND", "fe-bound"),
    ("BACKEND_BOUND", "be-bound"),
    ("HEAVY_OPERATIONS", "heavy-ops"),
    ("BRANCH_MISPREDICTS", "br-mispredict"),
    ("FETCH_LATENCY", "fetch-lat"),
    ("MEMORY_BOUND", "mem-bound"),
];

/// How Intel's qualifiers of an event start, and the terms that their numbers go in.
const QUALIFIER_TERMS: [(&str, &str); 8] = [
    ("c", "cmask"),
    ("e", "edge"),
    ("i", "inv"),
    ("u", "umask"),
    ("eq", "eq"),
    ("opc=", "filter_opc"),
    ("tid=", "filter_tid"),
    ("ocr_msr_val=", "offcore_rsp"),
];

/// Of a formula with its aliases written out.
const LONGEST_BYTES: usize = 1 << 20;

const CPU_COUNT: &str = "system.sockets[0].cpus.count * system.socket_count";

pub(super) struct Context<'a> {
    /// The PMU of the cores that the metrics are about.
    pub(super) core: &'a str,
    pub(super) events: &'a [NewEvent<'a>],
}

pub(super) fn is_top_down(metric: &Record<'_>) -> bool {
    metric.text("Category") == "TMA"
}

pub(super) fn expression(metric: &Record<'_>, context: &Context<'_>) -> Result<String, String> {
    let (events, constants) = (aliases(metric, "Events", "Name")?, aliases(metric, "Constants", "Name")?);
    let mut meanings = vec![
        ("DURATIONTIMEINSECONDS".to_owned(), "duration_time".to_owned()),
        ("#NA".to_owned(), "(0 / 0)".to_owned()),
    ];
    for (alias, name) in &events {
        meanings.push((format!("{alias}[0]"), event(&format!("{name}:one_unit"), context)));
        meanings.push(((*alias).to_owned(), event(name, context)));
    }
    let has_cpu_count = constants.iter().any(|(_, name)| *name == CPU_COUNT);
    let is_per_cpu = metric.text("MetricName").ends_with("CPU_Utilization") && !has_cpu_count;
    for (alias, name) in constants {
        let meaning = match name {
            // Despite its name, the top-down formulas use it for the ticks that have passed.
            "SYSTEM_TSC_FREQ" if is_per_cpu => "TSC",
            "SYSTEM_TSC_FREQ" if is_top_down(metric) => "(#system_tsc_freq * duration_time)",
            "SYSTEM_TSC_FREQ" => "#system_tsc_freq",
            "DURATIONTIMEINMILLISECONDS" => "(duration_time * 1000)",
            "DURATIONTIMEINSECONDS" => "duration_time",
            "HYPERTHREADING_ON" => "#smt_on",
            "THREADS_PER_CORE" => "(#num_cpus_online / #num_cores)",
            "CORES_PER_SOCKET" => "(#num_cores / #num_packages)",
            "CHAS_PER_SOCKET" => "source_count(UNC_CHA_CLOCKTICKS)",
            "SOCKET_COUNT" => "#num_packages",
            CPU_COUNT => "#num_cpus_online",
            number_or_unknown => number_or_unknown,
        };
        meanings.push((alias.to_owned(), meaning.to_owned()));
    }
    match metric.text("Formula") {
        "" => Err("there is no Formula".to_owned()),
        formula => substitute(formula, &meanings),
    }
}

/// `shown` pairs each metric's old name with its value as shown.
pub(super) fn threshold(metric: &Record<'_>, shown: &[(&str, String)]) -> Option<String> {
    let threshold = Record::new(metric.value("Threshold"))?;
    let mut formula = threshold.text("Formula").replace("&&", "&").replace("||", "|");
    let mut meanings = Vec::new();
    for (alias, old_name) in aliases(&threshold, "ThresholdMetrics", "Value").ok()? {
        meanings.push((alias.to_owned(), shown.iter().find(|(old, _)| *old == old_name)?.1.clone()));
    }
    // Some files write the old names in place.
    while let Some(start) = formula.find("metric_") {
        let candidates = shown.iter().filter(|(old, _)| !old.is_empty() && formula[start..].starts_with(old));
        let (old, value) = candidates.max_by_key(|(old, _)| old.len())?;
        let alias = format!("alias{}", meanings.len());
        formula.replace_range(start..start + old.len(), &alias);
        meanings.push((alias, value.clone()));
    }
    substitute(&formula, &meanings).ok()
}

fn aliases<'a>(record: &Record<'a>, list: &str, key: &str) -> Result<Vec<(&'a str, &'a str)>, String> {
    let records = match record.value(list) {
        serde_json::Value::Null => Vec::new(),
        entries => Record::list(entries).map_err(|_| format!("{list} is not a list of aliases"))?,
    };
    Ok(records
        .iter()
        .map(|entry| (entry.text("Alias"), entry.value(key).as_str().unwrap_or_default()))
        .collect())
}

/// Replaces whole words, and drops the spaces inside brackets.
fn substitute(formula: &str, meanings: &[(String, String)]) -> Result<String, String> {
    // perf has no `>=`, which Intel uses only to ask whether a latency was measured at all.
    let formula = formula.replace("> =", ">").replace(">=", ">").replace("( ", "(").replace(" )", ")");
    let is_in_word = |letter: char| letter.is_ascii_alphanumeric() || "_.#[]".contains(letter);
    let mut result = String::new();
    for piece in formula.split_inclusive(|letter| !is_in_word(letter)) {
        let word = piece.trim_end_matches(|letter| !is_in_word(letter));
        result += meanings.iter().find(|(alias, _)| alias == word).map_or(word, |(_, meaning)| meaning);
        result += &piece[word.len()..];
        if result.len() > LONGEST_BYTES {
            return Err(format!("the Formula unfolds to over {} MiB", LONGEST_BYTES >> 20));
        }
    }
    Ok(result)
}

/// From `UOPS_RETIRED.MS:c1:e1` to `cpu@UOPS_RETIRED.MS\,cmask\=0x1\,edge\=0x1@`.
fn event(written: &str, context: &Context<'_>) -> String {
    let mut parts = written.split(':');
    let name = parts.next().unwrap_or_default();
    let field = TOP_DOWN_EVENTS.iter().find(|(field, _)| name.strip_prefix("PERF_METRICS.") == Some(field));
    let mut terms = field.map_or(name.to_owned(), |(_, event)| format!("topdown-{event}"));
    let (mut modifiers, mut is_one_unit) = (String::new(), false);
    for qualifier in parts.map(str::to_ascii_lowercase) {
        match qualifier.as_str() {
            "perf_metrics" => {}
            "one_unit" => is_one_unit = true,
            // It asks for the sum over a core's threads, where perf's term of that name would be ignored.
            "percore" => terms += ",both_threads",
            "sup" => modifiers.push('k'),
            "user" => modifiers.push('u'),
            "retire_latency" => modifiers.push('R'),
            other => terms += &format!(",{}", term(other)),
        }
    }
    let is_device = name.starts_with("UNC_");
    let needs_pmu = terms.contains(',') || (context.core != "cpu" && !is_device && name != "TSC");
    let terms = terms.replace('-', r"\-").replace(',', r"\,").replace('=', r"\=");
    let event = if needs_pmu {
        let mut devices =
            context.events.iter().filter(|event| is_device && event.name.eq_ignore_ascii_case(name));
        format!("{}@{terms}@{modifiers}", devices.next().map_or(context.core, |event| &event.pmu))
    } else if modifiers.is_empty() {
        terms
    } else {
        format!("{terms}:{modifiers}")
    };
    if is_one_unit { format!("({event} / source_count({event}))") } else { event }
}

fn term(qualifier: &str) -> String {
    let number_after = |start: &str| parse_number(qualifier.strip_prefix(start)?);
    let known = QUALIFIER_TERMS.iter().find_map(|(start, term)| Some((*term, number_after(start)?)));
    // The second filter register is the upper half of config1.
    let known = known.or_else(|| Some(("config1", number_after("filter1=")? << 32)));
    known.map_or(qualifier.to_owned(), |(term, number)| format!("{term}={number:#x}"))
}
