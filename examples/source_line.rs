//! Sampling to a source line. The standard library's code is charged to the line that called it.

use std::error::Error;

use cyclometer_profile::Profiler;

fn distinct(values: impl Iterator<Item = u32>) -> usize {
    let mut seen = Vec::new();
    for value in values {
        if !seen.contains(&value) {
            seen.push(value);
        }
    }
    seen.len()
}

fn main() -> Result<(), Box<dyn Error>> {
    let (count, recording) = Profiler::new().frequency(4000).profile(|| distinct(0..12_000))?;
    let hotspots = recording.hotspots();
    println!("{count} distinct values, {} samples", hotspots.samples());
    for line in hotspots.lines().iter().take(3) {
        println!("≈{:.0}% {}:{} in {}", 100.0 * line.share, line.file, line.line, line.function);
    }
    hotspots.warnings().for_each(|warning| println!("warning: {warning}"));
    Ok(())
}
