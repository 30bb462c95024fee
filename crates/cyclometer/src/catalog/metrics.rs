//! The metrics of a machine, and the events that they need.

use super::Catalog;
use crate::backend::Backend;
use crate::event::Names;
use crate::sys::Native;
use crate::{Error, Metrics, Request, metric};

/// A metric that has a name.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct ListedMetric {
    /// The name to give.
    pub name: String,
    /// The type of core that it is for, on a CPU that has several.
    pub pmu: Option<String>,
    /// The groups that it belongs to.
    pub groups: Vec<String>,
    /// What it shows.
    pub summary: String,
    /// It is empty for a share of top-down analysis that this CPU has no formula for.
    pub formula: String,
}

/// A name for several metrics.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct MetricGroup {
    /// The name to give.
    pub name: String,
    /// What the vendor says of it.
    pub description: String,
    /// The names of its members.
    pub metrics: Vec<String>,
}

impl Catalog {
    /// As [`Metrics::new`], for this catalog's machine.
    pub fn with_metrics(&self, wanted: &[String], request: &Request) -> Result<Metrics, Error> {
        let request = request.clone().tables(self.tables.clone());
        self.asking(|names| Metrics::on(names, wanted, &request))
    }

    /// Every metric and group that has a name.
    pub fn metrics(&self) -> (Vec<ListedMetric>, Vec<MetricGroup>) {
        let Ok(nothing) = Request::new([""; 0]) else { return Default::default() };
        self.asking(|names| metric::listed(names, &nothing.tables(self.tables.clone())))
    }

    /// A real PMU answers as it would for counting. Where Linux shows none, the CPU's model answers.
    fn asking<T>(&self, ask: impl FnOnce(&dyn Names) -> T) -> T {
        let native = Native::default();
        let real = native.names(&self.tables);
        match &self.described {
            Some(described) if !self.is_here || real.cores().is_err() => ask(&*described.names()),
            _ => ask(&*real),
        }
    }
}
