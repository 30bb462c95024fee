//! Linux's answers to what a metric asks.

use super::machine::Machine;
use super::plan::{Entry, Plan};
use super::resolve::resolve;
use super::{Files, diagnosis};
use crate::event::Names;
use crate::table::Model;
use crate::{Cause, Error, Reason, Request};

pub(super) struct Answers<'a, S, F> {
    pub(super) machine: Machine<'a, S>,
    /// A real machine is tried, whereas the counters of a described one are counted.
    pub(super) fits: F,
}

pub(super) fn fits_on_trial(machine: &Machine<'_, impl super::LinuxSys>, request: &Request) -> bool {
    let was_refused =
        |entry: &Entry| entry.counter.as_ref().is_err_and(|why| why.cause() == Cause::NotCounted);
    Plan::new(machine, request)
        .is_ok_and(|plan| plan.pass_count == 1 && !plan.entries.iter().any(was_refused))
}

impl<'a, S: Files, F: Fn(&Machine<'a, S>, &Request) -> bool> Names for Answers<'a, S, F> {
    fn sources(&self, event: &str) -> Result<usize, Error> {
        let mut sources = 0;
        for event in &Request::new([event])?.events {
            for (_, counter) in resolve(&self.machine, event)? {
                sources += counter.map_or(1, |counter| counter.legs.len());
            }
        }
        Ok(sources)
    }

    fn scale(&self, event: &str) -> Option<f64> {
        let request = Request::new([event]).ok()?;
        resolve(&self.machine, request.events.first()?).ok()?.pop()?.1.ok()?.scale
    }

    fn cores(&self) -> Result<Vec<(String, Option<Model>)>, Reason> {
        if self.machine.has_no_pmu() {
            return Err(diagnosis::no_pmu(&self.machine));
        }
        Ok(self.machine.cores().iter().map(|pmu| (pmu.name.clone(), self.machine.model(Some(pmu)))).collect())
    }

    fn file(&self, path: &str) -> Option<String> {
        self.machine.text(path)
    }

    fn model(&self) -> Option<Model> {
        self.machine.model(None)
    }

    fn fits(&self, request: &Request) -> bool {
        (self.fits)(&self.machine, request)
    }
}
