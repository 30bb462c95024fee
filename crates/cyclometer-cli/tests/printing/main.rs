//! What holds for every output of every command: it survives a closed pipe, and a name in it stays text.

// The stage runs the host's cargo.
#![cfg(all(target_os = "linux", target_arch = "x86_64"))]

mod names;
mod pipes;
#[path = "../program/mod.rs"]
mod program;
#[path = "../stage/mod.rs"]
mod stage;
