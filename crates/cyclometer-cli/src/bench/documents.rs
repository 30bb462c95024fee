//! One document from those that several bench executables wrote.

use std::ffi::OsString;
use std::fs;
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

/// A directory for each format's parts, within cargo's target directory and removed when dropped.
pub(super) struct Parts(PathBuf);

impl Parts {
    pub(super) fn beside(executable: &Path) -> anyhow::Result<Self> {
        let path = executable.with_file_name(format!("cyclometer-parts-{}", std::process::id()));
        // An interrupted run with the same process id may have left some.
        let _ = fs::remove_dir_all(&path);
        fs::create_dir(&path).with_context(|| format!("cannot create {path:?}"))?;
        Ok(Self(path))
    }

    /// The options that make executables write their parts. Each names its file after itself.
    pub(super) fn options(&self, formats: &[Format]) -> anyhow::Result<Vec<OsString>> {
        let mut options = Vec::new();
        for format in formats {
            let directory = self.0.join(format.variable());
            fs::create_dir(&directory).with_context(|| format!("cannot create {directory:?}"))?;
            options.extend([format.flag().into(), directory.into()]);
        }
        Ok(options)
    }

    /// Nothing if no executable wrote a part, as when they only listed their cases.
    pub(super) fn join(&self, format: Format, targets: &[Target]) -> anyhow::Result<Option<String>> {
        let files: Vec<PathBuf> =
            fs::read_dir(self.0.join(format.variable()))?.flatten().map(|entry| entry.path()).collect();
        let mut parts = Vec::new();
        for target in targets {
            if let Some(file) = files.iter().find(|file| file.file_stem() == target.executable.file_stem()) {
                let text = fs::read_to_string(file).with_context(|| format!("cannot read {file:?}"))?;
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
        let _ = fs::remove_dir_all(&self.0);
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
