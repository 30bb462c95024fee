//! The names that stand for constants, in one file and across a tree.

use std::ops::Range;

use rustc_hash::FxHashMap;

use super::{Code, Constant, Kind, constant_at};
use crate::language::Language;

/// The constants that other files can see. A name with two values has none.
#[derive(Default)]
pub(crate) struct Exported(FxHashMap<Language, FxHashMap<String, Option<i64>>>);

impl Exported {
    pub(crate) fn add(&mut self, language: Language, name: String, value: Option<i64>) {
        let known = self.0.entry(language.family()).or_default().entry(name).or_insert(value);
        if *known != value {
            *known = None;
        }
    }
}

struct Definition {
    scope: Range<usize>,
    value: Option<i64>,
}

pub(crate) struct Definitions<'a> {
    own: FxHashMap<&'a str, Vec<Definition>>,
    exported: Option<&'a FxHashMap<String, Option<i64>>>,
}

/// Whether a name is too particular to be some function's parameter.
fn is_distinctive(name: &str, language: Language) -> bool {
    let is_camel_case = name.contains(char::is_uppercase) && (!language.is_like_c() || name.starts_with('k'));
    name.len() > 3 && (is_camel_case || !name.contains(char::is_lowercase))
}

impl<'a> Definitions<'a> {
    pub(crate) fn of(code: &Code<'a>, exported: &'a Exported) -> Self {
        let mut names = Self { own: FxHashMap::default(), exported: exported.0.get(&code.language.family()) };
        for (index, token) in code.tokens.iter().enumerate() {
            match (token.kind, token.text) {
                (Kind::Directive, _) if code.text(index + 1) == "define" => {
                    names.define(code, index + 2, index + 3, 0..usize::MAX);
                }
                (Kind::Sign, "=" | ":=") => {
                    let Some(name) = name_before(code, index) else { continue };
                    if matches!(code.back(name, 1), "." | "->") {
                        continue;
                    }
                    names.define(code, name, index + 1, scope_from(code, index));
                }
                (Kind::Sign, "{") if names.is_braced_value(code, index) => {
                    names.define(code, index - 1, index + 1, scope_from(code, index));
                }
                (Kind::Sign, "+=" | "-=" | "*=" | "/=" | "<<=" | ">>=" | "&=" | "|=" | "++" | "--") => {
                    names.forget(code.back(index, 1), index, None);
                }
                _ => {}
            }
        }
        names
    }

    /// Whether the brace at `open` is that of C++'s `size_t size{4096};`.
    fn is_braced_value(&self, code: &Code<'a>, open: usize) -> bool {
        let is_type = |word: &str| !matches!(word, "return" | "co_return" | "throw" | "new" | "enum");
        code.language.is_like_c()
            && code.word(open.wrapping_sub(1)).is_some()
            && code.word(open.wrapping_sub(2)).is_some_and(is_type)
            && constant_at(code, self, open + 1).is_some_and(|value| code.text(value.tokens.end) == "}")
    }

    fn define(&mut self, code: &Code<'a>, name: usize, start: usize, scope: Range<usize>) {
        let constant = constant_at(code, self, start);
        let value =
            constant.filter(|constant| ends_value(code, constant.tokens.end)).map(|constant| constant.value);
        let name = code.text(name);
        if !self.forget(name, start, value) && (value.is_some() || scope.start == 0) {
            self.own.entry(name).or_default().push(Definition { scope, value });
        }
    }

    /// A name that is given another value is a variable. Gives whether the name was in scope.
    fn forget(&mut self, name: &str, at: usize, new: Option<i64>) -> bool {
        let last = self.own.get_mut(name).and_then(|definitions| definitions.last_mut());
        let Some(definition) = last.filter(|definition| definition.scope.contains(&at)) else { return false };
        if definition.value != new {
            definition.value = None;
        }
        true
    }

    pub(crate) fn value(&self, name: &str, at: usize) -> Option<i64> {
        let Some(definitions) = self.own.get(name) else { return *self.exported?.get(name)? };
        let begun = definitions.partition_point(|definition| definition.scope.start <= at);
        definitions[..begun].last().filter(|definition| definition.scope.contains(&at))?.value
    }

    pub(crate) fn exports(&self, language: Language) -> Vec<(String, Option<i64>)> {
        let public = self.own.iter().filter(|(name, _)| is_distinctive(name, language));
        public
            .filter_map(|(name, all)| {
                Some(((*name).to_owned(), all.iter().find(|one| one.scope.start == 0)?.value))
            })
            .collect()
    }
}

/// Where a name that is defined at `index` holds: to the end of its block, or everywhere for a member.
fn scope_from(code: &Code<'_>, index: usize) -> Range<usize> {
    let block = code.ancestors(index).find(|open| code.text(*open) == "{");
    let is_member = |open: &usize| {
        code.has(code.statement(*open).start..*open, |text| {
            matches!(text, "enum" | "struct" | "class" | "impl" | "namespace" | "mod" | "extension")
        }) && code.back(*open, 1) != ")"
    };
    block.filter(|open| !is_member(open)).map_or(0..usize::MAX, |open| index..code.skip(open))
}

fn ends_value(code: &Code<'_>, index: usize) -> bool {
    matches!(code.text(index), "" | ";" | "," | ")" | "}" | "]")
}

/// The name that the `=` at `sign` gives a value, past any type.
fn name_before(code: &Code<'_>, sign: usize) -> Option<usize> {
    let last = sign.checked_sub(1)?;
    let name = match code.language {
        Language::Rust | Language::Swift | Language::Zig => {
            let ends_type = |at: &usize| matches!(code.text(*at), ":" | ";" | "," | "{" | "}" | "(" | "=");
            let colon = (0..sign).rev().take(8).find(ends_type).filter(|at| code.text(*at) == ":");
            colon.map_or(last, |colon| colon.wrapping_sub(1))
        }
        Language::Go
            if code
                .word(last.wrapping_sub(1))
                .is_some_and(|word| !matches!(word, "const" | "var" | "if" | "for")) =>
        {
            last - 1
        }
        _ => last,
    };
    code.is(name, Kind::Word).then_some(name)
}

/// The name that the statement around `index` defines or assigns to.
pub(crate) fn assigned_name(code: &Code<'_>, index: usize) -> Option<usize> {
    let start = code.statement(index).start;
    if code.is(start, Kind::Directive) && code.text(start + 1) == "define" {
        return Some(start + 2);
    }
    let sign =
        (start..index).rev().find(|at| matches!(code.text(*at), "=" | ":=" | "+=" | "-=" | "&=" | "&^="))?;
    name_before(code, sign)
}

/// The name whose whole value is `constant`: a macro, a variable, a field or an argument's label.
pub(crate) fn name_given(code: &Code<'_>, constant: &Constant) -> Option<usize> {
    let Range { start, end } = constant.tokens;
    let name = start.checked_sub(2)?;
    match code.back(start, 1) {
        _ if code.text(name) == "define" => Some(name + 1).filter(|_| ends_value(code, end)),
        "=" | ":=" if ends_value(code, end) => name_before(code, start - 1),
        ":" if code.back(name, 1) != "?"
            && (ends_value(code, end) || code.language == Language::ObjectiveC) =>
        {
            code.word(name).map(|_| name)
        }
        "{" if code.text(end) == "}" && code.language.is_like_c() => code.word(name).map(|_| name),
        _ => None,
    }
}
