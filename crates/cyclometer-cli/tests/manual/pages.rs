//! The README and the pages under docs/, and the shell commands in them. The parser's unit tests share this.

#![allow(dead_code)]

use std::fs;
use std::path::{Path, PathBuf};

pub(crate) struct Page {
    pub(crate) path: PathBuf,
    pub(crate) text: String,
}

pub(crate) fn all() -> Vec<Page> {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).ancestors().nth(2).unwrap();
    let mut paths: Vec<_> = fs::read_dir(root.join("docs")).unwrap().map(|it| it.unwrap().path()).collect();
    paths.retain(|path| path.extension().is_some_and(|extension| extension == "md"));
    paths.sort();
    paths.insert(0, root.join("README.md"));
    paths.into_iter().map(Page::read).collect()
}

impl Page {
    pub(crate) fn read(path: PathBuf) -> Self {
        Self { text: fs::read_to_string(&path).unwrap().replace("\r\n", "\n"), path }
    }

    pub(crate) fn name(&self) -> &str {
        self.path.file_name().unwrap().to_str().unwrap()
    }

    /// Each line but the fences, with the language of the block that it is in.
    pub(crate) fn lines(&self) -> impl Iterator<Item = (Option<&str>, &str)> {
        let mut language = None;
        self.text.lines().filter_map(move |line| {
            let Some(named) = line.trim_start().strip_prefix("```") else { return Some((language, line)) };
            language = language.is_none().then_some(named);
            None
        })
    }

    /// The lines of shell blocks, those after a `$` prompt and a workflow's own, with continuations joined.
    pub(crate) fn shell_lines(&self) -> Vec<String> {
        let mut lines: Vec<String> = Vec::new();
        for (language, line) in self.lines() {
            let line = line.trim();
            if let Some(open) = lines.last_mut().filter(|last| last.ends_with('\\')) {
                open.pop();
                open.push_str(line);
                continue;
            }
            let command = match language {
                Some("sh" | "") => Some(line),
                Some("yaml") => Some(line).filter(|line| line.starts_with("cyclometer ")),
                Some(_) => line.strip_prefix("$ "),
                None => None,
            };
            lines.extend(command.map(String::from));
        }
        lines
    }
}

/// The words of each command in a list or a pipeline, without redirections.
pub(crate) fn commands(line: &str) -> Vec<Vec<String>> {
    let words = shlex::split(line).unwrap_or_else(|| panic!("a quote is left open: {line}"));
    let is_argument = |word: &&String| !word.starts_with(['>', '<']) && !word.starts_with("2>");
    let commands = words.split(|word| ["&&", "||", "|", "&", ";"].contains(&word.as_str()));
    commands.map(|words| words.iter().take_while(is_argument).cloned().collect()).collect()
}

/// Each from the word `cyclometer` on, which may follow `sudo` or variables.
pub(crate) fn uses_of_cyclometer(line: &str) -> Vec<Vec<String>> {
    let mut uses = commands(line);
    for words in &mut uses {
        words.drain(..words.iter().take_while(|word| *word == "sudo" || word.contains('=')).count());
    }
    uses.retain(|words| words.first().is_some_and(|word| word == "cyclometer"));
    uses
}

/// What follows the `--` of each `cargo bench`.
pub(crate) fn flags_for_the_harness(line: &str) -> Vec<Vec<String>> {
    let benches =
        commands(line).into_iter().filter(|words| words.starts_with(&["cargo", "bench"].map(String::from)));
    benches
        .filter_map(|words| Some(words[words.iter().position(|word| word == "--")? + 1..].to_vec()))
        .collect()
}
