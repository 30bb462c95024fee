//! Which benchmarks each side has.

use cyclometer_compare::{Entry, Status};

use super::{Bout, Contest, Match};
use crate::options::UsageError;
use crate::worker::{Address, Errand, Printing, Program, Reply, WORKER_FLAG, Worker};

/// The candidate's cases in their order, and then those that only the baseline has.
pub(super) fn draw_up(contest: &Contest, each: &Match) -> Result<Vec<Bout>, UsageError> {
    let list =
        |side: &Option<Program>| side.as_ref().map_or(Ok(Vec::new()), |program| list(contest, program));
    let (old, new) = (list(&each.sides[0])?, list(&each.sides[1])?);
    let mut bouts = Vec::new();
    let mut add = |address: &Address, status, positions| {
        let entry = Entry::new(format!("{}{}", each.prefix, address.name), status);
        bouts.push(Bout::new(entry, [address.clone(), address.clone()], positions));
    };
    for (position, (address, is_workload)) in new.iter().enumerate() {
        match old.iter().position(|(known, _)| known == address) {
            None => add(address, Status::Added, [0; 2]),
            Some(before) if *is_workload || old[before].1 => {
                add(address, Status::Skipped("a workload runs once, so it has no pairs".to_owned()), [0; 2]);
            }
            Some(before) => add(address, Status::Compared, [before, position]),
        }
    }
    for (address, _) in old.iter().filter(|(address, _)| !new.iter().any(|(known, _)| known == address)) {
        add(address, Status::Removed, [0; 2]);
    }
    Ok(bouts)
}

/// Each case, and whether it is a workload.
fn list(contest: &Contest, program: &Program) -> Result<Vec<(Address, bool)>, UsageError> {
    let path = &program.path;
    // Any other program might do anything with our arguments.
    match program.is_bench_executable() {
        Ok(true) => {}
        Ok(false) => {
            let needs = "it must use cyclometer-bench or cyclometer-criterion, with `harness = false`";
            return Err(UsageError(format!("{path:?} is not a bench executable: {needs}")));
        }
        Err(error) => return Err(UsageError(format!("cannot read {path:?}: {error}"))),
    }
    let replies = Worker::start(program, Errand::List, Printing::Discarded)
        .and_then(|worker| worker.finish(&[], contest.deadline()))
        .map_err(|reason| UsageError(format!("{path:?} did not list its benchmarks: {}", reason.text())))?;
    if !replies.contains(&Reply::Number(0)) {
        return Err(UsageError(format!("{path:?} is not a bench executable: it ran no suite")));
    }
    let case = |reply| match reply {
        Reply::Benchmark(address) => Some((address, false)),
        Reply::Workload(address) => Some((address, true)),
        _ => None,
    };
    Ok(replies.into_iter().filter_map(case).collect())
}

impl Program {
    /// Whether the file holds the harness. It is not run to find out.
    pub fn is_bench_executable(&self) -> std::io::Result<bool> {
        if !self.path.metadata()?.is_file() {
            return Ok(false);
        }
        let bytes = std::fs::read(&self.path)?;
        Ok(bytes.windows(WORKER_FLAG.len()).any(|window| window == WORKER_FLAG.as_bytes()))
    }
}
