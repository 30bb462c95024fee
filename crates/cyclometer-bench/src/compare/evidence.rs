//! What the counters say about a change in time, and where they came from.

use cyclometer::{Cause, Reading, Reason};
use cyclometer_compare::placement::{self, UNMOVED};
use cyclometer_compare::{Basis, Entry, Figure, INSTRUCTIONS, TIME};

use crate::instructions::{COUNTED_ONCE, OVER_THE_FIRST};

/// Of the change in time, for instructions that did move.
const SMALLEST_EXPLAINING_SHARE: f64 = 0.1;
const ELSEWHERE: &str = "look at memory access, branches, the kernel, waiting, or where the code lies";
/// A body slower than this spends its time in the kernel or on memory, which placing does not touch.
const SLOWEST_PLACED_NS_AN_INSTRUCTION: f64 = 1.0;
/// Seen between two copies of one executable, for as long as they stayed cached.
const LARGEST_PAGES_EFFECT: f64 = 0.02;

/// Says so when time moved and instructions did not, and withdraws a verdict that needs no change in the
/// code to explain it. `turn_iterations` is given if the sides' code may lie at different addresses.
#[inline(never)]
pub(super) fn weigh(entry: &mut Entry, turn_iterations: Option<u64>) {
    let (Some(time), Some(instructions)) = (entry.figure(TIME), entry.figure(INSTRUCTIONS)) else { return };
    let (Some(moved), Some(counted)) = (time.change, instructions.change) else { return };
    if !time.verdict.has_moved() {
        return;
    } else if counted.best.0.abs() >= UNMOVED {
        let is_unexplained = counted.best.0 / moved.best.0 < SMALLEST_EXPLAINING_SHARE;
        return entry
            .remarks
            .extend(is_unexplained.then(|| format!("instructions do not explain the time: {ELSEWHERE}")));
    } else if is_equal_once(instructions) {
        let remark = "time moved but one iteration's instructions did not; to count more, raise --count-time";
        return entry.remarks.push(remark.to_owned());
    }
    let could_be_placement = placement::reach(entry).contains(&moved.best.0)
        && placement::ns_an_instruction(entry, 0) <= SLOWEST_PLACED_NS_AN_INSTRUCTION
        && turn_iterations.is_some_and(|timed| iterations_counted(instructions) >= timed);
    let (text, remedy) = match time.basis {
        Basis::Unpaired => (
            "time moved but instructions did not, and unpaired runs cannot tell that from the machine's mood",
            "pair the runs with `cyclometer bench --against`",
        ),
        _ if could_be_placement => (
            "time moved but instructions did not, and by no more than the placing of code alone can cause",
            "judge by --metric instructions, or build both sides with aligned code",
        ),
        _ => return entry.remarks.push(format!("time moved but instructions did not: {ELSEWHERE}")),
    };
    if let Some(time) = entry.figures.iter_mut().find(|figure| figure.name() == TIME) {
        time.object(Reason::new(Cause::Imprecise, text).with_remedy(remedy));
    }
}

/// Whether it shows no change, but only for one iteration.
pub(super) fn is_equal_once(figure: &Figure) -> bool {
    let is_once =
        |reading: &Reading| reading.value().reason().is_some_and(|why| why.text().contains(COUNTED_ONCE));
    figure.readings.iter().any(is_once) && figure.change.is_some_and(|change| change.best.0.abs() < UNMOVED)
}

/// For an entry whose processes ran on the page cache's copy of their code.
pub(super) fn suspect_pages(entry: &mut Entry) {
    let size = |metric| Some(entry.figure(metric)?.change?.best.0.abs());
    let is_slight =
        entry.verdict(TIME).has_moved() && size(TIME).is_some_and(|size| size <= LARGEST_PAGES_EFFECT);
    if is_slight && size(INSTRUCTIONS).is_none_or(|size| size < UNMOVED) {
        entry.remarks.push(
            "where an executable's cached pages lie can cause this much, and here they stay put".into(),
        );
    }
}

/// A count over fewer iterations than a turn has could have missed rare, costly ones.
fn iterations_counted(instructions: &Figure) -> u64 {
    let counted = |side: usize| {
        let (_, rest) = instructions.readings[side].scope().subject().split_once(OVER_THE_FIRST)?;
        rest.split(' ').next()?.parse().ok()
    };
    counted(0).unwrap_or(u64::MAX).min(counted(1).unwrap_or(u64::MAX))
}

/// A line for each metric's source. A metric that decides nothing, and that no entry could compare for one
/// and the same reason, gets a line in place of its column.
#[inline(never)]
pub(super) fn sources(entries: &mut [Entry], deciding: &[&str]) -> Vec<String> {
    let (mut lines, mut dropped) = (Vec::new(), Vec::new());
    for figure in entries.iter().flat_map(|entry| &entry.figures) {
        let (name, reading) = (figure.name(), &figure.readings[1]);
        let is_alike = |other: &Figure| other.change.is_none() && other.objection == figure.objection;
        let line = match &figure.objection {
            _ if figure.change.is_some() => {
                format!("{name}: {}; {}", reading.source(), crate::report::shared_scope(reading))
            }
            Some(reason)
                if !deciding.contains(&name)
                    && entries.iter().filter_map(|entry| entry.figure(name)).all(is_alike) =>
            {
                dropped.push(name.to_owned());
                format!("unavailable: {name}: {reason}")
            }
            _ => continue,
        };
        if !lines.contains(&line) {
            lines.push(line);
        }
    }
    for entry in entries {
        entry.figures.retain(|figure| !dropped.iter().any(|name| name == figure.name()));
    }
    lines
}

#[cfg(test)]
mod tests {
    use cyclometer::{Amount, Scope, Unit, Value};
    use cyclometer_compare::{Criteria, Status, Trial};

    use super::*;

    /// One in which 1,000 ns become `time`.
    fn entry(time: f64, instructions: [u64; 2], scope: &'static str) -> Entry {
        let reading = |name, count| {
            Reading::new(name, Value::Exact(Amount::Count(count)), Unit::Events, "test", Scope::of(scope))
        };
        let criteria = Criteria::default();
        let mut trial = Trial::new(criteria.rule(TIME, 1));
        (0..16).for_each(|_| trial.push(1000.0, time));
        let mut entry = Entry::new("a", Status::Compared);
        entry.figures.push(trial.figure([reading(TIME, 0), reading(TIME, 0)]));
        entry.figures.push(Figure::once(
            instructions.map(|count| reading(INSTRUCTIONS, count)),
            true,
            criteria.margin,
        ));
        entry
    }

    /// The verdict, and whether anything was said.
    fn weighed(
        time: f64,
        instructions: [u64; 2],
        scope: &'static str,
        turn: Option<u64>,
    ) -> (&'static str, bool) {
        let mut entry = Entry { is_serial: true, ..entry(time, instructions, scope) };
        weigh(&mut entry, turn);
        (entry.verdict(TIME).name(), !entry.remarks.is_empty() || entry.figures[0].objection.is_some())
    }

    #[test]
    fn only_a_change_that_placement_explains_loses_its_verdict() {
        assert_eq!(weighed(1030.0, [5000, 5000], "all", Some(200)), ("inconclusive", true));
        assert_eq!(weighed(1030.0, [5000, 5100], "all", Some(200)), ("slower", false));
        assert_eq!(weighed(1000.0, [5000, 5000], "all", Some(200)), ("same", false));
        let kept = [
            weighed(1300.0, [5000, 5000], "all", Some(200)),
            weighed(1030.0, [50, 50], "all", Some(200)),
            weighed(1030.0, [5000, 5000], "all", None),
            weighed(1030.0, [5000, 5000], "all, over the first 2 iterations", Some(200)),
        ];
        assert_eq!(weighed(1400.0, [5000, 5050], "all", Some(200)), ("slower", true));
        assert_eq!(kept, [("slower", true); 4]);
    }

    #[test]
    fn one_iteration_withdraws_no_verdict() {
        let mut entry = entry(1030.0, [5000, 5000], "all");
        let once = Reason::new(Cause::Imprecise, COUNTED_ONCE);
        let candidate = &mut entry.figures[1].readings[1];
        *candidate = candidate.clone().map(|value| value.weaken(once.clone()));
        weigh(&mut entry, Some(1));
        assert_eq!((entry.verdict(TIME).name(), entry.remarks.len()), ("slower", 1));
    }

    #[test]
    fn placement_may_double_the_time_of_a_loop_that_is_tight_on_either_side() {
        let verdict = |time, instructions| weighed(time, [instructions; 2], "all", Some(200)).0;
        assert_eq!([verdict(2010.0, 20_000), verdict(495.0, 20_000)], ["inconclusive"; 2]);
        assert_eq!([verdict(2200.0, 20_000), verdict(1900.0, 7000)], ["slower"; 2]);
        assert_eq!([verdict(450.0, 20_000), verdict(550.0, 4000)], ["faster"; 2]);
        assert_eq!([verdict(1900.0, 10_000), verdict(550.0, 5000)], ["inconclusive"; 2]);

        let mut threaded = entry(1900.0, [20_000; 2], "all");
        weigh(&mut threaded, Some(200));
        assert_eq!(threaded.verdict(TIME).name(), "slower");
    }

    #[test]
    fn shared_pages_are_suspected_only_of_a_slight_change_in_time_alone() {
        let is_suspected = |time, instructions| {
            let mut entry = entry(time, [5000, instructions], "all");
            suspect_pages(&mut entry);
            !entry.remarks.is_empty()
        };
        assert!(is_suspected(1015.0, 5000) && is_suspected(985.0, 5000));
        assert!(!is_suspected(1015.0, 5075) && !is_suspected(1030.0, 5000) && !is_suspected(1000.0, 5000));
    }
}
