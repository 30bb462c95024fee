//! Each thread's own figures from /proc, for where Linux lets a user open no counter, as Debian and Ubuntu do.

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;

use cyclometer::{Amount, Cause, ProcessId, Reason, ThreadId, Value};

use super::interval::{Row, RowId, Series};

/// The names of each figure.
const EVENTS: [&[&str]; 3] =
    [&["task-clock", "cpu-clock"], &["page-faults", "faults"], &["context-switches", "cs"]];
const TIME: usize = 0;

struct Account {
    name: String,
    figures: [Option<u64>; EVENTS.len()],
}

pub(super) struct Threads {
    pub(super) process: ProcessId,
    accounts: BTreeMap<ThreadId, Account>,
}

impl Threads {
    pub(super) fn of(process: ProcessId) -> Self {
        Self { process, accounts: BTreeMap::new() }
    }

    /// Begins the time that [`divide`](Self::divide) covers.
    pub(super) fn start(&mut self) {
        // Under Wine the path would lead to the host's files.
        let listed =
            fs::read_dir(format!("/proc/{}/task", self.process)).ok().filter(|_| cfg!(target_os = "linux"));
        let read = |entry: fs::DirEntry| {
            Some((ThreadId(entry.file_name().to_str()?.parse().ok()?), account(&entry.path())?))
        };
        self.accounts = listed.into_iter().flatten().flatten().filter_map(read).collect();
    }

    /// Divides the series that have a value and no parts among the threads, whose rows it gives.
    pub(super) fn divide(&mut self, series: &mut [Series]) -> Vec<Row> {
        let is_whole =
            |series: &&mut Series| series.values.len() == 1 && series.about.value().amount().is_some();
        let figure = |series: &Series| {
            EVENTS.iter().position(|names| names.iter().any(|name| name.eq_ignore_ascii_case(series.name())))
        };
        let wanted: Vec<_> =
            series.iter_mut().filter(is_whole).filter_map(|series| Some((figure(series)?, series))).collect();
        if wanted.is_empty() {
            return Vec::new();
        }
        let before = std::mem::take(&mut self.accounts);
        self.start();
        let lagging =
            Reason::new(Cause::Imprecise, "a running thread's time is brought up to date only at each tick");
        for (figure, series) in wanted {
            let change = |(thread, account): (&ThreadId, &Account)| {
                // One that was not there has started since.
                let start = before.get(thread).map_or(Some(0), |account| account.figures[figure])?;
                let value = Value::Exact(Amount::Count(account.figures[figure]?.checked_sub(start)?));
                Some((
                    RowId::Thread(*thread),
                    if figure == TIME { value.weaken(lagging.clone()) } else { value },
                ))
            };
            series.values.extend(self.accounts.iter().filter_map(change));
        }
        self.accounts.iter().map(|(thread, account)| Row::of_thread(*thread, &account.name)).collect()
    }
}

/// The columns are in proc_pid_stat(5).
fn account(directory: &Path) -> Option<Account> {
    let read = |name| Some(String::from_utf8_lossy(&fs::read(directory.join(name)).ok()?).into_owned());
    let (stat, status) = (read("stat")?, read("status")?);
    let (name, columns) = stat.split_once('(')?.1.rsplit_once(") ")?;
    let column = |index: usize| columns.split(' ').nth(index)?.parse::<u64>().ok();
    let faults = column(7).zip(column(9)).map(|(minor, major)| minor + major);
    let switches = status.lines().filter_map(|line| {
        line.split_once("voluntary_ctxt_switches:").filter(|(start, _)| !start.contains(':'))
    });
    let switches = switches.map(|(_, count)| count.trim().parse::<u64>().ok()).sum();
    let time = read("schedstat").and_then(|text| crate::sys::MainThread::from_schedstat(&text));
    Some(Account {
        name: name.to_owned(),
        figures: [time.map(|time| time.ran.as_nanos() as u64), faults, switches],
    })
}
