//! Stable sorting that is compiled once. Every use of the standard library's sort, or of a `BTreeMap`,
//! makes another large copy of it, and users compile this crate for each project.

use std::cmp::Ordering;

pub(crate) fn sort_by<T>(items: &mut [T], compare: impl Fn(&T, &T) -> Ordering) {
    let partners = swaps(items.len(), &|a, b| compare(&items[a], &items[b]));
    for (index, partner) in partners.iter().enumerate() {
        items.swap(index, *partner);
    }
}

pub(crate) fn sort_by_key<T, K: Ord>(items: &mut [T], key: impl Fn(&T) -> K) {
    sort_by(items, |a, b| key(a).cmp(&key(b)));
}

/// For each place in turn, the place to swap it with.
#[inline(never)]
fn swaps(count: usize, compare: &dyn Fn(usize, usize) -> Ordering) -> Vec<usize> {
    let mut sources = merge_sort(0, count, compare);
    for index in 0..count {
        // An item that was once before `index` has been swapped to where that place's item came from.
        while sources[index] < index {
            sources[index] = sources[sources[index]];
        }
    }
    sources
}

/// The indices from `start` up to `end`, in order.
fn merge_sort(start: usize, end: usize, compare: &dyn Fn(usize, usize) -> Ordering) -> Vec<usize> {
    let mut sorted = vec![start; end - start];
    if sorted.len() > 1 {
        let middle = start.midpoint(end);
        let (left, right) = (merge_sort(start, middle, compare), merge_sort(middle, end, compare));
        let (mut left, mut right) = (&left[..], &right[..]);
        for place in &mut sorted {
            let is_left = right.is_empty() || (!left.is_empty() && compare(left[0], right[0]).is_le());
            let half = if is_left { &mut left } else { &mut right };
            (*place, *half) = (half[0], &half[1..]);
        }
    }
    sorted
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_short_list_is_sorted_as_the_standard_library_does() {
        for code in 0..4_usize.pow(6) {
            let mut ours: Vec<(usize, usize)> =
                (0..6).map(|place| (code >> (2 * place) & 3, place)).collect();
            let mut theirs = ours.clone();
            sort_by_key(&mut ours, |item| item.0);
            theirs.sort_by_key(|item| item.0);
            assert_eq!(ours, theirs);
        }
    }
}
