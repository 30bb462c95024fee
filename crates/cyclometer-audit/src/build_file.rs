//! Compilers' flags that ask for more than the oldest target has.

use crate::finding::Hit;
use crate::platform::Platform;
use crate::syntax::{Comment, words};
use crate::{Chip, Rule};

/// The findings in a makefile, a script or a manifest, and its comments.
pub(crate) fn check(text: &str, oldest: Chip) -> (Vec<Hit>, Vec<Comment<'_>>) {
    let (mut hits, mut comments) = (Vec::new(), Vec::new());
    let mut conditions: Vec<&str> = Vec::new();
    let (mut section, mut offset) = ("", 0);
    for (whole, line) in text.split('\n').zip(1..) {
        let code = &whole[..comment_start(whole)];
        if code.len() < whole.len() {
            let (text, starts_line) = (&whole[code.len()..], code.trim().is_empty());
            comments.push(Comment { text, offset: offset + code.len(), line, starts_line });
        }
        let first = code.trim_start().split([' ', '(', '\t']).next().unwrap_or_default().to_ascii_lowercase();
        match first.as_str() {
            "if" | "ifeq" | "ifneq" | "ifdef" | "ifndef" | "case" if !code.trim_end().ends_with("fi") => {
                conditions.push(code)
            }
            "elif" | "elseif" | "else" => conditions.last_mut().into_iter().for_each(|last| *last = code),
            "endif" | "fi" | "esac" => drop(conditions.pop()),
            _ if code.starts_with("[target.") || code.starts_with("[build") => section = code,
            _ => {}
        }
        let only_mentions = matches!(
            first.trim_start_matches('@'),
            "echo" | "printf" | "message" | "description" | "if" | "ifeq" | "ifneq"
        ) || ["compiler_flag", "compile_flag", "has_argument"]
            .iter()
            .any(|probe| code.to_ascii_lowercase().contains(probe));
        if !only_mentions {
            let guards =
                || conditions.iter().rev().take(8).chain([&section]).flat_map(|condition| words(condition));
            hits.extend(flags(code, offset, line, oldest).into_iter().filter(|hit| match hit.rule {
                // Such code is built where it was asked for, and chosen when the program runs.
                Rule::Sve => {
                    let is_for_one_variant = code.split('=').next().is_some_and(|name| {
                        !name.contains("-m")
                            && words(name).any(|word| Platform::of_word(word) == Some(Platform::Sve))
                    });
                    !is_for_one_variant
                        && guards().filter_map(Platform::of_word).all(|platform| platform == Platform::Ours)
                }
                _ => !guards().any(|word| word.parse::<Chip>().is_ok()),
            }));
        }
        offset += whole.len() + 1;
    }
    (hits, comments)
}

fn comment_start(line: &str) -> usize {
    let starts_word = |at: &usize| line[..*at].chars().next_back().is_none_or(char::is_whitespace);
    let marks = ["#", "// ", "dnl "].into_iter();
    marks
        .filter_map(|mark| line.match_indices(mark).map(|(at, _)| at).find(starts_word))
        .min()
        .unwrap_or(line.len())
}

/// The findings in one line of flags, or in a string of a build script, which starts at `offset`.
pub(crate) fn flags(text: &str, offset: usize, line: u32, oldest: Chip) -> Vec<Hit> {
    let mut hits = Vec::new();
    let is_in_name = |letter: char| letter.is_ascii_alphanumeric();
    for (at, _) in text.match_indices("apple") {
        let Some(rest) = text[at + 5..].strip_prefix(['-', '_']) else { continue };
        let model = rest.split(|letter| !is_in_name(letter)).next().unwrap_or_default();
        let Some(chip) = Chip::of_model(model).filter(|chip| *chip > oldest) else { continue };
        let option = text[..at].rsplit(|letter| !is_in_name(letter)).filter(|word| !word.is_empty());
        let mut option = option.take(2).map(str::to_ascii_lowercase);
        let (last, earlier) = (option.next().unwrap_or_default(), option.next().unwrap_or_default());
        if (last.ends_with("cpu") || last.ends_with("arch")) && earlier != "tune" {
            let name = &text[at..at + 6 + model.len()];
            let older = oldest.cpu_name().replace('-', &name[5..6]);
            hits.push(Hit {
                rule: Rule::Mcpu,
                offset: offset + at,
                line,
                message: format!("{name} lets the compiler use the {chip}'s instructions, and the oldest target is the {oldest}"),
                fix: format!("write `{older}` in place of `{name}`; or, if no older Mac must run it, audit with `--oldest m{}`", &chip.to_string()[1..]),
            });
        }
    }
    let enables_sve = ["-march=", "-mcpu=", "target-feature="].into_iter().find_map(|option| {
        let at = text.find(option)?;
        let value = text[at + option.len()..].split([' ', '"', '\'', ')']).next()?;
        (value.contains("+sve") || (value.starts_with("armv9") && !value.contains("+nosve"))).then_some(at)
    });
    hits.extend(enables_sve.map(|at| {
        Hit {
            rule: Rule::Sve,
            offset: offset + at,
            line,
            message:
                "this lets the compiler use SVE anywhere, which raises SIGILL on every chip from M1 to M4"
                    .to_owned(),
            fix: format!("build for macOS with the CPU `{}`, and without SVE", oldest.cpu_name()),
        }
    }));
    hits
}
