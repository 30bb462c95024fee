//! Whether a header is built, going by where it is included.
//!
//! Include paths are unknown, so files are matched by name alone. Each gets the best reach of any of that name, and
//! one that nothing includes is taken to be built.

use rustc_hash::FxHashMap;

use super::Reach;
use crate::syntax::{Kind, Token};

/// Deeper chains of conditional headers are taken to be built.
const MOST_ROUNDS: usize = 8;

/// A file's name, its own reach, and what it includes.
pub(crate) struct Includer {
    name: String,
    reach: Reach,
    included: Vec<(String, Reach)>,
}

impl Includer {
    /// `built` are those of `all` tokens that the preprocessor may keep.
    pub(crate) fn new(name: String, reach: Reach, all: &[Token<'_>], built: &[Token<'_>]) -> Self {
        let never = includes(all).map(|(name, _)| (name, Reach::Never));
        let included = never.chain(includes(built)).filter(|(other, _)| *other != name).collect();
        Self { name, reach, included }
    }
}

fn includes(tokens: &[Token<'_>]) -> impl Iterator<Item = (String, Reach)> {
    let directives = tokens
        .windows(3)
        .filter(|run| run[0].kind == Kind::Directive && matches!(run[1].text, "include" | "import"));
    directives.filter_map(|run| {
        let name = run[2].text.trim_matches(['<', '>', '"']).rsplit('/').next()?;
        Some((name.to_owned(), run[2].reach))
    })
}

/// By name, for each file that is included.
pub(crate) fn reach_of_headers(files: &[Includer]) -> FxHashMap<String, Reach> {
    let mut known = FxHashMap::<&str, Reach>::default();
    for _ in 0..MOST_ROUNDS {
        let mut next = FxHashMap::<&str, Reach>::default();
        for file in files {
            let own = known.get(&*file.name).map_or(file.reach, |reach| file.reach.min(*reach));
            for (name, reach) in &file.included {
                let best = next.entry(name).or_insert(Reach::Never);
                *best = (*best).max(own.min(*reach));
            }
        }
        if std::mem::replace(&mut known, next) == known {
            break;
        }
    }
    known.into_iter().map(|(name, reach)| (name.to_owned(), reach)).collect()
}
