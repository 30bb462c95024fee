//! One report in three forms. Each section brings its blocks for people and its keys for scripts.

use std::fmt::Write;

use cyclometer::Host;
use cyclometer_output::{Json, Table, document, markdown_text, printable};

pub(super) struct Report {
    pub(super) sections: Vec<Section>,
    pub(super) summary: Option<String>,
}

pub(super) struct Section {
    pub(super) title: String,
    /// With none, the section is in the JSON only.
    pub(super) blocks: Vec<Block>,
    pub(super) json: Vec<(&'static str, Json)>,
}

pub(super) enum Block {
    Paragraph(String),
    /// In a detail, code is between backquotes.
    Item {
        heading: String,
        code: Option<String>,
        details: Vec<(&'static str, String)>,
    },
    Table(Table),
}

impl Report {
    fn shown(&self) -> impl Iterator<Item = &Section> {
        self.sections.iter().filter(|section| !section.blocks.is_empty())
    }

    pub(super) fn text(&self) -> String {
        let mut parts = Vec::new();
        for section in self.shown() {
            parts.push(format!("== {} ==\n", printable(&section.title)));
            parts.extend(section.blocks.iter().map(Block::text));
        }
        parts.extend(self.summary.iter().map(|summary| format!("{}\n", printable(summary))));
        parts.join("\n")
    }

    pub(super) fn markdown(&self) -> String {
        let mut parts = vec!["# Apple Silicon audit\n".to_owned()];
        parts.extend(self.summary.iter().map(|summary| markdown_text(summary) + "\n"));
        for section in self.shown() {
            parts.push(format!("## {}\n", markdown_text(&section.title)));
            parts.extend(section.blocks.iter().map(Block::markdown));
        }
        parts.join("\n")
    }

    pub(super) fn json(&self) -> Json {
        let keys = self.sections.iter().flat_map(|section| &section.json);
        keys.fold(document(&Host::current()), |json, (key, value)| json.with(key, value.clone()))
    }
}

impl Block {
    fn text(&self) -> String {
        match self {
            Self::Paragraph(text) => format!("{}\n", printable(text)),
            Self::Table(table) => table.to_string(),
            Self::Item { heading, code, details } => {
                let mut text = format!("{}\n", printable(heading));
                text.extend(code.iter().map(|code| format!("    | {}\n", printable(code))));
                for (name, detail) in details {
                    let _ = writeln!(text, "    {name}: {}", printable(detail));
                }
                text
            }
        }
    }

    fn markdown(&self) -> String {
        match self {
            Self::Paragraph(text) => markdown_text(text) + "\n",
            Self::Table(table) => table.markdown(),
            Self::Item { heading, code, details } => {
                let mut text = format!("### {}\n\n", markdown_text(heading));
                // Unlike a fence, an indent cannot be closed by what is in it.
                text.extend(code.iter().map(|code| format!("    {}\n\n", printable(code))));
                for (name, detail) in details {
                    let _ = writeln!(text, "- {}: {}", markdown_text(name), with_code_spans(detail));
                }
                text
            }
        }
    }
}

/// A user's backquote may unbalance ours, and then all is plain text.
fn with_code_spans(text: &str) -> String {
    let parts: Vec<&str> = text.split('`').collect();
    let is_balanced = parts.len() % 2 == 1 && !text.contains("``");
    let shown = |(index, part): (usize, &&str)| {
        if index % 2 == 1 { format!("`{}`", printable(part)) } else { markdown_text(part) }
    };
    if is_balanced { parts.iter().enumerate().map(shown).collect() } else { markdown_text(text) }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_balanced_code_is_left_unescaped() {
        assert_eq!(with_code_spans("use `a<b>`, not <i>"), "use `a<b>`, not \\<i\\>");
        assert_eq!(with_code_spans("run `x '`<i>'`"), "run \\`x '\\`\\<i\\>'\\`");
        assert_eq!(with_code_spans("`a``<i>`"), "\\`a\\`\\`\\<i\\>\\`");
    }
}
