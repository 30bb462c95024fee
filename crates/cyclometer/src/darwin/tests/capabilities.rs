//! The survey, the host and the dump.

use super::*;
use crate::darwin::Classes;
use crate::darwin::sim::{Hypervisor, OTHER_PROCESS};
use crate::{Feature, Verification};

fn status(sim: &Sim, feature: Feature) -> String {
    let survey = Darwin(sim.clone()).survey();
    assert_eq!(sim.leftovers(), [""; 0]);
    let status = survey.status(feature).unwrap();
    format!("{}: {}", status.name(), status.reason().map(ToString::to_string).unwrap_or_default())
}

#[track_caller]
fn assert_status(sim: &Sim, feature: Feature, name: &str, words: &str) {
    let status = status(sim, feature);
    assert!(status.starts_with(name) && status.contains(words), "{status}");
}

#[test]
fn a_user_is_told_what_root_would_add() {
    assert_status(&Sim::m1(), Feature::Counting, "limited", "but instructions and cycles: only root");
    assert_status(&Sim::m1(), Feature::CpuWideCounting, "no", "sudo");
    assert_status(&Sim::m1().as_root(), Feature::CpuWideCounting, "yes", "");
}

#[test]
fn root_s_limits_depend_on_the_chip_and_the_build() {
    let (apple, intel) = (Sim::m1().as_root(), Sim::intel().as_root());
    if cfg!(feature = "kpep") {
        assert_status(&apple, Feature::Counting, "limited", "user mode only");
        assert_status(&apple, Feature::RawEvents, "limited", "allowed events");
        assert_status(&intel, Feature::Counting, "yes", "");
        assert_status(&intel, Feature::EventNaming, "yes", "");
    } else {
        assert_status(&apple, Feature::RawEvents, "no", "--features kpep");
        assert_status(&apple, Feature::EventNaming, "limited", "--features kpep");
    }
}

#[test]
fn a_virtual_machine_is_not_told_to_use_sudo() {
    let sim = Sim::m1().with(|state| {
        state.hypervisor = Some(Hypervisor::Refuses);
        state.numbers.insert("kern.hv_vmm_present", 1);
    });
    assert_status(&sim, Feature::Counting, "limited", "times, faults and memory only: this virtual machine");
    assert_status(&sim, Feature::CpuWideCounting, "no", "virtual machine");
    assert_status(&sim, Feature::Accounting, "limited", "by process");
    assert_eq!(Darwin(sim).host().is_virtual, Some(true));
}

#[test]
fn counting_that_no_program_holds_is_reported_with_its_remedy() {
    let finding = |classes, holder| {
        let sim = Sim::m1().as_root().with(|state| {
            (state.kpc.counting, state.kpc.thread_counting, state.kpc.forced_by) = (classes, classes, holder);
        });
        Darwin(sim).survey().findings.into_iter().find(|(name, _)| name == "leftover counting")
    };
    let (_, text) = finding(Classes::BOTH, None).unwrap();
    assert!(text.ends_with("sudo sysctl kpc.thread_counting=0 kpc.counting=0"), "{text}");
    assert_eq!((finding(Classes(0), None), finding(Classes::BOTH, Some(OTHER_PROCESS))), (None, None));
}

#[test]
fn xctrace_needs_xcode_itself() {
    let with = |programs: &[(&'static str, &'static str)]| {
        Sim::m1().with(|state| state.programs.extend(programs.iter().copied()))
    };
    let select = "/usr/bin/xcode-select";
    assert_status(&with(&[]), Feature::IpSampling, "no", "not installed");
    assert_status(
        &with(&[(select, "/Library/Developer/CommandLineTools\n")]),
        Feature::IpSampling,
        "no",
        "only the Command",
    );
    assert_status(&with(&[(select, "/Xcode\n")]), Feature::IpSampling, "no", "runFirstLaunch");
    let usable = with(&[(select, "/Xcode\n"), ("/Xcode/usr/bin/xctrace", "xctrace version 16.0\n")]);
    assert_status(&usable, Feature::IpSampling, "limited", "through xctrace's templates only");
    assert_status(&Sim::m1(), Feature::IpSampling, "no", "run it with sudo; or install Xcode");
    assert_status(
        &Sim::m1().as_root(),
        Feature::IpSampling,
        if cfg!(feature = "kpep") { "yes" } else { "limited" },
        "",
    );
    assert!(Darwin(usable).survey().findings.contains(&("xctrace".into(), "xctrace version 16.0".into())));
}

#[test]
fn absences_have_reasons_and_nothing_claims_to_have_met_a_mac() {
    let sim = Sim::m1().as_root();
    assert_status(&sim, Feature::PreciseMemory, "no", "data addresses");
    assert_status(&sim, Feature::NumaAttribution, "no", "no NUMA");
    assert_status(&sim, Feature::EventTracing, "no", "kdebug");
    let facilities = Darwin(sim).survey().facilities;
    assert_eq!(
        facilities.iter().map(|facility| facility.verification).collect::<Vec<_>>(),
        [[Verification::Simulation; 4].as_slice(), &[Verification::Recordings]].concat()
    );
}

#[test]
fn the_host_and_the_dump_describe_the_chip() {
    let backend = Darwin(Sim::m1());
    let host = backend.host();
    assert_eq!(
        (host.cpu.as_deref(), host.kernel.as_deref(), host.cpu_count),
        (Some("Apple M1"), Some("24.4.0"), Some(4))
    );
    let dump = backend.dump();
    for line in [
        "sysctl hw.cpufamily 0x1b588bb3",
        "sysctl kpc.counting EPERM",
        "capability counting limited not-permitted",
    ] {
        assert!(dump.lines().any(|own| own == line), "{line} is not in {dump}");
    }
}
