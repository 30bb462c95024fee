//! What stands in for the Linux-only calls elsewhere: each says that it cannot be done.

use std::fs::File;
use std::io;
use std::path::Path;

use cyclometer::{Cause, Reason};

use super::{Mark, Pace, Residency, Stop};

pub(crate) const CAN_TRACE: bool = false;

fn only_on_linux(what: &str) -> Reason {
    Reason::new(Cause::NotBuilt, format!("{what} only on Linux"))
}

fn unsupported() -> io::Error {
    io::Error::new(io::ErrorKind::Unsupported, "the page cache is controlled only on Linux")
}

pub(crate) fn stepping_support() -> Result<(), Reason> {
    Err(only_on_linux("single-stepping is used"))
}

/// A worker still ends when its input does.
pub(crate) fn end_with_parent() {}

/// A worker's exit still shows when its pipe closes.
pub(crate) fn has_exited(_: u32) -> bool {
    false
}

pub(crate) fn end_with_owner_of(_lock: &Path) {}

pub(crate) fn thread_id() -> u64 {
    0
}

pub(crate) fn mark_address() -> u64 {
    0
}

pub(crate) fn mark(_: Mark) {}

pub(crate) fn show_span(_is_open: bool) {}

pub(crate) fn open_kernel_file(_: &str) -> Result<File, Reason> {
    Err(only_on_linux("run-queue waits and pressure stalls are read"))
}

pub(crate) fn evict(_: &File) -> io::Result<()> {
    Err(unsupported())
}

pub(crate) fn residency(_: &File, _: &Path) -> io::Result<Residency> {
    Err(unsupported())
}

pub(crate) fn unshare_executable(_: u32) -> io::Result<bool> {
    Ok(false)
}

pub(crate) enum Tracee {}

impl Tracee {
    pub(crate) fn attach(_: u64, _: u64) -> Result<Self, Reason> {
        Err(only_on_linux("a worker is traced"))
    }

    pub(crate) fn pin(&mut self) {
        match *self {}
    }

    pub(crate) fn unpin(&mut self) {
        match *self {}
    }

    pub(crate) fn wait(&mut self) -> io::Result<Stop> {
        match *self {}
    }

    pub(crate) fn resume(&mut self, _: Pace, _: i32) -> io::Result<()> {
        match *self {}
    }

    pub(crate) fn detach(&mut self) -> io::Result<()> {
        match *self {}
    }

    pub(crate) fn position(&self) -> io::Result<(u64, u64)> {
        match *self {}
    }

    pub(crate) fn code_at(&self, _: u64) -> Vec<u8> {
        match *self {}
    }
}
