//! Evaluates the conditions of `#if`, `cfg`, `//go:build` and plain `if`, for an arm64 Mac.

use super::{Platform, Reach};
use crate::language::Language;
use crate::syntax::{Comment, Kind, Token, lex, words};

const DEEPEST: u8 = 24;

/// `macros` says whether a name that the file itself defines is set.
pub(super) fn evaluate(tokens: &[Token<'_>], macros: &dyn Fn(&str) -> Option<Reach>) -> Reach {
    Condition { macros }.any(tokens, 0)
}

/// What a Go file's `//go:build` line says.
pub(crate) fn go_constraint(comments: &[Comment<'_>]) -> Reach {
    let line = comments.iter().find_map(|comment| comment.text.strip_prefix("//go:build "));
    let old_lines = comments.iter().filter_map(|comment| comment.text.strip_prefix("// +build "));
    let modern = |line: &str| line.trim().replace(' ', "||").replace(',', "&&");
    let tags = |tag: &str| match tag {
        "arm" | "js" | "ios" | "zos" | "ignore" | "wasip1" => Some(Reach::Never),
        "gc" | "cgo" | "go1" => Some(Reach::Usually),
        _ => None,
    };
    let holds = |line: &str| evaluate(&lex(line, Language::C).0, &tags);
    line.map(holds).or_else(|| old_lines.map(|line| holds(&modern(line))).min()).unwrap_or(Reach::Always)
}

struct Condition<'m> {
    macros: &'m dyn Fn(&str) -> Option<Reach>,
}

/// The parts between those `separators` that are in no brackets.
fn split<'t, 'a>(tokens: &'t [Token<'a>], separators: &[&str]) -> impl Iterator<Item = &'t [Token<'a>]> {
    let mut depth = 0_i32;
    let parts = tokens.split(move |token| {
        depth += i32::from(token.text == "(") - i32::from(token.text == ")");
        depth == 0 && separators.contains(&token.text)
    });
    parts.filter(|part| !part.is_empty())
}

impl Condition<'_> {
    fn any(&self, tokens: &[Token<'_>], depth: u8) -> Reach {
        let all = |part| split(part, &["&&", "and"]).map(|term| self.term(term, depth + 1)).min();
        split(tokens, &["||", "or"]).filter_map(all).max().unwrap_or(Reach::Seldom)
    }

    fn term(&self, tokens: &[Token<'_>], depth: u8) -> Reach {
        let list = |inner| split(inner, &[","]).map(|item| self.any(item, depth));
        match tokens {
            _ if depth > DEEPEST => Reach::Seldom,
            [first, rest @ ..] if first.text == "!" => !self.term(rest, depth + 1),
            [first, rest @ ..] if matches!(first.text, "comptime" | "cfg") => self.term(
                if rest.first().is_some_and(|sign| sign.text == "!") { &rest[1..] } else { rest },
                depth + 1,
            ),
            [open, inner @ .., close] if (open.text, close.text) == ("(", ")") => self.any(inner, depth),
            [name, _, inner @ .., _] if name.text == "not" => !self.any(inner, depth),
            [name, _, inner @ .., _] if name.text == "all" => list(inner).min().unwrap_or(Reach::Always),
            [name, _, inner @ .., _] if name.text == "any" => list(inner).max().unwrap_or(Reach::Never),
            [only] if only.kind == Kind::Number => {
                if only.text == "0" {
                    Reach::Never
                } else {
                    Reach::Always
                }
            }
            [left @ .., sign, zero] if (sign.text, zero.text) == ("==", "0") => !self.atom(left),
            [left @ .., sign, zero] if (sign.text, zero.text) == ("!=", "0") => self.atom(left),
            _ if tokens.iter().any(|token| token.text == "!=") => !self.atom(tokens),
            _ => self.atom(tokens),
        }
    }

    fn atom(&self, tokens: &[Token<'_>]) -> Reach {
        let names =
            || tokens.iter().filter(|token| matches!(token.kind, Kind::Word | Kind::Text | Kind::Number));
        let has = |wanted: &[&str]| names().any(|token| wanted.contains(&token.text.trim_matches('"')));
        let is_negative =
            |word: &str| ["no", "not", "disable", "without"].iter().any(|no| word.eq_ignore_ascii_case(no));
        if names().any(|token| words(token.text).any(is_negative)) {
            return Reach::Seldom;
        }
        match names().filter_map(|token| Platform::of_name(token.text)).max() {
            _ if has(&["__arm__", "_M_ARM", "_M_ARM64", "__alpha__", "__sun", "__sh__", "immintrin"]) => {
                Reach::Never
            }
            Some(Platform::Ours) => Reach::Always,
            Some(_) => Reach::Never,
            None if has(&["_SC_PAGESIZE", "_SC_PAGE_SIZE", "__GNUC__", "__clang__", "TARGET_OS_MAC"]) => {
                Reach::Always
            }
            None if has(&["target_pointer_width", "target_endian"]) => {
                if has(&["64", "little"]) {
                    Reach::Always
                } else {
                    Reach::Never
                }
            }
            // Every value of these that a Mac has was matched above.
            None if has(&["target_os", "target_arch", "target_family", "target_env", "GOOS", "GOARCH"]) => {
                Reach::Never
            }
            None if has(&["arch", "os"]) && has(&["arm", "iOS", "tvOS", "watchOS"]) => Reach::Never,
            None => names().find_map(|token| (self.macros)(token.text)).unwrap_or(Reach::Seldom),
        }
    }
}
