//! The manual, the completions and the man pages, tried as a reader would try them.

#[cfg(all(target_os = "linux", target_arch = "x86_64"))]
mod commands;
mod pages;
#[path = "../program/mod.rs"]
mod program;
mod references;
#[cfg(unix)]
mod shells;
// It runs the host's cargo.
#[cfg(all(target_os = "linux", target_arch = "x86_64"))]
#[path = "../stage/mod.rs"]
mod stage;
