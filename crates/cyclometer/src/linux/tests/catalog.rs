//! Plans for described CPUs, and for simulated kernels with and without a PMU. The tables are synthetic.

use super::*;
use crate::catalog::{Catalog, Kind, Listed, Opens, Placement, Wanted};
use crate::table::{self, Contents, Table, Tables};

const SKYLAKE: &str = "GenuineIntel-6-5E-1";
const ICE_LAKE: &str = "GenuineIntel-6-7E-1";

fn tables() -> Tables {
    use table::Placement::{Any, Fixed, General};
    let rows = [
        ("retired", "cpu", "event=0xc0", Fixed(0)),
        ("reference", "cpu", "umask=3", Fixed(2)),
        ("only.one", "cpu", "event=0x48,umask=1", General(0b10)),
        ("low", "cpu", "event=0xd1,umask=1", General(0b11)),
        ("alone", "cpu", "event=0xc6,umask=1,frontend=0x11", General(0xf)),
        ("far", "cpu", "event=0xb7,umask=1,offcore_rsp=1", General(0xf)),
        ("both", "cpu_core", "event=1", General(0b1)),
        ("both", "cpu_atom", "event=2", Any),
        ("fabric", "amd_df", "event=0x1df,umask=0x7fe", Any),
        ("l3", "amd_l3", "event=4,umask=0xff,enallcores=1,sliceid=3,threadmask=3", Any),
        ("memory", "amd_umc", "event=0xa,rdwrmask=2", Any),
        ("agent", "uncore_cha", "event=0x35,umask=0xc817fe01", General(0xf)),
        ("io", "uncore_iio", "event=0x83,ch_mask=1,fc_mask=7,umask=4", General(0b11)),
    ];
    Tables::from_fn(move |model| {
        let events = rows.map(|(name, pmu, terms, placement)| table::Event {
            name,
            pmu,
            terms,
            placement,
            is_taken_alone: name == "alone",
            ..Default::default()
        });
        let is_hybrid = model.to_string().contains("-97");
        let events = events.into_iter().filter(|event| is_hybrid || event.name != "both").collect();
        Ok(Table::new(model, "synthetic", &Contents { events, ..Contents::default() }))
    })
}

fn catalog(id: &str) -> Catalog {
    Catalog::for_cpu(id.parse().unwrap(), tables())
}

/// The counters of each pass, in the order of the request.
fn counters(id: &str, events: &str) -> Result<Vec<Vec<Option<u32>>>, String> {
    let passes = catalog(id).plan(&request(events, Target::Command)).map_err(|error| error.to_string())?;
    for pass in &passes {
        for (index, placed) in pass.iter().enumerate().filter(|(_, placed)| placed.counter.is_some()) {
            assert!(placed.eligible.contains(&placed.counter.unwrap()), "{placed:?}");
            assert!(
                pass[..index]
                    .iter()
                    .all(|other| (&other.pmu, other.counter) != (&placed.pmu, placed.counter))
            );
        }
    }
    Ok(passes.iter().map(|pass| pass.iter().map(|placed| placed.counter).collect()).collect())
}

fn pass_count(id: &str, events: &str) -> usize {
    counters(id, events).unwrap().len()
}

#[test]
fn each_vendor_s_format_is_known() {
    let cases = [
        (SKYLAKE, "cpu/event=0xa3,umask=4,cmask=4,any/", 0x0420_04a3),
        ("GenuineIntel-6-BD", "cpu_atom/event=0xa3,umask=0x1204,eq/", 0x1210_0000_04a3),
        ("GenuineIntel-6-8F", "agent", 0x00c8_17fe_0000_0135),
        ("GenuineIntel-6-55-4", "io", 0x7010_0000_0483),
        ("GenuineIntel-6-6A", "io", 0x7_0010_0000_0483),
        ("AuthenticAMD-25-61-2", "cpu/event=0x1a0,umask=0x1e/", 0x1_0000_1ea0),
        ("AuthenticAMD-25-61-2", "fabric", 0x1_0700_fedf),
        ("AuthenticAMD-25-61-2", "l3", 0x0303_8000_0000_ff04),
        ("AuthenticAMD-26-2", "memory", 0x20a),
        ("0x410fd0c0", "cpu/event=0x4004/", 0x4004),
        ("0x489-0x8000000000000007-0x0", "cpu/event=0x2000100/", 0x200_0100),
    ];
    for (id, event, config) in cases {
        assert_eq!(catalog(id).encode(event).unwrap()[0].config, Some(config), "{event} on {id}");
    }
    let error = catalog(SKYLAKE).encode("cpu/umask=0x100/").unwrap_err().to_string();
    assert!(error.ends_with("0x100 is too wide for umask, which has 8 bits"), "{error}");
    let unknown = catalog("0x410fd0c0").encode("l3").unwrap().remove(0);
    assert_eq!((unknown.config, unknown.obstacle.unwrap().cause()), (None, Cause::NotBuilt));
}

#[test]
fn fixed_counters_come_first_and_go_to_the_table_s_own_event() {
    let placed = counters(SKYLAKE, "instructions,retired,cycles,reference,page-faults").unwrap();
    assert_eq!(placed, [[0, 32, 33, 34].map(Some).into_iter().chain([None]).collect::<Vec<_>>()]);
    assert_eq!(pass_count(SKYLAKE, "reference,ref-cycles"), 2);
    assert_eq!(counters("0x410fd0c0", "cycles,instructions").unwrap(), [[Some(31), Some(0)]]);
    assert_eq!(
        counters("0x489-0x8000000000000007-0x0", "cycles,instructions,r100").unwrap(),
        [[0, 2, 3].map(Some)]
    );
}

#[test]
fn events_make_way_for_those_with_less_choice() {
    assert_eq!(counters(SKYLAKE, "r1a8,r2a8,low,only.one").unwrap(), [[2, 3, 0, 1].map(Some)]);
    assert_eq!(pass_count(SKYLAKE, "only.one,r148"), 2, "a raw code has its event's limits");
    assert_eq!(pass_count(SKYLAKE, &copies("r1a8", 9)), 3);
    assert_eq!(pass_count(ICE_LAKE, &copies("r1a8", 9)), 2);
    assert_eq!(pass_count("AuthenticAMD-25-61-2", &format!("cycles,{}", copies("r1a8", 6))), 2);
    assert_eq!(pass_count(SKYLAKE, &copies("r1a8,low", 600)), 300);
}

#[test]
fn second_registers_are_shared_only_by_equal_values() {
    assert_eq!(pass_count(SKYLAKE, "far,far:u,far/offcore_rsp=2/,far/offcore_rsp=2/k"), 1);
    assert_eq!(pass_count(SKYLAKE, "far,far/offcore_rsp=2/,far/offcore_rsp=3/"), 2);
    assert_eq!(pass_count(SKYLAKE, "far,LLC-loads,LLC-load-misses"), 2);
    assert_eq!((pass_count(SKYLAKE, "alone,cycles,retired"), pass_count(SKYLAKE, "alone,low")), (1, 2));
    assert_eq!(counters("AuthenticAMD-25-61-2", "rff03,r1a8").unwrap(), [[Some(0), Some(2)]]);
}

#[test]
fn a_group_fits_or_names_its_clash() {
    let error = counters(SKYLAKE, "{r1a8,low,only.one,low:u}").unwrap_err();
    assert!(error.contains("since low, only.one, low:u need 3 counters, and can use only 0, 1"), "{error}");
    assert_eq!(pass_count(SKYLAKE, "{r1a8,low,only.one,low:u}:W"), 2);
    assert_eq!(pass_count(SKYLAKE, "{r1,r2,r3},{r4,r5},{r6,r7,r8}"), 3);
    assert_eq!(counters(ICE_LAKE, "topdown-retiring,cycles").unwrap(), [[None, Some(33), Some(35)]]);
}

#[test]
fn an_event_of_a_hybrid_cpu_must_fit_on_every_type_of_core() {
    let placed = catalog("GenuineIntel-6-97-2").encode("both").unwrap();
    let encodings: Vec<_> =
        placed.iter().map(|own| (own.pmu.as_deref().unwrap(), own.config.unwrap())).collect();
    assert_eq!(encodings, [("cpu_atom", 2), ("cpu_core", 1)]);
    assert_eq!(pass_count("GenuineIntel-6-97-2", "both,both"), 2);
    assert_eq!(pass_count("GenuineIntel-6-97-2", &copies("r1a8", 7)), 2);
    assert_eq!(pass_count("GenuineIntel-6-97-2", &copies("cpu_core/r1a8/", 7)), 1);
}

fn live(sim: &Sim, events: &str) -> Vec<(usize, Placement)> {
    let (backend, request) = (Linux(sim.clone()), request(events, Target::Command).tables(tables()));
    backend.lay_out(&request, backend.described(&request.tables).as_ref()).unwrap()
}

fn listed(sim: &Sim, name: &str) -> Listed {
    let (backend, tables) = (Linux(sim.clone()), tables());
    let wanted = Wanted { test: &|entry| entry.event.name == name, is_search: false };
    backend.list(&tables, backend.described(&tables).as_ref(), wanted).remove(0)
}

#[test]
fn this_machine_s_passes_are_those_that_counting_would_use() {
    let last_pass = |sim: Sim| live(&sim, &copies("r1a8", 6)).iter().map(|(pass, _)| *pass).max();
    assert_eq!((last_pass(Sim::zen4()), last_pass(Sim::zen4().with_watchdog())), (Some(0), Some(1)));
    assert!(
        live(&Sim::skylake(), "cycles,far")
            .iter()
            .all(|(_, own)| own.counter.is_some() && own.obstacle.is_none())
    );
    for name in ["far", "cycles", "wall-time", "cpu/topdown-retiring/"] {
        assert_eq!(listed(&Sim::ice_lake(), name).opens, Opens::Yes, "{name}");
    }
}

#[test]
fn with_no_pmu_events_are_encoded_and_said_not_to_open() {
    let sim = Sim::ice_lake().without_core_pmus();
    let placed = live(&sim, "far,topdown-retiring,wall-time");
    let brief =
        |(_, own): &(usize, Placement)| (own.config, own.counter, own.obstacle.as_ref().map(Reason::cause));
    let absent = Some(Cause::NoHardware);
    assert_eq!(
        placed.iter().map(brief).collect::<Vec<_>>(),
        [
            (Some(0x1b7), Some(0), absent),
            (Some(0x8000), None, absent),
            (None, None, None),
            (Some(0x400), Some(35), absent)
        ]
    );
    let far = listed(&sim, "far");
    assert_eq!((far.kind, far.event.config, far.event.config1), (Kind::Core, Some(0x1b7), Some(1)));
    assert!(matches!(far.opens, Opens::No(reason) if reason.text().starts_with("no PMU")));
}
