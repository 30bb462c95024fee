//! `topo`, `--pin` and page-to-node queries. What needs no Linux runs everywhere.

mod live;
mod pins;
#[path = "../program/mod.rs"]
mod program;
mod saved;

use cyclometer::{CpuId, CpuSet};
use serde_json::Value;

fn list(value: &Value) -> &[Value] {
    value.as_array().unwrap_or_else(|| panic!("{value} is no list"))
}

fn set<'a>(ids: impl IntoIterator<Item = &'a Value>) -> CpuSet {
    ids.into_iter().map(|id| CpuId(id.as_u64().unwrap() as u32)).collect()
}

fn ids(entries: &Value) -> CpuSet {
    set(list(entries).iter().map(|entry| &entry["id"]))
}

/// Holds each CPU's core, package and node to the first table of `lscpu -p`. Both count in the order of CPUs.
fn assert_agrees_with_lscpu(document: &Value, lscpu: &str) {
    let table = lscpu.lines().skip_while(|line| !line.starts_with("# CPU,Core,Socket,Node")).skip(1);
    let theirs: Vec<Vec<&str>> =
        table.take_while(|line| line.contains(',')).map(|line| line.split(',').take(4).collect()).collect();
    assert_eq!(theirs.len(), list(&document["cpus"]).len());
    // With several kinds of core, lscpu counts cores and sockets again for each.
    let is_uniform = list(&document["kinds"]).len() == 1;
    for (cpu, row) in list(&document["cpus"]).iter().zip(theirs) {
        let ours = ["id", "core", "package", "node"].map(|key| cpu[key].to_string().replace("null", ""));
        assert_eq!([&ours[0], &ours[3]], [row[0], row[3]], "{cpu}");
        assert!(!is_uniform || ours[..] == row[..], "{ours:?} and {row:?}");
    }
}
