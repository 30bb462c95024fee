//! One document from those that several bench executables wrote.

use std::ffi::OsString;
use std::fs::{self, File};
use std::path::{Path, PathBuf};

use anyhow::Context;
use cyclometer_output::markdown_text;
use serde_json::{Map, Value};

use super::cargo::Target;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Format {
    Json,
    Csv,
    Markdown,
    Bencher,
    Html,
}

impl Format {
    pub(super) const ALL: [Self; 5] = [Self::Json, Self::Csv, Self::Markdown, Self::Bencher, Self::Html];

    pub(super) fn flag(self) -> &'static str {
        ["--json", "--csv", "--markdown", "--bencher", "--html"][self as usize]
    }

    /// What the executables must write for it. A page holds the JSON, and Markdown for want of scripts.
    pub(super) fn sources(&self) -> &[Self] {
        if *self == Self::Html { &[Self::Json, Self::Markdown] } else { std::slice::from_ref(self) }
    }

    pub(super) fn variable(self) -> String {
        format!("CYCLOMETER_{}", self.flag()[2..].to_ascii_uppercase())
    }
}

const PARTS_PREFIX: &str = "cyclometer-parts-";
const LOCK: &str = "lock";

/// A directory for each format's parts, within cargo's target directory and removed when dropped.
pub(super) struct Parts {
    path: PathBuf,
    formats: Vec<Format>,
    /// Shows that the run is alive.
    _lock: File,
}

impl Parts {
    pub(super) fn beside(executable: &Path, formats: &[Format]) -> anyhow::Result<Self> {
        let path = executable.with_file_name(format!("{PARTS_PREFIX}{}", std::process::id()));
        let create = || {
            // Keeps one run from sweeping what another has made and not yet locked.
            let turn = File::open(executable.with_file_name(".")).ok();
            let _ = turn.as_ref().map(File::lock);
            sweep(&executable.with_file_name("."));
            // Where there are no locks, a killed run with the same process id may have left some.
            let _ = fs::remove_dir_all(&path);
            fs::create_dir(&path)?;
            let lock = File::create(path.join(LOCK))?;
            let _ = lock.lock();
            let parts = Self { path: path.clone(), formats: formats.to_vec(), _lock: lock };
            formats.iter().try_for_each(|format| fs::create_dir(parts.directory(*format))).map(|()| parts)
        };
        create().with_context(|| format!("cannot create {path:?}"))
    }

    fn directory(&self, format: Format) -> PathBuf {
        self.path.join(format.variable())
    }

    pub(super) fn lock_path(&self) -> PathBuf {
        self.path.join(LOCK)
    }

    /// The options that make executables write their parts. Each names its file after itself.
    pub(super) fn options(&self) -> impl Iterator<Item = OsString> {
        self.formats.iter().flat_map(|format| [format.flag().into(), self.directory(*format).into()])
    }

    /// Whether some part of this target is missing.
    pub(super) fn lacks(&self, target: &Target) -> bool {
        self.formats.iter().any(|format| self.file_of(target, *format).is_none())
    }

    fn file_of(&self, target: &Target, format: Format) -> Option<PathBuf> {
        let mut files = fs::read_dir(self.directory(format)).ok()?.flatten().map(|entry| entry.path());
        files.find(|file| file.file_stem() == target.executable.file_stem())
    }

    /// The whole documents, of the formats that have any part.
    pub(super) fn join_all(&self, targets: &[Target]) -> anyhow::Result<Vec<(Format, String)>> {
        let join = |format: &Format| self.join(*format, targets).map(|text| Some(*format).zip(text));
        self.formats.iter().filter_map(|format| join(format).transpose()).collect()
    }

    /// Nothing if no executable wrote a part, as when they only listed their cases.
    fn join(&self, format: Format, targets: &[Target]) -> anyhow::Result<Option<String>> {
        let mut parts = Vec::new();
        for target in targets {
            if let Some(file) = self.file_of(target, format) {
                let text = fs::read_to_string(&file).with_context(|| format!("cannot read {file:?}"))?;
                parts.push((target.name.as_str(), text));
            }
        }
        if parts.len() < 2 {
            return Ok(parts.pop().map(|(_, text)| text));
        }
        let rows = |(index, (_, text)): (usize, &(&str, String))| {
            text.split_inclusive('\n').skip(index.min(1)).collect::<String>()
        };
        let section = |(target, text): &(&str, String)| format!("## {}\n\n{text}\n", markdown_text(target));
        Ok(Some(match format {
            Format::Csv => parts.iter().enumerate().map(rows).collect(),
            Format::Markdown | Format::Html => parts.iter().map(section).collect(),
            Format::Json => join_objects(&parts, add_results)?,
            Format::Bencher => join_objects(&parts, add_series)?,
        }))
    }
}

impl Drop for Parts {
    fn drop(&mut self) {
        let _ = fs::remove_dir_all(&self.path);
    }
}

/// Removes the parts that killed runs left.
fn sweep(directory: &Path) {
    for entry in fs::read_dir(directory).into_iter().flatten().flatten() {
        let is_left = || match File::options().write(true).open(entry.path().join(LOCK)) {
            Ok(lock) => lock.try_lock().is_ok(),
            Err(error) => error.kind() == std::io::ErrorKind::NotFound,
        };
        if entry.file_name().to_string_lossy().starts_with(PARTS_PREFIX) && is_left() {
            let _ = fs::remove_dir_all(entry.path());
        }
    }
}

type Object = Map<String, Value>;

fn join_objects(
    parts: &[(&str, String)],
    add: fn(&mut Object, &str, String, Value),
) -> anyhow::Result<String> {
    let mut whole = Object::new();
    for (target, text) in parts {
        let part: Object =
            serde_json::from_str(text).with_context(|| format!("the document of {target} is damaged"))?;
        part.into_iter().for_each(|(key, value)| add(&mut whole, target, key, value));
    }
    Ok(format!("{:#}\n", Value::Object(whole)))
}

/// Lists are joined, and anything else is the first target's.
fn add_results(whole: &mut Object, target: &str, key: String, mut value: Value) {
    let items = value.as_array_mut().into_iter().flatten();
    items.filter_map(Value::as_object_mut).for_each(|item| drop(item.insert("target".into(), target.into())));
    match (whole.get_mut(&key), value) {
        (Some(Value::Array(known)), Value::Array(more)) => known.extend(more),
        (Some(_), _) => {}
        (None, value) => drop(whole.insert(key, value)),
    }
}

/// A name that an earlier target has used gets this target's before it.
fn add_series(whole: &mut Object, target: &str, mut name: String, measures: Value) {
    while whole.contains_key(&name) {
        name = format!("{target}/{name}");
    }
    whole.insert(name, measures);
}
