//! What is on the shelves.

use std::sync::Mutex;

pub struct Stock {
    pub levels: Vec<u32>,
    pub reserved: Mutex<u64>,
}

impl Stock {
    /// Gives how many of the wishes could be met.
    pub fn reserve(&self, wishes: &[(u32, u32)]) -> usize {
        let (mut met, mut units) = (0, 0);
        for (product, count) in wishes {
            let level = self.levels[*product as usize % self.levels.len()];
            if level >= *count {
                units += u64::from(*count);
                met += 1;
            }
        }
        *self.reserved.lock().unwrap() += units;
        met
    }

    pub fn units(&self) -> u32 {
        let mut units = 0_u32;
        for level in &self.levels {
            units = units.wrapping_add(*level);
        }
        units
    }
}

/// `sales` has a row for each day and a column for each product.
pub fn sales_digest(sales: &[u32], side: usize) -> u64 {
    let mut digest = 0_u64;
    for outer in 0..side {
        for inner in 0..side {
            let sold = sales[outer * side + inner];
            digest = digest.rotate_left(1) ^ u64::from(sold);
        }
    }
    digest
}

/// Each thread checks a share of the shelves.
pub fn audit(levels: &[u32], threads: usize) -> u64 {
    let check = |shelves: &[u32]| {
        let mut digest = 0_u64;
        for level in shelves {
            digest = (digest ^ u64::from(*level)).wrapping_mul(31);
        }
        digest
    };
    std::thread::scope(|scope| {
        let shares = levels.chunks(levels.len().div_ceil(threads));
        let workers: Vec<_> = shares.map(|shelves| scope.spawn(move || check(shelves))).collect();
        workers.into_iter().fold(0, |all, worker| all ^ worker.join().unwrap())
    })
}
