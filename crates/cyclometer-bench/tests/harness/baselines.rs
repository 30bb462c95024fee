//! Saved baselines.

use cyclometer_bench::engine::{Baselines, Options};
use cyclometer_testkit::{Scratch, as_people_save, assert_matches_schema, lost_keys, mutations};
use serde_json::Value;

use crate::comparisons::result;
use crate::program::{BRIEFLY, Ran, Test, assert_says, command, named};
use crate::sides::VERSION_VARIABLE;

pub(crate) const TESTS: &[Test] = named![
    a_baseline_says_that_it_is_unpaired_and_gates_on_counts,
    a_baseline_from_another_machine_gives_no_verdict_on_time,
    saving_part_of_a_suite_keeps_the_rest,
    no_failure_costs_a_baseline_its_results,
    a_damaged_or_missing_baseline_is_named,
    a_baseline_of_schema_1_opens_whole_and_its_keys_stay,
    a_baseline_reads_the_same_however_it_was_saved,
    a_mutated_baseline_is_compared_or_refused_in_one_line,
];

fn run(scratch: &Scratch, version: &str, line: &str) -> Ran {
    let mut command = command("sides", &format!("{BRIEFLY} --instructions off {line}"));
    Ran::of(command.env(VERSION_VARIABLE, version).current_dir(scratch.path()))
}

/// A directory that holds the baseline `./kept`, and that baseline's file.
fn saved(filter: &str) -> (Scratch, std::path::PathBuf) {
    let scratch = Scratch::new();
    assert_eq!(run(&scratch, "old", &format!("{filter} --save-baseline ./kept")).code, Some(0));
    let files: Vec<_> =
        std::fs::read_dir(scratch.file("kept")).unwrap().map(|file| file.unwrap().path()).collect();
    assert_eq!(files.len(), 1);
    (scratch, files[0].clone())
}

fn a_baseline_says_that_it_is_unpaired_and_gates_on_counts() {
    let (scratch, _) = saved("usual");
    let ran = run(&scratch, "new", "usual --baseline ./kept --metric allocations --fail-above 10%");
    let document = ran.json();
    assert_matches_schema("compare", &document);
    assert_says(&ran.stderr, "unpaired: ");
    let grown = result(&document, "usual/allocates");
    assert!(grown["change"] == 0.5 && grown["metrics"][0]["basis"] == "unpaired", "{grown:#}");
    let status = |name| result(&document, &format!("usual/{name}"))["status"].clone();
    assert_eq!(["added", "removed", "doubled"].map(status), ["added", "removed", "redefined"]);
    assert_eq!(ran.code, Some(1));
    assert_eq!(run(&scratch, "old", "usual --baseline ./kept --fail-above allocations=0%").code, Some(0));
}

fn a_baseline_from_another_machine_gives_no_verdict_on_time() {
    let (scratch, file) = saved("allocates");
    let edit = |change: &dyn Fn(&mut Value)| {
        let mut document: Value = serde_json::from_slice(&std::fs::read(&file).unwrap()).unwrap();
        change(&mut document);
        std::fs::write(&file, document.to_string()).unwrap();
    };
    edit(&|document| {
        let row = &mut document["benchmarks"][0];
        (row["time"]["value"], row["deviation_ns"]) = (0.001.into(), 0.into());
    });
    let gate = |limit| run(&scratch, "new", &format!("allocates --baseline ./kept --fail-above {limit}"));
    assert_eq!(gate("2%").code, Some(1));
    edit(&|document| document["machine"] = "elsewhere".into());
    let ran = gate("2%");
    let document = ran.json();
    let refused = result(&document, "usual/allocates");
    assert!(refused["verdict"] == "inconclusive" && refused["change"].is_null(), "{refused:#}");
    assert_says(&ran.stderr, "the baseline is from another machine");
    assert_eq!((ran.code, gate("allocations=2%").code), (Some(3), Some(1)));
}

fn saving_part_of_a_suite_keeps_the_rest() {
    let (scratch, _) = saved("allocates steady");
    let both =
        run(&scratch, "new", "allocates --baseline ./kept --save-baseline ./kept --metric allocations");
    assert_eq!(result(&both.json(), "usual/allocates")["verdict"], "slower");
    let document = run(&scratch, "new", "allocates steady --baseline ./kept --metric allocations").json();
    assert_eq!(
        ["usual/allocates", "usual/steady"].map(|name| &result(&document, name)["verdict"]),
        ["same"; 2]
    );
}

fn no_failure_costs_a_baseline_its_results() {
    let (scratch, file) = saved("allocates");
    let before = std::fs::read(&file).unwrap();
    let gated = run(
        &scratch,
        "new",
        "allocates --baseline ./kept --save-baseline ./kept --fail-above allocations=1%",
    );
    assert_says(&gated.stderr, "was left as it was");
    assert_says(&run(&scratch, "new", "mistyped --save-baseline ./kept").stderr, "no benchmark was measured");
    assert_eq!(std::fs::read(&file).unwrap(), before);

    assert_eq!(run(&scratch, "new", "panics --save-baseline ./kept").code, Some(0));
    assert_eq!(run(&scratch, "old", "panics steady --save-baseline ./kept").code, Some(1));
    let document = run(&scratch, "new", "panics --baseline ./kept").json();
    assert_eq!(result(&document, "unruly/panics")["status"], "compared");
}

fn a_damaged_or_missing_baseline_is_named() {
    let (scratch, file) = saved("steady");
    let text = std::fs::read_to_string(&file).unwrap();
    let name = file.file_name().unwrap().to_str().unwrap();
    for (contents, words) in [
        (&text[..text.len() / 2], "is damaged"),
        ("", "is damaged: it ends too early"),
        (&text.replace("\"readings\"", "\"other\""), "is damaged: a key is missing"),
        (&text.replace("\"schema\": 1", "\"schema\": 99"), "is from a later cyclometer"),
    ] {
        std::fs::write(&file, contents).unwrap();
        let ran = run(&scratch, "old", "steady --baseline ./kept");
        assert!(ran.code == Some(2) && ran.stderr.lines().count() == 1, "{ran:?}");
        assert!(ran.stderr.contains(name) && ran.stderr.contains(words), "{ran:?}");
    }
    std::fs::File::create(&file).unwrap().set_len(129 << 20).unwrap();
    assert_says(&run(&scratch, "old", "steady --baseline ./kept").stderr, "is larger than 128 MiB");
    assert_says(&run(&scratch, "old", "steady --baseline ./other").stderr, "save one with --save-baseline");
    assert_says(&run(&scratch, "old", "steady --save-baseline ./kept").stderr, "warning: replacing it");
    assert_eq!(run(&scratch, "old", "steady --baseline ./kept").code, Some(0));
}

/// The first release wrote this file. It is never edited: a new version of the schema adds one beside it.
fn a_baseline_of_schema_1_opens_whole_and_its_keys_stay() {
    let text = include_str!("saved/baseline-1.json");
    let then: Value = serde_json::from_str(text).unwrap();
    assert_matches_schema("bench", &then);
    let (scratch, file) = saved("usual");
    let now: Value = serde_json::from_slice(&std::fs::read(&file).unwrap()).unwrap();
    assert_eq!(lost_keys(&then, &now, ""), [""; 0]);

    std::fs::write(file, text).unwrap();
    let document = run(&scratch, "old", "usual --baseline ./kept").json();
    let is_timed = |row: &&Value| row["median_ns"].is_number();
    let rows: Vec<_> = then["benchmarks"].as_array().unwrap().iter().filter(is_timed).collect();
    assert_eq!(rows.len(), 6);
    for row in rows {
        let metrics = &result(&document, row["name"].as_str().unwrap())["metrics"];
        let time = metrics.as_array().unwrap().iter().find(|metric| metric["metric"] == "time").unwrap();
        assert_eq!(time["baseline"]["value"], row["time"]["value"], "{metrics:#}");
    }
}

fn compared(sides: [&[u8]; 2]) -> Result<String, String> {
    let comparison = Baselines::compare_files(&Options::from_args(Vec::new()).unwrap(), sides)?;
    Ok(comparison.text())
}

fn a_baseline_reads_the_same_however_it_was_saved() {
    let (_scratch, file) = saved("steady");
    let text = std::fs::read_to_string(file).unwrap();
    let expected = compared([text.as_bytes(); 2]).unwrap();
    for (habit, bytes) in as_people_save(&text) {
        assert_eq!(compared([&bytes, text.as_bytes()]).as_ref(), Ok(&expected), "{habit}");
    }
}

fn a_mutated_baseline_is_compared_or_refused_in_one_line() {
    let (_scratch, file) = saved("steady");
    let (intact, mut tables) = (std::fs::read(file).unwrap(), 0);
    for bytes in mutations("results", &intact, 1000) {
        match compared([&bytes, &intact]) {
            Ok(table) => {
                assert!(!table.contains("NaN"), "{table}");
                tables += 1;
            }
            Err(refusal) => assert!(!refusal.contains('\n'), "{refusal}"),
        }
    }
    assert!(tables > 0);
}
