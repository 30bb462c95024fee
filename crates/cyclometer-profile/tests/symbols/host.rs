//! What has no file: the vdso, the kernel, and generated code.

use std::time::{Duration, SystemTime};

use cyclometer::ProcessId;
use cyclometer_profile::engine::module::{
    BuildId, Evidence, KernelAnchor, Module, ModuleKind, VirtualAddress,
};
use cyclometer_profile::engine::symbols::{Search, host_name, kernel_anchor, kernel_build_id, vdso_build_id};
use cyclometer_testkit::{Scratch, lacks_hardware};

use crate::fixture::{Code, assert_names, names};

fn module(path: &str, kind: ModuleKind, build_id: Option<BuildId>) -> Module {
    Module {
        path: path.into(),
        kind,
        build_id,
        evidence: Evidence { host: host_name(), ..Evidence::default() },
    }
}

fn at(linked: std::ops::Range<u64>) -> Code {
    Code { linked, origin: 0 }
}

#[test]
fn the_vdso_is_read_from_memory_for_this_kernel_only() {
    let Some(id) = vdso_build_id() else { return lacks_hardware("the vdso cannot be read") };
    let (functions, problems) =
        names(&module("[vdso]", ModuleKind::Vdso, Some(id)), Search::default(), &at(0..0x2000));
    assert!(functions.contains("clock_gettime") && problems.is_empty(), "{functions}: {problems}");
    let other = module("[vdso]", ModuleKind::Vdso, Some(BuildId::Elf([1; 20].into())));
    assert_names(&other, Search::default(), &at(0..0x2000), "", "another kernel");
}

#[test]
fn the_running_kernel_is_named_in_this_boot_only() {
    let Some(anchor) = kernel_anchor() else { return lacks_hardware("the kernel hides its addresses") };
    let list = std::fs::read_to_string("/proc/kallsyms").unwrap();
    let schedule = list.lines().find_map(|line| line.strip_suffix(" T schedule")).unwrap();
    let schedule = u64::from_str_radix(schedule, 16).unwrap();
    let search = Search { recorded_at: Some(SystemTime::now()), ..Search::default() };
    let mut kernel = module("[kernel.kallsyms]", ModuleKind::Kernel, kernel_build_id());
    kernel.evidence.kernel_anchor = Some(anchor.clone());
    assert_names(&kernel, search.clone(), &at(schedule..schedule + 8), "schedule", "");
    kernel.evidence.kernel_anchor =
        Some(KernelAnchor { address: VirtualAddress(anchor.address.0 + 0x20_0000), ..anchor });
    assert_names(&kernel, search, &at(schedule..schedule + 8), "", "this boot");
}

#[test]
fn a_perf_map_names_generated_code_unless_its_addresses_were_reused() {
    let scratch = Scratch::new();
    let map: &[u8] = b"1000 10 JS:*add app.js:3\nnonsense \xff\n0x1020 0x10 py::run\n2000 10 old\n2000 10 new\nffffffffffffffff ff x\n";
    std::fs::write(scratch.file("perf-4294967290.map"), map).unwrap();
    let jit = module("//anon", ModuleKind::Jit(ProcessId(4_294_967_290)), None);
    let search = Search { directories: vec![scratch.path().into()], ..Search::default() };
    assert_names(&jit, search.clone(), &at(0x1000..0x1030), "JS:*add app.js:3 py::run", "");
    assert_names(&jit, search.clone(), &at(0x1010..0x1020), "", "");
    assert_names(&jit, search, &at(0x2000..0x2010), "", "several functions");
    assert_names(&jit, Search::default(), &at(0x1000..0x1030), "", "no /tmp/perf-PID.map");
}

#[test]
fn a_perf_map_reads_however_it_was_saved_up_to_its_limit() {
    let scratch = Scratch::new();
    let path = scratch.file("perf-4294967290.map");
    let jit = module("//anon", ModuleKind::Jit(ProcessId(4_294_967_290)), None);
    let search = Search { directories: vec![scratch.path().into()], ..Search::default() };
    for (habit, map) in cyclometer_testkit::as_people_save("1000 10 größe\n1010 10 run\n") {
        std::fs::write(&path, map).unwrap();
        assert_eq!(names(&jit, search.clone(), &at(0x1000..0x1020)).0, "größe run", "{habit}");
    }
    std::fs::File::create(path).unwrap().set_len(257 << 20).unwrap();
    assert_names(&jit, search, &at(0x1000..0x1020), "", "larger than 256 MiB");
}

#[test]
fn a_perf_map_in_tmp_serves_this_machine_only() {
    let path = format!("/tmp/perf-{}.map", std::process::id());
    std::fs::write(&path, "1000 10 compiled\n").unwrap();
    let mut jit = module("//anon", ModuleKind::Jit(ProcessId::current()), None);
    let own = names(&jit, Search::default(), &at(0x1000..0x1001));
    let in_minutes = |minutes: u64| SystemTime::now() + Duration::from_secs(60 * minutes);
    std::fs::File::open(&path).unwrap().set_modified(in_minutes(2)).unwrap();
    let search = Search { recorded_at: Some(in_minutes(1)), ..Search::default() };
    let rewritten = names(&jit, search, &at(0x1000..0x1001));
    jit.evidence.host = Some("another machine".into());
    let foreign = names(&jit, Search::default(), &at(0x1000..0x1001));
    std::fs::remove_file(path).unwrap();
    assert_eq!(own, ("compiled".into(), String::new()));
    assert!(rewritten.0 == "compiled" && rewritten.1.contains("changed after"), "{rewritten:?}");
    assert!(foreign.0.is_empty() && foreign.1.contains("refused"), "{foreign:?}");
}
