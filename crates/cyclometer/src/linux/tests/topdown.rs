//! Top-down analysis on simulated chips, against examples worked by hand. A simulated core runs
//! 1,000 cycles in a microsecond, and each rate below is for the same microsecond.

use super::*;
use crate::linux::machine::CPUINFO;
use crate::linux::sim::CALLER;
use crate::table::{self, Contents, NoTable, Table, Tables};
use crate::{CpuId, Metrics, Split};

const USUAL: [&str; 4] = ["retiring", "bad-speculation", "frontend-bound", "backend-bound"];

struct Analysis {
    values: Readings,
    sentences: Vec<String>,
    passes: usize,
}

fn no_events(target: Target) -> Request {
    let absent = Tables::from_fn(|_| Err(NoTable::Absent("run `cyclometer tables fetch`".to_owned())));
    Request::new([""; 0]).unwrap().target(target).tables(absent)
}

fn metrics(sim: &Sim, wanted: &str, request: &Request) -> Metrics {
    Metrics::on(&*Linux(sim.clone()).names(&request.tables), &[wanted.to_owned()], request).unwrap()
}

/// Runs 10 ms in each pass, and as long again on another CPU if all are counted.
fn analyse_with(sim: &Sim, wanted: &str, request: &Request) -> Analysis {
    let (backend, metrics) = (Linux(sim.clone()), metrics(sim, wanted, request));
    let passes = backend.pass_count(&backend.plan(metrics.request()).unwrap());
    let cpus: &[u32] = if request.target == Target::AllCpus { &[2, 0] } else { &[0] };
    let work = || cpus.iter().for_each(|cpu| sim.run_on(CALLER, CpuId(*cpu), 10));
    let pass = |pass| Open::new(sim, metrics.request(), Selection::Pass(pass)).unwrap().measure(work);
    let values = metrics.evaluate(&Readings::from_passes((0..passes).map(pass)));
    Analysis { sentences: metrics.bottlenecks(&values), values, passes }
}

fn analyse(sim: &Sim) -> Analysis {
    analyse_with(sim, "topdown", &no_events(Target::Thread))
}

#[track_caller]
fn assert_shares(values: &[Reading], percentages: &[f64], quality: &str) {
    assert_eq!(values.len(), percentages.len(), "{values:?}");
    for (reading, expected) in values.iter().zip(percentages) {
        let share = reading.value().amount().unwrap_or_else(|| panic!("{reading:?}")).as_f64();
        assert!((share * 100.0 - expected).abs() < 1e-6, "not {expected}: {reading:?}");
        assert_eq!(reading.value().quality(), quality, "{reading:?}");
    }
}

/// The shares are exact with and without a watchdog. Gives the passes that each case takes.
#[track_caller]
fn assert_worked_example(chip: impl Fn() -> Sim, percentages: &[f64]) -> [usize; 2] {
    [chip(), chip().with_watchdog()].map(|sim| {
        let analysis = analyse(&sim);
        assert_shares(&analysis.values, percentages, "exact");
        assert_eq!(analysis.sentences.len(), 1);
        analysis.passes
    })
}

fn as_model(sim: Sim, vendor: &str, family: u32, model: u32) -> Sim {
    let identity =
        format!("vendor_id\t: {vendor}\ncpu family\t: {family}\nmodel\t\t: {model}\nstepping\t: 1");
    sim.with(|state| state.write(CPUINFO, &identity))
}

fn skylake() -> Sim {
    Sim::skylake().with_rates("cpu", &[(0x2c2, 1200), (0x10e, 1400), (0x10d, 50), (0x19c, 800)])
}

fn skylake_with_smt() -> Sim {
    let rates = [(0x20_003c, 1600), (0x20_010d, 80), (0x23c, 60), (0x13c, 100)];
    skylake().with_rates("cpu", &rates).with(|state| state.write("/sys/devices/system/cpu/smt/active", "1"))
}

const SLOT_RATES: [(u64, u64); 5] =
    [(0x400, 5000), (0x8000, 1500), (0x8100, 500), (0x8200, 1000), (0x8300, 2000)];

fn sapphire_rapids() -> Sim {
    Sim::sapphire_rapids().with_rates("cpu", &SLOT_RATES).with_rates("cpu", &[(0x10ad, 100)])
}

fn zen(sim: Sim, backend: u64) -> Sim {
    let rates =
        [(0xc1, 1200), (0x7aa, 1440), (0x1_0000_01a0, 960), (0x1_0000_1ea0, backend), (0x1_0000_60a0, 480)];
    sim.with_rates("cpu", &rates)
}

/// 20 branches are mispredicted, and 4 of 5 operations retire.
fn neoverse(midr: u64, slots: u32, frontend: u64, backend: u64) -> Sim {
    let rates = [
        (0x3a, 1600),
        (0x3b, 2000),
        (0x3d, backend),
        (0x3e, frontend),
        (0x3f, frontend + backend),
        (0x10, 20),
    ];
    Sim::neoverse(midr, slots)
        .with_rates("armv8_pmuv3_0", &rates)
        .with_rates("armv8_pmuv3_0", &[(0x8162, 50)])
}

#[test]
fn skylake_divides_four_slots_a_cycle() {
    // Of 4,000 slots: 1,200; 1,400 - 1,200 + 4 × 50; 800; and the rest.
    assert_eq!(assert_worked_example(skylake, &[30.0, 10.0, 20.0, 40.0]), [1, 2]);
    let analysis = analyse(&skylake());
    assert!(analysis.values.iter().map(Reading::name).eq(USUAL));
    assert_eq!(
        analysis.sentences,
        ["Bound by the back end: 40% of slots wait for data or for an execution unit."]
    );
}

#[test]
fn with_smt_a_thread_has_its_share_of_the_cores_slots() {
    // 4 × 1,000 / 2 × (1 + 60 / 100) = 3,200 slots, and 80 / 2 cycles of recovery.
    for sim in [skylake_with_smt(), skylake_with_smt().with_watchdog()] {
        let values = analyse(&sim).values;
        assert_shares(&[values[0].clone(), values[2].clone()], &[37.5, 25.0], "exact");
        // Each of these needs six counters.
        assert_shares(&[values[1].clone(), values[3].clone()], &[11.25, 26.25], "estimated");
    }
    // An ordinary user may not count the other thread, so the thread's own 50 cycles stand in.
    let values = analyse(&skylake_with_smt().with(|state| state.set_paranoid(1))).values;
    assert_shares(&values[1..2], &[12.5], "estimated");
}

#[test]
fn with_smt_whole_cores_count_the_cycles_of_either_thread() {
    // 4 × 1,600 / 2 = 3,200 slots again.
    for sim in [skylake_with_smt(), skylake_with_smt().with_watchdog()] {
        let values = analyse_with(&sim, "topdown", &no_events(Target::AllCpus)).values;
        assert_shares(&values, &[37.5, 11.25, 25.0, 26.25], "exact");
    }
}

#[test]
fn ice_lake_and_later_count_in_a_group_that_slots_leads() {
    // Of 5,000: the front end has 1,000 less 100 dropped; the back end 2,000, and on Ice Lake 5 × 10 more.
    let ice_lake = || {
        Sim::ice_lake().with_rates("cpu", &SLOT_RATES).with_rates("cpu", &[(0x100d, 100), (0x104_010d, 10)])
    };
    assert_eq!(assert_worked_example(ice_lake, &[30.0, 11.0, 18.0, 41.0]), [1, 1]);
    assert_eq!(assert_worked_example(sapphire_rapids, &[30.0, 12.0, 18.0, 40.0]), [1, 1]);
    let lion_cove = || as_model(sapphire_rapids(), "GenuineIntel", 6, 0xbd);
    assert_eq!(assert_worked_example(lion_cove, &[30.0, 10.0, 20.0, 40.0]), [1, 1]);
    assert_shares(
        &analyse_with(&sapphire_rapids(), "retiring", &no_events(Target::Thread)).values,
        &[30.0],
        "exact",
    );
}

#[test]
fn a_hypervisor_that_hides_the_slots_leaves_the_shares_unavailable() {
    let analysis = analyse(&as_model(Sim::skylake(), "GenuineIntel", 6, 0x6a));
    assert!(analysis.values.len() == 4 && analysis.sentences.is_empty());
    for share in &analysis.values {
        assert!(absence(share, Cause::NotSupported).remedy().is_some());
    }
}

#[test]
fn each_generation_of_small_cores_has_its_width_and_codes() {
    for (model, codes, width) in [
        (0x96, [0xc2, 0x673, 0x71, 0x74], 4),
        (0xbe, [0xc2, 0x73, 0x71, 0x74], 5),
        (0xaf, [0x72, 0x73, 0x71, 0x74], 6),
        (0xdd, [0x2c2, 0x73, 0x19c, 0x2a4], 8),
    ] {
        let rates: Vec<_> = codes.into_iter().zip([100, 150, 500, 250].map(|rate| rate * width)).collect();
        let chip = || as_model(Sim::sapphire_rapids(), "GenuineIntel", 6, model).with_rates("cpu", &rates);
        assert_eq!(assert_worked_example(chip, &[10.0, 15.0, 50.0, 25.0]), [1, 1]);
        assert!(analyse(&chip()).sentences[0].starts_with("Bound by the front end: 50%"));
    }
}

#[test]
fn a_hybrid_has_shares_for_each_type_of_core() {
    let alder_lake = || {
        let sim =
            Sim::alder_lake().with_rates("cpu_core", &SLOT_RATES).with_rates("cpu_core", &[(0x10ad, 100)]);
        sim.with_rates("cpu_atom", &[(0xc2, 3000), (0x71, 500), (0x74, 1000)])
    };
    for sim in [alder_lake(), alder_lake().with_watchdog()] {
        let analysis = analyse_with(&sim, "topdown,ipc", &no_events(Target::AllCpus));
        assert_shares(&analysis.values[..8], &[60.0, 10.0, 10.0, 20.0, 30.0, 12.0, 18.0, 40.0], "exact");
        let names = [0, 7, 8].map(|index| analysis.values[index].name());
        assert_eq!(names, ["cpu_atom/retiring/", "cpu_core/backend-bound/", "ipc"]);
        assert!(analysis.values[0].parts().is_empty() && analysis.values[8].parts().len() == 2);
        assert!(analysis.sentences[0].starts_with("Bound by the amount of work on cpu_atom: 60%"));
        assert!(analysis.sentences[1].starts_with("Bound by the back end on cpu_core: 40%"));
    }
    // A thread that stays on a big core says nothing about the small ones.
    let analysis = analyse(&alder_lake());
    absence(&analysis.values[0], Cause::NotCounted);
    assert_shares(&analysis.values[4..], &[30.0, 12.0, 18.0, 40.0], "exact");
    assert_eq!(analysis.sentences.len(), 1);

    let per_cpu =
        analyse_with(&alder_lake(), "retiring", &no_events(Target::AllCpus).split(Split::Cpu)).values;
    let cpus: Vec<_> = per_cpu[0].parts().iter().map(|part| part.slice.clone()).collect();
    assert_eq!(cpus, [2, 3].map(|cpu| crate::Slice::Cpu(CpuId(cpu))));
}

#[test]
fn zen_is_split_only_when_a_watchdog_holds_a_counter() {
    assert_eq!(assert_worked_example(|| zen(Sim::zen4(), 3120), &[20.0, 4.0, 16.0, 52.0, 8.0]), [1, 2]);
    assert_eq!(assert_worked_example(|| zen(Sim::zen5(), 5120), &[15.0, 3.0, 12.0, 64.0, 6.0]), [1, 2]);

    // In one run the two parts take turns, each with its own cycles.
    let sim = zen(Sim::zen4(), 3120).with_watchdog();
    let metrics = metrics(&sim, "topdown", &no_events(Target::Thread));
    let readings = measure(&sim, metrics.request(), || sim.run(80));
    assert_eq!(readings.iter().filter(|reading| reading.name() == "cycles").count(), 2);
    let values = metrics.evaluate(&readings);
    assert_shares(&values, &[20.0, 4.0, 16.0, 52.0, 8.0], "estimated");
    assert!(metrics.bottlenecks(&values)[0].starts_with("Bound by the back end: ≈52%"));
}

#[test]
fn each_neoverse_charges_recovery_to_bad_speculation_in_its_own_way() {
    // Of all slots, 20% stall in the front end and 40% in the back end. Of the other 40%, 32 retire.
    // Recovery takes 4 × 20 of 1,000 cycles, or on N3 and V3 the 50 that are counted.
    for (midr, width, expected) in [
        (0x411f_d401, 8, [32.0, 16.0, 12.0, 40.0]),
        (0x410f_d4f0, 8, [32.0, 16.0, 18.0, 34.0]),
        (0x410f_d493, 5, [32.0, 16.0, 18.0, 34.0]),
        (0x410f_d8e0, 5, [32.0, 13.0, 15.0, 40.0]),
        (0x410f_d840, 10, [32.0, 13.0, 15.0, 40.0]),
    ] {
        let chip = || neoverse(midr, width, 200 * u64::from(width), 400 * u64::from(width));
        assert_eq!(assert_worked_example(chip, &expected), [1, 2], "{midr:#x}");
    }
    // An early N2 counts 1,000 slots too many.
    assert_worked_example(|| neoverse(0x410f_d490, 5, 2000, 2000), &[32.0, 16.0, 18.0, 34.0]);
}

#[test]
fn another_arm_core_that_tells_its_width_is_marked_unconfirmed() {
    let values = analyse(&neoverse(0x410f_dff0, 4, 800, 1600)).values;
    assert_shares(&values, &[32.0, 8.0, 20.0, 40.0], "estimated");
    assert!(values[0].value().reason().unwrap().text().contains("unconfirmed"));
}

#[test]
fn neoverse_n1_and_apples_chips_have_stall_rates() {
    let chip = |midr, rates: [(u64, u64); 2]| Sim::neoverse(midr, 0).with_rates("armv8_pmuv3_0", &rates);
    let n1 = || chip(0x413f_d0c1, [(0x23, 100), (0x24, 600)]);
    assert_worked_example(n1, &[10.0, 60.0]);
    assert_eq!(
        analyse(&n1()).sentences,
        ["Bound by the back end: 60% of cycles wait for data or for an execution unit."]
    );
    let m1 = || chip(0x611f_0231, [(0xd6, 150), (0x76, 50)]);
    assert_worked_example(m1, &[15.0, 5.0]);
    assert_eq!(
        analyse(&m1()).sentences,
        ["Not bound by stalls: the commonest, in the front end, take 15% of cycles."]
    );
}

#[test]
fn shares_that_cannot_be_right_are_flagged_and_left_as_they_are() {
    // Zen 5's eight slots, taken for Zen 4's six.
    let analysis = analyse(&zen(Sim::zen4(), 5040));
    assert_shares(&analysis.values, &[20.0, 4.0, 16.0, 84.0, 8.0], "estimated");
    assert_eq!(analysis.values[0].value().reason().unwrap().text(), "the shares add up to 132%, not 100%");
    assert_eq!(
        analysis.sentences,
        ["What bounds the code cannot be told: the shares add up to 132%, not 100%."]
    );

    let analysis = analyse(&neoverse(0x410f_d490, 5, 500, 2000));
    assert_shares(&analysis.values[2..3], &[-12.0], "estimated");
    assert!(analysis.sentences[0].ends_with("one of the shares is -12%."));

    let analysis = analyse(&neoverse(0x410f_d4f0, 8, 80, 3200));
    assert_shares(&analysis.values[2..3], &[-1.0], "estimated");
    assert_eq!((analysis.values[0].value().quality(), &analysis.sentences[0][..5]), ("exact", "Bound"));
}

#[test]
fn an_unknown_cpu_or_no_pmu_leaves_the_shares_unavailable() {
    for (sim, cause) in [
        (as_model(Sim::zen4(), "AuthenticAMD", 25, 0x21), Cause::NotSupported),
        (as_model(Sim::skylake(), "GenuineIntel", 6, 0xfe), Cause::NotSupported),
        (Sim::neoverse(0x410f_d080, 0), Cause::NotSupported),
        (as_model(Sim::without_pmu(), "GenuineIntel", 6, 0x8f), Cause::NoHardware),
    ] {
        let analysis = analyse_with(&sim, "topdown,x=page-faults + 1", &no_events(Target::Thread));
        assert!(analysis.values[..4].iter().map(Reading::name).eq(USUAL) && analysis.sentences.is_empty());
        analysis.values[..4].iter().for_each(|share| assert!(absence(share, cause).remedy().is_some()));
        assert_eq!(analysis.values[4].value().quality(), "exact");
    }
}

#[test]
fn deeper_levels_come_from_the_table_and_share_the_slots() {
    let request = no_events(Target::Thread);
    let without = analyse_with(&sapphire_rapids(), "topdown2", &request).values;
    assert_shares(&without[..4], &[30.0, 12.0, 18.0, 40.0], "exact");
    assert!(absence(&without[4], Cause::NotSupported).text().ends_with("`cyclometer tables fetch`"));

    let share = |name, groups, expression| table::Metric {
        name,
        groups,
        expression,
        pmu: "cpu",
        scale_unit: "100%",
        ..Default::default()
    };
    let metrics = vec![
        share("tma_outer", "TopdownL3;tma_waiting_group", "cpu@event\\=0x51@ / TOPDOWN.SLOTS"),
        share(
            "tma_waiting",
            "TopdownL2;tma_backend_bound_group",
            "cpu@topdown\\-mem\\-bound@ / TOPDOWN.SLOTS",
        ),
        share(
            "tma_busy",
            "TopdownL2;tma_backend_bound_group",
            "topdown\\-be\\-bound / TOPDOWN.SLOTS - tma_waiting",
        ),
    ];
    let contents = Contents { metrics, ..Contents::default() };
    let request = request.tables(Tables::from_fn(move |model| Ok(Table::new(model, "synthetic", &contents))));
    let sim = sapphire_rapids().with_rates("cpu", &[(0x8700, 1500), (0x51, 1000)]).with_watchdog();
    assert_eq!(analyse_with(&sim, "topdown2", &request).values.len(), 6);
    let analysis = analyse_with(&sim, "TopDown3", &request);
    assert_shares(&analysis.values[4..], &[30.0, 10.0, 20.0], "exact");
    assert_eq!(analysis.passes, 1);
    assert!(
        analysis.sentences[0]
            .ends_with("; the largest part is tma_waiting (30%), and within it tma_outer (20%).")
    );
}
