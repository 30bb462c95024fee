//! Profiles of a stock release build whose costs are known, and perf's reading of our files.

#![cfg(target_os = "linux")]

mod program;

use std::fs;
use std::process::Command;

use cyclometer_profile::{HotFunction, Hotspots};
use cyclometer_testkit::{Scratch, has_tool, may_sample};
use program::{cyclometer, run};
use serde_json::Value;

const MAIN: &str = r#"
mod split;

#[inline(never)]
fn under_a_large_frame() {
    let mut frame = [0_u8; 40_000];
    std::hint::black_box(&mut frame);
    split::split_70_20_10(400);
    std::hint::black_box(&mut frame);
}

fn main() {
    match std::env::args().nth(1).map(|rounds| rounds.parse()) {
        Some(Ok(rounds)) => split::split_70_20_10(rounds),
        _ => under_a_large_frame(),
    }
    println!("done");
}
"#;

/// Builds `./app`, unless this user may not sample it.
fn build(flags: &[&str]) -> Option<Scratch> {
    let scratch = (may_sample() && has_tool("rustc")).then(Scratch::new)?;
    fs::write(scratch.file("app.rs"), MAIN).unwrap();
    fs::write(scratch.file("split.rs"), include_str!("../../cyclometer-workloads/src/split.rs")).unwrap();
    let ran = run(Command::new("rustc").args(["-O", "app.rs"]).args(flags).current_dir(scratch.path()));
    assert_eq!(ran.code, Some(0), "{}", ran.stderr);
    Some(scratch)
}

fn record(scratch: &Scratch, line: &str) -> (Value, Hotspots) {
    let ran = run(cyclometer(&format!("record --json - {line}")).current_dir(scratch.path()));
    assert_eq!(ran.code, Some(0), "{}", ran.stderr);
    (ran.json(), Hotspots::open(scratch.file("perf.data")).unwrap())
}

#[track_caller]
fn function<'a>(hotspots: &'a Hotspots, name: &str) -> &'a HotFunction {
    hotspots
        .functions()
        .iter()
        .find(|hot| hot.name == name)
        .unwrap_or_else(|| panic!("no {name} in\n{hotspots}"))
}

fn complete_share(document: &Value) -> f64 {
    document["stacks"]["complete"].as_f64().unwrap() / document["events"][0]["samples"].as_f64().unwrap()
}

#[test]
#[cfg_attr(target_arch = "riscv64", ignore = "there is no unwinder")]
fn a_stock_build_shows_its_split_and_its_stacks_reach_main() {
    let Some(scratch) = build(&[]) else { return };
    let (document, hotspots) = record(&scratch, "-F 3989 -- ./app 4000");
    for (name, share) in [("seventy", 0.7), ("twenty", 0.2), ("ten", 0.1)] {
        assert!(
            (function(&hotspots, &format!("app::split::{name}")).total_share - share).abs() < 0.03,
            "{hotspots}"
        );
    }
    assert!(function(&hotspots, "app::main").total_share >= 0.99, "{hotspots}");
    assert!(complete_share(&document) >= 0.99, "{document:#}");
}

#[test]
fn frame_pointers_give_the_same_callers() {
    let Some(scratch) = build(&["-Cforce-frame-pointers=yes"]) else { return };
    let (document, hotspots) = record(&scratch, "--call-graph fp -- ./app 1000");
    assert!(function(&hotspots, "app::main").total_share >= 0.95, "{hotspots}");
    assert!(complete_share(&document) >= 0.95, "{document:#}");
}

#[test]
#[cfg_attr(target_arch = "riscv64", ignore = "there is no unwinder")]
fn truncated_stacks_name_the_flag_that_helps() {
    let Some(scratch) = build(&[]) else { return };
    let (document, _) = record(&scratch, "-- ./app");
    assert!(complete_share(&document) < 0.2, "{document:#}");
    assert!(document["notes"].to_string().contains("--call-graph dwarf,65528"), "{document:#}");
    let (document, _) = record(&scratch, "--call-graph dwarf,65528 -- ./app");
    assert!(complete_share(&document) > 0.9, "{document:#}");
}

#[test]
fn perf_reads_the_samples_and_the_build_id() {
    let Some(scratch) = build(&["-Clink-arg=-Wl,--build-id=0x0123456789abcdef0123456789abcdef01234567"])
    else {
        return;
    };
    if !has_tool("perf") {
        return;
    }
    let (_, hotspots) = record(&scratch, "-- ./app 600");
    let perf = |line: &str| {
        let ran = run(Command::new("perf")
            .args(line.split(' '))
            .env("HOME", scratch.path())
            .current_dir(scratch.path()));
        assert_eq!(ran.code, Some(0), "{}", ran.stderr);
        ran.stdout
    };
    let report = perf("report -i perf.data --stdio --no-children -g none -F sample,sym");
    let row = report.lines().find(|line| line.contains("seventy")).unwrap_or_else(|| panic!("{report}"));
    let samples = function(&hotspots, "app::split::seventy").self_samples;
    assert_eq!(row.split_whitespace().next(), Some(samples.to_string().as_str()), "{report}");
    assert!(perf("buildid-list -i perf.data").contains("0123456789abcdef0123456789abcdef01234567"));
}
