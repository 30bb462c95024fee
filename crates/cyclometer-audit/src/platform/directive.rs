//! Applies `#if` and its kin, in the C family and in Swift.

use rustc_hash::FxHashMap;

use super::condition::evaluate;
use super::{Platform, Reach};
use crate::syntax::{Kind, Token};

struct Chain {
    outer: Reach,
    /// Whether an earlier branch is the one built.
    taken: Reach,
    /// How many braces were open at the `#if`.
    depth: i32,
    names_x86: bool,
    /// Whether the present branch was chosen by naming arm64 or a Mac.
    is_for_us: bool,
}

/// Drops the branches that are never built, and the conditions themselves. Also gives each `#error`
/// that an arm64 Mac reaches because it is no x86.
pub(crate) fn prune_directives<'a>(tokens: &[Token<'a>]) -> (Vec<Token<'a>>, Vec<Token<'a>>) {
    let (mut kept, mut refusals) = (Vec::with_capacity(tokens.len()), Vec::new());
    let mut chains: Vec<Chain> = Vec::new();
    let mut macros = FxHashMap::<&str, Reach>::default();
    let (mut reach, mut depth) = (Reach::Always, 0);
    let mut rest = tokens;
    while let Some(first) = rest.first() {
        let is_directive = first.kind == Kind::Directive;
        let length = match is_directive {
            true => rest.iter().position(|token| token.kind == Kind::DirectiveEnd).map(|end| end + 1),
            false => rest.iter().position(|token| token.kind == Kind::Directive),
        };
        let run;
        (run, rest) = rest.split_at(length.unwrap_or(rest.len()));
        let (name, operands) = match run {
            [_, name, operands @ .., _] if is_directive => (name.text, operands),
            _ => ("", &[][..]),
        };
        if matches!(name, "if" | "ifdef" | "ifndef") {
            chains.push(Chain {
                outer: reach,
                taken: Reach::Never,
                depth,
                names_x86: false,
                is_for_us: false,
            });
        }
        match (name, chains.last_mut()) {
            (
                "if" | "ifdef" | "ifndef" | "elif" | "elseif" | "elifdef" | "elifndef" | "else",
                Some(chain),
            ) => {
                let value = evaluate(operands, &|name| macros.get(name).copied());
                let holds = match name {
                    "else" => Reach::Always,
                    "ifndef" | "elifndef" => !value,
                    _ => value,
                };
                // Two branches that each open the same block would unbalance the rest of the file.
                let is_repeat = depth != chain.depth;
                reach = if is_repeat { Reach::Never } else { chain.outer.min(holds).min(!chain.taken) };
                chain.taken = chain.taken.max(holds);
                chain.is_for_us = holds == Reach::Always
                    && operands.iter().any(|token| Platform::of_name(token.text) == Some(Platform::Ours));
                chain.names_x86 |=
                    operands.iter().any(|token| Platform::of_name(token.text) == Some(Platform::X86));
                continue;
            }
            ("endif", Some(chain)) => {
                reach = chain.outer;
                chains.pop();
                continue;
            }
            ("error", Some(chain)) if chain.names_x86 && !chain.is_for_us && reach == Reach::Always => {
                refusals.push(*first)
            }
            ("define", _) if !operands.is_empty() => {
                let is_zero = matches!(operands, [_, value] if value.text == "0");
                let is_set = if is_zero { Reach::Never } else { reach };
                let known = macros.entry(operands[0].text).or_insert(is_set);
                *known = is_set.max(*known);
            }
            _ => {}
        }
        if reach != Reach::Never && !matches!(name, "error" | "warning") {
            if !is_directive {
                depth += run
                    .iter()
                    .map(|token| i32::from(token.text == "{") - i32::from(token.text == "}"))
                    .sum::<i32>();
            }
            kept.extend(run.iter().map(|token| Token { reach, ..*token }));
        }
    }
    (kept, refusals)
}
