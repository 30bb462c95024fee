//! A scrolling chart for each event, of all rows together.

use cyclometer::{Amount, Value};

use super::Size;
use super::bars::{Bars, ceiling, peak};
use super::line::{Line, Style, measure};
use crate::top::board::Board;
use crate::top::figure::{clock, figure, per_second, shown};
use crate::top::interval::{RowId, Series};

const TALLEST: usize = 5;
const NOW_WIDTH: usize = 10;
const FIGURE_WIDTH: usize = 9;

pub(super) fn draw(board: &Board, charted: &[&Series], selected: usize, size: Size) -> Vec<Line> {
    let Some(all) = board.latest.rows.first().filter(|_| !charted.is_empty()) else { return Vec::new() };
    let longest_name = charted.iter().map(|series| measure(series.name())).max().unwrap_or(0);
    let name_width = longest_name.clamp(5, 32).min(size.width * 2 / 5);
    let [peak_width, total_width] = [72, 56].map(|least| if size.width >= least { FIGURE_WIDTH } else { 0 });
    let columns = size.width.saturating_sub(1 + name_width + NOW_WIDTH + 2 + peak_width + total_width + 1);

    let mut lines = Vec::new();
    if size.height > charted.len() {
        let total =
            if board.cleared.is_zero() { "total".to_owned() } else { format!("{}→", clock(board.cleared)) };
        let line = Line::default().gap(1).left(Style::Faint, "event", name_width);
        let line = line.right(Style::Faint, "now", NOW_WIDTH).gap(2);
        let line = line.right(Style::Faint, &format!("last {}", clock(board.span(columns))), columns);
        lines.push(line.right(Style::Faint, "peak", peak_width).right(Style::Faint, &total, total_width));
    }
    let room = size.height - lines.len();
    let height = (room / charted.len()).clamp(1, TALLEST);
    let first = (selected + 1).saturating_sub(room);
    for (index, series) in charted.iter().enumerate().skip(first).take(room) {
        let history = board.history(series, &RowId::All);
        let peak = peak(history, columns);
        let ceiling = ceiling(series, peak.map_or(0.0, |peak| peak.height));
        let bars = Bars { ceiling, lines: height, style: Style::Hue(index) };
        for level in (1..height).rev() {
            lines.push(bars.history(
                Line::default().gap(1 + name_width + NOW_WIDTH + 2),
                history,
                columns,
                level,
            ));
        }
        let now = board.latest.shown(series, all).map_or(String::new(), |now| {
            shown(series, &now) + if now.amount().is_some() { per_second(series) } else { "" }
        });
        let peak = peak.map_or(String::new(), |peak| {
            let mark = if peak.is_estimate { "≈" } else { "" };
            mark.to_owned() + &shown(series, &Value::Exact(Amount::Real(peak.height)))
        });
        let total = board
            .total(series, &RowId::All)
            .map_or(String::new(), |total| figure(series.about.unit(), &total));

        let (marker, style) = if index == selected { ("▸", Style::Bold) } else { (" ", Style::Plain) };
        // A long figure takes room from the name, since a number must not be cut.
        let now_width = NOW_WIDTH.max(measure(&now) + 1).min(name_width + NOW_WIDTH);
        let line = Line::of(Style::Hue(index), marker).left(
            style,
            series.name(),
            name_width + NOW_WIDTH - now_width,
        );
        let line = bars.history(line.right(style, &now, now_width).gap(2), history, columns, 0);
        lines.push(line.right(Style::Faint, &peak, peak_width).right(Style::Plain, &total, total_width));
    }
    lines
}
