//! Every core event and every metric of every table in the kernel's mapfiles.

use std::collections::BTreeSet;

use cyclometer::Metrics;
use cyclometer::table::Model;

use crate::published::Entry;
use crate::tally::{Exception, Tally};
use crate::{Cpu, Words, corpus, tree};

/// One event in this many also goes through the search by name.
const SEARCHED: usize = 40;

const IN_SYSFS: &str = "the table leaves the architecture's events to sysfs";

const METRIC_EXCEPTIONS: &[Exception] = &[
    ("haswell", "UNC_CLOCK.SOCKET", "the table has it on two PMUs, so the name alone is refused"),
    ("hisilicon/hip08", "BR_MIS_PRED", IN_SYSFS),
    ("hisilicon/hip08", "INST_SPEC", IN_SYSFS),
    ("hisilicon/hip08", "L2I_CACHE", IN_SYSFS),
    ("hisilicon/hip08", "L2I_CACHE_REFILL", IN_SYSFS),
    ("hisilicon/hip08", "L2I_TLB", IN_SYSFS),
    ("hisilicon/hip08", "L2I_TLB_REFILL", IN_SYSFS),
];

/// The kernel names these only where it finds the feature, so a CPU's id does not tell.
fn is_for_sysfs_to_name(event: &str) -> bool {
    event.starts_with("cstate_") || ["tx-start", "el-start", "cycles-t", "cycles-ct"].contains(&event)
}

/// Intel gives the events of fixed counters no real code. The kernel knows them by the general
/// event that counts the same, or by a code of its own.
fn as_the_kernel_knows_it(entry: &Entry, model: &Model) -> Option<Words> {
    if !matches!(model, Model::X86 { vendor, .. } if vendor == "GenuineIntel") {
        return None;
    }
    let config = match entry.name() {
        "INST_RETIRED.ANY" => 0xc0,
        "CPU_CLK_UNHALTED.THREAD" | "CPU_CLK_UNHALTED.CORE" => 0x3c,
        "CPU_CLK_UNHALTED.THREAD_ANY" => 0x20_003c,
        "CPU_CLK_UNHALTED.REF" if entry.text("Counter").starts_with("Fixed") => 0x300,
        _ => return None,
    };
    Some((config, 0))
}

fn check_events(cpu: &Cpu, tally: &mut Tally) {
    for (index, entry) in cpu.core_events().enumerate() {
        let (expected, outcome) = match as_the_kernel_knows_it(entry, &cpu.model) {
            Some(words) => (words, "fixed-counter events"),
            None => (entry.literal_words(&cpu.model), "as written"),
        };
        let mut got = cpu.listed(entry.name()).to_vec();
        got.retain(|(pmu, _)| entry.is_for(pmu));
        if !got.is_empty() && got.iter().all(|(_, words)| *words == expected) {
            tally.count("all", outcome);
        } else {
            tally.differs(&cpu.table, entry.name(), format!("{got:x?}, not {expected:x?}"));
        }
        if index % SEARCHED == 0 {
            assert!(got.iter().all(|own| cpu.resolve(entry.name()).contains(own)), "{}", entry.name());
            tally.count("all", "also found by name");
        }
    }
}

fn check_metrics(cpu: &Cpu, tally: &mut Tally) {
    let compiled = tree().unwrap().1.of(&cpu.model).unwrap();
    let mut names = BTreeSet::new();
    for entry in cpu.entries.iter().filter(|entry| !entry.text("MetricName").is_empty()) {
        // The compiled form has the conditions on the CPU's id decided, and is what users get.
        let name = entry.text("MetricName");
        let Some(metric) = compiled.metrics_named(name).find(|metric| entry.is_for(metric.pmu)) else {
            tally.differs(&cpu.table, name, "it is not in the compiled table");
            continue;
        };
        let formulas = [
            (entry.text("MetricExpr"), metric.expression, "expressions"),
            (entry.text("MetricThreshold"), metric.threshold, "thresholds"),
        ];
        for (written, kept, outcome) in formulas.into_iter().filter(|formula| !formula.0.is_empty()) {
            let parsed = Metrics::names_in(written).and_then(|found| {
                if kept != written { Metrics::names_in(kept).map(|_| found) } else { Ok(found) }
            });
            match parsed {
                Ok(found) => {
                    tally.count("all", outcome);
                    names.extend(found);
                }
                Err(error) => tally.differs(&cpu.table, name, error),
            }
        }
    }
    for name in names {
        if compiled.metrics_named(&name).next().is_some() {
            tally.count("all", "names of metrics");
        } else if name.starts_with('#') {
            tally.count("all", "names of constants");
        } else if is_for_sysfs_to_name(&name) {
            tally.count("all", "names of idle states and transactions, left to sysfs");
        } else if name.ends_with("/R") {
            tally.count("all", "names of retirement latencies, which are not measured");
        } else if !cpu.listed(&name).is_empty() {
            tally.count("all", "names of events");
        } else {
            match cpu.catalog.encode(&name) {
                Ok(_) => tally.count("all", "names of events"),
                Err(error) => tally.differs(&cpu.table, &name, error),
            }
        }
    }
}

/// One test, so that each table is read once. That a row's other CPUs get the same table is for the
/// tests of the mapfiles to show.
#[test]
fn every_core_event_encodes_and_every_metric_parses_and_resolves() {
    let Some((root, _)) = tree() else { return };
    let (mut events, mut metrics) = (Tally::new(&[]), Tally::new(METRIC_EXCEPTIONS));
    let mut seen = BTreeSet::new();
    for (table, models) in corpus::rows(root).into_iter().filter(|(table, _)| seen.insert(table.clone())) {
        let cpu = Cpu::new(&table, models[0].clone());
        events.count("all", "tables");
        check_events(&cpu, &mut events);
        check_metrics(&cpu, &mut metrics);
    }
    events.settle("core events");
    metrics.settle("metrics");
    assert!(events.total("tables") >= 70 && events.total("as written") > 19_000);
    assert!(metrics.total("expressions") > 4_000 && metrics.total("names of events") > 4_000);
}
