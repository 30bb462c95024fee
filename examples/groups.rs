//! Grouped and multiplexed counting. Events in braces count together, so their ratio is of one moment.
//! More events than the CPU has counters either take turns, as estimates, or are counted in passes.

use cyclometer::{Error, Request};

fn work() -> Vec<u64> {
    let mut data: Vec<u64> = (0..200_000_u64).map(|n| n.wrapping_mul(0x9E37_79B9_7F4A_7C15)).collect();
    data.sort_unstable();
    data
}

fn main() -> Result<(), Error> {
    let plan = Request::new([
        "{cycles,instructions}",
        "{branches,branch-misses}",
        "{L1-dcache-loads,L1-dcache-load-misses}",
        "{dTLB-loads,dTLB-load-misses}",
        "{task-clock,page-faults}",
    ])?
    .plan()?;

    let (_, at_once) = plan.open()?.measure(work);
    println!("All at once:\n{at_once}\n");
    for reading in &at_once {
        if let Some(coverage) = reading.coverage() {
            println!("{} had a counter for {:.0}% of the time", reading.name(), 100.0 * coverage);
        }
    }

    let by_passes = plan.measure(work)?;
    println!("In passes, of which it takes {}:\n{by_passes}\n{}", plan.passes().len(), by_passes.derived());
    Ok(())
}
