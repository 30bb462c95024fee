//! Against the system's library, and against a synthetic one for releases that are not installed.

use super::library::{Code, Encoded, Entry, Libpfm, TableInfo, encode_with, events};
use super::*;

const SKYLAKE_X: &str = "GenuineIntel-6-55-4";
const ZEN4: &str = "AuthenticAMD-25-61-2";

fn core(id: &str) -> Core<'static> {
    Core { model: Box::leak(Box::new(id.parse().unwrap())), pmu: "cpu" }
}

/// Whether the library is there with its x86 tables.
fn is_installed() -> bool {
    let outcome = events(core(ZEN4));
    if let Err(reason) = &outcome {
        cyclometer_testkit::lacks_tool(reason.text());
    }
    outcome.is_ok()
}

fn words(name: &str, id: &str) -> (u64, u64) {
    let encoding = encode(name, core(id)).unwrap_or_else(|failure| panic!("{name}: {failure:?}"));
    assert_eq!(encoding.kind, 4);
    (encoding.config, encoding.config1)
}

fn complaint(name: &str, id: &str) -> String {
    match encode(name, core(id)) {
        Err(Failure::Refused(problem)) => problem,
        Err(Failure::Missing(reason)) => format!("missing: {}", reason.text()),
        other => panic!("{name}: {other:?}"),
    }
}

#[test]
fn a_cpu_that_the_library_does_not_detect_gets_its_own_table() {
    if !is_installed() {
        return;
    }
    assert_eq!(words("RETIRED_INSTRUCTIONS", ZEN4), (0xc0, 0));
    assert_eq!(words("amd64_fam19h_zen4::dispatch_stalls_1:be_stalls", ZEN4), (0x1_0000_1ea0, 0));
    assert_eq!(encode("DISPATCH_STALLS_1:BE_STALLS", core("AuthenticAMD-25-21-0")), Err(Failure::Unknown));
    assert_eq!(std::env::var_os("LIBPFM_ENCODE_INACTIVE"), None);
}

#[test]
fn masks_attributes_and_second_registers_are_encoded() {
    if !is_installed() {
        return;
    }
    assert_eq!(words("CYCLE_ACTIVITY.STALLS_TOTAL", SKYLAKE_X), (0x0400_04a3, 0));
    assert_eq!(words("UOPS_ISSUED:ANY:c=2:i:e", SKYLAKE_X), (0x0284_010e, 0));
    assert_eq!(words("skx::INST_RETIRED:ANY_P:u=1:k=1", SKYLAKE_X), (0xc0, 0));
    assert_eq!(words("MEM_TRANS_RETIRED:LOAD_LATENCY:ldlat=64", SKYLAKE_X), (0x1cd, 64));
    assert_eq!(words("OFFCORE_RESPONSE_0:DMND_RFO:ANY_RESPONSE", SKYLAKE_X), (0x1b7, 0x1_0002));
}

#[test]
fn an_event_that_the_library_has_wrong_gets_intel_s_encoding() {
    if !is_installed() {
        return;
    }
    const SAPPHIRE_RAPIDS: &str = "GenuineIntel-6-8F-8";
    assert_eq!(words("topdown:bad_spec_slots:c=1", SAPPHIRE_RAPIDS), (0x0100_04a4, 0));
    assert_eq!(words("TOPDOWN:SLOTS", SAPPHIRE_RAPIDS), (0x400, 0));
    assert_eq!(words("UOPS_RETIRED:MS", SAPPHIRE_RAPIDS), (0x4c2, 8));
    assert_eq!(words("MEM_LOAD_MISC_RETIRED", "GenuineIntel-6-6A-6"), (0x4d4, 0));
}

#[test]
fn generic_names_need_no_table() {
    if !is_installed() {
        return;
    }
    let generic = |name, id| encode(name, core(id)).map(|encoding| (encoding.kind, encoding.config));
    assert_eq!(generic("PERF_COUNT_HW_BRANCH_MISSES", "GenuineIntel-6-FE-0"), Ok((0, 5)));
    assert_eq!(generic("perf::PERF_COUNT_SW_PAGE_FAULTS", ZEN4), Ok((1, 2)));
    assert_eq!(generic("PERF_COUNT_HW_CACHE_L1D:READ:MISS", ZEN4), Ok((3, 0x1_0000)));
}

#[test]
fn no_cpu_borrows_another_table() {
    if !is_installed() {
        return;
    }
    assert!(complaint("skl::INST_RETIRED", SKYLAKE_X).ends_with("another CPU; this one's is skx"));
    for id in ["GenuineIntel-6-FE-0", "GenuineIntel-6-BD-1", "AuthenticAMD-26-50-0", "0x489-0x1-0x0"] {
        assert!(
            complaint("INST_RETIRED", id).starts_with("missing: the installed libpfm4 has no table"),
            "{id}"
        );
        assert!(complaint("skx::INST_RETIRED", id).starts_with("missing"), "{id}");
    }
}

#[test]
fn a_wrong_name_is_explained() {
    if !is_installed() {
        return;
    }
    assert!(complaint("INST_RETIRED:ANY_Q", SKYLAKE_X).contains("the masks are ANY_P, "));
    assert!(complaint("IDQ", SKYLAKE_X).starts_with("it needs a unit mask; `cyclometer list IDQ`"));
    assert!(complaint("INST_RETIRED:c=256", SKYLAKE_X).contains("out of range"));
    assert!(complaint("skz::INST_RETIRED", SKYLAKE_X).contains("no table \"skz\""));
    assert!(complaint("skx_unc_imc0::UNC_M_CAS_COUNT:RD", SKYLAKE_X).contains("only the events of cores"));
    for modes in ["u=1:k=0", "k", "mg", "mh=1", "g"] {
        assert!(complaint(&format!("RETIRED_OPS:{modes}"), ZEN4).starts_with("give its modes"), "{modes}");
    }
    for name in ["", "::", "skx::", "a,b", "INST\0RETIRED", "é", &"A".repeat(100_000)] {
        assert!(encode(name, core(SKYLAKE_X)).is_err(), "{name}");
    }
    let repeated = format!("INST_RETIRED{}", ":ANY_P".repeat(5000));
    assert!(complaint(&repeated, SKYLAKE_X).contains("too many"));
}

#[test]
fn any_thread_may_ask() {
    if !is_installed() {
        return;
    }
    std::thread::scope(|scope| {
        for _ in 0..4 {
            scope.spawn(|| (0..20).for_each(|_| assert_eq!(words("RETIRED_OPS:i:c=1", ZEN4).0, 0x0180_00c1)));
        }
    });
}

#[test]
fn events_are_listed_with_their_masks() {
    if !is_installed() {
        return;
    }
    let listed = events(core(ZEN4)).unwrap();
    let has = |name| listed.iter().any(|entry| entry.name == name && !entry.description.is_empty());
    assert!(has("RETIRED_INSTRUCTIONS") && has("RETIRED_X87_FP_OPS:MUL_OPS") && !has("RETIRED_X87_FP_OPS"));
    assert!(listed.iter().all(|entry| encode(&entry.name, core(ZEN4)).is_ok()));
}

/// A synthetic release, which detects every table that it has and encodes a name as its length.
struct Later(&'static [&'static str]);

impl Libpfm for Later {
    fn tables(&self) -> Vec<TableInfo> {
        let table = |name: &&str| TableInfo {
            name: (*name).to_owned(),
            is_core: true,
            is_detected: true,
            first_event: 0,
        };
        self.0.iter().map(table).collect()
    }

    fn events(&self, _: &TableInfo) -> Vec<(Entry, Vec<Entry>)> {
        Vec::new()
    }

    fn encode(&self, name: &str) -> Result<Encoded, Code> {
        Ok(Encoded { full_name: name.to_owned(), kind: 10, config: name.len() as u64, config1: 0, flags: 0 })
    }
}

fn chosen(tables: &'static [&'static str], core: Core<'_>, is_here: bool) -> Option<String> {
    choice::choose(Later(tables).tables(), core, &|| is_here).map(|table| table.name)
}

#[test]
fn each_core_type_has_its_table() {
    let table = |id, pmu| chosen(&["adl_glc", "adl_grt", "arm_n1"], Core { pmu, ..core(id) }, true);
    assert_eq!(table("GenuineIntel-6-B7-1", "cpu_core").unwrap(), "adl_glc");
    assert_eq!(table("GenuineIntel-6-B7-1", "cpu_atom").unwrap(), "adl_grt");
    assert_eq!(table("0x413fd0c1", "armv8_pmuv3_0").unwrap(), "arm_n1");
    assert_eq!(table("0x410fd4e0", "armv8_pmuv3_1"), None);
    let atom = Core { pmu: "cpu_atom", ..core("GenuineIntel-6-97-2") };
    assert_eq!(
        encode_with(&Later(&["adl_grt"]), "X", atom),
        Ok(Encoding { kind: 4, config: 10, config1: 0 })
    );
}

#[test]
fn the_library_decides_only_for_an_unlisted_cpu_that_it_runs_on() {
    let new = core("GenuineIntel-19-1-0");
    assert_eq!(chosen(&["next", "ix86arch"], new, true).unwrap(), "next");
    assert_eq!(chosen(&["next", "ix86arch"], new, false), None);
    assert_eq!(chosen(&["ix86arch"], new, true), None);
    assert_eq!(chosen(&["one", "two"], new, true), None);
}
