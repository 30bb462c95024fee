//! What was counted in one interval: a value for each event in each row.

use std::collections::BTreeMap;
use std::time::Duration;

use cyclometer::{Amount, Cause, CpuId, Ratio, Reading, Readings, Reason, Slice, ThreadId, Unit, Value};

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum RowId {
    All,
    /// The CPUs of one kind in one node.
    Group(String),
    Cpu(CpuId),
    Thread(ThreadId),
}

/// In a list, the members of a group follow it.
#[derive(Clone, Debug)]
pub(super) struct Row {
    pub(super) id: RowId,
    pub(super) label: String,
    /// How many CPUs' time is 100%. A thread's is one CPU's, and so is a process's.
    pub(super) cpus: usize,
    pub(super) is_offline: bool,
}

impl Row {
    pub(super) fn new(id: RowId, label: impl Into<String>) -> Self {
        Self { id, label: label.into(), cpus: 1, is_offline: false }
    }

    /// Whether it is one CPU or one thread.
    pub(super) fn is_single(&self) -> bool {
        matches!(self.id, RowId::Cpu(_) | RowId::Thread(_))
    }

    /// The whole, then each thread that `readings` know.
    pub(super) fn of_threads(readings: &Readings) -> Vec<Self> {
        let parts = readings.iter().flat_map(Reading::parts);
        let threads: BTreeMap<_, _> = parts
            .filter_map(
                |part| if let Slice::Thread(id, name) = &part.slice { Some((*id, name)) } else { None },
            )
            .collect();
        let rows = threads.into_iter().map(|(id, name)| Self::of_thread(id, name));
        [Self::new(RowId::All, "all")].into_iter().chain(rows).collect()
    }

    pub(super) fn of_thread(id: ThreadId, name: &str) -> Self {
        Self::new(RowId::Thread(id), if name.is_empty() { id.to_string() } else { format!("{name}-{id}") })
    }
}

/// How a series' values are shown.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) enum Form {
    /// So many a second.
    Rate,
    /// A time, as a share of the time that the row's CPUs had.
    Share,
    Level,
    /// The first of these series over the second.
    Ratio(String, String),
}

/// One event or ratio.
#[derive(Clone, Debug)]
pub(super) struct Series {
    /// Its name, unit, source and scope.
    pub(super) about: Reading,
    pub(super) form: Form,
    /// A row is left out where the system does not divide the event so.
    pub(super) values: BTreeMap<RowId, Value>,
}

impl Series {
    pub(super) fn new(reading: &Reading) -> Self {
        let form = match reading.unit() {
            _ if reading.is_level() => Form::Level,
            Unit::Nanoseconds => Form::Share,
            _ => Form::Rate,
        };
        let parts = reading.parts().iter().filter_map(|part| match part.slice {
            Slice::Cpu(cpu) => Some((RowId::Cpu(cpu), part.value.clone())),
            Slice::Thread(thread, _) => Some((RowId::Thread(thread), part.value.clone())),
            _ => None,
        });
        let values = parts.chain([(RowId::All, reading.value().clone())]).collect();
        Self { about: reading.clone(), form, values }
    }

    pub(super) fn of_ratio(Ratio { reading, over, under }: Ratio) -> Self {
        Self { form: Form::Ratio(over, under), ..Self::new(&reading) }
    }

    pub(super) fn name(&self) -> &str {
        self.about.name()
    }

    /// A ratio's value, from those of its two series.
    pub(super) fn divide(&self, over: &Value, under: &Value) -> Value {
        // The divisor of a frequency is in nanoseconds.
        let scale = if *self.about.unit() == Unit::Hertz { 1e9 } else { 1.0 };
        over.per(under).map(|ratio| Amount::Real(ratio.as_f64() * scale))
    }

    /// For an interval in which threads came or went.
    pub(super) fn doubt_threads(&mut self) {
        let reason =
            Reason::new(Cause::Imprecise, "threads came or went, and a new one counts for its starter");
        for (_, value) in self.values.iter_mut().filter(|(row, _)| matches!(row, RowId::Thread(_))) {
            *value = value.clone().weaken(reason.clone());
        }
    }

    fn sum_groups(&mut self, rows: &[Row]) {
        for run in
            rows.chunk_by(|_, next| next.is_single()).filter(|run| matches!(run[0].id, RowId::Group(_)))
        {
            let online = run[1..].iter().filter(|row| !row.is_offline);
            let values = online.filter_map(|row| self.values.get(&row.id)).cloned();
            if let Some(total) = values.reduce(|total, value| total.plus(&value)) {
                self.values.insert(run[0].id.clone(), total);
            }
        }
    }
}

#[derive(Clone, Debug, Default)]
pub(super) struct Interval {
    /// From the start of watching.
    pub(super) end: Duration,
    pub(super) length: Duration,
    /// [`RowId::All`] is the first.
    pub(super) rows: Vec<Row>,
    /// No two have one name.
    pub(super) series: Vec<Series>,
    /// Why a moment just before it was not counted.
    pub(super) gap: Option<Reason>,
    /// Other events were counted before it.
    pub(super) has_new_events: bool,
}

impl Interval {
    /// Each of `ratios` gets its values here, and goes after the later of its inputs.
    pub(super) fn new(
        end: Duration,
        length: Duration,
        rows: Vec<Row>,
        events: Vec<Series>,
        ratios: Vec<Series>,
    ) -> Self {
        let mut series: Vec<Series> = Vec::new();
        for mut event in events {
            if series.iter().all(|known| known.name() != event.name()) {
                event.sum_groups(&rows);
                series.push(event);
            }
        }
        for mut ratio in ratios {
            let Form::Ratio(over, under) = &ratio.form else { continue };
            let find = |name: &str| series.iter().position(|known| known.name() == name);
            let (Some(top), Some(bottom), None) = (find(over), find(under), find(ratio.name())) else {
                continue;
            };
            let divide = |(row, over): (&RowId, &Value)| {
                Some((row.clone(), ratio.divide(over, series[bottom].values.get(row)?)))
            };
            ratio.values = series[top].values.iter().filter_map(divide).collect();
            series.insert(top.max(bottom) + 1, ratio);
        }
        Self { end, length, rows, series, gap: None, has_new_events: false }
    }

    /// What is charted: a rate, a share, a level or a ratio.
    pub(super) fn shown(&self, series: &Series, row: &Row) -> Option<Value> {
        let divisor = match series.form {
            Form::Rate => self.length.as_secs_f64(),
            // Elapsed time is not the CPUs' to share.
            Form::Share if series.about.source() == "clock" => self.length.as_nanos() as f64,
            Form::Share => self.length.as_nanos() as f64 * row.cpus as f64,
            Form::Level | Form::Ratio(..) => 1.0,
        };
        Some(series.values.get(&row.id)?.per(&Value::Exact(Amount::Real(divisor))))
    }
}
