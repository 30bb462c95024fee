//! Where the result of a comparison goes.

use std::io::Write;

use cyclometer::Host;
use cyclometer_compare::Comparison;
use cyclometer_output::{Destination, Json, document};

use crate::exit::Exit;

#[derive(clap::Args, Default)]
#[command(next_help_heading = "Output", about = None, long_about = None)]
pub(crate) struct Outputs {
    /// Write JSON to FILE; with - to standard output, moving the table to standard error
    #[arg(long, value_name = "FILE")]
    pub(crate) json: Option<Destination>,

    /// Write Markdown, as for a pull request's comment
    #[arg(long, value_name = "FILE")]
    pub(crate) markdown: Option<Destination>,
}

impl Outputs {
    /// Finds a bad destination before any long work.
    pub(crate) fn check(&self) -> anyhow::Result<()> {
        let on_stdout = self.destinations().filter(|destination| destination.is_stdout());
        anyhow::ensure!(on_stdout.count() < 2, "only one document can go to standard output");
        Ok(self.destinations().try_for_each(Destination::check)?)
    }

    fn destinations(&self) -> impl Iterator<Item = &Destination> {
        [&self.json, &self.markdown].into_iter().flatten()
    }

    /// `extend` adds the keys of one form of comparison to the JSON document.
    pub(crate) fn publish(
        &self,
        comparison: &Comparison,
        extend: impl FnOnce(Json) -> Json,
    ) -> anyhow::Result<Exit> {
        let json = extend(comparison.json(document(&Host::current())));
        self.write(&comparison.text(), &comparison.markdown(), &json)?;
        Ok(Exit(comparison.exit_code().into()))
    }

    /// Tries every destination, so that one that fails does not lose the others.
    pub(super) fn write(&self, text: &str, markdown: &str, json: &Json) -> anyhow::Result<()> {
        let shown = if self.destinations().any(Destination::is_stdout) {
            let _ = std::io::stderr().write_all(text.as_bytes());
            Ok(())
        } else {
            Destination::from("-").write(text)
        };
        let json = self.json.as_ref().map_or(Ok(()), |file| file.write(&format!("{json}\n")));
        let markdown = self.markdown.as_ref().map_or(Ok(()), |file| file.write(markdown));
        Ok(shown.and(json).and(markdown)?)
    }
}
