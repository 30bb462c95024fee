//! Asking each tool, at its defaults, whether the second executable is slower than the first.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Instant;

use peers::cargo::{Outcome, ROOT};
use serde_json::Value;

use crate::score::Said;

fn output(command: &mut Command) -> Outcome<(String, f64)> {
    let started = Instant::now();
    let output =
        command.output().map_err(|error| format!("cannot run {:?}: {error}", command.get_program()))?;
    if !output.status.success() {
        return Err(format!("{command:?} failed: {}", String::from_utf8_lossy(&output.stderr)).into());
    }
    Ok((String::from_utf8(output.stdout)?, started.elapsed().as_secs_f64()))
}

/// The `cyclometer` command, and where to keep its documents for a closer look.
pub struct Cyclometer {
    pub program: PathBuf,
    pub documents: PathBuf,
}

impl Cyclometer {
    pub fn benchmarks(&self, sides: [&Path; 2], instructions: &str, label: &str) -> Outcome<Vec<Said>> {
        let mut command = Command::new(&self.program);
        self.ask(command.args(["compare", "--instructions", instructions, "--bench"]).args(sides), label)
    }

    pub fn commands(&self, sides: &[String; 2], label: &str) -> Outcome<Vec<Said>> {
        self.ask(Command::new(&self.program).arg("compare").args(sides), label)
    }

    fn ask(&self, command: &mut Command, label: &str) -> Outcome<Vec<Said>> {
        let (text, seconds) = output(command.args(["--json", "-"]))?;
        std::fs::write(self.documents.join(format!("{label}.json")), &text)?;
        let said = |result: &Value| {
            Some(Said {
                name: result["name"].as_str()?.to_owned(),
                verdict: result["verdict"].as_str()?.to_owned(),
                seconds: result["spent_ns"].as_f64().map_or(seconds, |spent| spent / 1e9),
            })
        };
        let document: Value = serde_json::from_str(&text)?;
        let results = document["results"].as_array().and_then(|results| results.iter().map(said).collect());
        Ok(results.ok_or("cyclometer gave no verdicts")?)
    }
}

/// With no `baseline` to compare with, it saves one and says nothing.
pub fn criterion(program: &Path, has_baseline: bool) -> Outcome<Vec<Said>> {
    let mut command = Command::new(program);
    command.args([
        "--bench",
        "--noplot",
        if has_baseline { "--baseline" } else { "--save-baseline" },
        "calibration",
    ]);
    let (text, seconds) = output(command.env("CRITERION_HOME", format!("{ROOT}/target/criterion")))?;
    let sentences = [
        ("Performance has regressed", "slower"),
        ("Performance has improved", "faster"),
        ("Change within noise threshold", "same"),
        ("No change in performance detected", "same"),
    ];
    let verdict = |line: &str| sentences.iter().find(|(sentence, _)| line.contains(sentence));
    let verdicts: Vec<&str> = text.lines().filter_map(verdict).map(|(_, verdict)| *verdict).collect();
    let seconds = 2.0 * seconds / verdicts.len() as f64;
    Ok(verdicts
        .into_iter()
        .map(|verdict| Said { name: String::new(), verdict: verdict.to_owned(), seconds })
        .collect())
}

/// Its summary is read as a change if the ratio's ± leaves out 1.
pub fn hyperfine(sides: &[String; 2]) -> Outcome<Vec<Said>> {
    let file = format!("{ROOT}/target/hyperfine.json");
    let (_, seconds) = output(Command::new("hyperfine").args(["-N", "--export-json", &file]).args(sides))?;
    let document: Value = serde_json::from_slice(&std::fs::read(file)?)?;
    let figure =
        |side: usize, key: &str| document["results"][side][key].as_f64().ok_or("hyperfine gave no result");
    let ratio = figure(1, "mean")? / figure(0, "mean")?;
    let spread =
        ratio * (figure(0, "stddev")? / figure(0, "mean")?).hypot(figure(1, "stddev")? / figure(1, "mean")?);
    let verdict = match ratio - 1.0 {
        change if change > spread => "slower",
        change if change < -spread => "faster",
        _ => "inconclusive",
    };
    Ok(vec![Said { name: String::new(), verdict: verdict.to_owned(), seconds }])
}
