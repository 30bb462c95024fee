//! Real machines' trees and dumps, against what hwloc and lscpu made of them.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use cyclometer_testkit::{Scratch, assert_matches_schema, corpus, has_tool};
use serde_json::Value;

use crate::program::{cyclometer, run};
use crate::{assert_agrees_with_lscpu, ids, list, set};

/// An archive, the tree in it if it has several, and: online CPUs | nodes | packages | kinds.
#[rustfmt::skip]
const TREES: [(&str, &str, &str); 18] = [
    ("hwloc/20em64t-hybrid-1p6c2t+2ca4co1t.tar.bz2", "", "0-19 | 0 | 1 | performance 0-11, efficiency 12-19"),
    ("hwloc/128arm-2pa2n8cluster4co.tar.bz2", "", "0-127 | 0-3 | 2 | uniform 0-127"),
    ("hwloc/32amd64-4s2n4c-cgroup2.tar.bz2", "", "0-31 | 0-7 | 4 | uniform 0-31"),
    ("hwloc/40intel64-4n10c+pci-conflicts.tar.bz2", "", "0-39 | 0-3 | 4 | uniform 0-39"),
    ("hwloc/offline-cpu0-node0.tar.bz2", "", "4-20 | 1 | 2 | uniform 4-20"),
    ("hwloc/16em64t-4s2c2t-offlines.tar.bz2", "", "0-1,3-4,6-12,15 | 0 | 4 | uniform 0-1,3-4,6-12,15"),
    ("hwloc/memorysidecaches.tar.bz2", "", "0-79 | 0-3 | 2 | uniform 0-79"),
    ("hwloc/nvidiagpunumanodes.tar.bz2", "", "0-15,88-103 | 0,8,250-255 | 2 | uniform 0-15,88-103"),
    ("hwloc/256ppc-8n8s4t.tar.bz2", "", "0-255 | 0-1,4-5,8-9,12-13 | 64 | uniform 0-255"),
    ("nri-plugins/test-data-sample1.tar.xz", "", "0-15 | 0 | 1 | performance 0-7, efficiency 8-15"),
    ("nri-plugins/test-data-sample2.tar.xz", "", "0-111 | 0-7 | 2 | uniform 0-111"),
    ("nri-plugins/sysfs.tar.bz2", "desktop", "0-19 | 0 | 1 | uniform 0-19"),
    ("nri-plugins/sysfs.tar.bz2", "4-socket-server-nosnc", "0-143 | 0-3 | 4 | uniform 0-143"),
    ("nri-plugins/sysfs.tar.bz2", "server", "0-111 | 0-5 | 2 | uniform 0-111"),
    ("util-linux/arm-A510-A710-A715-X3.tar.gz", "", "0-7 |  | 3 | performance 7, middle-1 5-6, middle-2 3-4, efficiency 0-2"),
    ("util-linux/x86_64-epyc_7451.tar.gz", "", "0-95 | 0-7 | 2 | uniform 0-95"),
    ("util-linux/rv64-visionfive2.tar.gz", "", "0-3 | 0 | 1 | uniform 0-3"),
    ("util-linux/rv64-milkvpioneer.tar.gz", "", "0-63 | 0-3 | 1 | uniform 0-63"),
];

fn outline(document: &Value) -> String {
    let kind = |kind: &Value| {
        let members = list(&document["cpus"]).iter().filter(|cpu| cpu["kind"] == kind["name"]);
        format!("{} {}", kind["name"].as_str().unwrap(), set(members.map(|cpu| &cpu["id"])))
    };
    let kinds: Vec<String> = list(&document["kinds"]).iter().map(kind).collect();
    let packages = list(&document["packages"]).len();
    format!("{} | {} | {packages} | {}", ids(&document["cpus"]), ids(&document["nodes"]), kinds.join(", "))
}

/// The document and the text.
fn describe(flag: &str, path: &Path) -> (Value, String) {
    let scratch = Scratch::new();
    let ran = run(cyclometer("topo").arg(flag).arg(path).arg("--json").arg(scratch.file("out")));
    assert_eq!(ran.code, Some(0), "{}", ran.stderr);
    (serde_json::from_slice(&fs::read(scratch.file("out")).unwrap()).unwrap(), ran.stdout)
}

/// These are most of the files in the archives, and none is read.
const UNREAD: &str = "cpuidle hotplug thermal_throttle power pci0* memory[0-9]* uevent number_of_sets id \
                      physical_line_partition acpi_cppc scaling_* energy_* microcode die_cpus* cluster_*";

fn unpack(archive: &Path, tree: &str) -> (Scratch, PathBuf) {
    let (scratch, mut tar) = (Scratch::in_memory(), Command::new("tar"));
    tar.args(UNREAD.split(' ').map(|name| format!("--exclude={name}"))).arg("-xf").arg(archive);
    if !tree.is_empty() {
        tar.args(["--no-anchored", tree]);
    }
    assert!(tar.current_dir(scratch.path()).status().unwrap().success());
    let root = fs::read_dir(scratch.path()).unwrap().next().unwrap().unwrap().path().join(tree);
    (scratch, root)
}

fn assert_agrees_with_lstopo(document: &Value, console: &str, name: &str) {
    let cpu = |line: &str| {
        line.trim().strip_prefix("PU L#")?.split_once("(P#")?.1.split([')', ' ']).next()?.parse().ok()
    };
    let cpus: cyclometer::CpuSet = console.lines().filter_map(cpu).map(cyclometer::CpuId).collect();
    assert_eq!(ids(&document["cpus"]), cpus, "{name}");
    let count = |object: &str| {
        console.lines().filter(|line| line.trim().starts_with(&format!("{object} L#"))).count()
    };
    assert_eq!(list(&document["cores"]).len(), count("Core"), "{name}");
    for cache in ["L1d", "L1i", "L2"] {
        let ours = list(&document["caches"]).iter().filter(|own| own["name"] == cache).count();
        assert_eq!(ours, count(&format!("{cache}Cache")), "{name} {cache}");
    }
    // hwloc orders the nodes its own way, and leaves out those of GPUs.
    let matrix = console.lines().skip_while(|line| !line.starts_with(" index")).skip(1);
    let costs =
        |row: &str| row.split_whitespace().skip(1).map(|cost| cost.parse().unwrap()).collect::<Vec<u64>>();
    let mut theirs: Vec<u64> = matrix.take_while(|line| line.starts_with(' ')).flat_map(costs).collect();
    let nodes = list(&document["nodes"]);
    if theirs.len() == nodes.len().pow(2) {
        let ours = nodes.iter().flat_map(|node| list(&node["distances"])).map(|cost| cost.as_u64().unwrap());
        let mut ours: Vec<u64> = ours.collect();
        ours.sort_unstable();
        theirs.sort_unstable();
        assert_eq!(ours, theirs, "{name}");
    }
}

#[test]
fn every_tree_in_the_corpus_is_read_as_its_publishers_read_it() {
    let Some(directory) = corpus("sysfs").filter(|_| has_tool("tar")) else { return };
    for (archive, tree, expected) in TREES {
        let (_scratch, root) = unpack(&directory.join(archive), tree);
        let (document, text) = describe("--root", &root);
        assert_eq!(outline(&document), expected, "{archive} {tree}");
        assert!(text.lines().count() <= 25 && text.lines().all(|line| line.chars().count() <= 100), "{text}");
        let beside =
            |end| fs::read_to_string(directory.join(archive.split(".tar").next().unwrap().to_owned() + end));
        if let Ok(console) = beside(".console") {
            assert_agrees_with_lstopo(&document, &console, archive);
        }
        if let Ok(lscpu) = beside(".lscpu.txt") {
            assert_agrees_with_lscpu(&document, &lscpu);
        }
        if archive.contains("offline-cpu0") {
            assert_matches_schema("topo", &document);
            assert_eq!(document["nodes"][0]["distances"], serde_json::json!([10]));
            assert_eq!(document["cpus"][0]["node"], Value::Null);
        }
    }
}

#[test]
fn every_sysctl_dump_in_the_corpus_gives_its_chips_cores() {
    let Some(directory) = corpus("xctrace/sysctl") else { return };
    for (name, expected, cores, second_level) in [
        ("sequoia-m4", "0-15 |  | 1 | performance 4-15, efficiency 0-3", 16, 3),
        ("monterey-m1", "0-7 |  | 1 | performance 2-7, efficiency 0-1", 8, 3),
        ("monterey-m2", "0-7 |  | 1 | performance 4-7, efficiency 0-3", 8, 2),
        ("bigsur-m1", "0-7 |  | 0 | unknown 0-7", 8, 0),
        ("mojave-ivybridge", "0-3 |  | 0 | uniform 0-3", 2, 0),
    ] {
        let (document, _) = describe("--sysctl", &directory.join(format!("darwin-{name}.txt")));
        assert_eq!((outline(&document).as_str(), list(&document["cores"]).len()), (expected, cores));
        assert_eq!(
            list(&document["caches"]).iter().filter(|cache| cache["level"] == 2).count(),
            second_level
        );
    }
}

#[test]
fn like_things_share_a_row() {
    let scratch = Scratch::new();
    // Synthetic.
    let mut dump = "machdep.cpu.brand_string: Chip\x1b[2J\nhw.pagesize: 16384\nhw.packages: 1\n".to_owned();
    for (level, cores, kibibytes) in [(0, 8, 16384), (1, 2, 4096)] {
        let facts = [("physicalcpu", cores), ("l2cachesize", kibibytes << 10), ("cpusperl2", 4)];
        dump.extend(facts.map(|(key, value)| format!("hw.perflevel{level}.{key}: {value}\n")));
    }
    fs::write(scratch.file("dump"), dump).unwrap();
    let expected = "\
Chip\\u{1b}[2J
1 package, 10 cores, 10 CPUs
16 KiB pages

kind         cores  CPUs
performance      8  2-9
efficiency       2  0-1

cache  count    size  one for  kind
L2         2  16 MiB  4 cores  performance
L2         1   4 MiB  2 cores  efficiency

note: macOS gives only how many CPUs each kind has; the numbers assume the slowest come first
";
    assert_eq!(describe("--root", scratch.file("dump").as_ref()).1, expected);
}

#[test]
fn bad_input_is_one_line_that_names_the_cause() {
    let scratch = Scratch::new();
    fs::create_dir_all(scratch.file("outer/inner/sys")).unwrap();
    fs::write(scratch.file("archive"), [0x1f, 0x8b, 8, 0xff]).unwrap();
    fs::write(scratch.file("cut"), "hw.pagesize: 16384").unwrap();
    for (line, cause) in [
        ("--root absent", "cannot read"),
        ("--root outer", "inner"),
        ("--root outer/inner", "no online CPU"),
        ("--root archive", "unpack it"),
        ("--sysctl cut", "no hw.logicalcpu"),
        ("--sysctl outer", "cannot read"),
    ] {
        let ran = run(cyclometer(&format!("topo {line} --json -")).current_dir(scratch.path()));
        assert_eq!((ran.code, ran.stdout.as_str(), ran.stderr.lines().count()), (Some(2), "", 1), "{line}");
        assert!(ran.stderr.contains(cause), "{}", ran.stderr);
    }
}
