//! Sorts one command line into cargo's part, the harness's, and the documents that are joined here.

use std::ffi::{OsStr, OsString};

use anyhow::Context;
use cyclometer_output::Destination;

use super::documents::Format;
use super::profiles::{BUILT_IN, Profiles};
use crate::explain::Extent;
use crate::tables;

pub(crate) const CARGO_SWITCHES: [&str; 7] =
    ["--workspace", "--all", "--all-features", "--no-default-features", "--locked", "--frozen", "--offline"];
pub(crate) const CARGO_SETTINGS: [&str; 9] = [
    "--package",
    "--exclude",
    "--features",
    "--manifest-path",
    "--profile",
    "--target",
    "--target-dir",
    "--config",
    "--jobs",
];
pub(crate) const CARGO_LETTERS: [(&str, &str); 3] =
    [("-p", "--package"), ("-F", "--features"), ("-j", "--jobs")];

/// Words from `cargo bench` that ask for what happens anyway. The harness would take whatever follows a
/// `--` for filters.
const HABITS: [&str; 3] = ["--", "--benches", "--no-fail-fast"];

/// Options of `cargo bench` that mean nothing here, and what to do instead. No harness has them either, but
/// it could say so only after the build.
const REFUSED: [(&[&str], &str); 4] = [
    (&["--no-run"], "to build the benchmarks and run none, use `cargo bench --no-run`"),
    (&["--release", "--debug"], "benchmarks are optimised, unless --profile=NAME says otherwise"),
    (
        &["--lib", "--bin", "--bins", "--example", "--examples", "--tests", "--all-targets"],
        "only bench targets are run, and --bench NAME chooses among them",
    ),
    (&["--timings", "--message-format", "--ignore-rust-version", "--keep-going"], "use `cargo bench` for it"),
];

/// Cargo's options in the order given, each with its value if it takes one.
#[derive(Clone, Debug, Default)]
pub(super) struct CargoOptions(Vec<(&'static str, Option<OsString>)>);

impl CargoOptions {
    pub(super) fn words(&self) -> impl Iterator<Item = &OsStr> {
        self.0.iter().flat_map(|(flag, value)| [Some(flag.as_ref()), value.as_deref()]).flatten()
    }

    pub(super) fn has(&self, flag: &str) -> bool {
        self.0.iter().any(|(known, _)| *known == flag)
    }

    pub(super) fn values(&self, flag: &str) -> Vec<&OsStr> {
        self.0.iter().filter(|(known, _)| *known == flag).filter_map(|(_, value)| value.as_deref()).collect()
    }

    pub(super) fn only(&self, flags: &[&str]) -> Self {
        Self(self.0.iter().filter(|(flag, _)| flags.contains(flag)).cloned().collect())
    }

    pub(super) fn remove(&mut self, flag: &str) {
        self.0.retain(|(known, _)| *known != flag);
    }

    pub(super) fn add(&mut self, flag: &'static str, value: Option<OsString>) {
        self.0.push((flag, value));
    }

    /// Puts `values` in the place of whatever `flag` was given.
    pub(super) fn set(&mut self, flag: &'static str, values: impl IntoIterator<Item = impl Into<OsString>>) {
        self.remove(flag);
        self.0.extend(values.into_iter().map(|value| (flag, Some(value.into()))));
    }
}

#[derive(Debug, Default)]
pub(super) struct Arguments {
    /// The revision to compare with.
    pub(super) against: Option<String>,
    pub(super) extent: Extent,
    pub(super) wants_hot_spots: bool,
    pub(super) wants_accesses: bool,
    /// The words after a bare `--profile` that are either a profile of cargo's or a filter.
    undecided: Vec<String>,
    pub(super) tables: tables::Source,
    pub(super) cargo: CargoOptions,
    /// The arguments of `--bench`.
    pub(super) targets: Vec<OsString>,
    pub(super) harness: Vec<OsString>,
    pub(super) documents: Vec<(Format, Destination)>,
}

impl Arguments {
    pub(super) fn sort(words: &[OsString]) -> anyhow::Result<Self> {
        let mut sorted = Self::default();
        for format in Format::ALL {
            let path = std::env::var_os(format.variable()).filter(|path| !path.is_empty());
            sorted.documents.extend(path.map(|path| (format, path.into())));
        }
        let mut words = words.iter().peekable();
        while let Some(word) = words.next() {
            let text = word.to_str().unwrap_or_default();
            if text == "--profile" {
                let is_name = |word: &&OsString| word.to_str().is_some_and(|word| !word.starts_with('-'));
                match words.next_if(is_name).and_then(|word| word.to_str()) {
                    Some(name) if BUILT_IN.contains(&name) => {
                        sorted.cargo.add("--profile", Some(name.into()))
                    }
                    Some(word) => sorted.undecided.push(word.to_owned()),
                    None => sorted.wants_hot_spots = true,
                }
                continue;
            }
            let (flag, attached) = flag_and_value(text);
            let mut value = || {
                attached
                    .map(OsString::from)
                    .or_else(|| words.next().cloned())
                    .with_context(|| format!("{text} needs a value"))
            };
            if let Some(format) = Format::ALL.into_iter().find(|format| format.flag() == flag) {
                sorted.documents.retain(|(known, _)| *known != format);
                sorted.documents.push((format, value()?.into()));
            } else if flag == "--bench" {
                sorted.targets.push(value()?);
            } else if flag == "--against" {
                sorted.against = Some(value()?.to_string_lossy().into_owned());
            } else if flag == "--tables" {
                sorted.tables.directory = Some(value()?.into());
            } else if text == "--memory" {
                sorted.wants_accesses = true;
            } else if text == "--explain" {
                sorted.extent = Extent::Everything;
            } else if text == "--no-explain" {
                sorted.extent = Extent::Nothing;
            } else if let Some(flag) = CARGO_SETTINGS.into_iter().find(|known| *known == flag) {
                sorted.cargo.add(flag, Some(value()?));
            } else if let Some(flag) = CARGO_SWITCHES.into_iter().find(|known| *known == text) {
                sorted.cargo.add(flag, None);
            } else if let Some((_, remedy)) = REFUSED.iter().find(|(flags, _)| flags.contains(&flag)) {
                anyhow::bail!("cargo's {flag} is not taken here: {remedy}");
            } else if !HABITS.contains(&text) {
                sorted.harness.push(word.clone());
            }
        }
        anyhow::ensure!(
            sorted.extent != Extent::Everything || sorted.against.is_some(),
            "--explain needs --against REV; --profile shows where the time goes with no comparison"
        );
        anyhow::ensure!(
            !sorted.wants_accesses || sorted.against.is_none(),
            "--memory is for a run with no comparison"
        );
        Ok(sorted)
    }

    /// `--profile WORD` is cargo's option if cargo has that profile, and otherwise ours and a filter.
    pub(super) fn settle_profile(&mut self, profiles: &Profiles) {
        for word in std::mem::take(&mut self.undecided) {
            if profiles.has(&word) {
                self.cargo.add("--profile", Some(word.into()));
            } else {
                self.wants_hot_spots = true;
                self.harness.push(word.into());
            }
        }
    }

    pub(super) fn wants_profiles(&self) -> bool {
        self.wants_hot_spots || self.wants_accesses
    }

    pub(super) fn takes_stdout(&self) -> bool {
        self.documents.iter().any(|(_, destination)| destination.is_stdout())
    }
}

/// Spells out cargo's short options, whose value may follow the letter directly.
fn flag_and_value(word: &str) -> (&str, Option<&str>) {
    match CARGO_LETTERS.iter().find_map(|(letter, long)| Some((*long, word.strip_prefix(letter)?))) {
        Some((long, "")) => (long, None),
        Some((long, value)) => (long, Some(value.strip_prefix('=').unwrap_or(value))),
        None => word.split_once('=').map_or((word, None), |(flag, value)| (flag, Some(value))),
    }
}
