//! What `doctor` is told on each kind of machine.

use super::*;
use crate::{Feature, Survey};

fn statuses(survey: &Survey) -> Vec<(&'static str, Option<Cause>)> {
    let features = [Feature::Counting, Feature::CpuWideCounting, Feature::Accounting, Feature::EventNaming];
    let status = |feature| survey.status(feature).unwrap();
    features.map(|feature| (status(feature).name(), status(feature).reason().map(|why| why.cause()))).into()
}

#[test]
fn each_machine_gets_its_own_causes_and_every_shortfall_a_remedy() {
    use Cause::*;
    let yes = ("yes", None);
    let (limited, no) = (|cause| ("limited", Some(cause)), |cause| ("no", Some(cause)));
    let guest = |is_elevated| Sim::new(Setup { has_pmu: false, is_elevated, ..Setup::default() });
    let machines = [
        (usual(), [yes, yes, yes, yes]),
        (unelevated(), [limited(NotPermitted), no(NotPermitted), yes, yes]),
        (guest(true), [limited(NoHardware), limited(NoHardware), yes, no(NoHardware)]),
        (guest(false), [limited(NoHardware), no(NotPermitted), yes, no(NoHardware)]),
        (wine(), [limited(NotSupported), no(NotSupported), limited(NotSupported), no(NotSupported)]),
    ];
    for (sim, expected) in machines {
        let survey = Windows(sim.clone()).survey();
        assert_eq!(statuses(&survey), expected);
        assert_eq!(survey.capabilities.len(), Feature::ALL.len());
        for reason in survey.capabilities.iter().filter_map(|capability| capability.status.reason()) {
            assert!(reason.remedy().is_some(), "{reason}");
        }
        assert_eq!(sim.leftovers(), [""; 0]);
    }
}

#[test]
fn sampling_needs_elevation_and_beyond_the_timer_a_pmu() {
    let guest = Sim::new(Setup { has_pmu: false, ..Setup::default() });
    for (sim, name, cause) in [
        (usual(), "yes", None),
        (guest, "limited", Some(Cause::NoHardware)),
        (unelevated(), "no", Some(Cause::NotPermitted)),
        (wine(), "no", Some(Cause::NotSupported)),
    ] {
        let survey = Windows(sim).survey();
        let status = survey.status(Feature::IpSampling).unwrap();
        assert_eq!((status.name(), status.reason().map(|why| why.cause())), (name, cause));
        assert_eq!(survey.status(Feature::Symbolization).unwrap().name(), "yes");
    }
}

#[test]
fn the_host_and_the_dump_cover_every_processor_group() {
    let processors = (0..96).map(|cpu| (cpu / 48, 0)).collect();
    let backend = Windows(Sim::new(Setup { processors, ..Setup::default() }));
    assert_eq!(backend.host().cpu_count, Some(96));
    let dump = backend.dump();
    for line in ["processor 95 group 1 number 47", "source 47 LLCMisses\n", "capability counting yes -\n"] {
        assert!(dump.contains(line), "{line} is not in:\n{dump}");
    }
}
