//! Benchmarks written for criterion, run through the drop-in. Each test runs this executable as one.

#[path = "../../cyclometer-bench/tests/program/mod.rs"]
mod program;

use std::process::ExitCode;

use self::program::{Ran, Test, assert_says, command, measure, named};

mod benchmarks {
    use std::task::{Context, Poll, Waker};
    use std::time::Duration;

    use cyclometer_criterion::async_executor::AsyncExecutor;
    use cyclometer_criterion::*;
    use cyclometer_workloads::two_instruction_loop;

    #[global_allocator]
    static ALLOCATOR: cyclometer_bench::CountingAllocator = cyclometer_bench::CountingAllocator::system();

    struct Once;

    impl AsyncExecutor for Once {
        fn block_on<T>(&self, future: impl Future<Output = T>) -> T {
            let Poll::Ready(output) = std::pin::pin!(future).poll(&mut Context::from_waker(Waker::noop()))
            else {
                panic!("these futures never wait")
            };
            output
        }
    }

    fn loops(c: &mut Criterion) {
        let mut group = c.benchmark_group("loop");
        group.sample_size(11).sampling_mode(SamplingMode::Flat).warm_up_time(Duration::ZERO);
        for n in [0, 1, 100, 3000] {
            group.throughput(Throughput::Elements(n));
            let id = BenchmarkId::from_parameter(format!("n={n}"));
            group.bench_with_input(id, &n, |b, n| b.iter(|| two_instruction_loop(*n)));
        }
        group.finish();
    }

    fn family(c: &mut Criterion) {
        let (setup, one) = (|| vec![0_u8; 100], || Box::new(1_u64));
        c.bench_function("batched", |b| b.iter_batched(setup, |input| (input, one()), BatchSize::LargeInput));
        c.bench_function("by_ref", |b| b.iter_batched_ref(setup, |_| one(), BatchSize::PerIteration));
        c.bench_function("large_drop", |b| b.iter_with_large_drop(one));
        c.bench_function("async", |b| b.to_async(Once).iter(|| async { one() }));
        c.bench_function("async_batched", |b| {
            b.to_async(Once).iter_batched(setup, |_| async { one() }, BatchSize::SmallInput);
        });
        c.bench_function("last_counts", |b| {
            b.iter(setup);
            b.iter(one);
        });
        c.bench_with_input(BenchmarkId::new("custom", 7), &7, |b, each| {
            b.iter_custom(|n| Duration::from_micros(n * each))
        });
        c.bench_function("never_iterates", |_| {});
    }

    fn batches(c: &mut Criterion) {
        for (name, size) in [("small", BatchSize::SmallInput), ("large", BatchSize::LargeInput)] {
            c.bench_function(name, |b| b.iter_batched(|| 1_u64, |input| input, size));
        }
    }

    criterion_group!(first, loops);
    criterion_group! { name = second; config = Criterion::default().nresamples(9).without_plots(); targets = family, }
    criterion_main!(first, second);

    pub(crate) fn run(name: &str) {
        if name == "by-hand" {
            loops(&mut Criterion::default().with_filter("=1$").configure_from_args())
        } else if name == "batches" {
            batches(&mut Criterion::default().configure_from_args())
        } else {
            main()
        }
    }
}

const TESTS: &[Test] = named![
    every_form_measures_its_routine_alone,
    instructions_are_counted_exactly,
    large_inputs_are_counted_in_batches,
    scripted_flags_work,
    a_main_written_by_hand_reports_too,
];

fn main() -> ExitCode {
    let Some(name) = program::suite_name() else { return program::run_tests(TESTS, false) };
    benchmarks::run(&name);
    ExitCode::SUCCESS
}

fn every_form_measures_its_routine_alone() {
    let ran = measure("macros", "");
    for name in ["batched", "by_ref", "large_drop", "async", "async_batched", "last_counts"] {
        assert_eq!(ran.number(name, "allocated-bytes"), 8.0, "{name}");
    }
    assert_eq!(ran.row("custom/7")["median_ns"], 7000);
    assert!(ran.number("loop/n=100", "item-rate") > 0.0);
    assert!(ran.code == Some(1) && ran.row("never_iterates")["error"].is_string());
}

fn instructions_are_counted_exactly() {
    if !cfg!(all(target_os = "linux", not(target_arch = "riscv64"))) {
        return cyclometer_testkit::lacks_hardware("this system cannot single-step");
    }
    measure("macros", "^loop --instructions step").assert_exact_loops("single-step");
}

fn large_inputs_are_counted_in_batches() {
    if !cfg!(all(target_os = "linux", not(target_arch = "riscv64"))) {
        return cyclometer_testkit::lacks_hardware("this system cannot single-step");
    }
    let ran = measure("batches", "--instructions step --iterations 8000");
    assert_eq!(ran.number("large", "instructions"), ran.number("small", "instructions"));
}

fn scripted_flags_work() {
    let line = "--bench ^cus|n=1$ --noplot --baseline-lenient none-such --measurement-time 0.01 --output-format bencher";
    let ran = Ran::of(command("macros", line).env("CYCLOMETER_INSTRUCTIONS", "off"));
    assert_eq!(
        ran.stdout.lines().nth(1),
        Some("test custom/7 ... bench:       7,000.00 ns/iter (+/- 0.00)"),
        "{ran:?}"
    );
    assert_says(&ran.stderr, "warning: the baseline \"none-such\" has no");
    assert_says(&ran.stderr, " 11×");
    assert_eq!(Ran::of(&mut command("macros", "--list --exact async")).stdout, "async: benchmark\n");
}

fn a_main_written_by_hand_reports_too() {
    let rows = measure("by-hand", "").json()["benchmarks"].clone();
    assert!(rows[0]["name"] == "loop/n=1" && rows[1].is_null(), "{rows}");
}
