//! Trees that run from a callee up to its callers.
//!
//! Such a tree shares no tails, so in full it is as large as all stacks laid end to end. Only the nodes that
//! reach a given share get their children.

use rustc_hash::FxHashMap;

use super::{Cost, NodeId, Subject, Tree};

/// Who calls `callee`, for the samples whose stack holds it. A recursive one counts at its outermost call.
pub fn callers(calls: &Tree, callee: impl Fn(Subject) -> bool, least_share: f64) -> Tree {
    let mut starts = Vec::new();
    let mut pending = vec![Tree::ROOT];
    while let Some(id) = pending.pop() {
        if callee(calls[id].subject) {
            starts.push((id, calls[id].total));
        } else {
            pending.extend(&calls[id].children);
        }
    }
    climb(calls, starts, least_share)
}

/// Where the samples fell, with the callers under each place.
pub fn inverted(calls: &Tree, least_share: f64) -> Tree {
    let ends = calls.depth_first().map(|(id, _)| (id, calls[id].own)).filter(|(_, own)| own.samples > 0);
    climb(calls, ends.collect(), least_share)
}

fn climb(calls: &Tree, starts: Vec<(NodeId, Cost)>, least_share: f64) -> Tree {
    let whole = calls[Tree::ROOT].total;
    let mut tree = Tree::with_root(whole);
    let mut pending = vec![(Tree::ROOT, starts)];
    while let Some((parent, climbers)) = pending.pop() {
        let mut groups: FxHashMap<Subject, Vec<(NodeId, Cost)>> = FxHashMap::default();
        for (id, cost) in climbers {
            match calls[id].parent {
                Some(caller) => groups.entry(calls[id].subject).or_default().push((caller, cost)),
                None => tree.node_mut(parent).own += cost,
            }
        }
        for (subject, group) in groups {
            let node = tree.add(parent, subject);
            let total: Cost = group.iter().map(|(_, cost)| *cost).sum();
            tree.node_mut(node).total = total;
            if total.share_of(whole) >= least_share {
                pending.push((node, group));
            }
        }
    }
    tree.sorted()
}
