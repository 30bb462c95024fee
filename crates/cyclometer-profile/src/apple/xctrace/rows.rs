//! The rows of an export's tables of samples, one at a time.

use std::collections::{BTreeSet, HashMap};
use std::io::BufRead;
use std::rc::Rc;

use cyclometer::{CpuId, ProcessId, ThreadId};
use cyclometer_output::printable;

use super::backtrace::Backtrace;
use super::cells::{Cell, Cells, Thread, first};
use super::contents::{PROFILE_SCHEMAS, Run, Table};
use super::xml::{self, Condition, Element, Piece};
use super::{HOW_TO_EXPORT, export_command};
use crate::error::Unreadable;
use crate::record::{StackEntry, Task, Timestamp, WeightUnit};

/// One sample.
pub struct Row {
    /// With the names from a table of contents, if one came earlier in the file.
    pub table: Rc<Table>,
    /// The recorded process, from the same. Rows of the kernel and of other processes occur too.
    pub target: Option<ProcessId>,
    /// Ids that the row lacks are 0.
    pub task: Task,
    /// From the start of the recording.
    pub time: Option<Timestamp>,
    /// Absent for a thread that was not running.
    pub cpu: Option<CpuId>,
    /// Absent where the export names no kinds of core, as on Intel.
    pub is_on_efficiency_core: Option<bool>,
    /// A template can ask for waiting threads too.
    pub is_running: bool,
    /// What the sample stands for.
    pub weight: Option<(WeightUnit, u64)>,
    /// What each counter gained since the sample before.
    pub counters: Option<Rc<[u64]>>,
    /// In bytes of the file.
    pub(super) length: u64,
    pub(super) thread: Option<Rc<Thread>>,
    /// The kernel's comes before the user's.
    pub(super) backtraces: [Option<Rc<Backtrace>>; 2],
}

impl Row {
    /// Innermost first.
    pub fn stack(&self) -> impl Iterator<Item = StackEntry> {
        self.backtraces.iter().flatten().flat_map(|backtrace| backtrace.entries())
    }
}

/// What is known of an export once it has been read.
pub struct Summary {
    /// What was skipped or lost.
    pub warnings: Vec<String>,
    /// Whether that may include rows, or parts of them.
    pub is_damaged: bool,
}

/// A table, and the target of its run.
type Description = (Rc<Table>, Option<ProcessId>);

#[derive(Default)]
struct Tables {
    cells: Cells,
    runs: Vec<Run>,
    /// What the contents say, by run and schema.
    described: HashMap<(u32, &'static str), Description>,
    has_contents: bool,
    run: u32,
    /// The current table's, if it holds samples. A table that repeats a schema may leave it out.
    schema: Option<&'static str>,
    has_profile: bool,
    /// What the other tables are.
    skipped: BTreeSet<String>,
}

/// Calls `take` for every row of every table of samples.
pub fn read_rows(input: &mut dyn BufRead, mut take: impl FnMut(Row)) -> Result<Summary, Unreadable> {
    let mut tables = Tables::default();
    let condition = xml::walk(input, |piece| match piece {
        Piece::Node(node) => tables.begin(&node),
        Piece::Tree(row) if row.name() == "row" => tables.row(&row).into_iter().for_each(&mut take),
        Piece::Tree(tree) | Piece::Fragment(tree) => match tree.name() {
            "schema" => tables.declare(&tree.attribute("name").unwrap_or_default()),
            "trace-toc" => tables.learn(Run::all_in(&tree)),
            _ => drop(tables.cells.children_of(&tree)),
        },
    });
    if !tables.has_profile {
        return Err(Unreadable(tables.why_no_profile(&condition)));
    }
    let mut warnings = damage(&condition);
    if tables.cells.damaged > 0 {
        warnings.push(format!(
            "{} values in the export are malformed or refer to nothing; their rows are counted without them",
            tables.cells.damaged
        ));
    }
    let is_damaged = !warnings.is_empty();
    if !tables.skipped.is_empty() {
        warnings.push(format!("left out, as it holds no samples: {}", tables.skipped_names()));
    }
    Ok(Summary { warnings, is_damaged })
}

impl Tables {
    fn learn(&mut self, runs: Vec<Run>) {
        self.described.clear();
        for (run, schema) in runs.iter().flat_map(|run| PROFILE_SCHEMAS.map(|schema| (run, schema))) {
            if let Some(table) = run.table(schema) {
                let target = run.target.as_ref().map(|target| target.process);
                self.described.insert((run.number, schema), (Rc::new(table), target));
            }
        }
        (self.runs, self.has_contents) = (runs, true);
    }

    fn begin(&mut self, node: &Element) {
        let xpath = node.attribute("xpath").unwrap_or_default();
        let number = xpath.split_once("/run[").and_then(|(_, rest)| rest.split_once(']')?.0.parse().ok());
        self.run = number.unwrap_or(1);
        if xpath.contains("/tracks[") {
            self.schema = None;
            self.skipped.insert("a track's details".to_owned());
        }
    }

    fn declare(&mut self, schema: &str) {
        self.schema = PROFILE_SCHEMAS.into_iter().find(|known| *known == schema);
        self.has_profile |= self.schema.is_some();
        if self.schema.is_none() {
            let name: String = schema.chars().take(60).collect();
            self.skipped.insert(format!("the table `{}`", printable(&name)));
        }
    }

    fn row(&mut self, row: &Element) -> Option<Row> {
        // Other tables are read too, since a later one may refer to their values.
        let damaged_before = self.cells.damaged;
        let cells = self.cells.children_of(row);
        let Some(schema) = self.schema else {
            self.cells.damaged = damaged_before;
            return None;
        };
        let unnamed = || (Rc::new(Table { schema: schema.to_owned(), ..Table::default() }), None);
        let (table, target) = self.described.entry((self.run, schema)).or_insert_with(unnamed).clone();
        let thread = first!(cells, Cell::Thread(thread) => thread.clone());
        let process = first!(cells, Cell::Process(id) => *id).or_else(|| thread.as_ref()?.process);
        let backtrace =
            |cell: &Cell| if let Cell::Backtrace(stack) = cell { Some(stack.clone()) } else { None };
        let mut backtraces = cells.iter().filter_map(backtrace);
        Some(Row {
            table,
            target,
            task: Task {
                process: process.unwrap_or(ProcessId(0)),
                thread: thread.as_ref().map_or(ThreadId(0), |thread| thread.id),
            },
            time: first!(cells, Cell::Time(time) => *time),
            cpu: first!(cells, Cell::Core(cpu, _) => *cpu),
            is_on_efficiency_core: first!(cells, Cell::Core(_, Some(is_efficient)) => *is_efficient),
            is_running: first!(cells, Cell::IsRunning(is_running) => *is_running).unwrap_or(true),
            weight: first!(cells, Cell::Weight(unit, weight) => (*unit, *weight)),
            counters: first!(cells, Cell::Counters(counts) => counts.clone()),
            length: row.length(),
            thread,
            backtraces: [backtraces.next(), backtraces.next()],
        })
    }

    fn skipped_names(&self) -> String {
        let names: Vec<&str> = self.skipped.iter().take(3).map(String::as_str).collect();
        names.join(", ") + if self.skipped.len() > names.len() { " and more" } else { "" }
    }

    fn why_no_profile(&self, condition: &Condition) -> String {
        let latest_profile = self.runs.iter().rev().find_map(|run| Some(run.xpath(&run.profile()?.schema)));
        let what = "this is the table of contents of an xctrace recording";
        match (latest_profile, damage(condition).pop()) {
            _ if !self.skipped.is_empty() => {
                format!("this xctrace export holds {}, and no samples; {HOW_TO_EXPORT}", self.skipped_names())
            }
            (Some(xpath), _) => {
                format!("{what}, not its samples; export those with: {}", export_command(&xpath))
            }
            (None, Some(damage)) => format!("no table of samples can be read: {damage}"),
            (None, None) if self.has_contents => format!(
                "{what} that has no table of samples; record with the template Time Profiler, CPU Profiler or CPU Counters"
            ),
            (None, None) => {
                format!("this xctrace export holds no table, so its XPath matched none; {HOW_TO_EXPORT}")
            }
        }
    }
}

pub(super) fn damage(condition: &Condition) -> Vec<String> {
    let length = condition.length;
    let within = condition
        .first_damage
        .map(|at| format!("the export is damaged, first near byte {at}; the damaged rows are left out"));
    let at_end = match &condition.read_error {
        Some(error) => Some(format!("the export cannot be read past byte {length}: {error}")),
        None => (!condition.is_finished).then(|| format!("the export is cut short at byte {length}")),
    };
    within.into_iter().chain(at_end).collect()
}
