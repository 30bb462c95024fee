//! The flags of `cyclometer audit`.

use std::path::PathBuf;

use cyclometer_audit::{Chip, Options, Rule};
use cyclometer_output::Destination;

use super::mac;

const EXAMPLES: &str = "\
Examples:
  cyclometer audit src build/app
  cyclometer audit --deny --sarif audit.sarif .
  cyclometer audit --deny=page-size,mmap-offset --allow cache-line .
  cyclometer audit --profile perf.data
  cyclometer audit --out audit --run --template time-profiler,leaks -- ./app
  cyclometer audit -p 1234

A comment `cyclometer: allow(RULE)` accepts a finding on its line or, if it stands alone, on the next.
The exit status is 0, or 2 for bad input. With --deny it is 1 for a finding, and 3 if a file could not
be read.";

/// Check source, binaries and profiles for what breaks or slows on Apple Silicon
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub(crate) struct Args {
    /// Files and directories [default: the current one, unless a program or a profile is given]
    #[arg(value_name = "PATH")]
    paths: Vec<PathBuf>,

    /// The oldest chip that must run the program
    #[arg(long, value_name = "CHIP", default_value = "m1")]
    oldest: Chip,

    /// Also audit what .gitignore leaves out
    #[arg(long)]
    no_ignore: bool,

    /// Do not report these rules
    #[arg(long, value_name = "RULES", value_delimiter = ',')]
    allow: Vec<Rule>,

    /// Fail on any finding, or on those of these rules
    #[arg(long, value_name = "RULES", value_delimiter = ',', num_args = 0..=1, require_equals = true)]
    deny: Option<Vec<Rule>>,

    /// Write the report as JSON to FILE; with - to standard output
    #[arg(long, value_name = "FILE")]
    json: Option<Destination>,

    /// Write it as Markdown
    #[arg(long, value_name = "FILE")]
    markdown: Option<Destination>,

    /// Write the findings as SARIF, for code scanning
    #[arg(long, value_name = "FILE")]
    sarif: Option<Destination>,

    /// Keep the report in all three forms in this directory, with any traces
    #[arg(long, value_name = "DIR")]
    pub(super) out: Option<PathBuf>,

    #[command(flatten)]
    pub(super) mac: mac::Args,
}

#[derive(Clone, Copy)]
pub(super) enum Form {
    Json,
    Markdown,
    Sarif,
}

impl Form {
    pub(super) fn flag(self) -> &'static str {
        ["--json", "--markdown", "--sarif"][self as usize]
    }
}

impl Args {
    pub(super) fn paths(&self) -> anyhow::Result<Vec<PathBuf>> {
        for path in &self.paths {
            if let Err(error) = path.metadata() {
                let is_rule = self.deny.is_some()
                    && path.to_string_lossy().split(',').all(|name| name.parse::<Rule>().is_ok());
                let hint = if is_rule {
                    format!("; to deny a rule, write --deny={}", path.display())
                } else {
                    String::new()
                };
                anyhow::bail!("cannot read {path:?}: {error}{hint}");
            }
        }
        Ok(if self.paths.is_empty() && !self.mac.has_subject() {
            vec![".".into()]
        } else {
            self.paths.clone()
        })
    }

    pub(super) fn options(&self) -> Options {
        Options { oldest: self.oldest, includes_ignored: self.no_ignore, allowed: self.allow.clone() }
    }

    pub(super) fn has_gate(&self) -> bool {
        self.deny.is_some()
    }

    pub(super) fn denies(&self, rule: Rule) -> bool {
        self.deny.as_ref().is_some_and(|rules| rules.is_empty() || rules.contains(&rule))
    }

    pub(super) fn documents(&self) -> Vec<(Form, Destination)> {
        let forms = [
            (Form::Json, &self.json, "audit.json"),
            (Form::Markdown, &self.markdown, "audit.md"),
            (Form::Sarif, &self.sarif, "audit.sarif"),
        ];
        let mut documents = Vec::new();
        for (form, asked, name) in forms {
            let kept = self.out.as_ref().map(|out| Destination::from(out.join(name)));
            let kept = kept.filter(|kept| asked.as_ref().is_none_or(|asked| !asked.is_same_place(kept)));
            documents.extend(asked.iter().cloned().chain(kept).map(|destination| (form, destination)));
        }
        documents
    }
}
