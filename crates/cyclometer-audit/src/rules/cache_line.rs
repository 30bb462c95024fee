//! Numbers that take a cache line to be 64 bytes.

use std::ops::Range;

use super::Site;
use super::calls::{Role, direct_use};
use crate::language::Language;
use crate::syntax::Topics;

const SMALL_LINE: i64 = 64;
const SHIFT: i64 = 6;

pub(super) fn is_suspect(value: i64) -> bool {
    // Besides the size, its masks and its shift: what pads a word or two out to it, in bytes and in words.
    matches!(value, SMALL_LINE | 63 | -64 | SHIFT | 48 | 52 | 56 | 60 | 7 | 8 | 15)
}

pub(super) fn check(site: &Site<'_, '_>) -> Option<String> {
    // A constant that is named for the line is reported where it is defined.
    if !is_suspect(site.value) || is_about_lines(site.own) || site.is_beside(&["128"]) {
        return None;
    }
    let what = named(site).or_else(|| aligned(site)).or_else(|| padded(site)).or_else(|| computed(site))?;
    Some(format!("{what}; cache lines are 128 bytes on Apple Silicon"))
}

fn is_about_lines(topics: Topics) -> bool {
    topics.has(Topics::CACHE_LINE) || (topics.has(Topics::CACHE) && topics.has(Topics::LINE))
}

fn named(site: &Site<'_, '_>) -> Option<String> {
    let index = site.given_to?;
    let (name, topics) = (site.code.text(index), site.topic(index));
    let is_line_size = topics.has(Topics::LINE) && site.in_function_name.has(Topics::CACHE);
    let is_default = site.in_function.has(Topics::QUERY);
    let fits = match site.value {
        SMALL_LINE => true,
        63 | -64 => topics.has(Topics::MASK),
        SHIFT => topics.has(Topics::SHIFT),
        _ => false,
    };
    (fits && (is_about_lines(topics) || is_line_size) && !topics.has(Topics::NOT_A_SIZE) && !is_default)
        .then(|| format!("{name} is fixed at {}", site.shown()))
}

/// The type or the function that the site is in or is an attribute of, with its heading.
fn declaration(site: &Site<'_, '_>) -> Range<usize> {
    let code = site.code;
    let Range { start, end } = site.statement;
    let block = match code.text(end) {
        "{" => Some(end),
        _ => code.ancestors(start).find(|open| code.text(*open) == "{"),
    };
    block.map_or(start..end, |open| code.statement(open).start..code.skip(open).clamp(end, end + 400))
}

fn is_contended(site: &Site<'_, '_>) -> bool {
    let Range { start, end } = declaration(site);
    let around = site.unit.outline.topics(start.max(site.tokens.start.saturating_sub(400))..end);
    (around | site.near()).has(Topics::SHARED | Topics::CACHE_LINE)
}

/// Vectors are aligned to 64 too, so there must be a sign of threads, or none of vectors.
fn aligned(site: &Site<'_, '_>) -> Option<String> {
    (site.value == SMALL_LINE).then_some(())?;
    let callee = direct_use(site).filter(|found| found.role == Role::Alignment)?.callee;
    let near = site.near();
    let is_attribute =
        matches!(callee.trim_matches(['_', '@']), "alignas" | "Alignas" | "aligned" | "align" | "alignment")
            && site.before == "(";
    let is_type = site.code.text(site.statement.end) == "{" || site.code.back(site.statement.start, 1) == "}";
    let of_vectors = near.has(Topics::VECTOR)
        || (is_type
            && site.unit.outline.topics(declaration(site)).has(Topics::VECTOR)
            && !is_contended(site));
    let is_array = site.code.has(site.tokens.end..site.statement.end, |text| text == "[")
        || (site.code.language == Language::Zig && site.is_beside(&["["]));
    let is_for_threads = match is_attribute {
        true => near.has(Topics::SHARED) || (!is_array && (is_type || is_contended(site))),
        false => near.has(Topics::SHARED),
    };
    (is_about_lines(near) || (is_for_threads && !of_vectors))
        .then(|| format!("{callee} keeps data only {} bytes apart", site.shown()))
}

/// `char pad[64 - sizeof(long)]`, `_ [56]byte`.
fn padded(site: &Site<'_, '_>) -> Option<String> {
    let code = site.code;
    let is_length = code.parent_text(site.tokens.start) == "[" || code.back(site.tokens.start, 2) == "count";
    let is_padding = |at: &usize| {
        site.topic(*at).has(Topics::PADDING) || (code.text(*at) == "_" && *at == site.statement.start)
    };
    let field = site.statement.clone().find(is_padding).filter(|_| is_length)?;
    let is_local = site
        .unit
        .outline
        .function(field)
        .is_some_and(|function| function.tokens.start == declaration(site).start);
    let element =
        if site.is_beside(&["uint64", "int64", "uint64_t", "int64_t", "u64", "long", "usize", "uintptr"]) {
            8
        } else if site.is_beside(&["uint32", "int32", "uint32_t", "int32_t", "u32", "int"]) {
            4
        } else {
            1
        };
    let is_remainder = site.value == SMALL_LINE && site.after == "-";
    let fills_line = |element| matches!(site.value * element, 48 | 52 | 56 | 60 | 63 | 64);
    let is_whole = matches!(site.before, "[" | ";" | ":") && matches!(site.after, "]" | ")");
    let is_bytes = site.is_beside(&["char", "byte", "u8", "uint8", "uint8_t", "UInt8"]);
    let fits =
        is_remainder || (is_whole && fills_line(if is_bytes { 1 } else { element }) && is_contended(site));
    (fits && !is_local).then(|| format!("{} pads to 64 bytes", code.text(field)))
}

fn computed(site: &Site<'_, '_>) -> Option<String> {
    let fits = match site.value {
        SMALL_LINE => {
            site.is_operand_of(&["*", "/", "%", "+"])
                || site.is_passed_to("step_by")
                || (site.before == "==" && site.in_statement.has(Topics::ASSERTION))
        }
        63 | -64 => site.is_operand_of(&["&", "&^"]),
        SHIFT => matches!(site.before, ">>" | "<<"),
        _ => false,
    };
    let is_line_of_address =
        site.near().has(Topics::LINE) && site.in_statement.has(Topics::ADDRESS) && site.value != SMALL_LINE;
    (fits && (is_about_lines(site.near()) || is_line_of_address))
        .then(|| format!("{} counts 64-byte lines", site.shown()))
}
