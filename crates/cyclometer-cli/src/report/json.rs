//! The document of `report --json`, which `schema/report.schema.json` describes.

use cyclometer::Host;
use cyclometer_output::{Json, document, reason_fields};
use cyclometer_profile::engine::record::WeightUnit;
use cyclometer_profile::engine::view::text::caveats;
use cyclometer_profile::engine::view::{
    Charge, Charges, Grouping, Place, Row, StackCounts, Subject, View, event_totals,
};

pub(super) fn report(view: &View<'_>, stacks: &StackCounts) -> Json {
    let profile = &view.named.profile;
    let events = profile.events.iter().zip(event_totals(profile)).map(|(event, total)| {
        let unit = match event.unit {
            WeightUnit::Nanoseconds => "ns",
            WeightUnit::Occurrences => "events",
            WeightUnit::Samples => "samples",
        };
        let json = Json::object().with("name", event.name.as_str()).with("samples", total.samples);
        json.with("weight", total.weight).with("unit", unit)
    });
    let counts = Json::object()
        .with("complete", stacks.complete)
        .with("truncated", stacks.truncated())
        .with("unknown", stacks.unknown)
        .with("not_recorded", stacks.not_recorded);
    let rows = |grouping| Json::list(view.rows(grouping).iter().map(|row| row_json(view, row)));
    let lines = Charges::of(view).by_line();
    let reasons = caveats(view, stacks).into_iter().chain(view.named.problems.iter().cloned());
    document(&Host::current())
        .with("events", Json::list(events))
        .with("event", view.event.name.as_str())
        .with("stacks", counts)
        .with("lost", profile.dropped)
        .with("throttled", profile.throttled)
        .with("warnings", Json::list(reasons.map(|reason| reason_fields(Json::object(), Some(&reason)))))
        .with("functions", rows(Grouping::Function))
        .with("lines", Json::list(lines.iter().filter_map(|charge| line_json(view, charge))))
        .with("modules", rows(Grouping::Module))
        .with("threads", rows(Grouping::Thread))
}

fn row_json(view: &View<'_>, row: &Row) -> Json {
    let named = view.named;
    let json = Json::object()
        .with("name", row.subject.name(named))
        .with("self", row.own.samples)
        .with("total", row.total.samples)
        .with("self_share", view.share(row.own))
        .with("total_share", view.share(row.total));
    match row.subject {
        Subject::Function(id) => json.with("module", named.module_name(id)),
        Subject::Module(id) => json.with("path", id.map(|id| named.module(id).path.as_str())),
        Subject::Thread(index) => {
            let task = named.task(index);
            json.with("process", task.process.0).with("thread", task.thread.0)
        }
        _ => json,
    }
}

fn line_json(view: &View<'_>, charge: &Charge) -> Option<Json> {
    let Place::Line(file, line) = charge.place else { return None };
    let name = |id| view.named.function(id).name.as_str();
    let routes = charge.routes.iter().filter(|route| !route.calls.is_empty()).map(|route| {
        Json::object()
            .with("calls", Json::list(route.calls.iter().map(|id| name(*id))))
            .with("self", route.cost.samples)
    });
    let json = Json::object()
        .with("file", view.named.file(file))
        .with("line", line)
        .with("function", name(charge.function));
    Some(
        json.with("self", charge.cost.samples)
            .with("self_share", view.share(charge.cost))
            .with("via", Json::list(routes)),
    )
}
