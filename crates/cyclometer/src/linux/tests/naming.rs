//! Names from vendors' tables. The tables here are synthetic.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use super::*;
use crate::Unit;
use crate::linux::sim::SimPmu;
use crate::table::{self, Contents, Model, NoTable, Store, Table, Tables};

/// Each row has a name, a PMU and terms.
fn tables(rows: &'static [[&str; 3]]) -> Tables {
    Tables::from_fn(move |model| Ok(table_of(model, rows)))
}

fn table_of(model: &Model, rows: &[[&str; 3]]) -> Table {
    let mut events = Vec::new();
    for [name, pmu, terms] in rows {
        let scale_unit = if name.ends_with("bytes") { "6.4e1Bytes" } else { "" };
        events.push(table::Event { name, pmu, terms, scale_unit, ..Default::default() });
    }
    Table::new(model, "synthetic", &Contents { events, ..Contents::default() })
}

const INTEL: &[[&str; 3]] = &[
    ["stalls.total", "cpu", "event=0xa3,umask=0x4,cmask=0x4"],
    ["far.reads", "cpu", "event=0xb7,umask=0x1,offcore_rsp=0x3fffc00001"],
    ["far:request=read:response=any", "cpu", "event=0xb7,umask=0x1,offcore_rsp=0x10001"],
    ["equal.one", "cpu", "event=0x1,eq=1"],
    ["unc_m.bytes", "uncore_imc", "event=0x4"],
];

/// Each leg's PMU, config and config1.
fn legs(sim: &Sim, tables: &Tables, event: &str) -> Result<Vec<(String, u64, u64)>, String> {
    let request = request(event, Target::Thread).tables(tables.clone());
    let plan = Linux(sim.clone()).plan(&request).map_err(|error| error.to_string())?;
    let counter = plan.entries[0].counter.as_ref().map_err(|reason| format!("unavailable: {reason}"))?;
    let legs = counter.legs.iter();
    Ok(legs
        .map(|leg| (leg.lane.pmu().unwrap().name.clone(), leg.attr.config[0], leg.attr.config[1]))
        .collect())
}

#[track_caller]
fn assert_says(outcome: Result<impl std::fmt::Debug, String>, expected: &str) {
    let message = outcome.unwrap_err();
    assert!(message.contains(expected) && !message.contains('\n'), "{message}");
}

#[test]
fn a_table_s_name_works_in_every_form_and_case() {
    let cases = [
        ("STALLS.Total", 0x0400_04a3, 0),
        ("stalls.total:u", 0x0400_04a3, 0),
        ("CPU/stalls.total,CMASK=1,inv/k", 0x0180_04a3, 0),
        ("cpu/event=stalls.total,edge/", 0x0404_04a3, 0),
        ("stalls.total/cmask=0,period=5,name=x/", 0x04a3, 0),
        ("far.reads", 0x01b7, 0x3f_ffc0_0001),
        ("FAR:request=READ:response=ANY:u", 0x01b7, 0x10001),
        ("cycles/cmask=2/", 0x0200_003c, 0),
        ("cpu/r1a8,inv/", 0x0080_01a8, 0),
        ("4:0x1a8", 0x01a8, 0),
    ];
    for (event, config, config1) in cases {
        assert_eq!(
            legs(&Sim::skylake(), &tables(INTEL), event),
            Ok(vec![("cpu".into(), config, config1)]),
            "{event}"
        );
    }
}

#[test]
fn amd_s_twelve_bit_codes_are_dealt_into_both_ranges() {
    let tables = tables(&[["no_slot.backend", "cpu", "event=0x1a0,umask=0x1e"]]);
    assert_eq!(legs(&Sim::zen4(), &tables, "no_slot.backend").unwrap()[0].1, 0x1_0000_1ea0);
    assert_says(legs(&Sim::skylake(), &tables, "no_slot.backend"), "0x1a0 is too wide for event");
}

#[test]
fn each_core_type_has_its_own_encoding() {
    let hybrid = tables(&[
        ["both", "cpu_core", "event=0x1"],
        ["both", "cpu_atom", "event=0x2"],
        ["big", "cpu_core", "event=0x3"],
    ]);
    let legs_of = |event| legs(&Sim::alder_lake(), &hybrid, event);
    let (small, big) = (("cpu_atom".to_owned(), 2, 0), ("cpu_core".to_owned(), 1, 0));
    assert_eq!(legs_of("both"), Ok(vec![small.clone(), big]));
    assert_eq!(legs_of("cpu_atom/both/"), Ok(vec![small]));
    assert_eq!(legs_of("cpu/big/"), Ok(vec![("cpu_core".into(), 3, 0)]));
    assert_says(legs_of("cpu_atom/big/"), "unknown term or event");

    let by_midr = Tables::from_fn(|model| match model {
        Model::Arm { midr: 0x410f_d050 } => Ok(table_of(model, &[["both", "cpu", "event=0xc1"]])),
        Model::Arm { midr: 0x410f_d0b0 } => Ok(table_of(model, &[["both", "cpu", "event=0x4c2"]])),
        _ => Err(NoTable::Absent("no table".into())),
    });
    let sim = Sim::arm(&[(0x410f_d050, 0..=1), (0x410f_d0b0, 2..=2), (0x410f_dfff, 3..=3)], 0);
    let configs: Vec<u64> = legs(&sim, &by_midr, "both").unwrap().iter().map(|leg| leg.1).collect();
    assert_eq!(configs, [0xc1, 0x4c2], "the third type borrows no table");
}

#[test]
fn an_uncore_event_is_summed_over_its_instances_and_scaled() {
    let sim = Sim::skylake().with(|state| {
        state.add_pmu(SimPmu::uncore("uncore_imc_0", 20, "0"));
        state.add_pmu(SimPmu::uncore("uncore_imc_1", 21, "0"));
        state.add_pmu(SimPmu::uncore("uncore_imc_free_running_0", 22, "0"));
    });
    let request = request("unc_m.bytes,*IMC_1/unc_m.bytes/", Target::AllCpus).tables(tables(INTEL));
    let readings = measure(&sim, &request, || sim.run(1));
    let amounts: Vec<f64> = readings.iter().map(|each| each.value().amount().unwrap().as_f64()).collect();
    assert_eq!(amounts, [2.0 * 640_000.0, 640_000.0]);
    assert_eq!(readings[0].unit(), &Unit::Named("Bytes".into()));
}

#[test]
fn a_vendor_s_formula_takes_counts_and_a_user_s_takes_readings() {
    let sim = Sim::skylake().with(|state| state.add_pmu(SimPmu::uncore("uncore_imc_0", 20, "0")));
    let tables = Tables::from_fn(|model| {
        let events = table_of(model, INTEL);
        let expression = "64 * unc_m.bytes / cycles";
        let metrics = vec![table::Metric { name: "theirs", pmu: "cpu", expression, ..Default::default() }];
        let contents = Contents { events: events.events().collect(), metrics, ..Contents::default() };
        Ok(Table::new(model, "synthetic", &contents))
    });
    let request = Request::new([""; 0]).unwrap().target(Target::AllCpus).tables(tables);
    let wanted = ["theirs,mine=unc_m.bytes / cycles".to_owned()];
    let metrics = crate::Metrics::on(&*Linux(sim.clone()).names(&request.tables), &wanted, &request).unwrap();
    let values = metrics.evaluate(&measure(&sim, metrics.request(), || sim.run(1)));
    // 10,000 lines of 64 bytes in a million cycles. All CPUs and the whole machine are one scope.
    let expected = crate::Value::Exact(crate::Amount::Real(0.64));
    assert_eq!([values[0].value(), values[1].value()], [&expected; 2]);
}

#[test]
fn a_listed_event_that_cannot_be_counted_is_unavailable_and_not_unknown() {
    let bare = Sim::skylake().without_core_pmus();
    for event in ["stalls.total", "stalls.total/inv/", "cpu_atom/x/", "slots", "topdown-retiring"] {
        assert_says(legs(&bare, &tables(INTEL), event), "unavailable: no PMU");
    }
    for event in ["unc_m.bytes", "imc/event=4/"] {
        assert_says(legs(&Sim::skylake(), &tables(INTEL), event), "unavailable: this kernel has no ");
    }
    assert_says(legs(&Sim::skylake(), &tables(INTEL), "equal.one"), "unavailable: it needs the field eq");
}

#[test]
fn a_wrong_name_or_value_gets_one_line() {
    let with = |tables: &Tables, event| legs(&Sim::skylake(), tables, event);
    assert_says(with(&tables(INTEL), "stals.total"), "nearest: stalls.total");
    assert_says(with(&tables(INTEL), "cpu/stals.total/"), "nearest: stalls.total");
    assert_says(with(&tables(INTEL), "stalls.total:uz"), "uz is not a modifier");
    assert_says(
        with(&tables(INTEL), "stalls.total/cmask=256/"),
        "0x100 is too wide for cmask, which has 8 bits",
    );
    assert_says(with(&Tables::from_fn(|_| Err(Store::nothing_installed())), "stalls.total"), "tables fetch");
    let damaged = Tables::from_fn(|_| Err(NoTable::Damaged("cannot use x.table".into())));
    assert_says(with(&damaged, "stalls.total"), "cannot use x.table");
    assert_says(with(&tables(&[["a", "cpu", "event=="]]), "a"), "the table's terms \"event==\" are damaged");
}

#[test]
fn tables_are_left_alone_for_generic_and_sysfs_events() {
    let asked = Arc::new(AtomicUsize::new(0));
    let counter = Arc::clone(&asked);
    let tables = Tables::from_fn(move |model| {
        counter.fetch_add(1, Ordering::Relaxed);
        Ok(table_of(model, INTEL))
    });
    let plan = |events| Linux(Sim::ice_lake()).plan(&request(events, Target::Thread).tables(tables.clone()));
    plan("cycles,LLC-loads,cs,r1a8,cpu/event=1,inv/,cpu/cycles/,slots,cpu/topdown-retiring/").unwrap();
    assert_eq!(asked.load(Ordering::Relaxed), 0);
    plan("stalls.total,far.reads").unwrap();
    assert_eq!(asked.load(Ordering::Relaxed), 1);
}

#[test]
fn slots_leads_the_top_down_events_however_they_are_written() {
    let many = format!("{{topdown-retiring,{},slots}}:W", copies("r1a8", 9));
    for events in
        ["{topdown-retiring,cycles,slots}", "topdown-retiring,cycles,slots", "topdown-retiring", &many]
    {
        let sim = Sim::ice_lake().with_watchdog().with_rates("cpu", &[(0x400, 5000), (0x8000, 2000)]);
        let (readings, _) = count_by_passes(&sim, events);
        let (first, last) = (&readings[0], &readings[readings.len() - 1]);
        assert_eq!((exact(first), exact(last)), (20_000_000, 50_000_000), "{events}");
        assert_eq!(readings.iter().filter(|each| each.name().starts_with("slots")).count(), 1);
    }
    assert_eq!(count(&Sim::neoverse(0x410f_d400, 8), "r8000", 1).len(), 1, "on Arm it is a plain event");
}

#[cfg(feature = "libpfm")]
#[test]
fn libpfm4_s_names_resolve_last() {
    let core = crate::pfm::Core { model: &"GenuineIntel-6-5E-1".parse().unwrap(), pmu: "cpu" };
    if crate::pfm::encode("UOPS_ISSUED", core).is_err() {
        return cyclometer_testkit::lacks_tool("libpfm4");
    }
    let config = |event| legs(&Sim::skylake(), &tables(INTEL), event).map(|legs| legs[0].1);
    assert_eq!(config("UOPS_ISSUED:ANY"), Ok(0x010e));
    assert_eq!(config("skl::uops_issued:any:c=2:i:u"), Ok(0x0280_010e));
    assert_eq!(config("{UOPS_ISSUED:ANY:c=1:e}:u"), Ok(0x0104_010e), "e is libpfm4's edge");
    assert_eq!(config("UOPS_ISSUED:ANY:D"), Ok(0x010e), "D is perf's");
    assert_says(config("UOPS_ISSUED:NOTHING"), "cannot encode");
    assert_says(config("nothing:at_all"), "unavailable: tracefs is not mounted");
}
