//! Counters for both sides. Each round is a fresh pair of processes that count what is still open.
//!
//! A count can be exact within a process and still differ between processes, as it does with a random
//! hash seed. So a change is called exact only once further rounds have repeated it.

use std::time::{Duration, Instant};

use cyclometer::{Cause, Reading, Reason, Value};
use cyclometer_compare::{Dice, Figure, TIME, Trial};
use cyclometer_output::Json;

use super::evidence::is_equal_once;
use super::stored::jitter;
use super::{Arena, Bout, Contest, SIDES, Stored};
use crate::instructions::preceded;
use crate::metrics::{catalog, unmeasured};
use crate::worker::{Address, Errand, Printing, Program, Reply, Request, Worker};

const ROUNDS_TO_SHOW: usize = 2;
const ROUNDS_TO_DECIDE: usize = 3;

/// How the counting of one bout stands.
#[derive(Clone, Default)]
struct Account {
    spent: Duration,
    failure: Option<Reason>,
}

/// Adds a figure for each counter to each bout that is on.
#[inline(never)]
pub(super) fn count(arena: &Arena<'_>, bouts: &mut [Bout]) {
    let mut metrics = deciding(arena);
    let mut accounts = rounds(arena, bouts, &metrics, (0..bouts.len()).collect());
    // Equal counts can withdraw a verdict on time, and one iteration is too little to rest that on.
    metrics.push(catalog::INSTRUCTIONS);
    for index in 0..bouts.len() {
        if bouts[index].entry.verdict(TIME).has_moved()
            && figures(arena, &bouts[index]).iter().any(is_equal_once)
        {
            let first_try = std::mem::take(&mut bouts[index].counts);
            let account = rounds(arena, bouts, &metrics, vec![index]).swap_remove(index);
            let is_counted =
                |figure: &Figure| figure.name() == catalog::INSTRUCTIONS && figure.change.is_some();
            if figures(arena, &bouts[index]).iter().any(is_counted) {
                accounts[index] = account;
            } else {
                bouts[index].counts = first_try;
            }
        }
    }
    for (bout, account) in bouts.iter_mut().zip(accounts).filter(|(bout, _)| bout.is_on()) {
        let mut figures = figures(arena, bout);
        if let Some(reason) = account.failure {
            if figures.is_empty() {
                let missing = |name| Figure::unmeasured([(); 2].map(|()| unmeasured(name, reason.clone())));
                let others = deciding(arena).into_iter().filter(|name| *name != catalog::INSTRUCTIONS);
                figures.extend([catalog::INSTRUCTIONS].into_iter().chain(others).map(missing));
            } else {
                bout.entry.remarks.push(reason.text().to_owned());
            }
        }
        bout.entry.figures.extend(figures);
    }
}

/// Counts the `open` bouts until each has enough. Gives an account for every bout.
fn rounds(arena: &Arena<'_>, bouts: &mut [Bout], metrics: &[&str], mut open: Vec<usize>) -> Vec<Account> {
    let mut accounts = vec![Account::default(); bouts.len()];
    loop {
        open.retain(|index| {
            let (bout, account) = (&bouts[*index], &accounts[*index]);
            bout.is_on() && account.failure.is_none() && wants_more(arena, bout, account.spent)
        });
        if open.is_empty() {
            return accounts;
        }
        round(arena, bouts, metrics, &mut accounts, &open);
    }
}

/// If a side fails, each half is tried again, so that only the bout at fault goes without.
#[inline(never)]
fn round(arena: &Arena<'_>, bouts: &mut [Bout], metrics: &[&str], accounts: &mut [Account], open: &[usize]) {
    let first = &bouts[open[0]];
    arena.progress.show(&format!("count {} of", first.counts.len() + 1), &first.entry.name);
    let started = Instant::now();
    let mut found = [Vec::new(), Vec::new()];
    for side in Dice::default().order(2) {
        let addresses: Vec<&Address> = open.iter().map(|index| &bouts[*index].addresses[side]).collect();
        match count_side(arena.contest, arena.programs[side], metrics, &addresses) {
            Ok(rows) => found[side] = rows,
            Err(reason) if open.len() == 1 => {
                accounts[open[0]].failure =
                    Some(preceded(&format!("counting the {} failed: ", SIDES[side]), &reason));
                return;
            }
            Err(_) => {
                return open
                    .chunks(open.len().div_ceil(2))
                    .for_each(|half| round(arena, bouts, metrics, accounts, half));
            }
        }
    }
    let [baselines, candidates] = found;
    for (&index, (baseline, candidate)) in open.iter().zip(baselines.into_iter().zip(candidates)) {
        accounts[index].spent += started.elapsed() / open.len() as u32;
        let pair = [baseline, candidate];
        match pair.iter().enumerate().find_map(|(side, row)| Some((side, row.error.clone()?))) {
            Some((side, error)) => {
                bouts[index].entry.status = arena.contest.blame(side, &Reason::new(Cause::Failed, error));
            }
            None => bouts[index].counts.push(pair),
        }
    }
}

fn deciding<'a>(arena: &Arena<'a>) -> Vec<&'a str> {
    arena.contest.criteria.deciding().into_iter().filter(|metric| *metric != TIME).collect()
}

impl Contest {
    /// Each of `metrics`, for one benchmark in a fresh process.
    pub fn count(
        &self,
        program: &Program,
        address: &Address,
        metrics: &[&str],
    ) -> Result<Vec<Reading>, Reason> {
        let rows = count_side(self, program, metrics, &[address])?;
        Ok(metrics.iter().map(|metric| rows[0].reading(metric)).collect())
    }
}

/// One row for each address.
#[inline(never)]
fn count_side(
    contest: &Contest,
    program: &Program,
    metrics: &[&str],
    addresses: &[&Address],
) -> Result<Vec<Stored>, Reason> {
    let mut orders: Vec<Request> = metrics.iter().map(|name| Request::Metric((*name).into())).collect();
    orders.extend(addresses.iter().map(|address| Request::Select((*address).clone())));
    // A benchmark may use up the time limit both natively and under callgrind.
    let deadline =
        Instant::now() + contest.time_limit().max(Duration::from_secs(60)) * (1 + addresses.len() as u32);
    let replies = Worker::start(program, Errand::Count, Printing::Discarded)?.finish(&orders, deadline)?;
    let mut rows = Vec::new();
    for reply in replies {
        if let Reply::Counted(session, text) = reply {
            rows.extend(
                Json::parse(&text).ok().and_then(|json| Stored::read(&json)).map(|row| (session, row)),
            );
        }
    }
    let mut found = Vec::new();
    for address in addresses {
        let row = rows.iter().find(|(session, row)| *session == address.session && row.name == address.name);
        let absent = || Reason::new(Cause::Failed, format!("it left out {:?}", address.name));
        found.push(row.ok_or_else(absent)?.1.clone());
    }
    Ok(found)
}

fn wants_more(arena: &Arena<'_>, bout: &Bout, spent: Duration) -> bool {
    let (contest, rounds) = (arena.contest, bout.counts.len());
    let Some([first, _]) = bout.counts.first() else { return true };
    let has_time = spent + spent / rounds as u32 <= contest.budget();
    first.metrics(&deciding(arena)).iter().any(|metric| {
        let series = Series::of(arena, bout, metric);
        match &series.first {
            None => false,
            Some(_) if series.is_steady => rounds < series.rounds_to_confirm,
            Some(_) if !series.is_deciding => false,
            Some(_) if series.trial.is_too_short() => has_time || contest.may_overrun(),
            Some(_) => has_time && !series.trial.is_settled(),
        }
    })
}

fn figures(arena: &Arena<'_>, bout: &Bout) -> Vec<Figure> {
    let Some([first, second]) = bout.counts.first() else { return Vec::new() };
    let margin = arena.contest.criteria.margin;
    let figure = |metric: &String| {
        let series = Series::of(arena, bout, metric);
        let is_confirmed = series.is_steady && series.trial.pairs() >= series.rounds_to_confirm;
        match series.first {
            None => Figure::unmeasured([first.reading(metric), second.reading(metric)]),
            Some(readings) if is_confirmed || !series.is_deciding => {
                let error = jitter(&readings[0]);
                Figure::once(readings, is_confirmed, margin).blurred(error, margin)
            }
            Some(readings) => series.trial.figure(readings),
        }
    };
    first.metrics(&deciding(arena)).iter().map(figure).collect()
}

/// One metric over the rounds so far.
struct Series {
    /// Absent if the sides cannot be compared.
    first: Option<[Reading; 2]>,
    trial: Trial,
    /// Every round gave each side the same exact count.
    is_steady: bool,
    rounds_to_confirm: usize,
    is_deciding: bool,
}

impl Series {
    #[inline(never)]
    fn of(arena: &Arena<'_>, bout: &Bout, metric: &str) -> Self {
        let criteria = &arena.contest.criteria;
        let is_deciding = criteria.deciding().contains(&metric);
        let trial = Trial::new(criteria.rule(metric, arena.entries));
        let mut series = Self { first: None, trial, is_steady: true, rounds_to_confirm: 1, is_deciding };
        for round in &bout.counts {
            let readings = [round[0].reading(metric), round[1].reading(metric)];
            let amounts = readings.each_ref().map(|reading| reading.value().amount());
            let (true, [Some(baseline), Some(candidate)]) = (Figure::can_compare(&readings), amounts) else {
                return Self { first: None, ..series };
            };
            series.trial.push(baseline.as_f64(), candidate.as_f64());
            let first = series.first.get_or_insert_with(|| readings.clone());
            let is_same = |side: usize| match (first[side].value(), readings[side].value()) {
                (Value::Exact(before), Value::Exact(now)) => {
                    (now.as_f64() - before.as_f64()).abs() <= before.as_f64() * jitter(&first[side]).0
                }
                _ => false,
            };
            series.is_steady &= is_same(0) && is_same(1);
            // Two processes that agree have confirmed each other, and one suite's table shows its counts as they are.
            series.rounds_to_confirm = match (is_deciding, baseline == candidate || arena.is_one_suite) {
                (true, _) => ROUNDS_TO_DECIDE,
                (false, true) => 1,
                (false, false) => ROUNDS_TO_SHOW,
            };
        }
        series
    }
}
