//! Turns rows into records.

use std::collections::{HashMap, HashSet};
use std::rc::Rc;

use super::backtrace::Backtrace;
use super::contents::Table;
use super::{Row, Summary, WHY_EMPTY};
use crate::apple::frames::{Allowance, completeness};
use crate::record::{Event, EventId, Record, Sample, Sink, Task, WeightUnit};

/// Of a thread or an event, in characters.
const LONGEST_NAME: usize = 256;

struct TableEvents {
    /// Kept so that no other table takes its address.
    _table: Rc<Table>,
    unit: WeightUnit,
    /// That of the samples, then that of each counter. A counter of the trigger has none of its own.
    ids: Vec<Option<EventId>>,
}

/// How many rows there were of each kind that needs a word.
#[derive(Default)]
struct Oddities {
    foreign: u64,
    waiting: u64,
    unweighed: u64,
    with_unnamed_counters: u64,
    with_bare_addresses: u64,
}

pub(super) struct Samples<'a> {
    sink: &'a mut dyn Sink,
    allowance: Allowance,
    events: HashMap<(String, u8), EventId>,
    tables: HashMap<*const Table, TableEvents>,
    named: HashSet<Task>,
    oddities: Oddities,
}

impl<'a> Samples<'a> {
    pub(super) fn new(sink: &'a mut dyn Sink) -> Self {
        Self {
            sink,
            allowance: Allowance::default(),
            events: HashMap::new(),
            tables: HashMap::new(),
            named: HashSet::new(),
            oddities: Oddities::default(),
        }
    }

    pub(super) fn add(&mut self, row: Row) {
        self.allowance.add_for_input(row.length);
        if row.target.is_some_and(|target| target != row.task.process) {
            self.oddities.foreign += 1;
            return;
        }
        if let Some(name) = row.thread.as_ref().and_then(|thread| thread.name.as_deref())
            && self.named.insert(row.task)
        {
            self.sink.take(Record::Name(row.task, name.chars().take(LONGEST_NAME).collect()));
        }
        if let Some((cpu, is_efficient)) = row.cpu.zip(row.is_on_efficiency_core) {
            self.sink.core_kind(cpu, is_efficient);
        }
        let weights = self.weights_of(&row);
        self.give(&row, &weights);
    }

    /// For each of the table's events. A counter that did not move has no sample.
    fn weights_of(&mut self, row: &Row) -> Vec<Option<u64>> {
        let weight = match (self.declare(row), row.weight) {
            (WeightUnit::Samples, _) => Some(1),
            (unit, weight) => weight.filter(|(own, _)| *own == unit).map(|(_, weight)| weight),
        };
        let counts = row.counters.as_deref().unwrap_or_default();
        let are_named = counts.len() == row.table.counters.len();
        let is_bare = |stack: &Rc<Backtrace>| matches!(**stack, Backtrace::Addresses { .. });
        self.oddities.waiting += u64::from(!row.is_running);
        self.oddities.unweighed += u64::from(weight.is_none());
        self.oddities.with_unnamed_counters += u64::from(!are_named && !counts.is_empty());
        self.oddities.with_bare_addresses += u64::from(row.backtraces.iter().flatten().any(is_bare));
        let counters =
            counts.iter().filter(|_| are_named).map(|count| Some(*count).filter(|count| *count > 0));
        [Some(weight.unwrap_or(0))].into_iter().chain(counters).collect()
    }

    /// Declares a table's events at its first row, and gives the unit of its samples.
    fn declare(&mut self, row: &Row) -> WeightUnit {
        let table = &row.table;
        let mut event = |name: &str, unit| {
            let name: String = name.chars().take(LONGEST_NAME).collect();
            let next = EventId(self.events.len() as u32);
            *self.events.entry((name.clone(), unit as u8)).or_insert_with(|| {
                self.sink.take(Record::Event(Event { name, unit }));
                next
            })
        };
        let declared = self.tables.entry(Rc::as_ptr(table)).or_insert_with(|| {
            let (usual_name, usual_unit) = match &*table.schema {
                "cpu-profile" => ("cycles", WeightUnit::Occurrences),
                "time-profile" => ("time-profile", WeightUnit::Nanoseconds),
                schema => (schema, WeightUnit::Samples),
            };
            let name = table.trigger.as_deref().unwrap_or(usual_name);
            let unit = row.weight.map_or(usual_unit, |(unit, _)| unit);
            let (mut ids, mut seen) = (vec![Some(event(name, unit))], HashSet::from([name]));
            for counter in &table.counters {
                ids.push(seen.insert(counter).then(|| event(counter, WeightUnit::Occurrences)));
            }
            TableEvents { _table: table.clone(), unit, ids }
        });
        declared.unit
    }

    fn give(&mut self, row: &Row, weights: &[Option<u64>]) {
        let events = self.tables[&Rc::as_ptr(&row.table)].ids.iter().zip(weights);
        for (event, weight) in events.filter_map(|(event, weight)| event.zip(*weight)) {
            let stack = self.allowance.unfold(row.stack());
            self.sink.take(Record::Sample(Sample {
                event,
                task: row.task,
                time: row.time,
                cpu: row.cpu,
                count: 1,
                weight,
                access: None,
                branches: Vec::new(),
                completeness: completeness(&stack),
                stack,
            }));
        }
    }

    pub(super) fn finish(self, summary: Summary) {
        let Oddities { foreign, waiting, unweighed, with_unnamed_counters, with_bare_addresses } =
            self.oddities;
        let remarks = [
            (self.tables.is_empty() && !summary.is_damaged, format!("there are no samples: {WHY_EMPTY}")),
            (foreign > 0, format!("{foreign} samples of the kernel or of other processes are left out")),
            (waiting > 0, format!("{waiting} samples are of threads that were not running")),
            (unweighed > 0, format!("{unweighed} samples have no weight")),
            (
                with_unnamed_counters > 0,
                "the export does not name its counters, so only what triggered the samples is shown; to see \
                 them, put the output of `xcrun xctrace export --input FILE.trace --toc` before it in one file"
                    .to_owned(),
            ),
            (
                with_bare_addresses > 0,
                "the export gives stacks as bare addresses, with no binaries; for names, export time-profile, \
                 cpu-profile or counters-profile with Xcode 14.3 or later"
                    .to_owned(),
            ),
        ];
        let remarks = remarks.into_iter().filter_map(|(applies, remark)| applies.then_some(remark));
        let record = if summary.is_damaged { Record::Gap } else { Record::Warning };
        summary.warnings.into_iter().for_each(|warning| self.sink.take(record(warning)));
        for warning in self.allowance.warning().into_iter().chain(remarks) {
            self.sink.take(Record::Warning(warning));
        }
    }
}
