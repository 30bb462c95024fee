//! The text of `topo`. Like things share a row, so its length follows a machine's variety and not its size.

use std::collections::BTreeSet;

use cyclometer::topology::{Cache, Cpu, Pmu, Topology};
use cyclometer::{CpuSet, Unit};
use cyclometer_output::Align::{Left, Right};
use cyclometer_output::{Table, printable};

use super::figures::{bytes, counted, cpu_list, index_list, shown};

/// With more nodes the matrix of distances is too wide.
const MOST_COLUMNS: usize = 16;
const MOST_PMU_NAMES: usize = 4;

pub(super) fn render(topology: &Topology, lists_cpus: bool) -> String {
    let mut sections =
        vec![summary(topology), kinds(topology), caches(topology), nodes(topology), pmus(topology)];
    sections.extend(lists_cpus.then(|| each_cpu(topology)));
    sections.push(topology.notes.iter().map(|note| format!("note: {}\n", printable(note))).collect());
    sections.retain(|section| !section.is_empty());
    sections.join("\n")
}

fn summary(topology: &Topology) -> String {
    let groups = topology.processor_groups.len();
    let counts = [
        (topology.packages.len(), "package"),
        (topology.nodes.len(), "node"),
        (if groups > 1 { groups } else { 0 }, "processor group"),
        (topology.cores.len(), "core"),
        (topology.cpus.len(), "CPU"),
    ];
    let counts = counts.into_iter().filter(|(count, _)| *count > 0).map(|(count, noun)| counted(count, noun));
    let mut counts = counts.collect::<Vec<_>>().join(", ");
    if !topology.offline.is_empty() {
        counts += &format!("; offline: {}", cpu_list(&topology.offline));
    }
    let sizes = [
        (topology.memory_bytes, "of memory"),
        (topology.page_bytes, "pages"),
        (topology.line_bytes, "cache lines"),
    ];
    let sizes: Vec<String> =
        sizes.into_iter().filter_map(|(size, what)| Some(format!("{} {what}", bytes(size?)))).collect();
    let lines = [topology.model.clone().unwrap_or_default(), counts, sizes.join(", ")];
    lines.iter().filter(|line| !line.is_empty()).map(|line| format!("{}\n", printable(line))).collect()
}

/// The different values of one of the CPUs' indices.
fn distinct(topology: &Topology, cpus: &CpuSet, index: impl Fn(&Cpu) -> Option<usize>) -> BTreeSet<usize> {
    cpus.iter().filter_map(|cpu| index(topology.cpu(cpu)?)).collect()
}

fn cell(value: Option<impl ToString>) -> String {
    value.map(|value| value.to_string()).unwrap_or_default()
}

fn kinds(topology: &Topology) -> String {
    let mut table = Table::new([
        ("kind", Left),
        ("model", Left),
        ("cores", Right),
        ("up to", Right),
        ("capacity", Right),
        ("CPUs", Left),
    ]);
    for kind in &topology.kinds {
        table.row([
            kind.name.clone(),
            cell(kind.model.as_ref()),
            cell(Some(distinct(topology, &kind.cpus, |cpu| cpu.core).len()).filter(|&cores| cores > 0)),
            cell(kind.top_hertz.map(|hertz| shown(&Unit::Hertz, hertz))),
            cell(
                kind.capacity.filter(|_| topology.kinds.iter().any(|other| other.capacity != kind.capacity)),
            ),
            cpu_list(&kind.cpus),
        ]);
    }
    table.to_string()
}

/// Like items together, in the order in which they first come.
fn gather<T, K: PartialEq>(items: impl Iterator<Item = T>, key: impl Fn(&T) -> K) -> Vec<(K, Vec<T>)> {
    let mut groups: Vec<(K, Vec<T>)> = Vec::new();
    for item in items {
        let key = key(&item);
        match groups.iter_mut().find(|(known, _)| *known == key) {
            Some((_, group)) => group.push(item),
            None => groups.push((key, vec![item])),
        }
    }
    groups
}

fn caches(topology: &Topology) -> String {
    let mut table = Table::new([
        ("cache", Left),
        ("count", Right),
        ("size", Right),
        ("ways", Right),
        ("line", Right),
        ("one for", Left),
        ("kind", Left),
    ]);
    let shape = |cache: &&Cache| (cache.name(), cache.bytes, cache.ways, cache.line_bytes);
    let has_odd_lines = topology
        .caches
        .iter()
        .any(|cache| cache.line_bytes.is_some() && cache.line_bytes != topology.line_bytes);
    let mut caches: Vec<&Cache> = topology.caches.iter().collect();
    let fastest_kind = |cache: &Cache| distinct(topology, &cache.cpus, |cpu| Some(cpu.kind)).pop_first();
    caches.sort_by_cached_key(|cache| (cache.level, cache.contents, fastest_kind(cache)));
    for ((name, size, ways, line), alike) in gather(caches.into_iter(), shape) {
        let (noun, index): (_, fn(&Cpu) -> Option<usize>) = if topology.cores.is_empty() {
            ("CPU", |cpu| Some(cpu.id.0 as usize))
        } else {
            ("core", |cpu| cpu.core)
        };
        let sharers = || alike.iter().map(|cache| distinct(topology, &cache.cpus, index).len());
        let (least, most) = (sharers().min().unwrap_or(0), sharers().max().unwrap_or(0));
        let cpus: CpuSet = alike.iter().flat_map(|cache| cache.cpus.iter()).collect();
        let kinds = distinct(topology, &cpus, |cpu| Some(cpu.kind));
        let names = kinds.iter().filter(|_| kinds.len() < topology.kinds.len());
        table.row([
            name,
            alike.len().to_string(),
            cell(size.map(bytes)),
            cell(ways),
            cell(line.filter(|_| has_odd_lines).map(bytes)),
            if least == most { counted(most, noun) } else { format!("{least} to {}", counted(most, noun)) },
            names.map(|&kind| topology.kinds[kind].name.as_str()).collect::<Vec<_>>().join(", "),
        ]);
    }
    table.to_string()
}

fn nodes(topology: &Topology) -> String {
    let nodes = &topology.nodes;
    if nodes.len() < 2 && nodes.iter().all(|node| node.cpus.len() == topology.cpus.len()) {
        return packages(topology);
    }
    let has_matrix = (2..=MOST_COLUMNS).contains(&nodes.len());
    let fixed = [("node", Right), ("package", Left), ("CPUs", Left), ("memory", Right), ("its cache", Right)];
    let mut columns = Vec::from(fixed.map(|(header, align)| (header.to_owned(), align)));
    if has_matrix {
        let lead = |index| if index == 0 { "distance to " } else { "" };
        columns.extend(
            nodes.iter().enumerate().map(|(index, node)| (format!("{}{}", lead(index), node.id), Right)),
        );
    } else {
        columns.push(("distance to others".to_owned(), Left));
    }
    let mut table = Table::new(columns);
    for (own, node) in nodes.iter().enumerate() {
        let packages =
            distinct(topology, &node.cpus, |cpu| cpu.package.filter(|_| topology.packages.len() > 1));
        let mut row = vec![
            node.id.to_string(),
            index_list(packages.into_iter()),
            if node.cpus.is_empty() { "none".to_owned() } else { cpu_list(&node.cpus) },
            cell(node.memory_bytes.map(|size| if size == 0 { "none".to_owned() } else { bytes(size) })),
            cell(node.memory_cache_bytes.map(bytes)),
        ];
        if has_matrix {
            row.extend(node.distances.iter().map(u32::to_string));
        } else {
            let others =
                || node.distances.iter().enumerate().filter(|(to, _)| *to != own).map(|(_, cost)| cost);
            row.extend(others().min().zip(others().max()).map(|(least, most)| format!("{least} to {most}")));
        }
        table.row(row);
    }
    table.to_string()
}

/// For a machine whose packages the nodes do not show.
fn packages(topology: &Topology) -> String {
    let mut table = Table::new([("package", Right), ("CPUs", Left)]);
    if (2..=8).contains(&topology.packages.len()) {
        for (index, cpus) in topology.packages.iter().enumerate() {
            table.row([index.to_string(), cpu_list(cpus)]);
        }
    }
    table.to_string()
}

fn pmus(topology: &Topology) -> String {
    let mut table = Table::new([("PMU", Left), ("counts", Left)]);
    let mut groups = gather(topology.pmus.iter(), |pmu| (pmu.is_core, &pmu.cpus));
    groups.sort_by_key(|((is_core, cpus), _)| (!is_core, cpus.iter().next()));
    for ((is_core, cpus), alike) in groups {
        // Servers have dozens of numbered instances of each device.
        let family = |pmu: &&Pmu| pmu.name.split(|letter: char| letter.is_ascii_digit()).collect::<String>();
        let name = |(family, instances): &(String, Vec<&Pmu>)| match instances[..] {
            [only] => only.name.clone(),
            _ => format!("{} ×{}", family.trim_end_matches('_'), instances.len()),
        };
        let families = gather(alike.into_iter(), family);
        let mut names = families.iter().take(MOST_PMU_NAMES).map(name).collect::<Vec<_>>().join(", ");
        if families.len() > MOST_PMU_NAMES {
            names += &format!(" and {} more", families.len() - MOST_PMU_NAMES);
        }
        let place = format!("CPU{} {}", if cpus.len() == 1 { "" } else { "s" }, cpu_list(cpus));
        table.row([
            names,
            match is_core {
                _ if cpus.is_empty() => "no online CPU".to_owned(),
                true => place,
                false => format!("shared hardware, read on {place}"),
            },
        ]);
    }
    table.to_string()
}

fn each_cpu(topology: &Topology) -> String {
    let mut table =
        Table::new([("CPU", Right), ("core", Right), ("package", Right), ("node", Right), ("kind", Left)]);
    for cpu in &topology.cpus {
        let kind = topology.kinds[cpu.kind].name.clone();
        table.row([cpu.id.to_string(), cell(cpu.core), cell(cpu.package), cell(cpu.node), kind]);
    }
    table.to_string()
}
