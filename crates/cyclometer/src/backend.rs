//! What each operating system supplies to the portable types.
//!
//! A back end is generic over its system-call edge, so that it builds on every host and is tested
//! there against a simulated kernel. `sys::Native` is the one that serves users.

use std::process::{Command, ExitStatus};
use std::time::Duration;

#[cfg(feature = "catalog")]
use crate::catalog::{Listed, Placement, Wanted};
use crate::event::{ByPlanning, Names};
#[cfg(feature = "catalog")]
use crate::linux::catalog::Described;
#[cfg(feature = "sampling")]
use crate::sampling::{self, Failure, Sampler, Subject};
use crate::table::Tables;
use crate::{Error, Host, ProcessId, Reading, Request, Survey};

pub(crate) trait Backend {
    type Plan;
    type Session: Session;

    /// Fails only for a wrong request. An event that the machine cannot count stays in the plan,
    /// with its reason.
    fn plan(&self, request: &Request) -> Result<Self::Plan, Error>;

    /// What metrics ask of the machine. Nothing is read until they do.
    fn names(&self, tables: &Tables) -> Box<dyn Names + '_> {
        Box::new(ByPlanning(self, tables.clone()))
    }

    /// At least 1. Each event belongs to exactly one pass.
    fn pass_count(&self, plan: &Self::Plan) -> usize;

    fn open(&self, plan: &Self::Plan, selection: Selection) -> Result<Self::Session, Error>;

    /// This machine in Linux's terms, with the PMUs that its CPU is known to have.
    #[cfg(feature = "catalog")]
    fn described(&self, tables: &Tables) -> Option<Described>
    where
        Self: 'static,
    {
        let model = crate::table::Model::of_this_machine().into_iter().next()?;
        Some(Described::new(Some(model), tables, None))
    }

    /// Each event of the request, in order, with its pass. On Linux there is one for each of its PMUs.
    #[cfg(feature = "catalog")]
    fn lay_out(&self, request: &Request, _: Option<&Described>) -> Result<Vec<(usize, Placement)>, Error> {
        self.plan(request)?;
        Ok(request.events.iter().map(|event| (0, Placement::new(&event.label))).collect())
    }

    /// The names and descriptions of the system's own events.
    #[cfg(feature = "catalog")]
    fn own_events(&self) -> Vec<(String, String)> {
        Vec::new()
    }

    #[cfg(feature = "catalog")]
    fn list(&self, tables: &Tables, described: Option<&Described>, wanted: Wanted<'_>) -> Vec<Listed> {
        crate::catalog::listed_by_planning(self, tables, described, wanted)
    }

    fn survey(&self) -> Survey;

    fn host(&self) -> Host;

    /// What a bug report needs, without user or host names.
    fn dump(&self) -> String;

    /// Starts sampling. A command does not run if this fails.
    #[cfg(feature = "sampling")]
    fn sample(&self, _request: &sampling::Request, _subject: Subject) -> Result<Box<dyn Sampler>, Failure>
    where
        Self: 'static,
    {
        Err(crate::Reason::new(crate::Cause::NotBuilt, "cyclometer cannot sample on this system").into())
    }
}

/// Which of a plan's events to open.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Selection {
    /// All at once. What does not fit is multiplexed where the system can, otherwise unavailable.
    Everything,
    Pass(usize),
}

/// The two ends of a window read their sources in opposite orders, so that the finest source is
/// innermost and sees none of the other reads.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Edge {
    Opening,
    Closing,
}

/// Open counters. Dropping a session releases all that it claimed, and ends a launched command.
pub(crate) trait Session {
    type Snapshot: Clone;

    /// Room for one snapshot. Readings from one that was never filled are unavailable.
    fn blank(&self) -> Self::Snapshot;

    /// Must not allocate, lock or format. A failure is kept in the snapshot.
    fn read(&mut self, edge: Edge, into: &mut Self::Snapshot);

    /// One reading for each selected event, with its `position` and `meaning` set.
    fn readings(&mut self, start: &Self::Snapshot, end: &Self::Snapshot) -> Vec<Reading>;

    /// Starts the command of a `Target::Command`, and sets `start` as of its first instruction.
    /// Earlier snapshots are not used again, so the counters may be opened here.
    fn launch(&mut self, command: Command, start: &mut Self::Snapshot) -> Result<ProcessId, Error>;

    /// Waits for the launched command, at most for `limit`; a signal may end the wait sooner. Once
    /// the command has ended, this keeps giving its status and `read` gives its final totals.
    fn wait(&mut self, limit: Option<Duration>) -> Result<Option<ExitStatus>, Error>;

    /// Ends the launched command by force, unless it has ended.
    fn kill(&mut self);

    /// Whether the process of a `Target::Process` has exited. False for other targets.
    fn target_has_exited(&mut self) -> bool;

    /// Whether opening again would give a split by thread other parts. Never, where parts follow the threads.
    #[cfg(feature = "topology")]
    fn threads_have_changed(&self) -> bool {
        false
    }
}
