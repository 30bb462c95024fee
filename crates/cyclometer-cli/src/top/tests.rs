//! Snapshots of the screens, from synthetic intervals. `CYCLOMETER_UPDATE_SNAPSHOTS=1` rewrites them.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::Arc;

use cyclometer::topology::NodeId;
use cyclometer::{Amount, CpuId, CpuSet, Reading, Scope, ThreadId, Unit, Value};

use super::cpus::Home;
use super::draw::{Size, draw};
use super::functions::{Function, Ranking};
use super::interval::{Form, Interval, Row, RowId, Series};
use super::picker::Entry;
use super::state::Action;
use super::*;

const SECOND: u64 = 1_000_000_000;

fn count(count: u64) -> Value {
    Value::Exact(Amount::Count(count))
}

/// `value` is given each row's place.
fn series(name: &str, unit: Unit, rows: &[Row], value: impl Fn(u64) -> Value) -> Series {
    let singles = rows.iter().filter(|row| row.is_single()).zip(0..).filter(|(row, _)| !row.is_offline);
    let parts: Vec<_> = singles.map(|(row, place)| (row.id.clone(), value(place))).collect();
    let whole = parts.iter().map(|(_, value)| value.clone()).reduce(|a, b| a.plus(&b)).unwrap();
    let mut series = Series::new(&Reading::new(name, whole, unit, "test", Scope::of("all")));
    series.values.extend(parts);
    series
}

fn interval(second: u64, rows: Vec<Row>) -> Interval {
    let load = |place: u64| (second * 7 + place * 3) % 11;
    let shared = Reason::new(Cause::Imprecise, "it took turns on a counter");
    let absent = Reason::new(Cause::NotSupported, "the PMU lacks it").with_remedy("choose another event");
    let events = vec![
        series("busy", Unit::Nanoseconds, &rows, |place| count(load(place) * SECOND / 10)),
        series("instructions", Unit::Events, &rows, |place| {
            count(load(place) * (place % 4 + 1) * 100_000_000)
        }),
        series("cycles", Unit::Events, &rows, |place| {
            count(load(place) * 250_000_000).weaken(shared.clone())
        }),
        series("cache-misses", Unit::Events, &rows, |_| Value::Unavailable(absent.clone())),
    ];
    let ipc = Series {
        form: Form::Ratio("instructions".into(), "cycles".into()),
        ..series("ipc", Unit::Ratio, &rows, count)
    };
    Interval::new(Duration::from_secs(second), Duration::from_secs(1), rows, events, vec![ipc])
}

/// Half a minute of CPUs of two kinds in two nodes, of which CPU 1 is offline from the twentieth second.
fn of_cpus(cpus: u32) -> State {
    let home = |cpu: u32| {
        let rank = usize::from(cpu % (cpus / 2) >= cpus / 4);
        Home { rank, kind: ["P", "E"][rank].to_owned(), node: Some(NodeId(cpu / (cpus / 2))) }
    };
    let homes: BTreeMap<_, _> = (0..cpus).map(|cpu| (CpuId(cpu), home(cpu))).collect();
    let mut state = State {
        title: "all CPUs".into(),
        watches_cpus: true,
        period: Duration::from_secs(1),
        ..State::default()
    };
    for second in 1..=30 {
        let online: CpuSet = homes.keys().copied().filter(|cpu| cpu.0 != 1 || second < 20).collect();
        state.live.board.add(interval(second, cpus::rows(&homes, &online)));
    }
    state.events = ["busy", "instructions", "cycles", "cache-misses"].map(String::from).to_vec();
    state.catalogue =
        vec![Entry::new("branches", "Branches retired"), Entry::new("cycles", "Core clock cycles")];
    state
}

fn of_threads() -> State {
    let mut state = State {
        title: "./app \x1b[2J".into(),
        is_sorted: true,
        period: Duration::from_secs(1),
        ..State::default()
    };
    let threads = [(70, "app"), (71, "解析\x1b[31m"), (72, "a worker with a very long name")];
    let rows = threads.map(|(id, name)| Row::new(RowId::Thread(ThreadId(id)), format!("{name}-{id}")));
    (1..=12).for_each(|second| {
        state.live.board.add(interval(second, [&[Row::new(RowId::All, "all")], &rows[..]].concat()))
    });
    let function = |(name, samples): (&str, u64)| {
        (Arc::new(Function { name: name.into(), module: "app".into() }), samples)
    };
    let functions = [("app::parse", 300), ("memcpy", 150)].map(function).to_vec();
    state.live.hot = Some(Ok(Ranking { functions, samples: 495, ..Ranking::default() }));
    state
}

/// Gives what the last key asked for.
fn press(state: &mut State, typed: &str) -> Option<Action> {
    keys::decode(typed).into_iter().fold(None, |_, key| state.press(key))
}

fn screen(state: &State, width: usize, height: usize) -> String {
    draw(state, Size { width, height })
        .0
        .iter()
        .map(|line| line.plain().trim_end().to_owned() + "\n")
        .collect()
}

#[track_caller]
fn assert_snapshot(name: &str, text: &str) {
    let path = Path::new(env!("CARGO_MANIFEST_DIR")).join(format!("src/top/snapshots/{name}.txt"));
    cyclometer_testkit::assert_snapshot(path, text);
}

#[test]
fn screens() {
    let mut state = of_cpus(8);
    assert_snapshot("cpus", &screen(&state, 100, 34));
    assert_snapshot("small", &screen(&state, 40, 10));
    assert_snapshot("256-cpus", &screen(&of_cpus(256), 100, 34));
    assert_snapshot("threads", &screen(&of_threads(), 80, 24));
    assert_snapshot("lines", &lines::Lines::default().render(&state));
    assert_snapshot("totals", &lines::totals(&state));
    press(&mut state, "?");
    assert_snapshot("help", &screen(&state, 80, 20));
    press(&mut state, "\x1bw");
    assert_snapshot("why", &screen(&state, 80, 20));
    state.search("cyc".into());
    assert_snapshot("picker", &screen(&state, 80, 10));
}

#[test]
fn every_page_fits_every_size() {
    for mut state in [of_cpus(32), of_threads(), State::default()] {
        for page in ["", "t", "\x1b[F", "?", "w", "e"] {
            if press(&mut state, page) == Some(Action::OpenPicker) {
                state.search("x".repeat(90));
            }
            for (width, height) in [0, 1, 2, 9, 20, 40, 59, 72, 200]
                .into_iter()
                .flat_map(|width| (0..26).map(move |height| (width, height)))
            {
                let (lines, _) = draw(&state, Size { width, height });
                assert_eq!(lines.len(), height);
                let fits = |text: String| cyclometer_output::width(&text) <= width && !text.contains('\x1b');
                assert!(lines.iter().all(|line| fits(line.plain())), "{page:?} at {width} by {height}");
            }
        }
    }
}

#[test]
fn a_pause_holds_the_screen_and_not_the_totals() {
    let mut state = of_threads();
    let rows = state.live.board.latest.rows.clone();
    let total = |state: &State| {
        let board = &state.shown().board;
        board.total(&board.latest.series[1], &RowId::All).and_then(|total| total.exact_count())
    };
    let before = total(&state).unwrap();
    let next = interval(13, rows);
    let added = next.series[1].values[&RowId::All].exact_count().unwrap();
    press(&mut state, " ");
    state.live.board.add(next.clone());
    assert_eq!(total(&state), Some(before));
    press(&mut state, " ");
    assert_eq!(total(&state), Some(before + added));
    press(&mut state, "c");
    state.live.board.add(next);
    assert_eq!(total(&state), Some(added));
}

#[test]
fn events_are_picked_dropped_and_typed() {
    let mut state = of_cpus(8);
    let mut chosen = |typed: &str| {
        state.search(String::new());
        let Some(Action::Count(events)) = press(&mut state, typed) else { panic!("{typed} chose nothing") };
        events[2..].join(" ")
    };
    assert_eq!(chosen("bra\r"), "cycles cache-misses branches");
    assert_eq!(chosen("cycles\r"), "cache-misses");
    assert_eq!(chosen("cpu/event=0x3c,umask=1/u,r11\r"), "cycles cache-misses cpu/event=0x3c,umask=1/u r11");
}
