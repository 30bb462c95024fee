//! The examples and the manual's commands against the real parser, and a snapshot of the flags.

#[path = "../../tests/manual/pages.rs"]
mod docs;

use std::fmt::Write;

use clap::Parser;
use cyclometer_testkit::{Scratch, assert_snapshot};

use super::*;
use crate::Cli;

/// Parses each use of cyclometer in a shell's line, and gives the words of each.
#[track_caller]
fn parse(line: &str) -> Vec<Vec<String>> {
    let uses = docs::uses_of_cyclometer(line);
    // The parser looks into the directory of tables.
    let tables = Scratch::new();
    fs::write(tables.file("mapfile.csv"), "").unwrap();
    for mut words in uses.clone() {
        if let Some(flag) = words.iter().position(|word| word == "--tables") {
            words[flag + 1] = tables.file("");
        }
        match Cli::try_parse_from(words).map(|cli| cli.command) {
            Ok(crate::Command::Bench(args)) => args.check().unwrap_or_else(|error| panic!("{line}\n{error}")),
            Err(error) if error.use_stderr() => panic!("{line}\n{error}"),
            _ => {}
        }
    }
    for flags in docs::flags_for_the_harness(line) {
        Options::from_args(flags.iter().map(Into::into).collect())
            .unwrap_or_else(|error| panic!("{line}\n{error}"));
    }
    uses
}

fn examples(help: &str) -> Vec<&str> {
    let block = help.lines().skip_while(|line| *line != "Examples:").skip(1);
    block.take_while(|line| !line.is_empty()).collect()
}

#[test]
fn every_help_has_examples_of_its_command_and_they_parse() {
    for command in family(&every_command()) {
        let path: Vec<String> = command.get_bin_name().unwrap().split(' ').map(String::from).collect();
        for help in [command.clone().render_help(), command.clone().render_long_help()] {
            let uses: Vec<_> = examples(&help.to_string()).into_iter().flat_map(parse).collect();
            assert!(uses.iter().any(|words| words.starts_with(&path)), "{path:?} has no example");
        }
    }
}

#[test]
fn the_harness_has_examples_and_they_parse() {
    let help = Options::help();
    assert!(!examples(&help).is_empty());
    for line in examples(&help) {
        assert_eq!(docs::flags_for_the_harness(line).len(), 1, "{line}");
        parse(line);
    }
}

#[test]
fn every_command_in_the_manual_parses() {
    let lines = docs::all().into_iter().flat_map(|page| page.shell_lines());
    assert!(lines.flat_map(|line| parse(&line)).count() > 50);
}

/// Scripts rely on each line of the snapshot: one may be added, but none changed or removed.
#[test]
fn the_flags_are_as_released() {
    let help = Options::help();
    let harness = Command::new("harness").bin_name("a bench executable").disable_help_flag(true);
    let mut harness = harness.args(help.lines().filter_map(listed_flag));
    harness.build();
    let mut text = String::new();
    for command in family(&every_flag()).into_iter().chain([&harness]) {
        let _ = writeln!(text, "{}", command.get_bin_name().unwrap());
        let mut lines: Vec<String> = command.get_arguments().map(signature).collect();
        lines.sort();
        text.extend(lines);
    }
    assert_snapshot(concat!(env!("CARGO_MANIFEST_DIR"), "/src/manual/flags.txt"), &text);
}

fn signature(flag: &Arg) -> String {
    let mut parts = vec![flag.to_string()];
    parts.extend(flag.get_index().map(|index| format!("at {index}")));
    let letters = flag.get_short().into_iter().chain(flag.get_all_short_aliases().unwrap_or_default());
    parts.extend(letters.filter(|_| flag.get_long().is_some()).map(|letter| format!("or -{letter}")));
    parts.extend(flag.get_all_aliases().unwrap_or_default().iter().map(|alias| format!("or --{alias}")));
    parts.extend(matches!(flag.get_action(), ArgAction::Append).then(|| "repeats".to_owned()));
    parts.extend(flag.is_hide_set().then(|| "hidden".to_owned()));
    parts.extend(flag.get_value_delimiter().map(|delimiter| format!("split at '{delimiter}'")));
    if flag.get_action().takes_values() {
        parts.extend(flag.get_default_values().iter().map(|value| format!("default {}", value.display())));
        let choices: Vec<_> = flag.get_possible_values().iter().map(|it| it.get_name().to_owned()).collect();
        parts.extend((!choices.is_empty()).then(|| choices.join("|")));
    }
    format!("  {}\n", parts.join("; "))
}
