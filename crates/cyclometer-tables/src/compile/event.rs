//! The fields of an event that both layouts share, turned into perf's terms as by Linux's `jevents.py`.

use cyclometer::table::{Event, Placement, Precise};

use super::NewEvent;
use super::record::{Record, parse_number};

/// Fields, and the terms that they become unless they are 0.
const FIELD_TERMS: [(&str, &str); 13] = [
    ("CounterMask", "cmask"),
    ("Invert", "inv"),
    ("EdgeDetect", "edge"),
    ("AnyThread", "any"),
    ("Equal", "eq"),
    ("PortMask", "ch_mask"),
    ("FCMask", "fc_mask"),
    ("NodeType", "type"),
    ("RdWrMask", "rdwrmask"),
    ("EnAllCores", "enallcores"),
    ("EnAllSlices", "enallslices"),
    ("SliceId", "sliceid"),
    ("ThreadMask", "threadmask"),
];

/// Intel lists the first fixed counters' events under made-up codes, and in old tables numbers
/// the counters from 1. These are the terms that Linux knows them by, and the real counters.
const FIXED_EVENTS: [(&str, &str, u8); 6] = [
    ("inst_retired.any", "event=0xc0", 0),
    ("cpu_clk_unhalted.thread", "event=0x3c", 1),
    ("cpu_clk_unhalted.core", "event=0x3c", 1),
    ("cpu_clk_unhalted.thread_any", "event=0x3c,any=0x1", 1),
    ("cpu_clk_unhalted.ref", "event=0x0,umask=0x3", 2),
    ("cpu_clk_unhalted.ref_tsc", "event=0x0,umask=0x3", 2),
];

/// The part of an encoding that the layouts write differently.
pub(super) struct Selector {
    pub(super) code: u64,
    pub(super) umask: u64,
    /// Further terms, or nothing.
    pub(super) filter: String,
}

impl Selector {
    pub(super) fn of(record: &Record<'_>) -> Result<Self, String> {
        let code = record.number("EventCode")? | record.number("ExtSel")? << 8;
        let mut umask =
            record.number("UMask")? | (record.number("UMaskExt")? | record.number("UMask2")?) << 8;
        // In the I/O units' events the high bits only repeat these two masks, and fit no field.
        if record.number("PortMask")? | record.number("FCMask")? != 0 {
            umask &= 0xff;
        }
        Ok(Self { code, umask, filter: String::new() })
    }
}

/// The kernel's name for the PMU that a table calls `unit`.
pub(super) fn pmu_of(unit: &str) -> String {
    match unit.to_ascii_lowercase().as_str() {
        "" | "core" | "cpu" => "cpu",
        "cbo" => "uncore_cbox",
        "sbo" => "uncore_sbox",
        "qpi ll" => "uncore_qpi",
        "upi ll" => "uncore_upi",
        "imph-u" => "uncore_arb",
        "l3pmc" => "amd_l3",
        "dfpmc" => "amd_df",
        "umcpmc" => "amd_umc",
        own if ["cpu_", "amd_", "arm_", "hisi_"].iter().any(|start| own.starts_with(start)) => own,
        other => return format!("uncore_{other}"),
    }
    .to_owned()
}

pub(super) fn read<'a>(
    record: &Record<'a>,
    name: &str,
    pmu: String,
    selector: &Selector,
) -> Result<NewEvent<'a>, String> {
    let is_set = |key| record.number(key).map(|number| number != 0);
    let (summary, description) = record.descriptions();
    let rest = Event {
        placement: placement(record.value("Counter").as_str().unwrap_or_default()),
        precise: match (record.number("PEBS")?, is_set("Precise")?) {
            (2, _) => Precise::Must,
            (_, true) if record.number("CollectPEBSRecord")? == 3 => Precise::Must,
            (0, false) => Precise::No,
            _ => Precise::May,
        },
        period: record.number("SampleAfterValue")?,
        is_taken_alone: is_set("TakenAlone")?,
        is_deprecated: is_set("Deprecated")?,
        is_per_package: is_set("PerPkg")?,
        has_data_address: is_set("Data_LA")?,
        scale_unit: record.text("ScaleUnit"),
        errata: record.text("Errata"),
        summary,
        description,
        ..Event::default()
    };
    let mut event = NewEvent { name: name.to_ascii_lowercase(), pmu, terms: terms(record, selector)?, rest };
    // The small cores give this name to a general event.
    let is_namesake =
        event.name == "cpu_clk_unhalted.ref" && matches!(event.rest.placement, Placement::General(_));
    if let Some((_, terms, counter)) =
        FIXED_EVENTS.iter().find(|(fixed, ..)| *fixed == event.name && !is_namesake)
    {
        event.terms = (*terms).to_owned();
        event.rest.placement = Placement::Fixed(*counter);
    }
    Ok(event)
}

fn terms(record: &Record<'_>, selector: &Selector) -> Result<String, String> {
    let has = |key| !record.value(key).is_null();
    let first =
        match [("ConfigCode", "config"), ("EventidCode", "eventid")].into_iter().find(|(key, _)| has(*key)) {
            Some((key, term)) => (term, record.number(key)?),
            // Linux's tables leave out a code of 0, but an entry with no number at all selects nothing.
            None if ["EventCode", "UMask", "Counter", "SampleAfterValue", "Unit"].into_iter().any(has) => {
                ("event", selector.code)
            }
            None => return Err("it has no EventCode".to_owned()),
        };
    let mut terms = format!("{}={:#x}", first.0, first.1);
    let mut add = |term: &str, value: u64| {
        if value != 0 {
            terms += &format!(",{term}={value:#x}");
        }
    };
    add("umask", selector.umask);
    for (key, term) in FIELD_TERMS {
        add(term, record.number(key)?);
    }
    let value = record.number("MSRValue")?;
    match record.number("MSRIndex")? {
        0 => {}
        0x1a6 | 0x1a7 => add("offcore_rsp", value),
        0x3f6 => add("ldlat", value),
        0x3f7 => add("frontend", value),
        // Kernels call the off-module registers `offcore_rsp` or `offmodule_rsp`; both are all of config1.
        0x3e0..=0x3e3 => add("config1", value),
        // No PMU has this term, so the event is refused, where without it something else would be counted.
        register => add(&format!("msr_{register:x}"), value),
    }
    if !selector.filter.is_empty() {
        terms += &format!(",{}", selector.filter);
    }
    Ok(terms)
}

/// Reads `0,1,2,3`, `Fixed counter 1` or `FIXED`.
fn placement(counters: &str) -> Placement {
    let counters = counters.trim().to_ascii_lowercase();
    if let Some(rest) = counters.strip_prefix("fixed") {
        return Placement::Fixed(rest.trim_start_matches(" counter").trim().parse().unwrap_or(0));
    }
    let add = |mask: u64, index: &str| Some(mask | 1_u64.checked_shl(parse_number(index)?.try_into().ok()?)?);
    counters.split(',').try_fold(0, add).map_or(Placement::Any, Placement::General)
}
