//! The lines of source that a page holds: those around a notable one, and no others, since pages are passed on.

use std::collections::{BTreeMap, BTreeSet};

use cyclometer_output::Json;

use crate::view::text::clipped;

/// Lines kept on either side of a notable one.
const CONTEXT: u32 = 4;
/// A line is notable if it was edited, or pays this share of the whole on either side.
pub(super) const NOTABLE_SHARE: f64 = 0.002;
const MOST_FILES: usize = 50;
/// In letters. Generated code may have a whole program on one line.
const LONGEST_LINE: usize = 240;

#[derive(Default)]
pub(super) struct Line {
    pub(super) cost: f64,
    pub(super) baseline: f64,
    /// With all that it calls.
    pub(super) total: Option<f64>,
    pub(super) is_edited: bool,
    /// The library calls that most of its cost goes through.
    pub(super) via: Option<String>,
}

#[derive(Default)]
pub(super) struct Files<'a>(BTreeMap<&'a str, BTreeMap<u32, Line>>);

pub(super) struct File<'a> {
    pub(super) path: &'a str,
    lines: BTreeMap<u32, Line>,
    notable: Vec<u32>,
}

impl<'a> Files<'a> {
    pub(super) fn line(&mut self, path: &'a str, number: u32) -> &mut Line {
        self.0.entry(path).or_default().entry(number).or_default()
    }

    /// The files that have a notable line, the one that costs or changed most first.
    pub(super) fn notable(self, whole: f64) -> Vec<File<'a>> {
        let is_notable = |line: &Line| {
            let most = line.total.unwrap_or(line.cost).max(line.baseline);
            line.is_edited || most > 0.0 && most >= NOTABLE_SHARE * whole
        };
        let files = self.0.into_iter().map(|(path, lines)| {
            let notable = lines.iter().filter(|(_, line)| is_notable(line)).map(|(number, _)| *number);
            File { path, notable: notable.collect(), lines }
        });
        let mut files: Vec<File<'_>> = files.filter(|file| !file.notable.is_empty()).collect();
        files.sort_by(|one, other| other.weight().total_cmp(&one.weight()));
        files.truncate(MOST_FILES);
        files
    }
}

impl File<'_> {
    fn weight(&self) -> f64 {
        self.lines.values().map(|line| (line.cost - line.baseline).abs()).sum()
    }

    /// `text` gives a line by its number.
    pub(super) fn json<'t>(
        &self,
        name: &str,
        remark: Option<String>,
        text: impl Fn(u32) -> Option<&'t str>,
    ) -> Json {
        let mut shown = BTreeSet::new();
        for number in &self.notable {
            let around = number.saturating_sub(CONTEXT)..=number.saturating_add(CONTEXT);
            shown.extend(around.filter(|near| near == number || text(*near).is_some()));
        }
        let lines = shown.into_iter().map(|number| {
            let text = clipped(text(number).unwrap_or_default(), LONGEST_LINE);
            let json = Json::object().with("line", number).with("text", &*text);
            let Some(line) = self.lines.get(&number) else { return json };
            let json = json.with("cost", line.cost).with("baseline", line.baseline).with("total", line.total);
            json.with("edited", line.is_edited).with("via", line.via.as_deref())
        });
        let json = Json::object().with("path", self.path).with("name", name).with("remark", remark);
        json.with("lines", Json::list(lines))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_lines_around_a_costly_or_edited_one_leave_the_machine() {
        let mut files = Files::default();
        files.line("cheap.rs", 1).cost = 1.0;
        files.line("edited.rs", 2).is_edited = true;
        files.line("hot.rs", 20).cost = 998.0;
        files.line("hot.rs", 90).cost = 1.0;
        let shown = |file: &File<'_>| {
            let json = file.json("", None, |number| (1..=100).contains(&number).then_some("text"));
            let json: serde_json::Value = serde_json::from_str(&json.to_string()).unwrap();
            let numbers = json["lines"].as_array().unwrap().iter().map(|line| line["line"].as_u64().unwrap());
            (file.path.to_owned(), numbers.collect::<Vec<_>>())
        };
        let files: Vec<_> = files.notable(1000.0).iter().map(shown).collect();
        assert_eq!(files, [("hot.rs".into(), (16..=24).collect()), ("edited.rs".into(), (1..=6).collect())]);
    }
}
