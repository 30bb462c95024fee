//! The document of `mem report --json`, which `schema/mem-report.schema.json` describes.

use cyclometer::Host;
use cyclometer_output::{Json, document, reason_fields, value_fields};
use cyclometer_profile::engine::profile::Profile;
use cyclometer_profile::memory::{ContendedLine, Data, Figures, Latency, Listed, MemoryLevel};
use cyclometer_profile::{CodePlace, MemoryAccesses};

pub(super) fn report(report: &MemoryAccesses, profile: &Profile, listed: Option<&[Listed<'_>]>) -> Json {
    let json = accesses_json(document(&Host::current()), report)
        .with("lost", profile.dropped)
        .with("throttled", profile.throttled);
    listed.into_iter().fold(json, |json, listed| json.with("dump", Json::list(listed.iter().map(sample))))
}

/// Adds the keys of the sums to `json`.
pub(crate) fn accesses_json(json: Json, report: &MemoryAccesses) -> Json {
    let events = report.events().iter().map(|(name, samples)| named(name).with("samples", *samples));
    let tlb = report.tlb().ok();
    let tlb = Json::object()
        .with("samples", tlb.map(|tlb| tlb.samples))
        .with("misses", tlb.map(|tlb| tlb.misses))
        .with("miss_share", tlb.map(|tlb| tlb.miss_share));
    let page_sizes = report
        .page_sizes()
        .iter()
        .map(|(bytes, samples)| Json::object().with("bytes", *bytes).with("samples", *samples));
    let lines =
        report.lines().iter().map(|row| figures(code(&row.code), &row.figures).with("data", data(&row.data)));
    let rows =
        report.data().iter().map(|row| figures(data(&row.data), &row.figures).with("code", code(&row.code)));
    let threads = report.threads().iter().map(|row| {
        let ids = Json::object().with("name", row.name.as_deref()).with("process", row.process.0);
        figures(ids.with("thread", row.thread.0), &row.figures)
    });
    let nodes = report.nodes().unwrap_or_default().iter();
    let nodes =
        nodes.map(|row| figures(Json::object().with("id", row.node.map(|node| node.0)), &row.figures));
    let parts = [
        ("levels", report.levels().err()),
        ("latency", report.latency().err()),
        ("tlb", report.tlb().err()),
        ("nodes", report.nodes().err()),
        ("contended_lines", report.contended_lines().err()),
    ];
    let unavailable = parts.into_iter().filter(|(_, reason)| reason.is_some());
    json.with("origin", report.origin().name())
        .with("events", Json::list(events))
        .with("samples", report.samples())
        .with("accesses", report.figures().samples)
        .with("total", value_fields("accesses", report.total()))
        .with("levels", levels(report))
        .with("latency", latency(report.latency().ok()))
        .with("tlb", tlb)
        .with("page_sizes", Json::list(page_sizes))
        .with("lines", Json::list(lines))
        .with("data", Json::list(rows))
        .with("threads", Json::list(threads))
        .with("nodes", Json::list(nodes))
        .with(
            "contended_lines",
            Json::list(report.contended_lines().unwrap_or_default().iter().map(contended)),
        )
        .with("unavailable", Json::list(unavailable.map(|(name, reason)| reason_fields(named(name), reason))))
        .with(
            "warnings",
            Json::list(report.warnings().map(|reason| reason_fields(Json::object(), Some(reason)))),
        )
}

fn named(name: &str) -> Json {
    Json::object().with("name", name)
}

fn code(code: &CodePlace) -> Json {
    code.fields(Json::object())
}

fn data(data: &Data) -> Json {
    named(&data.name)
        .with("kind", data.kind.name())
        .with("module", data.module.as_deref())
        .with("size", data.size)
}

/// As text, since many readers round a number above 2^53.
fn address(address: u64) -> String {
    format!("{address:#x}")
}

fn figures(json: Json, figures: &Figures) -> Json {
    let nodes = figures
        .nodes
        .iter()
        .map(|(node, samples)| Json::object().with("id", node.0).with("samples", *samples));
    json.with("samples", figures.samples)
        .with("loads", figures.loads)
        .with("stores", figures.stores)
        .with("share", figures.share)
        .with("latency_share", figures.latency_share)
        .with("mean_latency", figures.mean_latency)
        .with("l1_misses", figures.l1_misses)
        .with("tlb_misses", figures.tlb_misses)
        .with("local", figures.local)
        .with("remote", figures.remote)
        .with("nodes", Json::list(nodes))
}

/// Where there are any, they account for every sample.
fn levels(report: &MemoryAccesses) -> Json {
    let Ok(levels) = report.levels() else { return Json::List(Vec::new()) };
    let rows = levels.iter().map(|row| {
        figures(named(row.level.name()), &row.figures)
            .with("load_share", row.load_share)
            .with("store_share", row.store_share)
    });
    let others = report.samples_without_access();
    Json::list(rows.chain((others > 0).then(|| named("no access").with("samples", others))))
}

fn latency(latency: Option<&Latency>) -> Json {
    let buckets = latency.into_iter().flat_map(|latency| &latency.histogram).map(|bucket| {
        let range = Json::object().with("low", *bucket.cycles.start()).with("high", *bucket.cycles.end());
        range.with("samples", bucket.samples).with("share", bucket.share)
    });
    Json::object()
        .with("of", latency.map(|latency| latency.kind.name()))
        .with("samples", latency.map_or(0, |latency| latency.samples))
        .with("min", latency.map(|latency| latency.min))
        .with("p50", latency.map(|latency| latency.p50))
        .with("p90", latency.map(|latency| latency.p90))
        .with("p99", latency.map(|latency| latency.p99))
        .with("max", latency.map(|latency| latency.max))
        .with("histogram", Json::list(buckets))
}

fn contended(line: &ContendedLine) -> Json {
    let touches = line.touches.iter().map(|touch| {
        Json::object()
            .with("offset", touch.offset)
            .with("thread", touch.thread.0)
            .with("loads", touch.loads)
            .with("stores", touch.stores)
            .with("transfers", touch.transfers)
            .with("data", data(&touch.data))
            .with("offset_in_data", touch.offset_in_data)
            .with("code", code(&touch.code))
    });
    Json::object()
        .with("address", address(line.address))
        .with("process", line.process.map(|process| process.0))
        .with("sharing", line.sharing.name())
        .with("samples", line.samples)
        .with("transfers", line.transfers)
        .with("touches", Json::list(touches))
}

fn sample(sample: &Listed<'_>) -> Json {
    let provenance = sample.provenance;
    Json::object()
        .with("time_ns", sample.time.map(|time| time.0))
        .with("process", sample.task.process.0)
        .with("thread", sample.task.thread.0)
        .with("ip", sample.instruction.map(|ip| address(ip.0)))
        .with("address", sample.address.map(|data| address(data.0)))
        .with("access", provenance.kind.map(|kind| kind.name()))
        .with("level", (provenance.level != MemoryLevel::Unknown).then(|| provenance.level.name()))
        .with("latency", sample.latency)
        .with("tlb_miss", provenance.missed_tlb)
        .with("locked", provenance.is_locked)
        .with("transfer", provenance.transfer.map(|transfer| transfer.name()))
        .with("node", sample.node.map(|node| node.0))
        .with("cpu_node", sample.cpu_node.map(|node| node.0))
        .with("data", data(sample.data))
        .with("code", code(&sample.code))
}
