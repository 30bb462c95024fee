//! The call tree, and the flat list that sums it.

use std::cmp::Reverse;

use rustc_hash::FxHashMap;

use super::{Cost, FunctionId, NamedProfile, Place, View};
use crate::profile::{ModuleId, Tally, ThreadIndex};

/// What samples are grouped by.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Grouping {
    /// Functions, inlined ones too.
    Function,
    /// Source lines.
    Line,
    /// Executables and libraries.
    Module,
    /// Threads, and in a tree the functions under each.
    Thread,
}

/// What a row or a node is about.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Subject {
    /// The whole event: the root of a tree.
    All,
    /// Samples that hold no address.
    Nowhere,
    /// A function.
    Function(FunctionId),
    /// A line, or what stands for one.
    Place(Place),
    /// A module, or the addresses that are in none.
    Module(Option<ModuleId>),
    /// A thread.
    Thread(ThreadIndex),
}

impl Subject {
    /// In full, and not escaped.
    pub fn name(self, named: &NamedProfile) -> String {
        match self {
            Self::All => "all".to_owned(),
            Self::Nowhere => "[no address]".to_owned(),
            Self::Function(id) | Self::Place(Place::Function(id)) => named.function(id).name.clone(),
            Self::Place(Place::Line(file, line)) => format!("{}:{line}", named.file(file)),
            Self::Place(Place::Address(id, address)) => {
                format!("{}+{:#x}", named.function(id).name, address.0)
            }
            Self::Module(id) => id.map_or("[unknown]", |id| named.module(id).name()).to_owned(),
            Self::Thread(index) => named.thread_name(index),
        }
    }

    /// The function, if it is one or lies in just one.
    pub fn function(self) -> Option<FunctionId> {
        match self {
            Self::Function(id) | Self::Place(Place::Function(id) | Place::Address(id, _)) => Some(id),
            _ => None,
        }
    }
}

/// An index into a [`Tree`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct NodeId(pub u32);

/// A subject, as reached by one path.
#[derive(Clone, Debug)]
pub struct Node {
    /// What it is.
    pub subject: Subject,
    /// Absent for the root.
    pub parent: Option<NodeId>,
    /// The costliest first.
    pub children: Vec<NodeId>,
    /// Of the stacks that end here.
    pub own: Cost,
    /// Of the stacks that pass through or end here.
    pub total: Cost,
}

/// A subject, over all of its paths.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Row {
    /// What it is.
    pub subject: Subject,
    /// Of the samples that fell in it.
    pub own: Cost,
    /// Of the samples whose stack holds it, however often.
    pub total: Cost,
}

/// Paths, merged. A parent comes before its children.
#[derive(Clone, Debug)]
pub struct Tree {
    nodes: Vec<Node>,
}

impl std::ops::Index<NodeId> for Tree {
    type Output = Node;

    fn index(&self, id: NodeId) -> &Node {
        &self.nodes[id.0 as usize]
    }
}

impl Tree {
    /// The node for [`Subject::All`].
    pub const ROOT: NodeId = NodeId(0);

    /// From the outermost callers down.
    pub fn calls(view: &View<'_>, grouping: Grouping) -> Self {
        let mut tree = Self::with_root(view.total);
        let mut children: FxHashMap<(NodeId, Subject), NodeId> = FxHashMap::default();
        let mut path = Vec::new();
        for tally in view.tallies() {
            trace(view.named, tally, grouping, &mut path);
            let mut node = Self::ROOT;
            for subject in &path {
                node = *children.entry((node, *subject)).or_insert_with(|| tree.add(node, *subject));
                tree.node_mut(node).total += tally.into();
            }
            tree.node_mut(node).own += tally.into();
        }
        tree.sorted()
    }

    pub(super) fn with_root(total: Cost) -> Self {
        let own = Cost::default();
        Self { nodes: vec![Node { subject: Subject::All, parent: None, children: Vec::new(), own, total }] }
    }

    pub(super) fn add(&mut self, parent: NodeId, subject: Subject) -> NodeId {
        let id = NodeId(self.nodes.len() as u32);
        let (own, total) = Default::default();
        self.nodes.push(Node { subject, parent: Some(parent), children: Vec::new(), own, total });
        self.node_mut(parent).children.push(id);
        id
    }

    pub(super) fn node_mut(&mut self, id: NodeId) -> &mut Node {
        &mut self.nodes[id.0 as usize]
    }

    pub(super) fn sorted(mut self) -> Self {
        for index in 0..self.nodes.len() {
            let mut children = std::mem::take(&mut self.nodes[index].children);
            children.sort_by_key(|child| (Reverse(self[*child].total), self[*child].subject));
            self.nodes[index].children = children;
        }
        self
    }

    /// Every node with its depth, each before its children. The root's depth is 0.
    pub fn depth_first(&self) -> impl Iterator<Item = (NodeId, usize)> {
        let mut pending = vec![(Self::ROOT, 0)];
        std::iter::from_fn(move || {
            let (id, depth) = pending.pop()?;
            pending.extend(self[id].children.iter().rev().map(|child| (*child, depth + 1)));
            Some((id, depth))
        })
    }

    /// One row for each subject, the highest own cost first.
    pub fn rows(&self) -> Vec<Row> {
        // With each row, how often its subject is on the current path: only the outermost adds to the total.
        let mut rows: FxHashMap<Subject, (Row, usize)> = FxHashMap::default();
        let mut path = Vec::new();
        for (id, depth) in self.depth_first().skip(1) {
            for left in path.drain(depth - 1..) {
                rows.entry(left).and_modify(|(_, active)| *active -= 1);
            }
            let Node { subject, own, total, .. } = self[id];
            let empty = Row { subject, own: Cost::default(), total: Cost::default() };
            let (row, active) = rows.entry(subject).or_insert((empty, 0));
            row.own += own;
            if *active == 0 {
                row.total += total;
            }
            *active += 1;
            path.push(subject);
        }
        ranked(rows.into_values().map(|(row, _)| row).collect())
    }
}

impl View<'_> {
    /// One row for each function, line, module or thread, the highest own cost first.
    pub fn rows(&self, grouping: Grouping) -> Vec<Row> {
        if grouping != Grouping::Thread {
            return Tree::calls(self, grouping).rows();
        }
        let mut threads: FxHashMap<ThreadIndex, Cost> = FxHashMap::default();
        self.tallies().for_each(|tally| *threads.entry(tally.thread).or_default() += tally.into());
        let row = |(thread, cost)| Row { subject: Subject::Thread(thread), own: cost, total: cost };
        ranked(threads.into_iter().map(row).collect())
    }
}

fn ranked(mut rows: Vec<Row>) -> Vec<Row> {
    rows.sort_by_key(|row| (Reverse(row.own), Reverse(row.total), row.subject));
    rows
}

/// Fills `path` with a tally's subjects, outermost first.
fn trace(named: &NamedProfile, tally: &Tally, grouping: Grouping, path: &mut Vec<Subject>) {
    path.clear();
    let sites = named.walk(tally.stack);
    match grouping {
        Grouping::Function | Grouping::Thread => {
            path.extend(sites.map(|site| Subject::Function(site.function)))
        }
        Grouping::Line => {
            // Where the library's sites that no line has yet paid for begin.
            let mut unpaid = 0;
            for site in sites {
                if site.can_pay() {
                    path.truncate(unpaid);
                }
                path.push(Subject::Place(site.place));
                if !site.is_standard {
                    unpaid = path.len();
                }
            }
        }
        Grouping::Module => {
            path.extend(sites.map(|site| Subject::Module(named.function(site.function).module)));
            path.dedup();
        }
    }
    if path.is_empty() {
        path.push(Subject::Nowhere);
    }
    if grouping == Grouping::Thread {
        path.push(Subject::Thread(tally.thread));
    }
    path.reverse();
}
