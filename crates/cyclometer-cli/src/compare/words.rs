//! Turns a command line into a program and its arguments, with a shell or without.

use std::ffi::OsString;
use std::path::Path;

use crate::sys;

const REMEDY: &str = "add --shell, or quote it";

/// A command line split at spaces, with a shell's quoting and none of its expansions.
#[derive(Debug, Default)]
pub(super) struct Words {
    pub(super) words: Vec<OsString>,
    /// The first unquoted character that a shell would have expanded.
    pub(super) unexpanded: Option<char>,
}

/// An operator is refused: as an argument it would give the time of some other work.
pub(super) fn split(line: &str, backslash_escapes: bool) -> anyhow::Result<Words> {
    let (mut split, mut word, mut quote) = (Words::default(), None::<String>, None);
    let mut letters = line.chars().peekable();
    while let Some(letter) = letters.next() {
        let is_escape = |next: &char| backslash_escapes && (quote.is_none() || "\"\\$`\n".contains(*next));
        match (quote, letter) {
            (Some(open), _) if letter == open => quote = None,
            (None | Some('"'), '\\') => match letters.next_if(is_escape) {
                Some('\n') => {}
                escaped => word.get_or_insert_default().push(escaped.unwrap_or(letter)),
            },
            (None, '"' | '\'') => {
                quote = Some(letter);
                word.get_or_insert_default();
            }
            (None, ' ' | '\t' | '\n' | '\r') => split.words.extend(word.take().map(Into::into)),
            (None, '|' | '&' | ';' | '<' | '>' | '`') => {
                anyhow::bail!("the {letter} in {line:?} needs a shell: {REMEDY}")
            }
            _ => {
                let would_expand = match (quote, letter) {
                    (None | Some('"'), '$') | (None, '*') => true,
                    (None, '~') => word.is_none(),
                    _ => false,
                };
                split.unexpanded = split.unexpanded.or(would_expand.then_some(letter));
                word.get_or_insert_default().push(letter);
            }
        }
    }
    anyhow::ensure!(quote.is_none(), "a quote in {line:?} is never closed");
    split.words.extend(word.map(Into::into));
    let Some(program) = split.words.first().and_then(|program| program.to_str()) else {
        anyhow::bail!("a command is empty");
    };
    let is_name = |name: &str| name.chars().all(|letter| letter.is_ascii_alphanumeric() || letter == '_');
    anyhow::ensure!(
        !program.split_once('=').is_some_and(|(name, _)| is_name(name)),
        "setting a variable in {line:?} needs a shell: add --shell, or put `env` before it"
    );
    Ok(split)
}

/// A shell with its own options.
pub(super) struct Shell(Vec<OsString>);

impl Shell {
    pub(super) fn new(line: Option<&str>) -> anyhow::Result<Self> {
        let line = line.filter(|line| *line != "default").unwrap_or(sys::DEFAULT_SHELL);
        Ok(Self(split(line, sys::BACKSLASH_ESCAPES)?.words))
    }

    pub(super) fn running(&self, line: &str) -> Vec<OsString> {
        let is_cmd = Path::new(&self.0[0]).file_stem().is_some_and(|name| name.eq_ignore_ascii_case("cmd"));
        self.0.iter().cloned().chain([if is_cmd { "/C" } else { "-c" }.into(), line.into()]).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[cfg(unix)]
    #[test]
    fn words_are_those_that_sh_makes() {
        for line in [r#"a  'b c'"d e" '' f\ g"#, r#"'\"' "\"\\\n'" \' é"#, "a\\\nb '|' \\> \"&;\""] {
            let script = format!(r"printf '%s\0' {line}");
            let printed = std::process::Command::new("sh").args(["-c", &script]).output().unwrap().stdout;
            let expected: Vec<&str> = str::from_utf8(&printed).unwrap().split_terminator('\0').collect();
            assert_eq!(split(line, true).unwrap().words, expected, "{line}");
        }
    }

    #[test]
    fn a_windows_path_keeps_its_backslashes() {
        let words = split(r#"C:\bin\a.exe "C:\my files\" \\host"#, false).unwrap().words;
        assert_eq!(words, [r"C:\bin\a.exe", r"C:\my files\", r"\\host"]);
    }

    #[test]
    fn what_only_a_shell_would_do_is_refused_or_noted() {
        for line in ["a | b", "a>b", "a && b", "A=1 b", "a 'b", " "] {
            assert!(split(line, true).is_err(), "{line}");
        }
        let unexpanded = ["ls *.c", "ls ~", "ls \"$A\"", "ls '*' a~ \\$"]
            .map(|line| split(line, true).unwrap().unexpanded);
        assert_eq!(unexpanded, [Some('*'), Some('~'), Some('$'), None]);
    }
}
