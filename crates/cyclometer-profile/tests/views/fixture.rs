//! Synthetic profiles, written as text.

use cyclometer::{ProcessId, ThreadId};
use cyclometer_profile::engine::module::{AddressRole, Module, ModuleKind, RelativeAddress, Symbol};
use cyclometer_profile::engine::record::*;
use cyclometer_profile::engine::sum::Summer;
use cyclometer_profile::engine::view::{Inlined, NamedProfile, View, main_event};

pub(crate) const MILLISECOND: u64 = 1_000_000;

/// A frame is `MODULE!FUNCTION@FILE:LINE`, with `+` before each function inlined into it. The module is `app` if
/// left out, and none if empty. `?` is a frame with no symbol, and `std/` stands for the library's directory.
pub(crate) struct Fixture {
    summer: Summer,
    frames: Vec<String>,
}

impl Fixture {
    pub(crate) fn new() -> Self {
        let mut fixture = Self { summer: Summer::keeping_times(), frames: Vec::new() };
        fixture.push(Record::Event(Event { name: "cpu-clock".into(), unit: WeightUnit::Nanoseconds }));
        fixture
    }

    pub(crate) fn push(&mut self, record: Record) {
        self.summer.take(record);
    }

    /// `stack` has ` > ` between its frames, outermost first.
    pub(crate) fn add(&mut self, stack: &str, count: u64) {
        self.add_with(stack, count, |_| {});
    }

    pub(crate) fn add_with(&mut self, stack: &str, count: u64, change: impl FnOnce(&mut Sample)) {
        let mut sample = Sample {
            event: EventId(0),
            task: task(7),
            time: None,
            cpu: None,
            count,
            weight: count * MILLISECOND,
            stack: stack
                .rsplit(" > ")
                .filter(|frame| !frame.is_empty())
                .map(|frame| self.entry(frame))
                .collect(),
            access: None,
            branches: Vec::new(),
            completeness: Completeness::Unknown,
        };
        change(&mut sample);
        self.push(Record::Sample(sample));
    }

    fn entry(&mut self, frame: &str) -> StackEntry {
        let (module, symbols) = frame.split_once('!').unwrap_or(("app", frame));
        let address = self.frames.iter().position(|known| known == symbols).unwrap_or_else(|| {
            self.frames.push(symbols.to_owned());
            self.frames.len() - 1
        });
        let module = (!module.is_empty()).then(|| Module {
            path: format!("/opt/{module}"),
            kind: ModuleKind::Elf,
            build_id: None,
            evidence: Default::default(),
        });
        let address = Some((RelativeAddress(address as u64), AddressRole::Executing));
        StackEntry::Described(Box::new(DescribedFrame { module, address, symbol: None }))
    }

    pub(crate) fn named(self) -> NamedProfile {
        self.named_with(Inlined::ChargedToCaller)
    }

    /// Fails if any frame is looked up twice.
    pub(crate) fn named_with(self, inlined: Inlined) -> NamedProfile {
        let mut asked = std::collections::HashSet::new();
        NamedProfile::with_lookup(self.summer.finish(), inlined, &mut |module, address, _| {
            assert!(asked.insert((module.path.clone(), address)));
            self.frames[address.0 as usize].rsplit('+').filter(|text| *text != "?").map(symbol).collect()
        })
    }
}

fn symbol(text: &str) -> Symbol {
    let (function, place) = text.split_once('@').unwrap_or((text, ""));
    let place = place.rsplit_once(':');
    Symbol {
        function: function.to_owned(),
        file: place.map(|(file, _)| file.replace("std/", "/rustc/0123/library/core/src/")),
        line: place.map(|(_, line)| line.parse().unwrap()),
    }
}

pub(crate) fn task(thread: u64) -> Task {
    Task { process: ProcessId(7), thread: ThreadId(thread) }
}

pub(crate) fn view(named: &NamedProfile) -> View<'_> {
    View::new(named, main_event(&named.profile).unwrap()).unwrap()
}

/// A program of 1,000 samples, whose source is `file`.
pub(crate) fn program(file: &str) -> Fixture {
    let mut fixture = Fixture::new();
    let sum = "core::iter::Iterator::sum@std/iter.rs:9+<core::slice::Iter<T> as core::iter::Iterator>::fold@std/mod.rs:638";
    for (stack, count) in [
        (format!("main@F:2 > app::total@F:12+{sum}"), 450),
        ("main@F:2 > app::total@F:12".to_owned(), 50),
        ("main@F:2 > app::total@F:13+app::square@F:20".to_owned(), 100),
        ("main@F:3+core::slice::sort@std/slice.rs:1 > core::slice::quicksort@std/sort.rs:5".to_owned(), 250),
        ("main@F:3+core::slice::sort@std/slice.rs:1 > core::slice::quicksort@std/sort.rs:7 > libc.so!memcpy".to_owned(), 80),
        ("main@F:2 > app::total@F:13 > libc.so!memcpy".to_owned(), 40),
        ("main@F:4 > libz.so!?".to_owned(), 28),
        ("main@F:4 > app::rare@F:22".to_owned(), 2),
    ] {
        fixture.add(&stack.replace("@F:", &format!("@{file}:")), count);
    }
    fixture
}
