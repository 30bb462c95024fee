//! x86 against the installed perf, which is shown another CPU's id and a made-up core PMU.

use std::fs;
use std::process::Command;

use cyclometer_testkit::{Scratch, has_tool, lacks_hardware};

use crate::published::number;
use crate::tally::{Exception, Tally};
use crate::{Cpu, Words};

/// perf has its tables built in, so the differences are those of one release.
const RELEASE: &str = "perf version 6.1.";

const TABLES: [&str; 6] = ["skylake", "skylakex", "icelake", "icelakex", "sapphirerapids", "amdzen3"];

const EXCEPTIONS: &[Exception] =
    &[("sapphirerapids", "ARITH.IDIV_ACTIVE", "Intel added cmask=1 after Linux 6.1")];

/// Intel's, with the high bits of AMD's event code.
const FORMATS: [(&str, &str); 9] = [
    ("event", "config:0-7,32-35"),
    ("umask", "config:8-15"),
    ("edge", "config:18"),
    ("any", "config:21"),
    ("inv", "config:23"),
    ("cmask", "config:24-31"),
    ("offcore_rsp", "config1:0-63"),
    ("ldlat", "config1:0-15"),
    ("frontend", "config1:0-23"),
];

/// No PMU has it, so the kernel opens none of these events, which are not this CPU's.
const UNUSED_TYPE: &str = "1000000";

fn sysfs() -> Scratch {
    let scratch = Scratch::new();
    let pmu = scratch.path().join("bus/event_source/devices/cpu");
    fs::create_dir_all(pmu.join("format")).unwrap();
    fs::write(pmu.join("type"), UNUSED_TYPE).unwrap();
    for (term, bits) in FORMATS {
        fs::write(pmu.join("format").join(term), bits).unwrap();
    }
    scratch
}

fn perf(sysfs: &Scratch, cpu: &Cpu, arguments: &[&str]) -> String {
    let mut perf = Command::new("perf");
    let output = perf
        .env("SYSFS_PATH", sysfs.path())
        .env("PERF_CPUID", cpu.model.to_string())
        .args(arguments)
        .output();
    let output = output.unwrap();
    String::from_utf8([output.stdout, output.stderr].concat()).unwrap()
}

/// A field that is 0 is not printed.
fn words(attr: &str) -> Words {
    let field = |name: &str| {
        let value = attr.lines().find_map(|line| line.trim_start().strip_prefix(name));
        value.map_or(0, number)
    };
    (field("config "), field("{ bp_addr, config1 }"))
}

#[test]
fn x86_agrees_with_perf_by_name() {
    if !has_tool("perf") {
        return;
    }
    if !Command::new("perf").arg("--version").output().unwrap().stdout.starts_with(RELEASE.as_bytes()) {
        return lacks_hardware("the differences are listed for perf 6.1");
    }
    let (sysfs, mut tally) = (sysfs(), Tally::new(EXCEPTIONS));
    for table in TABLES {
        let Some(cpu) = Cpu::with_table(table) else { return };
        let known = perf(&sysfs, &cpu, &["list", "--raw-dump", "pmu"]);
        let known: Vec<&str> = known.split_whitespace().collect();
        let mut names: Vec<String> =
            cpu.core_events().map(|entry| entry.name().to_ascii_lowercase()).collect();
        names.retain(|name| known.contains(&name.as_str()));
        // With :u, perf does not print an attr again for a second try without the kernel.
        let printed = perf(&sysfs, &cpu, &["stat", "-vv", "-e", &format!("{}:u", names.join(":u,")), "true"]);
        if printed.contains("Access to performance monitoring") || printed.contains("No permission") {
            return lacks_hardware("perf stops at its first event, which this user may not open");
        }
        let attrs: Vec<Words> = printed.split("perf_event_attr:").skip(1).map(words).collect();
        assert_eq!(attrs.len(), names.len(), "{table}");
        for (name, theirs) in names.iter().zip(attrs) {
            match cpu.encode(name) {
                ours if ours == theirs => tally.count(table, "equal"),
                ours => tally.differs(table, name, format!("{ours:x?}, perf {theirs:x?}")),
            }
        }
        assert!(tally.of(table, "equal") > 200, "{table}");
    }
    tally.settle("perf");
}
