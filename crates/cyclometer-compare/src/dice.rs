//! Random orders, so that no drift of the machine favours a side.

use std::hash::{BuildHasher, RandomState};

/// SplitMix64.
#[derive(Clone, Debug)]
pub struct Dice(u64);

impl Default for Dice {
    /// Different each time.
    fn default() -> Self {
        Self(RandomState::new().hash_one(0))
    }
}

impl Dice {
    /// The same throws for the same seed.
    pub fn seeded(seed: u64) -> Self {
        Self(seed)
    }

    /// A number from 0 to just under `bound`.
    pub fn below(&mut self, bound: usize) -> usize {
        self.0 = self.0.wrapping_add(0x9e37_79b9_7f4a_7c15);
        let mixed = (self.0 ^ (self.0 >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
        let mixed = (mixed ^ (mixed >> 27)).wrapping_mul(0x94d0_49bb_1331_11eb);
        ((u128::from(mixed ^ (mixed >> 31)) * bound as u128) >> 64) as usize
    }

    /// The numbers under `sides`, shuffled.
    pub fn order(&mut self, sides: usize) -> Vec<usize> {
        let mut order = Vec::with_capacity(sides);
        for side in 0..sides {
            order.insert(self.below(side + 1), side);
        }
        order
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_order_is_about_as_likely() {
        let mut dice = Dice::seeded(1);
        let mut seen = std::collections::BTreeMap::new();
        (0..6000).for_each(|_| *seen.entry(dice.order(3)).or_insert(0) += 1);
        assert!(seen.len() == 6 && seen.values().all(|count| (900..1100).contains(count)), "{seen:?}");
    }
}
