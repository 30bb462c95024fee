//! Faults planted in seven languages, and code that only looks faulty. Both are synthetic and model-labelled.
//!
//! A bundle holds many files, each after a line `--- NAME`. A line that ends in `FAULT` is a right place to report.

use std::fs;

use cyclometer_audit::{Options, audit_text};

/// Its page is in a type, `u12`, and no rule reads types.
const MISSED: [&str; 1] = ["barrier.zig"];

/// Each with its name.
fn files() -> Vec<(String, String)> {
    let mut files = Vec::new();
    for bundle in fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/planted")).unwrap() {
        let bundle =
            format!("\n{}", fs::read_to_string(bundle.unwrap().path()).unwrap().replace("\r\n", "\n"));
        let parts = bundle.split("\n--- ").filter_map(|file| file.split_once('\n'));
        files.extend(parts.map(|(name, text)| (name.to_owned(), text.to_owned())));
    }
    files
}

fn reported_lines(name: &str, text: &str) -> Vec<usize> {
    let findings = audit_text(name.as_ref(), text, &Options::default());
    findings.into_iter().map(|finding| finding.place.unwrap().line as usize).collect()
}

#[test]
fn faults_are_found_on_their_lines_and_clean_files_have_none() {
    let (mut faults, mut missed) = (0, Vec::new());
    for (name, text) in files() {
        let reported = reported_lines(&name, &text);
        if text.contains("FAULT\n") || text.ends_with("FAULT") {
            faults += 1;
            let is_marked = |line: &usize| text.lines().nth(line - 1).unwrap().ends_with("FAULT");
            missed.extend((!reported.iter().any(is_marked)).then_some(name));
        } else {
            assert_eq!(reported, [0; 0], "{name}");
        }
    }
    assert_eq!((faults, missed), (154, MISSED.map(String::from).to_vec()));
}

/// The lexer and the rules look around each token, so files that start late or end early are tried.
#[test]
fn a_file_that_is_cut_anywhere_causes_no_panic() {
    for (name, text) in files() {
        for part in text.char_indices().step_by(3).flat_map(|(cut, _)| [&text[..cut], &text[cut..]]) {
            assert!(reported_lines(&name, part).iter().all(|line| *line <= part.lines().count()), "{part}");
        }
    }
}
