//! A simulated Linux kernel for tests. It keeps state, enforces the rules of `perf_event_open`, and
//! can fail at the Nth call. It tests our logic, and says nothing about any hardware.

mod calls;
mod chips;
#[cfg(feature = "sampling")]
mod engines;
mod events;
mod hardware;
mod machines;
mod replay;
#[cfg(feature = "sampling")]
mod rings;
mod state;

use std::cell::{RefCell, RefMut};
use std::rc::Rc;
use std::time::Duration;

#[cfg(feature = "sampling")]
pub(super) use engines::{BranchUnit, Driver};
pub(super) use hardware::SimPmu;
pub(super) use state::{CALLER, State};

use crate::{CpuId, ThreadId};

#[derive(Clone)]
pub(super) struct Sim(Rc<RefCell<State>>);

impl Sim {
    fn new(state: State) -> Self {
        Self(Rc::new(RefCell::new(state)))
    }

    pub(super) fn state(&self) -> RefMut<'_, State> {
        self.0.borrow_mut()
    }

    pub(super) fn with(self, change: impl FnOnce(&mut State)) -> Self {
        change(&mut self.state());
        self
    }

    /// Runs the calling thread where it is.
    pub(super) fn run(&self, milliseconds: u64) {
        let cpu = self.state().caller_cpu;
        self.run_on(CALLER, cpu, milliseconds);
    }

    pub(super) fn run_on(&self, thread: ThreadId, cpu: CpuId, milliseconds: u64) {
        self.state().run(thread, cpu, Duration::from_millis(milliseconds));
    }
}
