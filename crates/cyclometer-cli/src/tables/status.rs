//! What is installed, and what it has for each CPU.

use std::fmt;

use cyclometer::Host;
use cyclometer::table::{Model, NoTable, Store, Table};
use cyclometer_output::{Json, document, printable};
use cyclometer_tables::Installation;

pub(super) const NO_ID: &str = if cfg!(target_os = "macos") {
    "macOS has Apple's own tables, so none is needed; --cpu ID names another machine's CPU"
} else {
    "this machine's CPU has no id that the tables know; --cpu ID names one"
};

pub(super) struct Status {
    store: Store,
    installation: Option<Installation>,
    /// The origin of the tables that were installed until now.
    replaced: Option<String>,
    cpus: Vec<(Model, Result<Table, NoTable>)>,
}

/// The core events, the other events and the metrics.
fn counts(table: &Table) -> [usize; 3] {
    let core = table.events().filter(|event| event.is_core()).count();
    [core, table.events().count() - core, table.metrics().count()]
}

impl Status {
    /// Also compiles what is missing, for the library's sake.
    pub(super) fn of(
        store: Store,
        installation: Option<Installation>,
        replaced: Option<String>,
        models: &[Model],
    ) -> Result<Self, NoTable> {
        let mut cpus = Vec::new();
        for model in models {
            match installation
                .as_ref()
                .map_or_else(|| Err(Store::nothing_installed()), |set| set.table(model))
            {
                Err(damage @ NoTable::Damaged(_)) => return Err(damage),
                table => cpus.push((model.clone(), table)),
            }
        }
        Ok(Self { store, installation, replaced, cpus })
    }

    fn origin(&self) -> Option<&str> {
        self.installation.as_ref().map(|installation| installation.origin.as_str())
    }

    pub(super) fn json(&self) -> Json {
        let cpus = self.cpus.iter().map(|(model, table)| {
            let table_json = table.as_ref().ok().map(|table| {
                let [core, uncore, metrics] = counts(table);
                let json = Json::object().with("name", table.origin()).with("core_events", core);
                json.with("uncore_events", uncore).with("metrics", metrics)
            });
            let reason = table.as_ref().err().map(NoTable::to_string);
            Json::object().with("id", model.to_string()).with("table", table_json).with("reason", reason)
        });
        document(&Host::current())
            .with("directory", self.store.0.display().to_string())
            .with("origin", self.origin())
            .with("cpus", Json::list(cpus))
    }
}

impl fmt::Display for Status {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut line = |label: &str, text: &str| writeln!(f, "{label:9}  {}", printable(text));
        if self.cpus.is_empty() {
            line("CPU", NO_ID)?;
        }
        for (model, table) in &self.cpus {
            line("CPU", &model.to_string())?;
            match table {
                Ok(table) => {
                    let [core, uncore, metrics] = counts(table);
                    line("table", table.origin())?;
                    line("", &format!("{core} core events, {uncore} uncore events, {metrics} metrics"))?;
                }
                Err(lack) => line("table", &lack.to_string())?,
            }
        }
        if let Some(origin) = self.origin().filter(|_| self.cpus.is_empty()) {
            line("installed", origin)?;
        }
        if let Some(origin) = &self.replaced {
            line("replaced", origin)?;
        }
        line("directory", &self.store.0.display().to_string())
    }
}
