//! Instruction counts as a call graph, and the stacks that it stands for.
//!
//! A node is a function in some context. Where several stacks lead to one node, its costs are shared among
//! them in proportion. The shares are whole numbers, and both margins hold: each instruction keeps its own
//! count, and, outside mutual recursion, each call keeps its inclusive one.

use std::cmp::Reverse;
use std::collections::{BTreeMap, HashMap, HashSet};

use cyclometer_profile::engine::module::{AddressRole, VirtualAddress};
use cyclometer_profile::engine::record::StackEntry;

/// About how many stacks a graph may come to. Beyond that, a call's lightest stacks join its others.
const MOST_STACKS: usize = 1 << 18;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) struct Node(pub(super) u32);

/// An instruction's own count, or the inclusive count of its calls to one node.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Entry {
    pub(super) node: Node,
    pub(super) address: VirtualAddress,
    pub(super) callee: Option<Node>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(super) struct Graph(BTreeMap<Entry, u64>);

type Entries = BTreeMap<Node, Vec<(Entry, u64)>>;

/// An index into the calls made so far, each of which is an address and its own caller.
type Caller = Option<usize>;

impl Graph {
    pub(super) fn add(&mut self, entry: Entry, count: u64) {
        if count > 0 {
            let known = self.0.entry(entry).or_default();
            *known = known.saturating_add(count);
        }
    }

    pub(super) fn absorb(&mut self, other: &Self) {
        other.0.iter().for_each(|(entry, count)| self.add(*entry, *count));
    }

    pub(super) fn total(&self) -> u64 {
        self.0.iter().filter(|(entry, _)| entry.callee.is_none()).map(|(_, count)| count).sum()
    }

    /// `None` if `other` has more of anything.
    pub(super) fn less(&self, other: &Self) -> Option<Self> {
        let mut rest = self.0.clone();
        for (entry, count) in &other.0 {
            let left = rest.get_mut(entry)?;
            *left = left.checked_sub(*count)?;
        }
        rest.retain(|_, count| *count > 0);
        Some(Self(rest))
    }

    /// Gives each stack, innermost first, with its count.
    pub(super) fn stacks(&self, mut take: impl FnMut(Vec<StackEntry>, u64)) {
        let mut entries = Entries::new();
        let mut uncalled = HashMap::<Node, i128>::new();
        for (&entry, &count) in &self.0 {
            entries.entry(entry.node).or_default().push((entry, count));
            *uncalled.entry(entry.node).or_default() += i128::from(count);
            entry.callee.inspect(|callee| *uncalled.entry(*callee).or_default() -= i128::from(count));
        }
        let order = callers_first(&entries, |node| uncalled[&node] > 0);
        let fits = |most: &usize| most_stacks(&entries, &order, *most) <= MOST_STACKS;
        let most_of_a_call = [4096, 1024, 256, 64, 16, 4].into_iter().find(fits).unwrap_or(1);
        let mut calls: Vec<(VirtualAddress, Caller)> = Vec::new();
        let mut arrivals = HashMap::<Node, Vec<(Caller, u64)>>::new();
        let mut done = HashSet::new();
        for node in order {
            done.insert(node);
            let mut own = entries.remove(&node).unwrap_or_default();
            // A recursive call's instructions are counted where they run.
            own.retain(|(entry, _)| entry.callee.is_none_or(|callee| !done.contains(&callee)));
            let mut callers = arrivals.remove(&node).unwrap_or_default();
            if uncalled[&node] > 0 || callers.is_empty() {
                callers.push((None, uncalled[&node].clamp(1, u64::MAX.into()) as u64));
            }
            callers = shared(own.iter().map(|(_, count)| count).sum(), &callers);
            for (entry, count) in own {
                let mut shares = shared(count, &callers);
                callers.iter_mut().zip(&shares).for_each(|((_, left), (_, share))| *left -= share);
                shares.retain(|(_, share)| *share > 0);
                let Some(callee) = entry.callee else {
                    shares
                        .into_iter()
                        .for_each(|(caller, share)| take(stack(entry.address, caller, &calls), share));
                    continue;
                };
                if shares.len() > most_of_a_call {
                    shares.sort_by_key(|(_, share)| Reverse(*share));
                    shares = shared(count, &shares[..most_of_a_call]);
                }
                for (caller, share) in shares {
                    arrivals.entry(callee).or_default().push((Some(calls.len()), share));
                    calls.push((entry.address, caller));
                }
            }
        }
    }
}

fn stack(address: VirtualAddress, caller: Caller, calls: &[(VirtualAddress, Caller)]) -> Vec<StackEntry> {
    let callers = std::iter::successors(caller, |call| calls[*call].1);
    // The byte before a return address is looked up, which here is the call's first.
    let returns =
        callers.map(|call| StackEntry::User(VirtualAddress(calls[call].0.0 + 1), AddressRole::Return));
    [StackEntry::User(address, AddressRole::Executing)].into_iter().chain(returns).collect()
}

/// How many there can be if no call passes on more than `most_of_a_call`.
fn most_stacks(entries: &Entries, order: &[Node], most_of_a_call: usize) -> usize {
    let (mut arrivals, mut stacks) = (HashMap::<Node, usize>::new(), 0);
    for node in order {
        let callers = arrivals.get(node).copied().unwrap_or(1);
        for (entry, _) in entries.get(node).into_iter().flatten() {
            stacks += callers;
            entry
                .callee
                .inspect(|callee| *arrivals.entry(*callee).or_default() += callers.min(most_of_a_call));
        }
    }
    stacks
}

/// Splits `amount` by weight, into whole numbers that add up to it. If the weights add up to as much or
/// more, no share is above its weight.
fn shared(amount: u64, weights: &[(Caller, u64)]) -> Vec<(Caller, u64)> {
    let whole = weights.iter().map(|(_, weight)| u128::from(*weight)).sum::<u128>().max(1);
    let (mut passed, mut given) = (0, 0);
    let share = |&(caller, weight): &(Caller, u64)| {
        passed += u128::from(weight);
        let before = std::mem::replace(&mut given, (u128::from(amount) * passed / whole) as u64);
        (caller, given - before)
    };
    weights.iter().map(share).collect()
}

/// Every node before those that it calls, unless the call closes a cycle.
fn callers_first(entries: &Entries, is_root: impl Fn(Node) -> bool) -> Vec<Node> {
    let callees = |node| entries.get(&node).into_iter().flatten().filter_map(|(entry, _)| entry.callee);
    let (mut order, mut seen) = (Vec::new(), HashSet::new());
    let nodes = || entries.keys().copied();
    for root in nodes().filter(|node| is_root(*node)).chain(nodes()) {
        let mut path = Vec::from_iter(seen.insert(root).then(|| (root, callees(root))));
        while let Some((node, rest)) = path.last_mut() {
            match rest.find(|callee| seen.insert(*callee)) {
                Some(callee) => path.push((callee, callees(callee))),
                None => {
                    order.push(*node);
                    path.pop();
                }
            }
        }
    }
    order.reverse();
    order
}

#[cfg(test)]
mod tests {
    use super::*;

    /// From synthetic rows of a node, an address, a callee or 0, and a count. Gives outermost addresses first.
    fn stacks(rows: &[(u32, u64, u32, u64)]) -> BTreeMap<Vec<u64>, u64> {
        let mut graph = Graph::default();
        for &(node, address, callee, count) in rows {
            let callee = (callee > 0).then_some(Node(callee));
            graph.add(Entry { node: Node(node), address: VirtualAddress(address), callee }, count);
        }
        let mut stacks = BTreeMap::new();
        graph.stacks(|stack, count| {
            let address = |entry: &StackEntry| match entry {
                StackEntry::User(address, role) => address.0 - u64::from(*role == AddressRole::Return),
                _ => unreachable!(),
            };
            stacks.insert(stack.iter().rev().map(address).collect(), count);
        });
        assert_eq!(stacks.values().sum::<u64>(), graph.total());
        stacks
    }

    #[test]
    fn two_calls_of_one_function_each_keep_their_own_count() {
        let rows =
            [(9, 90, 2, 7), (9, 91, 2, 10), (2, 20, 0, 3), (2, 21, 0, 3), (2, 22, 3, 11), (3, 30, 0, 11)];
        let stacks = stacks(&rows);
        let through =
            |address| stacks.iter().filter(|(stack, _)| stack.contains(&address)).map(|(_, n)| n).sum();
        assert_eq!([90, 91, 20, 21, 30].map::<_, u64>(through), [7, 10, 3, 3, 11]);
    }

    #[test]
    fn recursion_is_counted_once() {
        // 9 calls 2, which calls itself and 1, which calls 2 again.
        let rows =
            [(9, 90, 2, 30), (2, 20, 0, 20), (2, 21, 2, 25), (2, 22, 1, 40), (1, 10, 0, 10), (1, 11, 2, 30)];
        assert_eq!(stacks(&rows), BTreeMap::from([(vec![90, 20], 20), (vec![90, 22, 10], 10)]));
    }

    #[test]
    fn more_stacks_than_can_be_listed_lose_nothing() {
        let calls = (1..=40)
            .flat_map(|node| [0, 1].map(|site| (node, u64::from(2 * node + site), node + 1, 1 << 50)));
        let rows: Vec<_> = calls.chain([(41, 999, 0, 1 << 51)]).collect();
        assert!(stacks(&rows).len() <= MOST_STACKS);
    }
}
