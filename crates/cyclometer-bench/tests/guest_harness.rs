//! The harness on a machine with a PMU, and stepping on other architectures. These need a guest.

mod program;
#[allow(dead_code)]
#[path = "harness/suites.rs"]
mod suites;

use cyclometer_testkit::Guest;

use self::program::{Test, assert_says, measure, named};

const TESTS: &[Test] = named![
    the_pmu_counts_a_loop_exactly,
    stepping_is_exact_or_says_why_not,
    more_events_than_counters_are_exact_in_passes,
    multiplexing_gives_marked_estimates_and_a_raw_code_gets_its_source,
    a_pool_and_system_calls_are_counted,
];

fn main() -> std::process::ExitCode {
    program::suite_name().map_or_else(|| program::run_tests(TESTS, true), |name| suites::run(&name))
}

fn the_pmu_counts_a_loop_exactly() {
    Guest::require();
    measure("loops", "--instructions auto").assert_exact_loops("perf_event");
}

fn stepping_is_exact_or_says_why_not() {
    let ran = measure("loops", "--instructions step");
    if Guest::require().arch == "riscv64" {
        return assert_says(&ran.stderr, "instructions: Linux cannot single-step on riscv64");
    }
    ran.assert_exact_loops("single-step");
}

fn more_events_than_counters_are_exact_in_passes() {
    let guest = Guest::require();
    // The riscv64 emulator runs one copy of an event at a time, and has no limit on counters.
    let copies = if guest.arch == "arm64" { 12 } else { 1 };
    let ran = measure("loops", &format!("n=3000 n=0 --metrics ipc {}", "-e cycles:u ".repeat(copies)));
    let cycles = ran.number("loop/n=3000", "cycles:u") - ran.number("loop/n=0", "cycles:u");
    assert!((cycles / guest.cycles_per_instruction as f64 - 6000.0).abs() < 6.0, "{}", ran.stderr);
    assert_eq!(ran.reading("loop/n=3000", "cycles:u")["quality"], "exact", "{}", ran.stderr);
    assert!((ran.number("loop/n=3000", "ipc") * guest.cycles_per_instruction as f64 - 1.0).abs() < 0.02);
}

fn multiplexing_gives_marked_estimates_and_a_raw_code_gets_its_source() {
    if Guest::require().arch != "arm64" {
        return cyclometer_testkit::lacks_hardware("this PMU counts an event on one counter only");
    }
    // 8 is INST_RETIRED.
    let line = format!("n=3000 --metrics page-faults --count-iterations 60000 {}", "-e r8:u ".repeat(14));
    let reading =
        |option| measure("loops", &format!("{line} {option}")).reading("loop/n=3000", "perf_event.r8:u");
    let (exact, scaled) = (reading(""), reading("--multiplex"));
    assert!(exact["quality"] == "exact" && scaled["cause"] == "multiplexed", "{exact} {scaled}");
    let ratio = scaled["value"].as_f64().unwrap() / exact["value"].as_f64().unwrap();
    assert!(scaled["quality"] == "estimated" && (ratio - 1.0).abs() < 0.05, "{exact} {scaled}");
}

fn a_pool_and_system_calls_are_counted() {
    Guest::require();
    let ran = measure("counts", "pool writes --instructions pmu --syscalls write");
    assert!(ran.number("pool", "instructions") > 40_000.0, "{}", ran.stderr);
    assert_eq!(["syscalls", "syscalls.write"].map(|name| ran.number("writes", name)), [2.0; 2]);
}
