//! Tokens with their brackets paired. An index out of range reads as an empty token.

use std::ops::Range;

use super::{Kind, Token};
use crate::language::Language;

const NONE: u32 = u32::MAX;
/// How far a search goes along one statement, so that generated tables take linear time.
const LONGEST_STATEMENT: usize = 96;

pub(crate) struct Code<'a> {
    pub(crate) language: Language,
    pub(crate) tokens: Vec<Token<'a>>,
    partners: Vec<u32>,
    parents: Vec<u32>,
}

impl<'a> Code<'a> {
    pub(crate) fn new(tokens: Vec<Token<'a>>, language: Language) -> Self {
        let mut partners = vec![NONE; tokens.len()];
        let mut parents = Vec::with_capacity(tokens.len());
        let mut open: Vec<u32> = Vec::new();
        // A macro's brackets need not balance, and pair with none outside it.
        let mut floor = 0;
        for (index, token) in tokens.iter().enumerate() {
            let opener = match (token.kind, token.text) {
                (Kind::Sign, ")") => "(",
                (Kind::Sign, "]") => "[",
                (Kind::Sign, "}") => "{",
                _ => "",
            };
            if !opener.is_empty() {
                let mut nearest = (floor..open.len()).rev().take(if opener == "{" { 4 } else { 1 });
                if let Some(depth) = nearest.find(|depth| tokens[open[*depth] as usize].text == opener) {
                    partners[index] = open[depth];
                    partners[open[depth] as usize] = index as u32;
                    open.truncate(depth);
                }
            }
            if token.kind == Kind::DirectiveEnd {
                open.truncate(std::mem::take(&mut floor));
            }
            parents.push(open.last().copied().unwrap_or(NONE));
            match (token.kind, token.text) {
                (Kind::Sign, "(" | "[" | "{") => open.push(index as u32),
                (Kind::Directive, _) => floor = open.len(),
                _ => {}
            }
        }
        Self { language, tokens, partners, parents }
    }

    pub(crate) fn len(&self) -> usize {
        self.tokens.len()
    }

    pub(crate) fn text(&self, index: usize) -> &'a str {
        self.tokens.get(index).map_or("", |token| token.text)
    }

    /// The text of the token that is `distance` before `index`.
    pub(crate) fn back(&self, index: usize, distance: usize) -> &'a str {
        self.text(index.wrapping_sub(distance))
    }

    pub(crate) fn is(&self, index: usize, kind: Kind) -> bool {
        self.tokens.get(index).is_some_and(|token| token.kind == kind)
    }

    pub(crate) fn word(&self, index: usize) -> Option<&'a str> {
        self.is(index, Kind::Word).then(|| self.text(index))
    }

    pub(crate) fn has(&self, range: Range<usize>, wanted: impl Fn(&str) -> bool) -> bool {
        range.into_iter().any(|index| wanted(self.text(index)))
    }

    /// The other bracket of a pair.
    pub(crate) fn partner(&self, index: usize) -> Option<usize> {
        self.partners.get(index).filter(|partner| **partner != NONE).map(|partner| *partner as usize)
    }

    /// The innermost bracket that is open around a token.
    pub(crate) fn parent(&self, index: usize) -> Option<usize> {
        self.parents.get(index).filter(|parent| **parent != NONE).map(|parent| *parent as usize)
    }

    pub(crate) fn parent_text(&self, index: usize) -> &'a str {
        self.parent(index).map_or("", |parent| self.text(parent))
    }

    /// The brackets around a token, from the inside.
    pub(crate) fn ancestors(&self, index: usize) -> impl Iterator<Item = usize> {
        std::iter::successors(self.parent(index), |inner| self.parent(*inner)).take(32)
    }

    /// The token after this one, or after the group that it opens.
    pub(crate) fn skip(&self, index: usize) -> usize {
        self.partner(index).map_or(index, |partner| partner.max(index)) + 1
    }

    /// The tokens from `start` to the end of its group, with those of inner groups left out.
    pub(crate) fn siblings(&self, start: usize) -> impl Iterator<Item = usize> {
        std::iter::successors(Some(start), |index| Some(self.skip(*index)))
            .take_while(|index| !matches!(self.text(*index), "" | ")" | "]" | "}"))
            .take(4 * LONGEST_STATEMENT)
    }

    /// The first of the siblings from `start` that is one of `texts`, or else the end of the group.
    pub(crate) fn until(&self, start: usize, texts: &[&str]) -> usize {
        let mut end = start;
        for index in self.siblings(start) {
            if texts.contains(&self.text(index)) {
                return index;
            }
            end = self.skip(index);
        }
        end
    }

    fn separates(&self, index: usize) -> bool {
        match self.text(index) {
            "" | "{" | "}" => true,
            ";" => self.parent_text(index) != "[",
            "," => self.parent_text(index) == "{",
            _ => false,
        }
    }

    /// The statement, field or list item that a token is in.
    pub(crate) fn statement(&self, index: usize) -> Range<usize> {
        let before = (0..index).rev().take(LONGEST_STATEMENT).take_while(|at| !self.separates(*at)).count();
        let after = (index + 1..).take(LONGEST_STATEMENT).take_while(|at| !self.separates(*at)).count();
        index - before..index + 1 + after
    }

    /// The name called by the `(` at `open`.
    pub(crate) fn callee(&self, open: usize) -> Option<&'a str> {
        let name = open.checked_sub(if self.back(open, 1) == "!" { 2 } else { 1 })?;
        self.word(name).filter(|_| self.text(open) == "(")
    }

    pub(crate) fn arguments(&self, open: usize) -> Vec<Range<usize>> {
        let mut arguments = Vec::new();
        let mut start = open + 1;
        for comma in self.siblings(start).filter(|index| self.text(*index) == ",") {
            arguments.push(start..comma);
            start = comma + 1;
        }
        arguments.extend(self.partner(open).map(|close| start..close).filter(|last| !last.is_empty()));
        arguments
    }
}
