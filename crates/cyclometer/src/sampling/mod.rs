//! Raw capture of samples, which `cyclometer-profile` decodes. That crate has the stable API.
//!
//! ```text
//! Request ──start──► Sampler ──wait, drain … stop, drain──► Items
//! ```

mod item;
mod memory;
mod obtained;
mod operations;
mod request;

use std::fmt;
use std::process::ExitStatus;
use std::time::Duration;

pub use item::{Completeness, EtwEvent, Image, Item, Sample, SwitchKind};
pub use memory::{Engine, FindSymbol, Memory, Operations, SampledMemory, Variable, Watch};
pub use obtained::{Format, Obtained, PerfLayout, SampledEvent};
pub use operations::{SpeChunk, Stint, TickClock};
pub use request::{Rate, Request, Stacks, Subject};

use crate::backend::Backend;
use crate::sys::Native;
use crate::{Error, ProcessId, Reason};

/// Why nothing is being sampled.
#[derive(Debug)]
pub enum Failure {
    /// The request is sound, and this machine cannot serve it.
    Unavailable(Reason),
    /// The request is wrong, or an operation failed.
    Error(Error),
}

impl From<Reason> for Failure {
    fn from(reason: Reason) -> Self {
        Self::Unavailable(reason)
    }
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        Self::Error(error)
    }
}

impl fmt::Display for Failure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Unavailable(reason) => reason.fmt(f),
            Self::Error(error) => error.fmt(f),
        }
    }
}

impl std::error::Error for Failure {}

/// How the subject ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum End {
    /// The command of a [`Subject::Command`].
    Command(ExitStatus),
    /// The process of a [`Subject::Process`], whose status only its parent learns.
    Process,
}

/// Sampling in progress. Dropping it releases all that it claimed, and ends a launched command.
pub trait Sampler {
    /// What is really being sampled, which can be less than was asked for.
    fn obtained(&self) -> &Obtained;

    /// The process of a [`Subject::Command`].
    fn command(&self) -> Option<ProcessId>;

    /// Waits until the buffers want draining or the subject has ended, at most for `limit`. It may return
    /// sooner. Once the subject has ended, it keeps saying so, also after [`stop`](Self::stop).
    fn wait(&mut self, limit: Duration) -> Result<Option<End>, Error>;

    /// Empties the kernel's buffers, and appends items in order of time. The newest may be held back
    /// until the next call.
    fn drain(&mut self, items: &mut Vec<Item>) -> Result<(), Error>;

    /// Ends the sampling, though not the subject. The next drain holds nothing back.
    fn stop(&mut self);

    /// Ends a launched command by force, unless it has ended.
    fn kill(&mut self);
}

/// Starts sampling. A command is sampled from its first instruction, and does not run if this fails.
pub fn start(request: &Request, subject: Subject) -> Result<Box<dyn Sampler>, Failure> {
    if request.traces && std::env::consts::OS != "linux" {
        return Err(crate::survey::no_live_tracing(std::env::consts::OS).into());
    }
    Native::default().sample(request, subject)
}
