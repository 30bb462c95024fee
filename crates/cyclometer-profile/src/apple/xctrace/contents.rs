//! A trace's table of contents: what was recorded, how it ended, and what its counters count.

use std::io::BufRead;
use std::time::Duration;

use cyclometer::ProcessId;

use super::xml::{self, Element, Piece};

/// The tables that hold samples, the most telling first.
pub(crate) const PROFILE_SCHEMAS: [&str; 4] = [COUNTERS_SCHEMA, "cpu-profile", "time-profile", "time-sample"];
pub(crate) const COUNTERS_SCHEMA: &str = "counters-profile";

/// One run of a trace.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Run {
    /// From 1.
    pub number: u32,
    /// Absent where every process was recorded.
    pub target: Option<Target>,
    /// Of the recording, which starts before a launched program does.
    pub duration: Option<Duration>,
    /// In xctrace's words.
    pub end_reason: String,
    /// What can be exported.
    pub tables: Vec<Table>,
}

/// The process that was launched, or attached to.
#[derive(Clone, Debug, PartialEq)]
pub struct Target {
    /// Its id.
    pub process: ProcessId,
    /// Such as `exit(0)`.
    pub termination: String,
    /// The number that goes with that.
    pub status: Option<i32>,
}

/// One table of a run.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Table {
    /// Its kind.
    pub schema: String,
    /// The names of the values in each row, which the table itself lacks.
    pub counters: Vec<String>,
    /// The event that caused the samples, unless a timer did.
    pub trigger: Option<String>,
}

impl Run {
    /// The runs in the output of `xctrace export --toc`; none if it is anything else.
    pub fn read_all(input: &mut dyn BufRead) -> Vec<Self> {
        let mut runs = Vec::new();
        xml::walk(input, |piece| match piece {
            Piece::Tree(tree) if tree.name() == "trace-toc" => runs = Self::all_in(&tree),
            _ => {}
        });
        runs
    }

    pub(super) fn all_in(contents: &Element) -> Vec<Self> {
        contents.children_named("run").map(Self::new).collect()
    }

    fn new(run: &Element) -> Self {
        let summary = |name| run.at(&["info", "summary", name]).map_or("", |element| element.text.trim());
        let tables = run.children_named("data").flat_map(|data| data.children_named("table"));
        Self {
            number: run.attribute("number").and_then(|number| number.parse().ok()).unwrap_or(1),
            target: run.at(&["info", "target", "process"]).and_then(Target::new),
            duration: summary("duration").parse().ok().and_then(|s| Duration::try_from_secs_f64(s).ok()),
            end_reason: summary("end-reason").to_owned(),
            tables: tables.filter_map(Table::new).collect(),
        }
    }

    /// The table of this schema. Of several that differ, an export does not reliably say which it holds, so
    /// their counters go unnamed.
    pub fn table(&self, schema: &str) -> Option<Table> {
        let mut tables = self.tables.iter().filter(|table| table.schema == schema);
        let first = tables.next()?;
        let is_clear = tables.all(|other| other == first);
        Some(if is_clear { first.clone() } else { Table { schema: schema.to_owned(), ..Table::default() } })
    }

    /// The most telling table of samples.
    pub fn profile(&self) -> Option<Table> {
        PROFILE_SCHEMAS.into_iter().find_map(|schema| self.table(schema))
    }

    /// What selects a table for `xctrace export`.
    pub fn xpath(&self, schema: &str) -> String {
        format!(r#"/trace-toc/run[@number="{}"]/data/table[@schema="{schema}"]"#, self.number)
    }
}

impl Target {
    fn new(process: &Element) -> Option<Self> {
        Some(Self {
            process: ProcessId(process.attribute("pid")?.parse().ok()?),
            termination: process.attribute("termination-reason").unwrap_or_default().into_owned(),
            status: process.attribute("return-exit-status").and_then(|status| status.parse().ok()),
        })
    }
}

impl Table {
    fn new(table: &Element) -> Option<Self> {
        let names = |attribute| table.attribute(attribute).map_or(Vec::new(), |list| names(&list));
        let is_timed = table.attribute("trigger").is_some_and(|trigger| trigger == "time");
        Some(Self {
            schema: table.attribute("schema")?.into_owned(),
            counters: names("pmc-events"),
            trigger: names("pmi-event").pop().filter(|_| !is_timed),
        })
    }
}

/// Names are parted by spaces, and may stand in quotes.
fn names(list: &str) -> Vec<String> {
    let words = list.split('"').enumerate().flat_map(|(index, part)| match index % 2 {
        0 => part.split_whitespace().collect(),
        _ => vec![part],
    });
    words.filter(|name| !name.is_empty()).map(String::from).collect()
}
