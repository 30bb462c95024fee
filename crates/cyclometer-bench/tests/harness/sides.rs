//! A suite with two versions, for the comparisons. Differences are huge or exact, so that load cannot hide them.

use std::hint::black_box;
use std::io::Write;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use cyclometer_bench::Suite;
use cyclometer_workloads::two_instruction_loop;

pub(crate) const VERSION_VARIABLE: &str = "TESTED_VERSION";
/// A file to which some bodies add a line.
pub(crate) const LOG_VARIABLE: &str = "TESTED_LOG";

fn log(line: &str) {
    let file = std::fs::File::options().create(true).append(true).open(std::env::var(LOG_VARIABLE).unwrap());
    file.unwrap().write_all(format!("{line}\n").as_bytes()).unwrap();
}

/// How much of the mapping that holds this function is the process's own.
#[cfg(target_os = "linux")]
fn copied_code_kib() -> u64 {
    let holds_this = |line: &str| {
        let (start, end) = line.split(' ').next()?.split_once('-')?;
        let [start, end] = [start, end].map(|address| usize::from_str_radix(address, 16).ok());
        Some((start?..end?).contains(&(copied_code_kib as *const () as usize)))
    };
    let maps = std::fs::read_to_string("/proc/self/smaps").unwrap();
    let mut mapping = maps.lines().skip_while(|line| holds_this(line) != Some(true));
    let size = mapping.find_map(|line| line.strip_prefix("Anonymous:")?.strip_suffix("kB"));
    size.unwrap().trim().parse().unwrap()
}

/// `None` if the suite is not one of these.
pub(crate) fn run(name: &str) -> Option<std::process::ExitCode> {
    let register = match name {
        "sides" => versions,
        "rivals" => rivals,
        _ => return None,
    };
    let mut suite = Suite::from_args();
    register(&mut suite);
    Some(suite.run())
}

fn versions(suite: &mut Suite<'_>) {
    let is_new = std::env::var(VERSION_VARIABLE).is_ok_and(|version| version == "new");
    let either = move |old: u64, new: u64| [old, new][usize::from(is_new)];
    suite.group("usual", |suite| {
        suite.bench("slower", move || two_instruction_loop(black_box(either(100, 3000))));
        suite.bench("faster", move || two_instruction_loop(black_box(either(3000, 100))));
        suite.bench("steady", || two_instruction_loop(black_box(100)));
        suite.bench("allocates", move || {
            (0..black_box(either(2, 3))).for_each(|_| drop(black_box(Box::new(1))))
        });
        suite.bench(if is_new { "added" } else { "removed" }, || ());
        suite.bench("doubled", move || two_instruction_loop(either(50, 100))).items(either(50, 100));
        suite.bench("skipped", || ()).skip("no network");
        suite.workload("workload", |_| ());
    });
    suite.bench("waits", move || std::thread::sleep(Duration::from_micros(black_box(either(100, 30_000)))));
    suite.bench("long", move || two_instruction_loop(black_box(either(100, 17_000_000))));
    suite.bench("dawdles", move || {
        two_instruction_loop(black_box(17_000_000));
        is_new.then(|| std::thread::sleep(Duration::from_millis(200)))
    });
    suite.group("unruly", |suite| {
        suite.bench("crashes", move || is_new.then(std::process::abort));
        suite.bench("panics", move || assert!(is_new, "only the old one"));
        suite.bench("prints", || (println!("out"), eprint!("unfinished")));
        suite.bench(crate::suites::AWKWARD_NAME, || ());
    });
    let is_counting = std::env::var("CYCLOMETER_WORKER_ERRAND").is_ok_and(|errand| errand == "count");
    suite.bench("shy", move || (is_new && is_counting).then(std::process::abort));
    suite.bench_with("hangs", move |bencher| {
        log(&std::process::id().to_string());
        bencher.iter(|| is_new.then(|| std::thread::sleep(Duration::from_secs(3600))));
    });
    #[cfg(target_os = "linux")]
    suite.bench("pages", move || {
        (!is_counting).then(|| log(&format!("{} {}", std::process::id(), copied_code_kib())))
    });
    suite.group("cpus", |suite| {
        let cpus = || std::thread::available_parallelism().unwrap();
        suite.bench("alone", move || log(&format!("alone {} {is_new} {}", cpus(), std::process::id())));
        suite.bench("spawns", move || {
            std::thread::spawn(move || (log(&format!("spawns {}", cpus())), two_instruction_loop(100_000)))
                .join()
        });
        suite.bench_with("restless", |bencher| {
            let is_over = AtomicBool::new(false);
            std::thread::scope(|scope| {
                scope.spawn(|| {
                    while !is_over.load(Ordering::Relaxed) {
                        std::hint::spin_loop()
                    }
                });
                bencher.iter(|| std::thread::sleep(Duration::from_millis(5)));
                is_over.store(true, Ordering::Relaxed);
            });
        });
    });
}

fn rivals(suite: &mut Suite<'_>) {
    suite.group("search", |suite| {
        suite.bench("scan", || two_instruction_loop(black_box(3000)));
        suite.bench("bisect", || two_instruction_loop(black_box(100))).against("scan");
    });
    suite.bench("naive", || two_instruction_loop(black_box(30_000))).against("search/bisect");
    suite.bench("orphan", || ()).against("nobody");
}
