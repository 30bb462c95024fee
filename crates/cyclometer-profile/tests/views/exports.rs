//! The exports' arithmetic. The command's tests open each with an independent reader.

use cyclometer_profile::engine::export::{self, Measure, flame};
use cyclometer_profile::engine::record::Timestamp;
use cyclometer_profile::engine::view::{Grouping, Tree};
use serde_json::{Value, json};

use crate::fixture::{Fixture, MILLISECOND, view};

#[test]
fn folded_stacks_merge_namesakes_and_escape_separators() {
    let mut fixture = Fixture::new();
    fixture.add("main > one.so!copy", 2);
    fixture.add("main > two.so!copy", 3);
    fixture.add_with("main > f<[u8; 4]>\n", 5, |sample| sample.weight = 15 * MILLISECOND);
    let named = fixture.named();
    let tree = Tree::calls(&view(&named), Grouping::Function);
    assert_eq!(export::folded(&named, &tree, Measure::Samples), "main;copy 5\nmain;f<[u8: 4]>\\n 5\n");
    assert!(export::folded(&named, &tree, Measure::Weight).starts_with("main;copy 5000000\n"));
    assert!((export::skew_by_samples(&tree) - 0.25).abs() < 1e-9);
}

#[test]
fn bars_lie_in_order_of_name_above_their_parent() {
    let mut fixture = Fixture::new();
    for (stack, count) in [("main > c", 8), ("main > b > deep", 4), ("main > a", 1), ("main", 3)] {
        fixture.add(stack, count);
    }
    let named = fixture.named();
    let bars = flame::layout(&named, &Tree::calls(&view(&named), Grouping::Function), 0.1);
    let bars: Vec<_> =
        bars.iter().map(|bar| (&bar.name[..], bar.depth, bar.left * 16.0, bar.width * 16.0)).collect();
    let expected = [
        ("all", 0, 0.0, 16.0),
        ("main", 1, 0.0, 16.0),
        ("b", 2, 1.0, 4.0),
        ("deep", 3, 1.0, 4.0),
        ("c", 2, 5.0, 8.0),
    ];
    assert_eq!(bars, expected);
}

#[test]
fn the_firefox_profiler_gets_real_times_and_weights_in_mean_samples() {
    let mut fixture = Fixture::new();
    for (stack, at, weight) in [("light", 500, 1), ("heavy", 502, 4), ("light", 510, 1)] {
        fixture.add_with(stack, 1, |sample| {
            (sample.time, sample.weight) = (Some(Timestamp(at * MILLISECOND)), weight * MILLISECOND);
        });
    }
    let document: Value =
        serde_json::from_str(&export::firefox(&view(&fixture.named()), "a").unwrap()).unwrap();
    let samples = &document["threads"][0]["samples"];
    assert_eq!(samples["threadCPUDelta"], json!([1000, 4000, 1000]));
    assert_eq!(
        (&samples["timeDeltas"], &samples["weight"]),
        (&json!([0.0, 2.0, 8.0]), &json!([1, 2, 0])),
        "{samples}"
    );
    assert_eq!(
        (&document["meta"]["interval"], &document["meta"]["product"]),
        (&json!(2.0), &json!("a: cpu-clock"))
    );
}
