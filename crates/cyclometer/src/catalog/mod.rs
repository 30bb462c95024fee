//! What can be counted, and how it is encoded and placed, on this machine or on another CPU.
//!
//! This module serves `cyclometer list` and `plan`, and has no stable API. It counts nothing.

mod listed;
mod metrics;
mod placement;

pub use listed::{Kind, Listed, Opens};
pub(crate) use listed::{Wanted, generic_events, listed_by_planning};
pub use metrics::{ListedMetric, MetricGroup};
pub use placement::{Bank, Placement};

use crate::backend::Backend;
use crate::event::Event;
use crate::linux::catalog::Described;
use crate::sys::Native;
use crate::table::{Model, Tables};
use crate::{Cause, Error, Reason, Request, registration};

/// The events of one machine.
pub struct Catalog {
    tables: Tables,
    /// The machine in Linux's terms. It is missing for a Mac.
    described: Option<Described>,
    is_here: bool,
}

impl Catalog {
    /// This machine. Where it hides a PMU, the CPU's known format stands in for that of the kernel.
    pub fn here(tables: Tables) -> Self {
        Self { described: Native::default().described(&tables), tables, is_here: true }
    }

    /// A machine that runs Linux on this CPU, with one thread on each core and every counter free.
    pub fn for_cpu(model: Model, tables: Tables) -> Self {
        Self { described: Some(Described::new(Some(model), &tables, None)), tables, is_here: false }
    }

    /// The CPU's model: one, or on Arm one for each type of core.
    pub fn models(&self) -> Vec<Model> {
        self.described.iter().flat_map(Described::models).collect()
    }

    /// The counters of each type of core.
    pub fn banks(&self) -> Vec<Bank> {
        self.described.iter().flat_map(Described::banks).collect()
    }

    /// One event's encoding on each PMU that has it. Nothing is opened, and no counter is assigned.
    pub fn encode(&self, event: &str) -> Result<Vec<Placement>, Error> {
        let request = Request::new([event])?;
        self.described.as_ref().map_or(Ok(Vec::new()), |described| described.encode(&request.events))
    }

    /// Divides the request's events into passes, and gives each its counter.
    pub fn plan(&self, request: &Request) -> Result<Vec<Vec<Placement>>, Error> {
        let request = request.clone().tables(self.tables.clone());
        let mut placed = match &self.described {
            Some(described) if !self.is_here => described.lay_out(&request.events, &[])?,
            described => Native::default().lay_out(&request, described.as_ref())?,
        };
        if cfg!(windows) && self.is_here {
            for ((_, placement), event) in placed.iter_mut().zip(&request.events) {
                if let Some(Ok([config, config1])) = self.raw(event) {
                    (placement.config, placement.config1) = (Some(config), Some(config1));
                }
            }
        }
        let mut passes = vec![Vec::new(); placed.iter().map(|(pass, _)| pass + 1).max().unwrap_or(1)];
        placed.into_iter().for_each(|(pass, placement)| passes[pass].push(placement));
        Ok(passes)
    }

    /// The registry file that lets Windows count the request's raw and vendors' events, if it has any.
    pub fn registration(&self, request: &Request) -> Result<Option<String>, Reason> {
        let mut events = Vec::new();
        for event in &request.events {
            if let Some([config, config1]) = self.raw(event).transpose()? {
                events.push((event.label.as_str(), config, config1));
            }
        }
        let model = self.models().into_iter().next().filter(|_| !events.is_empty());
        model.map(|model| registration::script(&model, &events)).transpose()
    }

    /// The two words of an event of the cores that is not generic. Windows programs all cores alike.
    fn raw(&self, event: &Event) -> Option<Result<[u64; 2], Reason>> {
        let placements = self.described.as_ref()?.encode(std::slice::from_ref(event)).ok()?;
        let words = |placement: &Placement| Some([placement.config?, placement.config1?]);
        let first = words(placements.first().filter(|first| first.kind == Some("raw"))?)?;
        let is_alike =
            placements.len() == self.banks().len() && placements.iter().all(|own| words(own) == Some(first));
        let text = format!("{} is not the same event on every type of core", event.label);
        Some(if is_alike { Ok(first) } else { Err(Reason::new(Cause::NotSupported, text)) })
    }

    /// The events that are `wanted`, by kind. libpfm4's mostly repeat the vendor's table, so where
    /// there is one they are included only in a search.
    pub fn list(&self, wanted: &dyn Fn(&Listed) -> bool, is_search: bool) -> Vec<Listed> {
        let wanted = Wanted { test: wanted, is_search };
        let mut listed = match &self.described {
            Some(described) if !self.is_here => described.list(wanted),
            described => Native::default().list(&self.tables, described.as_ref(), wanted),
        };
        listed.sort_by_key(|entry| entry.kind);
        listed
    }
}
