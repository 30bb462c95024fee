//! From memory accesses to the NUMA node that holds the data. With no hardware that samples loads and
//! stores, each page fault stands in, and the recording says so.

use std::error::Error;

use cyclometer::topology::Topology;
use cyclometer_profile::Profiler;

fn main() -> Result<(), Box<dyn Error>> {
    for node in Topology::current()?.nodes {
        println!("node {} has CPUs {}", node.id, node.cpus);
    }
    // The data outlives the region, since only a mapped page has a node.
    let (_data, recording) = Profiler::new().memory().profile(|| vec![1_u8; 64 << 20])?;
    let accesses = recording.accesses()?;
    println!("{} samples, from {}", accesses.samples(), accesses.origin().name());
    match accesses.nodes() {
        Ok(rows) => {
            for row in rows {
                let node = row.node.map_or("an unknown node".to_owned(), |node| format!("node {node}"));
                println!("{} samples on {node}", row.figures.samples);
            }
        }
        Err(why) => println!("no nodes: {why}"),
    }
    Ok(())
}
