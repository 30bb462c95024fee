//! How far the mere placing of code or data is taken to be able to move a time.

use std::ops::RangeInclusive;

use crate::{Entry, INSTRUCTIONS, TIME};

/// Instructions that changed by less than this did not move.
pub const UNMOVED: f64 = 0.001;

const USUAL_REACH: RangeInclusive<f64> = -0.25..=0.25;
/// A loop that is fetched in one cycle takes two once it straddles a boundary. The rest allows for noise.
const TIGHT_LOOPS_REACH: RangeInclusive<f64> = 1.0 / 2.1 - 1.0..=1.1;
/// Two instructions a cycle at 4 GHz: a body this fast waits for little but its own fetching.
const SLOWEST_TIGHT_NS_AN_INSTRUCTION: f64 = 0.125;

/// The changes in the entry's time, as fractions, that need no change in its instructions to explain them.
pub fn reach(entry: &Entry) -> RangeInclusive<f64> {
    let is_tight = |side| ns_an_instruction(entry, side) <= SLOWEST_TIGHT_NS_AN_INSTRUCTION;
    // One side is enough, since a bad place is what slows the other.
    if entry.is_serial && (is_tight(0) || is_tight(1)) { TIGHT_LOOPS_REACH } else { USUAL_REACH }
}

/// Of the baseline (0) or the candidate (1). Infinite if it is not known.
pub fn ns_an_instruction(entry: &Entry, side: usize) -> f64 {
    let number = |metric| Some(entry.figure(metric)?.readings[side].value().amount()?.as_f64());
    number(TIME).zip(number(INSTRUCTIONS)).map_or(f64::INFINITY, |(time, instructions)| time / instructions)
}
