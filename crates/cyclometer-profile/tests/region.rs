//! Sampling a region of this very program. There is one test, since every thread of the process is sampled.

#![cfg(target_os = "linux")]

use std::time::Duration;

use cyclometer::{Cause, Feature, Survey};
use cyclometer_profile::memory::Origin;
use cyclometer_profile::{Hotspots, Profiler};
use cyclometer_testkit::{Scratch, lacks_hardware};
use cyclometer_workloads::{FreshPages, Watched, spin_for, split_70_20_10};

#[test]
fn a_region_is_sampled_with_its_threads_and_nothing_around_it() {
    let error = Profiler::new().event("cycels").profile(|| panic!("it must not run")).unwrap_err();
    assert!(error.reason().is_none() && error.to_string().contains("cycles"), "{error}");

    let work = || {
        std::thread::spawn(|| split_70_20_10(1500)).join().unwrap();
        split_70_20_10(1500);
        42
    };
    spin_for(Duration::from_millis(20));
    let (result, recording) = match Profiler::new().frequency(3989).profile(work) {
        Err(error) if error.reason().is_some_and(|reason| reason.cause() == Cause::NotPermitted) => {
            return lacks_hardware(&error.to_string());
        }
        outcome => outcome.unwrap(),
    };
    spin_for(Duration::from_millis(20));

    let hotspots = recording.hotspots();
    let share =
        |name| hotspots.functions().iter().find(|hot| hot.name.ends_with(name)).map(|hot| hot.total_share);
    assert_eq!((result, share("::spin_for")), (42, None));
    for (name, expected) in [("::seventy", 0.7), ("::twenty", 0.2), ("::ten", 0.1)] {
        assert!(share(name).is_some_and(|share| (share - expected).abs() < 0.03), "{recording}");
    }
    let on_own_thread = share("Profiler::profile");
    assert!(
        cfg!(target_arch = "riscv64") || on_own_thread.is_some_and(|share| (0.2..0.8).contains(&share)),
        "{recording}"
    );

    let scratch = Scratch::new();
    recording.save(scratch.file("region.data")).unwrap();
    assert_eq!(Hotspots::open(scratch.file("region.data")).unwrap().functions(), hotspots.functions());

    assert!(std::panic::catch_unwind(|| Profiler::new().profile(|| panic!("on purpose"))).is_err());
    the_region_s_accesses_are_sampled();
}

fn the_region_s_accesses_are_sampled() {
    let mut pages = FreshPages::new(1000);
    let accesses = Profiler::new().memory().profile(|| pages.touch()).unwrap().1.accesses();
    match accesses.ok().filter(|accesses| accesses.origin() == Origin::PageFaults) {
        // The code's own pages may fault too.
        Some(faults) => assert!((1000..1004).contains(&faults.lines()[0].figures.samples), "{faults}"),
        // Even then it may have sampled none of so few.
        None => assert_ne!(Survey::take().status(Feature::PreciseMemory).unwrap().name(), "no"),
    }

    let watched = Watched::default();
    match Profiler::new().watch(watched.value()).profile(|| watched.write_times(300)) {
        Ok(((), recording)) => assert_eq!(recording.accesses().unwrap().total().exact_count(), Some(300)),
        Err(error) => {
            assert_eq!(error.reason().map(|reason| reason.cause()), Some(Cause::NoHardware), "{error}");
            lacks_hardware(&error.to_string());
        }
    }
}
