//! The Windows back end: the kernel's accounting for everyone, and hardware counters through ETW for
//! an elevated process.
//!
//! An event is [resolved](resolve) to a [figure](figures) of the [accounting], or to a profile
//! [source](sources), built in or [registered](registry), that is [packed](packing) into a pass and read from a [trace](etw). A command
//! runs as a [tree] in a job object. Sampling has a logger of its own.

mod accounting;
mod bytes;
#[cfg(feature = "catalog")]
mod catalog;
mod diagnosis;
mod encoded;
mod etw;
mod figures;
mod kernel;
mod packing;
#[cfg(feature = "pin")]
pub(crate) mod pinning;
mod plan;
mod processors;
mod registry;
mod resolve;
#[cfg(feature = "sampling")]
mod sampling;
mod session;
#[cfg(test)]
mod sim;
mod sources;
mod survey;
#[cfg(test)]
mod tests;
#[cfg(feature = "topology")]
pub(crate) mod topology;
mod tree;

use std::sync::Arc;

#[cfg(windows)]
pub(crate) use etw::abi;
pub(crate) use kernel::{
    Affinity, Control, CpuTimes, Description, IoTotals, JobNotice, JobTotals, LoggerHandle, LoggerSettings,
    LoggerState, Memory, Outcome, Priority, Record, RecordSink, SourceId, Timestamp, Win32Error, WindowsSys,
};

use crate::backend::{Backend, Selection};
#[cfg(feature = "sampling")]
use crate::sampling::{Failure, Sampler, Subject};
use crate::{Error, Host, Request, Survey};
#[cfg(feature = "catalog")]
use crate::{catalog::Placement, linux::catalog::Described, table::Tables};

#[derive(Default)]
pub(crate) struct Windows<S>(S);

impl<S: WindowsSys> Backend for Windows<S> {
    type Plan = Arc<plan::Plan>;
    type Session = session::Session<S>;

    fn plan(&self, request: &Request) -> Result<Self::Plan, Error> {
        plan::Plan::new(&self.0, request).map(Arc::new)
    }

    fn pass_count(&self, plan: &Self::Plan) -> usize {
        plan.pass_count
    }

    fn open(&self, plan: &Self::Plan, selection: Selection) -> Result<Self::Session, Error> {
        session::Session::open(self.0.clone(), Arc::clone(plan), selection)
    }

    #[cfg(feature = "catalog")]
    fn described(&self, tables: &Tables) -> Option<Described>
    where
        Self: 'static,
    {
        let model = registry::models(&self.0).into_iter().next()?;
        Some(Described::new(Some(model), tables, None))
    }

    #[cfg(feature = "catalog")]
    fn lay_out(&self, request: &Request, _: Option<&Described>) -> Result<Vec<(usize, Placement)>, Error> {
        catalog::lay_out(&self.0, request)
    }

    #[cfg(feature = "catalog")]
    fn own_events(&self) -> Vec<(String, String)> {
        catalog::own_events(&self.0)
    }

    fn survey(&self) -> Survey {
        survey::survey(self)
    }

    fn host(&self) -> Host {
        survey::host(&self.0)
    }

    fn dump(&self) -> String {
        survey::dump(self)
    }

    #[cfg(feature = "sampling")]
    fn sample(
        &self,
        request: &crate::sampling::Request,
        subject: Subject,
    ) -> Result<Box<dyn Sampler>, Failure>
    where
        Self: 'static,
    {
        Ok(Box::new(sampling::Capture::start(&self.0, request, subject)?))
    }
}
