//! Building what the comparisons run.

use std::path::PathBuf;
use std::process::{Command, Stdio};

use serde_json::Value;

pub type Outcome<T> = Result<T, Box<dyn std::error::Error>>;

pub const ROOT: &str = env!("CARGO_MANIFEST_DIR");

/// The executable of one of this package's bench targets, built with `variables` set.
pub fn bench_target(name: &str, variables: &[(&str, String)]) -> Outcome<PathBuf> {
    build(&["bench", "--no-run", "--bench", name], name, variables)
}

/// The `cyclometer` command, optimised.
pub fn cyclometer() -> Outcome<PathBuf> {
    build(
        &["build", "--release", "--manifest-path", "../crates/cyclometer-cli/Cargo.toml"],
        "cyclometer",
        &[],
    )
}

fn build(args: &[&str], name: &str, variables: &[(&str, String)]) -> Outcome<PathBuf> {
    let mut cargo = Command::new(env!("CARGO"));
    cargo
        .args(args)
        .args(["--quiet", "--message-format=json-render-diagnostics"])
        .envs(variables.iter().cloned());
    let messages = String::from_utf8(cargo.current_dir(ROOT).stderr(Stdio::inherit()).output()?.stdout)?;
    let messages = messages.lines().filter_map(|line| serde_json::from_str::<Value>(line).ok());
    let mut built = messages.filter(|message| message["target"]["name"] == name);
    Ok(built
        .find_map(|message| message["executable"].as_str().map(PathBuf::from))
        .ok_or("the build failed")?)
}
