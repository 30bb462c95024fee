//! Comments that accept a finding: `cyclometer: allow(RULE, …)` and `cyclometer: allow-file(RULE, …)`.

use std::ops::RangeInclusive;

use crate::Rule;
use crate::syntax::Comment;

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

    pub(crate) fn covers(&self, rule: Rule, line: u32) -> bool {
        self.lines.contains(&line)
            && self.rules.is_none_or(|rules| rules.split(',').any(|name| name.trim() == rule.name()))
    }
}
