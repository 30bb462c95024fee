//! The source files that a profile's lines refer to.

use std::io;
use std::path::Path;
use std::time::SystemTime;

use rustc_hash::FxHashMap;

use crate::input::{TextLimit, read_text};
use crate::symbols::open_regular;

/// Above SQLite's amalgamation. A recording may name any file at all.
const LARGEST: TextLimit = TextLimit { bytes: 32 << 20, lines: 2_000_000 };

/// A file's text.
#[derive(Debug)]
pub struct Source {
    lines: Vec<String>,
    /// Whether it changed after the build, so that its lines may have moved.
    pub is_newer: bool,
}

impl Source {
    pub(crate) fn read(path: &Path, built_at: Option<SystemTime>) -> io::Result<Self> {
        let file = open_regular(path)?;
        let metadata = file.metadata()?;
        let bytes = read_text(file, LARGEST)?;
        Ok(Self {
            lines: String::from_utf8_lossy(&bytes).lines().map(String::from).collect(),
            is_newer: metadata.modified().ok().zip(built_at).is_some_and(|(changed, built)| changed > built),
        })
    }

    pub(crate) fn into_lines(self) -> Vec<String> {
        self.lines
    }

    /// From 1.
    pub fn line(&self, number: u32) -> Option<&str> {
        self.lines.get((number as usize).checked_sub(1)?).map(String::as_str)
    }
}

/// Reads each file once.
#[derive(Debug)]
pub struct Sources {
    built_at: Option<SystemTime>,
    files: FxHashMap<String, io::Result<Source>>,
}

impl Sources {
    /// For code that was built by this time, if that is known.
    pub fn new(built_at: Option<SystemTime>) -> Self {
        Self { built_at, files: FxHashMap::default() }
    }

    /// A relative path counts from the current directory.
    pub fn get(&mut self, path: &str) -> Result<&Source, &io::Error> {
        self.files
            .entry(path.to_owned())
            .or_insert_with(|| Source::read(Path::new(path), self.built_at))
            .as_ref()
    }
}
