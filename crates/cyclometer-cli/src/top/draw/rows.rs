//! A row for each CPU or thread, and a map of all CPUs when their rows do not fit.

use super::Size;
use super::bars::{Bars, ceiling, peak};
use super::line::{Line, Style, clip, measure};
use crate::top::board::{Board, LONGEST_SPARK};
use crate::top::figure::{figure, per_second, shown};
use crate::top::interval::{Row, RowId, Series};
use crate::top::state::{Reach, State};

const SHORTEST_SPARK: usize = 8;
/// Rows are sorted by this many intervals together, so that close ones do not keep changing places.
const SORTED_INTERVALS: usize = 3;

pub(super) struct Table<'a> {
    state: &'a State,
    board: &'a Board,
    rows: Vec<&'a Row>,
    /// The series that are divided among the rows.
    columns: Vec<&'a Series>,
    /// With its index among the charts.
    selected: Option<(usize, &'a Series)>,
}

impl<'a> Table<'a> {
    pub(super) fn new(state: &'a State, charted: &[&'a Series]) -> Self {
        let board = &state.shown().board;
        let columns: Vec<&Series> =
            charted.iter().copied().filter(|series| series.values.len() > 1).collect();
        let index = state.selection(charted);
        let selected =
            charted.get(index).filter(|series| series.values.len() > 1).map(|series| (index, *series));
        let mut rows: Vec<&Row> = board.latest.rows.iter().skip(1).filter(|_| !columns.is_empty()).collect();
        if let Some((_, series)) = selected.filter(|_| state.is_sorted) {
            let weight = |row: &Row| -> f64 {
                if state.shows_totals {
                    return board
                        .total(series, &row.id)
                        .and_then(|total| total.amount())
                        .map_or(0.0, |total| total.as_f64());
                }
                let recent = board.history(series, &row.id).iter().rev().take(SORTED_INTERVALS);
                recent.flatten().map(|point| point.height).sum()
            };
            rows.retain(|row| row.is_single());
            // The bits of numbers that are not negative are in their order.
            rows.sort_by_cached_key(|row| std::cmp::Reverse(weight(row).abs().to_bits()));
        }
        Self { state, board, rows, columns, selected }
    }

    /// The lines that would show all of it.
    pub(super) fn height(&self) -> usize {
        if self.rows.is_empty() { 0 } else { self.rows.len() + 1 }
    }

    pub(super) fn draw(&self, size: Size) -> (Vec<Line>, Reach) {
        if self.rows.is_empty() || size.height < 2 {
            return (Vec::new(), Reach::default());
        }
        let longest = self.board.latest.rows.iter().map(|row| measure(&row.label)).max().unwrap_or(0);
        let label_width = longest.clamp(if self.state.watches_cpus { 7 } else { 11 }, 24).min(size.width / 3);
        let mut lines = Vec::new();
        if self.height() > size.height && self.state.watches_cpus {
            lines = self.map(label_width, size.width);
            lines.truncate(if lines.len() * 3 <= size.height * 2 { lines.len() } else { 0 });
        }
        let page = (size.height - lines.len() - 1).min(self.rows.len());
        let reach = Reach { last: self.rows.len() - page, page };
        let rows = &self.rows[self.state.scroll.min(reach.last)..][..page];

        let columns =
            self.columns_within(rows, size.width.saturating_sub(1 + label_width + 2 + SHORTEST_SPARK + 1));
        let used: usize = columns.iter().map(|(_, width)| width).sum();
        let spark_width = size.width.saturating_sub(1 + label_width + used + 2 + 1).min(LONGEST_SPARK);
        let subject = if self.state.watches_cpus { "CPU" } else { "thread +new" };
        let corner = if self.state.shows_totals { "totals" } else { subject };
        let mut heading = Line::default().gap(1).left(Style::Faint, corner, label_width);
        for (series, width) in &columns {
            let style = if self.is_selected(series) { Style::Bold } else { Style::Faint };
            heading = heading.right(style, &self.heading(series, width.saturating_sub(2)), *width);
        }
        if columns.len() < self.columns.len() {
            heading = heading.text(Style::Faint, &format!("  +{} →", self.columns.len() - columns.len()));
        }
        lines.push(heading);

        let bars = self.bars(spark_width);
        for row in rows {
            let style = match row {
                Row { is_offline: true, .. } => Style::Faint,
                Row { id: RowId::Group(_), .. } => Style::Bold,
                _ => Style::Plain,
            };
            let mut line = Line::default().gap(1).left(style, &row.label, label_width);
            if row.is_offline && !self.state.shows_totals {
                line = line.left(style, "  offline", used);
            } else {
                line = columns
                    .iter()
                    .fold(line, |line, (series, width)| line.right(style, &self.cell(series, row), *width));
            }
            lines.push(match bars.filter(|_| row.is_single()) {
                Some((bars, series)) => {
                    bars.history(line.gap(2), self.board.history(series, &row.id), spark_width, 0)
                }
                None => line,
            });
        }
        (lines, reach)
    }

    fn is_selected(&self, series: &Series) -> bool {
        self.selected.is_some_and(|(_, selected)| selected.name() == series.name())
    }

    fn heading(&self, series: &Series, columns: usize) -> String {
        let unit = if self.state.shows_totals { "" } else { per_second(series) };
        clip(series.name(), columns.saturating_sub(unit.len())) + unit
    }

    fn cell(&self, series: &Series, row: &Row) -> String {
        let text = if self.state.shows_totals {
            self.board.total(series, &row.id).map(|total| figure(series.about.unit(), &total))
        } else {
            self.board.latest.shown(series, row).map(|now| shown(series, &now))
        };
        text.unwrap_or_default()
    }

    /// The columns that fit, with their widths. Headings are shortened before a column is left out, and the
    /// selected one never is.
    fn columns_within(&self, rows: &[&Row], room: usize) -> Vec<(&'a Series, usize)> {
        let sized = |longest_heading: usize| -> Vec<(&'a Series, usize)> {
            let width = |series: &Series| {
                let cells = rows.iter().map(|row| measure(&self.cell(series, row)));
                2 + cells.fold(measure(&self.heading(series, longest_heading)).max(7), usize::max)
            };
            self.columns.iter().map(|series| (*series, width(series))).collect()
        };
        let used = |columns: &[(&Series, usize)]| columns.iter().map(|(_, width)| width).sum::<usize>();
        let mut columns =
            Some(sized(24)).filter(|columns| used(columns) <= room).unwrap_or_else(|| sized(10));
        while columns.len() > 1 && used(&columns) > room {
            let last = columns.len() - 1;
            columns.remove(if self.is_selected(columns[last].0) { 0 } else { last });
        }
        columns
    }

    /// One scale for all rows, so that they can be compared.
    fn bars(&self, intervals: usize) -> Option<(Bars, &'a Series)> {
        let (index, series) = self.selected?;
        let singles = self.rows.iter().filter(|row| row.is_single());
        let peaks = singles.filter_map(|row| peak(self.board.history(series, &row.id), intervals));
        let ceiling = ceiling(series, peaks.fold(0.0, |highest, peak| peak.height.max(highest)));
        Some((Bars { ceiling, lines: 1, style: Style::Hue(index) }, series))
    }

    /// One bar for each CPU, in eights, and a line or more for each group.
    fn map(&self, label_width: usize, width: usize) -> Vec<Line> {
        let Some((bars, series)) = self.bars(1) else { return Vec::new() };
        let eights = (width.saturating_sub(label_width + 3) / 9).max(1);
        let mut lines = Vec::new();
        for run in self.board.latest.rows.chunk_by(|_, next| next.is_single()) {
            let parts = (run.len() - 1).div_ceil(eights * 8).max(1);
            let per_line = (run.len() - 1).div_ceil(parts).next_multiple_of(8).max(8);
            for (index, cpus) in run[1..].chunks(per_line).enumerate() {
                let label =
                    if index == 0 && run[0].id != RowId::All { &run[0].label } else { &cpus[0].label };
                let mut line = Line::default().gap(1).left(Style::Faint, label, label_width).gap(1);
                for (place, cpu) in cpus.iter().enumerate() {
                    let point = self.board.history(series, &cpu.id).back().copied().flatten();
                    line = bars.bar(line.gap(usize::from(place.is_multiple_of(8))), point, 0);
                }
                lines.push(line);
            }
        }
        lines.push(Line::default());
        lines
    }
}
