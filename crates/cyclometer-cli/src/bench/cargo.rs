//! Building and running through cargo, which supplies each target's directory, environment and runner.

use std::ffi::OsString;
use std::path::PathBuf;
use std::process::Command;

use anyhow::Context;
use cyclometer_bench::engine::{OWNER_VARIABLE, Program};
use serde_json::Value;

use super::arguments::{Arguments, CargoOptions};
use super::attend::{self, output_of};
use super::documents::{Format, Parts};
use super::profiles::Profiles;
use super::say;
use super::workspace::Workspace;

pub(super) const NO_HARNESS: &str =
    "no bench target uses cyclometer-bench or cyclometer-criterion with `harness = false`";

/// A bench target that has been built.
pub(super) struct Target {
    pub(super) name: String,
    pub(super) executable: PathBuf,
    package: String,
}

/// Cargo, with the options and surroundings of one side of a comparison.
#[derive(Clone, Default)]
pub(super) struct Cargo {
    pub(super) options: CargoOptions,
    /// Where cargo starts to look for its configuration, if not in the current directory.
    pub(super) directory: Option<PathBuf>,
    pub(super) variables: Vec<(&'static str, OsString)>,
}

impl Cargo {
    pub(super) fn new(options: &CargoOptions) -> Self {
        Self { options: options.clone(), ..Self::default() }
    }

    /// Cargo keeps the builds of different debug settings side by side, so the user's own stay fresh.
    pub(super) fn with_line_tables(mut self, workspace: &Workspace) -> Self {
        let chosen = self.options.values("--profile").pop();
        let name = chosen.map_or("bench".into(), |name| name.to_string_lossy());
        for setting in Profiles::read(&self, &workspace.root).for_line_tables(&name) {
            self.options.add("--config", Some(setting.into()));
        }
        self
    }

    pub(super) fn command(&self) -> Command {
        let mut command = Command::new(std::env::var_os("CARGO").unwrap_or("cargo".into()));
        command.envs(self.variables.iter().cloned());
        if let Some(directory) = &self.directory {
            command.current_dir(directory);
        }
        command
    }

    /// `cargo bench` for the targets that `selection` names, with its messages as JSON.
    pub(super) fn bench(&self, selection: &[OsString]) -> Command {
        let mut command = self.command();
        command.arg("bench").args(self.options.words()).args(selection);
        command.arg("--message-format=json-render-diagnostics");
        command
    }
}

/// At least one target that uses cyclometer's harness, in the order of their names.
pub(super) fn build(cargo: &Cargo, selection: &[OsString]) -> anyhow::Result<Vec<Target>> {
    let mut command = cargo.bench(selection);
    command.arg("--no-run");
    let messages = output_of(command, "cargo could not build the benchmarks")?;
    let mut targets = Vec::new();
    for target in bench_targets(&messages) {
        if target.uses_our_harness()? {
            targets.push(target);
        } else {
            say(&format!("skipping {}, which uses another harness", target.name));
        }
    }
    anyhow::ensure!(!targets.is_empty(), NO_HARNESS);
    Ok(targets)
}

impl Target {
    pub(super) fn uses_our_harness(&self) -> anyhow::Result<bool> {
        let path = self.executable.clone();
        let program = Program { path, directory: None, variables: Vec::new(), args: Vec::new() };
        program.is_bench_executable().with_context(|| format!("cannot read {:?}", self.executable))
    }
}

/// Those among cargo's messages, in the order of their names.
pub(super) fn bench_targets(messages: &str) -> Vec<Target> {
    let mut targets: Vec<Target> = messages.lines().filter_map(bench_target).collect();
    targets.sort_by(|a, b| (&a.name, &a.package).cmp(&(&b.name, &b.package)));
    targets
}

fn bench_target(line: &str) -> Option<Target> {
    let message: Value = serde_json::from_str(line).ok()?;
    let text = |value: &Value| value.as_str().map(String::from);
    let (name, package) = (text(&message["target"]["name"])?, text(&message["package_id"])?);
    let executable = text(&message["executable"]).filter(|_| message["target"]["kind"][0] == "bench")?;
    Some(Target { name, executable: executable.into(), package })
}

/// Runs a target, and gives its exit code as cargo passes it on.
pub(super) fn run(
    cargo: &Cargo,
    arguments: &Arguments,
    target: &Target,
    parts: &Parts,
) -> anyhow::Result<Option<i32>> {
    let mut command = cargo.command();
    // The same packages as in the build, since any other choice could unify features differently.
    command
        .arg("bench")
        .args(cargo.options.words())
        .args(["--bench", &target.name, "--"])
        .args(parts.options())
        .args(&arguments.harness);
    command.env(OWNER_VARIABLE, parts.lock_path());
    for format in Format::ALL {
        command.env_remove(format.variable());
    }
    if arguments.takes_stdout() {
        command.stdout(std::io::stderr());
    }
    Ok(attend::status(command)?.code())
}
