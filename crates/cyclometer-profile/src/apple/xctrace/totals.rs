//! Counts from a run of CPU Counters: the sum of what each of the target's samples holds.
//!
//! What a thread does after its last sample is in no row, so every sum is an estimate.

use std::io::BufRead;

use cyclometer::{Amount, Cause, Reading, Reason, Scope, Unit, Value};

use super::contents::{COUNTERS_SCHEMA, Run, Table};
use super::{WHY_EMPTY, read_rows};
use crate::error::Unreadable;
use crate::record::WeightUnit;

/// The table of a run that has named events, if there is one.
pub fn table_of(run: &Run) -> Option<Table> {
    run.table(COUNTERS_SCHEMA).filter(|table| !table.counters.is_empty() || table.trigger.is_some())
}

/// One reading for the event that triggered the samples, unless a counter has it too, then one for each counter.
pub fn read(export: &mut dyn BufRead, run: &Run) -> Result<Vec<Reading>, Unreadable> {
    let table = table_of(run).ok_or_else(|| Unreadable("the recording names no counters".to_owned()))?;
    let target = run.target.as_ref().map(|target| target.process);
    let (mut samples, mut triggers, mut sums) = (0_u64, Some(0_u64), Some(vec![0_u64; table.counters.len()]));
    let summary = read_rows(export, |row| {
        if row.table.schema != COUNTERS_SCHEMA || target.is_some_and(|target| target != row.task.process) {
            return;
        }
        samples += 1;
        let weight = row.weight.filter(|(unit, _)| *unit == WeightUnit::Occurrences);
        triggers = triggers.zip(weight).and_then(|(sum, (_, weight))| sum.checked_add(weight));
        // An empty cell is a sample with no earlier one to measure from.
        if let Some(counts) = row.counters {
            sums = sums.take().filter(|sums| sums.len() == counts.len()).and_then(|sums| {
                sums.iter().zip(counts.iter()).map(|(sum, count)| sum.checked_add(*count)).collect()
            });
        }
    })?;
    let missing = |cause, text: String| Value::Unavailable(Reason::new(cause, text));
    let value = |sum: Option<u64>| match sum {
        _ if summary.is_damaged => missing(Cause::Failed, summary.warnings.join("; ")),
        _ if samples == 0 => missing(Cause::NotCounted, format!("xctrace took no samples: {WHY_EMPTY}")),
        None => {
            missing(Cause::Failed, "the export's values do not match the events that it names".to_owned())
        }
        Some(0) => {
            missing(Cause::NotCounted, "the counter moved in no sample, and may not have run".to_owned())
        }
        Some(sum) => Value::Estimated(
            Amount::Count(sum),
            Reason::new(
                Cause::Imprecise,
                format!("the sum of {samples} samples, which misses what each thread did after its last"),
            ),
        ),
    };
    let scope =
        Scope::of(if target.is_some() { "the process, without its children" } else { "every process" });
    let trigger =
        table.trigger.iter().filter(|name| !table.counters.contains(name)).map(|name| (name, triggers));
    let counters =
        table.counters.iter().enumerate().map(|(index, name)| (name, sums.as_ref().map(|sums| sums[index])));
    let reading =
        |(name, sum): (&String, _)| Reading::new(name, value(sum), Unit::Events, "xctrace", scope.clone());
    Ok(trigger.chain(counters).map(reading).collect())
}
