//! Each command with a standard output, or a standard error, that nobody reads.

use std::fs::{self, File};
use std::io;

use cyclometer_testkit::wait_until;

use crate::program::{Spawned, run};
use crate::stage::Stage;

/// `[]` is tried both empty and as `--json -`.
const LINES: &[&str] = &[
    "cyclometer",
    "cyclometer --help",
    "cyclometer --version",
    "cyclometer stat --help",
    "cyclometer --nonsense",
    "cyclometer completions bash",
    "cyclometer man",
    "cyclometer doctor []",
    "cyclometer topo []",
    "cyclometer tables []",
    "cyclometer list []",
    "cyclometer plan -e page-faults []",
    "cyclometer audit --deny [] src",
    "cyclometer audit --sarif - src",
    "cyclometer stat [] -- false",
    "cyclometer stat --csv - -- true",
    "cyclometer stat --openmetrics - -- true",
    "cyclometer top -I 10 [] -- sleep 0.05",
    "cyclometer compare --runs 3 [] true 'true again'",
    "cyclometer compare --bench [] old/words new/words",
    "cyclometer record -o other.data [] -- ./app",
    "cyclometer report []",
    "cyclometer report --format svg",
    "cyclometer report missing.data",
    "cyclometer diff [] perf.data perf.data",
    "cyclometer mem record -o other.data [] -- ./app",
    "cyclometer mem report --dump [] mem.data",
    "cyclometer trace [] -- true",
    "cyclometer trace [] -i perf.data",
    "cyclometer bench --harness-help",
    "cyclometer bench []",
    "cyclometer bench --against HEAD --no-explain []",
    "new/words --help",
    "new/words --list",
    "new/words --nonsense",
    "new/words --test",
    "new/words --bench []",
    "new/words --bench --json /dev/full",
];

#[derive(Clone, Copy, Debug, PartialEq)]
enum Stream {
    Output,
    Error,
}

/// Gives the status, and what the other stream got. It panics if any process is left behind.
fn with_closed(stage: &Stage, line: &str, closed: Stream) -> (Option<i32>, String) {
    let (reader, writer) = io::pipe().unwrap();
    drop(reader);
    let log = File::create(stage.path("../log")).unwrap();
    let mut command = stage.shell(&format!("exec {line}"));
    match closed {
        Stream::Output => command.stdout(writer).stderr(log),
        Stream::Error => command.stdout(log).stderr(writer),
    };
    let mark = format!("mark-{}", std::process::id());
    let mut child = Spawned(command.env("DESCENDS_FROM", &mark).spawn().unwrap());
    // The first build of the harness may take longer than `wait_until` allows.
    if !line.contains(" bench ") {
        wait_until(&format!("`{line}` ends"), || child.0.try_wait().unwrap().is_some());
    }
    let code = child.0.wait().unwrap().code();
    let environments = fs::read_dir("/proc").unwrap().flatten().map(|it| fs::read(it.path().join("environ")));
    let orphans = environments.flatten().filter(|bytes| String::from_utf8_lossy(bytes).contains(&mark));
    assert_eq!(orphans.count(), 0, "`{line}` left a process behind");
    (code, String::from_utf8_lossy(&fs::read(stage.path("../log")).unwrap()).into_owned())
}

#[test]
fn a_closed_pipe_changes_no_status_and_draws_no_complaint() {
    let Some(stage) = Stage::new() else { return };
    stage.add_app("work", "worker");
    stage.add_crate("the hot line");
    // Where sampling is forbidden, it is the refusals that are tried.
    run(&mut stage.shell("cyclometer record -- ./app; cyclometer mem record -o mem.data -- ./app"));
    let mut lines: Vec<_> =
        LINES.iter().flat_map(|line| ["", "--json -"].map(|json| line.replace("[]", json))).collect();
    lines.dedup();
    let mut failures = Vec::new();
    for line in lines {
        let usual = run(&mut stage.shell(&line)).code;
        for closed in [Stream::Output, Stream::Error] {
            let (code, other) = with_closed(&stage, &line, closed);
            // Cargo fails if it cannot report its progress.
            let is_up_to_cargo = closed == Stream::Error && line.starts_with("cyclometer bench");
            let fits = code == usual || (is_up_to_cargo && matches!(code, Some(1 | 2)));
            if !fits || other.contains("panicked") || other.contains("Broken pipe") {
                failures.push(format!("{line}, with {closed:?} closed: {code:?}, not {usual:?}\n{other}"));
            }
        }
    }
    assert!(failures.is_empty(), "{}", failures.join("\n"));
}

#[test]
fn a_watch_with_no_end_stops_when_nobody_reads_it() {
    let Some(stage) = Stage::new() else { return };
    let own = std::process::id();
    let ended = Some(128 + 15);
    for (line, closed, expected) in [
        (format!("cyclometer top -I 10 -p {own}"), Stream::Output, Some(0)),
        (format!("cyclometer stat -I 10 -p {own}"), Stream::Error, Some(0)),
        (format!("cyclometer stat -I 10 --csv - -p {own}"), Stream::Output, Some(0)),
        ("cyclometer top -I 10 -- sleep 1000".to_owned(), Stream::Output, Some(0)),
        ("cyclometer stat -I 10 -- sleep 1000".to_owned(), Stream::Error, ended),
    ] {
        let (code, other) = with_closed(&stage, &line, closed);
        assert!(code == expected && !other.contains("Broken pipe"), "{line}: {code:?}\n{other}");
    }
}
