//! Ranges of addresses that never overlap, in a tree whose copies share all that they have in common.
//!
//! A fork copies an address space, and either side may then change it. Copying a whole map each time would cost
//! forks times mappings; here a change copies one path. The tree is a treap: ordered by address, with each node's
//! random rank above its children's, which keeps its depth logarithmic.

use std::hash::{BuildHasher, RandomState};
use std::sync::{Arc, LazyLock};

#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) struct Range<T> {
    pub(super) first: u64,
    /// Inclusive, since the kernel's range may end with the address space.
    pub(super) last: u64,
    /// In the mapped file, of the first address.
    pub(super) offset: u64,
    pub(super) value: T,
}

#[derive(Clone, Debug)]
pub(super) struct Ranges<T>(Option<Arc<Node<T>>>);

#[derive(Clone, Debug)]
struct Node<T> {
    range: Range<T>,
    rank: u64,
    lower: Ranges<T>,
    higher: Ranges<T>,
}

impl<T> Default for Ranges<T> {
    fn default() -> Self {
        Self(None)
    }
}

impl<T: Clone> Ranges<T> {
    /// Replaces the parts of others that it overlaps.
    pub(super) fn insert(&mut self, new: Range<T>) {
        let tail = self.at_or_below(new.last).filter(|old| old.last > new.last).map(|old| Range {
            first: new.last + 1,
            offset: old.offset.wrapping_add(new.last + 1 - old.first),
            ..old.clone()
        });
        let head = self.at_or_below(new.first).filter(|old| old.first < new.first && old.last >= new.first);
        let head = head.map(|old| Range { last: new.first - 1, ..old.clone() });
        let first = head.as_ref().unwrap_or(&new).first;
        let (lower, rest) = std::mem::take(self).split(&|start| start < first);
        let (_replaced, higher) = rest.split(&|start| start <= new.last);
        *self =
            [head, Some(new), tail].into_iter().flatten().map(Self::of).fold(lower, Self::join).join(higher);
    }

    /// The last range that starts at `address` or below it.
    pub(super) fn at_or_below(&self, address: u64) -> Option<&Range<T>> {
        let (mut tree, mut best) = (self, None);
        while let Some(node) = &tree.0 {
            (tree, best) = if node.range.first <= address {
                (&node.higher, Some(&node.range))
            } else {
                (&node.lower, best)
            };
        }
        best
    }

    /// The first range that starts at `address` or above it.
    pub(super) fn at_or_above(&self, address: u64) -> Option<&Range<T>> {
        let (mut tree, mut best) = (self, None);
        while let Some(node) = &tree.0 {
            (tree, best) = if node.range.first >= address {
                (&node.lower, Some(&node.range))
            } else {
                (&node.higher, best)
            };
        }
        best
    }

    fn of(range: Range<T>) -> Self {
        // Unknown to whoever wrote the file, who therefore cannot make the tree deep.
        static RANKS: LazyLock<RandomState> = LazyLock::new(RandomState::new);
        let rank = RANKS.hash_one(range.first);
        Self(Some(Arc::new(Node { range, rank, lower: Self(None), higher: Self(None) })))
    }

    /// The ranges whose first address `is_low`, and the rest.
    fn split(self, is_low: &dyn Fn(u64) -> bool) -> (Self, Self) {
        let Some(mut root) = self.0 else { return Default::default() };
        let node = Arc::make_mut(&mut root);
        let other;
        if is_low(node.range.first) {
            (node.higher, other) = std::mem::take(&mut node.higher).split(is_low);
            (Self(Some(root)), other)
        } else {
            (other, node.lower) = std::mem::take(&mut node.lower).split(is_low);
            (other, Self(Some(root)))
        }
    }

    /// All of `higher` lies above all of this.
    fn join(self, higher: Self) -> Self {
        Self(match (self.0, higher.0) {
            (Some(mut low), Some(high)) if low.rank > high.rank => {
                let node = Arc::make_mut(&mut low);
                node.higher = std::mem::take(&mut node.higher).join(Self(Some(high)));
                Some(low)
            }
            (low @ Some(_), Some(mut high)) => {
                let node = Arc::make_mut(&mut high);
                node.lower = Self(low).join(std::mem::take(&mut node.lower));
                Some(high)
            }
            (low, high) => low.or(high),
        })
    }
}

#[cfg(test)]
mod tests {
    use std::rc::Rc;

    use cyclometer_testkit::Random;

    use super::*;

    #[test]
    fn each_copy_agrees_with_a_table_of_every_address() {
        const SIZE: usize = 64;
        // The addresses end with the address space.
        let address = |place: usize| u64::MAX - (SIZE - 1 - place) as u64;
        let (mut random, mut copies) = (Random(1), vec![(Ranges::default(), [None; SIZE])]);
        for value in 0..500 {
            let (mut ranges, mut table) =
                copies[copies.len() - 1 - random.below(copies.len().min(3))].clone();
            let first = random.below(SIZE);
            let last = (first + random.below(12)).min(SIZE - 1);
            ranges.insert(Range { first: address(first), last: address(last), offset: 0, value });
            (first..=last).for_each(|place| table[place] = Some((value, (place - first) as u64)));
            copies.push((ranges, table));
        }
        for (ranges, table) in copies {
            for (at, expected) in (0..SIZE).map(address).zip(table) {
                let holder = ranges.at_or_below(at).filter(|range| at <= range.last);
                assert_eq!(holder.map(|range| (range.value, range.offset + (at - range.first))), expected);
                let mut starts = (at..=u64::MAX).filter_map(|at| ranges.at_or_below(at));
                assert_eq!(ranges.at_or_above(at), starts.find(|range| range.first >= at));
            }
        }
    }

    #[test]
    fn a_change_to_a_copy_copies_little() {
        let (value, mut parent) = (Rc::new(()), Ranges::default());
        let page = |page: u64| Range {
            first: page << 12,
            last: page << 12 | 0xfff,
            offset: 0,
            value: value.clone(),
        };
        let mut children = Vec::new();
        for number in 0..5000 {
            children.push(parent.clone());
            parent.insert(page(number));
        }
        assert!(Rc::strong_count(&value) < 50 * children.len());
    }
}
