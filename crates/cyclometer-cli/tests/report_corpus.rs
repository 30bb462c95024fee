//! Every recording of the corpus through `cyclometer report`, against the counts of other readers.

mod program;

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;

use cyclometer_testkit::{assert_matches_schema, corpus};
use program::{cyclometer, run};
use serde_json::Value;

/// The cells of the README's table rows whose first cell is a file in `folder`.
fn rows(folder: &Path) -> Vec<Vec<String>> {
    let readme = fs::read_to_string(folder.with_file_name("README.md")).unwrap();
    let cells =
        |line: &str| line.split('|').skip(1).map(|cell| cell.trim().replace('`', "")).collect::<Vec<_>>();
    readme
        .lines()
        .map(cells)
        .filter(|row| row.first().is_some_and(|file| folder.join(file).is_file()))
        .collect()
}

/// Checks what must hold of any recording.
fn report(path: &Path) -> Value {
    let ran = run(cyclometer("report --json -").arg(path));
    assert_eq!(ran.code, Some(0), "{path:?}: {}", ran.stderr);
    checked(ran.json())
}

fn checked(document: Value) -> Value {
    let counts = samples(&document);
    let stacks: u64 =
        document["stacks"].as_object().unwrap().values().map(|count| count.as_u64().unwrap()).sum();
    assert!(stacks == 0 || counts.iter().any(|(name, count)| document["event"] == *name && *count == stacks));
    for list in ["functions", "modules", "threads"] {
        let rows = document[list].as_array().unwrap();
        assert_eq!(rows.iter().map(|row| row["self"].as_u64().unwrap()).sum::<u64>(), stacks, "{list}");
        assert!(rows.iter().all(|row| row["total"].as_u64().unwrap() <= stacks), "{list}");
    }
    document
}

/// Of the events that have any.
fn samples(document: &Value) -> Vec<(&str, u64)> {
    let events = document["events"].as_array().unwrap().iter();
    let counts = events.map(|event| (event["name"].as_str().unwrap(), event["samples"].as_u64().unwrap()));
    counts.filter(|(_, count)| *count > 0).collect()
}

#[test]
fn every_perf_data_has_perfs_counts() {
    let Some(folder) = corpus("perf-data") else { return };
    let rows = rows(&folder);
    assert!(rows.len() >= 50, "{}", rows.len());
    for row in rows {
        let document = report(&folder.join(&row[0]));
        let mut counts = samples(&document);
        counts.retain(|(name, _)| *name != "off-cpu");
        let counts: Vec<u64> = counts.into_iter().map(|(_, count)| count).collect();
        let by_event: Option<Vec<u64>> =
            row[7].split(", ").map(|event| event.rsplit(' ').next()?.parse().ok()).collect();
        match by_event {
            Some(expected) => assert_eq!(counts, expected, "{}", row[0]),
            None => assert_eq!(counts.iter().sum::<u64>().to_string(), row[6], "{}", row[0]),
        }
    }
}

#[test]
fn every_xctrace_export_gives_its_rows_or_says_what_it_holds_instead() {
    let Some(folder) = corpus("xctrace") else { return };
    let mut profiles = 0;
    for row in rows(&folder).iter().filter(|row| !row[0].contains("sample/")) {
        let path = folder.join(&row[0]);
        if row[1].contains("-profile table") || row[1].contains("time-sample table") {
            let total = samples(&report(&path))[0].1;
            assert!(row[2].starts_with(&format!("{total} rows")), "{}: {total}", row[0]);
            profiles += 1;
        } else {
            let ran = run(cyclometer("report").arg(&path));
            assert_eq!(
                (ran.code, ran.stderr.lines().count()),
                (Some(2), 1),
                "{}: {}{}",
                row[0],
                ran.stdout,
                ran.stderr
            );
        }
    }
    assert_eq!(profiles, 9);
    assert_eq!(samples(&report(&folder.join("inferno/sample/large.txt.gz"))).len(), 1);
}

/// inferno keeps the `_` that starts some mangled names' parts, and gives a nameless frame's address.
fn stacks(folded: &str) -> BTreeMap<String, u64> {
    let mut stacks = BTreeMap::new();
    for (stack, count) in folded.lines().map(|line| line.rsplit_once(' ').unwrap()) {
        let is_nameless = |frame: &str| frame.starts_with("0x") || frame.starts_with("[unknown");
        let frames: Vec<&str> =
            stack.split(';').map(|frame| if is_nameless(frame) { "?" } else { frame }).collect();
        let stack = frames.join(";").replace("::_{", "::{").replace("::_<", "::<");
        *stacks.entry(stack).or_default() += count.parse::<u64>().unwrap();
    }
    stacks
}

#[test]
fn folded_stacks_are_infernos() {
    let Some(folder) = corpus("xctrace/inferno") else { return };
    let ours = |file, flags| stacks(&run(cyclometer(flags).arg(folder.join(file))).stdout);
    let theirs = |file| stacks(&fs::read_to_string(folder.join(file)).unwrap());
    assert_eq!(ours("basic.xml", "report --format folded"), theirs("basic.folded"));
    assert_eq!(
        ours("sample/sample-default.txt", "report --format folded"),
        theirs("sample/sample-default.txt")
    );

    // inferno leaves out threads that wait, and of the call sites that share a stack it counts only one.
    let (all, busy) = (
        ours("sample/sample.txt", "report --format folded -s thread"),
        theirs("sample/sample-no-modules.txt"),
    );
    assert_eq!((busy.len(), all.values().sum::<u64>()), (17, 3 * 825));
    for (stack, count) in busy {
        assert!(all.get(&stack) >= Some(&count), "{stack}");
    }
}

#[test]
fn every_view_and_export_takes_a_foreign_recording() {
    let Some(path) = corpus("perf-data/quipper/perf.data.callgraph-3.8") else { return };
    assert_matches_schema("report", &report(&path));
    let text = run(cyclometer("report").arg(&path)).stdout;
    assert!(text.contains("[unknown in chrome]") && text.lines().count() < 50, "{text}");
    let views = ["--tree", "--inverted", "--annotate", "-s line", "-s module --tree", "-s thread"];
    for flags in views.into_iter().chain(["--format svg", "--format pprof", "--format firefox"]) {
        let ran = run(cyclometer(&format!("report {flags}")).arg(&path));
        assert_eq!((ran.code, ran.stdout.is_empty()), (Some(0), false), "{flags}: {}", ran.stderr);
    }
    let piped = run(cyclometer("report - --json -").stdin(fs::File::open(&path).unwrap())).json();
    assert_eq!(piped["functions"], report(&path)["functions"]);
}

#[test]
fn a_process_is_shown_alone() {
    let Some(path) = corpus("perf-data/quipper/perf.data.callgraph-3.8") else { return };
    let all = report(&path);
    let (threads, process) = (all["threads"].as_array().unwrap(), &all["threads"][0]["process"]);
    let own = |threads: &[Value]| -> Vec<Value> {
        threads
            .iter()
            .filter(|thread| thread["process"] == *process)
            .map(|thread| thread["self"].clone())
            .collect()
    };
    let alone = run(cyclometer(&format!("report --json - --pid {process}")).arg(&path)).json();
    let kept = alone["threads"].as_array().unwrap();
    assert!(own(kept) == own(threads) && own(kept).len() == kept.len() && kept.len() < threads.len());
    let shares: f64 = kept.iter().map(|thread| thread["self_share"].as_f64().unwrap()).sum();
    assert!((shares - 1.0).abs() < 1e-9);
}

#[test]
fn an_event_is_chosen_by_name_part_or_number() {
    let Some(path) = corpus("perf-data/quipper/perf.data.lost_samples-4.4") else { return };
    let with = |flags| run(cyclometer(&format!("report --json - {flags}")).arg(&path));
    for (flags, event) in
        [("", "cycles:pp"), ("-e instructions", "instructions:pp"), ("-e 3", "branch-instructions:pp")]
    {
        assert_eq!(checked(with(flags).json())["event"], event);
    }
    assert!(with("-e pp").stderr.contains("fits several events"));
    assert!(with("").json()["lost"].as_u64() > Some(0));
}

#[test]
#[cfg(target_os = "linux")]
fn the_etl_has_its_raw_samples_through_a_pipe() {
    use std::process::{Command, Stdio};

    let Some(path) = corpus("etw/net.4.5.2.x64.etl.xz") else { return };
    if !cyclometer_testkit::has_tool("xz") {
        return;
    }
    let mut xz = Command::new("xz").arg("-dc").arg(path).stdout(Stdio::piped()).spawn().unwrap();
    let document = checked(run(cyclometer("report - --json -").stdin(xz.stdout.take().unwrap())).json());
    assert!(xz.wait().unwrap().success());
    assert_eq!(samples(&document)[0].1, 79_528);
    assert!(document["warnings"].to_string().contains("is of idle CPUs"), "{}", document["warnings"]);
}
