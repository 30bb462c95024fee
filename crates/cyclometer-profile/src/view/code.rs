//! A place in the code as plain data, for the reports that have no call tree.

use std::fmt;

use cyclometer_output::Json;

use super::text::{Layout, fitted};
use super::{NamedProfile, Place, Site, Subject};
use crate::profile::StackId;

/// A source line, or as much of it as the symbols tell. It displays as `FILE:LINE`, or else as its function.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[non_exhaustive]
pub struct CodePlace {
    /// Demangled. Code with no symbol is `[unknown in MODULE]+OFFSET`.
    pub function: String,
    /// The file name of its executable or library.
    pub module: Option<String>,
    /// As the compiler recorded it.
    pub file: Option<String>,
    /// From 1.
    pub line: Option<u32>,
}

impl CodePlace {
    pub(crate) fn of(named: &NamedProfile, site: Option<&Site>) -> Self {
        let Some(&Site { function, place, .. }) = site else {
            return Self { function: Subject::Nowhere.name(named), module: None, file: None, line: None };
        };
        let (subject, file, line) = match place {
            Place::Line(file, line) => {
                (Subject::Function(function), Some(named.file(file).into()), Some(line))
            }
            _ => (Subject::Place(place), None, None),
        };
        Self {
            function: subject.name(named),
            module: named.module_name(function).map(String::from),
            file,
            line,
        }
    }

    /// Adds its keys to an object.
    #[doc(hidden)]
    pub fn fields(&self, json: Json) -> Json {
        json.with("function", self.function.as_str())
            .with("module", self.module.as_deref())
            .with("file", self.file.as_deref())
            .with("line", self.line)
    }

    /// The line, which may be empty, and the function.
    pub(crate) fn cells(&self, layout: &Layout) -> [String; 2] {
        let line =
            self.file.as_ref().zip(self.line).map(|(file, line)| format!("{}:{line}", layout.path(file)));
        [line.unwrap_or_default(), fitted(&self.function).into_owned()]
    }

    /// The line if it is known, or else the function.
    pub(crate) fn label(&self, layout: &Layout) -> String {
        let [line, function] = self.cells(layout);
        if line.is_empty() { function } else { line }
    }
}

impl fmt::Display for CodePlace {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.file.as_ref().zip(self.line) {
            Some((file, line)) => write!(formatter, "{file}:{line}"),
            None => formatter.write_str(&self.function),
        }
    }
}

impl NamedProfile {
    /// The site that pays for a stack's samples, and its depth: the user's nearest line, or else the innermost.
    pub fn payer(&self, stack: Option<StackId>) -> Option<(usize, &Site)> {
        let user = self.walk(stack).enumerate().find(|(_, site)| !site.is_standard);
        user.filter(|(_, user)| user.can_pay()).or_else(|| self.walk(stack).enumerate().next())
    }
}
