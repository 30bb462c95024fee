//! The difference of two versions' source: where each line went, and which lines are new.
//!
//! Comments, white space and line breaks do not count, and neither does the order of functions or their file.

use std::ops::Range;
use std::time::{Duration, Instant};

use rustc_hash::{FxHashMap, FxHashSet};
use similar::{Algorithm, DiffOp};

use super::files::{FileIndex, Files, Position, Twins};
use super::outline::words;

/// After this, the difference of a file is rougher than it could be.
const PATIENCE: Duration = Duration::from_secs(1);
/// Fewer lines than this in a new place are a change of order, such as of two loops, and so an edit.
const SHORTEST_MOVE: usize = 3;
/// No line of a larger rewrite is paired with an old one.
const LARGEST_REWRITE: usize = 200;
const LEAST_LIKENESS: f64 = 0.5;

#[derive(Debug, Default)]
pub(super) struct Edits {
    /// From the baseline's lines to the candidate's.
    pub places: FxHashMap<Position, Position>,
    /// The baseline's lines of `places` whose text is unchanged and found nowhere else.
    pub certain: FxHashSet<Position>,
    /// The candidate's lines that are new, with the baseline's line that each replaces.
    pub written: FxHashMap<Position, Option<Position>>,
    /// The baseline's lines that nothing replaces, with the candidate's line that now stands there.
    pub removed: FxHashMap<Position, Option<Position>>,
    /// The baseline's files whose fate is known.
    pub compared: FxHashSet<FileIndex>,
}

/// The lines of one side that hold code, file after file.
#[derive(Default)]
struct Code<'a> {
    positions: Vec<Position>,
    texts: Vec<&'a str>,
    /// Without white space and commas.
    keys: Vec<String>,
    /// An index into the other side's.
    partners: Vec<Option<usize>>,
}

impl<'a> Code<'a> {
    fn add(&mut self, file: FileIndex, lines: &'a [String]) -> Range<usize> {
        let start = self.keys.len();
        let mut is_in_comment = false;
        for (index, line) in lines.iter().enumerate() {
            let mut text = line.trim();
            if is_in_comment || text.starts_with("/*") {
                is_in_comment = !text.contains("*/");
                text = text.split_once("*/").map_or("", |(_, after)| after);
            }
            let code = text.split_once("//").map(|(code, _)| code);
            let text = code.filter(|code| code.matches('"').count() % 2 == 0).unwrap_or(text);
            let key: String =
                text.chars().filter(|letter| !letter.is_whitespace() && *letter != ',').collect();
            if !key.is_empty() {
                self.positions.push((file, index as u32 + 1));
                self.texts.push(text);
                self.keys.push(key);
                self.partners.push(None);
            }
        }
        start..self.keys.len()
    }

    fn says_something(&self, index: usize) -> bool {
        self.keys[index].contains(char::is_alphanumeric)
    }

    /// The line after or before, if it is in the same file.
    fn neighbour(&self, index: usize, step: isize) -> Option<usize> {
        let next = index.checked_add_signed(step)?;
        (self.positions.get(next)?.0 == self.positions[index].0).then_some(next)
    }

    /// The lines whose key none of the others has.
    fn unique(&self, among: impl Fn(usize) -> bool) -> FxHashMap<&str, usize> {
        let mut found: FxHashMap<&str, Option<usize>> = FxHashMap::default();
        for index in (0..self.keys.len()).filter(|index| among(*index) && self.says_something(*index)) {
            found.entry(&self.keys[index]).and_modify(|only| *only = None).or_insert(Some(index));
        }
        found.into_iter().filter_map(|(key, only)| Some((key, only?))).collect()
    }

    /// Each stretch of lines that have no partner.
    fn gaps(&self) -> Vec<Range<usize>> {
        let mut gaps: Vec<Range<usize>> = Vec::new();
        for index in (0..self.keys.len()).filter(|index| self.partners[*index].is_none()) {
            match gaps.last_mut() {
                Some(gap) if self.neighbour(index, -1) == Some(gap.end - 1) => gap.end += 1,
                _ => gaps.push(index..index + 1),
            }
        }
        gaps
    }

    /// Where the other side has what follows the line before a gap, and what precedes the line after it.
    fn across(&self, gap: &Range<usize>, other: &Self) -> impl Iterator<Item = usize> {
        [(gap.start, -1), (gap.end - 1, 1)]
            .into_iter()
            .filter_map(move |(end, step)| other.neighbour(self.partners[self.neighbour(end, step)?]?, -step))
    }
}

impl Edits {
    pub(super) fn between(files: [&Files; 2], twins: &Twins) -> Self {
        let mut edits = Self::default();
        let (mut old, mut new) = (Code::default(), Code::default());
        for [before, after] in &twins.pairs {
            // One file on disk cannot be known to be both versions.
            if let (Some(old_lines), Some(new_lines)) = (&files[0][*before].lines, &files[1][*after].lines)
                && files[0][*before].path != files[1][*after].path
            {
                let ranges = [old.add(*before, old_lines), new.add(*after, new_lines)];
                pair_in_order(&mut old, &mut new, ranges);
                edits.compared.insert(*before);
            }
        }
        for (side, code) in [&mut old, &mut new].into_iter().enumerate() {
            for file in &twins.alone[side] {
                code.add(*file, files[side][*file].lines.as_deref().unwrap_or_default());
            }
        }
        edits.pair_moved(&mut old, &mut new);
        let unique = [&old, &new].map(|code| code.unique(|_| true));
        for (index, partner) in old.partners.iter().enumerate() {
            let Some(partner) = partner else { continue };
            edits.places.insert(old.positions[index], new.positions[*partner]);
            if unique.iter().all(|unique| unique.contains_key(old.keys[index].as_str())) {
                edits.certain.insert(old.positions[index]);
            }
        }
        edits.pair_rewritten(&old, &new);
        edits
    }

    /// As in Heckel's algorithm: a line that is left over once on each side has moved, with its neighbours.
    fn pair_moved(&mut self, old: &mut Code<'_>, new: &mut Code<'_>) {
        let [before, after] = [&*old, &*new].map(|code| code.unique(|index| code.partners[index].is_none()));
        let mut anchors: Vec<_> =
            before.iter().filter_map(|(key, from)| Some((*from, *after.get(key)?))).collect();
        anchors.sort_unstable();
        for (from, to) in anchors {
            if old.partners[from].is_some() || new.partners[to].is_some() {
                continue;
            }
            let mut block = vec![(from, to)];
            for step in [-1, 1] {
                let mut last = (from, to);
                while let Some((from, to)) = old.neighbour(last.0, step).zip(new.neighbour(last.1, step))
                    && old.partners[from].or(new.partners[to]).is_none()
                    && old.keys[from] == new.keys[to]
                {
                    last = (from, to);
                    block.push(last);
                }
            }
            for (from, to) in &block {
                (old.partners[*from], new.partners[*to]) = (Some(*to), Some(*from));
                if block.len() < SHORTEST_MOVE && new.says_something(*to) {
                    self.written.insert(new.positions[*to], Some(old.positions[*from]));
                }
            }
        }
    }

    fn pair_rewritten(&mut self, old: &Code<'_>, new: &Code<'_>) {
        let mut old_gaps = old.gaps();
        for gap in new.gaps() {
            let facing =
                new.across(&gap, old).find_map(|line| old_gaps.iter().position(|gap| gap.contains(&line)));
            let replaced = facing.map_or(0..0, |index| old_gaps.swap_remove(index));
            self.rewrite(old, replaced, new, gap);
        }
        for gap in old_gaps {
            let place = old.across(&gap, new).next().map(|line| new.positions[line]);
            self.removed.extend(
                gap.filter(|line| old.says_something(*line)).map(|line| (old.positions[line], place)),
            );
        }
    }

    fn rewrite(&mut self, old: &Code<'_>, before: Range<usize>, new: &Code<'_>, after: Range<usize>) {
        let is_small = before.len().max(after.len()) <= LARGEST_REWRITE;
        let joined = |code: &Code<'_>, lines: &Range<usize>| {
            if is_small { code.keys[lines.clone()].concat() } else { String::new() }
        };
        let (old_text, new_text) = (joined(old, &before), joined(new, &after));
        // What is still there, with other line breaks, is no edit.
        let is_new = |line: &usize| new.says_something(*line) && !old_text.contains(&new.keys[*line]);
        let mut fresh: Vec<usize> = after.clone().filter(is_new).collect();
        let mut lost = Vec::new();
        for from in before.filter(|line| old.says_something(*line)) {
            let Some(mut offset) = new_text.find(&old.keys[from]) else {
                lost.push(from);
                continue;
            };
            let holder = after.clone().find(|to| {
                let length = new.keys[*to].len();
                offset.checked_sub(length).map(|rest| offset = rest).is_none()
            });
            self.places.extend(holder.map(|to| (old.positions[from], new.positions[to])));
        }
        self.written.extend(fresh.iter().map(|line| (new.positions[*line], None)));

        let mut offers = Vec::new();
        for (from, to) in
            lost.iter().filter(|_| is_small).flat_map(|from| fresh.iter().map(move |to| (*from, *to)))
        {
            let likeness = likeness(old.texts[from], new.texts[to]);
            if likeness >= LEAST_LIKENESS || lost.len() == 1 && fresh.len() == 1 {
                offers.push((likeness, from, to));
            }
        }
        offers.sort_by(|one, other| other.0.total_cmp(&one.0));
        for (_, from, to) in offers {
            if lost.contains(&from) && fresh.contains(&to) {
                lost.retain(|line| *line != from);
                fresh.retain(|line| *line != to);
                self.places.insert(old.positions[from], new.positions[to]);
                self.written.insert(new.positions[to], Some(old.positions[from]));
            }
        }
        self.removed
            .extend(lost.into_iter().map(|line| (old.positions[line], Some(new.positions[after.start]))));
    }
}

fn pair_in_order(old: &mut Code<'_>, new: &mut Code<'_>, [before, after]: [Range<usize>; 2]) {
    let deadline = Some(Instant::now() + PATIENCE);
    for step in
        similar::capture_diff_deadline(Algorithm::Patience, &old.keys, before, &new.keys, after, deadline)
    {
        // Brackets alone are alike by accident, and would cut a moved function to pieces.
        if let DiffOp::Equal { old_index, new_index, len } = step
            && (old_index..old_index + len).any(|line| old.says_something(line))
        {
            for (from, to) in (old_index..).zip(new_index..).take(len) {
                (old.partners[from], new.partners[to]) = (Some(to), Some(from));
            }
        }
    }
}

/// The share of their words that two lines have in common.
fn likeness(one: &str, other: &str) -> f64 {
    let [one, other] = [one, other].map(|text| words(text).collect::<FxHashSet<_>>());
    2.0 * one.intersection(&other).count() as f64 / (one.len() + other.len()).max(1) as f64
}
