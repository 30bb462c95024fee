//! Runs each example, and checks that it shows what it promises.

use std::process::Command;

use cyclometer_profile::Profiler;
use cyclometer_testkit::lacks_hardware;

fn printed_by(example: &str) -> String {
    let output = Command::new(example).output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap()
}

fn can_sample(profiler: &Profiler) -> bool {
    let refusal = profiler.profile(|| ()).err();
    refusal.inspect(|refusal| lacks_hardware(&refusal.to_string())).is_none()
}

/// The first number on the first line that has `words`.
fn number_beside(printed: &str, words: &str) -> u64 {
    let line = printed.lines().find(|line| line.contains(words)).unwrap_or_else(|| panic!("{printed}"));
    let digits = line.split(|letter: char| !letter.is_ascii_digit()).find(|digits| !digits.is_empty());
    digits.unwrap().parse().unwrap()
}

#[test]
fn groups_reports_each_event_both_ways() {
    let printed = printed_by(env!("CARGO_BIN_EXE_groups"));
    let (at_once, by_passes) = printed.split_once("In passes").unwrap();
    for event in [" instructions ", " dTLB-load-misses ", " page-faults "] {
        assert!(at_once.contains(event) && by_passes.contains(event), "{printed}");
    }
}

#[test]
fn source_line_blames_the_search() {
    if !can_sample(&Profiler::new()) {
        return;
    }
    let line =
        1 + include_str!("../source_line.rs").lines().position(|line| line.contains("contains")).unwrap();
    let printed = printed_by(env!("CARGO_BIN_EXE_source_line"));
    let hottest = printed.lines().nth(1).unwrap_or_default();
    assert!(hottest.contains(&format!("source_line.rs:{line} ")), "{printed}");
}

#[test]
fn unwinding_finds_both_callers() {
    if cfg!(target_arch = "riscv64") {
        return lacks_hardware("riscv64 has stacks only from frame pointers");
    }
    if !can_sample(&Profiler::new()) {
        return;
    }
    let printed = printed_by(env!("CARGO_BIN_EXE_unwinding"));
    let (heavy, light) = (number_beside(&printed, "heavy_caller"), number_beside(&printed, "light_caller"));
    assert!(heavy > 0 && light > 0 && heavy + light >= 90, "{printed}");
}

#[test]
fn numa_node_places_the_pages_or_says_why_not() {
    if !can_sample(&Profiler::new().memory()) {
        return;
    }
    let printed = printed_by(env!("CARGO_BIN_EXE_numa_node"));
    match printed.split_once("no nodes: ") {
        Some((_, why)) => lacks_hardware(why.trim()),
        None => assert!(number_beside(&printed, "samples on node") > 0, "{printed}"),
    }
}

#[test]
fn encoding_gives_the_kernels_number_and_a_count() {
    let printed = printed_by(env!("CARGO_BIN_EXE_encoding"));
    assert_eq!(printed.lines().filter(|line| line.contains("page-faults")).count(), 2, "{printed}");
    // PERF_COUNT_SW_PAGE_FAULTS
    assert!(!cfg!(target_os = "linux") || printed.contains("page-faults is software 0x2\n"), "{printed}");
}
