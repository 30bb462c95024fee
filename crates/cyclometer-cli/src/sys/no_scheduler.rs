//! Only Linux says how long a thread waited for a CPU. Elsewhere no command is watched or confined.

use std::process::Command;
use std::time::Duration;

use cyclometer::{CpuId, ProcessId};

use super::MainThread;

pub(crate) enum SchedulerWatch {}

impl SchedulerWatch {
    pub(crate) fn begin(_child: ProcessId) -> Option<Self> {
        None
    }

    pub(crate) fn await_exit(&self, _limit: Duration) -> bool {
        match *self {}
    }

    pub(crate) fn finish(self) -> Option<MainThread> {
        match self {}
    }
}

pub(crate) fn current_cpu() -> Option<CpuId> {
    None
}

pub(crate) fn confine(_command: &mut Command, _cpu: CpuId) {}
