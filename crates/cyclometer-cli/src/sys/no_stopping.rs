//! Only on Linux is another process's thread stopped to be sampled.

use std::io;

use cyclometer::{CpuId, ProcessId, ThreadId};

pub(crate) const CAN_STOP: bool = false;
pub(crate) const FUTEX: i64 = 0;

pub(crate) enum Stopped {}

impl Stopped {
    pub(crate) fn new(_: ProcessId, _: ThreadId) -> io::Result<Self> {
        Err(io::ErrorKind::Unsupported.into())
    }

    pub(crate) fn registers(&self) -> (u64, Vec<u64>) {
        match *self {}
    }

    pub(crate) fn stack_pointer(&self) -> u64 {
        match *self {}
    }

    pub(crate) fn restart_interrupted_call(&mut self) {
        match *self {}
    }
}

/// Callers drop it to let the thread go on.
impl Drop for Stopped {
    fn drop(&mut self) {
        match *self {}
    }
}

pub(crate) fn wake_promptly(_: Option<CpuId>) {}
