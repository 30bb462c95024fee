//! The output where there is no screen: a line for each row in each interval, and the totals at the end.

use std::collections::BTreeSet;
use std::fmt::Write;

use cyclometer_output::{Align, Notes, Table, printable, width};

use super::board::Board;
use super::draw::{WITH_NEW_THREADS, advice};
use super::figure::{clock, per_second, shown};
use super::functions::Hot;
use super::interval::{Form, RowId, Series};
use super::state::State;

const MOST_FUNCTIONS: usize = 5;
const NARROWEST: usize = 8;

/// Every line has the same fields, none with a space. All else starts with `#`, and is said once.
#[derive(Default)]
pub(super) struct Lines {
    heading: String,
    label_width: usize,
    said: BTreeSet<String>,
}

impl Lines {
    pub(super) fn render(&mut self, state: &State) -> String {
        let board = &state.live.board;
        let interval = &board.latest;
        let field = |text: &str| printable(text).replace(char::is_whitespace, "_");
        let longest = interval.rows.iter().map(|row| width(&field(&row.label)));
        self.label_width = longest.fold(self.label_width.max(NARROWEST), usize::max);
        let columns: Vec<(&Series, String)> =
            listed(board).map(|series| (series, field(series.name()) + per_second(series))).collect();
        let line = |start: String, label: &str, cell: &dyn Fn(&Series, &str) -> String| {
            let mut line = format!("{start}  {label}{}", " ".repeat(self.label_width - width(label)));
            for (series, name) in &columns {
                let _ = write!(line, "  {:>1$}", cell(series, name), width(name).max(NARROWEST));
            }
            line + "\n"
        };

        let mut text = String::new();
        let heading = line("#     time".to_owned(), "row", &|_, name| name.to_owned());
        if heading != self.heading {
            text += &heading;
        }
        for row in &interval.rows {
            let cell = |series: &Series, _: &str| match interval.shown(series, row) {
                _ if row.is_offline => "offline".to_owned(),
                Some(value) => shown(series, &value),
                None => ".".to_owned(),
            };
            text += &line(format!("{:>10.3}", interval.end.as_secs_f64()), &field(&row.label), &cell);
        }
        self.heading = heading;

        let notes = board.notes();
        let mut remarks: Vec<String> = notes
            .iter()
            .map(|note| format!("{} {}: {}", note.mark, note.names.join(", "), note.reason))
            .collect();
        remarks.extend(advice(&notes, state.watches_cpus).map(String::from));
        remarks.extend((!state.watches_cpus).then(|| WITH_NEW_THREADS.to_owned()));
        match &state.live.hot {
            Some(Ok(ranking)) => {
                remarks.extend(ranking.notes.iter().map(|note| format!("≈ functions: {note}")))
            }
            Some(Err(reason)) => remarks.push(format!("– functions: {reason}")),
            None => {}
        }
        remarks.retain(|remark| self.said.insert(remark.clone()));
        remarks.extend(hottest(state.live.hot.as_ref()));
        remarks.iter().fold(text, |text, remark| text + "# " + &printable(remark) + "\n")
    }
}

/// Every event, and the ratios that there are.
fn listed(board: &Board) -> impl Iterator<Item = &Series> {
    board
        .latest
        .series
        .iter()
        .filter(|series| !matches!(series.form, Form::Ratio(..)) || board.is_charted(series))
}

fn hottest(hot: Option<&Hot>) -> Vec<String> {
    let Some(Ok(ranking)) = hot else { return Vec::new() };
    let functions = ranking.functions.iter().take(MOST_FUNCTIONS).map(|(function, samples)| {
        let share = format!("≈{:.1}%", 100.0 * *samples as f64 / ranking.samples as f64);
        format!("{share:>8}  {}  {}", function.name, function.module)
    });
    functions.collect()
}

/// What stays on the terminal once the screen is gone.
pub(super) fn totals(state: &State) -> String {
    let board = &state.live.board;
    let mut table = Table::new([("total", Align::Decimal), ("event", Align::Left), ("", Align::Left)]);
    let mut notes = Notes::default();
    for series in board.charted() {
        let Some(total) = board.total(series, &RowId::All) else { continue };
        let mark = total.reason().map(|reason| notes.reason(reason)).unwrap_or_default();
        table.row([&series.about.unit().show_value(&total), series.name(), &mark]);
    }
    let span = clock(board.latest.end.saturating_sub(board.cleared));
    let ending = state.ending.as_ref().map_or(String::new(), |ending| format!("; {ending}"));
    format!("{}, over {span}{ending}\n{table}{notes}", printable(&state.title))
}
