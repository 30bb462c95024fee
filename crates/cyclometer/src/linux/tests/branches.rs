//! Branch records: what each driver takes, and how their absence is told.

use super::Sim;
use super::sampling::{command, launch, note, refusal, request};
use crate::linux::machine::CPUINFO;
use crate::linux::sim::BranchUnit;
use crate::sampling::{Rate, Request};
use crate::{Cause, CpuId};

fn branches(events: &[&str]) -> Request {
    Request { branches: true, ..request(events) }
}

#[test]
fn each_core_type_records_the_branches_of_the_modes_that_are_allowed() {
    for (paranoid, filter) in [(1, 0b1011), (2, 0b1001)] {
        let sim = Sim::with_pebs().with(|state| state.set_paranoid(paranoid));
        let (sampler, _) = launch(&sim, &branches(&[]));
        assert!(sampler.obtained().branches);
        assert_eq!([0, 3].map(|cpu| sim.state().sampling_on(CpuId(cpu))[0].branch_filter()), [filter; 2]);
    }
}

#[test]
fn on_amd_precision_gives_way_to_branches() {
    let sim = Sim::with_ibs(15);
    let (sampler, _) = launch(&sim, &branches(&[]));
    let attr = sim.state().sampling_on(CpuId(0))[0];
    assert_eq!((attr.has_branches, attr.precision, &*sampler.obtained().events[0].name), (true, 0, "cycles"));
}

#[test]
fn zen_3_samples_taken_branches_at_a_fixed_period() {
    let sim = Sim::with_ibs(12).with(|state| {
        state.sampling.engines.branch_unit = Some(BranchUnit::Brs);
        state.write_pmu_file("cpu", "events/branch-brs", "event=0xc4");
    });
    let (sampler, _) = launch(&sim, &branches(&[]));
    let event = &sampler.obtained().events[0];
    assert!(event.name == "branch-brs" && matches!(event.rate, Rate::Period(_)), "{event:?}");
    note(&*sampler, "only with branch-brs");
}

#[test]
fn a_software_event_has_none_and_says_so() {
    let sim = Sim::with_pebs();
    note(&*launch(&sim, &branches(&["cycles,page-faults"])).0, "page-faults have no branch records");
    assert_eq!(
        refusal(&sim, &branches(&["page-faults"]), command()).remedy(),
        Some("sample cycles or branches")
    );
}

#[test]
fn no_timer_stands_in_and_each_machine_names_its_own_lack() {
    let risc_v = Sim::risc_v().with(|state| state.write(CPUINFO, "isa\t: rv64imafdc"));
    let machines = [
        (risc_v, "RISC-V"),
        (Sim::without_pmu(), "no PMU"),
        (Sim::x86(), "virtual machine"),
        (Sim::with_spe(), "BRBE"),
    ];
    for (sim, words) in machines {
        let reason = refusal(&sim, &branches(&[]), command());
        assert!(reason.text().contains(words) && reason.remedy().is_some(), "{reason}");
        assert_eq!(reason.cause(), Cause::NoHardware);
    }
}
