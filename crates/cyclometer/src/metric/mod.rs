//! Metrics: formulas over events, whether built in, from the vendor's table, or the user's own.
//!
//! Names are [selected](selection) for each type of [core](cores), [compiled](compiler) from their
//! [expressions](expression) to [formulas](formula), and their events [grouped](grouping).

mod compiler;
mod cores;
mod expression;
mod families;
mod formula;
mod grouping;
#[cfg(feature = "catalog")]
mod listing;
mod ratios;
mod selection;
mod shares;
#[cfg(test)]
mod tests;

#[cfg(feature = "catalog")]
pub(crate) use listing::listed;
pub use ratios::Ratio;
pub(crate) use ratios::derived;

use crate::backend::Backend;
use crate::event::Names;
use crate::sys::Native;
use crate::{Amount, Error, Part, Reading, Readings, Request, Scope, Slice, Unit, Value};
use cores::Core;
use formula::{Formula, is_wall_time, unavailable};

/// Metrics for this machine, and the events that they need.
///
/// ```
/// use cyclometer::{Metrics, Request};
/// let wanted = ["topdown", "ipc", "faults-per-ms = 1e6 * page-faults / task-clock"];
/// let metrics = Metrics::new(wanted, &Request::new(["wall-time"])?)?;
/// let readings = metrics.request().plan()?.measure(|| vec![1_u8; 1 << 20])?;
/// let values = metrics.evaluate(&readings);
/// println!("{values}\n{}", metrics.bottlenecks(&values).join("\n"));
/// # Ok::<(), cyclometer::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Metrics {
    metrics: Vec<Metric>,
    request: Request,
    input_count: usize,
}

#[derive(Clone)]
struct Metric {
    name: String,
    /// The type of core that it is for, on a CPU that has several; otherwise empty.
    pmu: String,
    groups: String,
    role: Role,
    formula: Formula,
    /// The condition under which the vendor thinks it worth a look, and its text.
    threshold: Option<(Formula, String)>,
    scale: f64,
    unit: Unit,
    note: Option<String>,
    may_group: bool,
}

/// A metric's part in top-down analysis.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Role {
    /// It was asked for with all the others of the first level.
    FirstLevel,
    Share,
    Other,
}

impl Metrics {
    /// Looks up names of metrics and of groups, and parses definitions of the form `NAME=FORMULA`.
    /// Each item may be a list with commas. `request` gives the target, and any events to count as well.
    ///
    /// The group `topdown` is the first level of top-down analysis, and `topdown2` and so on add the
    /// levels of the vendor's table.
    pub fn new(wanted: impl IntoIterator<Item = impl AsRef<str>>, request: &Request) -> Result<Self, Error> {
        let lists: Vec<String> = wanted.into_iter().map(|list| list.as_ref().to_owned()).collect();
        Self::on_this_machine(&lists, request)
    }

    fn on_this_machine(lists: &[String], request: &Request) -> Result<Self, Error> {
        Self::on(&*Native::default().names(&request.tables), lists, request)
    }

    pub(crate) fn on(names: &dyn Names, lists: &[String], request: &Request) -> Result<Self, Error> {
        let mut metrics = Vec::new();
        if !lists.is_empty() {
            metrics = selection::select(&Core::all(names, request), lists)?;
        }
        let gathered = grouping::gather(&mut metrics, names, request)?;
        Ok(Self { metrics, input_count: gathered.events.len() - request.events.len(), request: gathered })
    }

    /// What to count: the metrics' events, then those of the request that was given.
    pub fn request(&self) -> &Request {
        &self.request
    }

    /// How many of the request's events are the metrics'.
    #[doc(hidden)]
    pub fn input_count(&self) -> usize {
        self.input_count
    }

    /// A reading for each metric, from all the readings of [`request`](Self::request) in order. Each is as
    /// weak as its weakest input. On a CPU with several types of core, a metric that differs between them
    /// has a reading for each, with a name such as `cpu_atom/retiring/`.
    pub fn evaluate(&self, readings: &[Reading]) -> Readings {
        let absent =
            Reading::new("", unavailable("its events were not counted"), Unit::Events, "", Scope::of(""));
        let (mut counted, mut slices) = (vec![&absent; self.input_count], Vec::<&Slice>::new());
        for (index, reading) in readings.iter().enumerate().take(self.input_count) {
            if self.request.events[index].label == reading.name {
                counted[index] = reading;
                for part in &reading.parts {
                    if !slices.contains(&&part.slice) {
                        slices.push(&part.slice);
                    }
                }
            }
        }
        let mut results = Vec::new();
        for (metric, value) in self.metrics.iter().zip(self.values(&counted, None)) {
            let value = value.unwrap_or_else(|| absent.value.clone());
            let is_counted = value.amount().is_some();
            let mut result =
                reading(&metric.label(), value, metric.unit.clone(), &inputs(&metric.formula, &counted));
            result.note.clone_from(&metric.note);
            if let Some((threshold, text)) = &metric.threshold
                && let Some(holds) = threshold.value(&inputs(threshold, &counted), None)
                && holds.amount().is_some_and(|truth| is_counted && truth.as_f64() != 0.0)
            {
                result.note = Some(format!("past the vendor's threshold: {text}"));
            }
            results.push(result);
        }
        for slice in slices {
            for (index, value) in self.values(&counted, Some(slice)).into_iter().enumerate() {
                // The metric of one type of core would only repeat itself.
                if let Some(value) = value
                    && (self.metrics[index].pmu.is_empty() || !matches!(slice, Slice::CoreKind(_)))
                {
                    results[index].parts.push(Part { slice: slice.clone(), value });
                }
            }
        }
        Readings(results)
    }

    fn values(&self, counted: &[&Reading], slice: Option<&Slice>) -> Vec<Option<Value>> {
        let mut values = Vec::new();
        for Metric { formula, scale, .. } in &self.metrics {
            values.push(formula.value(&inputs(formula, counted), slice).map(|value| scaled(value, *scale)));
        }
        shares::check(&self.metrics, &mut values);
        values
    }

    /// One sentence on what bounds the code, for each type of core that has top-down shares among
    /// `values`, which are from [`evaluate`](Self::evaluate).
    pub fn bottlenecks(&self, values: &[Reading]) -> Vec<String> {
        let mut own = Vec::new();
        for metric in &self.metrics {
            let label = metric.label();
            own.push(
                values.iter().find(|reading| reading.name == label).map(|reading| reading.value.clone()),
            );
        }
        shares::bottlenecks(&self.metrics, &own)
    }

    /// The items of a list of metrics.
    #[doc(hidden)]
    pub fn items(list: &str) -> Vec<&str> {
        selection::items(list)
    }

    /// The events, metrics and constants that an expression names, in either branch of a condition.
    #[doc(hidden)]
    #[inline]
    pub fn names_in(expression: &str) -> Result<Vec<String>, Error> {
        Ok(Formula::plain(expression)?.inputs.into_iter().map(|input| input.event).collect())
    }
}

impl Metric {
    #[inline(never)]
    fn label(&self) -> String {
        if self.pmu.is_empty() { self.name.clone() } else { format!("{}/{}/", self.pmu, self.name) }
    }
}

impl std::fmt::Debug for Metric {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(&self.label())
    }
}

#[inline(never)]
fn inputs<'a>(formula: &Formula, counted: &[&'a Reading]) -> Vec<Option<&'a Reading>> {
    formula.inputs.iter().map(|input| Some(counted[input.position.filter(|_| input.is_used)?])).collect()
}

fn reading(name: &str, value: Value, unit: Unit, inputs: &[Option<&Reading>]) -> Reading {
    let owned = inputs.iter().flatten().find(|input| !is_wall_time(input));
    let scope =
        owned.or(inputs.iter().flatten().next()).map_or(Scope::of("nothing"), |input| input.scope.clone());
    Reading::new(name, value, unit, "derived", scope)
}

fn scaled(value: Value, scale: f64) -> Value {
    value.map(|amount| Amount::Real(amount.as_f64() * scale))
}

/// Reads a table's `ScaleUnit`, such as `100%` or `6.1e-5MiB`. A percentage becomes a fraction.
fn scale_and_unit(text: &str) -> (f64, Unit) {
    let split = |end: usize| Some((text.get(..end)?.parse().ok()?, text[end..].trim_ascii()));
    let (scale, name): (f64, _) = (1..=text.len().min(32)).rev().find_map(split).unwrap_or((1.0, text));
    match name {
        "" => (scale, Unit::Ratio),
        "Hz" => (scale, Unit::Hertz),
        _ if name.starts_with('%') || name.starts_with("percent") => (scale / 100.0, Unit::Fraction),
        _ => (scale, Unit::Named(name.to_owned())),
    }
}
