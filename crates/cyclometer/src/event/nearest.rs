//! Suggestions for a name that does not exist.

use crate::order;

const MOST_SUGGESTIONS: usize = 3;
/// Nothing longer is a slip of the keyboard, and comparing it would be slow.
const LONGEST_NAME: usize = 200;

/// The known names most like `name`, best first.
pub(crate) fn nearest<S: AsRef<str>>(name: &str, known: impl IntoIterator<Item = S>) -> Vec<String> {
    // Each caller has an iterator of its own type, so all else is kept out of the generic function.
    let mut scored = Vec::new();
    for candidate in known {
        score(name, candidate.as_ref(), &mut scored);
    }
    best(scored)
}

/// Edit distance catches slips, and a bonus for containment catches abbreviations.
#[inline(never)]
fn score(name: &str, candidate: &str, scored: &mut Vec<(f64, String)>) {
    let (name, lower) = (name.to_ascii_lowercase(), candidate.to_ascii_lowercase());
    let typed = &name.as_bytes()[..name.len().min(LONGEST_NAME)];
    let distance = edits(typed, lower.as_bytes()) as f64 / typed.len().max(lower.len()).max(1) as f64;
    let bonus = if name.len() > 2 && lower.contains(&name) { 0.5 } else { 0.0 };
    scored.push((1.0 - distance + bonus, candidate.to_owned()));
}

#[inline(never)]
fn best(mut scored: Vec<(f64, String)>) -> Vec<String> {
    order::sort_by(&mut scored, |a, b| b.0.total_cmp(&a.0).then_with(|| a.1.cmp(&b.1)));
    // A close match makes distant ones noise.
    let bar = scored.first().map_or(0.0, |best| best.0 - 0.2);
    let mut names = Vec::new();
    for (likeness, name) in &scored {
        if names.len() < MOST_SUGGESTIONS && *likeness >= bar && names.last() != Some(name) {
            names.push(name.clone());
        }
    }
    names
}

/// The fewest insertions, deletions, replacements and swaps of neighbours that turn `a` into `b`.
fn edits(a: &[u8], b: &[u8]) -> usize {
    let width = b.len() + 1;
    let mut costs = vec![0; (a.len() + 1) * width];
    for at in 0..costs.len() {
        let (row, column) = (at / width, at % width);
        costs[at] = if row == 0 || column == 0 {
            row + column
        } else {
            let replaced = costs[at - width - 1] + usize::from(a[row - 1] != b[column - 1]);
            let plain = replaced.min(costs[at - width].min(costs[at - 1]) + 1);
            let is_swap = row > 1 && column > 1 && (a[row - 1], a[row - 2]) == (b[column - 2], b[column - 1]);
            if is_swap { plain.min(costs[at - 2 * width - 2] + 1) } else { plain }
        };
    }
    costs[costs.len() - 1]
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::event::portable_names;

    #[test]
    fn each_kind_of_slip_is_one_edit() {
        for (a, b, count) in
            [("", "abc", 3), ("kitten", "sitting", 3), ("cycels", "cycles", 1), ("ab", "ab", 0)]
        {
            assert_eq!([edits(a.as_bytes(), b.as_bytes()), edits(b.as_bytes(), a.as_bytes())], [count; 2]);
        }
    }

    #[test]
    fn slips_and_abbreviations_find_their_event() {
        for (typed, meant) in
            [("instrucitons", "instructions"), ("instr", "instructions"), ("CYCELS", "cycles")]
        {
            assert_eq!(nearest(typed, portable_names())[0], meant);
        }
    }
}
