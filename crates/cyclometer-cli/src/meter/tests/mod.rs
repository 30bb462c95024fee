//! Real workers, under the real valgrind and kernel.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::OnceLock;

use cyclometer_profile::engine::diff::Project;
use cyclometer_profile::engine::sum::OFF_CPU;
use cyclometer_profile::engine::view::{Place, Site, View};
use cyclometer_testkit::{Scratch, has_tool, lacks_hardware};

use super::*;

const SUITE: &str = include_str!("suite.rs");
/// Counting ends as soon as it is sure, so only a loaded machine uses much of this.
const PLENTY: Duration = Duration::from_secs(120);
const BRIEFLY: Duration = Duration::from_millis(300);

/// Only the suite itself is optimised, in a target directory that lasts.
fn build(name: &str, debug: &str) -> PathBuf {
    let crates = concat!(env!("CARGO_MANIFEST_DIR"), "/..");
    let root = std::env::current_exe().unwrap().ancestors().nth(3).unwrap().join("tmp/meter");
    let manifest = format!(
        "[package]\nname = '{name}'\nedition = '2024'\n[workspace]\n\
         [[bin]]\nname = '{name}'\npath = '{crates}/cyclometer-cli/src/meter/tests/suite.rs'\n\
         [dependencies]\ncyclometer-bench.path = '{crates}/cyclometer-bench'\n\
         criterion = {{ package = 'cyclometer-criterion', path = '{crates}/cyclometer-criterion' }}\n\
         [profile.dev]\ndebug = 0\nincremental = false\n\
         [profile.dev.package.{name}]\nopt-level = 3\ndebug-assertions = false\noverflow-checks = false\ndebug = {debug}\n"
    );
    fs::create_dir_all(root.join(name)).unwrap();
    fs::write(root.join(name).join("Cargo.toml"), manifest).unwrap();
    let mut cargo = Command::new(env!("CARGO"));
    cargo.args(["build", "--offline"]).current_dir(root.join(name)).env("CARGO_TARGET_DIR", &root);
    let output = cargo.output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    root.join("debug").join(name)
}

fn suite(args: &str) -> Program {
    static PATH: OnceLock<PathBuf> = OnceLock::new();
    let path = PATH.get_or_init(|| build("with-lines", "'line-tables-only'")).clone();
    Program { path, args: args.split_whitespace().map(Into::into).collect(), ..Program::default() }
}

fn address(name: &str) -> Address {
    let all = Meter::new(PLENTY).benchmarks(&suite("")).unwrap();
    all.into_iter().find(|address| address.name == name).unwrap()
}

fn counted(source: &str, name: &str) -> Measured {
    let program = suite(&format!("--instructions {source}"));
    Meter::new(PLENTY).count(&[&program], &address(name), None, PLENTY).unwrap()
}

fn sources() -> Vec<&'static str> {
    ["step"].into_iter().chain(has_tool("valgrind").then_some("valgrind")).collect()
}

/// Load thins the samples out, so it samples for longer and longer until they show what `is_shown` looks for.
/// `None` where tracing is not allowed.
#[track_caller]
fn sampled_until(name: &str, is_shown: impl Fn(&Measured) -> bool) -> Option<Measured> {
    let mut meter = Meter::new(PLENTY);
    for doublings in 0..7 {
        match meter.sample(&[&suite("")], &address(name), BRIEFLY * (1 << doublings)) {
            Err(reason) if !reason.text().contains("cannot be traced") => panic!("{name}: {reason}"),
            Ok(measured) if measured.source == "ptrace" && is_shown(&measured) => return Some(measured),
            Ok(measured) if measured.source == "ptrace" => {}
            _ => {
                lacks_hardware("ptrace is not allowed");
                return None;
            }
        }
    }
    panic!("the samples of {name} never showed it");
}

/// The mean cost of an iteration in the stacks that `is_wanted` picks. They are innermost first.
fn cost(costs: &Costs, is_wanted: impl Fn(&View<'_>, &[&Site]) -> bool) -> f64 {
    let rounds = costs.side(Project::default()).rounds;
    let weight = |view: &View<'_>| -> u64 {
        let wanted =
            view.tallies().filter(|tally| is_wanted(view, &view.named.walk(tally.stack).collect::<Vec<_>>()));
        wanted.map(|tally| tally.weight).sum()
    };
    let total: u64 = rounds.iter().flat_map(|round| &round.views).map(weight).sum();
    total as f64 / rounds.iter().map(|round| round.iterations).sum::<f64>()
}

fn is_through(view: &View<'_>, stack: &[&Site], mark: &str) -> bool {
    let marked = SUITE.lines().position(|line| line.ends_with(&format!("@{mark}"))).unwrap() as u32 + 1;
    stack.iter().any(|site| {
        matches!(site.place, Place::Line(file, line) if line == marked && view.named.file(file).ends_with("suite.rs"))
    })
}

fn is_in(view: &View<'_>, stack: &[&Site], name: &str) -> bool {
    stack.iter().any(|site| view.named.function(site.function).name.contains(name))
}

fn under(measured: &Measured, mark: &str) -> f64 {
    cost(&measured.sides[0], |view, stack| is_through(view, stack, mark))
}

fn burnt(measured: &Measured, mark: &str) -> f64 {
    cost(&measured.sides[0], |view, stack| is_through(view, stack, mark) && is_in(view, stack, "burn"))
}

fn waited(measured: &Measured, mark: &str) -> f64 {
    cost(&measured.sides[0], |view, stack| view.event.name == OFF_CPU && is_through(view, stack, mark))
}

fn total(measured: &Measured) -> f64 {
    cost(&measured.sides[0], |_, _| true)
}

#[test]
fn each_call_has_its_exact_count() {
    for source in sources() {
        let calls = counted(source, "calls");
        // Beside its loop, the function only returns.
        assert_eq!([burnt(&calls, "hundred"), burnt(&calls, "three-hundred")], [201.0, 601.0], "{source}");
        assert_eq!((calls.sides[0].side(Project::default()).rounds.len(), calls.notes), (2, Vec::new()));
    }
}

#[test]
fn counts_add_up_to_the_harness_s_own_and_library_code_is_under_its_caller() {
    for source in sources() {
        let library = counted(source, "library");
        let quickly =
            ["--bench", "library", "--samples=2", "--iterations=64", "--warm-up=0", "--json=-", "-q"];
        let output =
            Command::new(suite("").path).args(quickly).args(["--instructions", source]).output().unwrap();
        let mut documents =
            serde_json::Deserializer::from_slice(&output.stdout).into_iter::<serde_json::Value>();
        let document = documents.next().unwrap().unwrap();
        let readings = document["benchmarks"][0]["readings"].as_array().unwrap();
        let count = readings.iter().find(|reading| reading["name"] == "instructions").unwrap();
        assert_eq!(count["value"].as_f64(), Some(total(&library)), "{source}");

        let costs = &library.sides[0];
        for mark in ["clone", "recursive"] {
            let allocating =
                cost(costs, |view, stack| is_through(view, stack, mark) && is_in(view, stack, "malloc"));
            assert!(allocating > 50.0, "{source} {mark}: {allocating}");
        }
        let called_back = burnt(&library, "callback");
        assert!(called_back >= 3.0 * 21.0 && called_back % 21.0 == 0.0, "{source}: {called_back}");
        assert_eq!(cost(costs, |view, stack| is_in(view, stack, "cyclometer_bench")), 0.0, "{source}");
    }
}

#[test]
fn untimed_code_is_left_out() {
    for (name, timed, untimed) in
        [("inputs", "take", "make"), ("verified", "checked", "check"), ("ported", "ported", "set-up")]
    {
        // Valgrind is slow to start, so it gets only the form with many spans.
        let measured =
            counted(if name == "verified" && has_tool("valgrind") { "valgrind" } else { "step" }, name);
        assert_eq!([burnt(&measured, timed), under(&measured, untimed)], [2001.0, 0.0], "{name}");
        if let Some(measured) = sampled_until(name, |measured| burnt(measured, timed) > 0.0) {
            assert_eq!(under(&measured, untimed), 0.0, "{name}");
        }
    }
}

#[test]
fn a_random_seed_shows_as_rounds_that_differ() {
    if !has_tool("valgrind") {
        return;
    }
    let seeded = counted("valgrind", "seeded");
    let rounds = seeded.sides[0].side(Project::default()).rounds;
    assert!(rounds.iter().any(|round| round.views[0].total != rounds[0].views[0].total));
    assert!(under(&seeded, "hash") > 0.98 * total(&seeded));
}

#[test]
fn iterations_that_differ_alike_in_every_process_are_not_exact() {
    if !has_tool("valgrind") {
        return;
    }
    let is_exact = |name| {
        let measured = counted("valgrind", name);
        cyclometer_profile::engine::diff::hot_spots(&measured.sides[0].side(Project::default())).is_exact
    };
    assert_eq!([is_exact("calls"), is_exact("uneven")], [true, false]);
}

#[test]
fn a_body_that_is_too_long_to_step_is_left_to_samples() {
    let program = suite("--instructions=step");
    for expected in [None, Some(4e6)] {
        let reason =
            Meter::new(PLENTY).count(&[&program], &address("long"), expected, BRIEFLY).err().unwrap();
        assert!(reason.text().contains("too long to count"), "{reason}");
    }
}

#[test]
fn the_kernel_s_time_and_waits_fall_on_the_lines_that_asked_for_them() {
    // No machine clears a megabyte in 2 µs, and the call's own instructions take far less.
    sampled_until("kernel", |measured| {
        let (read, slept) = (under(measured, "read"), waited(measured, "sleep"));
        read - waited(measured, "read") > 2e3 && slept > 0.7e6 && read + slept > 0.8 * total(measured)
    });
}

#[test]
fn a_call_with_a_timeout_is_not_interrupted() {
    sampled_until("socket", |measured| waited(measured, "receive") > 0.0);
}

#[test]
fn a_wait_for_a_thread_is_that_thread_s_cost_and_a_wait_for_a_lock_is_not() {
    sampled_until("spawn", |measured| burnt(measured, "helper") > 0.3 * total(measured));
    sampled_until("lock", |measured| waited(measured, "lock") > 0.0);
}

#[test]
fn the_system_s_sampler_stands_in() {
    let (program, address) = (suite(""), address("long"));
    let job = Job { programs: &[&program, &program], address: &address, budget: BRIEFLY, time_limit: PLENTY };
    let ledgers = match sampling::rounds(job, &mut recording::Recorded) {
        Err(reason) if reason.cause() != cyclometer::Cause::Failed => return lacks_hardware(reason.text()),
        ledgers => ledgers.unwrap(),
    };
    let measured = Meter::new(PLENTY).close(recording::SOURCE, ledgers);
    assert!(burnt(&measured, "long") > 0.0);
    let [first, second] = [0, 1].map(|side| measured.sides[side].side(Project::default()).rounds.len());
    assert!(first == second && first > 1);
}

#[test]
fn without_line_tables_there_are_functions_and_a_remedy() {
    let program = Program { path: build("without-lines", "0"), ..suite("--instructions=step") };
    let measured = Meter::new(PLENTY).count(&[&program], &address("calls"), None, PLENTY).unwrap();
    assert_eq!(cost(&measured.sides[0], |view, stack| is_in(view, stack, "burn")), 802.0);
    assert!(measured.notes[0].remedy().unwrap().contains("line-tables-only"));
}

#[test]
fn a_worker_that_ends_or_hangs_gives_a_reason_and_is_gone() {
    let crash = Meter::new(PLENTY).sample(&[&suite("")], &address("crash"), PLENTY).err().unwrap();
    assert!(crash.text().contains("exit status: 7"), "{crash}");

    let scratch = Scratch::new();
    let program = Program { variables: vec![("ID_FILE".into(), scratch.file("id").into())], ..suite("") };
    let hang =
        Meter::new(Duration::from_secs(2)).sample(&[&program], &address("hang"), PLENTY).err().unwrap();
    assert!(hang.text().contains("hung"), "{hang}");
    // On a loaded machine it may not have come that far.
    if let Ok(id) = fs::read_to_string(scratch.file("id")).map(|id| Path::new("/proc").join(id)) {
        assert!(!id.join("task").exists());
    }
}
