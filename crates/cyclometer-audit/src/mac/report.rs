//! What the reports of `vmmap`, `heap` and `leaks` share.

use std::cmp::Reverse;
use std::collections::BTreeMap;

/// Blocks of memory of one kind.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Blocks {
    /// A class, or where they were allocated.
    pub name: String,
    /// How many.
    pub count: u64,
    /// Of them all.
    pub bytes: u64,
}

impl Blocks {
    /// One entry a name, the largest first.
    pub fn merged(all: impl IntoIterator<Item = Self>) -> Vec<Self> {
        let mut sums = BTreeMap::<String, (u64, u64)>::new();
        for blocks in all {
            let (count, bytes) = sums.entry(blocks.name).or_default();
            (*count, *bytes) = (count.saturating_add(blocks.count), bytes.saturating_add(blocks.bytes));
        }
        let mut merged: Vec<_> =
            sums.into_iter().map(|(name, (count, bytes))| Self { name, count, bytes }).collect();
        merged.sort_by_key(|blocks| Reverse(blocks.bytes));
        merged
    }
}

/// Why a tool did not examine a process.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Refusal {
    /// What ran is a stub that stands for the developer tools.
    NoDeveloperTools,
    /// Xcode's licence has not been accepted.
    Licence,
    /// The process has ended.
    Gone,
    /// It is another user's, or is protected.
    Privilege,
    /// It lacks `get-task-allow`. A report may follow all the same.
    NotDebuggable,
}

impl Refusal {
    /// The one that a tool's messages tell of.
    pub fn of(messages: &str) -> Option<Self> {
        let signs = [
            ("invalid active developer path", Self::NoDeveloperTools),
            ("no developer tools were found", Self::NoDeveloperTools),
            ("unable to find utility", Self::NoDeveloperTools),
            ("requires xcode", Self::NoDeveloperTools),
            ("xcodebuild -license", Self::Licence),
            ("no longer appears to be running", Self::Gone),
            ("process does not exist", Self::Gone),
            ("is not debuggable", Self::NotDebuggable),
            ("cannot examine process", Self::Privilege),
        ];
        // Further down, a report quotes the process's own strings.
        let mut lines = messages.lines().take(40).map(str::to_lowercase);
        lines.find_map(|line| signs.iter().find(|(sign, _)| line.contains(sign)).map(|(_, refusal)| *refusal))
    }
}

/// The value of a line such as `Physical footprint:  2801K`.
pub(super) fn field<'a>(report: &'a str, name: &str) -> Option<&'a str> {
    report.lines().find_map(|line| line.strip_prefix(name)?.strip_prefix(':')).map(str::trim)
}

/// From `2352`, `80 bytes`, `16K`, `15 KB` or `7.89M`. Some locales have a decimal comma.
pub(super) fn size(text: &str) -> Option<u64> {
    let (number, unit) =
        text.split_at(text.find(|letter: char| !"0123456789.,".contains(letter)).unwrap_or(text.len()));
    let shift = match unit.trim() {
        "" | "B" | "byte" | "bytes" => return number.parse().ok(),
        "K" | "KB" => 10,
        "M" | "MB" => 20,
        "G" | "GB" => 30,
        "T" | "TB" => 40,
        _ => return None,
    };
    Some((number.replace(',', ".").parse::<f64>().ok()? * (1_u64 << shift) as f64).round() as u64)
}
