//! The machine that `list` and `plan` answer for, and the flags and output that they share.

use std::path::PathBuf;

use cyclometer::catalog::{Bank, Catalog, Placement};
use cyclometer::table::{Model, NoTable};
use cyclometer::{Host, kpep};
use cyclometer_output::{Destination, Json, document, printable};

use crate::exit::Exit;
use crate::tables;

#[derive(clap::Args)]
#[group(id = "subject")]
pub(crate) struct Options {
    #[command(flatten)]
    tables: tables::Options,

    /// Answer for a Mac, from its event table in /usr/share/kpep
    #[arg(long, value_name = "FILE", conflicts_with_all = ["cpu", "tables"])]
    kpep: Option<PathBuf>,

    /// Write JSON to FILE, or with - to standard output in place of the report
    #[arg(long, value_name = "FILE")]
    json: Option<Destination>,
}

pub(crate) struct Subject {
    pub(crate) events: Events,
    /// The lines above a report.
    pub(crate) heading: Vec<String>,
    /// The start of the JSON document.
    described: Json,
}

pub(crate) enum Events {
    Catalog(Catalog),
    /// Apple's table of another Mac.
    Kpep(kpep::Table),
}

impl Options {
    pub(crate) fn subject(&self) -> anyhow::Result<Subject> {
        Destination::check_all(&[("--json", self.json.as_ref())], self.kpep.as_deref().as_slice())?;
        let described = document(&Host::current());
        if let Some(path) = &self.kpep {
            let table = kpep::Table::read(path)?;
            let described = described.with("cpus", Json::List(Vec::new())).with("table", kpep_json(&table));
            return Ok(Subject {
                heading: vec![kpep_heading(&table)],
                described,
                events: Events::Kpep(table),
            });
        }
        let tables = self.tables.source.tables();
        let catalog = match &self.tables.cpu {
            Some(model) => Catalog::for_cpu(model.clone(), tables.clone()),
            None => Catalog::here(tables.clone()),
        };
        let (mut lines, mut cpus) = (Vec::new(), Vec::new());
        for model in catalog.models() {
            let table = match tables.of(&model) {
                Err(damage @ NoTable::Damaged(_)) => return Err(damage.into()),
                found => found.map(|table| table.origin().to_owned()).map_err(|absence| absence.to_string()),
            };
            lines.push(format!("{model}: {}", table.as_ref().unwrap_or_else(|absence| absence)));
            cpus.push(cpu_json(&model, &table));
        }
        let banks = catalog.banks();
        lines.extend(banks.iter().map(bank_heading));
        let own = kpep::Table::own_path().filter(|_| self.tables.cpu.is_none());
        let own = own.and_then(|path| kpep::Table::read(path).ok());
        lines.extend(own.as_ref().map(kpep_heading));
        let described = described
            .with("cpus", Json::List(cpus))
            .with("pmus", Json::list(banks.iter().map(bank_json)))
            .with("table", own.as_ref().map(kpep_json));
        Ok(Subject { heading: lines, described, events: Events::Catalog(catalog) })
    }

    /// Whether the report is wanted, which it is not when JSON takes its place.
    pub(crate) fn wants_report(&self) -> bool {
        !self.json.as_ref().is_some_and(Destination::is_stdout)
    }

    /// Writes the document, to which `fill` adds the command's keys, and then the report.
    pub(crate) fn write(
        &self,
        subject: &Subject,
        report: &str,
        fill: impl FnOnce(Json) -> Json,
    ) -> anyhow::Result<Exit> {
        if let Some(destination) = &self.json {
            destination.write(&format!("{}\n", fill(subject.described.clone())))?;
        }
        if self.wants_report() {
            Destination::from("-").write(report)?;
        }
        Ok(Exit::SUCCESS)
    }
}

impl Subject {
    /// The report that has `body` under the heading.
    pub(crate) fn report(&self, body: &str) -> String {
        let heading: String = self.heading.iter().map(|line| format!("{}\n", printable(line))).collect();
        if heading.is_empty() { body.to_owned() } else { format!("{heading}\n{body}") }
    }
}

fn cpu_json(model: &Model, table: &Result<String, String>) -> Json {
    Json::object()
        .with("id", model.to_string())
        .with("table", table.as_deref().ok())
        .with("reason", table.as_ref().err().map(String::as_str))
}

fn bank_heading(bank: &Bank) -> String {
    let fixed = if bank.fixed.is_empty() {
        String::new()
    } else {
        format!(", fixed counters {}", ranges(&bank.fixed))
    };
    let doubt = if bank.is_assumed { " (assumed; it may have more)" } else { "" };
    format!("{}: general counters {}{doubt}{fixed}", bank.pmu, ranges(&bank.general))
}

fn bank_json(bank: &Bank) -> Json {
    Json::object()
        .with("name", bank.pmu.as_str())
        .with("general_counters", Json::list(bank.general.clone()))
        .with("fixed_counters", Json::list(bank.fixed.clone()))
        .with("assumed", bank.is_assumed)
}

fn kpep_heading(table: &kpep::Table) -> String {
    format!(
        "{}{}: fixed counters {}, configurable counters {}",
        table.name(),
        table.chip().map(|chip| format!(" ({chip})")).unwrap_or_default(),
        ranges(&table.fixed_counters().collect::<Vec<_>>()),
        ranges(&table.configurable_counters().collect::<Vec<_>>())
    )
}

fn kpep_json(table: &kpep::Table) -> Json {
    Json::object()
        .with("name", table.name())
        .with("chip", table.chip())
        .with("fixed_counters", Json::list(table.fixed_counters()))
        .with("configurable_counters", Json::list(table.configurable_counters()))
}

/// The keys that an event has in both documents.
pub(crate) fn encoding_json(event: &Placement) -> Json {
    Json::object()
        .with("name", event.name.as_str())
        .with("pmu", event.pmu.as_deref())
        .with("type", event.kind)
        .with("config", event.config)
        .with("config1", event.config1)
        .with("config2", event.config2)
        .with("counters", Json::list(event.eligible.clone()))
        .with("constraints", Json::list(event.constraints.clone()))
        .with("native", event.native.as_deref())
        .with("note", event.note.as_deref())
}

/// In hexadecimal, or nothing.
pub(crate) fn hex(word: Option<u64>) -> String {
    word.map(|word| format!("{word:#x}")).unwrap_or_default()
}

/// As in `2-4,7`.
pub(crate) fn ranges(counters: &[u32]) -> String {
    let mut counters = counters.to_vec();
    counters.sort_unstable();
    let run = |run: &[u32]| match run {
        [first, .., last] => format!("{first}-{last}"),
        lone => lone.iter().map(u32::to_string).collect(),
    };
    counters.chunk_by(|a, b| a + 1 == *b).map(run).collect::<Vec<_>>().join(",")
}
