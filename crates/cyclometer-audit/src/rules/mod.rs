//! The rules for source. A suspect number is a finding only where the code around it says what it is.

mod cache_line;
mod calls;
mod instructions;
mod page;
mod site;

use crate::finding::Hit;
use crate::syntax::{Code, Definitions, Kind, Outline, Token, constant_at};
use crate::{Rule, fix};

pub(crate) use instructions::{Assembly, refusal};
use site::Site;

/// A file's code for an arm64 Mac.
pub(crate) struct Unit<'u, 'a> {
    pub(crate) code: &'u Code<'a>,
    pub(crate) names: &'u Definitions<'a>,
    pub(crate) outline: &'u Outline,
    pub(crate) assembly: Assembly,
}

fn hit(token: &Token<'_>, rule: Rule, message: String, fix: String) -> Hit {
    Hit { rule, offset: token.offset as usize, line: token.line, message, fix }
}

pub(crate) fn check(unit: &Unit<'_, '_>) -> Vec<Hit> {
    let code = unit.code;
    let mut hits = instructions::check(unit);
    let flows = calls::Flows::of(unit);
    let mut index = 0;
    while index < code.len() {
        let may_start = match code.tokens[index].kind {
            Kind::Number => true,
            Kind::Word => !matches!(code.back(index, 1), "." | "->" | "define"),
            Kind::Sign => {
                matches!(code.text(index), "(" | "~" | "!" | "^" | "-") && !follows_operand(code, index)
            }
            _ => false,
        };
        let Some(constant) = may_start.then(|| constant_at(code, unit.names, index)).flatten() else {
            index += 1;
            continue;
        };
        let token = &code.tokens[index];
        index = constant.tokens.end;
        if !page::is_suspect(constant.value) && !cache_line::is_suspect(constant.value) {
            continue;
        }
        let Some(site) = Site::new(unit, constant) else { continue };
        if let Some((rule, message)) = page::check(&site, &flows) {
            hits.push(hit(token, rule, message, fix::page(rule, code.language)));
        } else if let Some(message) = cache_line::check(&site) {
            hits.push(hit(token, Rule::CacheLine, message, fix::cache_line(code.language).to_owned()));
        }
    }
    hits
}

/// Whether the sign at `index` joins or calls what is before it, and so starts nothing.
fn follows_operand(code: &Code<'_>, index: usize) -> bool {
    let before = index.wrapping_sub(1);
    let is_macro_value = code.back(index, 2) == "define";
    match code.text(before) {
        "return" => false,
        ")" => code.text(index) == "-",
        "]" => true,
        "!" => code.is(index.wrapping_sub(2), Kind::Word),
        _ => (code.is(before, Kind::Word) || code.is(before, Kind::Number)) && !is_macro_value,
    }
}
