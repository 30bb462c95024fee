//! What a recording holds and what weakens it, as text and as the JSON of `schema/record.schema.json`.

use std::fmt::Write;

use cyclometer::sampling::{Engine, Obtained, Rate, SampledEvent, Stacks};
use cyclometer::{Cause, Host, Reason};
use cyclometer_output::{Json, Notes, document, printable, reason_fields};
use cyclometer_profile::engine::profile::Profile;
use cyclometer_profile::engine::sum::OFF_CPU;
use cyclometer_profile::engine::view::text::{counted, warning};
use cyclometer_profile::engine::view::{self, Cost, StackCounts};

use super::Common;
use super::watch::Watched;

/// Stacks are cut short now and then in any program, as in its loader. Advice begins at 1 in this many.
const NOTABLE: u64 = 50;
/// A sample during an `exec` has no stack to unwind, and those can be most of a brief run's.
const BROKEN_BY_EXEC: u64 = 20;

pub(super) struct Summary<'a> {
    args: &'a Common,
    /// Absent if xctrace made the recording.
    obtained: Option<&'a Obtained>,
    bytes: u64,
    events: Vec<(String, Cost)>,
    /// Of the event that `report` shows first.
    stacks: StackCounts,
    dropped: u64,
    throttled: u64,
    notes: Vec<Reason>,
}

impl<'a> Summary<'a> {
    pub(super) fn new(
        args: &'a Common,
        obtained: Option<&'a Obtained>,
        profile: Profile,
        bytes: u64,
    ) -> Self {
        let mut notes = obtained.map_or(Vec::new(), |obtained| obtained.notes.clone());
        let told: Vec<String> = notes.iter().map(Reason::to_string).collect();
        notes.extend(
            profile
                .warnings
                .iter()
                .filter(|text| !told.contains(text))
                .map(|text| warning(Cause::Imprecise, text)),
        );
        let names = profile.events.iter().map(|event| event.name.clone());
        let mut summary = Self {
            args,
            obtained,
            bytes,
            events: names.zip(view::event_totals(&profile)).collect(),
            dropped: profile.dropped,
            throttled: profile.throttled,
            stacks: view::main_event(&profile)
                .map(|event| StackCounts::unnamed(&profile, event))
                .unwrap_or_default(),
            notes,
        };
        let advice = summary.advice();
        summary.notes.extend(advice);
        summary
    }

    fn stack_total(&self) -> u64 {
        self.stacks.complete + self.stacks.truncated() + self.stacks.unknown
    }

    fn advice(&self) -> Vec<Reason> {
        let mut advice = Vec::new();
        let mut advise = |is_due: bool, cause, text: &str, remedy: &str| {
            advice.extend(is_due.then(|| Reason::new(cause, text).with_remedy(remedy)));
        };
        let (emptiness, remedy) = if self.engine() == Some(Engine::Watchpoints) {
            (
                "there are no samples: nothing touched the watched bytes",
                "an address can differ in each run; name a symbol",
            )
        } else {
            (
                "there are no samples: too little ran, or the event is too rare",
                "give it more work, or sample more often with -F or -c",
            )
        };
        advise(self.events.iter().all(|(_, cost)| cost.samples == 0), Cause::NotCounted, emptiness, remedy);
        advise(
            self.dropped > 0,
            Cause::Busy,
            "records were lost, to a full buffer or to too high a rate, so totals are too low and shares may be skewed",
            if self.engine().is_some() {
                "enlarge the buffers with -m, or sample less often with -c"
            } else {
                "enlarge the buffers with -m, sample less often with -F, or use --call-graph fp"
            },
        );
        advise(
            self.throttled > 0,
            Cause::Busy,
            "the kernel paused sampling to limit its cost, so the busiest code is under-counted",
            "sample less often with -F or -c",
        );
        let is_notable = |count: u64| count > 0 && count >= self.stack_total() / NOTABLE;
        let part = |count| percent(count, self.stack_total());
        let (too_deep, broken) = (self.stacks.too_deep, self.stacks.broken);
        let by_frame_pointers =
            "--call-graph fp, on a build with -C force-frame-pointers=yes or -fno-omit-frame-pointer";
        match self.obtained.map(|obtained| obtained.stacks) {
            Some(Stacks::Copied { bytes }) => {
                let larger = format!(
                    "--call-graph dwarf,{}; for still more, {by_frame_pointers}",
                    Stacks::LARGEST_COPY
                );
                advise(
                    is_notable(too_deep),
                    Cause::Imprecise,
                    &format!(
                        "{} of the stacks are truncated: they outgrow the {bytes} bytes that are copied",
                        part(too_deep)
                    ),
                    if bytes < Stacks::LARGEST_COPY { &larger } else { by_frame_pointers },
                );
                advise(
                    is_notable(broken) && broken > BROKEN_BY_EXEC,
                    Cause::Imprecise,
                    &format!(
                        "{} of the stacks are truncated at code that has no unwinding data",
                        part(broken)
                    ),
                    by_frame_pointers,
                );
            }
            Some(Stacks::Walked) if cfg!(target_os = "linux") => {
                let rebuild = "build with -C force-frame-pointers=yes or -fno-omit-frame-pointer";
                let or_unwind = format!("--call-graph dwarf, or {rebuild}");
                advise(
                    is_notable(too_deep),
                    Cause::Imprecise,
                    &format!("{} of the stacks are truncated at the kernel's limit on depth", part(too_deep)),
                    "sudo sysctl kernel.perf_event_max_stack=1024",
                );
                advise(
                    is_notable(broken),
                    Cause::Imprecise,
                    &format!(
                        "{} of the stacks are truncated at code that keeps no frame pointer",
                        part(broken)
                    ),
                    if cfg!(target_arch = "riscv64") { rebuild } else { &or_unwind },
                );
            }
            _ => {}
        }
        advice
    }

    fn sampled(&self, index: usize) -> Option<&SampledEvent> {
        self.obtained?.events.get(index)
    }

    fn engine(&self) -> Option<Engine> {
        Some(self.obtained?.memory?.engine)
    }

    fn has_branches(&self) -> bool {
        self.obtained.is_some_and(|obtained| obtained.branches)
    }

    fn method(&self) -> Option<&'static str> {
        Some(match self.obtained?.stacks {
            Stacks::None => "none",
            Stacks::Walked => "fp",
            Stacks::Copied { .. } => "dwarf",
        })
    }

    pub(super) fn text(&self) -> String {
        let mut text = String::new();
        for (index, (name, cost)) in self.events.iter().enumerate() {
            let _ = match self.sampled(index) {
                None if name == OFF_CPU => {
                    writeln!(
                        text,
                        "{} off the CPU, {:.3} s in all",
                        counted(cost.samples, "wait"),
                        cost.weight as f64 / 1e9
                    )
                }
                sampled => {
                    let manner = sampled.map_or(String::new(), |event| manner(event, self.engine()));
                    writeln!(text, "{} of {}{manner}", counted(cost.samples, "sample"), printable(name))
                }
            };
        }
        let _ = writeln!(text, "stacks: {}", self.stacks_in_words());
        let (lost, throttled) = (counted(self.dropped, "record"), counted(self.throttled, "time"));
        let _ = writeln!(text, "lost: {lost}; throttled: {throttled}");
        let path = self.args.output.to_string_lossy();
        let path = printable(&path);
        // Without the name, `report` would show whatever an earlier run left in perf.data.
        let argument = match &*path {
            "perf.data" => String::new(),
            path if path.starts_with('-') => format!(" {}", crate::command::quoted(&format!("./{path}"))),
            path => format!(" {}", crate::command::quoted(path)),
        };
        let report = match self.engine() {
            Some(_) => "mem report",
            None if self.has_branches() => "report --branches",
            None => "report",
        };
        let _ =
            writeln!(text, "wrote {path} ({}); read it with cyclometer {report}{argument}", size(self.bytes));
        let mut notes = Notes::default();
        self.notes.iter().for_each(|note| drop(notes.reason(note)));
        if notes.is_empty() { text } else { format!("{text}\n{notes}") }
    }

    fn stacks_in_words(&self) -> String {
        let total = self.stack_total();
        if total == 0 {
            return "none were taken".to_owned();
        }
        let mut words = format!("{} complete", percent(self.stacks.complete, total));
        for (count, state) in
            [(self.stacks.truncated(), "truncated"), (self.stacks.unknown, "end in unnamed code")]
        {
            if count > 0 {
                let _ = write!(words, ", {} {state}", percent(count, total));
            }
        }
        words
            + &self.method().filter(|_| !cfg!(windows)).map_or(String::new(), |method| format!(" ({method})"))
    }

    pub(super) fn json(&self, watched: &Watched) -> String {
        let event = |(index, (name, cost)): (usize, &(String, Cost))| {
            let sampled = self.sampled(index);
            let (frequency, period) = match sampled.map(|event| event.rate) {
                Some(Rate::Frequency(hertz)) => (Some(hertz), None),
                Some(Rate::Period(period)) => (None, Some(period)),
                None => (None, None),
            };
            Json::object()
                .with("name", name.as_str())
                .with("samples", cost.samples)
                .with("weight", cost.weight)
                .with("frequency", frequency)
                .with("period", period)
                .with("precision", sampled.map(|event| u32::from(event.precision)))
                .with("scope", sampled.map(|event| event.scope.to_string()))
        };
        let stacks = Json::object()
            .with("method", self.method())
            .with("complete", self.stacks.complete)
            .with("truncated", self.stacks.truncated())
            .with("unknown", self.stacks.unknown);
        let json = document(&Host::current())
            .with(
                "command",
                Json::list(self.args.command.iter().map(|word| word.to_string_lossy().into_owned())),
            )
            .with("exit_code", watched.exit.0)
            .with("interrupted", watched.was_interrupted)
            .with("file", self.args.output.to_string_lossy().into_owned())
            .with("bytes", self.bytes)
            .with("events", Json::list(self.events.iter().enumerate().map(event)))
            .with("engine", self.engine().map(Engine::name))
            .with("branches", self.has_branches())
            .with("stacks", stacks)
            .with("lost", self.dropped)
            .with("throttled", self.throttled)
            .with(
                "notes",
                Json::list(self.notes.iter().map(|note| reason_fields(Json::object(), Some(note)))),
            );
        format!("{json}\n")
    }
}

fn manner(event: &SampledEvent, engine: Option<Engine>) -> String {
    let rate = match event.rate {
        Rate::Frequency(hertz) => format!("at {hertz} Hz"),
        Rate::Period(nanoseconds) if event.is_clock => format!("every {nanoseconds} ns"),
        Rate::Period(1) => "(every one)".to_owned(),
        Rate::Period(period) => format!("every {period}"),
    };
    let precision = if event.is_clock || engine.is_some() {
        String::new()
    } else {
        format!(", precision {} of 3", event.precision)
    };
    format!(" {rate}{precision}: {}", event.scope)
}

/// Only all is 100.0%, and only none is 0.0%.
fn percent(part: u64, whole: u64) -> String {
    let share = 100.0 * part as f64 / whole.max(1) as f64;
    format!("{:.1}%", if part == 0 || part == whole { share } else { share.clamp(0.1, 99.9) })
}

fn size(bytes: u64) -> String {
    match bytes {
        ..1_000_000 => format!("{:.1} kB", bytes as f64 / 1e3),
        _ => format!("{:.1} MB", bytes as f64 / 1e6),
    }
}
