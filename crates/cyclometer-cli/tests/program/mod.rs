//! Runs the `cyclometer` executable, and this test executable as a command of known cost.

#![allow(dead_code)]

use std::path::{Path, PathBuf};
use std::process::{Child, Command, Output};

use cyclometer::CpuSet;
use cyclometer_testkit::Guest;
use cyclometer_workloads::{FreshPages, sleep_times, two_instruction_loop};
use serde_json::Value;

pub(crate) fn path() -> PathBuf {
    Path::new(if Guest::detect().is_some() { "/bin/cyclometer" } else { env!("CARGO_BIN_EXE_cyclometer") })
        .into()
}

/// `line` is split at spaces.
pub(crate) fn cyclometer(line: &str) -> Command {
    let mut command = Command::new(path());
    command.args(line.split_whitespace());
    // `record` keeps copies of programs, which must not crowd out the user's own.
    if cfg!(target_os = "linux") && Guest::detect().is_none() {
        command.env("CYCLOMETER_CACHE_DIR", concat!(env!("CARGO_TARGET_TMPDIR"), "/cache"));
    }
    command
}

pub(crate) struct Ran {
    pub(crate) code: Option<i32>,
    pub(crate) stdout: String,
    pub(crate) stderr: String,
}

impl From<Output> for Ran {
    fn from(output: Output) -> Self {
        let text = |bytes: Vec<u8>| String::from_utf8_lossy(&bytes).into_owned();
        Self { code: output.status.code(), stdout: text(output.stdout), stderr: text(output.stderr) }
    }
}

impl Ran {
    #[track_caller]
    pub(crate) fn json(&self) -> Value {
        serde_json::from_str(&self.stdout)
            .unwrap_or_else(|error| panic!("{error}:\n{}\n{}", self.stdout, self.stderr))
    }
}

/// A command that does not outlive its test.
pub(crate) struct Spawned(pub(crate) Child);

impl Drop for Spawned {
    fn drop(&mut self) {
        let _ = self.0.kill().and_then(|()| self.0.wait());
    }
}

/// The CPUs on which Linux lets this process run.
pub(crate) fn allowed_cpus() -> CpuSet {
    let status = std::fs::read_to_string("/proc/self/status").unwrap();
    status.lines().find_map(|line| line.strip_prefix("Cpus_allowed_list:")).unwrap().trim().parse().unwrap()
}

pub(crate) fn run(command: &mut Command) -> Ran {
    command.output().unwrap().into()
}

/// The entry of `list` with this `name`.
#[track_caller]
pub(crate) fn named<'a>(list: &'a Value, name: &str) -> &'a Value {
    let found = list.as_array().and_then(|entries| entries.iter().find(|entry| entry["name"] == name));
    found.unwrap_or_else(|| panic!("no {name} in {list:#}"))
}

#[track_caller]
pub(crate) fn exact(value: &Value) -> f64 {
    assert_eq!(value["quality"], "exact", "{value:#}");
    value["value"].as_f64().unwrap()
}

/// Appends a command that does `work`, such as `loop 1000`.
pub(crate) fn with_work<'a>(command: &'a mut Command, work: &str) -> &'a mut Command {
    let arguments = ["--exact", "program::does_the_work", "--include-ignored", "--test-threads=1"];
    command.arg("--").arg(std::env::current_exe().unwrap()).args(arguments).env("WORK", work)
}

#[test]
#[ignore = "other tests run it as their command"]
fn does_the_work() {
    let work = std::env::var("WORK").unwrap_or_else(|_| "loop 0".to_owned());
    let (kind, amount) = work.split_once(' ').unwrap();
    let amount: usize = amount.parse().unwrap();
    match kind {
        "loop" => two_instruction_loop(amount as u64),
        "touch" => FreshPages::new(amount).touch(),
        "sleep" => sleep_times(amount),
        _ => panic!("unknown work {work}"),
    }
}
