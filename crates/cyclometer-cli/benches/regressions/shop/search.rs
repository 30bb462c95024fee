//! Finding things in the catalogue.

use std::collections::HashMap;
use std::hash::{BuildHasherDefault, Hasher};

#[derive(Default)]
pub struct Multiplying(u64);

impl Hasher for Multiplying {
    fn write(&mut self, bytes: &[u8]) {
        bytes.iter().for_each(|byte| self.write_u32((*byte).into()));
    }

    fn write_u32(&mut self, word: u32) {
        self.0 = (self.0.rotate_left(5) ^ u64::from(word)).wrapping_mul(0x9e37_79b9_7f4a_7c15);
    }

    fn finish(&self) -> u64 {
        self.0
    }
}

type Counts = HashMap<u32, u32, BuildHasherDefault<Multiplying>>;

pub fn most_viewed(views: &[u32]) -> Option<u32> {
    let mut counts = Counts::with_capacity_and_hasher(256, Default::default());
    for product in views {
        *counts.entry(*product).or_insert(0) += 1;
    }
    counts.into_iter().max_by_key(|(product, count)| (*count, *product)).map(|(product, _)| product)
}

pub fn edit_distance(a: &[u8], b: &[u8]) -> usize {
    let mut row: Vec<usize> = (0..=b.len()).collect();
    for (i, x) in a.iter().enumerate() {
        let mut diagonal = std::mem::replace(&mut row[0], i + 1);
        for (j, y) in b.iter().enumerate() {
            let best = (diagonal + usize::from(x != y)).min(row[j] + 1).min(row[j + 1] + 1);
            diagonal = std::mem::replace(&mut row[j + 1], best);
        }
    }
    row[b.len()]
}

/// The name that the shopper most likely meant.
pub fn suggest<'a>(names: &'a [String], typed: &str) -> Option<&'a str> {
    let mut best = None;
    for name in names {
        if name.len().abs_diff(typed.len()) > 2 {
            continue;
        }
        let distance = edit_distance(name.as_bytes(), typed.as_bytes());
        if best.is_none_or(|(least, _)| distance < least) {
            best = Some((distance, name.as_str()));
        }
    }
    best.map(|(_, name)| name)
}

pub fn median_price(prices: &[u32]) -> u32 {
    let mut prices = prices.to_vec();
    let middle = prices.len() / 2;
    prices.select_nth_unstable(middle);
    prices[middle]
}
