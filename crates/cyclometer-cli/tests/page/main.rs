//! The pages that `--html` writes, as headless Chromium shows them.

// The tests run the host's browser and cargo.
#![cfg(all(target_os = "linux", target_arch = "x86_64"))]

mod benchmarks;
mod browser;
mod commands;
mod recordings;

use std::process::Command;

use cyclometer_testkit::Scratch;

/// A name that is markup, ends a script, opens a comment, breaks a line and turns the text around.
const HOSTILE: &str = "<script>alert(1)</script><!--<img src=x>&lt;\u{2028}\u{202e}\u{1b}";
/// How a page shows it.
const HOSTILE_SHOWN: &str = r"<script>alert(1)</script><!--<img src=x>&lt;\u{2028}\u{202e}\u{1b}";

/// The command, with `line` split at spaces.
fn cyclometer(line: &str) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_cyclometer"));
    command.args(line.split(' '));
    command
}

/// Runs `command` with `--html`, and gives the page's path.
#[track_caller]
fn page(scratch: &Scratch, command: &mut Command, exit_code: i32) -> String {
    let path = scratch.file("page.html");
    let output = command.args(["--html", &path]).current_dir(scratch.path()).output().unwrap();
    assert_eq!(output.status.code(), Some(exit_code), "{}", String::from_utf8_lossy(&output.stderr));
    path
}
