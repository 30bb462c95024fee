//! A suspect constant, with what surrounds it.

use std::ops::Range;

use super::Unit;
use crate::syntax::{Code, Constant, Kind, Topics, assigned_name, name_given};

pub(super) struct Site<'s, 'a> {
    pub(super) unit: &'s Unit<'s, 'a>,
    pub(super) code: &'s Code<'a>,
    pub(super) value: i64,
    pub(super) tokens: Range<usize>,
    pub(super) statement: Range<usize>,
    /// The signs on either side.
    pub(super) before: &'a str,
    pub(super) after: &'a str,
    /// The name whose whole value it is: a constant, a variable, a field, or a function that returns it.
    pub(super) given_to: Option<usize>,
    /// The name that its statement assigns to.
    pub(super) assigned: Option<usize>,
    /// What the names in the constant itself are about.
    pub(super) own: Topics,
    pub(super) in_statement: Topics,
    pub(super) in_function_name: Topics,
    pub(super) in_function: Topics,
}

impl<'s, 'a> Site<'s, 'a> {
    /// `None` for an entry of a table, and for a name that is being given its value.
    pub(super) fn new(unit: &'s Unit<'s, 'a>, constant: Constant) -> Option<Self> {
        let Unit { code, outline, .. } = *unit;
        let Range { start, end } = constant.tokens;
        let (before, after) = (code.back(start, 1), code.text(end));
        let is_listed = (before == "," || after == ",")
            && matches!(before, "," | "{" | "[")
            && code.parent_text(start) != "(";
        let is_declared = code.is(start, Kind::Word)
            && end == start + 1
            && (matches!(after, "=" | ":=")
                || (after == "{" && code.language.is_like_c())
                || matches!(before, "const" | "let" | "var" | "static"));
        if is_listed || is_declared || before == "case" {
            return None;
        }
        let statement = code.statement(start);
        let function = outline.function(start);
        let is_returned = (before == "return" && matches!(after, ";" | "}"))
            || (matches!(before, "{" | ";") && function.is_some_and(|body| body.tokens.end <= end + 2));
        let given_to = function.filter(|_| is_returned).map(|function| function.name);
        // In `const LINE = switch (arch) { .aarch64 => 64, … }`, the arm gives the name its value.
        let is_arm = before == "=>" && matches!(after, "," | "}");
        let chosen = || assigned_name(code, code.parent(start).filter(|_| is_arm)?.checked_sub(1)?);
        let given_to = given_to.or_else(|| name_given(code, &constant)).or_else(chosen);
        let is_initialiser = matches!(before, ":" | "{") && given_to.is_some();
        Some(Self {
            unit,
            code,
            value: constant.value,
            before,
            after,
            given_to,
            assigned: assigned_name(code, start).filter(|_| !is_initialiser).or(given_to),
            own: outline.topics(start..end),
            in_statement: outline.topics(statement.clone()),
            in_function_name: function.map(|function| outline.topic(function.name)).unwrap_or_default(),
            in_function: function.map(|function| function.topics).unwrap_or_default(),
            statement,
            tokens: constant.tokens,
        })
    }

    /// What the statement and the function's name are about.
    pub(super) fn near(&self) -> Topics {
        self.in_statement | self.in_function_name
    }

    pub(super) fn topic(&self, index: usize) -> Topics {
        self.unit.outline.topic(index)
    }

    /// What the names between the statement's `=` and the constant are about.
    pub(super) fn left_operand(&self) -> Topics {
        let before = self.statement.start..self.tokens.start;
        let start = before.clone().rfind(|at| self.code.text(*at) == "=").unwrap_or(before.start);
        self.unit.outline.topics(start..before.end)
    }

    /// Whether a block around it is a test, or a module of them.
    pub(super) fn is_in_test(&self) -> bool {
        let mut blocks = self.code.ancestors(self.tokens.start).filter(|open| self.code.text(*open) == "{");
        blocks.any(|open| self.unit.outline.topics(self.code.statement(open).start..open).has(Topics::TEST))
    }

    /// Whether it is an operand of one of `signs`, or of its assigning form.
    pub(super) fn is_operand_of(&self, signs: &[&str]) -> bool {
        signs.contains(&self.before.trim_end_matches('=')) || signs.contains(&self.after)
    }

    /// Whether it is the first argument of `callee`.
    pub(super) fn is_passed_to(&self, callee: &str) -> bool {
        self.code.callee(self.tokens.start.wrapping_sub(1)) == Some(callee)
    }

    /// Whether the statement also has one of `other`.
    pub(super) fn is_beside(&self, other: &[&str]) -> bool {
        self.code.has(self.statement.clone(), |text| other.contains(&text))
    }

    /// The constant as it is written, with its value where that is not plain to see.
    pub(super) fn shown(&self) -> String {
        let tokens = &self.code.tokens[self.tokens.clone()];
        let mut text = String::new();
        for (index, token) in tokens.iter().enumerate().take(24) {
            let is_apart =
                |last: usize| tokens[last].offset as usize + tokens[last].text.len() < token.offset as usize;
            if index.checked_sub(1).is_some_and(is_apart) {
                text.push(' ');
            }
            text += token.text;
        }
        let has_name = tokens.iter().any(|token| token.kind == Kind::Word);
        if has_name && self.value > 0 { format!("{text} ({})", self.value) } else { text }
    }
}
