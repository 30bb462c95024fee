//! x86 against the installed libpfm4, which a small program of its own asks.

use std::fs::File;
use std::process::Command;

use cyclometer_testkit::{Scratch, has_tool, lacks_hardware, lacks_tool};

use crate::tally::{Exception, Tally};
use crate::{Cpu, Words, amd};

/// The differences are those of this release.
const RELEASE: &str = "/usr/lib/x86_64-linux-gnu/libpfm.so.4.13.0";

const INTEL: [(&str, &str); 5] = [
    ("skylake", "skl"),
    ("skylakex", "skx"),
    ("icelake", "icl"),
    ("icelakex", "icx"),
    ("sapphirerapids", "spr"),
];

/// cyclometer gives Intel's encoding under libpfm4's name too.
const FAULT: &str = "libpfm4 selects another event";

const EXCEPTIONS: &[Exception] = &[
    (
        "skylake skylakex",
        "UOPS_RETIRED.STALL_CYCLES",
        "libpfm4 tests for no retired uops, Intel for no used slots",
    ),
    (
        "skylake skylakex",
        "UOPS_RETIRED.TOTAL_CYCLES",
        "both count every cycle, by an unreachable threshold: 10 or 16",
    ),
    (
        "icelake icelakex",
        "INST_RETIRED.ANY",
        "libpfm4 keeps the fixed counter's code, 0x100; both count alike",
    ),
    ("icelake icelakex", "MEM_LOAD_MISC_RETIRED.UC", FAULT),
    ("icelake icelakex sapphirerapids", "TOPDOWN.BACKEND_BOUND_SLOTS", FAULT),
    ("sapphirerapids", "TOPDOWN.BAD_SPEC_SLOTS", FAULT),
    ("sapphirerapids", "TOPDOWN.BR_MISPREDICT_SLOTS", FAULT),
    ("sapphirerapids", "TOPDOWN.MEMORY_BOUND_SLOTS", FAULT),
    ("sapphirerapids", "CPU_CLK_UNHALTED.THREAD", FAULT),
    ("sapphirerapids", "INST_RETIRED.ANY", FAULT),
    ("sapphirerapids", "MEM_TRANS_RETIRED.STORE_SAMPLE", FAULT),
    ("sapphirerapids", "INT_MISC.UNKNOWN_BRANCH_CYCLES", FAULT),
    ("sapphirerapids", "UOPS_RETIRED.MS", FAULT),
    ("sapphirerapids", "ARITH.IDIV_ACTIVE", "Intel added cmask=1 later; Linux 6.1 lacks it too"),
    ("sapphirerapids", "ARITH.INT_DIVIDER_ACTIVE", "the former name of ARITH.IDIV_ACTIVE"),
    (
        "sapphirerapids",
        "EXE.AMX_BUSY",
        "libpfm4 fills config1 as for 0xb7 on earlier CPUs; the kernel ignores it",
    ),
];

struct Library(Scratch);

impl Library {
    fn find() -> Option<Self> {
        if !has_tool("cc") {
            return None;
        }
        let scratch = Scratch::new();
        let source = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/agreement/libpfm.c");
        let built = Command::new("cc").args([source, "-l:libpfm.so.4", "-o", &scratch.file("ask")]).output();
        if !built.unwrap().status.success() {
            lacks_tool("libpfm4 is not installed");
            return None;
        }
        let debian = std::fs::read_to_string("/etc/debian_version").unwrap_or_default();
        if !std::fs::exists(RELEASE).unwrap() || !debian.starts_with("12.") {
            lacks_hardware("the differences are listed for Debian 12's libpfm4 4.13.0");
            return None;
        }
        Some(Self(scratch))
    }

    fn encode(&self, names: &[String]) -> Vec<Option<Words>> {
        std::fs::write(self.0.file("names"), names.join("\n")).unwrap();
        let mut ask = Command::new(self.0.file("ask"));
        ask.env_clear().env("LIBPFM_ENCODE_INACTIVE", "1").stdin(File::open(self.0.file("names")).unwrap());
        let answers = String::from_utf8(ask.output().unwrap().stdout).unwrap();
        assert_eq!(answers.lines().count(), names.len());
        let words = |(config, config1): (&str, &str)| (config.parse().unwrap(), config1.parse().unwrap());
        answers.lines().map(|line| line.split_once(' ').map(words)).collect()
    }
}

#[test]
fn intel_agrees_with_libpfm4_by_name() {
    let Some(library) = Library::find() else { return };
    let mut tally = Tally::new(EXCEPTIONS);
    for (table, pmu) in INTEL {
        let Some(cpu) = Cpu::with_table(table) else { return };
        let names: Vec<&str> = cpu.core_events().map(|entry| entry.name()).collect();
        let spell =
            |name: &&str| format!("{pmu}::{}", name.replace("LOAD_LATENCY_GT_", "LOAD_LATENCY:ldlat="));
        let spelt: Vec<String> = names.iter().map(spell).collect();
        for ((name, spelt), theirs) in names.iter().zip(&spelt).zip(library.encode(&spelt)) {
            let Some(theirs) = theirs else {
                let is_offcore = name.starts_with("OFFCORE_RESPONSE") || name.starts_with("OCR.");
                tally.count(
                    table,
                    if is_offcore {
                        "offcore names unknown to libpfm4"
                    } else {
                        "other names unknown to libpfm4"
                    },
                );
                continue;
            };
            let ours = cpu.encode(name);
            if ours == theirs {
                tally.count(table, "equal");
            } else {
                tally.differs(table, name, format!("{ours:x?}, libpfm4 {theirs:x?}"));
            }
            let is_fault = EXCEPTIONS.iter().any(|(tables, own, why)| {
                own == name && *why == FAULT && tables.split(' ').any(|own| own == table)
            });
            assert_eq!(cpu.encode(spelt), if is_fault { ours } else { theirs }, "{spelt} through cyclometer");
        }
        assert!(tally.of(table, "equal") > 240, "{table}");
    }
    tally.settle("libpfm4");
}

/// The release has no Zen 5.
#[test]
fn the_installed_library_gives_what_the_dumps_of_zen_3_and_4_have() {
    let Some(library) = Library::find() else { return };
    for (table, pmu, _) in &amd::GENERATIONS[..2] {
        let (Some(cpu), Some(dump)) = (Cpu::with_table(table), amd::dump(pmu)) else { return };
        let names: Vec<String> = dump.iter().map(|(name, _)| format!("{pmu}::{name}")).collect();
        for ((name, config), theirs) in dump.iter().zip(library.encode(&names)) {
            assert_eq!([theirs, Some(cpu.encode(name))], [Some((*config, 0)); 2], "{table} {name}");
        }
        println!("libpfm4: {table}: {} names equal to the dump", dump.len());
    }
}
