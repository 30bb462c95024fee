//! A file's functions, and what each part of the file is about.

use std::ops::{BitOr, Range};

use rustc_hash::FxHashMap;

use super::{Code, Kind, Topics};
use crate::language::Language;

pub(crate) struct Function {
    pub(crate) name: usize,
    /// From the start of its declaration.
    pub(crate) tokens: Range<usize>,
    pub(crate) topics: Topics,
}

pub(crate) struct Outline {
    topics: Vec<Topics>,
    /// The outermost ones, in order.
    functions: Vec<Function>,
    pub(crate) whole: Topics,
}

impl Outline {
    pub(crate) fn of(code: &Code<'_>) -> Self {
        let mut known = FxHashMap::default();
        let topics = code.tokens.iter().map(|token| match token.kind {
            Kind::Word => *known.entry(token.text).or_insert_with(|| Topics::of(token.text)),
            _ => Topics::default(),
        });
        let mut outline = Self { topics: topics.collect(), functions: Vec::new(), whole: Topics::default() };
        outline.whole = outline.topics(0..code.len());
        let mut index = 0;
        while index < code.len() {
            index = match function_at(code, index) {
                Some((name, tokens)) => {
                    let end = tokens.end;
                    outline.functions.push(Function { name, topics: outline.topics(tokens.clone()), tokens });
                    end
                }
                None => index + 1,
            };
        }
        outline
    }

    pub(crate) fn topic(&self, index: usize) -> Topics {
        self.topics.get(index).copied().unwrap_or_default()
    }

    pub(crate) fn topics(&self, tokens: Range<usize>) -> Topics {
        tokens.map(|index| self.topic(index)).fold(Topics::default(), Topics::bitor)
    }

    pub(crate) fn function(&self, index: usize) -> Option<&Function> {
        let after = self.functions.partition_point(|function| function.tokens.end <= index);
        self.functions.get(after).filter(|function| function.tokens.contains(&index))
    }
}

/// The name and the tokens of the function whose body opens at `open`.
fn function_at(code: &Code<'_>, open: usize) -> Option<(usize, Range<usize>)> {
    if code.text(open) != "{" {
        return None;
    }
    let close = code.partner(open)?;
    let start = code.statement(open).start;
    let header = || code.siblings(start).take_while(|index| *index < open);
    let keyword = |keywords: &[&str]| header().find(|index| keywords.contains(&code.text(*index)));
    let name = match code.language {
        Language::Rust => (start..open).find(|index| code.text(*index) == "fn")? + 1,
        // A Zig function that makes a type holds functions of its own.
        Language::Zig => keyword(&["fn", "test"]).filter(|_| code.back(open, 1) != "type")? + 1,
        Language::Go => {
            let next = keyword(&["func"])? + 1;
            if code.text(next) == "(" { code.skip(next) } else { next }
        }
        Language::Swift => {
            keyword(&["init", "deinit"]).or_else(|| keyword(&["func", "var"]).map(|keyword| keyword + 1))?
        }
        _ if matches!(code.text(start), "-" | "+") => code.skip(start + 1),
        _ => header()
            .find(|index| {
                let is_attribute =
                    |word: &str| word.starts_with("__attr") || word.to_lowercase().contains("alignas");
                code.text(index + 1) == "(" && code.word(*index).is_some_and(|word| !is_attribute(word))
            })
            .filter(|_| code.back(open, 1) != "=")?,
    };
    Some((name, start..close + 1))
}
