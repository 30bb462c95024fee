//! A stand-in for a user's program. `NAME` in the environment of its build names its thread and hot function.

#![allow(text_direction_codepoint_in_comment)]

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

static COUNTER: AtomicU64 = AtomicU64::new(0);

#[unsafe(export_name = "counter")]
static PLAIN: AtomicU64 = AtomicU64::new(0);

#[unsafe(export_name = env!("NAME"))]
fn work(rounds: u64) {
    let mut pages = vec![0_u8; 1 << 20];
    let mut round = 0;
    while round < rounds { pages[round as usize * 4096 % (1 << 20)] ^= 1; round += 1 } // REMARK
    COUNTER.fetch_add(1, Relaxed);
    PLAIN.fetch_add(1, Relaxed);
}

/// The argument is how many times to work.
fn main() {
    let times = std::env::args().nth(1).and_then(|word| word.parse().ok()).unwrap_or(1_u64);
    let worker = std::thread::Builder::new().name(env!("THREAD").to_owned());
    worker.spawn(move || (0..times).for_each(|_| work(1_500_000))).unwrap().join().unwrap();
}
