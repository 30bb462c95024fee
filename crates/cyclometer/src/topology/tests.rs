//! Synthetic trees and dumps, for what the corpus lacks.

use std::fs;

use cyclometer_testkit::Scratch;

use super::*;

/// Paths are under `sys/devices/`, unless they start with `/`.
struct Saved(Scratch);

impl Default for Saved {
    fn default() -> Self {
        Self(Scratch::in_memory())
    }
}

impl Saved {
    fn file(self, path: &str, text: &str) -> Self {
        let path =
            self.0.path().join(path.strip_prefix('/').map_or(format!("sys/devices/{path}"), String::from));
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, format!("{text}\n")).unwrap();
        self
    }

    /// A word of `values` for each CPU from 0; `_` leaves its file out.
    fn each(self, file: &str, values: &str) -> Self {
        let values = values.split(' ').enumerate().filter(|(_, value)| *value != "_");
        values.fold(self, |saved, (cpu, value)| saved.file(&format!("system/cpu/cpu{cpu}/{file}"), value))
    }

    fn read(&self) -> Topology {
        Topology::from_sysfs(self.0.path()).unwrap()
    }

    fn kinds(&self) -> String {
        kinds(&self.read())
    }
}

fn kinds(topology: &Topology) -> String {
    topology.kinds.iter().map(|kind| format!("{} {}", kind.name, kind.cpus)).collect::<Vec<_>>().join("; ")
}

fn lists(sets: &[CpuSet]) -> Vec<String> {
    sets.iter().map(CpuSet::to_string).collect()
}

const MIDR: &str = "regs/identification/midr_el1";
const TOP: &str = "cpufreq/cpuinfo_max_freq";

#[test]
fn capacity_parts_cores_of_one_design_unless_it_is_only_a_boost() {
    let by_capacity = |values| Saved::default().each("cpu_capacity", values).kinds();
    assert_eq!(by_capacity("378 378 871 1024"), "performance 3; middle 2; efficiency 0-1");
    assert_eq!(by_capacity("718 997 731 1017 1024"), "performance 1,3-4; efficiency 0,2");
    assert_eq!(by_capacity("1024 _ 400"), "performance 0; efficiency 2");
    assert_eq!(Saved::default().each("online", "1 1").each("cpu_capacity", "400 _").kinds(), "uniform 0-1");
}

#[test]
fn a_little_core_is_the_efficient_one_even_at_a_higher_clock() {
    let saved =
        Saved::default().each(MIDR, "0x410fd034 0x410fd033 0x410fd092").each(TOP, "1900000 1900000 1800000");
    assert_eq!(saved.kinds(), "performance 2; efficiency 0-1");
    assert_eq!(saved.read().kinds[0].model.as_deref(), Some("Cortex-A73"));
}

#[test]
fn designs_that_nothing_ranks_are_not_called_fast_or_slow() {
    let block = |cpu, part| format!("processor\t: {cpu}\nCPU implementer\t: 0x4e\nCPU part\t: {part}\n\n");
    let saved = Saved::default().file("/proc/cpuinfo", &(block(0, "0x003") + &block(1, "0x004")));
    assert_eq!(saved.kinds(), "kind-1 0; kind-2 1");
}

#[test]
fn asahi_has_a_pmu_for_each_kind() {
    let saved = Saved::default()
        .each(MIDR, "0x611f0221 0x611f0221 0x611f0231")
        .each("cpu_capacity", "493 493 1024")
        .file("/sys/bus/event_source/devices/apple_icestorm_pmu/cpus", "0-1")
        .file("apple_firestorm_pmu/cpus", "2-3")
        .file("arm_dsu_0/type", "9")
        .file("arm_dsu_0/cpumask", "0")
        .file("software/type", "1");
    let topology = saved.read();
    assert_eq!(kinds(&topology), "performance 2; efficiency 0-1");
    assert_eq!(topology.kinds[1].model.as_deref(), Some("Icestorm"));
    let pmus: Vec<_> =
        topology.pmus.iter().map(|pmu| format!("{} {} {}", pmu.name, pmu.is_core, pmu.cpus)).collect();
    assert_eq!(pmus, ["apple_firestorm_pmu true 2", "apple_icestorm_pmu true 0-1", "arm_dsu_0 false 0"]);
}

#[test]
fn intels_pmus_rank_its_cores_with_no_frequencies() {
    let saved = Saved::default().file("system/cpu/online", "0-5").file("cpu_atom/cpus", "2-3");
    let saved = saved.file("cpu_core/cpus", "0-1").file("cpu_lowpower/cpus", "4-5");
    assert_eq!(saved.kinds(), "performance 0-1; middle 2-3; efficiency 4-5");
}

#[test]
fn kinds_from_frequency_alone_come_with_a_note() {
    let topology = Saved::default().each(TOP, "5100000 3300000").read();
    assert_eq!(kinds(&topology), "performance 0; efficiency 1");
    assert!(topology.notes[0].contains("frequency alone"));
}

#[test]
fn packages_of_different_books_are_not_merged() {
    let saved =
        Saved::default().each("topology/physical_package_id", "0 0 0 1").each("topology/book_id", "1 1 2 2");
    let topology = saved.each("topology/core_id", "0 0 1 0").read();
    assert_eq!(lists(&topology.packages), ["0-1", "2", "3"]);
    assert_eq!(lists(&topology.cores), ["0-1", "2", "3"]);
}

#[test]
fn nodes_may_be_sparse_empty_and_at_odds() {
    let topology = Saved::default()
        .file("system/cpu/online", "0-1,33")
        .file("system/node/node2/cpumap", "00000002,00000003")
        .file("system/node/node2/meminfo", "\nNode 2 MemTotal:  0 kB")
        .file("system/node/node2/distance", "10 20 30")
        .file("system/node/node10/cpulist", "33")
        .file("system/cpu/cpu33/node10", "")
        .file("system/node/node255/meminfo", "Node 255 MemTotal:  2048 kB\nNode 255 MemFree: 1 kB")
        .file("system/node/node255/distance", "30 10")
        .read();
    let nodes: Vec<_> = topology
        .nodes
        .iter()
        .map(|node| format!("{} [{}] {:?} {:?}", node.id, node.cpus, node.memory_bytes, node.distances))
        .collect();
    assert_eq!(nodes, ["2 [0-1] Some(0) [10, 20, 30]", "10 [33] None []", "255 [] Some(2097152) []"]);
    assert_eq!(topology.node_of(CpuId(33)), Some(NodeId(10)));
}

#[test]
fn nonsense_in_any_file_leaves_the_cpus() {
    let files = [
        MIDR,
        TOP,
        "cpu_capacity",
        "topology/thread_siblings",
        "topology/core_siblings_list",
        "topology/core_id",
        "topology/physical_package_id",
        "cache/index0/size",
        "cache/index0/shared_cpu_map",
        "cache/index1/level",
    ];
    for junk in ["", "-1", "18446744073709551615", "99999999999G", "0-65535", "ffffffffffffffff,,", "é\u{1b}"]
    {
        let mut saved =
            Saved::default().each("cache/index0/type", "Data Data").each("cache/index0/level", "1 1");
        saved = files.iter().fold(saved, |saved, file| saved.each(file, &format!("{junk} 1")));
        for file in ["cpumap", "distance", "meminfo", "memory_side_cache/index1/size"] {
            saved = saved.file(&format!("system/node/node0/{file}"), junk);
        }
        assert_eq!(saved.read().cpus.iter().map(|cpu| cpu.id.0).collect::<Vec<_>>(), [0, 1], "{junk}");
    }
}

#[test]
fn a_mac_may_have_three_levels() {
    let level = |rank, name, cpus| {
        format!("hw.perflevel{rank}.name = {name}\r\nhw.perflevel{rank}.physicalcpu = {cpus}\r\n")
    };
    let dump = [level(0, "Super", 2), level(1, "Performance", 4), level(2, "Efficiency", 6)].concat();
    assert_eq!(kinds(&Topology::from_sysctl(&dump).unwrap()), "super 10-11; performance 6-9; efficiency 0-5");
    for (line, complaint) in [("hw.ncpu: 16", "have 12 CPUs"), ("hw.nperflevels: 4", "3 of the 4")] {
        assert!(Topology::from_sysctl(&(dump.clone() + line)).unwrap_err().to_string().contains(complaint));
    }
    assert!(Topology::from_sysctl("hw.ncpu: 18446744073709551615").is_err());
}

#[test]
fn an_intel_mac_shares_caches_as_its_configuration_says() {
    let dump = "hw.logicalcpu: 8\nhw.physicalcpu: 4\nhw.packages: 1\nhw.cacheconfig: 8 2 2 8 0\n\
                hw.l1dcachesize: 32768\nhw.l2cachesize: 262144\nhw.l3cachesize: 8388608";
    let topology = Topology::from_sysctl(dump).unwrap();
    assert_eq!(lists(&topology.cores), ["0-1", "2-3", "4-5", "6-7"]);
    let count = |level| topology.caches.iter().filter(|cache| cache.level == level).count();
    assert_eq!([1, 2, 3].map(count), [4, 4, 1]);
}
