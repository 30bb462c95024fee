//! A test executable that is also the bench executable under test.

#![allow(dead_code)]

use std::process::{Command, ExitCode};

use serde_json::Value;

pub(crate) const SUITE_VARIABLE: &str = "TESTED_SUITE";

pub(crate) type Test = (&'static str, fn());

/// Pairs each function with its name.
macro_rules! named {
    ($($(#[$only:meta])* $test:path),+ $(,)?) => { &[$($(#[$only])* (stringify!($test), $test as fn())),+] };
}
pub(crate) use named;

/// The suite that this process is to be, if a test started it.
pub(crate) fn suite_name() -> Option<String> {
    std::env::var(SUITE_VARIABLE).ok()
}

/// As much of libtest as cargo and nextest need. The harness is not trusted to judge its own tests.
pub(crate) fn run_tests(tests: &[Test], are_ignored: bool) -> ExitCode {
    let args: Vec<String> = std::env::args().skip(1).collect();
    let has = |flag: &str| args.iter().any(|arg| arg == flag);
    let filters: Vec<&String> = args.iter().filter(|arg| !arg.starts_with('-') && *arg != "terse").collect();
    let mut status = ExitCode::SUCCESS;
    for &(name, test) in tests {
        let matches =
            |filter: &&String| if has("--exact") { name == *filter } else { name.contains(*filter) };
        if !(filters.is_empty() || filters.iter().any(matches)) || (has("--ignored") && !are_ignored) {
            continue;
        }
        if has("--list") {
            println!("{name}: test");
        } else if are_ignored && !has("--ignored") && !has("--include-ignored") {
            println!("test {name} ... ignored, needs a guest");
        } else if std::thread::Builder::new().name(name.into()).spawn(test).unwrap().join().is_ok() {
            println!("test {name} ... ok");
        } else {
            println!("test {name} ... FAILED");
            status = ExitCode::FAILURE;
        }
    }
    status
}

/// This executable as the bench executable `suite`. `line` is split at spaces.
pub(crate) fn command(suite: &str, line: &str) -> Command {
    as_suite(Command::new(std::env::current_exe().unwrap()), suite, line)
}

pub(crate) fn as_suite(mut command: Command, suite: &str, line: &str) -> Command {
    command.env(SUITE_VARIABLE, suite).env("RUST_BACKTRACE", "0").args(line.split_whitespace());
    command
}

/// Options for a short run that writes JSON. The time limit is for a loaded machine.
pub(crate) const BRIEFLY: &str = "--json - --samples 3 --sample-time 1ms --warm-up 0 --count-time 10m";

/// Measures `suite` briefly, with no instruction counts unless `line` asks for them.
pub(crate) fn measure(suite: &str, line: &str) -> Ran {
    Ran::of(&mut command(suite, &format!("{BRIEFLY} --instructions off {line}")))
}

#[derive(Debug)]
pub(crate) struct Ran {
    pub(crate) code: Option<i32>,
    pub(crate) stdout: String,
    pub(crate) stderr: String,
}

impl Ran {
    pub(crate) fn of(command: &mut Command) -> Self {
        let output = command.output().unwrap();
        let text = |bytes: &[u8]| String::from_utf8_lossy(bytes).into_owned();
        Self { code: output.status.code(), stdout: text(&output.stdout), stderr: text(&output.stderr) }
    }

    #[track_caller]
    pub(crate) fn json(&self) -> Value {
        serde_json::from_str(&self.stdout).unwrap_or_else(|error| panic!("{error}: {self:?}"))
    }

    /// The benchmark or window of that name.
    #[track_caller]
    pub(crate) fn row(&self, name: &str) -> Value {
        let document = self.json();
        find(&document, &["benchmarks", "windows"], name)
            .unwrap_or_else(|| panic!("no {name} in\n{}", self.stderr))
    }

    #[track_caller]
    pub(crate) fn reading(&self, row: &str, metric: &str) -> Value {
        let found = find(&self.row(row), &["readings", "totals", "decomposition", "pressure"], metric);
        found.unwrap_or_else(|| panic!("no {metric} for {row} in\n{}", self.stderr))
    }

    #[track_caller]
    pub(crate) fn number(&self, row: &str, metric: &str) -> f64 {
        let reading = self.reading(row, metric);
        reading["value"].as_f64().unwrap_or_else(|| panic!("{row}: {reading}"))
    }

    /// Checks the `loops` suite: each loop of 2n instructions reads exactly 2n more than the empty one.
    #[track_caller]
    pub(crate) fn assert_exact_loops(&self, source: &str) {
        for (name, n) in
            [("loop/n=0", 0.0), ("loop/n=1", 1.0), ("loop/n=100", 100.0), ("loop/n=3000", 3000.0)]
        {
            let reading = self.reading(name, "instructions");
            assert!(reading["quality"] == "exact" && reading["source"] == source, "{name}: {reading}");
            assert!(reading["scope"].as_str().unwrap().ends_with("user only"), "{reading}");
            assert_eq!(
                self.number(name, "instructions") - self.number("loop/n=0", "instructions"),
                2.0 * n,
                "{name}"
            );
        }
    }
}

fn find(parent: &Value, lists: &[&str], name: &str) -> Option<Value> {
    let mut items = lists.iter().filter_map(|list| parent[list].as_array()).flatten();
    items.find(|item| item["name"] == name).cloned()
}

#[track_caller]
pub(crate) fn assert_says(text: &str, part: &str) {
    assert!(text.contains(part), "no {part:?} in:\n{text}");
}
