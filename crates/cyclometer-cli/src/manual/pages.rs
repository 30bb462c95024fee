//! One command's help as a man page.

use std::io;

use clap::Command;
use clap_mangen::Man;
use clap_mangen::roff::{Roff, roman};

/// The date in each page's footer. It is fixed, so that packages build reproducibly.
const REVISED: &str = "2026-12-31";

/// As in `cyclometer-mem-record`.
pub(super) fn name(command: &Command) -> &str {
    command.get_display_name().unwrap_or(command.get_name())
}

pub(super) fn render(command: &Command) -> io::Result<String> {
    let man = Man::new(command.clone())
        .title(name(command).to_uppercase())
        .date(REVISED)
        .source(concat!("cyclometer ", env!("CARGO_PKG_VERSION")))
        .manual("User Commands");
    let mut page = Vec::new();
    man.render_title(&mut page)?;
    // A flag must not be hyphenated.
    Roff::new().control("nr", ["HY", "0"]).control("nh", []).to_writer(&mut page)?;
    man.render_name_section(&mut page)?;
    man.render_synopsis_section(&mut page)?;
    man.render_description_section(&mut page)?;
    man.render_options_section(&mut page)?;
    if command.has_subcommands() {
        man.render_subcommands_section(&mut page)?;
    }
    closing_sections(command).to_writer(&mut page)?;
    Ok(tidy(&String::from_utf8_lossy(&page)))
}

/// What follows the flags in `--help`. A block under a heading keeps its lines, which clap_mangen would
/// run together.
fn closing_sections(command: &Command) -> Roff {
    let mut roff = Roff::new();
    let mut is_in_notes = false;
    for block in command.get_after_help().unwrap_or_default().to_string().split("\n\n") {
        if let Some((heading, lines)) = block.split_once(":\n  ") {
            roff.control("SH", [heading.to_uppercase().as_str()]).control("nf", []);
            for line in lines.lines() {
                roff.text([roman(line.trim_start())]);
            }
            roff.control("fi", []);
            is_in_notes = false;
        } else {
            if std::mem::replace(&mut is_in_notes, true) {
                roff.control("PP", []);
            } else {
                roff.control("SH", ["NOTES"]);
            }
            roff.text([roman(block.replace('\n', " "))]);
        }
    }
    if name(command) != "cyclometer" {
        roff.control("SH", ["SEE ALSO"]).control("BR", ["cyclometer", "(1)"]);
    }
    roff
}

/// Leaves only ASCII, which troff reads in any locale, and none of the empty lines and breaks that it
/// warns of.
fn tidy(page: &str) -> String {
    let mut lines: Vec<&str> = page.lines().map(str::trim_end).filter(|line| !line.is_empty()).collect();
    lines.dedup_by(|next, line| *next == ".br" && *line == ".br");
    let escaped = |letter: char| {
        if letter.is_ascii() { letter.into() } else { format!("\\[u{:04X}]", u32::from(letter)) }
    };
    (lines.join("\n") + "\n").chars().map(escaped).collect()
}
