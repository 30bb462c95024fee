//! The Linux back end: `perf_event_open`, and the kernel's accounting where that is missing or blind.
//!
//! An event is [resolved](resolve) to attrs, [negotiated](negotiation) down to what the kernel
//! accepts, [packed](packing) into passes by [trial](trial), [attached](attach) to the target's
//! [sites](sites), [read](group), and [tallied](tally) into a value.

mod accounting;
mod attach;
mod attr;
#[cfg(feature = "catalog")]
pub(crate) mod catalog;
mod definition;
mod diagnosis;
mod dump;
mod files;
mod format;
mod group;
mod kernel;
mod lookup;
mod machine;
mod names;
mod negotiation;
mod packing;
mod placement;
mod plan;
mod pmu;
mod procfs;
mod report;
mod resolve;
#[cfg(feature = "sampling")]
pub(crate) mod sampling;
mod session;
mod shortfall;
#[cfg(test)]
mod sim;
mod sites;
mod survey;
mod tally;
#[cfg(test)]
mod tests;
mod tracefs;
mod trial;
mod user_read;

use std::sync::Arc;

pub(crate) use attr::Attr;
use files::Files;
pub(crate) use kernel::{Departure, Effort, Errno, LinuxSys, Site, Usage, Whose};
pub(crate) use user_read::{CounterPage, PageClock, PageState};

use crate::backend::{Backend, Selection};
#[cfg(feature = "catalog")]
use crate::catalog::{Listed, Placement, Wanted};
use crate::event::Names;
#[cfg(feature = "sampling")]
use crate::sampling::{Failure, Sampler, Subject};
use crate::table::Tables;
use crate::{Error, Host, Request, Survey};
#[cfg(feature = "catalog")]
use catalog::Described;
#[cfg(not(feature = "sampling"))]
use kernel::LinuxSys as WholeEdge;
use machine::Machine;
#[cfg(feature = "sampling")]
use sampling::SamplingSys as WholeEdge;

#[derive(Default)]
pub(crate) struct Linux<S>(S);

impl<S: WholeEdge> Backend for Linux<S> {
    type Plan = Arc<plan::Plan>;
    type Session = session::Session<S>;

    fn plan(&self, request: &Request) -> Result<Self::Plan, Error> {
        plan::Plan::new(&Machine::with_tables(&self.0, &request.tables), request).map(Arc::new)
    }

    fn names(&self, tables: &Tables) -> Box<dyn Names + '_> {
        Box::new(names::Answers {
            machine: Machine::with_tables(&self.0, tables),
            fits: names::fits_on_trial,
        })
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
        Some(Described::new(Machine::new(&self.0).model(None), tables, Some(Box::new(self.0.clone()))))
    }

    #[cfg(feature = "catalog")]
    fn lay_out(
        &self,
        request: &Request,
        described: Option<&Described>,
    ) -> Result<Vec<(usize, Placement)>, Error> {
        let machine = Machine::with_tables(&self.0, &request.tables);
        described.map_or(Ok(Vec::new()), |described| catalog::live::lay_out(&machine, described, request))
    }

    #[cfg(feature = "catalog")]
    fn list(&self, tables: &Tables, described: Option<&Described>, wanted: Wanted<'_>) -> Vec<Listed> {
        let machine = Machine::with_tables(&self.0, tables);
        described.map_or(Vec::new(), |described| catalog::live::list(&machine, described, wanted))
    }

    fn survey(&self) -> Survey {
        survey::survey(&Machine::new(&self.0))
    }

    fn host(&self) -> Host {
        Machine::new(&self.0).host()
    }

    fn dump(&self) -> String {
        dump::dump(&Machine::new(&self.0))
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
        Ok(Box::new(sampling::start(&self.0, request, subject)?))
    }
}
