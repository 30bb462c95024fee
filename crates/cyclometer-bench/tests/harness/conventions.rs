//! What cargo, nextest and scripts expect of a bench executable.

use cyclometer_testkit::{Scratch, assert_matches_schema};

use crate::program::{Ran, Test, assert_says, command, measure, named};
use crate::suites::AWKWARD_NAME;

pub(crate) const TESTS: &[Test] = named![
    under_cargo_test_each_body_runs_once,
    nextest_can_run_every_name_that_it_lists,
    a_bad_option_is_one_line,
    options_also_come_from_the_environment,
    the_document_has_stdout_to_itself_and_matches_its_schema,
    a_name_stays_text_in_every_format,
    a_failure_is_a_row_and_the_rest_run,
    what_is_missing_is_said_once_and_is_never_0,
    rows_are_grouped_and_sorted,
    the_list_of_metrics_overrides_running,
    #[cfg(target_os = "linux")]
    a_pin_holds_threads_that_were_started_before_it,
];

fn under_cargo_test_each_body_runs_once() {
    for (suite, line) in [("plain", ""), ("plain", "--bench --test"), ("workloads", "phases")] {
        let ran = Ran::of(&mut command(suite, line));
        assert_eq!((ran.code, ran.stdout.matches("body ran").count()), (Some(0), 1), "{ran:?}");
    }
    assert_eq!(Ran::of(&mut command("failures", "")).code, Some(1));
}

fn nextest_can_run_every_name_that_it_lists() {
    assert_eq!(Ran::of(&mut command("plain", "--list --format terse --ignored")).stdout, "");
    let listed = Ran::of(&mut command("plain", "--bench --list --format terse")).stdout;
    let names: Vec<&str> = listed.lines().map(|line| line.strip_suffix(": benchmark").unwrap()).collect();
    assert_eq!(names[..3], ["loud", "pair/m/b=2/a=x", "pair/m/b=1/a=x"]);
    for name in names {
        let ran = Ran::of(command("plain", "--exact --nocapture").arg(name));
        assert_eq!(ran.stdout.matches(" ... ok").count(), 1, "{name}: {ran:?}");
    }
}

fn a_bad_option_is_one_line() {
    for line in
        ["--nonsense", "--samples x", "-e cycels", "-e {", "--json missing/out.json", "--instructions"]
    {
        let ran = Ran::of(&mut command("plain", &format!("{line} --bench")));
        assert_eq!(
            (ran.code, ran.stderr.lines().count(), ran.stdout.as_str()),
            (Some(2), 1, ""),
            "{line}: {ran:?}"
        );
    }
}

fn options_also_come_from_the_environment() {
    let variables = [("JSON", "-"), ("FILTER", "b=1"), ("SAMPLES", "2"), ("METRICS", "alloc*s")];
    let ran = Ran::of(
        command("plain", "--bench")
            .envs(variables.map(|(name, value)| (format!("CYCLOMETER_{name}"), value))),
    );
    let rows = ran.json()["benchmarks"].as_array().unwrap().clone();
    assert_eq!((rows.len(), rows[0]["samples_ns"].as_array().unwrap().len()), (1, 2));
    assert_eq!(rows[0]["readings"][0]["name"], "allocations");
}

fn the_document_has_stdout_to_itself_and_matches_its_schema() {
    let ran = measure("plain", "");
    assert_says(&ran.stderr, "body ran");
    assert_says(&ran.stderr, "corpus: none");
    assert_eq!(ran.stderr.contains("not optimised"), ran.json()["build"]["opt_level"] == "0");
    assert!(!ran.stderr.contains(['\r', '\x1b']), "a pipe gets no progress and no control codes");
    assert_eq!(ran.row("pair/m/b=2/a=x")["labels"].to_string(), r#"{"a":"x","b":"2","group":"pair"}"#);
    assert_eq!(ran.number("loud", "user.cycles"), 2.5);
    let bytes = ran.number("loud", "throughput") * ran.row("loud")["median_ns"].as_f64().unwrap() / 1e9;
    assert!((bytes - 8.0).abs() < 1e-6, "{bytes}");
    for ran in [ran, measure("failures", ""), measure("workloads", "--skip phases --metrics all")] {
        assert_matches_schema("bench", &ran.json());
    }
}

fn a_name_stays_text_in_every_format() {
    let scratch = Scratch::new();
    let mut command = command("plain", "--json - --samples 1 --instructions off");
    for flag in ["--csv", "--markdown", "--bencher"] {
        command.arg(flag).arg(scratch.path());
    }
    Ran::of(&mut command).row(AWKWARD_NAME);
    let document = |extension| {
        let mut files = scratch.path().read_dir().unwrap().map(|entry| entry.unwrap().path());
        std::fs::read_to_string(files.find(|file| file.extension().unwrap() == extension).unwrap()).unwrap()
    };
    assert_says(&document("csv"), "\"'=a,\"\"b\"\"|<c>\n\\u{1b}[2J\",benchmark,time,");
    assert_says(&document("md"), r#"| =a,"b"\|\<c\>\\n\\u{1b}\[2J |"#);
    let series: serde_json::Value = serde_json::from_str(&document("bmf")).unwrap();
    let measures = series[AWKWARD_NAME].as_object().unwrap();
    assert!(measures["latency"]["value"].is_number() && measures["allocations"]["value"] == 0, "{series}");
    assert!(!measures.contains_key("ipc") && !measures.keys().any(|name| name.starts_with("instructions")));
}

fn a_failure_is_a_row_and_the_rest_run() {
    let ran = measure("failures", "");
    assert_eq!((ran.code, &ran.row("panics")["error"]), (Some(1), &"panicked: on purpose".into()));
    for name in ["panics", "wrong", "idle", "one-thread-panics"] {
        assert!(ran.row(name)["error"].is_string() && ran.row(name)["median_ns"].is_null(), "{name}");
    }
    assert!(ran.row("fine#2")["median_ns"].is_number());
    assert!(
        ran.stderr.rfind("\nfine#2 ").unwrap() < ran.stderr.rfind("\npanics ").unwrap(),
        "errors go last"
    );
    let skipped = measure("failures", "skipped");
    assert_eq!(skipped.code, Some(0));
    assert_says(&skipped.stderr, "skipped: no GPU");
}

fn what_is_missing_is_said_once_and_is_never_0() {
    let ran = measure("plain", "--metrics cycles,no-such*,rank");
    assert_eq!(ran.stderr.matches("no metric matches").count(), 1, "{}", ran.stderr);
    let cycles = ran.reading("pair/m/b=1/a=x", "cycles");
    match cycles["reason"].as_str().filter(|_| cycles["value"].is_null()) {
        Some(reason) => assert_eq!(ran.stderr.matches(reason).count(), 1, "{}", ran.stderr),
        None => assert!(cycles["value"].as_f64().unwrap() > 0.0),
    }
    assert_says(&measure("workloads", "whole --metrics nothing").stderr, "no metric matches \"nothing\"");
}

fn rows_are_grouped_and_sorted() {
    let table = measure("plain", "--group-by group --sort rank").stderr;
    let places =
        ["\nloud", "\ngroup=pair\n", "\npair/m/b=1", "\npair/m/b=2"].map(|text| table.find(text).unwrap());
    assert!(places.is_sorted(), "{table}");
    assert_eq!(Ran::of(&mut command("plain", "--list-labels")).stdout, "a\nb\ngroup\n");
}

fn the_list_of_metrics_overrides_running() {
    let ran = Ran::of(&mut command("plain", "--bench --list-metrics"));
    let allocations = ran.stdout.lines().find(|line| line.starts_with("allocations")).unwrap();
    assert!(allocations.ends_with("allocator") && !ran.stdout.contains("body ran"), "{ran:?}");
}

#[cfg(target_os = "linux")]
fn a_pin_holds_threads_that_were_started_before_it() {
    let cpu = measure("plain", "--pin 0-1023").json()["pin"]["cpus"][0].clone();
    let ran = measure("pooled", &format!("--pin {cpu}"));
    assert_eq!((ran.code, &ran.json()["pin"]["cpus"][0]), (Some(0), &cpu), "{ran:?}");
    assert_matches_schema("bench", &ran.json());
    assert_says(&ran.stderr, &format!("pinned to CPU {cpu}\n"));
    assert_eq!(measure("plain", "--pin 4000").code, Some(2));
}
