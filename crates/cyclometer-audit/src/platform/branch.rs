//! Applies the conditions that are part of a language: Rust's `cfg`, and tests of the target in Zig and Go.

use std::ops::Range;

use super::condition::evaluate;
use super::{Platform, Reach};
use crate::language::Language;
use crate::syntax::{Code, Kind, Token};

pub(crate) struct Pruned<'a> {
    pub(crate) code: Code<'a>,
    /// Each Rust `mod NAME;`, with whether it is built.
    pub(crate) modules: Vec<(&'a str, Reach)>,
    /// Each error that an arm64 build reaches because it is not for x86.
    pub(crate) refusals: Vec<Token<'a>>,
}

pub(crate) fn prune_branches(code: Code<'_>) -> Pruned<'_> {
    if code.language.is_like_c() || code.language == Language::Swift {
        return Pruned { code, modules: Vec::new(), refusals: Vec::new() };
    }
    let mut branches = Branches { code: &code, limits: Vec::new() };
    for index in 0..code.len() {
        match code.text(index) {
            "#" if code.back(index, 1) != "if" => branches.attribute(index),
            "if" if code.back(index, 1) != "else" => branches.chain(index),
            "switch" => branches.switch(index),
            _ => {}
        }
    }
    let limits = branches.limits;
    let mut tokens = code.tokens.clone();
    for (range, reach) in limits {
        tokens
            .iter_mut()
            .take(range.end)
            .skip(range.start)
            .for_each(|token| token.reach = token.reach.min(reach));
    }
    let is_module = |index: &usize| code.text(*index) == "mod" && code.text(index + 2) == ";";
    let modules =
        (0..code.len()).filter(is_module).map(|index| (code.text(index + 1), tokens[index].reach)).collect();
    let is_refusal = |index: &usize| {
        matches!(code.text(*index), "compile_error" | "@compileError")
            && tokens[*index].reach == Reach::Always
            && code
                .has(index.saturating_sub(24)..*index, |text| Platform::of_name(text) == Some(Platform::X86))
    };
    let refusals = (0..code.len()).filter(is_refusal).map(|index| tokens[index]).collect();
    tokens.retain(|token| token.reach != Reach::Never);
    Pruned { code: Code::new(tokens, code.language), modules, refusals }
}

struct Branches<'c, 'a> {
    code: &'c Code<'a>,
    limits: Vec<(Range<usize>, Reach)>,
}

impl Branches<'_, '_> {
    fn holds(&self, tokens: Range<usize>) -> Reach {
        evaluate(self.code.tokens.get(tokens).unwrap_or_default(), &|_| None)
    }

    fn limit(&mut self, tokens: Range<usize>, reach: Reach) {
        if reach != Reach::Always {
            self.limits.push((tokens, reach));
        }
    }

    fn names_target(&self, tokens: Range<usize>) -> bool {
        self.code.has(tokens, |text| match self.code.language {
            Language::Rust => text == "cfg",
            Language::Go => matches!(text, "GOOS" | "GOARCH"),
            _ => {
                matches!(text, "builtin" | "arch" | "native_arch" | "native_os" | "os")
                    || text.starts_with("is_x86")
            }
        })
    }

    fn attribute(&mut self, hash: usize) {
        let code = self.code;
        let is_inner = code.text(hash + 1) == "!";
        let open = hash + 1 + usize::from(is_inner);
        let name = code.text(open + 1);
        if code.text(open) != "[" || !matches!(name, "cfg" | "cfg_attr") {
            return;
        }
        let Some(condition) = code.arguments(open + 2).into_iter().next() else { return };
        let end = match (name, is_inner) {
            ("cfg_attr", _) => code.skip(open),
            (_, true) => code.parent(hash).and_then(|block| code.partner(block)).unwrap_or(code.len()),
            (_, false) => self.item_end(code.skip(open)),
        };
        self.limit(hash..end, self.holds(condition));
    }

    /// The end of the item, statement, field or arm that an attribute is on.
    fn item_end(&self, start: usize) -> usize {
        let code = self.code;
        let mut may_hold_commas = false;
        for index in code.siblings(start) {
            match code.text(index) {
                "fn" | "impl" | "struct" | "enum" | "trait" | "type" | "static" | "const" | "let" => {
                    may_hold_commas = true
                }
                ";" => return index + 1,
                "," if !may_hold_commas => return index + 1,
                "{" if !matches!(code.text(code.skip(index)), "else" | "=>" | "." | ";") => {
                    return code.skip(index);
                }
                _ => {}
            }
        }
        code.until(start, &[])
    }

    /// An `if` with its `else`s, `cfg_if!`'s included.
    fn chain(&mut self, mut keyword: usize) {
        let code = self.code;
        let mut taken = Reach::Never;
        loop {
            let is_zig = code.language == Language::Zig;
            let has_condition = code.text(keyword) == "if";
            let body = match has_condition {
                true if is_zig => code.skip(keyword + 1),
                true => code.until(keyword + 1, &["{"]),
                false => keyword,
            };
            let end =
                if code.text(body) == "{" { code.skip(body) } else { code.until(body, &["else", ";", ","]) };
            let condition =
                if code.text(keyword + 1) == "#" { keyword + 3..body - 1 } else { keyword + 1..body };
            let holds = if has_condition && self.names_target(condition.clone()) {
                let holds = self.holds(condition);
                self.limit(body..end, holds.min(!taken));
                holds
            } else {
                self.limit(body..end, !taken);
                Reach::Never
            };
            taken = taken.max(holds);
            let returns =
                code.text(body) == "return" || (code.text(body), code.text(body + 1)) == ("{", "return");
            if holds == Reach::Always && returns && code.text(end) != "else" {
                self.limit(end..code.until(end, &[]), Reach::Never);
            }
            if !has_condition || code.text(end) != "else" {
                return;
            }
            keyword = end + 1;
        }
    }

    fn switch(&mut self, keyword: usize) {
        let code = self.code;
        let open = code.until(keyword + 1, &["{"]);
        if !self.names_target(keyword..open) {
            return;
        }
        let (mut start, mut taken) = (open + 1, Reach::Never);
        loop {
            let arrow = code.until(start, &["=>", ":"]);
            let end = match code.text(arrow) {
                "=>" => code.until(arrow, &[","]),
                ":" => code.until(arrow, &["case", "default"]),
                _ => return,
            };
            let labels = (start..arrow).filter(|at| !code.is(*at, Kind::Sign));
            let is_ours =
                labels.into_iter().any(|at| Platform::of_name(code.text(at)) == Some(Platform::Ours));
            let holds = match is_ours {
                _ if code.has(start..arrow, |text| matches!(text, "else" | "default")) => !taken,
                true => Reach::Always,
                false => Reach::Never,
            };
            self.limit(arrow + 1..end, holds);
            (start, taken) = (end, taken.max(holds));
        }
    }
}
