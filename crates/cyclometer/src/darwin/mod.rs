//! The macOS back end.
//!
//! Without privilege, a [tap](tap) reads what the kernel always keeps: [counts](recount) of
//! instructions, cycles, time and energy, and other [accounting](accounting). Root may also
//! [claim](claim) the [PMU](pmu), and count another process through kperf's [samples](sampler), or
//! capture samples with their stacks.

mod abi;
mod accounting;
#[cfg(feature = "sampling")]
mod capture;
#[cfg(feature = "catalog")]
mod catalog;
mod claim;
mod diagnosis;
mod dump;
mod figure;
mod kernel;
mod machine;
mod plan;
mod pmu;
mod recount;
mod sampler;
mod self_cost;
mod session;
#[cfg(test)]
mod sim;
mod survey;
mod table;
mod tap;
#[cfg(test)]
mod tests;

use std::sync::Arc;

pub(crate) use abi::{
    Classes, Counts, Flavor, RusageInfo, SelfCounts, ThreadCounts, TraceFilter, TraceRecord, Words,
};
#[cfg(feature = "sampling")]
pub(crate) use capture::{CachedImage, FileId, Region, SharedCache};
pub(crate) use claim::Undo;
pub(crate) use kernel::{DarwinSys, Errno, TaskInfo, ThreadInfo, Timebase, TraceControl, Usage};

use crate::backend::{Backend, Selection};
#[cfg(feature = "sampling")]
use crate::sampling::{self, Failure, Sampler, Subject};
use crate::{Error, Host, Request, Survey};
#[cfg(feature = "catalog")]
use crate::{catalog::Placement, linux::catalog::Described};

#[derive(Default)]
pub(crate) struct Darwin<S>(S);

#[cfg(feature = "kpep")]
impl<S: DarwinSys> Darwin<S> {
    pub(crate) fn table_path(&self) -> Option<std::path::PathBuf> {
        let machine = machine::Machine::examine(&self.0);
        machine.table_path.filter(|_| !machine.is_translated)
    }
}

impl<S: DarwinSys> Backend for Darwin<S> {
    type Plan = Arc<plan::Plan>;
    type Session = session::Session<S>;

    fn plan(&self, request: &Request) -> Result<Self::Plan, Error> {
        plan::Plan::new(&self.0, request).map(Arc::new)
    }

    fn pass_count(&self, plan: &Self::Plan) -> usize {
        plan.pass_count()
    }

    fn open(&self, plan: &Self::Plan, selection: Selection) -> Result<Self::Session, Error> {
        session::Session::open(self.0.clone(), Arc::clone(plan), selection)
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
        survey::survey(&self.0)
    }

    fn host(&self) -> Host {
        machine::host(&self.0)
    }

    fn dump(&self) -> String {
        dump::dump(&self.0)
    }

    #[cfg(feature = "sampling")]
    fn sample(&self, request: &sampling::Request, subject: Subject) -> Result<Box<dyn Sampler>, Failure>
    where
        Self: 'static,
    {
        Ok(Box::new(capture::start(&self.0, request, subject)?))
    }
}
