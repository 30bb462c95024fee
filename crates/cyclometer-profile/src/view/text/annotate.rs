//! Source files, with each line's cost beside it.

use std::collections::{BTreeMap, BTreeSet};

use cyclometer_output::{Align, Table, printable};
use rustc_hash::FxHashMap;

use super::flat::main_route;
use super::names::{brief, clipped};
use super::{Layout, estimate};
use crate::view::{
    Charge, Charges, Cost, FileId, Grouping, Place, Row, Source, Sources, StackCounts, Subject, View,
};

/// Lines shown on either side of a costly one.
const CONTEXT: u32 = 3;

/// The costly parts of the costly files, the costliest file first.
pub fn annotate(view: &View<'_>, layout: &Layout, sources: &mut Sources) -> String {
    let mut files: BTreeMap<FileId, BTreeMap<u32, Row>> = BTreeMap::new();
    let mut without_line = Cost::default();
    for row in view.rows(Grouping::Line) {
        match row.subject {
            Subject::Place(Place::Line(file, line)) => drop(files.entry(file).or_default().insert(line, row)),
            _ => without_line += row.own,
        }
    }
    let cost_of = |lines: &BTreeMap<u32, Row>| lines.values().map(|row| row.own).sum::<Cost>();
    let mut files: Vec<_> = files.into_iter().map(|(file, lines)| (cost_of(&lines), file, lines)).collect();
    files.retain(|(cost, ..)| cost.samples > 0 && view.share(*cost) >= layout.least_share);
    files.sort_by_key(|(cost, ..)| std::cmp::Reverse(*cost));

    let charges = Charges::of(view).by_line();
    let listing = Listing {
        view,
        layout,
        charges: charges.iter().map(|charge| (Subject::Place(charge.place), charge)).collect(),
        has_totals: StackCounts::of(view).not_recorded < view.total.samples,
    };
    let mut sections = Vec::new();
    for (cost, file, lines) in &files {
        let path = view.named.file(*file);
        let source = sources.get(path);
        let remark = source_remark(source).map(|remark| format!("; {remark}")).unwrap_or_default();
        let table = listing.table(lines, source.ok());
        sections.push(format!(
            "{}: {}{remark}\n{table}",
            printable(layout.path(path)),
            estimate(view, *cost)
        ));
    }
    if without_line.samples > 0 {
        sections.push(format!("{} is in code with no line tables\n", estimate(view, without_line)));
    }
    sections.join("\n")
}

/// Why a file's text is missing, or may mislead.
pub(crate) fn source_remark(source: Result<&Source, &std::io::Error>) -> Option<String> {
    match source {
        Ok(source) => {
            source.is_newer.then(|| "it is newer than the build, so its lines may have moved".to_owned())
        }
        Err(error) if error.kind() == std::io::ErrorKind::NotFound => Some("the file is missing".to_owned()),
        Err(error) => Some(format!("the file cannot be read: {error}")),
    }
}

struct Listing<'a> {
    view: &'a View<'a>,
    layout: &'a Layout,
    charges: FxHashMap<Subject, &'a Charge>,
    has_totals: bool,
}

impl Listing<'_> {
    fn table(&self, lines: &BTreeMap<u32, Row>, source: Option<&Source>) -> Table {
        let figures = ["self", "total", "line"].map(|header| (header, Align::Right));
        let mut table = Table::new(figures.into_iter().chain([("", Align::Left)]));
        let is_costly = |row: &Row| self.view.share(row.total) >= self.layout.least_share;
        let mut shown = BTreeSet::new();
        for (line, _) in lines.iter().filter(|(_, row)| is_costly(row)) {
            let around = line.saturating_sub(CONTEXT)..=line.saturating_add(CONTEXT);
            shown.extend(
                around.filter(|near| near == line || source.is_some_and(|text| text.line(*near).is_some())),
            );
        }
        let mut previous: Option<u32> = None;
        for line in shown {
            if source.is_some() && previous.is_some_and(|previous| previous + 1 < line) {
                table.row(["", "", "⋮"]);
            }
            previous = Some(line);
            let row = lines.get(&line);
            let charge = row.and_then(|row| self.charges.get(&row.subject));
            let text = match (source.and_then(|source| source.line(line)), charge) {
                (Some(text), _) => clipped(text, 160).replace('\t', "    "),
                (None, Some(charge)) => {
                    format!("in {}", brief(&self.view.named.function(charge.function).name))
                }
                (None, None) => String::new(),
            };
            let own = row.map(|row| estimate(self.view, row.own)).unwrap_or_default();
            let total = row.filter(|_| self.has_totals).map(|row| estimate(self.view, row.total));
            table.row([&own, &total.unwrap_or_default(), &line.to_string(), &text]);
            if row.is_some_and(is_costly)
                && let Some(route) = charge.and_then(|charge| main_route(self.view, charge, None))
            {
                let indent = &text[..text.len() - text.trim_start().len()];
                table.row(["", "", "", &format!("{indent}└ {route}")]);
            }
        }
        table
    }
}
