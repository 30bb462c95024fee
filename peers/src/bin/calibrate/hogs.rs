//! Neighbours that start and stop.

use std::hash::{BuildHasher, RandomState};
use std::hint::black_box;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread;
use std::time::{Duration, Instant};

/// Runs `work`, if `has_hogs` beside a hog for each CPU. Each works and rests for 50 to 1,000 ms at a time.
pub fn beside<T>(has_hogs: bool, work: impl FnOnce() -> T) -> T {
    let is_over = AtomicBool::new(false);
    let hogs = if has_hogs { thread::available_parallelism().map_or(2, usize::from) } else { 0 };
    thread::scope(|scope| {
        for _ in 0..hogs {
            scope.spawn(|| hog(&is_over));
        }
        let outcome = work();
        is_over.store(true, Ordering::Relaxed);
        outcome
    })
}

fn hog(is_over: &AtomicBool) {
    let dice = RandomState::new();
    // Larger than the caches nearest to a core, so that the hog also evicts.
    let mut memory = vec![1_u64; 1 << 19];
    for spell in dice.hash_one(0_u64) % 2.. {
        let end = Instant::now() + Duration::from_millis(50 + dice.hash_one(spell) % 951);
        while Instant::now() < end {
            if is_over.load(Ordering::Relaxed) {
                return;
            } else if spell % 2 == 0 {
                black_box(&mut memory).iter_mut().for_each(|word| *word = word.wrapping_mul(31));
            } else {
                thread::sleep(Duration::from_millis(10));
            }
        }
    }
}
