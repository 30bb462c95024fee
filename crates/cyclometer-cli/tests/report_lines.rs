//! `cyclometer report` on what perf records of an optimised Rust program.

#![cfg(target_os = "linux")]

mod program;

use std::fs;
use std::process::Command;

use cyclometer_testkit::{Scratch, has_tool, lacks_hardware};
use program::{cyclometer, run};

/// Line 5 does the work, all of it in inlined library code.
const SOURCE: &str = "\
use std::hint::black_box;

#[inline(never)]
fn checksum(numbers: &[u64]) -> u64 {
    numbers.iter().copied().fold(1, u64::wrapping_mul)
}

fn main() {
    let numbers = vec![3; 10_000];
    for _ in 0..40_000 {
        black_box(checksum(black_box(&numbers)));
    }
}
";

#[test]
fn the_hottest_line_is_the_users_nearest_with_its_path() {
    if !has_tool("perf") || !has_tool("rustc") {
        return;
    }
    let scratch = Scratch::new();
    fs::write(scratch.file("hot.rs"), SOURCE).unwrap();
    let tool = |name, line: &str| run(Command::new(name).args(line.split(' ')).current_dir(scratch.path()));
    let built = tool("rustc", "-O -g hot.rs");
    assert_eq!(built.code, Some(0), "{}", built.stderr);
    let recorded = tool("perf", "record -N -o perf.data -e cpu-clock:u -F 999 --call-graph dwarf,4096 ./hot");
    if recorded.code != Some(0) {
        return lacks_hardware(&format!("leave to sample: {}", recorded.stderr.trim()));
    }
    let report = |flags| run(cyclometer(&format!("report {flags}")).current_dir(scratch.path()));

    let document = report("--json -").json();
    let line = &document["lines"][0];
    assert!(line["file"].as_str().unwrap().ends_with("hot.rs"), "{document:#}");
    assert_eq!((&line["line"], &line["function"]), (&5.into(), &"hot::checksum".into()));
    assert!(
        line["self_share"].as_f64().unwrap() > 0.9 && line["via"][0]["calls"].to_string().contains("fold"),
        "{line:#}"
    );
    assert!(program::named(&document["functions"], "hot::main")["total_share"].as_f64().unwrap() > 0.9);

    let text = report("").stdout;
    assert!(text.contains(" hot.rs:5  numbers.iter()") && text.contains("via Copied::fold"), "{text}");
    assert!(report("--annotate").stdout.contains("fn checksum(numbers: &[u64])"));
    assert!(report("--show-std --json -").json()["lines"][0]["file"].as_str().unwrap().contains("core/src"));

    // As if the source had been edited between the build and the recording.
    let program = fs::File::open(scratch.file("hot")).unwrap();
    program.set_modified(std::time::SystemTime::now() - std::time::Duration::from_secs(86_400)).unwrap();
    assert!(report("").stdout.contains(" hot.rs:5  (newer than the build)"));
    program.set_modified(std::time::UNIX_EPOCH).unwrap();
    assert!(report("").stdout.contains(" hot.rs:5  numbers.iter()"));
}
