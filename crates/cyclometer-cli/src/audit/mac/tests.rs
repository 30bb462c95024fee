//! The audit of a simulated Mac, whose tools print real output where the corpus has some.

use std::fs;

use clap::Parser;
use cyclometer_testkit::{Scratch, assert_matches_schema, corpus};
use serde_json::{Value, json};

use super::*;
use crate::audit::report::Report;
use crate::record::sim::{Mac, TARGET};

#[derive(Parser)]
struct Line {
    #[command(flatten)]
    args: crate::audit::Args,
}

struct Audited {
    json: Value,
    text: String,
    failure: Option<Reason>,
}

fn real(name: &str) -> Option<String> {
    Some(fs::read_to_string(corpus(&format!("xctrace/{name}"))?).unwrap())
}

/// With `out`, this test's own executable is the command.
fn audit(mac: &mut Mac, flags: &str, out: Option<&Scratch>) -> Audited {
    let mut words: Vec<std::ffi::OsString> =
        format!("audit {flags}").split_whitespace().map(Into::into).collect();
    if let Some(out) = out {
        words.extend([
            "--out".into(),
            out.path().into(),
            "--".into(),
            std::env::current_exe().unwrap().into(),
        ]);
    }
    let args = Line::try_parse_from(words).unwrap().args;
    let outcome = on_a_mac(&args.mac, args.out.as_deref(), mac).unwrap();
    let mut sections = crate::audit::files::sections(&Default::default());
    sections.extend(outcome.sections);
    let report = Report { sections, summary: None };
    assert_matches_schema("audit", &report.json());
    Audited {
        json: serde_json::from_str(&report.json().to_string()).unwrap(),
        text: report.text(),
        failure: outcome.failure,
    }
}

/// Synthetic: one thread in one function, on one kind of core.
fn time_profile(function: &str, core: &str, rows: usize) -> String {
    let process = format!("<process><pid>{TARGET}</pid></process>");
    let row = format!(
        r#"<row><thread fmt="worker 0x9 (app, pid: {TARGET})"><tid>9</tid>{process}</thread>{process}
           <core fmt="CPU 0 ({core} Core)">0</core><weight>1000000</weight><backtrace><frame name="{function}"/></backtrace></row>"#
    );
    format!(
        r#"<trace-query-result><node><schema name="time-profile"/>{}</node></trace-query-result>"#,
        row.repeat(rows)
    )
}

#[test]
fn real_chips_are_described_and_an_intel_mac_is_told_apart() {
    let Some(m4) = real("sysctl/darwin-sequoia-m4.txt") else { return };
    let described = audit(&mut Mac::default().with("sysctl", 0, &m4, ""), "", None);
    let mac = &described.json["mac"];
    assert_eq!(
        [&mac["page_bytes"], &mac["line_bytes"], &mac["features"]["FEAT_SME"]],
        [&json!(16384), &json!(128), &json!(true)]
    );
    assert!(
        described.text.contains("Apple M4") && described.text.contains("streaming mode"),
        "{}",
        described.text
    );

    let intel = real("sysctl/darwin-mojave-ivybridge.txt").unwrap();
    assert!(audit(&mut Mac::default().with("sysctl", 0, &intel, ""), "", None).text.contains("an Intel Mac"));

    let mut translated = Mac::default().with("sysctl", 0, &(intel + "sysctl.proc_translated: 1\n"), "");
    assert!(audit(&mut translated, "", None).json["mac"]["remedy"].as_str().unwrap().contains("aarch64"));
    let native = audit(&mut translated.with("arch", 0, &m4, ""), "", None).json;
    assert_eq!([&native["mac"]["page_bytes"], &native["mac"]["translated"]], [&json!(16384), &json!(true)]);
}

#[test]
fn a_process_is_summarised_from_real_reports() {
    let Some(heap) = real("heap/heap.excerpt.txt") else { return };
    let mut mac = Mac::default()
        .with("ps", 0, "   34004 /Applications/My App\n", "")
        .with("heap", 0, &heap, "")
        .with("leaks", 1, &real("leaks/example-leaks.head.leaks.txt").unwrap(), "")
        .with("sample", 0, &real("inferno/sample/sample.txt").unwrap(), "")
        .with("vmmap", 0, include_str!("../../../../cyclometer-audit/src/mac/vmmap.synthetic.txt"), "");
    let Audited { json, text, failure } = audit(&mut mac, "-p 7", None);
    let process = &json["process"];
    assert_eq!(
        [&process["translated"], &process["heap"]["count"], &process["leaks"]["count"]],
        [&json!(true), &json!(202_503), &json!(60436)]
    );
    assert_eq!(process["vmmap"]["gpu_bytes"], 128 << 20);
    assert!(
        failure.is_none() && text.contains("under Rosetta") && json["hot_spots"][0].is_object(),
        "{text}"
    );
}

#[test]
fn a_tool_that_refuses_gives_its_remedy_and_no_zero() {
    let bare = || Mac::default().with("ps", 0, "4004 app\n", "");
    assert_eq!(audit(&mut bare(), "-p 7", None).failure.unwrap().remedy(), Some("xcode-select --install"));

    let blind = "Process 7: 0 leaks for 0 total leaked bytes.\n";
    let mut mac =
        bare().with("leaks", 0, blind, "Process 7 is not debuggable. Due to security restrictions").with(
            "heap",
            255,
            "",
            "heap cannot examine process 7 because you do not have appropriate privileges",
        );
    let process = &audit(&mut mac, "-p 7", None).json["process"];
    assert!(
        process["leaks"]["count"].is_null()
            && process["leaks"]["remedy"].as_str().unwrap().contains("get-task-allow")
    );
    assert_eq!(process["heap"]["cause"], "not-permitted");
}

#[test]
fn each_template_is_recorded_once_and_earlier_traces_stay() {
    let Some(leaks) = real("xcode27/Leaks__Leaks.xml") else { return };
    let statistics = r#"<trace-query-result><node><row category="Malloc 32 Bytes" count-total="5" total-bytes="160"
        persistent-bytes="64"/></node></trace-query-result>"#;
    let mut mac = Mac::default().with_xcode();
    mac.exports = vec![
        ("time-profile", time_profile("matmul", "P", 1500)),
        ("Statistics", statistics.to_owned()),
        ("Leaks", leaks),
        ("virtual-memory", real("ms-apple/trace_memory.xml").unwrap()),
    ];
    let out = Scratch::new();
    let Audited { json, text, .. } =
        audit(&mut mac, "--run --template leaks,system-trace,allocations,time-profiler,leaks", Some(&out));
    assert_eq!(mac.recorded, ["Time Profiler", "Allocations", "Leaks", "System Trace"]);
    let traces = json["traces"].as_array().unwrap();
    assert!(traces.iter().all(|trace| trace["reason"].is_null() && trace["exit_code"] == 0), "{text}");
    assert_eq!(traces[1]["allocations"][0]["live_bytes"], 64);
    assert!(
        text.contains("in 7 blocks") && traces[3]["page_faults"][0]["count"].as_u64() > Some(0),
        "{text}"
    );
    let advice = &json["hot_spots"][0]["advice"];
    assert_eq!([&advice[0]["kind"], &advice[1]["kind"]], ["accelerate", "metal"]);

    audit(&mut mac, "--run", Some(&out));
    let mut kept: Vec<_> =
        fs::read_dir(out.path()).unwrap().map(|entry| entry.unwrap().file_name()).collect();
    kept.sort();
    let profiles =
        ["time-profiler-2.trace", "time-profiler-2.xml", "time-profiler.trace", "time-profiler.xml"];
    assert_eq!(kept, [&["allocations.trace", "leaks.trace", "system-trace.trace"][..], &profiles].concat());
}

#[test]
fn an_interrupt_spares_the_templates_that_remain() {
    let mut mac = Mac::default().with_xcode();
    mac.interrupt = Some(cyclometer_profile::engine::apple::instruments::Interrupt::OursAlone);
    let text = audit(&mut mac, "--run --template time-profiler,leaks", Some(&Scratch::new())).text;
    assert!(mac.recorded.is_empty() && text.contains("interrupted before its turn"), "{text}");
}

#[test]
fn only_a_thread_on_efficiency_cores_is_advised_a_class() {
    for (core, kinds) in [("E", vec!["qos"]), ("P", vec![])] {
        let mut mac = Mac::default().with_xcode();
        mac.exports = vec![("time-profile", time_profile("parse", core, 200))];
        let json = audit(&mut mac, "--run", Some(&Scratch::new())).json;
        let advice =
            json["hot_spots"].as_array().unwrap().iter().flat_map(|spot| spot["advice"].as_array().unwrap());
        assert_eq!(advice.map(|advice| advice["kind"].as_str().unwrap()).collect::<Vec<_>>(), kinds);
    }
}

#[test]
fn no_xcode_and_an_empty_trace_get_their_remedies() {
    let remedy = |mac: &mut Mac, template: &str| {
        let failure = audit(mac, &format!("--run --template {template}"), Some(&Scratch::new())).failure;
        failure.unwrap().remedy().unwrap().to_owned()
    };
    assert!(remedy(&mut Mac::default(), "time-profiler").contains("install Xcode"));
    let mut mac = Mac::default().with_xcode();
    mac.exports = vec![("time-profile", time_profile("", "P", 0))];
    for template in ["time-profiler", "allocations", "system-trace"] {
        assert!(remedy(&mut mac, template).contains("get-task-allow"), "{template}");
    }
    assert!(remedy(&mut mac, "leaks").contains("--atExit"));
    mac.trace_seconds = 30;
    assert!(remedy(&mut mac, "leaks").contains("get-task-allow"));
}
