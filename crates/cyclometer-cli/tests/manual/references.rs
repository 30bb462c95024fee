//! What the pages point at exists: files, headings and flags.

use std::collections::BTreeSet;

use crate::pages::{self, Page};

/// The parser's unit tests keep this true.
const FLAGS: &str = include_str!("../../src/manual/flags.txt");

/// What criterion's stand-in accepts beside the harness's flags.
const CRITERION: &str = include_str!("../../../cyclometer-criterion/src/flags.rs");

/// Other programs' flags that the prose names with no program before them.
const FOREIGN: [&str; 4] = ["--ignored", "--phys-data", "--sample-cpu", "--threads"];

/// The lines outside blocks of code, as one, since links and spans may be wrapped.
fn prose(page: &Page) -> String {
    page.lines().filter(|(language, _)| language.is_none()).map(|(_, line)| format!("{line} ")).collect()
}

/// As GitHub makes them of headings.
fn anchors(page: &Page) -> Vec<String> {
    let headings = page.lines().filter(|(language, line)| language.is_none() && line.starts_with('#'));
    let anchor = |heading: &str| {
        let kept = |letter: &char| letter.is_alphanumeric() || " -_".contains(*letter);
        heading.chars().filter(kept).collect::<String>().trim().to_lowercase().replace(' ', "-")
    };
    headings.map(|(_, heading)| anchor(heading)).collect()
}

#[test]
fn every_link_leads_to_a_file_and_a_heading() {
    let (mut broken, mut linked) = (Vec::new(), BTreeSet::new());
    for page in pages::all() {
        let outside_spans: String = prose(&page).split('`').step_by(2).collect();
        let targets = outside_spans.split("](").skip(1).filter_map(|rest| rest.split(')').next());
        for target in targets.filter(|target| !target.contains("://")) {
            let (file, anchor) = target.split_once('#').unwrap_or((target, ""));
            let path = if file.is_empty() { page.path.clone() } else { page.path.with_file_name(file) };
            linked.extend(path.file_name().filter(|_| !file.is_empty()).map(ToOwned::to_owned));
            if !path.exists() || !(anchor.is_empty() || anchors(&Page::read(path)).contains(&anchor.into())) {
                broken.push(format!("{}: {target}", page.name()));
            }
        }
    }
    let unreached = pages::all()
        .into_iter()
        .skip(1)
        .filter(|page| !linked.contains(page.name().as_ref() as &std::ffi::OsStr));
    broken.extend(unreached.map(|page| format!("no page links to {}", page.name())));
    assert!(broken.is_empty(), "{broken:#?}");
}

fn flags_in(text: &str) -> impl Iterator<Item = &str> {
    let words = text.split(|letter: char| !letter.is_alphanumeric() && !"-*".contains(letter));
    words
        .filter(|word| word.trim_start_matches('-').starts_with(char::is_alphabetic) && word.starts_with('-'))
}

/// The snapshot's lines for the command that `words` begin with.
fn flags_of(words: &str) -> Option<String> {
    let words = format!("cyclometer {} ", words.trim_start_matches("cyclometer "));
    let lines: Vec<&str> = FLAGS.lines().collect();
    let start =
        lines.iter().rposition(|line| line.contains(' ') && words.starts_with(&format!("{line} ")))?;
    let own = lines[start + 1..].iter().take_while(|line| line.starts_with(' '));
    Some(own.copied().collect())
}

/// A span is checked if it begins with a flag, or against one command's flags if it begins with that command.
#[test]
fn every_flag_that_the_prose_names_exists() {
    let (mut unknown, mut checked) = (Vec::new(), 0);
    for page in pages::all() {
        let anywhere = match page.name() {
            "criterion.md" => format!("{FLAGS} {} {CRITERION}", FOREIGN.join(" ")),
            _ => format!("{FLAGS} {}", FOREIGN.join(" ")),
        };
        for span in prose(&page).split('`').skip(1).step_by(2) {
            let known = if span.starts_with("--") { Some(anywhere.clone()) } else { flags_of(span) };
            let Some(known) = known else { continue };
            for flag in flags_in(span.split(" -- ").next().unwrap()) {
                checked += 1;
                if !flags_in(&known).any(|known| known == flag) {
                    unknown.push(format!("{}: {flag} in `{span}`", page.name()));
                }
            }
        }
    }
    assert!(unknown.is_empty() && checked > 100, "{checked} checked: {unknown:#?}");
}
