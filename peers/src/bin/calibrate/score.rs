//! Verdicts, counted.

use std::collections::BTreeMap;

/// What one tool said of one body or command.
pub struct Said {
    pub name: String,
    pub verdict: String,
    pub seconds: f64,
}

#[derive(Default)]
pub struct Score(pub Vec<Said>);

impl Score {
    /// How often it gave one of `verdicts`.
    pub fn count(&self, verdicts: &[&str]) -> usize {
        self.0.iter().filter(|said| verdicts.contains(&said.verdict.as_str())).count()
    }

    pub fn share(&self, verdicts: &[&str]) -> f64 {
        self.count(verdicts) as f64 / self.0.len() as f64
    }

    /// The share of `verdicts` for each body.
    pub fn shares(&self, verdicts: &[&str]) -> BTreeMap<&str, f64> {
        let share = |name: &str| {
            let own: Vec<&Said> = self.0.iter().filter(|said| said.name == name).collect();
            own.iter().filter(|said| verdicts.contains(&said.verdict.as_str())).count() as f64
                / own.len() as f64
        };
        self.0.iter().map(|said| (said.name.as_str(), share(&said.name))).collect()
    }

    pub fn longest(&self) -> f64 {
        self.0.iter().map(|said| said.seconds).fold(0.0, f64::max)
    }

    pub fn print(&self, tool: &str, condition: &str) {
        let counts =
            ["slower", "faster", "same", "inconclusive"].map(|verdict| self.count(&[verdict]).to_string());
        let mean = self.0.iter().map(|said| said.seconds).sum::<f64>() / self.0.len() as f64;
        println!(
            "| {tool} | {condition} | {} | {} | {mean:.2} | {:.2} |",
            self.0.len(),
            counts.join(" | "),
            self.longest()
        );
    }
}
