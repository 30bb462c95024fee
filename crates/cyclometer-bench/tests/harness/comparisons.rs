//! Paired comparisons: of two executables, and within one suite.

use std::time::Duration;

use cyclometer_bench::engine::{Contest, Match, Program};
use cyclometer_compare::Comparison;
use cyclometer_testkit::{Scratch, assert_matches_schema};
use serde_json::Value;

use crate::program::{SUITE_VARIABLE, Test, assert_says, measure, named};
use crate::sides::{LOG_VARIABLE, VERSION_VARIABLE};
use crate::suites::AWKWARD_NAME;

pub(crate) const TESTS: &[Test] = named![
    each_benchmark_gets_a_verdict_or_says_what_became_of_it,
    a_crash_a_panic_or_a_hang_spoils_one_row_and_leaves_no_process,
    a_counter_drives_the_verdict_and_the_gate,
    a_crash_while_counting_costs_only_that_benchmark_its_counts,
    the_clocks_own_step_is_part_of_the_interval,
    a_gate_that_cannot_be_decided_has_its_own_status,
    what_cannot_be_compared_is_refused_in_one_line,
    two_benchmarks_of_one_suite_are_compared,
    #[cfg(target_os = "linux")]
    sides_take_turns_on_one_cpu_unless_they_have_threads,
    #[cfg(target_os = "linux")]
    each_process_is_timed_on_its_own_copy_of_the_code,
    #[cfg(all(target_os = "linux", not(target_arch = "riscv64")))]
    instructions_stand_beside_time,
    #[cfg(all(target_os = "linux", not(target_arch = "riscv64")))]
    a_long_body_is_counted_once_unless_its_count_decides,
];

fn side(version: &str, line: &str, scratch: &Scratch) -> Program {
    let variables =
        [(SUITE_VARIABLE, "sides"), (VERSION_VARIABLE, version), (LOG_VARIABLE, &scratch.file("log"))];
    Program {
        path: std::env::current_exe().unwrap(),
        directory: None,
        variables: variables.iter().map(|(name, value)| (name.into(), value.into())).collect(),
        args: ["--instructions", "off"].into_iter().chain(line.split_whitespace()).map(Into::into).collect(),
    }
}

fn contest(metric: &str, limits: &[&str]) -> Contest {
    let mut contest = Contest { is_quiet: true, ..Contest::default() };
    contest.criteria.metric = metric.to_owned();
    contest.criteria.limits = limits.iter().map(|limit| limit.parse().unwrap()).collect();
    // Whatever does not differ is soon found to be within this.
    contest.criteria.margin = if metric == "time" { "40%" } else { "1%" }.parse().unwrap();
    contest
}

fn compare(contest: &Contest, line: &str, scratch: &Scratch) -> Result<Comparison, String> {
    let sides = ["old", "new"].map(|version| Some(side(version, line, scratch)));
    let names = ["old".to_owned(), "new".to_owned()];
    contest.run(&[Match { prefix: String::new(), sides }], names).map_err(|error| error.to_string())
}

fn json(comparison: &Comparison) -> Value {
    let document = comparison.json(cyclometer_output::document(&cyclometer::Host::current()));
    serde_json::from_str(&document.to_string()).unwrap()
}

#[track_caller]
pub(crate) fn result<'a>(document: &'a Value, name: &str) -> &'a Value {
    let results = document["results"].as_array().unwrap();
    results
        .iter()
        .find(|result| result["name"] == name)
        .unwrap_or_else(|| panic!("no {name} in {document:#}"))
}

fn each_benchmark_gets_a_verdict_or_says_what_became_of_it() {
    let comparison = compare(&contest("time", &[]), "usual --skip allocates", &Scratch::new()).unwrap();
    let (document, text) = (json(&comparison), comparison.text());
    assert_matches_schema("compare", &document);
    let of = |name, key: &str| result(&document, &format!("usual/{name}"))[key].clone();
    assert_eq!([of("slower", "verdict"), of("faster", "verdict")], ["slower", "faster"], "{text}");
    let [low, change, high] = ["low", "change", "high"].map(|key| of("slower", key).as_f64().unwrap());
    assert!(0.0 < low && low <= change && change <= high && change > 2.0, "{text}");
    assert!(of("steady", "verdict") == "same" || of("steady", "verdict") == "inconclusive", "{text}");
    let statuses = ["added", "removed", "doubled", "skipped", "workload"].map(|name| of(name, "status"));
    assert_eq!(statuses, ["added", "removed", "redefined", "skipped", "skipped"]);
    assert_says(&text, "its definition changed from");
    assert_says(&text, "no network");
    assert_says(&text, "unavailable: instructions: turned off");
    assert_eq!(comparison.exit_code(), 0);
}

fn a_crash_a_panic_or_a_hang_spoils_one_row_and_leaves_no_process() {
    let scratch = Scratch::new();
    let comparison = compare(&contest("time", &[]), "unruly", &scratch).unwrap();
    let document = json(&comparison);
    let reason = |name| result(&document, name)["reason"].as_str().unwrap();
    assert_says(reason("unruly/crashes"), "the candidate failed: the worker ended with");
    assert_says(reason("unruly/panics"), "the baseline failed: in the worker it panicked: only the old one");
    for name in ["prints", AWKWARD_NAME] {
        assert_eq!(result(&document, &format!("unruly/{name}"))["status"], "compared", "{document:#}");
    }
    assert!(!comparison.text().contains('\x1b') && !comparison.markdown().contains("<c>"));
    assert_eq!(comparison.exit_code(), 1);

    let impatient = Contest { time_limit: Some(Duration::from_secs(5)), ..contest("time", &[]) };
    let comparison = compare(&impatient, "hangs usual/slower", &scratch).unwrap();
    assert_says(&comparison.text(), "the candidate hung: it gave no answer in 5s");
    assert_eq!(result(&json(&comparison), "usual/slower")["verdict"], "slower");
    let processes = std::fs::read_to_string(scratch.file("log")).unwrap();
    assert_eq!(processes.lines().count(), 2);
    assert!(cfg!(windows) || processes.lines().all(|id| !std::path::Path::new("/proc").join(id).exists()));
}

fn a_counter_drives_the_verdict_and_the_gate() {
    let run =
        |limit| compare(&contest("allocations", &[limit]), "allocates steady", &Scratch::new()).unwrap();
    let (over, within) = (run("49%"), run("allocations=50%"));
    let document = json(&over);
    let grown = result(&document, "usual/allocates");
    assert!(grown["metric"] == "allocations" && grown["verdict"] == "slower", "{grown:#}");
    assert_eq!([&grown["low"], &grown["change"], &grown["high"]], [0.5; 3]);
    assert_eq!(result(&document, "usual/steady")["verdict"], "same");
    assert_eq!((over.exit_code(), within.exit_code()), (1, 0));
    assert!(
        over.markdown().starts_with("### cyclometer: 1 slower, 1 same; gate failed\n"),
        "{}",
        over.markdown()
    );
    assert_says(&over.markdown(), "usual/allocates: allocations +50.0%, above the limit of 49%");
}

fn a_crash_while_counting_costs_only_that_benchmark_its_counts() {
    let comparison = compare(&contest("allocations", &["99%"]), "shy allocates", &Scratch::new()).unwrap();
    let document = json(&comparison);
    assert_says(
        result(&document, "shy")["reason"].as_str().unwrap(),
        "counting the candidate failed: it ended with",
    );
    assert_eq!(result(&document, "usual/allocates")["change"], 0.5);
    assert_eq!(comparison.exit_code(), 3);
}

fn the_clocks_own_step_is_part_of_the_interval() {
    let mut strict = contest("time", &[]);
    strict.criteria.margin = "1%".parse().unwrap();
    let document = json(&compare(&strict, "usual/steady --iterations 1", &Scratch::new()).unwrap());
    let steady = result(&document, "usual/steady");
    assert!(steady["high"].as_f64().unwrap() - steady["low"].as_f64().unwrap() > 0.02, "{steady:#}");
}

fn a_gate_that_cannot_be_decided_has_its_own_status() {
    let hurried = Contest { budget: Some(Duration::ZERO), ..contest("time", &["2%"]) };
    for (contest, line, words) in [
        (hurried, "usual/slower", "too few pairs"),
        (contest("time", &["instructions=1%"]), "steady", "instructions cannot be judged: turned off"),
        (contest("time", &["2%"]), "usual/added", "nothing was compared"),
    ] {
        let comparison = compare(&contest, line, &Scratch::new()).unwrap();
        assert_says(&comparison.text(), words);
        assert_eq!(comparison.exit_code(), 3);
    }
}

fn what_cannot_be_compared_is_refused_in_one_line() {
    let scratch = Scratch::new();
    let refusal = |contest: Contest, line| compare(&contest, line, &scratch).unwrap_err();
    assert_says(&refusal(contest("nonsense", &[]), "steady"), "no benchmark has the metric \"nonsense\"");
    assert_says(&refusal(contest("ipc", &["1%"]), "steady"), "ipc is diagnostic");
    assert_says(&refusal(contest("time", &[]), "--nonsense"), "unknown option");
    std::fs::write(scratch.file("script"), "#!/bin/sh\n").unwrap();
    for (file, words) in
        [("script", "is not a bench executable"), ("absent", "cannot read"), ("", "is not a bench")]
    {
        let other = Program { path: scratch.file(file).into(), ..Program::default() };
        let each = Match { prefix: String::new(), sides: [Some(side("old", "", &scratch)), Some(other)] };
        assert_says(&contest("time", &[]).run(&[each], Default::default()).unwrap_err().to_string(), words);
    }
}

fn two_benchmarks_of_one_suite_are_compared() {
    let ran = measure("rivals", "--skip orphan");
    let document = ran.json();
    assert_matches_schema("compare", &document);
    assert_matches_schema("bench", &document);
    let outcome = |name| ["against", "verdict"].map(|key| result(&document, name)[key].clone());
    assert_eq!(outcome("search/bisect"), ["search/scan", "faster"], "{}", ran.stderr);
    assert_eq!((outcome("naive"), ran.code), (["search/bisect", "slower"].map(Value::from), Some(0)));
    // The filter leaves the rival out of the table, and not out of the comparison.
    assert_eq!(measure("rivals", "naive --fail-above 10%").code, Some(1));
    let orphan = measure("rivals", "orphan");
    assert_says(&orphan.stderr, "no benchmark is named \"nobody\"");
    assert_eq!(orphan.code, Some(1));
}

#[cfg(target_os = "linux")]
fn sides_take_turns_on_one_cpu_unless_they_have_threads() {
    let scratch = Scratch::new();
    let document = json(&compare(&contest("time", &[]), "cpus", &scratch).unwrap());
    let scope = |name| result(&document, name)["metrics"][0]["candidate"]["scope"].clone();
    assert_eq!(
        [scope("cpus/alone"), scope("cpus/spawns")],
        ["elapsed, on one shared CPU", "elapsed, on all CPUs"]
    );
    assert_says(&result(&document, "cpus/restless")["remarks"].to_string(), "suspended between its turns");

    let log = std::fs::read_to_string(scratch.file("log")).unwrap();
    let all = format!("spawns {}", std::thread::available_parallelism().unwrap());
    assert!(log.lines().filter(|line| line.starts_with("spawns")).all(|line| line == all));
    let mut turns: Vec<&str> = log.lines().filter(|line| line.starts_with("alone 1 ")).collect();
    turns.dedup();
    let processes: std::collections::BTreeSet<&&str> = turns.iter().collect();
    assert!(processes.len() >= 16 && turns.len() >= 2 * processes.len(), "{turns:?}");
}

#[cfg(target_os = "linux")]
fn each_process_is_timed_on_its_own_copy_of_the_code() {
    use std::os::unix::fs::FileExt;

    static CONSTANT: [u8; 1] = [7];
    let memory = std::fs::File::options().write(true).open("/proc/self/mem");
    let written = memory.and_then(|memory| memory.write_all_at(&CONSTANT, CONSTANT.as_ptr() as u64));
    let yama = std::fs::read_to_string("/proc/sys/kernel/yama/ptrace_scope").unwrap_or_default();
    let are_children_closed = matches!(yama.trim(), "2" | "3");
    if written.is_err() || are_children_closed || !std::path::Path::new("/proc/self/pagemap").exists() {
        return cyclometer_testkit::lacks_hardware("the kernel does not let read-only pages be copied");
    }
    let scratch = Scratch::new();
    compare(&contest("time", &[]), "pages", &scratch).unwrap();
    let log = std::fs::read_to_string(scratch.file("log")).unwrap();
    let mut has_copy = std::collections::BTreeMap::<&str, Vec<bool>>::new();
    for (process, kib) in log.lines().map(|line| line.split_once(' ').unwrap()) {
        has_copy.entry(process).or_default().push(kib != "0");
    }
    // Only the first call, which is not timed, runs on the cache's pages.
    let is_right = |calls: &Vec<bool>| calls.len() > 1 && !calls[0] && !calls[1..].contains(&false);
    assert!(has_copy.len() >= 16);
    assert_eq!(has_copy.values().find(|calls| !is_right(calls)), None);
}

#[cfg(all(target_os = "linux", not(target_arch = "riscv64")))]
fn instructions_stand_beside_time() {
    let line = "usual/slower waits --instructions step --count-time 10m";
    let comparison = compare(&contest("time", &[]), line, &Scratch::new()).unwrap();
    let document = json(&comparison);
    let counted = &result(&document, "usual/slower")["metrics"][1];
    let count = |side: &str| counted[side]["value"].as_u64().unwrap();
    assert!(counted["metric"] == "instructions" && counted["basis"] == "exact", "{counted:#}");
    assert_eq!(count("candidate") - count("baseline"), 2 * 2900);
    let waits = result(&document, "waits");
    assert_eq!(waits["verdict"], "slower");
    assert_says(&waits["remarks"].to_string(), "time moved but instructions did not");
}

#[cfg(all(target_os = "linux", not(target_arch = "riscv64")))]
fn a_long_body_is_counted_once_unless_its_count_decides() {
    if !cyclometer_testkit::has_tool("valgrind") {
        return;
    }
    let counted = |name, limits| {
        let line = format!("--exact {name} --instructions valgrind --count-time 10m");
        let document = json(&compare(&contest("time", limits), &line, &Scratch::new()).unwrap());
        result(&document, name)["metrics"][1].clone()
    };
    // Its time moves and its first iteration's count does not.
    assert_eq!(counted("dawdles", &[])["baseline"]["quality"], "exact");
    let (shown, gated) = (counted("long", &[]), counted("long", &["instructions=1%"]));
    assert_eq!(gated["basis"], "exact", "{gated:#}");
    assert_eq!([&shown["baseline"]["quality"], &shown["candidate"]["quality"]], ["exact", "estimated"]);
    let count = |counted: &Value| counted["candidate"]["value"].as_f64().unwrap();
    assert!((count(&shown) - count(&gated)).abs() < 200.0, "{shown:#} {gated:#}");
}
