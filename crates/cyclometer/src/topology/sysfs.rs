//! Linux's topology, from any kernel since 2.6 (Documentation/ABI/stable/sysfs-devices-system-cpu and -node).

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use super::{Cache, CacheContents, CoreKind, Node, NodeId, Pmu, Topology, models};
use crate::ids::HIGHEST_CPU;
use crate::pin::kinds::{self, CAPACITY, TOP_KILOHERTZ};
use crate::pin::tree::{self, CPUS, PMU_DIRECTORIES, Tree};
use crate::{CpuId, CpuSet, Error};

const NODES: &str = "sys/devices/system/node";

/// PMUs that are in every core, and so list no CPUs.
const IN_EVERY_CORE: [&str; 5] = ["cpu", "cpum_cf", "cpum_sf", "ibs_fetch", "ibs_op"];

pub(super) fn read(root: &Path) -> Result<Topology, Error> {
    let tree = Tree::at(root);
    let online = tree.online();
    let Some(first) = online.iter().next() else {
        return Err(Error::target(format!("{:?} shows no online CPU", root.join(CPUS))));
    };
    let reader = Reader { tree, online };
    let (tree, mut notes) = (&reader.tree, Vec::new());
    let (kinds, nodes) = (reader.kinds(&mut notes), reader.nodes(&mut notes));
    let present = tree.list(&format!("{CPUS}/present"));
    let present = present.unwrap_or_else(|| tree.numbered(CPUS, "cpu").into_iter().map(CpuId).collect());
    let of_nodes = nodes.iter().try_fold(0_u64, |sum, node| sum.checked_add(node.memory_bytes?));
    let sized = |file, key| size(tree::field(&tree.text(file)?, key)?);
    let topology = Topology {
        model: models::of_processor(tree, first),
        offline: present.iter().filter(|&cpu| !reader.online.contains(cpu)).collect(),
        packages: reader.packages(),
        cores: reader.cores(),
        caches: reader.caches(),
        pmus: reader.pmus(),
        memory_bytes: of_nodes.filter(|&bytes| bytes > 0).or_else(|| sized("proc/meminfo", "MemTotal")),
        // No file of the kernel's gives it, so hwloc's gathering script writes it down.
        page_bytes: sized("proc/hwloc-nofile-info", "PageSize"),
        line_bytes: tree.cpu_field(first, "clflush size").and_then(size),
        kinds,
        nodes,
        notes,
        ..Topology::empty()
    };
    Ok(topology.indexed())
}

struct Reader {
    tree: Tree,
    online: CpuSet,
}

impl Reader {
    fn only_online(&self, cpus: &CpuSet) -> CpuSet {
        cpus.iter().filter(|&cpu| self.online.contains(cpu)).collect()
    }

    /// The online CPUs of a list, or on old kernels of a mask.
    fn set(&self, directory: &str, list: &str, mask: &str) -> Option<CpuSet> {
        let listed = self.tree.list(&format!("{directory}/{list}")).filter(|cpus| !cpus.is_empty());
        let cpus = listed.or_else(|| parse_mask(&self.tree.text(&format!("{directory}/{mask}"))?))?;
        Some(self.only_online(&cpus))
    }

    /// The first of `names` that the kernel has. A set without the CPU itself is a firmware's mistake.
    fn siblings(&self, cpu: CpuId, names: [&str; 2]) -> Option<CpuSet> {
        let directory = format!("{CPUS}/cpu{cpu}/topology");
        let read = |name: &&str| self.set(&directory, &format!("{name}_list"), name);
        names.iter().filter_map(read).find(|cpus| cpus.contains(cpu))
    }

    fn threads(&self, cpu: CpuId) -> Option<CpuSet> {
        self.siblings(cpu, ["thread_siblings", "core_cpus"])
    }

    /// From sysfs, or else from x86's `cpuinfo`.
    fn id(&self, cpu: CpuId, file: &str, key: &str) -> Option<u64> {
        let from_cpuinfo = || tree::number(self.tree.cpu_field(cpu, key)?);
        self.tree.cpu_number(cpu, &format!("topology/{file}")).or_else(from_cpuinfo)
    }

    /// CPUs with no key are in no group.
    fn grouped<K: Ord>(&self, key: impl Fn(CpuId) -> Option<K>) -> Vec<CpuSet> {
        let mut groups: BTreeMap<K, Vec<CpuId>> = BTreeMap::new();
        for (cpu, key) in self.online.iter().filter_map(|cpu| Some((cpu, key(cpu)?))) {
            groups.entry(key).or_default().push(cpu);
        }
        groups.into_values().map(CpuSet::from_iter).collect()
    }

    fn packages(&self) -> Vec<CpuSet> {
        self.grouped(|cpu| match self.id(cpu, "physical_package_id", "physical id") {
            // On s390 the numbers start again in each book and drawer.
            Some(id) => {
                let within =
                    ["topology/drawer_id", "topology/book_id"].map(|file| self.tree.cpu_number(cpu, file));
                Some(Group::Numbered(within, id))
            }
            None => self.siblings(cpu, ["core_siblings", "package_cpus"])?.iter().next().map(Group::LedBy),
        })
    }

    /// Core numbers repeat from one cluster or die to the next, so siblings come first.
    fn cores(&self) -> Vec<CpuSet> {
        self.grouped(|cpu| match self.threads(cpu) {
            Some(threads) => threads.iter().next().map(Group::LedBy),
            None => {
                let within =
                    [self.id(cpu, "physical_package_id", "physical id"), self.id(cpu, "die_id", "die")];
                Some(Group::Numbered(within, self.id(cpu, "core_id", "core id")?))
            }
        })
    }

    fn kinds(&self, notes: &mut Vec<String>) -> Vec<CoreKind> {
        let (kinds, is_by_frequency) = kinds::kinds(&self.tree, &self.online);
        if is_by_frequency {
            notes.push("the kinds of core are told apart by their top frequency alone".to_owned());
        }
        let described = kinds.into_iter().map(|kind| {
            let most = |file| kind.cpus.iter().filter_map(|cpu| self.tree.cpu_number(cpu, file)).max();
            let (kilohertz, capacity) = (most(TOP_KILOHERTZ).filter(|&top| top > 0), most(CAPACITY));
            let model = kind.cpus.iter().next().and_then(|cpu| models::of_core(&self.tree, cpu));
            let top_hertz = kilohertz.and_then(|top| top.checked_mul(1000));
            CoreKind { model, top_hertz, capacity, ..CoreKind::new(kind.name, kind.cpus) }
        });
        described.collect()
    }

    fn caches(&self) -> Vec<Cache> {
        let (mut caches, mut covered) = (Vec::new(), BTreeSet::new());
        for cpu in self.online.iter() {
            for index in self.tree.numbered(&format!("{CPUS}/cpu{cpu}/cache"), "index") {
                let directory = format!("{CPUS}/cpu{cpu}/cache/index{index}");
                let text = |file: &str| self.tree.text(&format!("{directory}/{file}"));
                let contents = match text("type").as_deref() {
                    Some("Data") => CacheContents::Data,
                    Some("Instruction") => CacheContents::Instructions,
                    Some("Unified") => CacheContents::Unified,
                    _ => continue,
                };
                let level = text("level").and_then(|level| level.parse::<u8>().ok());
                let Some(level) = level.filter(|&level| !covered.contains(&(level, contents, cpu))) else {
                    continue;
                };
                // Old kernels on POWER and Itanium leave the mask of a core's own cache empty.
                let cpus = self.set(&directory, "shared_cpu_list", "shared_cpu_map");
                let cpus = cpus.filter(|cpus| cpus.contains(cpu)).or_else(|| self.threads(cpu));
                let cpus = cpus.unwrap_or_else(|| CpuSet::from_iter([cpu]));
                covered.extend(cpus.iter().map(|cpu| (level, contents, cpu)));
                let [bytes, line_bytes, ways] = ["size", "coherency_line_size", "ways_of_associativity"]
                    .map(|file| size(&text(file)?).filter(|&figure| figure > 0));
                caches.push(Cache { level, contents, bytes, line_bytes, ways, cpus });
            }
        }
        caches
    }

    fn nodes(&self, notes: &mut Vec<String>) -> Vec<Node> {
        let listed = |file| -> Vec<u32> {
            self.tree.list(&format!("{NODES}/{file}")).iter().flat_map(CpuSet::iter).map(|id| id.0).collect()
        };
        let mut ids = self.tree.numbered(NODES, "node");
        ids.sort_unstable();
        ids.dedup();
        let claim = |id| self.set(&format!("{NODES}/node{id}"), "cpulist", "cpumap").unwrap_or_default();
        let claims: Vec<CpuSet> = ids.iter().map(claim).collect();
        let (mut members, mut strays) = (vec![Vec::new(); ids.len()], Vec::new());
        for cpu in self.online.iter().filter(|_| !ids.is_empty()) {
            let claimants: Vec<usize> = (0..ids.len()).filter(|&index| claims[index].contains(cpu)).collect();
            // The CPU's own link settles it where no node claims it, or several do.
            let linked = || {
                let links = self.tree.numbered(&format!("{CPUS}/cpu{cpu}"), "node");
                ids.iter().position(|id| links.contains(id))
            };
            match if claimants.len() == 1 { None } else { linked() }.or(claimants.first().copied()) {
                Some(index) => members[index].push(cpu),
                None => strays.push(cpu),
            }
        }
        if !strays.is_empty() {
            notes.push(format!("{} of the CPUs are in no online node", strays.len()));
        }
        let possible = listed("possible");
        let node = |(&id, cpus): (&u32, Vec<CpuId>)| {
            let text = |file: &str| self.tree.text(&format!("{NODES}/node{id}/{file}"));
            let memory = |info: String| size(info.split_once("MemTotal:")?.1.lines().next()?);
            let caches = self.tree.numbered(&format!("{NODES}/node{id}/memory_side_cache"), "index");
            let cache = |index| size(&text(&format!("memory_side_cache/index{index}/size"))?);
            Node {
                memory_bytes: text("meminfo").and_then(memory),
                memory_cache_bytes: caches.into_iter().filter_map(cache).reduce(u64::saturating_add),
                distances: text("distance")
                    .and_then(|row| distances(&row, &ids, &possible))
                    .unwrap_or_default(),
                ..Node::new(NodeId(id), cpus.into_iter().collect())
            }
        };
        ids.iter().zip(members).map(node).collect()
    }

    fn pmus(&self) -> Vec<Pmu> {
        let mut pmus = BTreeMap::new();
        for directory in PMU_DIRECTORIES {
            for name in self.tree.entries(directory) {
                let has_type = self.tree.number(&format!("{directory}/{name}/type")).is_some();
                let (is_core, cpus) = match self.tree.list(&format!("{directory}/{name}/cpumask")) {
                    Some(cpus) if has_type => (name.starts_with("arm_spe"), cpus),
                    None if has_type && IN_EVERY_CORE.contains(&name.as_str()) => (true, self.online.clone()),
                    _ => continue,
                };
                pmus.insert(name, (is_core, cpus));
            }
        }
        pmus.extend(self.tree.core_pmus().into_iter().map(|(name, cpus)| (name, (true, cpus))));
        let pmu = |(name, (is_core, cpus))| Pmu { name, is_core, cpus: self.only_online(&cpus) };
        pmus.into_iter().map(pmu).collect()
    }
}

/// What the CPUs of one package or core have in common.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum Group {
    /// A number, after those of what it lies within.
    Numbered([Option<u64>; 2], u64),
    LedBy(CpuId),
}

/// A row has a column for each online node, not for each number; or on some kernels, for each possible one.
fn distances(row: &str, ids: &[u32], possible: &[u32]) -> Option<Vec<u32>> {
    let row: Vec<u32> = row.split_whitespace().map(|cell| cell.parse().ok()).collect::<Option<_>>()?;
    let columns = [ids, possible].into_iter().find(|columns| columns.len() == row.len())?;
    ids.iter().map(|id| Some(row[columns.binary_search(id).ok()?])).collect()
}

/// Hexadecimal words of 32 bits with commas between, the highest first.
fn parse_mask(mask: &str) -> Option<CpuSet> {
    let mut cpus = Vec::new();
    for (word, first) in mask.rsplit(',').zip((0..=HIGHEST_CPU).step_by(32)) {
        let bits = u64::from_str_radix(word, 16).ok()?;
        cpus.extend((0..64).filter(|bit| bits >> bit & 1 == 1).map(|bit| CpuId(first + bit)));
    }
    Some(cpus.into_iter().collect())
}

/// As in `64`, `32K` and `16384 kB`.
fn size(text: &str) -> Option<u64> {
    let text = text.trim();
    let (digits, unit) =
        text.split_at(text.find(|letter: char| !letter.is_ascii_digit()).unwrap_or(text.len()));
    let power = ["", "K", "M", "G"]
        .iter()
        .position(|known| known.eq_ignore_ascii_case(unit.trim().trim_end_matches('B')))?;
    digits.parse::<u64>().ok()?.checked_mul(1 << (10 * power))
}
