//! The native half of the Python package. It answers in the JSON of cyclometer's documents, so that
//! Python's objects have the same fields; `cyclometer/__init__.py` makes them.

mod window;

use cyclometer::catalog::{Catalog, Kind, Listed, Opens};
use cyclometer::table::Tables;
use cyclometer::{Error, ProcessId, Request, Survey, Target};
use cyclometer_output::{Json, capabilities_json, reason_fields};
use pyo3::exceptions::{PyOSError, PyValueError};
use pyo3::prelude::*;

use window::Window;

fn exception(error: Error) -> PyErr {
    match error {
        Error::System { .. } => PyOSError::new_err(error.to_string()),
        _ => PyValueError::new_err(error.to_string()),
    }
}

/// Events that are resolved for this machine. Any thread may open them.
#[pyclass(frozen, module = "cyclometer._native")]
struct Plan {
    request: Request,
    /// The process that `plan` counts, unless it counts a thread.
    process: Option<ProcessId>,
    plan: cyclometer::Plan,
}

fn plan(request: &Request, process: Option<ProcessId>) -> Result<cyclometer::Plan, Error> {
    request.clone().target(process.map_or(Target::Thread, Target::Process)).plan()
}

#[pymethods]
impl Plan {
    #[new]
    fn new(events: Vec<String>, whole_process: bool) -> PyResult<Self> {
        let (request, process) =
            (Request::new(events).map_err(exception)?, whole_process.then(ProcessId::current));
        Ok(Self { plan: plan(&request, process).map_err(exception)?, request, process })
    }

    fn open(&self) -> PyResult<Window> {
        let process = self.process.map(|_| ProcessId::current());
        // In the child of a fork, the plan is for the parent.
        let counters = if process == self.process {
            self.plan.open()
        } else {
            plan(&self.request, process).and_then(|plan| plan.open())
        };
        counters.map(Window::new).map_err(exception)
    }
}

#[pyfunction]
fn capabilities() -> String {
    capabilities_json(&Survey::take()).to_string()
}

#[pyfunction]
fn events() -> String {
    let listed = Catalog::here(Tables::default()).list(&|entry| !entry.is_deprecated, false);
    Json::list(listed.into_iter().map(event_json)).to_string()
}

fn event_json(entry: Listed) -> Json {
    let kind = match entry.kind {
        Kind::Hardware => "hardware",
        Kind::Cache => "cache",
        Kind::Software => "software",
        Kind::System => "system",
        Kind::Core => "core",
        Kind::Uncore => "uncore",
        Kind::Libpfm => "libpfm4",
        Kind::Tracepoint => "tracepoint",
    };
    let (opens, reason) = match &entry.opens {
        Opens::Yes => (Some(true), None),
        Opens::No(reason) => (Some(false), Some(reason)),
        Opens::Untried => (None, None),
    };
    let json = Json::object()
        .with("name", entry.event.name)
        .with("kind", kind)
        .with("pmu", entry.event.pmu)
        .with("description", entry.summary)
        .with("opens", opens);
    reason_fields(json, reason)
}

#[pymodule]
mod _native {
    #[pymodule_export]
    use super::{Plan, Window, capabilities, events};

    #[pymodule_export]
    const VERSION: &str = env!("CARGO_PKG_VERSION");
}
