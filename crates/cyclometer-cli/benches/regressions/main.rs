//! How often `cyclometer bench --against` names the right line of a regression, and how quickly.
//!
//! Each regression is a revision of one small workspace. Name packages, regressions or controls to run only those.
//!
//! | Option | |
//! |---|---|
//! | `--cyclometer=FILE` | Tries this executable, in place of the one that cargo built |
//! | `--without-valgrind` | Hides valgrind, which leaves stepping and sampling |
//! | `--together` | Puts all regressions in one revision, which is built once |
//! | `--verbose` | Shows what the command printed |

mod cases;
mod office_cases;
mod shop;

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode};
use std::time::Instant;

use anyhow::{Context, Result, bail, ensure};
use serde_json::Value;

use cases::{CONTROLS, Control, Regression};
use shop::{BASE, Shop};

/// Each package is scored apart.
const SETS: [(&str, &[Regression]); 2] =
    [("shop", cases::REGRESSIONS), ("office", office_cases::REGRESSIONS)];

const LEAST_SHARE_OF_LINES: f64 = 0.8;
const LEAST_SHARE_OF_FUNCTIONS: f64 = 0.9;
const MOST_SECONDS: f64 = 10.0;

struct Trials {
    shop: Shop,
    cyclometer: PathBuf,
    search_path: OsString,
    is_verbose: bool,
}

/// How the first cause did.
struct Score {
    has_line: bool,
    has_function: bool,
    seconds: f64,
}

impl Trials {
    /// The document's results.
    fn compare(&self, package: &str, words: &[&str]) -> Result<(Vec<Value>, String)> {
        let mut command = Command::new(&self.cyclometer);
        command
            .args(["bench", "--against", BASE, "--json", "-", "-p", package])
            .args(words)
            .current_dir(&self.shop.root);
        command.env("PATH", &self.search_path).env_remove("CARGO_TARGET_DIR");
        let output = command.output().with_context(|| format!("cannot run {:?}", self.cyclometer))?;
        let printed = String::from_utf8_lossy(&output.stderr).into_owned();
        ensure!(output.status.success(), "{command:?} failed:\n{printed}");
        let document: Value = serde_json::from_slice(&output.stdout)?;
        Ok((document["results"].as_array().cloned().unwrap_or_default(), printed))
    }

    /// The results, and the seconds that they took once both sides were built.
    fn time(&self, package: &str, words: &[&str]) -> Result<(Vec<Value>, f64)> {
        self.compare(package, &["--exact", "no such benchmark"])?;
        let began = Instant::now();
        let (results, printed) = self.compare(package, words)?;
        if self.is_verbose {
            println!("{printed}");
        }
        Ok((results, began.elapsed().as_secs_f64()))
    }

    fn score(&self, package: &str, regression: &Regression) -> Result<Score> {
        let (results, seconds) = self.time(package, &["--exact", regression.benchmark])?;
        let result = results.first().context("nothing was compared")?;
        let (cause, explanation) = (&result["causes"][0], &result["explanation"]);
        let text = |value: &Value| value.as_str().unwrap_or("-").to_owned();
        let (function, file, number) = (text(&cause["function"]), text(&cause["file"]), &cause["line"]);

        let line = number.as_u64().and_then(|number| self.shop.line(&file, number as usize));
        let written = regression.edits.iter().flat_map(|edit| {
            edit.new.lines().map(str::trim).filter(|line| !edit.old.contains(line) && line.len() > 4).take(1)
        });
        let mut right = written.chain(regression.paying.iter().copied());
        let has_function = function.split("::").any(|name| regression.functions.contains(&name));
        let has_line = has_function && line.is_some_and(|line| right.any(|part| line.contains(part)));
        println!(
            "{:<4} {:<14} {seconds:>4.1} s  {} {:+.0}%  {file}:{number} {function}  [{}]",
            if has_line { "ok" } else { "MISS" },
            regression.name,
            text(&result["verdict"]),
            result["change"].as_f64().unwrap_or(f64::NAN) * 100.0,
            text(&explanation["summary"]),
        );
        Ok(Score { has_line, has_function, seconds })
    }

    /// Whether no benchmark got a cause.
    fn control(&self, package: &str, control: &Control) -> Result<bool> {
        self.shop.commit(control.name, control.rewrite, &[])?;
        let (results, seconds) = self.time(package, &["--explain"])?;
        let has_cause = |result: &&Value| result["causes"] != Value::Array(Vec::new());
        let blamed: Vec<&str> =
            results.iter().filter(has_cause).filter_map(|one| one["name"].as_str()).collect();
        let is_clean = blamed.is_empty() && !results.is_empty();
        println!(
            "{:<4} {:<14} {seconds:>4.1} s  {} of {} benchmarks have a cause {}",
            if is_clean { "ok" } else { "MISS" },
            control.name,
            blamed.len(),
            results.len(),
            blamed.join(" "),
        );
        Ok(is_clean)
    }
}

/// `PATH`, with each directory that has valgrind replaced by links to all else in it.
#[cfg(unix)]
fn path_without_valgrind(path: &OsString, links: &Path) -> Result<OsString> {
    let _ = std::fs::remove_dir_all(links);
    std::fs::create_dir_all(links)?;
    let mut directories = Vec::new();
    for directory in std::env::split_paths(path) {
        if !directory.join("valgrind").exists() {
            directories.push(directory);
            continue;
        }
        for entry in std::fs::read_dir(&directory)?.flatten().filter(|entry| entry.file_name() != "valgrind")
        {
            // An earlier directory's program stays.
            let _ = std::os::unix::fs::symlink(entry.path(), links.join(entry.file_name()));
        }
        directories.push(links.to_owned());
    }
    Ok(std::env::join_paths(directories)?)
}

#[cfg(not(unix))]
fn path_without_valgrind(path: &OsString, _: &Path) -> Result<OsString> {
    Ok(path.clone())
}

/// Whether the targets were met.
fn sum_up(scores: &[Score]) -> bool {
    let count = |is_right: fn(&Score) -> bool| scores.iter().filter(|score| is_right(score)).count();
    let (lines, functions, all) =
        (count(|score| score.has_line), count(|score| score.has_function), scores.len());
    let slowest = scores.iter().map(|score| score.seconds).fold(0.0, f64::max);
    println!(
        "the right line in {lines} of {all}, the right function in {functions}, in at most {slowest:.1} s"
    );
    lines as f64 >= LEAST_SHARE_OF_LINES * all as f64
        && functions as f64 >= LEAST_SHARE_OF_FUNCTIONS * all as f64
        && slowest <= MOST_SECONDS
}

fn main() -> Result<ExitCode> {
    let (flags, chosen): (Vec<_>, Vec<_>) = std::env::args().skip(1).partition(|word| word.starts_with('-'));
    if !flags.iter().any(|flag| flag == "--bench") {
        return Ok(ExitCode::SUCCESS);
    }
    let directory = Path::new(env!("CARGO_TARGET_TMPDIR")).join("regressions");
    let mut trials = Trials {
        shop: Shop::create(&directory)?,
        cyclometer: env!("CARGO_BIN_EXE_cyclometer").into(),
        search_path: std::env::var_os("PATH").unwrap_or_default(),
        is_verbose: false,
    };
    let mut are_together = false;
    for flag in &flags {
        match flag.split_once('=').unwrap_or((flag, "")) {
            ("--bench", "") => {}
            ("--cyclometer", file) => trials.cyclometer = std::path::absolute(file)?,
            ("--without-valgrind", "") => {
                trials.search_path = path_without_valgrind(&trials.search_path, &directory.join("programs"))?;
            }
            ("--together", "") => are_together = true,
            ("--verbose", "") => trials.is_verbose = true,
            _ => bail!("unknown option {flag}"),
        }
    }
    let mut is_met = true;
    for (package, regressions) in SETS {
        let is_chosen =
            |name: &str| chosen.is_empty() || chosen.iter().any(|word| word == name || word == package);
        if are_together {
            let edits: Vec<_> = regressions.iter().flat_map(|regression| regression.edits).collect();
            trials.shop.commit("together", str::to_owned, &edits)?;
        }
        let mut scores = Vec::new();
        for regression in regressions.iter().filter(|regression| is_chosen(regression.name)) {
            if !are_together {
                trials.shop.commit(regression.name, str::to_owned, &Vec::from_iter(regression.edits))?;
            }
            scores.push(trials.score(package, regression)?);
        }
        is_met &= scores.is_empty() || sum_up(&scores);
        for control in CONTROLS.iter().filter(|control| is_chosen(control.name)) {
            is_met &= trials.control(package, control)?;
        }
    }
    Ok(if is_met { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}
