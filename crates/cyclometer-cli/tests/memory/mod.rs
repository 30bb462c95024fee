//! `mem report` and `report --branches`: on the corpus, and on what the real perf records of a known program.

use cyclometer_testkit::{assert_matches_schema, corpus};
use serde_json::json;

use crate::program::{cyclometer, named, run};
use crate::{STACKS, assert_refused, piped};

#[test]
fn the_pebs_recording_has_the_keys_that_scripts_rely_on() {
    let Some(path) = corpus("perf-data/quipper/perf.data.weight_struct") else { return };
    let document = run(cyclometer("mem report --dump --json -").arg(&path)).json();
    assert_matches_schema("mem-report", &document);
    assert_eq!(
        (&document["samples"], &named(&document["levels"], "LFB")["samples"]),
        (&json!(14), &json!(5))
    );
    assert_eq!(
        ["min", "p50", "p90", "p99", "max"].map(|key| &document["latency"][key]),
        [70, 89, 240, 249, 249]
    );
    assert_eq!(document["dump"][6]["address"], "0x448253ad3300");
    assert_eq!(run(cyclometer("mem report --pid 17575 --json -").arg(&path)).json()["samples"], 3);
    assert_refused(&run(cyclometer("mem report -e cycles").arg(&path)), "no event \"cycles\"");
    assert_refused(&run(cyclometer("mem report --pid 5").arg(&path)), "no sample is of process 5");
}

#[test]
fn what_the_ibs_recording_cannot_tell_is_null_with_a_reason() {
    let Some(path) = corpus("perf-data/argwack/perf.data.stacks-zeroed") else { return };
    let document = run(cyclometer("mem report --json -").arg(&path)).json();
    assert_matches_schema("mem-report", &document);
    assert_eq!(["L1", "no access"].map(|name| &named(&document["levels"], name)["samples"]), [7, 9]);
    assert!(
        document["latency"]["p50"].is_null()
            && named(&document["unavailable"], "latency")["reason"].is_string()
    );
}

#[test]
fn branches_have_a_document_of_their_own() {
    let Some(path) = corpus("perf-data/quipper/perf.data.branch-4.14") else { return };
    let document = run(cyclometer("report --branches --json -").arg(&path)).json();
    assert_matches_schema("branches", &document);
    let lines = document["branches"].as_array().unwrap();
    for key in ["taken", "mispredicted"] {
        assert_eq!(document[key], lines.iter().map(|line| line[key].as_u64().unwrap()).sum::<u64>());
    }
    assert!(run(cyclometer("report -b").arg(&path)).stdout.contains("of misses"));
}

#[test]
fn a_recording_that_lacks_them_is_refused_with_the_remedy() {
    assert_refused(&piped(&mut cyclometer("mem report -"), STACKS.as_bytes()), "cyclometer mem record");
    assert_refused(&piped(&mut cyclometer("report --branches -"), STACKS.as_bytes()), "record --branches");
    assert_refused(&run(&mut cyclometer("mem report --line-size 48")), "power of two");
    assert_refused(&run(&mut cyclometer("report --branches --format svg")), "for text");
}

#[cfg(target_os = "linux")]
mod recorded_by_perf {
    use std::process::Command;

    use cyclometer_testkit::{Scratch, has_tool, lacks_hardware};
    use serde_json::Value;

    use super::*;

    const SOURCE: &str = include_str!("toucher.c");

    fn built(flags: &str) -> Option<Scratch> {
        let scratch = ["clang", "ld.lld", "perf"].iter().all(|tool| has_tool(tool)).then(Scratch::new)?;
        std::fs::write(scratch.file("toucher.c"), SOURCE).unwrap();
        let mut clang = Command::new("clang");
        clang.args(["-g", "-Wl,--build-id", "toucher.c", "-o", "toucher"]).args(flags.split(' '));
        assert!(clang.current_dir(scratch.path()).status().unwrap().success());
        Some(scratch)
    }

    fn report(scratch: &Scratch, event: &str) -> Option<Value> {
        let mut perf = Command::new("perf");
        perf.args("record --no-buildid-cache --no-bpf-event -o perf.data -d -c 1 -e".split(' '));
        perf.args([event, "./toucher"]);
        if !perf.current_dir(scratch.path()).output().unwrap().status.success() {
            lacks_hardware(&format!("perf cannot record {event} here"));
            return None;
        }
        Some(run(cyclometer("mem report --json -").current_dir(scratch.path())).json())
    }

    #[test]
    fn page_faults_name_each_kind_of_data_and_the_line_that_touched_it() {
        for flags in ["-fPIE -pie", "-fuse-ld=lld -no-pie"] {
            let Some(document) = built(flags).and_then(|scratch| report(&scratch, "page-faults:u")) else {
                return;
            };
            if flags.contains("lld") {
                assert_matches_schema("mem-report", &document);
            }
            assert_eq!(
                (&document["origin"], &document["total"]["quality"]),
                (&json!("page-faults"), &json!("exact"))
            );
            for (mark, kind, name, faults) in [
                ("filled", "symbol", "filled", 5),
                ("zeroed", "symbol", "zeroed", 8),
                ("heap", "heap", "[heap]", 6),
                ("mapped", "anonymous", "[anon 0x", 9),
                ("stack", "stack", "[stack]", 7),
            ] {
                let number =
                    SOURCE.lines().position(|line| line.ends_with(&format!("/* {mark} */"))).unwrap() + 1;
                let is_it = |row: &&Value| row["line"] == number && row["module"] == "toucher";
                let row = document["lines"].as_array().unwrap().iter().find(is_it).unwrap();
                assert_eq!(row["data"]["kind"], kind, "{flags}: {row:#}");
                assert!(row["data"]["name"].as_str().unwrap().starts_with(name), "{flags}: {row:#}");
                // A fault may be retried, and a kernel with large folios maps several pages at once.
                assert!((1..=2 * faults).contains(&row["samples"].as_u64().unwrap()), "{flags}: {row:#}");
            }
        }
    }

    #[test]
    fn a_watchpoint_counts_each_write_to_its_variable() {
        let Some(scratch) = built("-no-pie").filter(|_| has_tool("llvm-nm")) else { return };
        let symbols = Command::new("llvm-nm").arg(scratch.file("toucher")).output().unwrap().stdout;
        let symbols = String::from_utf8(symbols).unwrap();
        let address = symbols.lines().find_map(|line| line.strip_suffix(" B watched")).unwrap();
        let Some(document) = report(&scratch, &format!("mem:0x{address}:w:u")) else { return };
        if document["samples"] == 0 {
            return lacks_hardware("watchpoints do not fire here");
        }
        assert_eq!((&document["origin"], &document["total"]["value"]), (&json!("watchpoint"), &json!(25)));
        assert_eq!(named(&document["data"], "watched")["size"], 8);
    }
}
