//! The document of `topo --json`, described by `schema/topo.schema.json`.

use std::path::Path;

use cyclometer::topology::{Cache, CoreKind, Cpu, Node, Pmu, Topology};
use cyclometer::{CpuSet, Host};
use cyclometer_output::{Json, document};

pub(super) fn render(topology: &Topology, saved: Option<&Path>) -> Json {
    let cpu = |cpu: &Cpu| {
        Json::object()
            .with("id", cpu.id.0)
            .with("node", cpu.node.map(|node| node.0))
            .with("kind", topology.kinds[cpu.kind].name.as_str())
            .with("core", cpu.core)
            .with("package", cpu.package)
    };
    let numbered = |sets: &[CpuSet]| {
        Json::list(
            sets.iter().enumerate().map(|(id, cpus)| Json::object().with("id", id).with("cpus", ids(cpus))),
        )
    };
    document(&Host::current())
        .with("saved", saved.map(|path| path.display().to_string()))
        .with("model", topology.model.as_deref())
        .with("memory_bytes", topology.memory_bytes)
        .with("page_bytes", topology.page_bytes)
        .with("line_bytes", topology.line_bytes)
        .with("notes", Json::list(topology.notes.iter().map(String::as_str)))
        .with("kinds", Json::list(topology.kinds.iter().map(kind)))
        .with("nodes", Json::list(topology.nodes.iter().map(node)))
        .with("pmus", Json::list(topology.pmus.iter().map(pmu)))
        .with("processor_groups", numbered(&topology.processor_groups))
        .with("packages", numbered(&topology.packages))
        .with("cores", numbered(&topology.cores))
        .with("caches", Json::list(topology.caches.iter().map(cache)))
        .with("offline", ids(&topology.offline))
        .with("cpus", Json::list(topology.cpus.iter().map(cpu)))
}

fn ids(cpus: &CpuSet) -> Json {
    Json::list(cpus.iter().map(|cpu| cpu.0))
}

fn kind(kind: &CoreKind) -> Json {
    Json::object()
        .with("name", kind.name.as_str())
        .with("model", kind.model.as_deref())
        .with("top_hertz", kind.top_hertz)
        .with("capacity", kind.capacity)
        .with("cpus", ids(&kind.cpus))
}

fn node(node: &Node) -> Json {
    Json::object()
        .with("id", node.id.0)
        .with("memory_bytes", node.memory_bytes)
        .with("memory_cache_bytes", node.memory_cache_bytes)
        .with("distances", (!node.distances.is_empty()).then(|| Json::list(node.distances.iter().copied())))
        .with("cpus", ids(&node.cpus))
}

fn pmu(pmu: &Pmu) -> Json {
    Json::object().with("name", pmu.name.as_str()).with("core", pmu.is_core).with("cpus", ids(&pmu.cpus))
}

fn cache(cache: &Cache) -> Json {
    Json::object()
        .with("name", cache.name())
        .with("level", u32::from(cache.level))
        .with("bytes", cache.bytes)
        .with("line_bytes", cache.line_bytes)
        .with("ways", cache.ways)
        .with("cpus", ids(&cache.cpus))
}
