//! `stat -M` and `stat --topdown` on this machine, with or without a PMU.

use cyclometer_testkit::assert_matches_schema;
use cyclometer_testkit::lacks_hardware;
use serde_json::Value;

use crate::program::{Ran, cyclometer, named, run, with_work};

fn stat(line: &str, metrics: &str) -> Ran {
    run(with_work(cyclometer(&format!("stat {line}")).args(["-M", metrics]), "touch 500"))
}

fn number(list: &Value, name: &str) -> f64 {
    named(list, name)["value"].as_f64().unwrap_or_else(|| panic!("{name} in {list}"))
}

/// Wine counts none.
fn counts_faults() -> bool {
    let counts = stat("--json -", "f=page-faults").json()["readings"][0]["value"].is_number();
    if !counts {
        lacks_hardware("page faults are not counted here");
    }
    counts
}

#[test]
fn a_formula_is_computed_from_the_readings_beside_it() {
    if !counts_faults() {
        return;
    }
    let ran = stat("--json -", "rate = page-faults / duration_time, twice=2*rate");
    let document = ran.json();
    assert_matches_schema("stat", &document);
    let (readings, metrics) = (&document["readings"], &document["metrics"]);
    let expected = number(readings, "page-faults") / number(readings, "duration_time") * 1e9;
    assert!(expected > 0.0 && (number(metrics, "twice") / expected - 2.0).abs() < 1e-9, "{document:#}");
    assert_eq!(readings.as_array().unwrap().len(), 2);
    assert!(ran.stderr.contains("page-faults / duration_time"), "{}", ran.stderr);
}

#[test]
fn runs_intervals_and_csv_have_the_metrics_too() {
    if !counts_faults() {
        return;
    }
    let document = stat("-r 3 --json -", "f=page-faults + 1").json();
    assert_matches_schema("stat", &document);
    let samples = |list: &str| -> Vec<f64> {
        document[list][0]["samples"].as_array().unwrap().iter().map(|each| each.as_f64().unwrap()).collect()
    };
    assert_eq!(samples("metrics"), [0, 1, 2].map(|run| samples("readings")[run] + 1.0));

    let document = stat("-I 10 --json -", "s=duration_time").json();
    assert_matches_schema("stat", &document);
    let sum: f64 =
        document["intervals"].as_array().unwrap().iter().map(|each| number(&each["metrics"], "s")).sum();
    assert!((sum - number(&document["metrics"], "s")).abs() < 1e-6, "{document:#}");

    let csv = stat("--csv -", "seven=7 + 0 * wall-time").stdout;
    assert!(csv.contains("\n7,ratio,seven,exact,derived,"), "{csv}");
}

#[test]
fn top_down_gives_shares_or_says_why_not() {
    let ran = stat("--topdown --json -", "IPC");
    let document = ran.json();
    assert_matches_schema("stat", &document);
    let metrics = document["metrics"].as_array().unwrap();
    assert!(ran.code == Some(0) && metrics.len() >= 3 && metrics[metrics.len() - 1]["name"] == "ipc");
    for metric in metrics.iter().filter(|metric| metric["value"].is_null()) {
        assert!(ran.stderr.contains(metric["reason"].as_str().unwrap()), "{}", ran.stderr);
    }
    let has_shares = metrics.iter().all(|metric| metric["value"].is_number());
    assert!(!has_shares || ran.stderr.contains(document["bottlenecks"][0].as_str().unwrap()));
}

#[test]
fn a_wrong_metric_is_one_line_and_the_command_does_not_run() {
    for (metrics, expected) in [
        ("ipcc", "nearest: ipc"),
        ("a=b,b=a", "a → b → a"),
        ("x=page-fualts / 2", "nearest: page-faults"),
        ("x=(1\u{1b}", "expected `)` at column 3"),
    ] {
        let ran = stat("", metrics);
        assert_eq!((ran.code, ran.stderr.lines().count()), (Some(125), 1), "{}", ran.stderr);
        assert!(ran.stderr.contains(expected), "{}", ran.stderr);
    }
}
