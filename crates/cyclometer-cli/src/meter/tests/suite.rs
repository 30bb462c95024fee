//! A bench executable that the tests build. They find a line by the word after its `@`.

use std::collections::HashSet;
use std::hint::black_box;
use std::io::{Read, Write};
use std::os::unix::net::UnixStream;
use std::sync::Mutex;
use std::thread;
use std::time::Duration;

use cyclometer_bench::{CountingAllocator, Suite};

#[global_allocator]
static ALLOCATOR: CountingAllocator = CountingAllocator::system();

/// Two instructions a turn.
macro_rules! spin {
    ($turns:expr) => {
        unsafe { std::arch::asm!("2: dec {0}", "jnz 2b", inout(reg) $turns as u64 => _, options(nostack)) }
    };
}

#[inline(never)]
fn burn(turns: u64) {
    spin!(turns);
}

#[inline(never)]
fn even(depth: u32) -> u32 {
    if depth == 0 { 0 } else { black_box(odd(black_box(depth - 1))) }
}

#[inline(never)]
fn odd(depth: u32) -> u32 {
    black_box(vec![1_u8; 24]); // @recursive
    black_box(even(depth)) + 1
}

fn main() -> std::process::ExitCode {
    let mut suite = Suite::from_args();
    suite.bench("calls", || {
        burn(black_box(100)); // @hundred
        burn(black_box(300)); // @three-hundred
    });
    let words = ["pear", "fig", "apple", "lime"].map(String::from);
    suite.bench("library", || {
        let mut copy = black_box(&words).to_vec(); // @clone
        copy.sort_by(|a, b| {
            burn(black_box(10)); // @callback
            a.cmp(b)
        });
        even(3)
    });
    suite.bench_with("inputs", |bencher| {
        let make = || burn(black_box(3000)); // @make
        bencher.iter_with_input(make, |()| burn(black_box(1000))); // @take
    });
    suite.bench_with("verified", |bencher| {
        let check = |()| burn(black_box(3000)); // @check
        bencher.iter_verified(|| burn(black_box(1000)), check); // @checked
    });
    suite.bench("seeded", || (0..black_box(200)).collect::<HashSet<u32>>()); // @hash
    let mut calls = 0;
    suite.bench("uneven", move || {
        calls += 1;
        burn(black_box(1_000_000 + calls % 2 * 300_000))
    });
    suite.bench("long", || burn(black_box(2_000_000))); // @long
    suite.bench_with("kernel", |bencher| {
        let (mut zeros, mut buffer) = (std::fs::File::open("/dev/zero").unwrap(), vec![0; 1 << 20]);
        bencher.iter(|| {
            zeros.read_exact(&mut buffer).unwrap(); // @read
            thread::sleep(Duration::from_millis(1)); // @sleep
        });
    });
    suite.bench_with("socket", |bencher| {
        let (mut near, mut far) = UnixStream::pair().unwrap();
        near.set_read_timeout(Some(Duration::from_secs(600))).unwrap();
        thread::spawn(move || {
            while far.read_exact(&mut [0]).is_ok() {
                thread::sleep(Duration::from_millis(2));
                far.write_all(&[0]).unwrap();
            }
        });
        bencher.iter(|| {
            near.write_all(&[0]).unwrap();
            near.read(&mut [0]).unwrap() // @receive
        });
    });
    suite.bench("spawn", || {
        let work = || burn(black_box(5_000_000)); // @helper
        thread::spawn(work).join()
    });
    let lock = Mutex::new(());
    suite.bench_with("lock", |bencher| {
        bencher.iter_threads(3, || {
            let _held = lock.lock(); // @lock
            thread::sleep(Duration::from_micros(200));
        });
    });
    suite.bench_with("crash", |bencher| {
        let mut calls = 0;
        bencher.iter(|| {
            calls += 1;
            thread::sleep(Duration::from_millis(5));
            if calls > 4 {
                std::process::exit(7)
            }
        });
    });
    suite.bench_with("hang", |bencher| {
        std::fs::write(std::env::var("ID_FILE").unwrap(), std::process::id().to_string()).unwrap();
        let mut calls = 0;
        bencher.iter(|| {
            calls += 1;
            thread::sleep(Duration::from_millis(if calls > 3 { u32::MAX.into() } else { 5 }));
        });
    });
    let mut criterion = criterion::Criterion::default().configure_from_args();
    let status = suite.run();
    criterion.bench_function("ported", |bencher| {
        burn(black_box(100_000)); // @set-up
        bencher.iter(|| burn(black_box(1000))); // @ported
    });
    status
}
