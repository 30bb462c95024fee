//! `--pin`, as the pinned command sees it.

#![cfg(not(target_os = "macos"))]

use cyclometer::CpuId;
use cyclometer::pin::Pin;
use cyclometer::topology::Topology;
use cyclometer_testkit::assert_matches_schema;
use serde_json::json;

use crate::program::{cyclometer, run, with_work};

/// The last CPU that may be used. The library's pins are for the whole process, so a command finds it.
fn last_cpu() -> CpuId {
    let document = run(with_work(&mut cyclometer("stat --pin 0-63 --json -"), "loop 0")).json();
    crate::set(crate::list(&document["pin"]["cpus"])).iter().last().unwrap()
}

#[test]
fn stat_says_what_was_granted_and_what_was_not() {
    let cpu = last_cpu();
    let ran = run(with_work(&mut cyclometer(&format!("stat --pin {cpu},4000 --json -")), "loop 0"));
    let expected = json!({
        "asked": format!("{cpu},4000"), "status": "pinned", "cpus": [cpu.0], "refused": [4000],
        "quality_of_service": null, "inherited": true,
    });
    assert_eq!(ran.json()["pin"], expected);
    assert_matches_schema("stat", &ran.json());
    assert!(
        ran.stderr.contains(&format!("Pinned to CPU {cpu}; the system did not grant 4000.")),
        "{}",
        ran.stderr
    );
}

#[test]
fn a_pin_that_cannot_hold_runs_nothing() {
    for (line, code, cause) in [
        ("stat --pin 4000 -- absent", 125, "cannot pin to CPU 4000"),
        ("stat --pin 3-1 -- absent", 125, "3-1"),
        ("compare --pin warp absent absent", 2, "kinds of core are"),
        ("compare --bench --pin 4000 absent absent", 2, "cannot pin to CPU 4000"),
        ("bench --pin 4000", 2, "cannot pin to CPU 4000"),
    ] {
        let ran = run(&mut cyclometer(line));
        assert_eq!((ran.code, ran.stderr.lines().count()), (Some(code), 1), "{line}: {}", ran.stderr);
        assert!(ran.stderr.contains(cause), "{}", ran.stderr);
    }
}

#[test]
fn a_kind_is_the_cpus_that_topo_gives_it() {
    let cpu = last_cpu();
    let topology = Topology::current().unwrap();
    let kind = &topology.kinds[topology.cpu(cpu).unwrap().kind];
    let pin: Pin = kind.name.parse().unwrap();
    let document = run(with_work(&mut cyclometer(&format!("stat --pin {pin} --json -")), "loop 0")).json();
    let both = ["cpus", "refused"].into_iter().flat_map(|key| crate::list(&document["pin"][key]));
    assert_eq!(crate::set(both), kind.cpus);
}

#[test]
#[cfg(target_os = "linux")]
fn every_run_is_pinned_and_stat_itself_is_not() {
    use std::fs;

    let (cpu, scratch) = (last_cpu(), cyclometer_testkit::Scratch::new());
    let status = fs::read_to_string("/proc/self/status").unwrap();
    let own = status.lines().find(|line| line.starts_with("Cpus_allowed_list")).unwrap();
    let show = "grep Cpus_allowed_list /proc/self/status >>log";
    let free = format!("until grep -qx '{own}' /proc/$PPID/status; do :; done");
    let mut stat = cyclometer(&format!("stat -r 2 -e task-clock --timeout 60000 --pin {cpu} -- sh -c"));
    stat.arg(format!("{free}; {show}"));
    let mut compare = cyclometer(&format!("compare --shell -r 2 --json - --pin {cpu}"));
    compare.args([show, show]);

    assert_eq!(run(stat.current_dir(scratch.path())).code, Some(0));
    let document = run(compare.current_dir(scratch.path())).json();
    assert_eq!(document["pin"]["cpus"], json!([cpu.0]));
    assert!(document["comparison"]["notes"].to_string().contains(&format!("pinned to CPU {cpu}")));
    let log = fs::read_to_string(scratch.file("log")).unwrap();
    assert!(log.lines().count() >= 6 && log.lines().all(|line| line.ends_with(&format!("\t{cpu}"))), "{log}");
}
