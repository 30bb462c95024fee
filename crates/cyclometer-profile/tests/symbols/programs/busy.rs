//! Spends its time where unwinding is hard. The argument chooses where.

use std::hint::black_box;
use std::time::Instant;

unsafe extern "C" {
    fn signal(number: i32, handler: extern "C" fn(i32)) -> usize;
    fn raise(number: i32) -> i32;
    fn clock() -> i64;
}

/// In the vdso, libc's assembly, the allocator, and the prologues of small functions.
#[inline(never)]
fn work(cpu_milliseconds: i64) {
    // SAFETY: it has no preconditions.
    while unsafe { clock() } < 1000 * cpu_milliseconds {
        for _ in 0..1000 {
            let copy = black_box(&[7_u8; 900][..]).to_vec();
            black_box((format!("{}", black_box(copy).len()), Instant::now()));
        }
    }
}

#[inline(never)]
fn descend(depth: u32) {
    let ballast = black_box([0_u8; 512]);
    if depth == 0 { work(100) } else { descend(depth - 1) }
    black_box(&ballast);
}

extern "C" fn handler(_: i32) {
    work(black_box(100));
    black_box(());
}

fn main() {
    match std::env::args().nth(1).as_deref() {
        Some("thread") => std::thread::spawn(|| work(100)).join().unwrap(),
        Some("deep") => descend(black_box(100)),
        // SAFETY: the signal is raised where nothing is locked.
        Some("signal") => unsafe {
            signal(10, handler);
            raise(10);
        },
        _ => work(700),
    }
    black_box(());
}
