//! What profiling adds to a report: blocks of text, keys in its JSON, and a page's graphs.

use cyclometer::Reason;
use cyclometer_output::{Json, markdown_text, printable, reason_fields};
use cyclometer_profile::MemoryAccesses;
use cyclometer_profile::engine::diff::HotSpots;
use cyclometer_profile::engine::export::page;
use cyclometer_profile::engine::view::text::counted;

use super::{Explanation, Explanations, Finding, Kind};

#[derive(Default)]
pub(crate) struct Supplement {
    /// Each a raw title, and lines that are safe to print.
    blocks: Vec<(String, String)>,
    graphs: Vec<Json>,
}

/// The items of a document's list.
pub(crate) fn rows_of<'a>(document: &'a mut Json, key: &str) -> &'a mut [Json] {
    let Json::Object(fields) = document else { return &mut [] };
    match fields.iter_mut().find(|(known, _)| known == key) {
        Some((_, Json::List(rows))) => rows,
        _ => &mut [],
    }
}

impl Supplement {
    /// Gives each of the document's results its `causes` and `explanation`. `per` is `iteration` or `run`.
    pub(crate) fn explaining(document: &mut Json, explanations: Explanations, per: &str) -> Self {
        let mut supplement = Self::default();
        for (row, explanation) in rows_of(document, "results").iter_mut().zip(explanations) {
            let found = explanation.as_ref().and_then(|explanation| explanation.finding.as_ref().ok());
            add_key(row, "causes", found.map_or(Json::List(Vec::new()), |found| found.costs.causes_json()));
            let json =
                explanation.map(|explanation| supplement.add_explanation(&name_of(row), &explanation, per));
            add_key(row, "explanation", json.into());
        }
        supplement
    }

    fn add_explanation(
        &mut self,
        name: &str,
        Explanation { kinds, finding }: &Explanation,
        per: &str,
    ) -> Json {
        let summary = Kind::summary(kinds);
        let title = summary.as_ref().map_or_else(|| name.to_owned(), |summary| format!("{name}: {summary}"));
        let costs = finding.as_ref().ok().map(|found| &found.costs);
        self.graphs.extend(costs.map(|costs| page::difference(name, per, costs)));
        self.add_block(title, finding, costs.map(|costs| costs.text(per)))
            .with("summary", summary)
            .with("kinds", Json::list(kinds.iter().map(|kind| kind.name)))
            .with("difference", costs.map(|costs| costs.json()))
    }

    /// Gives a benchmark of a harness's document its `profile`.
    pub(crate) fn add_hot_spots(&mut self, row: &mut Json, finding: &Result<Finding<HotSpots>, Reason>) {
        let (name, target) = (name_of(row), row.get("target").as_text());
        let costs = finding.as_ref().ok().map(|found| &found.costs);
        self.graphs
            .extend(costs.map(|costs| page::hot_spots(&name, "iteration", costs).with("target", target)));
        let title = target.map_or_else(|| name.clone(), |target| format!("{target}/{name}"));
        let json = self.add_block(title, finding, costs.map(|costs| costs.text("iteration")));
        add_key(row, "profile", json.with("hot_spots", costs.map(|costs| costs.json())));
    }

    /// Gives a benchmark of a harness's document its `memory`.
    pub(crate) fn add_accesses(
        &mut self,
        row: &mut Json,
        finding: &Result<Finding<(MemoryAccesses, u64)>, Reason>,
    ) {
        let found = finding.as_ref().ok().map(|found| &found.costs);
        let target = row.get("target").as_text().map_or(String::new(), |target| format!("{target}/"));
        let extent =
            found.map_or(String::new(), |(_, count)| format!(" in {}", counted(*count, "iteration")));
        let title = format!("{target}{}: memory{extent}", name_of(row));
        let json = self
            .add_block(title, finding, found.map(|(accesses, _)| accesses.to_string()))
            .with("iterations", found.map(|(_, iterations)| *iterations))
            .with("accesses", found.map(|(accesses, _)| crate::mem::accesses_json(Json::object(), accesses)));
        add_key(row, "memory", json);
    }

    /// Gives the keys that say where the finding came from, or why there is none.
    fn add_block<T>(
        &mut self,
        title: String,
        finding: &Result<Finding<T>, Reason>,
        text: Option<String>,
    ) -> Json {
        let (found, failure) = (finding.as_ref().ok(), finding.as_ref().err());
        let notes = found.map_or(&[][..], |found| &found.notes);
        let mut text = text.unwrap_or_default();
        for (lead, reason) in
            notes.iter().map(|note| ("note", note)).chain(failure.map(|why| ("not profiled", why)))
        {
            text += &format!("{lead}: {}\n", printable(reason.text()));
            text.extend(reason.remedy().map(|remedy| format!("  remedy: {}\n", printable(remedy))));
        }
        self.blocks.push((title, text));
        reason_fields(Json::object(), failure)
            .with("source", found.map(|found| found.source.as_str()))
            .with("notes", Json::list(notes.iter().map(Reason::to_string)))
    }

    /// Each block follows an empty line.
    pub(crate) fn text(&self) -> String {
        let mut text = String::new();
        for (title, lines) in &self.blocks {
            text += &format!("\n{}\n", printable(title));
            text.extend(lines.lines().map(|line| format!("  {line}").trim_end().to_owned() + "\n"));
        }
        text
    }

    pub(crate) fn markdown(&self) -> String {
        let block = |(title, lines): &(String, String)| {
            // No run of backquotes in the user's source may end the block.
            let longest_run = lines.split(|letter| letter != '`').map(str::len).max().unwrap_or(0);
            let fence = "`".repeat(longest_run.max(2) + 1);
            format!("\n**{}**\n\n{fence}text\n{lines}{fence}\n", markdown_text(title))
        };
        self.blocks.iter().map(block).collect()
    }

    pub(crate) fn graphs(&self) -> Vec<Json> {
        self.graphs.clone()
    }
}

fn name_of(row: &Json) -> String {
    row.get("name").as_text().unwrap_or_default().to_owned()
}

fn add_key(row: &mut Json, key: &str, value: Json) {
    *row = std::mem::replace(row, Json::Null).with(key, value);
}

#[cfg(test)]
mod tests {
    use cyclometer::Cause;

    use super::*;

    #[test]
    fn a_failure_is_given_in_every_form_and_its_text_stays_text() {
        let rows = ["<b>\x1b", "unmoved"].map(|name| Json::object().with("name", name));
        let mut document = Json::object().with("results", Json::list(rows));
        let finding = Err(Reason::new(Cause::Failed, "it said ````\n").with_remedy("try again"));
        let explanations = vec![Some(Explanation { kinds: Vec::new(), finding }), None];
        let supplement = Supplement::explaining(&mut document, explanations, "run");

        assert_eq!(
            supplement.text(),
            "\n<b>\\u{1b}\n  not profiled: it said ````\\n\n    remedy: try again\n"
        );
        assert!(supplement.markdown().starts_with("\n**\\<b\\>\\\\u{1b}**\n\n`````text\n"));
        let rows = rows_of(&mut document, "results");
        assert!(rows.iter().all(|row| row.get("causes").as_list() == Some(&[])));
        assert_eq!(rows[0].get("explanation").get("remedy").as_text(), Some("try again"));
        assert_eq!(*rows[1].get("explanation"), Json::Null);
    }
}
