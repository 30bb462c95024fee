//! The suites that the tests measure.

use std::cell::Cell;
use std::hint::black_box;
use std::io::Write;
use std::process::{Command, ExitCode};
use std::rc::Rc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::mpsc::channel;
use std::task::{Context, Waker};
use std::time::Duration;

use cyclometer_bench::{CountingAllocator, Matrix, PageCache, Suite};
use cyclometer_workloads::{FreshPages, sleep_times, spin_for, two_instruction_loop};

#[global_allocator]
static ALLOCATOR: CountingAllocator = CountingAllocator::system();

pub(crate) const AWKWARD_NAME: &str = "=a,\"b\"|<c>\n\x1b[2J";

pub(crate) fn run(name: &str) -> ExitCode {
    if name == "pooled" {
        return pooled();
    }
    let mut suite = Suite::from_args();
    match name {
        "loops" => loops(&mut suite),
        "plain" => plain(&mut suite),
        "failures" => failures(&mut suite),
        "forms" => forms(&mut suite),
        "counts" => counts(&mut suite),
        "unruly" => unruly(&mut suite),
        "stateful" => stateful(&mut suite),
        "cpus" => cpus(&mut suite),
        "crashes" => crashes(&mut suite),

        "two" => return two_suites(suite),
        "parents" => return parents(suite),
        "workloads" => workloads(&mut suite),
        "cache" => cache(&mut suite),
        _ => panic!("no suite is named {name}"),
    }
    suite.run()
}

fn is_worker() -> bool {
    std::env::args().any(|arg| arg.starts_with("--cyclometer-worker"))
}

fn loops(suite: &mut Suite<'_>) {
    suite.matrix("loop", Matrix::new("n", [0, 1, 100, 3000]), |bencher, &n| {
        bencher.iter(|| two_instruction_loop(black_box(n)));
    });
}

fn plain(suite: &mut Suite<'_>) {
    suite.provenance("corpus: none");
    suite.bench("loud", || println!("body ran")).iterations(1).bytes(8).level("cycles", 2.5, "laps");
    suite.group("pair", |suite| {
        suite.matrix("m", Matrix::new("b", [2, 1]).by("a", ["x"]), |bencher, &(b, _)| {
            bencher.case().level("rank", b.into(), "");
            bencher.iter(|| b);
        });
    });
    suite.bench(AWKWARD_NAME, || ());
}

fn failures(suite: &mut Suite<'_>) {
    suite.bench("panics", || panic!("on purpose"));
    suite.bench_with("wrong", |bencher| bencher.iter_verified(|| 1, |one| assert_eq!(one, 2)));
    suite.bench_with("idle", |_| {});
    suite.bench_with("one-thread-panics", |bencher| {
        let calls = AtomicU64::new(0);
        bencher.iter_threads(3, || assert_ne!(calls.fetch_add(1, Ordering::Relaxed), 1));
    });
    suite.bench("skipped", || panic!("it must not run")).skip("no GPU");
    suite.bench("fine", || ());
    suite.bench("fine", || ());
}

/// Slow to make and to drop, and it allocates both times.
struct Costly(Vec<u8>);

impl Costly {
    fn new(size: usize) -> Self {
        two_instruction_loop(size as u64 / 64);
        Self(vec![1; size])
    }
}

impl Drop for Costly {
    fn drop(&mut self) {
        black_box(self.0.clone());
    }
}

fn forms(suite: &mut Suite<'_>) {
    suite.matrix("taken", Matrix::new("kb", [8, 16, 24]), |bencher, &kb| {
        bencher.iter_with_input(|| Costly::new(kb << 10), |input| input);
    });
    suite.bench_with("lent", |bencher| bencher.iter_with_input_mut(|| Costly::new(64), |input| input.0[0]));
    suite.bench_with("verified", |bencher| {
        bencher.iter_verified(|| Box::new(1_u64), |_| drop(Costly::new(64)))
    });
    suite.bench_with("threads", |bencher| bencher.iter_threads(3, || Box::new([0_u8; 24]))).iterations(500);
    suite.bench_with("async", |bencher| {
        let mut context = Context::from_waker(Waker::noop());
        let body = async || Box::new(std::future::ready(7_u32).await);
        bencher.iter_async(|future| assert!(future.poll(&mut context).is_ready()), body);
    });
    let mut is_first = true;
    suite.bench("slow-start", move || {
        if std::mem::take(&mut is_first) {
            std::thread::sleep(Duration::from_millis(50));
        }
    });
}

fn counts(suite: &mut Suite<'_>) {
    let touch = || FreshPages::new(16).touch();
    suite.bench("empty", || ());
    suite.bench("faults", touch);
    suite.bench("sleeps", || sleep_times(10));
    suite.bench_with("pool", move |bencher| {
        let ((jobs, queue), (done, results)) = (channel(), channel());
        std::thread::spawn(move || {
            queue.iter().for_each(|()| done.send((touch(), two_instruction_loop(20_000))).unwrap())
        });
        bencher.iter(|| (jobs.send(()), results.recv()));
    });
    suite.bench_with("writes", |bencher| {
        let mut null = std::fs::File::create(if cfg!(windows) { "NUL" } else { "/dev/null" }).unwrap();
        bencher.iter(|| (null.write(b"abc").unwrap(), null.write(b"de").unwrap()));
    });
}

fn unruly(suite: &mut Suite<'_>) {
    suite.bench("crashes", || is_worker().then(std::process::abort));
    suite.bench("panics", || assert!(!is_worker(), "only in a worker"));
    suite.bench("prints", || eprint!("totals: 5\nunfinished")).iterations(1);
    suite.bench(if is_worker() { "other" } else { "renamed" }, || ());
    suite.bench("large", || two_instruction_loop(30_000));
    suite.bench("fine", || ());
    let mut calls = 0;
    suite.bench("varies", move || {
        calls += 1;
        two_instruction_loop(600 + calls * calls % 1009);
    });
    #[cfg(target_arch = "x86_64")]
    suite.matrix("rep", Matrix::new("bytes", [1, 100_000]), |bencher, &bytes| {
        let mut buffer = vec![0_u8; bytes];
        bencher.iter(|| fill(&mut buffer));
    });
}

#[cfg(target_arch = "x86_64")]
#[allow(unsafe_code)]
fn fill(buffer: &mut [u8]) {
    // SAFETY: it writes exactly the bytes of `buffer`.
    unsafe {
        std::arch::asm!("rep stosb", inout("rdi") buffer.as_mut_ptr() => _, inout("rcx") buffer.len() => _, in("al") 1_u8);
    }
}

fn stateful(suite: &mut Suite<'_>) {
    let length = Rc::new(Cell::new(0));
    let loaded = Rc::clone(&length);
    suite.workload("load", move |_| loaded.set(10_000_000));
    suite.bench("scan", move || two_instruction_loop(length.get())).iterations(1);
    suite.bench("steady", || two_instruction_loop(100)).iterations(1000);
    let mut calls = 0;
    let corpus = move || {
        calls += 1;
        two_instruction_loop(if calls % 400 < 300 { 4000 } else { 8000 });
    };
    suite.bench("corpus", corpus).iterations(400);
}

fn cpus(suite: &mut Suite<'_>) {
    let at_first = cpu_count();
    suite.bench_with("cpus", move |bencher| {
        let check = move || assert_eq!(cpu_count(), at_first);
        bencher.iter_with_input(check, |()| check());
    });
}

/// Fails unless a thread that is older than the suite has one CPU.
fn pooled() -> ExitCode {
    let (wake, woken) = channel();
    let pool = std::thread::spawn(move || woken.recv().map(|()| cpu_count()));
    let mut suite = Suite::from_args();
    suite.bench("pinned", || assert_eq!(cpu_count(), 1));
    let status = suite.run();
    wake.send(()).unwrap();
    assert_eq!(pool.join().unwrap(), Ok(1));
    status
}

fn cpu_count() -> usize {
    std::thread::available_parallelism().unwrap().get()
}

#[allow(unsafe_code)]
fn crashes(suite: &mut Suite<'_>) {
    suite.bench("aborts", || black_box(true).then(std::process::abort));
    // SAFETY: nothing is mapped in the first page, so the write only ends the process, as is wanted.
    suite.bench("faults", || unsafe { std::ptr::without_provenance_mut::<u8>(8).write_volatile(1) });
}

fn two_suites(mut first: Suite<'_>) -> ExitCode {
    first.bench("same", || two_instruction_loop(1));
    first.run();
    let mut second = Suite::from_args();
    second.bench("same", || two_instruction_loop(101));
    second.bench("other", || two_instruction_loop(1));
    second.run()
}

/// In a worker each body starts a child, and writes both process ids to `TESTED_FILE`.
fn parents(mut suite: Suite<'_>) -> ExitCode {
    let file = || std::env::var("TESTED_FILE").unwrap();
    let start_a_child = move || {
        let child = Command::new("/bin/sleep").arg("900").spawn().map(|child| child.id()).unwrap();
        std::fs::write(file(), format!("{} {child}\n", std::process::id())).unwrap();
    };
    suite.bench("crashes", move || is_worker().then(start_a_child).map(|()| std::process::abort()));
    suite.bench("hangs", move || {
        is_worker().then(start_a_child).map(|()| std::thread::sleep(Duration::from_secs(900)))
    });
    let status = suite.run();
    // Later the worker would be gone in any case, along with this process.
    if let Some((worker, _)) = std::fs::read_to_string(file()).unwrap_or_default().split_once(' ') {
        assert!(!std::fs::exists(format!("/proc/{worker}")).unwrap(), "the worker outlived its suite");
    }
    status
}

fn workloads(suite: &mut Suite<'_>) {
    suite.workload("phases", |workload| {
        println!("body ran");
        workload.window("spin", |_| two_instruction_loop(100_000_000));
        workload.window("sleep", |_| std::thread::sleep(Duration::from_millis(100)));
        workload.window("", |workload| workload.window("inner", |_| ()));
        workload.window("", |_| std::thread::spawn(|| two_instruction_loop(100_000_000)).join().unwrap());
    });
    suite.workload("whole", |_| spin_for(Duration::from_millis(1))).iterations(3).items(10);
    suite.workload("fails", |workload| {
        workload.window("kept", |_| ());
        workload.prepare(PageCache::Warm, ["no such file"]);
        workload.window("broken", |_| panic!("on purpose"));
    });
    suite.workload("skipped", |_| panic!("it must not run")).skip("no disk");
}

fn cache(suite: &mut Suite<'_>) {
    let file = std::env::var("TESTED_FILE").unwrap();
    let read = |file: &str| std::fs::read(file).unwrap();
    let same_file = file.clone();
    suite.workload("read", move |workload| {
        workload.prepare(PageCache::Warm, [&file]);
        workload.prepare(PageCache::Cold, [&file]);
        workload.window("cold", |_| read(&file));
        workload.prepare(PageCache::Warm, [&file]);
        workload.window("warm", |_| read(&file));
        workload.window("refused", |workload| workload.prepare(PageCache::Cold, [&file]));
    });
    suite.workload("twice", move |workload| workload.prepare(PageCache::Warm, [&same_file])).iterations(2);
}
