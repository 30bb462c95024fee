//! Tells code from comments and strings.
//!
//! A `;` is supplied where a line's end means one: after a directive, and in Go and Swift.

use memchr::{memchr, memchr_iter, memmem};

use crate::language::Language;
use crate::platform::Reach;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Kind {
    Word,
    Number,
    /// A string or a character with its quotes, or a header's name.
    Text,
    Sign,
    /// The `#` that starts a directive.
    Directive,
    /// The `;` that ends one.
    DirectiveEnd,
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Token<'a> {
    pub(crate) text: &'a str,
    pub(crate) offset: u32,
    pub(crate) line: u32,
    pub(crate) kind: Kind,
    pub(crate) reach: Reach,
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Comment<'a> {
    pub(crate) text: &'a str,
    pub(crate) offset: usize,
    pub(crate) line: u32,
    pub(crate) starts_line: bool,
}

impl Comment<'_> {
    pub(crate) fn last_line(&self) -> u32 {
        self.line + self.text.matches('\n').count() as u32
    }
}

struct Lexer<'a> {
    text: &'a str,
    bytes: &'a [u8],
    language: Language,
    at: usize,
    line: u32,
    starts_line: bool,
    in_directive: bool,
    tokens: Vec<Token<'a>>,
    comments: Vec<Comment<'a>>,
}

pub(crate) fn lex(text: &str, language: Language) -> (Vec<Token<'_>>, Vec<Comment<'_>>) {
    let mut lexer = Lexer {
        text,
        bytes: text.as_bytes(),
        language: language.family(),
        at: 0,
        line: 1,
        starts_line: true,
        in_directive: false,
        tokens: Vec::with_capacity(text.len() / 6),
        comments: Vec::new(),
    };
    while lexer.at < text.len() {
        lexer.step();
    }
    lexer.end_line();
    (lexer.tokens, lexer.comments)
}

fn is_in_word(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || byte == b'_' || byte == b'$' || !byte.is_ascii()
}

impl<'a> Lexer<'a> {
    fn byte(&self, at: usize) -> u8 {
        self.bytes.get(at).copied().unwrap_or(0)
    }

    fn step(&mut self) {
        use Language::{C, Go, Rust, Swift, Zig};
        let at = self.at;
        match (self.bytes[at], self.byte(at + 1), self.language) {
            (b'\n', ..) => {
                self.end_line();
                self.at += 1;
                self.line += 1;
            }
            (0..=b' ', ..) => self.at += 1,
            (b'\\', b'\n', _) => {
                self.at += 2;
                self.line += 1;
            }
            (b'/', b'/', _) => self.comment(self.line_comment_end()),
            (b'/', b'*', language) if language != Zig => self.comment(self.block_comment_end()),
            (b'\\', b'\\', Zig) => self.push(Kind::Text, self.line_end(at)),
            (b'`', _, Go) => self.push(Kind::Text, self.after("`", at + 1)),
            (b'"', _, Swift) => self.push(Kind::Text, self.swift_string_end(0)),
            (b'"', ..) => self.push(Kind::Text, self.quoted_end()),
            (b'\'', next, Rust) if next != b'\\' && next.is_ascii() && self.byte(at + 2) != b'\'' => {
                self.push(Kind::Sign, at + 1);
            }
            (b'\'', ..) => self.push(Kind::Text, self.quoted_end()),
            (b'#', b'#' | b'"', Swift) if self.byte(at + self.hashes(at)) == b'"' => {
                self.push(Kind::Text, self.swift_string_end(self.hashes(at)));
            }
            (b'#', _, C | Swift) if self.starts_line && !self.in_directive => {
                self.in_directive = true;
                self.push(Kind::Directive, at + 1);
            }
            (b'<', _, C) if self.follows_include() => {
                self.push(Kind::Text, self.after(">", at).min(self.line_end(at)));
            }
            (b'0'..=b'9', ..) => self.push(Kind::Number, self.number_end()),
            (b'@', next, _) if is_in_word(next) => self.word(),
            (first, ..) if is_in_word(first) => self.word(),
            _ => self.sign(),
        }
    }

    fn take(&mut self, end: usize) -> &'a str {
        let text = &self.text[self.at..end];
        self.at = end;
        text
    }

    fn push(&mut self, kind: Kind, end: usize) {
        let (offset, line) = (self.at as u32, self.line);
        let text = self.take(end);
        if kind == Kind::Text {
            self.line += memchr_iter(b'\n', text.as_bytes()).count() as u32;
        }
        // A Swift expression goes on where the next line starts with one of these.
        if self.starts_line && self.language == Language::Swift && matches!(text, "." | "{" | ")" | "else") {
            self.tokens.pop_if(|last| last.text == ";" && last.kind == Kind::Sign);
        }
        self.starts_line = false;
        self.tokens.push(Token { text, offset, line, kind, reach: Reach::Always });
    }

    fn comment(&mut self, end: usize) {
        let (offset, line) = (self.at, self.line);
        let text = self.take(end);
        self.line += memchr_iter(b'\n', text.as_bytes()).count() as u32;
        self.comments.push(Comment { text, offset, line, starts_line: self.starts_line });
    }

    fn end_line(&mut self) {
        let ends_statement = matches!(self.language, Language::Go | Language::Swift)
            && self.tokens.last().is_some_and(|last| {
                matches!(last.kind, Kind::Word | Kind::Number | Kind::Text)
                    || matches!(last.text, ")" | "]" | "}" | "!" | "?" | ">")
            });
        if self.in_directive || ends_statement {
            let kind = if self.in_directive { Kind::DirectiveEnd } else { Kind::Sign };
            let (offset, line) = (self.at as u32, self.line);
            self.tokens.push(Token { text: ";", offset, line, kind, reach: Reach::Always });
        }
        self.in_directive = false;
        self.starts_line = true;
    }

    fn follows_include(&self) -> bool {
        matches!(self.tokens[..], [.., hash, name] if hash.kind == Kind::Directive && matches!(name.text, "include" | "import"))
    }

    fn line_end(&self, from: usize) -> usize {
        memchr(b'\n', &self.bytes[from..]).map_or(self.bytes.len(), |length| from + length)
    }

    /// Just past the next `closer`, or the end of the text.
    fn after(&self, closer: &str, from: usize) -> usize {
        let found = memmem::find(&self.bytes[from..], closer.as_bytes());
        found.map_or(self.bytes.len(), |length| from + length + closer.len())
    }

    /// Rust allows no more than 255 around a string.
    fn hashes(&self, from: usize) -> usize {
        self.bytes[from..].iter().take(255).take_while(|byte| **byte == b'#').count()
    }

    fn line_comment_end(&self) -> usize {
        let mut end = self.line_end(self.at);
        while self.language == Language::C && end < self.bytes.len() && self.bytes[end - 1] == b'\\' {
            end = self.line_end(end + 1);
        }
        end
    }

    fn block_comment_end(&self) -> usize {
        if !matches!(self.language, Language::Rust | Language::Swift) {
            return self.after("*/", self.at + 2);
        }
        let (mut at, mut depth) = (self.at + 2, 1);
        while depth > 0 && at < self.bytes.len() {
            (at, depth) = match (self.bytes[at], self.byte(at + 1)) {
                (b'/', b'*') => (at + 2, depth + 1),
                (b'*', b'/') => (at + 2, depth - 1),
                _ => (at + 1, depth),
            };
        }
        at
    }

    /// A stray quote, as in the text of an `#error`, spoils its own line only.
    fn quoted_end(&self) -> usize {
        let quote = self.bytes[self.at];
        let spans_lines = self.language == Language::Rust && quote == b'"';
        let mut at = self.at + 1;
        while at < self.bytes.len() {
            match self.bytes[at] {
                b'\\' => at += 2,
                b'\n' if !spans_lines => return at,
                byte if byte == quote => return at + 1,
                _ => at += 1,
            }
        }
        self.bytes.len()
    }

    fn swift_string_end(&self, hashes: usize) -> usize {
        let start = self.at + hashes;
        let quotes = if self.bytes[start..].starts_with(b"\"\"\"") { "\"\"\"" } else { "\"" };
        let mut at = start + quotes.len();
        if hashes > 0 {
            return self.after(&format!("{quotes}{}", "#".repeat(hashes)), at);
        }
        // An interpolation may hold strings of its own.
        let mut depth = 0;
        while at < self.bytes.len() {
            match self.bytes[at] {
                b'\\' => {
                    at += 1;
                    depth += usize::from(self.byte(at) == b'(');
                }
                b'(' if depth > 0 => depth += 1,
                b')' if depth > 0 => depth -= 1,
                b'\n' if quotes.len() == 1 => return at,
                b'"' if depth == 0 && self.bytes[at..].starts_with(quotes.as_bytes()) => {
                    return at + quotes.len();
                }
                _ => {}
            }
            at += 1;
        }
        self.bytes.len()
    }

    fn number_end(&self) -> usize {
        let mut at = self.at;
        loop {
            let goes_on = match self.byte(at) {
                b'.' => self.byte(at + 1).is_ascii_digit(),
                b'\'' => self.language == Language::C && self.byte(at + 1).is_ascii_hexdigit(),
                byte => byte.is_ascii_alphanumeric() || byte == b'_',
            };
            if !goes_on {
                return at;
            }
            at += 1;
        }
    }

    fn word(&mut self) {
        let rest = &self.bytes[self.at + 1..];
        let end = self.at + 1 + rest.iter().take_while(|byte| is_in_word(**byte)).count();
        let raw_string_end = match (self.language, self.byte(end), &self.text[self.at..end]) {
            (Language::Rust, b'"' | b'#', "r" | "br" | "cr") => {
                let hashes = self.hashes(end);
                let closer = format!("\"{}", "#".repeat(hashes));
                (self.byte(end + hashes) == b'"').then(|| self.after(&closer, end + hashes + 1))
            }
            (Language::C, b'"', "R" | "LR" | "uR" | "UR" | "u8R") => {
                let open = self.bytes[end..].iter().take(18).position(|byte| *byte == b'(');
                open.map(|open| self.after(&format!("){}\"", &self.text[end + 1..end + open]), end + open))
            }
            _ => None,
        };
        match raw_string_end {
            Some(end) => self.push(Kind::Text, end),
            None => self.push(Kind::Word, end),
        }
    }

    fn sign(&mut self) {
        let at = self.at;
        let length = match (self.bytes[at], self.byte(at + 1), self.byte(at + 2), self.language) {
            // The wrapping operators count as the plain ones.
            (b'&', b'+' | b'-' | b'*' | b'<' | b'>', _, Language::Swift) => return self.at += 1,
            (b'+' | b'-' | b'*', b'%' | b'|', _, Language::Zig) => {
                self.push(Kind::Sign, at + 1);
                return self.at += 1;
            }
            (b'<', b'<', b'=', _) | (b'>', b'>', b'=', _) | (b'&', b'^', b'=', Language::Go) => 3,
            (b'.', b'.', b'<' | b'.' | b'=', _) => 3,
            (b'&', b'^', _, Language::Go) | (b'-' | b'=', b'>', ..) => 2,
            (
                b'=' | b'!' | b'<' | b'>' | b'+' | b'-' | b'*' | b'/' | b'%' | b'&' | b'|' | b'^' | b':',
                b'=',
                ..,
            ) => 2,
            (first @ (b'<' | b'>' | b'&' | b'|' | b':' | b'.' | b'+' | b'-'), second, ..)
                if first == second =>
            {
                2
            }
            _ => 1,
        };
        self.push(Kind::Sign, at + length);
    }
}
