//! Snapshots of the views.

use std::time::SystemTime;

use cyclometer::{Cause, Reason};
use cyclometer_profile::engine::record::*;
use cyclometer_profile::engine::view::text::{self, Direction, Layout};
use cyclometer_profile::engine::view::*;
use cyclometer_testkit::Scratch;

use crate::fixture::{Fixture, program, task, view};

/// `expected` starts with a line break, to keep its columns in line.
#[track_caller]
fn assert_shows(actual: &str, expected: &str) {
    assert!(actual == &expected[1..], "it shows:\n{actual}");
}

/// The program, with its source on disk as `a.rs`.
fn with_source(scratch: &Scratch) -> (NamedProfile, Layout) {
    let source: String = (1..=22).map(|line| format!("\tstep_{line}();\r\n")).collect();
    std::fs::write(scratch.file("a.rs"), source).unwrap();
    let layout = Layout { directory: Some(scratch.path().into()), ..Layout::default() };
    (program(&scratch.file("a.rs")).named(), layout)
}

#[test]
fn the_flat_view_has_the_hottest_functions_and_their_lines() {
    let scratch = Scratch::new();
    let (named, layout) = with_source(&scratch);
    let view = view(&named);
    let table = text::flat(&view, Grouping::Function, &layout, &mut Sources::new(None));
    assert_shows(
        &text::page(&view, &StackCounts::of(&view), &table, &layout),
        r"
1,000 samples of cpu-clock (≈1.00 s); shares are estimates, ±3.1 points
stacks: 100% complete

  self   total  samples  module   function
≈50.0%  ≈64.0%      500  app      app::total
                                    ≈50.0%  a.rs:12  step_12();
                                            via Iterator::sum → Iter::fold (≈45.0%)
≈25.0%  ≈33.0%      250  app      core::slice::quicksort
                                    ≈25.0%  from a.rs:3  step_3();
                                            via slice::sort
≈12.0%  ≈12.0%      120  libc.so  memcpy
                                     ≈8.0%  from a.rs:3  step_3();
                                            via slice::sort → slice::quicksort
                                     ≈4.0%  from a.rs:13  step_13();
≈10.0%  ≈10.0%      100  app      app::square (inlined)
                                    ≈10.0%  a.rs:20  step_20();
 ≈2.8%   ≈2.8%       28  libz.so  [unknown in libz.so]
… and 1 more, ≈0.2% together
",
    );
}

#[test]
fn the_flat_view_by_line_withholds_source_that_changed() {
    let scratch = Scratch::new();
    let (named, layout) = with_source(&scratch);
    let mut sources = Sources::new(Some(SystemTime::UNIX_EPOCH));
    assert_shows(
        &text::flat(&view(&named), Grouping::Line, &layout, &mut sources),
        r"
  self   total  samples  module   line
≈50.0%  ≈50.0%      500  app      a.rs:12 in app::total  (newer than the build)
                                    via Iterator::sum → Iter::fold (≈45.0%)
≈33.0%  ≈33.0%      330  app      a.rs:3 in main  (newer than the build)
                                    via slice::sort → slice::quicksort
≈10.0%  ≈10.0%      100  app      a.rs:20 in app::square  (newer than the build)
 ≈4.0%  ≈14.0%       40  app      a.rs:13 in app::total  (newer than the build)
                                    via memcpy
 ≈2.8%   ≈2.8%       28  libz.so  [unknown in libz.so]+0x9
… and 1 more, ≈0.2% together
",
    );
}

#[test]
fn trees_run_both_ways() {
    let mut fixture = program("a.rs");
    fixture.add("main > walk > walk > walk", 250);
    let named = fixture.named();
    let (view, layout) = (view(&named), Layout::default());
    let calls = Tree::calls(&view, Grouping::Function);
    let of_memcpy = callers(&calls, |subject| subject.name(&named) == "memcpy", layout.least_share);
    let both = text::outline(&view, &calls, Direction::Callees, &layout)
        + &text::outline(&view, &of_memcpy, Direction::Callers, &layout);
    assert_shows(
        &both,
        r"
  total    self  calls
≈100.0%          main
 ≈51.2%  ≈40.0%  ├ app::total
  ≈8.0%   ≈8.0%  │ ├ app::square (inlined)
  ≈3.2%   ≈3.2%  │ └ memcpy
 ≈26.4%  ≈20.0%  ├ core::slice::quicksort
  ≈6.4%   ≈6.4%  │ → memcpy
 ≈20.0%  ≈20.0%  ├ walk ×3
  ≈2.2%   ≈2.2%  └ [unknown in libz.so]
total  callers
≈9.6%  memcpy
≈6.4%  ├ core::slice::quicksort
≈6.4%  │ ← main
≈3.2%  └ app::total
≈3.2%    ← main
",
    );
}

#[test]
fn annotated_source_has_the_costly_lines_in_their_context() {
    let scratch = Scratch::new();
    let (named, layout) = with_source(&scratch);
    let layout = Layout { least_share: 0.2, ..layout };
    assert_shows(
        &text::annotate(&view(&named), &layout, &mut Sources::new(None)),
        r"
a.rs: ≈97.2%
  self   total  line
                   1      step_1();
        ≈64.0%     2      step_2();
≈33.0%  ≈33.0%     3      step_3();
                          └ via slice::sort → slice::quicksort
         ≈3.0%     4      step_4();
                   5      step_5();
                   6      step_6();
                   ⋮
                   9      step_9();
                  10      step_10();
                  11      step_11();
≈50.0%  ≈50.0%    12      step_12();
                          └ via Iterator::sum → Iter::fold (≈45.0%)
 ≈4.0%  ≈14.0%    13      step_13();
                  14      step_14();
                  15      step_15();

≈2.8% is in code with no line tables
",
    );
}

#[test]
fn annotated_source_says_what_is_wrong_with_a_file() {
    let scratch = Scratch::new();
    let (named, layout) = with_source(&scratch);
    let first_line = || {
        let text = text::annotate(&view(&named), &layout, &mut Sources::new(Some(SystemTime::UNIX_EPOCH)));
        text.lines().next().unwrap().to_owned()
    };
    assert_eq!(first_line(), "a.rs: ≈97.2%; it is newer than the build, so its lines may have moved");
    std::fs::remove_file(scratch.file("a.rs")).unwrap();
    assert_eq!(first_line(), "a.rs: ≈97.2%; the file is missing");
    std::fs::create_dir(scratch.file("a.rs")).unwrap();
    assert!(first_line().contains("the file cannot be read"));
}

#[test]
fn whatever_weakens_a_view_is_said_once_and_escaped() {
    let mut fixture = Fixture::new();
    fixture.push(Record::Event(Event { name: "faults\x07".into(), unit: WeightUnit::Occurrences }));
    fixture.add_with("main", 2, |sample| sample.event = EventId(1));
    fixture.add_with("main > \x1b[2J", 10, |sample| sample.task = task(8));
    fixture.add_with("deep", 20, |sample| sample.completeness = Completeness::TooDeep);
    fixture.add("cut", 6);
    fixture.add("libc.so!? > cut", 4);
    fixture.push(Record::Loss(Loss::Dropped(1200)));
    fixture.push(Record::Loss(Loss::Throttled));
    fixture.push(Record::Warning("the file ends early".into()));
    let mut named = fixture.named();
    named.problems =
        (0..200).map(|index| Reason::new(Cause::Failed, format!("lib{index}.so is missing"))).collect();
    let (view, layout) = (view(&named), Layout::default());
    let table = text::flat(&view, Grouping::Function, &layout, &mut Sources::new(None));
    assert_shows(
        &text::page(&view, &StackCounts::of(&view), &table, &layout),
        r"
40 samples of cpu-clock (≈40.0 ms) in 2 threads; shares are estimates, ±15.5 points
stacks: 25.0% complete, 65.0% truncated, 10.0% cannot be told
other events, for -e: faults\u{7} (2)

  self   total  samples  module  function
≈50.0%  ≈50.0%       20  app     deep
≈25.0%  ≈25.0%       10  app     \u{1b}[2J
≈25.0%  ≈25.0%       10  app     cut

[1] the file ends early
[2] too few samples to trust the shares: 40
    remedy: record for longer, or more often with `record -F`
[3] 1,200 records lost while recording, so totals are too low and shares may be skewed
    remedy: record less often with `record -F`, or with a larger buffer with `record -m`
[4] the kernel throttled sampling 1 time, so samples are missing
    remedy: record less often with `record -F`
[5] 50.0% of the stacks were deeper than what was recorded, so outer callers' totals are too low
    remedy: `record --call-graph dwarf,65528` copies the most; beyond that, build with frame pointers and use `record --call-graph fp`
[6] 15.0% of the stacks break off before their thread's start, so outer callers' totals are too low
    remedy: if `record --call-graph dwarf` was not used, try it (Linux); or build with frame pointers (`-C force-frame-pointers=yes`, `-fno-omit-frame-pointer`)
[7] lib0.so is missing
[8] lib1.so is missing
[9] lib2.so is missing
[10] lib3.so is missing
[11] lib4.so is missing
[12] lib5.so is missing
[13] 194 more problems with the symbols of less busy modules; `report --verbose` lists all
",
    );
}

#[test]
fn an_event_recorded_at_every_occurrence_has_no_margin_and_is_never_too_rare() {
    let mut fixture = Fixture::new();
    fixture.push(Record::Event(Event { name: "sched:sched_switch".into(), unit: WeightUnit::Occurrences }));
    fixture.add_with("main", 3, |sample| {
        (sample.event, sample.weight, sample.completeness) = (EventId(1), 3, Completeness::NotRecorded);
    });
    let named = fixture.named();
    let (view, layout) = (view(&named), Layout::default());
    let table = text::flat(&view, Grouping::Function, &layout, &mut Sources::new(None));
    assert_shows(
        &text::page(&view, &StackCounts::of(&view), &table, &layout),
        r"
3 samples of sched:sched_switch (≈3 events)
stacks: none recorded, so 0% complete; `cyclometer record` takes them by default

   self  samples  module  function
≈100.0%        3  app     main
",
    );
}
