//! The tables as Linux and Intel publish them.

use std::collections::{BTreeSet, HashMap};
use std::fs;
use std::path::Path;

use cyclometer::Metrics;
use cyclometer::table::{Event, Model, NoTable, Placement, PmuCounters, Precise, Table};
use cyclometer_tables::Tree;
use cyclometer_testkit::Scratch;

use crate::corpus;

fn compile(root: &Path, id: &str) -> Table {
    Tree::open(root).unwrap().compile(&id.parse().unwrap()).unwrap()
}

fn only<'a>(table: &'a Table, name: &'a str) -> Event<'a> {
    let events: Vec<_> = table.events_named(name).collect();
    assert_eq!(events.len(), 1, "{name}");
    events[0]
}

/// The real mapfiles over stand-in files, each of which has one event whose description is its path.
#[test]
fn every_cpu_of_every_row_gets_that_rows_files() {
    let (Some(linux), Some(perfmon)) = (corpus::linux(), corpus::perfmon()) else { return };
    let mapfiles = ["x86", "arm64", "riscv"].map(|isa| linux.join("arch").join(isa));
    let mut checked = 0;
    for directory in mapfiles.iter().chain([&perfmon]) {
        let scratch = Scratch::new();
        fs::copy(directory.join("mapfile.csv"), scratch.file("mapfile.csv")).unwrap();
        let mut rows = corpus::rows(directory);
        let mut expected: HashMap<String, Vec<&str>> = HashMap::new();
        rows.retain(|(path, _)| {
            !["_matrix", "_fp_arith", "_latency"].iter().any(|other| path.contains(other))
        });
        for (index, (path, models)) in rows.iter().enumerate() {
            let file = if path.ends_with(".json") { path.clone() } else { format!("/{path}/one.json") };
            let file = scratch.path().join(&file[1..]);
            let entry = format!(r#""BriefDescription": "{path}", "EventCode": "1", "Formula": "1""#);
            let text = match path.contains("/metrics/") {
                true => format!(r#"{{"Metrics": [{{"MetricName": "m{index}", {entry}}}]}}"#),
                false => format!(r#"[{{"EventName": "e{index}", {entry}}}]"#),
            };
            fs::create_dir_all(file.parent().unwrap()).unwrap();
            fs::write(file, text).unwrap();
            models.iter().for_each(|model| expected.entry(model.to_string()).or_default().push(path));
        }
        for (id, mut paths) in expected {
            let table = compile(scratch.path(), &id);
            let events = table.events().map(|event| event.summary);
            let mut found: Vec<&str> = events.chain(table.metrics().map(|metric| metric.summary)).collect();
            found.sort_unstable();
            paths.sort_unstable();
            assert_eq!(found, paths, "{id}");
            checked += 1;
        }
    }
    assert!(checked > 200, "{checked}");
}

#[test]
fn an_unknown_cpu_borrows_no_table() {
    let (Some(linux), Some(perfmon)) = (corpus::linux(), corpus::perfmon()) else { return };
    // Skylake-X's model read as decimal, a prefix of Sapphire Rapids', and neighbours of known parts.
    let unknown =
        ["GenuineIntel-6-185-4", "GenuineIntel-6-8-1", "AuthenticAMD-21-2-0", "0x410fd8e0", "0x489-0x1-0x0"];
    for (root, id) in [&linux, &perfmon].into_iter().flat_map(|root| unknown.map(|id| (root, id))) {
        let outcome = Tree::open(root).unwrap().compile(&id.parse().unwrap());
        assert!(matches!(&outcome, Err(NoTable::Absent(text)) if text.contains("generic")), "{outcome:?}");
    }
}

#[test]
fn every_table_of_amd_arm_and_risc_v_compiles() {
    let Some(linux) = corpus::linux() else { return };
    for (path, models) in corpus::rows(&linux) {
        if !models[0].to_string().starts_with("GenuineIntel") {
            let table = compile(&linux, &models[0].to_string());
            assert!(table.origin().starts_with(&path) && table.events().next().unwrap().is_core(), "{path}");
        }
    }
    let zen4 = compile(&linux, "AuthenticAMD-25-61-2");
    assert_eq!(only(&zen4, "de_no_dispatch_per_slot.backend_stalls").terms, "event=0x1a0,umask=0x1e");
    assert_eq!(only(&zen4, "l3_lookup_state.l3_miss").pmu, "amd_l3");
    let n2 = compile(&linux, "0x410fd493");
    assert_eq!(only(&n2, "STALL_SLOT").terms, "event=0x3f");
    let standard = n2.metrics_named("backend_bound").next().unwrap();
    assert!(standard.groups.contains("TopdownL1") && standard.expression.contains("BR_MIS_PRED * 3"));
    let u74 = compile(&linux, "0x489-0x8000000000000007-0x0");
    assert_eq!(only(&u74, "fw_misaligned_store").terms, "config=0x8000000000000001");
}

/// An alias or a constant that was not translated would show as an unknown event.
fn assert_metrics_name_what_exists(table: &Table) {
    const CONSTANTS: [&str; 5] =
        ["#smt_on", "#num_cpus_online", "#num_cores", "#num_packages", "#system_tsc_freq"];
    let formulas = table.metrics().flat_map(|metric| [metric.expression, metric.threshold]);
    let names = formulas.filter(|text| !text.is_empty()).flat_map(|text| Metrics::names_in(text).unwrap());
    for written in names.collect::<BTreeSet<_>>() {
        let name = written.split('/').nth(1).unwrap_or(&written).split([',', ':']).next().unwrap();
        let is_the_kernels = name.starts_with("topdown-")
            || CONSTANTS.contains(&name)
            || ["TSC", "duration_time"].contains(&name);
        let is_listed =
            table.events_named(name).next().is_some() || table.metrics_named(name).next().is_some();
        assert!(
            is_the_kernels || is_listed || name.ends_with("_ENERGY_STATUS"),
            "{} {written}",
            table.model()
        );
    }
}

#[test]
fn intels_tables_compile_with_the_counts_that_the_corpus_states() {
    let Some(perfmon) = corpus::perfmon() else { return };
    let mut stated = HashMap::from([
        ("/SKX/events/skylakex_core.json", ("cpu", 470)),
        ("/SPR/events/sapphirerapids_core.json", ("cpu", 411)),
        ("/GNR/events/graniterapids_core.json", ("cpu", 398)),
        ("/ADL/events/alderlake_goldencove_core.json", ("cpu_core", 319)),
        ("/LNL/events/lunarlake_lioncove_core.json", ("cpu_core", 331)),
    ]);
    let mut tables: Vec<(Model, Table)> = Vec::new();
    let mut rows = corpus::rows(&perfmon);
    rows.retain(|(path, _)| path.contains("/events/") && path.ends_with("_core.json"));
    for (index, (path, models)) in rows.iter().enumerate() {
        if rows[..index].iter().any(|(earlier, _)| earlier == path) {
            continue;
        }
        if tables.last().is_none_or(|(model, _)| *model != models[0]) {
            tables.push((models[0].clone(), compile(&perfmon, &models[0].to_string())));
        }
        if let Some((pmu, count)) = stated.remove(path.as_str()) {
            assert_eq!(
                tables.last().unwrap().1.events().filter(|event| event.pmu == pmu).count(),
                count,
                "{path}"
            );
        }
    }
    assert!(stated.is_empty(), "{stated:?}");
    tables.iter().for_each(|(_, table)| assert_metrics_name_what_exists(table));
    let table = |id: &str| &tables.iter().find(|(model, _)| model.is_covered_by(id)).unwrap().1;
    let arrow_lake = table("GenuineIntel-6-C5");
    let pmus: Vec<_> = arrow_lake.events_named("inst_retired.any").map(|event| event.pmu).collect();
    assert_eq!(pmus, ["cpu_atom", "cpu_core", "cpu_lowpower"]);
    assert!(arrow_lake.pmus().any(|pmu| pmu == PmuCounters { pmu: "cpu_core", general: 10, fixed: 4 }));
    let latency = only(table("GenuineIntel-6-8F"), "mem_trans_retired.load_latency_gt_4");
    assert!(latency.is_taken_alone && latency.has_data_address && latency.precise != Precise::No);
    assert_eq!(latency.placement, Placement::General(0xfe));
}

#[test]
fn intels_special_events_are_encoded_as_linux_knows_them() {
    let Some(linux) = corpus::linux() else { return };
    let (skylake, alder_lake) =
        (compile(&linux, "GenuineIntel-6-5E-3"), compile(&linux, "GenuineIntel-6-97-2"));
    for (name, terms, placement) in [
        ("INST_RETIRED.ANY", "event=0xc0", Placement::Fixed(0)),
        ("cpu_clk_unhalted.thread", "event=0x3c", Placement::Fixed(1)),
        ("cpu_clk_unhalted.thread_any", "event=0x3c,any=0x1", Placement::Fixed(1)),
        ("cpu_clk_unhalted.ref_tsc", "event=0x0,umask=0x3", Placement::Fixed(2)),
        ("cycle_activity.stalls_total", "event=0xa3,umask=0x4,cmask=0x4", Placement::General(0xf)),
        ("mem_trans_retired.load_latency_gt_16", "event=0xcd,umask=0x1,ldlat=0x10", Placement::General(0xf)),
        ("frontend_retired.dsb_miss", "event=0xc6,umask=0x1,frontend=0x11", Placement::General(0xf)),
        ("inst_retired.prec_dist", "event=0xc0,umask=0x1", Placement::General(0x2)),
    ] {
        assert_eq!((only(&skylake, name).terms, only(&skylake, name).placement), (terms, placement));
    }
    assert!(
        only(&skylake, "offcore_response.demand_rfo.any_response").terms.ends_with("offcore_rsp=0x10002")
    );
    assert_eq!(only(&skylake, "inst_retired.prec_dist").precise, Precise::Must);
    assert_eq!(only(&skylake, "inst_retired.any_p").errata, "SKL091, SKL044");
    assert_eq!(only(&alder_lake, "topdown.slots").terms, "event=0x0,umask=0x4");
    let by_core: Vec<_> = alder_lake.events_named("ld_blocks.4k_alias").map(|event| event.pmu).collect();
    assert_eq!(by_core, ["cpu_atom"]);
    let walks: Vec<_> = alder_lake.events_named("dtlb_load_misses.walk_completed").collect();
    assert_eq!((walks[0].pmu, walks[0].terms), ("cpu_atom", "event=0x8,umask=0xe"));
    assert_eq!((walks[1].pmu, walks[1].terms), ("cpu_core", "event=0x12,umask=0xe"));
}

/// Linux's files are made from an earlier version of Intel's, by Intel's own script.
#[test]
fn the_two_layouts_agree() {
    let (Some(linux), Some(perfmon)) = (corpus::linux(), corpus::perfmon()) else { return };
    // Intel changed these in the later version.
    let revised = [
        ("97-2", "cpu_atom", "ocr.demand_data_rd.l3_hit"),
        ("97-2", "cpu_atom", "ocr.demand_rfo.l3_hit"),
        ("8F-8", "uncore_m2m", "unc_m2m_cms_clockticks"),
        ("8F-8", "uncore_m2hbm", "unc_m2hbm_cms_clockticks"),
    ];
    for model in ["1A-5", "3C-3", "55-4", "57-1", "5C-9", "8C-1", "8F-8", "97-2", "AA-4"] {
        let id = format!("GenuineIntel-6-{model}");
        let (ours, intels) = (compile(&linux, &id), compile(&perfmon, &id));
        let by_name: HashMap<_, _> = intels.events().map(|event| ((event.name, event.pmu), event)).collect();
        for event in ours.events() {
            match by_name.get(&(event.name, event.pmu)) {
                // The corpus leaves Intel's experimental uncore files out.
                None => assert!(!event.is_core(), "{id} {}", event.name),
                Some(other) => {
                    let is_revised = revised.contains(&(model, event.pmu, event.name));
                    assert_eq!(other.terms != event.terms, is_revised, "{id} {event:?} {other:?}");
                }
            }
        }
        for metric in
            ours.metrics().filter(|metric| metric.groups.contains("TopdownL2") && metric.pmu != "cpu_atom")
        {
            let other = intels.metrics_named(metric.name).next().unwrap();
            let tree = |groups: &'_ str| {
                let of_tree =
                    groups.split(';').filter(|group| group.starts_with("tma_") && group.ends_with("_group"));
                of_tree.map(String::from).collect::<BTreeSet<_>>()
            };
            assert_eq!(
                (other.pmu, other.scale_unit, tree(other.groups)),
                (metric.pmu, "100%", tree(metric.groups))
            );
        }
    }
}
