//! The JSON document. `schema/compare.schema.json` describes it.

use cyclometer::Reason;
use cyclometer_output::{Json, reason_fields, value_json};

use crate::criteria::RISK;
use crate::{Basis, Comparison, Entry, Figure, Verdict};

impl Comparison {
    /// Adds its keys to a document.
    pub fn json(&self, document: Json) -> Json {
        let criteria = &self.criteria;
        let limits = criteria.deciding().into_iter().filter_map(|metric| {
            Some(Json::object().with("metric", metric).with("above", criteria.limit(metric)?.0))
        });
        let limits = Json::List(limits.collect());
        let gate = self.gate().map(|gate| {
            Json::object()
                .with("outcome", gate.name())
                .with("limits", limits)
                .with("findings", texts(&gate.findings))
        });
        let side = |index: usize| Some(self.sides[index].as_str()).filter(|name| !name.is_empty());
        let about = Json::object()
            .with("baseline", side(0))
            .with("candidate", side(1))
            .with("margin", criteria.margin.0)
            .with("confidence", 1.0 - RISK)
            .with("notes", texts(&self.header));
        let results = self.entries.iter().map(|entry| result(entry, &criteria.metric));
        document.with("comparison", about).with("gate", gate).with("results", Json::List(results.collect()))
    }
}

fn result(entry: &Entry, metric: &str) -> Json {
    let figure = entry.figure(metric);
    let json = Json::object()
        .with("name", entry.name.as_str())
        .with("against", entry.against.as_deref())
        .with("status", entry.status.name());
    let reason = entry.obstacle().or_else(|| figure?.doubt());
    let each = |figure| metric_json(figure, entry.verdict(Figure::name(figure)));
    judgement(json, metric, entry.verdict(metric), figure, reason)
        .with("spent_ns", Some(entry.spent.as_nanos() as u64).filter(|spent| *spent > 0))
        .with("remarks", texts(&entry.remarks))
        .with("metrics", Json::List(entry.figures.iter().map(each).collect()))
}

fn metric_json(figure: &Figure, verdict: Verdict) -> Json {
    let (basis, values) = match &figure.basis {
        Basis::Pairs(values) => ("pairs", Some(values)),
        Basis::Exact => ("exact", None),
        Basis::Unpaired => ("unpaired", None),
        Basis::Single => ("single", None),
    };
    let side = |index: usize| {
        let samples = values.map_or(&[][..], |values| &values[index]);
        value_json(&figure.readings[index]).with("samples", Json::list(samples.iter().copied()))
    };
    judgement(Json::object(), figure.name(), verdict, Some(figure), figure.doubt())
        .with("basis", basis)
        .with("baseline", side(0))
        .with("candidate", side(1))
}

fn judgement(
    json: Json,
    metric: &str,
    verdict: Verdict,
    figure: Option<&Figure>,
    why: Option<Reason>,
) -> Json {
    let change = figure.and_then(|figure| figure.change);
    let bounds = change.and_then(|change| change.bounds);
    let json = json
        .with("metric", metric)
        .with("verdict", verdict.name())
        .with("change", change.map(|change| change.best.0))
        .with("low", bounds.map(|(low, _)| low.0))
        .with("high", bounds.map(|(_, high)| high.0));
    reason_fields(json, why.as_ref())
}

fn texts(lines: &[String]) -> Json {
    Json::list(lines.iter().map(String::as_str))
}
