//! `bench`, `bench --against` and `compare --bench`, on a crate that the host's cargo builds.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use cyclometer_testkit::aftermath::{names_in, signal};
use cyclometer_testkit::{has_tool, wait_until};

use crate::program::Ran;
use crate::room::Room;
use crate::signals::pelt;

/// Shared with the tests of `bench`, which saves a build of the harness.
const TARGET: &str = concat!(env!("CARGO_TARGET_TMPDIR"), "/stock");
const BENCH: &str = "bench --profile dev --offline --instructions off --samples 2 --iterations 1 --warm-up 0";

const SUITE: &str = r#"
fn main() -> std::process::ExitCode {
    let mut suite = cyclometer_bench::Suite::from_args();
    let cases = std::env::var("CASES").map_or(2, |cases| cases.parse().unwrap());
    for index in 0..cases {
        suite.bench(&format!("case{index}"), || 1 + 1);
    }
    suite.bench("last", || match std::env::var("ENDING").as_deref() {
        Ok("abort") if env!("CARGO_CRATE_NAME") == "stress_b" => std::process::abort(),
        Ok("hang") => {
            std::fs::write("../hanging", "").unwrap();
            std::thread::sleep(std::time::Duration::from_secs(900))
        }
        _ => {}
    });
    suite.run()
}"#;

fn write_crate(room: &Room) {
    let harness = concat!(env!("CARGO_MANIFEST_DIR"), "/../cyclometer-bench");
    let mut manifest = format!(
        "[package]\nname = 'stress'\nedition = '2024'\n[dev-dependencies]\ncyclometer-bench.path = '{harness}'\n"
    );
    for name in ["stress_a", "stress_b"] {
        manifest += &format!("[[bench]]\nname = '{name}'\npath = '{name}.rs'\nharness = false\n");
        fs::write(room.path(&format!("{name}.rs")), SUITE).unwrap();
    }
    fs::write(room.path("Cargo.toml"), manifest).unwrap();
}

fn bench(room: &Room, setup: &str, line: &str) -> Command {
    let mut command = room.command(setup, &format!("{BENCH} {line}"));
    command.env("CARGO_TARGET_DIR", TARGET);
    command
}

fn parts() -> usize {
    names_in(&Path::new(TARGET).join("debug/deps")).iter().filter(|name| name.contains("-parts-")).count()
}

/// Signals a command once a benchmark hangs.
fn interrupt(room: &Room, mut command: Command, name: &str, is_for_group: bool) -> Ran {
    let _ = fs::remove_file(room.path("../hanging"));
    let child = room.start(command.env("ENDING", "hang"));
    wait_until("a benchmark hangs", || room.path("../hanging").exists());
    signal(&child, name, is_for_group);
    room.finish(child)
}

/// One test, since the parts share a build.
#[test]
fn benchmarks_survive_it_all() {
    let room = Room::new();
    write_crate(&room);
    let documents = "--json out.json --csv out.csv --html out.html";
    // A first build may take longer than a room waits.
    let built = bench(&room, ":", documents).output().map(Ran::from).unwrap();
    assert_eq!(built.code, Some(0), "{}", built.stderr);
    let executable = built.stderr.split(['(', ')']).find(|part| part.contains("deps/stress_a-")).unwrap();

    let ran = room.run(bench(&room, "ulimit -n 64", "--metrics page-faults --json -").env("CASES", "499"));
    assert_eq!(ran.json()["benchmarks"].as_array().unwrap().len(), 1000);

    a_run_that_is_cut_short_replaces_nothing(&room, documents);
    let command = |is_endless: bool| {
        let mut command = bench(&room, ":", documents);
        command.envs(is_endless.then_some(("ENDING", "hang")));
        command
    };
    pelt(&room, &command, 6, 6);
    assert_eq!(parts(), 0);
    two_executables(&room, executable.into());
    if has_tool("git") {
        against_a_revision(&room);
    }
}

fn a_run_that_is_cut_short_replaces_nothing(room: &Room, documents: &str) {
    let earlier = room.files();
    let crashed = room.run(bench(room, "ulimit -c 0", documents).env("ENDING", "abort"));
    assert!(crashed.code == Some(1) && crashed.stdout.contains("case1"), "{}", crashed.stderr);
    assert!(crashed.stderr.contains("stress_b did not finish") && crashed.stderr.contains("  case1: time"));
    for (name, is_for_group, code) in
        [("INT", true, Some(130)), ("TERM", false, Some(143)), ("KILL", false, None)]
    {
        let ran = interrupt(room, bench(room, ":", documents), name, is_for_group);
        assert!(ran.code == code && ran.stderr.contains("  case1: time"), "{name}: {}", ran.stderr);
        assert_eq!(parts(), usize::from(name == "KILL"));
    }
    assert!(room.files() == earlier);

    fs::remove_file(room.path("out.csv")).unwrap();
    let full = room.run(&mut bench(room, ":", "--json /dev/full --csv out.csv"));
    assert!(full.code == Some(2) && room.path("out.csv").exists() && parts() == 0, "{}", full.stderr);
}

fn two_executables(room: &Room, executable: PathBuf) {
    let compare = |setup: &str, line: &str| {
        let mut command = room.command(setup, &format!("compare --bench --instructions off {line}"));
        command.args([&executable, &executable]);
        command
    };
    let ran = room.run(compare("ulimit -n 32", "--budget 1ms --json -").env("CASES", "49"));
    let results = ran.json()["results"].take();
    assert_eq!(results.as_array().unwrap().iter().filter(|each| each["status"] == "compared").count(), 50);

    let interrupted = interrupt(room, compare(":", "--budget 1ms"), "INT", true);
    assert!(interrupted.stderr.contains("  case1: time"), "{}", interrupted.stderr);
    interrupt(room, compare(":", "--budget 1ms"), "KILL", false);
    pelt(room, &|_| compare(":", "--budget 50ms --json out.json --html out.html"), 6, 7);
}

/// The revision has no bench target, which spares a second build of the harness.
fn against_a_revision(room: &Room) {
    let git = |line: &str| {
        let mut command = Command::new("git");
        room.enter(&mut command).args(["-c", "user.name=a", "-c", "user.email=a@example.com"]);
        let ran =
            Ran::from(command.env("GIT_CONFIG_GLOBAL", "/dev/null").args(line.split(' ')).output().unwrap());
        assert_eq!(ran.code, Some(0), "{}", ran.stderr);
        ran.stdout
    };
    let manifest = fs::read(room.path("Cargo.toml")).unwrap();
    fs::write(room.path("Cargo.toml"), "[package]\nname = 'stress'\n[lib]\npath = 'stress_a.rs'\n").unwrap();
    let _ = ["init -q", "add Cargo.toml stress_a.rs", "commit -qm first"].map(git);
    fs::write(room.path("Cargo.toml"), manifest).unwrap();
    let state = || ["worktree list", "status --porcelain", "for-each-ref"].map(git);
    let before = state();
    pelt(room, &|_| bench(room, ":", "--against HEAD --json out.json"), 6, 8);
    assert_eq!(state(), before);
}
