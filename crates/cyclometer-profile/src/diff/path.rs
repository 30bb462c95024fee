//! The library calls under a line in which its change lies.

use rustc_hash::FxHashMap;

use super::Call;
use super::ledger::Bill;
use super::levels::{Catalogue, Spot, heaviest};
use super::pattern::{Mark, align};
use crate::view::text::brief;

/// The path ends where no one call holds this share of the line's change.
const LEAST_SHARE: f64 = 0.4;

/// A route of one side, and its cost.
struct Trail<'a> {
    side: usize,
    catalogue: &'a Catalogue,
    spots: &'a [Spot],
    cost: f64,
}

impl<'a> Trail<'a> {
    /// Only the last part of a name is the same whether the function was inlined or not.
    fn next(&self) -> Option<&'a str> {
        Some(&self.catalogue[self.spots.first()?.function].last_part)
    }
}

/// `scales` level each side's costs, and `side` is the one that has more of them.
pub(super) fn path(
    catalogues: [&Catalogue; 2],
    bills: &[Vec<&Bill>; 2],
    scales: [f64; 2],
    side: usize,
) -> Vec<Call> {
    let mut trails: Vec<Trail<'_>> = Vec::new();
    for (side, catalogue) in catalogues.into_iter().enumerate() {
        let routes = bills[side].iter().flat_map(|bill| &bill.routes);
        trails.extend(routes.map(|(spots, cost)| Trail {
            side,
            catalogue,
            spots,
            cost: cost * scales[side],
        }));
    }
    let gain = |trail: &Trail<'_>| if trail.side == side { trail.cost } else { -trail.cost };
    let whole: f64 = trails.iter().map(gain).sum();
    let mut calls: Vec<Call> = Vec::new();
    while let Some(next) = heaviest(trails.iter().filter_map(|trail| Some((trail.next()?, gain(trail))))) {
        trails.retain(|trail| trail.next() == Some(next));
        let own = trails.iter().filter(|trail| trail.side == side);
        let Some(function) = heaviest(own.map(|trail| (trail.spots[0].function, trail.cost))) else { break };
        if trails.iter().map(gain).sum::<f64>() < LEAST_SHARE * whole {
            break;
        }
        let (base, file) = (&catalogues[side][function].base, catalogues[side][function].file);
        let line = dearest_line(&trails, side).filter(|_| side == 1);
        let file = file.filter(|_| line.is_some()).map(|file| catalogues[side].files[file].name.clone());
        let call = Call { function: brief(base), line: line.filter(|_| file.is_some()), file };
        if call.file.is_some() {
            calls.iter_mut().for_each(|outer| (outer.file, outer.line) = (None, None));
        }
        // A closure bears its parent's name, or none.
        calls.pop_if(|last| last.function == call.function && last.file.is_none());
        calls.extend((!call.function.is_empty()).then_some(call));
        trails.iter_mut().for_each(|trail| trail.spots = &trail.spots[1..]);
    }
    calls
}

/// The line that gained most in the function that the trails have reached. A dependency's lines move between its
/// versions too.
fn dearest_line(trails: &[Trail<'_>], side: usize) -> Option<u32> {
    let [fewer, more] = [1 - side, side].map(|side| {
        let mut marks: FxHashMap<u32, Mark<'_>> = FxHashMap::default();
        for trail in trails.iter().filter(|trail| trail.side == side) {
            let spot = trail.spots[0];
            if let Some((_, line)) =
                spot.position.filter(|(file, _)| Some(*file) == trail.catalogue[spot.function].file)
            {
                marks.entry(line).or_insert(Mark { line, cost: 0.0, callee: None }).cost += trail.cost;
            }
        }
        marks.into_values().collect::<Vec<_>>()
    });
    let lines = align(fewer.clone(), more.clone()).lines;
    let losses = fewer.iter().filter_map(|mark| Some((*lines.get(&mark.line)?, -mark.cost)));
    heaviest(more.iter().map(|mark| (mark.line, mark.cost)).chain(losses))
}
