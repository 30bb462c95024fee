//! Unwinding without frame pointers, which Rust omits on x86-64 Linux. Callers come from the unwinding
//! tables that every executable has, so each gets the cost of what it called.

use std::error::Error;
use std::hint::black_box;

use cyclometer_profile::Profiler;

#[inline(never)]
fn mix(rounds: u64) -> u64 {
    let (mut hash, mut round) = (1_u64, 0);
    while round < rounds {
        hash = black_box(hash.wrapping_mul(31) ^ round);
        round += 1;
    }
    hash
}

// Each uses the result, since a tail call would leave no frame to find.
#[inline(never)]
fn heavy_caller() -> u64 {
    mix(black_box(90_000_000)) ^ 1
}

#[inline(never)]
fn light_caller() -> u64 {
    mix(black_box(30_000_000)) ^ 2
}

fn main() -> Result<(), Box<dyn Error>> {
    let (_, recording) = Profiler::new().profile(|| heavy_caller() ^ light_caller())?;
    let hotspots = recording.hotspots();
    println!("{} of {} stacks are complete", hotspots.complete_stacks(), hotspots.samples());
    for function in hotspots.functions().iter().filter(|function| function.name.ends_with("_caller")) {
        println!("≈{:.0}% under {}", 100.0 * function.total_share, function.name);
    }
    hotspots.warnings().for_each(|warning| println!("warning: {warning}"));
    Ok(())
}
