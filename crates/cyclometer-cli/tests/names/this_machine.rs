//! Answers for the machine that runs the tests, with a PMU or without.

use cyclometer::table::Model;
use cyclometer_testkit::{assert_matches_schema, lacks_hardware};
use serde_json::json;

use crate::Tree;
use crate::program::{named, run, with_work};

/// A table for this CPU, with one name for its retired instructions.
fn tree() -> Option<(Tree, u64)> {
    let (architecture, pattern, code) = match Model::of_this_machine().first() {
        Some(Model::X86 { vendor, family, model, .. }) => {
            ("x86", format!("{vendor}-{family}-{model:X}"), 0xc0)
        }
        Some(Model::Arm { midr }) => ("arm64", format!("{:#018x}", midr & !0x00f0_000f), 8),
        _ => {
            lacks_hardware("this CPU has no id of x86's or Arm's kind");
            return None;
        }
    };
    let entries = json!([{"EventName": "WORK.DONE", "EventCode": format!("{code:#x}")}]);
    Some((Tree::new(architecture, &[(&pattern, entries)]), code))
}

#[test]
fn list_plan_and_stat_agree_on_whether_a_vendor_s_event_opens() {
    let Some((tree, code)) = tree() else { return };
    let listed = tree.run("list work.done --json -").json();
    let planned = tree.run("plan -e Work.Done --json -").json();
    assert_matches_schema("list", &listed);
    assert_matches_schema("plan", &planned);
    let (entry, placed) = (named(&listed["events"], "work.done"), &planned["passes"][0][0]);
    assert!(entry["config"] == code && placed["config"] == code, "{entry:#} {placed:#}");
    assert_eq!(entry["opens"], placed["reason"].is_null());

    if entry["opens"] == false {
        let mut stat = tree.command("stat --tables tree -e WORK.DONE --json -");
        let counts = run(with_work(&mut stat, "loop 0")).json();
        assert_eq!(counts["readings"][0]["quality"], "unavailable");
        assert!(entry["reason"].is_string());
    }
}

#[cfg(target_os = "linux")]
#[test]
fn commands_that_count_or_sample_know_the_names_of_a_given_table() {
    let Some((tree, _)) = tree() else { return };
    for (command, code) in [("stat", 125), ("record", 125), ("compare", 2)] {
        let refusal = |ran: crate::Ran| {
            assert_eq!((ran.code, ran.stderr.lines().count()), (Some(code), 1), "{}", ran.stderr);
            ran.stderr
        };
        let program = if command == "compare" { "true" } else { "-- true" };
        let slip = refusal(tree.run(&format!("{command} -e work.dnoe {program}")));
        assert!(slip.contains("nearest: work.done"), "{slip}");
        let absent = refusal(tree.without_tables(&format!("{command} -e work.done {program}")));
        assert!(absent.contains("tables fetch"), "{absent}");
    }
}

#[test]
fn the_whole_list_says_of_each_event_whether_it_opens() {
    let listed = Tree::new("x86", &[("Nobody-1-1", json!([]))]).without_tables("list --json -").json();
    assert_eq!(named(&listed["events"], "wall-time")["opens"], true);
    named(&listed["metrics"], "ipc");
    for event in listed["events"].as_array().unwrap() {
        assert_eq!(event["opens"], event["reason"].is_null(), "{event:#}");
    }
}
