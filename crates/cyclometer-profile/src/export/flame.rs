//! Where each node of a tree lies in a flame graph, whatever draws it.

use crate::module::ModuleKind;
use crate::view::{NamedProfile, NodeId, Subject, Tree};

/// What a bar's hue tells. Orange, blue and grey stay apart for colour-blind readers.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Kind {
    Called,
    Inlined,
    Kernel,
    Nameless,
}

impl Kind {
    pub(super) const ALL: [Self; 4] = [Self::Called, Self::Inlined, Self::Kernel, Self::Nameless];

    pub(super) fn of(named: &NamedProfile, subject: Subject) -> Self {
        let function = subject.function().map(|id| named.function(id));
        let module =
            if let Subject::Module(module) = subject { module } else { function.and_then(|one| one.module) };
        match subject {
            _ if module.is_some_and(|module| named.module(module).kind == ModuleKind::Kernel) => Self::Kernel,
            Subject::All | Subject::Nowhere | Subject::Thread(_) | Subject::Module(None) => Self::Nameless,
            _ if function.is_some_and(|function| !function.is_known) => Self::Nameless,
            _ if function.is_some_and(|function| function.is_inlined) => Self::Inlined,
            _ => Self::Called,
        }
    }

    /// For a legend.
    pub(super) fn meaning(self) -> &'static str {
        ["user space", "inlined", "kernel", "no symbol"][self as usize]
    }
}

/// A node's rectangle.
#[derive(Clone, Debug, PartialEq)]
pub struct Bar {
    /// What it stands for.
    pub node: NodeId,
    /// In full, and not escaped.
    pub name: String,
    /// 0 for the root.
    pub depth: usize,
    /// From 0 to 1.
    pub left: f64,
    /// The node's share of the whole.
    pub width: f64,
}

/// The nodes at least `least_width` wide, each before its children.
///
/// Siblings lie in order of name, so that two graphs of one program look alike.
pub fn layout(named: &NamedProfile, tree: &Tree, least_width: f64) -> Vec<Bar> {
    let whole = tree[Tree::ROOT].total;
    let bar = |node: NodeId, depth| Bar {
        node,
        name: tree[node].subject.name(named),
        depth,
        left: 0.0,
        width: tree[node].total.share_of(whole),
    };
    let mut bars = Vec::new();
    let mut pending = vec![Bar { width: 1.0, ..bar(Tree::ROOT, 0) }];
    while let Some(parent) = pending.pop() {
        let mut children: Vec<Bar> =
            tree[parent.node].children.iter().map(|id| bar(*id, parent.depth + 1)).collect();
        children.sort_by(|one, other| one.name.cmp(&other.name));
        let mut left = parent.left;
        for child in &mut children {
            child.left = left;
            left += child.width;
        }
        pending.extend(children.into_iter().rev().filter(|child| child.width >= least_width));
        bars.push(parent);
    }
    bars
}
