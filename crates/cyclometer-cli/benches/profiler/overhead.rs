//! How much slower a program runs while it is sampled at 1 kHz with DWARF stacks.
//!
//! Whole runs differ by more than the point that is at stake. So three copies of the workload, one bare and
//! one under each recorder, take turns of some milliseconds on one CPU. Processes differ too, so there are
//! many such sets. A recorder's own work counts only as far as it delays the program.

use std::io::{BufRead, BufReader, Write};
use std::process::{Child, ChildStdout, Command, Stdio};

use anyhow::{Context, Result, ensure};

use crate::{Bench, CYCLOMETER, median};

const SETS: usize = 21;
const WARM_UP_ROUNDS: usize = 6;
const ROUNDS: usize = 48;
const ORDERS: [[usize; 3]; 6] = [[0, 1, 2], [1, 2, 0], [2, 0, 1], [2, 1, 0], [1, 0, 2], [0, 2, 1]];

struct Worker {
    child: Child,
    answers: BufReader<ChildStdout>,
}

impl Worker {
    fn start(mut command: Command) -> Result<Self> {
        let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null()).spawn()?;
        let answers = BufReader::new(child.stdout.take().context("no pipe")?);
        Ok(Self { child, answers })
    }

    fn nanoseconds(&mut self) -> Result<f64> {
        self.child.stdin.as_mut().context("no pipe")?.write_all(b"\n")?;
        let mut answer = String::new();
        self.answers.read_line(&mut answer)?;
        answer.trim().parse().context("the workload did not answer")
    }
}

fn first_allowed_cpu() -> Result<String> {
    let status = std::fs::read_to_string("/proc/self/status")?;
    let list =
        status.lines().find_map(|line| line.strip_prefix("Cpus_allowed_list:")).context("no CPU list")?;
    Ok(list.trim().chars().take_while(char::is_ascii_digit).collect())
}

/// Our overhead and perf's, in percent.
fn set(bench: &Bench, cpu: &str) -> Result<(f64, f64)> {
    let mut workers = Vec::new();
    for mut command in
        [bench.command("env"), bench.record(CYCLOMETER, 1000, "ours"), bench.record("perf", 1000, "perfs")]
    {
        command.args(["taskset", "-c", cpu, &bench.workload]);
        workers.push(Worker::start(command)?);
    }
    let mut rounds = Vec::new();
    for order in ORDERS.iter().cycle().take(WARM_UP_ROUNDS + ROUNDS) {
        let mut times = [0.0; 3];
        for &index in order {
            times[index] = workers[index].nanoseconds()?;
        }
        rounds.push(times);
    }
    for worker in &mut workers {
        ensure!(worker.child.wait()?.success(), "a recording failed");
    }
    let overhead = |index: usize| {
        median(rounds[WARM_UP_ROUNDS..].iter().map(|times| 100.0 * (times[index] / times[0] - 1.0)))
    };
    Ok((overhead(1), overhead(2)))
}

pub(crate) fn measure(bench: &mut Bench) -> Result<()> {
    let cpu = first_allowed_cpu()?;
    let sets: Vec<_> = (0..SETS).map(|_| set(bench, &cpu)).collect::<Result<_>>()?;
    let (ours, perfs) = (median(sets.iter().map(|set| set.0)), median(sets.iter().map(|set| set.1)));
    let mut excesses: Vec<f64> = sets.iter().map(|(ours, perfs)| ours - perfs).collect();
    excesses.sort_by(f64::total_cmp);
    // The 6th and the 16th of 21 hold the true median with 97% confidence.
    let detail =
        format!("{ours:.1}%, perf {perfs:.1}%; interval {:.2} to {:.2}", excesses[5], excesses[SETS - 6]);
    bench.judge("overhead at 1 kHz, points above perf's", median(excesses), 1.0, detail);
    Ok(())
}
