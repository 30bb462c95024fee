//! Takes one text file through the lexer, the conditions and the rules.

use std::path::Path;

use crate::allow::{Allowance, UnknownRule};
use crate::finding::Hit;
use crate::language::Language;
use crate::platform::{Platform, Pruned, Reach, go_constraint, prune_branches, prune_directives};
use crate::rules::{self, Assembly, Unit};
use crate::syntax::{Code, Comment, Definitions, Exported, Kind, Outline, Token, lex};
use crate::{Chip, Finding, Place, build_file};

/// Text in any of the usual encodings, with `\n` for each line's end. Only ASCII matters to the rules.
pub(crate) fn decode(bytes: &[u8]) -> String {
    let encoding = match bytes {
        [1..=255, 0, 1..=255, 0, ..] => encoding_rs::UTF_16LE,
        [0, 1..=255, 0, 1..=255, ..] => encoding_rs::UTF_16BE,
        _ => encoding_rs::UTF_8,
    };
    let (text, ..) = encoding.decode(bytes);
    if text.contains('\r') { text.replace("\r\n", "\n").replace('\r', "\n") } else { text.into_owned() }
}

/// A text's tokens, before and after the preprocessor's conditions.
pub(crate) struct Lexed<'a> {
    pub(crate) all: Vec<Token<'a>>,
    pub(crate) built: Vec<Token<'a>>,
    refusals: Vec<Token<'a>>,
    comments: Vec<Comment<'a>>,
    language: Language,
}

impl<'a> Lexed<'a> {
    pub(crate) fn read(text: &'a str, language: Language) -> Self {
        let (all, comments) = lex(text, language);
        let (built, refusals) = prune_directives(&all);
        Self { all, built, refusals, comments, language }
    }
}

pub(crate) struct Source<'a> {
    pub(crate) pruned: Pruned<'a>,
    comments: Vec<Comment<'a>>,
    pub(crate) is_built: bool,
}

/// What a file's audit needs from the rest of its tree.
pub(crate) struct Context<'c> {
    pub(crate) exported: &'c Exported,
    pub(crate) assembly: Assembly,
    pub(crate) oldest: Chip,
}

#[derive(Default)]
pub(crate) struct Outcome {
    pub(crate) findings: Vec<Finding>,
    pub(crate) allowed: usize,
    pub(crate) unknown_rules: Vec<UnknownRule>,
}

impl<'a> Source<'a> {
    pub(crate) fn read(text: &'a str, language: Language) -> Self {
        Self::of(Lexed::read(text, language))
    }

    pub(crate) fn of(Lexed { built: mut tokens, refusals, comments, language, .. }: Lexed<'a>) -> Self {
        let start = tokens.first().map_or(0, |first| first.offset as usize);
        let heading = &comments[..comments.partition_point(|comment| comment.offset < start)];
        let reach = if language == Language::Go { go_constraint(heading) } else { Reach::Always };
        tokens.retain_mut(|token| {
            token.reach = token.reach.min(reach);
            reach != Reach::Never
        });
        let mut pruned = prune_branches(Code::new(tokens, language));
        pruned.refusals.extend(refusals);
        Self { pruned, comments, is_built: reach != Reach::Never }
    }

    pub(crate) fn audit(&self, path: &Path, text: &str, context: &Context<'_>) -> Outcome {
        let mut hits = self.hits(context);
        hits.extend(self.flag_hits(path, context.oldest));
        hits.extend(cgo_hits(self.cgo_preamble(), text, context));
        conclude(path, text, hits, &self.comments)
    }

    fn hits(&self, context: &Context<'_>) -> Vec<Hit> {
        let code = &self.pruned.code;
        let (names, outline) = (&Definitions::of(code, context.exported), &Outline::of(code));
        let mut hits = rules::check(&Unit { code, names, outline, assembly: context.assembly });
        hits.extend(self.pruned.refusals.iter().map(|token| rules::refusal(token, code.language)));
        hits
    }

    /// Flags are code in a build script and in a `target` attribute. Other strings only mention them.
    fn flag_hits(&self, path: &Path, oldest: Chip) -> Vec<Hit> {
        let code = &self.pruned.code;
        let stem = path.file_stem().unwrap_or_default().to_string_lossy();
        let is_script = matches!(stem.split('@').next(), Some("build" | "Package" | "magefile"));
        let mut hits = Vec::new();
        for (index, token) in code.tokens.iter().enumerate() {
            let is_attribute = || code.back(index, 2).trim_matches('_') == "target";
            let is_model = || code.language == Language::Zig && code.back(index, 2) == "cpu";
            match token.kind {
                Kind::Text if is_script || is_attribute() => {
                    hits.extend(token_flags(token, code.back(index, 2), oldest))
                }
                Kind::Word if is_script && is_model() => hits.extend(token_flags(token, "cpu", oldest)),
                _ => {}
            }
        }
        hits
    }

    /// The comments just above `import "C"`, which are C.
    fn cgo_preamble(&self) -> &[Comment<'a>] {
        let code = &self.pruned.code;
        let import = code.tokens.windows(2).find(|pair| (pair[0].text, pair[1].text) == ("import", "\"C\""));
        let mut next_line = import.map_or(0, |pair| pair[0].line);
        let above = self.comments.partition_point(|comment| comment.line < next_line);
        let adjoining = self.comments[..above].iter().rev().take_while(move |comment| {
            std::mem::replace(&mut next_line, comment.line) == comment.last_line() + 1
        });
        &self.comments[above - adjoining.count()..above]
    }
}

/// `earlier` is the argument before, since an option and its value may be two strings.
fn token_flags(token: &Token<'_>, earlier: &str, oldest: Chip) -> Vec<Hit> {
    let is_value = token.text.trim_start_matches('"').starts_with("apple");
    let text = if is_value { format!("{earlier} {}", token.text) } else { token.text.to_owned() };
    let hits = build_file::flags(&text, 0, token.line, oldest).into_iter();
    hits.map(|hit| Hit { offset: token.offset as usize, ..hit }).collect()
}

fn cgo_hits(comments: &[Comment<'_>], text: &str, context: &Context<'_>) -> Vec<Hit> {
    let (Some(first), Some(last)) = (comments.first(), comments.last()) else { return Vec::new() };
    // The comments' marks become spaces, so that offsets stay as they are.
    let mut preamble = text[first.offset..last.offset + last.text.len()].to_owned();
    for comment in comments {
        let start = comment.offset - first.offset;
        preamble.replace_range(start..start + 2, "  ");
    }
    let mut hits = Source::read(&preamble, Language::C).hits(context);
    let mut offset = 0;
    for (whole, line) in preamble.split('\n').zip(1..) {
        let tags = whole.trim_start().strip_prefix("#cgo ").and_then(|rest| rest.split(':').next());
        if tags
            .is_some_and(|tags| tags.split(' ').filter_map(Platform::of_name).min() <= Some(Platform::Ours))
        {
            hits.extend(build_file::flags(whole, offset, line, context.oldest));
        }
        offset += whole.len() + 1;
    }
    hits.into_iter()
        .map(|hit| Hit { offset: hit.offset + first.offset, line: hit.line + first.line - 1, ..hit })
        .collect()
}

/// Keeps one finding of a rule on each line, unless a comment allows it.
pub(crate) fn conclude(path: &Path, text: &str, mut hits: Vec<Hit>, comments: &[Comment<'_>]) -> Outcome {
    hits.sort_by_key(|hit| (hit.line, hit.rule, hit.offset));
    hits.dedup_by_key(|hit| (hit.line, hit.rule));
    let (mut allowances, mut unknown_rules) = (Vec::new(), Vec::new());
    // Most files have thousands of words in comments, and none for us.
    for comment in if text.contains("cyclometer:") { comments } else { &[] } {
        let Some(allowance) = Allowance::of(comment) else { continue };
        let unknown =
            |name: &str| UnknownRule { file: path.to_owned(), line: comment.line, name: name.to_owned() };
        unknown_rules.extend(allowance.unknown_rules().map(unknown));
        allowances.push(allowance);
    }
    let count = hits.len();
    hits.retain(|hit| !allowances.iter().any(|allowance| allowance.covers(hit.rule, hit.line)));
    let finding = |Hit { rule, offset, line, message, fix }| Finding {
        rule,
        file: path.to_owned(),
        place: Some(Place::at(text, offset, line)),
        message,
        fix,
    };
    Outcome { allowed: count - hits.len(), findings: hits.into_iter().map(finding).collect(), unknown_rules }
}
