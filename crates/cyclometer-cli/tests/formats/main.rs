//! What earlier releases wrote must keep opening, and their JSON keys must stay.
//!
//! The files in `saved/` were written by the release that brought their format's version. They are never
//! edited or made again: a new version adds files beside them.

#[path = "../program/mod.rs"]
mod program;

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use cyclometer_testkit::{Scratch, assert_matches_schema, holds, lacks_hardware, lacks_tool, lost_keys};
use program::{Ran, cyclometer, named, run};
use serde_json::Value;

/// Each document of version 1, by its schema, and the command that wrote it.
const FROM_SAVED_FILES: [(&str, &str); 6] = [
    ("report", "report --json - recording-1.data"),
    ("mem-report", "mem report --json - recording-2.data"),
    ("diff", "diff --json - recording-1.data recording-1-slower.data"),
    ("audit", "audit --json - page.c"),
    ("list", "list --json - --cpu GenuineIntel-6-FF-0 made_up*"),
    ("plan", "plan --json - --cpu GenuineIntel-6-FF-0 -e made_up.event"),
];

const FROM_THIS_MACHINE: [(&str, &str); 8] = [
    ("doctor", "doctor --json -"),
    ("stat", "stat --json - -- true"),
    ("compare", "compare --json - --runs 2 true true"),
    ("top", "top --json - -n 1 -I 100 -- sleep 1"),
    ("record", "record --json - -N -e cpu-clock -- true"),
    ("trace", "trace --json - --summary -- true"),
    ("topo", "topo --json -"),
    ("tables", "tables --json - --cpu GenuineIntel-6-FF-0"),
];

fn saved() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/formats/saved")
}

fn saved_document(name: &str) -> Value {
    serde_json::from_slice(&fs::read(saved().join(format!("schema-1/{name}.json"))).unwrap()).unwrap()
}

fn copy(from: &Path, to: &Path) {
    fs::create_dir_all(to).unwrap();
    for entry in fs::read_dir(from).unwrap().map(Result::unwrap) {
        let copied = to.join(entry.file_name());
        if entry.path().is_dir() {
            copy(&entry.path(), &copied)
        } else {
            _ = fs::copy(entry.path(), copied).unwrap()
        }
    }
}

/// Runs in a copy of the saved files, with the saved cache.
fn among_saved_files(line: &str) -> Ran {
    run_among_saved_files(&mut cyclometer(line))
}

fn run_among_saved_files(command: &mut Command) -> Ran {
    let scratch = Scratch::new();
    copy(&saved(), scratch.path());
    run(command.current_dir(scratch.path()).env("CYCLOMETER_CACHE_DIR", scratch.file("cache-1")))
}

#[track_caller]
fn assert_keeps_its_keys(name: &str, ran: &Ran) {
    let then = saved_document(name);
    assert_matches_schema(name, &then);
    assert_eq!(lost_keys(&then, &ran.json(), name), [""; 0]);
}

#[test]
fn documents_of_saved_files_keep_their_keys() {
    for (name, line) in FROM_SAVED_FILES {
        assert_keeps_its_keys(name, &among_saved_files(line));
    }
}

#[test]
#[cfg_attr(not(target_os = "linux"), ignore = "the saved documents are of Linux")]
fn documents_of_this_machine_keep_their_keys() {
    for (name, line) in FROM_THIS_MACHINE {
        match among_saved_files(line) {
            ran if ["record", "trace"].contains(&name)
                && ran.stderr.contains("remedy")
                && ran.stdout.is_empty() =>
            {
                lacks_hardware(ran.stderr.trim());
            }
            ran => assert_keeps_its_keys(name, &ran),
        }
    }
}

#[test]
fn recordings_open_whole() {
    for (name, keys) in [
        ("report", ["events", "stacks", "threads", "modules"].as_slice()),
        ("mem-report", &["samples", "nodes", "threads"]),
    ] {
        let (_, line) = FROM_SAVED_FILES.iter().find(|(own, _)| *own == name).unwrap();
        let (then, now) = (saved_document(name), among_saved_files(line).json());
        for key in keys {
            assert!(!then[key].is_null() && holds(&now[key], &then[key]), "{name}.{key}: {:#}", now[key]);
        }
    }
}

#[test]
fn installed_tables_still_name_their_events() {
    let document = among_saved_files("plan --json - --cpu GenuineIntel-6-FF-0 -e made_up.event").json();
    assert_eq!(named(&document["passes"][0], "made_up.event")["config"], 0x3412);
}

/// The saved one is synthetic, since only hardware records branches.
#[test]
fn the_document_of_branches_keeps_its_keys() {
    let Some(recording) = cyclometer_testkit::corpus("perf-data/quipper/perf.data.branch-4.14") else {
        return;
    };
    assert_keeps_its_keys("branches", &run(cyclometer("report --branches --json -").arg(recording)));
}

#[test]
#[cfg_attr(not(target_os = "linux"), ignore = "it builds a locale with glibc's localedef")]
fn a_locale_with_a_decimal_comma_changes_nothing() {
    let locales = Scratch::new();
    let mut localedef = Command::new("localedef");
    let _ = localedef.args(["-i", "de_DE", "-f", "UTF-8", &locales.file("de_DE.UTF-8")]).output();
    let german = [("LOCPATH", locales.path().to_str().unwrap()), ("LC_ALL", "de_DE.UTF-8")];
    if run(Command::new("printf").args(["%.1f", "1"]).envs(german)).stdout != "1,0" {
        return lacks_tool("localedef, with the source of de_DE");
    }
    for line in ["report recording-1.data", "diff --json - recording-1.data recording-1-slower.data"] {
        let (plain, local) = (among_saved_files(line), run_among_saved_files(cyclometer(line).envs(german)));
        assert!(plain.stdout.contains('.') && local.stdout == plain.stdout, "{}", local.stdout);
    }
    let counted = run(cyclometer("stat --json - -e wall-time -r 2 -- true").envs(german)).json();
    assert!(counted["readings"][0]["stddev"].is_number(), "{counted}");
}
