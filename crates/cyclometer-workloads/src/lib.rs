//! Work whose cost is known in advance, for checking counters against. This crate serves
//! cyclometer's self-test and tests, and promises no stable API.

#![allow(unsafe_code)]

mod instructions;
mod pages;
mod split;

use std::sync::atomic::{AtomicU64, Ordering};
use std::time::{Duration, Instant};

pub use instructions::two_instruction_loop;
pub use pages::FreshPages;
pub use split::split_70_20_10;

/// Sleeps `count` times, each of which gives up the CPU.
pub fn sleep_times(count: usize) {
    for _ in 0..count {
        std::thread::sleep(Duration::from_millis(1));
    }
}

/// Stays on the CPU, mostly in user mode, until `wall_time` has passed.
pub fn spin_for(wall_time: Duration) {
    let start = Instant::now();
    while start.elapsed() < wall_time {
        two_instruction_loop(10_000);
    }
}

/// Eight aligned bytes for a hardware breakpoint to watch.
#[derive(Debug, Default)]
pub struct Watched(Box<AtomicU64>);

impl Watched {
    /// The event that counts writes to these bytes.
    pub fn write_event(&self) -> String {
        format!("mem:{:p}/8:w", self.0.as_ptr())
    }

    /// The bytes.
    pub fn value(&self) -> &AtomicU64 {
        &self.0
    }

    /// Makes exactly `count` stores.
    pub fn write_times(&self, count: u64) {
        for value in 0..count {
            std::hint::black_box(&*self.0).store(value, Ordering::Relaxed);
        }
    }
}
