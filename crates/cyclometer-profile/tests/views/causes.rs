//! Which lines a change is put on.

use cyclometer_profile::engine::diff::{Difference, Measure, Project, Round, Side, compare};
use cyclometer_profile::engine::view::NamedProfile;
use cyclometer_testkit::Scratch;

use crate::fixture::{Fixture, view};

const SOURCE: &str = "\
const TURNS: usize = 8;
fn gather(items: &[u8]) {
    let mut kept = Vec::with_capacity(64);
    kept.extend(items);
}
fn stir(code: &mut u32) {
    for _ in 0..TURNS {
        *code *= 31;
    }
}
fn main() {
    gather(&[1]);
    stir(&mut 1);
}";

/// A version's source, and the samples of `gather`, `stir` and `main`.
type Version<'a> = (&'a str, [u64; 3]);

fn side(named: &NamedProfile, is_exact: bool, project: Project) -> Side<'_> {
    let measure = if is_exact { Measure::Instructions } else { Measure::Time };
    Side {
        rounds: vec![Round { views: vec![view(named)], iterations: 1.0 }],
        measure,
        is_exact,
        is_uneven: false,
        project,
    }
}

fn difference(versions: [Version<'_>; 2], is_exact: bool) -> Difference {
    let built = versions.map(|(source, [gathering, stirring, own])| {
        let (scratch, mut fixture) = (Scratch::new(), Fixture::new());
        std::fs::write(scratch.file("app.rs"), source).unwrap();
        let at =
            |text| format!("app.rs:{}", 1 + source.lines().position(|line| line.contains(text)).unwrap());
        let stir = if source.contains("fn stir") { "stir" } else { "whisk" };
        let gather = format!("app::gather@{} > libc.so!realloc", at("extend"));
        fixture.add(&format!("app::main@{} > {gather}", at("(&[1])")), gathering);
        fixture.add(&format!("app::main@{} > app::{stir}@{}", at("(&mut 1)"), at("*= 31")), stirring);
        fixture.add(&format!("app::main@{}", at("fn main")), own);
        (scratch, fixture.named())
    });
    compared(&built, is_exact)
}

fn compared(built: &[(Scratch, NamedProfile); 2], is_exact: bool) -> Difference {
    let [baseline, candidate] = built.each_ref().map(|(scratch, named)| {
        side(named, is_exact, Project { root: Some(scratch.path().to_owned()), ..Project::default() })
    });
    compare(&baseline, &candidate, None)
}

/// Each cause's line, and that of the edit behind it.
fn blamed(difference: &Difference) -> Vec<(Option<u32>, Option<u32>)> {
    difference.causes.iter().map(|cause| (cause.line, cause.edit.as_ref().map(|edit| edit.line))).collect()
}

#[test]
fn code_that_moved_or_was_renamed_is_not_blamed() {
    let moved = "// A remark.\n".repeat(20) + &SOURCE.replace("stir", "whisk");
    for is_exact in [true, false] {
        let found = difference([(SOURCE, [4000; 3]), (&moved, [4000; 3])], is_exact);
        assert!(found.causes.is_empty() && found.savings.is_empty(), "{}", found.text("run"));
    }
}

#[test]
fn a_slower_machine_is_no_cause_and_hides_none() {
    assert_eq!(blamed(&difference([(SOURCE, [4000; 3]), (SOURCE, [5200; 3])], false)), []);
    let found = difference([(SOURCE, [4000; 3]), (SOURCE, [5200, 15_600, 5200])], false);
    assert_eq!(blamed(&found), [(Some(8), None)]);
    assert!((found.causes[0].change - 2.0 / 3.0).abs() < 0.02, "{}", found.text("run"));
}

#[test]
fn a_function_that_is_the_whole_program_is_blamed_only_if_it_was_edited_and_changed_much() {
    let edited = SOURCE.replace("= 8", "= 16");
    let against = |source, samples| difference([(SOURCE, [1, 1000, 1]), (source, [1, samples, 1])], false);
    let found = against(&edited, 1840);
    assert_eq!(blamed(&found), [(Some(8), Some(1))]);
    assert!(found.text("run").contains("nothing else shows the machine's speed"), "{}", found.text("run"));
    assert_eq!(blamed(&against(SOURCE, 1840)), []);
    assert_eq!(blamed(&against(&edited, 1300)), []);
    // The rest is small, but enough to show that the machine was slower.
    assert_eq!(blamed(&difference([(SOURCE, [100, 2000, 100]), (&edited, [184, 3680, 184])], false)), []);
}

#[test]
fn derived_code_is_charged_to_its_caller() {
    let source =
        "#[derive(Clone)]\nstruct Order {\n    items: Vec<u8>,\n}\nfn main() {\n    order.clone();\n}";
    let built = [100, 900].map(|count| {
        let (scratch, mut fixture) = (Scratch::new(), Fixture::new());
        std::fs::write(scratch.file("app.rs"), source).unwrap();
        fixture.add("app::main@app.rs:6 > app::Order::clone@app.rs:3 > libc.so!malloc", count);
        (scratch, fixture.named())
    });
    assert_eq!(blamed(&compared(&built, true)), [(Some(6), None)]);
}

#[test]
fn the_line_that_pays_is_shown_with_the_edit_behind_it() {
    let edited = SOURCE.replace("with_capacity(64)", "new()").replace("= 8", "= 16");
    let found = difference([(SOURCE, [100; 3]), (&edited, [400, 200, 100])], true);
    assert_eq!(blamed(&found), [(Some(4), Some(3)), (Some(8), Some(1))]);
    assert_eq!((found.causes[0].change, found.accounted), (1.0, Some(1.0)));
    assert_eq!(found.causes[0].path[0].function, "realloc");
}

#[test]
fn a_heading_does_not_lead_and_a_tail_call_points_to_its_callee_s_edit() {
    let edited = SOURCE.replace("with_capacity(64)", "new()").replace("&mut 1", "&mut 2");
    let built = [(SOURCE, 1), (&edited, 2)].map(|(source, factor)| {
        let (scratch, mut fixture) = (Scratch::new(), Fixture::new());
        std::fs::write(scratch.file("app.rs"), source).unwrap();
        fixture.add("app::main@app.rs:12 > libc.so!realloc", 900 * factor);
        fixture.add("app::main@app.rs:13 > app::stir@app.rs:6", 300 * factor);
        fixture.add("app::main@app.rs:13 > app::stir@app.rs:8", 200 * factor);
        (scratch, fixture.named())
    });
    assert_eq!(blamed(&compared(&built, true)), [(Some(12), Some(3)), (Some(8), Some(13))]);
}

#[test]
fn a_side_without_symbols_stops_the_search_only_if_it_could_hide_much() {
    let causes = |nameless| {
        let named = [("?", nameless), ("app::main@app.rs:1", 4000)].map(|(stack, count)| {
            let mut fixture = Fixture::new();
            fixture.add(stack, count);
            fixture.named()
        });
        let [baseline, candidate] = named.each_ref().map(|named| side(named, true, Project::default()));
        compare(&baseline, &candidate, None).causes.len()
    };
    assert_eq!([40, 3000].map(causes), [1, 0]);
}
