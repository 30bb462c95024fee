//! The harness as its users meet it: each test runs this executable as a bench executable.

mod baselines;
mod comparisons;
mod conventions;
#[cfg(all(target_os = "linux", not(target_arch = "riscv64")))]
mod counts;
mod forms;
mod formulas;
#[path = "../program/mod.rs"]
mod program;
mod sides;
#[cfg(target_os = "linux")]
mod stress;
mod suites;
mod workloads;

fn main() -> std::process::ExitCode {
    if let Some(name) = program::suite_name() {
        #[cfg(target_os = "linux")]
        if let Some(status) = stress::run(&name) {
            return status;
        }
        return sides::run(&name).unwrap_or_else(|| suites::run(&name));
    }
    let tests = [
        conventions::TESTS,
        forms::TESTS,
        formulas::TESTS,
        comparisons::TESTS,
        baselines::TESTS,
        workloads::TESTS,
        #[cfg(all(target_os = "linux", not(target_arch = "riscv64")))]
        counts::TESTS,
        #[cfg(target_os = "linux")]
        stress::TESTS,
    ];
    program::run_tests(&tests.concat(), false)
}
