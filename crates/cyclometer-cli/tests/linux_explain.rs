//! `compare --explain` of commands, with the real sampler. `against.rs` has the benchmarks' explanations.

#![cfg(all(target_os = "linux", target_arch = "x86_64"))]

mod program;

use std::fs;
use std::process::Command;

use cyclometer_testkit::{Scratch, assert_matches_schema, has_tool, lacks_hardware};
use program::{Ran, cyclometer, run};

const APP: &str = "use std::hint::black_box;
fn main() {
    let rounds = if std::env::args().count() > 1 { 90_000_000 } else { 10_000_000 };
    black_box((0..black_box(rounds)).fold(1_u64, |hash, round| (hash ^ round).wrapping_mul(31)));
}";

/// By CPU time, in which no load can make the two commands change places.
fn explain(scratch: &Scratch, options: &[&str]) -> Ran {
    let mut command = cyclometer("compare --explain --metric cpu-time --runs 8 --json -");
    run(command.args(options).args(["./app", "./app slowly"]).current_dir(scratch.path()))
}

#[test]
fn a_command_s_new_cost_is_put_on_its_line_and_a_failed_profile_spoils_nothing() {
    let Some(scratch) = has_tool("rustc").then(Scratch::new) else { return };
    fs::write(scratch.file("app.rs"), APP).unwrap();
    let built = run(Command::new("rustc").args(["-O", "-g", "app.rs"]).current_dir(scratch.path()));
    assert_eq!(built.code, Some(0), "{}", built.stderr);

    let ran = explain(
        &scratch,
        &["--prepare", "echo >> runs; test $(wc -l < runs) -le 16", "--cleanup", "rm runs"],
    );
    let result = &ran.json()["results"][0];
    assert!(ran.code == Some(0) && result["verdict"] == "slower", "{}", ran.stderr);
    assert!(result["explanation"]["reason"].as_str().unwrap().contains("--prepare"), "{result:#}");
    assert!(result["causes"].as_array().unwrap().is_empty() && !scratch.path().join("runs").exists());

    let ran = explain(&scratch, &["--markdown", "comment.md", "--html", "page.html"]);
    assert_matches_schema("compare", &ran.json());
    let result = &ran.json()["results"][0];
    if result["explanation"]["cause"] == "not-permitted" {
        lacks_hardware("sampling is not permitted");
        return;
    }
    assert!(result["causes"][0]["file"] == "app.rs" && result["causes"][0]["line"] == 4, "{}", ran.stderr);
    let read = |name| fs::read_to_string(scratch.file(name)).unwrap();
    for report in [ran.stderr, read("comment.md"), read("page.html")] {
        assert!(report.contains("app.rs:4"), "{report}");
    }
}
