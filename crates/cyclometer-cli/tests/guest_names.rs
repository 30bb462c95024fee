//! A vendor's name, installed as a user would, opened and counted on the arm64 guest's emulated PMU.

#![cfg(target_os = "linux")]

mod program;

use std::fs;
use std::process::Command;

use cyclometer::Counters;
use cyclometer_testkit::{Guest, Scratch, lacks_hardware};
use cyclometer_workloads::two_instruction_loop;
use program::{cyclometer, exact, named, run, with_work};

const CACHE: &str = "CYCLOMETER_CACHE_DIR";
const MIDR: &str = "/sys/devices/system/cpu/cpu0/regs/identification/midr_el1";

/// Synthetic. Sysfs has no such name, so only the table can supply Arm's code for retired instructions.
const EVENTS: &str =
    r#"[{"EventName": "WORK.DONE", "EventCode": "0x08", "BriefDescription": "Instructions"}]"#;

/// Writes a tree in Linux's layout, for every revision of this CPU.
fn write_tree(scratch: &Scratch) -> String {
    let midr =
        u64::from_str_radix(fs::read_to_string(MIDR).unwrap().trim().trim_start_matches("0x"), 16).unwrap();
    let mapfile = format!(
        "#Family-model,Version,Filename,EventType\n{:#018x},v1,test/core,core\n",
        midr & !0x00f0_000f
    );
    fs::create_dir_all(scratch.file("tree/arch/arm64/test/core")).unwrap();
    fs::write(scratch.file("tree/arch/arm64/mapfile.csv"), mapfile).unwrap();
    fs::write(scratch.file("tree/arch/arm64/test/core/events.json"), EVENTS).unwrap();
    scratch.file("tree")
}

#[test]
#[ignore = "needs a guest"]
fn an_installed_table_s_event_is_listed_planned_and_counted() {
    if Guest::require().arch != "arm64" {
        return lacks_hardware("the table is for an Arm core");
    }
    let scratch = Scratch::new();
    let command = |line: &str| {
        let mut command = cyclometer(line);
        command.env(CACHE, scratch.file("cache"));
        command
    };
    let before = run(&mut command("stat -e work.done -- true"));
    assert!(before.code == Some(125) && before.stderr.contains("tables fetch"), "{}", before.stderr);
    let imported = run(command("tables import").arg(write_tree(&scratch)));
    assert_eq!(imported.code, Some(0), "{}", imported.stderr);

    assert_eq!(
        named(&run(&mut command("list work.done --json -")).json()["events"], "work.done")["opens"],
        true
    );
    let planned = &run(&mut command("plan -e Work.Done --json -")).json()["passes"][0][0];
    assert!(planned["config"] == 8 && planned["counter"] == 0 && planned["reason"].is_null(), "{planned:#}");

    for event in ["WORK.DONE:u", "armv8_pmuv3/work.done/u"] {
        let count = |work| {
            exact(
                &run(with_work(&mut command(&format!("stat --json - -e {event}")), work)).json()["readings"]
                    [0],
            )
        };
        let beyond_start_up = count("loop 50000000") - count("loop 0");
        assert!((beyond_start_up / 1e8 - 1.0).abs() < 0.001, "{event}: {beyond_start_up}");
    }

    let mut child = Command::new(std::env::current_exe().unwrap());
    child.args(["--exact", "the_library_counts_it_exactly", "--include-ignored"]);
    let ran = run(child.env(CACHE, scratch.file("cache")).env("HAS_TABLE", "1"));
    assert!(ran.stdout.contains("1 passed"), "{}{}", ran.stdout, ran.stderr);
}

/// One copy of the bracket serves every `n`, so that only the loop differs.
#[inline(never)]
fn looped(counters: &mut Counters, n: u64) -> u64 {
    counters.measure(|| two_instruction_loop(n)).1[0].value().exact_count().unwrap()
}

#[test]
#[ignore = "another test runs it once the table is installed"]
fn the_library_counts_it_exactly() {
    if std::env::var_os("HAS_TABLE").is_none() {
        return;
    }
    let mut counters = Counters::open(["work.done:u"]).unwrap();
    // An interrupt that lands inside a direct read makes it repeat, so take the least of a few.
    let mut least = |n| (0..3).map(|_| looped(&mut counters, n)).min().unwrap();
    assert_eq!(least(1_000_000) - least(0), 2_000_000);
}
