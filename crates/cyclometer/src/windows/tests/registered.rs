//! Raw events and vendors' names, against a synthetic table.

use super::*;
use crate::Error;
use crate::registration::{ROOT, script};
use crate::table::{Contents, Event, NoTable, Table, Tables};
use crate::windows::sim::{SLEEP_COST, weight};

const STALLS: u64 = 0x0400_04a3;

fn tables() -> Tables {
    let events = [
        ("stalls.total", "cpu", "event=0xa3,umask=0x4,cmask=0x4"),
        ("stalls.any", "cpu", "event=0xa3,umask=0x4"),
        ("retired.any", "cpu", "event=0xc0"),
        ("offcore.any", "cpu", "event=0xb7,umask=0x1,offcore_rsp=0x10001"),
        ("wide.mask", "cpu", "event=0xd1,umask=0x101"),
        ("clockticks", "uncore_cha", "event=0x1"),
        ("alike", "cpu_core", "event=0xc4"),
        ("alike", "cpu_atom", "event=0xc4"),
        ("unlike", "cpu_core", "event=0xc4"),
        ("unlike", "cpu_atom", "event=0xc5"),
        ("big.only", "cpu_core", "event=0xc4"),
    ];
    Tables::from_fn(move |model| {
        let events = events.map(|(name, pmu, terms)| Event { name, pmu, terms, ..Event::default() }).to_vec();
        Ok(Table::new(model, "synthetic", &Contents { events, ..Contents::default() }))
    })
}

fn count(setup: &Setup, events: &str) -> Vec<Reading> {
    let request = request(events, Target::Thread).tables(tables());
    Counting::open(&Sim::new(setup.clone()), &request, Selection::Everything).unwrap().stop()
}

fn source_of(reading: &Reading) -> &str {
    let source = reading.note().unwrap_or_else(|| panic!("{reading:?}")).split(',').next().unwrap();
    assert_eq!(exact(reading), weight(source) * SLEEP_COST);
    source
}

fn register(setup: &mut Setup, group: &str, identity: &[(&str, u64)], source: &str, values: &[(&str, u64)]) {
    for (key, values) in
        [(format!(r"{ROOT}\{group}"), identity), (format!(r"{ROOT}\{group}\{source}"), values)]
    {
        setup.registry.extend(values.iter().map(|(name, number)| (key.clone(), (*name).to_owned(), *number)));
    }
    setup.restart();
}

#[test]
fn following_the_remedies_makes_an_event_count_under_every_spelling() {
    let mut setup = Setup::default();
    let before = words(&count(&setup, "STALLS.TOTAL")[0]);
    assert!(
        before.contains("Event=0xa3, Unit=0x4, CMask=0x4") && before.contains("plan -e r40004a3"),
        "{before}"
    );

    setup.import(&script(setup.x86_model.as_ref().unwrap(), &[("stalls.total", STALLS, 0)]).unwrap());
    for reading in count(&setup, "stalls.total,cyclometer_r40004a3") {
        assert!(words(&reading).ends_with("(remedy: restart Windows)"), "{reading:?}");
    }

    setup.restart();
    let spellings = "stalls.total,r40004a3,cpu/event=0xa3,umask=4,cmask=4/,cpu/cmask=4,stalls.any/,\
                     stalls.any/cmask=4/,cpu/config=0x40004a3,inv=0/,CYCLOMETER_R40004A3";
    for reading in count(&setup, spellings) {
        assert_eq!(source_of(&reading), "cyclometer_r40004a3");
    }
    for near in count(&setup, "stalls.any,cpu/stalls.total,inv/,cpu/stalls.total,cmask=0/") {
        assert!(words(&near).contains("only once it is registered"), "{near:?}");
    }
}

#[test]
fn another_program_s_registration_serves_if_it_is_for_this_cpu_and_unambiguous() {
    let values = [("Event", 0xa3), ("Unit", 4), ("CMask", 4)];
    let with = |identity: &[(&str, u64)]| {
        let mut setup = Setup::default();
        register(&mut setup, "theirs", identity, "Stalls", &values);
        setup
    };
    let mut ours = with(&[("Architecture", 2), ("Family", 6), ("Model", 0x55)]);
    assert_eq!(source_of(&count(&ours, "stalls.total")[0]), "Stalls");
    assert_eq!(source_of(&count(&with(&[("Architecture", 2)]), "stalls.total")[0]), "Stalls");
    for other in [("Model", 0x56), ("Stepping", 7), ("Architecture", 1)] {
        assert_eq!(
            missing(&count(&with(&[("Architecture", 2), other]), "stalls.total")[0]),
            Cause::NotSupported
        );
    }
    register(&mut ours, "rival", &[("Architecture", 2)], "stalls", &[("Event", 0xa2)]);
    assert!(count(&ours, "stalls.total,ra2").iter().all(|reading| missing(reading) == Cause::NotSupported));
}

#[test]
fn a_failed_read_of_the_registry_never_selects_a_source() {
    let mut setup = Setup::default();
    register(
        &mut setup,
        "theirs",
        &[("Architecture", 2)],
        "Stalls",
        &[("Event", 0xa3), ("Unit", 4), ("CMask", 4)],
    );
    for failing in 1..30 {
        let sim = Sim::new(setup.clone());
        sim.kernel().failing_call = Some(failing);
        let plan = Windows(sim).plan(&request("r4a3", Target::Thread)).unwrap();
        assert!(plan.entries[0].origin.is_err(), "call {failing}");
    }
}

#[test]
fn architectural_events_need_no_registration_on_intel_alone() {
    let readings = count(&Setup::default(), "retired.any,r412e,alike,cpu/branch-misses/");
    let sources: Vec<_> = readings.iter().map(source_of).collect();
    assert_eq!(
        sources,
        ["InstructionsRetiredFixed", "LLCMisses", "BranchInstructions", "BranchMispredictions"]
    );
    let amd = Setup { x86_model: "AuthenticAMD-25-61-2".parse().ok(), ..Setup::default() };
    assert!(words(&count(&amd, "r412e")[0]).contains("Event=0x2e, Unit=0x41"));
    assert!(words(&count(&amd, "stalls.total")[0]).contains("no cmask on this CPU"));
}

#[test]
fn an_arm_machine_is_known_by_its_registry() {
    let mut setup = Setup { x86_model: None, ..Setup::default() };
    assert!(words(&count(&setup, "r4005")[0]).contains("model is not known"));
    let first = r"HARDWARE\DESCRIPTION\System\CentralProcessor\0".to_owned();
    setup.registry.push((first, "CP 4000".to_owned(), 0x413f_d0c1));
    register(&mut setup, "neoverse-n1", &[("Architecture", 0)], "STALL_BACKEND_MEM", &[("Event", 0x4005)]);
    assert_eq!(source_of(&count(&setup, "cpu/event=0x4005/")[0]), "STALL_BACKEND_MEM");
}

#[test]
fn what_no_registration_can_express_says_why() {
    for (event, why) in [
        ("offcore.any", "second register"),
        ("cpu/event=0xcd,ldlat=3/", "second register"),
        ("wide.mask", "its umask is at most 0xff on Windows"),
        ("clockticks", "only the events of cores"),
        ("uncore_cha/event=1/", "no PMU but cpu"),
        ("unlike", "all cores alike"),
        ("big.only", "all cores alike"),
        ("cpu_atom/alike/", "all cores alike"),
        ("r400", "fixed counter"),
        ("r1000000c1", "no room for the bits 0x100000000"),
    ] {
        let words = words(&count(&Setup::default(), event)[0]);
        assert!(words.contains(why) && !words.contains("remedy"), "{event}: {words}");
    }
    let virtual_machine = Setup { has_pmu: false, ..Setup::default() };
    assert_eq!(missing(&count(&virtual_machine, "stalls.total")[0]), Cause::NoHardware);
}

#[test]
fn a_wrong_name_or_value_is_one_line() {
    let error = |events, tables| -> Error {
        Windows(usual()).plan(&request(events, Target::Thread).tables(tables)).err().unwrap()
    };
    let line = |events| error(events, tables()).to_string();
    assert!(line("stalls.totl").contains("nearest: stalls.total"));
    assert!(line("cpu/umsk=1/").contains("nearest: umask"));
    assert!(line("cpu/event=0x100/").ends_with("event is at most 0xff on Windows, not 0x100"));
    let none = Tables::from_fn(|_| Err(NoTable::Absent("fetch them".to_owned())));
    assert!(error("stalls.total", none).to_string().ends_with("; fetch them"));
    let damaged = Tables::from_fn(|_| Err(NoTable::Damaged("line 3 is cut".to_owned())));
    assert!(error("stalls.total", damaged).to_string().ends_with("line 3 is cut"));
}

#[cfg(feature = "catalog")]
#[test]
fn lists_and_plans_show_sources_and_what_each_event_lacks() {
    use crate::catalog::{Opens, Wanted};
    let mut setup = Setup::default();
    register(&mut setup, "theirs", &[("Architecture", 2)], "Stalls", &[("Event", 0xa3), ("Unit", 4)]);
    setup.import(&script(setup.x86_model.as_ref().unwrap(), &[("", 0x1a8, 0)]).unwrap());
    let (backend, tables) = (Windows(Sim::new(setup)), tables());
    let described = backend.described(&tables);
    let listed = backend.list(&tables, described.as_ref(), Wanted { test: &|_| true, is_search: false });
    let entry = |name| listed.iter().find(|entry| entry.event.name == name).expect(name);
    assert_eq!(entry("Stalls").summary, "a registered profile source for r4a3");
    assert_eq!(entry("TotalCycles").summary, "a profile source for cycles");
    let opens = ["Stalls", "stalls.any", "cycles", "stalls.total", "cyclometer_r1a8", "dTLB-loads"];
    assert_eq!(opens.map(|name| entry(name).opens == Opens::Yes), [true, true, true, false, false, false]);

    let events = "stalls.any,branches,branch-misses,LLC-loads,TotalIssues,stalls.total";
    let placed = backend.lay_out(&request(events, Target::Thread).tables(tables), None).unwrap();
    assert_eq!(placed.iter().map(|(pass, _)| *pass).collect::<Vec<_>>(), [0, 0, 0, 0, 1, 0]);
    assert_eq!(placed[0].1.native.as_deref(), Some("Stalls"));
    assert!(placed[3].1.note.as_ref().unwrap().contains("upper bound") && placed[5].1.obstacle.is_some());
}
