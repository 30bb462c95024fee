//! Profiling the benchmarks of bench executables.

use std::path::{Path, PathBuf};
use std::time::Duration;

use cyclometer::{Cause, Reason};
use cyclometer_bench::engine::{Address, Contest, Match, Program};
use cyclometer_compare::{Comparison, Entry, INSTRUCTIONS};
use cyclometer_profile::MemoryAccesses;
use cyclometer_profile::engine::diff::{self, Difference, HotSpots, Project};

use super::search::{Method, Patience, search};
use super::{
    Counters, Explanation, Explanations, Extent, Finding, Kind, Movement, built_at, contained, keep_edited,
};
use crate::compare::Progress;
use crate::meter::{Measured, Meter};

/// Unless all are asked for. A change to a shared function can slow hundreds of benchmarks in one way.
const MOST_EXPLAINED: usize = 10;

/// For each benchmark's memory accesses.
const TIME_FOR_ACCESSES: Duration = Duration::from_secs(1);

/// A count that one pair of processes shows and the next does not is put down to chance.
const COUNTING_ROUNDS: usize = 2;

pub(crate) struct Profiler<'a> {
    contest: &'a Contest,
    meter: Meter,
}

/// One benchmark on both sides.
struct Subject<'a> {
    programs: [&'a Program; 2],
    address: Address,
    roots: &'a [Option<PathBuf>; 2],
}

impl<'a> Profiler<'a> {
    pub(crate) fn new(contest: &'a Contest) -> Self {
        Self { contest, meter: Meter::new(contest.time_limit()) }
    }

    pub(crate) fn benchmarks(&self, program: &Program) -> Result<Vec<Address>, Reason> {
        self.meter.benchmarks(program)
    }

    /// By time, or by instructions where time cannot be sampled.
    pub(crate) fn hot_spots(
        &mut self,
        program: &Program,
        address: &Address,
        root: &Path,
    ) -> Result<Finding<HotSpots>, Reason> {
        contained(|| {
            let mut measure = |method| self.measure((method, Patience::Usual), &[program], address, None);
            let measured =
                measure(Method::Sample).or_else(|reason| measure(Method::Count).map_err(|_| reason))?;
            let costs = diff::hot_spots(&measured.sides[0].side(project(program, Some(root))));
            Ok(Finding { costs, source: measured.source.to_owned(), notes: measured.notes })
        })
    }

    /// With the iterations that they are of.
    pub(crate) fn accesses(
        &self,
        program: &Program,
        address: &Address,
    ) -> Result<Finding<(MemoryAccesses, u64)>, Reason> {
        contained(|| {
            let (accesses, iterations, note) = self.meter.accesses(program, address, TIME_FOR_ACCESSES)?;
            let source = accesses.origin().name().to_owned();
            Ok(Finding { costs: (accesses, iterations), source, notes: note.into_iter().collect() })
        })
    }

    /// `roots` hold each side's sources, where that is known. `None` if nothing is to be explained.
    pub(crate) fn explain(
        &mut self,
        comparison: &Comparison,
        matches: &[Match],
        roots: &[Option<PathBuf>; 2],
        extent: Extent,
    ) -> Option<Explanations> {
        if extent == Extent::Nothing {
            return None;
        }
        let entries = &comparison.entries;
        let movement = |(index, entry)| Some((index, Movement::of(entry, &comparison.criteria, extent)?));
        let mut moved: Vec<(usize, Movement)> = entries.iter().enumerate().filter_map(movement).collect();
        moved.sort_by(|(_, a), (_, b)| b.change.total_cmp(&a.change));

        let progress = Progress::new(self.contest.is_quiet);
        let mut rosters = vec![None; matches.len()];
        let mut explanations: Explanations = entries.iter().map(|_| None).collect();
        for (place, (index, movement)) in moved.iter().enumerate() {
            progress.show("explaining", place as f64 / moved.len() as f64);
            let subject = if place < MOST_EXPLAINED || extent == Extent::Everything {
                self.locate(&entries[..=*index], matches, &mut rosters, roots)
            } else {
                let text = format!("only the {MOST_EXPLAINED} largest changes are profiled by default");
                Err(Reason::new(Cause::NotCounted, text).with_remedy("add --explain, or a filter"))
            };
            explanations[*index] = Some(match subject {
                Ok(subject) => self.explain_one(&subject, &entries[*index], movement),
                Err(reason) => Explanation {
                    kinds: Counters::of(&entries[*index]).kinds(movement),
                    finding: Err(reason),
                },
            });
        }
        Some(explanations)
    }

    /// Finds the last of `entries`. Two suites of one executable may use one name, and keep their order.
    fn locate<'s>(
        &self,
        entries: &[Entry],
        matches: &'s [Match],
        rosters: &mut [Option<Result<Vec<Address>, Reason>>],
        roots: &'s [Option<PathBuf>; 2],
    ) -> Result<Subject<'s>, Reason> {
        let name = &entries[entries.len() - 1].name;
        let namesakes = entries.iter().filter(|entry| entry.name == *name).count() - 1;
        for (each, roster) in matches.iter().zip(rosters) {
            if let ([Some(baseline), Some(candidate)], Some(name)) =
                (&each.sides, name.strip_prefix(&each.prefix))
            {
                let roster = roster.get_or_insert_with(|| self.benchmarks(candidate)).clone()?;
                if let Some(address) = roster.into_iter().filter(|one| one.name == name).nth(namesakes) {
                    return Ok(Subject { programs: [baseline, candidate], address, roots });
                }
            }
        }
        Err(Reason::new(Cause::Failed, "the executable no longer lists this benchmark")
            .with_remedy("register the same cases in the same order on every run"))
    }

    fn explain_one(&mut self, subject: &Subject<'_>, entry: &Entry, movement: &Movement) -> Explanation {
        let kinds = self.counters(subject, entry, movement).kinds(movement);
        let counts = entry.figure(INSTRUCTIONS).into_iter().flat_map(|figure| &figure.readings);
        let expected = counts.filter_map(|reading| Some(reading.value().amount()?.as_f64())).reduce(f64::max);
        let methods = movement.methods(kinds.iter().any(Kind::is_in_the_kernel));
        let finding = search(methods, movement, |method, patience| {
            contained(|| self.difference((method, patience), subject, movement, expected))
        });
        Explanation { kinds, finding }
    }

    /// The entry's own, and those that only show the kind of change. A failure leaves the latter out.
    fn counters(&self, subject: &Subject<'_>, entry: &Entry, movement: &Movement) -> Counters {
        let mut counters = Counters::of(entry);
        let wanted = Counters::wanted(!movement.do_instructions_account());
        let wanted: Vec<&str> = wanted.into_iter().filter(|name| entry.figure(name).is_none()).collect();
        let count = |program: &Program| {
            let limits = ["--instructions=off", "--count-time=300ms"].map(Into::into);
            let program = Program { args: [&program.args[..], &limits].concat(), ..program.clone() };
            self.contest.count(&program, &subject.address, &wanted).ok()
        };
        for _ in 0..COUNTING_ROUNDS {
            let [Some(before), Some(after)] = subject.programs.map(count) else { break };
            before.iter().zip(&after).for_each(|(before, after)| counters.add_readings([before, after]));
        }
        counters
    }

    fn difference(
        &mut self,
        (method, patience): (Method, Patience),
        subject: &Subject<'_>,
        movement: &Movement,
        expected: Option<f64>,
    ) -> Result<Finding<Difference>, Reason> {
        let Measured { source, sides, mut notes } =
            self.measure((method, patience), &subject.programs, &subject.address, expected)?;
        let side =
            |side: usize| sides[side].side(project(subject.programs[side], subject.roots[side].as_deref()));
        let mut costs = diff::compare(&side(0), &side(1), movement.time.filter(|_| method == Method::Sample));
        if movement.could_be_placement() {
            notes.extend(keep_edited(&mut costs));
        }
        Ok(Finding { costs, source: source.to_owned(), notes })
    }

    fn measure(
        &mut self,
        (method, patience): (Method, Patience),
        programs: &[&Program],
        address: &Address,
        expected: Option<f64>,
    ) -> Result<Measured, Reason> {
        let budget: Duration = self.contest.budget().max(Contest::default().budget());
        let budget = budget.mul_f64(method.share_of_budget(patience));
        match method {
            Method::Count => self.meter.count(programs, address, expected, budget),
            Method::Sample => self.meter.sample(programs, address, budget),
        }
    }
}

fn project(program: &Program, root: Option<&Path>) -> Project {
    Project { root: root.map(Path::to_owned), copies: Vec::new(), built_at: built_at(&program.path) }
}
