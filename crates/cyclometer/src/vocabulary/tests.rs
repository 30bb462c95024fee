use super::*;

fn event(name: &str) -> Generic {
    Generic::from_name(name).unwrap()
}

fn linux(name: &str, id: &str, pmu: &str) -> Meaning {
    on_linux(event(name), id.parse().ok().as_ref(), pmu)
}

fn is_gap(meaning: Meaning) -> bool {
    matches!(meaning, Meaning::Unmapped(_))
}

#[test]
fn cache_misses_are_of_another_cache_on_each_vendor() {
    let note = |id, pmu| linux("cache-misses", id, pmu).note().unwrap();
    assert_eq!(note("GenuineIntel-6-55-4", "cpu"), "last-level cache misses");
    assert_eq!(note("AuthenticAMD-25-61-2", "cpu"), "L2 cache misses");
    assert_eq!(note("0x410fd0c0", "armv8_pmuv3_0"), "L1 data cache refills");
    assert!(note("0x489-0x7-0x0", "cpu").contains("firmware"));
    assert!(note("0x610f0230", "apple_firestorm_pmu").contains("vendor"));
}

#[test]
fn a_gap_is_not_filled_from_another_level_or_generation() {
    assert!(is_gap(linux("LLC-load-misses", "AuthenticAMD-25-61-2", "cpu")));
    assert!(is_gap(linux("L1-dcache-stores", "0x410fd0c0", "armv8_pmuv3_0")));
    assert!(is_gap(on_apple(event("LLC-load-misses"))) && is_gap(on_windows(event("L1-dcache-load-misses"))));
    let by_generation = |name, ids: [&str; 2]| ids.map(|id| is_gap(linux(name, id, "cpu")));
    assert_eq!(by_generation("ref-cycles", ["AuthenticAMD-25-21", "AuthenticAMD-25-11"]), [true, false]);
    assert_eq!(
        by_generation("stalled-cycles-backend", ["AuthenticAMD-23-31", "AuthenticAMD-23-1"]),
        [true, false]
    );
    assert_eq!(by_generation("iTLB-loads", ["GenuineIntel-6-6A", "GenuineIntel-6-5E"]), [true, false]);
    let by_core =
        ["cpu_atom", "cpu_core"].map(|pmu| linux("L1-dcache-load-misses", "GenuineIntel-6-97", pmu));
    assert_eq!(by_core.map(is_gap), [true, false]);
}

#[test]
fn nothing_is_claimed_of_an_unknown_cpu_or_of_a_software_event() {
    assert_eq!(linux("L1-dcache-load-misses", "GenuineIntel-6-FE", "cpu"), Meaning::Unknown);
    assert_eq!(linux("L1-dcache-loads", "AuthenticAMD-27-1", "cpu"), Meaning::Unknown);
    assert_eq!(linux("L1-dcache-stores", "0x410fd080", "armv8_cortex_a72"), Meaning::Unknown);
    for name in ["cpu-clock", "page-faults", "energy"] {
        let all = [linux(name, "GenuineIntel-6-55", "cpu"), on_apple(event(name)), on_windows(event(name))];
        assert_eq!(all, [Meaning::Unknown; 3], "{name}");
    }
}

#[test]
fn the_first_four_names_are_mapped_everywhere() {
    for name in ["cycles", "instructions", "branches", "branch-misses"] {
        let cpus = [("GenuineIntel-6-FE", "cpu"), ("AuthenticAMD-21-2", "cpu"), ("", "armv8_cortex_a53")];
        let all = cpus.map(|(id, pmu)| linux(name, id, pmu)).into_iter();
        let mut all = all.chain([on_apple(event(name)), on_windows(event(name))]);
        assert!(all.all(|meaning| meaning.natives().next().is_some()), "{name}");
    }
    assert_eq!(meaning_on_windows("LLCMisses"), Some(Portable::CacheMisses));
}
