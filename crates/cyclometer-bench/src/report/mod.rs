//! Rendering: the table for people, and the documents.

mod bencher;
mod csv;
mod header;
mod json;
mod listing;
mod sheet;

use std::fs::File;
use std::io::{ErrorKind, Write, stderr, stdout};

use cyclometer::Host;
use cyclometer_compare::Comparison;
use cyclometer_output::{Destination, Json, Page};

pub(crate) use self::header::shared_scope;
pub(crate) use self::json::benchmark as stored;
pub(crate) use self::listing::metric_list;
use self::sheet::Sheet;
use crate::metrics::Selection;
use crate::options::{Options, UsageError};
use crate::results::{Results, Row};
use crate::sys;
use crate::workload::Window;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Format {
    Json,
    Csv,
    Markdown,
    Html,
    Bencher,
}

impl Format {
    pub(crate) fn flag(self) -> &'static str {
        ["--json", "--csv", "--markdown", "--html", "--bencher"][self as usize]
    }

    pub(crate) fn extension(self) -> &'static str {
        match self {
            Self::Json => "json",
            Self::Csv => "csv",
            Self::Markdown => "md",
            Self::Html => "html",
            Self::Bencher => "bmf",
        }
    }
}

/// Results with all that is needed to explain them.
#[derive(Clone)]
pub(crate) struct Report<'a> {
    options: &'a Options,
    results: &'a Results,
    rows: &'a [Row],
    windows: &'a [Window],
    selection: &'a Selection,
    workload_selection: &'a Selection,
    host: Host,
}

impl<'a> Report<'a> {
    pub(crate) fn new(
        options: &'a Options,
        results: &'a Results,
        selections: (&'a Selection, Option<&'a Selection>),
    ) -> Self {
        Self {
            options,
            results,
            rows: &results.rows,
            windows: &results.windows,
            selection: selections.0,
            workload_selection: selections.1.unwrap_or(selections.0),
            host: Host::current(),
        }
    }

    pub(crate) fn since(&self, row: usize, window: usize) -> Self {
        Self { rows: &self.rows[row..], windows: &self.windows[window..], ..self.clone() }
    }

    /// Prints the tables.
    pub(crate) fn show(&self) {
        self.say(&Sheet::new(self).text());
        if self.options.libtest_lines {
            print(&listing::libtest_lines(self));
        }
    }

    /// Text for people gives way to libtest's lines on standard output.
    pub(crate) fn say(&self, text: &str) {
        if self.options.libtest_lines {
            let _ = stderr().write_all(text.as_bytes());
        } else {
            print(text);
        }
    }

    pub(crate) fn json(&self) -> Json {
        json::document(self)
    }

    fn render(&self, format: Format, comparison: Option<&Comparison>) -> String {
        let json = || comparison.into_iter().fold(self.json(), |json, each| each.json(json));
        match format {
            Format::Json => format!("{}\n", json()),
            Format::Html => {
                let text = Sheet::new(self).text() + &comparison.map(Comparison::text).unwrap_or_default();
                let program = std::env::current_exe().unwrap_or_default();
                let stem = program.file_stem().unwrap_or_default().to_string_lossy();
                // Cargo puts a hash after the target's name, in which it leaves no dash.
                Page::new(stem.split('-').next().unwrap_or_default(), json(), &text).surveyed().to_string()
            }
            Format::Csv => csv::document(self),
            Format::Markdown => {
                comparison.map(|each| each.markdown() + "\n").unwrap_or_default()
                    + &Sheet::new(self).markdown()
            }
            Format::Bencher => format!("{}\n", bencher::document(self)),
        }
    }
}

/// Where the documents go.
pub(crate) struct Outputs {
    documents: Vec<(Format, Destination)>,
    /// The real standard output, while whatever the bodies print goes to standard error.
    reserved: Option<File>,
}

impl Outputs {
    /// Finds out before any measuring whether the documents can be written.
    pub(crate) fn open(options: &Options) -> Result<Self, UsageError> {
        let mut reserved = None;
        for (_, destination) in &options.outputs {
            destination.check().map_err(|error| UsageError(error.to_string()))?;
            if destination.is_stdout() {
                let failed = |error| UsageError(format!("cannot take over standard output: {error}"));
                reserved = Some(sys::reserve_stdout().map_err(failed)?);
            }
        }
        Ok(Self { documents: options.outputs.clone(), reserved })
    }

    /// Writes every document even if one of them fails.
    pub(crate) fn write(
        &mut self,
        whole: &Report<'_>,
        comparison: Option<&Comparison>,
    ) -> Result<(), String> {
        let mut outcome = Ok(());
        for (format, destination) in &self.documents {
            let text = whole.render(*format, comparison);
            let written = match &mut self.reserved {
                Some(file) if destination.is_stdout() => match file.write_all(text.as_bytes()) {
                    Err(error) if error.kind() != ErrorKind::BrokenPipe => {
                        Err(format!("cannot write to standard output: {error}"))
                    }
                    _ => Ok(()),
                },
                _ => destination.write(&text).map_err(|error| error.to_string()),
            };
            outcome = outcome.and(written);
        }
        outcome
    }
}

/// Like `print!`, except that a closed pipe is no panic.
pub(crate) fn print(text: &str) {
    let _ = stdout().write_all(text.as_bytes()).and_then(|()| stdout().flush());
}
