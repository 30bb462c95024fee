//! Where the result of a comparison goes.

use std::path::Path;

use std::io::Write;

use cyclometer::Host;
use cyclometer_compare::{Comparison, Layout};
use cyclometer_output::{Destination, Json, Page, WriteError, document};

use crate::exit::Exit;
use crate::explain::{Explanations, Supplement};

#[derive(clap::Args, Default)]
#[command(next_help_heading = "Output", about = None, long_about = None)]
pub(crate) struct Outputs {
    /// Write JSON to FILE; with - to standard output, moving the table to standard error
    #[arg(long, value_name = "FILE")]
    pub(crate) json: Option<Destination>,

    /// Write Markdown, as for a pull request's comment
    #[arg(long, value_name = "FILE")]
    pub(crate) markdown: Option<Destination>,

    /// Write one self-contained page
    #[arg(long, value_name = "FILE")]
    pub(crate) html: Option<Destination>,
}

/// A result in each of its forms.
pub(super) struct Report {
    pub(super) title: String,
    pub(super) text: String,
    pub(super) markdown: String,
    pub(super) json: Json,
}

impl Outputs {
    /// Finds a bad destination before any long work.
    pub(crate) fn check(&self, inputs: &[&Path]) -> anyhow::Result<()> {
        let outputs = [("--json", &self.json), ("--markdown", &self.markdown), ("--html", &self.html)];
        Ok(Destination::check_all(&outputs.map(|(flag, file)| (flag, file.as_ref())), inputs)?)
    }

    fn destinations(&self) -> impl Iterator<Item = &Destination> {
        [&self.json, &self.markdown, &self.html].into_iter().flatten()
    }

    /// The verdicts are shown before `explain` is called. `extend` adds the keys of one form of comparison to
    /// the JSON document.
    pub(crate) fn publish(
        &self,
        comparison: &Comparison,
        explain: impl FnOnce() -> Option<Explanations>,
        extend: impl FnOnce(Json) -> Json,
    ) -> anyhow::Result<Exit> {
        let [baseline, candidate] = &comparison.sides;
        let (title, per) = match comparison.layout {
            Layout::Lines => (format!("{baseline} → {candidate}"), "iteration"),
            Layout::Blocks => (format!("commands against {baseline}"), "run"),
        };
        let json = extend(comparison.json(document(&Host::current())));
        let report = Report { title, text: comparison.text(), markdown: comparison.markdown(), json };
        self.write(report, |json| explain().map(|found| Supplement::explaining(json, found, per)))?;
        Ok(Exit(comparison.exit_code().into()))
    }

    /// Tries every destination, so that one that fails does not lose the others.
    pub(super) fn write(
        &self,
        report: Report,
        supplement: impl FnOnce(&mut Json) -> Option<Supplement>,
    ) -> anyhow::Result<()> {
        let Report { title, text, markdown, mut json } = report;
        let is_stdout_taken = self.destinations().any(Destination::is_stdout);
        let shown = show(&text, is_stdout_taken);
        let supplement = supplement(&mut json).unwrap_or_default();
        let shown = shown.and(show(&supplement.text(), is_stdout_taken));

        let write = |file: &Option<Destination>, content: &dyn Fn() -> String| {
            file.as_ref().map_or(Ok(()), |file| file.write(&content()))
        };
        let text = text + &supplement.text();
        let page =
            || Page::new(&title, json.clone(), &text).surveyed().profiles(supplement.graphs()).to_string();
        Ok(shown
            .and(write(&self.json, &|| format!("{json}\n")))
            .and(write(&self.markdown, &|| markdown.clone() + &supplement.markdown()))
            .and(write(&self.html, &page))?)
    }
}

/// On standard output, unless a document goes there.
pub(crate) fn show(text: &str, is_stdout_taken: bool) -> Result<(), WriteError> {
    if !is_stdout_taken {
        return Destination::from("-").write(text);
    }
    let _ = std::io::stderr().write_all(text.as_bytes());
    Ok(())
}
