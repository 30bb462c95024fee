//! What the views add up.

use cyclometer_profile::engine::export::{self, Measure};
use cyclometer_profile::engine::module::Symbol;
use cyclometer_profile::engine::record::*;
use cyclometer_profile::engine::view::text::{self, Direction, Layout};
use cyclometer_profile::engine::view::*;

use crate::fixture::{Fixture, program, task, view};

/// Each row's name, own samples and total samples.
fn rows(view: &View<'_>, grouping: Grouping) -> Vec<String> {
    let row =
        |row: &Row| format!("{} {} {}", row.subject.name(view.named), row.own.samples, row.total.samples);
    view.rows(grouping).iter().map(row).collect()
}

#[test]
fn recursion_counts_once_in_a_total() {
    let mut fixture = Fixture::new();
    fixture.add("main > even > odd > even > odd", 5);
    fixture.add("main > even > odd > even", 3);
    fixture.add("main > odd", 2);
    let named = fixture.named();
    assert_eq!(rows(&view(&named), Grouping::Function), ["odd 7 10", "even 3 8", "main 0 10"]);

    let calls = Tree::calls(&view(&named), Grouping::Function);
    let of_odd = callers(&calls, |subject| subject.name(&named) == "odd", 0.0);
    assert_eq!(export::folded(&named, &of_odd, Measure::Samples), "odd;even;main 8\nodd;main 2\n");
}

#[test]
fn the_standard_library_is_charged_to_the_users_nearest_line() {
    let named = program("a.rs").named();
    let lines = rows(&view(&named), Grouping::Line);
    assert_eq!(lines[..4], ["a.rs:12 500 500", "a.rs:3 330 330", "a.rs:20 100 100", "a.rs:13 40 140"]);
    let charges = Charges::of(&view(&named)).by_line();
    let calls = |line: usize| {
        charges[line].routes[0].calls.iter().map(|id| &named.function(*id).name[..]).collect::<Vec<_>>()
    };
    assert_eq!(
        calls(0),
        ["core::iter::Iterator::sum", "<core::slice::Iter<T> as core::iter::Iterator>::fold"]
    );
    assert_eq!(calls(1), ["core::slice::sort", "core::slice::quicksort"]);

    let named = program("a.rs").named_with(Inlined::Shown);
    assert_eq!(rows(&view(&named), Grouping::Line)[0], "/rustc/0123/library/core/src/mod.rs:638 450 450");
}

#[test]
fn a_closure_inlined_through_the_library_keeps_its_own_line() {
    let mut fixture = Fixture::new();
    fixture.add("main@a.rs:1+fold@std/iter.rs:2+{closure#0}@a.rs:3+mul@std/num.rs:4", 6);
    fixture.add("main@a.rs:9+{closure#0}@a.rs:10", 4);
    // With no line of the user's above it, the library keeps its own.
    fixture.add("libc.so!start_thread@thread.c:5 > std::thread_start@std/thread.rs:6", 1);
    let named = fixture.named();
    let lines = rows(&view(&named), Grouping::Line);
    assert_eq!(lines[..3], ["a.rs:3 6 6", "a.rs:10 4 4", "/rustc/0123/library/core/src/thread.rs:6 1 1"]);
    assert_eq!(rows(&view(&named), Grouping::Function)[..2], ["{closure#0} 6 6", "{closure#0} 4 4"]);
}

#[test]
fn events_are_kept_apart_and_shares_go_by_weight() {
    let mut fixture = Fixture::new();
    fixture.push(Record::Event(Event { name: "cycles".into(), unit: WeightUnit::Occurrences }));
    fixture.add("idle", 1);
    fixture.add_with("often", 90, |sample| (sample.event, sample.weight) = (EventId(1), 100));
    fixture.add_with("heavy", 10, |sample| (sample.event, sample.weight) = (EventId(1), 300));
    let named = fixture.named();
    let cycles = View::new(&named, EventId(1)).unwrap();
    assert_eq!(rows(&cycles, Grouping::Function), ["heavy 10 10", "often 90 90"]);
    assert_eq!(cycles.share(cycles.rows(Grouping::Function)[0].own), 0.75);
    assert_eq!(cycles.effective_samples().round(), 18.0);
    assert_eq!(rows(&view(&named), Grouping::Function), ["idle 1 1"]);
}

#[test]
fn the_main_event_is_the_first_sampled_on_its_busiest_kind_of_core() {
    let mut fixture = Fixture::new();
    for (id, name, count) in
        [(1, "cpu_atom/cycles/", 1), (2, "cpu_core/cycles/", 5), (3, "cpu_core/branches/", 9)]
    {
        fixture.push(Record::Event(Event { name: name.into(), unit: WeightUnit::Occurrences }));
        fixture.add_with("main", count, |sample| sample.event = EventId(id));
    }
    assert_eq!(view(&fixture.named()).event.name, "cpu_core/cycles/");
}

#[test]
fn modules_and_threads_hold_every_sample() {
    let mut fixture = Fixture::new();
    fixture.push(Record::Name(task(8), "worker".into()));
    fixture.add("main > libc.so!qsort > compare", 4);
    fixture.add_with("libc.so!? > !?", 2, |sample| sample.task = task(8));
    fixture.add("", 1);
    let named = fixture.named();
    let view = view(&named);
    assert_eq!(
        rows(&view, Grouping::Module),
        ["app 4 4", "[unknown] 2 2", "[no address] 1 1", "libc.so 0 6"]
    );
    assert_eq!(rows(&view, Grouping::Thread), ["thread (7) 5 5", "worker (8) 2 2"]);
}

#[test]
fn a_recordings_own_name_serves_only_where_the_module_has_none() {
    let mut fixture = Fixture::new();
    for frame in ["?", "true_name"] {
        fixture.add_with(frame, 1, |sample| {
            let StackEntry::Described(frame) = &mut sample.stack[0] else { unreachable!() };
            frame.symbol = Some(Symbol { function: "recorded".into(), ..Symbol::default() });
        });
    }
    assert_eq!(rows(&view(&fixture.named()), Grouping::Function), ["recorded 1 1", "true_name 1 1"]);
}

#[test]
fn a_stack_is_judged_by_its_outermost_names() {
    let none = StackCounts::default();
    for (stack, expected) in [
        ("_start > work", StackCounts { complete: 1, ..none }),
        ("!? > libc.so!? > main > work", StackCounts { complete: 1, ..none }),
        ("ntdll.dll!RtlUserThreadStart > work", StackCounts { complete: 1, ..none }),
        ("!? > work", StackCounts { broken: 1, ..none }),
        ("work > start", StackCounts { broken: 1, ..none }),
        ("libc.so!? > work", StackCounts { unknown: 1, ..none }),
        ("!?", StackCounts { unknown: 1, ..none }),
    ] {
        let mut fixture = Fixture::new();
        fixture.add(stack, 1);
        assert_eq!(StackCounts::of(&view(&fixture.named())), expected, "{stack}");
    }
}

#[test]
fn a_very_deep_stack_needs_no_deep_stack_of_ours() {
    let work = || {
        let mut fixture = Fixture::new();
        fixture.add(&"even@a.rs:1 > odd@a.rs:2 > ".repeat(20_000), 1);
        let named = fixture.named();
        let view = view(&named);
        assert_eq!(rows(&view, Grouping::Line), ["a.rs:2 1 1", "a.rs:1 0 1"]);
        let tree = inverted(&Tree::calls(&view, Grouping::Function), 0.0);
        assert_eq!(
            text::outline(&view, &tree, Direction::Callers, &Layout::default()).lines().count(),
            40_001
        );
        assert_eq!(export::folded(&named, &tree, Measure::Samples).split(';').count(), 40_000);
        assert!(export::svg(&view, &tree, "deep").contains("only the outermost"));
        assert!(export::pprof(&view).is_ok() && export::firefox(&view, "deep").is_ok());
    };
    std::thread::Builder::new().stack_size(1 << 20).spawn(work).unwrap().join().unwrap();
}

#[test]
fn the_library_opens_a_saved_file() {
    let scratch = cyclometer_testkit::Scratch::new();
    std::fs::write(scratch.file("stacks"), "main;parse 3\nworker 1\n").unwrap();
    let hotspots = Hotspots::open(scratch.file("stacks")).unwrap();
    assert_eq!((hotspots.event(), hotspots.samples(), hotspots.complete_stacks()), (Some("samples"), 4, 3));
    let hottest = &hotspots.functions()[0];
    assert_eq!((hottest.name.as_str(), hottest.self_samples, hottest.self_share), ("parse", 3, 0.75));
    assert!(
        hotspots.warnings().next().unwrap().text().starts_with("too few samples")
            && hotspots.to_string().contains("≈75.0%")
    );
    assert!(Hotspots::open(scratch.file("missing")).is_err());
}
