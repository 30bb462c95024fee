//! Each absence has its real cause, and a counter that cannot see is never 0.

use super::*;
use crate::linux::machine::{CPUINFO, MOUNTS, OWN_STATUS};
use crate::linux::sim::CALLER;
use crate::linux::{Errno, attr::PmuType};
use crate::{Feature, Modes, Status};

fn at_paranoid(level: i32) -> Sim {
    Sim::x86().with(|state| state.set_paranoid(level))
}

fn with_tracefs(sim: Sim) -> Sim {
    sim.with(|state| {
        state.write(MOUNTS, "nodev /sys/kernel/tracing tracefs rw 0 0");
        for (event, id) in
            [("sched/sched_switch", "7"), ("syscalls/sys_enter_read", "8"), ("syscalls/sys_enter_readv", "9")]
        {
            state.write(&format!("/sys/kernel/tracing/events/{event}/id"), id);
        }
    })
}

fn status(sim: &Sim, feature: Feature) -> Status {
    Linux(sim.clone()).survey().status(feature).unwrap().clone()
}

#[test]
fn a_missing_pmu_is_named_whatever_else_is_wrong() {
    for level in [0, 2, 3] {
        let readings = count(
            &Sim::without_pmu().with(|state| state.set_paranoid(level)),
            "instructions,r1a8,cpu/event=1/",
            1,
        );
        assert!(readings.iter().all(|reading| absence(reading, Cause::NoHardware).text() == "no PMU in this virtual machine"));
    }
    let bare_metal = Sim::without_pmu().with(|state| state.write(CPUINFO, "flags\t: fpu"));
    assert!(absence(&count(&bare_metal, "cycles", 1)[0], Cause::NoHardware).text().contains("no driver"));
}

#[test]
fn paranoid_2_narrows_the_scope_and_says_so() {
    let readings = count(&at_paranoid(2), "instructions,instructions:k,task-clock", 4);
    assert_eq!((exact(&readings[0]), readings[0].scope().modes()), (3 * PER_MS, Some(Modes::User)));
    assert_eq!(
        absence(&readings[1], Cause::NotPermitted).remedy(),
        Some("sudo sysctl kernel.perf_event_paranoid=1")
    );
    assert_eq!(readings[2].scope().modes(), Some(Modes::All), "the clock ignores the filter");
}

#[test]
fn paranoid_3_leaves_the_kernels_accounting() {
    let readings = count(&at_paranoid(3), "instructions,task-clock,page-faults:u", 4);
    let reason = absence(&readings[0], Cause::NotPermitted);
    assert!(reason.text().contains("Debian"));
    assert_eq!(reason.remedy(), Some("sudo sysctl kernel.perf_event_paranoid=2"));
    assert_eq!((exact(&readings[1]), readings[1].source()), (4_000_000, "clock"));
    absence(&readings[2], Cause::NotPermitted);
}

#[test]
fn the_open_decides_and_not_the_setting() {
    let mainline = at_paranoid(3).with(|state| state.denials[0] = None);
    assert_eq!(exact(&count(&mainline, "instructions", 4)[0]), 3 * PER_MS);
    let selinux = at_paranoid(0).with(|state| state.denials[0] = Some(Errno::EACCES));
    assert!(
        absence(&count(&selinux, "instructions", 4)[0], Cause::NotPermitted)
            .text()
            .contains("security module")
    );
}

#[test]
fn seccomp_is_told_from_a_kernel_without_perf() {
    let refusing = |errno, seccomp: &str| {
        Sim::x86().with(|state| {
            state.denials[0] = Some(errno);
            state.write(OWN_STATUS, &format!("Seccomp:\t{seccomp}"));
        })
    };
    for errno in [Errno::EPERM, Errno::ENOSYS] {
        assert!(
            absence(&count(&refusing(errno, "2"), "cycles", 1)[0], Cause::NotPermitted)
                .text()
                .contains("seccomp")
        );
    }
    absence(&count(&refusing(Errno::ENOSYS, "0"), "cycles", 1)[0], Cause::NotSupported);
}

#[test]
fn whole_cpus_need_level_0() {
    let sim = at_paranoid(1);
    let readings = measure(&sim, &request("cycles,context-switches", Target::AllCpus), || sim.run(1));
    assert!(
        readings
            .iter()
            .all(|reading| absence(reading, Cause::NotPermitted).remedy().unwrap().ends_with("paranoid=0"))
    );
}

#[test]
fn a_pmu_that_cannot_filter_needs_level_1() {
    let sim = at_paranoid(2).with(|state| state.pmus[0].can_filter = false);
    assert!(
        absence(&count(&sim, "cycles", 1)[0], Cause::NotPermitted).remedy().unwrap().ends_with("paranoid=1")
    );
}

#[test]
fn an_event_that_the_cpu_lacks_is_not_blamed_on_permissions() {
    for errno in [Errno::ENOENT, Errno::EINVAL] {
        let sim = at_paranoid(2).with(|state| state.pmus[0].refused.push(((PmuType::HARDWARE, 4), errno)));
        let readings = count(&sim, "{branches,cycles}", 4);
        absence(&readings[0], Cause::NotSupported);
        assert_eq!(exact(&readings[1]), 3_000_000);
    }
}

#[test]
fn switches_come_from_accounting_where_perf_is_blind() {
    for (level, source) in [(1, "perf_event"), (2, "getrusage")] {
        let sim = at_paranoid(level);
        let readings = Open::on_thread(&sim, "context-switches,cs:u").measure(|| {
            sim.run(1);
            sim.state().sleep(CALLER, 100);
        });
        assert_eq!((exact(&readings[0]), readings[0].source()), (100, source));
        assert_eq!(absence(&readings[1], Cause::Blind).remedy(), Some("drop the modifier, or add k"));
    }
}

#[test]
fn migrations_and_most_tracepoints_are_blind_in_user_mode() {
    let readings =
        count(&with_tracefs(at_paranoid(2)), "cpu-migrations,sched:sched_switch,syscalls:sys_enter_read*", 1);
    assert!(absence(&readings[0], Cause::Blind).remedy().unwrap().ends_with("paranoid=1"));
    absence(&readings[1], Cause::Blind);
    let visible: Vec<_> = readings[2..].iter().map(|reading| (reading.name(), exact(reading))).collect();
    assert_eq!(visible, [("syscalls:sys_enter_read", 0), ("syscalls:sys_enter_readv", 0)]);
}

#[test]
fn tracefs_is_a_gate_of_its_own() {
    assert!(
        absence(&count(&Sim::x86(), "sched:sched_switch", 1)[0], Cause::NotSupported)
            .remedy()
            .unwrap()
            .contains("mount -t tracefs")
    );
    let closed = with_tracefs(at_paranoid(2))
        .with(|state| drop(state.files.insert("/sys/kernel/tracing/events".into(), Err(Errno::EACCES))));
    assert!(
        absence(&count(&closed, "sched:sched_switch", 1)[0], Cause::NotPermitted).text().contains("tracefs")
    );
    let Status::No(both) = status(&closed, Feature::EventTracing) else { panic!("both gates are shut") };
    assert!(both.remedy().unwrap().contains("remount") && both.remedy().unwrap().contains("paranoid=1"));
}

#[test]
fn cache_misses_name_the_real_cache() {
    let note = |sim: Sim| count(&sim, "cache-misses", 1)[0].note().unwrap().to_owned();
    assert_eq!(note(Sim::x86()), "last-level cache misses");
    assert_eq!(
        note(Sim::x86().with(|state| state.write(CPUINFO, "cpu family\t: 25\nmodel\t: 1\nvendor_id\t: AuthenticAMD"))),
        "L2 cache misses"
    );
    let arm = Sim::with_pmus([crate::linux::sim::SimPmu::core("armv8_pmuv3", 8, Some("0-3"), 6)]);
    assert_eq!(
        note(arm.with(|state| state.write(CPUINFO, "CPU implementer\t: 0x41"))),
        "L1 data cache refills"
    );
}

#[test]
fn the_survey_follows_the_level() {
    let names = |level| {
        [Feature::Counting, Feature::RawEvents, Feature::CpuWideCounting]
            .map(|feature| status(&at_paranoid(level), feature).name())
    };
    assert_eq!(
        [3, 2, 1, 0].map(names),
        [["no"; 3], ["limited", "yes", "no"], ["yes", "yes", "no"], ["yes"; 3]]
    );
}

#[test]
fn every_absence_in_a_survey_has_a_remedy() {
    for sim in [Sim::without_pmu(), at_paranoid(3), at_paranoid(2), Sim::hybrid(), Sim::risc_v()] {
        for capability in Linux(sim).survey().capabilities {
            assert!(
                capability.status.reason().is_none_or(|reason| reason.remedy().is_some()),
                "{capability:?}"
            );
        }
    }
}

#[test]
fn a_pmu_whose_counters_stay_zero_does_not_count_as_working() {
    let sim = Sim::x86().with(|state| state.pmus[0].dead.push((PmuType::HARDWARE, 1)));
    assert!(
        matches!(status(&sim, Feature::Counting), Status::Limited(reason) if reason.cause() == Cause::Dead)
    );
}

#[test]
fn a_remedy_is_enough_for_the_event_and_its_target() {
    let level =
        |reading: &Reading| reading.value().reason().unwrap().remedy().unwrap().chars().last().unwrap();
    for sim in [at_paranoid(3), at_paranoid(2)] {
        assert!(
            measure(&sim, &request("cycles,cs,cpu-migrations", Target::AllCpus), || ())
                .iter()
                .all(|reading| level(reading) == '0')
        );
        assert!(count(&sim, "cpu-migrations,cycles:k", 1).iter().all(|reading| level(reading) == '1'));
    }
}

#[test]
fn the_setting_is_not_blamed_where_it_does_not_bind() {
    let root = at_paranoid(2).with(|state| {
        state.denials = [None; 3];
        state.pmus[0].refused.push(((PmuType::RAW, 7), Errno::EPERM));
    });
    assert!(!absence(&count(&root, "r7", 1)[0], Cause::NotPermitted).remedy().unwrap().contains("sysctl"));
}

#[test]
fn guest_filters_narrow_the_scope_or_are_said_to_be_ignored() {
    let readings =
        count(&with_tracefs(Sim::x86()), "instructions:H,cycles,page-faults:G,syscalls:sys_enter_read:k", 1);
    assert!(readings[0].scope().subject().ends_with("outside guests") && readings.derived().is_empty());
    assert!(
        readings[2..]
            .iter()
            .all(|reading| reading.note().unwrap().contains("ignores")
                && reading.scope() == readings[1].scope())
    );
}
