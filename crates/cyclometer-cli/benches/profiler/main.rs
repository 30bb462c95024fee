//! `record` and `report` beside perf, in one run, each figure against its target.
//!
//! It takes a few minutes and 600 MB of temporary files. Name parts to run only those: `startup`,
//! `overhead`, `report`.

mod overhead;
mod report;

use std::process::{Command, ExitCode, Stdio};
use std::time::Instant;

use anyhow::{Context, Result, ensure};
use cyclometer_testkit::Scratch;

const CYCLOMETER: &str = env!("CARGO_BIN_EXE_cyclometer");

struct Bench {
    scratch: Scratch,
    workload: String,
    misses: u32,
}

impl Bench {
    fn new() -> Result<Self> {
        let scratch = Scratch::new();
        let (source, workload) = (scratch.file("workload.rs"), scratch.file("workload"));
        std::fs::write(&source, include_str!("workload.rs"))?;
        run(Command::new("rustc").args(["--edition=2021", "-Copt-level=3", "-g", &source, "-o", &workload]))?;
        Ok(Self { scratch, workload, misses: 0 })
    }

    /// perf keeps its copies of binaries in the scratch directory, and fetches none.
    fn command(&self, program: &str) -> Command {
        let mut command = Command::new(program);
        command.env("HOME", self.scratch.path()).env("DEBUGINFOD_URLS", "").stdin(Stdio::null());
        command
    }

    /// The two take the same flags. The command to record comes next.
    fn record(&self, recorder: &str, frequency: u32, file: &str) -> Command {
        let mut command = self.command(recorder);
        command.args(["record", "--call-graph", "dwarf", "-F", &frequency.to_string()]);
        command.args(["-o", &self.scratch.file(file), "--"]);
        command
    }

    fn judge(&mut self, what: &str, figure: f64, target: f64, detail: String) {
        let is_met = figure <= target;
        self.misses += u32::from(!is_met);
        let verdict = if is_met { "ok" } else { "MISS" };
        println!("{verdict:<4} {what:<44} {figure:>7.3}, at most {target:<5} {detail}");
    }
}

/// Returns its seconds.
fn run(command: &mut Command) -> Result<f64> {
    let start = Instant::now();
    let output = command.stdout(Stdio::null()).output().with_context(|| format!("{command:?}"))?;
    ensure!(output.status.success(), "{command:?} failed: {}", String::from_utf8_lossy(&output.stderr));
    Ok(start.elapsed().as_secs_f64())
}

fn median(values: impl IntoIterator<Item = f64>) -> f64 {
    cyclometer_compare::median(&mut Vec::from_iter(values))
}

fn startup(bench: &mut Bench) -> Result<()> {
    let seconds = |recorder| {
        run(bench.command(recorder).args(["record", "-o", &bench.scratch.file("true"), "--", "true"]))
    };
    let pairs: Vec<_> =
        (0..7).map(|_| Ok((seconds(CYCLOMETER)?, seconds("perf")?))).collect::<Result<_>>()?;
    let (ours, perfs) = (median(pairs.iter().map(|pair| pair.0)), median(pairs.iter().map(|pair| pair.1)));
    let detail = format!("{:.0} ms, perf {:.0} ms", ours * 1e3, perfs * 1e3);
    bench.judge("record -- true, of perf's time", ours / perfs, 0.1, detail);
    Ok(())
}

fn main() -> Result<ExitCode> {
    let (flags, chosen): (Vec<_>, Vec<_>) = std::env::args().skip(1).partition(|word| word.starts_with('-'));
    if !flags.iter().any(|flag| flag == "--bench") {
        return Ok(ExitCode::SUCCESS);
    }
    let is_chosen = |part: &str| chosen.is_empty() || chosen.iter().any(|word| word == part);
    let mut bench = Bench::new()?;
    if run(bench.record("perf", 1000, "true").arg("true")).is_err() {
        println!("SKIPPED: `perf record` does not work here");
        return Ok(ExitCode::SUCCESS);
    }
    if is_chosen("startup") {
        startup(&mut bench)?;
    }
    if is_chosen("overhead") {
        overhead::measure(&mut bench)?;
    }
    if is_chosen("report") {
        report::measure(&mut bench)?;
    }
    Ok(if bench.misses == 0 { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}
