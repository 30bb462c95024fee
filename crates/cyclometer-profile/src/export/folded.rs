//! Folded stacks, as flamegraph.pl, inferno and speedscope read them.

use std::collections::BTreeMap;
use std::fmt::Write;

use cyclometer_output::printable;

use crate::view::{NamedProfile, Tree};

/// What the number after each stack is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Measure {
    /// Its samples.
    Samples,
    /// Their weight, in the event's unit.
    Weight,
}

/// One line for each stack, in order of the text.
pub fn folded(named: &NamedProfile, tree: &Tree, measure: Measure) -> String {
    // Functions of different modules may share a name, and so a line.
    let mut lines: BTreeMap<String, u64> = BTreeMap::new();
    let mut stack = String::new();
    let mut ends = vec![0];
    for (id, depth) in tree.depth_first().skip(1) {
        ends.truncate(depth);
        stack.truncate(ends[depth - 1]);
        if depth > 1 {
            stack.push(';');
        }
        // The format has no escapes. Other writers also put `:` for `;`.
        stack += &printable(&tree[id].subject.name(named)).replace(';', ":");
        ends.push(stack.len());
        let own = if measure == Measure::Samples { tree[id].own.samples } else { tree[id].own.weight };
        if own > 0 {
            let count = lines.entry(stack.clone()).or_default();
            *count = count.saturating_add(own);
        }
    }
    lines.into_iter().fold(String::new(), |mut text, (stack, count)| {
        let _ = writeln!(text, "{stack} {count}");
        text
    })
}

/// The part of the event, from 0 to 1, that counting samples puts on the wrong stack because their weights differ.
pub fn skew_by_samples(tree: &Tree) -> f64 {
    let whole = tree[Tree::ROOT].total;
    let owns = tree.depth_first().map(|(id, _)| tree[id].own);
    owns.map(|own| (own.share_of(whole) - own.samples as f64 / whole.samples.max(1) as f64).abs())
        .sum::<f64>()
        / 2.0
}
