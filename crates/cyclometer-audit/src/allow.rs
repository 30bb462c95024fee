//! Comments that accept a finding: `cyclometer: allow(RULE, …)` and `cyclometer: allow-file(RULE, …)`.

use std::ops::RangeInclusive;
use std::path::PathBuf;

use crate::Rule;
use crate::syntax::Comment;

/// A name in an allow comment that is no rule's.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct UnknownRule {
    /// The file, under the path that was given.
    pub file: PathBuf,
    /// Where the comment begins, from 1.
    pub line: u32,
    /// As it is written.
    pub name: String,
}

pub(crate) struct Allowance<'a> {
    lines: RangeInclusive<u32>,
    /// `None` for every rule.
    rules: Option<&'a str>,
}

impl<'a> Allowance<'a> {
    pub(crate) fn of(comment: &Comment<'a>) -> Option<Self> {
        let rest = comment.text.split_once("cyclometer:")?.1.trim_start().strip_prefix("allow")?;
        let (rest, lines) = match rest.strip_prefix("-file") {
            Some(rest) => (rest, 0..=u32::MAX),
            None => (rest, comment.line..=comment.last_line() + u32::from(comment.starts_line)),
        };
        if rest.starts_with(char::is_alphanumeric) {
            return None;
        }
        let rules = rest.trim_start().strip_prefix('(').and_then(|list| list.split(')').next());
        Some(Self { lines, rules })
    }

    /// The names in it that are no rule's, and so accept nothing.
    pub(crate) fn unknown_rules(&self) -> impl Iterator<Item = &'a str> + use<'a> {
        let names = self.rules.into_iter().flat_map(|rules| rules.split(',')).map(str::trim);
        names.filter(|name| !name.is_empty() && name.parse::<Rule>().is_err())
    }

    pub(crate) fn covers(&self, rule: Rule, line: u32) -> bool {
        self.lines.contains(&line)
            && self.rules.is_none_or(|rules| rules.split(',').any(|name| name.trim() == rule.name()))
    }
}
