//! Answers for a CPU that is given with `--cpu`.

use cyclometer_testkit::assert_matches_schema;
use serde_json::{Value, json};

use crate::program::named;
use crate::{Tree, assert_refused, fields};

const SKYLAKE: &str = "GenuineIntel-6-55-4";
const ALDER_LAKE: &str = "GenuineIntel-6-97-2";
const ZEN_4: &str = "AuthenticAMD-25-61-2";

fn tree() -> Tree {
    let skylake = json!([
        {"EventName": "STALLS.TOTAL", "EventCode": "0xa3", "UMask": "0x4", "CounterMask": "4", "Counter": "0,1,2,3",
         "BriefDescription": "Idle \u{1b}[31mcycles"},
        {"EventName": "ONLY.TWO", "EventCode": "0x48", "UMask": "0x1", "Counter": "2"},
        {"EventName": "FAR.READS", "EventCode": "0xB7, 0xBB", "UMask": "0x1", "Counter": "0,1,2,3",
         "MSRIndex": "0x1a6,0x1a7", "MSRValue": "0x3FBC000001"},
        {"EventName": "INST_RETIRED.ANY", "UMask": "0x1", "Counter": "Fixed counter 0"},
        {"EventName": "CPU_CLK_UNHALTED.THREAD_ANY", "UMask": "0x2", "AnyThread": "1", "Counter": "Fixed counter 1"},
        {"EventName": "CPU_CLK_UNHALTED.REF_TSC", "UMask": "0x3", "Counter": "Fixed counter 2"},
        {"MetricName": "Stalled", "MetricExpr": "STALLS.TOTAL / cycles", "MetricGroup": "Pipe;Summary"},
    ]);
    let hybrid = json!([
        {"EventName": "BOTH", "EventCode": "0x1", "Unit": "cpu_core"},
        {"EventName": "BOTH", "EventCode": "0x2", "Unit": "cpu_atom"},
        {"MetricName": "Rate", "MetricExpr": "cpu_atom@BOTH@ / duration_time", "Unit": "cpu_atom"},
    ]);
    let zen = json!([{"EventName": "no_slot.backend", "EventCode": "0x1a0", "UMask": "0x1e"}]);
    let rows =
        [("GenuineIntel-6-55-[01234]", skylake), ("GenuineIntel-6-97", hybrid), ("AuthenticAMD-25-61", zen)];
    Tree::new("x86", &rows)
}

fn document(tree: &Tree, command: &str, cpu: &str, rest: &str) -> Value {
    tree.run(&format!("{command} --cpu {cpu} {rest} --json -")).json()
}

#[test]
fn documents_match_their_schemas() {
    let tree = tree();
    assert_matches_schema("list", &document(&tree, "list", ALDER_LAKE, ""));
    assert_matches_schema(
        "plan",
        &document(&tree, "plan", SKYLAKE, "--td-level 2 -e far.reads,LLC-prefetches"),
    );
}

#[test]
fn a_table_s_fields_reach_the_vendor_s_register() {
    let tree = tree();
    let planned =
        |cpu, events: &str| document(&tree, "plan", cpu, &format!("-e {events}"))["passes"][0].take();
    let words = |cpu, events| fields(&planned(cpu, events), &["config", "config1"]);
    assert_eq!(
        words(SKYLAKE, "Stalls.Total,far.reads"),
        json!([[0x0400_04a3, 0], [0x1b7, 0x3f_bc00_0001_u64]])
    );
    assert_eq!(words(ZEN_4, "NO_SLOT.BACKEND"), json!([[0x1_0000_1ea0_u64, 0]]));
    let fixed = planned(SKYLAKE, "inst_retired.any,cpu_clk_unhalted.thread_any,cpu_clk_unhalted.ref_tsc");
    assert_eq!(fields(&fixed, &["config", "counter"]), json!([[0xc0, 32], [0x20_003c, 33], [0x300, 34]]));
    assert_eq!(
        fields(&planned(ALDER_LAKE, "both"), &["pmu", "config"]),
        json!([["cpu_atom", 2], ["cpu_core", 1]])
    );
}

#[test]
fn plan_shows_groups_counters_and_passes() {
    let report =
        tree().run(&format!("plan --cpu {SKYLAKE} -e {{only.two,far.reads}},only.two:u,wall-time")).stdout;
    let expected = "\
cpu: general counters 0-3, fixed counters 32-34

pass  group  event       counter  can use  type  config  config1       modes
1     1      only.two    2        2        raw   0x148
1     1      far.reads   0        0-3      raw   0x1b7   0x3fbc000001             [1]
1            wall-time   none
2            only.two:u  2        2        raw   0x148                 user only

[1] needs one of the two offcore registers
";
    assert_eq!(report.split_once('\n').unwrap().1, expected);
}

#[test]
fn a_cpu_that_no_row_covers_keeps_the_generic_events_and_borrows_no_table() {
    let tree = tree();
    for cpu in ["GenuineIntel-6-55-5", "GenuineIntel-6-5", "GenuineIntel-6-970", "AuthenticAMD-25-60"] {
        let listed = document(&tree, "list", cpu, "");
        assert!(listed["cpus"][0]["reason"].as_str().unwrap().contains("has no table for"), "{cpu}");
        assert!(listed["events"].as_array().unwrap().iter().all(|event| event["kind"] != "core"));
        assert_eq!(named(&listed["events"], "instructions")["config"], 1);
    }
    assert_refused(&tree.run("plan --cpu GenuineIntel-6-55-5 -e stalls.total"), "has no table for");
}

#[test]
fn list_says_what_a_generic_name_counts_and_where_it_is_a_gap() {
    let tree = tree();
    for (cpu, cache) in [(SKYLAKE, "last-level"), (ZEN_4, "L2"), ("0x410fd0c0", "L1")] {
        let listed = tree.without_tables(&format!("list --cpu {cpu} cache-misses --json -")).json();
        let event = named(&listed["events"], "cache-misses");
        assert!(event["note"].as_str().unwrap().contains(cache) && event["opens"].is_null(), "{event:#}");
    }
    assert_eq!(named(&document(&tree, "list", ZEN_4, "llc")["events"], "LLC-load-misses")["opens"], false);
}

#[test]
fn list_searches_events_and_metrics() {
    let tree = tree();
    let found = |pattern, key: &str| fields(&document(&tree, "list", SKYLAKE, pattern)[key], &["name"]);
    assert_eq!(found("STALLS.t????", "events"), json!([["stalls.total"]]));
    assert_eq!(found("core", "events").as_array().unwrap().len(), 6);
    assert_eq!(found("summary", "metrics"), json!([["Stalled"]]));
    assert_eq!(found("metricgroup", "metric_groups"), json!([["Pipe"], ["Summary"], ["topdown"]]));
    let shares = json!([["retiring"], ["bad-speculation"], ["frontend-bound"], ["backend-bound"]]);
    assert_eq!(found("topdown", "metrics"), shares);
    let report = tree.run(&format!("list --cpu {SKYLAKE} stalls.t????")).stdout;
    assert!(report.contains("config 0x40004a3; counters 0-3") && !report.contains('\u{1b}'), "{report}");

    let hybrid = fields(&document(&tree, "list", ALDER_LAKE, "metric")["metrics"], &["name", "pmu"]);
    for row in [json!(["ipc", null]), json!(["Rate", "cpu_atom"]), json!(["retiring", "cpu_core"])] {
        assert_eq!(hybrid.as_array().unwrap().iter().filter(|own| **own == row).count(), 1, "{row}");
    }
}

#[test]
fn plan_takes_metrics_and_names_those_that_the_cpu_lacks() {
    let tree = tree();
    let stalled = document(&tree, "plan", SKYLAKE, "-M stalled");
    assert_eq!(fields(&stalled["passes"][0], &["config", "group"]), json!([[0x0400_04a3, 1], [0, 1]]));
    let zen_4 = document(&tree, "plan", ZEN_4, "--topdown");
    assert_eq!(fields(&zen_4["passes"][0], &["group"]), json!([[1], [1], [1], [1], [1], [1]]));
    let zen_3 = document(&tree, "plan", "AuthenticAMD-25-21", "--topdown");
    assert_eq!(zen_3["passes"], json!([[]]));
    let reason = named(&zen_3["unavailable_metrics"], "retiring")["reason"].as_str().unwrap();
    let report = tree.run("plan --cpu AuthenticAMD-25-21 --topdown").stdout;
    assert!(report.contains("retiring is unavailable [1]") && report.contains(reason), "{report}");
}

#[test]
fn plan_prints_the_registration_for_windows() {
    let tree = tree();
    let register = |events: &str| tree.run(&format!("plan --registration --cpu {SKYLAKE} -e {events}"));
    let file = register("cycles,stalls.total").stdout;
    assert!(file.starts_with("Windows Registry Editor Version 5.00"), "{file}");
    for value in ["\"Model\"=dword:00000055", "\"Event\"=dword:000000a3", "\"CMask\"=dword:00000004"] {
        assert!(file.contains(value), "{file}");
    }
    assert_refused(&register("cycles"), "nothing to register");
    assert_refused(&register("far.reads"), "cannot register far.reads");
    assert_refused(
        &tree.run(&format!("plan --registration --cpu {ALDER_LAKE} -e both")),
        "every type of core",
    );
}

#[test]
fn bad_input_is_one_line() {
    let tree = tree();
    let plan = format!("plan --cpu {SKYLAKE}");
    for (rest, words) in [
        ("-e stals.total", "nearest: stalls.total"),
        ("-e stalls.total/cmask=256/", "0x100 is too wide for cmask, which has 8 bits"),
        ("-e {only.two,only.two:u}", "can use only 2"),
        ("-e cpu/event=1", "column"),
        ("-M a=b+1,b=a", "itself"),
        ("-M staled", "nearest: Stalled"),
    ] {
        assert_refused(&tree.run(&format!("{plan} {rest}")), words);
    }
    assert_refused(&tree.without_tables(&format!("{plan} -e stalls.total")), "tables fetch");
    assert_refused(&tree.run("list --cpu skylake"), "a CPU id looks like");
    assert_refused(&tree.without_tables("list --tables missing"), "missing");
    std::fs::write(tree.0.file("tree/arch/x86/chip0/events.json"), "[{\"EventName\": ").unwrap();
    for line in [format!("{plan} -e stalls.total"), format!("list --cpu {SKYLAKE}")] {
        assert_refused(&tree.run(&line), "events.json");
    }
}
