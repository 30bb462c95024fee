//! A history as bars of block characters, the newest on the right.

use super::line::{Line, Style};
use crate::top::board::{History, Point};
use crate::top::interval::{Form, Series};

const EIGHTHS: [&str; 9] = [" ", "▁", "▂", "▃", "▄", "▅", "▆", "▇", "█"];

/// The highest of the last `columns` points.
pub(super) fn peak(history: &History, columns: usize) -> Option<Point> {
    history.iter().rev().take(columns).flatten().copied().max_by(|a, b| a.height.total_cmp(&b.height))
}

/// What a full bar stands for. A share of time is drawn against all of it, so that idle looks idle.
pub(super) fn ceiling(series: &Series, peak: f64) -> f64 {
    if series.form == Form::Share { peak.max(1.0) } else { peak }
}

/// Bars that are `lines` high. The top eighth stays free, so that they never touch those above.
#[derive(Clone, Copy)]
pub(super) struct Bars {
    pub(super) ceiling: f64,
    pub(super) lines: usize,
    pub(super) style: Style,
}

impl Bars {
    /// Appends the slice of `columns` bars that lies `level` lines above their base.
    pub(super) fn history(self, line: Line, history: &History, columns: usize, level: usize) -> Line {
        let points = history.iter().skip(history.len().saturating_sub(columns));
        points.fold(line.gap(columns.saturating_sub(history.len())), |line, point| {
            self.bar(line, *point, level)
        })
    }

    /// Nothing is not zero, and zero is not a little: they are `·`, `_` and the lowest bar.
    pub(super) fn bar(self, line: Line, point: Option<Point>, level: usize) -> Line {
        match point {
            Some(Point { height, .. }) if height > 0.0 => {
                let most = self.lines * 8 - 1;
                let eighths = ((height / self.ceiling * most as f64).round() as usize).clamp(1, most);
                line.text(self.style, EIGHTHS[eighths.saturating_sub(level * 8).min(8)])
            }
            _ if level > 0 => line.text(self.style, " "),
            Some(_) => line.text(Style::Faint, "_"),
            None => line.text(Style::Faint, "·"),
        }
    }
}
