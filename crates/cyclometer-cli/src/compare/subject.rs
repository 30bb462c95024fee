//! The commands to measure, with their parameters filled in.

use std::ffi::OsString;

use super::Args;
use super::parameters::{Setting, settings};
use super::words::{Shell, split};
use crate::sys;

const SHELLS: [&str; 12] =
    ["default", "ksh", "nu", "sh", "bash", "dash", "zsh", "fish", "cmd", "powershell", "pwsh", "none"];

/// A command line, and the program and arguments that it comes to.
#[derive(Clone, Debug, PartialEq)]
pub(super) struct Line {
    pub(super) text: String,
    pub(super) words: Vec<OsString>,
}

pub(super) struct Subject {
    pub(super) name: String,
    pub(super) command: Line,
    pub(super) setting: Setting,
    pub(super) setup: Option<Line>,
    pub(super) prepare: Option<Line>,
    pub(super) cleanup: Option<Line>,
    /// A character that a shell would have expanded.
    pub(super) unexpanded: Option<char>,
}

/// Every command under every setting, the baseline first.
pub(super) fn subjects(args: &Args) -> anyhow::Result<Vec<Subject>> {
    if let Some((None, first)) = args.shell.as_ref().zip(args.words.first()) {
        let mut words = first.split_whitespace();
        let program = words.next().and_then(|path| path.rsplit('/').next()).unwrap_or_default();
        let is_shell = SHELLS.contains(&program) && words.all(|word| word.starts_with('-'));
        let quote = if first.contains(' ') { "\"" } else { "" };
        anyhow::ensure!(!is_shell, "to choose the shell, write --shell={quote}{first}{quote}");
    }
    let chosen = args.shell.as_ref().map(Option::as_deref).filter(|shell| *shell != Some("none"));
    let shell = Shell::new(chosen.flatten())?;
    let settings = settings(&args.parameter_list, &args.parameter_scan, args.parameter_step_size.as_deref())?;

    let (templates, count) = (args.words.len(), args.words.len() * settings.len());
    for (flag, given) in
        [("--setup", &args.setup), ("--prepare", &args.prepare), ("--cleanup", &args.cleanup)]
    {
        anyhow::ensure!(
            [0, 1, templates, count].contains(&given.len()),
            "give {flag} once, or once for each of the {count} commands"
        );
    }
    let names = &args.command_name;
    anyhow::ensure!(names.len() <= count, "there are more of --command-name than commands");

    let mut subjects = Vec::new();
    for (setting, template) in
        settings.iter().flat_map(|setting| args.words.iter().map(move |one| (setting, one)))
    {
        let index = subjects.len();
        // Nothing of these is measured, so they can always have a shell.
        let hook = |given: &[String]| {
            let text = setting.fill(given.get(index % given.len().max(1))?);
            Some(Line { words: shell.running(&text), text })
        };
        let text = setting.fill(template);
        let (words, unexpanded) = match chosen {
            Some(_) => (shell.running(&text), None),
            None => split(&text, sys::BACKSLASH_ESCAPES).map(|split| (split.words, split.unexpanded))?,
        };
        let name = match names.get(index) {
            Some(name) if names.len() == count => setting.fill(name),
            _ if names.len() == templates => setting.title(&names[index % templates]),
            name => setting.title(name.unwrap_or(template)),
        };
        subjects.push(Subject {
            name,
            command: Line { text, words },
            setting: setting.clone(),
            setup: hook(&args.setup),
            prepare: hook(&args.prepare),
            cleanup: hook(&args.cleanup),
            unexpanded,
        });
    }
    Ok(subjects)
}
