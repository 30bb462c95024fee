//! This machine.

use std::process::Command;

use cyclometer::topology::{NodeId, Topology, page_nodes};
use cyclometer::{Cause, Host, ProcessId};
use cyclometer_testkit::{Guest, assert_matches_schema, has_tool, lacks_hardware};

use crate::program::{cyclometer, run};
use crate::{assert_agrees_with_lscpu, list};

#[test]
fn the_layout_is_the_one_that_the_system_reports() {
    let document = run(&mut cyclometer("topo --json -")).json();
    assert_matches_schema("topo", &document);
    assert_eq!(Some(list(&document["cpus"]).len()), Host::current().cpu_count);
    assert_eq!(document["page_bytes"], cyclometer_workloads::FreshPages::new(1).bytes());
    if cfg!(target_os = "linux") && Guest::detect().is_none() && has_tool("lscpu") {
        assert_agrees_with_lscpu(&document, &run(Command::new("lscpu").arg("-p")).stdout);
    }
}

#[test]
#[ignore = "needs a guest"]
fn the_arm_guest_has_a_node_with_memory_and_no_cpu() {
    if Guest::require().arch == "arm64" {
        let Topology { nodes, pmus, .. } = Topology::current().unwrap();
        let outline: Vec<_> =
            nodes.iter().map(|node| (node.id, node.cpus.len(), &node.distances[..])).collect();
        assert_eq!(outline, [(NodeId(0), 1, &[10, 20][..]), (NodeId(1), 0, &[20, 10])]);
        assert!(nodes[1].memory_bytes.unwrap() > 1 << 29);
        assert!(pmus.iter().any(|pmu| pmu.name.starts_with("armv8") && pmu.is_core && pmu.cpus.len() == 1));
    }
}

/// `None`, with a word, on a system that will not say.
fn nodes_of(process: Option<ProcessId>, addresses: &[u64]) -> Option<Vec<Option<NodeId>>> {
    let lacking = |reason: &cyclometer::Reason| {
        assert_ne!(reason.cause(), Cause::Failed, "{reason}");
        lacks_hardware(reason.text());
    };
    page_nodes(process, addresses).inspect_err(lacking).ok()
}

#[test]
fn only_a_written_page_has_a_node_and_asking_writes_none() {
    // So large that it is mapped afresh, and that no huge page holds both addresses.
    let mut fresh = std::hint::black_box(vec![0_u8; 96 << 20]);
    fresh[16 << 20] = 1;
    let addresses =
        [16 << 20, 80 << 20].map(|offset| std::hint::black_box(&raw const fresh[offset]) as u64 + 3);
    let known = Topology::current().unwrap().nodes;
    for _ in 0..2 {
        let Some(nodes) = nodes_of(None, &[addresses[0], addresses[1], 0]) else { return };
        assert!(known.is_empty() || known.iter().any(|node| Some(node.id) == nodes[0]), "{nodes:?}");
        assert_eq!([nodes[0].is_some(), nodes[2].is_some()], [true, false]);
        // Other systems' allocators may write the zeros.
        assert!(nodes[1].is_none() || !cfg!(target_os = "linux"));
    }
}

#[test]
#[cfg(target_os = "linux")]
fn another_process_is_asked_while_it_lives() {
    use std::io::{Read, Write};
    use std::process::Stdio;

    let mut child = Command::new("cat").stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
    child.stdin.as_ref().unwrap().write_all(b"x").unwrap();
    child.stdout.as_mut().unwrap().read_exact(&mut [0]).unwrap();
    let maps = std::fs::read_to_string(format!("/proc/{}/maps", child.id())).unwrap();
    let stack = maps.lines().find(|line| line.ends_with("[stack]")).unwrap();
    let top = u64::from_str_radix(stack.split(['-', ' ']).nth(1).unwrap(), 16).unwrap() - 1;
    let process = Some(ProcessId(child.id()));
    let nodes = nodes_of(process, &[top, 0]);
    child.wait().unwrap();
    if let Some(nodes) = nodes {
        assert_eq!([nodes[0].is_some(), nodes[1].is_some()], [true, false]);
        assert!(page_nodes(process, &[top]).unwrap_err().text().contains("has ended"));
    }
}
