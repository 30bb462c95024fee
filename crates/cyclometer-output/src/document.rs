//! The parts that every JSON document shares. `schema/common.schema.json` describes them.

use cyclometer::pin::Placement;
use cyclometer::{CpuSet, Host, Part, Reading, Reason, Slice, Survey, Value};

use crate::Json;

/// The `schema` of every document. Keys may be added without changing it.
pub const SCHEMA_VERSION: u32 = 1;

/// A document with its `schema` and `host`.
pub fn document(host: &Host) -> Json {
    let host = Json::object()
        .with("os", host.os)
        .with("arch", host.arch)
        .with("kernel", host.kernel.as_deref())
        .with("cpu", host.cpu.as_deref())
        .with("cpus", host.cpu_count)
        .with("virtual", host.is_virtual);
    Json::object()
        .with("schema", SCHEMA_VERSION)
        .with("cyclometer", env!("CARGO_PKG_VERSION"))
        .with("host", host)
}

/// What `--pin` obtained; null without it.
pub fn pin_json(placement: Option<&Placement>) -> Json {
    let Some(placement) = placement else { return Json::Null };
    let ids = |cpus: &CpuSet| Json::List(cpus.iter().map(|cpu| cpu.0.into()).collect());
    Json::object()
        .with("asked", placement.pin.to_string())
        .with("status", if placement.cpus.is_some() { "pinned" } else { "requested" })
        .with("cpus", placement.cpus.as_ref().map(ids))
        .with("refused", ids(&placement.refused))
        .with("quality_of_service", placement.quality_of_service)
        .with("inherited", placement.is_inherited)
}

/// A *value*: a reading with its quality, source and scope.
pub fn value_json(reading: &Reading) -> Json {
    let mut json = value_fields(reading.name(), reading.value())
        .with("unit", reading.unit().name())
        .with("source", reading.source())
        .with("scope", reading.scope().to_string());
    if let Some(note) = reading.note() {
        json = json.with("note", note);
    }
    if let Some(coverage) = reading.coverage() {
        json = json.with("coverage", coverage);
    }
    if !reading.parts().is_empty() {
        json = json.with("parts", Json::list(reading.parts().iter().map(part_json)));
    }
    json
}

/// Adds `cause`, `reason` and `remedy`, each null where there is none.
pub fn reason_fields(json: Json, reason: Option<&Reason>) -> Json {
    json.with("cause", reason.map(|reason| reason.cause().name()))
        .with("reason", reason.map(Reason::text))
        .with("remedy", reason.and_then(Reason::remedy))
}

/// What a machine can measure, why not the rest, and the fix.
pub fn capabilities_json(survey: &Survey) -> Json {
    Json::list(survey.capabilities.iter().map(|capability| {
        let json = Json::object().with("name", capability.feature.name());
        reason_fields(json.with("status", capability.status.name()), capability.status.reason())
    }))
}

/// A named number with its quality, which no counter stands behind.
pub fn value_fields(name: &str, value: &Value) -> Json {
    let json =
        Json::object().with("name", name).with("value", value.amount()).with("quality", value.quality());
    match value.reason() {
        None => json,
        reason => reason_fields(json, reason),
    }
}

fn part_json(part: &Part) -> Json {
    let json = value_fields(&part.slice.to_string(), &part.value);
    match &part.slice {
        Slice::CoreKind(kind) => json.with("core_kind", kind.as_str()),
        Slice::Cpu(cpu) => json.with("cpu", cpu.0),
        Slice::Thread(thread, _) => json.with("thread", thread.0),
        _ => json,
    }
}
