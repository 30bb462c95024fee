//! What kind of change it is. A counter is named only if it moved with the change, and enough to matter.

use cyclometer::{Amount, Reading, Unit, Value};
use cyclometer_compare::{Entry, INSTRUCTIONS, TIME};

use super::Movement;

pub(crate) const KERNEL_TIME: &str = "system-time";
const CPU_TIME: &str = "cpu-time";

/// A count must differ by this factor.
const LEAST_RATIO: f64 = 1.1;

/// Of the change in time: what a count must be able to cost, and what a part of the time must come to.
const LEAST_SHARE_FOR_A_COUNT: f64 = 0.05;
const LEAST_SHARE_FOR_A_TIME: f64 = 0.3;

/// In nanoseconds. At a slower pace the time passes in other threads or the kernel, which the count left out.
const SLOWEST_INSTRUCTION: f64 = 100.0;

/// A kind that one counter shows.
struct Sign {
    kind: &'static str,
    counter: &'static str,
    noun: &'static str,
    /// Roughly what one costs. It only decides whether the counter is worth naming.
    nanoseconds: f64,
}

const fn sign(kind: &'static str, counter: &'static str, noun: &'static str, nanoseconds: f64) -> Sign {
    Sign { kind, counter, noun, nanoseconds }
}

/// Of one kind, the first that moved is named.
const SIGNS: [Sign; 8] = [
    sign("waiting", "voluntary-switches", "waits", 1e6),
    sign("kernel", "write-calls", "write calls", 300.0),
    sign("kernel", "read-calls", "read calls", 300.0),
    sign("kernel", "syscalls", "system calls", 300.0),
    sign("faults", "page-faults", "page faults", 500.0),
    sign("allocations", "allocations", "allocations", 40.0),
    sign("cache-misses", "cache-misses", "cache misses", 30.0),
    sign("branch-misses", "branch-misses", "branch misses", 5.0),
];

/// One way in which the cost changed.
#[derive(Debug)]
pub(crate) struct Kind {
    /// For JSON.
    pub(super) name: &'static str,
    phrase: String,
}

impl Kind {
    /// Whether its time passes outside the program's own instructions.
    pub(crate) fn is_in_the_kernel(&self) -> bool {
        ["waiting", "kernel", "faults"].contains(&self.name)
    }

    pub(crate) fn is_waiting(&self) -> bool {
        self.name == "waiting"
    }

    /// `None` if there are no kinds.
    pub(super) fn summary(kinds: &[Self]) -> Option<String> {
        let phrases: Vec<&str> = kinds.iter().map(|kind| kind.phrase.as_str()).collect();
        match phrases.split_last()? {
            (only, []) => Some((*only).to_owned()),
            (last, others) => Some(format!("{} and {last}", others.join(", "))),
        }
    }
}

/// The baseline's and the candidate's values, for an iteration or a run.
struct Pair {
    name: String,
    values: [f64; 2],
    is_exact: bool,
}

/// A counter may have several pairs.
pub(crate) struct Counters(Vec<Pair>);

impl Counters {
    pub(crate) fn of(entry: &Entry) -> Self {
        let mut counters = Self(Vec::new());
        for figure in entry.figures.iter().filter(|figure| figure.change.is_some()) {
            counters.add_readings(figure.readings.each_ref());
        }
        counters
    }

    /// The harness's metrics that show a kind. `syscalls` may need a tracer, which is slow.
    pub(super) fn wanted(with_syscalls: bool) -> Vec<&'static str> {
        let signs = SIGNS.iter().map(|sign| sign.counter).filter(|name| with_syscalls || *name != "syscalls");
        signs.chain(["cycles"]).collect()
    }

    pub(crate) fn add_estimates(&mut self, name: &str, values: [f64; 2]) {
        self.0.push(Pair { name: name.to_owned(), values, is_exact: false });
    }

    pub(super) fn add_readings(&mut self, readings: [&Reading; 2]) {
        if let [Some(before), Some(after)] = readings.map(|reading| reading.value().amount()) {
            self.0.push(Pair {
                name: readings[0].name().to_owned(),
                values: [before.as_f64(), after.as_f64()],
                is_exact: readings.iter().all(|reading| matches!(reading.value(), Value::Exact(_))),
            });
        }
    }

    fn named(&self, name: &str) -> impl Iterator<Item = &Pair> {
        self.0.iter().filter(move |pair| pair.name == name)
    }

    /// What goes before a counter's values.
    fn mark(&self, name: &str) -> &'static str {
        let first = self.named(name).next().map(|pair| pair.values);
        if self.named(name).all(|pair| pair.is_exact && Some(pair.values) == first) { "" } else { "≈" }
    }

    /// The pair that says least for a change in this direction, so that a stray event shows nothing.
    fn pair(&self, name: &str, direction: f64) -> Option<[f64; 2]> {
        let pairs = self.named(name).map(|pair| pair.values);
        pairs.min_by(|a, b| (direction * (a[1] - a[0])).total_cmp(&(direction * (b[1] - b[0]))))
    }

    pub(crate) fn kinds(&self, movement: &Movement) -> Vec<Kind> {
        let direction = movement.change.signum();
        let pair = |name: &str| self.pair(name, direction);
        let word = |up: &'static str, down: &'static str| if direction > 0.0 { up } else { down };
        let has_moved = |[before, after]: &[f64; 2]| {
            direction * (after - before) > 0.0 && before.max(*after) >= LEAST_RATIO * before.min(*after)
        };
        // Without a change in time, any count that moved is worth naming.
        let extra_time = pair(TIME).zip(movement.time).map(|([before, _], time)| before * time.value.abs());
        let comes_to = |[before, after]: [f64; 2], nanoseconds: f64, share: f64| {
            extra_time.is_none_or(|extra| (after - before).abs() * nanoseconds >= share * extra)
        };
        let mut kinds: Vec<Kind> = Vec::new();
        let mut add = |name, words: String, values: [f64; 2], unit: Unit, mark: &str| {
            let [before, after] = values.map(|value| unit.show(amount(value, &unit)));
            if kinds.iter().all(|known| known.name != name) {
                kinds.push(Kind { name, phrase: format!("{words} ({mark}{before} → {mark}{after})") });
            }
        };

        let off_cpu = pair(TIME).zip(pair(CPU_TIME));
        let off_cpu = off_cpu.map(|(time, cpu)| [0, 1].map(|side| (time[side] - cpu[side]).max(0.0)));
        for (name, noun, times) in
            [("waiting", "waiting", off_cpu), ("kernel", "time in the kernel", pair(KERNEL_TIME))]
        {
            let matters =
                |times: &[f64; 2]| extra_time.is_some() && comes_to(*times, 1.0, LEAST_SHARE_FOR_A_TIME);
            if let Some(times) = times.filter(has_moved).filter(matters) {
                add(name, format!("{} {noun}", word("more", "less")), times, Unit::Nanoseconds, "≈");
            }
        }
        for Sign { kind, counter, noun, nanoseconds } in SIGNS {
            let matters = |counts: &[f64; 2]| comes_to(*counts, nanoseconds, LEAST_SHARE_FOR_A_COUNT);
            if let Some(counts) = pair(counter).filter(has_moved).filter(matters) {
                add(
                    kind,
                    format!("{} {noun}", word("more", "fewer")),
                    counts,
                    Unit::Events,
                    self.mark(counter),
                );
            }
        }
        let Some(counts) = pair(INSTRUCTIONS).filter(|counts| counts[0] > 0.0 && counts[1] > 0.0) else {
            return kinds;
        };
        let added_time = pair(TIME).map_or(0.0, |[before, _]| before / counts[0]);
        if movement.have_instructions_moved() && comes_to(counts, added_time, 2.0 * LEAST_SHARE_FOR_A_COUNT) {
            let words = format!("{} instructions", word("more", "fewer"));
            add(INSTRUCTIONS, words, counts, Unit::Events, self.mark(INSTRUCTIONS));
        }

        let is_open = !movement.do_instructions_account() && !kinds.iter().any(Kind::is_in_the_kernel);
        let pace = match (pair("cycles"), pair(TIME), movement.time.filter(|_| is_open)) {
            (Some(cycles), _, Some(_)) if cycles[0] > 0.0 && cycles[1] > 0.0 => {
                let [before, after] = [0, 1].map(|side| counts[side] / cycles[side]);
                let words = word("lower", "higher");
                has_moved(&[after, before]).then(|| format!("{words} IPC (≈{before:.2} → ≈{after:.2})"))
            }
            (_, Some([before, _]), Some(time)) if before / counts[0] < SLOWEST_INSTRUCTION => {
                let each = [before / counts[0], before * (1.0 + time.value) / counts[1]];
                let [before, after] = each.map(|time| Unit::Nanoseconds.show(Amount::Real(time)));
                let words = word("more", "less");
                has_moved(&each).then(|| format!("{words} time for each instruction (≈{before} → ≈{after})"))
            }
            _ => None,
        };
        kinds.extend(pace.map(|phrase| Kind { name: "ipc", phrase }));
        kinds
    }
}

/// A large count is shown whole.
fn amount(value: f64, unit: &Unit) -> Amount {
    let is_whole = *unit == Unit::Events && (value.fract() == 0.0 || value >= 100.0);
    if is_whole { Amount::Count(value.round() as u64) } else { Amount::Real(value) }
}

#[cfg(test)]
mod tests {
    use cyclometer_compare::Criteria;

    use super::super::Extent;
    use super::super::movement::tests::entry;
    use super::*;

    fn summary(time: [f64; 2], others: &[(&str, f64, f64)]) -> String {
        let entry = entry(&[&[(TIME, time[0], time[1])], others].concat());
        let movement = Movement::of(&entry, &Criteria::default(), Extent::Everything).unwrap();
        Kind::summary(&Counters::of(&entry).kinds(&movement)).unwrap_or_default()
    }

    #[test]
    fn each_kind_is_named_from_its_figures() {
        let (doubled, same) = ([1000.0, 2000.0], (INSTRUCTIONS, 4000.0, 4000.0));
        assert_eq!(
            summary(doubled, &[(INSTRUCTIONS, 4000.0, 9000.0), ("allocations", 1.0, 11.0)]),
            "more allocations (1 → 11) and more instructions (4,000 → 9,000)"
        );
        assert_eq!(summary([2000.0, 1000.0], &[(INSTRUCTIONS, 90.0, 40.0)]), "fewer instructions (90 → 40)");
        assert_eq!(summary(doubled, &[same, ("voluntary-switches", 0.0, 1.0)]), "more waits (0 → 1)");
        assert_eq!(summary(doubled, &[same, ("cycles", 2000.0, 4000.0)]), "lower IPC (≈2.00 → ≈1.00)");
        assert!(summary(doubled, &[same]).starts_with("more time for each instruction (≈0.25"));
        assert!(summary(doubled, &[(CPU_TIME, 1000.0, 1010.0)]).starts_with("more waiting"));
        let calls = [same, ("syscalls", 1.0, 5.0), ("write-calls", 1.0, 5.0)];
        assert_eq!(summary(doubled, &calls), "more write calls (1 → 5)");
    }

    #[test]
    fn a_count_that_is_estimated_or_differs_between_processes_is_marked() {
        let twice = [("allocations", 1.0, 11.0), ("allocations", 1.0, 12.0)];
        assert_eq!(summary([1000.0, 2000.0], &twice), "more allocations (≈1 → ≈11)");

        let mut entry = entry(&[(TIME, 1000.0, 2000.0), (INSTRUCTIONS, 4000.0, 9000.0)]);
        let mean = cyclometer::Reason::new(cyclometer::Cause::Imprecise, "a mean");
        let candidate = &mut entry.figures[1].readings[1];
        *candidate = candidate.clone().map(|value| value.clone().weaken(mean.clone()));
        let movement = Movement::of(&entry, &Criteria::default(), Extent::Everything).unwrap();
        let summary = Kind::summary(&Counters::of(&entry).kinds(&movement)).unwrap();
        assert_eq!(summary, "more instructions (≈4,000 → ≈9,000)");
    }

    #[test]
    fn a_counter_that_is_too_small_or_does_not_repeat_is_not_named() {
        let small = [("allocations", 1.0, 2.0), ("page-faults", 900.0, 950.0), ("cache-misses", 9e6, 1.0)];
        assert_eq!(summary([1e6, 2e6], &small), "");
        assert_eq!(summary([1e6, 2e6], &[(INSTRUCTIONS, 4000.0, 4000.0)]), "");
        assert_eq!(summary([100.0, 200.0], &[("page-faults", 0.0, 1.0), ("page-faults", 0.0, 0.0)]), "");
    }
}
