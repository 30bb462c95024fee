//! One run of a bench executable. Cases are offered one at a time and run at once, so that a case
//! may borrow what lives no longer than the offer.

use std::sync::atomic::{AtomicU32, Ordering};
use std::time::Instant;

use cyclometer::pin::Guard;
use cyclometer_output::printable;

use crate::compare::Keeper;
use crate::journal::{self, Blame};
use crate::metrics::{Selection, declared_readings};
use crate::options::{Options, Query, UsageError};
use crate::passes::Passes;
use crate::progress::Progress;
use crate::report::{self, Outputs, Report};
use crate::results::{Results, Row};
use crate::sample::{self, Meter};
use crate::worker::{Address, Errand, Reply, Request};
use crate::{Bencher, Case, Workload, allocator, bencher, sys, timing, worker, workload};

static SESSIONS_STARTED: AtomicU32 = AtomicU32::new(0);

/// Takes cases, does with each what the options ask, and reports.
pub struct Session {
    /// Its place among those of the process, by which a worker finds its counterpart.
    number: u32,
    options: Options,
    mode: Mode,
    /// Sorted.
    names: Vec<String>,
    results: Results,
    progress: Progress,
    has_failed: bool,
    /// The exit status that the last comparison asks for.
    gate_status: u8,
}

enum Mode {
    /// Collects the lines of the answer.
    List(Vec<String>),
    /// Runs each body with no apparatus: once, or for a profiler.
    Exercise {
        ran: usize,
    },
    Worker,
    /// A worker that only names its cases.
    Roster,
    Measure(Box<Measuring>),
}

struct Measuring {
    passes: Passes,
    /// Planned when the first workload comes.
    for_workloads: Option<Selection>,
    outputs: Outputs,
    keeper: Keeper,
    /// How many rows and windows the last report covered.
    reported: Option<(usize, usize)>,
}

impl Session {
    /// Checks the options against this machine. It ends the process after `--help` and `--list-metrics`.
    #[inline(never)]
    pub fn new(mut options: Options) -> Result<Self, UsageError> {
        let (number, mut results) = (SESSIONS_STARTED.fetch_add(1, Ordering::Relaxed), Results::default());
        let answer = |text: String| -> ! {
            report::print(&text);
            std::process::exit(0)
        };
        if options.query.is_none() {
            results.placement = options.contest.hold_pin()?.map(Guard::keep);
        }
        if let Some(errand) = options.errand {
            worker::begin(errand, &mut options);
        } else if let Some(lock) = std::env::var_os(worker::OWNER_VARIABLE) {
            sys::end_with_owner_of(lock.as_ref());
        }
        let mode = match options.query {
            _ if matches!(options.errand, Some(Errand::Serve { .. })) => Mode::Worker,
            _ if options.errand == Some(Errand::List) => Mode::Roster,
            Some(Query::Help) => answer(Options::help()),
            Some(Query::Metrics) => answer(report::metric_list(options)?),
            Some(Query::Cases | Query::Labels) => Mode::List(Vec::new()),
            None if options.profile_time.is_some() || options.wants_test || !options.wants_bench => {
                Mode::Exercise { ran: 0 }
            }
            None => Mode::Measure(Box::new(Measuring {
                passes: options.contest.check().and_then(|()| Passes::new(&options))?,
                keeper: Keeper::open(&options.baselines, number, &mut results.warnings)?,
                for_workloads: None,
                outputs: Outputs::open(&options)?,
                reported: None,
            })),
        };
        let progress = Progress::new(options.is_quiet || !matches!(mode, Mode::Measure(_)));
        Ok(Self {
            number,
            options,
            mode,
            names: Vec::new(),
            results,
            progress,
            has_failed: false,
            gate_status: 0,
        })
    }

    /// Adds a line to the report's header.
    pub fn provenance(&mut self, line: &str) {
        self.results.provenance.push(line.to_owned());
    }

    /// Adds a warning to the report's header, once.
    pub fn warn(&mut self, text: &str) {
        self.results.warn(text.to_owned());
    }

    /// Whether bodies are being run for a profiler.
    pub fn is_profiling(&self) -> bool {
        self.options.profile_time.is_some() && matches!(self.mode, Mode::Exercise { .. })
    }

    /// Offers a benchmark.
    #[inline(never)]
    pub fn benchmark(&mut self, mut case: Case, body: &mut dyn FnMut(&mut Bencher<'_>)) {
        if !self.admit(&mut case) {
            return;
        }
        let Self { options, results, .. } = self;
        match &mut self.mode {
            Mode::List(_) => {}
            Mode::Worker => {
                case.pace = options.pace.or(case.pace);
                worker::offer(self.number, case, body);
            }
            Mode::Roster => {
                worker::send(&Reply::Benchmark(Address { session: self.number, name: case.name }))
            }
            Mode::Exercise { .. } => {
                let outcome = bencher::enter(&mut case, body, &mut |case, routine| {
                    let mut run = |iterations| sample::run(routine, iterations, Meter::Clock);
                    let Some(time) = options.profile_time else {
                        run(1);
                        return;
                    };
                    let (started, iterations) = (Instant::now(), timing::warm_up(&case.pace, &mut run));
                    timing::spend(time.saturating_sub(started.elapsed()), &case.pace, iterations, &mut run);
                });
                self.say_outcome(&case, outcome);
            }
            Mode::Measure(measuring) => {
                let _blame = Blame::on(&case.name);
                let mut measurement = None;
                let outcome = bencher::enter(&mut case, body, &mut |case, routine| {
                    measurement = Some(measuring.passes.measure(options, case, routine, results));
                });
                // A panic may have left it on.
                allocator::set_counting(false);
                let mut measurement = measurement.filter(|_| outcome.is_ok() && case.skip.is_none());
                if let Some(measured) = &mut measurement {
                    let declared = declared_readings(&case, &measured.timing.median(), 1, &measured.readings);
                    measured.readings.extend(declared);
                }
                // A worker's parent takes what it says for the cause of its end.
                match (&measurement, &outcome) {
                    _ if options.errand.is_some() => {}
                    (Some(own), _) => journal::measured(&case.name, &[&[own.time()], &own.readings]),
                    (None, Err(error)) => journal::finished(&case.name, error),
                    (None, Ok(())) => {}
                }
                self.has_failed |= outcome.is_err();
                results.rows.push(Row { case, measurement, error: outcome.err() });
            }
        }
    }

    pub(crate) fn workload(&mut self, mut case: Case, body: &mut dyn FnMut(&mut Workload<'_>)) {
        if !self.admit(&mut case) {
            return;
        }
        match &mut self.mode {
            Mode::List(_) | Mode::Worker => {}
            Mode::Roster => worker::send(&Reply::Workload(Address { session: self.number, name: case.name })),
            Mode::Exercise { .. } => {
                let outcome = workload::exercise(&mut case, body);
                self.say_outcome(&case, outcome);
            }
            Mode::Measure(measuring) => {
                let selection = measuring.for_workloads.get_or_insert_with(|| {
                    Selection::new(&self.options, true).unwrap_or_else(|error| error.exit())
                });
                let _blame = Blame::on(&case.name);
                case.pace = self.options.pace.or(case.pace);
                let first = self.results.windows.len();
                self.has_failed |= workload::measure(&case, body, selection, &mut self.results).is_err();
                for window in &self.results.windows[first..] {
                    let lists = [window.wall.as_slice(), &window.decomposition, &window.totals];
                    journal::measured(&window.name, &lists);
                }
            }
        }
    }

    /// Makes the name unique, and says whether the case is to run.
    #[inline(never)]
    fn admit(&mut self, case: &mut Case) -> bool {
        let given = case.name.clone();
        for repeat in 2.. {
            if let Err(place) = self.names.binary_search(&case.name) {
                self.names.insert(place, case.name.clone());
                break;
            }
            case.name = format!("{given}#{repeat}");
        }
        if matches!(self.mode, Mode::Worker) {
            return true;
        }
        if self.options.errand == Some(Errand::Count) {
            return worker::orders()
                .contains(&Request::Select(Address { session: self.number, name: case.name.clone() }));
        }
        // A listed name has its control codes escaped, and nextest hands that form back.
        let is_listed = self.options.exact && self.options.selects(&printable(&case.name));
        if !is_listed && !self.options.selects(&case.name) {
            return false;
        }
        if case.name != given {
            self.results.warn(format!("two cases are named {given:?}; the later one is {:?}", case.name));
        }
        match &mut self.mode {
            Mode::List(lines) if self.options.query == Some(Query::Labels) => {
                for (key, _) in &case.labels {
                    if !lines.contains(key) {
                        lines.push(key.clone());
                    }
                }
            }
            Mode::List(lines) => lines.push(format!("{}: benchmark", case.name)),
            _ => self.progress.show("measuring", &case.name),
        }
        true
    }

    fn say_outcome(&mut self, case: &Case, outcome: Result<(), String>) {
        if let Mode::Exercise { ran } = &mut self.mode {
            *ran += 1;
        }
        self.has_failed |= outcome.is_err();
        let verdict = match (outcome, &case.skip) {
            (Err(error), _) => format!("FAILED: {error}"),
            (Ok(()), Some(reason)) => format!("ignored, {reason}"),
            (Ok(()), None) => "ok".to_owned(),
        };
        report::print(&format!("test {} ... {}\n", printable(&case.name), printable(&verdict)));
    }

    /// Finishes and shows the cases offered since the last call, and writes the documents for all.
    /// Gives the exit status.
    pub fn report(&mut self) -> u8 {
        match &mut self.mode {
            Mode::Worker | Mode::Roster => {}
            Mode::List(lines) => {
                lines.drain(..).for_each(|line| report::print(&format!("{}\n", printable(&line))))
            }
            Mode::Exercise { ran: 0 } => {}
            Mode::Exercise { ran } => {
                let verdict = if self.has_failed { "FAILED" } else { "ok" };
                report::print(&format!(
                    "\ntest result: {verdict}. {} run; pass --bench to measure\n",
                    std::mem::take(ran)
                ));
            }
            Mode::Measure(_) => {
                if let Err(error) = self.report_measurements() {
                    error.show();
                    return 2;
                }
            }
        }
        if self.has_failed { 1 } else { self.gate_status }
    }

    #[inline(never)]
    fn report_measurements(&mut self) -> Result<(), UsageError> {
        let Self { number, options, mode: Mode::Measure(measuring), results, progress, .. } = self else {
            return Ok(());
        };
        let Measuring { passes, for_workloads, outputs, keeper, reported } = &mut **measuring;
        let so_far = (results.rows.len(), results.windows.len());
        let earlier = reported.replace(so_far);
        if earlier == Some(so_far) {
            return Ok(());
        }
        let (first_row, first_window) = earlier.unwrap_or_default();
        passes.ladder.count_in_workers(options, *number, results, first_row, progress);
        progress.clear();
        if options.errand.is_some() {
            let counted = |row| Reply::Counted(*number, report::stored(row).to_string());
            results.rows[first_row..].iter().for_each(|row| worker::send(&counted(row)));
            return Ok(());
        }
        let report = Report::new(options, results, (&passes.selection, for_workloads.as_ref()));
        report.since(first_row, first_window).show();
        journal::reported();

        let has_rivals = results.rows.iter().any(|row| row.case.rival.is_some());
        let comparison = keeper.compare(options, &report.json()).or_else(|| {
            (has_rivals || !options.contest.criteria.limits.is_empty()).then(|| {
                options.contest.within_suite(
                    *number,
                    &results.rows,
                    &|name| self.names.iter().any(|own| own == name),
                    progress,
                )
            })
        });
        progress.clear();
        journal::reported();
        let concluded = comparison.as_ref().and_then(|outcome| outcome.as_ref().ok());
        if let Some(comparison) = concluded {
            report.say(&format!("\n{}", comparison.text()));
            self.gate_status = comparison.exit_code();
        }
        let saved = keeper.save(options, report.json(), self.gate_status);
        if let Ok(Some(warning)) = &saved {
            report.say(&format!("warning: {}\n", printable(warning)));
        }
        outputs.write(&report, concluded).and(saved).map_err(UsageError)?;
        comparison.transpose().map(drop)
    }
}
