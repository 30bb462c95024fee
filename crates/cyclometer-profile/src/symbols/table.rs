//! Names by range of addresses.

use std::ops::Range;

struct Entry<T> {
    range: Range<u64>,
    /// The highest end among this entry and those before it, which stops the search for an enclosing one.
    reach: u64,
    value: T,
}

/// Ranges may nest and overlap.
pub(crate) struct Table<T>(Vec<Entry<T>>);

impl<T> FromIterator<(Range<u64>, T)> for Table<T> {
    fn from_iter<I: IntoIterator<Item = (Range<u64>, T)>>(entries: I) -> Self {
        let entries = entries.into_iter().filter(|(range, _)| !range.is_empty());
        let mut entries: Vec<_> = entries.map(|(range, value)| Entry { range, reach: 0, value }).collect();
        entries.sort_by_key(|entry| entry.range.start);
        let mut reach = 0;
        for entry in &mut entries {
            reach = entry.range.end.max(reach);
            entry.reach = reach;
        }
        Self(entries)
    }
}

impl<T> Table<T> {
    /// The entries that hold `address`, the latest start first.
    pub(crate) fn covering(&self, address: u64) -> impl Iterator<Item = (u64, &T)> {
        let before = &self.0[..self.0.partition_point(|entry| entry.range.start <= address)];
        let within_reach = before.iter().rev().take_while(move |entry| entry.reach > address);
        within_reach
            .filter(move |entry| entry.range.end > address)
            .map(|entry| (entry.range.start, &entry.value))
    }

    pub(crate) fn get(&self, address: u64) -> Option<&T> {
        self.covering(address).next().map(|(_, value)| value)
    }

    /// Each entry's start and value.
    pub(crate) fn iter(&self) -> impl Iterator<Item = (u64, &T)> {
        self.0.iter().map(|entry| (entry.range.start, &entry.value))
    }
}

/// For formats whose symbols have no size: each one ends at the next of `boundaries`.
pub(super) fn bounded<T>(symbols: Vec<(u64, T)>, mut boundaries: Vec<u64>) -> Table<T> {
    boundaries.extend(symbols.iter().map(|(start, _)| start));
    boundaries.sort_unstable();
    let end = |start| boundaries.get(boundaries.partition_point(|&boundary| boundary <= start)).copied();
    symbols.into_iter().filter_map(|(start, value)| Some((start..end(start)?, value))).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn gaps_stay_unnamed_and_an_inner_range_wins() {
        let table: Table<_> = [(10..40, "outer"), (20..25, "inner"), (50..60, "later")].into_iter().collect();
        let names = [9, 10, 22, 25, 40, 59, 60].map(|address| table.get(address).copied());
        assert_eq!(names, [None, Some("outer"), Some("inner"), Some("outer"), None, Some("later"), None]);
    }
}
