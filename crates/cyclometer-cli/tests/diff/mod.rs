//! `cyclometer diff` on synthetic folded stacks, on the corpus, and on what perf records of two versions.

use std::fs;

use cyclometer_testkit::{Scratch, assert_matches_schema, corpus};

use serde_json::Value;

use crate::program::{Ran, cyclometer, run};

fn stacks([parse, sort, write, read]: [u64; 4]) -> String {
    format!("main;parse {parse}\nmain;sort {sort}\nmain;write {write}\nmain;read {read}\n")
}

fn diff(old: &str, new: &str, flags: &str) -> Ran {
    let scratch = Scratch::new();
    fs::write(scratch.file("old"), old).unwrap();
    fs::write(scratch.file("new"), new).unwrap();
    run(cyclometer(&format!("diff {flags}")).current_dir(scratch.path()))
}

fn document(old: [u64; 4], new: [u64; 4]) -> Value {
    diff(&stacks(old), &stacks(new), "old new --json -").json()
}

/// The functions of the causes, and those of the savings.
fn blamed(document: &Value) -> [Vec<&str>; 2] {
    ["causes", "savings"].map(|key| {
        document[key].as_array().unwrap().iter().map(|cause| cause["function"].as_str().unwrap()).collect()
    })
}

#[track_caller]
fn assert_blameless(document: &Value) {
    assert!(blamed(document).concat().is_empty(), "{document:#}");
}

#[test]
fn only_what_got_dearer_is_named_though_every_share_moved() {
    let (old, new) = ([1000, 2000, 3000, 4000], [2000, 2000, 3000, 4000]);
    let dearer = document(old, new);
    assert_matches_schema("diff", &dearer);
    assert_eq!(blamed(&dearer), [vec!["parse"], vec![]]);
    assert!((dearer["causes"][0]["change"].as_f64().unwrap() - 0.1).abs() < 0.005, "{dearer:#}");
    assert_eq!(blamed(&document(new, old)), [vec![], vec!["parse"]]);

    let ran = diff(&stacks(old), &stacks(new), "old new");
    assert_eq!((ran.code, ran.stderr.as_str()), (Some(0), ""));
    assert!(ran.stdout.contains("≈10,000 → ≈11,000 samples per run (+10.0%)"), "{}", ran.stdout);
}

#[test]
fn chance_and_a_slower_machine_are_no_cause() {
    let old = [100, 200, 3000, 4000];
    for new in [old, [125, 170, 3080, 3900], [130, 260, 3900, 5200]] {
        assert_blameless(&document(old, new));
    }
    assert_eq!(blamed(&document(old, [1300, 260, 3900, 5200])), [vec!["parse"], vec![]]);
}

#[test]
fn a_line_that_is_the_whole_program_is_pointed_out_but_not_blamed() {
    let doubled = document([1000, 0, 0, 0], [2000, 0, 0, 0]);
    assert_blameless(&doubled);
    assert!(doubled["notes"].to_string().contains("look at parse, which is ≈100%"), "{doubled:#}");
    assert!(!document([1000, 0, 0, 0], [1100, 0, 0, 0])["notes"].to_string().contains("look at"));
}

#[test]
fn sums_of_periods_are_not_taken_for_samples() {
    let periods = |samples: [u64; 4]| samples.map(|count| count * 1_001_001);
    let by_chance = document(periods([20, 201, 300, 400]), periods([35, 190, 310, 400]));
    assert_blameless(&by_chance);
    assert!(by_chance["warnings"].to_string().contains("sums of periods"));
    let dearer = document(periods([20, 201, 300, 400]), periods([200, 201, 300, 400]));
    assert_eq!(blamed(&dearer), [vec!["parse"], vec![]]);
}

#[test]
fn names_stay_text() {
    let old = stacks([1000; 4]);
    let ran = diff(&old, &format!("{old}main;\u{1b}[2Jnew 1000\n"), "old new");
    assert!(ran.stdout.contains(r"\u{1b}[2Jnew") && !ran.stdout.contains('\u{1b}'), "{}", ran.stdout);
}

#[test]
fn bad_input_gets_one_line() {
    for (new, flags, cause) in [
        ("", "old new", "new: it is empty"),
        ("Dear reader,\nthis is prose.\n", "old new", "it is not a perf.data"),
        ("", "old missing", "cannot read missing"),
        ("", "- -", "only one recording"),
        ("main 1\n", "old new -e cycles", "old: the recording has no event \"cycles\""),
        ("main 1\n", "old new --html ./new", "would be overwritten"),
        ("main 1\n", "old new --json - --html -", "the same place"),
        ("main 1\n", "old new --json no/such", "cannot write"),
    ] {
        let ran = diff("main 1\n", new, flags);
        assert!(ran.stderr.contains(cause), "{flags}: {}", ran.stderr);
        assert_eq!((ran.code, ran.stdout.as_str(), ran.stderr.lines().count()), (Some(2), "", 1), "{flags}");
    }
}

#[test]
fn a_recording_of_any_format_equals_itself_and_its_folded_stacks() {
    let scratch = Scratch::new();
    let folded = scratch.file("stacks.folded");
    for name in [
        "perf-data/quipper/perf.data.callgraph-3.8",
        "perf-data/quipper/perf.data.hybrid_topology",
        "xctrace/inferno/basic.xml",
        "xctrace/inferno/sample/sample.txt",
    ] {
        let Some(path) = corpus(name) else { return };
        assert_eq!(run(cyclometer("report -o").arg(&folded).arg(&path)).code, Some(0));
        for other in [path.as_path(), folded.as_ref()] {
            let document = run(cyclometer("diff --json -").args([&path, other])).json();
            assert_blameless(&document);
            assert!(
                document["change"] == 0 && document["baseline"].as_f64() > Some(0.0),
                "{name}: {document:#}"
            );
        }
    }
}

#[test]
fn only_like_events_are_compared() {
    let Some(several) = corpus("perf-data/quipper/perf.data.lost_samples-4.4") else { return };
    let Some(cycles) = corpus("perf-data/quipper/perf.data.singleprocess-3.8") else { return };
    let Some(time) = corpus("xctrace/inferno/basic.xml") else { return };
    let ran = run(cyclometer("diff").args([&cycles, &time]));
    assert!(ran.code == Some(2) && ran.stderr.contains("no event in common"), "{}", ran.stderr);
    let document = run(cyclometer("diff --json -").args([&several, &cycles])).json();
    let events = [0, 1].map(|side| document["recordings"][side]["events"][0]["name"].as_str().unwrap());
    assert_eq!(events, ["cycles:pp", "cycles"]);
    let document = run(cyclometer("diff --json - -e instructions").args([&several, &several])).json();
    assert_eq!(document["measure"], "instructions");
}

/// Page faults are as many on a busy machine as on a quiet one.
#[cfg(target_os = "linux")]
const SOURCE: &str = "\
#include <sys/mman.h>
#include <unistd.h>
static char *pages(long count) {
    char *start = mmap(0, count * getpagesize(), 3, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    madvise(start, count * getpagesize(), MADV_NOHUGEPAGE);
    return start;
}
void load(char *at) {
    for (long page = 0; page < 1000; page++) at[page * getpagesize()] = 1;
}
void save(char *at) {
    for (long page = 0; page < 900; page++) at[page * getpagesize()] = 2;
}
int main(void) { load(pages(2000)); save(pages(2000)); }
";

#[test]
#[cfg(target_os = "linux")]
fn the_edited_line_is_named_in_perfs_recordings_and_moved_lines_are_not() {
    use std::process::Command;

    use cyclometer_testkit::{has_tool, lacks_hardware};

    if !has_tool("perf") || !has_tool("cc") {
        return;
    }
    let scratch = Scratch::new();
    let moved = "// a comment\n".repeat(20) + SOURCE;
    for (name, source) in [("old", SOURCE), ("moved", &moved), ("new", &moved.replace("< 900", "< 1800"))] {
        let directory = scratch.path().join(name);
        fs::create_dir(&directory).unwrap();
        fs::write(directory.join("work.c"), source).unwrap();
        let tool = |name, line: &str| run(Command::new(name).args(line.split(' ')).current_dir(&directory));
        assert_eq!(tool("cc", "-g work.c -o work").code, Some(0));
        let recorded = tool("perf", "record -N -o perf.data -e page-faults:u -c 1 ./work");
        if recorded.code != Some(0) {
            return lacks_hardware(&format!("leave to sample: {}", recorded.stderr.trim()));
        }
    }
    let against = |name| {
        run(cyclometer(&format!("diff old/perf.data {name}/perf.data --json -")).current_dir(scratch.path()))
            .json()
    };
    assert_blameless(&against("moved"));
    let document = against("new");
    assert_eq!(blamed(&document), [vec!["save"], vec![]], "{document:#}");
    let cause = &document["causes"][0];
    assert_eq!((&cause["file"], &cause["line"]), (&"new/work.c".into(), &32.into()));
    assert!(cause["edit"]["was"].as_str().unwrap().contains("< 900"), "{cause:#}");
}

#[test]
#[cfg(target_os = "linux")]
fn a_program_that_was_edited_and_rebuilt_in_place_is_compared_with_what_it_was() {
    use std::process::Command;

    use cyclometer_testkit::{has_tool, lacks_hardware};

    if !has_tool("cc") {
        return;
    }
    let scratch = Scratch::new();
    let with_cache = |cache: &str, line: &str| {
        run(cyclometer(line).current_dir(scratch.path()).env("CYCLOMETER_CACHE_DIR", scratch.file(cache)))
    };
    let record = |cache, flags| {
        with_cache(cache, &format!("record -e page-faults:u -c 1 --call-graph none {flags} ./work"))
    };
    let edited = "// a comment\n".repeat(20) + &SOURCE.replace("< 900", "< 1800");
    for (flags, source) in [("-o old", SOURCE), ("-o new", &edited)] {
        fs::write(scratch.file("work.c"), source).unwrap();
        let build = "-g -Wl,--build-id work.c -o work".split(' ');
        assert_eq!(run(Command::new("cc").args(build).current_dir(scratch.path())).code, Some(0));
        let recorded = record("cache", flags);
        if recorded.code != Some(0) {
            return lacks_hardware(&format!("leave to sample: {}", recorded.stderr.trim()));
        }
    }
    let document = with_cache("cache", "diff old new --json -").json();
    assert_eq!(blamed(&document), [vec!["save"], vec![]], "{document:#}");
    let cause = &document["causes"][0];
    assert_eq!((&cause["file"], &cause["line"]), (&"work.c".into(), &32.into()));
    assert!(cause["edit"]["was"].as_str().unwrap().contains("< 900"), "{cause:#}");
    assert!(with_cache("empty", "diff old new").stdout.contains("refused: rebuilt"));

    assert_eq!(record("empty", "-N").code, Some(0));
    assert!(!scratch.path().join("empty").exists());
    let obstructed = record("work.c", "");
    assert!(obstructed.code == Some(0) && obstructed.stderr.contains("cannot keep"), "{}", obstructed.stderr);
}
