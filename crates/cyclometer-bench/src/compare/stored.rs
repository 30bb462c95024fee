//! A benchmark as the JSON document has it: from a baseline's file, or from a counting errand.

use cyclometer::{Amount, Cause, Reading, Reason, Scope, Unit, Value};
use cyclometer_compare::{Fraction, Status, TIME};
use cyclometer_output::Json;

use crate::metrics::catalog::{self, INSTRUCTIONS};
use crate::metrics::{lasting, renamed, unmeasured};

#[derive(Clone, Debug)]
pub(crate) struct Stored {
    pub(super) name: String,
    pub(super) definition: String,
    pub(super) error: Option<String>,
    pub(super) skipped: Option<String>,
    /// The median absolute deviation of its times, over their median.
    pub(super) scatter: f64,
    /// The time, if there is one, comes first.
    readings: Vec<Reading>,
}

impl Stored {
    /// `None` if a key is missing or of the wrong kind.
    pub(crate) fn read(json: &Json) -> Option<Self> {
        let text = |key| json.get(key).as_text().map(String::from);
        let (error, skipped) = (text("error"), text("skipped"));
        let (mut readings, mut scatter) = (Vec::new(), 0.0);
        if error.is_none() && skipped.is_none() {
            readings.push(reading(json.get("time"))?);
            let median = amount(json.get("median_ns"))?.as_f64().max(f64::MIN_POSITIVE);
            scatter = amount(json.get("deviation_ns"))?.as_f64() / median;
        }
        for each in json.get("readings").as_list()? {
            readings.push(reading(each)?);
        }
        Some(Self { name: text("name")?, definition: text("definition")?, error, skipped, scatter, readings })
    }

    /// Without the metrics that a table of measurements has and a table of changes has no room for.
    pub(super) fn for_showing(mut self, wanted: &[&str]) -> Self {
        let is_wanted = |reading: &Reading| wanted.iter().any(|name| answers_to(reading, name));
        let is_usual = |reading: &Reading| catalog::COMPARED.contains(&reading.name());
        self.readings.retain(|reading| is_wanted(reading) || is_usual(reading));
        self
    }

    /// What is worth comparing besides time: whatever of `wanted` it has, and what it measured.
    pub(super) fn metrics(&self, wanted: &[&str]) -> Vec<String> {
        let mut names = Vec::new();
        for reading in self.readings.iter().filter(|reading| reading.name() != TIME) {
            match wanted.iter().find(|name| answers_to(reading, name)) {
                Some(name) => names.push((*name).to_owned()),
                None if reading.source() == "declared" => {}
                None => names.push(reading.name().to_owned()),
            }
        }
        names
    }

    pub(super) fn has(&self, metric: &str) -> bool {
        self.readings.iter().any(|reading| answers_to(reading, metric))
    }

    pub(super) fn reading(&self, metric: &str) -> Reading {
        let missing = |text: String, remedy: &str| {
            unmeasured(metric, Reason::new(Cause::NotCounted, text).with_remedy(remedy))
        };
        match self.readings.iter().find(|reading| answers_to(reading, metric)) {
            Some(rate) if rate.source() == "declared" && rate.unit().name().ends_with("/s") => {
                missing(format!("{metric} is a rate, which follows from time"), "judge by time")
            }
            Some(reading) => renamed(reading, metric),
            None => missing(format!("one side has no {metric}"), "select the same metrics for both"),
        }
    }
}

/// A native event is also known by the name that was written for it, without its source.
fn answers_to(reading: &Reading, name: &str) -> bool {
    reading.name() == name || reading.name().split_once('.') == Some((reading.source(), name))
}

pub(super) fn redefined(old: &str, new: &str) -> Status {
    Status::Redefined(format!("its definition changed from ({old}) to ({new})"))
}

/// The share by which an exact count may differ between identical runs. A real PMU adds about one
/// instruction for each interrupt.
pub(super) fn jitter(reading: &Reading) -> Fraction {
    let is_emulated = ["callgrind", "single-step"].contains(&reading.source());
    Fraction(if reading.name() == INSTRUCTIONS && !is_emulated { 5e-4 } else { 0.0 })
}

fn amount(json: &Json) -> Option<Amount> {
    match json {
        Json::Integer(count) => Some(Amount::Count((*count).try_into().ok()?)),
        Json::Real(real) => Some(Amount::Real(*real)),
        _ => None,
    }
}

#[inline(never)]
fn reading(json: &Json) -> Option<Reading> {
    let text = |key| json.get(key).as_text();
    let reason = || {
        let causes =
            [Cause::NoHardware, Cause::NotPermitted, Cause::NotSupported, Cause::NotBuilt, Cause::Busy];
        let others = [Cause::Multiplexed, Cause::NotCounted, Cause::Blind, Cause::Dead, Cause::Imprecise];
        let cause = causes.into_iter().chain(others).find(|cause| Some(cause.name()) == text("cause"));
        let reason = Reason::new(cause.unwrap_or(Cause::Failed), text("reason")?);
        Some(text("remedy").into_iter().fold(reason, Reason::with_remedy))
    };
    let value = match text("quality")? {
        "exact" => Value::Exact(amount(json.get("value"))?),
        "estimated" => Value::Estimated(amount(json.get("value"))?, reason()?),
        "unavailable" => Value::Unavailable(reason()?),
        _ => return None,
    };
    let units = [Unit::Events, Unit::Nanoseconds, Unit::Bytes, Unit::Ratio, Unit::Fraction, Unit::Hertz];
    let name = text("unit")?;
    let unit = units.into_iter().find(|unit| unit.name() == name).unwrap_or_else(|| Unit::Named(name.into()));
    Some(Reading::new(
        text("name")?,
        value,
        unit,
        lasting(text("source")?),
        Scope::of(text("scope")?.to_owned()),
    ))
}
