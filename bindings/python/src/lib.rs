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
struct Plan(cyclometer::Plan);

#[pymethods]
impl Plan {
    #[new]
    fn new(events: Vec<String>, whole_process: bool) -> PyResult<Self> {
        let target = if whole_process { Target::Process(ProcessId::current()) } else { Target::Thread };
        Request::new(events).and_then(|request| request.target(target).plan()).map(Self).map_err(exception)
    }

    fn open(&self) -> PyResult<Window> {
        self.0.open().map(Window::new).map_err(exception)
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
