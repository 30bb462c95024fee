//! Top-down shares and formulas as columns, and the report as a page.

use cyclometer_testkit::{Scratch, assert_matches_schema};

use crate::program::{BRIEFLY, Ran, Test, assert_says, command, measure, named};

pub(crate) const TESTS: &[Test] = named![
    top_down_shares_have_values_or_a_cause_and_the_run_goes_on,
    #[cfg(target_os = "linux")]
    a_formula_is_a_column_over_the_counts_of_one_iteration,
    a_wrong_formula_is_refused_and_an_unknown_name_gets_a_warning,
    the_page_holds_the_document,
];

fn top_down_shares_have_values_or_a_cause_and_the_run_goes_on() {
    let ran = measure("plain", "pair --topdown");
    let document = ran.json();
    assert_matches_schema("bench", &document);
    let row = &document["benchmarks"][0];
    let is_share = |reading: &&serde_json::Value| {
        ["backend-bound", "backend_bound", "backend-stall"]
            .iter()
            .any(|name| reading["name"].to_string().contains(name))
    };
    let share = row["readings"].as_array().unwrap().iter().find(is_share).unwrap();
    assert!(share["value"].is_number() || share["reason"].is_string(), "{share}");
    assert!(ran.code == Some(0) && row["median_ns"].is_number(), "{ran:?}");
    ran.reading(row["name"].as_str().unwrap(), "page-faults");
}

#[cfg(target_os = "linux")]
fn a_formula_is_a_column_over_the_counts_of_one_iteration() {
    let formulas =
        "-M size=write-bytes/write-calls,excess=max(write-bytes-write-calls,0) --count-iterations 10";
    let ran = measure("counts", &format!("writes empty {formulas}"));
    assert_eq!((ran.number("writes", "size"), ran.number("writes", "excess")), (2.5, 3.0));
    assert_eq!(ran.reading("empty", "size")["reason"], "a divisor is 0");
    assert_eq!(ran.row("writes")["readings"].as_array().unwrap().len(), 2);
    assert_says(&ran.stderr, "2.50");

    let scratch = Scratch::new();
    let run = |line: &str| {
        let line = format!("{BRIEFLY} --instructions off writes --count-iterations 10 {line}");
        Ran::of(command("counts", &line).current_dir(scratch.path())).code
    };
    assert_eq!(run("-M cost=write-calls --save-baseline ./kept"), Some(0));
    assert_eq!(run("-M cost=1000*write-calls --baseline ./kept --metric cost --fail-above 10%"), Some(1));
}

fn a_wrong_formula_is_refused_and_an_unknown_name_gets_a_warning() {
    for (metrics, expected) in [("x=y,y=x", "x → y → x"), ("x=1+", "column 3"), ("time=1", "needs a name")]
    {
        let ran = measure("plain", &format!("-M {metrics}"));
        assert_eq!((ran.code, ran.stderr.lines().count()), (Some(2), 1), "{ran:?}");
        assert_says(&ran.stderr, expected);
    }
    assert_says(&measure("plain", "pair -M topdwon").stderr, "nearest: topdown");
}

fn the_page_holds_the_document() {
    let scratch = Scratch::new();
    let mut command = command("plain", &format!("{BRIEFLY} --instructions off --html page.html"));
    assert_eq!(Ran::of(command.current_dir(scratch.path())).code, Some(0));
    let page = std::fs::read_to_string(scratch.file("page.html")).unwrap();
    assert!(page.contains("samples_ns") && page.contains("corpus: none") && !page.contains("<c>"));
}
