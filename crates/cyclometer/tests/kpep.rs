//! Apple's real tables, checked against a separate listing of them and against brute force.

#![cfg(feature = "kpep")]

use std::collections::{BTreeMap, BTreeSet};

use cyclometer::Request;
use cyclometer::kpep::{Placement, Table, TableEvent};
use cyclometer_testkit::{Random, Scratch, corpus};

/// Each table's name, and its number of events.
const TABLES: [(&str, usize); 8] = [
    ("a14", 61),
    ("a15", 60),
    ("a16", 63),
    ("as1", 63),
    ("as2", 63),
    ("as4", 63),
    ("skylake", 253),
    ("icelake", 321),
];

fn tables() -> impl Iterator<Item = Table> {
    let read = |directory: std::path::PathBuf| {
        TABLES.map(|(name, _)| Table::read(directory.join(format!("{name}.plist"))).unwrap())
    };
    corpus("kpep/plist").map(read).into_iter().flatten()
}

fn plan(table: &Table, events: &[&TableEvent]) -> Vec<Vec<Placement>> {
    table.plan(&Request::new(events.iter().map(|event| event.name())).unwrap()).unwrap()
}

#[test]
fn every_event_resolves_to_the_number_in_the_listing() {
    for (table, (name, count)) in tables().zip(TABLES) {
        assert_eq!((table.name(), table.events().len()), (name, count));
        let listing = std::fs::read_to_string(corpus(&format!("kpep/listing/{name}.md")).unwrap()).unwrap();
        // Lines such as `- INST_ALL (140, 0x8c): …`.
        let numbers: BTreeMap<&str, u64> = listing
            .lines()
            .filter_map(|line| line.strip_prefix("- ")?.split_once(" ("))
            .filter_map(|(name, rest)| Some((name, rest.split_once(',')?.0.parse().ok()?)))
            .collect();
        let number_bits = if name.ends_with("lake") { 0xff } else { 0xffff };
        for event in table.events() {
            let placed = table
                .plan(&Request::new([event.name().to_lowercase()]).unwrap())
                .unwrap()
                .remove(0)
                .remove(0);
            let number = placed.config.map(|config| config & number_bits);
            assert_eq!(number, numbers.get(event.name()).copied(), "{name} {}", event.name());
            assert!(event.counters().any(|counter| Some(counter) == placed.counter));
        }
    }
}

#[test]
fn the_binary_form_of_each_table_reads_the_same() {
    let scratch = Scratch::new();
    for table in tables() {
        let xml =
            plist::Value::from_file(corpus(&format!("kpep/plist/{}.plist", table.name())).unwrap()).unwrap();
        xml.to_file_binary(scratch.file("binary.plist")).unwrap();
        assert_eq!(Table::read(scratch.file("binary.plist")).unwrap(), table);
    }
}

#[test]
fn the_portable_core_has_a_counter_on_every_chip() {
    let events = "cycles,instructions,cycles:u,instructions:u,branches,branch-misses";
    for table in tables() {
        let passes = table.plan(&Request::new([events]).unwrap()).unwrap();
        let counters: BTreeSet<u32> = passes[0].iter().filter_map(|placed| placed.counter).collect();
        assert_eq!(counters.len(), 6, "{}", table.name());
        assert!(passes[0].iter().all(|placed| placed.doubt.is_none()), "{}", table.name());
    }
}

#[test]
fn a_whole_table_can_be_planned() {
    for table in tables() {
        let events: Vec<&TableEvent> = table.events().iter().collect();
        assert_eq!(plan(&table, &events).concat().len(), events.len());
    }
}

fn shuffle<T>(items: &mut [T], random: &mut Random) {
    for last in (1..items.len()).rev() {
        items.swap(last, random.below(last + 1));
    }
}

/// Tries every way to deal the events to counters that each take `passes` of them. `seen` holds
/// the loads that have led nowhere.
fn fits(
    events: &[&TableEvent],
    passes: usize,
    loads: &mut [usize; 12],
    seen: &mut BTreeSet<[usize; 12]>,
) -> bool {
    let [event, rest @ ..] = events else { return true };
    seen.insert(*loads)
        && event.counters().map(|counter| counter as usize).any(|counter| {
            loads[counter] += 1;
            let found = loads[counter] <= passes && fits(rest, passes, loads, seen);
            loads[counter] -= 1;
            found
        })
}

#[test]
fn random_sets_agree_with_brute_force_in_any_order() {
    let mut random = Random(2024);
    for table in tables() {
        let distinct: BTreeMap<u64, &TableEvent> =
            table.events().iter().filter_map(|event| Some((event.config()?, event))).collect();
        let mut pool: Vec<&TableEvent> = distinct.into_values().collect();
        let mut outcomes = BTreeSet::new();
        for _ in 0..200 {
            shuffle(&mut pool, &mut random);
            let mut events = pool[..1 + random.below(10)].to_vec();
            events.sort_by_key(|event| event.counters().count());
            let fewest =
                (1..).find(|passes| fits(&events, *passes, &mut [0; 12], &mut BTreeSet::new())).unwrap();
            outcomes.insert(fewest == 1);

            let layout = slots(&plan(&table, &events));
            let names: Vec<&str> = events.iter().map(|event| event.name()).collect();
            let taken: BTreeSet<_> = layout.values().collect();
            assert_eq!((taken.len(), taken.last().unwrap().0 + 1), (events.len(), fewest), "{names:?}");
            assert!(
                events.iter().all(|event| event.counters().any(|counter| counter == layout[event.name()].1))
            );
            let group = Request::new([format!("{{{}}}", names.join(","))]).unwrap();
            assert_eq!(table.plan(&group).is_ok(), fewest == 1, "{names:?}");

            shuffle(&mut events, &mut random);
            assert_eq!(slots(&plan(&table, &events)), layout, "{names:?}");
        }
        assert_eq!(outcomes.len(), 2, "{} needs sets that fit and sets that do not", table.name());
    }
}

/// The pass and the counter of each event.
fn slots(passes: &[Vec<Placement>]) -> BTreeMap<String, (usize, u32)> {
    let numbered =
        passes.iter().enumerate().flat_map(|(pass, events)| events.iter().map(move |placed| (pass, placed)));
    numbered.map(|(pass, placed)| (placed.name.clone(), (pass, placed.counter.unwrap()))).collect()
}
