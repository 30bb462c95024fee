//! How cargo would start each bench executable.
//!
//! The engine starts an executable hundreds of times, so it cannot go through cargo. Instead cargo is
//! given this program as its runner, which prints the directory and environment that it finds itself in.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use anyhow::Context;
use cyclometer_bench::engine::Program;
use cyclometer_output::Destination;
use serde_json::{Map, Value, json};

use super::attend::output_of;
use super::cargo::{Cargo, bench_targets};

/// The first argument of `cyclometer bench` when it serves as the runner.
pub(super) const RUNNER_FLAG: &str = "--describe-launch";

/// A bench target that has been built, and what cargo would run it with.
pub(super) struct Launch {
    pub(super) package: String,
    pub(super) target: String,
    pub(super) uses_our_harness: bool,
    executable: PathBuf,
    directory: PathBuf,
    /// Those that this process lacks, or has with another value.
    variables: Vec<(OsString, OsString)>,
}

impl Launch {
    pub(super) fn into_program(self, args: &[OsString]) -> Program {
        let Self { executable, directory, variables, .. } = self;
        Program { path: executable, directory: Some(directory), variables, args: args.to_vec() }
    }
}

/// The runner's side: one line among cargo's messages.
pub(super) fn describe(executable: &Path) -> anyhow::Result<()> {
    let as_text = |(name, value): (OsString, OsString)| {
        Some((name.into_string().ok()?, Value::from(value.into_string().ok()?)))
    };
    let variables: Map<String, Value> = std::env::vars_os().filter_map(as_text).collect();
    let directory = std::env::current_dir()?;
    let launch = json!({
        "launch": executable.to_string_lossy(), "directory": directory.to_string_lossy(), "variables": variables,
    });
    Ok(Destination::from("-").write(&format!("\n{launch}\n"))?)
}

/// Builds the bench targets of `selection`. `side` names them in a failure.
pub(super) fn build(cargo: &Cargo, selection: &[OsString], side: &str) -> anyhow::Result<Vec<Launch>> {
    let own = std::env::current_exe().context("cannot find cyclometer's own executable")?;
    let runner = [&*own.to_string_lossy(), "bench", RUNNER_FLAG].map(String::from);
    let mut command = cargo.bench(selection);
    command.arg("--config").arg(format!("target.'cfg(all())'.runner={}", json!(runner)));
    // A runner that is configured for this machine's triple would win over that. This wins over both,
    // but is split at spaces.
    let variable = format!("CARGO_TARGET_{}_RUNNER", host(cargo)?.to_uppercase().replace(['-', '.'], "_"));
    if !runner[0].contains(char::is_whitespace) {
        command.env(&variable, runner.join(" "));
    }
    // Should another runner win after all, this keeps it from measuring.
    command.args(["--", "--list"]);
    let messages = output_of(command, &format!("cargo could not build the benchmarks of {side}"))?;

    let described: Vec<Value> = messages.lines().filter_map(|line| serde_json::from_str(line).ok()).collect();
    let mut launches = Vec::new();
    for target in bench_targets(&messages) {
        let is_its =
            |line: &&Value| line["launch"].as_str().is_some_and(|path| target.executable == Path::new(path));
        let launch = described.iter().find(is_its).with_context(|| {
            format!(
                "cargo starts {} through a runner, and --against and --profile can only start it directly",
                target.name
            )
        })?;
        let variables = launch["variables"].as_object().into_iter().flatten();
        let variables = variables.filter_map(|(name, value)| Some((name.into(), value.as_str()?.into())));
        let is_cargo_s = |(name, value): &(OsString, OsString)| {
            *name != *variable && std::env::var_os(name).as_ref() != Some(value)
        };
        launches.push(Launch {
            package: launch["variables"]["CARGO_PKG_NAME"].as_str().unwrap_or_default().to_owned(),
            uses_our_harness: target.uses_our_harness()?,
            directory: launch["directory"].as_str().unwrap_or(".").into(),
            variables: variables.filter(is_cargo_s).collect(),
            target: target.name,
            executable: target.executable,
        });
    }
    Ok(launches)
}

fn host(cargo: &Cargo) -> anyhow::Result<String> {
    let mut command = cargo.command();
    command.arg("-vV");
    let version = output_of(command, "cargo could not give its version")?;
    let triple = version.lines().find_map(|line| line.strip_prefix("host: "));
    triple.map(String::from).context("cargo did not name this machine's target")
}
