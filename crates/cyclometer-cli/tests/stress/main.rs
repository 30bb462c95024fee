//! The commands under load and rough treatment. Moments are drawn from fixed seeds, and what is asserted
//! holds at any moment.

#![cfg(target_os = "linux")]

#[cfg(target_arch = "x86_64")]
mod benchmarks;
mod crowds;
mod limits;
#[path = "../program/mod.rs"]
mod program;
mod room;
mod signals;
mod work;
