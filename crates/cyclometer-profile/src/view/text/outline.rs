//! A tree, drawn with one node on each line.

use cyclometer_output::{Align, Table};

use super::{Layout, count, estimate};
use crate::view::{Cost, NodeId, Tree, View};

/// Branches deeper than this are not indented further, so the output stays linear in the tree's size.
const DEEPEST_INDENT: usize = 40;

/// Which way a tree runs.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Direction {
    /// Each node is called by its parent.
    Callees,
    /// Each node calls its parent.
    Callers,
}

enum Item {
    Node(NodeId),
    Rest(usize, Cost),
}

/// An only child stays at its parent's indentation, since most of a stack is such a chain.
pub fn outline(view: &View<'_>, tree: &Tree, direction: Direction, layout: &Layout) -> String {
    let (header, arrow) =
        if direction == Direction::Callees { ("calls", "→ ") } else { ("callers", "← ") };
    let mut table = Table::new([("total", Align::Right), ("self", Align::Right), (header, Align::Left)]);
    let roots = items(view, tree, Tree::ROOT, layout).into_iter().rev();
    // With each item, what is drawn before it, and before the lines under it.
    let mut pending: Vec<_> = roots.map(|item| (item, String::new(), String::new())).collect();
    while let Some((item, lead, indent)) = pending.pop() {
        let first = match item {
            Item::Node(id) => id,
            Item::Rest(nodes, cost) => {
                table.row([
                    estimate(view, cost),
                    String::new(),
                    format!("{lead}… {} more", count(nodes as u64)),
                ]);
                continue;
            }
        };
        let (last, repeats, own) = repetition(tree, first);
        let own = if direction == Direction::Callees { estimate(view, own) } else { String::new() };
        let times = if repeats > 1 { format!(" ×{}", count(repeats)) } else { String::new() };
        let label = layout.label(view.named, tree[first].subject);
        table.row([estimate(view, tree[first].total), own, format!("{lead}{label}{times}")]);

        let children = items(view, tree, last, layout);
        let is_chain = children.len() == 1;
        for (place_from_end, child) in children.into_iter().rev().enumerate() {
            let (branch, under) = match place_from_end {
                _ if is_chain => (arrow, ""),
                0 => ("└ ", "  "),
                _ => ("├ ", "│ "),
            };
            let under = if indent.chars().count() < 2 * DEEPEST_INDENT { under } else { "" };
            pending.push((child, format!("{indent}{branch}"), format!("{indent}{under}")));
        }
    }
    table.to_string()
}

/// The children worth a line, then one line for the others if they are worth it together.
fn items(view: &View<'_>, tree: &Tree, parent: NodeId, layout: &Layout) -> Vec<Item> {
    let children = &tree[parent].children;
    let large = children.iter().take_while(|id| view.share(tree[**id].total) >= layout.least_share).count();
    let (shown, rest) =
        children.split_at(if parent == Tree::ROOT { large.max(1).min(children.len()) } else { large });
    let rest_cost: Cost = rest.iter().map(|id| tree[*id].total).sum();
    let has_rest = !rest.is_empty() && view.share(rest_cost) >= layout.least_share;
    shown
        .iter()
        .map(|id| Item::Node(*id))
        .chain(has_rest.then_some(Item::Rest(rest.len(), rest_cost)))
        .collect()
}

/// Follows direct recursion: the last of the calls, their number and their own cost.
fn repetition(tree: &Tree, first: NodeId) -> (NodeId, u64, Cost) {
    let (mut last, mut repeats, mut own) = (first, 1, tree[first].own);
    while let [only] = tree[last].children[..]
        && tree[only].subject == tree[first].subject
    {
        (last, repeats) = (only, repeats + 1);
        own += tree[only].own;
    }
    (last, repeats, own)
}
