//! The edit that most likely made an unchanged line dearer: a lost `with_capacity` is paid at `push`.

use super::Edit;
use super::files::Position;
use super::levels::FunctionIndex;
use super::matching::Matching;
use super::outline::{function_at, item_at, start_of_function, words};

/// What speaks for an edit. One that has less for it than `ENOUGH` is not shown.
const HIDDEN_CALLEE: u32 = 6;
const SAME_FUNCTION: u32 = 4;
const SHARED_NAME: u32 = 3;
const USED_ITEM: u32 = 3;
const CALLING_FUNCTION: u32 = 2;
const SAME_FILE: u32 = 1;
const ENOUGH: u32 = 2;

/// They say nothing of what a line works on.
const KEYWORDS: [&str; 22] = [
    "let", "mut", "for", "in", "if", "else", "fn", "pub", "self", "as", "return", "while", "match", "use",
    "const", "static", "int", "auto", "void", "new", "unwrap", "std",
];

/// A place in the candidate, whether it was written, and the baseline's line.
type Change = (Position, bool, Option<Position>);

pub(super) fn edit_near(matching: &Matching<'_>, function: FunctionIndex, paying: Position) -> Option<Edit> {
    let [old, new] = matching.ledgers.map(|ledger| &ledger.catalogue.files);
    let written = matching.edits.written.iter().map(|(place, was)| (*place, true, *was));
    let removed =
        matching.edits.removed.iter().filter_map(|(was, place)| Some(((*place)?, false, Some(*was))));
    let changes: Vec<Change> = written.chain(removed).collect();

    let start = |(file, line): Position| Some((file, start_of_function(new[file].lines.as_ref()?, line)?));
    let calls = matching.ledgers[1].calls.keys().filter(|[_, callee]| *callee == function);
    let callers: Vec<_> = calls
        .filter_map(|[caller, _]| start(matching.ledgers[1].catalogue.lines.get(caller).copied()?))
        .collect();
    let is_name =
        |word: &&str| !KEYWORDS.contains(word) && !word.starts_with(|first: char| first.is_ascii_digit());
    let names: Vec<&str> = words(new.text(paying).unwrap_or_default()).filter(is_name).collect();
    let texts = |(place, is_written, was): Change| {
        (new.text(place).filter(|_| is_written).unwrap_or_default(), was.and_then(|was| old.text(was)))
    };
    let home = start(paying);
    let lines_above =
        home.into_iter().flat_map(|(file, first)| (first..=paying.1).map(move |line| (file, line)));
    let used: Vec<&str> = lines_above.filter_map(|place| new.text(place)).flat_map(words).collect();
    let is_called = |name: &str| {
        names.contains(&name) && new.text(paying).is_some_and(|text| text.contains(&format!("{name}(")))
    };
    let rank = |change: &Change| {
        let (place, is_written, _) = *change;
        let ((text, was), start) = (texts(*change), start(place));
        let lines = new[place.0].lines.as_deref().unwrap_or_default();
        let item = item_at(lines, place.1);
        let is_in_callee =
            start != home && function_at(lines, place.1).is_some_and(|(_, name)| is_called(name));
        let (is_in_caller, is_in_file) =
            (start.is_some_and(|start| callers.contains(&start)), place.0 == paying.0);
        let shares_name = words(text).chain(words(was.unwrap_or_default())).any(|word| names.contains(&word));
        let signs = [
            // A function that ends in a call is in no sample of that call, so its caller pays.
            (HIDDEN_CALLEE, is_in_callee),
            (SAME_FUNCTION, start.is_some() && start == home),
            // Far away, a function's own variable may be called the same.
            (SHARED_NAME, shares_name && (is_in_file || is_in_caller || item.is_some())),
            (USED_ITEM, item.is_some_and(|item| used.contains(&item))),
            (CALLING_FUNCTION, is_in_caller),
            (SAME_FILE, is_in_file),
        ];
        let score: u32 = signs.iter().filter(|(_, holds)| *holds).map(|(score, _)| score).sum();
        // What a line works on is made above it.
        let distance = (place.1 > paying.1, place.1.abs_diff(paying.1));
        (is_written && place == paying, score, is_written, std::cmp::Reverse((distance, *change)))
    };
    let (_, _, _, std::cmp::Reverse((_, change))) =
        changes.iter().map(rank).max().filter(|best| best.0 || best.1 >= ENOUGH)?;
    let (((file, line), ..), (text, was)) = (change, texts(change));
    Some(Edit { file: new[file].name.clone(), line, text: text.to_owned(), was: was.map(String::from) })
}
