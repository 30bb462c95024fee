//! The flat view: the hottest functions, each with its hottest lines; or lines, modules or threads.

use std::cmp::Reverse;

use cyclometer_output::{Align, Table};
use rustc_hash::FxHashMap;

use super::names::{brief, clipped};
use super::{Layout, count, estimate};
use crate::view::{
    Charge, Charges, Cost, FunctionId, Grouping, Place, Route, Row, Sources, StackCounts, Subject, View,
};

/// Lines below this share of the event would bury the functions.
const LEAST_LINE_SHARE: f64 = 0.02;
const MOST_LINES: usize = 3;
const MOST_CALLS: usize = 5;

/// The table, and a line for what it leaves out.
pub fn flat(view: &View<'_>, grouping: Grouping, layout: &Layout, sources: &mut Sources) -> String {
    let rank = |row: &Row| if layout.by_total { row.total } else { row.own };
    let mut rows = view.rows(grouping);
    rows.retain(|row| rank(row).samples > 0);
    rows.sort_by_key(|row| Reverse(rank(row)));
    // Where nothing stands out, the first few are still better than an empty table.
    let large = rows.iter().take_while(|row| view.share(rank(row)) >= layout.least_share).count();
    let shown = if large == 0 { rows.len().min(5) } else { large.min(layout.most_rows) };
    let (rows, rest) = rows.split_at(shown);

    let mut sheet = Sheet::new(view, grouping, layout, sources);
    match grouping {
        Grouping::Function => sheet.functions(rows),
        Grouping::Line => sheet.lines(rows),
        Grouping::Module | Grouping::Thread => {
            for row in rows {
                let process = match row.subject {
                    Subject::Thread(index) => view.named.task(index).process.to_string(),
                    _ => String::new(),
                };
                sheet.row(row, &process, &layout.label(view.named, row.subject));
            }
        }
    }
    let mut text = sheet.table.to_string();
    if !rest.is_empty() {
        let cost: Cost = rest.iter().map(|row| row.own).sum();
        let share =
            if cost.samples > 0 { format!(", {} together", estimate(view, cost)) } else { String::new() };
        text += &format!("… and {} more{share}\n", count(rest.len() as u64));
    }
    text
}

struct Sheet<'a> {
    view: &'a View<'a>,
    layout: &'a Layout,
    sources: &'a mut Sources,
    has_totals: bool,
    table: Table,
}

impl<'a> Sheet<'a> {
    fn new(view: &'a View<'a>, grouping: Grouping, layout: &'a Layout, sources: &'a mut Sources) -> Self {
        let subject = match grouping {
            Grouping::Function => "function",
            Grouping::Line => "line",
            Grouping::Module => "module",
            Grouping::Thread => "thread",
        };
        let holder = if grouping == Grouping::Thread { "process" } else { "module" };
        let figures = ["self", "total", "samples"].map(|header| (header, Align::Right));
        let table = Table::new(figures.into_iter().chain([(holder, Align::Left), (subject, Align::Left)]));
        // Without stacks, a total would be the own cost under another name.
        let has_totals =
            grouping != Grouping::Thread && StackCounts::of(view).not_recorded < view.total.samples;
        Self { view, layout, sources, has_totals, table }
    }

    fn functions(&mut self, rows: &[Row]) {
        let named = self.view.named;
        let charges = Charges::of(self.view).by_function();
        for row in rows {
            let function = row.subject.function();
            let module = function.and_then(|id| named.module_name(id)).unwrap_or_default();
            self.row(row, module, &self.layout.label(named, row.subject));
            let charges = function.and_then(|id| charges.get(&id)).into_iter().flatten();
            for charge in charges.filter(|charge| matches!(charge.place, Place::Line(..))).take(MOST_LINES) {
                if self.view.share(charge.cost) < LEAST_LINE_SHARE {
                    break;
                }
                let from = if Some(charge.function) == function { "" } else { "from " };
                let place = self.layout.label(named, Subject::Place(charge.place));
                let source = self.source(charge.place);
                self.detail(&format!("  {:>6}  {from}{place}  {source}", estimate(self.view, charge.cost)));
                if let Some(route) = main_route(self.view, charge, function) {
                    self.detail(&format!("          {route}"));
                }
            }
        }
    }

    fn lines(&mut self, rows: &[Row]) {
        let named = self.view.named;
        let charges = Charges::of(self.view).by_line();
        let charges: FxHashMap<_, _> =
            charges.iter().map(|charge| (Subject::Place(charge.place), charge)).collect();
        for row in rows {
            let charge = charges.get(&row.subject);
            let function = charge.map(|charge| charge.function).or(row.subject.function());
            let module = function.and_then(|id| named.module_name(id)).unwrap_or_default();
            let mut label = self.layout.label(named, row.subject);
            if let Some(Charge { place: place @ Place::Line(..), function, .. }) = charge {
                label += &format!(" in {}  {}", brief(&named.function(*function).name), self.source(*place));
            }
            self.row(row, module, &label);
            if let Some(route) = charge.and_then(|charge| main_route(self.view, charge, None)) {
                self.detail(&format!("  {route}"));
            }
        }
    }

    fn row(&mut self, row: &Row, module: &str, label: &str) {
        let total = if self.has_totals { estimate(self.view, row.total) } else { String::new() };
        let samples = count(if self.layout.by_total { row.total } else { row.own }.samples);
        self.table.row([&estimate(self.view, row.own), &total, &samples, &*clipped(module, 24), label]);
    }

    fn detail(&mut self, text: &str) {
        self.table.row(["", "", "", "", text]);
    }

    /// The line's text, unless it may no longer be the line that ran.
    fn source(&mut self, place: Place) -> String {
        let Place::Line(file, line) = place else { return String::new() };
        match self.sources.get(self.view.named.file(file)) {
            Ok(source) if source.is_newer => "(newer than the build)".to_owned(),
            Ok(source) => clipped(source.line(line).unwrap_or_default().trim(), 70).replace('\t', " "),
            Err(_) => String::new(),
        }
    }
}

/// The main path of library calls under a line, if it explains a fair part of the line's cost. It ends
/// before `known`, a function that the reader has just been told of.
pub(crate) fn main_route(view: &View<'_>, charge: &Charge, known: Option<FunctionId>) -> Option<String> {
    let Route { calls, cost } =
        charge.main_route().filter(|route| route.cost.share_of(charge.cost) >= 0.25)?;
    let mut names: Vec<String> = calls
        .iter()
        .take_while(|id| Some(**id) != known)
        .map(|id| brief(&view.named.function(*id).name))
        .collect();
    names.dedup();
    if names.len() > MOST_CALLS {
        names.splice(2..names.len() - 2, ["…".to_owned()]);
    }
    let part = if cost == charge.cost { String::new() } else { format!(" ({})", estimate(view, cost)) };
    (!names.is_empty()).then(|| format!("via {}{part}", names.join(" → ")))
}
